"""A log of samples as the windows that a stream's model classifies, a bounded number at a time."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding.windows import WINDOWS_AT_ONCE, WindowCutter
from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.model.arrays import Positions
from dapgc.table import Batch
from dapgc.wording import counted, short_recordings_note

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True, kw_only=True)
class WindowBatch(Batch):
    """`rows` and `labels` are those of the windows that end among these `samples`, at the positions `ends`.

    `starts` and `first_row` are still those of the samples, of which `unlabelled` have no label.
    """

    samples: NDArray[np.float32]
    ends: Positions
    unlabelled: int = 0

    @property
    def end_rows(self) -> Positions:
        """In their file, counted from 1."""
        return self.ends + self.first_row + 1


def window_batches(model: Model, samples: Iterable[Batch]) -> Iterator[WindowBatch]:
    """Where there are labels, windows start afresh as they change, and those without one are left out."""
    stream = model.stream
    assert stream
    cutter, lengths = WindowCutter(stream, model.used_slots), _RecordingLengths(stream.window)
    most = min(WINDOWS_AT_ONCE * stream.hop, _CELLS_AT_ONCE // len(stream.slots))
    for parts in _regrouped(map(lengths.counted, _cut_at_labels(samples)), most):
        firsts = np.cumsum([0, *(len(part.rows) for part in parts)])
        starts = [first + _starts(part) for first, part in zip(firsts, parts, strict=False)]
        rows, ends = cutter.add(np.concatenate([part.rows for part in parts]), np.concatenate(starts))
        for part, first, span in zip(parts, firsts, pairwise(ends.searchsorted(firsts)), strict=False):
            own, labels = np.arange(*span), None
            if part.labels is not None:
                own = own[np.array([part.labels[end] is not None for end in ends[own] - first], bool)]
                labels = [part.labels[end] for end in ends[own] - first]
            yield WindowBatch(
                rows[own],
                labels,
                part.starts,
                part.first_row,
                part.file,
                samples=part.rows,
                ends=ends[own] - first,
                unlabelled=(part.labels or []).count(None),
            )
    lengths.finish()


def _starts(batch: Batch) -> Positions:
    assert batch.starts is not None
    return batch.starts


def _cut_at_labels(samples: Iterable[Batch]) -> Iterator[Batch]:
    last = None
    for batch in samples:
        if batch.labels:
            labels, last = np.array([last, *batch.labels], object), batch.labels[-1]
            batch = replace(
                batch, starts=np.union1d(_starts(batch), np.flatnonzero(labels[1:] != labels[:-1]))
            )
        yield batch


def _regrouped(samples: Iterable[Batch], most: int) -> Iterator[list[Batch]]:
    """With `most` rows in each list but the last, since measuring a few windows takes as long as many."""
    parts, room = [], most
    for batch in samples:
        starts, first = _starts(batch), 0
        while first < len(batch.rows):
            stop = min(first + room, len(batch.rows))
            own = starts[slice(*starts.searchsorted([first, stop]))] - first
            labels = batch.labels and batch.labels[first:stop]
            parts.append(Batch(batch.rows[first:stop], labels, own, batch.first_row + first, batch.file))
            first, room = stop, room - (stop - first)
            if not room:
                yield parts
                parts, room = [], most
    if parts:
        yield parts


class _RecordingLengths:
    """Counts the recordings as they pass, to tell of those that give no window."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._count = self._short = self._longest = self._length = 0
        self._first_short = ""
        # Where the current recording began, or None if it is left out.
        self._place: tuple[str | None, int] | None = None

    def counted(self, batch: Batch) -> Batch:
        at = 0
        for start in _starts(batch).tolist():
            self._close(self._length + start - at)
            is_labelled = batch.labels is None or batch.labels[start] is not None
            self._place = (batch.file, batch.first_row + start + 1) if is_labelled else None
            self._length, at = 0, start
        self._length += len(batch.rows) - at
        return batch

    def _close(self, length: int) -> None:
        if self._place:
            self._count, self._longest = self._count + 1, max(self._longest, length)
            if length < self._window:
                file, row = self._place
                self._short += 1
                self._first_short = self._first_short or f"row {row:,}" + f" of {file}" * bool(file)

    def finish(self) -> None:
        self._close(self._length)
        if self._short == self._count > 0:
            raise DapgcError(
                f"the data gives no window: the model needs {self._window:,} samples in a row, "
                f"and the longest of {counted(self._count, 'recording')} has {self._longest:,}"
            )
        if self._short:
            note = short_recordings_note(self._short, self._count, self._window, self._first_short)
            warnings.warn(note, stacklevel=2)
