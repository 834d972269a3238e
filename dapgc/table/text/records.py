"""The one CSV parser. polars takes only RFC 4180 and pads short rows, so text is mended and measured."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError

QUOTE, NEWLINE, SPACE = b'"\n '
_QUOTED = rb'"(?:[^"]++|"")*+(?:"|\Z)'
_SPARE_SPACES = re.compile(rb"(?m)(?<![^ \n])(%b)|^[ \t]+|[ \t]+$|( ) +" % _QUOTED)


class Records:
    """The whole records in some text, each with its first line, number of fields and whether it is blank.

    `rest` is what follows them, from line `next_line`: an open quote, or blank lines that may end the file.
    """

    def __init__(self, text: bytes, separator: str, line: int = 1) -> None:
        self.separator = mark = separator.encode()
        if mark == b" " and re.search(rb"\A | [ \n]|\n ", text):
            text = _SPARE_SPACES.sub(rb"\1\2", text)
        in_quotes, stray = _quoting(text, mark)
        if stray is not None:
            text = _requoted(text, mark)
            in_quotes, stray = _quoting(text, mark)
        codes = np.frombuffer(text, np.uint8)
        separators, bounds = codes == ord(mark), np.flatnonzero(np.append(True, codes == NEWLINE))
        bounds = bounds[: np.searchsorted(bounds, len(text.rstrip(b" \n")) or -1, "right") + 1]
        lines = np.arange(line, line + len(bounds))
        if in_quotes is not None:
            between = np.append(True, ~in_quotes[bounds[1:] - 1])
            separators, bounds, lines = separators & ~in_quotes, bounds[between], lines[between]
        self.text, self.bounds, self.rest = text, bounds, text[bounds[-1] :]
        self.lines, self.next_line = lines[:-1], int(lines[-1])
        self.misquoted_line = None if stray is None else lines[np.searchsorted(bounds, stray, "right") - 1]
        self.widths = _counts(separators, bounds) + 1
        firsts = codes[bounds[:-1]]
        self.blank = (firsts <= QUOTE) | (firsts == ord(mark))
        if self.blank.any():
            self.blank = _counts((codes > SPACE) & (codes != QUOTE) & ~separators, bounds) == 0

    def __getitem__(self, row: int) -> bytes:
        return self.text[self.bounds[row] : self.bounds[row + 1] - 1]

    def open_quote(self) -> DapgcError:
        return DapgcError(f"line {self.next_line}: a quote is never closed")

    def cells(self, schemas: list[dict[str, Any]], first: int = 0, **options: Any) -> pl.DataFrame:
        """A row for each record from the `first`, under the earliest of these schemas that holds them."""
        if self.misquoted_line:
            raise DapgcError(f"line {self.misquoted_line}: a quote is misplaced")
        # A header fixes the width, and keeps polars from taking text that starts with "x^" for zlib.
        header = self.separator.join(b'"%b"' % name.encode() for name in schemas[0])
        text = b"".join((header, b"\n", memoryview(self.text)[self.bounds[first] : self.bounds[-1]]))
        options |= {"separator": self.separator.decode(), "truncate_ragged_lines": True}
        for schema in schemas[:-1]:
            with suppress(pl.exceptions.ComputeError):
                return pl.read_csv(text, schema=schema, **options)
        return pl.read_csv(text, schema=schemas[-1], **options)

    def texts(self) -> list[tuple[str, ...]]:
        frame = self.cells([{str(field): pl.String for field in range(self.widths.max(initial=1))}])
        return [row[:width] for row, width in zip(frame.fill_null("").rows(), self.widths, strict=True)]


def _counts(flags: NDArray[np.bool_], bounds: NDArray[np.int64]) -> NDArray:
    """How many flags are set from each bound to the next. Counting 64 at a time is five times as fast."""
    packed = np.packbits(flags, bitorder="little").tobytes() + bytes(8)
    words = np.frombuffer(packed, "<u8", len(packed) // 8)
    word, bit = bounds >> 6, (bounds & 63).view(np.uint64)
    up_to_word_end = np.bitwise_count(words).cumsum(dtype=np.int32)[word]
    return np.diff(up_to_word_end - np.bitwise_count(words[word] >> bit))


def _quoting(text: bytes, separator: bytes) -> tuple[NDArray[np.bool_] | None, int | None]:
    """Which bytes are in quotes, and the first quote that is not doubled or at the edge of a cell."""
    if b'"' not in text:
        return None, None
    codes = np.frombuffer(b"\n%b\n" % text, np.uint8)
    quotes, ordinary = codes[1:-1] == QUOTE, (codes != QUOTE) & (codes != NEWLINE) & (codes != ord(separator))
    inside = np.logical_xor.accumulate(quotes)
    stray = quotes & ((inside & ordinary[:-2]) | (~inside & ordinary[2:]))
    return inside, int(stray.argmax()) if stray.any() else None


def _requoted(text: bytes, separator: bytes) -> bytes:
    """Without spaces around quoted cells, and with quotes around a bare cell such as 3" pipe."""
    ends, spaces = re.escape(separator) + rb"\n", b"" if separator == b" " else b" *+"
    cell = rb'(?<![^%b])%b(?:(%b)%b|([^"%b]++"[^%b]*))' % (ends, spaces, _QUOTED, spaces, ends, ends)
    return re.sub(cell, lambda found: found[1] or b'"%b"' % found[2].replace(b'"', b'""'), text)
