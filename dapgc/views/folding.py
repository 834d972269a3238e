"""A program as a formula in the columns' own units, with a bound on how far the two can differ.

Codes and accumulators are integers, called counts here. Decimals, unlike floats, cannot overflow in a long
product of scalings.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Context, Decimal
from functools import cache
from typing import NamedTuple

from dapgc.model import Model
from dapgc.model.features import Scaling
from dapgc.model.graph import Program, accumulator_bounds
from dapgc.model.ops import LINEAR_OPS, MAX_ACCUMULATOR, ONE, Integers, Interval, Op, apply
from dapgc.model.schema import MISSING
from dapgc.views.formula import HALF, SLACK, ZERO, Formula, decimal_text, float32_text, shortest
from dapgc.views.quantities import Quantity, tested_value

_COEFFICIENTS = Context(prec=3)


class Term(NamedTuple):
    """A count within `bounds`, and within `error` of `slope * (text - origin)`.

    Coefficients are rounded so as to be right at the count `typical`. Without error, slope and origin are
    whole numbers, and so is the value of the text.
    """

    text: str
    slope: Decimal
    origin: Decimal
    error: Decimal
    bounds: Interval
    typical: int


Sum = Counter[Term]


class Folded(NamedTuple):
    """`formula` stands for `sign * accumulator`. Its margin holds only if `bounded`."""

    formula: Formula
    sign: int
    bounded: bool


class FormulaBuilder:
    def __init__(self, model: Model) -> None:
        self._features = model.features
        self.quantity = cache(lambda index: Quantity.of(model.schema, model.features[index]))
        self.term = cache(self._term)
        scaled = [((type(each), each.slots), each.scaling) for each in model.features if each.scaling]
        self._widest = dict(sorted(scaled, key=lambda pair: pair[1].high - pair[1].low))

    def _term(self, index: int) -> Term:
        """The code of a feature. A column's widest range goes by the column's bare name."""
        feature, quantity = self._features[index], self.quantity(index)
        if scaling := feature.scaling:
            # A bare `a - b` would read as two columns, each held to its own range.
            bare = scaling == self._widest[type(feature), feature.slots] and not quantity.is_derived
            return _scaled_term(quantity, scaling, feature.bounds, bare)
        value = tested_value(feature)
        error = Decimal(ONE if quantity.formula and value != MISSING else 0)
        return Term(f"({quantity.equals_text(value)})", Decimal(ONE), ZERO, error, feature.bounds, 0)

    def fold(self, program: Program) -> Folded:
        total: Sum = Counter()
        bounded = True
        bounds = accumulator_bounds(program, self._features)
        for position, step in enumerate(program):
            operand = self.term(step.feature)
            if step.op in LINEAR_OPS:
                total[operand] += step.weight if step.op is Op.ADD else -step.weight
                continue
            if step.op is Op.MUL:
                term = _product(total, bounds[position], operand, bounds[position + 1])
            else:
                term = _choice(step.op, total, operand, bounds[position + 1])
            # GREATER jumps, so the least rounding in its operands can change it by any amount.
            bounded &= not (step.op is Op.GREATER and term.error)
            total = Counter({term: 1})
        ranked = _ranked(total.items())
        sign = -1 if ranked and ranked[0][1] < 0 else 1
        signed = Counter({term: sign * weight for term, weight in ranked})
        return Folded(_spell(signed, _unit(signed.items())), sign, bounded)

    def weighted_sum(self, weights: Mapping[int, int], offset: int) -> Formula:
        """In counts, so that bids compare. Its parts end with its constant."""
        total: Sum = Counter()
        for index, weight in weights.items():
            total[self.term(index)] += weight
        formula = _spell(total, Decimal(1))
        return _ending_in_constant(formula, formula.constant + offset, HALF)


def median_at_end(scaling: Scaling) -> bool:
    """Training gives a missing value the code of the median."""
    return scaling.missing in (0, scaling.top)


def range_ends(quantity: Quantity, scaling: Scaling) -> tuple[str, str]:
    return float32_text(scaling.low * quantity.slot.unit), float32_text(scaling.high * quantity.slot.unit)


def stand_in(term: Term) -> str:
    """The value that a scaled term takes when its column is missing."""
    return decimal_text(shortest(term.origin + term.typical / term.slope, term.error / term.slope))


def _scaled_term(quantity: Quantity, scaling: Scaling, bounds: Interval, bare: bool) -> Term:
    divisor = 1 << scaling.shift
    per_unit = Decimal(scaling.multiplier) / divisor
    # The shift drops a fraction of a count. Centring on the mean loss halves the error.
    error = loss = (1 - Decimal(math.gcd(scaling.multiplier, divisor)) / divisor) / 2
    if quantity.slot.exponent:
        # So does cutting a value to whole units, towards zero. A derived one can move either way.
        direction = 0 if quantity.is_derived else (scaling.low >= 0) - (scaling.high <= 0)
        loss += direction * per_unit / 2
        error += per_unit / 2 if direction else per_unit * quantity.gain
    elif not error and scaling.missing % per_unit:
        error = SLACK
    if median_at_end(scaling):
        # Be right for the many rows that are held there instead.
        loss_at_end = (scaling.high - scaling.low) * per_unit - scaling.top if scaling.missing else ZERO
        error, loss = error + abs(loss - loss_at_end), loss_at_end
    slope = per_unit / Decimal(2) ** (quantity.slot.exponent or 0)
    text = quantity.name if bare else f"clip({quantity.name}, {', '.join(range_ends(quantity, scaling))})"
    return Term(text, slope, (scaling.low * per_unit + loss) / slope, error, bounds, scaling.missing)


def _choice(op: Op, total: Sum, operand: Term, bounds: Interval) -> Term:
    """MIN, MAX or GREATER, with both sides in the operand's unit."""
    terms = _ranked([*total.items(), (operand, 1)])
    unit = operand.slope if any(term.error for term, _ in terms) else _unit(terms)
    left, right = _spell(total, unit), _spell(Counter({operand: 1}), unit)
    # Shifting both sides spares the operand its constant, but GREATER depends on where zero is.
    origin = ZERO if op is Op.GREATER else -right.constant
    (a, a_error), (b, b_error) = _with_constant(left, origin), _with_constant(right, origin)
    text = f"{op.value.lower()}({a}, {b})"
    return Term(text, unit, origin, max(a_error, b_error), bounds, _typical(op, total, operand))


