"""The speed form as text: a function for each node and team, and a walk that jumps between them."""

from collections.abc import Sequence
from typing import Any

from dapgc.emit.c.c_printers import C, CVectors
from dapgc.emit.c.pieces import in_pieces
from dapgc.emit.c.speed_choices import SELDOM, InputComparison, SpeedChoices, Words
from dapgc.emit.c.tuned_features import SlotTest, SlotWindow, beyond_bits
from dapgc.emit.c.weight_tables import CODES_IN_WORD, WeightTable, terms_of
from dapgc.emit.printers import statements, weighted_sum
from dapgc.lowering.plan import Plan, PlanBid, PlanNode, PlanTeam
from dapgc.lowering.step_runs import WeightedFeature
from dapgc.model.ops import ONE
from dapgc.model.schema import MISSING


def speed_form(plan: Plan, prefix: str, has_missing: bool) -> dict[str, Any]:
    choices, math = SpeedChoices(plan), CVectors(prefix)
    printers = {kind: _RowPrinter(choices, prefix, kind, has_missing) for kind in ("_int", "_float")}
    lanes = [_vector_constants(window) for window in choices.vector_store]
    # A table's weights follow the stored codes, so the vectors do too.
    in_order = {**choices.positions, **plan.values} if choices.tables else plan.values
    vectors = {index: f"c[{position}]" for position, index in enumerate(in_order)}
    columns: dict[int, list[int]] = {}
    for index in sorted(tuned := choices.windows | choices.tests):
        columns.setdefault(tuned[index].slot, []).append(index)

    def add_vectors(start: str, terms: Sequence[WeightedFeature]) -> str:
        return weighted_sum(math, start, [(vectors[index], weight) for index, weight in terms])

    return {
        "form": "c/speed.j2",
        "choices": choices,
        "printers": printers,
        "lanes": lanes + lanes[-1:] * (choices.code_count - len(lanes)),
        "labelled": {edge.to for node in plan.nodes for edge in node.jumps if not edge.is_leaf},
        "vectors": vectors,
        "columns": columns,
        "vector_program": lambda node: statements(node.runs, math, vectors.__getitem__, add_vectors),
        "vector_bid": lambda bid: _plus(add_vectors("", terms_of(bid)) or math.zero, bid.offset),
        # What the walk returns for each leaf.
        "results": [leaf.label if plan.graph.graded else number for number, leaf in enumerate(plan.leaves)],
        "bid_rows": {
            team.place: _bid_rows(team, table, prefix)
            for team in plan.teams
            if (table := choices.tables.get(team.place))
        },
        "SELDOM": SELDOM,
    }


def _plus(total: str, offset: int) -> str:
    return f"{total} {'-' if offset < 0 else '+'} {abs(offset)}" if offset else total


def _bid_rows(team: PlanTeam, table: WeightTable, prefix: str) -> dict[int, Sequence[Any]]:
    """Each bid with its weights, a word at a time. On an AVR a weight takes a byte, and the rest four."""
    starts = range(0, table.width, CODES_IN_WORD)
    words = (
        [f"{prefix.upper()}_FOUR{tuple(row[i : i + CODES_IN_WORD])}" for i in starts] for row in table.rows
    )
    return in_pieces(list(zip(team.bids, words, strict=True)), 4 + len(table.rows[0]))


def _vector_constants(window: SlotWindow) -> dict[str, float]:
    """Vector code limits a float's bits first as unsigned and then as signed.

    The product with `factor` is exact, and stands for the multiplication and the shift.
    """
    assert window.bits
    (low, high, multiplier, shift, missing), (low_bits, high_bits) = window.scaling, window.bits
    return {
        "slot": window.slot,
        "least_negative": high_bits if high < 0 else 0,
        "most_negative": low_bits if low < 0 else 2**32 - 1,
        "least": 2**31 if low < 0 else low_bits,
        "most": 2**31 - 1 if high < 0 else high_bits,
        "scale": 2.0**-window.exponent,
        "low": low,
        "factor": multiplier / 2**shift,
        "missing": missing,
    }


