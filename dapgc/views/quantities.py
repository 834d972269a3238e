"""What features measure, by name, and what a node that reads only one such thing asks of it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import groupby, pairwise
from typing import Self

from msgspec import Struct

from dapgc.model.boundaries import raw_border, stretch_starts
from dapgc.model.features import Feature
from dapgc.model.graph import Node
from dapgc.model.interpreter import run_program
from dapgc.model.ops import Integers
from dapgc.model.schema import MAX_INTEGER, MISSING, UNSEEN, Kind, Schema, Slot
from dapgc.views.formula import ZERO, Formula, decimal_text, float32_text
from dapgc.views.text import column_name, value_name

_MATH = Integers()


class Quantity(Struct, frozen=True, cache_hash=True):
    """A column, or something derived from columns, such as `inlet - outlet`.

    `slot` is the first input, whose unit it has. It moves by up to `gain` units when each input moves by one.
    """

    name: str
    slot: Slot
    inputs: tuple[int, ...]
    is_derived: bool = False
    gain: int = 1

    @classmethod
    def column(cls, schema: Schema, index: int) -> Self:
        return cls(column_name(schema.slots[index].name), schema.slots[index], (index,))

    @classmethod
    def of(cls, schema: Schema, feature: Feature) -> Self:
        inputs = feature.slots
        names = [column_name(schema.slots[index].name) for index in inputs]
        if feature.describe(*names) == names[0]:
            return cls(names[0], schema.slots[inputs[0]], inputs)
        moved = (feature.quantity(_MATH, *(int(index == each) for index in inputs)) for each in inputs)
        gain = sum(abs(each - feature.quantity(_MATH, *[0] * len(inputs))) for each in moved)
        return cls(described(feature, names), schema.slots[inputs[0]], inputs, True, gain)

    @property
    def formula(self) -> Formula | None:
        """How near its integer is to its true value, unless tests of it can be printed exactly."""
        if not (self.is_derived and self.slot.exponent):
            return None
        return Formula([self.name], 1 / Decimal(self.slot.unit), ZERO, Decimal(self.gain))

    def starts(self, features: Iterable[Feature], integers: Mapping[int, int] | None = None) -> list[int]:
        """The first integer of each stretch over which none of the features changes, in order."""
        if self.is_derived:
            return sorted({-MAX_INTEGER}.union(*(feature.steps for feature in features)))
        if self.slot.kind is Kind.CATEGORY:
            return list(range(UNSEEN, len(self.slot.categories)))
        return stretch_starts(features, self.inputs[0], integers)

    def categories_text(self, indices: Sequence[int]) -> str:
        names = [value_name(self.slot.categories[index]) for index in indices]
        return self.name + (f" is {names[0]}" if len(names) == 1 else f" in ({', '.join(names)})")

    def equals_text(self, integer: int) -> str:
        if integer == MISSING:
            return f"{self.name} is missing"
        if self.slot.kind is Kind.CATEGORY:
            return self.categories_text([integer])
        return self.interval_text(integer, integer + 1) if self.slot.exponent else f"{self.name} is {integer}"

    def interval_text(self, start: int, end: int | None) -> str:
        """A test for the raw values that become an integer from `start` up to, but without, `end`."""
        low, low_included = self._border(start)
        if end is None:
            return f"{self.name} {'>=' if low_included else '>'} {low}"
        high, high_excluded = self._border(end)
        lower = "" if start == -MAX_INTEGER else f"{low} {'<=' if low_included else '<'} "
        return f"{lower}{self.name} {'<' if high_excluded else '<='} {high}"

    def _border(self, step: int) -> tuple[str, bool]:
        if self.is_derived:
            return decimal_text(self.formula.threshold(step)) if self.formula else str(step), True
        value, included = raw_border(self.slot, step)
        return float32_text(value), included


def described(feature: Feature, names: Sequence[str]) -> str:
    """A feature's quantity where it stands alone, so without parentheses around the whole."""
    is_enclosed = re.fullmatch(r"\([^()]*\)", feature.describe(*["x"] * len(names)))
    return feature.describe(*names)[1:-1] if is_enclosed else feature.describe(*names)


def tested_value(test: Feature) -> int:
    """The quantity that a feature without a scaling looks for."""
    return next(iter(test.steps), MISSING)


def clauses(
    quantity: Quantity, features: Sequence[Feature], node: Node, may_be_missing: bool
) -> tuple[list[str], bool]:
    """Alternatives of which one holds just when a row takes a certain edge, and whether that is `above`."""
    used = {step.feature: features[step.feature] for step in node.program}

    def goes_above(integer: int) -> bool:
        def code(index: int) -> int:
            feature = used[index]
            return feature.code(_MATH, integer if quantity.is_derived else feature.quantity(_MATH, integer))

        return run_program(node.program, code) >= node.threshold

    def run_text(start: int, end: int | None) -> str:
        is_single = end == start + 1 and start in (tested_value(f) for f in used.values() if not f.scaling)
        return quantity.equals_text(start) if is_single else quantity.interval_text(start, end)

    sides = {start: goes_above(start) for start in quantity.starts(used.values())}
    is_category = quantity.slot.kind is Kind.CATEGORY

    def clauses_for(side: bool) -> list[str]:
        if is_category:
            indices = [index for index in sides if sides[index] == side]
            found = [quantity.categories_text(indices)] if indices else []
        else:
            found = [run_text(start, end) for start, end in equal_runs(sides) if sides[start] == side]
        return found + [quantity.equals_text(MISSING)] * (may_be_missing and goes_above(MISSING) == side)

    # The side of the lowest numbers, or of unseen categories, is the one more naturally left to "else".
    lowest_side = next(iter(sides.values()))
    usual = clauses_for(not lowest_side), not lowest_side
    if is_category or len(set(sides.values())) == 1:
        return usual
    return min(usual, (clauses_for(lowest_side), lowest_side), key=lambda choice: len(choice[0]))


def equal_runs(outcomes: Mapping[int, int]) -> list[tuple[int, int | None]]:
    """Stretches, given by their starts, joined where their outcomes are equal. The last run has no end."""
    starts = [next(run) for _, run in groupby(outcomes, outcomes.__getitem__)]
    return [*pairwise(starts), (starts[-1], None)]
