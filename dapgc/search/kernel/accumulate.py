"""Running a program over many rows.

Codes are uint8 by (feature, row), with rows padded to whole blocks. A program is int32 by (step, field).
"""

import math

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dapgc.jit import jit
from dapgc.model.graph import Program, Step
from dapgc.model.ops import Op
from dapgc.search.kernel import lanes
from dapgc.search.kernel.lanes import BLOCK, OPS

OP, FEATURE, WEIGHT = range(3)
ADD, MINUS = OPS.index(Op.ADD), OPS.index(Op.MINUS)
# Rows whose accumulators stay in the first-level cache from one step to the next.
TILE = 4096
CACHE_LINE = 64

Codes = NDArray[np.uint8]
Steps = NDArray[np.int32]
NO_STEPS: Steps = np.empty((0, 3), np.int32)


def padded(rows: int) -> int:
    return -(-rows // BLOCK) * BLOCK


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """Zeros that start on a cache line, since a vector that straddles two costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    # A vector that starts on the last item still ends within the memory.
    memory = np.zeros(size + 3 * CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def pad(values: NDArray) -> NDArray:
    """Zeros on the last axis, up to whole blocks."""
    count = values.shape[-1]
    result = aligned_zeros((*values.shape[:-1], padded(count)), values.dtype)
    result[..., :count] = values
    return result


def to_program(steps: Steps) -> Program:
    return tuple(Step(OPS[op], feature, weight) for op, feature, weight in steps.tolist())


@jit()
def accumulate(
    codes: Codes, steps: Steps, start: int, stop: int, first_row: int, count: int, out: NDArray[np.int16]
) -> None:
    """Fill `out` with the accumulators of `steps[start:stop]` for `count` rows from `first_row` on."""
    for row in range(count):
        out[row] = 0
    for offset in range(0, count, TILE):
        rows = count - offset if offset + TILE > count else TILE
        for index in range(start, stop):
            at = steps[index, FEATURE] * codes.shape[1] + first_row + offset
            lanes.run_step(steps[index, OP], steps[index, WEIGHT], rows, codes, at, out, offset, out, offset)


def accumulators(codes: Codes, steps: Steps) -> NDArray[np.int16]:
    out = np.empty(codes.shape[1], np.int16)
    accumulate(codes, steps, 0, len(steps), 0, len(out), out)
    return out


def weighted_sum(features: NDArray, weights: NDArray) -> Steps:
    """The program that adds up these features, without those of weight 0."""
    steps = np.array([np.where(weights > 0, ADD, MINUS), features, np.abs(weights)], np.int32)
    return steps.T[weights != 0].copy()


def extremes(steps: Steps, tops: NDArray) -> tuple[float, float]:
    """The least and the most that a weighted sum can be, given each feature's largest code."""
    low, high = np.bincount(steps[:, OP] == ADD, steps[:, WEIGHT] * tops[steps[:, FEATURE]], 2).tolist()
    return -low, high
