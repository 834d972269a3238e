"""Sources whose columns have types: frames, Arrow tables, Parquet and workbooks."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dapgc.table import ReadOptions, column_names, read_table, rows_from_arrays, table_from_arrays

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
