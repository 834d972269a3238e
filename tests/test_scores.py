"""Teams and graded probabilities, in the reference interpreter and in NumPy."""

import pickle

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from dapgc.errors import DapgcError
from dapgc.lowering import lower, row_probabilities
from dapgc.lowering.probability import CERTAIN, graded_parts
from dapgc.lowering.probability_arrays import parts_of_routes
from dapgc.model import Point
from dapgc.model.arrays import accumulate, route
from dapgc.model.features import Window
from dapgc.model.graph import Bid, Grading, Graph, Leaf, Node, ScoreTerm, Step, Team
from dapgc.model.interpreter import class_scores, trace_codes
from dapgc.model.ops import Op
from dapgc.model.validity import check_model
from tests.random_models import random_model

LEAVES = [Leaf(label, (1.0, 1.0, 1.0)) for label in range(3)]
TEAM = Team(
    (
        Bid((Step(Op.ADD, 1, 2),), -10, LEAVES[2], grading=Grading(0, (ScoreTerm(2, 256, -100),))),
        Bid((), 30, LEAVES[1], grading=Grading(1, (ScoreTerm(1, 256, -100),))),
    )
)
GRADINGS = Grading(2, (ScoreTerm(0, 1, 7),)), Grading(0, (ScoreTerm(0, -2, -1),))
GRAPH = Graph(0, (Node((Step(Op.ADD, 0),), 50, LEAVES[0], 1, gradings=GRADINGS),), (TEAM,), True)


def with_graph(graph):
    model = random_model(0, classes=3)
    return replace(model, features=(Window(0, 0, 255, 1, 0, 0),) * 2, front=(Point(graph),))


@pytest.mark.parametrize(
    ("codes", "label", "scores"),
    [
        ([9, 0], 0, [16 + 7 * 10, 0, 0]),
        ([50, 20], 2, [-32, 4096, 4096]),
        ([53, 19], 1, [-35, 4096, 4096 - 200]),
        ([50, 255], 2, [-32, 4096 - 100 * 235, 4096]),
    ],
)
def test_worked_examples(codes, label, scores):
    path = trace_codes(GRAPH, codes.__getitem__)
    assert (path.leaf.label, class_scores(GRAPH, path)) == (label, scores)


@pytest.mark.parametrize("classes", [2, 26, 1000])
def test_parts_follow_the_softmax_and_agree_with_the_class(classes):
    rng = np.random.default_rng(classes)
    for spread in (0, 1000, 20_000, 2**30 - 1):
        scores = rng.integers(-spread, spread + 1, classes)
        exact = np.exp2((scores - scores.max()) / 4096)
        parts = np.array(graded_parts(scores.tolist(), int(scores.argmax())))
        assert parts / CERTAIN == pytest.approx(exact / exact.sum(), abs=0.004 + 2 * classes / CERTAIN)
        label = int(rng.integers(classes))
        parts = np.array(graded_parts(scores.tolist(), label))
        assert (parts.sum(), parts.min() > 0) == (CERTAIN, True)
        assert np.flatnonzero(parts == parts.max()).tolist() == [label]


@pytest.mark.parametrize("seed", range(60))
def test_lowering_and_numpy_agree_with_the_interpreter(seed):
    model = random_model(seed, nodes=seed % 9, inputs=1 + seed % 4, teams=1 + seed % 3, graded=seed % 5 > 0)
    graph = lower(model).graph
    check_model(replace(model, front=(Point(graph),)))
    tops = np.array([[feature.bounds[1]] for feature in model.features])
    codes = (np.random.default_rng(seed).uniform(-0.3, 1.3, (len(tops), 40)).clip(0, 1) * tops).astype("i2")
    routes = route(graph, 40, lambda program, rows: accumulate(program, lambda index: codes[index, rows]))
    shares = parts_of_routes(graph, routes, 4) / CERTAIN
    for row, label, own in zip(codes.T.tolist(), routes.classes, shares, strict=True):
        assert label == trace_codes(model.graph, row.__getitem__).leaf.label
        assert tuple(own) == row_probabilities(graph, trace_codes(graph, row.__getitem__))


def test_a_graph_of_the_first_format_keeps_its_json_and_so_its_hash():
    node = Node((Step(Op.ADD, 0),), 1, LEAVES[0], LEAVES[1])
    for graph in Graph(0, (node,)), Graph(LEAVES[0]):
        found = msgspec.to_builtins(pickle.loads(pickle.dumps(graph)))
        assert list(found) == ["root", "nodes"]
        assert all(
            list(each) == ["program", "threshold", "below", "above", "traffic"] for each in found["nodes"]
        )


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"leaf": LEAVES[1]}, "each for its own class"),
        ({"offset": 32_767 - 509}, "can overflow"),
        ({"program": (Step(Op.MAX, 0),)}, "not a sum"),
        ({"grading": Grading(9)}, "grading is out of range"),
        ({"grading": Grading(0, (ScoreTerm(0, 1, 1),))}, "other than its own"),
    ],
)
def test_a_faulty_bid_is_refused(change, fault):
    check_model(with_graph(GRAPH))
    team = Team((replace(TEAM.bids[0], **change), TEAM.bids[1]))
    with pytest.raises(DapgcError, match=fault):
        check_model(with_graph(replace(GRAPH, teams=(team,))))
