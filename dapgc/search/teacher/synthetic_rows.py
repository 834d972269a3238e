"""Rows that lie between and around real ones."""

import numpy as np
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.model.arrays import Positions
from dapgc.search.kernel.accumulate import Codes
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.kernel.simd import LANES, load, maximum, minimum, store, whole_vectors
from dapgc.search.scales import Scales
from dapgc.search.tuning import Tuning

_JITTER_ROWS = 128
_ROWS_TO_LEARN_LEVELS = 4096

Levels = NDArray[np.uint16]


class Synthesiser:
    """The features of a column must stay consistent.

    A column of windows moves by its level, which is the sum of their codes. A column with a test for a value
    is taken whole from one row or another.
    """

    def __init__(self, scales: Scales, real: Rows, tuning: Tuning) -> None:
        self._scales, self._tuning, self._by_row = scales, tuning, real.by_row
        firsts = np.flatnonzero(np.diff(scales.columns, prepend=-1))
        self._whole = np.logical_or.reduceat(scales.one_hot, firsts)
        # The features of the columns that move, and the place of each one's column among those.
        self._moving = np.flatnonzero(~self._whole[scales.columns]).astype(np.uint32)
        self._places = np.unique(scales.columns[self._moving], return_inverse=True)[1].astype(np.uint32)
        width = whole_vectors(int(np.count_nonzero(~self._whole)))
        self._tops = np.bincount(self._places, scales.tops[self._moving], width).astype(np.float32)
        levels = np.zeros((width, len(real)), np.min_scalar_type(int(self._tops.max(initial=0))))
        for feature, place in zip(self._moving, self._places, strict=True):
            levels[place] += real.codes[feature, : len(real)]
        self._levels = np.ascontiguousarray(levels.T)
        some = slice(None, len(real), 1 + len(real) // _ROWS_TO_LEARN_LEVELS)
        every = np.arange(int(self._tops.max(initial=0)) + 1)
        # A feature that is its column's only one has the first row, in which a code is its level.
        is_piece = np.bincount(self._places)[self._places] > 1
        self._tables = (is_piece * is_piece.cumsum()).astype(np.uint32)
        self._codes_by_level = np.tile(every.astype(np.uint8), (1 + is_piece.sum(), 1))
        for piece in np.flatnonzero(is_piece):
            known, rows = np.unique(levels[self._places[piece], some], return_index=True)
            codes = real.codes[self._moving[piece], some][rows]
            self._codes_by_level[self._tables[piece]] = np.interp(every, known, codes) + 0.5
        # The fewer the rows and the more the columns, the further apart they lie.
        self._sparseness = min(1, tuning.rows_for_full_jitter / len(real)) ** tuning.jitter_decay
        self._sparseness *= scales.emptiness(tuning.columns_for_half_jitter)
        self._spreads = (levels[:, some].std(axis=1) * 2 * tuning.jitter).astype(np.float32)

    def near(self, starts: Positions, pool: Positions, kin: Positions, rng: np.random.Generator) -> Codes:
        """Move each real row of `starts` some way to the nearest in its share of `pool`, and jitter it.

        `kin` has two rows of its class for each, whose difference is added too.
        """
        tuning, made = self._tuning, self._by_row.take(starts, axis=0)
        nearest = pool[self._nearest(made, self._by_row.take(pool, axis=0))]
        amounts = rng.random((2, len(starts)), np.float32)
        amounts *= np.array([[tuning.furthest_share], [self._sparseness]], np.float32)
        if len(self._moving):
            # Drawing normal numbers would cost more than all the rest, so rows share a few patterns.
            patterns = np.zeros((_JITTER_ROWS, len(self._tops)), np.float32)
            drawn = rng.standard_normal((_JITTER_ROWS, len(self._whole)), np.float32)[:, ~self._whole]
            patterns[:, : drawn.shape[1]] = drawn * self._spreads[: drawn.shape[1]]
            levels = self._levels.take([starts, nearest, *kin], axis=0).astype(np.uint16, copy=False)
            jitter = patterns, rng.integers(_JITTER_ROWS, size=len(starts)), amounts, tuning.drift
            coding = self._moving, self._places, self._tables, self._codes_by_level
            moved = np.empty(len(self._tops), np.uint16)
            _move(levels, self._tops, *jitter, *coding, moved, made)
        if self._whole.any():
            draws = rng.random((len(starts), len(self._whole)), np.float32)
            is_taken = ((draws < amounts[0, :, None]) & self._whole).take(self._scales.columns, axis=1)
            made += (self._by_row.take(nearest, axis=0) - made) * is_taken
        return made

    def _nearest(self, own: Codes, pool: Codes) -> Positions:
        shape = len(pool) // self._tuning.neighbours, -1, own.shape[1]
        weighted = (pool / self._scales.tops.astype(np.float32) ** 2).reshape(shape)
        closeness = own.astype(np.float32).reshape(shape) @ weighted.mT
        closeness -= (pool.reshape(shape) * weighted).sum(axis=2)[:, None] / 2
        return (closeness.argmax(axis=2) + np.arange(0, len(pool), self._tuning.neighbours)[:, None]).ravel()


@jit()
def _move(
    levels: Levels,
    tops: Floats,
    patterns: Floats,
    pattern_of_row: Positions,
    amounts: Floats,
    drift: float,
    features: NDArray[np.uint32],
    places: NDArray[np.uint32],
    tables: NDArray[np.uint32],
    codes_by_level: Codes,
    moved: Levels,
    made: Codes,
) -> None:
    """`levels` has those of each made row's start, of its neighbour, and of two rows of its class.

    `amounts` has how far it moves towards the neighbour, and the size of its jitter.
    """
    for row in range(made.shape[0]):
        for first in range(0, tops.shape[0], LANES):
            own = load(levels, (0, row, first))
            spread = load(levels, (2, row, first)) - load(levels, (3, row, first))
            noise = spread * drift + load(patterns, (pattern_of_row[row], first))
            own += (load(levels, (1, row, first)) - own) * amounts[0, row] + noise * amounts[1, row]
            store(moved, first, minimum(maximum(own + 0.5, 0), load(tops, first)))
        for index in range(features.shape[0]):
            made[row, features[index]] = codes_by_level[tables[index], moved[places[index]]]
