"""What boards and loggers write around their samples: banners, units, resets and times of arrival."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.model.schema import Schema
from dapgc.table.spelling import MISSING_NUMBER_MARKS, clean, fold, looks_like_number
from dapgc.table.text.header import SampleRow, TableArea, find_area
from dapgc.table.text.numbers import NumberFormat
from dapgc.table.types import ReadOptions
from dapgc.wording import counted

# Arduino's serial monitor starts each line like this.
MONITOR_PREFIX = re.compile(rb"(?m)^\d\d:\d\d:\d\d[.:]\d{3} ->(?: |$)")
_BARE_PREFIX = re.compile(MONITOR_PREFIX.pattern + rb" *$")
_MONITOR_TIME, _MONITOR_COLUMN = re.compile(r"\d\d:\d\d:\d\d[.:]\d{3}"), "monitor_time"
_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\s(\[]*[/%°²^][^\s(\[]*|-|[mµunkh]?([sgmGVATNW]|(?i:pa|hz|dps|bar|gauss))|[CFK]"
    r"|(?i:sec|seconds|deg ?[cf]?|rad|rpm|lux|lx|ppm|db|lsb|counts?|raw|adc|a\.?u\.?|units?)"
)


def has_monitor_prefix(head: bytes) -> bool:
    return 2 * len(MONITOR_PREFIX.findall(head)) > head.count(b"\n")


def with_time_column(block: bytes, separator: str) -> bytes:
    return _BARE_PREFIX.sub(b"", block).replace(b" -> ", separator.encode())


def number_fields(columns: Sequence[Sequence[str]]) -> list[int]:
    return [at for at, cells in enumerate(columns) if 2 * sum(map(looks_like_number, cells)) > len(cells)]


def capture_area(
    sample: Sequence[SampleRow], options: ReadOptions, schema: Schema | None, unit: str
) -> TableArea:
    """As `find_area`, but samples are known by their numbers, and anything may stand around the header."""
    rows = [SampleRow(line, list(map(clean, cells))) for line, cells in sample]
    widths = Counter(len(row.cells) for row in rows if any(map(looks_like_number, row.cells)))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    wide = [row for row in rows if len(row.cells) == width]
    fields = number_fields(list(zip(*(row.cells for row in wide[-200:]), strict=True)))
    marks = MISSING_NUMBER_MARKS | set(map(fold, options.missing))
    if not (data := _from_first_sample(wide, fields, marks)):
        return find_area(sample, options, schema, unit)
    first = data[0].line
    above = [row.cells for row in rows if row.line < first]
    header = None
    if options.header is not False:
        used = 1 + max(at for row in data[:20] for at, cell in enumerate(row.cells) if cell)
        headings = [
            row for row in rows if used <= len(row.cells) <= width + 1 and _has_words(row.cells, fields)
        ]
        # A capture that began in mid-run has its header after the first reset.
        header = _names([row for row in headings if row.line < first] or headings[:1])
    if header:
        options = replace(options, header=True)
    elif above and options.header is not False and _may_be_header(above[-1], width):
        header = above[-1]
    if header and _MONITOR_TIME.fullmatch(header[0]):
        header = [_MONITOR_COLUMN, *header[1:]]
    area = find_area([SampleRow(first - 1, header), *data] if header else data, options, schema, unit)
    skipped = len(above) - (header is not None)
    notes = [f"skipped {counted(skipped, unit)} above the samples"] * (skipped > 0)
    return replace(area, first_line=max(area.first_line, first), notes=notes + area.notes)


def _from_first_sample(rows: list[SampleRow], fields: list[int], marks: frozenset[str]) -> list[SampleRow]:
    """The rows that hold numbers, from the first that is neither a setting nor cut off at its start."""
    data = [row for row in rows if any(looks_like_number(row.cells[at]) for at in fields)]
    for index, (_, cells) in enumerate(data):
        # Under a header, a line is whole.
        is_cut = (
            data[0] is rows[0]
            and cells[0][:1] in ("", ".")
            and all(row.cells[0][:1] not in ("", ".") for row in data[1:])
        )
        numbers = sum(looks_like_number(cells[at]) or cells[at].lower() in marks for at in fields)
        # A sample with one faulty cell stays, to be refused as it would be further down.
        is_faulty = 2 * numbers > len(fields) and any(map(str.isdigit, cells[0]))
        if (numbers == len(fields) or is_faulty) and not (is_cut and index == 0 and len(data) > 1):
            return data[index:]
    return []


def _has_words(cells: Sequence[str], fields: list[int]) -> bool:
    """Over most fields of numbers, and no setting such as rate=100."""
    over = [cells[at] for at in fields if at < len(cells) and cells[at].lower() not in MISSING_NUMBER_MARKS]
    return 2 * len(over) >= len(fields) and not any(looks_like_number(cell) or "=" in cell for cell in over)


def _names(headings: list[SampleRow]) -> Sequence[str] | None:
    """The last that is not a line of units. Banners come before it."""
    for index in reversed(range(len(headings))):
        line, cells = headings[index]
        words = [cell for cell in cells if cell and not _MONITOR_TIME.fullmatch(cell)]
        are_units = len(set(words)) < len(words) or 2 * sum(bool(_UNIT.fullmatch(w)) for w in words) > len(
            words
        )
        if not (are_units and index and headings[index - 1].line == line - 1):
            return cells
    return None


def _may_be_header(cells: Sequence[str], width: int) -> bool:
    """Names that are numbers, or too few or too many names, are for `find_area` to judge."""
    if len(cells) == width:
        return cells[0][:1].isalpha() and not any(" " in cell or "=" in cell for cell in cells)
    return len(cells) > 1 and all(cell.isidentifier() for cell in cells)


def wordy_rows(frame: pl.DataFrame, fields: list[int], number_format: NumberFormat) -> NDArray[np.bool_]:
    """The rows with a word, and no number, in these fields of numbers."""
    has_word, has_number = np.zeros((2, frame.height), bool)
    if set(frame.dtypes) == {pl.String}:
        for field in fields:
            numbers, words = number_format.parse(frame.to_series(field))
            has_word[words] = True
            has_number |= ~np.isnan(numbers)
    return has_word & ~has_number
