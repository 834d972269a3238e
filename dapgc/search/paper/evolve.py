"""The published method: evolve a population of nodes from the leaves up."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from dapgc.options import Progress, TrainOptions
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control, Stopped
from dapgc.search.kernel.accumulate import Steps, accumulators
from dapgc.search.kernel.rows import Rows, take_codes
from dapgc.search.pace import seconds_left
from dapgc.search.paper.neutral_walk import THRESHOLD, NeutralWalk, random_steps
from dapgc.search.soft_graph import SoftGraph, SoftNode, tidy

Bits = NDArray[np.uint64]


class Evolution(Struct, frozen=True):
    """`archive` holds every node ever walked, and `elites` the most accurate vertex after each iteration."""

    population: tuple[int, ...]
    elites: tuple[int, ...]
    archive: tuple[SoftNode, ...] = ()


class _Child(NamedTuple):
    node: SoftNode
    accuracy: float
    done: float


def evolve(
    rows: Rows,
    classes: int,
    options: TrainOptions,
    seed: tuple[int, ...],
    control: Control,
    checkpoint: Checkpoint,
) -> list[tuple[SoftGraph, float]]:
    """The leading graph and its accuracy, before the first iteration and after each one."""
    majority = int(np.bincount(rows.classes).argmax())
    state = checkpoint.resume(Evolution(tuple(range(classes)), (majority,)))
    breeder = _Breeder(rows, classes, options, state.archive)
    walked: dict[int, _Child] = {}
    started, resumed = time.monotonic(), (len(state.elites) - 1) / options.iterations

    def report() -> None:
        children, done = list(walked.values()), len(state.elites) - 1
        score = max([breeder.accuracy(state.elites[-1]), *(child.accuracy for child in children)])
        progress = (done + sum(child.done for child in children) / len(pairs)) / options.iterations
        control.report(
            Progress("evolving", progress, score, None, seconds_left(started, progress - resumed, progress))
        )

    with suppress(Stopped):
        for iteration in range(len(state.elites) - 1, options.iterations if len(rows.codes) else 0):
            rng = np.random.default_rng([*seed, iteration])
            pairs = breeder.draw_pairs(state.population, rng)
            if not pairs or breeder.accuracy(state.elites[-1]) == 1:
                break
            control.check()
            walked.clear()
            try:
                control.interleave(
                    map(partial(breeder.cross, walked), count(), pairs, rng.spawn(len(pairs))), report
                )
            finally:
                # Walks that a stop cut short still count towards the result, but not the checkpoint.
                state = breeder.admit(state, [walked[index].node for index in sorted(walked)])
            checkpoint.record(state)
    return [(tidy(classes, elite, state.archive), breeder.accuracy(elite)) for elite in state.elites]


def _pack(flags: NDArray[np.bool_]) -> Bits:
    return np.packbits(np.append(flags, np.zeros(-len(flags) % 64, bool))).view(np.uint64)


def _count(bits: Bits) -> NDArray[np.int64]:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)


class _Breeder:
    """Keeps, as bit sets over the rows, each node's decisions and the rows that each vertex gets right."""

    def __init__(
        self, rows: Rows, classes: int, options: TrainOptions, archive: tuple[SoftNode, ...]
    ) -> None:
        self._rows, self._options = rows, options
        self._right = [_pack(rows.classes == label) for label in range(classes)]
        self._decisions: list[Bits] = []
        self._programs: list[Steps] = []
        for node in archive:
            self._remember(node)

    def _decide(self, steps: Steps) -> Bits:
        return _pack(accumulators(self._rows.codes, steps)[: len(self._rows)] >= THRESHOLD)

    def _unpack(self, bits: Bits) -> NDArray[np.bool_]:
        return np.unpackbits(bits.view(np.uint8), count=len(self._rows)).view(bool)

    def _remember(self, node: SoftNode) -> int:
        above = self._decide(node.steps)
        self._decisions.append(above)
        self._programs.append(node.steps)
        self._right.append((above & self._right[node.above]) | (~above & self._right[node.below]))
        return len(self._right) - 1

    def accuracy(self, vertex: int) -> float:
        return int(_count(self._right[vertex])) / len(self._rows)

    def draw_pairs(self, population: tuple[int, ...], rng: np.random.Generator) -> list[tuple[int, int]]:
        first, second = np.triu_indices(len(population), 1)
        drawn = rng.permutation(len(first))[: math.ceil(self._options.pair_share * len(first))]
        right = np.stack([self._right[vertex] for vertex in population])
        covered = np.concatenate(
            [
                _count(right[first[some]] | right[second[some]])
                for some in np.array_split(drawn, 1 + len(drawn) // 256)
            ]
        )
        best = drawn[np.argsort(-covered, kind="stable")[: self._options.pool]]
        return [(population[first[pair]], population[second[pair]]) for pair in best]

    def cross(
        self, walked: dict[int, _Child], index: int, pair: tuple[int, int], rng: np.random.Generator
    ) -> Iterator[None]:
        """Walk a program that picks between the pair, keeping its node so far in `walked[index]`."""
        options, second_right = self._options, self._right[pair[1]]
        contested = self._right[pair[0]] ^ second_right
        covered = int(_count(contested | second_right))
        chosen = np.flatnonzero(self._unpack(contested))
        if self._programs:
            errors = _count((np.stack(self._decisions) ^ second_right) & contested)
            start = self._programs[int(np.minimum(errors, len(chosen) - errors).argmin())]
        else:
            start = random_steps(rng, len(self._rows.codes), options.length)
        codes, targets = take_codes(self._rows.codes, chosen), self._unpack(second_right)[chosen]
        walk = NeutralWalk(
            codes, targets, start, options.steps, options.mutation == "every", int(rng.integers(2**63))
        )
        while not walk.finished:
            walk.advance()
            below, above = reversed(pair) if walk.inverted else pair
            node = SoftNode(walk.steps.copy(), THRESHOLD, 1.0, below, above)
            done = 1 - walk.mutants_left / max(1, options.steps)
            walked[index] = _Child(node, (covered - walk.cost) / len(self._rows), done)
            yield

    def admit(self, state: Evolution, pool: list[SoftNode]) -> Evolution:
        """Compare the whole pool with the old members, by dominance."""
        vertices = [self._remember(node) for node in pool]
        old = np.stack([self._right[vertex] for vertex in state.population])
        dominated = np.zeros(len(old), bool)
        admitted = []
        for vertex in vertices:
            if (self._right[vertex] & ~old).any(axis=1).all():
                admitted.append(vertex)
                dominated |= ~(old & ~self._right[vertex]).any(axis=1)
        survivors = [vertex for vertex, gone in zip(state.population, dominated, strict=True) if not gone]
        elite = max([state.elites[-1], *admitted], key=self.accuracy)
        return Evolution((*survivors, *admitted), (*state.elites, elite), (*state.archive, *pool))
