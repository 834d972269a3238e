"""Features: the ways in which the integers of some slots become a code from 0 to 255 that programs read.

A feature is written once, over five primitives, as a quantity of its inputs and a code of that quantity.
Whatever runs or prints a feature supplies a `FeatureArithmetic` that spells those primitives.

A quantity is in the unit of its first input, is missing if any input is, and only rises or only falls with
each input. Rules state their margins for a quantity that is linear.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from msgspec import Struct

from dapgc.model.ops import MAX_CODE, ONE, Interval, Truth, Value
from dapgc.model.schema import EXACT_IN_FLOAT, MAX_INTEGER, MISSING, Kind, Schema, to_float32


class FeatureArithmetic(Protocol[Value, Truth]):
    """On 32-bit integers. Both sides of a `select` may be worked out, so none may trap on any value."""

    def equal(self, a: Value, b: int) -> Truth: ...
    def select(self, condition: Truth, if_true: Value | int, if_false: Value | int) -> Value: ...
    def clamp(self, a: Value, low: int, high: int) -> Value: ...
    def rescale(self, a: Value, low: int, multiplier: int, shift: int) -> Value:
        """`(a - low) * multiplier >> shift`, in 32 unsigned bits."""

    def saturating_subtract(self, a: Value, b: Value) -> Value:
        """`a - b`, limited to ±MAX_INTEGER."""


class Scaling(NamedTuple):
    """How a feature maps a range of its quantity onto codes, whatever that quantity is."""

    low: int
    high: int
    multiplier: int
    shift: int
    missing: int

    @property
    def top(self) -> int:
        """The code of `high`."""
        return (self.high - self.low) * self.multiplier >> self.shift


class _Feature(Struct, frozen=True, forbid_unknown_fields=True):
    """Unless a feature says otherwise, its quantity is the integer of one slot."""

    slot: int

    @property
    def slots(self) -> tuple[int, ...]:
        """Its inputs, in the order in which `quantity` takes them."""
        return (self.slot,)

    def quantity(self, math: FeatureArithmetic[Value, Truth], *inputs: Value) -> Value:
        return inputs[0]

    def solve(self, quantity: int, position: int, inputs: Sequence[int]) -> int:
        """What the input at `position` must be, beside the other `inputs`, to give this quantity."""
        return quantity

    def describe(self, *names: str) -> str:
        """The quantity as people read it."""
        return names[0]


class Equals(_Feature, frozen=True, tag="equals"):
    """ONE if the integer is `value`, else 0. The value is a category index, a small number or MISSING."""

    value: int

    def code(self, math: FeatureArithmetic[Value, Truth], quantity: Value) -> Value:
        return math.select(math.equal(quantity, self.value), ONE, 0)

    @property
    def scaling(self) -> None:
        """A test has none."""

    @property
    def bounds(self) -> Interval:
        return 0, ONE

    @property
    def steps(self) -> list[int]:
        """The quantities whose code is not that of the one before, in order."""
        return [] if self.value == MISSING else [self.value, self.value + 1]

    @property
    def domain(self) -> Interval:
        """The inputs that a caller's integer type must hold."""
        return (0, 0) if self.value == MISSING else (self.value, self.value)

    def is_valid(self, schema: Schema) -> bool:
        slot = schema.slots[self.slot]
        if slot.kind is Kind.CATEGORY:
            return self.value == MISSING or 0 <= self.value < len(slot.categories)
        return slot.kind is Kind.NUMBER and (self.value == MISSING or abs(self.value) < 2**15)


class Window(_Feature, frozen=True, dict=True, tag="window"):
    """A range of a number spread over the codes. Its ends are exact in float32."""

    low: int
    high: int
    multiplier: int
    shift: int
    missing: int

    def code(self, math: FeatureArithmetic[Value, Truth], quantity: Value) -> Value:
        scaled = math.rescale(
            math.clamp(quantity, self.low, self.high), self.low, self.multiplier, self.shift
        )
        return math.select(math.equal(quantity, MISSING), self.missing, scaled)

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(self.low, self.high, self.multiplier, self.shift, self.missing)

    @cached_property
    def bounds(self) -> Interval:
        return 0, max(self.scaling.top, self.missing)

    @property
    def steps(self) -> list[int]:
        low, _, multiplier, shift, _ = self.scaling
        return sorted({low - (-code << shift) // multiplier for code in range(1, self.scaling.top + 1)})

    @property
    def domain(self) -> Interval:
        return self.low, self.high

    def is_valid(self, schema: Schema) -> bool:
        return (
            all(schema.slots[slot].kind is Kind.NUMBER for slot in self.slots)
            and -MAX_INTEGER <= self.low < self.high <= MAX_INTEGER
            and (to_float32(self.low), to_float32(self.high)) == (self.low, self.high)
            and 0 < self.multiplier < 2**16
            and (self.high - self.low) * self.multiplier < 2**32
            and 0 <= self.shift < 32
            and self.scaling.top <= MAX_CODE
            and 0 <= self.missing <= MAX_CODE
        )


class Difference(Window, frozen=True, tag="difference"):
    """A window on one column less another in the same unit. Both ran from `least` to `most` in training."""

    other: int
    least: int
    most: int

    @property
    def slots(self) -> tuple[int, ...]:
        return self.slot, self.other

    def quantity(self, math: FeatureArithmetic[Value, Truth], *inputs: Value) -> Value:
        a, b = inputs
        unless_b_is_missing = math.select(math.equal(b, MISSING), MISSING, math.saturating_subtract(a, b))
        return math.select(math.equal(a, MISSING), MISSING, unless_b_is_missing)

    def solve(self, quantity: int, position: int, inputs: Sequence[int]) -> int:
        return inputs[0] - quantity if position else inputs[1] + quantity

    def describe(self, *names: str) -> str:
        return "({} - {})".format(*names)

    @property
    def domain(self) -> Interval:
        return self.least, self.most

    def is_valid(self, schema: Schema) -> bool:
        return (
            super().is_valid(schema)
            and self.slot != self.other
            and schema.slots[self.slot].exponent == schema.slots[self.other].exponent
            and max(-self.low, self.high) <= EXACT_IN_FLOAT
            and -MAX_INTEGER <= self.least <= self.most <= MAX_INTEGER
        )


Feature = Equals | Window | Difference
