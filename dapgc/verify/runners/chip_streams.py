"""Pushing samples on an emulated chip, and measuring what a window takes there."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dapgc.chips.firmware import Firmware
from dapgc.chips.harness_data import ChipRun
from dapgc.chips.image import UnboundedError
from dapgc.chips.stream_costs import stream_footprint, window_bound
from dapgc.chips.tools import TooLargeError
from dapgc.errors import DapgcError
from dapgc.lowering.probability import CERTAIN
from dapgc.verify.stream_cases import Pushed, StreamCases, StreamComparison
from dapgc.verify.verdict import Check, Usage


@contextmanager
def unchecked_if_too_large(entry: str, check: Check) -> Iterator[None]:
    """An entry point can outgrow a chip on which the model itself runs. That is only reported."""
    try:
        yield
    except TooLargeError:
        if entry not in check.unchecked:
            check.unchecked.append(entry)


class ChipStream:
    """The shipped code. `usage` is by entry point, and grows with each batch."""

    def __init__(self, firmware: Firmware, prefix: str, int_type: str) -> None:
        self.firmware, self.prefix, self.int_type = firmware, prefix, int_type
        self.usage: dict[str, Usage] = {}
        self._costs: dict[tuple[str, str], list[float]] = {}

    def compare(self, cases: StreamCases, comparison: StreamComparison) -> None:
        for suffix, expected in (("_int", cases.as_integers(self.int_type)), ("", cases)):
            self._account(suffix, expected, self._push(suffix, expected, comparison, {}))
            if cases.source == "generated":
                self._compare_others(suffix, expected, comparison)

    def _compare_others(self, suffix: str, cases: StreamCases, comparison: StreamComparison) -> None:
        """Apart, since they would add to the stack."""
        share, bits = ("uint16_t", "uint16_t") if suffix else ("float", "uint32_t")
        entry = f"{self.prefix}_last_proba{suffix}"
        with unchecked_if_too_large(entry, comparison.check):
            defines = {"CHIP_PROBA": entry, "CHIP_SHARE": share, "CHIP_BITS": bits}
            self._push(suffix, cases, comparison, defines)
        entry, windows = f"{self.prefix}_predict{suffix}", cases.cut(cases.given)
        if len(windows):
            with unchecked_if_too_large(entry, comparison.check):
                classes = self.firmware.run(entry, windows.reshape(len(windows), -1)).classes
                self._require(entry, len(classes) == len(windows))
                comparison.cut(entry, cases, classes)

    def _push(self, suffix: str, cases: StreamCases, comparison: StreamComparison, proba: dict) -> ChipRun:
        entry, width = f"{self.prefix}_push{suffix}", cases.measures.shape[1]
        classes = len(cases.plan.model.schema.labels)
        defines = {
            "CHIP_MODEL_HEADER": f'"{self.firmware.folder / self.prefix}.h"',
            "CHIP_CLASSES": classes,
            "NAMED(x)": f"{self.prefix}_##x",
            **proba,
        }
        run = self.firmware.run(entry, cases.flagged, list_notes=True, defines=defines, starts=cases.starts)
        self._require(entry, len(run.classes) == len(cases.rows))
        ends = np.flatnonzero(run.classes != -1)
        notes = np.array(run.notes, np.uint32).reshape(len(ends), width + classes * bool(proba))
        shares = notes[:, width:] / CERTAIN if suffix else notes[:, width:].view(np.float32)
        got = Pushed(ends, run.classes[ends], notes[:, :width].astype(np.int16), shares if proba else None)
        comparison.pushed(entry, cases, got)
        return run

    def _require(self, entry: str, finished: bool) -> None:
        if not finished:
            raise DapgcError(f"{entry} stopped the {self.firmware.chip.name}")

    def _account(self, suffix: str, cases: StreamCases, run: ChipRun) -> None:
        entry, stream, firmware = f"{self.prefix}_push{suffix}", cases.plan.stream, self.firmware
        if entry not in self.usage:
            flash, ram = stream_footprint(firmware, self.prefix, suffix)
            usage = Usage(
                entry, flash, ram + run.state, 0, firmware.chip.cost_unit, None, None, state=run.state
            )
            self.usage[entry] = usage
            try:
                usage.bound, usage.push_bound = window_bound(firmware, entry, stream)
            except UnboundedError as error:
                usage.unbounded = str(error)
        # A recording's first window takes a whole window of pushes, and the others a hop.
        later = cases.ends[~np.isin(cases.ends + 1 - stream.window, cases.starts)]
        totals = run.costs.cumsum()
        self._costs.setdefault((entry, cases.source), []).extend(totals[later] - totals[later - stream.hop])
        generated, given = (self._costs.get((entry, source), []) for source in ("generated", "given"))
        usage = self.usage[entry]
        usage.stack = max(usage.stack, run.stack)
        if generated and not np.isnan([*generated, *given, totals[-1]]).any():
            usage.mean, usage.worst = (
                round(float(np.mean(given or generated)), 1),
                int(max(generated + given)),
            )
            usage.push_worst = max(usage.push_worst or 0, int(run.costs.max()))
