"""The command, the estimator and both modules read every value alike."""

import csv
import datetime
import math
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dapgc.runtime.values import read_number
from msgspec.structs import replace

from dapgc import DAPGClassifier, api
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.rendering import render
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Node, Step
from dapgc.model.ops import Op
from dapgc.model.schema import MISSING, Kind, Slot
from dapgc.table.text.numbers import NumberFormat
from tests.emitted import check_scripts, expected, leaf, load_script, make_model

OTHER = Slot("other", Kind.IGNORED)


def with_schema(model, **changes):
    return replace(model, schema=replace(model.schema, **changes))


def category_model(categories, decimal=None):
    """Its label is the category that it read, or "missing" or "unseen"."""
    values, count = [*range(len(categories)), MISSING], len(categories) + 2
    nodes = [
        Node((Step(Op.ADD, i),), 1, i + 1 if i + 1 < len(values) else leaf(i + 1, count), leaf(i, count))
        for i in range(len(values))
    ]
    slots = [Slot("v", Kind.CATEGORY, tuple(categories)), OTHER]
    model = make_model(
        slots, [Equals(0, value) for value in values], nodes, [*categories, "missing", "unseen"]
    )
    return with_schema(model, decimal=decimal)


def number_model(decimal=None):
    features = [Equals(0, MISSING), Window(0, 0, 2550, 1, 4, 0)]
    nodes = [
        Node((Step(Op.ADD, 0),), 1, 1, leaf(0, 3)),
        Node((Step(Op.ADD, 1),), 60, leaf(1, 3), leaf(2, 3)),
    ]
    slots = [Slot("v", Kind.NUMBER, exponent=0), OTHER]
    return with_schema(make_model(slots, features, nodes, ["missing", "small", "large"]), decimal=decimal)


def estimator_of(model, folder):
    api.save(model, folder / "model")
    return DAPGClassifier.load(folder / "model", text_labels=True)


def answers_by_name(model, values, folder):
    """From the estimator and the modules, which get all the values at once and then each alone."""
    python, vectors = load_script(model, "python"), load_script(model, "numpy")
    estimator = estimator_of(model, folder)
    together = pd.DataFrame({"v": pd.Series(values, dtype=object)})
    alone = [pd.DataFrame({"v": [value]}) for value in values]
    return [
        [python.predict({"v": value}) for value in values],
        vectors.predict(together).tolist(),
        [vectors.predict(frame)[0] for frame in alone],
        estimator.predict(together).tolist(),
        [estimator.predict(frame)[0] for frame in alone],
    ]


