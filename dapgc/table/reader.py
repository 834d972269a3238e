"""The entry points, for clean tables."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.schema import UNSEEN, Kind, Schema, Slot
from dapgc.table.types import Batch, ReadOptions, Table

DEFAULTS = ReadOptions()
MARKS = ["", "NA", "?"]


def _read(source: Any) -> pl.DataFrame:
    data = sys.stdin.buffer.read() if source == "-" else os.fspath(source)
    try:
        return pl.read_csv(data, null_values=MARKS, infer_schema_length=3000, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise DapgcError(f"cannot read {source}: {str(error).splitlines()[0]}") from error


def _frame(X: Any) -> pl.DataFrame:
    if isinstance(X, pl.DataFrame):
        return X
    if hasattr(X, "iloc"):
        return pl.from_pandas(X)
    X = np.asarray(X)
    return pl.DataFrame({f"x{i}": X[:, i] for i in range(X.shape[1])})


def _codes(text: pl.Series, known: Sequence[str]) -> NDArray:
    return text.cast(pl.String).replace_strict(list(known), range(len(known)), default=-1).to_numpy()


def _table(frame: pl.DataFrame, y: pl.Series, options: ReadOptions, like: Schema | None) -> Table:
    slots, columns = [], []
    for index, name in enumerate([s.name for s in like.slots] if like else frame.columns):
        cells = frame[name]
        free_text = cells.dtype == pl.String and cells.n_unique() > max(50, len(cells) // 5)
        kind = Kind.NUMBER if cells.dtype.is_numeric() else Kind.CATEGORY
        slot = (
            like.slots[index]
            if like
            else Slot(name, Kind.IGNORED if free_text or name in options.drop else kind)
        )
        column = None
        if slot.kind is Kind.NUMBER:
            column = (cells.shrink_dtype() if cells.dtype.is_integer() else cells).to_numpy()
        elif slot.kind is Kind.CATEGORY:
            new = sorted(set(cells.cast(pl.String).drop_nulls()) - set(slot.categories))
            slot = Slot(name, slot.kind, (*slot.categories, *new))
            column = _codes(cells, slot.categories)
        slots.append(slot)
        columns.append(column)
    labels = like.labels if like else ()
    labels += tuple(label for label in y.unique().sort().cast(pl.String) if label not in labels)
    readings = tuple(slot.kind.value for slot in slots)
    schema = Schema(tuple(slots), y.name, labels)
    return Table(schema, tuple(columns), _codes(y, labels).astype(np.int32), readings=readings)


def read_table(source: Any, options: ReadOptions = DEFAULTS, like: Schema | None = None) -> Table:
    frame = _read(source)
    target = options.target or (like.target if like else frame.columns[-1])
    return _table(frame.drop(target), frame[target], options, like)


def table_from_arrays(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    options: ReadOptions = DEFAULTS,
    like: Schema | None = None,
) -> Table:
    frame = _frame(X)
    if isinstance(y, str):
        table = _table(frame.drop(y), frame[y], options, like)
    else:
        table = _table(
            frame, pl.Series(getattr(y, "name", None) or "class", np.asarray(y).tolist()), options, like
        )
    return replace(
        table,
        weights=None if sample_weight is None else np.asarray(sample_weight, np.float64),
        groups=None if groups is None else np.unique(groups, return_inverse=True)[1].astype(np.int32),
    )


def _rows(frame: pl.DataFrame, schema: Schema, needed: Sequence[int]) -> NDArray[np.float32]:
    rows = np.full((len(frame), len(schema.slots)), np.nan, np.float32)
    for index in needed:
        slot = schema.slots[index]
        if slot.name not in frame:
            raise DapgcError(f"the model needs the column {slot.name!r}")
        cells = frame[slot.name]
        if slot.kind is Kind.CATEGORY:
            codes = _codes(cells, slot.categories)
            rows[:, index] = np.where(cells.is_null().to_numpy(), np.nan, np.maximum(codes, UNSEEN))
        else:
            rows[:, index] = cells.cast(pl.Float64).to_numpy()
    return rows


def read_batches(
    source: Any,
    schema: Schema,
    needed: Sequence[int],
    *,
    labelled: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Iterator[Batch]:
    for frame in _read(source).iter_slices(50_000):
        labels = frame[options.target or schema.target].cast(pl.String).to_list() if labelled else None
        yield Batch(_rows(frame, schema, needed), labels)


def rows_from_arrays(X: Any, schema: Schema, needed: Sequence[int]) -> NDArray[np.float32]:
    if isinstance(X, np.ndarray) and X.dtype.kind in "fiub":
        return np.ascontiguousarray(X, np.float32)
    return _rows(_frame(X), schema, needed)
