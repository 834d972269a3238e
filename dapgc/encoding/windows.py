"""Cutting a stream of samples into windows, and measuring many windows at once."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dapgc.encoding.codes import to_integers
from dapgc.model.arrays import FEATURE_ARRAYS, Positions
from dapgc.model.measures import parameters
from dapgc.model.schema import MISSING
from dapgc.model.stream import Stream
from dapgc.runtime import signals

Samples = NDArray[np.int16]

# Fewer windows at once would spend their time in Python. The second bounds the memory.
WINDOWS_AT_ONCE, _CELLS_AT_ONCE = 8192, 2**22
# An operation on an array costs about as much as this many on Python's own integers.
_FEWEST_FOR_ARRAYS = 14
# A channel and its partners.
_CHANNELS_AT_HAND = 10


def to_samples(
    stream: Stream, channel: int, raw: NDArray, starts: Positions, before: int | None = None
) -> Samples:
    """Recordings begin at `starts`. Rows ahead of the first of those follow the sample `before`."""
    own = stream.channels[channel]
    integers = to_integers(stream.slots[own.slot], raw)
    samples, missing = own.sample(FEATURE_ARRAYS, integers).astype(np.int16), integers == MISSING
    if missing.any():
        samples[missing] = own.rest if before is None else before
        samples[starts[missing[starts]]] = own.rest
        missing[starts] = False
        samples = samples[np.maximum.accumulate(np.arange(len(raw)) * ~missing)]
    return samples


def window_counts(lengths: Positions, window: int, hop: int) -> Positions:
    """In recordings of these lengths."""
    return ((lengths - window) // hop + 1).clip(min=0)


def window_starts(stream: Stream, starts: Positions, count: int) -> Positions:
    """The first row of each window, among `count` rows whose recordings begin at `starts`."""
    counts = window_counts(np.diff(starts, append=count), stream.window, stream.hop)
    return (
        starts.repeat(counts)
        + (np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)) * stream.hop
    )


def measure_windows(
    stream: Stream, wanted: Sequence[int], samples: dict[int, Samples], firsts: Positions
) -> NDArray[np.float32]:
    """By window and measure, as a model's raw values. Those not `wanted` are NaN."""
    rows = np.full((len(firsts), len(stream.measures)), np.nan, np.float32, order="F")
    most = min(WINDOWS_AT_ONCE, _CELLS_AT_ONCE // stream.window)

    def job(some: slice | int) -> None:
        @lru_cache(_CHANNELS_AT_HAND)
        def by_sample(channel: int) -> NDArray[np.int16]:
            return np.ascontiguousarray(sliding_window_view(samples[channel], stream.window)[firsts[some]].T)

        def series(channel: int) -> list[Any]:
            own = by_sample(channel)
            return own.tolist() if isinstance(some, int) else list(own.astype(np.int32))

        channel = scale = -1
        for index in sorted(wanted):
            measure = stream.measures[index]
            if measure.channel != channel:
                channel, scale, given = measure.channel, 0, {"x": series(measure.channel)}
            while scale < measure.scale:
                scale, given = scale + 1, {"x": given["x"]}
                signals.halve(given["x"], stream.window >> scale, given["x"])
            count, names = stream.window >> scale, parameters(measure.kind)
            if "centre" in names and "centre" not in given:
                centre = signals.mean(given["x"], 0, count)
                given["centre"] = centre if isinstance(some, int) else centre.astype(np.int32)
            own = {
                "count": count,
                "number": measure.number,
                "y": "y" in names and series(measure.number),
            }
            offset, exponent = stream.unit(measure)
            integers = getattr(signals, measure.kind)(*map((given | own).get, names)) + offset
            rows[some, index] = np.ldexp(np.float32(integers), exponent)

    for start in range(0, len(firsts), most):
        left = range(start, len(firsts))
        for some in left if len(left) < _FEWEST_FOR_ARRAYS else [slice(start, start + most)]:
            job(some)
    return rows


class WindowCutter:
    """Measures the windows of a stream that arrives in batches. It keeps less than a window's samples."""

    def __init__(self, stream: Stream, wanted: Sequence[int]) -> None:
        self._stream, self._measure = stream, partial(measure_windows, stream, wanted)
        channels = sorted({channel for index in wanted for channel in stream.measures[index].channels})
        self.slots = [stream.channels[channel].slot for channel in channels]
        self._kept = {channel: np.empty(0, np.int16) for channel in channels}
        self._last: dict[int, int] = {}
        # Where the next window begins, counted from the next batch's first row.
        self._next = 0

    def add(self, rows: NDArray[np.float32], starts: Positions) -> tuple[NDArray[np.float32], Positions]:
        """The measures of each window that ends in these raw rows, and the row in which it does."""
        stream, behind, samples = self._stream, max(-self._next, 0), {}
        for (channel, kept), slot in zip(self._kept.items(), self.slots, strict=True):
            new = to_samples(stream, channel, rows[:, slot], starts, self._last.get(channel))
            samples[channel] = np.append(kept, new)
            if len(new):
                self._last[channel] = int(new[-1])
        origins = np.append(self._next, starts)
        firsts = window_starts(stream, origins, len(rows))
        following = firsts[-1] + stream.hop if len(firsts) and firsts[-1] >= origins[-1] else origins[-1]
        self._next = int(following) - len(rows)
        self._kept = {channel: own[behind + following :] for channel, own in samples.items()}
        return np.ascontiguousarray(self._measure(samples, firsts + behind)), firsts + stream.window - 1
