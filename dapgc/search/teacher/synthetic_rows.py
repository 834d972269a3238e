"""Rows that lie between and around real ones."""

import numpy as np
from numpy.typing import NDArray

from dapgc.search.kernel.accumulate import Codes
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.scales import Scales
from dapgc.search.tuning import Tuning

_JITTER_ROWS = 128
_ROWS_TO_LEARN_LEVELS = 4096


class Synthesiser:
    """The features of a column must stay consistent.

    A column of windows moves by its level, which is the sum of their codes. A column with a test for a value
    is taken whole from one row or another.
    """

    def __init__(self, scales: Scales, real: Rows, tuning: Tuning) -> None:
        self._scales, self._tuning = scales, tuning
        self._firsts = np.flatnonzero(np.diff(scales.columns, prepend=-1))
        self._whole = np.logical_or.reduceat(scales.one_hot, self._firsts)
        self._tops = np.add.reduceat(scales.tops, self._firsts).astype(np.float32)
        sample = real.by_row[: len(real) : 1 + len(real) // _ROWS_TO_LEARN_LEVELS]
        levels = self._levels(sample)
        ordered = np.flatnonzero(~self._whole[scales.columns])
        self._pieces = ordered[np.bincount(scales.columns)[scales.columns[ordered]] > 1]
        self._codes_by_level = np.zeros(
            (len(self._pieces), int(self._tops[~self._whole].max(initial=0)) + 1), np.uint8
        )
        for codes, feature in zip(self._codes_by_level, self._pieces, strict=True):
            known, rows = np.unique(levels[:, scales.columns[feature]], return_index=True)
            codes[:] = np.interp(np.arange(len(codes)), known, sample[rows, feature]) + 0.5
        # The fewer the rows and the more the columns, the further apart they lie.
        self._sparseness = min(1, tuning.rows_for_full_jitter / len(real)) ** tuning.jitter_decay
        self._sparseness *= scales.emptiness(tuning.columns_for_half_jitter)
        self._spreads = levels.std(axis=0) * np.float32(2 * tuning.jitter)

    def _levels(self, by_row: Codes) -> Floats:
        if len(self._firsts) == by_row.shape[1]:
            return by_row.astype(np.float32)
        return np.add.reduceat(by_row, self._firsts, axis=1, dtype=np.float32)

    def near(self, own: Codes, pool: Codes, kin: Codes, rng: np.random.Generator) -> Codes:
        """Move each row part of the way to the nearest in its share of `pool`, and jitter it.

        Rows are by (row, feature). `kin` has two rows of its class for each, whose difference is added too.
        """
        tuning, nearest = self._tuning, self._nearest(own, pool)
        shares, sizes = rng.random((2, len(own), 1), np.float32)
        shares *= np.float32(tuning.furthest_share)
        sizes *= np.float32(self._sparseness)
        made = own
        if not self._whole.all():
            levels = self._levels(own)
            levels += (self._levels(pool)[nearest] - levels) * shares
            # Drawing normal numbers would cost more than all the rest, so rows share a few patterns.
            patterns = rng.standard_normal((_JITTER_ROWS, len(self._tops)), np.float32) * self._spreads
            noise = (self._levels(kin[0]) - self._levels(kin[1])) * np.float32(tuning.drift)
            noise += patterns[rng.integers(_JITTER_ROWS, size=len(own))]
            made = self._codes(levels + noise * sizes)
        if self._whole.any():
            draws, columns = rng.random((len(own), len(self._tops)), np.float32), self._scales.columns
            taken = np.where((draws < shares)[:, columns], pool[nearest], own)
            made = np.where(self._whole[columns], taken, made)
        return made

    def _nearest(self, own: Codes, pool: Codes) -> NDArray[np.intp]:
        shape = len(pool) // self._tuning.neighbours, -1, own.shape[1]
        weighted = (pool / self._scales.tops.astype(np.float32) ** 2).reshape(shape)
        closeness = own.astype(np.float32).reshape(shape) @ weighted.mT
        closeness -= (pool.reshape(shape) * weighted).sum(axis=2)[:, None] / 2
        return (closeness.argmax(axis=2) + np.arange(0, len(pool), self._tuning.neighbours)[:, None]).ravel()

    def _codes(self, levels: Floats) -> Codes:
        levels += np.float32(0.5)
        np.minimum(np.maximum(levels, 0, out=levels), self._tops, out=levels)
        if len(self._tops) == len(self._scales.tops):
            return levels.astype(np.uint8)
        by_feature = levels.astype(np.int32)[:, self._scales.columns]
        codes = by_feature.astype(np.uint8)
        codes[:, self._pieces] = self._codes_by_level[
            np.arange(len(self._pieces)), by_feature[:, self._pieces]
        ]
        return codes
