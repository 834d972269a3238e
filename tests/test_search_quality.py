"""Accuracy on fresh rows, and that each main part of the default search is missed when it is removed.

Another processor or BLAS may find another model, much as another seed does. So each floor stands just under
the worst of a dozen seeds. Where seeds vary by as much as a part is worth, the mean of several is taken, and
the floor allows for the spread of that mean.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, make_blobs
from threadpoolctl import threadpool_limits

from dapgc.encoding import fit_default
from dapgc.options import TrainOptions
from dapgc.predictor import Predictor
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control
from dapgc.search.tuning import DEFAULT_TUNING
from dapgc.table import rows_from_arrays, table_from_arrays
from dapgc.training.default import train_default
from dapgc.training.encoded import EncodedTable
from tests.search_cases import share_teachers

WITHOUT = {
    "teacher": {"least_loss_for_a_teacher": 1},
    "refit": {"refit_batches": 0},
    # Only bypassing a node to meet a budget is left.
    "rewire": {"least_rewiring_bytes": math.inf},
    "grow": {"fewest_tries": 0, "tries_per_node": 0, "most_growth": 0, "twins_per_node": 0},
    "teams": {"fewest_bids": math.inf},
    "new teams": {"team_margin": math.inf},
    "class tree": {"fewest_classes_for_a_tree": math.inf},
    "stumps": {"most_features_for_stumps": 0},
    "pair screen": {"screen_rows": 0},
    "final refit": {"refining_rounds": 0},
}


def shuffled(load, rng):
    X, y = load(return_X_y=True)
    order = rng.permutation(len(y))
    return X[order], y[order]


def rings(rng):
    X = rng.normal(size=(13_000, 3))
    return X, np.digitize(np.hypot(X[:, 0], X[:, 1]), [0.9, 1.5])


def checkerboard(rng):
    X = rng.random((13_000, 2)) @ np.array([[2.4, 1.8], [-1.8, 2.4]])
    return X, np.floor(X @ np.array([[0.8, -0.6], [0.6, 0.8]])).sum(axis=1).astype(int) % 2


def two_regimes(rng):
    """In each, the class is the highest of 12 weighted sums."""
    X, weights = rng.normal(size=(14_000, 10)), rng.normal(size=(2, 9, 12))
    return X, np.where(X[:, 0] > 0, *(X[:, 1:] @ weights).argmax(axis=2))


def many_clusters_a_class(rng):
    centres, which = rng.normal(size=(120, 6)) * 4, rng.integers(120, size=14_000)
    return centres[which] + rng.normal(size=(14_000, 6)), which % 40


def stripes_in_one_of_many_columns(rng):
    X = rng.random((13_000, 100))
    return X, (X[:, 0] * 10).astype(int) % 2


def xor_of_two_among_many(rng):
    """A tenth of the labels are flipped."""
    bits = rng.integers(2, size=(4000, 1000))
    return bits * 255, bits[:, 3] ^ bits[:, 70] ^ (rng.random(len(bits)) < 0.1)


def highest_sum(classes, columns, count):
    def make(rng):
        X = rng.normal(size=(count, columns))
        return X, (X @ rng.normal(size=(columns, classes))).argmax(axis=1)

    return make


def blobs(classes, columns, deviation):
    return lambda _: make_blobs(15_000, columns, centers=classes, cluster_std=deviation, random_state=0)


class Case(NamedTuple):
    """The first `rows` are for training, and the rest are fresh."""

    make: Callable
    rows: int
    max_bytes: int | None
    floor: float
    seeds: int = 1


CASES = {
    "tumours": Case(lambda rng: shuffled(load_breast_cancer, rng), 300, None, 0.97),
    "digits": Case(lambda rng: shuffled(load_digits, rng), 400, 600, 0.95),
    "rings": Case(rings, 3000, 200, 0.973, seeds=3),
    "stripes": Case(stripes_in_one_of_many_columns, 3000, 100, 0.93, seeds=6),
    "xor": Case(xor_of_two_among_many, 2600, 40, 0.88, seeds=2),
    "checkerboard": Case(checkerboard, 3000, 200, 0.925, seeds=4),
    "12 sums": Case(highest_sum(12, 10, 16_000), 6000, 500, 0.895),
    "60 sums": Case(highest_sum(60, 3, 13_000), 3000, 200, 0.935, seeds=6),
    "regimes": Case(two_regimes, 6000, 400, 0.79, seeds=3),
    "clusters": Case(many_clusters_a_class, 6000, 1200, 0.85, seeds=4),
    "wide blobs": Case(blobs(20, 40, 8), 5000, 600, 0.97),
    "many blobs": Case(blobs(100, 8, 0.5), 2600, 700, 0.99),
}
NEEDED_BY = {
    "teacher": "digits",
    "refit": "clusters",
    "grow": "checkerboard",
    "class tree": "60 sums",
    "teams": "wide blobs",
    "new teams": "regimes",
    "stumps": "stripes",
    "pair screen": "xor",
    "final refit": "regimes",
}


def accuracies(case, tuning):
    X, y = case.make(np.random.default_rng(0))
    table = table_from_arrays(X[: case.rows], y[: case.rows])
    source = EncodedTable(table, np.ones(case.rows, np.float32), *fit_default(table))
    for seed in range(case.seeds):
        options = TrainOptions(seed=seed, max_bytes=case.max_bytes)
        with threadpool_limits(1):
            model = train_default(source, None, options, 0, Control(), Checkpoint(), tuning)
        classes = Predictor(model).classes(rows_from_arrays(X[case.rows :], model.schema, model.used_slots))
        yield np.mean(np.array(model.schema.labels, int)[classes] == y[case.rows :])


def falls_below(floor, name, without):
    """By the mean of the seeds. The rest are not run once even perfect scores could not make up for these."""
    case, errors = CASES[name], 0
    for accuracy in accuracies(case, replace(DEFAULT_TUNING, **WITHOUT[without])):
        if 1 - (errors := errors + 1 - accuracy) / case.seeds < floor:
            return True
    return False


@pytest.mark.parametrize("name", CASES)
def test_the_search_reaches_its_floor_and_misses_it_without_a_part_that_it_needs(name, monkeypatch):
    """In one test, so that the whole search runs once however tests are shared among processes."""
    share_teachers(monkeypatch)
    whole, floor = np.mean(list(accuracies(CASES[name], DEFAULT_TUNING))), CASES[name].floor
    assert whole >= floor
    for part in (part for part, needed_by in NEEDED_BY.items() if needed_by == name):
        assert falls_below(floor, name, part), part
    if name == "clusters":
        # By under a point, which is too little to put a floor between.
        assert falls_below(whole, name, "rewire")
