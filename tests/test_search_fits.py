"""Fitting weights, stumps and probabilities, against exhaustion and the interpreter."""

import itertools

import numba
import numpy as np
import pytest

from dapgc.lowering import row_probabilities
from dapgc.model.interpreter import trace_codes
from dapgc.search.fit.gradings import fit_gradings
from dapgc.search.fit.integer_weights import BEST, PRICE, descend, select_and_round
from dapgc.search.fit.newton import improve
from dapgc.search.fit.stumps import stumps
from dapgc.search.kernel.accumulate import NO_STEPS, WEIGHT
from dapgc.search.loss.costs import Costs
from dapgc.search.loss.node_losses import NodeLosses
from dapgc.search.moves.grow import grow
from dapgc.search.probabilities import softmax
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, SoftNode, freeze, hard_routing, predict
from dapgc.search.tuning import DEFAULT_TUNING
from tests.search_cases import by_class, logits, problem_of, random_graph, rows_of, slow_values

EMPTY = SoftNode(NO_STEPS, 0.0, 0.0, 0, 1)


@numba.njit
def round_and_descend(hessian, size, most, scale, stretches, vectors, trials):
    select_and_round(hessian.copy(), size, 3.0, most, scale, stretches, vectors, trials)
    return descend(hessian, size, 3.0, most, scale, vectors, trials)


def integer_weights(hessian, linear, price, most, scale=0.0):
    size, (bordered, vectors, trials) = len(linear), np.zeros((3, 32, 32))
    bordered[:size, :size], bordered[size, :size], bordered[:size, size] = hessian, linear, linear
    vectors[PRICE] = price
    scale = round_and_descend(
        bordered, size, most, scale, np.array(DEFAULT_TUNING.stretches), vectors, trials
    )
    return vectors[BEST, :size], scale


