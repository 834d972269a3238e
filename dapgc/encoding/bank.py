"""Choosing how each channel is sampled, and the measures that a search may pick from. Labels play no part."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.encoding.codes import to_integers
from dapgc.encoding.profile import profile
from dapgc.encoding.scaling import exponent_for
from dapgc.errors import DapgcError
from dapgc.limits import MAX_CHANNELS
from dapgc.model.arrays import FEATURE_ARRAYS
from dapgc.model.breaks import Breaks
from dapgc.model.measures import FEWEST_SAMPLES, PAIRED, PARTS, SEGMENT, Measure, band_numbers
from dapgc.model.schema import EXACT_IN_FLOAT, Kind, Slot
from dapgc.model.stream import MAX_ORIGIN, MAX_SAMPLE, Channel, Stream
from dapgc.table.types import Table

_PROFILE_ROWS = 50_000
# The range of the samples holds this many spans of the values, but for a few glitches, so later ones fit too.
_HEADROOM, _GLITCHES = 1.5, 0.0005
# A channel is paired with so many of the next ones, or the pairs would outnumber all other measures.
_MOST_PARTNERS = 8


def fit_stream(table: Table, window: int, hop: int) -> Stream:
    slots, channels = list(table.schema.slots), []
    for index, (slot, column) in enumerate(zip(slots, table.columns, strict=True)):
        if slot.kind is Kind.NUMBER and column is not None:
            slots[index], channel = _channel(index, slot, column)
            channels += [channel] if channel else []
    if not channels:
        raise DapgcError("no column is a channel: a window needs numbers that vary from sample to sample")
    if len(channels) > MAX_CHANNELS:
        raise DapgcError(f"{len(channels):,} channels are more than the limit of {MAX_CHANNELS}")
    return Stream(
        tuple(slots),
        window,
        hop,
        tuple(channels),
        tuple(_measures(len(channels), window)),
        table.breaks or Breaks(),
    )


def _channel(index: int, slot: Slot, column: NDArray) -> tuple[Slot, Channel | None]:
    """Whole numbers keep their unit, unless they are too large to be exact in a float32."""
    values = profile(slot.name, column[:: 1 + len(column) // _PROFILE_ROWS])
    if not values.span:
        return replace(slot, exponent=slot.exponent or 0), None
    ends = values.quantiles([_GLITCHES, 1 - _GLITCHES])
    ends = ends if np.ptp(ends) else values.values[[0, -1]]
    span = _HEADROOM * float(np.ptp(ends))
    if slot.exponent is None:
        coarse = exponent_for(np.abs(ends).max() + 2 * span, MAX_ORIGIN // 2)
        slot = replace(
            slot, exponent=max(0 if values.is_whole else exponent_for(span, MAX_SAMPLE // 2), coarse)
        )
    middle, reach = float(ends.mean()) / slot.unit, span / slot.unit
    if abs(middle) + reach >= EXACT_IN_FLOAT:
        raise DapgcError(
            f"the earlier model's unit is too fine for column {slot.name!r}; train without --like"
        )
    gain = math.floor(math.log2(min(MAX_SAMPLE / max(reach, 2), MAX_ORIGIN / 2 / max(abs(middle), 1))))
    gain = min(gain, 0) if reach > MAX_SAMPLE else max(gain, 0)
    finite = column[np.isfinite(column)]
    least, most, median = to_integers(slot, np.array([finite.min(), finite.max(), values.median])).tolist()
    channel = Channel(index, round(middle - MAX_SAMPLE / 2 / 2.0**gain), gain, 0, least, most)
    return slot, replace(channel, rest=int(channel.sample(FEATURE_ARRAYS, np.array([median], np.int32))[0]))


def _measures(channels: int, window: int) -> Iterator[Measure]:
    """A coarser scale sees slower movement, and its passes are shorter."""
    scales = [scale for scale in range(window.bit_length()) if window >> scale >= FEWEST_SAMPLES]
    # The coarsest that has a whole segment.
    coarse = max((scale for scale in scales if window >> scale >= SEGMENT), default=0)
    for channel, scale in product(range(channels), scales[: coarse + 3]):
        count, kinds = window >> scale, ["change", "rises", *["bend"] * (scale <= coarse)]
        if scale in (0, coarse):
            kinds += ["level", "highest", "lowest", "spread", "peak", "trough", "time_above", "crossings"]
        # Averaging blurs the upper half of a scale's bands, and the next scale splits the lowest.
        first, last = 1 if scale == coarse else SEGMENT // 8 + 1, SEGMENT // (4 if scale else 2)
        bands = [number for number in band_numbers(count) if first <= number <= last]
        partners = range(channel + 1, channels)[:_MOST_PARTNERS]
        numbers = {
            "part": range(1, PARTS + 1, max(PARTS // count, 1)) if scale == coarse else (),
            "band": bands if scale <= coarse else (),
            **dict.fromkeys(PAIRED, () if scale else partners),
        }
        yield from (Measure(kind, channel, scale) for kind in kinds)
        yield from (Measure(kind, channel, scale, each) for kind, own in numbers.items() for each in own)
