"""The price on time, and the limits on the mean path and on columns."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from dapgc import DAPGClassifier
from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.encoding import fit_default
from dapgc.model.graph import instructions_at
from dapgc.model.interpreter import trace
from dapgc.options import TrainOptions
from dapgc.predictor import Predictor
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control
from dapgc.search.tuning import DEFAULT_TUNING
from dapgc.table import table_from_arrays
from dapgc.training.default import train_default
from dapgc.training.encoded import EncodedTable
from tests.search_cases import share_teachers


def mean_path(model, rows):
    """By the reference interpreter."""
    traces = (trace(model.graph, model.features, model.schema, row) for row in rows.tolist())
    places = (place for each in traces for place in (*(visit.node for visit in each.visits), each.team))
    return sum(instructions_at(model.graph.vertices[at]) for at in places if at is not None) / len(rows)


def mostly_easy(count, seed):
    """The first column settles most rows. The others need a sum of all twenty."""
    X = np.random.default_rng(seed).normal(size=(count, 20))
    return X, (4 * X[:, 0] + X[:, 1:].sum(axis=1) / 4 > 0).astype(int)


def test_a_price_on_time_lets_easy_rows_leave_early(monkeypatch):
    """Seeds differ by more than the point of accuracy that is allowed, so this takes their mean."""
    share_teachers(monkeypatch)
    table, (X, y) = table_from_arrays(*mostly_easy(4000, 0)), mostly_easy(2000, 1)
    source = EncodedTable(table, np.ones(len(table), np.float32), *fit_default(table))

    def path_and_accuracy(charge, seed):
        tuning, options = (
            replace(DEFAULT_TUNING, time_charge_per_doubling=charge),
            TrainOptions(max_bytes=200, seed=seed),
        )
        with threadpool_limits(1):
            model = train_default(source, None, options, 0, Control(), Checkpoint(), tuning)
        return mean_path(model, X[:300]), np.mean(Predictor(model).classes(X.astype(np.float32)) == y)

    found = [[path_and_accuracy(charge, seed) for seed in range(8)] for charge in (0, 0.1)]
    (slow, free_accuracy), (quick, priced_accuracy) = np.mean(found, axis=1)
    assert quick < 0.7 * slow and priced_accuracy > free_accuracy - 0.01 > 0.95


@pytest.mark.parametrize(
    ("method", "classes", "limit"), [("default", 2, 6), ("default", 5, 12), ("paper", 3, 9)]
)
def test_no_point_of_the_front_passes_a_limit_on_the_mean_path(method, classes, limit):
    rng = np.random.default_rng(classes)
    X = rng.normal(size=(300, 12))
    y = (X @ rng.normal(size=(12, classes))).argmax(axis=1)
    paper = {"length": 5, "iterations": 6, "steps": 300} if method == "paper" else {}
    model = DAPGClassifier(method=method, max_mean_instructions=limit, n_jobs=1, **paper).fit(X, y).model_
    assert limit / 3 < max(mean_path(model.at_point(at), X) for at in range(len(model.front))) <= limit


def redundant_leaders(X):
    """Four noisy copies of column 0 each say more than column 1, but add nothing to column 0."""
    X[:, 2:6] = X[:, :1] + X[:, 2:6] / 5
    return (X[:, 0] > 0) * 2 + (np.abs(X[:, 1]) > 1.2)


def exclusive_or(X):
    return (X[:, 0] > 0) ^ (X[:, 1] > 0)


@pytest.mark.parametrize(
    ("labels", "count", "width"),
    [(redundant_leaders, 500, 9), (redundant_leaders, 3500, 9), (exclusive_or, 600, 40)],
)
def test_a_limit_on_columns_keeps_those_that_matter_together(labels, count, width):
    X = np.random.default_rng(0).normal(size=(count + 2000, width))
    y = labels(X)
    fitted = DAPGClassifier(max_columns=2, n_jobs=1).fit(X[:count], y[:count])
    model = fitted.model_
    assert model.used_slots == [0, 1] and fitted.score(X[count:], y[count:]) > 0.95
    assert all(len(model.at_point(at).used_slots) <= 2 for at in range(len(model.front)))


def test_choosing_columns_does_not_flatter_the_estimate():
    """Among so many columns of noise, some pair fits all the rows well by chance."""
    rng = np.random.default_rng(0)
    model = (
        DAPGClassifier(max_columns=2, n_jobs=1).fit(rng.normal(size=(100, 300)), np.arange(100) % 2).model_
    )
    assert all(
        sum(rows for true, given, rows in point.confusion if true == given) < 63 for point in model.front
    )


def test_the_papers_method_keeps_to_a_limit_on_columns():
    X, y = mostly_easy(300, 0)
    settings = {"method": "paper", "length": 2, "iterations": 6, "steps": 300, "n_jobs": 1}
    free, limited = (DAPGClassifier(max_columns=most, **settings).fit(X, y).model_ for most in (None, 4))
    assert 0 < len(limited.used_slots) <= 4 < len(free.used_slots)


@pytest.mark.parametrize("limit", [220, 330])
def test_what_a_byte_limit_emits_links_in_512_bytes_more(limit, tmp_path):
    """The classes bid by differences of columns that track each other, which takes the most code."""
    rng = np.random.default_rng(0)
    levels, gaps = rng.normal(size=(2, 3000, 6))
    X, y = (
        np.hstack([levels * 1e5, levels * 1e5 + gaps * 300]),
        (gaps @ rng.normal(size=(6, 16))).argmax(axis=1),
    )
    fitted = DAPGClassifier(max_bytes=limit, n_jobs=1).fit(X, y)
    sources = [path for path in fitted.emit("c", tmp_path, chip="cortex-m0") if path.suffix == ".c"]
    flash, _ = Firmware(CHIPS["cortex-m0"], sources, tmp_path).footprint("model_predict_int")
    assert flash <= limit + 512 and fitted.score(X, y) > 0.7
