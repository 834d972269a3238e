"""What a node that reads a single column asks of it, exactly."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import groupby

from dapgc.model.features import Equals, Feature
from dapgc.model.graph import Node
from dapgc.model.interpreter import run_program, to_code
from dapgc.model.schema import MAX_INTEGER, MISSING, UNSEEN, Kind, Slot, to_float32
from dapgc.views.text import column_name, value_name

_FLOAT32_BITS = 24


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


def raw_value(slot: Slot, integer: int) -> float:
    return integer * 2.0 ** (slot.exponent or 0)


def stretch_starts(slot: Slot, features: Iterable[Feature]) -> list[int]:
    """The first integer of each stretch over which none of the features changes, in order."""
    if slot.kind is Kind.CATEGORY:
        return list(range(UNSEEN, len(slot.categories)))
    starts = {-MAX_INTEGER}
    for feature in features:
        if not isinstance(feature, Equals):
            offsets = (-(-code << feature.shift) for code in range(1, feature.scaling.top + 1))
            starts.update(_round_up(feature.low - -offset // feature.multiplier) for offset in offsets)
        elif feature.value != MISSING:
            starts.update((feature.value, feature.value + 1))
    return sorted(starts)


def _round_up(integer: int) -> int:
    """The next integer that a float32 input can become."""
    lost_bits = max(0, abs(integer).bit_length() - _FLOAT32_BITS)
    return -(-integer >> lost_bits) << lost_bits


def _border(slot: Slot, integer: int) -> tuple[str, bool]:
    """Where the raw values that reach `integer` begin, and whether the border itself is one of them."""
    # Raw values are cut towards zero, so below zero a unit owns the values under it.
    included = integer > 0
    return float32_text(raw_value(slot, integer if included else -_round_up(1 - integer))), included


def clauses(slot: Slot, features: Sequence[Feature], node: Node) -> tuple[list[str], bool]:
    """Alternatives of which one holds just when a row takes a certain edge, and whether that is `above`."""
    used = {step.feature: features[step.feature] for step in node.program}

    def goes_above(integer: int) -> bool:
        return run_program(node.program, lambda index: to_code(used[index], integer)) >= node.threshold

    sides = {start: goes_above(start) for start in stretch_starts(slot, used.values())}

    def clauses_for(side: bool) -> list[str]:
        if slot.kind is Kind.CATEGORY:
            indices = [index for index in sides if sides[index] == side]
            found = [categories_text(slot, indices)] if indices else []
        else:
            singled_out = {feature.value for feature in used.values() if isinstance(feature, Equals)}
            found = list(_number_clauses(slot, sides, side, singled_out))
        return found + [equals_text(slot, MISSING)] * (goes_above(MISSING) == side)

    # The side of the lowest numbers, or of unseen categories, is the one more naturally left to "else".
    lowest_side = next(iter(sides.values()))
    usual = clauses_for(not lowest_side), not lowest_side
    if slot.kind is Kind.CATEGORY or len(set(sides.values())) == 1:
        return usual
    return min(usual, (clauses_for(lowest_side), lowest_side), key=lambda choice: len(choice[0]))


def _number_clauses(slot: Slot, sides: dict[int, bool], side: bool, singled_out: set[int]) -> Iterator[str]:
    starts = [next(run) for _, run in groupby(sides, sides.__getitem__)]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        if sides[start] == side:
            is_single = end == start + 1 and start in singled_out
            yield equals_text(slot, start) if is_single else interval_text(slot, start, end)


def categories_text(slot: Slot, indices: Sequence[int]) -> str:
    names = [value_name(slot.categories[index]) for index in indices]
    return column_name(slot.name) + (f" is {names[0]}" if len(names) == 1 else f" in ({', '.join(names)})")


def equals_text(slot: Slot, integer: int) -> str:
    if integer == MISSING:
        return f"{column_name(slot.name)} is missing"
    if slot.kind is Kind.CATEGORY:
        return categories_text(slot, [integer])
    return (
        interval_text(slot, integer, integer + 1)
        if slot.exponent
        else f"{column_name(slot.name)} is {integer}"
    )


def interval_text(slot: Slot, start: int, end: int | None) -> str:
    """A test for the raw values that become an integer from `start` up to, but without, `end`."""
    name = column_name(slot.name)
    low, low_included = _border(slot, start)
    if end is None:
        return f"{name} {'>=' if low_included else '>'} {low}"
    high, high_excluded = _border(slot, end)
    lower = "" if start == -MAX_INTEGER else f"{low} {'<=' if low_included else '<'} "
    return f"{lower}{name} {'<' if high_excluded else '<='} {high}"
