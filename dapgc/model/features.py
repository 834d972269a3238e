"""Features: the ways in which a slot's integer becomes a code from 0 to 255 that programs read."""

from msgspec import Struct

from dapgc.model.ops import ONE, Interval


class Window(Struct, frozen=True, tag="window", forbid_unknown_fields=True):
    """`(clamp(value, low, high) - low) * multiplier >> shift`, or `missing` for a missing value.

    The product fits 32 unsigned bits. `low` and `high` are exact in float32, and a value past 2**24 is
    first rounded as float32 would round it, so that integer and float callers agree.
    """

    slot: int
    low: int
    high: int
    multiplier: int
    shift: int
    missing: int

    @property
    def top(self) -> int:
        """The code of `high`."""
        return (self.high - self.low) * self.multiplier >> self.shift

    @property
    def bounds(self) -> Interval:
        return 0, max(self.top, self.missing)


class Equals(Struct, frozen=True, tag="equals", forbid_unknown_fields=True):
    """ONE if the integer is `value`, else 0. The value is a category index, a small number or MISSING."""

    slot: int
    value: int

    @property
    def bounds(self) -> Interval:
        return 0, ONE


Feature = Window | Equals
