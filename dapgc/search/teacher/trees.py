"""Boosted trees with a score for every class in each leaf, as a member of a teacher."""

import math
from collections.abc import Iterator

import numpy as np
from numba import float32, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.model.ops import MAX_CODE
from dapgc.search.kernel.accumulate import Codes, aligned_zeros, pad
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.kernel.simd import LANES, exp, largest, load, maximum, splat, store, total, where_positive
from dapgc.search.loss.soft_routing import Integers
from dapgc.search.problem import Problem

_TREES_PER_SLICE = 15
# The logit of a lane that has no class.
_ABSENT = -50
_ROWS_TO_BIN_BY = 4000


class Trees:
    """Reads one number for each column, since one-hot codes would multiply the work."""

    def __init__(self, problem: Problem) -> None:
        self._scales, self._classes, self._tuning = problem.scales, problem.classes, problem.tuning

    @staticmethod
    def suit(problem: Problem) -> bool:
        return (
            problem.classes <= LANES and problem.scales.column_count <= problem.tuning.most_columns_for_trees
        )

    def train(self, rows: Rows, rng: np.random.Generator) -> Iterator[None]:
        tuning, rows = self._tuning, rows.thin(self._tuning.most_tree_rows, rng)
        order = rng.permutation(len(rows))
        by_row, classes, weights = rows.by_row[order], rows.classes[order], rows.weights[order]
        self._set_factors(by_row, classes)
        bins, cuts = self._binned(self._columns(by_row))
        count, columns = tuning.boosting_rounds, bins.shape[1]
        size = 2 ** int(np.clip(np.log2(len(rows) / tuning.rows_per_tree_leaf), *tuning.tree_depths))
        width = min(LANES, math.ceil(tuning.tree_column_share * columns))
        rate = min(tuning.most_boosting_rate, tuning.boosting_rate_per_root_row * len(rows) ** 0.5)
        # A tree splits for one class, so with many each must do more.
        rate *= (self._classes / 2) ** 0.75
        settings = round(tuning.tree_row_share * len(rows)), rate, tuning.tree_ridge

        totals = np.bincount(classes, weights, self._classes) + 0.5
        self._prior = np.full(LANES, _ABSENT, np.float32)
        self._prior[: self._classes] = np.log(totals / totals.max())
        self._leaves = aligned_zeros((count, size, LANES), np.float32)
        splits = np.zeros((count, size, 2), np.int64)
        scores = aligned_zeros((len(rows), LANES), np.float32)
        scores[:] = self._prior
        buffers = (
            np.eye(LANES + 1, LANES, dtype=np.float32),
            scores,
            np.empty((len(rows), 2), np.float32),
            *np.empty((2, len(rows)), np.uint32),
            np.ones(2 * size, bool),
            aligned_zeros((size, cuts.shape[1] + 1, 2, LANES), np.float32),
        )
        aims, offers, uses = rows.classes[rows.draw(count, rng)], np.ones(columns), np.ones(columns)
        for some in (slice(start, start + _TREES_PER_SLICE) for start in range(0, count, _TREES_PER_SLICE)):
            # A tree's plan is some columns, a class to split for and a first row. Useful columns recur.
            keys = rng.exponential(size=(len(aims[some]), columns)) * offers / uses
            picks = keys.argsort(axis=1)[:, :width]
            plans = np.column_stack([picks, aims[some], rng.integers(len(rows), size=len(picks))])
            _boost(bins, classes, weights, plans, *settings, *buffers, splits[some], self._leaves[some])
            offers += np.bincount(picks.ravel(), minlength=columns)
            uses += np.bincount(splits[some, 1:4, 0].ravel(), minlength=columns)
            yield
        self._split_columns, self._cuts = (
            splits[..., 0].astype(np.uint32),
            cuts[splits[..., 0], splits[..., 1]],
        )

    def _set_factors(self, by_row: Codes, classes: NDArray[np.int32]) -> None:
        """Categories are ordered by how often they go with the commonest class, above any sum of windows."""
        scales, commonest = self._scales, classes == np.bincount(classes).argmax()
        rates = (by_row[commonest].sum(axis=0) + MAX_CODE * commonest.mean()) / (
            by_row.sum(axis=0) + MAX_CODE
        )
        factors = np.where(scales.one_hot, 16 * (1 + rates), 1).astype(np.float32)
        # A redundant test would scramble its number's order.
        self._factors = factors * ~scales.redundant

    def _columns(self, by_row: Codes) -> Floats:
        values, columns = by_row * self._factors, self._scales.columns
        if len(columns) == self._scales.column_count:
            return values
        return values @ (columns[:, None] == np.arange(self._scales.column_count)).astype(np.float32)

    def _binned(self, columns: Floats) -> tuple[Codes, Floats]:
        """Each value's bin, and the top of each bin. They are spread partly by rows and partly by values."""
        count = self._tuning.tree_bins[len(columns) > self._tuning.rows_for_fine_bins]
        bins, cuts = np.empty(columns.shape, np.uint8), np.full((columns.shape[1], count), np.inf, np.float32)
        for column, values in enumerate(np.ascontiguousarray(columns.T)):
            distinct, rows = np.unique(values[:_ROWS_TO_BIN_BY], return_counts=True)
            shares = np.cumsum(rows / rows.sum() + 1 / len(rows)) / 2
            kept = (
                np.flatnonzero(np.diff((shares * (count - 1)).astype(int), prepend=0)[:-1])
                if len(rows) > count
                else np.arange(len(rows) - 1)
            )
            cuts[column, : len(kept)] = (distinct[kept] + distinct[kept + 1]) / 2
            bins[:, column] = cuts[column].searchsorted(values)
        return bins, cuts

    def logits(self, by_row: Codes) -> Floats:
        columns, size = pad(self._columns(by_row).T), self._leaves.shape[1]
        scores = aligned_zeros((columns.shape[1], LANES), np.float32)
        reached, ends = (
            aligned_zeros((2 * size, LANES), np.float32),
            np.empty((len(self._leaves), LANES), np.uint8),
        )
        reached[size:] = np.arange(size)[:, None]
        _add_up_leaves(columns, self._split_columns, self._cuts, self._leaves, reached, ends, scores)
        return (scores + self._prior)[: len(by_row), : self._classes]


