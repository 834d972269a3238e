"""Real and synthetic rows that a teacher labels, so that a graph learns from many and without noise."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.search.kernel.accumulate import Codes, aligned_zeros, padded
from dapgc.search.kernel.rows import Floats, Rows, RowsByClass, transposed
from dapgc.search.problem import Problem
from dapgc.search.teacher.choice import Teacher
from dapgc.search.teacher.synthetic_rows import Synthesiser

_ROWS_PER_BATCH, _POOLS_PER_BATCH = 1024, 8


class _Labelled(NamedTuple):
    by_row: Codes
    classes: NDArray[np.int32]
    weights: Floats
    doubts: Floats
    probabilities: Floats


class TransferSet:
    """An endless sequence of labelled rows, made a batch at a time and kept. The real rows come early."""

    def __init__(self, problem: Problem, teacher: Teacher, real: Rows, seed: tuple[int, ...]) -> None:
        self._problem, self._teacher, self._real, self._seed = problem, teacher, real, seed
        self._order = real.draw(len(real), np.random.default_rng(seed))
        self._synthesiser = Synthesiser(problem.scales, real, problem.tuning)
        self._by_class, self._counts = real.classes.argsort(kind="stable"), np.bincount(real.classes)
        self._firsts = self._counts.cumsum() - self._counts
        self._batches: list[_Labelled] = []
        self._last: tuple[int, RowsByClass] | None = None

    def rows(self, count: int) -> RowsByClass:
        """About the first `count`, with the real rows' weight in all."""
        tuning, real = self._problem.tuning, self._real
        affordable = min(tuning.most_transfer_rows, tuning.most_transfer_cells // len(real.codes))
        batches = self._first(
            min(count, affordable, max(tuning.transfer_rows_per_real_row * len(real), tuning.fewest_rows))
        )
        if self._last is None or self._last[0] != len(batches):
            # The last set goes first, or both would be in memory at once.
            self._last, (parts, *labels, _) = None, zip(*batches, strict=True)
            classes, weights, doubts = map(np.concatenate, labels)
            scale = real.weights.sum() / (weights.sum() + doubts.sum())
            self._last = len(batches), RowsByClass.of(parts, classes, weights * scale, doubts * scale)
        return self._last[1]

    def with_probabilities(self, count: int) -> tuple[Rows, Floats]:
        """About the first `count`, and the teacher's probabilities by class and row."""
        batches = self._first(min(count, self._problem.tuning.most_grading_rows))
        classes = np.concatenate([each.classes for each in batches])
        by_row = aligned_zeros((len(classes), len(self._real.codes)), np.uint8)
        codes = transposed(
            np.concatenate([each.by_row for each in batches], out=by_row), padded(len(classes))
        )
        weights = np.full(len(classes), max(self._real.weights.sum() / len(classes), 1), np.float32)
        return Rows(codes, classes, weights), np.concatenate([each.probabilities for each in batches], axis=1)

    def free_memory(self) -> None:
        """Keep only the rows that gradings use. Any others would be made again, the same as before."""
        self._last = None
        del self._batches[-(-self._problem.tuning.most_grading_rows // _ROWS_PER_BATCH) :]

    def _first(self, count: int) -> list[_Labelled]:
        wanted = max(1, round(count / _ROWS_PER_BATCH))
        self._batches += self._problem.control.map(self._batch, range(len(self._batches), wanted))
        return self._batches[:wanted]

    def _batch(self, index: int) -> _Labelled:
        tuning, real = self._problem.tuning, self._real
        share = int(_ROWS_PER_BATCH * tuning.real_share)
        own = self._order[index * share :][:share]
        made = self._synthetic(_ROWS_PER_BATCH - len(own), np.random.default_rng([*self._seed, index + 1]))
        by_row = np.concatenate([real.by_row[own], made])
        shares, every = self._teacher.probabilities(by_row), np.arange(len(by_row))
        kept = shares.copy() if index * _ROWS_PER_BATCH < tuning.most_grading_rows else shares[:, :0].copy()
        classes = shares.argmax(axis=0).astype(np.int32)
        first, shares[classes, every] = shares[classes, every], 0
        second = shares.max(axis=0)
        # Rows on the teacher's boundary still count a little.
        weights = first - second * (1 - tuning.doubt_share) + np.float32(1e-3)
        return _Labelled(by_row, classes, weights, second * np.float32(tuning.doubt_share), kept)

    def _synthetic(self, count: int, rng: np.random.Generator) -> Codes:
        real, neighbours = self._real, self._problem.tuning.neighbours
        starts = self._order[rng.integers(len(real), size=count + -count % _POOLS_PER_BATCH)]
        pool = self._order[rng.integers(len(real), size=_POOLS_PER_BATCH * neighbours)]
        labels = real.classes[starts]
        kin = self._by_class[self._firsts[labels] + rng.integers(self._counts[labels], size=(2, len(starts)))]
        return self._synthesiser.near(starts, pool, kin, rng)
