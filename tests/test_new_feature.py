"""A kind of feature that dapgc has never seen works in the views and in the rows for verification."""

import numpy as np
import pytest

from dapgc.encoding import encode
from dapgc.model import Model, Point
from dapgc.model.features import Window
from dapgc.model.graph import Graph, Leaf, Node, Step
from dapgc.model.ops import Op
from dapgc.model.schema import MISSING, Kind, Schema, Slot
from dapgc.views.diagrams import dot, mermaid
from dapgc.views.drawing import svg
from dapgc.views.importance import importance
from dapgc.views.rules import rules
from tests.test_verify_rows import check_every_edge_of_these_rows_is_reached, rows_at
from tests.test_views_explain import check_explanations
from tests.test_views_rules import check_programs, compare


class Total(Window, frozen=True, tag="total"):
    """A window on the sum of two columns."""

    other: int

    @property
    def slots(self):
        return self.slot, self.other

    def quantity(self, math, a, b):
        total = math.saturating_subtract(a, math.saturating_subtract(0, b))
        return math.select(
            math.equal(a, MISSING), MISSING, math.select(math.equal(b, MISSING), MISSING, total)
        )

    def solve(self, quantity, position, inputs):
        return quantity - inputs[1 - position]

    def describe(self, *names):
        return "({} + {})".format(*names)


TOTAL = Total(0, 256_000, 256_100, 5, 1, 33, 1)
A, B = Leaf(0, (1.0, 0.0)), Leaf(1, (0.0, 1.0))
MODEL = Model(
    Schema(tuple(Slot(f"x{index}", Kind.NUMBER, exponent=-8) for index in range(2)), "class", ("c0", "c1")),
    (TOTAL, Window(0, 0, 256_000, 65, 16, 0), Window(1, 0, 256_000, 65, 16, 0)),
    (
        Point(
            Graph(
                0,
                (
                    Node((Step(Op.ADD, 0),), 40, A, 1),
                    Node((Step(Op.ADD, 0),), 210, 2, A),
                    Node((Step(Op.ADD, 0, 2), Step(Op.MINUS, 1)), 200, B, 3),
                    Node((Step(Op.ADD, 2), Step(Op.MIN, 0)), 190, A, B),
                ),
            )
        ),
    ),
)


@pytest.fixture(scope="module")
def rows():
    """Two wide columns that add up to about 1000.2, with a few gaps."""
    rng = np.random.default_rng(0)
    first = rng.uniform(0, 1000, 400)
    values = np.float32([first, rng.normal(1000.2, 0.1, 400) - first]).T
    values[rng.random(values.shape) < 0.03] = np.nan
    assert len(np.unique(encode(MODEL.schema, [TOTAL], values))) > 50
    return values


def test_the_views_name_it():
    for view in rules, dot, mermaid, svg:
        assert "x0 + x1" in view(MODEL)
    assert "if x0 + x1 >= 1000.06 (+/- 0.0079)" in rules(MODEL)
    assert importance(MODEL).keys() == {0, 1} and sum(importance(MODEL).values()) == pytest.approx(1)


def test_rules_programs_and_explanations_agree_with_the_interpreter(rows):
    tally = compare(MODEL, rows)
    assert tally["sure"] > 0.9 * tally["all"]
    check_programs(MODEL, rows)
    check_explanations(MODEL, rows[:25])


def test_generated_rows_take_its_edges_and_its_steps(rows):
    check_every_edge_of_these_rows_is_reached(MODEL, rows)
    totals = set(rows_at(MODEL, 0).sum(axis=1).tolist())
    assert totals >= {step + side for step in TOTAL.steps for side in (-1, 0)}
