"""A graph while it is being searched for.

Leaves and nodes are both places. The classes come first, and then the nodes by position.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.model.graph import Graph, Leaf, Node, Successor, instruction_count
from dapgc.model.ops import MAX_ACCUMULATOR
from dapgc.search.kernel import accumulators, to_program
from dapgc.search.rows import Rows


class Draft(Struct, frozen=True, eq=False):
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


class Sketch(Struct, frozen=True, eq=False):
    """Every node is reachable and every edge points forward.

    Edge 0 enters the root. Edges 2n + 1 and 2n + 2 leave the node at position n, below and above.
    """

    classes: int
    root: int
    nodes: tuple[Draft, ...] = ()

    @property
    def edge_targets(self) -> list[int]:
        return [self.root, *(place for node in self.nodes for place in (node.below, node.above))]


def tidy(classes: int, root: int, nodes: Sequence[Draft]) -> Sketch:
    """Order acyclic nodes, dropping those that the root cannot reach or that decide nothing."""
    finished: list[int] = []
    stands_for = {label: label for label in range(classes)}
    pending = [root]
    while pending:
        place = pending[-1]
        if place in stands_for:
            pending.pop()
            continue
        node = nodes[place - classes]
        if unfinished := [each for each in (node.below, node.above) if each not in stands_for]:
            pending += unfinished
        elif stands_for[node.below] == stands_for[node.above]:
            stands_for[place] = stands_for[node.below]
        else:
            stands_for[place] = place
            finished.append(place)
    moved = {label: label for label in range(classes)}
    moved |= {place: classes + position for position, place in enumerate(reversed(finished))}
    kept = (nodes[place - classes] for place in reversed(finished))
    ordered = (replace(n, below=moved[stands_for[n.below]], above=moved[stands_for[n.above]]) for n in kept)
    return Sketch(classes, moved[stands_for[root]], tuple(ordered))


def _rows_by_edge(sketch: Sketch, rows: Rows) -> Iterator[NDArray[np.intp]]:
    arriving: dict[int, list[NDArray[np.intp]]] = {sketch.root: [np.arange(len(rows))]}
    yield arriving[sketch.root][0]
    for place, node in enumerate(sketch.nodes, sketch.classes):
        here = np.concatenate(arriving.pop(place))
        goes_above = accumulators(rows.codes, node.steps)[here] >= node.cut
        for successor, taken in ((node.below, here[~goes_above]), (node.above, here[goes_above])):
            arriving.setdefault(successor, []).append(taken)
            yield taken


def without_idle_nodes(sketch: Sketch, rows: Rows) -> Sketch:
    """Bypass the nodes that send all their rows the same way."""
    traffic = [len(taken) for taken in _rows_by_edge(sketch, rows)]
    nodes = [
        replace(node, below=node.below if below else node.above, above=node.above if above else node.below)
        for node, below, above in zip(sketch.nodes, traffic[1::2], traffic[2::2], strict=True)
    ]
    return tidy(sketch.classes, sketch.root, nodes)


def predict(sketch: Sketch, rows: Rows) -> NDArray[np.int32]:
    predicted = np.empty(len(rows), np.int32)
    for target, taken in zip(sketch.edge_targets, _rows_by_edge(sketch, rows), strict=True):
        if target < sketch.classes:
            predicted[taken] = target
    return predicted


def accuracy(sketch: Sketch, rows: Rows) -> float:
    return float(np.average(predict(sketch, rows) == rows.classes, weights=rows.weights.astype(np.float64)))


def freeze(sketch: Sketch, rows: Rows | None = None) -> Graph:
    """The finished graph. Without `rows` it has no counts, which is enough to take its size."""
    targets = sketch.edge_targets
    traffic = [0] * len(targets)
    counts: list[tuple[float, ...]] = [()] * len(targets)
    if rows is not None:
        for edge, taken in enumerate(_rows_by_edge(sketch, rows)):
            traffic[edge] = len(taken)
            if targets[edge] < sketch.classes:
                weights = np.bincount(rows.classes[taken], rows.weights[taken], sketch.classes)
                counts[edge] = tuple(weights.astype(np.float64).round(3).tolist())

    def successor(edge: int) -> Successor:
        target = targets[edge]
        return Leaf(target, counts[edge]) if target < sketch.classes else target - sketch.classes

    nodes = (
        Node(
            to_program(node.steps),
            node.cut,
            successor(edge),
            successor(edge + 1),
            (traffic[edge], traffic[edge + 1]),
        )
        for edge, node in zip(range(1, len(targets), 2), sketch.nodes, strict=True)
    )
    return Graph(successor(0), tuple(nodes))
