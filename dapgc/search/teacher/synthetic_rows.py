"""Rows that lie between and around real ones."""

import numpy as np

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
        self._codes_by_level = np.zeros((len(self._pieces), int(self._tops.max()) + 1), np.uint8)
        for codes, feature in zip(self._codes_by_level, self._pieces, strict=True):
            known, rows = np.unique(levels[:, scales.columns[feature]], return_index=True)
            codes[:] = np.interp(np.arange(len(codes)), known, sample[rows, feature]) + 0.5
        # The fewer the rows, the further apart they lie.
        self._jitter = tuning.jitter * min(1, tuning.rows_for_full_jitter / len(real)) ** tuning.jitter_decay
        self._spreads = levels.std(axis=0) * np.float32(self._jitter)

    def _levels(self, by_row: Codes) -> Floats:
        if len(self._firsts) == by_row.shape[1]:
            return by_row.astype(np.float32)
        return np.add.reduceat(by_row, self._firsts, axis=1, dtype=np.float32)

    def near(self, own: Codes, pool: Codes, kin: Codes, rng: np.random.Generator) -> Codes:
        """Move each row part of the way to the nearest in `pool`, and jitter it. All are by (row, feature)."""
        scales, tuning, neighbours = self._scales, self._tuning, pool.astype(np.float32)
        weighted = neighbours / scales.tops.astype(np.float32) ** 2
        groups = len(pool) // tuning.neighbours
        closeness = (
            own.astype(np.float32).reshape(groups, -1, own.shape[1])
            @ weighted.reshape(groups, -1, own.shape[1]).mT
        )
        closeness -= (neighbours * weighted).sum(axis=1).reshape(groups, 1, -1) / 2
        nearest = (closeness.argmax(axis=2) + np.arange(0, len(pool), tuning.neighbours)[:, None]).ravel()
        shares, sizes = rng.random((2, len(own), 1), np.float32)
        shares *= np.float32(tuning.furthest_share)
        made = own
        if not self._whole.all():
            levels = self._levels(own)
            levels += (self._levels(pool)[nearest] - levels) * shares
            levels += (self._levels(kin[0]) - self._levels(kin[1])) * (
                sizes * np.float32(tuning.drift * self._jitter / tuning.jitter)
            )
            # Drawing normal numbers would cost more than all the rest, so rows share a few patterns.
            jitter = rng.standard_normal((_JITTER_ROWS, len(self._tops)), np.float32) * self._spreads
            levels += jitter[rng.integers(_JITTER_ROWS, size=len(own))] * (2 * sizes) + np.float32(0.5)
            np.minimum(np.maximum(levels, 0, out=levels), self._tops, out=levels)
            made = (
                levels.astype(np.uint8)
                if len(self._tops) == own.shape[1]
                else levels.astype(np.uint16).astype(np.uint8)[:, scales.columns]
            )
            of_pieces = levels[:, scales.columns[self._pieces]].astype(np.intp)
            made[:, self._pieces] = self._codes_by_level[np.arange(len(self._pieces)), of_pieces]
        if self._whole.any():
            draws = rng.random((len(own), len(self._tops)), np.float32)
            strangers = pool[rng.integers(len(pool), size=len(own))]
            sources = (
                (draws < shares)
                + 2 * (draws > 1 - sizes * np.float32(self._jitter * tuning.swaps_per_jitter)).view(np.uint8)
            )[:, scales.columns]
            taken = np.where(sources == 0, own, np.where(sources == 1, pool[nearest], strangers))
            made = np.where(self._whole[scales.columns], taken, made)
        return made