@jit()
def _boost(
    bins: Codes,
    classes: NDArray[np.int32],
    weights: Floats,
    plans: Integers,
    sampled: int,
    rate: float,
    ridge: float,
    own: Floats,
    scores: Floats,
    by_row: Floats,
    places: NDArray[np.uint32],
    summed: NDArray[np.uint32],
    is_summed: NDArray[np.bool_],
    sums: Floats,
    splits: Integers,
    leaves: Floats,
) -> None:
    """Nodes are numbered from 1 as in a heap. `sums[node, bin]` has gradients and curvatures by column.

    The last row of `own` is scratch.
    """
    count, width, size, zero = bins.shape[0], plans.shape[1] - 2, leaves.shape[1], splat(float32(0))
    last = sums.shape[1] - 1
    for tree in range(plans.shape[0]):
        aim, start = plans[tree, width], plans[tree, width + 1] % (count - sampled + 1)
        for row in range(count):
            odds = exp(load(scores, (row, 0)) - largest(load(scores, (row, 0))))
            share = total(odds * load(own, (aim, 0))) / total(odds)
            by_row[row, 0] = weights[row] * (float32(classes[row] == aim) - share)
            by_row[row, 1], places[row] = weights[row] * share * (float32(1) - share), 1
        first = 1
        while first < size:
            for node in range(first, 2 * first):
                for index in range(last + 1):
                    store(sums, (node, index, 0, 0), zero)
                    store(sums, (node, index, 1, 0), zero)
            # Only the lighter of two siblings is summed. The other is what that leaves of their parent.
            listed = 0
            for row in range(start, start + sampled):
                summed[listed] = row
                listed += is_summed[places[uint64(row)]]
            for position in range(listed):
                at = summed[position]
                place, gradient, curvature = places[at], by_row[at, 0], by_row[at, 1]
                node_sums, own_bins, plan = sums[place], bins[at], plans[tree]
                for lane in range(width):
                    index = own_bins[uint64(plan[lane])]
                    node_sums[index, 0, lane] += gradient
                    node_sums[index, 1, lane] += curvature
            for node in range(first, 2 * first):
                gradients = curvatures = left = mass = zero
                for index in range(last):
                    for order in range(0 if is_summed[node] else 2):
                        rest = load(sums, (node // 2, index, order, 0)) - load(
                            sums, (node ^ 1, index, order, 0)
                        )
                        store(sums, (node, index, order, 0), rest)
                    gradients += load(sums, (node, index, 0, 0))
                    curvatures += load(sums, (node, index, 1, 0))
                is_summed[2 * node], is_summed[2 * node + 1] = False, True
                best, splits[tree, node, 1] = (
                    largest(gradients * gradients / (curvatures + ridge)) * float32(1.0001),
                    last - 1,
                )
                for index in range(last):
                    left, mass = (
                        left + load(sums, (node, index, 0, 0)),
                        mass + load(sums, (node, index, 1, 0)),
                    )
                    gains = left * left / (mass + ridge) + (gradients - left) * (gradients - left) / (
                        curvatures - mass + ridge
                    )
                    if largest(gains) > best:
                        best = largest(gains)
                        store(own, (LANES, 0), gains)
                        for lane in range(width):
                            if own[LANES, lane] == best:
                                splits[tree, node, 0], splits[tree, node, 1] = plans[tree, lane], index
                                is_light = 2 * total(mass * load(own, (lane, 0))) < largest(curvatures)
                                is_summed[2 * node], is_summed[2 * node + 1] = is_light, not is_light
            for row in range(count):
                place = places[row]
                places[row] = 2 * place + (bins[row, uint64(splits[tree, place, 0])] > splits[tree, place, 1])
            first *= 2
        for leaf in range(size):
            store(sums, (leaf, 0, 0, 0), zero)
            store(sums, (leaf, 0, 1, 0), zero + ridge)
        for row in range(count):
            leaf, odds = places[row] - size, exp(load(scores, (row, 0)) - largest(load(scores, (row, 0))))
            odds /= total(odds)
            store(
                sums,
                (leaf, 0, 0, 0),
                load(sums, (leaf, 0, 0, 0)) + (load(own, (classes[row], 0)) - odds) * weights[row],
            )
            store(sums, (leaf, 0, 1, 0), load(sums, (leaf, 0, 1, 0)) + odds * (1 - odds) * weights[row])
        for leaf in range(size):
            step = load(sums, (leaf, 0, 0, 0)) / load(sums, (leaf, 0, 1, 0))
            # A class that is nearly absent has little curvature, and would overshoot.
            store(leaves, (tree, leaf, 0), step * rate / maximum(maximum(step, 0 - step) / 4, 1))
        for row in range(count):
            store(scores, (row, 0), load(scores, (row, 0)) + load(leaves, (tree, places[row] - size, 0)))


@jit()
def _add_up_leaves(
    columns: Floats,
    split_columns: NDArray[np.uint32],
    cuts: Floats,
    leaves: Floats,
    reached: Floats,
    ends: NDArray[np.uint8],
    scores: Floats,
) -> None:
    """A vector of rows at a time. `reached[node]` is the leaf that each gets to from there."""
    for first in range(0, columns.shape[1], LANES):
        for tree in range(leaves.shape[0]):
            for node in range(leaves.shape[1] - 1, 0, -1):
                excess = load(columns, (split_columns[tree, uint64(node)], first)) - cuts[tree, uint64(node)]
                leaf = where_positive(excess, load(reached, (2 * node + 1, 0)), load(reached, (2 * node, 0)))
                store(reached, (node, 0), leaf)
            store(ends, (tree, 0), load(reached, (1, 0)))
        for lane in range(LANES):
            sums = splat(float32(0))
            for tree in range(leaves.shape[0]):
                sums += load(leaves, (tree, ends[tree, lane], 0))
            store(scores, (first + lane, 0), sums)
