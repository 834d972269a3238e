"""Both methods end to end, on tables whose best answer is known."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_classification
from sklearn.tree import DecisionTreeClassifier

from dapgc.errors import DapgcError
from dapgc.lowering import size_in_bytes
from dapgc.model.validity import check_model
from dapgc.options import TrainOptions
from dapgc.predictor import Predictor
from dapgc.table import rows_from_arrays, table_from_arrays
from dapgc.training import train_model

PAPER = TrainOptions(method="paper", iterations=6, steps=1500, length=8)


def train(X, y, options=TrainOptions(), *, sample_weight=None, groups=None, **more):  # noqa: B008
    model = train_model(table_from_arrays(X, y, sample_weight=sample_weight, groups=groups), options, **more)
    check_model(model)
    return model


def predicted(model, X):
    classes = Predictor(model).classes(rows_from_arrays(X, model.schema, model.used_slots))
    return np.array(model.schema.labels).astype(int)[classes]


def estimate(model):
    confusion = model.point.confusion
    return sum(rows for true, given, rows in confusion if true == given) / sum(each[2] for each in confusion)


def sizes(model):
    return [size_in_bytes(point.graph, model.features) for point in model.front]


def rings(count, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 3))
    y = np.digitize(np.hypot(X[:, 0], X[:, 1]), [0.9, 1.5])
    return X, np.where(rng.random(count) < noise, rng.integers(3, size=count), y)


def test_digits_beat_a_full_tree_within_the_byte_limit():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    fit, test = order[:1200], order[1200:]
    validation = table_from_arrays(
        X[test[:200]], y[test[:200]], like=table_from_arrays(X[fit], y[fit]).schema
    )
    model = train(X[fit], y[fit], TrainOptions(max_bytes=400), validation=validation)
    tree = DecisionTreeClassifier(random_state=0).fit(X[fit], y[fit])
    assert np.mean(predicted(model, X[test[200:]]) == y[test[200:]]) > tree.score(X[test], y[test]) + 0.05
    assert sizes(model) == sorted(sizes(model))
    assert sizes(model)[-1] <= 400
    assert sum(rows for _, _, rows in model.point.confusion) == 100


@pytest.mark.parametrize("options", [TrainOptions(), PAPER])
@pytest.mark.parametrize(("max_bytes", "max_instructions"), [(1, None), (30, None), (90, 1), (90, 9)])
def test_limits_hold_at_every_point(options, max_bytes, max_instructions):
    model = train(*rings(2600), replace(options, max_bytes=max_bytes, max_instructions=max_instructions))
    assert max(sizes(model)) <= max_bytes
    assert max(point.graph.longest_path for point in model.front) <= (max_instructions or 1000)
    assert options is PAPER or bool(model.graph.vertices) == (max_bytes > 1)


@pytest.mark.parametrize("options", [TrainOptions(max_bytes=120), PAPER])
def test_threads_and_a_resumed_stop_change_nothing(options, tmp_path):
    X, y = rings(5000, noise=0.1)
    whole = train(X, y, replace(options, threads=1))
    assert train(X, y, replace(options, threads=3)) == whole
    assert train(X, y, replace(options, seed=1)).graph != whole.graph

    stop, reports, checkpoint = threading.Event(), [], tmp_path / "checkpoint"

    def progress(report):
        reports.append(report)
        if report.done > 0.3:
            stop.set()

    stopped = train(X, y, options, progress=progress, stop=stop, checkpoint=checkpoint)
    assert stopped.graph.vertices and stopped != whole
    assert stopped.point.score == pytest.approx(reports[-1].score, abs=0.1)
    with pytest.raises(DapgcError, match="other data or options"):
        train(X, y, replace(options, seed=5), checkpoint=checkpoint)
    assert train(X, y, options, checkpoint=checkpoint) == whole
    assert not checkpoint.exists()


@pytest.mark.parametrize("options", [TrainOptions(), PAPER])
def test_a_stop_before_any_step_has_finished_leaves_a_checkpoint_too(options, tmp_path):
    stop, checkpoint = threading.Event(), tmp_path / "checkpoint"
    stop.set()
    train(*rings(60), options, stop=stop, checkpoint=checkpoint)
    assert checkpoint.exists()
    assert train(*rings(60), options, checkpoint=checkpoint) == train(*rings(60), options)


def test_a_damaged_checkpoint_is_refused(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"\x01junk")
    with pytest.raises(DapgcError, match="not a usable checkpoint"):
        train(*rings(50), checkpoint=tmp_path / "checkpoint")


@pytest.mark.parametrize("options", [TrainOptions(), PAPER])
def test_a_run_records_whether_time_cut_it_short(options):
    X, y = rings(300)
    assert train(X, y, replace(options, time=1e-9)).training.ran_out_of_time
    assert not train(X, y, replace(options, time=1e6)).training.ran_out_of_time


def test_a_pure_interaction_is_found_among_many_columns():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(1000, 200))
    y = ((X[:, 17] == 1) ^ (X[:, 140] == 1)) ^ (rng.random(1000) < 0.15)
    model = train(X, y.astype(int))
    assert model.used_slots == [17, 140]
    assert model.graph.instructions <= 7
    assert estimate(model) > 0.8


@pytest.mark.parametrize("count", [400, 4000])
def test_the_estimate_on_pure_noise_is_chance(count):
    rng = np.random.default_rng(0)
    model = train(rng.normal(size=(count, 30)), rng.integers(2, size=count))
    assert estimate(model) == pytest.approx(0.5, abs=0.08)


def test_groups_and_a_logs_own_order_expose_a_leak_that_random_splits_hide():
    rng, options = np.random.default_rng(0), TrainOptions(max_bytes=100)
    groups = np.arange(60).repeat(10)
    X, y = (
        rng.normal(size=(60, 6))[groups] + rng.normal(size=(600, 6)) / 100,
        groups % 2,
    )
    shuffled = rng.permutation(600)
    assert estimate(train(X[shuffled], y[shuffled], options)) > 0.85
    assert estimate(train(X[shuffled], y[shuffled], options, groups=groups[shuffled])) < 0.7
    in_order = train(X, y, options)
    assert estimate(in_order) < 0.75
    assert "unbroken stretches" in in_order.training.estimate


def test_a_rare_class_is_learned_and_balancing_matches_a_balanced_tree():
    X, y = make_classification(
        30_000, 10, n_informative=5, weights=[0.99], flip_y=0, class_sep=2, random_state=1
    )
    rare = X[10_000:][y[10_000:] == 1]
    assert predicted(train(X[:10_000], y[:10_000]), rare).mean() > 0.3
    balanced = train(X[:10_000], y[:10_000], TrainOptions(class_weight="balanced"))
    tree = DecisionTreeClassifier(class_weight="balanced", max_depth=5, random_state=0).fit(
        X[:10_000], y[:10_000]
    )
    assert predicted(balanced, rare).mean() >= tree.predict(rare).mean() - 0.03


def test_weights_decide_between_rows_that_disagree():
    X = np.tile(np.random.default_rng(0).normal(size=(1500, 2)), (2, 1))
    y = np.append(X[:1500, 0] > 0, X[:1500, 0] <= 0).astype(int)
    model = train(X, y, sample_weight=np.repeat([1.0, 9.0], 1500))
    assert np.mean(predicted(model, X[1500:]) == y[1500:]) > 0.95


@pytest.mark.parametrize("options", [TrainOptions(), PAPER])
def test_degenerate_tables_train(options):
    assert predicted(train(np.ones((9, 2)), [0, 1, 1] * 3, options), np.ones((1, 2))) == [1]
    X = np.array([[0.1], [0.2], [0.3], [5.1], [5.2], [5.3], [9.9]])
    assert predicted(train(X, [0, 0, 0, 1, 1, 1, 2], options), X)[:6].tolist() == [0, 0, 0, 1, 1, 1]


def test_the_papers_method_fits_and_keeps_its_form():
    X, y = rings(600)
    model = train(X, y, PAPER)
    assert model.point.score == pytest.approx(np.mean(predicted(model, X) == y), abs=1e-6)
    assert model.point.score > 0.7
    assert {(len(node.program), node.threshold) for node in model.graph.nodes} == {(9, 64)}
    assert len(train(X, y > 0, replace(PAPER, iterations=1)).graph.nodes) == 1


@pytest.mark.parametrize(
    "bad",
    [{"method": "x"}, {"length": 0}, {"seed": -1}, {"time": 0}, {"class_weight": {"9": 1}}, {"pool": 1.5}],
)
def test_bad_options_are_named(bad):
    with pytest.raises(DapgcError, match=next(iter(bad)).replace("_", ".")):
        train(*rings(30), TrainOptions(**bad))
