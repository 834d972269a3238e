"""The paper's neutral adaptive walk."""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.model.ops import ONE
from dapgc.search.kernel import lanes
from dapgc.search.kernel.accumulate import FEATURE, OP, TILE, WEIGHT, Codes, Steps, aligned_zeros, pad
from dapgc.search.kernel.lanes import BLOCK, OPS

THRESHOLD = ONE // 2

_OP_COUNT = len(OPS)
_SMALLEST_TILE = 64
# About a hundredth of a second, so that a stop is noticed and threads share walks evenly.
_STEP_ROWS_PER_CALL = 200_000_000
_MOST_MUTANTS_PER_CALL = 10_000


def random_steps(rng: np.random.Generator, features: int, length: int) -> Steps:
    """A program of `length` instructions. Its first step loads the first instruction's extra feature."""
    steps = np.ones((length + 1, 3), np.int32)
    steps[:, OP] = rng.integers(_OP_COUNT, size=length + 1)
    steps[0, OP] = 0
    steps[:, FEATURE] = rng.integers(features, size=length + 1)
    return steps


class NeutralWalk:
    """Improves a program by mutation, a slice at a time.

    `targets` marks the rows that should reach THRESHOLD, and `cost` counts the errors, after inverting the
    decision if that helps. The program's weights must be 1, and it must not be able to overflow.
    """

    def __init__(
        self,
        codes: Codes,
        targets: NDArray[np.bool_],
        start: Steps,
        mutants: int,
        mutate_every: bool,
        seed: int,
    ) -> None:
        assert (start[:, WEIGHT] == 1).all()
        self.steps = start.copy()
        self.mutants_left = mutants
        self.cost = -1
        self.inverted = False
        self._codes = codes
        self._rows = len(targets)
        self._signs = pad(targets.astype(np.int16) * 2 - 1)
        self._positives_before = np.append(0, np.cumsum((self._signs > 0).reshape(-1, BLOCK).sum(axis=1)))
        self._mutate_every = mutate_every
        self._state = np.array([seed], np.uint64)
        self._prefixes = aligned_zeros((1 if mutate_every else len(start), codes.shape[1]), np.int16)
        self._tile = aligned_zeros((TILE,), np.int16)

    @property
    def finished(self) -> bool:
        return self.cost == 0 or (self.cost > 0 and self.mutants_left == 0)

    def advance(self) -> None:
        affordable = _STEP_ROWS_PER_CALL // (len(self.steps) * max(1, self._rows))
        mutants = min(self.mutants_left, _MOST_MUTANTS_PER_CALL, max(16, affordable))
        self.mutants_left -= mutants
        self.cost, self.inverted = _walk(
            self._codes,
            self._rows,
            self._signs,
            self._positives_before,
            self.steps,
            self.steps.copy(),
            self._prefixes,
            self._tile,
            self._state,
            mutants,
            self._mutate_every,
        )


@jit()
def _walk(
    codes: Codes,
    rows: int,
    signs: NDArray[np.int16],
    positives_before: NDArray[np.int64],
    steps: Steps,
    mutant: Steps,
    prefixes: NDArray[np.int16],
    tile: NDArray[np.int16],
    state: NDArray[np.uint64],
    mutants: int,
    mutate_every: bool,
) -> tuple[int, bool]:
    """`prefixes[k]` caches the accumulator before step k. Trial 0 scores the program unchanged."""
    features, stride = codes.shape
    count = steps.shape[0]
    best, inverted = rows, False
    cached = 0
    seed = state[0]
    both = 0 if mutate_every else 1
    for trial in range(mutants + 1):
        first, last = 0, count if trial else 0
        index = 0 if mutate_every else -1
        coin = 0
        while index < last and trial:
            # SplitMix64, inline because a call would cost as much as scoring a block.
            seed += uint64(0x9E3779B97F4A7C15)
            bits = (seed ^ (seed >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
            bits ^= bits >> uint64(31)
            wide, narrow = int64(bits >> uint64(32)), int64(bits & uint64(0x7FFFFFFF))
            if index < 0:
                chosen = 1 + (wide * (count - 1) >> 32)
                first, last = chosen if chosen > 1 else 0, chosen + 1
                index = first
                continue
            # The first instruction spans two steps, which share a coin.
            coin = coin if index == 1 else narrow & 1
            # Arithmetic in place of branches, which would mispredict on every other coin.
            new_op, new_feature = (coin | both) * (index > 0), (1 - coin) | both
            op, feature = steps[index, OP], steps[index, FEATURE]
            mutant[index, OP] = op + new_op * ((narrow * _OP_COUNT >> 31) - op)
            mutant[index, FEATURE] = feature + new_feature * ((wide * features >> 32) - feature)
            index += 1

        while cached < first:
            op, at, start = steps[cached, OP], steps[cached, FEATURE] * stride, cached * stride
            lanes.run_step(op, None, stride, codes, at, prefixes, start, prefixes, start + stride)
            cached += 1

        # Most mutants lose. The first tile is just enough to refute one that does no better than chance.
        size = (best * 9 // 4 + _SMALLEST_TILE) // BLOCK * BLOCK
        row, net_hits, errors, cost = 0, 0, 0, 0
        while row < stride and cost <= best:
            size = TILE if size > TILE else size
            size = stride - row if row + size > stride else size
            op, at = mutant[first, OP], mutant[first, FEATURE] * stride + row
            lanes.run_step(op, None, size, codes, at, prefixes, first * stride + row, tile, 0)
            for index in range(first + 1, count):
                op, at = mutant[index, OP], mutant[index, FEATURE] * stride + row
                lanes.run_step(op, None, size, codes, at, tile, 0, tile, 0)
            net_hits += lanes.sum_reaching(THRESHOLD, size, tile, signs, row)
            row += size
            size = 2 * row
            errors, seen = positives_before[row // BLOCK] - net_hits, rows if row > rows else row
            cost = errors if 2 * errors < seen else seen - errors

        if cost <= best:
            best, inverted, cached = cost, cost != errors, first
        for index in range(first, last):
            if cost <= best:
                steps[index, OP], steps[index, FEATURE] = mutant[index, OP], mutant[index, FEATURE]
            else:
                mutant[index, OP], mutant[index, FEATURE] = steps[index, OP], steps[index, FEATURE]
        if best == 0:
            break
    state[0] = seed
    return best, inverted
