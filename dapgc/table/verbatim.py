"""Rows as they were given, before any reading, for checking other code that reads them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.model.breaks import Breaks
from dapgc.model.schema import Kind, Schema
from dapgc.runtime.values import Categories, read_number
from dapgc.table.batches import RowReader, source_batches
from dapgc.table.folders import are_paths
from dapgc.table.frames import frame_source
from dapgc.table.reader import rows_from_arrays
from dapgc.table.several_files import open_data
from dapgc.table.source import Cells
from dapgc.table.types import Batch, ReadOptions

# Every row is kept up to this many values. After that, only rows that hold something new.
_ALL_ROWS_CELLS = 2**19


@dataclass(frozen=True)
class VerbatimRows:
    """Some rows, by their ascending `positions`, as an array of objects for each needed slot.

    `named` is false if the data had no column names of its own. `left_out` counts rows that would be here,
    but that only this file's own decimal mark or missing marks can read. In a stream, `starts` are
    the positions among all the rows at which a recording starts.
    """

    positions: NDArray[np.intp]
    columns: dict[int, NDArray[np.object_]]
    named: bool
    left_out: int
    starts: NDArray[np.intp] | None = None


def read_verbatim(
    data: Any, schema: Schema, needed: Sequence[int], options: ReadOptions, breaks: Breaks | None = None
) -> tuple[NDArray[np.float32], VerbatimRows]:
    """The raw values of every row of files or a frame, and enough rows as given to show any misreading."""
    if are_paths(data):
        with open_data(data, replace(options, stream=breaks is not None), schema) as source:
            rows, starts = _joined(list(source_batches(source, schema, needed, False, options, breaks)))
            sample = _sample(RowReader(source, schema, needed, options.missing), None, True)
            return rows, replace(sample, starts=starts)
    source, _ = frame_source(data)
    own = getattr(data, "iloc", data if isinstance(data, np.ndarray | pl.DataFrame) else None)
    sample = _sample(RowReader(source, schema, needed, options.missing), own, source.named)
    if breaks is None:
        return rows_from_arrays(data, schema, needed, options.missing), sample
    rows, starts = _joined(list(source_batches(source, schema, needed, False, options, breaks)))
    return rows, replace(sample, starts=starts)


def _joined(parts: list[Batch]) -> tuple[NDArray[np.float32], NDArray[np.intp] | None]:
    firsts = np.cumsum([0, *(len(part.rows) for part in parts[:-1])])
    starts = [
        first + part.starts for first, part in zip(firsts, parts, strict=True) if part.starts is not None
    ]
    return np.concatenate([part.rows for part in parts]), np.concatenate(starts) if starts else None


def _sample(reader: RowReader, own: Any, named: bool) -> VerbatimRows:
    """`own[rows, column]` gives a frame's own values, of which the reader's cells are a conversion."""
    seen: dict[int, set[object]] = {slot: set() for slot in reader.columns}
    values: dict[int, list[object]] = {slot: [] for slot in reader.columns}
    positions, first = [np.arange(0)], 0
    for chunk in reader.source.chunks(set(reader.columns.values())):
        cells = {slot: chunk.column(column) for slot, column in reader.columns.items()}
        chosen = first + np.arange(chunk.size) < _ALL_ROWS_CELLS // max(len(cells), 1)
        for slot in cells:
            chosen[_new_rows(cells[slot], reader.schema.slots[slot].kind, seen[slot])] = True
        rows = np.flatnonzero(chosen)
        for slot, column in reader.columns.items():
            taken = cells[slot][rows] if own is None else own[first + rows, column]
            values[slot] += taken.tolist() if hasattr(taken, "tolist") else taken.to_list()
        positions.append(first + rows)
        first += chunk.size
    kept = np.ones(sum(map(len, positions)), bool)
    if reader.source.decimal not in (None, reader.schema.decimal) or reader.number_format.missing:
        for slot in values:
            kept &= ~_needs_this_file(reader, slot, values[slot])
    columns = {slot: np.fromiter(column, object)[kept] for slot, column in values.items()}
    return VerbatimRows(np.concatenate(positions)[kept], columns, named, int((~kept).sum()))


def _new_rows(cells: Cells, kind: Kind, seen: set[object]) -> list[int]:
    """Where each value that is not in `seen` first appears. Numbers that differ only in digits are alike."""
    if isinstance(cells, np.ndarray) and kind is Kind.NUMBER:
        return []
    cells = pl.Series(cells)
    rows = cells.arg_unique()
    keys = cells[rows].cast(pl.String)
    if kind is Kind.NUMBER:
        keys = keys.str.replace_all("[0-9]", "0")
        rows, keys = (each[keys.arg_unique()] for each in (rows, keys))
    new = {key: row for key, row in zip(keys, rows, strict=True) if key not in seen}
    seen.update(new)
    return list(new.values())


def _needs_this_file(reader: RowReader, slot: int, values: list[object]) -> NDArray[np.bool_]:
    categories = reader.schema.slots[slot].categories
    here, trained = (
        Categories(categories, decimal).index if categories else partial(read_number, decimal=decimal)
        for decimal in (reader.source.decimal or reader.schema.decimal, reader.schema.decimal)
    )
    marks = set() if categories else {mark.strip().lower() for mark in reader.number_format.missing}
    special = {
        text
        for text in set(values)
        if isinstance(text, str)
        and (text.strip().lower() in marks or _reading(here, text) != _reading(trained, text))
    }
    return np.array([value in special for value in values], bool)


def _reading(read: Callable[[str], float], text: str) -> str | None:
    try:
        return repr(read(text))
    except ValueError:
        return None
