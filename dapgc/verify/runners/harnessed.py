"""Checking code that runs in a program of its own, with a harness appended to the emitted file.

The program takes an entry, a width and the form of its input. It reads float64 words from the file `in`: for
each row, whether a recording starts there, and the slots in use. It writes such words to the file `out`:

- `rows`: for each, `width` of `edge << 16 | sum` or else -1, the class and the probabilities;
- `push`: for each answer, the sample's number, the class, the measures and the probabilities;
- `window`: for each WINDOW samples, the class and the probabilities;
- `labels`: each one's code points or its number, and -1;
- `self_test`: its result.

In a stream, `rows` runs the graph alone, on measures. An entry that ends in `_int` takes integers.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dapgc.chips.tools import Command, run_tool
from dapgc.emit.templates import template
from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.verify.cases import NO_VISIT, Cases
from dapgc.verify.comparison import Comparison
from dapgc.verify.stream_cases import Pushed, StreamCases, StreamComparison
from dapgc.verify.subjects import Subject


class Harnessed:
    """A language gives its `harness` template and `build`, and has entry points that take integers or not."""

    harness: str
    takes_integers = False

    def __init__(self, subject: Subject, model: Model, folder: Path, cflags: Sequence[str]) -> None:
        self.subject, self.model, self.folder = subject, model, folder
        self.used, self.classes = list(model.used_inputs), len(model.schema.labels)
        source = subject.place(subject.files, folder)
        values = {"used": self.used, "measures": max(len(model.used_slots), 1), "stream": model.stream}
        with source.open("a", encoding="utf-8") as file:
            file.write(template(self.harness).render(values, self_test=subject.options.self_test))
        self.command = self.build(source)
        words = [
            [*map(ord, each), -1] if isinstance(each, str) else [float(each), -1] for each in self.labels
        ]
        if self.run("labels", np.empty((0, 0)))[:, 0].tolist() != [word for own in words for word in own]:
            raise DapgcError("LABELS are not the model's labels")
        if subject.options.self_test and self.run("self_test", np.empty((0, 0))).any():
            raise DapgcError("the self-test fails")

    @property
    def labels(self) -> Sequence[str | float]:
        return self.model.schema.labels

    def build(self, source: Path) -> Command:
        """The command that runs it."""
        raise NotImplementedError

    def write(self, rows: NDArray) -> str:
        """Gives the form in which they were written."""
        rows.astype(np.float64, copy=False).tofile(self.folder / "in")
        return "binary"

    def run(self, entry: str, rows: NDArray, words: int = 1, width: int = 0) -> NDArray[np.float64]:
        """`rows` have a first column for the starts of recordings, and each result has so many `words`."""
        status, output = run_tool([*self.command, entry, str(width), self.write(rows)], self.folder)
        if status:
            lines = [line.strip() for line in output.splitlines() if line.strip()]
            said = (line for line in lines if "panicked" in line or line.split()[0].endswith("Error:"))
            raise DapgcError(f"the code failed: {next(said, f'exit status {status}')}")
        return np.fromfile(self.folder / "out").reshape(-1, words)

    def compare(self, cases: Cases, comparison: Comparison) -> None:
        self.compare_rows("", cases, cases.rows, comparison)
        if self.takes_integers and not self.model.stream:
            narrowed = cases.as_integers(self.subject.options.int_type)
            self.compare_rows("_int", narrowed, narrowed.inputs, comparison)

    def compare_rows(self, suffix: str, cases: Cases, rows: NDArray, comparison: Comparison) -> None:
        traces, classes, shares = self.answers(f"rows{suffix}", cases, rows)
        comparison.traces(f"predict{suffix}", cases, traces)
        comparison.classes(f"predict{suffix}", cases, classes)
        comparison.probabilities(f"the probabilities of predict{suffix}", cases, shares)

    def answers(self, entry: str, cases: Cases, rows: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """The traces, classes and probabilities."""
        width, plan = cases.traces.shape[1], cases.plan
        given = _flagged(rows if self.model.stream else rows[:, self.used], [])
        words = self.run(entry, given, width + 1 + self.classes, width)
        visits = words[:, :width].astype(np.int64)
        edges = [2] * len(plan.nodes) + [len(team.bids) for team in plan.teams]
        vertices = np.append(np.repeat(np.arange(len(edges)), edges), 0).take(visits >> 16, mode="clip")
        traces = np.where(visits < 0, NO_VISIT, vertices << 16 | visits & 0xFFFF).astype(np.uint32)
        return traces, words[:, width].astype(int), words[:, width + 1 :]

    def compare_stream(self, cases: StreamCases, comparison: StreamComparison, verbatim: object) -> None:
        self.compare_samples("", cases, cases.rows, comparison)
        if self.takes_integers:
            narrowed = cases.as_integers(self.subject.options.int_type)
            self.compare_samples("_int", narrowed, narrowed.given, comparison)

    def compare_samples(
        self, suffix: str, cases: StreamCases, rows: NDArray, comparison: StreamComparison
    ) -> None:
        rows, split = rows[:, self.used], 2 + cases.measures.shape[1]
        words = self.run(f"push{suffix}", _flagged(rows, cases.starts), split + self.classes)
        ends, classes = words[:, :2].astype(int).T
        got = Pushed(ends, classes, words[:, 2:split].astype(int), words[:, split:])
        comparison.pushed(f"push{suffix}", cases, got)
        if cases.source == "generated" and len(cases.opening):
            words = self.run(
                f"window{suffix}", _flagged(np.concatenate(cases.cut(rows)), []), 1 + self.classes
            )
            comparison.cut(f"predict{suffix}", cases, words[:, 0].astype(int), words[:, 1:])


def _flagged(rows: NDArray, starts: Sequence[int] | NDArray) -> NDArray:
    flagged = np.zeros((len(rows), 1 + rows.shape[1]), object if rows.dtype == object else np.float64)
    flagged[starts, 0], flagged[:, 1:] = 1, rows
    return flagged
