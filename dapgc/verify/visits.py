"""The interpreter's routing for many rows at once, built from the same operator definitions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.model.graph import Graph, Leaf, Program, Successor
from dapgc.model.ops import FRACTION_BITS, apply


class Arrays:
    """The primitives on int16 arrays, which a valid program cannot overflow."""

    def add(self, a: NDArray, b: NDArray) -> NDArray:
        return a + b

    def subtract(self, a: NDArray, b: NDArray) -> NDArray:
        return a - b

    def multiply(self, a: NDArray, b: NDArray) -> NDArray:
        return (a.astype(np.int32) * b >> FRACTION_BITS).astype(np.int16)

    def negate(self, a: NDArray) -> NDArray:
        return -a

    def less(self, a: NDArray, b: NDArray) -> NDArray:
        return a < b

    def select(self, condition: NDArray, if_true: NDArray, if_false: NDArray) -> NDArray:
        # Several times as fast as np.where, which branches. A difference that wraps around wraps back.
        return if_false + (if_true - if_false) * condition


def accumulate(program: Program, codes: NDArray[np.int16], rows: NDArray | slice = slice(None)) -> NDArray:
    """The final accumulators of the chosen columns of `codes`, which is (features, rows)."""
    math = Arrays()
    accumulator = np.zeros_like(codes[0, rows])
    for step in program:
        operand = codes[step.feature][rows]
        accumulator = apply(step.op, math, accumulator, operand * step.weight if step.weight > 1 else operand)
    return accumulator


@dataclass(frozen=True)
class Walk:
    """Where rows went. `visits` holds (row, node, accumulator), in order of row and then of visit."""

    visits: NDArray[np.int32]
    leaves: list[Leaf]
    leaf_of_row: NDArray[np.intp]

    @property
    def classes(self) -> NDArray[np.int32]:
        return np.array([leaf.label for leaf in self.leaves], np.int32)[self.leaf_of_row]


def walk(graph: Graph, codes: NDArray) -> Walk:
    codes = codes.astype(np.int16)
    count = codes.shape[1]
    arrivals: dict[int, list[NDArray]] = {}
    visits = []
    leaves: list[Leaf] = []
    leaf_of_row = np.zeros(count, np.intp)

    def send(rows: NDArray, successor: Successor) -> None:
        if len(rows) and isinstance(successor, Leaf):
            leaf_of_row[rows] = len(leaves)
            leaves.append(successor)
        elif len(rows) and isinstance(successor, int):
            arrivals.setdefault(successor, []).append(rows)

    send(np.arange(count), graph.root)
    for index, node in enumerate(graph.nodes):
        if index in arrivals:
            rows = np.concatenate(arrivals.pop(index))
            accumulators = accumulate(node.program, codes, rows)
            visits.append((rows, index, accumulators))
            above = accumulators >= node.threshold
            send(rows[~above], node.below)
            send(rows[above], node.above)
    return Walk(visits_by_row(visits), leaves, leaf_of_row)


def visits_by_row(visits: list[tuple[NDArray, int, NDArray]]) -> NDArray[np.int32]:
    """(row, node, accumulator) triples, from (rows, node, accumulators) in order of visit."""
    blocks = [np.column_stack(np.broadcast_arrays(*visit)).astype(np.int32) for visit in visits]
    triples = np.concatenate([np.empty((0, 3), np.int32), *blocks])
    return triples[np.argsort(triples[:, 0], kind="stable")]


def edges_taken(graph: Graph, visits: NDArray[np.int32]) -> NDArray[np.intp]:
    """The edge that each visit left by: twice the node, plus 1 for above."""
    thresholds = np.array([node.threshold for node in graph.nodes], np.intp)
    return 2 * visits[:, 1].astype(np.intp) + (visits[:, 2] >= thresholds[visits[:, 1]])
