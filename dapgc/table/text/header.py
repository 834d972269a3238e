"""Where the header and the data lie in the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from statistics import median_low
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.schema import Schema
from dapgc.table.source import Chunk, Source, blank_rows, frame_chunk, made_up_names
from dapgc.table.spelling import clean, listed, looks_like_number, quoted
from dapgc.table.text.numbers import convention
from dapgc.table.text.row_roles import RowJudge, filled
from dapgc.table.types import ReadOptions
from dapgc.wording import counted

HEADING_ROWS = 4
ROWS_TO_JUDGE = 200


class SampleRow(NamedTuple):
    """A row that is not blank, and the line on which it starts."""

    line: int
    cells: Sequence[str]


@dataclass(frozen=True)
class TableArea:
    """Rows have `width` fields. `kept` are those that are columns, and `unused` those that must be empty."""

    unit: str
    first_line: int
    header: Sequence[str] | None
    width: int
    names: list[str]
    kept: list[int]
    unused: list[int]
    sample: Sequence[Sequence[str]]
    notes: list[str]
    is_stream: bool

    def keeps_blank_rows(self, predicting: bool) -> bool:
        """Skipping one would move later predictions onto the wrong rows. In a stream it is a break."""
        return (predicting or self.width == 1) and not self.is_stream

    def source(self, chunks: Callable[[Collection[int]], Iterator[Chunk]], decimal: str | None) -> Source:
        named, written = self.header is not None, convention(self.sample, decimal)
        return Source(self.names, chunks, named, decimal, notes=self.notes, convention=written)

    def repeats_header(self, fields: pl.DataFrame) -> NDArray[np.bool_]:
        """For each row. It happens where files have been joined end to end."""
        repeats, header = np.zeros(fields.height, bool), list(self.header or ())
        in_words = not all(map(looks_like_number, filter(None, header)))
        if in_words and self.width > 1 and set(fields.dtypes) == {pl.String}:
            for row in (fields[:, 0].fill_null("").str.strip_chars(" \t\ufeff") == header[0]).arg_true():
                cells = [clean(cell or "") for cell in fields.row(row)]
                repeats[row] = all(a == b for a, b in zip_longest(cells, header, fillvalue=""))
        return repeats

    def chunk(
        self,
        fields: pl.DataFrame,
        lines_of: Callable[[], NDArray],
        is_row: NDArray[np.bool_],
        joins: bool = True,
    ) -> Chunk:
        """`joins` is false if what came just before these fields was not a row."""
        starts = np.arange(0 if joins else 1)
        if not is_row.all():
            fields = fields.filter(is_row)
            starts = np.flatnonzero(~np.append(joins, is_row[:-1])[is_row])

        @cache
        def lines() -> NDArray:
            return lines_of()[is_row]

        def place(row: int) -> str:
            return f"{self.unit} {lines()[row]}"

        for field in self.unused:
            for row in (~blank_rows(fields[:, [field]])).arg_true().head(1):
                raise DapgcError(
                    f"{place(row)}: {quoted(fields[row, field])} is in a column that has no name"
                )
        chunk = frame_chunk(fields if len(self.kept) == self.width else fields[:, self.kept], place)
        return replace(chunk, starts=starts, lines=lines if self.unit == "line" else None)


def find_area(
    sample: Sequence[SampleRow], options: ReadOptions, schema: Schema | None, unit: str
) -> TableArea:
    """`unit` is what messages call a row: "line" or "row"."""
    if not sample:
        raise DapgcError("the file is empty")
    rows = [SampleRow(line, list(map(clean, cells))) for line, cells in sample]
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]

    top = _first_wide_row(rows, width)
    below = [row.cells for row in rows[top + 1 :][:ROWS_TO_JUDGE]]
    judge = RowJudge(rows[top].cells, below, width, options, schema)
    if judge.is_header(rows[top].cells) if options.header is None else options.header:
        top += _fullest_heading(rows[top : top + HEADING_ROWS], judge, unit)
        header, data = rows[top].cells, rows[top + 1 :]
        first_line = rows[top].line + 1 + ("".join(sample[top].cells).count("\n") if unit == "line" else 0)
    else:
        top = _first_data_row(rows, top, judge, options)
        # Empty cells above the first values are a row of text, but only the margin of a sheet.
        header, data, first_line = None, rows[top:], rows[top].line if top or unit == "row" else 1
    notes = [f"skipped {counted(top, unit)} above the table"] if top else []

    columns = list(zip_longest(*(row.cells for row in data), fillvalue=""))[:width]
    columns += [()] * (width - len(columns))
    titles = _titles(header, columns) if header else [""] * width
    kept = [field for field in range(width) if titles[field] or any(columns[field])]
    if not header:
        # Without names an empty column still holds its place, unless separators at the rows' ends made it.
        kept = list(range(kept[0] if unit == "row" else 0, max(kept, default=0) + 1))
        notes.append(f"there is no header, so the columns are named x0 to x{len(kept) - 1}")
    unused = sorted(set(range(width)) - set(kept))
    if header and len(kept) > 1 and not titles[kept[0]] and _mostly_distinct(columns[kept[0]]):
        notes.append("the first column has no name, and was taken as row names")
        del kept[0]
    names = [titles[field] or name for field, name in zip(kept, made_up_names(range(len(kept))), strict=True)]
    return TableArea(unit, first_line, header, width, names, kept, unused, columns, notes, options.stream)


def _first_wide_row(rows: Sequence[SampleRow], width: int) -> int:
    """Titles, comments and export details are narrower than the table."""
    usual = median_low(filled(row.cells) for row in rows[len(rows) // 2 :])
    for index, (_, cells) in enumerate(rows):
        fits = len(cells) >= width and not any(cells[width:])
        fits = fits or (len(cells) == width - 1 > 1 and _row_names_follow(rows, index, width))
        if (fits and 2 * filled(cells) > usual) or (len(cells) > width and _numbers_start_after(rows, index)):
            return index
    return 0


def _row_names_follow(rows: Sequence[SampleRow], index: int, width: int) -> bool:
    """R's write.table gives the row names no field in the header."""
    below = [cells for _, cells in rows[index + 1 : index + ROWS_TO_JUDGE]]
    if not below or len(below[0]) != width or _numbers_start_after(rows, index + 1):
        return False
    return not below[0][-1] or len({cells[0] for cells in below}) == len(below)


