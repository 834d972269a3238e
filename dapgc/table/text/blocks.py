"""A file's text as blocks of whole lines, in UTF-8 with \\n line ends."""

import codecs
import os
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import BinaryIO

from xopen import xopen

from dapgc.errors import DapgcError

BLOCK_BYTES = 8 * 2**20
MAX_LINE_BYTES = 64 * 2**20
_BETWEEN_WORDS = bytes.maketrans(b'0123456789.,;-"', b" " * 15)


class TextFile:
    """`warnings` gets the encoding once it has been detected, unless it is UTF-8."""

    def __init__(self, file: BinaryIO, encoding: str | None) -> None:
        self.file, self.encoding = file, encoding
        self.warnings: list[str] = []

    def blocks(self, most_bytes: int = BLOCK_BYTES) -> Generator[bytes, None, None]:
        # Closing stops the reader's thread before anyone else moves the file's position.
        with closing(_decompressed(self.file, min(most_bytes, BLOCK_BYTES))) as blocks:
            yield from _whole_lines(self._decoded(blocks))

    def _decoded(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Plain ASCII is the same in every 8-bit encoding, so the first block with anything else decides."""
        decoder = None
        try:
            for block in blocks:
                if not self.encoding and block.isascii() and b"\0" not in block:
                    yield block
                    continue
                self.encoding = self.encoding or self._detected(block)
                "".encode(self.encoding)  # Refuses codecs that are not for text, such as "zip".
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                yield decoder.decode(block).encode()
        except (UnicodeError, LookupError) as error:
            problem = f"cannot read the text as {self.encoding} ({error})"
            raise DapgcError(f"{problem}; give its --encoding") from error

    def _detected(self, block: bytes) -> str:
        import chardet

        # The detector knows prose, and a table's digits and repeats mislead it. UTF-16 has no such words.
        words = dict.fromkeys(block.translate(_BETWEEN_WORDS).split())
        sample = block if b"\0" in block else b" ".join(word for word in words if not word.isascii())
        # The wider eras add DOS and mainframe code pages, which win by chance on so few words.
        era = chardet.EncodingEra.MODERN_WEB
        found = chardet.detect(sample, encoding_era=era, max_bytes=len(sample), prefer_superset=True)
        if not (encoding := found["encoding"]):
            raise DapgcError("unknown format: this is not CSV, TSV, Parquet or xlsx")
        if not encoding.lower().startswith("utf-8"):
            self.warnings.append(f"read the text as {encoding}; if that is wrong, give its --encoding")
        return encoding


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The last block also holds a last line that has no end."""
    lines = rest = b""
    for block in blocks:
        cut = block.rfind(b"\n") + 1
        # A \r at the very end may be the first half of a line end.
        cut += block[cut:].rstrip(b"\r").rfind(b"\r") + 1
        if cut:
            if lines:
                yield lines
            lines, rest = unix_lines(b"".join((rest, memoryview(block)[:cut]))), b""
        rest += block[cut:]
        if len(rest) > MAX_LINE_BYTES:
            raise DapgcError(f"a line is longer than the limit of {MAX_LINE_BYTES // 2**20} MB")
    if lines := lines + unix_lines(rest.rstrip(b"\x1a")):
        yield lines


def unix_lines(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    return block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _decompressed(file: BinaryIO, size: int) -> Generator[bytes, None, None]:
    """Reads one block ahead on a thread, so that decompression overlaps parsing."""
    try:
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        with (
            open(os.dup(file.fileno()), "rb") as copy,  # xopen closes what it is given.
            xopen(copy, "rb", threads=0) as stream,
            ThreadPoolExecutor(1) as reader,
        ):
            ahead = reader.submit(stream.read, size)
            while block := ahead.result():
                ahead = reader.submit(stream.read, size)
                yield block
    except Exception as error:  # Each compression library has an error class of its own.
        raise DapgcError(f"the file is damaged or cut short: {error}") from error
