"""Which rows fit a model, which choose it, and which only judge it."""

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.search.folds import Fold, Split
from dapgc.search.kernel.rows import Rows, thin_out
from dapgc.search.scales import Scales
from dapgc.training.encoded import EncodedTable

Positions = NDArray[np.intp]

_FEWEST_ROWS_TO_HOLD_OUT = 2500
_FEWEST_MINORITY_ROWS_TO_HOLD_OUT = 500
_FEWEST_GROUPS_TO_HOLD_OUT = 30
_FOLDS = 5
_FEWEST_LOGGED_ROWS, _FEWEST_LOGGED_COLUMNS = 200, 3
_FEWEST_LOGGED_ROWS_TO_HOLD_OUT = 20_000
_PAIRS_TO_TELL_A_LOG = 500
_CLOSENESS_OF_A_LOG = 0.1


# A graph of some kilobytes gains nothing from more.
_MOST_ROWS = 400_000
_MOST_CELLS = 200_000_000


def is_enough_to_hold_out(classes: NDArray[np.int32], groups: NDArray[np.int32] | None) -> bool:
    """Otherwise a held-out tenth would be too noisy to choose by, and cross-validation takes its place."""
    if groups is not None and len(np.unique(groups)) < _FEWEST_GROUPS_TO_HOLD_OUT:
        return False
    minority = len(classes) - int(np.bincount(classes).max())
    return len(classes) >= _FEWEST_ROWS_TO_HOLD_OUT and minority >= _FEWEST_MINORITY_ROWS_TO_HOLD_OUT


def stretches(classes: NDArray[np.int32]) -> NDArray[np.int32]:
    """Groups for rows that were logged in order: each holds one unbroken stretch of every class's rows."""
    count = _FOLDS if len(classes) < _FEWEST_LOGGED_ROWS_TO_HOLD_OUT else 2 * _FEWEST_GROUPS_TO_HOLD_OUT
    return (_spread(classes, np.argsort(classes, kind="stable")) * count).astype(np.int32)


def neighbour_pairs(classes: NDArray[np.int32], rng: np.random.Generator) -> tuple[Positions, Positions]:
    """Some rows, and for each the next row of its class."""
    order = np.argsort(classes, kind="stable")
    firsts = rng.permutation(np.flatnonzero(np.diff(classes[order]) == 0))[:_PAIRS_TO_TELL_A_LOG]
    return order[firsts], order[firsts + 1]


def is_a_log(firsts: Rows, nexts: Rows, scales: Scales) -> bool:
    """Whether rows lie far closer to the next of their class than to others. Random splits then leak."""
    if len(firsts) < _FEWEST_LOGGED_ROWS or scales.column_count < _FEWEST_LOGGED_COLUMNS:
        return False
    order = np.argsort(firsts.classes, kind="stable")
    own, following = (rows.by_row[order] / scales.tops.astype(np.float32) for rows in (firsts, nexts))
    near, far = (
        np.median(np.square(own - other).sum(axis=1)) for other in (following, np.roll(own, 1, axis=0))
    )
    return bool(near < _CLOSENESS_OF_A_LOG * far)


def _spread(classes: NDArray[np.int32], order: Positions) -> NDArray[np.float64]:
    """From 0 to 1 within each class, along an order that is sorted by class."""
    counts, sorted_classes = np.bincount(classes), classes[order]
    ranks = np.empty(len(classes))
    ranks[order] = (np.arange(len(classes)) - (counts.cumsum() - counts)[sorted_classes] + 0.5) / counts[
        sorted_classes
    ]
    return ranks


def _by_class(classes: NDArray[np.int32], rng: np.random.Generator) -> Positions:
    """Rows in order of class, and at random within each."""
    shuffled = rng.permutation(len(classes))
    return shuffled[np.argsort(classes[shuffled], kind="stable")]


def _ranks(classes: NDArray[np.int32], groups: NDArray[np.int32] | None, rng: np.random.Generator) -> NDArray:
    """A number from 0 to 1 for each row: evenly spread within each class, or the same within each group."""
    if groups is not None:
        members = np.unique(groups, return_inverse=True)[1]
        return ((rng.permutation(members.max() + 1) + 0.5) / (members.max() + 1))[members]
    return _spread(classes, _by_class(classes, rng))


