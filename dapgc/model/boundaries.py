"""Where codes change, among a slot's integers and among its raw values."""

from collections.abc import Iterable, Mapping

from dapgc.model.features import Feature
from dapgc.model.schema import EXACT_IN_FLOAT, MAX_INTEGER, MISSING, Slot, to_float32


def input_steps(feature: Feature, slot: int, integers: Mapping[int, int] | None = None) -> list[int]:
    """The integers of `slot` at which the code changes, as float32 holds them, in order.

    A feature of several inputs needs the `integers` of the others, by slot.
    """
    position = feature.slots.index(slot)
    inputs = [0 if each == slot else (integers or {})[each] for each in feature.slots]
    if MISSING in inputs:
        return []
    # Where the quantity falls as the input rises, the input steps on reaching the quantity before a step.
    falls = feature.solve(EXACT_IN_FLOAT, position, inputs) < feature.solve(0, position, inputs)
    steps = sorted({feature.solve(step - falls, position, inputs) for step in feature.steps})
    if not steps or max(-steps[0], steps[-1]) <= EXACT_IN_FLOAT:
        return steps
    return sorted({_round_up(step) for step in steps if -MAX_INTEGER < step <= MAX_INTEGER})


def stretch_starts(
    features: Iterable[Feature], slot: int, integers: Mapping[int, int] | None = None
) -> list[int]:
    """The first integer of each stretch of a number over which none of the features changes, in order."""
    return sorted({-MAX_INTEGER}.union(*(input_steps(feature, slot, integers) for feature in features)))


def first_rounding_to(step: int) -> int:
    """The least integer that a caller may pass for `step`, since one past 2**24 is rounded as a float is."""
    halfway = (step - _round_up(1 - step) + 1) // 2
    return halfway if to_float32(halfway) >= step else halfway + 1


def raw_border(slot: Slot, step: int) -> tuple[float, bool]:
    """Where the raw values that reach `step` begin, and whether the border itself is one of them."""
    # Raw values are cut towards zero, so below zero a unit owns the values under it.
    included = step > 0
    return (step if included else -_round_up(1 - step)) * slot.unit, included


def _round_up(integer: int) -> int:
    """The next integer that a float32 input can become."""
    if -EXACT_IN_FLOAT <= integer <= EXACT_IN_FLOAT:
        return integer
    lost_bits = (abs(integer) // EXACT_IN_FLOAT).bit_length()
    return -(-integer >> lost_bits) << lost_bits
