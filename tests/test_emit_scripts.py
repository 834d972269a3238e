"""The Python and NumPy modules take data as people hold it."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.python.module_parts import script_rows
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Node, Step
from dapgc.model.ops import Op
from dapgc.model.schema import MISSING, Kind, Slot
from tests.emitted import expected, leaf, linear_model, load_script, make_model, run

LABELS = ["long", "red", "no colour", "first class", "other"]
MODEL = make_model(
    [
        Slot("id", Kind.IGNORED),
        Slot("length", Kind.NUMBER, exponent=-1),
        Slot("colour", Kind.CATEGORY, ("green", "dark red")),
        Slot("deck", Kind.CATEGORY, ("1", "2", "3")),
    ],
    [Window(1, 0, 200, 1, 0, 0), Equals(2, 1), Equals(2, MISSING), Equals(3, 0)],
    [Node((Step(Op.ADD, i),), 21, i + 1 if i < 3 else leaf(4, 5), leaf(i, 5)) for i in range(4)],
    LABELS,
)
COLUMNS = {
    "deck": [2, 2, 3, 1, 2],
    "extra": ["x"] * 5,
    "colour": ["green", "dark red", None, "green", "blue"],
    "length": [10.5, 10.4, None, 1.0, 1.0],
}
PYTHON, VECTORS = load_script(MODEL, "python"), load_script(MODEL, "numpy")


@pytest.mark.parametrize(
    ("row", "label"),
    [
        (["a", 10.4999999999, "green", 2], "long"),
        (["a", 10**400, "green", 2], "long"),
        (["a", " 11 ", "green", "2"], "long"),
        (["a", "NA", " Dark  RED", "2"], "red"),
        (["a", "true", 1, 2], "red"),
        (["a", pd.NA, "", 2], "no colour"),
        (["a", None, np.nan, 2], "no colour"),
        (["a", 0, "1", 1], "first class"),
        (["a", 0, 0, "1.0"], "first class"),
        (["a", 0, "blue", 0], "other"),
        (["a", 0, 0.5, "top"], "other"),
    ],
)
def test_values_as_text_numbers_and_indices(row, label):
    assert PYTHON.predict(row) == PYTHON.predict(tuple(row)) == label
    assert VECTORS.predict([row]).tolist() == [label]


@pytest.mark.parametrize("holder", [dict, pd.DataFrame, pl.DataFrame, lambda c: pd.DataFrame(c).to_records()])
def test_columns_by_name(holder):
    assert VECTORS.predict(holder(COLUMNS)).tolist() == LABELS


def test_rows_by_name():
    assert [PYTHON.predict(row) for row in pl.DataFrame(COLUMNS).to_dicts()] == LABELS
    assert [PYTHON.predict(row) for _, row in pd.DataFrame(COLUMNS).iterrows()] == LABELS


def test_indices_of_numbered_categories_can_be_converted():
    rows = np.array([[0, 0, 0, deck] for deck in (0, 1, 0.5, np.nan)], np.float32)
    assert VECTORS.predict_class(script_rows(MODEL.schema, rows)).tolist() == expected(MODEL, rows)[0]


def test_masked_values_are_missing():
    assert VECTORS.predict(np.ma.array([[0, 50, 1, 2]], mask=[[0, 1, 1, 0]])).tolist() == ["no colour"]


@pytest.mark.parametrize(
    ("row", "message"),
    [({"length": 1, "deck": 1}, "colour"), ([1, 2, 3], "4"), ([0, "1 m", 0, 1], "'1 m' is not a number")],
)
def test_bad_rows_are_named(row, message):
    with pytest.raises(ValueError, match=message):
        PYTHON.predict(row)
    with pytest.raises(ValueError, match=message):
        VECTORS.predict({name: [value] for name, value in row.items()} if isinstance(row, dict) else [row])


def test_arrays_of_any_length_order_and_type_are_left_unchanged():
    model = linear_model(0, 5, 6, 5, 7, shared=False)
    module = load_script(model, "numpy")
    rows = np.random.default_rng(0).integers(0, 200, (100, 5)).astype(np.float32)
    classes = expected(model, rows)[0]
    strided = rows.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3]
    for view in (rows, strided, np.asfortranarray(rows), rows.astype(np.uint8), pd.DataFrame(rows)):
        assert module.predict_class(view).tolist() == classes
        assert np.array_equal(view, rows.astype(int))
    assert module.predict_class(np.tile(rows, (700, 1))).tolist() == classes * 700
    assert module.predict_class(rows[:1]).tolist() == classes[:1]
    assert module.predict(rows[:0]).shape == module.predict([]).shape == (0,)
    assert module.predict_proba(rows[:0]).shape == (0, 10)


def test_the_python_module_needs_only_the_standard_library(tmp_path):
    write_files(render(MODEL, "python", EmitOptions("m")), tmp_path)
    assert (
        run(sys.executable, "-S", "-c", "import m; print(m.predict([0, 99, 0, 1]))", cwd=tmp_path) == "long\n"
    )


def test_a_few_rows_that_skip_nodes_get_the_answers_of_a_large_batch():
    model = linear_model(2, 8, 10, 6, 3)
    rows = np.random.default_rng(0).integers(0, 256, (90, 8)).astype(np.float32)
    module, (classes, _) = load_script(model, "numpy"), expected(model, rows)
    assert hasattr(module, "_WEIGHTS") and len(set(classes)) > 1
    for size in 1, 5, 90:
        found = [module.predict_class(part) for part in rows.reshape(-1, size, 8)]
        assert np.concatenate(found).tolist() == classes
