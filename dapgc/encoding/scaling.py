"""Turning a range of a column into an integer unit and a window."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from dapgc.encoding.codes import to_codes, to_integers
from dapgc.encoding.profile import Profile
from dapgc.model.features import Feature, Window
from dapgc.model.ops import MAX_CODE, ONE
from dapgc.model.schema import MAX_EXPONENT, MAX_INTEGER, Slot

Range = tuple[float, float]
Factor = Callable[[int], tuple[int, int]]

_UNITS_IN_NARROWEST_WINDOW = 256
# A column keeps its resolution while its codes do as well as 50 evenly filled ones.
MOST_LOST = 0.02


def exponent_for(span: float, units: int = _UNITS_IN_NARROWEST_WINDOW) -> int:
    """The coarsest unit of which `span` holds so many."""
    return min(max(math.floor(math.log2(span / units)), -MAX_EXPONENT), MAX_EXPONENT)


def with_unit(slot: Slot, profile: Profile, ranges: Sequence[Range]) -> Slot:
    """Give the slot a unit that resolves each of `ranges`, unless it has one. Whole numbers keep theirs."""
    if slot.exponent is not None:
        return slot

    def lost_with(exponent: int) -> float:
        trial = replace(slot, exponent=exponent)
        return lost_share(trial, profile, windows(0, trial, ranges, cheap_factor, profile.median))

    size = float(np.abs(ranges).max())
    if profile.is_whole and (size <= MAX_INTEGER or lost_with(0) <= MOST_LOST):
        return replace(slot, exponent=0)
    fine = exponent_for(min(high - low for low, high in ranges) or size)
    coarse = exponent_for(size, MAX_INTEGER // 4)
    # Where 32 bits cannot hold both the finest steps and the largest values, either may have to go.
    return replace(slot, exponent=fine if fine >= coarse else min(range(coarse, fine - 1, -1), key=lost_with))


def lost_share(slot: Slot, profile: Profile, features: Sequence[Feature]) -> float:
    """The share of a column's pairs of unequal values that get the same code from every feature."""
    integers = to_integers(slot, profile.sample)
    return profile.lost_share(np.array([integers * 0, *(to_codes(each, integers) for each in features)]))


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


def windows(index: int, slot: Slot, ranges: Sequence[Range], factor: Factor, median: float) -> list[Window]:
    """One for each range that the unit can hold. A missing value gets the code of the median."""
    middle = to_integers(slot, np.array([median]))
    ends = dict.fromkeys(map(tuple, to_integers(slot, np.array(ranges)).tolist()))
    drafts = [Window(index, low, high, *factor(high - low), missing=0) for low, high in ends if low < high]
    return [replace(draft, missing=int(to_codes(draft, middle)[0])) for draft in drafts]


def over_every_byte(feature: Feature, slot: Slot, columns: Sequence[np.ndarray]) -> Feature:
    """A window that scales nothing and clamps no value of these columns, widened to hold every byte."""
    if type(feature) is not Window or (feature.low, feature.multiplier, feature.shift) != (0, 1, 0):
        return feature
    clamps = any(np.any(column > feature.high * slot.unit) for column in columns)
    return feature if clamps else replace(feature, high=MAX_CODE)
