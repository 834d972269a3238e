"""Invented sensor logs, random models of streams, and their windows measured a sample at a time."""

import numpy as np
import polars as pl
from dapgc.runtime import signals

from dapgc import api
from dapgc.model.interpreter import to_integer
from dapgc.model.measures import parameters
from dapgc.model.schema import MISSING
from dapgc.table import ReadOptions

# Waves in a sample. The classes are alike in every single sample's distribution.
PITCHES = {"slow": 0.04, "brisk": 0.16, "fast": 0.34}


def log(recordings=8, length=300, seed=0, subjects=0):
    """`wave` carries the class's pitch. `hiss` and `drift` are noise, with an offset for each recording."""
    rng, parts = np.random.default_rng(seed), []
    for number in range(recordings * len(PITCHES)):
        label, pitch = list(PITCHES.items())[number % len(PITCHES)]
        phases = 2 * np.pi * (pitch * np.arange(length) + rng.random())
        columns = {
            "recording": number,
            "wave": np.rint(rng.uniform(100, 900) * np.sin(phases) + rng.normal(0, 60, length)),
            "hiss": rng.normal(0, 0.3, length).round(3),
            "drift": np.rint(rng.normal(0, 500) + rng.normal(0, 9, length).cumsum()),
            "class": label,
        }
        parts.append(
            pl.DataFrame(({"subject": number // len(PITCHES) % subjects} if subjects else {}) | columns)
        )
    return pl.concat(parts)


def read_log(frame, **options):
    return api.read(frame, "class", options=ReadOptions(stream=True, **options))


def slow_measures(stream, rows, starts):
    """The raw values of each window's measures and its last row, in Python integers."""
    windows, held = [], []
    for at, row in enumerate(rows.tolist()):
        if at in starts:
            held = []
        before = held[-1] if held else [channel.rest for channel in stream.channels]
        held.append(
            [
                _sample(stream, channel, row, last)
                for channel, last in zip(stream.channels, before, strict=True)
            ]
        )
        if len(held) >= stream.window and (len(held) - stream.window) % stream.hop == 0:
            series = list(zip(*held[-stream.window :], strict=True))
            windows.append(([_measure(stream, each, series) for each in stream.measures], at))
    return windows


def _sample(stream, channel, row, last):
    integer = to_integer(stream.slots[channel.slot], row[channel.slot])
    within = min(max(integer, channel.low), channel.high) - channel.low
    return last if integer == MISSING else int(within * 2.0**channel.gain)


def _measure(stream, measure, series):
    x = series[measure.channel]
    for _ in range(measure.scale):
        x = [(a + b) // 2 for a, b in zip(x[::2], x[1::2], strict=False)]
    given = {"x": x, "count": len(x), "centre": sum(x) // len(x), "number": measure.number}
    given["y"] = series[measure.channels[-1]]
    offset, exponent = stream.unit(measure)
    return (
        getattr(signals, measure.kind)(*map(given.get, parameters(measure.kind))) + offset
    ) * 2.0**exponent
