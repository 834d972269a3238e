"""The rows that verification makes for teams and gradings."""

import numpy as np
import pytest

from dapgc.encoding import encode
from dapgc.model import Model, Point
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Bid, Graph, Node, Step, Team
from dapgc.model.interpreter import margins, trace
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.verify import known_answers
from dapgc.verify.coverage import CoverageTally
from dapgc.verify.inputs.generated import generated_rows
from dapgc.verify.inputs.probes import as_float32
from dapgc.verify.visits import walk
from tests.random_models import random_model, random_rows
from tests.verify_models import centroid_model, leaf, with_bid


def generated(model):
    return as_float32(np.concatenate(list(generated_rows(model))))


def routed(model, rows):
    return walk(model.graph, encode(model.schema, model.features, rows))


def traces(model, rows):
    return [trace(model.graph, model.features, model.schema, row) for row in rows.tolist()]


def coverage_of(model, rows):
    tally = CoverageTally(model)
    tally.add(routed(model, rows).visits)
    return tally.coverage()


def three_classes(slots, features, nodes, *teams):
    graph = Graph(0, tuple(nodes), tuple(Team(tuple(bids)) for bids in teams))
    return Model(Schema(tuple(slots), "y", ("low", "mid", "high")), tuple(features), (Point(graph),))


@pytest.mark.parametrize("seed", range(6))
def test_each_bid_is_a_visit_as_the_interpreter_has_it(seed):
    model = random_model(seed, nodes=seed * 2, teams=3, classes=5)
    rows = random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 60)
    expected = []
    for row, path in enumerate(traces(model, rows)):
        expected += [[row, visit.node, visit.accumulator] for visit in path.visits]
        expected += [[row, path.team, bid] for bid in path.bids]
    assert routed(model, rows).visits.tolist() == expected


@pytest.mark.parametrize(("classes", "columns", "nodes"), [(60, 2, 0), (60, 10, 3), (1000, 8, 0)])
def test_every_centre_gets_its_class_from_some_generated_row(classes, columns, nodes):
    model = centroid_model(0, classes, columns, nodes)
    rows, (team,) = generated(model), model.graph.teams
    won = {label for _, _, bids in routed(model, rows).at_teams for label in bids.argmax(axis=0).tolist()}
    assert won >= {bid.leaf.label for bid in team.bids if bid.traffic}
    assert len(rows) < 1000 + 4 * classes


@pytest.mark.parametrize("seed", range(8))
def test_every_bid_that_wins_any_of_many_rows_wins_a_generated_one(seed):
    model = random_model(seed, nodes=seed % 4 * 4, teams=3, classes=9, differences=seed >= 6)

    def wins(rows):
        at_teams = routed(model, rows).at_teams
        return {(vertex, place) for _, vertex, bids in at_teams for place in bids.argmax(axis=0).tolist()}

    many = random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 50_000)
    assert wins(generated(model)) >= wins(many) != set()


@pytest.mark.parametrize(("classes", "columns", "nodes"), [(3, 4, 0), (20, 2, 0), (12, 8, 2)])
def test_any_offset_that_is_off_by_one_and_any_wrong_weight_change_a_class(classes, columns, nodes):
    model = centroid_model(1, classes, columns, nodes)
    rows = generated(model)
    right = routed(model, rows).classes
    for place, bid in enumerate(model.graph.teams[0].bids):
        faults = [{"offset": bid.offset + error} for error in (-1, 1)]
        faults += [{"program": (*bid.program, Step(op, place % columns))} for op in (Op.ADD, Op.MINUS)]
        for fault in faults:
            assert (routed(with_bid(model, nodes, place, **fault), rows).classes != right).any(), fault
    coverage = coverage_of(model, rows)
    assert (coverage.bids, coverage.won, coverage.at_tie) == (classes,) * 3