def answers_from_file(model, texts, folder):
    with open(folder / "rows.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("v", "other"), *((text, 1) for text in texts)])
    return api.predict(model, folder / "rows.csv")


@pytest.mark.parametrize(
    "spellings",
    [
        {"Acme Inc": ["Acme Inc.", "ACME  inc", "Acme\xa0Inc", " Acme Inc\t"], "Bolt": ["\ufeffBo\u200blt"]},
        {"1": ["1.0", "1.00", "\uff11", "1."], "many": ["Many"]},
        {"caf\xe9": ["cafe\u0301", "CAF\xc9"], "tea": ["\uff54\uff45\uff41"], "stra\xdfe": ["STRASSE"]},
        {"1": ["\uff11", "1."], "01": [], "none": ["None"]},
    ],
)
def test_what_training_merges_is_one_category_everywhere(spellings, tmp_path):
    texts = [text for usual, others in spellings.items() for text in [usual] * 20 + others]
    frame = pl.DataFrame({"v": pl.Series(texts, dtype=pl.Categorical)})
    table = api.read(frame, [i % 2 for i in range(len(texts))])
    categories = table.schema.slots[0].categories
    assert sorted(categories) == sorted(spellings)
    model, trained = category_model(categories), [categories[code] for code in table.columns[0]]
    assert answers_from_file(model, texts, tmp_path) == trained
    assert answers_by_name(model, texts, tmp_path) == [trained] * 5


@pytest.mark.parametrize(
    ("categories", "readings"),
    [
        (["Aa", "aa"], [("Aa", "Aa"), (" aa", "aa"), ("AA", "unseen"), (1, "unseen"), (0.0, "unseen")]),
        (["A b", "a b"], [("a  b", "a b"), ("A B", "unseen")]),
        (["02134", "10001"], [(2134, "02134"), ("2134", "02134"), (10001.0, "10001"), (1, "unseen")]),
        (["2", "3", "4", "5more"], [(2, "2"), (3.0, "3"), (np.int8(4), "4"), (0, "unseen")]),
        (["true", "false", "maybe"], [(1, "unseen"), (True, "true"), (0, "unseen"), (np.False_, "false")]),
        (["0", "1"], [(True, "unseen"), (1, "1"), (0.0, "0"), (False, "unseen")]),
        (
            ["0.1", "1.5"],
            [(np.float32(0.1), "0.1"), (Decimal("1.50"), "1.5"), ("1,5", "1.5"), (0.2, "unseen")],
        ),
        (["1,5", "1.5"], [("1,5", "1,5"), (1.5, "1.5")]),
        (["caf\xe9", "None"], [("caf\xe9".encode(), "caf\xe9"), (b"\xff", "unseen"), ("none", "None")]),
        (["None", "x"], [(mark, "missing") for mark in (None, np.nan, pd.NA, pd.NaT, "N/A\u200b", " ", "?")]),
    ],
)
def test_a_value_by_name_is_the_category_that_it_spells(categories, readings, tmp_path):
    model, (values, labels) = category_model(categories), map(list, zip(*readings, strict=True))
    assert answers_by_name(model, values, tmp_path) == [labels] * 5
    written = [(str(value), label) for value, label in readings if isinstance(value, str | int | float)]
    assert answers_from_file(model, [text for text, _ in written], tmp_path) == [each for _, each in written]


@pytest.mark.parametrize(
    ("categories", "values", "labels"),
    [
        (["2", "3", "4", "5more"], [2, 3, 4, 0], ["2", "3", "4", "unseen"]),
        (["red", "green"], [1, 0, 2, -1], ["green", "red", "unseen", "unseen"]),
        (["red", "green"], [1, 0.5, np.nan], ["green", "unseen", "missing"]),
        (["0.1", "7"], np.array([0.1, 7, 1], np.float32), ["0.1", "7", "unseen"]),
        (["True", "False"], [True, False], ["True", "False"]),
    ],
)
def test_a_number_without_a_name_is_an_index_only_among_words(categories, values, labels, tmp_path):
    model, rows = category_model(categories), np.column_stack([values, values])
    assert estimator_of(model, tmp_path).predict(rows).tolist() == labels
    assert load_script(model, "numpy").predict(rows).tolist() == labels
    assert list(map(load_script(model, "python").predict, rows)) == labels


def test_an_index_is_read_alike_beside_text_and_booleans():
    model = category_model(["True", "False"])
    rows = [[1, 0], [True, 0], [1.0, 0], [np.False_, 0], [0, 0], ["1", 0], [None, 0]]
    labels = ["False", "True", "False", "False", "True", "unseen", "missing"]
    assert api.predict(model, rows) == api.predict(model, np.array(rows, object)) == labels
    assert list(map(load_script(model, "python").predict, rows)) == labels
    assert load_script(model, "numpy").predict(rows).tolist() == labels


def test_generated_rows_reach_every_category_beside_numbers():
    model = category_model(["01", "1", "2.5", "5more", "inf"])
    rows = np.array([[index, 0] for index in (0, 1, 2, 3, 4, np.nan, -1)], np.float32)
    answers = expected(model, rows)
    assert answers[0] == list(range(7))
    check_scripts(model, rows, answers)


@pytest.mark.parametrize(
    ("decimal", "readings"),
    [
        (
            None,
            {"1,234.5": "large", "1 234,5": "large", "\u22122000": "small", "1,5": "small", ".": "missing"},
        ),
        (None, {"2.500": "small", b"2500": "large", " 1e3\xa0": "large", 10**400: "large", "-Inf": "small"}),
        (",", {"2.500": "large", "2,500": "small", "2.5": "small", "1,234.5": "large", "none": "missing"}),
        (".", {"2.500": "small", "2,500": "large", "2,5": "small", None: "missing"}),
    ],
)
def test_numbers_in_text_follow_training_where_there_is_doubt(decimal, readings, tmp_path):
    assert answers_by_name(number_model(decimal), list(readings), tmp_path) == [list(readings.values())] * 5


@pytest.mark.parametrize("text", ["1_000", "\u0661\u0662", "\uff11", "1,234", "0x10", "1e", "1\u200b"])
def test_what_the_reader_refuses_the_modules_refuse(text, tmp_path):
    model, frame = number_model(), pl.DataFrame({"v": [text]})
    for predict, rows in (
        (lambda rows: api.predict(model, rows), frame),
        (load_script(model, "numpy").predict, frame),
        (load_script(model, "python").predict, {"v": text}),
    ):
        with pytest.raises(ValueError, match=r"not a number|two readings|could be"):
            predict(rows)


def test_durations_are_seconds():
    model, values = number_model(), [datetime.timedelta(seconds=5), datetime.timedelta(hours=1)]
    frame = pd.DataFrame({"v": pd.Series(values, dtype="timedelta64[ns]")})
    labels = [load_script(model, "python").predict({"v": value}) for value in values]
    assert labels == load_script(model, "numpy").predict(frame).tolist() == api.predict(model, frame)
    assert labels == ["small", "large"]


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_one_text_is_read_as_the_bulk_parser_reads_it(decimal):
    rng = random.Random(0)
    parts = [
        *"0157",
        "12",
        "234",
        "000",
        *".,.,  '\xa0\u202f+-\u2212eE_",
        "inf",
        "nan",
        "inity",
        "\uff11",
        "NA",
    ]
    texts = sorted({"".join(rng.choices(parts, k=rng.randint(0, 6))) for _ in range(30_000)})
    numbers, bad = NumberFormat(decimal).parse(pl.Series(texts))
    # What training's mark cannot read is read with either.
    numbers[bad], worse = NumberFormat().parse(pl.Series(texts).gather(bad))
    refused = set(bad[worse].tolist())

    def read(text):
        try:
            return repr(read_number(text, decimal))
        except ValueError:
            return "refused"

    bulk = ["refused" if row in refused else repr(number) for row, number in enumerate(numbers.tolist())]
    assert [(text, each) for text, each in zip(texts, bulk, strict=True) if read(text) != each] == []
    assert min(len(refused), np.isfinite(numbers).sum()) > 1000


def test_names_that_are_numbers_and_arrow_tables_match_by_name():
    model = with_schema(
        number_model(), slots=(Slot("450", Kind.NUMBER, exponent=0), Slot("650", Kind.IGNORED))
    )
    frame, vectors = pd.DataFrame({650: [0, 2000], 450: [2000, 0]}), load_script(model, "numpy")
    for rows in frame, pa.table({"650": [0, 2000], "450": [2000, 0]}):
        assert vectors.predict(rows).tolist() == ["large", "small"]
    assert load_script(model, "python").predict(frame.iloc[0]) == "large"


@pytest.mark.parametrize(
    ("label_type", "labels", "values"),
    [
        ("bool", ["False", "True"], [False, True]),
        ("int", ["-1", "7"], [-1, 7]),
        ("int", ["-1", str(2**63 + 1)], [-1, 2**63 + 1]),
        ("float", ["2", "inf"], [2.0, math.inf]),
        ("str", ["1", "a\0"], ["1", "a\0"]),
    ],
)
def test_labels_have_the_type_that_was_trained_on(label_type, labels, values):
    nodes = [Node((Step(Op.ADD, 0),), 1, leaf(0), leaf(1))]
    model = make_model([Slot("v", Kind.NUMBER, exponent=0)], [Window(0, 0, 9, 1, 0, 0)], nodes, labels)
    model = with_schema(model, label_type=label_type)
    python, vectors = load_script(model, "python"), load_script(model, "numpy")
    assert repr([python.predict([0]), python.predict([1])]) == repr(values)
    assert repr(vectors.predict([[0], [1]]).tolist()) == repr(list(vectors.LABELS)) == repr(values)


@pytest.mark.parametrize("lang", ["python", "numpy"])
def test_a_model_without_categories_carries_no_code_for_them(lang):
    for model, needed in (number_model(), False), (category_model(["a", "b"]), True):
        (text,) = render(model, lang, EmitOptions()).values()
        assert ("unicodedata" in text, "def _category" in text) == (needed, needed)


@pytest.mark.parametrize("gaps", [0, 2, 40])
def test_a_row_by_name_needs_only_the_used_column_wherever_it_lies(gaps):
    slots = [*(Slot(f"unused{n}", Kind.IGNORED) for n in range(gaps)), Slot("v", Kind.CATEGORY, ("a", "b"))]
    node = Node((Step(Op.ADD, 0),), 1, leaf(0, 2), leaf(1, 2))
    module = load_script(make_model(slots, [Equals(gaps, 1)], [node], ["no", "yes"]), "python")
    assert [module.predict({"v": value}) for value in "ab"] == ["no", "yes"]
    with pytest.raises(ValueError, match="lacks column 'v'"):
        module.predict({"w": "a"})
