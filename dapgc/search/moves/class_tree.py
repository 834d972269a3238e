"""A first graph for many classes: a tree that halves them, so that paths start short."""

import numpy as np
from numpy.typing import NDArray

from dapgc.search.fit.newton import improve
from dapgc.search.kernel.accumulate import NO_STEPS
from dapgc.search.loss.node_losses import NodeLosses
from dapgc.search.moves.wiring import is_within
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, SoftNode, tidy


def class_tree(start: SoftGraph, context: MoveContext, rng: np.random.Generator) -> SoftGraph:
    """One leaf for each class, with alike classes close together, or `start` if that is too deep."""
    rows, classes = context.rows, start.classes
    totals = np.bincount(rows.classes, rows.weights, classes)
    present = np.flatnonzero(totals)
    means = np.zeros((classes, len(rows.codes)))
    ends = rows.classes.searchsorted(np.arange(classes + 1))
    for label in present:
        own = slice(*ends[label : label + 2])
        means[label] = rows.weights[own] @ rows.by_row[own] / totals[label] / context.scales.tops
    nodes: list[SoftNode] = []

    def build(labels: NDArray[np.intp]) -> int:
        if len(labels) == 1:
            return int(labels[0])
        context.control.check()
        low, high = _halve(labels, means[labels], context.tuning.class_tree_evenness)
        below, above = build(low), build(high)
        members = np.concatenate(
            [np.arange(*ends[label : label + 2], dtype=np.uint32) for label in np.sort(labels)]
        )
        sides = np.zeros(classes, np.float32)
        sides[high] = 1
        is_high = sides[rows.classes[members]]
        losses = NodeLosses.of_one(members, 1 - is_high, is_high, 0.0, rows, context.convexity)
        empty, seed = SoftNode(NO_STEPS, 0.0, 0.0, below, above), int(rng.integers(2**32))
        (fit,) = improve(
            [empty], losses, context, [context.most_steps(0)], [seed], context.tuning.class_tree_steps
        )
        node = fit.node
        if not len(node.steps):
            return below if totals[low].sum() >= totals[high].sum() else above
        nodes.append(node)
        return classes + len(nodes) - 1

    graph = tidy(classes, build(present), nodes)
    return graph if is_within(graph, context.max_instructions) else start


def _halve(labels: NDArray[np.intp], means: NDArray, evenness: float) -> tuple[NDArray, NDArray]:
    """Cut along the means' main axis, at the widest gap near the middle."""
    centred = means - means.mean(axis=0)
    positions = np.linalg.svd(centred, full_matrices=False)[0][:, 0]
    order = positions.argsort(kind="stable")
    sizes = np.arange(1, len(labels))
    cut = 1 + int(((np.diff(positions[order]) + 1e-9) * (sizes * sizes[::-1]) ** evenness).argmax())
    return labels[order[:cut]], labels[order[cut:]]
