"""The nodes and bids that rows visit, in the order in which a trace of emitted code lists them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dapgc.model.arrays import Positions, Routes, accumulate, route
from dapgc.model.graph import Graph, Program


@dataclass(frozen=True)
class TracedRoutes(Routes):
    """`visits` holds (row, vertex, accumulator or bid), in order of row and then of visit."""

    visits: NDArray[np.int32]


def walk(graph: Graph, codes: NDArray) -> TracedRoutes:
    """`codes` is (features, rows)."""
    wide = codes.astype(np.int16, copy=False)
    at_vertex: Positions | None = None
    code_of: Callable[[int], NDArray]

    def run(program: Program, rows: Positions) -> NDArray[np.int16]:
        nonlocal at_vertex, code_of
        # The bids of a team read the same codes.
        if rows is not at_vertex:
            at_vertex, code_of = rows, cache(lambda feature: wide[feature][rows])
        return accumulate(program, code_of)

    routes = route(graph, codes.shape[1], run)
    teams = [(rows[:, None], vertex, bids.T) for rows, vertex, bids in routes.at_teams]
    return TracedRoutes(**vars(routes), visits=visits_by_row(routes.at_nodes + teams))


def visits_by_row(visits: list[tuple[NDArray, int, NDArray]]) -> NDArray[np.int32]:
    """(row, vertex, accumulator) triples, from (rows, vertex, accumulators) in order of visit."""
    blocks = [np.stack(np.broadcast_arrays(*each), -1, dtype=np.int32).reshape(-1, 3) for each in visits]
    triples = np.concatenate([np.empty((0, 3), np.int32), *blocks])
    return triples[np.argsort(triples[:, 0], kind="stable")]
