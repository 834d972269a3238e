"""Improving one node's program by Newton steps on its loss."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numba import float32

from dapgc.jit import jit
from dapgc.model.ops import MAX_ACCUMULATOR, Op
from dapgc.search.fit.integer_weights import integer_weights
from dapgc.search.kernel.accumulate import FEATURE, OP, WEIGHT, Codes, Steps, accumulators
from dapgc.search.kernel.lanes import OPS
from dapgc.search.loss.node_gradients import Derivatives, Indices, NodeLoss
from dapgc.search.loss.soft_routing import Floats
from dapgc.search.problem import MoveContext
from dapgc.search.scales import Reals
from dapgc.search.soft_graph import SoftNode

_ADD, _MINUS = OPS.index(Op.ADD), OPS.index(Op.MINUS)


@dataclass(frozen=True)
class NodeFit:
    node: SoftNode
    derivatives: Derivatives
    profit: float


def _is_linear(steps: Steps) -> bool:
    """Whether the program is a weighted sum that reads each feature once."""
    return bool((steps[:, OP] <= _MINUS).all()) and len(set(steps[:, FEATURE].tolist())) == len(steps)


def assess(node: SoftNode, loss: NodeLoss, context: MoveContext) -> NodeFit:
    derivatives = loss.derivatives(node, context.rows.codes, context.tuning)
    return NodeFit(node, derivatives, derivatives.saving - context.costs.of(node))


def improve(
    fit: NodeFit, loss: NodeLoss, context: MoveContext, most_steps: int, rng: np.random.Generator
) -> NodeFit:
    """One Newton step, kept only if it profits on all the rows of `loss`. An empty program takes any step."""
    node, rows, costs, tuning = fit.node, context.rows, context.costs, context.tuning
    sample, slopes, curvatures = loss.sample(fit.derivatives, tuning, rng.random())
    if not len(sample):
        return fit
    linear = _is_linear(node.steps)
    if linear:
        features, weights = _working_set(node.steps, sample, slopes, curvatures, context, rng)
        origin = rows.by_row[sample[curvatures.argmax()], features].astype(np.float32)
        design = np.empty((len(sample), len(features) + 2), np.float32)
        _gather(rows.by_row, sample, features, origin, slopes, curvatures, design)
        ridges, prices = costs.ridges[features], costs.step_prices(node, features, rng)
    else:
        # The whole program is one column of weight 1, so only the gate moves.
        features, weights, origin = np.zeros(1, np.uint32), np.ones(1), np.array([node.threshold], np.float32)
        root = np.sqrt(curvatures)
        values = accumulators(rows.codes, node.steps)[sample] - origin
        design = np.stack([values * root, root, slopes / root], axis=1)
        ridges, prices = costs.ridges[node.steps[:, FEATURE]].sum(keepdims=True), np.zeros(1)
    gram = (design.T @ design).astype(np.float64)
    mass, drift = gram[-2, -2], gram[-2, -1]
    centre = gram[-2, :-2] / mass
    scatter = gram[:-2, :-2] - np.outer(centre, gram[-2, :-2])
    gradient = gram[-1, :-2] - centre * drift
    # The extra diagonal covers float32 rounding, which could make the matrix indefinite.
    diagonal = np.diag(ridges + 1e-5 * gram.diagonal()[:-2] + 1e-12)
    centre += origin
    level = node.sharpness * (weights @ centre - node.threshold)
    held = scatter @ weights * node.sharpness

    limits = costs.max_weight if linear else 1, most_steps
    for damping in tuning.dampings:
        quadratic = scatter * damping + diagonal, held * damping + gradient
        new, sharpness = integer_weights(*quadratic, prices, weights, *limits, tuning.stretches)
        if sharpness <= 0 or not new.any() or not (linear or new[0] == 1):
            continue
        steps = _linear_steps(features, new) if linear else node.steps
        if linear and _can_overflow(new * context.scales.tops[features]):
            continue
        threshold = float(new @ centre - (level + drift / mass / damping) / sharpness)
        trial = assess(replace(node, steps=steps, threshold=threshold, sharpness=sharpness), loss, context)
        if trial.profit > fit.profit or not 0 < len(node.steps) <= most_steps:
            return trial
    return fit


def _can_overflow(extremes: Reals) -> bool:
    return bool(np.abs(extremes).sum() + abs(extremes.sum()) > 2 * MAX_ACCUMULATOR)


def _linear_steps(features: Indices, weights: Reals) -> Steps:
    used = weights.nonzero()[0]
    steps = np.empty((len(used), 3), np.int32)
    steps[:, OP] = np.where(weights[used] > 0, _ADD, _MINUS)
    steps[:, FEATURE], steps[:, WEIGHT] = features[used], np.abs(weights[used])
    return steps


def _working_set(
    steps: Steps,
    sample: Indices,
    slopes: Floats,
    curvatures: Floats,
    context: MoveContext,
    rng: np.random.Generator,
) -> tuple[Indices, Reals]:
    """The program's features and those that follow the loss gradient most closely, with their weights."""
    count, tuning = len(context.rows.codes), context.tuning
    weights = np.zeros(count)
    weights[steps[:, FEATURE]] = np.where(steps[:, OP] == _ADD, steps[:, WEIGHT], -steps[:, WEIGHT])
    wanted = len(steps) + tuning.new_features
    if wanted + tuning.new_features // 2 >= count:
        return np.arange(count, dtype=np.uint32), weights
    mass = curvatures.sum()
    gradient = np.zeros(count, np.float32)
    _correlate(context.rows.by_row, sample, slopes - curvatures * (slopes.sum() / mass), gradient)
    expected = context.scales.variances * mass + context.costs.ridges
    scores = gradient**2 / expected * rng.uniform(*tuning.feature_noise, count)
    scores[steps[:, FEATURE]] = np.inf
    features = np.sort(np.argpartition(-scores, wanted)[:wanted])
    return features.astype(np.uint32), weights[features]


@jit(fastmath=True)
def _correlate(by_row: Codes, sample: Indices, residuals: Floats, totals: Floats) -> None:
    for index in range(sample.shape[0]):
        row, residual = sample[index], residuals[index]
        for feature in range(totals.shape[0]):
            totals[feature] += residual * float32(by_row[row, feature])


@jit(fastmath=True)
def _gather(
    by_row: Codes,
    sample: Indices,
    features: Indices,
    origin: Floats,
    slopes: Floats,
    curvatures: Floats,
    design: Floats,
) -> None:
    """Rows of a weighted least-squares problem: the features, a constant and the response."""
    count = features.shape[0]
    for index in range(sample.shape[0]):
        row, root = sample[index], np.sqrt(curvatures[index])
        for column in range(count):
            design[index, column] = (float32(by_row[row, features[column]]) - origin[column]) * root
        design[index, count] = root
        design[index, count + 1] = slopes[index] / root