class _RowPrinter:
    """Spells the choices for one row `in` of the `kind` "_int" or "_float", whose stored codes are in `c`."""

    def __init__(self, choices: SpeedChoices, prefix: str, kind: str, has_missing: bool) -> None:
        self.choices, self.prefix, self.kind, self.math = choices, prefix, kind, C(prefix)
        self.missing = f"{prefix.upper()}_MISSING" if has_missing else None

    def program(self, node: PlanNode) -> list[str]:
        return statements(node.runs, self.math, self._code, self._sum)

    def bid(self, bid: PlanBid) -> str:
        return _plus(self._sum("", terms_of(bid)), bid.offset) if bid.runs else str(bid.offset)

    def dots(self, words: Words) -> str:
        macro = f"{self.prefix.upper()}_DOT"
        return weighted_sum(self.math, "", [(f"{macro}{(word, *words[word])}", 1) for word in sorted(words)])

    def from_input(self, index: int) -> str:
        """A feature's code, made afresh."""
        if test := self.choices.tests.get(index):
            return f"{ONE} * {self._test(test)}"
        if not (window := self.choices.windows.get(index)):
            return f"{self.prefix}{self.kind}_feature_{index}(in)"
        if self.kind == "_int":
            return f"{self.prefix}_scale_{self.choices.scalings[window.scaling]}(in[{window.slot}])"
        return f"{self.prefix}_read_{self.choices.float_windows[window.of_floats]}(&in[{window.slot}])"

    def condition(self, comparison: InputComparison) -> str:
        """Whether a row takes the node's first jump."""
        window, cut, high_jumps, missing_goes_high = comparison
        # A missing integer is the lowest. For floats, one range of bits holds the side away from zero.
        tests_high = self.kind == "_int" or cut > 0
        if self.kind == "_int":
            test = f"in[{window.slot}] >= {cut}"
            is_missing = self.missing and f"in[{window.slot}] == {self.missing}"
        else:
            bits = f"{self.prefix}_bits(&in[{window.slot}])"
            _, start, width = beyond_bits(cut if tests_high else cut - 1, window.exponent)
            test, is_missing = f"{bits} - {start:#x}u < {width:#x}u", f"{self.prefix}_is_nan({bits})"
        if is_missing and missing_goes_high == tests_high:
            test += f" || {is_missing}"
        return test if high_jumps == tests_high else f"!({test})"

    def _code(self, index: int) -> str:
        positions = self.choices.positions
        return f"c->code[{positions[index]}]" if index in positions else self.from_input(index)

    def _test(self, test: SlotTest) -> str:
        if self.kind == "_int":
            value = self.missing if test.value == MISSING else test.value
            return "0" if value is None else f"(in[{test.slot}] == {value})"
        shift, start, width = test.bits
        bits = f"{self.prefix}_bits(&in[{test.slot}]){' << 1' * shift}"
        if width < 2:
            return f"({bits} == {start:#x}u)" if width else "0"
        return f"({f'({bits})' if shift else bits} - {start:#x}u < {width:#x}u)"

    def _sum(self, start: str, terms: Sequence[WeightedFeature]) -> str:
        words = self.choices.words(terms, 2)
        operands = [(f"{self.prefix.upper()}_TOP({self.dots(words)})", 1)] if words else []
        tests = []
        for index, weight in terms:
            if index not in self.choices.positions and (test := self.choices.tests.get(index)):
                tests.append((self._test(test), weight))
            elif not self.choices.is_in(words, index):
                operands.append((self._code(index), weight))
        if len(tests) == 1:
            operands.append((tests[0][0], ONE * tests[0][1]))
        elif tests:
            operands.append((f"{ONE} * ({weighted_sum(self.math, '', tests)})", 1))
        return weighted_sum(self.math, start, operands)