def _product(total: Sum, total_bounds: Interval, operand: Term, bounds: Interval) -> Term:
    left, right = _spell(total, _unit(total.items())), _spell(Counter({operand: 1}), operand.slope)
    (a, a_error), (b, b_error) = _with_constant(left), _with_constant(right)
    slope = left.unit * right.unit / ONE
    error = (max(map(abs, total_bounds)) * b_error + operand.bounds[1] * a_error + a_error * b_error) / ONE
    if error or slope != slope.to_integral_value():
        error += 1
    factors = (
        text if formula.parts == [text] and text[0] != "-" else f"({text})"
        for text, formula in ((a, left), (b, right))
    )
    return Term("*".join(factors), slope, ZERO, error, bounds, _typical(Op.MUL, total, operand))


def _typical(op: Op, total: Sum, operand: Term) -> int:
    return apply(
        op, Integers(), sum(weight * term.typical for term, weight in total.items()), operand.typical
    )


def _ranked(terms: Iterable[tuple[Term, int]]) -> list[tuple[Term, int]]:
    """The terms that have not cancelled, from the one that can move the sum the most."""
    kept = (pair for pair in terms if pair[1])
    return sorted(kept, key=lambda pair: -abs(pair[1]) * (pair[0].bounds[1] - pair[0].bounds[0]))


def _unit(terms: Iterable[tuple[Term, int]]) -> Decimal:
    """A unit that makes all coefficients whole where that is natural, and else the leading one 1."""
    ranked = _ranked(terms)
    if not any(term.error for term, _ in ranked):
        return Decimal(math.gcd(*(weight * int(term.slope) for term, weight in ranked)) or 1)
    leader, weight = ranked[0]
    if all(term.slope == leader.slope for term, _ in ranked):
        return leader.slope * math.gcd(*(weight for _, weight in ranked))
    return leader.slope * abs(weight)


def _spell(total: Sum, unit: Decimal) -> Formula:
    ranked = _ranked(total.items())
    exact = not any(term.error for term, _ in ranked)
    parts: list[str] = []
    constant = error = ZERO
    for term, weight in ranked:
        true = weight * term.slope / unit
        shown = true if exact and abs(true) <= MAX_ACCUMULATOR and not true % 1 else _COEFFICIENTS.plus(true)
        reach = max(term.typical - term.bounds[0], term.bounds[1] - term.typical) + term.error
        constant += (true - shown) * term.typical / term.slope - shown * term.origin
        error += abs(weight) * term.error + abs(true - shown) * unit * reach / term.slope
        product = term.text if abs(shown) == 1 else f"{decimal_text(abs(shown))}*{term.text}"
        sign = ("+ " if shown > 0 else "- ") if parts else ("" if shown > 0 else "-")
        parts.append(sign + product)
    return Formula(parts or ["0"], unit, constant, error)


def _with_constant(formula: Formula, shift: Decimal = ZERO) -> tuple[str, Decimal]:
    """The whole formula plus `shift` as text, and its error."""
    whole = _ending_in_constant(formula, formula.constant + shift, max(formula.error, HALF))
    return " ".join(whole.parts), whole.error


def _ending_in_constant(formula: Formula, true: Decimal, tolerance: Decimal) -> Formula:
    """Unless all is exact, the constant is rounded by up to `tolerance` counts."""
    inexact = formula.error or true != true.to_integral_value()
    shown = shortest(true, tolerance / formula.unit if inexact else ZERO)
    if formula.parts == ["0"]:
        parts = [decimal_text(shown)]
    else:
        parts = formula.parts + [f"{'+' if shown > 0 else '-'} {decimal_text(abs(shown))}"] * bool(shown)
    return Formula(parts, formula.unit, ZERO, formula.error + abs(true - shown) * formula.unit)
