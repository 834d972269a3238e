"""Metrics, importance and the summary, against scikit-learn where it has the same measure."""

import json
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace
from sklearn import metrics

from dapgc.errors import DapgcError
from dapgc.model import Point
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Graph, Leaf, Node, Step
from dapgc.model.ops import Op
from dapgc.views.importance import column_shares, importance
from dapgc.views.summary import summary, training_text
from dapgc.views.text import percent
from tests.random_models import random_model
from tests.views_models import evaluated, fitted_tree


def noisy_answers(classes, rows):
    """The last class is never predicted, and the first never true."""
    rng = np.random.default_rng(classes)
    true = rng.integers(1, classes, rows)
    predicted = np.where(rng.random(rows) < 0.7, true, rng.integers(0, classes, rows)) % (classes - 1)
    return [f"c{index}" for index in range(classes)], true, predicted


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("classes", [3, 26, 300])
def test_metrics_match_scikit_learn(classes):
    labels, true, predicted = noisy_answers(classes, 900)
    found = json.loads(json.dumps(evaluated(labels, true, predicted).as_json(), allow_nan=False))
    precision, recall, _, rows = metrics.precision_recall_fscore_support(
        true, predicted, labels=range(classes), zero_division=np.nan
    )
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(true, predicted))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(true, predicted))
    assert found["baseline"] == np.bincount(true).max() / len(true)
    assert found["confusion"] == metrics.confusion_matrix(true, predicted, labels=range(classes)).tolist()
    for key, expected in (("precision", precision), ("recall", recall), ("rows", rows)):
        np.testing.assert_allclose(np.array([each[key] for each in found["classes"]], float), expected)


def test_the_text_has_true_classes_down_the_side():
    text = evaluated(["cat", "dog", "new"], [0, 0, 0, 1, 2], [0, 0, 1, 1, 1]).text()
    lines = [line.split() for line in text.splitlines()]
    assert text.startswith(
        "Accuracy 60.0% on 5 rows.\nBalanced accuracy 55.6%. Always answering cat gets 60.0%."
    )
    assert ["dog", "1", "33.3%", "100.0%"] in lines
    assert ["new", "1", "-", "0.0%"] in lines
    assert lines[-3:] == [["cat", "2", "1", "0"], ["dog", "0", "1", "0"], ["new", "0", "1", "0"]]


def test_long_labels_are_numbered_and_many_classes_are_cut_to_the_worst():
    labels, true, predicted = noisy_answers(20, 900)
    text = evaluated([f"a rather long label {each}" for each in labels], true, predicted).text()
    assert text.splitlines()[-21].split() == [str(number) for number in range(1, 21)]
    text = evaluated(*noisy_answers(300, 9000)).text()
    assert len(text.splitlines()) < 45
    assert text.splitlines()[5].split()[0] == "c299"


def test_no_rows_is_an_error():
    with pytest.raises(DapgcError, match="no labelled rows"):
        evaluated(["a", "b"], [], [])


def test_one_mistake_never_reads_as_perfect():
    assert [percent(share) for share in (1, 0.999999, 0.9997, 1e-9, 0)] == [
        "100.0%",
        "99.99%",
        "99.97%",
        "0.01%",
        "0.0%",
    ]


def test_importance_in_a_tree_is_that_of_scikit_learn():
    learner, model = fitted_tree(40)
    found = importance(model)
    np.testing.assert_allclose([found.get(slot, 0) for slot in range(6)], learner.feature_importances_)
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_a_shared_node_counts_once():
    _, model = fitted_tree(5, classes=2)
    nodes = (
        Node((Step(Op.ADD, 0),), 9, 1, 1, (50, 50)),
        Node(
            (Step(Op.ADD, 1), Step(Op.MINUS, 2, 3)), 9, Leaf(0, (50.0, 0.0)), Leaf(1, (0.0, 50.0)), (50, 50)
        ),
    )
    assert importance(replace(model, front=(Point(Graph(0, nodes)),), chosen=0)) == {2: 0.75, 1: 0.25, 0: 0}


def test_categories_do_not_add_up_and_a_long_tail_counts_for_little():
    model = replace(
        random_model(0),
        features=(Equals(0, 0), Equals(0, 1), Window(1, 0, 192, 1, 0, 90), Window(2, 0, 128, 1, 0, 0)),
    )
    node = Node(tuple(Step(Op.ADD, feature) for feature in range(4)), 0, 1, 1)
    assert column_shares(model, node) == pytest.approx({0: 8 / 15, 1: 6 / 15, 2: 1 / 15})


def test_the_summary_describes_the_chosen_point():
    learner, model = fitted_tree(5)
    facts = json.loads(json.dumps(summary(model)))
    assert (facts["nodes"], facts["instructions"], facts["longest_path"]) == (5, 5, learner.get_depth())
    assert facts["inputs"] == [f"x{index}" for index in range(6)]
    assert facts["labels"] == ["c0", "c1", "c2", "c3"]
    assert facts["bytes"] > summary(model.at_point(0))["bytes"]
    text = training_text(model)
    assert [line.split()[0] for line in text.splitlines() if "chosen" in line] == ["1"]
    assert f"Accuracy {facts['accuracy']:.1%} on 3,000 rows: the fitted rows." in text


def test_a_model_without_an_estimate_has_only_a_size():
    assert training_text(random_model(1, nodes=0)).startswith("Size ")


def test_the_views_behind_show_import_nothing_heavy():
    code = "import sys, dapgc.views.rules, dapgc.views.summary, dapgc.views.diagrams, dapgc.views.drawing"
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True
    ).split()
    assert not {"numba", "polars", "matplotlib", "sklearn"} & set(loaded)
