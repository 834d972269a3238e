"""The best threshold on a single feature, as a decision tree would find it."""

from collections.abc import Sequence

import numpy as np
from numba import float32, uint64

from dapgc.jit import jit
from dapgc.model.ops import MAX_CODE
from dapgc.search.fit.newton import NodeFit, improve
from dapgc.search.kernel.accumulate import ADD, MINUS, Codes
from dapgc.search.kernel.rows import Floats
from dapgc.search.kernel.simd import LANES, splat, store
from dapgc.search.loss.node_losses import GAIN, Indices, NodeLosses
from dapgc.search.loss.soft_routing import Integers
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftNode


def stumps(empty: Sequence[SoftNode], losses: NodeLosses, context: MoveContext) -> list[NodeFit]:
    """For each loss, its best split at the best of several sharpnesses."""
    tuning, tops = context.tuning, context.scales.tops
    splits, histogram = np.empty((len(empty), 4), np.int64), np.empty((len(tops), MAX_CODE + 1), np.float32)
    _split(
        context.rows.by_row, losses.starts, losses.rows, losses.terms, tuning.stump_rows, histogram, splits
    )

    def at(softness: float) -> list[NodeFit]:
        nodes = []
        for node, (sign, feature, code, following) in zip(empty, splits.tolist(), strict=True):
            steps = np.array([[ADD if sign > 0 else MINUS, feature, 1]], np.int32)
            sharpness = 1 / max((following - code) * tuning.gap_softness, softness * float(tops[feature]))
            nodes.append(SoftNode(steps, sign * (code + following) / 2, sharpness, node.below, node.above))
        return improve(nodes, losses, context, [1] * len(nodes), [0] * len(nodes), turns=0)

    trials = zip(*map(at, tuning.stump_softnesses), strict=True)
    return [max(fits, key=lambda fit: fit.profit) for fits in trials]


@jit()
def _split(
    by_row: Codes,
    starts: Integers,
    rows: Indices,
    terms: Floats,
    most: int,
    histogram: Floats,
    splits: Integers,
) -> None:
    """A split is a direction, a feature and the codes on either side, from about `most` rows of each kind."""
    for site in range(splits.shape[0]):
        for feature in range(histogram.shape[0]):
            for first in range(0, MAX_CODE + 1, LANES):
                store(histogram, (feature, first), splat(float32(0)))
        helped, whole = 0, float32(0)
        for at in range(starts[site], starts[site + 1]):
            helped += terms[GAIN, at] > 0
        for side in range(2):
            step, due = 1 + (helped if side else starts[site + 1] - starts[site] - helped) // most, 0
            for at in range(starts[site], starts[site + 1]):
                due += (terms[GAIN, at] > 0) == side
                if due == step:
                    row, gain, due = rows[at], terms[GAIN, at] * float32(step), 0
                    whole += gain
                    for feature in range(histogram.shape[0]):
                        histogram[feature, by_row[row, feature]] += gain
        best = float32(-np.inf)
        splits[site, 0], splits[site, 1], splits[site, 2], splits[site, 3] = 1, 0, 0, 1
        for feature in range(histogram.shape[0]):
            up_to, last = float32(0), -1
            for code in range(MAX_CODE + 1):
                if histogram[feature, uint64(code)]:
                    saving = whole - up_to if whole - up_to > up_to else up_to
                    if saving > best and last >= 0:
                        best, splits[site, 0] = saving, 1 if saving > up_to else -1
                        splits[site, 1], splits[site, 2], splits[site, 3] = feature, last, code
                    up_to, last = up_to + histogram[feature, uint64(code)], code
