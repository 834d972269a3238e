"""Where rows came from, and at which of them a recording starts."""

from bisect import bisect_right
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dapgc.model.breaks import Breaks
from dapgc.table.columns import Texts
from dapgc.table.infer import clocks
from dapgc.table.row_order import changed
from dapgc.table.source import Chunk, Source, line_place
from dapgc.table.text.numbers import NumberFormat


class RowOrigins:
    """Remembers, without their text, the file of each row and the breaks that the source itself shows."""

    def __init__(self, source: Source, with_places: bool) -> None:
        self._names, self._with_places = source.files, with_places
        self._firsts = [0]
        self._starts: list[NDArray[np.intp]] = []
        self._files: list[NDArray[np.int32]] = []
        self._places: list[Callable[[int], str]] = []

    def add(self, chunk: Chunk) -> None:
        self._starts.append(self._firsts[-1] + chunk.starts)
        self._firsts.append(self._firsts[-1] + chunk.size)
        if chunk.files is not None:
            self._files.append(chunk.files)
        if self._with_places:
            self._places.append(
                partial(line_place, chunk.lines(), chunk.files, self._names) if chunk.lines else chunk.place
            )

    def files(self) -> NDArray[np.int32]:
        return np.concatenate(self._files) if self._files else np.zeros(self._firsts[-1], np.int32)

    def starts(self, kept_rows: NDArray | None) -> NDArray[np.bool_]:
        """For each row that is kept. One that was left out is a break too."""
        starts = np.zeros(self._firsts[-1], bool)
        starts[np.concatenate([[0], *self._starts])] = True
        return starts if kept_rows is None else starts[kept_rows] | (np.diff(kept_rows, prepend=-2) > 1)

    def place(self, row: int) -> str:
        chunk = bisect_right(self._firsts, row) - 1
        return self._places[chunk](row - self._firsts[chunk])


class StartFinder:
    """Finds the first rows of recordings, one chunk after another. `as_text` are the columns it compares."""

    def __init__(self, source: Source, breaks: Breaks, number_format: NumberFormat) -> None:
        self.as_text = {column for column in map(source.find, breaks.columns) if column is not None}
        self._clock = source.find(breaks.clock) if breaks.clock else None
        self._max_step, self._number_format = breaks.max_step, number_format
        self._last_values: list[str] | None = None
        self._last_time = np.nan

    def starts(self, chunk: Chunk) -> NDArray[np.intp]:
        columns = [Texts.of(chunk.column(column)) for column in self.as_text]
        first, last = ([texts.values[int(texts.codes[row])] for texts in columns] for row in (0, -1))
        starts = np.zeros(chunk.size, bool)
        starts[0], self._last_values = first != self._last_values, last
        starts[chunk.starts] = True
        for texts in columns:
            starts |= changed(texts)
        if self._clock is not None:
            cells = chunk.column(self._clock)
            times = None if isinstance(cells, np.ndarray) else clocks.seconds_of(Texts.of(cells))
            times = self._number_format.parse(cells)[0] if times is None else times
            starts |= clocks.are_gaps(clocks.steps_of(times, self._last_time), self._max_step)
            self._last_time = float(times[-1])
        return np.flatnonzero(starts)
