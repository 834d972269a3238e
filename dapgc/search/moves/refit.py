"""Refitting the nodes of a graph."""

import numpy as np

from dapgc.search.fit.newton import assess, improve
from dapgc.search.loss.node_gradients import node_loss
from dapgc.search.moves.context import MoveContext
from dapgc.search.moves.wiring import path_lengths
from dapgc.search.soft_graph import SoftGraph, SoftNode

_REFIT_BATCHES = 3


def refit(graph: SoftGraph, context: MoveContext, rng: np.random.Generator) -> SoftGraph:
    """A Newton step for every node. A batch moves together, and then rows are routed afresh."""
    order = rng.permutation(len(graph.nodes)).tolist()
    for batch in range(min(_REFIT_BATCHES, len(order))):
        graph = _refit_together(graph, sorted(order[batch::_REFIT_BATCHES]), context, rng)
    return graph


def _refit_together(
    graph: SoftGraph, positions: list[int], context: MoveContext, rng: np.random.Generator
) -> SoftGraph:
    routing = context.route(graph)
    before, onward = path_lengths(graph)

    def job(task: tuple[int, np.random.Generator]) -> SoftNode:
        position, own_rng = task
        node, edge = graph.nodes[position], 2 * position + 1
        loss = node_loss(routing, edge, edge + 1, node.below, node.above)
        elsewhere = before[edge] + onward[graph.classes + position] - 2 * node.instructions
        fit = assess(node, context.rows, loss, context.costs)
        most = context.most_steps(elsewhere, graph.classes)
        return improve(fit, context.rows, loss, context.costs, most, own_rng).node

    improved = context.map(job, list(zip(positions, rng.spawn(len(positions)), strict=True)))
    nodes = list(graph.nodes)
    for position, node in zip(positions, improved, strict=True):
        former, nodes[position] = nodes[position], node
        if context.max_instructions is not None and node.instructions > former.instructions:
            trial = SoftGraph(graph.classes, graph.root, tuple(nodes))
            if path_lengths(trial)[1][graph.root] > context.max_instructions:
                nodes[position] = former
    return SoftGraph(graph.classes, graph.root, tuple(nodes))
