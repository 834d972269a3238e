"""The Python module: one function whose local variables hold the codes."""

from collections.abc import Sequence

from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.known import KnownAnswer
from dapgc.emit.printers import Python, statements, weighted_sum
from dapgc.emit.python.module_parts import module_file, script_values
from dapgc.emit.templates import fill_in
from dapgc.lowering.plan import Plan
from dapgc.lowering.step_runs import WeightedFeature
from dapgc.model.features import Equals
from dapgc.model.ops import ONE
from dapgc.model.schema import MISSING, Kind

_LONGEST_LOOKUP = 64


def render_python(
    plan: Plan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    reader = _Reader(plan)
    text = fill_in(
        "python/module.j2",
        **script_values(plan, traced, answers),
        windows=list(reader.windows),
        choices=reader.choices(),
        stored=reader.stored,
        programs=[statements(node.runs, Python(), reader.code, reader.add_terms) for node in plan.nodes],
    )
    return {module_file(options.name): text}


class _Reader:
    """Spells reads of features. All the tests on one column share a look-up that says which of them holds."""

    def __init__(self, plan: Plan) -> None:
        self.features, self.slots = plan.model.features, plan.model.schema.slots
        self.windows: dict[tuple[int, ...], int] = {}
        self.tested: dict[int, dict[int, int]] = {}
        self.stored: dict[str, str] = {}
        self.codes: dict[int, str] = {}
        for index, (feature, reads) in plan.values.items():
            if isinstance(feature, Equals):
                values = self.tested.setdefault(feature.slot, {})
                values.setdefault(feature.value, len(values))
                self.stored[f"k{feature.slot}"] = f"_CHOICE_{feature.slot}[row[{feature.slot}]]"
                continue
            exponent = self.slots[feature.slot].exponent or 0
            window = exponent, feature.low, feature.high, feature.multiplier, feature.shift, feature.missing
            self.codes[index] = (
                f"_WINDOW_{self.windows.setdefault(window, len(self.windows))}[row[{feature.slot}]]"
            )
            if reads >= 1:
                self.stored[f"c{index}"], self.codes[index] = self.codes[index], f"c{index}"

    def choices(self) -> list[tuple[int, int | None, tuple[int | None, ...]]]:
        """Each tested slot, its exponent if it is a number, and the values tested for. None is missing."""
        return [
            (
                slot,
                self.slots[slot].exponent if self.slots[slot].kind is Kind.NUMBER else None,
                tuple(None if value == MISSING else value for value in values),
            )
            for slot, values in self.tested.items()
        ]

    def code(self, index: int, weight: int = 1) -> str:
        feature = self.features[index]
        if isinstance(feature, Equals):
            return f"({weight * ONE} if k{feature.slot} == {self.tested[feature.slot][feature.value]} else 0)"
        return self.codes[index]

    def add_terms(self, start: str, terms: Sequence[WeightedFeature]) -> str:
        operands = []
        by_slot: dict[int, list[tuple[int, int, int]]] = {}
        for index, weight in terms:
            if isinstance(feature := self.features[index], Equals):
                by_slot.setdefault(feature.slot, []).append((index, feature.value, weight))
            else:
                operands.append((self.code(index), weight))
        for slot, tests in by_slot.items():
            values = self.tested[slot]
            if len(tests) == 1 or len(values) > _LONGEST_LOOKUP:
                operands += [(self.code(index, weight), 1) for index, _, weight in tests]
                continue
            amounts = [0] * (len(values) + 1)
            for _, value, weight in tests:
                amounts[values[value]] += weight * ONE
            operands.append((f"{tuple(amounts)}[k{slot}]", 1))
        return weighted_sum(Python(), start, operands)
