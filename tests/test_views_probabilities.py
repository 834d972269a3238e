"""AUC, log loss, their plots and operating points, against scikit-learn and SciPy."""

import json
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from dapgc import api
from dapgc.errors import DapgcError
from dapgc.lowering import lower, row_probabilities
from dapgc.model import model_file
from dapgc.model.interpreter import trace
from dapgc.model.model import OperatingPoint
from dapgc.views.alarms import Rate
from dapgc.views.histograms import HistogramCounter, calibration
from dapgc.views.text import printable
from tests.commands import refusal, run
from tests.random_models import random_model, with_gradings
from tests.test_views_diagrams import texts
from tests.views_models import fitted_tree, linear_model, with_awkward_names


def graded_team(classes):
    model = linear_model(classes)
    graph = with_gradings(np.random.default_rng(classes), model.graph, classes)
    return replace(model, front=(replace(model.point, graph=graph),))


def drawn_rows(model, count, top=16):
    """A frame whose labels are drawn by the reference's probabilities, those labels' indices, and those."""
    rng, graph = np.random.default_rng(count), lower(model).graph
    rows = rng.integers(top, size=(count, len(model.schema.slots)))
    shares = np.array([row_probabilities(graph, trace(graph, model.features, model.schema, r)) for r in rows])
    true = np.array([rng.choice(len(each), p=each) for each in shares])
    frame = pd.DataFrame(rows, columns=[slot.name for slot in model.schema.slots])
    frame[model.schema.target] = [model.schema.labels[index] for index in true]
    return frame, true, shares


@pytest.fixture
def files(tmp_path):
    """A model of two classes, and ten rows of which it gets nine right."""
    learner, model = fitted_tree(5, classes=2)
    frame = drawn_rows(model, 10, 256)[0]
    predicted = learner.predict(frame.iloc[:, :-1].to_numpy())
    predicted[0] ^= 1
    frame.assign(**{"class": [f"c{index}" for index in predicted]}).to_csv(tmp_path / "rows.csv", index=False)
    model_file.save(model, tmp_path / "model")
    return tmp_path / "model", tmp_path / "rows.csv"


@pytest.mark.parametrize(
    ("make", "top"),
    [(lambda: graded_team(2), 16), (lambda: graded_team(40), 16), (lambda: fitted_tree(9)[1], 256)],
    ids=["two classes", "some absent", "many ties"],
)
def test_auc_and_log_loss_match_scikit_learn(make, top, monkeypatch):
    monkeypatch.setattr("dapgc.api.predicting._PROBABILITIES_AT_ONCE", 200)
    model = make()
    frame, true, shares = drawn_rows(model, 300, top)
    found = json.loads(json.dumps(api.evaluate(model, frame)[0].as_json(), allow_nan=False))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(true, shares, labels=range(shares.shape[1])))
    aucs = [metrics.roc_auc_score(true == label, shares[:, label]) for label in set(true)]
    assert found["auc"] == pytest.approx(np.mean(aucs))
    assert found["accuracy"] == np.mean(shares.argmax(axis=1) == true)


def test_an_unknown_label_is_never_ranked_and_a_row_without_one_is_left_out(tmp_path):
    model = graded_team(3)
    frame, true, shares = drawn_rows(model, 100)
    frame.loc[:9, "class"], frame.loc[90:, "class"] = "new", ""
    frame.to_csv(tmp_path / "rows.csv", index=False)
    true, shares = np.append([3] * 10, true[10:90]), np.column_stack([shares, [0] * 100])[:90]
    evaluation, unlabelled = api.evaluate(model, tmp_path / "rows.csv")
    assert unlabelled == 10
    assert evaluation.auc == pytest.approx(metrics.roc_auc_score(true, shares, multi_class="ovr"))
    assert evaluation.log_loss == pytest.approx(-np.log(shares[range(90), true].clip(2**-15)).mean())


@pytest.mark.parametrize("label", ["c0", "new"])
def test_rows_of_one_class_have_no_auc(label):
    model = graded_team(2)
    evaluation = api.evaluate(model, drawn_rows(model, 20)[0].assign(**{"class": label}))[0]
    assert evaluation.as_json()["auc"] is None and "AUC undefined" in evaluation.text()
    assert "A curve needs rows" in api.plot(evaluation)


def test_a_constant_answer_ranks_by_chance():
    frame = pd.DataFrame({"x0": [1, 2, 3], "class": ["c0", "c1", "c1"]})
    assert api.evaluate(random_model(0, nodes=0, inputs=1), frame)[0].auc == 0.5


def test_the_curves_match_scikit_learn():
    model = graded_team(2)
    frame, true, shares = drawn_rows(model, 400)
    histogram = api.evaluate(model, frame)[0].histograms[1]
    np.testing.assert_allclose(
        histogram.roc, metrics.roc_curve(true, shares[:, 1], drop_intermediate=False)[:2]
    )
    np.testing.assert_allclose(
        calibration([histogram])[1::-1], calibration_curve(true, shares[:, 1], n_bins=10)
    )


