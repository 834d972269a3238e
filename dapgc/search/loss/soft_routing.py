"""Soft routing: near a threshold a row goes both ways, which makes the loss smooth in every node.

A row's success is its probability of reaching its own class. Rows are in order of class, so a tile of them
has few classes, and only the vertices that lead to those matter to it. Nothing is worked out or kept for the
others.
"""

from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from numba import float32
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.search.control import Control
from dapgc.search.kernel.accumulate import Codes, Steps
from dapgc.search.kernel.lanes import SUM_ROWS, add_up
from dapgc.search.kernel.rows import ROUTED_ROWS, Floats, RowsByClass
from dapgc.search.kernel.simd import LANES, exp, load, maximum, splat, store, total
from dapgc.search.soft_graph import SoftGraph

# Probabilities are kept in a byte.
CERTAIN = 255

_FEWEST_CELLS_FOR_THREADS = 400_000
# Of a tile's rows together.
_FAINT_FLOW = 0.1

Blocks = NDArray[np.uint8]
Integers = NDArray[np.int64]
Slots = NDArray[np.uint32]


@dataclass(frozen=True)
class Routing:
    """A vertex's value is a row's success from there on, and an edge's flow is the row's share that takes it.

    `values[tile, vertex]` and `flows[tile, edge]` say which of `blocks` holds those of a tile's rows. Block 0
    is all zeros, and they last until this thread routes again. `traffic` is each edge's share of the rows.
    """

    graph: SoftGraph
    blocks: Blocks
    values: Slots
    flows: Slots
    success: Floats
    traffic: NDArray[np.float64]
    _onward: dict[float, NDArray[np.float64]] = field(default_factory=dict, init=False)

    def onward_steps(self, steps_per_vertex: float) -> NDArray[np.float64]:
        """The mean that a row runs from each vertex on."""
        if steps_per_vertex in self._onward:
            return self._onward[steps_per_vertex]
        graph, traffic = self.graph, (self.traffic + 1e-9).tolist()
        onward = [0.0] * graph.vertices
        for vertex, team in enumerate(graph.teams, graph.classes):
            onward[vertex] = sum(len(bid.steps) + steps_per_vertex for bid in team)
        for vertex, node in reversed(list(enumerate(graph.nodes, graph.leaves))):
            above, below = traffic.pop(), traffic.pop()
            later = (below * onward[node.below] + above * onward[node.above]) / (below + above)
            onward[vertex] = len(node.steps) + steps_per_vertex + later
        return self._onward.setdefault(steps_per_vertex, np.array(onward))

    def value(self, vertex: int) -> Floats:
        return self.blocks[self.values[:, vertex]].ravel() * np.float32(1 / CERTAIN)

    def flow(self, edges: list[int]) -> Floats:
        """Along any of these edges."""
        return self.blocks[self.flows[:, edges]].sum(axis=1, dtype=np.float32).ravel() * np.float32(
            1 / CERTAIN
        )


def route(graph: SoftGraph, rows: RowsByClass, control: Control, all_flows: bool, hardness: float) -> Routing:
    """With `all_flows`, rows are also followed where they can no longer reach their class.

    Gates are `hardness` times as sharp as their nodes say, but for those between two classes.
    """
    programs, steps, classes = graph.programs, graph.steps, graph.classes
    starts = np.array([0, *accumulate(len(each.steps) for each in programs)])
    # A bid leads both ways to its class, so it too keeps its sharpness.
    sharpnesses = [
        n.sharpness * (1 if n.below < classes and n.above < classes else hardness) for n in programs
    ]
    gates = np.array([[each.threshold for each in programs], sharpnesses], np.float32)
    bidders = np.array([bid.above for team in graph.teams for bid in team], np.int64)
    bids_before = np.array([0, *accumulate(map(len, graph.teams))])
    targets, tiles, vertices = np.array(graph.edge_targets), rows.tiles, graph.vertices
    blocks = control.scratch("blocks", (1 + tiles * (vertices + len(targets)), ROUTED_ROWS), np.uint8)
    values, flows = np.zeros((tiles, vertices), np.uint32), np.zeros((tiles, len(targets)), np.uint32)
    success = np.empty(tiles * ROUTED_ROWS, np.float32)

    def job(span: tuple[int, int]) -> Integers:
        shares = control.scratch("shares", (vertices + len(programs) + 1, ROUTED_ROWS), np.float32)
        flags, sums = np.empty((2, vertices), np.bool_), np.empty(ROUTED_ROWS, np.int16)
        traffic = np.zeros(len(targets), np.int64)
        arrays = rows.codes, rows.classes, steps, starts, gates, bidders, bids_before, targets
        _route(*arrays, all_flows, *span, shares, flags, sums, blocks, values, flows, success, traffic)
        return traffic

    traffics = control.map(
        job, control.spans(tiles, len(success) * len(programs) / _FEWEST_CELLS_FOR_THREADS)
    )
    return Routing(graph, blocks, values, flows, success, sum(traffics[1:], traffics[0]) / len(success))


