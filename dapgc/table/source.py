"""What every format is reduced to: named columns that arrive in chunks."""

import difflib
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.limits import MAX_COLUMNS
from dapgc.model.schema import LabelType
from dapgc.table.spelling import fold, listed, quoted

# Numbers with NaN for missing, or text with null for missing.
Cells = NDArray | pl.Series


class NestedValues(DapgcError):
    """A column holds lists or other objects."""

    def __init__(self) -> None:
        super().__init__("a column that is needed holds lists or other objects, not numbers or text")


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. `column` gives a column's cells, and `place` says where a row is, as in "line 7".

    `starts` are the rows that follow a break in the source itself, such as a blank line. Text has `lines`,
    which gives each row's line, and with several `files` each row has an index into the source's.
    """

    size: int
    column: Callable[[int], Cells]
    place: Callable[[int], str]
    starts: NDArray[np.intp] = field(default_factory=lambda: np.arange(0))
    lines: Callable[[], NDArray] | None = None
    files: NDArray[np.int32] | None = None


def line_place(lines: NDArray, files: NDArray | None, names: Sequence[str], row: int) -> str:
    return f"line {lines[row]}" if files is None else f"{names[files[row]]}: line {lines[row]}"


@dataclass
class Source:
    """`chunks(as_text)` starts at the first row on each call, and keeps those columns' spelling if it can.

    `named` is false if the names were made up. `decimal` is None unless the decimal mark is known,
    and `convention` is that mark unless the numbers are written plainly.
    `aliases` are what a model may call columns that a frame only numbers.
    `warnings` are notes that matter at prediction too, and more may be added as the chunks are read.
    `files` are the paths, if there are several or a folder was given, and `path` is that of a single file.
    """

    names: list[str]
    chunks: Callable[[Collection[int]], Iterator[Chunk]]
    named: bool = True
    decimal: str | None = None
    declared_categories: frozenset[int] = frozenset()
    notes: list[str] = field(default_factory=list)
    label_type: Callable[[int], LabelType] = lambda _: LabelType.STR
    aliases: Sequence[str] = ()
    convention: Literal[".", ","] | None = None
    is_file: bool = True
    warnings: list[str] = field(default_factory=list)
    files: Sequence[str] = ()
    path: str | None = None
    row_noun: str = "row"

    def __post_init__(self) -> None:
        refuse_too_wide(len(self.names))

    def read(self, as_text: Collection[int]) -> Iterator[Chunk]:
        """The chunks, of which there must be one."""
        chunk = None
        for chunk in self.chunks(as_text):
            yield chunk
        if chunk is None:
            raise DapgcError("there is a header but no rows")

    @cached_property
    def _by_folded_name(self) -> Mapping[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            found.setdefault(fold(name), []).append(index)
        return found

    def find(self, name: str) -> int | None:
        """The column of this name: in this letter case if there is one, else in any."""
        matches = self._by_folded_name.get(fold(name), [])
        matches = [index for index in matches if self.names[index] == name] or matches
        if len(matches) > 1:
            raise DapgcError(
                f"columns {matches[0] + 1} and {matches[1] + 1} have the duplicate name {quoted(name)}; "
                "rename one"
            )
        return matches[0] if matches else None

    def unused_name(self, name: str) -> str:
        while self.find(name) is not None:
            name += "_"
        return name

    def require(self, name: str, purpose: str) -> int:
        index = self.find(name)
        if index is not None:
            return index
        nearest = difflib.get_close_matches(fold(name), self._by_folded_name, n=1)
        if nearest:
            hint = f"did you mean {quoted(self.names[self._by_folded_name[nearest[0]][0]])}?"
        else:
            hint = f"the columns are {listed(self.names)}"
        raise DapgcError(f"no column {quoted(name)} {purpose}; {hint}")


def refuse_too_wide(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DapgcError(f"{columns:,} columns are more than the limit of {MAX_COLUMNS:,}")


def made_up_names(positions: Sequence[int]) -> list[str]:
    return [f"x{position}" for position in positions]


@contextmanager
def arrow_errors(what: str) -> Iterator[None]:
    # Arrow allows an offset such as +05:30 for a time zone. polars panics at one unless this is set, even in
    # a column that is not read, and has no argument for it. Unsetting it would fail reads on other threads.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, msgspec.DecodeError) as error:
        raise DapgcError(f"cannot read this as {what}: {str(error).partition(chr(10))[0]}") from error


def cells_of(series: pl.Series) -> Cells:
    dtype = series.dtype
    if dtype == pl.String:
        return series
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object) or dtype.is_extension():
        raise NestedValues
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        series = series.cast(pl.Datetime(dtype.time_unit))
    if dtype == pl.Duration:
        series = series.dt.total_seconds(fractional=True)
    elif not dtype.is_numeric():
        return series.cast(pl.String)
    elif dtype.is_decimal() or dtype in (pl.Int128, pl.UInt128) or series.has_nulls():
        series = series.cast(pl.Float64)
    return series.to_numpy()


def frame_chunk(frame: pl.DataFrame, place: Callable[[int], str]) -> Chunk:
    return Chunk(frame.height, lambda index: cells_of(frame.to_series(index)), place)


def blank_rows(frame: pl.DataFrame) -> pl.Series:
    """True for each row of text that holds nothing but spaces."""
    is_empty = pl.all().str.strip_chars().fill_null("") == ""
    return frame.select(pl.all_horizontal(pl.repeat(True, pl.len()), is_empty)).to_series()


def declared_categories(dtypes: pl.Schema) -> frozenset[int]:
    return frozenset(
        index for index, dtype in enumerate(dtypes.values()) if dtype in (pl.Categorical, pl.Enum)
    )
