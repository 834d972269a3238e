"""Where the header and the data lie in the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import median_low
from typing import NamedTuple

import polars as pl

from dapgc.errors import DapgcError
from dapgc.model.schema import Schema
from dapgc.table.infer.target import TARGET_NAMES
from dapgc.table.source import blank_rows, made_up_names, refuse_too_wide
from dapgc.table.spelling import (
    MISSING_NUMBER_MARKS,
    PLAIN_NUMBER,
    clean,
    counted,
    fold,
    listed,
    looks_like_number,
    quoted,
)
from dapgc.table.types import ReadOptions

HEADING_ROWS = 4
ROWS_TO_JUDGE = 200


class Record(NamedTuple):
    """A row that is not blank, and the line on which it starts."""

    line: int
    cells: Sequence[str]


@dataclass(frozen=True)
class Layout:
    """Rows have `width` fields. `kept` are those that are columns, and `unused` those that must be empty."""

    first_line: int
    header: Sequence[str] | None
    width: int
    names: list[str]
    kept: list[int]
    unused: list[int]
    sample: Sequence[Sequence[str]]
    notes: list[str]

    @property
    def blank_is_missing(self) -> bool:
        """In a single column, skipping a blank row would move later predictions onto the wrong rows."""
        return self.width == 1

    def repeats_header(self, cells: Sequence[str]) -> bool:
        """As happens where files have been joined end to end."""
        header = self.header
        if not header or not 1 < len(cells) == len(header) or clean(cells[0]) != header[0]:
            return False
        return list(map(clean, cells)) == header and not all(map(looks_like_number, filter(None, header)))

    def columns_of(self, fields: pl.DataFrame, place: Callable[[int], str]) -> pl.DataFrame:
        for field in self.unused:
            cells = fields.to_series(field)
            for row in (~blank_rows(cells.to_frame())).arg_true().head(1):
                raise DapgcError(f"{place(row)}: {quoted(cells[row])} is in a column that has no name")
        return fields if len(self.kept) == self.width else fields[:, self.kept]


def find_layout(records: Sequence[Record], options: ReadOptions, schema: Schema | None, unit: str) -> Layout:
    """`unit` is what messages call a record: "line" or "row"."""
    if not records:
        raise DapgcError("the file is empty")
    refuse_too_wide(max(len(record.cells) for record in records))
    as_read, records = records, [Record(line, list(map(clean, cells))) for line, cells in records]
    width = Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]
    start, has_header = _top_row(records, width, options, schema, unit)
    header = records[start].cells if has_header else None
    data = records[start + has_header :]
    columns = list(zip_longest(*(record.cells for record in data), fillvalue=""))[:width]
    columns += [()] * (width - len(columns))

    notes = [f"skipped {counted(start, unit)} above the table"] if start else []
    titles = _titles(header, columns) if header else [""] * width
    kept = [field for field in range(width) if titles[field] or any(columns[field])]
    unused = sorted(set(range(width)) - set(kept))
    if header and len(kept) > 1 and not titles[kept[0]] and _mostly_distinct(columns[kept[0]]):
        notes.append("the first column has no name, and was taken as row names")
        del kept[0]
    if not header:
        # Without names an empty column still holds its place, unless separators at the rows' ends made it.
        kept = list(range(kept[0] if unit == "row" else 0, max(kept, default=0) + 1))
        unused = sorted(set(range(width)) - set(kept))
        notes.append(f"there is no header, so the columns are named x0 to x{len(kept) - 1}")
    names = [
        titles[field] or spare for field, spare in zip(kept, made_up_names(range(len(kept))), strict=True)
    ]
    first_line = records[start].line
    if header:
        first_line += 1 + (sum(cell.count("\n") for cell in as_read[start].cells) if unit == "line" else 0)
    return Layout(first_line, header, width, names, kept, unused, columns, notes)


def _top_row(
    records: Sequence[Record], width: int, options: ReadOptions, schema: Schema | None, unit: str
) -> tuple[int, bool]:
    """The table's first record, and whether that is a header."""
    start = _first_table_row(records, width)
    names = [*TARGET_NAMES, options.target or ""]
    names += [schema.target, *(slot.name for slot in schema.slots)] if schema else []
    known = set(map(fold, names))
    below = _Below(records[start + 1 :][:ROWS_TO_JUDGE], records[start].cells, width, options.missing)
    if below.is_header(records[start].cells, known) if options.header is None else options.header:
        return start + _header_among(records[start : start + HEADING_ROWS], below, known, unit), True
    while start and below.is_data(records[start - 1].cells):
        start -= 1
    if start and options.header is None and _is_heading(records, start - 1):
        named = _filled(records[start - 1].cells)
        if 2 * named > width:
            raise _misfit(named, width)
    return start, False


