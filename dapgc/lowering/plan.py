"""What every back end prints: the values that a row needs, and the simplified nodes, both in order."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from dapgc.lowering.passes import Destination, Exit, KeptNode, KeptTeam, simplify
from dapgc.lowering.step_runs import Runs, as_program, features_read
from dapgc.model import Model
from dapgc.model.features import Feature
from dapgc.model.graph import Grading, Graph, Leaf, Node, Successor, Team
from dapgc.model.interpreter import Trace


class PlanValue(NamedTuple):
    """A code that nodes read, and the mean number of times that a row does."""

    feature: Feature
    reads: float


class Edge(NamedTuple):
    """Leads to the vertex or the leaf with the index `to`."""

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
    share_above: float
    gradings: tuple[Grading, ...]


class PlanBid(NamedTuple):
    """`runs` has no run or one, of terms alone. `leaf` is the number of the leaf that it wins for."""

    runs: Runs
    offset: int
    leaf: int
    grading: Grading


class PlanTeam(NamedTuple):
    """`place`, `name` and `reach` are as for a node."""

    place: int
    name: str
    bids: tuple[PlanBid, ...]
    reach: float


@dataclass(frozen=True)
class Plan:
    """`graph` is an ordinary graph over the model's features. `decisions` and `bidding` hold it as runs.

    Vertex `i` was vertex `origin[i]` of the model, and has its gradings. A leaf that stands for several has
    the sum of their counts.
    """

    model: Model
    graph: Graph
    origin: tuple[int, ...] = ()
    decisions: tuple[KeptNode, ...] = ()
    bidding: tuple[KeptTeam, ...] = ()

    @cached_property
    def leaves(self) -> list[Leaf]:
        """In the order of their edges."""
        return list(self.graph.leaves())

    @cached_property
    def vertices(self) -> list[PlanNode | PlanTeam]:
        vertices: list[PlanNode | PlanTeam] = []
        leaf_numbers = count()
        reach = [float(place == 0) for place in range(len(self.origin))]
        for place, node in enumerate(self.graph.nodes):
            edges = []
            shares = [(rows + 1) / (sum(node.traffic) + 2) for rows in node.traffic]
            for successor, share in zip(node.successors, shares, strict=True):
                if isinstance(successor, int):
                    reach[successor] += reach[place] * share
                    edges.append(Edge(False, successor))
                else:
                    edges.append(Edge(True, next(leaf_numbers)))
            name, runs = f"node_{self.origin[place]}", self.decisions[place].runs
            below, above = edges
            vertices.append(
                PlanNode(
                    place, name, runs, node.threshold, below, above, reach[place], shares[1], node.gradings
                )
            )
        for place, (team, kept) in enumerate(zip(self.graph.teams, self.bidding, strict=True), len(vertices)):
            pairs = zip(kept.bids, team.gradings, strict=True)
            bids = tuple(PlanBid(bid.runs, bid.offset, next(leaf_numbers), grading) for bid, grading in pairs)
            vertices.append(PlanTeam(place, f"team_{self.origin[place]}", bids, reach[place]))
        return vertices

    @cached_property
    def nodes(self) -> list[PlanNode]:
        return [vertex for vertex in self.vertices if isinstance(vertex, PlanNode)]

    @cached_property
    def teams(self) -> list[PlanTeam]:
        return [vertex for vertex in self.vertices if isinstance(vertex, PlanTeam)]

    @cached_property
    def values(self) -> dict[int, PlanValue]:
        """By the index that runs know each by, ascending."""
        reads = dict.fromkeys(self.graph.used_features, 0.0)
        for vertex in self.vertices:
            for index in features_at(vertex):
                reads[index] += vertex.reach
        return {index: PlanValue(self.model.features[index], mean) for index, mean in reads.items()}

    @cached_property
    def used_slots(self) -> list[int]:
        return sorted({slot for value in self.values.values() for slot in value.feature.slots})

    def slots_read(self, *traces: Trace) -> list[int]:
        """The slots on these paths. A self-test need store no others."""
        places = {visit.node for trace in traces for visit in trace.visits} | {trace.team for trace in traces}
        read = (index for each in self.vertices if each.place in places for index in features_at(each))
        return sorted({slot for index in read for slot in self.values[index].feature.slots})


def features_at(vertex: PlanNode | PlanTeam) -> list[int]:
    """The feature of each of its steps."""
    if isinstance(vertex, PlanNode):
        return features_read(vertex.runs)
    return [index for bid in vertex.bids for index in features_read(bid.runs)]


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
        program, gradings = as_program(decision.runs), graph.nodes[decision.sources[-1]].gradings
        return Node(program, decision.threshold, below, above, (went_below, went_above), gradings)

    def team(kept: KeptTeam) -> Team:
        pairs = zip(graph.teams[kept.source - len(graph.nodes)].bids, kept.bids, strict=True)
        return Team(tuple(replace(bid, program=as_program(simple.runs)) for bid, simple in pairs))

    simplified = simplify(graph, model.features)
    if isinstance(simplified, Exit):
        return Plan(model, Graph(successor(simplified)))
    decisions, bidding = simplified
    origin = (*(decision.sources[-1] for decision in decisions), *(kept.source for kept in bidding))
    lowered = Graph(0, tuple(map(node, decisions)), tuple(map(team, bidding)), graph.graded)
    return Plan(model, lowered, origin, tuple(decisions), tuple(bidding))
