"""Why one row got its answer."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from dapgc.lowering import lower, row_probabilities
from dapgc.model import Model
from dapgc.model.interpreter import Visit, to_integer, trace_codes
from dapgc.model.ops import Integers
from dapgc.model.schema import MISSING, UNSEEN, Kind, Slot
from dapgc.views.conditions import Condition, condition
from dapgc.views.folding import FormulaBuilder
from dapgc.views.formula import decimal_text, float32_text
from dapgc.views.importance import column_shares
from dapgc.views.legend import column_noun, legend, legend_lines, row_noun
from dapgc.views.team_result import TeamResult, team_result
from dapgc.views.text import aligned, column_name, percent, printable, value_name, wrapped
from dapgc.views.what_if import Change, WhatIf
from dapgc.wording import counted

_MOST_COLUMNS_SHOWN = 12
_MOST_RIVALS_SHOWN = 3


@dataclass(frozen=True)
class PathStep:
    """One node on the path. `value` is the rule's left side, in the rule's units."""

    condition: Condition
    visit: Visit
    value: str

    @property
    def holds(self) -> bool:
        return self.visit.went_above == self.condition.yes_is_above

    def as_json(self) -> dict[str, Any]:
        return {
            "node": self.visit.node,
            "rule": self.condition.text,
            "exact": not self.condition.caveat,
            "value": self.value,
            "holds": self.holds,
            "accumulator": self.visit.accumulator,
            "threshold": self.condition.node.threshold,
        }


@dataclass(frozen=True)
class ColumnEffect:
    """A column read on the path: its share of the path's steps, and how it alone could change the answer."""

    name: str
    value: str
    share: float
    change: Change | None


class WindowPlace(NamedTuple):
    """`number` counts the windows of all the data, and `end_row` the rows of its file, both from 1."""

    number: int
    end_row: int
    file: str | None


@dataclass(frozen=True)
class Explanation:
    """For a stream's model, the columns are measures, which the `legend` describes."""

    prediction: str
    probabilities: dict[str, float]
    path: list[PathStep]
    columns: list[ColumnEffect]
    team: TeamResult | None = None
    window: WindowPlace | None = None
    legend: list[str] = field(default_factory=list)
    row_noun: str = "row"
    column_noun: str = "column"

    def as_json(self) -> dict[str, Any]:
        return {
            "prediction": self.prediction,
            "probabilities": self.probabilities,
            "path": [step.as_json() for step in self.path],
            "team": self.team and self.team.as_json(),
            "columns": [
                {**asdict(each), "change": each.change and each.change._asdict()} for each in self.columns
            ],
            **(
                {"window": self.window and self.window._asdict(), "legend": self.legend}
                if self.legend
                else {}
            ),
        }

    def text(self) -> str:
        ranked = sorted(self.probabilities, key=lambda label: -self.probabilities[label])
        rivals = [label for label in ranked if label != self.prediction][:_MOST_RIVALS_SHOWN]
        odds = ", ".join(
            f"{value_name(label)} {percent(self.probabilities[label])}"
            for label in (self.prediction, *rivals)
        )
        head = f"Prediction: {value_name(self.prediction)}\nProbability: {odds}"
        if self.window:
            number, end_row, file = self.window
            place = f"row {end_row:,}" + (f" of {printable(file)}" if file else "")
            head = f"Window {number:,}, which ends in {place}.\n{head}"
        if not self.path and not self.team:
            return f"{head}\nThe model gives this answer for every {self.row_noun}."
        sections = [[head], ["Path:", *self._path_lines()]]
        sections += [self.team.lead_lines(self.column_noun)] if self.team else []
        sections += [self._column_lines()] if self.columns else []
        sections += [legend_lines(self.legend)] if self.legend else []
        return "\n\n".join("\n".join(lines) for lines in sections)

    __str__ = text

    def _path_lines(self) -> list[str]:
        lines = []
        width = len(f"  node {self.team.team if self.team else self.path[-1].visit.node}: ")
        for step in self.path:
            asked, visit = step.condition, step.visit
            lines += wrapped(asked.parts, start=f"  node {visit.node}: ".ljust(width), indent=" " * width)
            subject = "the left side is" if asked.folded else "the value is"
            subject += " about" * bool(asked.caveat and step.value != "missing")
            counts = f"accumulator {visit.accumulator}, threshold {asked.node.threshold}"
            lines.append(
                f"{' ' * width}  {'yes' if step.holds else 'no'}: {subject} {step.value}  [{counts}]"
            )
        return lines + (self.team.bid_lines(width) if self.team else [])

    def _column_lines(self) -> list[str]:
        shown, noun = self.columns[:_MOST_COLUMNS_SHOWN], self.column_noun
        rows = [(noun, "value", "share of path", f"changing only this {noun} gives")]
        for each in shown:
            change = each.change
            outcome = f"{value_name(change.label)} if {change.when}" if change else "the same answer"
            rows.append((column_name(each.name), each.value, percent(each.share), outcome))
        lines = [f"{noun.title()}s that mattered:", *aligned(rows, "<>><")]
        if rest := self.columns[len(shown) :]:
            decisive = sum(each.change is not None for each in rest) or "none"
            lines.append(
                f"  and {counted(len(rest), f'more {noun}')}, of which {decisive} could change the answer"
            )
        return lines


