"""What a verification found, as data and as text."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from dapgc.wording import counted

_LISTED = 12


@dataclass(frozen=True)
class Failure:
    """One row on which `entry` differs. `row` counts from 1 among the rows of its `source`.

    `node` is the number of a node or a team, as `show` prints it. `inputs` has the used slots by name.
    """

    entry: str
    message: str
    node: int | None
    source: str
    row: int
    inputs: dict[str, str]

    def lines(self) -> Iterator[str]:
        yield f"{self.entry}: {self.message}"
        values = ", ".join(f"{_plain(name)}={value}" for name, value in self.inputs.items())
        yield f"on {self.source} row {self.row}: {values}"


@dataclass
class Usage:
    """What one entry point took on a chip. `ram` is static data. Costs are None if too long to count.

    The mean is over the given rows if there are any, and the worst is over all rows. `bound` holds for every
    input. If there is none, `unbounded` says why.

    For a stream, `ram` includes its `state`, and costs are of the pushes of one hop, the last of which ends a
    window. `push_worst` and `push_bound` are of that push alone.
    """

    entry: str
    flash: int
    ram: int
    stack: int
    unit: str
    mean: float | None
    worst: int | None
    bound: int | None = None
    unbounded: str = ""
    state: int | None = None
    push_worst: int | None = None
    push_bound: int | None = None

    def line(self) -> str:
        cost = f"too many {self.unit} to count"
        if self.mean is not None:
            cost = f"{self.unit} {self.mean:,.0f} mean, {self.worst:,} worst seen"
        cost += f", no bound ({self.unbounded})" if self.bound is None else f", at most {self.bound:,}"
        ram = f"RAM {self.ram:,} B"
        if self.state is not None:
            ram, cost = f"{ram} ({self.state:,} of state)", f"for a window {cost}"
            pushes = ((self.push_worst, "{:,} seen"), (self.push_bound, "at most {:,}"))
            longest = ", ".join(text.format(number) for number, text in pushes if number is not None)
            cost += f"; longest push {longest}" * bool(longest)
        return f"{self.entry}: flash {self.flash:,} B, {ram}, stack {self.stack:,} B, {cost}"


@dataclass
class Check:
    """One implementation. `differences` counts rows, and `problems` are faults of the files or the build.

    `verbatim_rows` counts the given rows that it also got as they were written. `unchecked` names the entry
    points that had no room on the chip, and `broken_limits` the model's limits that it does not keep.
    """

    name: str
    rows: int = 0
    verbatim_rows: int = 0
    differences: int = 0
    failure: Failure | None = None
    problems: list[str] = field(default_factory=list)
    usage: list[Usage] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    broken_limits: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.differences or self.problems or self.broken_limits)

    def details(self) -> Iterator[str]:
        yield from self.problems
        if self.failure:
            yield from self.failure.lines()
        for entry in self.unchecked:
            checked = (
                "only visits and classes were checked, not probabilities"
                if "proba" in entry
                else "it was not run"
            )
            yield f"{entry}: no room on the chip, so {checked}"
        yield from (usage.line() for usage in self.usage)
        yield from self.broken_limits


@dataclass(frozen=True)
class Coverage:
    """What generated rows did in the graph. `missed` names the `trained` edges and wins that they lack.

    `at_threshold` counts edges taken with the accumulator on the threshold, or one under it for below.
    `at_tie` counts bids that both won and lost by so little that one more or less would turn the result.
    """

    edges: int
    reached: int
    trained: int
    missed: list[str]
    at_threshold: int
    bids: int
    won: int
    at_tie: int

    def line(self) -> str:
        parts = []
        if self.edges or not self.bids:
            took = f"took {self.reached:,} of {self.edges:,} edges"
            parts.append(f"{took}, {self.at_threshold:,} of them right at the threshold")
        if self.bids:
            parts.append(
                f"let {self.won:,} of {self.bids:,} bids win, {self.at_tie:,} of them right at a tie"
            )
        line = f"Generated rows {', and '.join(parts)}."
        if self.missed:
            listed = ", ".join(self.missed[:_LISTED]) + (", ..." if self.missed[_LISTED:] else "")
            return f"{line} They missed {len(self.missed):,} that training took: {listed}."
        return line + (" None that training took was missed." if self.trained else "")


@dataclass(frozen=True)
class Verdict:
    chip: str
    generated_rows: int
    given_rows: int
    coverage: Coverage
    checks: list[Check]
    notes: list[str]
    # Of a stream, whose generated rows are measures for its graph, and whose given rows are samples.
    generated_samples: int = 0
    windows: int = 0
    # Why each language was skipped.
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    @property
    def differences(self) -> int:
        return sum(check.differences for check in self.checks)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def as_json(self) -> dict[str, Any]:
        checks = [{"ok": check.ok, **asdict(check)} for check in self.checks]
        return {"ok": self.ok, "differences": self.differences, **asdict(self), "checks": checks}

    def lines(self) -> list[str]:
        given = f" and {self.given_rows:,} given" if self.given_rows else ""
        checked = f"{self.generated_rows:,} generated{given} rows"
        if self.generated_samples:
            checked = (
                f"{self.generated_samples:,} generated{given} samples in {self.windows:,} windows, "
                f"and {self.generated_rows:,} generated rows of measures"
            )
        lines = [f"Checked on {self.chip}: {checked}.", self.coverage.line()]
        width = max(len(check.name) for check in self.checks)
        for check in self.checks:
            outcome = counted(check.differences, "difference") if check.rows else "not run"
            lines.append(f"  {_plain(check.name):{width}}  {outcome}")
            lines += [f"      {detail}" for detail in check.details()]
        lines += [f"Skipped {lang}: {reason}." for lang, reason in self.skipped.items()]
        ending = "OK: the emitted code agrees with the interpreter." if self.ok else "FAILED"
        return [*lines, *self.notes, ending]


def _plain(text: str) -> str:
    return text if text.isprintable() else json.dumps(text)
