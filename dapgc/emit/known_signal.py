"""A signal for a stream's self-test, which takes little room: each sample is drawn from a few values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding.windows import WindowCutter
from dapgc.lowering.measure_table import StreamPlan
from dapgc.model.interpreter import trace
from dapgc.model.schema import to_float32
from dapgc.model.stream import Stream

# A 16-bit linear congruential generator, whose top three bits choose a value.
MULTIPLIER, INCREMENT, CHOICE_SHIFT = 25173, 13849, 13
DIGEST_BASE = 31


class KnownSignal(NamedTuple):
    """The `integers` of each channel, of which None is missing, and the class and digest of two windows.

    A digest is the polynomial of a window's measures, in 16 bits.
    """

    integers: list[list[int | None]]
    windows: list[tuple[int, int]]


def known_signal(plan: StreamPlan, lowest: int, highest: int, has_missing: bool) -> KnownSignal:
    """Its integers run from `lowest` to `highest`, and reach beyond a channel's range where they can."""
    stream, plain = plan.stream, plan.inner.model
    integers: list[list[int | None]] = []
    for channel in stream.channels:
        usual = np.linspace(max(channel.least, channel.low), min(channel.most, channel.high), 5)
        wanted = [*usual.astype(int).tolist(), channel.low - 1, channel.high + 1]
        held = [min(max(each, lowest), highest) for each in wanted]
        integers.append([*held, None if has_missing else held[2]])
    rows, state = np.zeros((stream.window + stream.hop, len(stream.slots)), np.float32), 0
    for row in rows:
        for channel, own in zip(stream.channels, integers, strict=True):
            state = (state * MULTIPLIER + INCREMENT) % 2**16
            row[channel.slot] = raw_value(own[state >> CHOICE_SHIFT], stream.slots[channel.slot].unit)
    measured, _ = WindowCutter(stream, range(len(stream.measures))).add(rows, np.zeros(1, np.intp))
    windows = []
    for results in to_results(stream, measured).tolist():
        digest = sum(each * pow(DIGEST_BASE, at, 2**16) for at, each in enumerate(reversed(results)))
        windows.append((trace(plain.graph, plain.features, plain.schema, results).leaf.label, digest % 2**16))
    return KnownSignal(integers, windows)


def raw_value(integer: int | None, unit: float) -> float:
    return np.nan if integer is None else to_float32(integer * unit)


def to_results(stream: Stream, measured: NDArray[np.float32]) -> NDArray[np.int32]:
    """From the raw values of each window's measures, back to their routines' results."""
    offsets, exponents = np.array([stream.unit(each) for each in stream.measures], np.int32).reshape(-1, 2).T
    return np.ldexp(measured, -exponents).astype(np.int32) - offsets
