"""The rows that verification makes from a model alone."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from msgspec.structs import replace

from dapgc.encoding import encode
from dapgc.model import Model, Point
from dapgc.model.arrays import accumulate
from dapgc.model.features import Difference, Equals, Window
from dapgc.model.graph import Graph, Leaf, Node, Step
from dapgc.model.interpreter import to_code, to_integer, trace, trace_integers
from dapgc.model.ops import Op
from dapgc.model.schema import MAX_INTEGER, MISSING, UNSEEN, Kind, Schema, Slot, to_float32
from dapgc.options import TrainOptions
from dapgc.table import table_from_arrays
from dapgc.training import train_model
from dapgc.verify import known_answers
from dapgc.verify.cases import integer_rows
from dapgc.verify.decisions import Decisions
from dapgc.verify.inputs.generated import generated_rows
from dapgc.verify.inputs.probes import as_float32
from dapgc.verify.visits import walk
from tests.random_models import random_model, random_rows

NO, YES = Leaf(0, (1.0, 0.0)), Leaf(1, (0.0, 1.0))


def model_of(slots, features, nodes):
    return Model(Schema(tuple(slots), "y", ("no", "yes")), tuple(features), (Point(Graph(0, tuple(nodes))),))


def byte_columns(count):
    slots = [Slot(f"x{index}", Kind.NUMBER, exponent=0) for index in range(count)]
    return slots, [Window(index, 0, 255, 1, 0, 0) for index in range(count)]


def all_generated(model):
    return np.concatenate(list(generated_rows(model)))


def edges_of(model, rows):
    routed = walk(model.graph, encode(model.schema, model.features, as_float32(rows)))
    return Decisions(model.graph).taken(routed.visits)[0]


def missed_edges(model):
    trained = np.flatnonzero(Decisions(model.graph).trained)
    assert len(trained) > len(model.graph.nodes) // 4
    return set(trained) - set(edges_of(model, all_generated(model)))


@pytest.mark.parametrize("seed", range(10))
def test_routing_many_rows_at_once_agrees_with_the_interpreter(seed):
    model = random_model(seed, nodes=seed * 3, differences=seed % 2)
    rows = random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 60)
    routed = walk(model.graph, encode(model.schema, model.features, rows))
    traces = [trace(model.graph, model.features, model.schema, row) for row in rows.tolist()]
    assert routed.visits.tolist() == [
        [i, v.node, v.accumulator] for i, t in enumerate(traces) for v in t.visits
    ]
    assert [routed.leaves[leaf] for leaf in routed.leaf_of_row] == [t.leaf for t in traces]


@pytest.mark.parametrize("seed", range(6))
def test_integer_rows_take_the_same_path_as_their_floats(seed):
    model = random_model(seed, differences=seed % 2)
    values = all_generated(model)[::17]
    for row, integers in zip(values.tolist(), integer_rows(model, values).tolist(), strict=True):
        as_floats = trace(model.graph, model.features, model.schema, row)
        assert trace_integers(model.graph, model.features, integers.__getitem__) == as_floats


@pytest.mark.parametrize(
    ("exponent", "low", "high", "multiplier", "shift"),
    [
        (0, 0, 100, 5, 1),
        (-8, -3000, 9000, 1390, 16),
        (0, 1_700_000_000, 1_700_128_000, 33000, 24),
        (90, -9, 9, 14, 0),
    ],
)
def test_both_sides_of_every_scaling_step_are_tried(exponent, low, high, multiplier, shift):
    slot, window = Slot("x", Kind.NUMBER, exponent=exponent), Window(0, low, high, multiplier, shift, 7)
    model = model_of([slot], [window], [Node((Step(Op.ADD, 0),), 100, NO, YES)])
    values = all_generated(model)
    floats = np.unique(as_float32(values[~np.isnan(values)]))
    integers = np.unique(integer_rows(model, values))[1:].tolist()

    float_steps = [
        (a, b) for a, b in pairwise(floats) if len({to_code(window, to_integer(slot, x)) for x in (a, b)}) > 1
    ]
    integer_steps = [(a, b) for a, b in pairwise(integers) if to_code(window, a) != to_code(window, b)]
    assert len(float_steps) == len(integer_steps) >= min(high - low, window.scaling.top)
    assert all(np.nextafter(a, np.float32(np.inf)) == b for a, b in float_steps)
    assert all(a + 1 == b for a, b in integer_steps)


def test_odd_values_are_tried_where_a_deep_node_reads_them():
    slots, features = byte_columns(2)
    slots.append(Slot("colour", Kind.CATEGORY, ("red", "green")))
    nodes = [
        Node((Step(Op.ADD, 0),), 255, NO, 1),
        Node((Step(Op.ADD, 1), Step(Op.ADD, 2)), 200, NO, YES),
    ]
    rows = as_float32(all_generated(model_of(slots, [*features, Equals(2, 0)], nodes)))
    deep = rows[rows[:, 0] >= 255]
    assert {repr(value) for value in deep[:, 1].tolist()} >= {
        "nan",
        "inf",
        "-inf",
        "-0.0",
        repr(to_float32(3.4028234e38)),
    }
    assert set(deep[:, 2].tolist()) >= {-1, -0.5, 0, 0.5, 1, 2, 256, 65536}
    assert {to_integer(slots[2], value) for value in deep[:, 2]} == {MISSING, UNSEEN, 0, 1}


def test_thresholds_and_their_neighbours_are_hit():
    rng = np.random.default_rng(0)
    nodes = []
    for index in range(12):
        program = tuple(
            Step((Op.ADD, Op.MINUS)[f % 2], f, int(rng.integers(1, 8))) for f in rng.permutation(16).tolist()
        )
        nodes.append(
            Node(program, int(rng.integers(-500, 500)), NO, index + 1 if index < 11 else YES, (1, 1))
        )
    model = model_of(*byte_columns(16), nodes)
    visits = walk(model.graph, encode(model.schema, model.features, as_float32(all_generated(model)))).visits
    seen = set(map(tuple, visits[:, 1:].tolist()))
    assert seen >= {(i, node.threshold + offset) for i, node in enumerate(nodes) for offset in (-1, 0)}


def test_an_operator_that_few_rows_let_through_is_exposed():
    # The first two steps matter only where their result is under all of twelve other columns.
    program = (Step(Op.ADD, 0, 3), Step(Op.ADD, 1, 3), *(Step(Op.MIN, f) for f in range(2, 14)))
    model = model_of(*byte_columns(14), [Node(program, 0, NO, YES)])
    codes = encode(model.schema, model.features, as_float32(all_generated(model))).astype(np.int16)
    for index, step in enumerate(program[1:], 1):
        for op in set(Op) - {step.op}:
            altered = (*program[:index], replace(step, op=op), *program[index + 1 :])
            wrong, right = (accumulate(each, codes.__getitem__) for each in (altered, program))
            assert (wrong != right).any(), (index, op)


def test_a_lock_of_forty_categories_is_opened():
    slots = [Slot(f"c{index}", Kind.CATEGORY, tuple("abcdefghij")) for index in range(40)]
    features = [Equals(index, index % 10) for index in range(40)]
    nodes = [Node((Step(Op.ADD, i),), 1, NO, i + 1 if i < 39 else YES, (1, 1)) for i in range(40)]
    assert not missed_edges(model_of(slots, features, nodes))


@pytest.mark.parametrize("seed", range(3))
def test_a_sliver_between_thirty_planes_is_found(seed):
    rng = np.random.default_rng(seed)
    inside, nodes = rng.integers(0, 256, 16), []
    for index in range(30):
        weights = rng.integers(1, 8, 16) * rng.choice([-1, 1], 16)
        program = tuple(
            Step(Op.ADD if w > 0 else Op.MINUS, f, abs(w)) for f, w in enumerate(weights.tolist())
        )
        nodes.append(Node(program, int(weights @ inside) - 40, NO, index + 1 if index < 29 else YES, (0, 1)))
    assert not missed_edges(model_of(*byte_columns(16), nodes))


def check_every_edge_of_these_rows_is_reached(model, rows):
    traffic = np.bincount(edges_of(model, rows), minlength=2 * len(model.graph.nodes)).reshape(-1, 2).tolist()
    nodes = tuple(replace(node, traffic=tuple(t)) for node, t in zip(model.graph.nodes, traffic, strict=True))
    generated = all_generated(replace(model, front=(Point(Graph(0, nodes)),)))
    assert set(edges_of(model, generated)) >= set(edges_of(model, rows))


@pytest.mark.parametrize("seed", range(14))
def test_every_edge_that_any_of_many_rows_takes_is_reached(seed):
    model = random_model(seed, nodes=40, inputs=12, length=14, differences=seed >= 8)
    rows = random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 50_000)
    check_every_edge_of_these_rows_is_reached(model, rows)


def tracking_model(seed, pairs):
    """A deep graph over wide columns that lie within a few ten-thousandths of their range of each other."""
    rng, count = np.random.default_rng(seed), 1 + max(map(max, pairs))
    slots = [Slot(f"x{index}", Kind.NUMBER, exponent=-8) for index in range(count)]
    rows = np.float32(rng.uniform(0, 4000, (20_000, 1)) + rng.normal(0, 0.15, (20_000, count)))
    features = [Window(index, 999 * index, 2**20, 250, 20, 0) for index in range(count)]
    features += [Difference(a, -120, 120, 1, 0, 0, b, 0, 2**20) for a, b in pairs]
    codes, nodes = encode(Schema(tuple(slots), "y", ()), features, rows).astype(np.int16), []
    for index in range(30):
        read = rng.choice(len(features), min(len(features), rng.integers(1, 5)), replace=False).tolist()
        program = tuple(Step(rng.choice([Op.ADD, Op.MINUS]), f, int(rng.integers(1, 8))) for f in read)
        accumulators = accumulate(program, codes.__getitem__)
        threshold = int(np.quantile(accumulators, 0.2))
        codes = codes[:, accumulators >= threshold]
        nodes.append(Node(program, threshold, NO, index + 1 if index < 29 else YES))
    return model_of(slots, features, nodes), rows


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "pairs",
    [
        [(0, 1)],
        list(pairwise(range(5))),
        [(index, 0) for index in range(1, 6)],
        list(combinations(range(4), 2)),
    ],
    ids=["pair", "chain", "star", "all pairs"],
)
def test_edges_behind_narrow_differences_and_their_columns_are_reached(pairs, seed):
    check_every_edge_of_these_rows_is_reached(*tracking_model(seed, pairs))


def rows_at(model, node):
    """The generated rows that reach a node, as integers."""
    values = all_generated(model)
    visits = walk(model.graph, encode(model.schema, model.features, as_float32(values))).visits
    return integer_rows(model, values[visits[visits[:, 1] == node, 0]]).astype(np.int64)


def between(feature, low, high, first):
    """Two nodes that let a row on only if a feature's code lies in this range."""
    step = (Step(Op.ADD, feature),)
    return [Node(step, low, NO, first + 1, (1, 1)), Node(step, high, first + 2, NO, (1, 1))]


