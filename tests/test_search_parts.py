"""The searches' compiled loops and other parts, each against a separate answer."""

import itertools

import numpy as np
import pytest
from dapgc.search.loss.node_gradients import node_loss
from msgspec.structs import replace

from dapgc.encoding import encode
from dapgc.model.features import Difference, Equals, Window
from dapgc.model.interpreter import run_program, trace
from dapgc.model.ops import ONE
from dapgc.model.schema import MISSING
from dapgc.search.control import Control
from dapgc.search.fit.integer_weights import integer_weights
from dapgc.search.kernel.accumulate import accumulators, pad, to_program
from dapgc.search.kernel.lanes import OPS
from dapgc.search.kernel.rows import Rows, thin_out
from dapgc.search.loss.edge_gains import edge_gains
from dapgc.search.loss.soft_routing import REACH, route
from dapgc.search.moves.wiring import Wiring
from dapgc.search.paper.neutral_walk import THRESHOLD, NeutralWalk, random_steps
from dapgc.search.problem import Problem
from dapgc.search.scales import Scales
from dapgc.search.soft_graph import SoftGraph, SoftNode, freeze, predict, tidy
from dapgc.search.teacher.distillation import interpolate
from dapgc.search.teacher.trees import Trees
from dapgc.search.tuning import Tuning
from tests.random_models import random_model, random_rows

CONVEXITY = 2.0
TUNING = Tuning()


def random_case(seed, count=150):
    rng = np.random.default_rng(seed)
    model = random_model(seed, nodes=8)
    raw = random_rows(rng, model.schema.slots, model.features, count)
    classes = len(model.schema.labels)
    nodes = [
        SoftNode(
            np.array([(OPS.index(step.op), step.feature, step.weight) for step in node.program], np.int32),
            node.threshold - 0.5,
            0.01,
            *(each + classes if isinstance(each, int) else each.label for each in node.successors),
        )
        for node in model.graph.nodes
    ]
    codes = pad(encode(model.schema, model.features, raw))
    rows = Rows(codes, rng.integers(classes, size=count, dtype=np.int32), rng.random(count, np.float32))
    return model, raw, SoftGraph(classes, classes, tuple(nodes)), rows


def slow_losses(graph, rows):
    values = [(rows.classes == label) * 1.0 for label in range(graph.classes)] + [None] * len(graph.nodes)
    for vertex, node in reversed(list(enumerate(graph.nodes, graph.classes))):
        z = (accumulators(rows.codes, node.steps)[: len(rows)] - node.threshold) * node.sharpness / REACH
        above, below = (1 + z.clip(-1, 1)) ** 4, (1 - z.clip(-1, 1)) ** 4
        values[vertex] = (above * values[node.above] + below * values[node.below]) / (above + below)
    return rows.weights * (1 - values[graph.root]) / (1 + CONVEXITY * values[graph.root])


def with_node(graph, position, **changes):
    nodes = list(graph.nodes)
    nodes[position] = replace(nodes[position], **changes)
    return replace(graph, nodes=tuple(nodes))


@pytest.mark.parametrize("seed", range(15))
def test_the_kernel_agrees_with_the_interpreter(seed):
    model, raw, graph, rows = random_case(seed)
    traces = [trace(model.graph, model.features, model.schema, row) for row in raw]
    computed = [accumulators(rows.codes, node.steps) for node in graph.nodes]
    for row, each in enumerate(traces):
        assert [computed[visit.node][row] for visit in each.visits] == [v.accumulator for v in each.visits]
    assert predict(graph, rows).tolist() == [each.leaf.label for each in traces]
    edges = [(visit.node, visit.went_above) for each in traces for visit in each.visits]
    for index, node in enumerate(freeze(graph, rows).nodes):
        assert node.traffic == (edges.count((index, False)), edges.count((index, True)))


@pytest.mark.parametrize("mutate_every", [False, True])
@pytest.mark.parametrize("count", [1, 70, 5000])
def test_the_walk_never_worsens_and_knows_its_cost(mutate_every, count):
    rng = np.random.default_rng(count)
    codes = rng.integers(129, size=(6, count), dtype=np.uint8)
    targets = codes[0] > codes[3]
    steps, costs = random_steps(rng, 6, 5), []
    for seed, mutants in enumerate([0, 30, 3000]):
        walk = NeutralWalk(pad(codes), targets, steps, mutants, mutate_every, seed)
        while not walk.finished:
            walk.advance()
        steps = walk.steps
        reached = np.array([run_program(to_program(steps), row.__getitem__) for row in codes.T.tolist()])
        assert walk.cost == ((reached >= THRESHOLD) != (targets ^ walk.inverted)).sum()
        costs.append(walk.cost)
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] <= 0.2 * count


