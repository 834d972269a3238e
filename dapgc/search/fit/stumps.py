"""The best threshold on a single feature, as a decision tree would find it, and the best range of one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import float32, int64, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.model.ops import MAX_CODE
from dapgc.search.fit.newton import NodeFit, improve
from dapgc.search.kernel.accumulate import ADD, MINUS, Codes
from dapgc.search.kernel.rows import Floats
from dapgc.search.kernel.simd import LANES, absolute, count_positive, counting_from, load, pack, splat, store
from dapgc.search.loss.node_losses import GAIN, Indices, NodeLosses
from dapgc.search.loss.soft_routing import Integers
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftNode


class RangeTest(NamedTuple):
    """Two nodes that send one range of a feature above. Neither need pay alone."""

    nodes: tuple[SoftNode, SoftNode]
    profit: float


def stumps(
    empty: Sequence[SoftNode], losses: NodeLosses, context: MoveContext
) -> tuple[list[NodeFit], list[RangeTest]]:
    """For each loss, its best split at the best of several sharpnesses, and its best range."""
    tuning, tops = context.tuning, context.scales.tops
    # With a power of two for each feature, their commonest codes would all share a few places in the cache.
    histogram = context.control.scratch("histogram", (len(tops), MAX_CODE + 1 + LANES), np.float32)
    splits, affected = np.empty((len(empty), 7), np.int64), (losses.starts, losses.rows, losses.terms)
    _split(
        context.rows.by_row,
        *affected,
        tuning.stump_rows,
        histogram,
        np.empty(histogram.shape[1], np.int16),
        splits,
    )

    def at(softness: float) -> list[NodeFit]:
        nodes = []
        for node, (sign, feature, code, following) in zip(empty, splits[:, :4].tolist(), strict=True):
            steps = np.array([[ADD if sign > 0 else MINUS, feature, 1]], np.int32)
            sharpness = 1 / max((following - code) * tuning.gap_softness, softness * float(tops[feature]))
            nodes.append(SoftNode(steps, sign * (code + following) / 2, sharpness, node.below, node.above))
        return improve(nodes, losses, context, [1] * len(nodes), [0] * len(nodes), turns=0)

    trials = zip(*map(at, tuning.stump_softnesses), strict=True)

    def range_test(site: int, feature: int, low: int, high: int) -> RangeTest:
        node, steps = empty[site], np.array([[ADD, feature, 1]], np.int32)
        sharpness = 1 / (tuning.range_softness * float(tops[feature]))
        nodes = (
            SoftNode(steps, low / 2, sharpness, node.below, -1),
            SoftNode(steps, high / 2, sharpness, node.above, node.below),
        )
        codes = context.rows.codes[feature].take(losses.rows[losses.span(site)])
        saving = float(losses.gains(site) @ ((low / 2 < codes) & (codes < high / 2)))
        return RangeTest(
            nodes, saving - sum(context.costs.of(each, losses.step_prices[site]) for each in nodes)
        )

    ranges = [range_test(site, *found) for site, found in enumerate(splits[:, 4:].tolist())]
    return [max(fits, key=lambda fit: fit.profit) for fits in trials], ranges


@jit()
def _split(
    by_row: Codes,
    starts: Integers,
    rows: Indices,
    terms: Floats,
    most: int,
    histogram: Floats,
    codes: NDArray[np.int16],
    splits: Integers,
) -> None:
    """A split is a direction, a feature and the codes on either side, from about `most` rows of each kind.

    After it comes a range: a feature, and twice the threshold at each end.
    """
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
        best = best_run = float32(-np.inf)
        splits[site, 0], splits[site, 1], splits[site, 2], splits[site, 3] = 1, 0, 0, 1
        splits[site, 4] = splits[site, 5] = splits[site, 6] = 0
        for feature in range(histogram.shape[0]):
            up_to, last, run, low, filled = float32(0), -1, float32(0), 0, 0
            for first in range(0, MAX_CODE + 1, LANES):
                sizes = absolute(load(histogram, (feature, first)))
                store(codes, filled, pack(counting_from(first), sizes))
                filled += count_positive(sizes)
            for index in range(filled):
                code = int(int64(codes[index]))
                saving = whole - up_to if whole - up_to > up_to else up_to
                if saving > best and last >= 0:
                    best, splits[site, 0] = saving, 1 if saving > up_to else -1
                    splits[site, 1], splits[site, 2], splits[site, 3] = feature, last, code
                if run > best_run and low:
                    best_run, splits[site, 4], splits[site, 5], splits[site, 6] = (
                        run,
                        feature,
                        low,
                        last + code,
                    )
                # Kadane's algorithm. A run from the first code is a split, so its `low` is 0.
                low, run = (low, run) if run > 0 else (last + code if last >= 0 else 0, float32(0))
                run += histogram[feature, uint64(code)]
                up_to, last = up_to + histogram[feature, uint64(code)], code
