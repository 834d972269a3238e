"""What the loss would do if an edge led somewhere else."""

from dataclasses import dataclass

import numpy as np
from numba import float32, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.search.control import Control
from dapgc.search.loss.soft_routing import CERTAIN, ByteProbabilities, Floats, Routing, row_jobs
from dapgc.search.soft_graph import SoftGraph
from dapgc.search.tuning import Tuning

_TILE = 64


@dataclass(frozen=True)
class EdgeGains:
    """By (edge, vertex): the loss that leading there saves on the rows it helps, and adds on the others."""

    helps: Floats
    hurts: Floats


def edge_gains(
    graph: SoftGraph, routing: Routing, control: Control, tuning: Tuning, thinning: int = 1
) -> EdgeGains:
    """With `thinning`, from only one in that many rows."""
    targets, vertices = np.array(graph.edge_targets), len(routing.value)
    by_row = routing.value, routing.flow, routing.success, routing.weights, np.float32(routing.convexity)
    least_flow = int(tuning.least_flow * CERTAIN)

    def job(span: tuple[int, int]) -> Floats:
        table = np.zeros((len(targets), 2, vertices), np.float32)
        tile = np.empty((_TILE, vertices), np.float32)
        _tabulate(*by_row, least_flow, targets, *span, _TILE * thinning, tile, table)
        return table

    total = np.sum(control.map(job, row_jobs(len(routing.success))), axis=0)
    return EdgeGains(total[:, 0], total[:, 0] - total[:, 1])


@jit(fastmath=True)
def _tabulate(
    value: ByteProbabilities,
    flow: ByteProbabilities,
    success: Floats,
    weights: Floats,
    convexity: np.float32,
    least_flow: int,
    targets: NDArray[np.int64],
    start: int,
    stop: int,
    step: int,
    tile: Floats,
    table: Floats,
) -> None:
    one, vertices = float32(1), value.shape[0]
    for first in range(start, stop, step):
        for vertex in range(vertices):
            for row in range(_TILE):
                tile[row, vertex] = value[vertex, uint64(first + row)]
        for edge in range(targets.shape[0]):
            for row in range(_TILE):
                at = uint64(first + row)
                if flow[edge, at] < least_flow:
                    continue
                share, own = float32(flow[edge, at]) * float32(1 / CERTAIN**2), tile[row, targets[edge]]
                denominator = one + convexity * success[at]
                scale = weights[at] * (one + convexity) / denominator
                for vertex in range(vertices):
                    rise = share * (tile[row, vertex] - own)
                    saving = scale * rise / (denominator + convexity * rise)
                    table[edge, 0, vertex] += saving if saving > 0 else float32(0)
                    table[edge, 1, vertex] += saving
