"""A plan as a function for each vertex and for each way of scaling, in a language that optimises those."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dapgc.emit.plan_tables import probability_tables, total_weights
from dapgc.emit.printers import Python, statements, weighted_sum
from dapgc.lowering.plan import Plan, PlanTeam
from dapgc.lowering.step_runs import WeightedFeature, features_read
from dapgc.model.features import Feature
from dapgc.model.ops import ONE
from dapgc.model.schema import MISSING

Operand = str | int


class CalledFeatures:
    """The primitives of features as calls of `when`, `clamp`, `rescale` and `difference`.

    A template defines those. `equality` and `choice` are the language's formats for the other two.
    """

    def __init__(self, equality: str, choice: str) -> None:
        self.equality, self.choice = equality, choice

    def equal(self, a: str, b: int) -> str:
        return self.equality.format(a, _named(b))

    def select(self, condition: str, if_true: Operand, if_false: Operand) -> str:
        if (if_true, if_false) == (ONE, 0):
            return f"when({condition})"
        return self.choice.format(condition, _named(if_true), _named(if_false))

    def clamp(self, a: str, low: int, high: int) -> str:
        return f"clamp({a}, {low}, {high})"

    def rescale(self, a: str, low: int, multiplier: int, shift: int) -> str:
        return a if (low, multiplier, shift) == (0, 1, 0) else f"rescale({a}, {low}, {multiplier}, {shift})"

    def saturating_subtract(self, a: str, b: str) -> str:
        return f"difference({a}, {b})"


def _named(a: Operand) -> Operand:
    return "NO_VALUE" if a == MISSING else a


class CodeFunction(NamedTuple):
    """It sets `x` to the `quantity` of its parameters, unless that is empty, and returns `code`."""

    parameters: tuple[str, ...]
    quantity: str
    code: str


class BidTable(NamedTuple):
    """The codes that a team reads, and each bid's offset with its weights for those."""

    codes: list[str]
    bids: list[tuple[int, list[int]]]


def vertex_values(
    plan: Plan, math: Python, features: Any, read: Callable[[int], str], name: str, kept: str
) -> dict[str, Any]:
    """`read` spells a slot's integer. `name` and `kept` are formats for the nth function and kept code.

    A code is kept, and so worked out before the walk, if a row reads it once or more on average.
    """
    functions: dict[CodeFunction, str] = {}

    def expression(feature: Feature) -> str:
        names = ("x",) if len(feature.slots) == 1 else tuple(f"x{at}" for at in range(len(feature.slots)))
        quantity, code = feature.quantity(features, *names), feature.code(features, "x")
        if quantity == "x" and code.startswith("when("):
            return feature.code(features, read(feature.slot))
        function = CodeFunction(names, quantity * (quantity != "x"), code)
        called = functions.setdefault(function, name.format(len(functions)))
        return f"{called}({', '.join(map(read, feature.slots))})"

    # A team reads each code once, however many of its bids weigh it.
    reads = dict.fromkeys(plan.values, 0.0)
    for node in plan.nodes:
        for index in features_read(node.runs):
            reads[index] += node.reach
    for team in plan.teams:
        for index in _read_by(team):
            reads[index] += team.reach * bool(plan.nodes)
    codes = {index: expression(value.feature) for index, value in plan.values.items()}
    early = {index: codes[index] for index in codes if reads[index] >= 1}
    codes |= {index: kept.format(at) for at, index in enumerate(early)}

    def add_terms(start: str, terms: Sequence[WeightedFeature]) -> str:
        return weighted_sum(math, start, [(codes[index], weight) for index, weight in terms])

    def table(team: PlanTeam) -> BidTable:
        indices, totals = _read_by(team), [(bid.offset, total_weights(bid.runs)) for bid in team.bids]
        bids = [(offset, [weights[index] for index in indices]) for offset, weights in totals]
        return BidTable([codes[index] for index in indices], bids)

    return probability_tables(plan) | {
        "functions": functions,
        "kept": list(early.values()),
        "programs": [statements(node.runs, math, codes.__getitem__, add_terms) for node in plan.nodes],
        "tables": list(map(table, plan.teams)),
    }


def _read_by(team: PlanTeam) -> list[int]:
    return sorted({index for bid in team.bids for index in features_read(bid.runs)})
