"""The Python module: one function whose local variables hold the codes."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.plan_tables import total_weights
from dapgc.emit.printers import Python, statements, weighted_sum
from dapgc.emit.python.feature_printers import PythonFeatures
from dapgc.emit.python.module_parts import module_file, script_values, spelled_row
from dapgc.emit.templates import fill_in
from dapgc.lowering.plan import Plan, PlanTeam
from dapgc.lowering.step_runs import WeightedFeature, features_read
from dapgc.model.boundaries import stretch_starts
from dapgc.model.features import Feature
from dapgc.model.interpreter import to_code
from dapgc.model.schema import MISSING, Kind

_LONGEST_TABLE = 64
# A row by name is gathered into a list, which is quicker than a dict unless most of it would be gaps.
_LIST_ITEMS_PER_DICT_ITEM = 4
_MATH: Any = PythonFeatures()


def render_python(
    plan: Plan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer], **of_stream: Any
) -> dict[str, str]:
    """With `of_stream`, the plan is that of a stream's graph."""
    codes = _Codes(plan)
    given = of_stream.get("model", plan.model)
    slots = given.used_inputs if given.stream else plan.used_slots
    reads = {slot: f"row[{given.input_schema.slots[slot].name!a}]" for slot in slots}
    width = max(reads, default=-1) + 1
    as_list = width <= _LIST_ITEMS_PER_DICT_ITEM * len(reads)
    text = fill_in(
        "python/module.j2",
        plan,
        **script_values(plan, traced, answers),
        **of_stream,
        codes=codes,
        steps_before=list(accumulate((8 + len(features_read(node.runs)) for node in plan.nodes), initial=0)),
        tables=list(map(codes.team_table, plan.teams)),
        brackets="[]" if as_list else "{}",
        named=[reads.get(slot, "None") for slot in range(width)]
        if as_list
        else [f"{slot}: {read}" for slot, read in reads.items()],
        programs=[statements(node.runs, Python(), codes.code, codes.add_terms) for node in plan.nodes],
    )
    return {module_file(options.name): text}


class _RowsToPack(NamedTuple):
    """Rows with a number for each bid: one for each code, and one for each case of each tested column.

    Both go by the expression that reads the code or the case.
    """

    weights: dict[str, object]
    amounts: dict[str, list[object]]

    def terms(self, weights: str, amounts: str) -> list[str]:
        """What each adds to the bids, given the names of the packed rows."""
        products = [f"{weights}[{index}] * {read}" for index, read in enumerate(self.weights)]
        return products + [f"{amounts}[{index}][{case}]" for index, case in enumerate(self.amounts)]


