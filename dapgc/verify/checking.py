"""Running every implementation over generated and given rows."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from dapgc.chips.catalog import CHIPS
from dapgc.emit.targets import TARGETS, target_of
from dapgc.errors import DapgcError
from dapgc.lowering import lower
from dapgc.lowering.measure_table import lower_stream, split_stream
from dapgc.lowering.probability import row_probabilities
from dapgc.model import Model
from dapgc.model.interpreter import trace
from dapgc.verify.cases import Cases
from dapgc.verify.comparison import Comparison
from dapgc.verify.coverage import CoverageTally
from dapgc.verify.inputs.generated import as_results, batch_rows, generated_rows
from dapgc.verify.inputs.recordings import generated_log
from dapgc.verify.stream_cases import StreamCases, StreamComparison, stream_batches
from dapgc.verify.subjects import Subject, chip_of, gather
from dapgc.verify.verdict import Check, Verdict
from dapgc.wording import counted

if TYPE_CHECKING:
    from dapgc.table.verbatim import VerbatimRows

_SPOT_CHECKED_ROWS, _SPOT_CHECKED_STEPS = 200, 50_000
# Of samples and measures in a batch, and of samples in a recording that must fit an AVR's flash.
_STREAM_CELLS, _AVR_RECORDING_CELLS = 2**22, 2**11


class _Runner(Protocol):
    """One for code that reads text also has `compare_verbatim(cases, verbatim, comparison)`.

    For a stream, `compare` runs its graph alone, on rows of measures.
    """

    def compare_stream(
        self, cases: StreamCases, comparison: StreamComparison, verbatim: VerbatimRows | None
    ) -> None: ...

    def compare(self, cases: Cases, comparison: Comparison) -> None: ...


def verify(
    model: Model,
    rows: NDArray[np.float32] | None = None,
    verbatim: VerbatimRows | None = None,
    *,
    langs: Sequence[str] = (),
    chip: str | None = None,
    cflags: Sequence[str] = (),
    files: Path | None = None,
    nearby: Path | None = None,
    name: str = "model",
) -> Verdict:
    """Compare emitted code with the interpreter, on rows made from the model and on `rows` (rows, slots).

    `verbatim` holds some of `rows` as they were written, for code that reads values itself.
    A stream's `rows` are samples, and one recording unless `verbatim` has their `starts`.

    By default the code is fresh, but files that were emitted as `name` into the folder `nearby` take the
    place of their like. With `files`, a folder or one file, only code emitted earlier is checked.
    `chip` is by default that of `files`, or the model's own, on which its limits are checked too.
    A language whose toolchain is absent is skipped, unless it was asked for or is all there is to check.
    """
    chip = chip or (files and chip_of(files)) or model.deployment.chip or "host"
    if chip in CHIPS:
        CHIPS[chip].require_tools()
    elif chip != "host":
        raise DapgcError(f"the chips are host, {', '.join(CHIPS)}, not {chip!r}")
    width = len(model.input_schema.slots)
    given = np.empty((0, width)) if rows is None else np.asarray(rows)
    if given.shape[1:] != (width,):
        raise DapgcError(f"rows must have shape (n, {width}), not {given.shape}")
    runnable = [lang for lang in langs or TARGETS if target_of(lang).chip_runner or chip == "host"]
    if others := [lang for lang in langs if lang not in runnable]:
        raise DapgcError(f"{others[0]} code cannot be run on {chip}")
    subjects, notes = gather(model, list(dict.fromkeys(runnable)), name, files, nearby, chip)
    subjects, skipped = _with_tools(subjects, bool(langs)) if chip == "host" else (subjects, {})

    with tempfile.TemporaryDirectory(prefix="dapgc-") as scratch, ThreadPoolExecutor() as pool:
        # Compilers and emulators are other processes, so they overlap with the search for rows.
        jobs = [_Job(subject, Path(scratch, str(index))) for index, subject in enumerate(subjects)]
        pending = [pool.submit(job.build, model, chip, cflags) for job in jobs]
        tally = CoverageTally(split_stream(model)[1] if model.stream else model)
        generated = samples = windows = 0
        for cases in (
            _stream_batches(model, given, verbatim, chip) if model.stream else _batches(model, given)
        ):
            if isinstance(cases, StreamCases):
                samples += len(cases.rows) * (cases.source == "generated")
                windows += len(cases.ends)
            else:
                _spot_check(cases)
                if cases.source == "generated":
                    generated += len(cases)
                    tally.add(cases.original.visits)
            for future in pending:
                future.result()
            pending = [pool.submit(job.compare, cases, verbatim) for job in jobs]
        for future in pending:
            future.result()
    if verbatim and verbatim.left_out and any(hasattr(job.runner, "compare_verbatim") for job in jobs):
        notes.append(
            f"Emitted code does not know this file's own decimal mark or --missing marks, so "
            f"{counted(verbatim.left_out, 'row')} went to it as numbers alone, and not as text."
        )
    checks = [job.check for job in jobs]
    return Verdict(chip, generated, len(given), tally.coverage(), checks, notes, samples, windows, skipped)


def _with_tools(subjects: list[Subject], are_required: bool) -> tuple[list[Subject], dict[str, str]]:
    """Those that can run here or are at fault anyway, and why each other language was skipped."""
    skipped = {}
    for lang in dict.fromkeys(subject.lang for subject in subjects):
        target = TARGETS[lang]
        if target.find_tools:
            resolve_name(target.find_tools)()
        if target.program and not shutil.which(target.program):
            skipped[lang] = f"{target.program} is not on PATH"
    kept = [replace(each, files={}) if each.lang in skipped else each for each in subjects]
    kept = [each for each in kept if each.files or each.problems]
    if skipped and (are_required or not kept):
        raise DapgcError("cannot check {}: {}".format(*next(iter(skipped.items()))))
    return kept, skipped


class _Job:
    """One subject's check. After a fault of the build or a crash, it runs no more."""

    def __init__(self, subject: Subject, folder: Path) -> None:
        self.subject, self.folder = subject, folder
        self.check = Check(subject.title, problems=list(subject.problems))
        self.runner: _Runner | None = None

    def build(self, model: Model, chip: str, cflags: Sequence[str]) -> None:
        if not self.subject.files:
            return
        target = TARGETS[self.subject.lang]
        runner, *device = (target.runner,) if chip == "host" else (target.chip_runner, CHIPS[chip])
        try:
            self.runner = resolve_name(str(runner))(self.subject, model, self.folder, cflags, *device)
        except DapgcError as error:
            self._stop(error)

    def compare(self, cases: Cases | StreamCases, verbatim: VerbatimRows | None) -> None:
        if not self.runner:
            return
        try:
            if isinstance(cases, StreamCases):
                self.check.rows += len(cases.rows)
                written = verbatim if cases.source == "given" else None
                return self.runner.compare_stream(cases, StreamComparison(self.check), written)
            comparison = Comparison(self.check, len(cases), self.subject.edited_nodes)
            self.runner.compare(cases, comparison)
            if verbatim and cases.source == "given" and hasattr(self.runner, "compare_verbatim"):
                self.runner.compare_verbatim(cases, verbatim, comparison)
        except DapgcError as error:
            self._stop(error)

    def _stop(self, error: DapgcError) -> None:
        self.check.problems.append(str(error).replace(f"{self.folder}/", ""))
        self.runner = None


