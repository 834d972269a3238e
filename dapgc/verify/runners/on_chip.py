"""Checking the C on an emulated chip, and measuring what it takes there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dapgc.chips.catalog import Chip
from dapgc.chips.firmware import SECTIONS, Firmware
from dapgc.chips.harness_data import ChipRun, digest_of
from dapgc.chips.image import UnboundedError
from dapgc.chips.tools import UNFORCED_INLINING
from dapgc.errors import DapgcError
from dapgc.lowering.probability import CERTAIN
from dapgc.model import Deployment, Model
from dapgc.verify.cases import NO_VISIT, Cases
from dapgc.verify.comparison import NO_ANSWER, Comparison, Finding, describe_trace
from dapgc.verify.runners.chip_streams import ChipStream, unchecked_if_too_large
from dapgc.verify.stream_cases import StreamCases, StreamComparison
from dapgc.verify.subjects import Subject
from dapgc.verify.verdict import Check, Usage


class ChipC:
    def __init__(
        self, subject: Subject, model: Model, folder: Path, cflags: Sequence[str], chip: Chip
    ) -> None:
        self.subject, self.chip = subject, chip
        self.limits = (
            model.deployment if subject.ships and model.deployment.chip == chip.name else Deployment()
        )
        self.static: dict[str, Usage] = {}
        source = subject.place(subject.files, folder / "shipped")
        self.shipped = Firmware(chip, [source], source.parent, cflags)
        source = subject.place(subject.traced(), folder / "traced")
        self.traced = Firmware(chip, [source], source.parent, [*cflags, UNFORCED_INLINING])
        defines = {
            "CHIP_MODEL_HEADER": f'"{source.stem}.h"',
            "CHIP_CLASSES": len(model.schema.labels),
            "CHIP_FLOATS": int(not subject.is_stream),
            "NAMED(x)": f"{subject.graph_prefix}_##x",
        }
        self.traced.objects.append(
            self.traced.compile_support("chip_traced.c", defines, f"-iquote{source.parent}", *SECTIONS)
        )
        self.runs: dict[str, list[tuple[str, ChipRun]]] = defaultdict(list)
        self.pushing = ChipStream(self.shipped, subject.prefix, subject.options.int_type)

    def compare(self, cases: Cases, comparison: Comparison) -> None:
        narrowed = cases.as_integers(self.subject.graph_type)
        for suffix, expected in (("_int", narrowed), ("", cases))[: 2 - self.subject.is_stream]:
            entry = f"{self.subject.graph_prefix}_predict{suffix}"
            # In a graded graph, the class alone has a walk of its own.
            if not self._compare_probabilities(suffix, expected, comparison) or cases.plan.graph.graded:
                self._compare_traces(entry, entry, expected, expected.traces, comparison)
            run = self.shipped.run(entry, expected.inputs)
            self._compare_classes(entry, expected, run, comparison)
            if not self.subject.is_stream:
                self.runs[entry].append((cases.source, run))
                self._report(comparison.check, [self._usage(entry) for entry in self.runs])
        if self.subject.options.self_test:
            entry = f"{self.subject.prefix}_self_test"
            if self.shipped.run(entry, narrowed.inputs[:1, :1]).classes.tolist() != [0]:
                raise DapgcError(f"{entry} fails")

    def compare_stream(self, cases: StreamCases, comparison: StreamComparison, _: object) -> None:
        self.pushing.compare(cases, comparison)
        self._report(comparison.check, list(self.pushing.usage.values()))

    def _report(self, check: Check, usage: list[Usage]) -> None:
        check.usage, check.broken_limits = usage, list(self._broken_limits(usage[0]))

    def _compare_probabilities(self, suffix: str, cases: Cases, comparison: Comparison) -> bool:
        """Whether the chip had room for them."""
        shares = cases.probabilities.view(np.uint32) if cases.given is None else cases.probabilities * CERTAIN
        notes = np.hstack([cases.traces, shares.astype(np.uint32)])
        entry = f"{self.subject.graph_prefix}_predict_proba{suffix}"
        if entry not in comparison.check.unchecked:
            with unchecked_if_too_large(entry, comparison.check):
                self._compare_traces(entry, f"traced_predict_proba{suffix}", cases, notes, comparison)
        return entry not in comparison.check.unchecked

    def _compare_traces(
        self, entry: str, wrapper: str, cases: Cases, notes: NDArray[np.uint32], comparison: Comparison
    ) -> None:
        """The chip keeps only a digest of a row's visits and probabilities, and lists them if one differs."""
        rows = cases.inputs
        run = self.traced.run(wrapper, rows)
        wrong = np.zeros(len(rows), bool)
        wrong[: len(run.digests)] = run.digests != digest_of(notes, NO_VISIT)[: len(run.digests)]

        def describe(row: int) -> Finding:
            listed = self.traced.run(wrapper, rows[row : row + 1], list_notes=True).notes
            width = cases.traces.shape[1]
            end = max(0, len(listed) + width - notes.shape[1])
            visits = np.array([*listed[:end], *[NO_VISIT] * width][:width])
            if (visits != cases.traces[row]).any():
                return describe_trace(cases, row, visits)
            words = np.array(listed[end:], np.uint32)
            got = words.view(np.float32) if cases.given is None else words / CERTAIN
            return comparison.describe_probabilities(cases, wrong, row, got)

        comparison.add(entry, cases, wrong, describe)
        self._compare_classes(entry, cases, run, comparison)

    def _compare_classes(self, entry: str, cases: Cases, run: ChipRun, comparison: Comparison) -> None:
        done = len(run.classes)
        classes = np.concatenate([run.classes, [NO_ANSWER], cases.classes[done + 1 :]])[: len(cases)]
        comparison.classes(entry, cases, classes)
        if done < len(cases):
            raise DapgcError(f"{entry} stopped the {self.chip.name}")

    def _usage(self, entry: str) -> Usage:
        runs = self.runs[entry]
        costs = np.concatenate([run.costs for _, run in runs])
        typical = np.concatenate([run.costs for source, run in runs if source == "given"] or [costs])
        mean, worst = (
            (None, None) if np.isnan(costs).any() else (round(float(typical.mean()), 1), int(costs.max()))
        )
        stack = max(run.stack for _, run in runs)
        if entry not in self.static:
            usage = self.static[entry] = Usage(
                entry, *self.shipped.footprint(entry), 0, self.chip.cost_unit, None, None
            )
            try:
                usage.bound = self.shipped.worst_case(entry)
            except UnboundedError as error:
                usage.unbounded = str(error)
        return replace(self.static[entry], stack=stack, mean=mean, worst=worst)

    def _broken_limits(self, usage: Usage) -> Iterator[str]:
        max_flash, max_latency = self.limits.max_flash, self.limits.max_latency
        if max_flash and usage.flash > max_flash:
            yield f"{usage.entry} takes {usage.flash:,} bytes of flash, over the limit of {max_flash:,}"
        if max_latency and usage.bound is None:
            yield f"{usage.entry} cannot be shown to keep the limit of {max_latency:,} {usage.unit}"
        elif max_latency and (latency := max(usage.bound or 0, usage.worst or 0)) > max_latency:
            yield f"{usage.entry} may take {latency:,} {usage.unit}, over the limit of {max_latency:,}"
