"""Sources whose columns have types: frames, Arrow tables, Parquet and workbooks."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from dapgc.table import (
    ReadOptions,
    column_names,
    read_batches,
    read_table,
    rows_from_arrays,
    table_from_arrays,
)

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(30, 3)).astype(np.float32)
CLASSES = RANDOM.choice(["p", "q"], 30)
FRAME = pd.DataFrame({"a": VALUES[:, 0], "b": VALUES[:, 1], "kind": CLASSES})


class OnlyArrow:
    def __init__(self, frame):
        self.__arrow_c_stream__ = pa.table(frame).__arrow_c_stream__


class OnlyProtocol:
    def __init__(self, frame):
        self.__dataframe__, self.__array__ = pa.table(frame).__dataframe__, frame.__array__


@pytest.mark.parametrize(
    "wrap",
    [
        pa.table,
        lambda frame: pa.table(frame).to_batches()[0],
        lambda frame: pa.table(frame).to_reader(),
        lambda frame: pl.from_pandas(frame).lazy(),
        OnlyArrow,
        OnlyProtocol,
    ],
)
def test_any_table_is_matched_by_name(wrap):
    frame = pd.DataFrame(VALUES, columns=list("abc"))
    schema = table_from_arrays(wrap(frame), CLASSES).schema
    moved = wrap(frame[list("cab")])
    assert column_names(moved) == list("cab")
    np.testing.assert_array_equal(rows_from_arrays(moved, schema, range(3)), VALUES)


@pytest.mark.parametrize("names", [[450, 650, 550], [0, 1, 2], [2, 0, 1], [1, 2, 3]])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0], [2, 1, 0]])
def test_columns_named_by_numbers_are_matched_by_name(names, order):
    frame = pd.DataFrame(VALUES, columns=names)
    schema, moved = table_from_arrays(frame, CLASSES).schema, frame.iloc[:, order]
    np.testing.assert_array_equal(rows_from_arrays(moved, schema, range(3)), VALUES)
    np.testing.assert_array_equal(table_from_arrays(moved, CLASSES, like=schema).rows(), VALUES)
    np.testing.assert_array_equal(rows_from_arrays(VALUES.tolist(), schema, range(3)), VALUES)


def test_only_frames_have_column_names():
    others = [VALUES, VALUES.tolist(), FRAME["a"], pl.Series([1]), pa.chunked_array([[1]])]
    assert list(map(column_names, others)) == [None] * 5


@pytest.mark.parametrize(
    "column",
    [
        pd.period_range("2024-01", periods=30, freq="M"),
        pd.date_range("2024-01-01", periods=30, tz=datetime.timezone(datetime.timedelta(hours=5.5))),
        pd.interval_range(0, 30),
        pd.arrays.ArrowExtensionArray(pa.array(['{"a": 1}', "{}"] * 15, pa.json_())),
    ],
    ids=["period", "offset", "interval", "JSON"],
)
def test_a_column_of_a_special_type_is_ignored(column, tmp_path):
    arrow = pa.table(FRAME).add_column(0, "special", pa.array(column))
    pq.write_table(arrow, tmp_path / "t")
    dropped = read_table(tmp_path / "t", ReadOptions(drop=("special",)))
    for table in (read_table(tmp_path / "t"), dropped, table_from_arrays(arrow, "kind")):
        assert table.readings[0].startswith("ignored")
        np.testing.assert_array_equal(table.rows()[:, 1:], VALUES[:, :2])


def test_a_stored_index_is_left_out_unless_it_is_asked_for(tmp_path):
    FRAME.assign(island=RANDOM.choice(["n", "s", "w"], 30)).set_index("island").to_parquet(tmp_path / "t")
    table = read_table(tmp_path / "t")
    assert (table.schema.target, len(table.schema.slots)) == ("kind", 2)
    assert table.notes == ("left out the index 'island'",)
    assert read_table(tmp_path / "t", ReadOptions(target="Island")).schema.labels == ("n", "s", "w")
    assert set(read_table(tmp_path / "t", ReadOptions(target="kind", group="island")).groups) == {0, 1, 2}
    kept = read_table(tmp_path / "t", ReadOptions(target="kind", categorical=("island",)))
    np.testing.assert_array_equal(next(read_batches(tmp_path / "t", kept.schema, range(3))).rows, kept.rows())


@pytest.mark.parametrize("codes", [[30, 10, 20], [1.5, 2.5, None], [True, False, True]])
def test_a_categorical_reads_from_parquet_as_from_the_frame(codes, tmp_path):
    frame = FRAME.assign(code=pd.Categorical(codes * 10))
    frame.to_parquet(tmp_path / "t")
    table, expected = read_table(tmp_path / "t", ReadOptions(target="kind")), table_from_arrays(frame, "kind")
    assert table.readings == expected.readings and table.readings[-1].startswith("category")
    np.testing.assert_array_equal(table.rows(), expected.rows())


def test_durations_in_a_workbook_are_seconds_and_times_of_day_are_not(tmp_path):
    seconds = [90.5, None, 75 * 86400, *RANDOM.integers(1, 10**5, 27).tolist()]
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        elapsed, clock = (book.add_format({"num_format": form}) for form in ("[h]:mm:ss", "hh:mm"))
        sheet.write_row(1, 1, ["wait", "start", "class"])
        for row, (wait, label) in enumerate(zip(seconds, CLASSES, strict=True), 2):
            sheet.write(row, 1, wait and wait / 86400, elapsed)
            sheet.write(row, 2, RANDOM.random(), clock)
            sheet.write(row, 3, label)
    table = read_table(tmp_path / "t.xlsx")
    assert table.readings == ("number, 1 missing", "ignored (timestamp)")
    np.testing.assert_array_equal(table.columns[0], np.array(seconds, float))


LABELS = {
    "list of integers": ([3, 10, None], [3, 10]),
    "list of integers and NaN": ([3, 10, np.nan], [3, 10]),
    "list of numbers": ([1, 2.5, 1], [1.0, 2.5]),
    "list of booleans": ([True, False, None], [False, True]),
    "list of digits": (["1", "2", "1"], ["1", "2"]),
    "mixed list": ([1, "b", 1], ["1", "b"]),
    "unsigned": (np.array([0, 7, 7], np.uint8), [0, 7]),
    "booleans": (np.array([True, False, True]), [False, True]),
    "floats": (pd.Series([0, 1, np.nan]), [0.0, 1.0]),
    "nullable integers": (pd.Series([0, 1, None], dtype="Int64"), [0, 1]),
    "nullable booleans": (pd.Series([True, False, None], dtype="boolean"), [False, True]),
    "objects": (pd.Series([5, 6, pd.NA], dtype=object), [5, 6]),
    "categorical integers": (pd.Series(pd.Categorical([5, 6, None])), [5, 6]),
    "categorical booleans": (pd.Series(pd.Categorical([True, False, True])), [False, True]),
    "polars integers": (pl.Series([-1, 1, None]), [-1, 1]),
    "polars booleans": (pl.Series([True, False, None]), [False, True]),
    "Arrow integers": (pa.chunked_array([[-1, 1, None]]), [-1, 1]),
}


@pytest.mark.parametrize("form", LABELS)
def test_labels_keep_their_type(form, tmp_path):
    labels, expected = LABELS[form]
    tables = [
        table_from_arrays(VALUES[:3], labels),
        table_from_arrays({"a": VALUES[:3, 0], "y": labels}, "y"),
    ]
    if isinstance(labels, pd.Series):
        frame = FRAME[["a"]].head(3).assign(target=labels)
        frame.to_parquet(tmp_path / "t")
        tables += [table_from_arrays(frame, None), read_table(tmp_path / "t")]
    for table in tables:
        assert repr(table.schema.label_values) == repr(expected)


def test_like_keeps_the_label_type_while_the_labels_fit_it(tmp_path):
    like = table_from_arrays(FRAME[["a"]], [0, 1] * 15).schema
    for label, expected in (("2.0", [0, 1, 2]), ("other", ["0", "1", "other"])):
        (tmp_path / "t").write_text(f"a,class\n0.5,1\n0.7,{label}\n")
        assert repr(read_table(tmp_path / "t", like=like).schema.label_values) == repr(expected)
        assert read_table(tmp_path / "t").schema.label_type == "str"


@pytest.mark.parametrize("wrap", [list, lambda rows: np.array(rows, object)])
@pytest.mark.parametrize("label", [[], ["p"]])
def test_an_index_stays_one_among_rows_that_spell_the_category(wrap, label):
    schema = table_from_arrays({"a": VALUES[:, 0], "tint": ["blue", "red"] * 15}, CLASSES).schema
    rows = wrap([[0.5, tint, *label] for tint in (1, "red", 0.0, "blue", None)])
    np.testing.assert_array_equal(rows_from_arrays(rows, schema, range(2))[:, 1], [1, 1, 0, 0, np.nan])


@pytest.mark.parametrize("dtype", ["string", "category"])
@pytest.mark.parametrize(
    "values", [["b", " a", "NA", "c"], ["b", None, "a"], [3, 1, 2], [3, None, 1], [None]]
)
def test_a_long_pandas_column_is_read_as_a_short_one_is(values, dtype):
    short = pd.DataFrame({"v": pd.Series(values * 12, dtype=dtype), "w": 1.0})
    short["class"] = np.resize(["p", "q"], len(short))
    options = ReadOptions(categorical=("v",))
    few, many = (table_from_arrays(pd.concat([short] * count), "class", options=options) for count in (1, 30))
    assert many.schema == few.schema
    np.testing.assert_array_equal(many.rows(), np.tile(few.rows(), (30, 1)))
