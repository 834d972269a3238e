"""An operating point: what was asked of one class's alarms, and what rows show of them."""

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import Any, NamedTuple

from dapgc.model.model import OperatingPoint
from dapgc.views.text import percent, value_name
from dapgc.wording import counted

_Z = NormalDist().inv_cdf(0.975)


class Rate(NamedTuple):
    """`alarms` of these `rows` were predicted as the class."""

    alarms: int
    rows: int

    @property
    def share(self) -> float | None:
        return self.alarms / self.rows if self.rows else None

    @property
    def interval(self) -> list[float] | None:
        """Wilson's 95% interval, which stays sound with few rows and at either end."""
        if not self.rows:
            return None

        def low(count: int) -> float:
            reach = _Z * math.sqrt(count * (self.rows - count) / self.rows + _Z**2 / 4)
            return (count + _Z**2 / 2 - reach) / (self.rows + _Z**2) if count else 0.0

        return [low(self.alarms), 1 - low(self.rows - self.alarms)]

    def as_json(self) -> dict[str, Any]:
        return {"share": self.share, "interval": self.interval, "alarms": self.alarms, "rows": self.rows}

    def text(self, name: str, whose: str, noun: str) -> str:
        if not self.interval:
            return f"{name} unknown: there are no {noun}s of {whose}."
        low, high = map(percent, self.interval)
        counts = f"{self.alarms:,} of {counted(self.rows, noun)} of {whose}"
        return f"{name} {percent(self.share)} (95% interval {low} to {high}): {counts}."


def alarm_rates(label: int, cells: Iterable[tuple[int, int, int]]) -> tuple[Rate, Rate]:
    """The recall and the false-alarm rate of a class, from (true class, predicted class, rows)."""
    alarms, totals = [0, 0], [0, 0]
    for true, predicted, rows in cells:
        totals[true != label] += rows
        alarms[true != label] += rows * (predicted == label)
    return Rate(alarms[0], totals[0]), Rate(alarms[1], totals[1])


class Alarms(NamedTuple):
    """`cells` is the confusion of the rows that were measured, and is empty if none were."""

    asked: OperatingPoint
    label: str
    cells: tuple[tuple[int, int, int], ...]
    noun: str = "row"

    def as_json(self) -> dict[str, Any]:
        recall, false_alarms = alarm_rates(self.asked.label, self.cells)
        return {
            "label": self.label,
            "min_recall": self.asked.min_recall,
            "max_false_alarms": self.asked.max_false_alarms,
            "recall": recall.as_json(),
            "false_alarms": false_alarms.as_json(),
        }

    def lines(self) -> list[str]:
        name, asked = value_name(self.label), self.asked
        if asked.min_recall is not None:
            aim = f"a recall of at least {100 * asked.min_recall:.10g}%"
        else:
            aim = f"at most {100 * (asked.max_false_alarms or 0):.10g}% false alarms"
        recall, false_alarms = alarm_rates(asked.label, self.cells)
        measured = [
            recall.text("Recall", name, self.noun),
            false_alarms.text("False alarms", "other classes", self.noun),
        ]
        return [f"Operating point for {name}: trained for {aim}.", *(measured if self.cells else [])]
