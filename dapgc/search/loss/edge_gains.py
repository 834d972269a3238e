"""What the loss would do if an edge led somewhere else."""

import math
from dataclasses import dataclass

import numpy as np
from numba import float32, uint32

from dapgc.jit import jit
from dapgc.search.control import Control
from dapgc.search.kernel.accumulate import CACHE_LINE, aligned_zeros
from dapgc.search.kernel.rows import ROUTED_ROWS, Floats, RowsByClass
from dapgc.search.kernel.simd import (
    LANES,
    absolute,
    count_positive,
    counting_from,
    load,
    log,
    maximum,
    minimum,
    pack,
    prefetch,
    rint,
    splat,
    store,
    transpose_block,
    whole_vectors,
)
from dapgc.search.loss.soft_routing import CERTAIN, Blocks, Integers, Routing, Slots
from dapgc.search.soft_graph import SoftGraph

_CELLS_PER_JOB = 150_000
# The rows of the kernel's `sampled`.
_ROW, _NOW, _WEIGHT, _RISE, _DOUBT, _DOUBT_RISE, _FIELDS = range(7)
# Its multiples spread more evenly between whole numbers than random draws do.
_GOLDEN_RATIO = 0.618034


@dataclass(frozen=True)
class EdgeGains:
    """By (edge, vertex): the loss that leading there saves on the rows it helps, and adds on the others."""

    helps: Floats
    hurts: Floats


def edge_gains(
    graph: SoftGraph,
    routing: Routing,
    rows: RowsByClass,
    convexity: float,
    least_flow: float,
    rows_per_edge: int,
    control: Control,
) -> EdgeGains:
    """A busy edge is judged by a sample: about `rows_per_edge` of any kind, and as many that fail."""
    targets, vertices = np.array(graph.edge_targets), graph.vertices
    rates = (rows_per_edge / (routing.traffic * len(rows) + 1)).astype(np.float32)
    failures = 1 - routing.success
    emphases = 1 + failures / (failures.mean() + np.float32(1e-6))
    routed = routing.blocks, routing.values, routing.flows, routing.success
    rules = rows.weights, rows.doubts, targets, rates, emphases, convexity, least_flow
    table, width = np.zeros((len(targets), 2, vertices + 1), np.float32), whole_vectors(vertices + 1)
    jobs = len(control.spans(len(targets), len(rows) * vertices / _CELLS_PER_JOB, per_thread=1))

    def job(first_edge: int) -> None:
        buffers = (
            control.scratch("values by row", (ROUTED_ROWS, width), np.uint8),
            control.scratch("sampled rows", (_FIELDS, ROUTED_ROWS + LANES), np.float32),
            np.zeros((2, width), np.uint32),
            aligned_zeros((len(targets) // jobs + 1, 2, width), np.float32),
            np.zeros(len(targets), np.uint32),
        )
        _tabulate(*routed, *rules, first_edge, jobs, *buffers, table)

    control.map(job, range(jobs))
    table /= math.log1p(convexity)
    # The last column has what a vertex of no value gives, which the kernel takes from the others.
    helps, net = table[:, 0, :-1], table[:, 1, :-1] + table[:, 1, -1:]
    return EdgeGains(helps, helps - net)


@jit()
def _tabulate(
    blocks: Blocks,
    values: Slots,
    flows: Slots,
    success: Floats,
    weights: Floats,
    doubts: Floats,
    targets: Integers,
    rates: Floats,
    emphases: Floats,
    convexity: float,
    least_flow: float,
    first_edge: int,
    jobs: int,
    by_row: Blocks,
    sampled: Floats,
    listed: Slots,
    sums: Floats,
    summed: Slots,
    table: Floats,
) -> None:
    """Fills every `jobs`-th row of `table`.

    `listed` has the slots and the numbers of the vertices that have a value in a tile, and then slot 0.
    `by_row` and `sums` have a column for each. The sums move to the table when the list is about to change.
    `summed` counts each edge's rows since then; among many classes most edges have none.
    """
    (tiles, vertices), zero = values.shape, splat(float32(0))
    # Rounding to bytes could take a success below 0.
    least = float32(1 / (1 + convexity))
    for tile in range(tiles):
        valued, is_last = 0, tile + 1 == tiles
        following = tile + 1 - is_last
        for vertex in range(vertices):
            listed[0, valued], listed[1, valued] = values[tile, vertex], vertex
            valued += values[tile, vertex] > 0
            is_last |= (values[tile, vertex] > 0) != (values[following, vertex] > 0)
        listed[0, valued] = 0
        for first in range(0, valued + 1, LANES):
            for row in range(0, ROUTED_ROWS, LANES):
                transpose_block(blocks, listed[0], row, by_row, row, first)
        for edge in range(first_edge, targets.shape[0], jobs):
            slot, own, place, count = flows[tile, edge], values[tile, targets[edge]], edge // jobs, 0
            for row in range(0, ROUTED_ROWS if flows[following, edge] else 0, CACHE_LINE):
                prefetch(blocks, (flows[following, edge], row))
            for row in range(0, ROUTED_ROWS if slot else 0, LANES):
                draws = counting_from(row + (tile + edge) % 89) * _GOLDEN_RATIO
                rate = load(emphases, tile * ROUTED_ROWS + row) * rates[edge]
                drawn = rate - 2 * absolute(draws - rint(draws))
                excess = minimum(load(blocks, (slot, row)) - least_flow * CERTAIN, drawn)
                store(sampled, (_ROW, count), pack(counting_from(row), excess))
                count += count_positive(excess)
            for index in range(count):
                taken = uint32(sampled[_ROW, index])
                at = uint32(tile * ROUTED_ROWS + taken)
                share = float32(blocks[slot, taken]) * float32(convexity / CERTAIN**2)
                odds, chance = float32(convexity) * success[at], rates[edge] * emphases[at]
                boost = float32(1) / chance if chance < 1 else float32(1)
                sampled[_RISE, index] = share / (float32(1) + odds)
                sampled[_DOUBT_RISE, index] = share / (odds - float32(1 + convexity))
                sampled[_WEIGHT, index], sampled[_DOUBT, index] = weights[at] * boost, doubts[at] * boost
                sampled[_NOW, index] = blocks[own, taken]
            for first in range(0, valued + 1 if count else 0, LANES):
                helps = net = zero
                for index in range(count):
                    change = load(by_row, (np.int32(sampled[_ROW, index]), first)) - sampled[_NOW, index]
                    saving = log(maximum(1 + change * sampled[_RISE, index], least)) * sampled[_WEIGHT, index]
                    saving += (
                        log(maximum(1 + change * sampled[_DOUBT_RISE, index], least)) * sampled[_DOUBT, index]
                    )
                    helps, net = helps + maximum(saving, 0), net + saving
                store(sums, (place, 0, first), load(sums, (place, 0, first)) + helps)
                store(sums, (place, 1, first), load(sums, (place, 1, first)) + net)
            summed[edge] += count
            if is_last and summed[edge]:
                summed[edge], lost = 0, sums[place, 1, valued]
                for index in range(valued):
                    table[edge, 0, listed[1, index]] += sums[place, 0, index]
                    table[edge, 1, listed[1, index]] += sums[place, 1, index] - lost
                table[edge, 1, vertices] += lost
                for first in range(0, valued + 1, LANES):
                    store(sums, (place, 0, first), zero)
                    store(sums, (place, 1, first), zero)
