"""Real and synthetic rows that a teacher labels, so that a graph learns from many and without noise."""

import numpy as np

from dapgc.search.kernel.accumulate import Codes, aligned_zeros, padded
from dapgc.search.kernel.rows import Rows
from dapgc.search.problem import Problem
from dapgc.search.teacher.choice import Teacher

_ROWS_PER_POOL = 256
_CELLS_PER_JOB = 400_000
_MOST_POOLS_PER_JOB = 16
_JITTER_ROWS = 64


def transfer_set(
    problem: Problem, teacher: Teacher, rows: Rows, count: int, rng: np.random.Generator
) -> Rows:
    """Up to `count` rows, real ones first, each weighted by the teacher's lead over its second choice."""
    tuning, features = problem.tuning, len(rows.codes)
    affordable = min(tuning.most_transfer_rows, tuning.most_transfer_cells // features)
    count = min(count, affordable, tuning.transfer_rows_per_real_row * len(rows))
    real = min(len(rows), int(count * tuning.real_share))
    sources = np.append(rows.draw(real, rng), rows.draw(count - real, rng))
    pools = rows.draw((count // _ROWS_PER_POOL + 1) * tuning.neighbours, rng).reshape(-1, tuning.neighbours)
    size = _ROWS_PER_POOL * min(1 + _CELLS_PER_JOB // (_ROWS_PER_POOL * features), _MOST_POOLS_PER_JOB)
    codes, by_row = aligned_zeros((features, padded(count)), np.uint8), rows.by_row
    classes, weights = np.empty(count, np.int32), np.empty(count, np.float32)

    def job(start: int, own_rng: np.random.Generator) -> None:
        span = slice(start, min(start + size, count))
        made = by_row[sources[span]]
        for first in range(max(0, real - start), len(made), _ROWS_PER_POOL):
            some = made[first : first + _ROWS_PER_POOL]
            some[:] = interpolate(problem, some, by_row[pools[(start + first) // _ROWS_PER_POOL]], own_rng)
        probabilities = np.mean([member.probabilities(made) for member in teacher], axis=0)
        codes[:, span], classes[span] = made.T, probabilities.argmax(axis=1)
        probabilities.sort(axis=1)
        weights[span] = probabilities[:, -1] - probabilities[:, -2] + tuning.least_transfer_weight

    starts = range(0, count, size)
    problem.control.map(job, starts, rng.spawn(len(starts)))
    return Rows(codes, classes, weights * (rows.weights.sum() / weights.sum()))


def interpolate(problem: Problem, own: Codes, pool: Codes, rng: np.random.Generator) -> Codes:
    """Move each row part of the way to the nearest in `pool`, and jitter it. All are by (row, feature).

    A column with several features is taken whole from one row or the other, so that they stay consistent.
    """
    scales, mixed, neighbours = problem.scales, own.astype(np.float32), pool.astype(np.float32)
    tops = scales.tops.astype(np.float32)
    weighted = neighbours / tops**2
    other = neighbours[((neighbours * weighted).sum(axis=1) - 2 * (mixed @ weighted.T)).argmin(axis=1)]
    shares = rng.random((len(own), 1), np.float32) * np.float32(problem.tuning.furthest_share)
    whole = scales.one_hot | (np.bincount(scales.columns)[scales.columns] > 1)
    if whole.any():
        swapped = (rng.random((len(own), scales.column_count), np.float32) < shares)[:, scales.columns]
        shares = np.where(whole, swapped, shares)
    other -= mixed
    other *= shares
    mixed += other
    # Drawing normal numbers would cost more than all the rest, so rows share a few patterns.
    jitter = rng.standard_normal((_JITTER_ROWS, scales.column_count), np.float32)[:, scales.columns]
    jitter *= (problem.tuning.jitter * np.sqrt(scales.variances) * ~whole).astype(np.float32)
    mixed += (jitter + np.float32(0.5))[rng.integers(_JITTER_ROWS, size=len(own))]
    return mixed.clip(0, tops, out=mixed).astype(np.uint8)
