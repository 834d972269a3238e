"""Programs and features as C statements on an accumulator `a`, over the inputs `in` and stored codes `c`."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dapgc.emit.c.c_printers import C
from dapgc.emit.c.speed_choices import BUSY, THUMB1_REACH, InputComparison, SpeedChoices
from dapgc.emit.c.tuned_features import SlotWindow, float_bits
from dapgc.emit.names import c_comment
from dapgc.emit.printers import weighted_sum
from dapgc.lowering.plan import PlanNode, PlanTeam
from dapgc.lowering.step_runs import Runs, WeightedFeature
from dapgc.model.ops import ONE, apply
from dapgc.model.schema import MISSING, Kind

# A sum that moves its pointer keeps apart the terms of so many weights, to multiply each total once.
_MAX_TOTALS = 3


class Statement(NamedTuple):
    """Or a line for the preprocessor."""

    text: str
    comment: str = ""


class _Element(NamedTuple):
    """A term that `spell(pointer, at)` reads from an array."""

    at: int
    weight: int
    spell: Callable[[str, int], str]


def with_offset(total: str, offset: int) -> str:
    """`total` may be empty."""
    if not offset:
        return total
    return f"{total} {'-' if offset < 0 else '+'} {abs(offset)}" if total else str(offset)


class ProgramPrinter:
    """`variables` gathers the integers and pointers that the statements need, besides `a`."""

    def __init__(self, choices: SpeedChoices, prefix: str, is_portable: bool) -> None:
        self.choices, self.prefix, self.math, self.is_portable = choices, prefix, C(prefix), is_portable
        self.slots = choices.plan.model.schema.slots
        self.no_value = f"{prefix.upper()}_NO_VALUE"
        self.variables: set[str] = set()
        self._lines: list[Statement] = []
        self._started: set[str] = set()

    def program(self, runs: Runs, vertex: PlanNode | PlanTeam, offset: int = 0) -> list[Statement]:
        self._lines, self._started, reach = [], set(), vertex.reach
        places = self.choices.row.places
        for terms, then in runs:
            self._sum_from_row([term for term in terms if term[0] in places], reach)
            self._sum([term for term in terms if term[0] not in places], reach, offset)
            if then:
                self._start()
                self.variables.add("b")
                self._lines.append(
                    Statement(f"b = {self._code(then.feature, reach)}", self.name(then.feature))
                )
                self._lines.append(Statement(f"a = {apply(then.op, self.math, 'a', 'b')}"))
        if not runs:
            self._add("a", [], offset)
        self._start()
        return self._lines

    def goes_high(self, comparison: InputComparison) -> str:
        number = self._number(comparison.window.slot)
        return (
            f"{number} >= {comparison.cut}"
            + f" || {number} == {self.no_value}" * comparison.missing_goes_high
        )

    def from_input(self, index: int, reach: float = 1.0, weight: int = 1) -> str:
        """A feature's code made afresh, times a positive weight."""
        choices, times = self.choices, f"{weight} * " * (weight > 1)
        if index in choices.tests:
            test = self._test(index)
            return f"{ONE * weight} * {f'({test})' if ' == ' in test else test}"
        if not (window := choices.windows.get(index)):
            return f"{times}{self.prefix}_feature_{index}(in, floats)"
        if index in choices.family_of:
            return times + self._family(index, reach)("in", window.slot)
        if reach < BUSY and choices.read[index] > 1:
            return f"{times}{self.prefix}_scale_{choices.scalings[window.scaling]}({self._exact(window)})"
        low, high, multiplier, shift, missing = window.scaling
        if not shift:
            times, multiplier, missing = "", weight * multiplier, weight * missing
        numbers = f"{low}, {high}, {multiplier}, {shift}, {missing}"
        return f"{times}{self.prefix}_window({self._exact(window)}, {numbers})"

    def name(self, index: int) -> str:
        """The feature as a comment."""
        feature = self.choices.plan.values[index].feature
        name = c_comment(feature.describe(*(self.slots[slot].name for slot in feature.slots)))
        if not (test := self.choices.tests.get(index)):
            return name
        if test.value == MISSING:
            return f"{name} is missing"
        categories = self.slots[test.slot].categories
        return f"{name} is {c_comment(categories[test.value]) if categories else test.value}"

    def conversion(self, slot: int) -> str:
        return f"{self.prefix}_number(in, floats, {slot}, {self.slots[slot].exponent or 0})"

    def _number(self, slot: int) -> str:
        return f"x{slot}" if slot in self.choices.held_slots else self.conversion(slot)

    def _exact(self, window: SlotWindow) -> str:
        number = self._number(window.slot)
        return f"{self.prefix}_as_from_float({number})" if window.is_large else number

    def _test(self, index: int) -> str:
        slot, value, _ = self.choices.tests[index]
        if self.slots[slot].kind is Kind.CATEGORY and value != MISSING:
            return f"{self.prefix}_is(in, floats, {slot}, {value}, {float_bits(value):#x})"
        return f"{self._number(slot)} == {self.no_value if value == MISSING else value}"

    def _family(self, index: int, reach: float) -> Callable[[str, int], str]:
        function = f"{self.prefix}_{'code' if reach >= BUSY else 'rare_code'}_{self.choices.family_of[index]}"
        return lambda pointer, slot: f"{function}({pointer}, floats, {slot})"

    def _code(self, index: int, reach: float) -> str:
        positions = self.choices.positions
        return f"c[{positions[index]}]" if index in positions else self.from_input(index, reach)

    def _sum_from_row(self, terms: Sequence[WeightedFeature], reach: float) -> None:
        """A host has scaled these already. A chip scales each as it reads it."""
        if not terms:
            return
        started = set(self._started)
        self._lines.append(Statement(f"#if {self.prefix.upper()}_HOST"))
        self._add("a", [(f"row[{self.choices.row.places[index]}]", weight) for index, weight in terms])
        self._lines.append(Statement("#else"))
        self._started = started
        self._sum(terms, reach, 0)
        self._lines.append(Statement("#endif"))

    def _sum(self, terms: Sequence[WeightedFeature], reach: float, offset: int) -> None:
        choices = self.choices
        codes, inputs, others = [], [], []
        for index, weight in terms:
            if index in choices.positions:
                codes.append(_Element(choices.positions[index], weight, "{}[{}]".format))
            elif index in choices.family_of:
                inputs.append(_Element(choices.windows[index].slot, weight, self._family(index, reach)))
            else:
                others.append((index, weight))
        operands = self._elements(codes, "c", "cursor", "codes_at({}, {})")
        operands += self._elements(inputs, "in", "at", "inputs_at({}, floats, {})")
        self._add("a", operands, offset)
        for index, weight in sorted(others, key=lambda term: term[0] in choices.tests):
            sign = "-" if weight < 0 else "+"
            if index in choices.tests:
                self._start()
                text = f"if ({self._test(index)}) a {sign}= {ONE * abs(weight)}"
                if self.is_portable:
                    text = f"a = {self.prefix}_add_if(a, {self._test(index)}, {ONE * weight})"
            else:
                assign = f"{sign}= " if "a" in self._started else f"= {sign.strip('+')}"
                text = f"a {assign}{self.from_input(index, reach, abs(weight))}"
            self._started.add("a")
            self._lines.append(Statement(text, self.name(index)))

    def _elements(
        self, elements: list[_Element], array: str, cursor: str, move: str
    ) -> list[tuple[str, int]]:
        """The operands that are left to add. A far element is read through a `cursor` that moves up to it."""
        elements.sort(key=lambda element: element.at)
        if not self.choices.for_thumb1 or len(elements) < 2 or elements[-1].at < THUMB1_REACH:
            return [(spell(array, index), weight) for index, weight, spell in elements]
        common = Counter(abs(element.weight) for element in elements).most_common(_MAX_TOTALS)
        # Each total takes the sign of its first term.
        signed = {abs(each.weight): each.weight for each in reversed(elements)}
        totals = {size: signed[size] for size, count in common if count > 1}
        pointer, start = array, 0
        while elements:
            if (first := elements[0].at) >= start + THUMB1_REACH:
                self._lines.append(
                    Statement(f"{cursor} = {self.prefix}_{move.format(pointer, first - start)}")
                )
                pointer, start = cursor, first
            stretch = [each for each in elements if each.at < start + THUMB1_REACH]
            del elements[: len(stretch)]
            parts: dict[str, list[tuple[str, int]]] = {}
            for index, weight, spell in stretch:
                name, unit = (f"by{abs(weight)}", totals[abs(weight)]) if abs(weight) in totals else ("a", 1)
                parts.setdefault(name, []).append((spell(pointer, index - start), weight // unit))
            for name, operands in parts.items():
                self._add(name, operands)
        names = {f"by{size}": weight for size, weight in totals.items()}
        self.variables |= {cursor, *names}
        self._started -= names.keys()
        # The stored codes' totals are added before those of the inputs take their names.
        self._add("a", list(names.items()))
        return []

    def _add(self, name: str, operands: list[tuple[str, int]], offset: int = 0) -> None:
        held = self.choices.held_weights
        total = weighted_sum(
            self.math, name * (name in self._started), operands, lambda w: "w" * (w in held) + str(w)
        )
        if (total := with_offset(total, offset)) not in ("", name):
            self._lines.append(Statement(f"{name} = {total}"))
            self._started.add(name)

    def _start(self) -> None:
        if "a" not in self._started:
            self._lines.append(Statement("a = 0"))
            self._started.add("a")
