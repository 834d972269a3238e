"""The number format and the meaning of each operator.

An operator is written once, over six primitives. Whatever runs, bounds or prints a program supplies an
`Arithmetic` that spells those primitives.
"""

from enum import Enum
from typing import Protocol, TypeVar

from dapgc.model.schema import MAX_INTEGER

FRACTION_BITS = 7
ONE = 1 << FRACTION_BITS
MAX_CODE = 255
ACCUMULATOR_BITS = 16
MAX_ACCUMULATOR = (1 << ACCUMULATOR_BITS - 1) - 1
MAX_WEIGHT = 15

Value = TypeVar("Value")
Truth = TypeVar("Truth")


class Op(Enum):
    ADD = "ADD"
    MINUS = "MINUS"
    MUL = "MUL"
    MIN = "MIN"
    MAX = "MAX"
    GREATER = "GREATER"


LINEAR_OPS = (Op.ADD, Op.MINUS)


class Arithmetic(Protocol[Value, Truth]):
    def add(self, a: Value, b: Value) -> Value: ...
    def subtract(self, a: Value, b: Value) -> Value: ...
    def multiply(self, a: Value, b: Value) -> Value:
        """The floor of a * b / ONE, from a 32-bit product."""

    def negate(self, a: Value) -> Value: ...
    def less(self, a: Value, b: Value) -> Truth: ...
    def select(self, condition: Truth, if_true: Value, if_false: Value) -> Value: ...


def apply(op: Op, math: Arithmetic[Value, Truth], a: Value, b: Value) -> Value:
    """The next accumulator, from the accumulator `a` and the operand `b`."""
    match op:
        case Op.ADD:
            return math.add(a, b)
        case Op.MINUS:
            return math.subtract(a, b)
        case Op.MUL:
            return math.multiply(a, b)
        case Op.MIN:
            return math.select(math.less(a, b), a, b)
        case Op.MAX:
            return math.select(math.less(b, a), a, b)
        case Op.GREATER:
            return math.select(math.less(b, a), a, math.negate(a))


class Integers:
    """The primitives of operators and of features, on Python integers."""

    def add(self, a: int, b: int) -> int:
        return a + b

    def subtract(self, a: int, b: int) -> int:
        return a - b

    def multiply(self, a: int, b: int) -> int:
        return a * b // ONE

    def negate(self, a: int) -> int:
        return -a

    def less(self, a: int, b: int) -> bool:
        return a < b

    def select(self, condition: bool, if_true: int, if_false: int) -> int:
        return if_true if condition else if_false

    def equal(self, a: int, b: int) -> bool:
        return a == b

    def clamp(self, a: int, low: int, high: int) -> int:
        return low if a < low else high if a > high else a

    def rescale(self, a: int, low: int, multiplier: int, shift: int) -> int:
        return (a - low) * multiplier >> shift

    def saturating_subtract(self, a: int, b: int) -> int:
        return self.clamp(a - b, -MAX_INTEGER, MAX_INTEGER)


Interval = tuple[int, int]


class Intervals:
    """The primitives on closed ranges. A comparison that can go either way gives None."""

    def add(self, a: Interval, b: Interval) -> Interval:
        return a[0] + b[0], a[1] + b[1]

    def subtract(self, a: Interval, b: Interval) -> Interval:
        return a[0] - b[1], a[1] - b[0]

    def multiply(self, a: Interval, b: Interval) -> Interval:
        corners = [Integers().multiply(x, y) for x in a for y in b]
        return min(corners), max(corners)

    def negate(self, a: Interval) -> Interval:
        return -a[1], -a[0]

    def less(self, a: Interval, b: Interval) -> bool | None:
        if a[1] < b[0]:
            return True
        return False if a[0] >= b[1] else None

    def select(self, condition: bool | None, if_true: Interval, if_false: Interval) -> Interval:
        if condition is None:
            return min(if_true[0], if_false[0]), max(if_true[1], if_false[1])
        return if_true if condition else if_false