def test_a_thousand_classes_are_counted_in_little_memory():
    rng, counter = np.random.default_rng(0), HistogramCounter(1000)
    true = rng.integers(1000, size=100)
    shares = (1 + rng.multinomial(32768 - 1000, np.full(1000, 0.001), 100)) / 32768
    tracemalloc.start()
    for _ in range(200):
        counter.add(true, shares)
    histograms = list(counter.histograms([]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert histograms[true[0]].auc == pytest.approx(
        metrics.roc_auc_score(true == true[0], shares[:, true[0]])
    )


def test_a_low_accuracy_fails_after_the_usual_result(files):
    usual = run("eval", *files, "--json").stdout
    assert run("eval", *files, "--json", "--min-accuracy", 0.9).stdout == usual
    failed = run("eval", *files, "--json", "--min-accuracy", 0.901, status=1)
    assert failed.stdout == usual
    assert (
        failed.stderr
        == "dapgc: error: the accuracy is below the minimum of 0.901: 9 of 10 rows right is 0.9\n"
    )


@pytest.mark.parametrize("share", ["90", "-0.1", "nan"])
def test_a_minimum_that_is_no_share_is_refused(files, share):
    assert "from 0 to 1" in run("eval", *files, "--min-accuracy", share, status=2).stderr
    with pytest.raises(DapgcError, match="from 0 to 1"):
        api.evaluate(api.load(files[0]), files[1])[0].require(float(share))


def test_the_plot_replaces_only_a_plot(files, tmp_path):
    path = tmp_path / "plots.svg"
    path.write_text("<svg/>")
    assert "is not a dapgc plot" in refusal("eval", *files, "--plot", path)
    run("eval", *files, "--plot", path, "--force")
    first = path.read_bytes()
    run("eval", *files, "--plot", path, "--min-accuracy", 1, status=1)
    assert path.read_bytes() == first and {"ROC", "Calibration"} <= set(texts(first))
    assert "ends in .svg" in run("eval", *files, "--plot", tmp_path / "plots.png", status=2).stderr


@pytest.mark.filterwarnings("error")
def test_labels_stay_text_in_the_plots():
    model = with_awkward_names(linear_model(6))
    frame = drawn_rows(model, 6)[0].assign(**{model.schema.target: model.schema.labels})
    legend = "\n".join(texts(api.plot(api.evaluate(model, frame)[0])))
    assert all(printable(label)[:20] in legend for label in model.schema.labels)


@pytest.mark.parametrize(("alarms", "rows"), [(0, 1), (7, 7), (9, 10), (472, 5220)])
def test_intervals_are_wilsons(alarms, rows):
    assert Rate(alarms, rows).interval == pytest.approx(
        binomtest(alarms, rows).proportion_ci(method="wilson")
    )


def with_operating_point(model, confusion, **asked):
    training = replace(model.training, operating_point=OperatingPoint(1, **asked))
    return replace(model, front=(replace(model.point, confusion=confusion),), chosen=0, training=training)


def test_the_operating_point_is_told_with_the_held_out_estimate():
    confusion = (0, 0, 50), (0, 1, 15), (1, 0, 2), (1, 1, 18), (2, 1, 5), (2, 0, 30)
    model = with_operating_point(fitted_tree(5)[1], confusion, min_recall=0.9)
    for text in api.show(model, "front"), api.report(model):
        assert "Operating point for c1: trained for a recall of at least 90%." in text
        assert "Recall 90.0% (95% interval 69.9% to 97.2%): 18 of 20 rows of c1." in text
        assert "False alarms 20.0% (95% interval 13.3% to 28.9%): 20 of 100 rows of other classes." in text
    found = json.loads(api.show(model, "json"))["operating_point"]
    assert (found["label"], found["min_recall"], found["max_false_alarms"]) == ("c1", 0.9, None)
    assert (found["recall"]["share"], found["false_alarms"]["alarms"]) == (0.9, 20)


def test_an_operating_point_without_rows_says_what_was_asked():
    model = with_operating_point(fitted_tree(5)[1], (), max_false_alarms=0.005)
    assert "trained for at most 0.5% false alarms.\nSize" in api.show(model, "front")
    assert json.loads(api.show(model, "json"))["operating_point"]["recall"]["interval"] is None
    lone = with_operating_point(model, ((0, 0, 5),), min_recall=1.0)
    assert "Recall unknown: there are no rows of c1." in api.show(lone, "front")


def test_eval_measures_the_operating_point_on_its_rows_and_marks_it():
    model = with_operating_point(fitted_tree(9)[1], ((0, 0, 1),), min_recall=0.5)
    frame, true, shares = drawn_rows(model, 200, 256)
    evaluation, alarm = api.evaluate(model, frame)[0], shares.argmax(axis=1) == 1
    found, recall, false_alarms = evaluation.as_json()["operating_point"], alarm[true == 1], alarm[true != 1]
    assert (found["recall"]["share"], found["false_alarms"]["share"]) == (recall.mean(), false_alarms.mean())
    assert f"{recall.sum()} of {len(recall)} rows of c1." in evaluation.text()
    picture = ElementTree.fromstring(api.plot(evaluation))
    (mark,) = picture.findall(".//*[@id='decision']//{*}use")
    diagonal = next(
        path for path in picture.findall(".//{*}path") if "dasharray: 1.5" in path.get("style", "")
    )
    _, left, bottom, _, right, top = diagonal.get("d").split()
    assert np.interp(false_alarms.mean(), [0, 1], [float(left), float(right)]) == pytest.approx(
        float(mark.get("x"))
    )
    assert np.interp(recall.mean(), [0, 1], [float(bottom), float(top)]) == pytest.approx(
        float(mark.get("y"))
    )
