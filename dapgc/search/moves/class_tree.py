"""A first graph for many classes: a tree that halves them, so that paths start short."""

import numpy as np
from numpy.typing import NDArray

from dapgc.search.loss.node_gradients import NodeLoss
from dapgc.search.moves.grow import fit_linear
from dapgc.search.moves.wiring import is_within
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, SoftNode, tidy


def class_tree(start: SoftGraph, context: MoveContext, rng: np.random.Generator) -> SoftGraph:
    """One leaf for each class, with alike classes close together, or `start` if that is too deep."""
    rows, classes = context.rows, start.classes
    totals = np.bincount(rows.classes, rows.weights, classes)
    present = np.flatnonzero(totals)
    means = np.zeros((classes, len(rows.codes)))
    for label in present:
        means[label] = rows.by_row[: len(rows)][rows.classes == label].mean(axis=0) / context.scales.tops
    nodes: list[SoftNode] = []

    def build(labels: NDArray[np.intp]) -> int:
        if len(labels) == 1:
            return int(labels[0])
        context.control.check()
        low, high = _halve(labels, means[labels], context.tuning.class_tree_evenness)
        below, above = build(low), build(high)
        members = np.flatnonzero(np.isin(rows.classes, labels)).astype(np.uint32)
        gains = np.where(np.isin(rows.classes, high), rows.weights, -rows.weights)[members]
        loss = NodeLoss(members, gains, ((1 + context.convexity) ** np.sign(gains)).astype(np.float32))
        node = fit_linear(below, above, loss, context, context.most_steps(0), rng).node
        if not len(node.steps):
            return below if totals[low].sum() >= totals[high].sum() else above
        nodes.append(node)
        return classes + len(nodes) - 1

    graph = tidy(classes, build(present), nodes)
    return graph if is_within(graph, context.max_instructions) else start


def _halve(labels: NDArray[np.intp], means: NDArray, evenness: float) -> tuple[NDArray, NDArray]:
    """Cut along the means' main axis, at the widest gap near the middle."""
    centred = means - means.mean(axis=0)
    positions = np.linalg.eigh(centred @ centred.T)[1][:, -1]
    order = positions.argsort(kind="stable")
    sizes = np.arange(1, len(labels))
    cut = 1 + int((np.diff(positions[order]) * (sizes * sizes[::-1]) ** evenness).argmax())
    return labels[order[:cut]], labels[order[cut:]]
