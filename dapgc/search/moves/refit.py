"""Refitting the nodes of a graph."""

import numpy as np

from dapgc.search.fit.newton import assess, improve
from dapgc.search.loss.node_gradients import node_loss
from dapgc.search.moves.wiring import Wiring, path_lengths
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, SoftNode


def refit(graph: SoftGraph, context: MoveContext, rng: np.random.Generator) -> SoftGraph:
    """A Newton step for every node. A batch moves together, and then rows are routed afresh."""
    order, batches = rng.permutation(len(graph.nodes)).tolist(), context.tuning.refit_batches
    for batch in range(min(batches, len(order))):
        graph = _refit_together(graph, sorted(order[batch::batches]), context, rng)
    return graph


def _refit_together(
    graph: SoftGraph, positions: list[int], context: MoveContext, rng: np.random.Generator
) -> SoftGraph:
    routing = context.route(graph)
    before, onward = path_lengths(graph)

    def job(position: int, own_rng: np.random.Generator) -> SoftNode:
        node, edge = graph.nodes[position], 2 * position + 1
        loss = node_loss(routing, edge, edge + 1, node.below, node.above, context.tuning)
        elsewhere = before[edge] + onward[graph.classes + position] - 2 * node.instructions
        return improve(
            assess(node, loss, context), loss, context, context.most_steps(elsewhere), own_rng
        ).node

    wiring = Wiring(graph, context.max_instructions)
    for position, node in zip(positions, context.map(job, positions, rng), strict=True):
        wiring.exchange(position, node)
    return SoftGraph(graph.classes, graph.root, tuple(wiring.nodes))
