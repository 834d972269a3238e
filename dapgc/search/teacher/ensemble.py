"""A larger model that labels real and made-up rows, so that a graph learns from many and without noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dapgc.search.control import Control
from dapgc.search.kernel.accumulate import Codes, aligned_zeros, padded
from dapgc.search.kernel.rows import Rows
from dapgc.search.loss.soft_routing import Floats
from dapgc.search.scales import Scales
from dapgc.search.teacher.augment import NEIGHBOURS, interpolate
from dapgc.search.teacher.network import Network
from dapgc.search.teacher.trees import Trees

_ROWS_PER_POOL = 256
_LEAST_WEIGHT = 1e-3
_CELLS_PER_JOB = 400_000
_MOST_POOLS_PER_JOB = 16


@dataclass(frozen=True)
class Teacher:
    """The mean opinion of its members."""

    members: Sequence[Network | Trees]

    def member_probabilities(self, rows: Rows) -> list[Floats]:
        return [member.probabilities(rows.by_row[: len(rows)]) for member in self.members]

    def probabilities(self, by_row: Codes) -> Floats:
        return np.mean([member.probabilities(by_row) for member in self.members], axis=0)

    def transfer_set(
        self, rows: Rows, count: int, scales: Scales, control: Control, rng: np.random.Generator
    ) -> Rows:
        """`count` rows, real ones first, each weighted by the teacher's lead over its second choice."""
        real = min(len(rows), count // 2)
        sources = np.append(rows.draw(real, rng), rows.draw(count - real, rng))
        pools = rows.draw((count // _ROWS_PER_POOL + 1) * NEIGHBOURS, rng).reshape(-1, NEIGHBOURS)
        size = _ROWS_PER_POOL * min(
            1 + _CELLS_PER_JOB // (_ROWS_PER_POOL * len(rows.codes)), _MOST_POOLS_PER_JOB
        )
        codes, by_row = aligned_zeros((len(rows.codes), padded(count)), np.uint8), rows.by_row
        classes, weights = np.empty(count, np.int32), np.empty(count, np.float32)

        def job(task: tuple[int, np.random.Generator]) -> None:
            start, own_rng = task
            span = slice(start, min(start + size, count))
            made, kept = by_row[sources[span]], max(0, real - start)
            for first in range(kept, len(made), _ROWS_PER_POOL):
                some = made[first : first + _ROWS_PER_POOL]
                some[:] = interpolate(some, by_row[pools[(start + first) // _ROWS_PER_POOL]], scales, own_rng)
            probabilities = self.probabilities(made)
            codes[:, span], classes[span] = made.T, probabilities.argmax(axis=1)
            probabilities.sort(axis=1)
            weights[span] = probabilities[:, -1] - probabilities[:, -2] + _LEAST_WEIGHT

        starts = range(0, count, size)
        control.map(job, list(zip(starts, rng.spawn(len(starts)), strict=True)))
        return Rows(codes, classes, weights * (rows.weights.sum() / weights.sum()))
