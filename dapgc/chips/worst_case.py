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

from dapgc.chips.basic_blocks import BasicBlock, Lifter
from dapgc.chips.effects import TEMPORARY, Access
from dapgc.chips.image import THUMB, Image, UnboundedError
from dapgc.chips.known_bits import Bits, unknown
from dapgc.chips.steering import Flow, Site, Use, steering_cells

# For each pointer argument, the bytes behind it that are known, by offset.
KnownMemory = Sequence[Mapping[int, int]]
_State = dict[int | None, Bits]

_FIRST_REVIEW, _MOST_BLOCKS, _MOST_FORKS = 2**11, 2**22, 2**17
# A store may land anywhere in an array of this size.
_WIDEST_STORE = 2**12
_BYTE, _LOAD, _STORE = unknown(1), Access.LOAD, Access.STORE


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
        run = _AbstractRun(image, lifter, flow, {site: tuple(cells) for site, cells in steering.items()})
        flow.forks.clear()
        # With too few cells a counter may run on without end, so a long run is reviewed.
        if any(run.steering and learn() for _ in run.explore(_entry_state(image, lifter, known))):
            continue
        try:
            fault, cycle = run.fault, []
            if not fault:
                return run.longest_path()
        except CycleError as error:
            cycle = [run.forks[index].end for index in error.args[1]]
            fault = f"the loop at {cycle[0][-1]:#x} runs as often as the input says"
        if not learn():
            flow.must_be_known.update(map(flow.ending, cycle))
            if not learn():
                raise UnboundedError(fault)


def _entry_state(image: Image, lifter: Lifter, known: KnownMemory) -> _State:
    architecture, state = image.architecture, _State()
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
    state: _State
    cost: int = 0
    end: Site = ()
    onward: list[tuple[int, int]] = field(default_factory=list)


class _AbstractRun:
    def __init__(
        self, image: Image, lifter: Lifter, flow: Flow, steering: Mapping[Site, tuple[int, ...]]
    ) -> None:
        self._image, self._lifter, self._flow, self.steering = image, lifter, flow, steering
        self._nothing_known = unknown(image.architecture.word)
        self._indices: dict[tuple[Site, tuple[Bits | None, ...]], int] = {}
        self._waiting: list[int] = []
        self._blocks, self._review = 0, _FIRST_REVIEW
        self.forks: list[_Fork] = []
        self.fault = ""

    def explore(self, state: _State) -> Iterator[None]:
        """Yields whenever the work has doubled. The oldest state goes first, so that others wait for it."""
        self._arrive((self._image.entry,), state)
        while self._waiting:
            index = heapq.heappop(self._waiting)
            if not self._waiting or self._waiting[0] != index:
                self._follow(self.forks[index])
            if self._blocks >= self._review:
                self._review = 2 * self._blocks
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

    def _arrive(self, site: Site, state: _State) -> int:
        key = site, tuple(map(state.get, self.steering.get(site, ())))
        index = self._indices.setdefault(key, len(self.forks))
        if index == len(self.forks):
            self.forks.append(_Fork(site, state))
        elif (fork := self.forks[index]).state.items() <= state.items():
            return index
        else:
            fork.state = dict(fork.state.items() & state.items())
        heapq.heappush(self._waiting, index)
        return index

    def _follow(self, fork: _Fork) -> None:
        site, state, flow = fork.site, dict(fork.state), self._flow
        fork.cost, fork.onward = 0, []
        while site:
            self._blocks += 1
            if self._blocks > _MOST_BLOCKS or len(self.forks) > _MOST_FORKS:
                raise UnboundedError("the code has too many paths, or too long a one, to follow")
            block = flow.blocks[site] = self._lifter.block(site[-1])
            self._execute(site, block, state)
            fork.cost += block.cost
            ones, open_bits = state.get(*block.decider)
            if block.ending != "branch":
                onward = self._jump(site, block, ones, open_bits)
            elif open_bits and not ones:
                return self._branch(fork, site, block, state)
            elif bool(ones) == block.taken_if:
                fork.cost += block.taken_cost
                onward = (*site[:-1], block.target or 0)
            else:
                onward = (*site[:-1], block.following)
            if onward:
                flow.successors[site].add(onward)
            site = onward

    def _branch(self, fork: _Fork, site: Site, block: BasicBlock, state: _State) -> None:
        fork.end, cell, nothing = site, block.decider[0], self._nothing_known
        self._flow.forks.add(site)
        state = {at: bits for at, bits in state.items() if bits != nothing and (at or 0) > TEMPORARY}
        for is_taken, address in ((False, block.following), (True, block.target or 0)):
            onward = (*site[:-1], address)
            self._flow.successors[site].add(onward)
            # The deciders that outlast an instruction are flags.
            is_flag = cell is not None and TEMPORARY < cell < 0
            truth, known = is_taken == block.taken_if, dict(state)
            if is_flag:
                known[cell] = int(truth), 0
            for when, register, other in block.equalities:
                if when == truth and not (value := state.get(*other))[1]:
                    known[register] = value
            fork.onward.append((block.taken_cost * is_taken, self._arrive(onward, known)))

    def _jump(self, site: Site, block: BasicBlock, pointer: int, open_bits: int) -> Site:
        """Where the block leads, or nowhere."""
        architecture, target = self._image.architecture, block.target
        if target is None:
            if open_bits:
                self._fail(self._flow.ending(site), "the target of a jump")
                return ()
            target = pointer * architecture.code_unit & ~1
        if target == architecture.caller:
            return ()
        # In a large function, Thumb code also jumps with BL.
        if block.ending == "call" and (architecture is not THUMB or target in self._image.functions):
            return *site[:-1], block.following, target
        return *site[: -2 if block.ending == "return" else -1], target

    def _execute(self, site: Site, block: BasicBlock, state: _State) -> None:
        get = state.get
        for index, (action, target, first, default, second, other) in enumerate(block.effects):
            if action is _STORE:
                self._store((site, index), state, get(first, default), target, get(second, other))
            elif action.__class__ is Access:
                state[target] = self._load(
                    (site, index), state, get(first, default), other[0], action is _LOAD
                )
            else:
                state[target] = action(get(first, default), get(second, other))  # type: ignore[operator]

    def _load(self, use: Use, state: _State, address: Bits, size: int, is_data: bool) -> Bits:
        start, flash = address[0], self._image.flash
        if address[1]:
            return unknown(size)
        if (not is_data or self._image.architecture is THUMB) and start + size <= len(flash):
            return int.from_bytes(flash[start : start + size], "little"), 0
        if not is_data:
            return unknown(size)
        ones = open_bits = 0
        self._flow.touched[use].update(range(start, start + size))
        for cell in reversed(range(start, start + size)):
            byte = state.get(cell, _BYTE)
            ones, open_bits = ones << 8 | byte[0], open_bits << 8 | byte[1]
        return ones, open_bits

    def _store(self, use: Use, state: _State, address: Bits, size: int, value: Bits) -> None:
        if address[1] >= _WIDEST_STORE:
            return self._fail(use, "the address of a store")
        cells = range(address[0], address[0] + address[1] + size)
        self._flow.touched[use].update(cells)
        for shift, cell in enumerate(cells):
            byte = _BYTE if address[1] else (value[0] >> 8 * shift & 0xFF, value[1] >> 8 * shift & 0xFF)
            if byte == _BYTE:
                state.pop(cell, None)
            else:
                state[cell] = byte

    def _fail(self, use: Use, what: str) -> None:
        self._flow.must_be_known.add(use)
        self.fault = self.fault or f"{what} after {use[0][-1]:#x} depends on the input"
