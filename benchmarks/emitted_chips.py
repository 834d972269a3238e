"""Both C forms of real models on every chip, at three optimisation levels: differences, flash and cost."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import Result, table_path, trained
from dapgc.chips.catalog import CHIPS
from dapgc.table import read_table
from dapgc.verify import verify

BUDGETS = {"penguins": None, "pendigits": 1024, "adult": 1024}
_TEST_ROWS = 500


def run(data: Path, full: bool) -> Iterator[Result]:
    for name in BUDGETS if full else ["penguins"]:
        model = trained(data, name, BUDGETS[name])
        rows = read_table(table_path(data, name, "test"), like=model.schema).rows()[:_TEST_ROWS]
        for chip in ("host", *CHIPS):
            verdicts = {
                level: verify(model, rows, chip=chip, cflags=[level]) for level in ("-O0", "-Os", "-Ofast")
            }
            checks = [check for verdict in verdicts.values() for check in verdict.checks]
            problems = [problem for check in checks for problem in check.problems]
            note = "; ".join(problems) or f"{checks[0].rows:,} rows, both forms at {', '.join(verdicts)}"
            faults = len(problems) + sum(check.differences for check in checks)
            yield Result(f"{name} on {chip}: differences", faults, "rows", at_most=0, note=note)
            for check in verdicts["-Os"].checks:
                for usage in check.usage[:1]:
                    note = f"worst {usage.worst}, flash {usage.flash:,}, stack {usage.stack}; integers, -Os"
                    yield Result(
                        f"{name} on {chip}: {check.name}", usage.mean or float("nan"), usage.unit, note=note
                    )
        missed = verdicts["-Os"].coverage.missed
        yield Result(f"{name}: trained edges that no generated row takes", len(missed), "edges", at_most=0)
