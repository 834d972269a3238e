"""Rewiring the edges of a graph, and pruning it."""

from collections import defaultdict

import numpy as np

from dapgc.search.loss.edge_gains import edge_gains
from dapgc.search.moves.wiring import Wiring
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph


def rewire(graph: SoftGraph, context: MoveContext) -> SoftGraph:
    """Point edges at better vertices, and route round nodes that do not pay for their bytes."""
    table = edge_gains(graph, context.route(graph), context.control, context.tuning)
    wiring = Wiring(graph, context.max_instructions)
    savings = np.where(wiring.acyclic(), table.helps - table.hurts, -np.inf)
    least = context.tuning.least_rewiring_bytes * context.costs.price
    proposals = [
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
            redirections = dict(zip(entering[vertex], bypasses.argmax(axis=1).tolist(), strict=True))
            proposals.append((profit, redirections))

    # Each proposal assumes that nothing else moves, so neighbours take turns.
    changed: set[int | None] = set()
    relied_on: set[int | None] = set()
    for _, redirections in sorted(proposals, key=lambda proposal: -proposal[0]):
        changes = {each for edge in redirections for each in (wiring.source(edge), wiring.targets[edge])}
        changes -= set(range(graph.classes))
        needs = set(redirections.values())
        if not (changes & (changed | relied_on) or needs & changed) and wiring.redirect(redirections):
            changed |= changes
            relied_on |= needs
    return wiring.graph()