class _Codes:
    """Spells reads of features, and gathers the look-ups, functions and local variables that they need."""

    def __init__(self, plan: Plan) -> None:
        self.slots = plan.model.schema.slots
        self.lookups: dict[str, str] = {}
        self.functions: dict[str, list[str]] = {}
        self.stored: dict[str, str] = {}
        self.reads: dict[int, str] = {}
        # For each test: how its column's case is read, and its code in each case.
        self.tests: dict[int, tuple[str, list[int]]] = {}
        tested: dict[int, dict[int, Feature]] = {}
        # A team is a function of its own, which reads each code once, so only nodes share variables.
        reads: dict[int, float] = dict.fromkeys(plan.values, 0.0)
        for node in plan.nodes:
            for index in features_read(node.runs):
                reads[index] += node.reach
        for index, (feature, _) in plan.values.items():
            if feature.scaling is None and len(feature.slots) == 1:
                tested.setdefault(feature.slots[0], {})[index] = feature
            else:
                self.reads[index] = self._kept(f"c{index}", self._read(index, feature), reads[index])
        for slot, tests in tested.items():
            reach = sum(node.reach for node in plan.nodes if tests.keys() & features_read(node.runs))
            self._share_lookup(slot, tests, reach)

    def _kept(self, name: str, expression: str, reads: float) -> str:
        """What a row reads once or more on average is worked out before the walk."""
        if reads < 1:
            return expression
        self.stored[name] = expression
        return name

    def _look_up(self, slot: int, expression: str) -> str:
        """Spells an expression of the slot's integer x. Columns that are read alike share one cache."""
        is_category = self.slots[slot].kind is Kind.CATEGORY
        start = f"_of_category({slot}" if is_category else f"_of_number({self.slots[slot].exponent or 0}"
        name = self.lookups.setdefault(f"{start}, lambda x: {expression})", f"_LOOKUP_{len(self.lookups)}")
        return f"{name}[type(row[{slot}])][row[{slot}]]" if is_category else f"{name}[row[{slot}]]"

    def _read(self, index: int, feature: Feature) -> str:
        if len(feature.slots) == 1:
            return self._look_up(feature.slots[0], feature.code(_MATH, feature.quantity(_MATH, "x")))
        inputs = {f"x{slot}": self._look_up(slot, "x") for slot in feature.slots}
        self.functions[f"_code_{index}"] = [
            *(f"{name} = {value}" for name, value in inputs.items()),
            f"x = {feature.quantity(_MATH, *(f'x{slot}' for slot in feature.slots))}",
            f"return {feature.code(_MATH, 'x')}",
        ]
        return f"_code_{index}(row)"

    def _share_lookup(self, slot: int, tests: dict[int, Feature], reads: float) -> None:
        """One look-up gives a column's case, which settles all the tests on it."""
        starts = stretch_starts(tests.values(), slot)
        outcomes = [tuple(to_code(test, start) for test in tests.values()) for start in (MISSING, *starts)]
        cases = {outcome: case for case, outcome in enumerate(dict.fromkeys(outcomes))}
        lookup = self._look_up(slot, f"{tuple(map(cases.get, outcomes))}[_rank({tuple(starts)}, x)]")
        case = self._kept(f"k{slot}", lookup, reads)
        self.tests |= {index: (case, codes) for index, *codes in zip(tests, *cases, strict=True)}

    def team_table(self, team: PlanTeam) -> _RowsToPack:
        weights: dict[str, Counter[int]] = {}
        amounts: dict[str, list[Counter[int]]] = {}
        by_feature: dict[int, dict[int, int]] = {}
        for place, bid in enumerate(team.bids):
            for index, weight in total_weights(bid.runs).items():
                by_feature.setdefault(index, {})[place] = weight
        for index, row in sorted(by_feature.items()):
            if index in self.reads:
                read = self.reads[index]
                weights.setdefault(self.stored.get(read, read), Counter()).update(row)
                continue
            case, codes = self.tests[index]
            if case not in amounts:
                amounts[case] = [Counter() for _ in codes]
            for total, code in zip(amounts[case], codes, strict=True):
                if code:
                    total.update({place: weight * code for place, weight in row.items()})
        bids = len(team.bids)
        return _RowsToPack(
            {read: spelled_row(row, bids) for read, row in weights.items()},
            {
                self.stored.get(case, case): [spelled_row(row, bids) for row in rows]
                for case, rows in amounts.items()
            },
        )

    def code(self, index: int) -> str:
        return self.reads.get(index) or self.add_terms("", [(index, 1)])

    def add_terms(self, start: str, terms: Sequence[WeightedFeature]) -> str:
        operands = [(self.reads[index], weight) for index, weight in terms if index in self.reads]
        by_column: dict[str, list[list[int]]] = {}
        for index, weight in terms:
            if index in self.tests:
                case, codes = self.tests[index]
                by_column.setdefault(case, []).append([weight * code for code in codes])
        for case, products in by_column.items():
            amounts = tuple(map(sum, zip(*products, strict=True)))
            choices = [f"({amount} if {case} == {k} else 0)" for k, amount in enumerate(amounts) if amount]
            if not choices or (len(choices) > 1 and len(amounts) <= _LONGEST_TABLE):
                choices = [f"{amounts}[{case}]"]
            operands += [(choice, 1) for choice in choices]
        return weighted_sum(Python(), start, operands)
