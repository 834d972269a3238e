"""The one CSV parser. polars takes only RFC 4180 and pads short rows, so text is mended and measured."""

import re
from contextlib import suppress
from functools import cached_property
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
    Records are measured only on demand, which for short ones takes as long as parsing them.
    """

    def __init__(self, text: bytes, separator: str, line: int = 1) -> None:
        self.separator = mark = separator.encode()
        if mark == b" " and re.search(rb"\A | [ \n]|\n ", text):
            text = _SPARE_SPACES.sub(rb"\1\2", text)
        self._in_quotes, self._stray = _quoting(text, mark)
        if self._stray is not None:
            text = _requoted(text, mark)
            self._in_quotes, self._stray = _quoting(text, mark)
        self._line, self._codes = line, np.frombuffer(text, np.uint8)
        end = text.rfind(b"\n") + 1
        if text[-2:].isspace():
            filled = len(text.rstrip(b" \n"))
            end = filled and (text.find(b"\n", filled) + 1 or end)
        while end and self._in_quotes is not None and self._in_quotes[end - 1]:
            end = text.rfind(b"\n", 0, text.rfind(b'"', 0, end)) + 1
        self.text, self.end, self.rest = text, end, text[end:]
        self.next_line = line + int(np.count_nonzero(self._codes[:end] == NEWLINE))

    def _unquoted(self, code: int) -> NDArray[np.bool_]:
        found = self._codes[: self.end] == code
        return found if self._in_quotes is None else found & ~self._in_quotes[: self.end]

    @cached_property
    def _bounds(self) -> NDArray[np.int64]:
        return np.flatnonzero(np.append(True, self._unquoted(NEWLINE)))

    @cached_property
    def _lines(self) -> NDArray[np.int64]:
        if self._in_quotes is None:
            return self._line + np.arange(self.next_line - self._line + 1)
        return self._line + np.searchsorted(np.flatnonzero(self._codes == NEWLINE), self._bounds)

    def lines(self) -> NDArray[np.int64]:
        return self._lines[:-1]

    def line_of(self, row: int) -> int:
        return int(self._lines[row])

    @cached_property
    def widths(self) -> NDArray:
        return _counts(self._unquoted(ord(self.separator)), self._bounds) + 1

    @cached_property
    def blank(self) -> NDArray[np.bool_]:
        codes, mark = self._codes[: self.end], ord(self.separator)
        firsts = codes[self._bounds[:-1]]
        if not (maybe := (firsts <= QUOTE) | (firsts == mark)).any():
            return maybe
        return _counts((codes > SPACE) & (codes != QUOTE) & ~self._unquoted(mark), self._bounds) == 0

    def are_regular(self, cells: pl.DataFrame) -> bool:
        """Whether each record plainly has as many fields as their `cells` have columns, and is not blank."""
        last = cells.to_series(-1)
        # What is blank starts with a space or a quote, which sort before "#".
        if last.has_nulls() or (last.dtype == pl.String and (last < "#").any()):
            return False
        return np.count_nonzero(self._unquoted(ord(self.separator))) == cells.height * (cells.width - 1)

    def __getitem__(self, row: int) -> bytes:
        return self.text[self._bounds[row] : self._bounds[row + 1] - 1]

    def open_quote(self) -> DapgcError:
        return DapgcError(f"line {self.next_line}: a quote is never closed")

    def cells(self, schemas: list[dict[str, Any]], **options: Any) -> pl.DataFrame:
        """A row for each record, under the earliest of these schemas that holds them."""
        if self._stray is not None:
            line = self._lines[np.searchsorted(self._bounds, self._stray, "right") - 1]
            raise DapgcError(f"line {line}: a quote is misplaced")
        # A header fixes the width, and keeps polars from taking text that starts with "x^" for zlib.
        header = self.separator.join(b'"%b"' % name.encode() for name in schemas[0])
        text = b"".join((header, b"\n", memoryview(self.text)[: self.end]))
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
    codes = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(codes == QUOTE)
    is_open = np.zeros(len(quotes) + 1, bool)
    is_open[1::2] = True
    inside = is_open.repeat(np.diff(quotes, prepend=0, append=len(codes)))
    # The byte before each opening quote and after each closing one.
    outer = codes.take(quotes + np.where(is_open[1:], np.int8(-1), np.int8(1)), mode="clip")
    stray = (outer != QUOTE) & (outer != NEWLINE) & (outer != ord(separator))
    return inside, int(quotes[stray.argmax()]) if stray.any() else None


def _requoted(text: bytes, separator: bytes) -> bytes:
    """Without spaces around quoted cells, and with quotes around a bare cell such as 3" pipe."""
    ends, spaces = re.escape(separator) + rb"\n", b"" if separator == b" " else b" *+"
    cell = rb'(?<![^%b])%b(?:(%b)%b|([^"%b]++"[^%b]*))' % (ends, spaces, _QUOTED, spaces, ends, ends)
    return re.sub(cell, lambda found: found[1] or b'"%b"' % found[2].replace(b'"', b'""'), text)
