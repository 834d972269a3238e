"""Bypassing nodes that decide nothing."""

from msgspec.structs import replace

from dapgc.search.kernel.accumulate import extremes
from dapgc.search.kernel.rows import Rows
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, hard_routing, tidy


def without_idle_nodes(graph: SoftGraph, real: Rows, context: MoveContext) -> SoftGraph:
    """A way that hardly any real row takes stays only if many come near it, as they do for a rare class."""
    tuning, taken = context.tuning, [len(way.rows) for way in hard_routing(graph, real)]
    # A teacher's rows can hold up a way of their own. Real labels are believed, however few.
    fewest = tuning.fewest_taught_rows if context.rows.doubts.any() else 1
    if min(taken[: 2 * len(graph.nodes) + 1]) >= fewest:
        return graph
    near = context.route(graph, astray=True).traffic * len(real) >= tuning.fewest_near_rows
    nodes = list(graph.nodes)
    for position, node in enumerate(graph.nodes):
        low, high = extremes(node.steps, context.scales.tops)
        edge = 2 * position + 1 + (taken[2 * position + 2] < taken[2 * position + 1])
        if not low < node.cut <= high or not (taken[edge] >= fewest or near[edge]):
            busier = node.above if edge % 2 else node.below
            nodes[position] = replace(node, below=busier, above=busier)
    return tidy(graph.classes, graph.root, nodes, graph.teams)
