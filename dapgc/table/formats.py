"""Opening a file as a Source, by its content and not by its name."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from dapgc.errors import DapgcError
from dapgc.model.schema import Schema
from dapgc.table.parquet import parquet_source
from dapgc.table.source import Source
from dapgc.table.text.delimited import delimited_source
from dapgc.table.types import ReadOptions
from dapgc.table.workbook import workbook_source

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def open_source(
    path: str | os.PathLike[str], options: ReadOptions, schema: Schema | None, predicting: bool = False
) -> Iterator[Source]:
    """Errors that arise in the block get the file's name. `schema` helps to recognise a header.

    When `predicting`, rows that are empty or cut off are kept, since each needs an answer in its place.
    """
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        with ExitStack() as stack:
            file: BinaryIO = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if path == "-" or not file.seekable():
                # A column that turns out to be text is read a second time.
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.seek(0)
            signature = file.read(4)
            file.seek(0)
            if signature == b"PAR1":
                # polars moves the file's position, which would leave a buffer out of step.
                unbuffered = stack.enter_context(open(file.fileno(), "rb", buffering=0, closefd=False))
                source = parquet_source(unbuffered, options, schema)
            elif signature in WORKBOOK_SIGNATURES:
                source = workbook_source(file.read(), options, schema, predicting)
            else:
                source = delimited_source(file, options, schema, predicting)
            source.path = None if path == "-" else name
            yield source
    except OSError as error:
        raise DapgcError(f"cannot read {name}: {error.strerror or error}") from error
    except DapgcError as error:
        raise DapgcError(f"{name}: {error}") from error
