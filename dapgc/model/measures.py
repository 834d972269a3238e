"""Measures: the integers that a window of samples becomes, and which a graph reads as its columns.

runtime/signals.py defines each kind. This is what else is known of them: their units, and what they cost.
"""

import math
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from dapgc.runtime import signals

FEWEST_SAMPLES, PARTS, SEGMENT = 4, 16, 32
# A record is a kind with a scale, a channel and a number. A channel has a slot, a range and a resting value.
MEASURE_BYTES, CHANNEL_BYTES = 3, 8

# The most on a Cortex-M0 at -Os: for a sample in each pass, for a call, once for a measure or a mean, and
# for a logarithm.
_PUSH, _KEEP, _HALVE, _ADD = 14, 2, 9, 5
_CALL, _ONCE, _LOGARITHM = 18, 60, 62


class MeasureKind(NamedTuple):
    """Its routine takes `instructions` for each of its `terms`, whose sum is `gain` times too large."""

    unit: Literal["value", "difference", "logarithm", "count"]
    instructions: int
    terms: Callable[[int], float] = lambda count: count
    gain: Callable[[int], float] = lambda count: 1


def band_numbers(count: int) -> range:
    """Those that make whole waves in a segment of so many samples."""
    step = max(SEGMENT >> count.bit_length() - 1, 1)
    return range(step, SEGMENT // 2 + 1, step)


def _band_terms(count: int) -> int:
    return (count // (SEGMENT // 2) - 1) * SEGMENT if count >= SEGMENT else 1 << count.bit_length() - 1


KINDS = {
    "level": MeasureKind("value", 0),
    "highest": MeasureKind("value", 7),
    "lowest": MeasureKind("value", 7),
    "peak": MeasureKind("logarithm", 7, gain=lambda count: 1 / count),
    "trough": MeasureKind("logarithm", 7, gain=lambda count: 1 / count),
    "spread": MeasureKind("logarithm", 9),
    "time_above": MeasureKind("count", 7),
    "crossings": MeasureKind("count", 10),
    "change": MeasureKind("logarithm", 10, lambda count: count - 1),
    "rises": MeasureKind("count", 8),
    "bend": MeasureKind("logarithm", 13, lambda count: count - 2),
    "part": MeasureKind("difference", _ADD, lambda count: count / PARTS),
    "agreement": MeasureKind("count", 14 + _ADD),
    "lag": MeasureKind("count", 16 + _ADD),
    # The gain is that of the taper and the cosines, so that a wave reads as its amplitude.
    "band": MeasureKind("logarithm", 20, _band_terms, lambda count: 63 * 63 / 2 / 2**10),
}


def parameters(kind: str) -> tuple[str, ...]:
    """The names of its routine's parameters, among x, y, count, centre and number."""
    code = getattr(signals, kind).__code__
    return code.co_varnames[: code.co_argcount]


# The kinds that relate two channels.
PAIRED = tuple(kind for kind in KINDS if "y" in parameters(kind))


class Measure(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Of a channel whose neighbouring samples have been averaged `scale` times.

    `number` says which part or band, or which channel is `y`.
    """

    kind: str
    channel: int
    scale: int = 0
    number: int = 0

    @property
    def channels(self) -> tuple[int, ...]:
        return (self.channel, self.number) if self.kind in PAIRED else (self.channel,)

    def describe(self, names: list[str]) -> str:
        what = self.kind.replace("_", " ") + f" {self.number}" * ("number" in parameters(self.kind))
        of = " and ".join(names[channel] for channel in self.channels)
        return f"{what} of {of}" + f" by {1 << self.scale}s" * (self.scale > 0)

    def unit(self, window: int, origin: int, exponent: int) -> tuple[int, int]:
        """The offset and the exponent that make its integer readable, given those of its samples."""
        kind, count = KINDS[self.kind], window >> self.scale
        if kind.unit == "logarithm":
            return round(16 * (3 + exponent - math.log2(kind.terms(count) * kind.gain(count)))), -4
        return origin if kind.unit == "value" else 0, 0 if kind.unit == "count" else exponent

    def passes(self, window: int, hop: int) -> dict[object, int]:
        """The instructions for each window, by pass. Measures that have a key in common share that pass."""
        kind, count = KINDS[self.kind], window >> self.scale
        stored = min(hop, window) * _PUSH + max(window - hop, 0) * _KEEP
        costs: dict[object, int] = {"calls": hop * _CALL} | dict.fromkeys(self.channels, stored)
        costs |= {("halves", self.channel, at): (window >> at) * _HALVE for at in range(1, self.scale + 1)}
        if "centre" in parameters(self.kind):
            costs["mean", self.channel, self.scale] = count * _ADD + _ONCE
        once = _ONCE + _LOGARITHM * (kind.unit == "logarithm")
        return costs | {self: round(kind.terms(count) * kind.instructions) + once}


def window_instructions(measures: Iterable[Measure], window: int, hop: int) -> int:
    """An estimate for a Cortex-M0, from taking the samples to the last measure."""
    return sum({key: cost for each in measures for key, cost in each.passes(window, hop).items()}.values())


def measure_bytes(measures: Iterable[Measure]) -> int:
    channels = [each.channels for each in measures]
    return MEASURE_BYTES * len(channels) + CHANNEL_BYTES * len(set().union(*channels))
