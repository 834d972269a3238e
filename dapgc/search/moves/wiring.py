"""Editing a graph's edges without making a cycle or too long a path."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.search.soft_graph import SoftGraph, SoftNode, tidy


def path_lengths(graph: SoftGraph) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The most instructions run before each edge, and from each vertex on."""
    onward = [0] * (graph.classes + len(graph.nodes))
    arriving = onward.copy()
    before = [0]
    for vertex, node in enumerate(graph.nodes, graph.classes):
        spent = arriving[vertex] + node.instructions
        before += [spent, spent]
        for successor in (node.below, node.above):
            arriving[successor] = max(arriving[successor], spent)
    for vertex, node in reversed(list(enumerate(graph.nodes, graph.classes))):
        onward[vertex] = node.instructions + max(onward[node.below], onward[node.above])
    return np.array(before), np.array(onward)


class Wiring:
    """A batch of edits, each refused if it would pass `max_instructions` instructions on a path.

    `leads_to[a, b]` is true if vertex a is b or may reach it. Edits only ever add to it.
    """

    def __init__(self, graph: SoftGraph, max_instructions: int | None) -> None:
        self._classes, self._max_instructions = graph.classes, max_instructions
        self._nodes = list(graph.nodes)
        self.targets = graph.edge_targets
        self.leads_to = np.eye(graph.classes + len(graph.nodes), dtype=bool)
        for vertex, node in reversed(list(enumerate(graph.nodes, graph.classes))):
            self.leads_to[vertex] |= self.leads_to[node.below] | self.leads_to[node.above]

    def source(self, edge: int) -> int | None:
        return self._classes + (edge - 1) // 2 if edge else None

    def acyclic(self) -> NDArray[np.bool_]:
        """By (edge, vertex): whether the edge could lead there."""
        by_node = ~self.leads_to.T[self._classes :]
        return np.concatenate([np.ones((1, len(self.leads_to)), bool), by_node.repeat(2, axis=0)])

    def redirect(self, vertices: dict[int, int]) -> bool:
        """Point edges at new vertices, all or none. No new vertex may reach another edge's source."""
        targets = self.targets.copy()
        for edge, vertex in vertices.items():
            targets[edge] = vertex
        return self._try(self._nodes, targets, list(vertices.items()))

    def insert(self, edge: int, node: SoftNode) -> bool:
        targets = [*self.targets, node.below, node.above]
        targets[edge] = self._classes + len(self._nodes)
        return self._try([*self._nodes, node], targets, [(edge, node.below), (edge, node.above)])

    def graph(self) -> SoftGraph:
        return self._build(self._nodes, self.targets)

    def _try(self, nodes: list[SoftNode], targets: list[int], links: list[tuple[int, int]]) -> bool:
        sources = [(self.source(edge), vertex) for edge, vertex in links if edge]
        if any(self.leads_to[vertex, source] for source, vertex in sources):
            return False
        if self._max_instructions is not None:
            graph = self._build(nodes, targets)
            if path_lengths(graph)[1][graph.root] > self._max_instructions:
                return False
        for source, vertex in sources:
            self.leads_to[self.leads_to[:, source]] |= self.leads_to[vertex]
        self._nodes, self.targets = nodes, targets
        return True

    def _build(self, nodes: list[SoftNode], targets: list[int]) -> SoftGraph:
        ends = zip(nodes, targets[1::2], targets[2::2], strict=True)
        wired = [replace(node, below=below, above=above) for node, below, above in ends]
        return tidy(self._classes, targets[0], wired)
