"""What `eval`, `report` and `show` say of fitted rows and of the time limit, and in which encoding."""

import json
import os
import random
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from dapgc import api
from dapgc.encoding.digest import RowsDigest, with_rows_digests
from dapgc.model import Model, Point, Training, model_file
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Graph, Leaf, Node, Step
from dapgc.model.ops import Op
from dapgc.model.schema import Kind
from dapgc.table import ReadOptions
from tests.commands import PENGUINS, records, run, start, write_table
from tests.random_models import random_model, random_rows
from tests.views_models import fitted_tree

ROWS = records(PENGUINS.read_text())


@pytest.fixture(scope="module")
def model():
    """It reads a real and a category, both with gaps, and its estimate is 75%."""
    table = api.read(PENGUINS, options=ReadOptions(target="species"))
    slots = tuple(replace(s, exponent=-4) if s.kind is Kind.NUMBER else s for s in table.schema.slots)
    names = [slot.name for slot in slots]
    features = Window(names.index("bill_length_mm"), 500, 755, 1, 0, 0), Equals(names.index("sex"), 0)
    leaves = (Leaf(label, (1.0, 1.0, 1.0)) for label in range(2))
    graph = Graph(0, (Node((Step(Op.ADD, 0), Step(Op.ADD, 1)), 200, *leaves),))
    point = Point(graph, 0.75, ((0, 0, 30), (1, 0, 10)))
    training = Training(estimate="rows held out")
    return with_rows_digests(
        Model(replace(table.schema, slots=slots), features, (point,), 0, training), table
    )


def saved(model, folder):
    model_file.save(model, folder / "model")
    return folder / "model"


def test_eval_on_the_training_file_says_so_and_gives_the_estimate_first(model, tmp_path):
    path = saved(model, tmp_path)
    text = run("eval", path, PENGUINS).stdout
    assert text.startswith("Held-out accuracy 75.0% on 40 rows: rows held out.")
    assert text.index("was fitted to the rows given") < text.index("Fitted accuracy")
    found = json.loads(run("eval", path, PENGUINS, "--json").stdout)
    assert (found["fitted"], found["rows"], found["held_out"]["accuracy"]) == (True, len(ROWS), 0.75)


def test_the_report_on_the_training_file_leads_with_the_estimate(model, tmp_path):
    page = run("report", saved(model, tmp_path), "--data", PENGUINS, "-o", "-").stdout
    assert page.index("<b>75.0%</b>accuracy") < page.index("was fitted to the rows given")
    assert "Confusion matrix, on the fitted rows" in page


def test_fitted_rows_are_never_the_headline_even_without_an_estimate(model):
    bare = replace(model, front=(replace(model.point, confusion=()),))
    assert api.evaluate(bare, PENGUINS)[0].text().startswith("The model was fitted to the rows given")
    assert "</b>accuracy" not in api.report(bare, PENGUINS)


def test_the_training_rows_are_known_in_any_order_and_form(model, tmp_path):
    shuffled = random.Random(0).sample([*ROWS, ROWS[0] | {"species": ""}], len(ROWS) + 1)
    frame = pd.read_csv(PENGUINS).iloc[::-1, ::-1]
    frame.to_parquet(tmp_path / "rows.parquet", index=False)
    for data in write_table(tmp_path / "rows.csv", shuffled), frame, tmp_path / "rows.parquet":
        assert api.evaluate(model, data)[0].fitted


def test_other_rows_and_models_without_a_digest_are_evaluated_plainly(model, tmp_path):
    changes = {"species": "Gentoo"}, {"bill_length_mm": "60"}, {"sex": ""}
    for rows in ROWS[1:], ROWS * 2, *([ROWS[0] | change, *ROWS[1:]] for change in changes):
        evaluation = api.evaluate(model, write_table(tmp_path / "rows.csv", rows))[0]
        assert evaluation.text().startswith("Accuracy ") and evaluation.as_json()["held_out"] is None
    without = replace(model, front=(replace(model.point, rows_digest=""),))
    assert not api.evaluate(without, PENGUINS)[0].fitted


def test_batches_add_up_and_labels_belong_to_their_rows():
    rng, wide = np.random.default_rng(0), random_model(0, nodes=40, inputs=100)
    rows, classes = random_rows(rng, wide.schema.slots, wide.features, 500), rng.integers(4, size=500)

    def digest(batches, labels):
        found = RowsDigest(wide)
        assert 4 <= len(found.slots) <= 8
        for batch in batches:
            found.add(rows[batch][:, found.slots], labels[batch])
        return found.hex()

    whole = digest([slice(None)], classes)
    assert digest(np.array_split(rng.permutation(500), 7), classes) == whole
    assert digest([slice(None)], rng.permutation(classes)) != whole


def test_a_search_cut_short_by_the_time_limit_is_told(model):
    for was_cut in False, True:
        cut = replace(model, training=replace(model.training, ran_out_of_time=was_cut))
        for text in api.show(cut, "front"), api.report(cut):
            assert ("The time limit cut the search short" in text) == was_cut


@pytest.mark.parametrize("view", ["svg", "dot", "mermaid", "json", "report", "rules"])
def test_views_keep_their_text_on_a_cp1252_stream(view, tmp_path):
    _, tree = fitted_tree(5, classes=2)
    path = saved(replace(tree, schema=replace(tree.schema, labels=("größe", "温度"))), tmp_path)
    arguments = ("report", path, "-o", "-") if view == "report" else ("show", path, "--format", view)
    written, _ = start(*arguments, text=False, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).communicate()
    if view == "rules":
        assert "predict größe" in written.decode("cp1252")
        return
    readers = {"svg": lambda data: list(ElementTree.fromstring(data).itertext()), "json": json.loads}
    text = str(readers.get(view, bytes.decode)(written))
    assert "größe" in text and "温度" in text
