"""The probabilities of many rows at once, in NumPy."""

import numpy as np
from numpy.typing import NDArray

from dapgc.lowering.probability import CERTAIN, MAX_GAP, odds, probability_parts
from dapgc.model.arrays import Routes
from dapgc.model.graph import Graph
from dapgc.model.scores import BASE_SHIFT

_ODDS = odds(np.arange(MAX_GAP + 1)).astype(np.uint32)


def parts_of_scores(scores: NDArray[np.int32], labels: NDArray) -> NDArray[np.uint32]:
    """`graded_parts` by class and row."""
    own = labels, np.arange(len(labels))
    weights = _ODDS.take(scores.max(axis=0) - scores >> BASE_SHIFT, mode="clip")
    weights[own] = CERTAIN
    parts = 1 + (weights * ((CERTAIN - len(scores) - 1 << 16) // weights.sum(axis=0, dtype=np.uint32)) >> 16)
    parts[own] += CERTAIN - parts.sum(axis=0, dtype=np.uint32)
    return parts


def parts_of_routes(graph: Graph, routes: Routes, classes: int) -> NDArray[np.uint32]:
    """By row and class, for routes through a lowered graph."""
    if graph.graded:
        return parts_of_scores(routes.class_scores(graph, classes), routes.classes).T
    by_leaf = np.array([probability_parts(leaf) for leaf in routes.leaves], np.uint32)
    return by_leaf.reshape(-1, classes)[routes.leaf_of_row]
