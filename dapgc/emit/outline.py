"""What back ends need to know about a plan: its nodes' names, its leaves, and how often it reads what."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from dapgc.lowering import Plan, lower
from dapgc.lowering.runs import Runs, features_read
from dapgc.model import Model
from dapgc.model.graph import Leaf, Successor


class Edge(NamedTuple):
    """Leads to the node or leaf `index`."""

    is_leaf: bool
    to: int


class OutlineNode(NamedTuple):
    """`place` is the node's index in the plan, and `name` has its index in the model."""

    place: int
    name: str
    runs: Runs
    threshold: int
    below: Edge
    above: Edge

    @property
    def jumps(self) -> list[Edge]:
        """The edges that do not lead to the very next node."""
        return [edge for edge in (self.below, self.above) if edge != (False, self.place + 1)]


@dataclass(frozen=True)
class Outline:
    """`leaves` are in the order of their edges. `reach` is the share of rows that visit each node, and
    `reads` the mean number of times that a row reads each feature."""

    model: Model
    plan: Plan
    nodes: list[OutlineNode]
    leaves: list[Leaf]
    reach: list[float]
    reads: dict[int, float]

    @property
    def used_slots(self) -> list[int]:
        return sorted({self.model.features[feature].slot for feature in self.reads})


def outline(model: Model) -> Outline:
    plan = lower(model)
    leaves = list(plan.graph.leaves())
    numbers = iter(range(len(leaves)))

    def edge(successor: Successor) -> Edge:
        return Edge(False, successor) if isinstance(successor, int) else Edge(True, next(numbers))

    nodes = [
        OutlineNode(
            place, f"node_{origin}", decision.runs, node.threshold, edge(node.below), edge(node.above)
        )
        for place, (origin, decision, node) in enumerate(
            zip(plan.origin, plan.decisions, plan.graph.nodes, strict=True)
        )
    ]
    reach = [float(place == 0) for place in range(len(nodes))]
    reads = dict.fromkeys(plan.graph.used_features, 0.0)
    for place, node in enumerate(plan.graph.nodes):
        for feature, count in Counter(features_read(nodes[place].runs)).items():
            reads[feature] += count * reach[place]
        for successor, rows in zip(node.successors, node.traffic, strict=True):
            if isinstance(successor, int):
                reach[successor] += reach[place] * (rows + 1) / (sum(node.traffic) + 2)
    return Outline(model, plan, nodes, leaves, reach, reads)
