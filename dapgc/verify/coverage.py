"""Counting the edges that rows take and the bids that they let win."""

import numpy as np
from numpy.typing import NDArray

from dapgc.model import Model
from dapgc.verify.decisions import Decisions, bid_name
from dapgc.verify.verdict import Coverage


class CoverageTally:
    def __init__(self, model: Model) -> None:
        self.model, self.decisions = model, Decisions(model.graph)
        self.taken, self.without_gap = np.zeros((2, 2 * len(self.decisions)), bool)

    def add(self, visits: NDArray[np.int32]) -> None:
        edges, gaps = self.decisions.taken(visits)
        self.taken[edges] = True
        self.without_gap[edges[gaps == 0]] = True

    def coverage(self) -> Coverage:
        edges, trained = 2 * len(self.model.graph.nodes), self.decisions.trained
        return Coverage(
            edges=edges,
            reached=int(self.taken[:edges].sum()),
            trained=int(trained.sum()),
            missed=[self._name(edge) for edge in np.flatnonzero(trained & ~self.taken).tolist()],
            at_threshold=int(self.without_gap[:edges].sum()),
            bids=int(self.decisions.is_bid.sum()),
            won=int(self.taken[edges + 1 :: 2].sum()),
            at_tie=int(self.without_gap[edges:].reshape(-1, 2).all(axis=1).sum()),
        )

    def _name(self, edge: int) -> str:
        vertex = self.decisions.vertex[edge // 2]
        if self.decisions.is_bid[edge // 2]:
            return bid_name(self.model, vertex, edge // 2 - self.decisions.starts[vertex])
        return f"node {vertex} {('below', 'above')[edge % 2]}"
