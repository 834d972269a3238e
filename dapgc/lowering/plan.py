"""What every back end prints: the values that a row needs, and the simplified nodes, both in order."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

from dapgc.lowering.passes import Destination, Exit, KeptNode, simplify
from dapgc.lowering.step_runs import Runs, as_program, features_read
from dapgc.model import Model
from dapgc.model.features import Feature
from dapgc.model.graph import Graph, Leaf, Node, Successor
from dapgc.model.interpreter import Trace


class PlanValue(NamedTuple):
    """A code that nodes read, and the mean number of times that a row does."""

    feature: Feature
    reads: float


class Edge(NamedTuple):
    """Leads to the node or the leaf with the index `to`."""

    is_leaf: bool
    to: int


class PlanNode(NamedTuple):
    """`place` is its index here, `name` has its index in the model, and `reach` is its share of the rows."""

    place: int
    name: str
    runs: Runs
    threshold: int
    below: Edge
    above: Edge
    reach: float

    @property
    def jumps(self) -> list[Edge]:
        """The edges that do not lead to the very next node."""
        return [edge for edge in (self.below, self.above) if edge != (False, self.place + 1)]


@dataclass(frozen=True)
class Plan:
    """`graph` is an ordinary graph over the model's features, and `decisions` holds its nodes as runs.

    Node `i` was node `origin[i]` of the model. A leaf that stands for several has the sum of their counts.
    """

    model: Model
    graph: Graph
    origin: tuple[int, ...] = ()
    decisions: tuple[KeptNode, ...] = ()

    @cached_property
    def leaves(self) -> list[Leaf]:
        """In the order of their edges."""
        return list(self.graph.leaves())

    @cached_property
    def nodes(self) -> list[PlanNode]:
        nodes, leaf_numbers = [], count()
        reach = [float(place == 0) for place in range(len(self.origin))]
        for place, node in enumerate(self.graph.nodes):
            edges = []
            for successor, rows in zip(node.successors, node.traffic, strict=True):
                if isinstance(successor, int):
                    reach[successor] += reach[place] * (rows + 1) / (sum(node.traffic) + 2)
                    edges.append(Edge(False, successor))
                else:
                    edges.append(Edge(True, next(leaf_numbers)))
            name, runs = f"node_{self.origin[place]}", self.decisions[place].runs
            nodes.append(PlanNode(place, name, runs, node.threshold, edges[0], edges[1], reach[place]))
        return nodes

    @cached_property
    def values(self) -> dict[int, PlanValue]:
        """By the index that runs know each by, ascending."""
        reads = dict.fromkeys(self.graph.used_features, 0.0)
        for node in self.nodes:
            for index in features_read(node.runs):
                reads[index] += node.reach
        return {index: PlanValue(self.model.features[index], mean) for index, mean in reads.items()}

    @cached_property
    def used_slots(self) -> list[int]:
        return sorted({slot for value in self.values.values() for slot in value.feature.slots})

    def slots_read(self, *traces: Trace) -> list[int]:
        """The slots on these paths. A self-test need store no others."""
        nodes = (self.nodes[visit.node] for trace in traces for visit in trace.visits)
        features = (self.values[index].feature for node in nodes for index in features_read(node.runs))
        return sorted({slot for feature in features for slot in feature.slots})


def lower(model: Model) -> Plan:
    graph = model.graph
    if isinstance(graph.root, Leaf):
        return Plan(model, graph)

    def successor(target: Destination) -> Successor:
        if isinstance(target, int):
            return target
        leaves = (graph.nodes[node].successors[side] for node, side in sorted(target.edges))
        counts = zip(*(leaf.counts for leaf in leaves if isinstance(leaf, Leaf)), strict=True)
        return Leaf(target.label, tuple(map(sum, counts)))

    def node(decision: KeptNode) -> Node:
        below, above = map(successor, decision.targets)
        went_below, went_above = (
            sum(graph.nodes[i].traffic[side] for i in decision.sources) for side in (0, 1)
        )
        return Node(as_program(decision.runs), decision.threshold, below, above, (went_below, went_above))

    decisions = simplify(graph, model.features)
    if isinstance(decisions, Exit):
        return Plan(model, Graph(successor(decisions)))
    origin = tuple(decision.sources[-1] for decision in decisions)
    return Plan(model, Graph(0, tuple(map(node, decisions))), origin, tuple(decisions))
