"""Arrays, lists, and pandas, polars and Arrow frames, as sources."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.breaks import Breaks
from dapgc.model.schema import Kind, Schema
from dapgc.table import label_types
from dapgc.table.batches import RowReader
from dapgc.table.builder import SeparateColumns, build_table
from dapgc.table.columns import FEW_CELLS, Texts
from dapgc.table.reader import column_names, is_arrow_table
from dapgc.table.source import (
    Cells,
    Chunk,
    NestedValues,
    Source,
    arrow_errors,
    cells_of,
    declared_categories,
    made_up_names,
)
from dapgc.table.spelling import are_words, clean
from dapgc.table.types import ReadOptions, Table

_PANDAS_TEXT_TYPES = ("str", "string", "category")


def table_from_frame(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    options: ReadOptions,
    like: Schema | None,
    breaks: Breaks | None,
    noun: str,
) -> Table:
    source, size = frame_source(X, noun)
    if not size or not source.names:
        raise DapgcError(f"the data is empty: it has {size} rows and {len(source.names)} columns")
    given = SeparateColumns()
    if isinstance(y, str):
        options = replace(options, target=y)
    elif y is not None:
        given.target, given.labels = _target_name(y, source), Texts.of(_cells_by_row(y, "y", size, noun))
        given.label_type = label_types.of_values(y)
    if sample_weight is not None:
        weights = np.full(size, sample_weight) if np.isscalar(sample_weight) else sample_weight
        if not isinstance(weights := _cells_by_row(weights, "sample_weight", size, noun), np.ndarray):
            raise DapgcError("sample_weight must hold numbers")
        given.weights = weights
    if groups is not None:
        given.groups = Texts.of(_cells_by_row(groups, "groups", size, noun))
    return build_table(source, options, like, given, breaks)


def rows_from_frame(
    X: Any, schema: Schema, needed: Sequence[int], missing: tuple[str, ...]
) -> NDArray[np.float32]:
    if isinstance(X, list | tuple) and X and not isinstance(X[0], Mapping):
        X = _array(X)
    source, size = frame_source(X)
    reader = RowReader(source, schema, needed, missing)
    chunk = next(source.chunks(()))
    values = reader.values(chunk)
    for index, column in reader.columns.items():
        slot = schema.slots[index]
        if slot.kind is Kind.CATEGORY and not source.named and are_words(slot.categories):
            # A bare array of numbers cannot spell words, so it gives indices, as emitted code takes.
            cells = chunk.column(column)
            if isinstance(cells, np.ndarray) and cells.dtype.kind != "b":
                values[index] = cells
            elif type(X) is np.ndarray and X.dtype == object:
                # Any text makes the column text, but a row's answer must not depend on the other rows.
                _keep_numbers(X[:, column], values[index])
    return reader.rows(values, 0, size)


def _keep_numbers(given: NDArray, indices: NDArray[np.float32]) -> None:
    if numeric := {each for each in set(map(type, given)) if issubclass(each, numbers.Real)} - {bool}:
        chosen = np.array([type(value) in numeric for value in given])
        with np.errstate(over="ignore"):
            indices[chosen] = given[chosen].astype(np.float64)


def _target_name(y: Any, source: Source) -> str:
    name = getattr(y, "name", None)
    if isinstance(name, str) and clean(name):
        if clean(name) in source.names:
            raise DapgcError(f"the target {name!r} is also a column of X; remove it from X, or rename y")
        return clean(name)
    return source.unused_name("class")


def frame_source(X: Any, noun: str = "row") -> tuple[Source, int]:
    """The columns, and the number of rows."""
    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    elif is_arrow_table(X):
        X = from_arrow(X)
    names, size, column = _columns(X)
    declared: frozenset[int] = frozenset()
    if isinstance(X, pl.DataFrame):
        declared = declared_categories(X.schema)
    elif _is_pandas(X, 2):
        declared = frozenset(index for index, dtype in enumerate(X.dtypes) if hasattr(dtype, "categories"))

    def cells(index: int) -> Cells:
        return _cells_by_row(column(index), f"column {names[index]!r}", size, noun)

    chunk = Chunk(size, cells, lambda row: f"{noun} index {row}")
    named = names != list(range(len(names)))
    titles = [clean(str(name)) for name in names] if named else made_up_names(range(len(names)))
    source = Source(
        titles, lambda _: iter([chunk]), named, declared_categories=declared, is_file=False, row_noun=noun
    )
    source.label_type = lambda index: label_types.of_values(column(index))
    # Arrow spells the numbers that name a pandas frame's columns.
    if column_names(X) and all(str(name).isdigit() for name in names):
        source.aliases = made_up_names(names) if named else list(map(str, names))
    return source, size


def from_arrow(table: Any) -> pl.DataFrame:
    with arrow_errors("an Arrow table"):
        return pl.from_dataframe(table)


def _columns(X: Any) -> tuple[list[Any], int, Callable[[int], Any]]:
    """The names, the number of rows, and a function that takes a column when it is wanted."""
    if isinstance(X, pl.DataFrame):
        return X.columns, X.height, X.to_series
    if _is_pandas(X, 2):
        dtypes = set(X.dtypes.tolist())
        if len(dtypes) == 1 and all(isinstance(each, np.dtype) and each.kind in "fiub" for each in dtypes):
            # Taking a column from pandas costs far more than taking it from an array.
            block = X.to_numpy()
            return list(X.columns), len(X), lambda index: block[:, index]
        return list(X.columns), len(X), lambda index: X.iloc[:, index]
    if hasattr(X, "toarray"):
        raise DapgcError("sparse data is not supported; convert it with .toarray()")
    if isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
        keys = dict.fromkeys(name for row in X for name in row)
        X = {name: [row.get(name) for row in X] for name in keys}
    if isinstance(X, Mapping):
        names, columns = list(X), [[value] if np.ndim(value) == 0 else value for value in X.values()]
        return names, max(map(len, columns), default=0), columns.__getitem__
    array = _array(X)
    if array.ndim != 2:
        raise DapgcError(
            f"X must have 2 dimensions, with rows of equal length, but its shape is {array.shape}"
        )
    return column_names(X) or list(range(array.shape[1])), len(array), lambda index: array[:, index]


def _is_pandas(values: Any, dimensions: int) -> bool:
    return hasattr(values, "iloc") and values.ndim == dimensions


def _array(values: Any) -> NDArray:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    # NumPy would turn a list's numbers into text if any cell is text.
    return np.asarray(values, object if isinstance(values, list | tuple) else None)


def _cells_by_row(values: Any, name: str, size: int, noun: str) -> Cells:
    if not isinstance(values, pl.Series) and not _is_pandas(values, 1):
        values = _array(values)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (size,):
        raise DapgcError(
            f"{name} must have one value for each of {size:,} {noun}s, but its shape is {values.shape}"
        )
    return _cells(values)


def _cells(values: Any) -> Cells:
    if isinstance(values, pl.Series):
        return cells_of(values)
    if _is_pandas(values, 1):
        if len(values) > FEW_CELLS and values.dtype.name in _PANDAS_TEXT_TYPES:
            # Each distinct value is converted once. A missing one has the code -1, so it is added last.
            codes, distinct = values.factorize()
            missing = [None] * bool(codes.min() < 0)
            return _object_cells([*distinct.tolist(), *missing])[codes]
        if not isinstance(values.dtype, np.dtype) or values.dtype.kind == "O":
            values = np.where(values.isna().to_numpy(), np.array(None), values.astype(object).to_numpy())
        values = np.asarray(values)
    kind = values.dtype.kind
    if kind in "fiub":
        return values.astype(np.float64) if values.itemsize > 8 or not values.dtype.isnative else values
    if kind == "c":
        raise DapgcError("Complex data not supported")
    if kind == "m":
        return values / np.timedelta64(1, "s")
    if kind == "M":
        return cells_of(pl.Series(values.astype("datetime64[ms]")))
    return _object_cells(values.tolist())


def _object_cells(values: list[Any]) -> Cells:
    types = set(map(type, values))
    if any(issubclass(each, dict | list | set | tuple | np.ndarray) for each in types):
        raise NestedValues
    if all(issubclass(each, numbers.Real | None) and each is not bool for each in types):
        whole = (
            all(issubclass(each, numbers.Integral) for each in types)
            and max(map(abs, values), default=0) < 2**63
        )
        try:
            return np.array(values, np.int64 if whole else np.float64)
        except OverflowError:
            pass
    try:
        return pl.Series(values if types <= {str, type(None)} else list(map(_text, values)), dtype=pl.String)
    except UnicodeError as error:
        raise DapgcError(f"a text is not valid Unicode: {error}") from error


def _text(value: Any) -> str | None:
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return None
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
