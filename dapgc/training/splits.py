"""The one way in which rows are held out, for choosing, for the estimate and for `--cv`.

Rows are put in one sequence, in which the classes advance side by side and whatever belongs together is at
one point. Every split cuts that sequence into unbroken stretches, which costs a shuffled file nothing.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.arrays import Positions
from dapgc.table import row_order
from dapgc.table.types import Table
from dapgc.training import dependence
from dapgc.training.windowing import row_noun_of

# With less, a held-out tenth is too noisy to choose by, and cross-validation takes its place.
_FEWEST_ROWS, _FEWEST_MINORITY_ROWS, _FEWEST_BLOCKS = 2500, 500, 100
# On a large table that would take long, so fewer blocks must do.
_LARGE_TABLE, _FEWEST_BLOCKS_OF_A_LARGE_TABLE = 20_000, 20
_MOST_FOLDS = 5
# Each fold costs a search. With plenty of rows in a dozen blocks, two thirds are nearly as good as all.
_FOLDS_OF_MANY_ROWS, _BLOCKS_FOR_FEW_FOLDS = 3, 12
# A run is cut if it dwarfs the others of its class, or is so broken by other labels that it is no recording.
_DWARFING, _PURE_RUN = 2, 0.92
# So many neighbouring rows of a cut run count as one block.
_ROWS_PER_BLOCK = 200


@dataclass(frozen=True)
class Splitter:
    """`places` runs from 0 to 1. `blocks` is how many groups or runs a typical class has, if any matter."""

    places: NDArray[np.float64]
    distinct_by_class: NDArray[np.intp]
    blocks: float
    most_folds: int
    manner: str

    @classmethod
    def of(cls, table: Table, rng: np.random.Generator) -> "Splitter":
        originals = dependence.originals(table)
        rows = np.flatnonzero(originals == np.arange(len(table)))
        every_stratum = _strata(table) if table.groups is None else table.classes.astype(np.intp)
        classes, strata = table.classes[rows], every_stratum[rows]
        noun = row_noun_of(table)
        blocks, count, manner = np.arange(len(rows)), np.inf, ""
        if table.groups is not None:
            groups = np.unique(table.groups[rows], return_inverse=True)[1]
            blocks = rng.permutation(groups.max() + 1)[groups]
            manner = f", in {groups.max() + 1:,} whole groups"
            count = _typical_count(blocks, classes)
        elif dependence.is_sorted_by_design(table):
            blocks = rng.permutation(blocks)
        elif dependence.neighbours_are_alike(table, rows, strata, rng):
            blocks, manner = _runs(strata, 1), f", in unbroken stretches since neighbouring {noun}s are alike"
            count = _typical_count(_runs(strata, _ROWS_PER_BLOCK), classes)
        # With as many folds as a class has blocks, each fold has the classes in their usual shares.
        folds = round(max(_typical_count(blocks, classes), 2)) if manner else max(len(table), _MOST_FOLDS)
        places = _places(blocks[rows.searchsorted(originals)], every_stratum)
        copies = f", with copies of a {noun} kept together" * (len(rows) < 0.99 * len(table))
        return cls(places, np.bincount(classes), count, folds, manner + copies)

    @property
    def fold_count(self) -> int:
        is_ample = self._has_many_rows and self.blocks >= _BLOCKS_FOR_FEW_FOLDS
        return min(self.most_folds, _FOLDS_OF_MANY_ROWS if is_ample else _MOST_FOLDS)

    @property
    def _has_many_rows(self) -> bool:
        rows = self.distinct_by_class.sum()
        return bool(rows >= _FEWEST_ROWS and rows - self.distinct_by_class.max() >= _FEWEST_MINORITY_ROWS)

    @property
    def has_rows_to_spare(self) -> bool:
        is_large = self.distinct_by_class.sum() >= _LARGE_TABLE
        blocks = _FEWEST_BLOCKS_OF_A_LARGE_TABLE if is_large else _FEWEST_BLOCKS
        return self._has_many_rows and self.blocks >= blocks

    def hold_out(self, rng: np.random.Generator) -> tuple[Positions, Positions, Positions]:
        """Rows to fit, to choose and to judge. A class of one row lies in the middle, which is fitted."""
        rows = self.distinct_by_class.sum()
        enough, least = min(max(3000, rows // 20), 30_000) / rows, 1.5 / self.blocks
        choose, judge = max(min(0.1, enough), least), max(min(0.07, enough * 2 / 3), least)
        # More blocks allow more stretches, which sample a long log more evenly.
        periods = 1 + 2 * int(min(self.blocks / _FEWEST_BLOCKS, 2))
        start = rng.uniform(0, 0.45 - choose - judge)
        parts = np.digitize((self.places * periods - start) % 1, [judge, judge + choose])
        return np.flatnonzero(parts == 2), np.flatnonzero(parts == 1), np.flatnonzero(parts == 0)

    def folds(self, count: int) -> list[tuple[Positions, Positions]]:
        """For each of at most `count` folds, the other rows and its own."""
        points, ranks = np.unique(self.places, return_inverse=True)
        parts = (points * count).astype(np.intp)
        if len(np.unique(parts)) < count:
            # Some block is larger than a fold.
            parts = np.arange(len(points)) * count // len(points)
        if len(points) < 2:
            raise DapgcError("all rows are in one group, so none can be held out")
        return [
            (np.flatnonzero(parts[ranks] != n), np.flatnonzero(parts[ranks] == n)) for n in np.unique(parts)
        ]

    def halves(self) -> tuple[Positions, Positions]:
        """Rows that are all in one group are simply cut in two."""
        if np.ptp(self.places):
            return self.folds(2)[0]
        return np.arange(len(self.places) // 2), np.arange(len(self.places) // 2, len(self.places))


def _strata(table: Table) -> NDArray[np.intp]:
    """The class, and each value of a column that the user vouched for and that a stretch would take whole."""
    strata = table.classes.astype(np.intp)
    for column in (table.columns[at] for at in table.vouched):
        if column is not None and row_order.lies_in_blocks(column):
            values, codes = np.unique(column, return_inverse=True)
            strata = np.unique(strata * len(values) + codes, return_inverse=True)[1]
    return strata


def _runs(strata: NDArray[np.intp], rows_per_piece: int) -> NDArray[np.intp]:
    """Whole runs of one label, or pieces of one that is cut, numbered in order."""
    runs, order = row_order.label_runs(strata), np.argsort(strata, kind="stable")
    sizes = np.bincount(runs)
    firsts, lasts = order[sizes.cumsum() - sizes], order[sizes.cumsum() - 1]
    is_cut = sizes < _PURE_RUN * (lasts - firsts + 1)
    for own in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(strata[firsts])) + 1):
        ranked = own[sizes[own].argsort()]
        is_cut[ranked[-1]] |= sizes[ranked[-1]] > _DWARFING * sizes[ranked[:-1]].max(initial=0)
    pieces = np.empty(len(runs), np.intp)
    pieces[order] = np.arange(len(runs)) // rows_per_piece
    return np.unique(runs * len(runs) + pieces * is_cut[runs], return_inverse=True)[1]


def _typical_count(blocks: NDArray[np.intp], classes: NDArray[np.int32]) -> float:
    """The effective number of blocks in a row's class, for the median row."""
    cells, sizes = np.unique(blocks * (classes.max() + 1) + classes, return_counts=True)
    squares = np.bincount(cells % (classes.max() + 1), sizes.astype(np.float64) ** 2)
    return float(np.median(np.bincount(classes)[classes] ** 2 / squares[classes]))


def _places(blocks: NDArray[np.intp], strata: NDArray) -> NDArray[np.float64]:
    """The middle of each row's block in the sequence. A block goes by its commonest stratum."""
    sizes, width = np.bincount(blocks), int(strata.max()) + 1
    cells, counts = np.unique(blocks * width + strata, return_counts=True)
    main = np.empty(len(sizes), np.intp)
    by_count = cells[np.argsort(counts, kind="stable")]
    main[by_count // width] = by_count % width

    def middles(order: Positions) -> NDArray[np.float64]:
        result = np.empty(len(sizes))
        result[order] = sizes[order].cumsum() - sizes[order] / 2
        return result

    totals = np.bincount(main, sizes)
    progress = (middles(np.argsort(main, kind="stable")) - (totals.cumsum() - totals)[main]) / totals[main]
    return middles(np.lexsort((main, progress)))[blocks] / len(blocks)
