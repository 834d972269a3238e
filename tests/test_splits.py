"""What the one splitter keeps together, whether it makes folds or holds rows out."""

import numpy as np
import pytest

from dapgc import DapgcError, api
from dapgc.table import table_from_arrays
from dapgc.training.cross_validation import split_into_folds
from dapgc.training.splits import Splitter


def splits(X, y, seed, **more):
    """Each way of splitting, as a part for every row."""
    rng = np.random.default_rng(seed)
    splitter = Splitter.of(table_from_arrays(X, y, **more), rng)
    ways = [[own for _, own in splitter.folds(count)] for count in (2, splitter.fold_count, 7)]
    ways += [splitter.hold_out(rng)] if splitter.has_rows_to_spare else []
    for way in [*ways, splitter.halves()]:
        assert sorted(np.concatenate(way)) == list(range(len(y))) and all(map(len, way))
        parts = np.empty(len(y), int)
        for number, rows in enumerate(way):
            parts[rows] = number
        yield parts


def are_whole(units, parts):
    return len(set(zip(units, parts, strict=True))) == len(set(units))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("count", [300, 6000])
def test_copies_groups_and_runs_stay_whole(seed, count):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(count, 3)), rng.integers(3, size=count)
    copied, groups = rng.integers(count, size=2 * count), rng.integers(60, size=count)
    assert all(are_whole(copied, parts) for parts in splits(X[copied], y[copied], seed))
    assert all(are_whole(groups, parts) for parts in splits(X, y, seed, groups=groups))
    runs = np.sort(rng.integers(count // 25, size=count))
    assert all(are_whole(runs, parts) for parts in splits(X[runs] + X / 10, runs % 2, seed))


@pytest.mark.parametrize("seed", range(8))
def test_a_shuffled_or_class_sorted_file_is_stratified(seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(4, 5000, p=[0.6, 0.3, 0.08, 0.02])
    for labels in y, np.sort(y):
        for parts in splits(rng.normal(size=(5000, 2)), labels, seed):
            for part in np.unique(parts):
                due = np.bincount(y) * np.mean(parts == part)
                # A part has up to five stretches, and each may be off by a row.
                assert np.abs(np.bincount(labels[parts == part]) - due).max() < 5


@pytest.mark.parametrize("seed", range(8))
def test_a_class_of_one_row_is_fitted(seed):
    rng = np.random.default_rng(seed)
    y = np.append(rng.integers(2, size=3000 * (1 + seed)), 2)
    splitter = Splitter.of(table_from_arrays(rng.normal(size=(len(y), 2)), y), rng)
    assert len(y) - 1 in splitter.hold_out(rng)[0]


def test_cross_validation_of_a_log_is_as_sober_as_trainings_own_estimate():
    rng = np.random.default_rng(0)
    runs = np.arange(60).repeat(10)
    table = table_from_arrays(rng.normal(size=(60, 6))[runs] + rng.normal(size=(600, 6)) / 100, runs % 2)
    assert api.cross_validate(table, api.TrainOptions(max_bytes=100), folds=3).mean < 0.7


def test_validation_rows_that_copy_training_rows_are_not_judged():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(260, 4)), rng.integers(2, size=260)
    table, options = api.read(X[:200], y[:200]), api.TrainOptions(max_bytes=40)
    model = api.train(table, options, validation=api.read_validation(table, X, y))
    assert sum(rows for _, _, rows in model.point.confusion) == 30
    with pytest.raises(DapgcError, match="copies of training rows"):
        api.train(table, options, validation=table)


@pytest.mark.parametrize(("rows", "columns", "levels"), [(200, 10, 2), (200, 6, 3), (20, 6, 1000)])
def test_a_table_written_five_times_is_copies_even_with_few_levels(rows, columns, levels):
    rng = np.random.default_rng(0)
    X, y = rng.integers(levels, size=(rows, columns)), rng.integers(2, size=rows)
    copied = rng.permutation(np.arange(rows).repeat(5))
    assert all(are_whole(copied, parts) for parts in splits(X[copied], y[copied], 0))


def test_a_log_gets_no_more_folds_than_it_has_runs_of_a_label():
    rng = np.random.default_rng(0)
    runs = np.arange(6).repeat(100)
    table = table_from_arrays(rng.normal(size=(6, 4))[runs] + rng.normal(size=(600, 4)) / 10, runs % 2)
    assert [np.bincount(table.classes[own]).tolist() for _, own in split_into_folds(table, 5, 0)] == [
        [100, 100]
    ] * 3