def test_integer_weights_are_mostly_the_best_by_exhaustion():
    every = np.array([each for each in itertools.product(range(-3, 4), repeat=4) if any(each)], float)
    ratios, ratios_of_bids = [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        design = rng.normal(size=(12, 4))
        hessian, linear = design.T @ design, rng.normal(size=4) * 5

        def profit(weights, scale=None, hessian=hessian, linear=linear):
            along, energy = weights @ linear, ((weights @ hessian) * weights).sum(axis=-1)
            scale = scale or along.clip(min=0) / energy
            return scale * along - scale**2 * energy / 2 - 0.1 * (weights != 0).sum(axis=-1)

        weights, scale = integer_weights(hessian, linear, 0.1, 4)
        assert scale == pytest.approx(weights @ linear / (weights @ hessian @ weights))
        assert np.abs(weights).max() <= 3
        assert np.count_nonzero(integer_weights(hessian, linear, 0.1, 2)[0]) <= 2
        ratios.append(profit(weights) / profit(every).max())
        weights, kept = integer_weights(hessian, linear, 0.1, 4, scale)
        assert kept == scale
        ratios_of_bids.append(profit(weights, scale) / profit(every, scale).max())
    for found in ratios, ratios_of_bids:
        assert np.median(found) == pytest.approx(1)
        assert min(found) > 0.9


def context_of(rows, classes=2, price=0.01):
    problem = problem_of(rows, classes)
    costs = Costs(SoftGraph(classes, 0), problem.scales, price, 1e-8, problem.tuning)
    return MoveContext(**vars(problem), rows=by_class(rows), costs=costs, convexity=10.0)


def telling_apart(context, count):
    """The loss of a node that should send the first `count` rows above if they are of class 1."""
    above = context.rows.classes[:count].astype(np.float32)
    chosen = np.arange(count, dtype=np.uint32)
    return NodeLosses.of_one(chosen, 1 - above, above, 0.0, context.rows, context.convexity)


@pytest.mark.parametrize("width", [1, 16, 17])
def test_a_stump_is_the_best_threshold_by_exhaustion(width):
    rng = np.random.default_rng(width)
    by_row = rng.integers(40, size=(300, width)) * 6
    classes = (by_row[:, -1] > 90) ^ (rng.random(300) < 0.2) ^ bool(width % 2)
    context = context_of(rows_of(by_row, classes, rng.random(300)))
    rows, ((fit,), _) = context.rows, stumps([EMPTY], telling_apart(context, 300), context)
    gains = rows.weights * (2.0 * rows.classes - 1)
    above = (rows.by_row.T[:, None] > np.arange(0, 234, 6)[:, None]) @ gains
    assert gains @ (logits(fit.node, rows) >= 0) == pytest.approx(max(above.max(), gains.sum() - above.min()))


@pytest.mark.parametrize("seed", range(3))
def test_a_range_is_the_best_one_inside_a_feature_by_exhaustion(seed):
    rng = np.random.default_rng(seed)
    by_row = rng.integers(20, size=(300, 4)) * 12
    classes = (abs(by_row[:, seed] - 100) < 40) ^ (rng.random(300) < 0.2)
    context = context_of(rows_of(by_row, classes, rng.random(300)))
    rows, (_, (found,)) = context.rows, stumps([EMPTY], telling_apart(context, 300), context)
    gains, ends = rows.weights * (2.0 * rows.classes - 1), range(6, 228, 12)
    best = max(
        (((low < rows.by_row.T) & (high > rows.by_row.T)) @ gains).max() for low in ends for high in ends
    )
    first, second = (logits(node, rows) >= 0 for node in found.nodes)
    assert gains @ (first & ~second) == pytest.approx(best)


@pytest.mark.parametrize("width", [1, 14, 15, 16, 17, 300])
def test_newton_steps_find_a_plane_whatever_the_scratch_memory_holds(width):
    rng = np.random.default_rng(width)
    by_row, plane = rng.integers(256, size=(1000, width)), np.array([-1, 2, 3])[-width:]
    context = context_of(rows_of(by_row, (by_row[:, -3:] - 128) @ plane > 20), price=0.3)
    losses, found, scratch = telling_apart(context, 1000), [], context.control.scratch

    def spoiled(name, shape, dtype):
        memory = scratch(name, shape, dtype)
        memory.view(np.uint8)[...] = 255
        return memory

    for context.control.scratch in scratch, spoiled:
        (fit,) = improve([EMPTY], losses, context, [250], [1], 8)
        found.append((fit.node.steps.tolist(), fit.node.threshold, fit.node.sharpness, fit.profit))
    assert found[0] == found[1]
    assert np.average((logits(fit.node, context.rows) >= 0)[:1000] == context.rows.classes[:1000]) > 0.97


def test_a_loss_with_no_rows_leaves_a_node_as_it_is():
    context = context_of(rows_of(np.eye(4) * 9, np.arange(4) % 2))
    (fit,) = improve([EMPTY], telling_apart(context, 0), context, [9], [0])
    assert (len(fit.node.steps), fit.saving) == (0, 0)


@pytest.mark.parametrize("seed", range(6))
def test_features_that_add_up_to_a_constant_get_whole_weights(seed):
    """Rounding in float32 can make their Gram matrix indefinite."""
    rng = np.random.default_rng(seed)
    values = rng.integers(2 + seed % 2, size=(2400, 6))
    by_row = np.eye(2 + seed % 2)[values].reshape(2400, -1) * 128
    context = context_of(rows_of(by_row, values @ rng.normal(size=6) + rng.normal(size=2400) > 0, 0.7 + seed))
    (fit,) = improve([EMPTY], telling_apart(context, 2400), context, [250], [seed])
    assert len(fit.node.steps) and set(fit.node.steps[:, WEIGHT]) <= set(
        range(1, context.costs.max_weight + 1)
    )
    assert fit.saving > 0


def test_growing_does_not_depend_on_how_the_sites_are_shared_out():
    rng, grown = np.random.default_rng(0), []
    by_row = rng.integers(256, size=(2000, 4))
    context = context_of(rows_of(by_row, by_row[:, :2].sum(axis=1) // 60 % 4), 4)
    graph = random_graph(rng, 4, 4, 8, 1)
    for parts in 1, 8:
        context.control.spans = lambda count, _, per_thread=0, parts=parts: list(
            itertools.pairwise(sorted({count * part // parts for part in range(parts + 1)}))
        )
        grown.append(freeze(grow(graph, context, 8, 0, False, np.random.default_rng(0))))
    assert grown[0] == grown[1]
    assert len(grown[0].nodes) > len(graph.nodes)


@pytest.mark.parametrize(("classes", "nodes", "teams"), [(2, 1, 0), (2, 4, 0), (4, 0, 1), (5, 6, 2)])
def test_the_shipped_probabilities_are_the_fitted_ones(classes, nodes, teams):
    rng = np.random.default_rng(classes)
    graph, by_row = random_graph(rng, 6, classes, nodes, teams), rng.integers(256, size=(2000, 6))
    rows, every = rows_of(by_row, np.zeros(2000)), np.arange(2000)
    truth = np.array(
        [slow_values(graph, rows_of(by_row, np.full(2000, label)))[graph.root] for label in range(classes)]
    )
    gradings = fit_gradings(graph, rows, truth.astype(np.float32), 8, DEFAULT_TUNING)
    real, predicted = gradings.logits(hard_routing(graph, rows), classes), predict(graph, rows)
    # The margins must tell more than the best probabilities for each predicted class alone.
    flat = np.array([truth[:, predicted == label].mean(axis=1) for label in predicted]).T
    assert np.square(softmax(real) - truth).sum() < 0.5 * np.square(flat - truth).sum()

    real[predicted, every] = real.max(axis=0)
    frozen = freeze(graph, rows, gradings.rounded(0.8))
    shipped = [
        row_probabilities(frozen, trace_codes(frozen, row.__getitem__)) for row in by_row[:300].tolist()
    ]
    assert np.array(shipped) == pytest.approx(softmax(real * 0.8).T[:300], abs=0.02)
