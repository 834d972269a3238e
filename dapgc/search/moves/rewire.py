"""Rewiring the edges of a graph, and pruning it."""

from collections import defaultdict

import numpy as np

from dapgc.search.loss.edge_gains import edge_gains
from dapgc.search.moves.context import MoveContext
from dapgc.search.moves.wiring import Wiring
from dapgc.search.soft_graph import SoftGraph

_LEAST_BYTES_WORTH_OF_REWIRING = 0.3


def rewire(graph: SoftGraph, context: MoveContext) -> SoftGraph:
    """Point edges at better vertices, and route round nodes that do not pay for their bytes."""
    routing = context.route(graph)
    table = edge_gains(graph, routing, context.control)
    wiring = Wiring(graph, context.max_instructions)
    savings = np.where(wiring.acyclic(), table.helps - table.hurts, -np.inf)
    least = _LEAST_BYTES_WORTH_OF_REWIRING * context.costs.price
    offers = [
        (savings[edge, vertex], {edge: vertex})
        for edge, vertex in enumerate(savings.argmax(axis=1).tolist())
        if savings[edge, vertex] > least
    ]
    entering = defaultdict(list)
    for edge, target in enumerate(wiring.targets):
        entering[target].append(edge)
    for vertex, node in enumerate(graph.nodes, graph.classes):
        bypasses = np.where(wiring.leads_to[:, vertex], -np.inf, savings[entering[vertex]])
        profit = bypasses.max(axis=1).sum() + context.costs.of(node)
        if profit > 0:
            offers.append(
                (profit, dict(zip(entering[vertex], bypasses.argmax(axis=1).tolist(), strict=True)))
            )

    # Each offer assumes that nothing else moves, so neighbours take turns.
    changed: set[int | None] = set()
    relied_on: set[int | None] = set()
    for _, redirections in sorted(offers, key=lambda offer: -offer[0]):
        changes = {each for edge in redirections for each in (wiring.source(edge), wiring.targets[edge])}
        changes -= set(range(graph.classes))
        needs = set(redirections.values())
        if not (changes & (changed | relied_on) or needs & changed) and wiring.redirect(redirections):
            changed |= changes
            relied_on |= needs
    return wiring.graph()