@pytest.mark.parametrize("seed", range(5))
def test_node_gradients_and_edge_gains_foretell_the_loss(seed):
    _, _, graph, rows = random_case(seed, 1024)
    routing, losses = route(graph, rows, CONVEXITY, Control()), slow_losses(graph, rows)
    for position, node in enumerate(graph.nodes[:3]):
        loss = node_loss(routing, 2 * position + 1, 2 * position + 2, node.below, node.above, TUNING)
        derivatives = loss.derivatives(node, rows.codes, TUNING)
        all_below = slow_losses(with_node(graph, position, above=node.below), rows)
        assert derivatives.saving == pytest.approx((all_below - losses)[loss.rows].sum(), abs=0.3)
        # A node's loss leaves out only the rows whose success the node barely sways.
        assert (np.abs(np.delete(all_below - losses, loss.rows)) < 0.025 * (1 + CONVEXITY)).all()
        nudged = slow_losses(with_node(graph, position, threshold=node.threshold - 1), rows)
        assert derivatives.slopes.sum() == pytest.approx(
            (losses - nudged)[loss.rows].sum() / node.sharpness, abs=0.3
        )
    table = edge_gains(graph, routing, Control(), TUNING)
    for vertex in range(len(routing.value)):
        changed = losses.sum() - slow_losses(replace(graph, root=vertex), rows).sum()
        assert table.helps[0, vertex] - table.hurts[0, vertex] == pytest.approx(changed, abs=0.5)


def test_integer_weights_are_mostly_the_best_by_exhaustion():
    every = np.array([each for each in itertools.product(range(-3, 4), repeat=4) if any(each)], float)
    ratios = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        design = rng.normal(size=(12, 4))
        hessian, linear, prices = design.T @ design, rng.normal(size=4) * 5, np.full(4, 0.1)

        def profit(weights, hessian=hessian, linear=linear, prices=prices):
            energy = ((weights @ hessian) * weights).sum(axis=-1)
            return (weights @ linear).clip(min=0) ** 2 / (2 * energy) - (weights != 0) @ prices

        weights, scale = integer_weights(hessian, linear, prices, np.zeros(4), 3, 4, TUNING.stretches)
        assert scale == pytest.approx(weights @ linear / (weights @ hessian @ weights))
        assert np.abs(weights).max() <= 3
        assert (
            np.count_nonzero(integer_weights(hessian, linear, prices, np.zeros(4), 3, 2, TUNING.stretches)[0])
            <= 2
        )
        ratios.append(profit(weights) / profit(every).max())
    assert np.median(ratios) == pytest.approx(1)
    assert min(ratios) > 0.9


@pytest.mark.parametrize("seed", range(10))
def test_random_rewiring_makes_no_cycle_and_keeps_the_path_limit(seed):
    _, _, graph, _ = random_case(seed)
    graph = tidy(graph.classes, graph.root, graph.nodes)
    max_instructions, rng = freeze(graph).longest_path, np.random.default_rng(seed)
    wiring = Wiring(graph, max_instructions)
    edges, vertices = len(graph.edge_targets), graph.classes + len(graph.nodes)
    done = [wiring.redirect({int(rng.integers(1, edges)): int(rng.integers(vertices))}) for _ in range(20)]
    assert any(done)
    frozen = freeze(wiring.graph())
    assert frozen.longest_path <= max_instructions
    for index, node in enumerate(frozen.nodes):
        assert all(each > index for each in node.successors if isinstance(each, int))


def test_thinning_keeps_rare_classes_and_each_classes_weight():
    classes = np.repeat(np.arange(3, dtype=np.int32), [100_000, 5000, 5])
    chosen, boosts = thin_out(classes, 5000, np.random.default_rng(0))
    assert len(chosen) < 6000
    assert np.bincount(classes[chosen], boosts) == pytest.approx([100_000, 5000, 5], rel=0.1)


def test_each_set_of_slots_is_a_column():
    window = (0, 255, 1, 0, 0)
    features = [Window(0, *window), Equals(0, 3), Equals(0, MISSING), Equals(1, 3), Window(2, *window)]
    features += [Difference(0, *window, 2, 0, 9), Difference(0, *window, 3, 0, 9)]
    rows = Rows(pad(np.zeros((len(features), 1), np.uint8)), np.zeros(1, np.int32), np.ones(1, np.float32))
    scales = Scales.of(features, rows)
    assert scales.columns.tolist() == [0, 0, 0, 1, 2, 3, 4]
    assert np.flatnonzero(scales.one_hot).tolist() == [1, 2, 3]
    assert np.flatnonzero(scales.redundant).tolist() == [1]


def few_valued(values, classes):
    """A column of 0 to 5, with a window and a test for each value."""
    codes = np.stack([values * 50, *((values == value) * ONE for value in range(6))]).astype(np.uint8)
    rows = Rows(pad(codes), classes.astype(np.int32), np.ones(len(values), np.float32))
    scales = Scales.of([Window(0, 0, 5, 50, 0, 0), *(Equals(0, value) for value in range(6))], rows)
    return Problem(scales, 2, len, None, None, Control(), TUNING), rows, codes.T


def test_synthetic_rows_keep_a_window_and_its_equality_tests_consistent():
    rng = np.random.default_rng(0)
    values = np.arange(600) % 6
    problem, _, by_row = few_valued(values, values > 2)
    made = interpolate(problem, by_row, by_row[:2], rng)
    assert (made != by_row).any()
    assert np.array_equal(np.unique(made, axis=0), np.unique(by_row, axis=0))


def test_the_teachers_trees_keep_the_order_of_a_number_that_has_equality_tests():
    """The values 1 and 4 are missing from the fitted rows, so only their neighbours can speak for them."""
    values = np.repeat([0, 2, 3, 5], 100)
    problem, rows, _ = few_valued(values, values > 2)
    trees = Trees(problem)
    list(trees.train(rows, np.random.default_rng(0)))
    every = np.arange(6)
    assert trees.probabilities(few_valued(every, every > 2)[2]).argmax(axis=1).tolist() == [0, 0, 0, 1, 1, 1]