def hold_out(
    classes: NDArray[np.int32], groups: NDArray[np.int32] | None, rng: np.random.Generator
) -> tuple[Positions, Positions, Positions]:
    """Rows to fit, to choose and to judge. A very rare class stays whole among the first."""
    count = len(classes)
    enough = min(max(3000, count // 20), 30_000) / count
    least = 0.0 if groups is None else 2 / _FEWEST_GROUPS_TO_HOLD_OUT
    choose, judge = max(min(0.1, enough), least), max(min(0.07, enough * 2 / 3), least)
    parts = np.digitize(_ranks(classes, groups, rng), [judge, judge + choose])
    return np.flatnonzero(parts == 2), np.flatnonzero(parts == 1), np.flatnonzero(parts == 0)


def halve(classes: NDArray[np.int32], rng: np.random.Generator) -> tuple[Positions, Positions]:
    order = _by_class(classes, rng)
    return order[::2], order[1::2]


def cross(rows: Rows, groups: NDArray[np.int32] | None, rng: np.random.Generator) -> Split:
    if groups is None:
        parts = np.empty(len(rows), np.intp)
        parts[_by_class(rows.classes, rng)] = np.arange(len(rows)) % _FOLDS
    else:
        parts = (_ranks(rows.classes, groups, rng) * _FOLDS).astype(np.intp)
    if len(np.unique(parts)) < 2:
        raise DapgcError("all rows are in one group, so none can be held out")
    held = [parts == part for part in np.unique(parts)]
    return Split(
        [Fold(rows.take(np.flatnonzero(~each)), rows.take(np.flatnonzero(each))) for each in held], rows, None
    )


def split_rows(
    source: EncodedTable, validation: EncodedTable | None, rng: np.random.Generator
) -> tuple[Split, str]:
    """The split, and the words that tell the user where the estimate comes from."""
    table = source.table
    everything = np.arange(len(table))
    if validation is not None:
        choose, judge = (validation.rows(half) for half in halve(validation.table.classes, rng))
        fit = source.rows(*_affordable(source, everything, rng))
        return Split(
            [Fold(fit, choose)], fit, judge
        ), "the half of the validation table that did not choose the model"
    groups, by_group = table.groups, "" if table.groups is None else ", in whole groups"
    if groups is None and _is_a_log(source, rng):
        groups, by_group = (
            stretches(table.classes),
            ", in unbroken stretches since the rows look like a log",
        )
    if not is_enough_to_hold_out(table.classes, groups):
        chosen, boosts = _affordable(source, everything, rng)
        split = cross(source.rows(chosen, boosts), None if groups is None else groups[chosen], rng)
        return split, f"{len(split.folds)}-fold cross-validation of the search{by_group}"
    fitting, choosing, judging = hold_out(table.classes, groups, rng)
    fitting, boosts = _affordable(source, fitting, rng)
    final = source.rows(np.append(fitting, choosing), np.append(boosts, np.ones(len(choosing), np.float32)))
    fold = Fold(final.take(np.arange(len(fitting))), final.take(np.arange(len(fitting), len(final))))
    return Split(
        [fold], final, source.rows(judging)
    ), f"held out from both fitting and choosing the model{by_group}"


def _is_a_log(source: EncodedTable, rng: np.random.Generator) -> bool:
    firsts, nexts = map(source.rows, neighbour_pairs(source.table.classes, rng))
    return bool(source.features and len(firsts)) and is_a_log(
        firsts, nexts, Scales.of(source.features, firsts)
    )


def _affordable(
    source: EncodedTable, rows: Positions, rng: np.random.Generator
) -> tuple[Positions, np.ndarray]:
    most = min(_MOST_ROWS, _MOST_CELLS // max(1, len(source.features)))
    if len(rows) <= most:
        return rows, np.ones(len(rows), np.float32)
    chosen, boosts = thin_out(source.table.classes[rows], most, rng)
    return rows[chosen], boosts / boosts.mean()