def _numbers_start_after(rows: Sequence[SampleRow], index: int) -> bool:
    return [any(map(looks_like_number, row.cells)) for row in rows[index : index + 2]] == [False, True]


def _fullest_heading(rows: Sequence[SampleRow], judge: RowJudge, unit: str) -> int:
    """Export details or group names may stand above the header. Nothing may stand between it and the data."""
    best, names = 0, [len(set(row.cells) - {""}) for row in rows]
    for index, (line, cells) in enumerate(rows[1:], 1):
        fuller = names[index] > names[best]
        after_gap = line > rows[index - 1].line + 1 and not any(map(looks_like_number, cells))
        if fuller and (judge.is_heading(cells) or (after_gap and judge.is_header(cells))):
            best = index
        elif judge.is_heading(cells):
            raise DapgcError(
                f"{unit} {line} looks like a row of units or a second header "
                f"({listed(list(filter(None, cells)), 4)}); keep one row of column names above the data"
            )
        elif fuller or judge.recurring(cells, times=2):
            break
    return best


def _first_data_row(rows: Sequence[SampleRow], top: int, judge: RowJudge, options: ReadOptions) -> int:
    """Rows with many empty cells were passed over as titles, and so was a header that is too short."""
    while top and judge.is_data(rows[top - 1].cells):
        top -= 1
    named = filled(rows[top - 1].cells) if top and _numbers_start_after(rows, top - 1) else 0
    if options.header is None and 2 * named > judge.width:
        raise _header_width_error(named, judge.width)
    return top


def _titles(header: Sequence[str], columns: Sequence[Sequence[str]]) -> list[str]:
    """A name or "" for each field of the data."""
    titles = list(header)
    # NumPy's savetxt writes the header as a comment.
    titles[0] = titles[0].removeprefix("# ") if len(titles) > 1 and " " not in titles[0][2:] else titles[0]
    if any(titles[len(columns) :]):
        raise _header_width_error(filled(titles), len(columns))
    if len(titles) < len(columns) and any(columns[-1]):
        if len(titles) + 1 < len(columns) or len(set(columns[0])) < len(columns[0]):
            raise _header_width_error(len(titles), len(columns))
        titles.insert(0, "")
    return (titles + [""] * len(columns))[: len(columns)]


def _header_width_error(named: int, width: int) -> DapgcError:
    return DapgcError(f"the header names {counted(named, 'column')}, but most rows have {width}")


def _mostly_distinct(cells: Sequence[str]) -> bool:
    distinct = len(set(cells))
    return 3 * distinct > len(cells) or (distinct > 10 and all(cell.isdigit() for cell in cells))
