"""CSV and its relatives: the separator from the first lines, and then chunks of checked rows."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.schema import Schema
from dapgc.table.source import Chunk, Source, refuse_too_wide
from dapgc.table.spelling import MISSING_MARKS, clean, fold, looks_like_number, quoted
from dapgc.table.text import captures
from dapgc.table.text.blocks import MAX_LINE_BYTES, TextFile
from dapgc.table.text.header import SampleRow, TableArea, find_area
from dapgc.table.text.last_line import cut_off, is_cut_cell, known_values, lost_digits
from dapgc.table.text.numbers import NumberFormat, infer_decimal
from dapgc.table.text.records import Records
from dapgc.table.types import ReadOptions
from dapgc.wording import counted

SEPARATORS = "\t;|,"
HEAD_BYTES = 2**20
SAMPLE_BYTES = 2**17
SAMPLE_LINES = (30, 1000)
# A capture may have so many lines that are no samples, or one in five if that is more.
STRAY_LINES = 50
_TERMINATOR = re.compile(rb";[; ]*(?:\n|\Z)")
FOREIGN_FORMATS = {
    "ARFF": re.compile(rb"(?im)^\s*@relation\s[^\n]*\n(?:[ \t]*(?:%[^\n]*)?\n)*[ \t]*@attribute"),
    "JSON": re.compile(rb'\A\s*(?:\[\s*[\[{]|\{\s*")'),
    "XML or HTML": re.compile(rb"(?i)\A\s*<(?:\?xml|!doctype|html|table)"),
    "PDF": re.compile(rb"\A%PDF"),
    "LIBSVM": re.compile(rb"\A\S+(?: \d+:[-+.\deE]+){2,} *\n"),
    "a Markdown table": re.compile(rb"(?m)^\|(?: *:?-{3,}:? *\|)+ *$"),
}


def delimited_source(file: BinaryIO, options: ReadOptions, schema: Schema | None, predicting: bool) -> Source:
    text = TextFile(file, options.encoding)
    head = _head(text)
    for name, pattern in FOREIGN_FORMATS.items():
        if pattern.search(head[:SAMPLE_BYTES]):
            raise DapgcError(f"this is {name}, which is not supported; save it as CSV, Parquet or xlsx")
    terminated = _has_terminators(head, options, schema)
    head = _TERMINATOR.sub(b"\n", head) if terminated else head
    prefixed = options.stream and captures.has_monitor_prefix(head)
    separator = _separator(captures.MONITOR_PREFIX.sub(b"", head) if prefixed else head, options, schema)
    head = captures.with_time_column(head, separator) if prefixed else head
    find = captures.capture_area if options.stream else find_area
    area = find(_sample(_without_sep_line(head), separator), options, schema, "line")
    # The separator of a single column is no evidence.
    between = separator if area.width > 1 or not (schema and schema.decimal) else "\t"
    decimal = options.decimal or infer_decimal(area.sample, between, schema.decimal if schema else None)
    predicting = predicting and not options.stream
    number_format = NumberFormat(decimal, options.missing)
    rows = _DelimitedRows(text, separator, terminated, prefixed, number_format, area, schema, predicting)
    return replace(area.source(rows.chunks, decimal), warnings=text.warnings)


def _head(text: TextFile) -> bytes:
    """The first lines, few if they are long."""
    fewest, most = SAMPLE_LINES
    head = bytearray()
    with closing(text.blocks(HEAD_BYTES)) as blocks:
        lines = (line for block in blocks for line in io.BytesIO(block))
        filled = 0
        for line in lines:
            head += line
            filled += not line.isspace()
            if filled >= most or len(head) > SAMPLE_BYTES * (1 if filled >= fewest else 64):
                break
    return bytes(head)


def _separator(head: bytes, options: ReadOptions, schema: Schema | None) -> str:
    """The one that splits the most lines into the same number of fields."""
    if options.separator is not None:
        separator = {"\\t": "\t", "tab": "\t"}.get(options.separator, options.separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
            raise DapgcError(f"the separator must be one ASCII character, not {quoted(separator)}")
        return separator
    if declared := re.match(rb"sep=([\t !#-~])\n", head):
        return declared[1].decode()
    lines = b"".join(line for line in io.BytesIO(head + b"\n") if not line.isspace())
    first = lines.partition(b"\n")[0].decode().strip(' "')
    if schema and fold(first) in {fold(slot.name) for slot in schema.slots}:
        return "\t"

    def agreement(separator: str) -> float:
        widths = Records(lines if separator.encode() in lines else b"", separator).widths
        return np.bincount(widths)[2:].max(initial=0) / max(len(widths), 1)

    shares = {separator: agreement(separator) for separator in SEPARATORS}
    best = max(shares, key=shares.__getitem__)
    if shares[best] < 0.5 and agreement(" ") >= 0.9:
        return " "
    return best if shares[best] else ","


def _has_terminators(head: bytes, options: ReadOptions, schema: Schema | None) -> bool:
    """Whether semicolons only end the rows, and something else separates the fields."""
    bare, ends = _TERMINATOR.subn(b"\n", head)
    if b";" in bare or 2 * ends < len(re.findall(rb"\S.*", head)):
        return False
    return _separator(bare, options, schema).encode() in bare


def _without_sep_line(block: bytes) -> bytes:
    return block[block.find(b"\n") :] if block.startswith(b"sep=") else block


def _sample(head: bytes, separator: str) -> list[SampleRow]:
    records = Records(head + b"\n", separator)
    if not head.endswith(b"\n") and (np.diff(records.widths[-2:]) < 0).any():
        records = Records(head, separator)  # Without its last line, which is cut off.
    refuse_too_wide(records.widths.max(initial=0))
    rows = enumerate(records.texts())
    # The sample may end inside a cell. If the file does too, reading it says so.
    if records.rest.strip() and records.blank.all():
        raise records.open_quote()
    return [SampleRow(records.line_of(row), cells) for row, cells in rows if not records.blank[row]]


def _in_quotes(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


@dataclass(frozen=True)
class _DelimitedRows:
    text: TextFile
    separator: str
    terminated: bool
    prefixed: bool
    number_format: NumberFormat
    area: TableArea
    schema: Schema | None
    predicting: bool

    def chunks(self, as_text: Collection[int]) -> Iterator[Chunk]:
        area = self.area
        schemas, marks = self._schemas({area.kept[index] for index in as_text})
        comma, joins = self.number_format.decimal == ",", True
        for records in self._records():
            # polars reads a point as the decimal mark in any case.
            misread = comma and (self.separator == "," or b"." in records.text)
            frame = records.cells(
                schemas[-1:] if misread else schemas,
                null_values=marks or None,
                decimal_comma=comma and not misread,
            )
            is_row = ~area.repeats_header(frame)
            wrong_width = []
            if not records.are_regular(frame):
                wrong_width = list(self._wrong_width_rows(records))
                # A line with fewer separators than a row of empty cells has is only a gap.
                spelled_out = (records.widths > area.kept[-1]) & area.keeps_blank_rows(self.predicting)
                is_row &= ~records.blank | spelled_out
            if area.is_stream:
                self._leave_out_strays(records, frame, is_row, wrong_width)
            elif wrong_width:
                raise self._width_error(records, wrong_width[0])
            if is_row.any():
                yield area.chunk(frame, records.lines, is_row, joins)
            joins = bool(is_row[-1]) if len(is_row) else joins

    def _blocks(self) -> Iterator[bytes]:
        for block in map(_without_sep_line, self.text.blocks()):
            block = _TERMINATOR.sub(b"\n", block) if self.terminated else block
            yield captures.with_time_column(block, self.separator) if self.prefixed else block

    def _records(self) -> Iterator[Records]:
        records, to_skip = Records(b"", self.separator, self.area.first_line), self.area.first_line - 1
        for block in self._blocks():
            *skipped, block = block.split(b"\n", to_skip)
            to_skip -= len(skipped)
            if to_skip or not block:
                continue
            line = records.next_line
            records = Records(records.rest + block, self.separator, line)
            if not block.endswith(b"\n"):
                records = Records(records.text[: records.end] + self._ended(records), self.separator, line)
            yield records
            if len(records.rest) > MAX_LINE_BYTES:
                break
        if records.rest.strip():
            raise records.open_quote()

    def _ended(self, above: Records) -> bytes:
        """The last line with an end. Of one that is cut off, only prediction gets the whole cells."""
        text, line, area = above.rest, above.next_line, self.area
        is_open = text.count(b'"') % 2
        last = Records(text + b'"' * is_open + b"\n", self.separator, line)
        if b"\n" in text or (last.blank.all() and not is_open):
            return text + b"\n"
        cells = last.texts()[0]
        is_short = len(cells) <= area.kept[-1]
        is_short = is_short or (area.is_stream and lost_digits(above.text[: above.end], text))
        if not (is_open or is_short or self.terminated or self._ends_in_a_cell(above, cells)):
            return text + b"\n"
        self._warn(
            cut_off(line, text, "its last cells are missing") if self.predicting else cut_off(line, text)
        )
        whole = [*cells[:-1], *[""] * area.width][: area.width] if self.predicting else []
        return self.separator.join(map(_in_quotes, whole)).encode() + b"\n"

    def _ends_in_a_cell(self, above: Records, cells: Sequence[str]) -> bool:
        if len(cells) != self.area.kept[-1] + 1 or above.rest.endswith(b'"'):
            return False
        before = above.separator if len(cells) > 1 else b"\n"
        after = above.separator if len(cells) < self.area.width else b"\n"
        known = known_values(self.schema, self.area.names[-1])
        return is_cut_cell(cells[-1], known, chain([above.text], self._blocks()), before, after)

    def _schemas(self, as_text: set[int]) -> tuple[list[dict[str, Any]], dict[str, str]]:
        """From the fastest types that the sample allows to text, and how fields spell a missing number."""
        numeric, whole = set(), True
        marks: dict[str, str] = {}
        for field, cells in enumerate(self.area.sample):
            distinct = set(cells) - {""}
            missing = {cell for cell in distinct if cell.lower() in MISSING_MARKS}
            numbers = distinct - missing
            if field in as_text or not numbers or len(missing) > 1:
                continue
            if all(looks_like_number(cell) and not cell.isalpha() for cell in numbers):
                numeric.add(field)
                marks |= {str(field): mark for mark in missing}
                whole = whole and all(cell.lstrip("-").isdigit() and len(cell) < 10 for cell in numbers)
        dtypes = [pl.Int32] * bool(whole and numeric) + [pl.Float64] * bool(numeric) + [pl.String]
        fields = range(self.area.width)
        return [{str(f): dtype if f in numeric else pl.String for f in fields} for dtype in dtypes], marks

    def _warn(self, warning: str) -> None:
        if warning not in self.text.warnings:
            self.text.warnings.append(warning)

    def _leave_out_strays(
        self, records: Records, frame: pl.DataFrame, is_row: NDArray[np.bool_], wrong_width: list[int]
    ) -> None:
        """A board also prints messages, and a reset cuts a line short."""
        is_stray = captures.wordy_rows(frame, captures.number_fields(self.area.sample), self.number_format)
        is_stray[wrong_width] = True
        strays = np.flatnonzero(is_stray & is_row).tolist()
        if len(wrong_width) > max(STRAY_LINES, frame.height // 5):
            raise self._width_error(records, wrong_width[0])
        header = list(self.area.header or ())
        for row in strays:
            cells = [clean(str(cell or "")) for cell in frame.row(row)]
            if cells != header and sorted(cells) == sorted(header):
                raise DapgcError(f"line {records.line_of(row)} names the columns in another order")
        is_row[strays] = False
        for row in strays[:1]:
            more = f", as were {len(strays) - 1:,} more" if len(strays) > 1 else ""
            text = quoted(records[row].decode())
            self._warn(f"line {records.line_of(row)} is no sample, so it was left out{more}: {text}")

    def _wrong_width_rows(self, records: Records) -> Iterator[int]:
        """Only empty fields at a row's end may be absent or extra."""
        width = self.area.width
        for row in np.flatnonzero((records.widths != width) & ~records.blank).tolist():
            fields = int(records.widths[row])
            extra = records[row].rsplit(records.separator, max(fields - width, 0))[1:]
            if fields <= self.area.kept[-1] or any(cell.strip() not in (b"", b'""') for cell in extra):
                yield row

    def _width_error(self, records: Records, row: int) -> DapgcError:
        found = f"{counted(int(records.widths[row]), 'field')} where other rows have {self.area.width}"
        return DapgcError(f"line {records.line_of(row)} has {found}: {quoted(records[row].decode())}")