def _misfit(named: int, width: int) -> DapgcError:
    return DapgcError(f"the header names {counted(named, 'column')}, but most rows have {width}")


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _first_table_row(records: Sequence[Record], width: int) -> int:
    """Titles, comments and export details are narrower than the table."""
    usual = median_low(_filled(record.cells) for record in records[len(records) // 2 :])
    for index, (_, cells) in enumerate(records):
        fits = len(cells) >= width and not any(cells[width:])
        fits = fits or (len(cells) == width - 1 > 1 and _row_names_follow(records, index, width))
        if (fits and 2 * _filled(cells) > usual) or (len(cells) > width and _is_heading(records, index)):
            return index
    return 0


def _row_names_follow(records: Sequence[Record], index: int, width: int) -> bool:
    """R's write.table gives the row names no field in the header."""
    below = [cells for _, cells in records[index + 1 : index + ROWS_TO_JUDGE]]
    if not below or len(below[0]) != width or _is_heading(records, index + 1):
        return False
    return not below[0][-1] or len({cells[0] for cells in below}) == len(below)


def _is_heading(records: Sequence[Record], index: int) -> bool:
    """Whether this is the last row without numbers."""
    numbers = [any(map(looks_like_number, record.cells)) for record in records[index : index + 2]]
    return numbers == [False, True]


class _Below:
    """What the fields hold in the rows under a possible header."""

    def __init__(
        self, records: Sequence[Record], first: Sequence[str], width: int, missing: Sequence[str]
    ) -> None:
        rows = [cells for _, cells in records if len(cells) == width]
        if 10 * rows.count(first) <= len(rows):
            # Where files were joined, the header comes again.
            rows = [cells for cells in rows if cells != first]
        self.width = width
        self.marks = MISSING_NUMBER_MARKS | set(map(fold, missing))
        self.numeric: dict[int, Counter[str]] = {}
        self.repeated: dict[int, Counter[str]] = {}
        self.is_empty = not rows
        for field, cells in enumerate(zip(*rows, strict=True)):
            counts = Counter(cells)
            for cell in [cell for cell in counts if cell.lower() in self.marks]:
                del counts[cell]
            numbers = sum(count for cell, count in counts.items() if looks_like_number(cell))
            if counts and 2 * numbers >= counts.total():
                self.numeric[field] = counts
            elif counts and 2 * len(counts) <= counts.total():
                self.repeated[field] = counts

    def _in_number_fields(self, cells: Sequence[str]) -> list[str]:
        cells = [cell for field, cell in enumerate(cells) if field in self.numeric]
        return [cell for cell in cells if cell.lower() not in self.marks]

    def holds_number(self, cells: Sequence[str]) -> bool:
        return any(map(looks_like_number, self._in_number_fields(cells)))

    def is_data(self, cells: Sequence[str]) -> bool:
        return len(cells) == self.width and (self.holds_number(cells) or self.recurring(cells) > 0)

    def recurring(self, cells: Sequence[str], times: int = 1) -> int:
        return sum(
            self.repeated[field][cell] >= times for field, cell in enumerate(cells) if field in self.repeated
        )

    def is_heading(self, cells: Sequence[str]) -> bool:
        """Whether a row among those below has words over the numbers, and nothing that data rows have."""
        over_numbers = self._in_number_fields(cells)
        return len(over_numbers) > 1 and not self.holds_number(cells) and not self.recurring(cells, times=2)

    def is_header(self, cells: Sequence[str], known: set[str]) -> bool:
        texts = [cell for cell in cells if cell and not looks_like_number(cell)]
        if len(cells) < self.width or (self.is_empty and len(texts) == _filled(cells)):
            return True
        if any(fold(cell) in known for cell in texts) and not self.recurring(cells):
            return True
        over_numbers = self._in_number_fields(cells)
        words = sum(not looks_like_number(cell) for cell in over_numbers)
        if 2 * words > len(over_numbers):
            return True
        if not over_numbers:
            numbers = len(texts) < _filled(cells) and (self.is_empty or bool(self.numeric))
            return not numbers and 2 * self.recurring(cells) <= len(self.repeated) and bool(texts)
        if not words and all(cells[field] in counts for field, counts in self.numeric.items()):
            return False
        # Names that are numbers, such as wavelengths or pandas' 0, 1, 2, come in order.
        values = [float(cell) for cell in cells if PLAIN_NUMBER.fullmatch(cell)]
        if len(values) > 2 and values == list(range(len(values))) and len(values) == _filled(cells):
            return True
        ordered = all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))
        has_title = words > 0 or (len(values) > 2 and any(cells[field] for field in self.repeated))
        return ordered and has_title and not self.recurring(cells)


def _header_among(records: Sequence[Record], below: _Below, known: set[str], unit: str) -> int:
    """Export details or group names may stand above the header. Nothing may stand between it and the data."""

    def merit(index: int) -> int:
        return len(set(records[index].cells) - {""})

    best = 0
    for index, (line, cells) in enumerate(records[1:], 1):
        after_gap = line > records[index - 1].line + 1 and not any(map(looks_like_number, cells))
        if merit(index) > merit(best) and (
            below.is_heading(cells) or (after_gap and below.is_header(cells, known))
        ):
            best = index
        elif below.is_heading(cells):
            raise DapgcError(
                f"{unit} {line} looks like a row of units or a second header "
                f"({listed(list(filter(None, cells)), 4)}); keep one row of column names above the data"
            )
        elif merit(index) > merit(best) or below.recurring(cells, times=2):
            break
    return best


def _titles(header: Sequence[str], columns: Sequence[Sequence[str]]) -> list[str]:
    """A name or "" for each field of the data."""
    titles = list(header)
    # NumPy's savetxt writes the header as a comment.
    titles[0] = titles[0].removeprefix("# ") if len(titles) > 1 and " " not in titles[0][2:] else titles[0]
    if any(titles[len(columns) :]):
        raise _misfit(_filled(titles), len(columns))
    if len(titles) < len(columns) and any(columns[-1]):
        if len(titles) + 1 < len(columns) or len(set(columns[0])) < len(columns[0]):
            raise _misfit(len(titles), len(columns))
        titles.insert(0, "")
    return (titles + [""] * len(columns))[: len(columns)]


def _mostly_distinct(cells: Sequence[str]) -> bool:
    distinct = len(set(cells))
    return 3 * distinct > len(cells) or (distinct > 10 and all(cell.isdigit() for cell in cells))
