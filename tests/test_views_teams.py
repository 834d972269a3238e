"""Teams in every view. Printed bids are read back from their text alone, and held against the interpreter."""

import re
from fractions import Fraction

import numpy as np
import pygraphviz
import pytest
from msgspec.structs import replace

from dapgc.model import Model, Point
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Bid, Graph, Leaf, Node, Step, Team
from dapgc.model.interpreter import trace
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.views.diagrams import dot, mermaid
from dapgc.views.drawing import svg
from dapgc.views.explain import explain
from dapgc.views.importance import importance
from dapgc.views.rules import programs, rules
from dapgc.views.summary import summary, training_text
from tests.random_models import random_model, random_rows
from tests.test_views_diagrams import texts
from tests.test_views_rules import Reader, check_programs, without_fine_equals
from tests.views_models import linear_model

BID = re.compile(r"(c\d+) bids (.*?)(?: \(\+/- (\S+)\))? \[")


def with_graph(model, *teams, nodes=()):
    return replace(model, front=(Point(Graph(0, nodes, teams)),))


def bid(label, offset, *weights, counts=(1.0, 1.0, 1.0)):
    program = tuple(Step(Op.ADD if w > 0 else Op.MINUS, f, abs(w)) for f, w in enumerate(weights) if w)
    return Bid(program, offset, Leaf(label, counts), int(sum(counts)))


SMALL = with_graph(
    Model(
        Schema(
            (
                *(Slot(name, Kind.NUMBER, exponent=0) for name in ("x0", "x1")),
                Slot("x2", Kind.CATEGORY, ("red",)),
            ),
            "class",
            ("c0", "c1", "c2"),
        ),
        (Window(0, 10, 70, 4, 0, 80), Window(1, 0, 200, 1, 0, 100), Equals(2, 0)),
        (),
    ),
    Team((bid(0, 5, 2, -1), bid(1, 0, 0, 3, -1), bid(2, 40))),
)


def check_bids(model, rows):
    """Returns the margins."""
    reader, printed = Reader(model), BID.findall(" ".join(rules(model).split()))
    assert [label for label, _, _ in printed] == [f"c{b.leaf.label}" for b in model.graph.teams[0].bids]
    for row in rows.tolist():
        reader.row = dict(zip(reader.slots, row, strict=True))
        amounts = trace(model.graph, model.features, model.schema, row).bids
        for (_, formula, margin), amount in zip(printed, amounts, strict=True):
            assert abs(reader.formula(formula) - amount) <= Fraction(margin or 0), (formula, row)
    return [float(margin or 0) for _, _, margin in printed]


@pytest.mark.parametrize("seed", range(20))
def test_a_printed_bid_is_within_its_margin(seed):
    model = without_fine_equals(random_model(seed, nodes=0, teams=1, classes=6, differences=seed >= 10))
    check_bids(model, random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 20))


def test_bids_on_unrounded_codes_are_exact_and_others_are_close():
    rng = np.random.default_rng(0)
    assert not any(check_bids(SMALL, rng.choice([0, 1, 15, 60, 150, 300, np.nan], (60, 3))))
    assert max(check_bids(linear_model(5), np.float32(rng.uniform(-1, 17, (40, 4))))) < 20


def test_a_small_team_reads_as_a_linear_model():
    assert rules(SMALL).splitlines()[:6] == [
        "Rules for class. Start at team 0.",
        "",
        "team 0: the highest bid wins",
        "          c0 bids 8*x0 - x1 - 75 [3 rows, 33.3% right]",
        "          c1 bids 3*x1 - 128*(x2 is red) [3 rows, 33.3% right]",
        "          c2 bids 40 [3 rows, 33.3% right]",
    ]


@pytest.mark.parametrize("seed", range(6))
def test_printed_programs_compute_the_interpreters_bids(seed):
    model = without_fine_equals(random_model(seed, nodes=seed % 3, teams=2))
    check_programs(model, random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 10))


