"""The Python and NumPy modules print any feature from its expression, even one that only a test defines."""

import numpy as np
import pytest

from dapgc.lowering import lower
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Node, Step
from dapgc.model.interpreter import to_code, to_integer
from dapgc.model.ops import Op
from dapgc.model.schema import MISSING, Kind, Slot
from tests.emitted import check_scripts, expected, leaf, load_script, make_model
from tests.random_models import random_model, random_rows
from tests.test_emit_features import Magnitude
from tests.test_new_feature import Total

SLOTS = [
    Slot("colour", Kind.CATEGORY, ("red", "green")),
    Slot("a", Kind.NUMBER, exponent=-1),
    Slot("b", Kind.NUMBER, exponent=-1),
]
ODD = [np.nan, np.inf, -np.inf, 3e9, -3e9, 0.5, -0.5, -1, 2, 7]


class Sign(Equals, frozen=True, tag="sign"):
    """A test with more than two outcomes, which works out one constant from another."""

    def code(self, math, quantity):
        return math.rescale(math.clamp(quantity, self.value - 1, self.value + 1), self.value - 1, 50, 0)

    @property
    def steps(self):
        return [self.value, self.value + 1]


class Known(Equals, frozen=True, tag="known"):
    """Tells an unseen category from all others."""

    def code(self, math, quantity):
        return math.select(math.equal(quantity, -1), 0, 9)

    @property
    def steps(self):
        return [-1, 0]


def check_codes(features):
    """Node n adds up feature n alone, and every row visits every node."""
    nodes = [
        Node((Step(Op.ADD, i), Step(Op.ADD, len(features), 2)), 509, i + 1, leaf(i % 2))
        for i in range(len(features))
    ]
    nodes.append(Node((Step(Op.ADD, len(features)),), 100, leaf(0), leaf(1)))
    slots = [*SLOTS, Slot("zero", Kind.NUMBER, exponent=0)]
    model = make_model(slots, [*features, Window(3, 0, 255, 1, 0, 0)], nodes)
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.integers(0, 2, (600, 1)), rng.uniform(-90, 90, (600, 2)), np.zeros((600, 1))])
    odd = (rng.random(rows.shape) < 0.2) & [True, True, True, False]
    rows[odd] = rng.choice(ODD, odd.sum())
    codes = [
        [to_code(each, *(to_integer(slots[slot], row[slot]) for slot in each.slots)) for row in rows.tolist()]
        for each in features
    ]
    python, vectors = (load_script(model, lang, traced=True) for lang in ("python", "numpy"))
    for row in rows.tolist():
        python.predict(row)
    vectors.predict(rows)
    assert [[a for node, a in python.VISITS if node == i] for i in range(len(features))] == codes
    assert [a.tolist() for _, _, a in vectors.VISITS[: len(features)]] == codes


@pytest.mark.parametrize(
    "features",
    [
        [Total(1, -200, 300, 1, 1, 251, 2)],
        [Total(1, -200, 300, 1, 1, 251, 2), Total(2, 0, 80, 3, 0, 0, 1), Window(1, -5, 5, 20, 0, 3)],
        [Magnitude(1, 0, 200, 1, 0, 0), Magnitude(1, 0, 50, 5, 0, 9)],
        [Sign(1, 0), Sign(1, 40), Equals(1, 4), Equals(1, MISSING), Sign(2, -2)],
        [Known(0, 0), Equals(0, 1)],
    ],
)
def test_a_new_kind_of_feature_needs_only_its_definition(features):
    check_codes(features)


@pytest.mark.parametrize("seed", [0, 2, 3, 5])
def test_random_graphs_with_differences(seed):
    model = random_model(seed, nodes=10, inputs=9, differences=True)
    assert any(len(value.feature.slots) == 2 for value in lower(model).values.values())
    rows = random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 300)
    answers = expected(model, rows)
    assert len(set(answers[0])) > 1
    check_scripts(model, rows, answers)
