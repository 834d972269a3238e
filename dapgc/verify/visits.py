"""The nodes that rows visit, in the order in which a trace of emitted code lists them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.model.arrays import Positions, Routes, accumulate, route
from dapgc.model.graph import Graph, Program


@dataclass(frozen=True)
class TracedRoutes(Routes):
    """`visits` holds (row, node, accumulator), in order of row and then of visit."""

    visits: NDArray[np.int32]


def walk(graph: Graph, codes: NDArray) -> TracedRoutes:
    """`codes` is (features, rows)."""
    wide = codes.astype(np.int16, copy=False)

    def run(program: Program, rows: Positions) -> NDArray[np.int16]:
        return accumulate(program, lambda feature: wide[feature][rows])

    routes = route(graph, codes.shape[1], run)
    return TracedRoutes(**vars(routes), visits=visits_by_row(routes.at_nodes))


def visits_by_row(visits: list[tuple[NDArray, int, NDArray]]) -> NDArray[np.int32]:
    """(row, node, accumulator) triples, from (rows, node, accumulators) in order of visit."""
    blocks = [np.column_stack(np.broadcast_arrays(*visit)).astype(np.int32) for visit in visits]
    triples = np.concatenate([np.empty((0, 3), np.int32), *blocks])
    return triples[np.argsort(triples[:, 0], kind="stable")]


def edges_taken(graph: Graph, visits: NDArray[np.int32]) -> NDArray[np.intp]:
    """The edge that each visit left by: twice the node, plus 1 for above."""
    thresholds = np.array([node.threshold for node in graph.nodes], np.intp)
    return 2 * visits[:, 1].astype(np.intp) + (visits[:, 2] >= thresholds[visits[:, 1]])
