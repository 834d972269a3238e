"""The two kinds of feature that have hand-tuned C, which works on a float's bits.

Floats of one sign are in the same order as their bits. Any other kind of feature, even a subclass of these
two, is printed as it is defined.
"""

import math
import struct
from collections.abc import Iterable
from typing import NamedTuple

from dapgc.model import Model
from dapgc.model.features import Equals, Scaling, Window
from dapgc.model.schema import EXACT_IN_FLOAT, MISSING, Kind, Slot, to_float32

TUNED_KINDS = (Window, Equals)
_INFINITY = 0x7F800000


class BitRange(NamedTuple):
    """Holds if `(bits << shift) - start < width` in unsigned arithmetic. A shift of 1 drops the sign."""

    shift: int
    start: int
    width: int


class SlotWindow(NamedTuple):
    """A window with the exponent of its slot. `bits` are its ends as floats, if float32 has such."""

    slot: int
    scaling: Scaling
    exponent: int
    bits: tuple[int, int] | None

    @property
    def span(self) -> int:
        return self.scaling.high - self.scaling.low

    @property
    def family(self) -> tuple[Scaling, int]:
        """All but the slot."""
        return self.scaling, self.exponent

    @property
    def is_unscaled(self) -> bool:
        return (self.scaling.low, self.scaling.multiplier, self.scaling.shift) == (0, 1, 0)

    @property
    def is_large(self) -> bool:
        """Whether it holds integers that float32 does not."""
        return max(-self.scaling.low, self.scaling.high) > EXACT_IN_FLOAT

    @property
    def scales_in_floats(self) -> bool:
        """Whether a host's vector loop, which multiplies in float32, gives its code exactly."""
        return bool(self.bits) and not self.is_large and self.span * self.scaling.multiplier <= EXACT_IN_FLOAT


class SlotTest(NamedTuple):
    """A test of one slot's integer for a value, which the floats with these `bits` become."""

    slot: int
    value: int
    bits: BitRange


def slot_windows(model: Model, indices: Iterable[int]) -> dict[int, SlotWindow]:
    windows = {}
    for index in indices:
        if type(window := model.features[index]) is Window:
            exponent = model.schema.slots[window.slot].exponent or 0
            ends = float_bits(window.low * 2.0**exponent), float_bits(window.high * 2.0**exponent)
            too_large = any(end & _INFINITY == _INFINITY for end in ends)
            windows[index] = SlotWindow(window.slot, window.scaling, exponent, None if too_large else ends)
    return windows


def slot_tests(model: Model, indices: Iterable[int]) -> dict[int, SlotTest]:
    return {
        index: SlotTest(test.slot, test.value, _equal_bits(test.value, model.schema.slots[test.slot]))
        for index in indices
        if type(test := model.features[index]) is Equals
    }


def float_bits(value: float) -> int:
    return struct.unpack("<I", struct.pack("<f", to_float32(value)))[0]


def _equal_bits(value: int, slot: Slot) -> BitRange:
    if value == MISSING:
        return BitRange(1, 2 * _INFINITY + 1, 2**32 - 2 * _INFINITY - 1)
    if slot.kind is Kind.CATEGORY:
        return BitRange(int(value == 0), float_bits(value), 1)
    unit = math.copysign(slot.unit, value)
    start, stop = float_bits(abs(value) * unit), float_bits((abs(value) + 1) * unit)
    return BitRange(0, start, stop - start) if value else BitRange(1, 0, 2 * stop)
