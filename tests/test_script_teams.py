"""Teams and graded probabilities in the Python and NumPy modules and the predictor, by the interpreter."""

import numpy as np
import pytest
from msgspec.structs import replace

from dapgc.emit.python.module_parts import script_rows
from dapgc.lowering import lower, row_probabilities
from dapgc.model import Model, Point
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Bid, Grading, Graph, Node, ScoreTerm, Step, Team
from dapgc.model.interpreter import trace
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.model.validity import check_model
from dapgc.predictor import Predictor
from tests.emitted import leaf, linear_model, load_script, number_slots, team_model
from tests.random_models import random_model, random_rows, random_team, with_gradings, with_teams


def model_of(graph, slots, features, classes):
    model = Model(
        Schema(tuple(slots), "y", tuple(map(str, range(classes)))), tuple(features), (Point(graph),)
    )
    check_model(model)
    return model


def graded(model):
    graph = with_gradings(np.random.default_rng(0), model.graph, len(model.schema.labels))
    return replace(model, front=(Point(graph),))


def check(model, rows, copies=1, traced=False):
    """Gives the classes, and the NumPy module."""
    graph, rows = lower(model).graph, np.array(rows, np.float32)
    paths = [trace(graph, model.features, model.schema, row) for row in rows.tolist()]
    classes, shares = [path.leaf.label for path in paths], [list(row_probabilities(graph, p)) for p in paths]
    visits = [
        [*(visit[:2] for visit in path.visits), *((path.team, bid) for bid in path.bids)] for path in paths
    ]
    python, vectors = (load_script(model, lang, traced=traced) for lang in ("python", "numpy"))
    given, predictor = script_rows(model.schema, rows), Predictor(model)
    for entry, answers, compiled in (
        ("predict_class", classes, predictor.classes),
        ("predict_proba", shares, predictor.probabilities),
    ):
        assert list(map(getattr(python, entry), given.tolist())) == answers
        assert np.array_equal(compiled(np.tile(rows, (copies, 1))), answers * copies)
        assert np.array_equal(getattr(vectors, entry)(np.tile(given, (copies, 1))), answers * copies)
        if traced:
            assert [visit for path in visits for visit in path] == python.VISITS
            seen = [[] for _ in visits * copies]
            for place, reached, amounts in vectors.VISITS:
                for row, amount in zip(reached.tolist(), amounts.tolist(), strict=True):
                    seen[row].append((place, amount))
            assert seen == visits * copies
            python.VISITS.clear()
            vectors.VISITS.clear()
        assert getattr(vectors, entry)(given[:1]).tolist() == answers[:1]
        assert getattr(vectors, entry)(given[:0]).shape == (0, *np.shape(answers)[1:])
        getattr(vectors, "VISITS", []).clear()
    return classes, vectors


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed):
    nodes, teams = seed % 5 * 2, seed % 4 or int(seed % 5 == 0)
    model = random_model(
        seed, nodes=nodes, classes=2 + seed % 11, differences=seed >= 20, teams=teams, graded=seed % 3 > 0
    )
    rows = random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 50)
    check(model, rows, traced=seed % 7 < 3)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("is_graded", [False, True])
def test_teams_below_nodes_that_run_as_one_matrix(is_graded, traced):
    rng, model = np.random.default_rng(1), linear_model(2, 8, 5, 6, 3)
    rows = rng.integers(0, 256, (60, 8))
    teams = tuple(random_team(rng, model.features, rows[:5].tolist(), 10, 6) for _ in range(2))
    model = replace(model, front=(Point(with_teams(rng, model.graph, teams)),))
    classes, module = check(graded(model) if is_graded else model, rows, 20 if traced else 1200, traced)
    assert hasattr(module, "_WEIGHTS") and len(set(classes)) > 3


@pytest.mark.parametrize("density", [1, 0.15])
def test_a_team_of_1000_bids_on_several_blocks_of_rows(density):
    rows = np.random.default_rng(0).integers(0, 256, (8, 10))
    classes, _ = check(graded(team_model(0, 10, 1000, 15, density)), rows, copies=40)
    assert len(set(classes)) > 3


def test_bids_and_margins_as_far_apart_as_they_may_be():
    def sums(op):
        return (*[Step(op, 0, 15)] * 8, Step(op, 0, 8))

    def grading(label):
        return Grading(8, (ScoreTerm(label, 100, -40),))

    ends = [(sums(Op.MINUS), -127), ((), -32767), (sums(Op.ADD), 127)]
    team = Team(tuple(Bid(*end, leaf(i, 3), 0, grading(i)) for i, end in enumerate(ends)))
    nodes = (
        Node(sums(Op.ADD), 1, 2, 1, gradings=(grading(0), grading(1))),
        Node(sums(Op.MINUS), -32639, 2, leaf(0, 3), gradings=(grading(2), grading(0))),
    )
    for graph in Graph(0, nodes, (team,), True), Graph(0, (), (team,), True):
        model = model_of(graph, number_slots(1), [Window(0, 0, 255, 1, 0, 0)], 3)
        assert check(model, [[255], [0], [1], [254]], traced=True)[0][:2] == [2, 2]


@pytest.mark.parametrize("offsets", [(3, 7, 7), (-32767, -32767, -32767)])
def test_a_team_that_reads_nothing_goes_to_the_first_highest_bid(offsets):
    team = Team(tuple(Bid((), offset, leaf(2 - i, 3)) for i, offset in enumerate(offsets)))
    model = model_of(Graph(0, (), (team,)), number_slots(1), [], 3)
    assert check(graded(model), [[1], [np.nan]])[0] == [2 - offsets.index(max(offsets))] * 2


def test_each_class_bids_on_its_own_category():
    slot = Slot("word", Kind.CATEGORY, tuple(f"w{i}" for i in range(40)))
    team = Team(tuple(Bid((Step(Op.ADD, i, 3),), 0, leaf(i, 40)) for i in range(40)))
    model = model_of(Graph(0, (), (team,)), [slot], [Equals(0, i) for i in range(40)], 40)
    assert check(model, np.arange(-1, 40)[:, None])[0] == [0, *range(40)]


@pytest.mark.parametrize("lang", ["python", "numpy"])
def test_the_self_test_holds_the_columns_that_a_team_reads(lang):
    model, rows = graded(team_model(1, 6, 5, 7)), np.random.default_rng(1).integers(0, 256, (12, 6))
    answers = [
        (row, trace(model.graph, model.features, model.schema, row).leaf.label) for row in rows.tolist()
    ]
    assert load_script(model, lang, answers).self_test() == 0
    answers[7] = answers[7][0], (answers[7][1] + 1) % 5
    assert load_script(model, lang, answers).self_test() == 8
