"""Fitting probabilities to the margins on each row's path, by a sparse multinomial logistic regression."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import float32, int64, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.model.graph import Grading, ScoreTerm
from dapgc.model.scores import BASE_SHIFT, MAX_MARGIN_SHIFT, MAX_MARGIN_STEPS, MAX_TERM, SCORE_BITS
from dapgc.search.kernel.accumulate import aligned_zeros
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.kernel.simd import LANES, exp, load, minimum, splat, store, total, whole_vectors
from dapgc.search.loss.soft_routing import Integers
from dapgc.search.scales import Reals
from dapgc.search.soft_graph import SoftGraph, Way, classes_reached, hard_routing
from dapgc.search.tuning import Tuning

_SCORE_UNITS = (1 << SCORE_BITS) / math.log(2)
# The rows of the kernel's `visits`.
_WEIGHT, _MARGIN, _TARGET, _ODDS, _TOTAL, _NEW_ODDS, _FIELDS = range(7)


@dataclass(frozen=True)
class RealGradings:
    """Each of `terms` is a way, not counting the first, and a class. Its coefficients are a base and a slope.

    They are natural logarithms, and a slope is for the whole range of a margin.
    """

    shifts: Integers
    terms: Integers
    coefficients: Reals

    def logits(self, ways: Sequence[Way], classes: int) -> Floats:
        """By class and row."""
        starts, rows, steps = _steps(ways[1:], self.shifts)
        sizes = np.diff(starts)[self.terms[:, 0]]
        entries = np.arange(sizes.sum()) + (starts[self.terms[:, 0]] - sizes.cumsum() + sizes).repeat(sizes)
        base, slope = self.coefficients.repeat(sizes, axis=0).T
        count = len(ways[0].rows)
        cells = self.terms[:, 1].repeat(sizes) * count + rows[entries]
        logits = np.bincount(cells, base + slope * steps[entries] / MAX_MARGIN_STEPS, classes * count)
        return logits.reshape(classes, count).astype(np.float32)

    def rounded(self, factor: float) -> list[Grading]:
        units = factor * _SCORE_UNITS / np.array([1 << BASE_SHIFT, MAX_MARGIN_STEPS])
        whole = np.rint(self.coefficients * units).clip(-MAX_TERM, MAX_TERM).astype(int)
        terms: list[list[ScoreTerm]] = [[] for _ in self.shifts]
        for (way, label), (base, slope) in zip(self.terms.tolist(), whole.tolist(), strict=True):
            terms[way] += [ScoreTerm(label, base, slope)] * bool(base or slope)
        return [Grading(shift, tuple(own)) for shift, own in zip(self.shifts.tolist(), terms, strict=True)]


def _steps(ways: Sequence[Way], shifts: Integers) -> tuple[Integers, NDArray[np.uint32], NDArray[np.uint8]]:
    sizes = [len(way.rows) for way in ways]
    steps = np.minimum(
        np.concatenate([way.margins for way in ways]) >> shifts.astype(np.int32).repeat(sizes),
        MAX_MARGIN_STEPS,
    )
    return (
        np.cumsum([0, *sizes]),
        np.concatenate([way.rows for way in ways]).astype(np.uint32),
        steps.astype(np.uint8),
    )


def fit_gradings(graph: SoftGraph, rows: Rows, targets: Floats, sweeps: int, tuning: Tuning) -> RealGradings:
    """`targets` has the probabilities to match, by class and row."""
    every = hard_routing(graph, rows)
    ways, edges, classes = every[1:], 2 * len(graph.nodes), graph.classes
    sharpnesses = np.array([each.sharpness for each in graph.programs_by_way])
    widest = np.minimum([way.margins.max(initial=1) for way in ways], tuning.graded_logits / sharpnesses)
    shifts = (
        np.rint(np.log2(widest / MAX_MARGIN_STEPS + 1e-9) + 0.2).clip(0, MAX_MARGIN_SHIFT).astype(np.int64)
    )
    starts, visitors, steps = _steps(ways, shifts)

    targets, ends = targets * rows.weights, np.array([way.target for way in ways])
    chosen = np.zeros((len(ways), classes), bool)
    if classes == 2:
        chosen[:edges, 1] = True
    elif edges:
        missed = targets.copy()
        missed[classes_reached(every, classes), np.arange(len(rows))] = 0
        rivals, masses = missed.argmax(axis=0), missed.sum(axis=0)
        cells = (
            np.arange(edges).repeat(np.diff(starts[: edges + 1])) * classes
            + rivals[visitors[: starts[edges]]]
        )
        masses = np.bincount(cells, masses[visitors[: starts[edges]]], edges * classes).reshape(
            edges, classes
        )
        least = np.sort(masses, axis=1)[:, -min(tuning.rivals_per_edge, classes)]
        chosen[:edges] = masses >= np.maximum(least, tuning.least_rival_weight)[:, None]
    own = np.flatnonzero(ends < classes) if classes > 2 else np.arange(edges, len(ways))
    chosen[own, ends[own]] = True
    terms = np.argwhere(chosen)
    # A node's terms start from nothing, and a bid's from the softmax that it was fitted in.
    priors = np.column_stack(
        [
            np.full(len(ways), math.log(classes) + tuning.prior_bidder_lead),
            -sharpnesses * (MAX_MARGIN_STEPS << shifts),
        ]
    )
    priors = (priors * (np.arange(len(ways)) >= edges)[:, None])[terms[:, 0]]

    coefficients, odds = np.zeros_like(priors), np.ones(targets.shape, np.float32)
    visits = aligned_zeros((_FIELDS, whole_vectors(len(rows) + LANES)), np.float32)
    ridges = tuning.grading_ridge, tuning.grading_ridge / tuning.slope_spread**2
    totals = np.full(len(rows), float(classes))
    paths, state = (
        (starts, visitors, steps, np.ascontiguousarray(terms)),
        (odds, totals, visits, coefficients),
    )
    _descend_by_term(*paths, priors, *ridges, sweeps, targets, rows.weights, *state)
    return RealGradings(shifts, terms, coefficients)


@jit()
def _descend_by_term(
    starts: Integers,
    rows: NDArray[np.uint32],
    steps: NDArray[np.uint8],
    terms: Integers,
    priors: Reals,
    base_ridge: float,
    slope_ridge: float,
    sweeps: int,
    targets: Floats,
    weights: Floats,
    odds: Floats,
    totals: Reals,
    visits: Floats,
    coefficients: Reals,
) -> None:
    """The first sweep enters the priors, and the others take a Newton step for each term in turn.

    `visits` has a column for each row of the current way, so that the arithmetic can be done on vectors.
    """
    zero = splat(float32(0))
    for sweep in range(sweeps + 1):
        for term in range(terms.shape[0]):
            way, label = terms[term, 0], uint64(terms[term, 1])
            start, count = uint64(starts[way]), uint64(starts[way + 1] - starts[way])
            for index in range(count if term == 0 or way != terms[term - 1, 0] else uint64(0)):
                visits[_WEIGHT, index], visits[_MARGIN, index] = (
                    weights[rows[start + index]],
                    steps[start + index],
                )
            for index in range(count):
                row = rows[start + index]
                visits[_ODDS, index], visits[_TOTAL, index] = odds[label, row], totals[row]
                visits[_TARGET, index] = targets[label, row]
            for field in range(_FIELDS):
                store(visits, (field, count), zero + (1 if field == _TOTAL else 0))
            base, slope = priors[term, 0] - coefficients[term, 0], priors[term, 1] - coefficients[term, 1]
            if sweep:
                errors = margin_errors = curvatures = margin_curvatures = square_curvatures = zero
                for first in range(0, int64(count), LANES):
                    margin = load(visits, (_MARGIN, first)) * (1 / MAX_MARGIN_STEPS)
                    share = load(visits, (_ODDS, first)) / load(visits, (_TOTAL, first))
                    expected = load(visits, (_WEIGHT, first)) * share
                    error, curvature = load(visits, (_TARGET, first)) - expected, expected * (1 - share)
                    errors, margin_errors = errors + error, margin_errors + error * margin
                    curvatures, margin_curvatures = (
                        curvatures + curvature,
                        margin_curvatures + curvature * margin,
                    )
                    square_curvatures += curvature * margin * margin
                by_base, by_slope = (
                    total(errors) + base * base_ridge,
                    total(margin_errors) + slope * slope_ridge,
                )
                # The Hessian.
                a, b, c = (
                    total(curvatures) + base_ridge,
                    total(margin_curvatures),
                    total(square_curvatures) + slope_ridge,
                )
                determinant = a * c - b * b + 1e-9
                base, slope = (
                    (by_base * c - by_slope * b) / determinant,
                    (by_slope * a - by_base * b) / determinant,
                )
                # Far from the optimum a whole step would overshoot.
                damping = 1 + (abs(base) + abs(base + slope)) / 6
                base, slope = base / damping, slope / damping
            coefficients[term, 0] += base
            coefficients[term, 1] += slope
            for first in range(0, int64(count), LANES):
                factor = exp(load(visits, (_MARGIN, first)) * (slope / MAX_MARGIN_STEPS) + base)
                store(visits, (_NEW_ODDS, first), minimum(load(visits, (_ODDS, first)) * factor, 1e12))
            for index in range(count):
                row = rows[start + index]
                odds[label, row] = visits[_NEW_ODDS, index]
                totals[row] += np.float64(visits[_NEW_ODDS, index]) - visits[_ODDS, index]