WIDE = [Slot(name, Kind.NUMBER, exponent=-8) for name in "ab"]
OWN, NARROW = Window(0, 0, 2**20, 255, 20, 0), Difference(0, -500, 500, 65, 8, 9, 1, 0, 2**20)


def test_every_step_of_a_difference_is_tried_behind_a_test_of_its_column():
    model = model_of(WIDE, [OWN, NARROW], [*between(0, 99, 100, 0), Node((Step(Op.ADD, 1),), 100, NO, YES)])
    a, b = rows_at(model, 2).T
    assert set((a - b).tolist()) >= {step + side for step in NARROW.steps for side in (-1, 0)}


def test_every_step_of_a_column_is_tried_behind_a_test_of_its_difference():
    model = model_of(WIDE, [OWN, NARROW], [*between(1, 99, 101, 0), Node((Step(Op.ADD, 0),), 100, NO, YES)])
    assert set(rows_at(model, 2)[:, 0].tolist()) >= {step + side for step in OWN.steps for side in (-1, 0)}


def test_odd_values_are_tried_in_each_input_of_a_difference():
    a, b = rows_at(model_of(WIDE, [NARROW], [Node((Step(Op.ADD, 0),), 100, NO, YES)]), 0).T
    assert len(set(zip(a == MISSING, b == MISSING, strict=True))) == 4
    a, b = np.array([a, b])[:, (a != MISSING) & (b != MISSING)]
    assert (a - b).max() >= 2 * MAX_INTEGER and (a - b).min() <= -2 * MAX_INTEGER
    for column in a, b:
        inside = column[abs(a - b) < 500]
        assert any((abs(inside) > 2**24) & (inside % 2 == 1)) and inside.max() >= MAX_INTEGER


@pytest.mark.parametrize(
    "options", [TrainOptions(method="paper", steps=1500, iterations=14), TrainOptions(max_bytes=400)]
)
def test_every_edge_of_a_trained_model_is_reached(options):
    from sklearn.datasets import load_digits

    pixels, digits = load_digits(return_X_y=True)
    model = train_model(table_from_arrays(pixels[:500], digits[:500]), options)
    assert not missed_edges(model.at_point(len(model.front) - 1))


@pytest.mark.parametrize("nodes", [0, 1, 25])
def test_known_answers_are_right_and_take_every_reachable_edge_of_a_small_model(nodes):
    model = random_model(3, nodes=nodes)
    answers = known_answers(model)
    assert answers
    assert all(
        trace(model.graph, model.features, model.schema, row).leaf.label == label for row, label in answers
    )
    assert set(edges_of(model, np.array([row for row, _ in answers]))) == set(
        edges_of(model, all_generated(model))
    )
