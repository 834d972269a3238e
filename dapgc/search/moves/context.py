"""What one round of moves works with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dapgc.limits import MAX_PROGRAM_LENGTH
from dapgc.search.control import Control, Item, Outcome
from dapgc.search.kernel.rows import Rows
from dapgc.search.loss.costs import Costs
from dapgc.search.loss.soft_routing import Routing, route
from dapgc.search.soft_graph import SoftGraph

_LEAST_WORK_FOR_THREADS = 150_000


@dataclass(frozen=True)
class MoveContext:
    """What one round of moves works with. `max_instructions` limits the instructions on a path."""

    rows: Rows
    costs: Costs
    convexity: float
    max_instructions: int | None
    control: Control

    def route(self, graph: SoftGraph) -> Routing:
        return route(graph, self.rows, self.convexity, self.control)

    def map(self, job: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Small fits spend their time in Python, where threads would only wait for each other."""
        heavy = len(self.rows) * len(self.rows.codes) ** 0.5 > _LEAST_WORK_FOR_THREADS
        return self.control.map(job, items, alone=not heavy)

    def most_steps(self, spent_elsewhere: int, classes: int) -> int:
        """Under a limit, no node takes so much that too few others fit to tell the classes apart."""
        if self.max_instructions is None:
            return MAX_PROGRAM_LENGTH
        fair_share = max(1, self.max_instructions // (classes - 1).bit_length() * 3 // 4)
        return min(MAX_PROGRAM_LENGTH, min(fair_share, self.max_instructions - spent_elsewhere) + 1)
