"""Running one basic block on values whose bits are known or unknown."""

from typing import NamedTuple

from dapgc.chips.basic_blocks import BasicBlock, Lifter
from dapgc.chips.effects import TEMPORARY, Access
from dapgc.chips.image import THUMB, Image
from dapgc.chips.known_bits import Bits, unknown
from dapgc.chips.steering import Flow, Site, Use

# A cell of which nothing is known may be left out.
State = dict[int | None, Bits]

# A store may land anywhere in an array of this size.
_WIDEST_STORE = 2**12
_BYTE, _LOAD, _STORE = unknown(1), Access.LOAD, Access.STORE


class Passage(NamedTuple):
    """Out of a block, at this `cost`. The site is empty after the entry point returns, or after a fault."""

    cost: int
    site: Site
    state: State


def merged(first: State, second: State) -> State:
    """What both know."""
    return dict(first.items() & second.items())


class Executor:
    """It notes in `flow` what it meets. `fault` names the first thing that no bound can cover."""

    def __init__(self, image: Image, lifter: Lifter, flow: Flow) -> None:
        self._image, self._lifter, self.flow = image, lifter, flow
        self._nothing_known = unknown(image.architecture.word)
        self.blocks, self.fault = 0, ""

    def step(self, site: Site, state: State) -> list[Passage]:
        """One, with this state changed, or at a branch on unknown bits two with states of their own."""
        self.blocks += 1
        block = self.flow.blocks[site] = self._lifter.block(site[-1])
        self._execute(site, block, state)
        ones, open_bits = state.get(*block.decider)
        if block.ending != "branch":
            passages = [Passage(block.cost, self._jump(site, block, ones, open_bits), state)]
        elif open_bits and not ones:
            self.flow.forks.add(site)
            nothing = self._nothing_known
            state = {at: bits for at, bits in state.items() if bits != nothing and (at or 0) > TEMPORARY}
            truths = not block.taken_if, block.taken_if
            passages = [_passage(site, block, truth, _given(block, truth, state)) for truth in truths]
        else:
            passages = [_passage(site, block, bool(ones), state)]
        for passage in passages:
            if passage.site:
                self.flow.successors[site].add(passage.site)
        return passages

    def _jump(self, site: Site, block: BasicBlock, pointer: int, open_bits: int) -> Site:
        """Where the block leads, or nowhere."""
        architecture, target = self._image.architecture, block.target
        if target is None:
            if open_bits:
                self._fail(self.flow.ending(site), "the target of a jump")
                return ()
            target = pointer * architecture.code_unit & ~1
        if target == architecture.caller:
            return ()
        # In a large function, Thumb code also jumps with BL.
        if block.ending == "call" and (architecture is not THUMB or target in self._image.functions):
            return *site[:-1], block.following, target
        return *site[: -2 if block.ending == "return" else -1], target

    def _execute(self, site: Site, block: BasicBlock, state: State) -> None:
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

    def _load(self, use: Use, state: State, address: Bits, size: int, is_data: bool) -> Bits:
        start, flash = address[0], self._image.flash
        if address[1]:
            return unknown(size)
        if (not is_data or self._image.architecture is THUMB) and start + size <= len(flash):
            return int.from_bytes(flash[start : start + size], "little"), 0
        if not is_data:
            return unknown(size)
        ones = open_bits = 0
        self.flow.touched[use].update(range(start, start + size))
        for cell in reversed(range(start, start + size)):
            byte = state.get(cell, _BYTE)
            ones, open_bits = ones << 8 | byte[0], open_bits << 8 | byte[1]
        return ones, open_bits

    def _store(self, use: Use, state: State, address: Bits, size: int, value: Bits) -> None:
        if address[1] >= _WIDEST_STORE:
            return self._fail(use, "the address of a store")
        cells = range(address[0], address[0] + address[1] + size)
        (self.flow.clobbered if address[1] else self.flow.touched)[use].update(cells)
        for shift, cell in enumerate(cells):
            byte = _BYTE if address[1] else (value[0] >> 8 * shift & 0xFF, value[1] >> 8 * shift & 0xFF)
            if byte == _BYTE:
                state.pop(cell, None)
            else:
                state[cell] = byte

    def _fail(self, use: Use, what: str) -> None:
        self.flow.must_be_known.add(use)
        self.fault = self.fault or f"{what} after {use[0][-1]:#x} depends on the input"


def _passage(site: Site, block: BasicBlock, truth: bool, state: State) -> Passage:
    if truth == block.taken_if:
        return Passage(block.cost + block.taken_cost, (*site[:-1], block.target or 0), state)
    return Passage(block.cost, (*site[:-1], block.following), state)


def _given(block: BasicBlock, truth: bool, state: State) -> State:
    """A copy of the state, with what follows from the decider being true or false."""
    cell, known = block.decider[0], dict(state)
    # The deciders that outlast an instruction are flags.
    if cell is not None and TEMPORARY < cell < 0:
        known[cell] = int(truth), 0
    for when, register, other in block.equalities:
        if when == truth and not (value := state.get(*other))[1]:
            known[register] = value
    return known
