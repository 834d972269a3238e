"""Numbers in few digits, and sums that stand for a count: a code, an accumulator or a quantity."""

import math
from decimal import ROUND_UP, Context, Decimal
from typing import NamedTuple

from dapgc.model.schema import to_float32

ZERO = Decimal(0)
HALF = Decimal("0.5")
# Two numbers half a count apart stay in order when each moves this far.
SLACK = Decimal("0.24")
_MARGINS = Context(prec=2, rounding=ROUND_UP)


class Formula(NamedTuple):
    """A count within `error` of `unit * (parts + constant)`."""

    parts: list[str]
    unit: Decimal
    constant: Decimal
    error: Decimal

    def value(self, count: Decimal | int) -> Decimal:
        """What the parts add up to at this count, in few digits."""
        return shortest(count / self.unit - self.constant, SLACK / self.unit if self.error else ZERO)

    def threshold(self, count: int) -> Decimal:
        """What the parts reach when the count reaches this one."""
        return self.value(count - HALF) if self.error else Decimal(math.ceil(self.value(count)))

    @property
    def margin(self) -> Decimal:
        return _MARGINS.plus(self.error / self.unit)


def margin_text(formula: Formula) -> str:
    return f"(+/- {decimal_text(formula.margin)})" if formula.error else ""


def shortest(number: Decimal, tolerance: Decimal) -> Decimal:
    """The decimal with the fewest digits within `tolerance` of the number."""
    if abs(number) <= tolerance:
        return ZERO
    candidates = (Context(prec=digits).plus(number) for digits in range(1, 28))
    return next((each for each in candidates if abs(each - number) <= tolerance), number)


def decimal_text(number: Decimal) -> str:
    """Without trailing zeros, and with an exponent only where that is much shorter."""
    number = number.normalize() if number else Decimal(0)
    return format(number, "f" if -7 < number.adjusted() < 12 else "e")


def float32_text(value: float) -> str:
    """The shortest decimal that reads back as this float32, with whole numbers in full."""
    value = to_float32(value)
    if not math.isfinite(value):
        return str(value)
    if value.is_integer() and abs(value) <= 2**31:
        return str(int(value))
    candidates = (f"{value:.{digits}e}" for digits in range(9))
    return decimal_text(Decimal(next(text for text in candidates if to_float32(float(text)) == value)))