def explain(model: Model, row: Sequence[float]) -> Explanation:
    """`row` has a raw value for each slot."""
    values = [float(value) for value in row]
    slots, labels = model.schema.slots, model.schema.labels
    what_if = WhatIf(model, values)
    visits, leaf, team, _ = what_if.trace
    # Lowering merges leaves and bypasses nodes, and predictions take their probabilities from what is left.
    lowered = lower(model).graph
    probabilities = row_probabilities(lowered, trace_codes(lowered, what_if.codes.__getitem__))
    builder, vertices = FormulaBuilder(model), model.graph.vertices
    path = []
    for visit in visits:
        asked = condition(model, model.graph.nodes[visit.node], builder)
        path.append(PathStep(asked, visit, _left_side(model, asked, visit, values)))
    passed = [visit.node for visit in visits] + ([] if team is None else [team])
    shares: defaultdict[int, float] = defaultdict(float)
    for index in passed:
        for slot, share in column_shares(model, vertices[index]).items():
            shares[slot] += share / len(passed)
    columns = [
        ColumnEffect(slots[slot].name, _value_text(slots[slot], values[slot]), share, what_if.change(slot))
        for slot, share in shares.items()
    ]
    columns.sort(key=lambda column: (column.change is None, -column.share))
    result = team_result(model, what_if.trace, what_if.codes)
    return Explanation(
        labels[leaf.label],
        dict(zip(labels, probabilities, strict=True)),
        path,
        columns,
        result,
        legend=legend(model, shares),
        row_noun=row_noun(model),
        column_noun=column_noun(model),
    )


def _left_side(model: Model, asked: Condition, visit: Visit, row: list[float]) -> str:
    if asked.folded:
        return decimal_text(asked.folded.formula.value(asked.folded.sign * visit.accumulator))
    quantity, slots = asked.quantity, model.schema.slots
    assert quantity
    if not quantity.is_derived:
        return _value_text(quantity.slot, row[quantity.inputs[0]])
    feature = model.features[asked.node.program[0].feature]
    integer = feature.quantity(Integers(), *(to_integer(slots[slot], row[slot]) for slot in feature.slots))
    if integer == MISSING:
        return "missing"
    return decimal_text(quantity.formula.value(integer)) if quantity.formula else str(integer)


def _value_text(slot: Slot, value: float) -> str:
    if math.isnan(value):
        return "missing"
    if slot.kind is Kind.NUMBER:
        return float32_text(value)
    index = to_integer(slot, value)
    return "not seen in training" if index == UNSEEN else value_name(slot.categories[index])
