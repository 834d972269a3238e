"""Several files, or a folder, as one source."""

import re
import tempfile
from collections.abc import Collection, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.schema import Schema
from dapgc.table.folders import Paths, as_list, data_files, is_folder, left_out_note
from dapgc.table.formats import open_source
from dapgc.table.source import Cells, Chunk, Source, line_place
from dapgc.table.spelling import quoted
from dapgc.table.text.bundles import Bundle, Preamble
from dapgc.table.text.delimited import delimited_source
from dapgc.table.text.numbers import NumberFormat
from dapgc.table.types import ReadOptions
from dapgc.wording import counted

_MOST_WARNINGS = 5


def open_data(
    paths: Paths, options: ReadOptions, schema: Schema | None, predicting: bool = False
) -> AbstractContextManager[Source]:
    """As `open_source`, for a file, a folder or a list of either."""
    given = as_list(paths)
    if len(given) == 1 and not is_folder(given[0]):
        return open_source(given[0], options, schema, predicting)
    if "-" in given:
        raise DapgcError("standard input cannot be one of several files")
    files, left_out = data_files(given)
    source = _JoinedFiles(files, options, schema, predicting).source
    source.notes = [f"read {counted(len(files), 'file')}", *source.notes]
    source.notes += [left_out_note(left_out)] if left_out else []
    return nullcontext(source)


class _JoinedFiles:
    """The columns are those of the first file. One file is open at a time."""

    def __init__(
        self, files: list[str], options: ReadOptions, schema: Schema | None, predicting: bool
    ) -> None:
        self.files, self.options, self.schema = files, options, schema
        self.predicting = predicting and not options.stream
        with open_source(files[0], options, schema, predicting) as first:
            self.source = replace(first, chunks=self.chunks, files=files, path=None, warnings=[])
        self.warnings: dict[str, None] = {}

    def chunks(self, as_text: Collection[int]) -> Iterator[Chunk]:
        index = 0
        while index < len(self.files):
            preamble = yield from self._alone(index, as_text)
            index += 1
            while preamble:
                bundle = preamble.bundle(self.files, index, self.options.stream, self.predicting)
                if not bundle.first_lines:
                    break
                yield from self._together(index, bundle, preamble, as_text)
                index += len(bundle.first_lines)

    def _alone(self, index: int, as_text: Collection[int]) -> Generator[Chunk, None, Preamble | None]:
        path, first_line, starts = self.files[index], None, [0]
        with open_source(path, self.options, self.schema, self.predicting) as source:
            for chunk in self._matched(source, as_text):
                first_line = first_line or (chunk.lines and int(chunk.lines()[0]))
                yield replace(
                    chunk,
                    place=partial(lambda place, row: f"{path}: {place(row)}", chunk.place),
                    starts=np.union1d(chunk.starts, starts).astype(np.intp),
                    files=np.full(chunk.size, index, np.int32),
                )
                starts = []
        self._warn(
            [f"{path}: {warning}" for warning in source.warnings + ["there are no rows"] * len(starts)]
        )
        return Preamble.of(path, first_line, source.named) if first_line else None

    def _together(
        self, first: int, bundle: Bundle, preamble: Preamble, as_text: Collection[int]
    ) -> Iterator[Chunk]:
        first_lines = np.array(bundle.first_lines)

        def origin(lines: NDArray) -> tuple[NDArray[np.int32], NDArray]:
            """The file of each line of the bundle, and its number there."""
            files = np.maximum(first_lines.searchsorted(lines, "right") - 1, 0)
            return (first + files).astype(np.int32), lines - first_lines[files] + first_lines[0]

        def placed(message: str) -> str:
            if not (found := re.match(r"line (\d+)", message)):
                return f"{self.files[first]}: {message}"
            files, lines = origin(np.array([int(found[1])]))
            return line_place(lines, files, self.files, 0) + message[found.end() :]

        options, last_file = replace(self.options, header=preamble.named), -1
        try:
            with tempfile.TemporaryFile() as file:
                file.write(bundle.text)
                file.flush()
                source = delimited_source(file, options, self.schema, self.predicting)
                for chunk in self._matched(source, as_text):
                    assert chunk.lines
                    files, lines = origin(chunk.lines())
                    starts = np.union1d(chunk.starts, np.flatnonzero(np.diff(files, prepend=last_file)))
                    place, last_file = partial(line_place, lines, files, self.files), files[-1]
                    yield Chunk(chunk.size, chunk.column, place, starts, lines.view, files)
        except DapgcError as error:
            raise DapgcError(placed(str(error))) from error
        self._warn([*bundle.warnings, *map(placed, source.warnings)])

    def _matched(self, source: Source, as_text: Collection[int]) -> Iterator[Chunk]:
        """The source's chunks, with the columns and the decimal mark of the first file."""
        columns, own = self._columns(source), NumberFormat(source.decimal, self.options.missing)
        has_own_mark = source.decimal not in (None, self.source.decimal)

        def column(chunk: Chunk, index: int) -> Cells:
            cells = chunk.column(columns[index])
            if not has_own_mark or index in as_text:
                return cells
            numbers, others = own.parse(cells)
            return cells if len(others) else numbers

        for chunk in source.chunks({columns[index] for index in as_text}):
            yield replace(chunk, column=partial(column, chunk))

    def _columns(self, source: Source) -> list[int]:
        """Where the source has each column of the first file. With no header, the order is the same."""
        names, first = self.source.names, self.files[0]
        if source.named and not self.source.named:
            raise DapgcError(f"there is a header, but {first} has none")
        if source.names == names or not source.named:
            if len(source.names) != len(names):
                raise DapgcError(
                    f"the rows have {counted(len(source.names), 'column')}, but {len(names)} in {first}"
                )
            return list(range(len(names)))
        columns = [source.require(name, f"as in {first}") for name in names]
        for extra in sorted(set(range(len(source.names))) - set(columns))[:1]:
            raise DapgcError(f"column {quoted(source.names[extra])} is not in {first}; the files must match")
        return columns

    def _warn(self, messages: list[str]) -> None:
        self.warnings |= dict.fromkeys(messages)
        if messages:
            more = len(self.warnings) - _MOST_WARNINGS
            self.source.warnings[:] = [
                *islice(self.warnings, _MOST_WARNINGS),
                *[f"and {more:,} more such"] * (more > 0),
            ]
