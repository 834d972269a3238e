"""The simplified graph that every back end prints."""

from dataclasses import dataclass

from dapgc.lowering.passes import Decision, Exit, Target, simplify
from dapgc.lowering.runs import as_program
from dapgc.model import Model
from dapgc.model.graph import Graph, Leaf, Node, Successor


@dataclass(frozen=True)
class Plan:
    """`graph` is an ordinary graph over the model's features, and `decisions` holds its nodes as runs.

    Node `i` was node `origin[i]` of the model. A leaf that stands for several has the sum of their counts.
    """

    graph: Graph
    origin: tuple[int, ...]
    decisions: tuple[Decision, ...]


def lower(model: Model) -> Plan:
    graph = model.graph
    if isinstance(graph.root, Leaf):
        return Plan(graph, (), ())

    def successor(target: Target) -> Successor:
        if isinstance(target, int):
            return target
        leaves = (graph.nodes[node].successors[side] for node, side in sorted(target.edges))
        counts = zip(*(leaf.counts for leaf in leaves if isinstance(leaf, Leaf)), strict=True)
        return Leaf(target.label, tuple(map(sum, counts)))

    def node(decision: Decision) -> Node:
        below, above = map(successor, decision.targets)
        went_below, went_above = (
            sum(graph.nodes[i].traffic[side] for i in decision.sources) for side in (0, 1)
        )
        return Node(as_program(decision.runs), decision.threshold, below, above, (went_below, went_above))

    decisions = simplify(graph, model.features)
    if isinstance(decisions, Exit):
        return Plan(Graph(successor(decisions)), (), ())
    origin = tuple(decision.sources[-1] for decision in decisions)
    return Plan(Graph(0, tuple(map(node, decisions))), origin, tuple(decisions))
