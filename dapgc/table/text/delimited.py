"""CSV and its relatives. polars parses each block that is regular, and the csv module any other."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import BinaryIO, NamedTuple

import polars as pl

from dapgc.errors import DapgcError
from dapgc.model.schema import Schema
from dapgc.table.source import Chunk, Source, blank_rows, frame_chunk
from dapgc.table.spelling import MISSING_MARKS, counted, fold, looks_like_number, quoted
from dapgc.table.text.blocks import text_blocks
from dapgc.table.text.header import Layout, Record, find_layout
from dapgc.table.text.numbers import infer_decimal
from dapgc.table.types import ReadOptions

SEPARATORS = "\t;|,"
SAMPLE_BYTES = 2**17
SAMPLE_LINES = (30, 1000)
FOREIGN_FORMATS = {
    "ARFF": re.compile(rb"(?im)^\s*@relation\s[^\n]*\n(?:[ \t]*(?:%[^\n]*)?\n)*[ \t]*@attribute"),
    "JSON": re.compile(rb'\A\s*(?:\[\s*[\[{]|\{\s*")'),
    "XML or HTML": re.compile(rb"(?i)\A\s*<(?:\?xml|!doctype|html|table)"),
    "PDF": re.compile(rb"\A%PDF"),
    "LIBSVM": re.compile(rb"\A\S+(?: \d+:[-+.\deE]+){2,} *\n"),
    "a Markdown table": re.compile(rb"(?m)^\|(?: *:?-{3,}:? *\|)+ *$"),
}


class _OpenQuote(DapgcError):
    """The text ends inside the quoted cell of the record that starts on `line`."""

    def __init__(self, line: int) -> None:
        super().__init__(f"line {line}: a quote is never closed")
        self.line = line


class _Types(NamedTuple):
    """For polars: each field's type, and how some of them spell a missing number."""

    schema: dict[str, type[pl.DataType]]
    marks: dict[str, str]


def delimited_source(file: BinaryIO, options: ReadOptions, schema: Schema | None) -> Source:
    head = _head(file, options.encoding)
    for name, pattern in FOREIGN_FORMATS.items():
        if pattern.search(head[:SAMPLE_BYTES]):
            raise DapgcError(f"this is {name}, which is not supported; save it as CSV, Parquet or xlsx")
    separator = _separator(head, options, schema)
    skipped = int(head.startswith(b"sep="))
    sample: list[Record] = []
    try:
        sample.extend(_records(_after_lines(head, skipped), separator, 1 + skipped))
    except _OpenQuote:
        # The sample may end inside a cell. If the file does too, reading it says so.
        if not sample:
            raise
    layout = find_layout(sample, options, schema, "line")
    decimal = options.decimal or infer_decimal(layout.sample, separator)
    parser = _Parser(file, options.encoding, separator, decimal, layout)
    return Source(layout.names, parser.chunks, layout.header is not None, decimal, notes=layout.notes)


def _head(file: BinaryIO, encoding: str | None) -> bytes:
    """The first lines, few if they are long."""
    fewest, most = SAMPLE_LINES
    head = bytearray()
    with closing(text_blocks(file, encoding)) as blocks:
        lines = (line for block in blocks for line in io.BytesIO(block))
        filled = 0
        for line in lines:
            head += line
            filled += not line.isspace()
            if filled >= most or len(head) > SAMPLE_BYTES * (1 if filled >= fewest else 64):
                break
    return bytes(head)


def _after_lines(block: bytes, count: int) -> bytes:
    stream = io.BytesIO(block)
    return block[sum(map(len, islice(stream, count))) :]


def _without_blank_end(block: bytes) -> tuple[bytes, bytes]:
    """Blank lines at a block's end wait for the next block, so that those at the file's end are no rows."""
    if block[block.rfind(b"\n", 0, -1) + 1 :].strip():
        return block, b""
    cut = 0 if block.isspace() else block.find(b"\n", len(block.rstrip())) + 1
    return block[:cut], block[cut:]


