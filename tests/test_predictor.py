import csv
import io

import numpy as np
import pytest

from dapgc import api
from dapgc.errors import DapgcError
from dapgc.lowering import lower, row_probabilities
from dapgc.model import Model, Point
from dapgc.model.features import Difference, Equals, Window
from dapgc.model.graph import Graph, Leaf, Node, Step
from dapgc.model.interpreter import trace
from dapgc.model.ops import Op
from dapgc.model.schema import MISSING, Kind, Schema, Slot
from dapgc.predictor import _NUMBA_LOAD_NANOSECONDS, Predictor
from dapgc.predictor.array_graph import ArrayGraph
from tests.random_models import random_model, random_rows

EXTREMES = np.array([np.nan, np.inf, -np.inf, -0.0, 3e38, -3e38, 1e-45, 0.5, -0.5, 2.5], np.float32)


def assert_matches_interpreter(model, rows):
    graph = lower(model).graph
    original, lowered = (
        [trace(each, model.features, model.schema, row) for row in rows] for each in (model.graph, graph)
    )
    shares = [list(row_probabilities(graph, path)) for path in lowered]
    for predictor in Predictor(model), ArrayGraph(graph, model):
        assert predictor.classes(rows).tolist() == [path.leaf.label for path in original]
        assert predictor.probabilities(rows).tolist() == shares


def one_node(slot, feature, threshold):
    node = Node((Step(Op.ADD, 0),), threshold, Leaf(0, (1.0, 0.0)), Leaf(1, (0.0, 1.0)))
    return Model(Schema((slot,), "y", ("no", "yes")), (feature,), (Point(Graph(0, (node,))),))


def with_neighbours(values):
    values = np.array(values, np.float32)
    return np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf), EXTREMES])


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_match_the_interpreter(seed):
    rng = np.random.default_rng(seed)
    model = random_model(seed, nodes=seed % 20, differences=seed >= 40)
    rows = random_rows(rng, model.schema.slots, model.features, int(rng.integers(1, 300)))
    odd = rng.random(rows.shape) < 0.1
    rows[odd] = rng.choice(EXTREMES, odd.sum())
    assert_matches_interpreter(model, rows)


@pytest.mark.parametrize("seed", range(40))
def test_teams_and_graded_probabilities_match_the_interpreter(seed):
    rng = np.random.default_rng(seed)
    nodes, teams = seed % 5 * 2, seed % 4 or int(seed % 5 == 0)
    model = random_model(seed, nodes=nodes, classes=2 + seed % 9, teams=teams, graded=seed % 3 > 0)
    rows = random_rows(rng, model.schema.slots, model.features, int(rng.integers(1, 300)))
    assert_matches_interpreter(model, rows)


@pytest.mark.parametrize("graded", [False, True])
def test_each_printed_line_has_its_own_rows_probabilities(graded):
    model = random_model(5, nodes=4, inputs=1, teams=2, graded=graded)
    rows = random_rows(np.random.default_rng(5), model.schema.slots, model.features, 200)
    graph, stream = lower(model).graph, io.BytesIO()
    assert api.predict_csv(model, rows, stream, proba=True) == len(rows)
    paths = [trace(graph, model.features, model.schema, row) for row in rows]
    assert list(csv.reader(io.StringIO(stream.getvalue().decode())))[1:] == [
        [model.schema.labels[path.leaf.label], *map(repr, row_probabilities(graph, path))] for path in paths
    ]


def test_many_nodes_columns_and_classes():
    model = random_model(0, nodes=300, inputs=1000, classes=300, length=3)
    assert_matches_interpreter(
        model, random_rows(np.random.default_rng(0), model.schema.slots, model.features, 60)
    )


@pytest.mark.parametrize("value", [-2, -1, 0, 1, 32767, MISSING])
@pytest.mark.parametrize("exponent", [0, -3, 100, -126])
def test_equals_on_a_number_truncates(value, exponent):
    model = one_node(Slot("x", Kind.NUMBER, exponent=exponent), Equals(0, value), 1)
    whole = np.array([-3, -2, -1, 0, 1, 2, 32767, 32768]) * 2.0**exponent
    assert_matches_interpreter(model, with_neighbours(whole)[:, None])


@pytest.mark.parametrize("value", [0, 1, MISSING])
def test_a_fractional_category_matches_nothing(value):
    model = one_node(Slot("x", Kind.CATEGORY, ("a", "b")), Equals(0, value), 1)
    assert_matches_interpreter(model, with_neighbours([-1, 0, 1, 2])[:, None])


@pytest.mark.parametrize("threshold", [1, 100, 255])
def test_a_window_as_wide_as_the_integers(threshold):
    end = 2**31 - 128
    model = one_node(Slot("x", Kind.NUMBER, exponent=0), Window(0, -end, end, 1, 24, 100), threshold)
    assert_matches_interpreter(model, with_neighbours(np.arange(-128, 129) * 2.0**24 + 128)[:, None])


@pytest.mark.parametrize("threshold", [1, 100, 101, 200])
def test_a_difference_that_is_missing_or_overflows(threshold):
    slots = tuple(Slot(name, Kind.NUMBER, exponent=0) for name in "ab")
    node = Node((Step(Op.ADD, 0),), threshold, Leaf(0, (1.0, 0.0)), Leaf(1, (0.0, 1.0)))
    difference = Difference(0, -100, 100, 1, 0, 77, 1, 0, 1)
    model = Model(Schema(slots, "y", ("no", "yes")), (difference,), (Point(Graph(0, (node,))),))
    values = with_neighbours([-(2**31), -(2**30), -99, 0, 1, 2**24, 2**30, 2**31])
    assert_matches_interpreter(model, np.array([(a, b) for a in values for b in values]))


def test_no_rows_and_strided_rows():
    model = random_model(3)
    rows = random_rows(np.random.default_rng(3), model.schema.slots, model.features, 50)
    for view in rows[:0], rows[::3], np.asfortranarray(rows):
        assert_matches_interpreter(model, view)


def test_rows_of_the_wrong_width_are_refused():
    with pytest.raises(DapgcError, match="rows of 8 values"):
        Predictor(random_model(3)).classes(np.zeros((2, 7), np.float32))


@pytest.fixture
def new_process(monkeypatch):
    monkeypatch.setattr(Predictor, "_numpy_nanoseconds_left", _NUMBA_LOAD_NANOSECONDS)


@pytest.mark.parametrize(
    ("classes", "method"), [(2, "probabilities"), (1000, "probabilities"), (1000, "classes")]
)
def test_a_brief_predictor_compiles_sooner_for_the_probabilities_of_many_classes(
    classes, method, new_process
):
    model = random_model(3, nodes=2, classes=classes)
    predictor = Predictor(model, brief=True)
    getattr(predictor, method)(np.zeros((6000, len(model.schema.slots)), np.float32))
    assert ("_compiled" in vars(predictor)) == ((classes, method) == (1000, "probabilities"))


def test_a_brief_predictor_compiles_once_it_is_called_again_and_again(new_process):
    model = random_model(3)
    predictor, row = Predictor(model, brief=True), np.zeros((1, len(model.schema.slots)), np.float32)
    compiled = [(predictor.classes(row), "_compiled" in vars(predictor))[1] for _ in range(10)]
    assert compiled == [False] * 7 + [True] * 3
    later = Predictor(model, brief=True)
    later.classes(row)
    assert "_compiled" in vars(later)
