"""The entry points. They import the parsers on first use, so that the table's types stay cheap to import."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dapgc.model.breaks import Breaks
from dapgc.model.schema import Kind, Schema
from dapgc.table.folders import Paths
from dapgc.table.number_types import as_float32
from dapgc.table.spelling import are_words
from dapgc.table.types import Batch, ReadOptions, Table

_DEFAULTS = ReadOptions()


def read_table(
    source: Paths,
    options: ReadOptions = _DEFAULTS,
    like: Schema | None = None,
    breaks: Breaks | None = None,
) -> Table:
    """Read a file, a folder, a list of either, or standard input for "-".

    `like` fixes the slots, category codes and class indices. New categories and labels are appended.
    `breaks` cuts a stream as an earlier one was.
    """
    from dapgc.table.builder import SeparateColumns, build_table
    from dapgc.table.several_files import open_data

    with open_data(source, options, like) as opened:
        table = build_table(opened, options, like, SeparateColumns(), breaks)
    places = tuple(f"{opened.path}: {at}" if opened.path else at for at in table.recording_places)
    return replace(table, notes=(*opened.warnings, *table.notes), recording_places=places)


def table_from_arrays(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    options: ReadOptions = _DEFAULTS,
    like: Schema | None = None,
    breaks: Breaks | None = None,
    noun: str = "row",
) -> Table:
    """Read an array, a list of rows or a frame. `y` is the labels, a column's name, or None to choose.

    `noun` is what messages call a row.
    """
    from dapgc.table.frames import table_from_frame

    return table_from_frame(X, y, sample_weight, groups, options, like, breaks, noun)


def read_batches(
    source: Paths,
    schema: Schema,
    needed: Sequence[int],
    *,
    labelled: bool = False,
    options: ReadOptions = _DEFAULTS,
    breaks: Breaks | None = None,
) -> Iterator[Batch]:
    """Read the `needed` slots of files, a bounded number of rows at a time, and cut them at `breaks`."""
    from dapgc.table.batches import source_batches
    from dapgc.table.several_files import open_data

    options = replace(options, stream=breaks is not None)
    with open_data(source, options, schema, predicting=not labelled) as opened:
        try:
            yield from source_batches(opened, schema, needed, labelled, options, breaks)
        finally:
            for message in opened.warnings:
                warnings.warn(message, stacklevel=2)


def column_names(X: Any) -> list[Any] | None:
    """The names as the frame has them, so pandas' may be numbers. None for anything that is not a frame."""
    if hasattr(X, "iloc"):
        return list(X.columns) if X.ndim == 2 else None
    if hasattr(X, "collect_schema"):
        return X.collect_schema().names()
    if is_arrow_table(X):
        # Converting would use up a stream, so pyarrow is asked itself.
        if isinstance(names := getattr(getattr(X, "schema", None), "names", None), list):
            return names
        from dapgc.table.frames import from_arrow

        return from_arrow(X).columns
    return list(X.__dataframe__().column_names()) if hasattr(X, "__dataframe__") else None


def is_arrow_table(X: Any) -> bool:
    """pandas, polars and single columns can export Arrow too."""
    return hasattr(X, "__arrow_c_stream__") and not hasattr(X, "iloc") and not hasattr(X, "null_count")


def rows_from_arrays(
    X: Any, schema: Schema, needed: Sequence[int], missing: tuple[str, ...] = ()
) -> NDArray[np.float32]:
    """The raw values of an array, a list of rows or a frame. Only the `needed` slots are meaningful."""
    if type(X) is np.ndarray and X.shape[1:] == (len(schema.slots),) and X.dtype.kind in "fiub":
        slots, number, indices = schema.slots, Kind.NUMBER, X.dtype.kind != "b"
        if all(slots[at].kind is number or (indices and are_words(slots[at].categories)) for at in needed):
            return as_float32(X)

    from dapgc.table.frames import rows_from_frame

    return rows_from_frame(X, schema, needed, missing)
