"""Which rows fit a model, which choose it, and which only judge it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.search.rows import Rows

Positions = NDArray[np.intp]

_FEWEST_ROWS_TO_HOLD_OUT = 2500
_FEWEST_GROUPS_TO_HOLD_OUT = 30
_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    fit: Rows
    choose: Rows


@dataclass(frozen=True)
class Split:
    """With one fold its graphs are the ones shipped, and `judge` gives the estimate.

    With several, they rehearse a run on `final`, and their own held-out rows give the estimate.
    Either way the chosen graph is finished on `final`, which holds no row of `judge`.
    """

    folds: list[Fold]
    final: Rows
    judge: Rows | None


def is_enough_to_hold_out(count: int, groups: NDArray[np.int32] | None) -> bool:
    return count >= _FEWEST_ROWS_TO_HOLD_OUT and (groups is None or len(np.unique(groups)) >= _FEWEST_GROUPS_TO_HOLD_OUT)


def _by_class(classes: NDArray[np.int32], rng: np.random.Generator) -> Positions:
    """Rows in order of class, and at random within each."""
    shuffled = rng.permutation(len(classes))
    return shuffled[np.argsort(classes[shuffled], kind="stable")]


def _ranks(classes: NDArray[np.int32], groups: NDArray[np.int32] | None, rng: np.random.Generator) -> NDArray:
    """A number from 0 to 1 for each row: evenly spread within each class, or the same within each group."""
    if groups is not None:
        members = np.unique(groups, return_inverse=True)[1]
        return ((rng.permutation(members.max() + 1) + 0.5) / (members.max() + 1))[members]
    order = _by_class(classes, rng)
    counts = np.bincount(classes)
    ranks = np.empty(len(classes))
    ranks[order] = (np.arange(len(classes)) - (np.cumsum(counts) - counts)[classes[order]] + 0.5) / counts[classes[order]]
    return ranks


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
    return Split([Fold(rows.take(np.flatnonzero(~each)), rows.take(np.flatnonzero(each))) for each in held], rows, None)
