"""A graph while it is being searched for.

Leaves and nodes are both vertices. The classes come first, and then the nodes by position.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.model.arrays import Positions, rows_by_edge
from dapgc.model.graph import Graph, Leaf, Node, Successor, instruction_count
from dapgc.model.ops import MAX_ACCUMULATOR
from dapgc.search.kernel.accumulate import accumulators, to_program
from dapgc.search.kernel.rows import Rows


class SoftNode(Struct, frozen=True, eq=False):
    """A node. The default search routes softly, by `sharpness * (accumulator - threshold)`."""

    steps: np.ndarray
    threshold: float
    sharpness: float
    below: int
    above: int

    @property
    def cut(self) -> int:
        return min(max(math.ceil(self.threshold), -MAX_ACCUMULATOR), MAX_ACCUMULATOR)

    @property
    def instructions(self) -> int:
        return instruction_count(len(self.steps))


class SoftGraph(Struct, frozen=True, eq=False):
    """Every node is reachable and every edge points forward.

    Edge 0 enters the root. Edges 2n + 1 and 2n + 2 leave the node at position n, below and above.
    """

    classes: int
    root: int
    nodes: tuple[SoftNode, ...] = ()

    @property
    def edge_targets(self) -> list[int]:
        return [self.root, *(vertex for node in self.nodes for vertex in (node.below, node.above))]


def tidy(classes: int, root: int, nodes: Sequence[SoftNode]) -> SoftGraph:
    """Order acyclic nodes, dropping those that the root cannot reach or that decide nothing."""
    finished: list[int] = []
    stands_for = {label: label for label in range(classes)}
    pending = [root]
    while pending:
        vertex = pending[-1]
        if vertex in stands_for:
            pending.pop()
            continue
        node = nodes[vertex - classes]
        if unfinished := [each for each in (node.below, node.above) if each not in stands_for]:
            pending += unfinished
        elif stands_for[node.below] == stands_for[node.above]:
            stands_for[vertex] = stands_for[node.below]
        else:
            stands_for[vertex] = vertex
            finished.append(vertex)
    moved = {label: label for label in range(classes)}
    moved |= {vertex: classes + position for position, vertex in enumerate(reversed(finished))}
    kept = (nodes[vertex - classes] for vertex in reversed(finished))
    ordered = (replace(n, below=moved[stands_for[n.below]], above=moved[stands_for[n.above]]) for n in kept)
    return SoftGraph(classes, moved[stands_for[root]], tuple(ordered))


def _hard_routing(graph: SoftGraph, rows: Rows) -> Iterator[Positions]:
    def goes_above(position: int, here: Positions) -> NDArray[np.bool_]:
        node = graph.nodes[position]
        return accumulators(rows.codes, node.steps)[here] >= node.cut

    return rows_by_edge([target - graph.classes for target in graph.edge_targets], len(rows), goes_above)


def without_idle_nodes(graph: SoftGraph, rows: Rows) -> SoftGraph:
    """Bypass the nodes that send all their rows the same way."""
    traffic = [len(taken) for taken in _hard_routing(graph, rows)]
    nodes = [
        replace(node, below=node.below if below else node.above, above=node.above if above else node.below)
        for node, below, above in zip(graph.nodes, traffic[1::2], traffic[2::2], strict=True)
    ]
    return tidy(graph.classes, graph.root, nodes)


def predict(graph: SoftGraph, rows: Rows) -> NDArray[np.int32]:
    predicted = np.empty(len(rows), np.int32)
    for target, taken in zip(graph.edge_targets, _hard_routing(graph, rows), strict=True):
        if target < graph.classes:
            predicted[taken] = target
    return predicted


def accuracy(graph: SoftGraph, rows: Rows) -> float:
    return float(np.average(predict(graph, rows) == rows.classes, weights=rows.weights.astype(np.float64)))


def freeze(graph: SoftGraph, rows: Rows | None = None) -> Graph:
    """The finished graph. Without `rows` it has no counts, which is enough to take its size."""
    targets = graph.edge_targets
    traffic = [0] * len(targets)
    counts: list[tuple[float, ...]] = [()] * len(targets)
    if rows is not None:
        for edge, taken in enumerate(_hard_routing(graph, rows)):
            traffic[edge] = len(taken)
            if targets[edge] < graph.classes:
                weights = np.bincount(rows.classes[taken], rows.weights[taken], graph.classes)
                counts[edge] = tuple(weights.astype(np.float64).round(3).tolist())

    def successor(edge: int) -> Successor:
        target = targets[edge]
        return Leaf(target, counts[edge]) if target < graph.classes else target - graph.classes

    nodes = (
        Node(
            to_program(node.steps),
            node.cut,
            successor(edge),
            successor(edge + 1),
            (traffic[edge], traffic[edge + 1]),
        )
        for edge, node in zip(range(1, len(targets), 2), graph.nodes, strict=True)
    )
    return Graph(successor(0), tuple(nodes))
