"""Rewiring the edges of a graph, and pruning it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from dapgc.search.moves.wiring import Wiring
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph


class Rewired(NamedTuple):
    """With the worth of a byte in the last vertex to go, and the mean steps of a row beforehand."""

    graph: SoftGraph
    marginal: float
    steps: float


def rewire(graph: SoftGraph, context: MoveContext, excess: float = 0) -> Rewired:
    """Point edges at better vertices, and route round nodes and teams that do not pay for their bytes."""
    routing = context.route(graph, all_flows=True)
    table = context.edge_gains(graph, routing, context.tuning.rows_to_rewire)
    wiring = Wiring(graph, context.max_instructions)
    savings = np.where(wiring.acyclic(), table.helps - table.hurts + context.time_savings(routing), -np.inf)
    price = context.costs.prices.byte
    least = context.tuning.least_rewiring_bytes * price
    proposals = [
        (-savings[edge, vertex] / context.tuning.node_bytes, 0.0, {edge: vertex})
        for edge, vertex in enumerate(savings.argmax(axis=1).tolist())
        if savings[edge, vertex] > least
    ]
    entering = defaultdict(list)
    for edge, target in enumerate(wiring.targets):
        entering[target].append(edge)
    for vertex, programs in enumerate([*graph.teams, *zip(graph.nodes)], graph.classes):
        bypasses = np.where(wiring.leads_to[:, vertex], -np.inf, savings[entering[vertex]])
        size = sum(map(context.costs.bytes, programs))
        worth = (price * size - sum(map(context.costs.of, programs)) - bypasses.max(axis=1).sum()) / size
        if worth < price * (context.tuning.dearest_bypass if excess > 0 else 1):
            redirections = dict(zip(entering[vertex], bypasses.argmax(axis=1).tolist(), strict=True))
            proposals.append((float(worth), size, redirections))

    # Each proposal assumes that nothing else moves, so neighbours take turns.
    changed: set[int | None] = set()
    relied_on: set[int | None] = set()
    marginal = 0.0
    for worth, size, redirections in sorted(proposals, key=lambda proposal: proposal[0]):
        if excess <= 0 and worth > price:
            break
        changes = {each for edge in redirections for each in (wiring.source(edge), wiring.targets[edge])}
        changes -= set(range(graph.classes))
        needs = set(redirections.values())
        if not (changes & (changed | relied_on) or needs & changed) and wiring.redirect(redirections):
            changed |= changes
            relied_on |= needs
            excess, marginal = excess - size, worth
    marginal = marginal if excess <= 0 else price * context.tuning.dearest_bypass
    return Rewired(wiring.graph(), marginal, float(routing.onward_steps(0)[graph.root]))
