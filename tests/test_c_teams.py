"""Teams and graded probabilities in both forms of C, against the reference interpreter."""

import numpy as np
import pytest
from msgspec.structs import replace

from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.model.features import Window
from dapgc.model.graph import Bid, Grading, Graph, Node, ScoreTerm, Step, Team
from dapgc.model.ops import LINEAR_OPS, Op
from tests.emitted import (
    FORMS,
    as_integers,
    check_c,
    emit_c,
    expected,
    graded_copy,
    leaf,
    linear_model,
    load_c,
    make_model,
    number_slots,
    team_model,
    with_graph,
)
from tests.random_models import random_model
from tests.test_avr_limits import check_every_entry_point
from tests.test_emit_answers import rows_for


def by_hand(nodes, bids, features=None):
    features = features or [Window(slot, 0, 255, 1, 0, 0) for slot in range(2)]
    blank = make_model(number_slots(len(features)), features, [], "abc")
    return with_graph(blank, Graph(0, tuple(nodes), (Team(tuple(bids)),), True))


def bid(label, offset, *steps):
    return Bid(steps, offset, leaf(label, 3), grading=Grading(8, (ScoreTerm(label, 0, -90),)))


def widest_margins():
    """Margins that pass what a signed 16-bit number holds."""
    up, down = ((Step(op, 0, 8),) * 16 for op in (Op.ADD, Op.MINUS))
    gradings = (Grading(8, (ScoreTerm(2, 0, 70),)),) * 2
    nodes = [
        Node((*down, *(Step(Op.ADD, 1, 8),) * 16), 30_000, 1, leaf(1, 3), gradings=gradings),
        Node((Step(Op.ADD, 1),), 100, 2, leaf(2, 3), gradings=gradings),
    ]
    return by_hand(nodes, [bid(1, -127, *down), bid(0, 127, *up)])


def heavy_table():
    """Its second weights all have one sign, so a 32-bit chip cannot add all its pairs up in one word."""
    features = [Window(slot, 0, 255, 1, 4 * (slot % 2), 0) for slot in range(40)]
    programs = [[Step(op, i, 15 if i % 2 else 1 + i % 3) for i in range(40)] for op in (Op.ADD, Op.MINUS)]
    bids = [bid(0, -5400, *programs[0]), bid(1, 5400, *programs[1]), bid(2, -4600, *programs[0][6:])]
    return by_hand([], bids, features)


def table_after_other_codes():
    """The nodes read the first seven features, and the team's table starts among them."""
    model = team_model(3, 20, 12, 7, shared=False)
    (team,) = model.graph.teams
    bids = [replace(b, program=tuple(step for step in b.program if step.feature > 6)) for b in team.bids]
    first = tuple(Step(Op.ADD, i, 1 + i % 2) for i in range(7))
    nodes = Node(first, 1000, 1, 2), Node(first[::-1] + first[:1], 700, leaf(0, 12), 2)
    return graded_copy(with_graph(model, Graph(0, nodes, (Team(tuple(bids)),))))


def mixed_tables():
    """Two large teams under nodes, which read windows, tests and differences."""
    model = random_model(11, nodes=3, inputs=7, classes=70, differences=True, teams=2)
    rng, labels = np.random.default_rng(0), tuple(f"c{label:02}" for label in range(70))

    def dense(label):
        steps = (Step(rng.choice(LINEAR_OPS), i, int(rng.integers(1, 9))) for i in range(len(model.features)))
        return Bid(tuple(steps), int(rng.integers(-99, 99)), leaf(label, 70))

    teams = tuple(Team(tuple(map(dense, rng.permutation(70)[:count].tolist()))) for count in (40, 12))
    model = replace(model, schema=replace(model.schema, labels=labels))
    return graded_copy(with_graph(model, replace(model.graph, teams=teams)))


