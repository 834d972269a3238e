"""Editing a graph without making a cycle or too long a path."""

from functools import cached_property

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.search.soft_graph import SoftGraph, SoftNode, tidy


def path_lengths(graph: SoftGraph) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The most instructions run before each edge, and from each vertex on."""
    arriving = [0] * graph.vertices
    onward = arriving.copy()
    onward[graph.classes : graph.leaves] = (sum(bid.instructions for bid in team) for team in graph.teams)
    before = [0]
    for vertex, node in enumerate(graph.nodes, graph.leaves):
        spent = arriving[vertex] + node.instructions
        before += [spent, spent]
        for successor in (node.below, node.above):
            arriving[successor] = max(arriving[successor], spent)
    for vertex, node in reversed(list(enumerate(graph.nodes, graph.leaves))):
        onward[vertex] = node.instructions + max(onward[node.below], onward[node.above])
    return np.array(before), np.array(onward)


def is_within(graph: SoftGraph, max_instructions: int | None) -> bool:
    return max_instructions is None or path_lengths(graph)[1][graph.root] <= max_instructions


class Wiring:
    """A batch of edits, each refused if it would put more than `max_instructions` on a path."""

    def __init__(self, graph: SoftGraph, max_instructions: int | None) -> None:
        self._classes, self._leaves, self._limit = graph.classes, graph.leaves, max_instructions
        self.nodes, self.teams, self.targets = list(graph.nodes), graph.teams, graph.edge_targets

    @cached_property
    def leads_to(self) -> NDArray[np.bool_]:
        """`[a, b]` is true if vertex a is b or may reach it. Edits only ever add to it."""
        reach = np.eye(self._leaves + len(self.nodes), dtype=bool)
        for vertex, node in reversed(list(enumerate(self.nodes, self._leaves))):
            reach[vertex] |= reach[node.below] | reach[node.above]
        return reach

    def source(self, edge: int) -> int | None:
        return self._leaves + (edge - 1) // 2 if edge else None

    def acyclic(self) -> NDArray[np.bool_]:
        """By (edge, vertex): whether the edge could lead there."""
        by_node = ~self.leads_to.T[self._leaves :]
        return np.concatenate([np.ones((1, len(self.leads_to)), bool), by_node.repeat(2, axis=0)])

    def redirect(self, vertices: dict[int, int]) -> bool:
        """Point edges at new vertices, all or none. No new vertex may reach another edge's source."""
        targets = self.targets.copy()
        for edge, vertex in vertices.items():
            targets[edge] = vertex
        return self._try(self.nodes, targets, list(vertices.items()))

    def insert(self, edge: int, first: SoftNode, *others: SoftNode) -> bool:
        """Put a node on an edge. It may lead to `others`, which are known by -1, -2 and so on."""
        own, new = self._leaves + len(self.nodes), (first, *others)
        ends = [end for node in new for end in (node.below, node.above)]
        targets = [*self.targets, *(end if end >= 0 else own - end for end in ends)]
        targets[edge] = own
        return self._try([*self.nodes, *new], targets, [(edge, end) for end in ends if end >= 0])

    def exchange(self, position: int, node: SoftNode) -> None:
        """Give a node another program and threshold."""
        if node.instructions <= self.nodes[position].instructions or self._limit is None:
            self.nodes[position] = node
        else:
            self._try([*self.nodes[:position], node, *self.nodes[position + 1 :]], self.targets, [])

    def graph(self) -> SoftGraph:
        return self._build(self.nodes, self.targets)

    def _try(self, nodes: list[SoftNode], targets: list[int], links: list[tuple[int, int]]) -> bool:
        sources = [(self.source(edge), vertex) for edge, vertex in links if edge]
        if any(self.leads_to[vertex, source] for source, _ in sources for _, vertex in sources):
            return False
        if self._limit is not None and not is_within(self._build(nodes, targets), self._limit):
            return False
        for source, vertex in sources:
            self.leads_to[self.leads_to[:, source]] |= self.leads_to[vertex]
        self.nodes, self.targets = nodes, targets
        return True

    def _build(self, nodes: list[SoftNode], targets: list[int]) -> SoftGraph:
        ends = zip(nodes, targets[1::2], targets[2::2], strict=True)
        wired = [replace(node, below=below, above=above) for node, below, above in ends]
        return tidy(self._classes, targets[0], wired, self.teams)
