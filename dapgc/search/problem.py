"""What stays fixed through a default search, and through one round of its moves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dapgc.limits import MAX_PROGRAM_LENGTH
from dapgc.model.graph import Graph
from dapgc.search.control import Control, Outcome
from dapgc.search.kernel.rows import Rows
from dapgc.search.loss.costs import Costs
from dapgc.search.loss.soft_routing import Routing, route
from dapgc.search.scales import Scales
from dapgc.search.soft_graph import SoftGraph
from dapgc.search.tuning import Tuning

_LEAST_WORK_FOR_THREADS = 150_000


@dataclass(frozen=True)
class Problem:
    """`measure` gives a graph's exact bytes, and `max_instructions` limits any one path."""

    scales: Scales
    classes: int
    measure: Callable[[Graph], int]
    max_bytes: int | None
    max_instructions: int | None
    control: Control
    tuning: Tuning


@dataclass(frozen=True)
class MoveContext(Problem):
    rows: Rows
    costs: Costs
    convexity: float

    def route(self, graph: SoftGraph) -> Routing:
        return route(graph, self.rows, self.convexity, self.control)

    def map(self, job: Callable[..., Outcome], items: Sequence, rng: np.random.Generator) -> list[Outcome]:
        """Each job gets its own generator. Small ones run in Python, where threads would only wait."""
        heavy = len(self.rows) * len(self.rows.codes) ** 0.5 > _LEAST_WORK_FOR_THREADS
        return self.control.map(job, items, rng.spawn(len(items)), alone=not heavy)

    def most_steps(self, spent_elsewhere: int) -> int:
        """Under a limit, no node takes so much that too few others fit to tell the classes apart."""
        if (limit := self.max_instructions) is None:
            return MAX_PROGRAM_LENGTH
        fair_share = max(1, int(limit // (self.classes - 1).bit_length() * self.tuning.path_share))
        return min(MAX_PROGRAM_LENGTH, min(fair_share, limit - spent_elsewhere) + 1)
