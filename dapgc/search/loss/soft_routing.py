"""Soft routing: near a threshold a row goes both ways, which makes the loss smooth in every node.

A row's success is its probability of reaching its own class, and its loss is
`(1 - success) / (1 + convexity * success)`. With no convexity that is the expected error. A larger convexity
resembles the logistic loss, yet a hopeless row never costs more than 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import float32, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.search.control import Control
from dapgc.search.kernel.accumulate import NO_STEPS, Codes, Steps, accumulate, pad
from dapgc.search.kernel.rows import Rows
from dapgc.search.soft_graph import SoftGraph

# Probabilities are kept in a byte.
CERTAIN = 255
# The sigmoid is p**4 / (p**4 + q**4), with p and q = 1 +- z / REACH. It matches the logistic function near 0,
# needs no exponential, and is exactly 0 or 1 from REACH on.
REACH = 8

_TILE = 256
_FEWEST_CELLS_FOR_THREADS = 250_000
_TRAFFIC_ROWS = 512
_ROWS_PER_JOB = 2048

ByteProbabilities = NDArray[np.uint8]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Routing:
    """By row, padded: `value[vertex]` is its success from there on, and `flow[edge]` its share there."""

    value: ByteProbabilities
    flow: ByteProbabilities
    success: Floats
    weights: Floats
    convexity: float

    @cached_property
    def traffic(self) -> NDArray[np.float64]:
        """Roughly the share of rows on each edge."""
        return self.flow[:, :: 1 + len(self.success) // _TRAFFIC_ROWS].mean(axis=1) / CERTAIN


def row_jobs(count: int) -> list[tuple[int, int]]:
    """Ranges of rows that depend on no thread count, so that sums over them do not either."""
    size = max(_ROWS_PER_JOB, count // 16 // _TILE * _TILE)
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def route(graph: SoftGraph, rows: Rows, convexity: float, control: Control) -> Routing:
    nodes, stride = graph.nodes, rows.codes.shape[1]
    vertices = graph.classes + len(nodes)
    steps = np.concatenate([NO_STEPS, *(node.steps for node in nodes)])
    starts = np.cumsum([0, *(len(node.steps) for node in nodes)])
    gates = np.array([(node.threshold, node.sharpness / REACH) for node in nodes], np.float32).reshape(-1, 2)
    targets = np.array(graph.edge_targets)
    classes = pad(rows.classes)
    value, flow = np.empty((vertices, stride), np.uint8), np.empty((len(targets), stride), np.uint8)
    success = np.empty(stride, np.float32)

    def job(span: tuple[int, int]) -> None:
        scratch = np.empty((vertices + len(nodes), _TILE), np.float32)
        tile = np.empty(_TILE, np.int16)
        _route(rows.codes, classes, steps, starts, gates, targets, *span, tile, scratch, value, flow, success)

    control.map(job, row_jobs(stride), alone=value.size < _FEWEST_CELLS_FOR_THREADS)
    return Routing(value, flow, success, pad(rows.weights), convexity)


@jit(fastmath=True)
def _route(
    codes: Codes,
    classes: NDArray[np.int32],
    steps: Steps,
    starts: NDArray[np.int64],
    gates: Floats,
    targets: NDArray[np.int64],
    start: int,
    stop: int,
    tile: NDArray[np.int16],
    scratch: Floats,
    value: ByteProbabilities,
    flow: ByteProbabilities,
    success: Floats,
) -> None:
    """`scratch` has a row for each vertex (its value, then its reach) and one for each node's gate."""
    vertices, nodes = value.shape[0], gates.shape[0]
    leaves = vertices - nodes
    one, half, certain = float32(1), float32(0.5), float32(CERTAIN)
    for first in range(start, stop, _TILE):
        # Unsigned offsets spare numba's check for negative indices, which would block vector code.
        size, offset = stop - first if first + _TILE > stop else _TILE, uint64(first)
        for label in range(leaves):
            for row in range(size):
                scratch[label, row] = one if classes[offset + uint64(row)] == label else float32(0)
        for node in range(nodes - 1, -1, -1):
            accumulate(codes, steps, starts[node], starts[node + 1], first, size, tile)
            threshold, slope = gates[node, 0], gates[node, 1]
            below, above = targets[2 * node + 1], targets[2 * node + 2]
            for row in range(size):
                z = (float32(tile[row]) - threshold) * slope
                z = one if z > one else -one if z < -one else z
                p, q = (one + z) * (one + z), (one - z) * (one - z)
                gate = p * p / (p * p + q * q)
                scratch[vertices + node, row] = gate
                low = scratch[below, row]
                scratch[leaves + node, row] = low + gate * (scratch[above, row] - low)
        for row in range(size):
            success[offset + uint64(row)] = scratch[targets[0], row]
            flow[0, offset + uint64(row)] = CERTAIN
        for vertex in range(vertices):
            reach = one if vertex == targets[0] else float32(0)
            for row in range(size):
                value[vertex, offset + uint64(row)] = np.int32(scratch[vertex, row] * certain + half)
                scratch[vertex, row] = reach
        for edge in range(1, 2 * nodes + 1):
            node, target = (edge - 1) // 2, targets[edge]
            base, sign = (one, -one) if edge % 2 else (float32(0), one)
            for row in range(size):
                share = scratch[leaves + node, row] * (base + sign * scratch[vertices + node, row])
                scratch[target, row] += share
                flow[edge, offset + uint64(row)] = np.int32(share * certain + half)
