"""What the loss would do if an edge led somewhere else."""

import math
from dataclasses import dataclass

import numpy as np
from numba import float32, uint32

from dapgc.jit import jit
from dapgc.search.control import Control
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
    rint,
    splat,
    store,
)
from dapgc.search.loss.soft_routing import CERTAIN, Blocks, Integers, Routing, Slots
from dapgc.search.soft_graph import SoftGraph

# Jobs depend on no thread count, so that their sum does not either.
_MOST_JOBS, _CELLS_PER_JOB = 8, 150_000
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
    arrays = routing.blocks, routing.values, routing.flows, routing.success, rows.weights, rows.doubts
    jobs = min(_MOST_JOBS, 1 + len(rows) * vertices // _CELLS_PER_JOB)

    def job(first_tile: int) -> Floats:
        table = np.zeros((len(targets), 2, vertices + 1), np.float32)
        by_row = control.scratch(
            "values by row", (ROUTED_ROWS + 2, (vertices // LANES + 1) * LANES), np.float32
        )
        listed, taken = np.empty(vertices + 1, np.uint32), np.empty(ROUTED_ROWS + LANES, np.uint32)
        _tabulate(
            *arrays,
            targets,
            rates,
            emphases,
            convexity,
            least_flow,
            first_tile,
            jobs,
            by_row,
            listed,
            taken,
            table,
        )
        return table

    table, *others = control.map(job, range(jobs))
    for other in others:
        table += other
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
    first_tile: int,
    jobs: int,
    by_row: Floats,
    listed: Slots,
    taken: Slots,
    table: Floats,
) -> None:
    """`by_row` has the values of the `listed` vertices, and a column of zeros. Its last rows hold sums."""
    vertices, one, bend, zero = values.shape[1], float32(1), float32(convexity), splat(float32(0))
    # Rounding to bytes could take a success below 0.
    least = one / (one + bend)
    for tile in range(first_tile, values.shape[0], jobs):
        valued = 0
        for vertex in range(vertices + 1):
            slot = values[tile, vertex] if vertex < vertices else uint32(0)
            if slot or vertex == vertices:
                for row in range(ROUTED_ROWS):
                    by_row[row, uint32(valued)] = blocks[slot, row]
                listed[valued] = vertex
                valued += vertex < vertices
        for edge in range(targets.shape[0]):
            slot, own, count = flows[tile, edge], values[tile, targets[edge]], 0
            for row in range(0, ROUTED_ROWS if slot else 0, LANES):
                draws = counting_from(row + (tile + edge) % 89) * _GOLDEN_RATIO
                drawn = load(emphases, tile * ROUTED_ROWS + row) * rates[edge] - 2 * absolute(
                    draws - rint(draws)
                )
                excess = minimum(load(blocks, (slot, row)) - least_flow * CERTAIN, drawn)
                store(taken, count, pack(counting_from(row), excess))
                count += count_positive(excess)
            for first in range(0, valued + 1 if count else 0, LANES):
                store(by_row, (ROUTED_ROWS, first), zero)
                store(by_row, (ROUTED_ROWS + 1, first), zero)
            for index in range(count):
                row = taken[index]
                at, share, now = (
                    uint32(tile * ROUTED_ROWS + row),
                    float32(blocks[slot, row]) * float32(1 / CERTAIN**2),
                    float32(blocks[own, row]),
                )
                near, far = (
                    share * bend / (one + bend * success[at]),
                    share * bend / (one + bend - bend * success[at]),
                )
                rate = rates[edge] * emphases[at] if rates[edge] * emphases[at] < one else one
                weight, doubt = weights[at] / rate, doubts[at] / rate
                for first in range(0, valued + 1, LANES):
                    rise = load(by_row, (row, first)) - now
                    saving = weight * log(maximum(1 + rise * near, least)) + doubt * log(
                        maximum(1 - rise * far, least)
                    )
                    store(
                        by_row, (ROUTED_ROWS, first), load(by_row, (ROUTED_ROWS, first)) + maximum(saving, 0)
                    )
                    store(by_row, (ROUTED_ROWS + 1, first), load(by_row, (ROUTED_ROWS + 1, first)) + saving)
            lost = by_row[ROUTED_ROWS + 1, valued] if count else float32(0)
            for index in range(valued if count else 0):
                table[edge, 0, listed[index]] += by_row[ROUTED_ROWS, index]
                table[edge, 1, listed[index]] += by_row[ROUTED_ROWS + 1, index] - lost
            table[edge, 1, vertices] += lost
