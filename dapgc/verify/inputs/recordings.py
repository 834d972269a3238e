"""Recordings made from a stream alone: extremes, waves at its bands, ramps, noise and missing values."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dapgc.model.measures import SEGMENT
from dapgc.model.stream import Stream

# A long window gets fewer waves, so that an emulator stays quick.
_WAVE_SAMPLES = 2**13
_ODD = [np.nan, np.inf, -np.inf, 3e38, -3e38, 0.0, -0.0, 1e-45, -1e-45]


def generated_log(stream: Stream) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Raw values by (sample, slot), and where each recording starts. Slots that are not read are NaN."""
    recordings = list(_recordings(stream, np.random.default_rng(0)))
    values = np.full((sum(map(len, recordings)), len(stream.slots)), np.nan)
    slots = [channel.slot for channel in stream.channels]
    values[:, slots] = np.concatenate(recordings) * [stream.slots[slot].unit for slot in slots]
    return values, np.cumsum([0, *map(len, recordings[:-1])])


def _recordings(stream: Stream, rng: np.random.Generator) -> Iterator[NDArray]:
    """Each is by (sample, channel), in the slots' units."""
    window, hop, count = stream.window, stream.hop, len(stream.channels)
    low, high = np.array([(each.low, each.high) for each in stream.channels], float).reshape(-1, 2).T
    least, most = np.array([each.domain for each in stream.channels], float).reshape(-1, 2).T
    least, most = least.clip(low, high), most.clip(low, high)
    time = np.arange(window)[:, None]

    def spanning(shares: NDArray) -> NDArray:
        return np.rint(low + shares * (high - low))

    def noise(length: int, share: float = 1) -> NDArray:
        middle = rng.uniform(least, most)
        return middle + share * (rng.uniform(least, most, (length, count)) - middle)

    yield from (noise(window + 2 * hop + 1, share) for share in (1, 0.1, 0.001))
    yield from (np.tile(ends, (window, 1)) for ends in (low, high, low - 1, high + 1))
    yield from (spanning(shares) for shares in (time % 2, time / window, 1 - time / window))
    yield from (
        spanning((time == at) ^ (np.arange(count) % 2 == side)) for at in (0, window - 1) for side in (0, 1)
    )
    # Resets in the middle of a window, and just short of its end.
    yield from (noise(length) for length in (1, window - 1, window + hop - 1))
    yield rng.choice([-1, -0.5, 0, 0.5, 1], (window + hop, count)) + spanning(
        rng.integers(2, size=(window + hop, 1))
    )
    yield spanning(rng.uniform(-1, 2, (window + hop, count)))
    yield np.where(
        rng.random((window + hop, count)) < 0.5, rng.choice(_ODD, (window + hop, count)), noise(window + hop)
    )
    for start, stop in (
        (0, window // 2),
        (0, window + hop),
        (window - 1, window + hop + 1),
        (hop, hop + window),
    ):
        gapped = noise(window + 2 * hop)
        gapped[start:stop] = np.nan
        yield gapped
    pitches = sorted({m.number / (SEGMENT << m.scale) for m in stream.measures if m.kind == "band"})
    for pitch in rng.permutation(pitches)[: max(2, _WAVE_SAMPLES // (2 * window))]:
        wave = np.cos(2 * np.pi * (pitch * time + rng.random(count)))
        yield spanning(wave > 0)
        yield (least + most) / 2 + wave * (most - least) * rng.uniform(0, 0.5, count)
