import json
import re
from decimal import Decimal

import numpy as np
import pytest

from dapgc.model.interpreter import trace
from dapgc.model.schema import Kind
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


@pytest.mark.parametrize("seed", range(12))
def test_explanations_agree_with_the_interpreter(seed):
    model = random_model(seed, length=4)
    slots = model.schema.slots
    rows = random_rows(np.random.default_rng(seed), slots, model.features, 25)
    for row in rows[:6].tolist():
        found = json.loads(json.dumps(explain(model, row).as_json(), allow_nan=False))
        visits, leaf = trace(model.graph, model.features, model.schema, row)
        assert (
            found["prediction"]
            == f"c{leaf.label}"
            == max(found["probabilities"], key=found["probabilities"].get)
        )
        assert [(each["node"], each["accumulator"]) for each in found["path"]] == [
            each[:2] for each in visits
        ]
        for each in found["path"]:
            if not each["exact"]:
                assert (Decimal(each["value"]) >= Decimal(each["rule"].split()[-1])) == each["holds"]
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


def test_a_model_without_nodes_says_so():
    assert "for every row" in explain(random_model(0, nodes=0), [0] * 8).text()
