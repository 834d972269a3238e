"""Picking rows on which a wrong grading would show.

A base shows at any margin. A slope, a shift and the limit on steps each need margins of their own size.
"""

import numpy as np
from numpy.typing import NDArray

from dapgc.model.graph import Grading, Graph
from dapgc.model.scores import MAX_MARGIN_STEPS

# The steps at which each band begins. The last is saturated, with one to spare.
_FIRST_STEPS = np.array([0, 1, 4, 16, 64, MAX_MARGIN_STEPS + 1])


class MarginBands:
    """One edge's `rows` by band, and the `farthest` of all, from which to seek the higher bands."""

    def __init__(self, grading: Grading) -> None:
        self._firsts = _FIRST_STEPS << grading.shift
        self.rows: dict[int, NDArray[np.int16]] = {}
        self.farthest, self._largest = np.empty(0, np.int16), -1

    @property
    def is_full(self) -> bool:
        return len(self.rows) == len(self._firsts)

    def offer(self, rows: NDArray[np.int16], takers: NDArray[np.intp], gaps: NDArray[np.int32]) -> bool:
        """Whether the `takers` among (variables, rows) bring a new band or a larger gap."""
        before = len(self.rows), self._largest
        # The first of each band, so that the bids of a team share rows.
        bands, firsts = np.unique(np.searchsorted(self._firsts, gaps, "right"), return_index=True)
        for band, taker in zip(bands.tolist(), takers[firsts], strict=True):
            self.rows.setdefault(band, rows[:, taker].copy())
        if self._largest < min(gaps.max(initial=-1), self._firsts[-1]):
            self.farthest, self._largest = rows[:, takers[gaps.argmax()]].copy(), int(gaps.max())
        return (len(self.rows), self._largest) != before


def bands_by_edge(graph: Graph) -> dict[int, MarginBands]:
    """For the edges whose margin moves a score. A bid has one only when it loses."""
    gradings = [grading for node in graph.nodes for grading in node.gradings]
    gradings += [each for team in graph.teams for grading in team.gradings for each in (grading, Grading())]
    return {edge: MarginBands(each) for edge, each in enumerate(gradings) if graph.graded and each.terms}
