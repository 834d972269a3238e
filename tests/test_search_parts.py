"""Running, rewiring and sampling in the searches, each against a separate answer."""

import numpy as np
import pytest

from dapgc.encoding import encode
from dapgc.model.features import Difference, Equals, Window
from dapgc.model.interpreter import run_program, trace
from dapgc.model.schema import MISSING
from dapgc.search.kernel.accumulate import accumulators, pad, to_program, weighted_sum
from dapgc.search.kernel.lanes import OPS
from dapgc.search.kernel.rows import Rows, thin_out
from dapgc.search.moves.wiring import Wiring
from dapgc.search.paper.neutral_walk import THRESHOLD, NeutralWalk, random_steps
from dapgc.search.scales import Scales
from dapgc.search.soft_graph import SoftGraph, SoftNode, freeze, predict, tidy
from tests.random_models import random_model, random_rows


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


def test_edges_that_make_a_cycle_only_together_are_refused():
    def node(below, above):
        return SoftNode(weighted_sum(np.array([0]), np.array([1])), 0.5, 1.0, below, above)

    wiring = Wiring(SoftGraph(2, 2, (node(3, 4), node(0, 1), node(1, 0))), None)
    assert not wiring.redirect({3: 4, 5: 3})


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
