import json
import re
from decimal import Decimal

import numpy as np
import pytest

from dapgc.lowering import lower, row_probabilities
from dapgc.model import Model, Point
from dapgc.model.features import Difference, Window
from dapgc.model.graph import Graph, Leaf, Node, Step
from dapgc.model.interpreter import trace
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.views.explain import explain
from tests.random_models import random_model, random_rows
from tests.views_models import fitted_tree


def answer(model, row, slot, value):
    changed = [*row[:slot], float(value), *row[slot + 1 :]]
    return model.schema.labels[trace(model.graph, model.features, model.schema, changed).leaf.label]


def values_that_pass(slot, when):
    """Raw values for which a printed test holds."""
    if when.endswith("missing"):
        return [0] if " not " in when else [np.nan]
    if slot.kind is Kind.CATEGORY:
        return [slot.categories.index(name) for name in re.findall(r"\w+", when)[2:]]
    borders = np.float32([word for word in when.split() if word[0] in "-0123456789"])
    nearby = [
        *borders,
        *np.nextafter(borders, np.float32(np.inf)),
        *np.nextafter(borders, np.float32(-np.inf)),
    ]
    return [value for value in nearby if eval(when, {slot.name: value})]


def holds(rule, value):
    """Whether a rule holds when its left side, a formula or a derived quantity, has this value."""
    bare = re.sub(r"x\d+ [-+] x\d+", "value", re.sub(r"x\d+ [-+] x\d+ is missing", "False", rule))
    if re.search(r"x\d|\(", bare):
        return value >= Decimal(rule.split()[-1])
    return eval(re.sub(r"-?\d\S*", r"D('\g<0>')", bare), {"D": Decimal, "value": value, "never": False})


@pytest.mark.parametrize("seed", range(30))
def test_explanations_agree_with_the_interpreter(seed):
    model = random_model(seed, length=4, differences=seed >= 12)
    check_explanations(
        model, random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 25)
    )


@pytest.mark.parametrize("seed", range(16))
def test_explanations_of_teams_agree_with_the_interpreter(seed):
    model = random_model(seed, nodes=seed % 4, length=5, differences=seed >= 8, teams=2, graded=seed % 3 > 0)
    check_explanations(
        model, random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 25)
    )


def check_explanations(model, rows):
    slots = model.schema.slots
    for row in rows[:6].tolist():
        found = json.loads(json.dumps(explain(model, row).as_json(), allow_nan=False))
        visits, leaf, *_ = trace(model.graph, model.features, model.schema, row)
        assert (
            found["prediction"]
            == f"c{leaf.label}"
            == max(found["probabilities"], key=found["probabilities"].get)
        )
        lowered = lower(model).graph
        own = row_probabilities(lowered, trace(lowered, model.features, model.schema, row))
        assert tuple(found["probabilities"].values()) == own
        assert [(each["node"], each["accumulator"]) for each in found["path"]] == [
            each[:2] for each in visits
        ]
        for each in found["path"]:
            if not each["exact"] and each["value"] != "missing":
                assert holds(each["rule"], Decimal(each["value"])) == each["holds"]
        for column in found["columns"]:
            slot, change = int(column["name"][1:]), column["change"]
            values = values_that_pass(slots[slot], change["when"]) if change else [np.nan, *rows[:, slot]]
            if slots[slot].kind is Kind.CATEGORY and not change:
                values = [np.nan, 0, 1, 2]
            expected = change["label"] if change else found["prediction"]
            assert {answer(model, row, slot, value) for value in values} == {expected}
            assert not change or expected != found["prediction"]


def test_the_path_is_that_of_the_tree():
    learner, model = fitted_tree(20)
    row = [200, 10, 90, 30, 250, 128]
    explanation = explain(model, row)
    passed = learner.decision_path([row]).indices[:-1]
    columns, thresholds = learner.tree_.feature[passed], learner.tree_.threshold[passed]
    assert {column.name for column in explanation.columns} == {f"x{column}" for column in columns}
    text = " ".join(explanation.text().split())
    assert text.startswith(f"Prediction: c{learner.predict([row])[0]} ")
    for column, threshold in zip(columns, thresholds, strict=True):
        word = "yes" if row[column] > threshold else "no"
        assert f"x{column} >= {int(threshold) + 1} {word}: the value is {row[column]} " in text


def test_a_difference_is_explained_by_its_value_and_by_either_column():
    slots = tuple(Slot(name, Kind.NUMBER, exponent=-8) for name in ("inlet", "outlet"))
    node = Node((Step(Op.ADD, 0),), 80, Leaf(0, (1.0, 0.0)), Leaf(1, (0.0, 1.0)))
    features = (Difference(0, -64, 64, 1, 0, 64, 1, 0, 99999),)
    model = Model(Schema(slots, "y", ("fine", "leak")), features, (Point(Graph(0, (node,))),))
    text = " ".join(explain(model, [300.125, 300]).text().split())
    assert "inlet - outlet >= 0.06 yes: the value is about 0.125 " in text
    assert "50.0% fine if inlet < 300.0625 outlet 300 50.0% fine if outlet >= 300.0664" in text
    assert "no: the value is missing" in explain(model, [300, np.nan]).text()


def test_the_change_is_the_nearest_in_the_columns_own_units():
    slots = tuple(Slot(name, Kind.NUMBER, exponent=0) for name in "ab")
    features = Difference(0, -100, 100, 1, 0, 0, 1, 0, 9), Window(0, 0, 2**20, 1, 13, 0)
    leaves = [Leaf(label, (1.0, 1.0, 1.0)) for label in range(3)]
    nodes = Node((Step(Op.ADD, 1),), 20, 1, leaves[2]), Node((Step(Op.ADD, 0),), 50, *leaves[:2])
    model = Model(Schema(slots, "y", ("low", "same", "far")), features, (Point(Graph(0, nodes)),))
    assert explain(model, [100_090, 100_000]).columns[0].change == ("a < 99950", "low")


def test_a_model_without_nodes_says_so():
    assert "for every row" in explain(random_model(0, nodes=0), [0] * 8).text()
