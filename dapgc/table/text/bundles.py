"""Small text files that begin alike, joined under one header. Opening each alone takes far longer."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from xopen import xopen

from dapgc.table.text.blocks import unix_lines
from dapgc.table.text.captures import MONITOR_PREFIX
from dapgc.table.text.delimited import SEPARATORS
from dapgc.table.text.last_line import cut_off, lost_digits

SMALL_FILE_BYTES = 2**18
BUNDLE_BYTES = 2**22
_SEPARATOR = re.compile(rb"[,;\t|]")
_LETTER = re.compile(rb"[A-Za-z]+")


@dataclass
class Bundle:
    """`first_lines` says on which line of `text` each file's rows start."""

    text: bytearray
    first_lines: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Preamble:
    """The `lines` above a file's first row, and that `row`."""

    lines: list[bytes]
    row: bytes
    named: bool

    @classmethod
    def of(cls, path: str, first_line: int, named: bool) -> "Preamble | None":
        parts = _beginning(path)[0].split(b"\n", first_line)
        if len(parts) <= first_line or (named and first_line == 1):
            return None
        return cls(parts[: first_line - 1], parts[first_line - 1], named)

    def bundle(self, paths: Sequence[str], first: int, is_stream: bool, predicting: bool) -> Bundle:
        """The files from `first` on, as far as they are small and begin in this way."""
        bundle = Bundle(bytearray(b"".join(line + b"\n" for line in self.lines)))
        line = len(self.lines) + 1
        for path in map(paths.__getitem__, range(first, len(paths))):
            if len(bundle.text) > BUNDLE_BYTES or not (rows := self._rows(path)):
                break
            above, end, last = rows.rpartition(b"\n")
            if not last:
                rows = above.rstrip(b"\n")
            elif (
                end and not predicting and (self._is_short(last) or (is_stream and lost_digits(above, last)))
            ):
                number = len(self.lines) + above.count(b"\n") + 2
                bundle.warnings.append(f"{path}: {cut_off(number, last)}")
                rows = above
            elif not self._is_whole(above, last):
                break
            bundle.first_lines.append(line)
            bundle.text += rows + b"\n"
            line += rows.count(b"\n") + 1
        return bundle

    def _rows(self, path: str) -> bytes:
        """Nothing, unless the file may join the bundle."""
        text, is_all = _beginning(path)
        *lines, rows = text.split(b"\n", len(self.lines))
        if not is_all or len(lines) < len(self.lines) or rows.isspace() or rows.count(b'"') % 2:
            return b""
        row = rows.partition(b"\n")[0]
        # With no header to compare, the words of a first row could be one.
        has_other_words = not self.named and len(_LETTER.findall(row)) != len(_LETTER.findall(self.row))
        if has_other_words or set(_SEPARATOR.findall(row)) != set(_SEPARATOR.findall(self.row)):
            return b""
        return rows if all(map(self._are_alike, self.lines, lines)) else b""

    def _are_alike(self, own: bytes, other: bytes) -> bool:
        """Banners may differ, but not what could be names."""
        if own == other or MONITOR_PREFIX.sub(b"", own) == MONITOR_PREFIX.sub(b"", other):
            return True
        width = min(_fields(self.row), max(map(_fields, self.lines if self.named else [self.row])))
        return 2 * max(_fields(own), _fields(other)) <= width and not other[:1].isdigit()

    def _is_short(self, last: bytes) -> bool:
        row = self.row.rstrip(b",;\t| ")
        separator = next((mark for mark in SEPARATORS.encode() if mark in row), ord(","))
        return b'"' not in row and last.count(separator) < row.count(separator)

    def _is_whole(self, above: bytes, last: bytes) -> bool:
        """Of a last line with no end. Any doubt is for the reader of a single file."""
        cell = _SEPARATOR.split(last)[-1]
        is_usual = cell[-1:].isdigit() or above.count(last[-len(cell) - 1 :] + b"\n") > 0
        return _fields(last) == _fields(self.row) and last.count(b" ") == self.row.count(b" ") and is_usual


def _fields(line: bytes) -> int:
    return len(_SEPARATOR.findall(line)) + 1


def _beginning(path: str) -> tuple[bytes, bool]:
    """The first lines of a regular file in UTF-8, and whether they are all of it."""
    # Whatever is wrong with a file is reported when it is opened alone.
    with suppress(Exception):
        if path != "-" and os.path.isfile(path):
            with xopen(path, "rb", threads=0) as file:
                text = file.read(SMALL_FILE_BYTES)
            is_all = len(text) < SMALL_FILE_BYTES
            text = text if is_all else text[: text.rfind(b"\n") + 1]
            if "\0" not in (decoded := text.decode()) and "\x1a" not in decoded:
                return unix_lines(text), is_all
    return b"", False
