"""A program as a formula in the columns' own units, with a bound on how far the two can differ.

Codes and accumulators are integers, called counts here. Decimals, unlike floats, cannot overflow in a long
product of scalings.
"""

import math
from collections import Counter
from collections.abc import Iterable
from decimal import ROUND_UP, Context, Decimal
from typing import NamedTuple

from dapgc.model import Model
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Program, accumulator_bounds
from dapgc.model.ops import LINEAR_OPS, MAX_ACCUMULATOR, ONE, Integers, Interval, Op, apply
from dapgc.model.schema import Slot
from dapgc.views.one_column import decimal_text, equals_text, float32_text, raw_value
from dapgc.views.text import column_name

_ZERO = Decimal(0)
_HALF = Decimal("0.5")
# Two numbers half a count apart stay in order when each moves this far.
_SLACK = Decimal("0.24")
_COEFFICIENTS = Context(prec=3)
_MARGINS = Context(prec=2, rounding=ROUND_UP)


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


class Formula(NamedTuple):
    """A count within `error` of `unit * (parts + constant)`."""

    parts: list[str]
    unit: Decimal
    constant: Decimal
    error: Decimal

    def value(self, count: Decimal | int) -> Decimal:
        """What the parts add up to at this count, in few digits."""
        return _shortest(count / self.unit - self.constant, _SLACK / self.unit if self.error else _ZERO)

    def threshold(self, count: int) -> Decimal:
        """What the parts reach when the count reaches this one."""
        return self.value(count - _HALF) if self.error else Decimal(math.ceil(self.value(count)))

    @property
    def margin(self) -> Decimal:
        return _MARGINS.plus(self.error / self.unit)


class Folded(NamedTuple):
    """`formula` stands for `sign * accumulator`. Its margin holds only if `bounded`."""

    formula: Formula
    sign: int
    bounded: bool


class FormulaBuilder:
    def __init__(self, model: Model) -> None:
        self._slots = model.schema.slots
        self._features = model.features
        windows = [feature for feature in model.features if isinstance(feature, Window)]
        self._widest = {each.slot: each for each in sorted(windows, key=lambda each: each.high - each.low)}
        self._terms: dict[int, Term] = {}

    def term(self, index: int) -> Term:
        """The code of a feature. A column's widest window goes by the column's bare name."""
        if index not in self._terms:
            feature = self._features[index]
            slot = self._slots[feature.slot]
            if isinstance(feature, Equals):
                text = f"({equals_text(slot, feature.value)})"
                self._terms[index] = Term(text, Decimal(ONE), _ZERO, _ZERO, feature.bounds, 0)
            else:
                bare = feature == self._widest[feature.slot]
                self._terms[index] = _window_term(slot, feature, bare)
        return self._terms[index]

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


def median_at_end(window: Window) -> bool:
    """Training gives a missing value the code of the median."""
    return window.missing in (0, window.scaling.top)


def window_ends(slot: Slot, window: Window) -> tuple[str, str]:
    return float32_text(raw_value(slot, window.low)), float32_text(raw_value(slot, window.high))


def stand_in(term: Term) -> str:
    """The value that a window's term takes when its column is missing."""
    return decimal_text(_shortest(term.origin + term.typical / term.slope, term.error / term.slope))


def _window_term(slot: Slot, window: Window, bare: bool) -> Term:
    divisor = 1 << window.shift
    per_unit = Decimal(window.multiplier) / divisor
    # The shift drops a fraction of a count. Centring on the mean loss halves the error.
    error = loss = (1 - Decimal(math.gcd(window.multiplier, divisor)) / divisor) / 2
    if slot.exponent:
        # So does cutting a value to whole units, towards zero.
        direction = (window.low >= 0) - (window.high <= 0)
        loss += direction * per_unit / 2
        error += per_unit / 2 if direction else per_unit
    elif not error and window.missing % per_unit:
        error = _SLACK
    if median_at_end(window):
        # Be right for the many rows that are held there instead.
        loss_at_end = (window.high - window.low) * per_unit - window.scaling.top if window.missing else _ZERO
        error, loss = error + abs(loss - loss_at_end), loss_at_end
    slope = per_unit / Decimal(2) ** (slot.exponent or 0)
    name = column_name(slot.name)
    text = name if bare else f"clip({name}, {', '.join(window_ends(slot, window))})"
    return Term(text, slope, (window.low * per_unit + loss) / slope, error, window.bounds, window.missing)


def _choice(op: Op, total: Sum, operand: Term, bounds: Interval) -> Term:
    """MIN, MAX or GREATER, with both sides in the operand's unit."""
    terms = _ranked([*total.items(), (operand, 1)])
    unit = operand.slope if any(term.error for term, _ in terms) else _unit(terms)
    left, right = _spell(total, unit), _spell(Counter({operand: 1}), unit)
    # Shifting both sides spares the operand its constant, but GREATER depends on where zero is.
    origin = _ZERO if op is Op.GREATER else -right.constant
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
    return Term("*".join(factors), slope, _ZERO, error, bounds, _typical(Op.MUL, total, operand))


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
    constant = error = _ZERO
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


def _with_constant(formula: Formula, shift: Decimal = _ZERO) -> tuple[str, Decimal]:
    """The whole formula plus `shift` as text, and its error."""
    true = formula.constant + shift
    inexact = formula.error or true != true.to_integral_value()
    shown = _shortest(true, max(formula.error, _HALF) / formula.unit if inexact else _ZERO)
    if formula.parts == ["0"]:
        parts = [decimal_text(shown)]
    else:
        parts = formula.parts + [f"{'+' if shown > 0 else '-'} {decimal_text(abs(shown))}"] * bool(shown)
    return " ".join(parts), formula.error + abs(true - shown) * formula.unit


def _shortest(number: Decimal, tolerance: Decimal) -> Decimal:
    """The decimal with the fewest digits within `tolerance` of the number."""
    if abs(number) <= tolerance:
        return _ZERO
    candidates = (Context(prec=digits).plus(number) for digits in range(1, 28))
    return next((each for each in candidates if abs(each - number) <= tolerance), number)
