"""What stays fixed through a default search, and through one round of its moves."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dapgc.limits import MAX_PROGRAM_LENGTH
from dapgc.model.graph import Graph
from dapgc.search.control import Control, Outcome
from dapgc.search.kernel.rows import RowsByClass
from dapgc.search.loss.costs import Costs
from dapgc.search.loss.edge_gains import EdgeGains, edge_gains
from dapgc.search.loss.node_losses import NodeLosses
from dapgc.search.loss.soft_routing import Routing, route
from dapgc.search.scales import Scales
from dapgc.search.soft_graph import SoftGraph
from dapgc.search.tuning import Tuning

# Rows times nodes, below which a thread would only wait.
_CELLS_PER_JOB = 15_000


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
    max_mean_instructions: int | None = field(default=None, kw_only=True)

    def size_charge(self, size: float) -> float:
        """What so many bytes add to the logarithm of a graph's loss. Under a limit they are nearly free."""
        tuning = self.tuning
        charge = tuning.charge_per_doubling * math.log2(size + tuning.free_bytes)
        return charge * (tuning.charge_share_under_a_limit if self.max_bytes else 1)

    def time_charge(self, steps: float) -> float:
        """The like for the steps that a row runs on average."""
        return self.tuning.time_charge_per_doubling * math.log2(steps + self.tuning.free_steps)


@dataclass(frozen=True)
class MoveContext(Problem):
    """`time_price` is the loss that a row of weight 1 pays for a step."""

    rows: RowsByClass
    costs: Costs
    convexity: float
    time_price: float = 0.0

    def route(self, graph: SoftGraph, all_flows: bool = False) -> Routing:
        return route(graph, self.rows, self.control, all_flows, self.tuning.hardness)

    def losses(self, routing: Routing, sites: list[tuple[int, int, int, int]]) -> NodeLosses:
        return NodeLosses.of(
            routing, sites, self.rows, self.convexity, self.time_price, self.tuning, self.control
        )

    def edge_gains(self, graph: SoftGraph, routing: Routing, rows_per_edge: int) -> EdgeGains:
        return edge_gains(
            graph, routing, self.rows, self.convexity, self.tuning.least_flow, rows_per_edge, self.control
        )

    def time_savings(self, routing: Routing) -> NDArray[np.float64]:
        """By (edge, vertex): the price of the time that leading there would save."""
        onward = routing.onward_steps(self.tuning.steps_per_vertex)
        prices = self.time_price * self.rows.mass * routing.traffic
        return prices[:, None] * (onward[routing.graph.edge_targets][:, None] - onward)

    def by_node(self, job: Callable[[slice], list[Outcome]], count: int, passes: int = 1) -> list[Outcome]:
        """The outcomes for `count` nodes, from jobs that each take some and make `passes` over their rows."""
        spans = self.control.spans(count, len(self.rows) * count * passes / _CELLS_PER_JOB)
        return [each for some in self.control.map(job, [slice(*span) for span in spans]) for each in some]

    def most_steps(self, spent_elsewhere: int) -> int:
        """Under a limit, no node takes so much that too few others fit to tell the classes apart."""
        if (limit := self.max_instructions) is None:
            return MAX_PROGRAM_LENGTH
        fair_share = max(1, int(limit // (self.classes - 1).bit_length() * self.tuning.path_share))
        return min(MAX_PROGRAM_LENGTH, min(fair_share, limit - spent_elsewhere) + 1)
