"""Nodes and bids as one kind of thing: a decision with two edges and a margin that says which a row takes.

Nodes come first, then each team's bids. Edge 2d leaves decision d below, or loses, and edge 2d + 1 leaves it
above, or wins. A margin of 0 is the least that takes the second, so -1 is the most that takes the first.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate as running_sum

import numpy as np
from numpy.typing import NDArray

from dapgc.model import Model
from dapgc.model.arrays import accumulate
from dapgc.model.graph import Graph, Node, Team
from dapgc.model.ops import Op


class BidMatrix:
    """A team as `weights`, (features, bids). Its sums are small enough to be exact in float32."""

    def __init__(self, team: Team) -> None:
        self.features = sorted({step.feature for program in team.programs for step in program})
        place = {feature: index for index, feature in enumerate(self.features)}
        self.offsets = np.array([bid.offset for bid in team.bids], np.float32)
        self.weights = np.zeros((len(place), len(team.bids)), np.float32)
        for column, program in zip(self.weights.T, team.programs, strict=True):
            for step in program:
                column[place[step.feature]] += step.weight if step.op is Op.ADD else -step.weight

    def bids(self, codes: NDArray) -> NDArray[np.float32]:
        """(rows, bids) from the (rows, features) codes of its own features."""
        return codes.astype(np.float32) @ self.weights + self.offsets


def leads(bids: NDArray, places: NDArray[np.intp]) -> NDArray[np.int32]:
    """The margins of the bids at `places`, (rows, places), from all the (rows, bids)."""
    rows, others = np.arange(len(bids))[:, None], bids.copy()
    winners = bids.argmax(axis=1, keepdims=True)
    others[rows, winners] = -(2**15)
    rivals = np.where(winners == places, others.argmax(axis=1, keepdims=True), winners)
    # An earlier rival wins a tie.
    return bids[:, places].astype(np.int32) - bids[rows, rivals].astype(np.int32) - (rivals < places)


class Decisions:
    """`vertex` has the vertex of each decision, and those of vertex v run from `starts[v]`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        sizes = [len(vertex.programs) for vertex in graph.vertices]
        self.starts = list(running_sum(sizes, initial=0))
        self.vertex = np.repeat(np.arange(len(sizes)), sizes)
        self.is_bid = self.vertex >= len(graph.nodes)
        self._thresholds = np.array(
            [node.threshold for node in graph.nodes] + [0] * len(graph.teams), np.int32
        )

    def __len__(self) -> int:
        return len(self.vertex)

    @cached_property
    def matrices(self) -> dict[int, BidMatrix]:
        """By vertex."""
        return dict(enumerate(map(BidMatrix, self.graph.teams), len(self.graph.nodes)))

    @cached_property
    def features(self) -> list[set[int]]:
        """Those that each vertex reads."""
        return [{step.feature for each in v.programs for step in each} for v in self.graph.vertices]

    @cached_property
    def incoming(self) -> list[list[int]]:
        """The edges that lead to each decision."""
        by_vertex: list[list[int]] = [[] for _ in self.graph.vertices]
        for edge, successor in enumerate(self.graph.successors):
            if isinstance(successor, int):
                by_vertex[successor].append(edge)
        return [by_vertex[vertex] for vertex in self.vertex]

    @cached_property
    def trained(self) -> NDArray[np.bool_]:
        """The edges that training rows took. Only a bid's wins are on record."""
        pairs = [node.traffic for node in self.graph.nodes]
        pairs += [(0, rows) for team in self.graph.teams for rows in team.traffic]
        return np.ravel(pairs) > 0

    def at(self, vertex: int) -> NDArray[np.intp]:
        return np.arange(self.starts[vertex], self.starts[vertex + 1])

    def ancestors(self, edges: NDArray[np.intp]) -> NDArray[np.intp]:
        """The edges' own decisions and all that lead to them, ascending."""
        needed = set((edges // 2).tolist())
        for decision in range(max(needed), 0, -1):
            if decision in needed:
                needed.update(edge // 2 for edge in self.incoming[decision])
        return np.array(sorted(needed))

    def margins(self, codes: NDArray[np.int16], chosen: NDArray[np.intp]) -> NDArray[np.int32]:
        """(chosen, rows) from (features, rows), wherever the rows go. `chosen` ascends."""
        return np.vstack(list(self._margins(codes, chosen)))

    def _margins(self, codes: NDArray[np.int16], chosen: NDArray[np.intp]) -> Iterator[NDArray[np.int32]]:
        vertices, owners = self.graph.vertices, self.vertex[chosen]
        for index in np.unique(owners).tolist():
            if isinstance(vertex := vertices[index], Node):
                yield accumulate(vertex.program, codes.__getitem__) - self._thresholds[index]
            else:
                matrix, places = self.matrices[index], chosen[owners == index] - self.starts[index]
                yield leads(matrix.bids(codes[matrix.features].T), places).T

    def taken(self, visits: NDArray[np.int32]) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
        """The edge that each (row, vertex, accumulator) left by, and its gap."""
        decisions, margins = visits[:, 1].astype(np.intp), visits[:, 2] - self._thresholds[visits[:, 1]]
        for vertex, team in enumerate(self.graph.teams, len(self.graph.nodes)):
            here = visits[:, 1] == vertex
            bids = visits[here, 2].reshape(-1, len(team.bids))
            decisions[here] = np.tile(self.at(vertex), len(bids))
            margins[here] = leads(bids, np.arange(len(team.bids))).ravel()
        return 2 * decisions + (margins >= 0), gaps_of(margins)


def gaps_of(margins: NDArray[np.int32]) -> NDArray[np.int32]:
    """How far each margin could move and still take its edge."""
    return np.maximum(margins, ~margins)


def bid_name(model: Model, vertex: int, place: int) -> str:
    bid = model.graph.teams[vertex - len(model.graph.nodes)].bids[place]
    return f"team {vertex}'s bid for {model.schema.labels[bid.leaf.label]!r}"
