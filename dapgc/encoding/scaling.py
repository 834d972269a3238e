"""Turning a range of a column into an integer unit and a window."""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.encoding.codes import to_codes, to_integers
from dapgc.encoding.profile import Profile
from dapgc.model.features import Window
from dapgc.model.ops import MAX_CODE, ONE
from dapgc.model.schema import MAX_EXPONENT, Slot

_UNITS_IN_NARROWEST_WINDOW = 256
_MOST_MAGNITUDE_BITS = 30


def with_unit(slot: Slot, profile: Profile, knots: NDArray[np.float64]) -> Slot:
    """Give the slot a unit that resolves the gaps between `knots`, unless it has one."""
    if slot.exponent is not None:
        return slot
    if profile.is_whole:
        return replace(slot, exponent=0)
    size = float(np.abs(knots).max())
    narrowest = float(np.diff(knots).min()) if len(knots) > 1 else size
    fine_enough = math.floor(math.log2(narrowest / _UNITS_IN_NARROWEST_WINDOW))
    coarse_enough = math.ceil(math.log2(size)) - _MOST_MAGNITUDE_BITS
    return replace(slot, exponent=min(max(fine_enough, coarse_enough, -MAX_EXPONENT), MAX_EXPONENT))


def unit_factor(span: int) -> tuple[int, int]:
    """The multiplier and shift that take `span` to ONE, as closely as 32 bits allow."""
    shift = min(span.bit_length() + 6, 24)
    while (multiplier := -(-(ONE << shift) // span)) >= 2**16:
        shift -= 1
    return (multiplier, shift) if span * multiplier >> shift == ONE else cheap_factor(span, ONE)


def cheap_factor(span: int, top: int = MAX_CODE) -> tuple[int, int]:
    """A small multiplier and shift that take `span` close to `top`, without passing it."""
    if span <= top:
        return top // span, 0
    shift = (span // (top + 1)).bit_length()
    if span >> shift >= top * 3 // 4 or span >= 2**28:
        return 1, shift
    return (top << shift + 3) // span, shift + 3


def plain_factor(span: int) -> tuple[int, int]:
    """No arithmetic at all, where the span already fits a code."""
    return (1, 0) if span <= MAX_CODE else cheap_factor(span)


def integer_range(slot: Slot, low: float, high: float) -> tuple[int, int]:
    first, last = to_integers(slot, np.array([low, high])).tolist()
    return first, last


def window(index: int, slot: Slot, ends: tuple[int, int], factor: tuple[int, int], median: float) -> Window:
    """A missing value gets the code of the median."""
    draft = Window(index, *ends, *factor, missing=0)
    return replace(draft, missing=int(to_codes(draft, to_integers(slot, np.array([median])))[0]))
