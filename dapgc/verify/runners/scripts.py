"""Checking the Python and NumPy modules."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dapgc.emit.python.module_parts import script_rows
from dapgc.errors import DapgcError
from dapgc.verify.as_written import compare_as_written
from dapgc.verify.cases import Cases, pack_visits
from dapgc.verify.comparison import NO_ANSWER, Comparison
from dapgc.verify.stream_cases import Pushed, StreamCases, StreamComparison
from dapgc.verify.subjects import Subject
from dapgc.verify.visits import visits_by_row

if TYPE_CHECKING:
    from dapgc.table.verbatim import VerbatimRows


def load_module(file_name: str, text: str) -> ModuleType:
    module = ModuleType(file_name.removesuffix(".py"))
    try:
        exec(compile(text, file_name, "exec"), module.__dict__)
    except Exception as error:
        raise DapgcError(f"{file_name} cannot be imported: {error!r}") from error
    return module


@contextmanager
def _as_problem() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise DapgcError(f"the module raised {error!r}") from error


class RowModule:
    """Runs a module whose functions take one row."""

    def __init__(self, subject: Subject, *_: object) -> None:
        self.shipped, self.traced = (
            load_module(*next(iter(f.items()))) for f in (subject.files, subject.traced())
        )
        self.graph_only = "_graph_" * subject.is_stream

    def compare(self, cases: Cases, comparison: Comparison) -> None:
        rows = self._in_order(script_rows(cases.model.schema, cases.rows))
        comparison.traces("predict", cases, pack_visits(self._visits(rows), *cases.traces.shape))
        # By repr, since False equals 0.
        indices = {repr(label): index for index, label in enumerate(cases.model.schema.label_values)}
        with _as_problem():
            labels, classes, probabilities = (
                self._call(getattr(self.shipped, self.graph_only + entry), rows)
                for entry in ("predict", "predict_class", "predict_proba")
            )
            comparison.classes(
                "predict", cases, np.array([indices.get(repr(label), NO_ANSWER) for label in labels])
            )
            comparison.classes("predict_class", cases, np.array(classes))
            comparison.probabilities("predict_proba", cases, np.array(probabilities))

    def compare_verbatim(self, cases: Cases, verbatim: VerbatimRows, comparison: Comparison) -> None:
        def run(given: NDArray) -> tuple[NDArray, NDArray]:
            columns = {cases.model.schema.slots[slot].name: given[:, slot] for slot in verbatim.columns}
            rows = self._by_name(columns) if verbatim.named else self._in_order(given)
            with _as_problem():
                traces = pack_visits(self._visits(rows), len(given), cases.traces.shape[1])
                return traces, self._call(self.shipped.predict_class, rows)

        compare_as_written(cases, verbatim, comparison, run)

    def compare_stream(
        self, cases: StreamCases, comparison: StreamComparison, verbatim: VerbatimRows | None
    ) -> None:
        rows, names = cases.rows, None
        if verbatim and verbatim.columns:
            rows, count = cases.as_written(verbatim)
            comparison.check.verbatim_rows += count
            names = (
                {cases.plan.stream.slots[slot].name: slot for slot in verbatim.columns}
                if verbatim.named
                else None
            )

        def given(part: slice) -> Any:
            return (
                self._by_name({name: rows[part, slot] for name, slot in names.items()})
                if names
                else self._in_order(rows[part])
            )

        indices = {repr(label): index for index, label in enumerate(cases.plan.model.schema.label_values)}

        def classes(labels: list) -> NDArray:
            return np.array([indices.get(repr(label), NO_ANSWER) for label in labels])

        answers: list[tuple] = []
        with _as_problem():
            stream = self.shipped.Stream()
            for recording in cases.recordings:
                stream.reset()
                answers += self._push(stream, recording, given)
            ends, labels, measures, shares = ([each[at] for each in answers] for at in range(4))
            comparison.pushed(
                "Stream.push",
                cases,
                Pushed(np.array(ends, int), classes(labels), *map(np.array, (measures, shares))),
            )
            if cases.source == "generated":
                windows = self._in_order(cases.cut(cases.rows))
                comparison.cut("predict", cases, classes(self._call(self.shipped.predict, windows)))
                found = (
                    self._call(each, windows)
                    for each in (self.shipped.predict_class, self.shipped.predict_proba)
                )
                comparison.cut("predict_class and predict_proba", cases, *map(np.array, found))

    def _push(self, stream: Any, recording: slice, given: Callable[[slice], Any]) -> Iterator[tuple]:
        """Each window's last sample, label, measures and probabilities."""
        for at, sample in enumerate(given(recording), recording.start):
            if (label := stream.push(sample)) is not None:
                yield at, label, stream.measures, stream.last_proba()

    def _in_order(self, rows: NDArray) -> Any:
        return rows.tolist()

    def _by_name(self, columns: dict[str, NDArray]) -> Any:
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _call(self, function: Callable, rows: Any) -> Any:
        return [function(row) for row in rows]

    def _visits(self, rows: Any) -> NDArray:
        # Row by row, since a team has a visit for every bid and tuples are large.
        visits, numbers, counts = self.traced.VISITS, array("q"), []
        for row in rows:
            visits.clear()
            getattr(self.traced, f"{self.graph_only}predict_class")(row)
            numbers.extend(chain.from_iterable(visits))
            counts.append(len(visits))
        return np.column_stack([np.repeat(np.arange(len(rows)), counts), np.reshape(numbers, (-1, 2))])


class ArrayModule(RowModule):
    """Runs a module whose functions take all the rows at once."""

    def _push(self, stream: Any, recording: slice, given: Callable[[slice], Any]) -> Iterator[tuple]:
        """In blocks of no sample, of one, and then ever longer."""
        start, length = recording.start, 0
        while start < recording.stop:
            stop = min(start + length, recording.stop)
            labels = stream.push(given(slice(start, stop))).tolist()
            yield from zip(stream.ends + start, labels, stream.measures, stream.last_proba(), strict=True)
            start, length = stop, length**2 * 5 + 1

    def _in_order(self, rows: NDArray) -> Any:
        return rows

    def _by_name(self, columns: dict[str, NDArray]) -> Any:
        return columns

    def _call(self, function: Callable, rows: Any) -> Any:
        return function(rows).tolist()

    def _visits(self, rows: Any) -> NDArray:
        self.traced.VISITS.clear()
        getattr(self.traced, f"{self.graph_only}predict_class")(rows)
        return visits_by_row([(indices, node, sums) for node, indices, sums in self.traced.VISITS])