def _batches(model: Model, given: NDArray) -> Iterator[Cases]:
    plan, size, first = lower(model), batch_rows(model), 0
    for values in generated_rows(model):
        yield Cases(model, plan, values, "generated", first)
        first += len(values)
    for first in range(0, len(given), size):
        yield Cases(model, plan, given[first : first + size].astype(np.float64), "given", first)


def _stream_batches(
    model: Model, given: NDArray, verbatim: VerbatimRows | None, chip: str
) -> Iterator[Cases | StreamCases]:
    """Samples reach few edges, so the graph first gets rows of its own. Windows' measures trace paths."""
    plan, first = lower_stream(model), 0
    stream, plain = plan.stream, plan.inner.model
    for values in generated_rows(plain):
        yield Cases(plain, plan.inner, as_results(values), "generated", first)
        first += len(values)
    size = _STREAM_CELLS // (
        len(stream.slots) + (len(model.schema.slots) + len(model.schema.labels)) // stream.hop
    )
    longest = _AVR_RECORDING_CELLS // len(stream.slots) if chip == "avr" else size
    starts = np.zeros(1, np.intp) if verbatim is None or verbatim.starts is None else verbatim.starts
    for source, (values, firsts) in ("generated", generated_log(stream)), ("given", (given, starts)):
        first = 0
        for cases in stream_batches(plan, values, firsts, source, longest, size):
            yield cases
            for start in range(0, len(cases.measures), batch_rows(plain)):
                measures = cases.measures[start : start + batch_rows(plain)].astype(np.float64)
                yield Cases(plain, plan.inner, measures, f"{source} windows'", first)
                first += len(measures)


def _spot_check(cases: Cases) -> None:
    """Hold the batch's expected answers to the row-at-a-time interpreter, which is too slow for every row."""
    model, visits = cases.model, cases.original.visits
    count = min(_SPOT_CHECKED_ROWS, 1 + _SPOT_CHECKED_STEPS // (1 + model.graph.longest_path))
    for row in range(0, len(cases), 1 + len(cases) // count):
        reference, lowered = (
            trace(graph, model.features, model.schema, cases.rows[row].tolist())
            for graph in (model.graph, cases.plan.graph)
        )
        start, stop = np.searchsorted(visits[:, 0], [row, row + 1])
        path = [[visit.node, visit.accumulator] for visit in reference.visits]
        if (
            [*path, *([reference.team, bid] for bid in reference.bids)] != visits[start:stop, 1:].tolist()
            or reference.leaf.label != cases.classes[row]
            or list(row_probabilities(cases.plan.graph, lowered)) != cases.probabilities[row].tolist()
        ):
            place = f"{cases.source} row {cases.first + row + 1}"
            raise DapgcError(f"dapgc disagrees with its own interpreter on {place}")
