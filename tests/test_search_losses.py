"""Soft routing, node losses and edge gains, against the loss of the whole graph in float64."""

import numpy as np
import pytest
from msgspec.structs import replace

from dapgc.search.control import Control
from dapgc.search.fit.newton import improve
from dapgc.search.loss.costs import Costs
from dapgc.search.loss.edge_gains import edge_gains
from dapgc.search.loss.node_losses import CURVATURE, SAVING, SLOPE, NodeLosses, row_losses
from dapgc.search.loss.soft_routing import route
from dapgc.search.moves.wiring import Wiring
from dapgc.search.problem import MoveContext
from tests.search_cases import (
    by_class,
    logits,
    problem_of,
    random_graph,
    rows_of,
    slow_losses,
    slow_values,
    with_node,
)

CONVEXITY = 2.0
# Features, classes, nodes and teams. Some have about as many vertices as a vector has lanes.
SHAPES = [(1, 2, 3, 0), (16, 4, 8, 2), (17, 5, 0, 1), (5, 9, 6, 1), (5, 10, 6, 1), (5, 40, 12, 3)]


def random_case(width, classes, nodes, teams):
    rng = np.random.default_rng([width, classes])
    rows = rows_of(rng.integers(256, size=(1000, width)), rng.integers(classes, size=1000), rng.random(1000))
    graph = random_graph(rng, width, classes, nodes, teams)
    return graph, by_class(rows, rng.random(1000) * 0.2 * (classes % 2))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("all_flows", [False, True])
def test_routing_gives_each_rows_success_and_each_vertexs_value(shape, all_flows):
    graph, rows = random_case(*shape)
    routing, values = route(graph, rows, Control(), all_flows, 1), slow_values(graph, rows)
    assert routing.success == pytest.approx(values[graph.root], abs=0.002)
    assert np.array(list(map(routing.value, range(graph.vertices)))) == pytest.approx(values, abs=0.004)
    losses = row_losses(routing.success, rows.weights, rows.doubts, CONVEXITY)
    assert losses == pytest.approx(slow_losses(graph, rows, CONVEXITY), abs=0.004)


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_that_cannot_reach_their_class_are_followed_along_every_edge(shape):
    graph, rows = random_case(*shape)
    routing, flows = route(graph, rows, Control(), True, 2), [np.ones(len(rows))]
    for vertex, node in enumerate(graph.nodes, graph.leaves):
        reach = sum(flow for flow, end in zip(flows, graph.edge_targets, strict=False) if end == vertex)
        hardness = 1 if max(node.below, node.above) < graph.classes else 2
        above = reach / (1 + np.exp(-hardness * logits(node, rows)))
        flows += [reach - above, above]
    assert np.array([routing.flow([e]) for e in range(len(flows))]) == pytest.approx(np.array(flows), abs=0.1)
    assert routing.traffic == pytest.approx(np.mean(flows, axis=1), abs=0.003)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape[2]])
def test_node_losses_and_their_derivatives_foretell_the_loss(shape):
    graph, rows = random_case(*shape)
    problem, nodes, swing = problem_of(rows, graph.classes, least_curvature=0), graph.nodes[:3], 0.01
    costs = Costs(graph, problem.scales, 1.0, 0.0, problem.tuning)
    context = MoveContext(**vars(problem), rows=rows, costs=costs, convexity=CONVEXITY)
    sites = [(2 * at + 1, 2 * at + 2, node.below, node.above) for at, node in enumerate(nodes)]
    routing = route(graph, rows, problem.control, False, 1)
    losses = NodeLosses.of(routing, sites, rows, CONVEXITY, 0, problem.tuning, problem.control)
    now = slow_losses(graph, rows, CONVEXITY)
    for at, fit in enumerate(
        improve(nodes, losses, context, [9] * len(nodes), [0] * len(nodes), 0, by_row=True)
    ):
        node, step = nodes[at], 0.01
        below, above, more, less = (
            slow_losses(with_node(graph, at, threshold=node.threshold - by / node.sharpness), rows, CONVEXITY)
            for by in (-999, 999, step, -step)
        )
        affected, firsts = np.unique(losses.rows[losses.span(at)], return_index=True)
        found = fit.derivatives[:, firsts]
        assert losses.gains(at)[firsts] == pytest.approx((below - above)[affected], abs=0.015)
        assert found[SAVING] == pytest.approx((below - now)[affected], abs=0.015)
        assert found[SLOPE] == pytest.approx((less - more)[affected] / (2 * step), abs=0.004)
        curvatures = (less + more - 2 * now)[affected] / step**2
        assert found[CURVATURE] == pytest.approx(curvatures.clip(min=0), abs=0.004)
        assert fit.saving == pytest.approx((below - now)[affected].sum(), abs=0.3)
        # A node's loss leaves out only the rows whose success the node barely affects.
        assert np.abs(np.delete(below - above, affected)).max(initial=0) < 2 * swing * CONVEXITY


@pytest.mark.parametrize("shape", SHAPES)
def test_edge_gains_foretell_what_redirecting_an_edge_saves(shape):
    graph, rows = random_case(*shape)
    routing, now = route(graph, rows, Control(), True, 1), slow_losses(graph, rows, CONVEXITY)
    table = edge_gains(graph, routing, rows, CONVEXITY, 0, 10 * len(rows), Control())
    for edge, vertex in np.argwhere(Wiring(graph, None).acyclic()[:5]).tolist():
        side = {"below" if edge % 2 else "above": vertex}
        moved = with_node(graph, (edge - 1) // 2, **side) if edge else replace(graph, root=vertex)
        saved = now - slow_losses(moved, rows, CONVEXITY)
        assert table.helps[edge, vertex] - table.hurts[edge, vertex] == pytest.approx(saved.sum(), abs=0.5)
        # A vertex that leads to no class of a tile's rows is not counted as helping their doubts.
        if not rows.doubts.any():
            assert table.helps[edge, vertex] == pytest.approx(saved.clip(min=0).sum(), abs=0.5)


@pytest.mark.parametrize("shape", SHAPES)
def test_edge_gains_do_not_depend_on_how_the_edges_are_shared_out(shape):
    graph, rows = random_case(*shape)
    routing, shared = route(graph, rows, Control(), True, 1), Control()
    shared.spans = lambda count, *_, **__: [None] * min(count, 3)
    one, three = (edge_gains(graph, routing, rows, CONVEXITY, 0.1, 200, each) for each in (Control(), shared))
    assert np.array_equal(one.helps, three.helps) and np.array_equal(one.hurts, three.hurts)


def test_a_sample_of_rows_gives_about_the_same_edge_gains():
    graph, rows = random_case(*SHAPES[1])
    routing = route(graph, rows, Control(), True, 1)
    whole, sampled = (edge_gains(graph, routing, rows, CONVEXITY, 0, n, Control()).helps for n in (9999, 200))
    assert 0 < np.abs(sampled - whole).sum() < 0.15 * whole.sum()
