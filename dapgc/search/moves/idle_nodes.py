"""Dropping the nodes and bids that decide nothing."""

from collections import Counter

from msgspec.structs import replace

from dapgc.search.kernel.accumulate import extremes
from dapgc.search.kernel.rows import Rows
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, hard_routing, tidy


def without_idle_nodes(graph: SoftGraph, real: Rows, context: MoveContext) -> SoftGraph:
    """A way that hardly any real row takes stays only for a rare class, whose scores its margin gives."""
    ways, won = hard_routing(graph, real), Counter[int]()
    # Real labels are believed, however few.
    fewest = context.tuning.fewest_taught_rows if context.rows.doubts.any() else 1
    for way in ways:
        won[way.target] = max(won[way.target], len(way.winning))
    idle = [
        len(way.winning) < fewest and (way.target >= graph.classes or won[way.target] >= fewest)
        for way in ways
    ]
    nodes = list(graph.nodes)
    for position, node in enumerate(graph.nodes):
        (low, high), edge = extremes(node.steps, context.scales.tops), 2 * position + 1
        quieter = edge + (len(ways[edge + 1].rows) < len(ways[edge].rows))
        if idle[quieter] or not low < node.cut <= high:
            busier = node.above if quieter == edge else node.below
            nodes[position] = replace(node, below=busier, above=busier)
    by_bid = iter(idle[1 + 2 * len(nodes) :])
    teams = [tuple(bid for bid in team if not next(by_bid)) or team for team in graph.teams]
    return tidy(graph.classes, graph.root, nodes, teams)