def _separator(head: bytes, options: ReadOptions, schema: Schema | None) -> str:
    """The one that splits the most lines into the same number of fields."""
    if options.separator is not None:
        separator = {"\\t": "\t", "tab": "\t"}.get(options.separator, options.separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
            raise DapgcError(f"the separator must be one ASCII character, not {quoted(separator)}")
        return separator
    if declared := re.match(rb"sep=([\t !#-~])\n", head):
        return declared[1].decode()
    lines = [line.strip(" ") for line in head.decode().split("\n") if line.strip()]
    if schema and lines and fold(lines[0].strip('"')) in {fold(slot.name) for slot in schema.slots}:
        return "\t"

    def agreement(separator: str) -> tuple[float, int]:
        widths: list[int] = []
        with suppress(csv.Error):
            widths.extend(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        width, count = max(
            Counter(w for w in widths if w > 1).items(), key=lambda item: item[::-1], default=(0, 0)
        )
        return count / max(len(widths), 1), width

    shares = {separator: agreement(separator)[0] for separator in SEPARATORS}
    best = max(shares, key=shares.__getitem__)
    if shares[best] < 0.5 and agreement(" ") >= (0.9, 0):
        return " "
    return best if shares[best] else ","


def _records(block: bytes, separator: str, line: int, keep_blank: bool = False) -> Iterator[Record]:
    """`line` is the number of the block's first line."""
    text = block.decode()
    if '" ' in text and separator != " ":
        # The csv module allows spaces before a quoted cell, but not after it.
        text = re.sub(f'(?m)((?:^|{re.escape(separator)}) *"(?:[^"]++|"")*+") *', r"\1", text)
    lines: Iterator[str] = io.StringIO(text)
    if separator == " ":
        lines = (each.strip() + "\n" for each in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = line
    try:
        for cells in reader:
            if keep_blank or any(map(str.strip, cells)):
                yield Record(start, cells)
            start = line + reader.line_num
    except csv.Error as error:
        if "end of data" in str(error):
            raise _OpenQuote(start) from error
        raise DapgcError(f"line {start}: a quote is misplaced or a cell is too long ({error})") from error


@dataclass(frozen=True)
class _Parser:
    file: BinaryIO
    encoding: str | None
    separator: str
    decimal: str | None
    layout: Layout

    def chunks(self, as_text: Collection[int]) -> Iterator[Chunk]:
        attempts = self._attempts({self.layout.kept[index] for index in as_text})
        line, carried = 1, b""
        for block in text_blocks(self.file, self.encoding):
            block, carried = _without_blank_end(carried + block)
            end = line + block.count(b"\n")
            if line < self.layout.first_line:
                block = _after_lines(block, self.layout.first_line - line)
                line = min(end, self.layout.first_line)
            frame = self._regular(block, attempts) if block else None
            if frame is None:
                rows: list[Record] = []
                try:
                    rows.extend(self._rows(block, line))
                except _OpenQuote as opened:
                    carried, end = _after_lines(block, opened.line - line) + carried, opened.line
                frame = pl.DataFrame([row.cells for row in rows], attempts[-1].schema, orient="row")
            if frame.height:
                place = partial(self._place, block, line)
                yield frame_chunk(self.layout.columns_of(frame, place), place)
            line = end
        if carried.strip():
            raise _OpenQuote(line)

    def _attempts(self, as_text: set[int]) -> list[_Types]:
        """From the fastest types that the sample allows to those that hold anything."""
        numeric, whole = set(), True
        marks: dict[str, str] = {}
        for field, cells in enumerate(self.layout.sample):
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
        fields = range(self.layout.width)
        return [
            _Types({str(f): dtype if f in numeric else pl.String for f in fields}, marks) for dtype in dtypes
        ]

    def _regular(self, block: bytes, attempts: list[_Types]) -> pl.DataFrame | None:
        """The block, if polars is certain to read it as the csv module would."""
        separator, header = self.separator.encode(), self.layout.header
        has_quotes = b'"' in block
        if has_quotes and (b' "' in block or block.count(b'"') % 2):
            return None
        if separator == b" " and (b"  " in block or b"\n " in block or b" \n" in block or block[:1] == b" "):
            return None
        if self.decimal == "," and (b"." in block or separator == b","):
            attempts = attempts[-1:]
        for schema, marks in attempts:
            # The OSError comes when a block starts with "x^", which polars takes for zlib.
            with suppress(pl.exceptions.PolarsError, OSError):
                frame = pl.read_csv(
                    block,
                    has_header=False,
                    separator=self.separator,
                    schema=schema,
                    null_values=marks or None,
                    decimal_comma=self.decimal == "," and separator != b",",
                )
                break
        else:
            return None
        text = [series for series in frame if series.dtype == pl.String]
        if frame.to_series(-1).has_nulls():
            # polars pads a short row without a word, so count the separators.
            inside = sum(
                int(s.str.count_matches(self.separator, literal=True).sum()) for s in text if has_quotes
            )
            if block.count(separator) - inside != frame.height * (frame.width - 1):
                return None
        if header and len(text) == frame.width and (text[0].str.strip_chars() == header[0]).any():
            return None
        return None if blank_rows(frame).any() else frame

    def _rows(self, block: bytes, line: int) -> Iterator[Record]:
        width = self.layout.width
        least = self.layout.kept[-1] + 1
        for start, cells in _records(block, self.separator, line, self.layout.blank_is_missing):
            if self.layout.repeats_header(cells):
                continue
            if len(cells) != width:
                if 0 < len(cells) < least or any(map(str.strip, cells[width:])):
                    found = f"line {start} has {counted(len(cells), 'field')} where other rows have {width}"
                    raise DapgcError(f"{found}: {quoted(self.separator.join(cells))}")
                cells = [*cells, *[""] * width][:width]
            yield Record(start, cells)

    def _place(self, block: bytes, line: int, row: int) -> str:
        return f"line {next(islice(self._rows(block, line), row, None)).line}"