def test_every_view_sends_a_node_to_its_team_by_name():
    node = Node((Step(Op.ADD, 0),), 100, 1, Leaf(0, (9.0, 0.0, 0.0)), (9, 9))
    model = with_graph(SMALL, *SMALL.graph.teams, nodes=(node,))
    for text in rules(model), programs(model):
        assert "go to team 1" in text and "\nteam 1:" in text
    edges = {(edge[0], edge[1]) for edge in pygraphviz.AGraph(string=dot(model)).edges()}
    assert edges == {("n0", "n0_yes"), ("n0", "n1"), ("n1", "n1_0"), ("n1", "n1_1"), ("n1", "n1_2")}
    assert edges == set(re.findall(r'(\w+) -->\|".*"\| (\w+)', mermaid(model)))
    assert {"team 1", "c0", "bids 8*x0 - x1 - 75"} <= set(texts(svg(model)))
    assert texts(svg(model, 1))[-2:] == ["to team 1", "The 1 busiest of 2 nodes and teams."]


def test_a_large_team_is_drawn_and_explained_by_its_leading_bids():
    model = linear_model(60, columns=20)
    assert {"c56", "c59", "56 more bids"} <= set(texts(svg(model)))
    explanation = explain(model, list(range(20)))
    assert "and 50 other bids" in explanation.text() and len(explanation.text().splitlines()) < 50
    assert len(explanation.as_json()["team"]["bids"]) == 60
    title, *lines = explanation.team.lead_lines()
    assert f" by {sum(int(line.split()[-1]) for line in lines)}." in title


def test_the_lead_is_shared_among_the_columns():
    explanation = explain(SMALL, [70, 90, 0])
    assert explanation.as_json()["team"] == {
        "team": 0,
        "bids": [{"label": "c0", "bid": 395}, {"label": "c1", "bid": 142}, {"label": "c2", "bid": 40}],
        "lead": 253,
        "starting_lead": 65 - 300,
        "contributions": [
            {"name": "x0", "adds": 320},
            {"name": "x2", "adds": 128},
            {"name": "x1", "adds": 40},
        ],
    }
    changes = {column.name: column.change for column in explanation.columns}
    assert changes == {"x0": ("x0 < 39", "c1"), "x1": ("x1 >= 154", "c1"), "x2": None}
    assert "c0 leads c1 by 253." in explanation.text()


def test_a_team_that_reads_nothing_is_shown_and_its_tie_is_told():
    model = with_graph(SMALL, Team((bid(1, 7), bid(0, 7))))
    assert "c1 ties with c0 and is listed first" in explain(model, [0, 0, 0]).text()
    assert importance(model) == {}
    assert "c0 bids 7" in rules(model)


def test_a_team_of_two_has_the_importance_of_the_node_that_subtracts_its_bids():
    first, second = bid(0, 0, 2, 5, 1, counts=(9.0, 1.0, 0.0)), bid(1, 0, -1, 5, counts=(2.0, 30.0, 0.0))
    node = Node(bid(0, 0, 3, 0, 1).program, 0, second.leaf, first.leaf, (32, 10))
    root = Node((Step(Op.ADD, 1),), 50, 1, Leaf(2, (0.0, 0.0, 20.0)), (42, 20))
    as_team = importance(with_graph(SMALL, Team((first, second)), nodes=(root,)))
    assert as_team == pytest.approx(importance(with_graph(SMALL, nodes=(root, node))))


def test_the_summary_counts_teams_beside_nodes():
    constant = Point(Graph(Leaf(0, (1.0, 1.0, 1.0))), 0.25)
    model = replace(SMALL, front=(constant, *SMALL.front), chosen=1)
    assert [(p["nodes"], p["teams"], p["bids"]) for p in summary(model)["front"]] == [(0, 0, 0), (0, 1, 3)]
    text = training_text(model)
    assert ": 1 team with 3 bids, " in text and "nodes  teams  bids" in text and " 0.250" in text
