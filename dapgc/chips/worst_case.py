"""A bound on what an entry point can cost for any input, from its machine code.

The code runs on values whose bits are known or unknown. Where a branch depends on unknown bits, both ways are
followed. States that take the same way at the same branch merge, and forget what they disagree on, unless
they differ in a cell that steers a loop, a jump or a store. The bound is the longest path through the states.

Merging only loses knowledge, so the bound is sound whichever cells are thought to steer. They decide whether
there is one: a first run knows of none and finds the loops, and each further run uses what the last has seen.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from dapgc.chips.basic_blocks import Lifter
from dapgc.chips.execution import Executor, State, merged
from dapgc.chips.image import Image, UnboundedError
from dapgc.chips.known_bits import Bits
from dapgc.chips.short_calls import ShortCalls
from dapgc.chips.steering import Flow, Site, steering_cells

# For each pointer argument, the bytes behind it that are known, by offset.
KnownMemory = Sequence[Mapping[int, int]]

_FIRST_REVIEW, _MOST_BLOCKS, _MOST_FORKS = 2**11, 2**22, 2**17


def worst_case(path: Path, known: KnownMemory = ({},)) -> int:
    """Of the image's entry point: instructions on a Cortex-M, cycles on an AVR. Raises UnboundedError.

    Its arguments are pointers to separate, aligned memory. All RAM is unknown but for what `known` gives.
    """
    image = Image.read(path)
    lifter, flow = Lifter(image), Flow()
    steering: dict[Site, set[int]] = defaultdict(set)

    def learn() -> bool:
        count = sum(map(len, steering.values()))
        for site, cells in steering_cells(flow):
            steering[site] |= cells
        return sum(map(len, steering.values())) > count

    while True:
        run = _AbstractRun(
            Executor(image, lifter, flow), {site: tuple(cells) for site, cells in steering.items()}
        )
        flow.forks.clear()
        # With too few cells a counter may run on without end, so a long run is reviewed.
        if any(
            run.steering and learn() for _ in run.explore(image.entry, _entry_state(image, lifter, known))
        ):
            continue
        try:
            fault, cycle = run.executor.fault, []
            if not fault:
                return run.longest_path()
        except CycleError as error:
            cycle = [run.forks[index].end for index in error.args[1]]
            fault = f"the loop at {cycle[0][-1]:#x} runs as often as the input says"
        if not learn():
            flow.must_be_known.update(map(flow.ending, cycle))
            if not learn():
                raise UnboundedError(fault)


def _entry_state(image: Image, lifter: Lifter, known: KnownMemory) -> State:
    architecture, state = image.architecture, State()
    space = architecture.argument_space
    registers = dict(architecture.registers)
    for index, memory in enumerate(known):
        registers[architecture.arguments[index]] = start = space[len(space) // len(known) // 8 * 8 * index]
        state.update((start + offset, (byte, 0)) for offset, byte in memory.items())
    for name, number in registers.items():
        state.update(lifter.cells.holding(name, number).items())
    if "SP" in registers:
        state.update((registers["SP"] + offset, (0xFF, 0)) for offset in (1, 2, 3))
    return state


@dataclass
class _Fork:
    """One way out of a branch on unknown bits. It costs `cost` from there to the next, at `end`."""

    site: Site
    state: State
    cost: int = 0
    end: Site = ()
    onward: list[tuple[int, int]] = field(default_factory=list)


class _AbstractRun:
    def __init__(self, executor: Executor, steering: Mapping[Site, tuple[int, ...]]) -> None:
        self.executor, self.steering, self._calls = executor, steering, ShortCalls(executor, steering)
        self._indices: dict[tuple[Site, tuple[Bits | None, ...]], int] = {}
        self._waiting: list[int] = []
        self._review = _FIRST_REVIEW
        self.forks: list[_Fork] = []

    def explore(self, entry: int, state: State) -> Iterator[None]:
        """Yields whenever the work has doubled. The oldest state goes first, so that others wait for it."""
        self._arrive((entry,), state)
        while self._waiting:
            index = heapq.heappop(self._waiting)
            if not self._waiting or self._waiting[0] != index:
                self._follow(self.forks[index])
            if self.executor.blocks >= self._review:
                self._review = 2 * self.executor.blocks
                yield

    def longest_path(self) -> int:
        reached, waiting = {}, [0]
        while waiting:
            if (index := waiting.pop()) not in reached:
                reached[index] = [target for _, target in self.forks[index].onward]
                waiting += reached[index]
        longest: dict[int, int] = {}
        for index in TopologicalSorter(reached).static_order():
            fork = self.forks[index]
            longest[index] = fork.cost + max((cost + longest[to] for cost, to in fork.onward), default=0)
        return longest[0]

    def _arrive(self, site: Site, state: State) -> int:
        key = site, tuple(map(state.get, self.steering.get(site, ())))
        index = self._indices.setdefault(key, len(self.forks))
        if index == len(self.forks):
            self.forks.append(_Fork(site, state))
        elif (fork := self.forks[index]).state.items() <= state.items():
            return index
        else:
            fork.state = merged(fork.state, state)
        heapq.heappush(self._waiting, index)
        return index

    def _follow(self, fork: _Fork) -> None:
        site, state = fork.site, dict(fork.state)
        fork.cost, fork.onward = 0, []
        while site:
            if self.executor.blocks > _MOST_BLOCKS or len(self.forks) > _MOST_FORKS:
                raise UnboundedError("the code has too many paths, or too long a one, to follow")
            passage, *others = self.executor.step(site, state)
            if others:
                fork.end = site
                fork.onward = [
                    (each.cost, self._arrive(each.site, each.state)) for each in (passage, *others)
                ]
                return
            is_call = len(passage.site) > len(site)
            cost, site, state = self._calls.through(passage) if is_call else passage
            fork.cost += cost
