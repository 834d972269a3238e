"""A batch of recordings with the answers that a stream's code must give, and comparing those."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.emit.known_signal import to_results
from dapgc.encoding.windows import WindowCutter
from dapgc.lowering import lower
from dapgc.lowering.measure_table import StreamPlan
from dapgc.model.stream import Stream
from dapgc.verify.cases import Cases, integer_rows, raw_rows
from dapgc.verify.inputs.probes import as_float32
from dapgc.verify.verdict import Check, Failure

if TYPE_CHECKING:
    from dapgc.table.verbatim import VerbatimRows

_CUT_WINDOW_CELLS = 2**19


class Pushed(NamedTuple):
    """For each answer: the sample at which it came, the class, and any measures and probabilities."""

    ends: NDArray
    classes: NDArray
    measures: NDArray | None = None
    probabilities: NDArray | None = None


class StreamCases:
    """Expected answers come from the trainer's own cutter and the model as it was trained.

    `places` say where each sample lies in its `source`. `given` are the samples as an entry point gets them.
    """

    def __init__(
        self, plan: StreamPlan, values: NDArray, starts: NDArray, places: NDArray, source: str
    ) -> None:
        self.plan, self.values, self.starts, self.places, self.source = plan, values, starts, places, source
        self.given = self.rows = np.ascontiguousarray(as_float32(values))
        model, used = plan.model, plan.model.used_slots
        assert model.stream
        measured, self.ends = WindowCutter(model.stream, used).add(self.rows, starts)
        self.windows = Cases(model, lower(model), measured, source, 0)
        self.measures = (
            to_results(plan.stream, measured[:, used]) if used else np.zeros((len(measured), 1), int)
        )
        self._integers: dict[str, StreamCases] = {}

    def as_integers(self, int_type: str) -> StreamCases:
        if int_type not in self._integers:
            integers = integer_rows(self.plan.model, self.values, int_type)
            values = raw_rows(self.plan.model, integers)
            cases = self._integers[int_type] = StreamCases(
                self.plan, values, self.starts, self.places, self.source
            )
            cases.given = integers
        return self._integers[int_type]

    @property
    def recordings(self) -> list[slice]:
        return list(map(slice, self.starts.tolist(), [*self.starts[1:].tolist(), len(self.rows)]))

    @cached_property
    def flagged(self) -> NDArray:
        """For a harness: `given` with one more slot, which is 1 where it must reset first."""
        resets = np.zeros((len(self.rows), 1), self.given.dtype)
        resets[self.starts] = 1
        return np.hstack([self.given, resets])

    @cached_property
    def opening(self) -> NDArray:
        """Some windows that start a recording, which are also what `predict` makes of their samples."""
        window = self.plan.stream.window
        most = 1 + _CUT_WINDOW_CELLS // (window * self.rows.shape[1])
        return np.flatnonzero(np.isin(self.ends + 1 - window, self.starts))[:most]

    def cut(self, rows: NDArray) -> NDArray:
        """The `opening` windows of these rows, by (window, sample, slot)."""
        return rows[self.ends[self.opening, None] + np.arange(1 - self.plan.stream.window, 1)]

    def as_written(self, verbatim: VerbatimRows) -> tuple[NDArray, int]:
        """The rows with those values as they were written that are at hand, and how many rows have such."""
        rows, here = self.rows.astype(object), np.isin(self.places, verbatim.positions)
        for slot, column in verbatim.columns.items():
            rows[here, slot] = column[verbatim.positions.searchsorted(self.places[here])]
        return rows, len(np.unique(self.places[here]))


def stream_batches(
    plan: StreamPlan, values: NDArray, starts: NDArray, source: str, longest: int, size: int
) -> Iterator[StreamCases]:
    """Of about `size` samples. A recording of over `longest` goes in pieces that have the same windows."""
    places, count = [], 0
    for piece in _pieces(plan.stream, starts, len(values), longest):
        places.append(piece)
        count += len(piece)
        if count >= size or piece[-1] == len(values) - 1:
            firsts, joined = np.cumsum([0, *map(len, places[:-1])]), np.concatenate(places)
            yield StreamCases(plan, values[joined].astype(np.float64), firsts, joined, source)
            places, count = [], 0


def _pieces(stream: Stream, starts: NDArray, count: int, longest: int) -> Iterator[NDArray]:
    hops = max(1, (longest - stream.window) // stream.hop)
    length = stream.window + hops * stream.hop
    for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), count], strict=True):
        while stop - start >= length + stream.hop:
            yield np.arange(start, start + length)
            start += (hops + 1) * stream.hop
        if start < stop:
            yield np.arange(start, stop)


class StreamComparison:
    """Adds one batch to a check, in which a window that differs counts once."""

    def __init__(self, check: Check) -> None:
        self.check = check
        self._differing: set[int] = set()

    def pushed(self, entry: str, cases: StreamCases, got: Pushed) -> None:
        if not np.array_equal(got.ends, cases.ends):
            wrong = np.setxor1d(got.ends, cases.ends)
            message = (
                "gave no answer, though a window ends"
                if wrong[0] in cases.ends
                else "answered, though no window ends"
            )
            return self._add(entry, cases, wrong, f"{message} at this sample")
        self._answers(entry, cases, np.arange(len(cases.ends)), got)

    def cut(self, entry: str, cases: StreamCases, classes: NDArray, shares: NDArray | None = None) -> None:
        self._answers(entry, cases, cases.opening, Pushed(cases.ends[cases.opening], classes, None, shares))

    def _answers(self, entry: str, cases: StreamCases, windows: NDArray, got: Pushed) -> None:
        labels = cases.plan.model.schema.labels
        parts = (
            (
                got.measures,
                cases.measures,
                [f"{slot.name!r} the result" for slot in cases.plan.inner.model.schema.slots],
            ),
            (got.classes, cases.windows.classes, ["class"]),
            (got.probabilities, cases.windows.probabilities, [f"{label!r} probability" for label in labels]),
        )
        for given, every, names in parts:
            if given is None:
                continue
            found, expected = (
                np.reshape(each, (len(windows), len(names))) for each in (given, every[windows])
            )
            rows, columns = np.nonzero(found != expected)
            if len(rows):
                at = rows[0], columns[0]
                message = f"gave {names[at[1]]} {found[at]}, not {expected[at]}, in the window that ends here"
                self._add(entry, cases, got.ends[rows], message)

    def _add(self, entry: str, cases: StreamCases, ends: NDArray, message: str) -> None:
        new = set(ends.tolist()) - self._differing
        self.check.differences += len(new)
        self._differing |= new
        if self.check.failure is None:
            stream, end = cases.plan.stream, ends[0]
            inputs = {
                stream.slots[each.slot].name: str(cases.given[end, each.slot]) for each in stream.channels
            }
            self.check.failure = Failure(
                entry, message, None, cases.source, int(cases.places[end]) + 1, inputs
            )