MODELS = {
    "graded nodes": lambda: random_model(1, nodes=9, graded=True),
    "graded sums": lambda: graded_copy(linear_model(0, 16, 8, 16, 7)),
    "one team": lambda: random_model(2, nodes=0, teams=1, graded=True),
    "teams": lambda: random_model(3, nodes=7, teams=3, differences=True, graded=True),
    "teams, not graded": lambda: random_model(4, nodes=6, teams=2),
    "tables of every kind of feature": mixed_tables,
    "many classes, no team": lambda: random_model(6, nodes=9, classes=33, graded=True),
    "dense": lambda: team_model(0, 13, 40, 7, shared=False, graded=True),
    "heavy, not graded": lambda: team_model(1, 64, 10, 15),
    "sparse": lambda: team_model(2, 200, 5, 15, density=0.05, graded=True),
    "table after other codes": table_after_other_codes,
    "heavy table": heavy_table,
    "widest margins": widest_margins,
}


@pytest.mark.parametrize("name", MODELS)
def test_every_entry_point_on_the_host(name, tmp_path):
    model = MODELS[name]()
    rows = rows_for(model, 70)
    answers = expected(model, rows)
    assert len(set(answers[0])) > 1
    known = list(zip(rows[:4], answers[0], strict=False))
    for form in FORMS:
        library = load_c(model, tmp_path / form, optimize=form, answers=known)
        check_c(library, model, rows, answers)
        assert library.m_self_test() == 0
    assert "table" not in name or "m_weight" in (tmp_path / "speed" / "m.c").read_text()


@pytest.mark.parametrize("form", FORMS)
def test_a_team_that_reads_nothing_goes_to_the_first_of_its_highest_bids(form, tmp_path):
    model = by_hand([], [bid(0, -900), bid(2, 5), bid(1, 5)])
    rows = rows_for(model, 20)
    check_c(load_c(model, tmp_path, optimize=form), model, rows, ([2] * 20, expected(model, rows)[1]))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("name", "chip"),
    [
        ("tables of every kind of feature", "avr"),
        ("widest margins", "avr"),
        ("heavy table", "cortex-m0"),
        ("table after other codes", "cortex-m0"),
    ],
)
def test_every_entry_point_on_a_chip(name, chip, form, tmp_path):
    model = MODELS[name]()
    check_every_entry_point(model, rows_for(model, 12), tmp_path, form, chip=chip)


@pytest.mark.parametrize(("form", "columns"), [("speed", 33), ("size", 9)])
def test_1000_bids_run_on_an_avr_in_little_stack(form, columns, tmp_path):
    model = team_model(0, columns, 1000, 7, graded=True)
    rows = rows_for(model, 2)
    firmware = check_every_entry_point(model, rows, tmp_path, form, entries=("m_predict_int", "parts"))
    assert firmware.run("parts", as_integers(model, rows[:1])).stack < 300


@pytest.mark.parametrize("count", [60, 230])
def test_gradings_may_outgrow_an_avrs_arrays_and_its_pointers(count, tmp_path):
    rng = np.random.default_rng(0)

    def grading():
        return Grading(2, tuple(ScoreTerm(i, *rng.integers(-9, 10, 2).tolist()) for i in range(50)))

    onward = [*range(1, count), leaf(49, 50)]
    nodes = [
        Node((Step(Op.ADD, 0),), i + 1, leaf(i % 49, 50), above, gradings=(grading(), grading()))
        for i, above in enumerate(onward)
    ]
    blank = make_model(number_slots(1), [Window(0, 0, 255, 1, 0, 0)], [], [f"c{i:02}" for i in range(50)])
    model = with_graph(blank, Graph(0, tuple(nodes), graded=True))
    rows = np.array([[3], [255]], np.float32)
    check_every_entry_point(model, rows, tmp_path, "size", entries=("parts",))


@pytest.mark.parametrize("form", FORMS)
def test_gradings_cost_nothing_to_a_caller_who_wants_only_the_class(form, tmp_path):
    plain = linear_model(0, 16, 8, 16, 7)
    rows = as_integers(plain, rows_for(plain, 10))
    costs = []
    for name, model in (("plain", plain), ("graded", graded_copy(plain))):
        source = emit_c(model, tmp_path / name, optimize=form)
        firmware = Firmware(CHIPS["cortex-m0"], [source], source.parent)
        result = firmware.run("m_predict_int", rows)
        costs.append([firmware.footprint("m_predict_int")[0], result.costs.sum(), result.stack])
    assert (np.array(costs[1]) <= costs[0]).all(), costs
