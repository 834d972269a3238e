"""Which cells steer a program's loops, jumps and stores: a backward slice over the code that has run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from dapgc.chips.basic_blocks import BasicBlock
from dapgc.chips.effects import Access

# A block's address, after the return addresses of the calls that led to it.
Site = tuple[int, ...]
# A site, and the index of a store in its block, or the number of its effects for its decider.
Use = tuple[Site, int]


@dataclass
class Flow:
    """What abstract execution has seen.

    `touched` has the cells of each load and store in RAM at a known address. `clobbered` has those that a
    store may have hit at an address with unknown bits.
    """

    blocks: dict[Site, BasicBlock] = field(default_factory=dict)
    successors: dict[Site, set[Site]] = field(default_factory=lambda: defaultdict(set))
    touched: dict[Use, set[int]] = field(default_factory=lambda: defaultdict(set))
    clobbered: dict[Use, set[int]] = field(default_factory=lambda: defaultdict(set))
    forks: set[Site] = field(default_factory=set)
    must_be_known: set[Use] = field(default_factory=set)

    def ending(self, site: Site) -> Use:
        return site, len(self.blocks[site].effects)

    def memory(self, use: Use) -> set[int]:
        return self.touched[use] | self.clobbered[use]


class _Loop(NamedTuple):
    sites: set[Site]
    exits: set[Site]
    written: set[int]


def steering_cells(flow: Flow) -> Iterator[tuple[Site, set[int]]]:
    """Cells on which, at a site's start, an exit from a loop or a use that must be known depends.

    Two kinds of cell are data, and the slice stops at them, or each of their values would be followed on its
    own: those that the loop only reads, and the results of an earlier loop with branches on the input, such
    as a count of samples.
    """
    slicer = _Slicer(flow)
    found = _loops(set(flow.blocks), flow.successors, slicer.before)
    loops = [
        _Loop(sites, exits, {c for site in sites for c in slicer.written[site]}) for sites, exits in found
    ]
    results = [loop for loop in loops if loop.sites & flow.forks]
    yield from slicer.needed(flow.must_be_known, _Loop(set(), set(), set()), []).items()
    for loop in loops:
        earlier = [other for other in results if not other.sites <= loop.sites]
        yield from slicer.needed(map(flow.ending, loop.exits), loop, earlier).items()


class _Slicer:
    def __init__(self, flow: Flow) -> None:
        self._flow, self.before = flow, _reversed({site: flow.successors[site] for site in flow.blocks})
        self.written = {site: _written(flow, site) for site in flow.blocks}
        # Many loops ask the same of a block.
        self._behind = cache(lambda site, cells: _sources(flow, *flow.ending(site), set(cells)))

    def needed(self, uses: Iterable[Use], own: _Loop, others: list[_Loop]) -> dict[Site, set[int]]:
        """The cells at each site's start on which the uses depend."""
        needed: dict[Site, set[int]] = defaultdict(set)
        waiting = []
        for site, index in uses:
            block = self._flow.blocks[site]
            cell = block.effects[index].first if index < len(block.effects) else block.decider[0]
            waiting.append((site, _sources(self._flow, site, index, {cell})))
        while waiting:
            site, cells = waiting.pop()
            if cells := (cells & own.written if site in own.sites else cells) - needed[site]:
                needed[site] |= cells
                for earlier in self.before[site]:
                    left = (
                        each.written for each in others if earlier in each.sites and site not in each.sites
                    )
                    passed = cells.difference(*left)
                    changed = frozenset(passed & self.written[earlier])
                    waiting.append((earlier, passed - changed | self._behind(earlier, changed)))
        return needed


def _sources(flow: Flow, site: Site, end: int, cells: set[int | None]) -> set[int]:
    """The cells at the block's start that decide these cells just before its effect `end`."""
    effects = flow.blocks[site].effects
    for index in reversed(range(end)):
        action, target, first, _, second, _ = effects[index]
        if action is Access.STORE:
            if cells & (stored := flow.touched[site, index]):
                cells -= stored if len(stored) == target else set()
                cells |= {first, second}
            elif cells & flow.clobbered[site, index]:
                # Only its address can keep it off these cells. To follow its value would be to follow data.
                cells.add(first)
        elif target in cells:
            cells.remove(target)
            cells |= {first, second, *(flow.touched[site, index] if action is Access.LOAD else ())}
    return {cell for cell in cells if cell is not None}


def _written(flow: Flow, site: Site) -> set[int]:
    return {
        cell
        for index, effect in enumerate(flow.blocks[site].effects)
        for cell in (flow.memory((site, index)) if effect.action is Access.STORE else (effect.target,))
    }


def _loops(
    sites: set[Site], after: Mapping[Site, set[Site]], before: Mapping[Site, set[Site]]
) -> Iterator[tuple[set[Site], set[Site]]]:
    """Each loop with the sites that leave it. A cycle that passes none of those is an inner loop."""
    remaining = set(sites)
    # Kosaraju's algorithm for strongly connected components.
    for start in reversed(_postorder(sites, after, set(sites))):
        loop = set(_postorder([start], before, remaining))
        if len(loop) > 1 or (loop and start in after[start]):
            exits = {site for site in loop if after[site] - loop}
            yield loop, exits
            yield from _loops(loop - exits, after, before) if exits else ()


def _postorder(starts: Iterable[Site], edges: Mapping[Site, set[Site]], unvisited: set[Site]) -> list[Site]:
    order: list[Site] = []
    stack: list[tuple[Site, Iterator[Site]]] = [((), iter(starts))]
    while stack:
        if site := next((each for each in stack[-1][1] if each in unvisited), None):
            unvisited.remove(site)
            stack.append((site, iter(edges[site])))
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def _reversed(edges: Mapping[Site, set[Site]]) -> dict[Site, set[Site]]:
    result = defaultdict(set)
    for source, targets in edges.items():
        for target in targets:
            result[target].add(source)
    return result
