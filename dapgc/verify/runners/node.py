"""Checking the JavaScript under Node.js. It also gets values as they were written."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from dapgc.chips.tools import Command
from dapgc.emit.python.module_parts import script_rows
from dapgc.runtime.values import as_text
from dapgc.verify.as_written import compare_as_written
from dapgc.verify.cases import Cases
from dapgc.verify.comparison import Comparison
from dapgc.verify.runners.harnessed import Harnessed
from dapgc.verify.stream_cases import StreamCases, StreamComparison

if TYPE_CHECKING:
    from dapgc.table.verbatim import VerbatimRows


class NodeModule(Harnessed):
    harness, named = "harness.mjs.j2", False

    @property
    def labels(self) -> Sequence[str | float]:
        return self.model.schema.label_values

    def build(self, source: Path) -> Command:
        return ["node", source]

    def write(self, rows: NDArray) -> str:
        if rows.dtype != object:
            return super().write(rows)
        (self.folder / "in.mjs").write_text(
            f"export default {json.dumps(rows.ravel().tolist(), default=_plain)}"
        )
        return "named" if self.named else "ordered"

    def compare(self, cases: Cases, comparison: Comparison) -> None:
        self.named = False
        self.compare_rows("", cases, script_rows(cases.model.schema, cases.rows), comparison)

    def compare_verbatim(self, cases: Cases, verbatim: VerbatimRows, comparison: Comparison) -> None:
        self.named = verbatim.named
        compare_as_written(cases, verbatim, comparison, lambda rows: self.answers("rows", cases, rows)[:2])

    def compare_stream(self, cases: StreamCases, comparison: StreamComparison, verbatim: Any) -> None:
        rows, count = cases.as_written(verbatim) if verbatim and verbatim.columns else (cases.rows, 0)
        self.named = bool(count) and verbatim.named
        comparison.check.verbatim_rows += count
        self.compare_samples("", cases, rows, comparison)


def _plain(value: Any) -> object:
    """A value of a type that JavaScript lacks."""
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    return value.item() if hasattr(value, "item") else as_text(value)
