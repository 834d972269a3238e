"""Passing through a call of a short function in one step.

An AVR multiplies in library routines that branch on signs, so a window's loops would fork at every
sample. Here such a call's paths merge at its return, and what they did is kept for the next call like it.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

from dapgc.chips.execution import Executor, Passage, State, merged
from dapgc.chips.known_bits import Bits
from dapgc.chips.steering import Site

# Over all of a call's paths.
_MOST_BLOCKS = 64


@dataclass
class _Summaries:
    """Of the calls at one site: by the values of `cells`, the cost and their values afterwards.

    Those cells are all that the calls have read or written, so nothing else can change the outcome.
    """

    cells: tuple[int, ...] = ()
    outcomes: dict[tuple[Bits | None, ...], tuple[int, State]] = field(default_factory=dict)


class ShortCalls:
    def __init__(self, executor: Executor, steering: Mapping[Site, tuple[int, ...]]) -> None:
        self._executor, self._steering = executor, steering
        self._summaries: dict[Site, _Summaries] = defaultdict(_Summaries)
        self._long_functions: set[int] = set()

    def through(self, call: Passage) -> Passage:
        """From before the call to after it, or the call itself if it must be followed."""
        _, site, state = call
        if site[-1] in self._long_functions:
            return call
        known = self._summaries[site]
        if not (outcome := known.outcomes.get(tuple(map(state.get, known.cells)))):
            cells = set(known.cells)
            if not (returns := self._returns(site, state, cells)):
                self._long_functions.add(site[-1])
                return call
            if len(cells) > len(known.cells):
                known = self._summaries[site] = _Summaries(tuple(cells))
            after = reduce(merged, (each.state for each in returns))
            outcome = max(each.cost for each in returns), {at: after[at] for at in cells & after.keys()}
            known.outcomes[tuple(map(state.get, known.cells))] = outcome
        for cell in known.cells:
            state.pop(cell, None)
        state.update(outcome[1])
        return Passage(call.cost + outcome[0], site[:-1], state)

    def _returns(self, entry: Site, state: State, cells: set[int]) -> list[Passage]:
        """Each path to the caller, or none if they cannot be merged. `cells` gains what they touch."""
        executor, caller = self._executor, entry[:-1]
        waiting, returns, last = [Passage(0, entry, dict(state))], [], executor.blocks + _MOST_BLOCKS
        while waiting:
            spent, site, state = passage = waiting.pop()
            if site == caller:
                returns.append(passage)
            elif len(site) < len(entry) or executor.blocks >= last:
                return []
            else:
                waiting += (each._replace(cost=spent + each.cost) for each in executor.step(site, state))
                block = executor.flow.blocks[site]
                cells.update(block.registers, *(executor.flow.memory((site, at)) for at in block.accesses))
        steering = self._steering.get(caller, ())
        return returns if len({tuple(map(each.state.get, steering)) for each in returns}) == 1 else []
