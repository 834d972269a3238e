"""Editing a sketch's edges without making a cycle or too long a path."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.search.sketch import Draft, Sketch, tidy


def path_lengths(sketch: Sketch) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The most instructions run before each edge, and from each place on."""
    onward = [0] * (sketch.classes + len(sketch.nodes))
    arriving = onward.copy()
    before = [0]
    for place, node in enumerate(sketch.nodes, sketch.classes):
        spent = arriving[place] + node.instructions
        before += [spent, spent]
        for successor in (node.below, node.above):
            arriving[successor] = max(arriving[successor], spent)
    for place, node in reversed(list(enumerate(sketch.nodes, sketch.classes))):
        onward[place] = node.instructions + max(onward[node.below], onward[node.above])
    return np.array(before), np.array(onward)


class Wiring:
    """A batch of edits, each refused if it would pass `longest` instructions on a path.

    `leads_to[a, b]` is true if place a is b or may reach it. Edits only ever add to it.
    """

    def __init__(self, sketch: Sketch, longest: int | None) -> None:
        self._classes, self._longest = sketch.classes, longest
        self._nodes = list(sketch.nodes)
        self.targets = sketch.edge_targets
        self.leads_to = np.eye(sketch.classes + len(sketch.nodes), dtype=bool)
        for place, node in reversed(list(enumerate(sketch.nodes, sketch.classes))):
            self.leads_to[place] |= self.leads_to[node.below] | self.leads_to[node.above]

    def source(self, edge: int) -> int | None:
        return self._classes + (edge - 1) // 2 if edge else None

    def acyclic(self) -> NDArray[np.bool_]:
        """By (edge, place): whether the edge could lead there."""
        by_node = ~self.leads_to.T[self._classes :]
        return np.concatenate([np.ones((1, len(self.leads_to)), bool), by_node.repeat(2, axis=0)])

    def redirect(self, places: dict[int, int]) -> bool:
        """Point edges at new places, all or none. No new place may reach another edge's source."""
        targets = self.targets.copy()
        for edge, place in places.items():
            targets[edge] = place
        return self._try(self._nodes, targets, list(places.items()))

    def insert(self, edge: int, node: Draft) -> bool:
        targets = [*self.targets, node.below, node.above]
        targets[edge] = self._classes + len(self._nodes)
        return self._try([*self._nodes, node], targets, [(edge, node.below), (edge, node.above)])

    def sketch(self) -> Sketch:
        return self._build(self._nodes, self.targets)

    def _try(self, nodes: list[Draft], targets: list[int], links: list[tuple[int, int]]) -> bool:
        sources = [(self.source(edge), place) for edge, place in links if edge]
        if any(self.leads_to[place, source] for source, place in sources):
            return False
        if self._longest is not None:
            sketch = self._build(nodes, targets)
            if path_lengths(sketch)[1][sketch.root] > self._longest:
                return False
        for source, place in sources:
            self.leads_to[self.leads_to[:, source]] |= self.leads_to[place]
        self._nodes, self.targets = nodes, targets
        return True

    def _build(self, nodes: list[Draft], targets: list[int]) -> Sketch:
        ends = zip(nodes, targets[1::2], targets[2::2], strict=True)
        wired = [replace(node, below=below, above=above) for node, below, above in ends]
        return tidy(self._classes, targets[0], wired)
