import msgspec
import numpy as np
import pytest

from dapgc.lowering import lower, probabilities, size_in_bytes
from dapgc.model import Point
from dapgc.model.features import Window
from dapgc.model.graph import Graph, Leaf, Node, Step
from dapgc.model.interpreter import run_program, trace_codes
from dapgc.model.ops import Op
from dapgc.model.validity import check_model
from tests.emitted import leaf, make_model, number_slots
from tests.random_models import random_model

A, B, C = (Step(Op.ADD, feature) for feature in range(3))


def model_of(*nodes):
    return make_model(number_slots(3), [Window(slot, 0, 100, 1, 0, 0) for slot in range(3)], nodes)


def lowered_program(*steps):
    return lower(model_of(Node(steps, 1, leaf(0), leaf(1)))).graph.nodes[0].program


@pytest.mark.parametrize("seed", range(150))
def test_lowering_keeps_every_class_and_accumulator(seed):
    # Few inputs and classes make dead steps, equal nodes and settled edges common.
    model = random_model(seed, nodes=14, inputs=1 + seed % 3, classes=2, length=1 + seed % 7)
    plan = lower(model)
    check_model(msgspec.structs.replace(model, front=(Point(plan.graph),)))
    rng = np.random.default_rng(seed)
    tops = np.array([feature.bounds[1] for feature in model.features])
    for codes in (rng.uniform(-0.3, 1.3, (30, len(tops))).clip(0, 1) * tops).astype(int).tolist():
        after = trace_codes(plan.graph, codes.__getitem__)
        assert after.leaf.label == trace_codes(model.graph, codes.__getitem__).leaf.label
        for visit in after.visits:
            original = model.graph.nodes[plan.origin[visit.node]]
            assert visit.accumulator == run_program(original.program, codes.__getitem__)


def test_runs_are_regrouped():
    assert lowered_program(C, B, Step(Op.MINUS, 2), A, Step(Op.ADD, 1, 2)) == (A, Step(Op.ADD, 1, 3))
    assert lowered_program(Step(Op.ADD, 0, 15), Step(Op.ADD, 0, 2)) == (
        Step(Op.ADD, 0, 15),
        Step(Op.ADD, 0, 2),
    )


def test_dead_steps_are_dropped():
    assert lowered_program(Step(Op.MINUS, 0), Step(Op.MAX, 1), C) == (B, C)
    assert lowered_program(A, Step(Op.MINUS, 0), Step(Op.MUL, 1), C) == (C,)


def test_unreachable_edges_and_their_inputs_are_dropped():
    plan = lower(
        model_of(Node((A,), 101, 1, 2), Node((B,), 5, leaf(0), leaf(1)), Node((C,), 5, leaf(1), leaf(0)))
    )
    assert (plan.origin, plan.graph.used_features) == ((1,), [1])


def test_a_repeated_question_is_asked_once():
    plan = lower(model_of(Node((A,), 50, 1, leaf(1)), Node((A,), 60, leaf(0), leaf(1))))
    assert plan.graph.nodes == (Node((A,), 50, leaf(0), leaf(1)),)


def test_equal_nodes_merge_and_pool_their_counts():
    plan = lower(
        model_of(
            Node((A,), 50, 1, 2),
            Node((B, C), 9, Leaf(0, (5.0, 1.0)), leaf(1), (6, 10)),
            Node((C, B), 9, Leaf(0, (2.0, 0.0)), leaf(1), (2, 10)),
        )
    )
    assert plan.origin == (1,)
    assert plan.graph.nodes == (Node((B, C), 9, Leaf(0, (7.0, 1.0)), Leaf(1, (2.0, 20.0)), (8, 20)),)


def test_a_graph_with_one_class_becomes_a_leaf():
    model = model_of(Node((A,), 50, leaf(1), 1), Node((B,), 50, leaf(1), leaf(1)))
    assert lower(model).graph == Graph(Leaf(1, (3.0, 30.0)))
    assert size_in_bytes(model.graph, model.features) == 0


@pytest.mark.parametrize("classes", [1, 2, 26, 1000])
def test_probabilities_add_up_and_agree_with_the_label(classes):
    rng = np.random.default_rng(classes)
    for scale in (0, 1e-9, 1, 1e15):
        label = int(rng.integers(classes))
        chances = np.array(probabilities(Leaf(label, tuple((rng.integers(0, 3, classes) * scale).tolist()))))
        assert chances.sum() == 1
        assert chances.min() > 0
        assert np.flatnonzero(chances == chances.max()).tolist() == [label]
        assert (chances.astype(np.float32) == chances).all()


def test_probabilities_follow_large_counts_and_doubt_small_ones():
    assert probabilities(Leaf(0, (7000.0, 2000.0, 1000.0))) == pytest.approx((0.7, 0.2, 0.1), abs=0.001)
    assert probabilities(Leaf(0, (2.0, 0.0)))[0] < 0.9
