"""Giving a node a twin, so that each can fit its own side of a plain threshold, as in a model tree."""

import numpy as np
from msgspec.structs import replace

from dapgc.search.fit.newton import NodeFit, improve
from dapgc.search.kernel.accumulate import ADD, FEATURE
from dapgc.search.loss.node_losses import CURVATURE, SLOPE, Indices
from dapgc.search.moves.wiring import is_within
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, SoftNode, tidy


def specialise(graph: SoftGraph, context: MoveContext, tries: int, rng: np.random.Generator) -> SoftGraph:
    """Of `tries` busy nodes, split those whose two sides would save enough by weights of their own."""
    routing = context.route(graph)
    keys = (routing.traffic[1::2] + routing.traffic[2::2]) / rng.exponential(size=len(graph.nodes))
    positions = [position for position in np.argsort(-keys)[:tries].tolist() if keys[position]]

    def job(position: int) -> SoftNode | None:
        node = graph.nodes[position]
        losses = context.losses(routing, [(2 * position + 1, 2 * position + 2, node.below, node.above)])
        (fit,) = improve([node], losses, context, [0], [0], turns=0, by_row=True)
        return _best_switch(fit, losses.rows[losses.span(0)], context)

    nodes = list(graph.nodes)
    for position, switch in zip(positions, context.control.map(job, positions), strict=True):
        if switch:
            first = graph.leaves + len(nodes)
            nodes += [nodes[position]] * 2
            nodes[position] = replace(switch, below=first, above=first + 1)
    split = tidy(graph.classes, graph.root, nodes, graph.teams)
    return split if is_within(split, context.max_instructions) else graph


def _best_switch(fit: NodeFit, rows: Indices, context: MoveContext) -> SoftNode | None:
    """By a score test for each feature: how far the node's gradient on one side of its mean is from 0."""
    tuning, step = context.tuning, 1 + len(rows) // context.tuning.twin_rows
    slopes, curvatures = fit.derivatives[SLOPE, ::step], fit.derivatives[CURVATURE, ::step]
    if not (mass := float(curvatures.sum())):
        return None
    values = context.rows.by_row[rows[::step]].astype(np.float32)
    means, features = curvatures @ values / mass, fit.node.steps[:, FEATURE]
    design = np.column_stack([values[:, features] - means[features], np.full(len(values), 100, np.float32)])
    hessian = (design.T * curvatures @ design).astype(float)
    hessian += np.diag(1e-3 * hessian.diagonal() + mass)
    design *= slopes[:, None]
    np.greater(values, means, out=values)
    shares = curvatures @ values / mass
    gradients = values.T @ design - np.outer(shares, design.sum(axis=0))
    savings = (
        step
        * (gradients.T * np.linalg.solve(hessian, gradients.T)).sum(axis=0)
        / (2 * shares * (1 - shares) + 0.1)
    )
    feature = int(savings.argmax())
    top = float(context.scales.tops[feature])
    threshold = top / 2 if context.scales.one_hot[feature] else float(means[feature])
    switch = SoftNode(np.array([[ADD, feature, 1]], np.int32), threshold, tuning.switch_sharpness / top, 0, 0)
    return (
        switch
        if savings[feature] > tuning.twin_share_of_cost * (fit.saving - fit.profit + context.costs.of(switch))
        else None
    )