def test_coverage_counts_wins_and_ties_and_names_a_bid_that_never_wins():
    x = (Step(Op.ADD, 0),)
    bids = [Bid((), 100, leaf(0), 5), Bid(x, 0, leaf(2), 5), Bid(x, 0, leaf(1), 5)]
    model = three_classes([Slot("x", Kind.NUMBER, exponent=0)], [Window(0, 0, 255, 1, 0, 0)], [], bids)
    far = coverage_of(model, np.float32([[0], [255]]))
    assert (far.bids, far.won, far.at_tie, far.missed) == (3, 2, 0, ["team 0's bid for 'mid'"])
    assert coverage_of(model, generated(model)).line() == (
        "Generated rows let 2 of 3 bids win, 2 of them right at a tie. "
        "They missed 1 that training took: team 0's bid for 'mid'."
    )


def test_each_grading_gets_small_middling_and_saturated_margins():
    model = centroid_model(2, 8, 12, nodes=2)
    seen = {grading: set() for vertex in model.graph.vertices for grading in vertex.gradings}
    for path in traces(model, generated(model)):
        for grading, margin in margins(model.graph, path):
            seen[grading].add(margin >> grading.shift)
    assert len(seen) == 12
    for steps in seen.values():
        assert set(np.digitize(list(steps), [1, 4, 16, 64, 256]).tolist()) == set(range(6))


def test_the_highest_and_lowest_bids_and_the_widest_margin_are_tried():
    model = centroid_model(3, 5, 30)
    weights = np.zeros((5, 30), int)
    for row, bid in zip(weights, model.graph.teams[0].bids, strict=True):
        for step in bid.program:
            row[step.feature] = step.weight if step.op is Op.ADD else -step.weight
    offsets = np.array([bid.offset for bid in model.graph.teams[0].bids])
    highest, lowest = (255 * weights.clip(*ends).sum(axis=1) + offsets for ends in ((0, 15), (-15, 0)))
    top = highest.argmax()
    widest = (255 * (weights[top] - weights).clip(0).sum(axis=1) + offsets[top] - offsets).max()
    bids = routed(model, generated(model)).at_teams[0][2].astype(int)
    assert (bids.max(), bids.min(), (bids[top] - bids).max()) == (highest.max(), lowest.min(), widest)


def test_every_category_is_tried_at_each_team_that_reads_it():
    slots = [Slot("x", Kind.NUMBER, exponent=0), Slot("town", Kind.CATEGORY, tuple(map(str, range(200))))]
    features = [Window(0, 0, 255, 1, 0, 0), *(Equals(1, value) for value in range(200))]
    towns = [Step((Op.ADD, Op.MINUS)[index % 2], index) for index in range(1, 201)]
    bids = [Bid(tuple(towns[:100]), 0, leaf(0)), Bid(tuple(towns[100:]), 0, leaf(1))]
    model = three_classes(slots, features, [Node((Step(Op.ADD, 0),), 9, 1, 2)], bids, bids)
    rows = generated(model)
    at_teams = routed(model, rows).at_teams
    assert [set(rows[here, 1].tolist()) >= set(range(200)) for here, _, _ in at_teams] == [True, True]


@pytest.mark.parametrize("nodes", [0, 1])
def test_a_team_that_reads_nothing_has_its_one_winner(nodes):
    above = [Node((Step(Op.ADD, 0),), 9, leaf(0), 1)][:nodes]
    bids = [Bid((), offset, leaf(label)) for label, offset in enumerate([3, 7, 7])]
    model = three_classes([Slot("x", Kind.NUMBER, exponent=0)], [Window(0, 0, 255, 1, 0, 0)], above, bids)
    assert coverage_of(model, generated(model)).won == 1
    assert 1 in {label for _, label in known_answers(model)}


def test_the_known_answers_of_one_team_are_right_and_have_every_class():
    model = centroid_model(0, 7, 3)
    rows, labels = zip(*known_answers(model), strict=True)
    assert [path.leaf.label for path in traces(model, np.array(rows))] == list(labels)
    assert set(labels) == set(range(7))
