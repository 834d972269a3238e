"""Features as conditions on a float's bits. Floats of one sign are in the same order as their bits."""

import math
import struct
from typing import NamedTuple

from dapgc.model.features import Scaling
from dapgc.model.schema import MISSING, Kind, Slot, to_float32


class BitRange(NamedTuple):
    """Holds if `(bits << shift) - start < width` in unsigned arithmetic. A shift of 1 drops the sign."""

    shift: int
    start: int
    width: int


def _bits(value: float) -> int:
    return struct.unpack("<I", struct.pack("<f", to_float32(value)))[0]


_INFINITY = _bits(math.inf)


def equal_bits(value: int, slot: Slot) -> BitRange:
    if value == MISSING:
        return BitRange(1, 2 * _INFINITY + 1, 2**32 - 2 * _INFINITY - 1)
    if slot.kind is Kind.CATEGORY:
        return BitRange(int(value == 0), _bits(value), 1)
    unit = math.copysign(slot.unit, value)
    start, stop = _bits(abs(value) * unit), _bits((abs(value) + 1) * unit)
    return BitRange(0, start, stop - start) if value else BitRange(1, 0, 2 * stop)


def window_bits(window: Scaling, exponent: int) -> tuple[int, int] | None:
    """The raw values of the window's ends, or None if one is too large for a float."""
    ends = _bits(window.low * 2.0**exponent), _bits(window.high * 2.0**exponent)
    return None if any(end & _INFINITY == _INFINITY for end in ends) else ends


def beyond_bits(integer: int, exponent: int) -> BitRange:
    """The floats whose integer is this one, which is not 0, or is further from 0."""
    start = _bits(to_float32(integer) * 2.0**exponent)
    return BitRange(0, start, _bits(math.copysign(math.inf, integer)) + 1 - start)
