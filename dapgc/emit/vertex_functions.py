"""A model as a function for each vertex and scaling, for any language with braces that optimises those.

The language is a table of spellings. Its own template includes functions/graph.j2, and adds the entry points
and the few helpers that are named there.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from dapgc.emit.emit_options import KnownAnswer
from dapgc.emit.measure_steps import StepSpellings, routines_called, stream_values
from dapgc.emit.plan_tables import inner_edges, total_weights
from dapgc.emit.printers import Python, statements, weighted_sum
from dapgc.emit.routines import RoutineSpellings, translate
from dapgc.lowering.measure_table import StreamPlan
from dapgc.lowering.plan import Plan, PlanNode, PlanTeam, features_at
from dapgc.lowering.probability import probability_parts
from dapgc.lowering.step_runs import WeightedFeature
from dapgc.model.features import Feature
from dapgc.model.ops import ONE
from dapgc.model.schema import MISSING
from dapgc.runtime.signals import COSINES

Operand = str | int


class Language(NamedTuple):
    """Formats. `vertex` and `leaf` open those functions, and `borrow` passes an array to one.

    A `table` has a {name}, {count} and {items}, which are signed integers of so many {bits}. `measure` reads
    the nth result of a window.
    """

    routines: RoutineSpellings
    steps: StepSpellings
    equal: str
    choice: str
    vertex: str
    leaf: str
    table: str
    borrow: str = "{}"
    measure: str = "x[{}]"


class _Primitives(Python):
    """Of operators, and of features as calls of helpers."""

    def __init__(self, say: Language) -> None:
        self.say = say

    def equal(self, a: str, b: int) -> str:
        return self.say.equal.format(a, _named(b))

    def select(self, condition: str, if_true: Operand, if_false: Operand) -> str:
        if (if_true, if_false) == (ONE, 0):
            return f"when({condition})"
        return self.say.choice.format(condition, _named(if_true), _named(if_false))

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
    """The codes that a team reads, each bid's offset, and its weights for those, one bid after another."""

    codes: list[str]
    offsets: list[int]
    weights: list[int]


def function_values(
    say: Language, whole: Plan | StreamPlan, read: Callable[[int], str], answers: Sequence[KnownAnswer]
) -> tuple[Plan, dict[str, Any]]:
    """The plan of the graph, and what the templates need. `read` spells the integer of an input's slot."""
    math, plan = _Primitives(say), whole.inner if isinstance(whole, StreamPlan) else whole
    printer = _GraphPrinter(plan, math, read if plan is whole else say.measure.format)
    arrays, scoring = _scoring_tables(plan), ["grade", "softmax"] if plan.graph.graded else ["look_up"]
    routines, values = translate(["class_at", *scoring], say.routines, source="scoring.py"), {}
    if isinstance(whole, StreamPlan):
        routines += translate(routines_called(whole), say.routines)
        arrays |= {"COSINES": COSINES} if "band" in whole.kinds else {}
        values = stream_values(whole, answers, say.steps, math)
    return plan, values | {
        "say": say,
        "read": read,
        "functions": printer.functions,
        "kept": printer.kept,
        "programs": list(map(printer.program, plan.nodes)),
        "bid_tables": list(map(printer.bid_table, plan.teams)),
        "inner_edges": inner_edges(plan),
        "arrays": arrays,
        "bits": _bits,
        "routines": routines,
    }


class _GraphPrinter:
    """A code is `kept`, and so worked out before the walk, if a row reads it once or more on average."""

    def __init__(self, plan: Plan, math: _Primitives, read: Callable[[int], str]) -> None:
        self.math, self.read = math, read
        self.functions: dict[CodeFunction, str] = {}
        reads = dict.fromkeys(plan.values, 0.0)
        for vertex in plan.vertices if plan.nodes else ():
            # A team reads each code once, however many of its bids weigh it.
            for index in features_at(vertex) if isinstance(vertex, PlanNode) else set(features_at(vertex)):
                reads[index] += vertex.reach
        self.codes = {index: self._code(value.feature) for index, value in plan.values.items()}
        early = [index for index in self.codes if reads[index] >= 1]
        self.kept = [self.codes[index] for index in early]
        self.codes |= {index: f"c[{at}]" for at, index in enumerate(early)}

    def _code(self, feature: Feature) -> str:
        math: Any = self.math
        names = tuple(f"x{at}" for at in range(len(feature.slots)))
        function = CodeFunction(names, feature.quantity(math, *names), feature.code(math, "x"))
        if function.quantity == "x0" and function.code.startswith("when("):
            return feature.code(math, self.read(feature.slot))
        if function.quantity == "x0":
            function = CodeFunction(("x",), "", function.code)
        called = self.functions.setdefault(function, f"code_{len(self.functions)}")
        return f"{called}({', '.join(map(self.read, feature.slots))})"

    def program(self, node: PlanNode) -> list[str]:
        """Each variable is declared where it is first set."""

        def add_terms(start: str, terms: Sequence[WeightedFeature]) -> str:
            return weighted_sum(self.math, start, [(self.codes[index], weight) for index, weight in terms])

        lines = statements(node.runs, self.math, self.codes.__getitem__, add_terms)
        settings, declare = Counter(line[0] for line in lines), self.math.say.routines.declare
        return [
            declare[settings.pop(line[0]) > 1].format(*line.split(" = ", 1))
            if line[0] in settings
            else f"{line};"
            for line in lines
        ]

    def bid_table(self, team: PlanTeam) -> BidTable:
        indices, totals = sorted(set(features_at(team))), [total_weights(bid.runs) for bid in team.bids]
        weights = [total[index] for total in totals for index in indices]
        return BidTable([self.codes[index] for index in indices], [bid.offset for bid in team.bids], weights)


def _scoring_tables(plan: Plan) -> dict[str, Sequence[int]]:
    """Those that runtime/scoring.py reads."""
    tables: dict[str, Sequence[int]] = {"LEAF_CLASSES": [leaf.label for leaf in plan.leaves]}
    if not plan.graph.graded:
        return tables | {"PARTS": [each for leaf in plan.leaves for each in probability_parts(leaf)]}
    gradings = [grading for vertex in plan.graph.vertices for grading in vertex.gradings]
    terms = [term for grading in gradings for term in grading.terms]
    return tables | {
        "SHIFTS": [grading.shift for grading in gradings],
        "FIRST_TERMS": list(accumulate((len(grading.terms) for grading in gradings), initial=0)),
        "TERM_CLASSES": [term.label for term in terms],
        "BASES": [term.base for term in terms],
        "SLOPES": [term.slope for term in terms],
    }


def _bits(values: Iterable[int]) -> int:
    largest = max(map(abs, values), default=0)
    return 8 if largest < 2**7 else 16 if largest < 2**15 else 32