@jit()
def _route(
    codes: Codes,
    classes: NDArray[np.int32],
    steps: Steps,
    starts: Integers,
    gates: Floats,
    bidders: Integers,
    bids_before: Integers,
    targets: Integers,
    all_flows: bool,
    first_tile: int,
    last_tile: int,
    shares: Floats,
    flags: NDArray[np.bool_],
    sums: NDArray[np.int16],
    blocks: Blocks,
    values: Slots,
    flows: Slots,
    success: Floats,
    traffic: Integers,
) -> None:
    """`shares` has a row for each vertex (its reach, then its value), each program, and one of zeros."""
    vertices, bids = values.shape[1], bidders.shape[0]
    leaves = vertices - targets.shape[0] // 2
    labels = leaves - bids_before.shape[0] + 1
    zero, zeros = splat(float32(0)), shares.shape[0] - 1
    matters, reached = flags[0], flags[1]
    slot = 1 + first_tile * (vertices + targets.shape[0])
    for tile in range(first_tile, last_tile):
        first = tile * ROUTED_ROWS
        lowest, highest = classes[first], classes[first + ROUTED_ROWS - 1]
        for vertex in range(vertices):
            matters[vertex], reached[vertex] = lowest <= vertex <= highest, vertex == targets[0]
        for team in range(leaves - labels):
            for bid in range(bids_before[team], bids_before[team + 1]):
                matters[labels + team] |= matters[bidders[bid]]
        for node in range(vertices - leaves - 1, -1, -1):
            matters[leaves + node] = matters[targets[2 * node + 1]] | matters[targets[2 * node + 2]]
        for row in range(0, ROUTED_ROWS, LANES):
            store(shares, (zeros, row), zero)
            store(shares, (targets[0], row), zero + 1)
            store(blocks, (slot, row), zero + CERTAIN)
        flows[tile, 0], traffic[0], slot = slot, traffic[0] + ROUTED_ROWS, slot + 1

        # From the root down: what each program says, and the flow along each edge.
        team = 0
        for program in range(gates.shape[1]):
            team += program == bids_before[team + 1] if program < bids else 0
            vertex = labels + team if program < bids else leaves + program - bids
            if not (matters[vertex] or (all_flows and reached[vertex] and program >= bids)):
                continue
            for row in range(0, ROUTED_ROWS, SUM_ROWS):
                add_up(codes, steps, starts[program], starts[program + 1], first + row, sums, row)
            threshold, sharpness = gates[0, program], gates[1, program]
            for row in range(0, ROUTED_ROWS, LANES):
                z = (load(sums, row) - threshold) * sharpness
                store(shares, (vertices + program, row), z if program < bids else 1 / (1 + exp(0 - z)))
            for side in range(2 if program >= bids and reached[vertex] else 0):
                edge = 2 * (program - bids) + 1 + side
                target, taken = targets[edge], zero
                earlier = target if reached[target] else zeros
                for row in range(0, ROUTED_ROWS, LANES):
                    flow = load(shares, (vertex, row)) * (
                        load(shares, (vertices + program, row)) * (2 * side - 1) + (1 - side)
                    )
                    store(shares, (target, row), load(shares, (earlier, row)) + flow)
                    store(blocks, (slot, row), flow * CERTAIN + 0.5)
                    taken += flow
                if total(taken) > _FAINT_FLOW:
                    traffic[edge] += np.int64(total(taken) + 0.5)
                    reached[target], flows[tile, edge], slot = True, slot, slot + 1

        # From the leaves up: the value of each vertex.
        for rank in range(vertices):
            vertex = rank if rank < leaves else vertices - 1 + leaves - rank
            if not matters[vertex]:
                continue
            if vertex < labels:
                for row in range(0, ROUTED_ROWS, LANES):
                    apart = load(classes, first + row) - vertex
                    store(shares, (vertex, row), maximum(1 - apart * apart, 0))
            elif vertex < leaves:
                start, stop = bids_before[vertex - labels], bids_before[vertex - labels + 1]
                for row in range(0, ROUTED_ROWS, LANES):
                    top, own, every = load(shares, (vertices + start, row)), zero, zero
                    for bid in range(start, stop):
                        top = maximum(top, load(shares, (vertices + bid, row)))
                    for bid in range(start, stop):
                        odds = exp(load(shares, (vertices + bid, row)) - top)
                        every += odds
                        own += odds * load(shares, (bidders[bid] if matters[bidders[bid]] else zeros, row))
                    store(shares, (vertex, row), own / every)
            else:
                node = vertex - leaves
                below, above = targets[2 * node + 1], targets[2 * node + 2]
                below, above = below if matters[below] else zeros, above if matters[above] else zeros
                for row in range(0, ROUTED_ROWS, LANES):
                    low, gate = load(shares, (below, row)), load(shares, (vertices + bids + node, row))
                    store(shares, (vertex, row), low + gate * (load(shares, (above, row)) - low))
            for row in range(0, ROUTED_ROWS, LANES):
                store(blocks, (slot, row), load(shares, (vertex, row)) * CERTAIN + 0.5)
            values[tile, vertex], slot = slot, slot + 1
        for row in range(0, ROUTED_ROWS, LANES):
            store(success, first + row, load(shares, (targets[0] if matters[targets[0]] else zeros, row)))
