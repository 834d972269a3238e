"""The words for a stream's model: its windows, and what its measures mean."""

import re
from collections.abc import Iterable

from dapgc.model import Model
from dapgc.model.measures import KINDS, PARTS, SEGMENT, Measure
from dapgc.model.stream import Stream
from dapgc.views.text import WIDTH, column_name, wrapped

_MEANINGS = {
    "level": "the mean",
    "highest": "the highest sample",
    "lowest": "the lowest sample",
    "peak": "how far the highest sample lies above the mean",
    "trough": "how far the lowest sample lies below the mean",
    "spread": "the mean distance from the mean",
    "time_above": "the samples above the mean",
    "crossings": "the times that the mean is crossed",
    "change": "the mean step from one sample to the next",
    "rises": "the steps that go up",
    "bend": "the mean change from one step to the next",
    "part": f"how far the mean of that part, of {PARTS} in time order, lies above that of the whole",
    "agreement": "the samples in which both channels are on the same side of their means",
    "lag": "the samples in which the first channel rises while the second is high, or falls while it is low",
    "band": "the amplitude of the waves near one frequency",
}
_UNITS = {
    "value": "in the channel's unit",
    "difference": "in the channel's unit",
    "logarithm": "as log2 of the channel's unit",
    "count": "as a count",
}
# By a word in a clock's name. The serial monitor's clock is text, which is read in seconds.
_TICKS_A_SECOND = {
    "s|secs?|seconds?|monitor": 1,
    "ms|msecs?|millis(econds?)?": 1e3,
    "[uµμ]s|usecs?|micros(econds?)?": 1e6,
    "ns|nanos(econds?)?": 1e9,
}


def row_noun(model: Model) -> str:
    """What the model gives an answer for."""
    return "window" if model.stream else "row"


def column_noun(model: Model) -> str:
    """What its graph reads."""
    return "measure" if model.stream else "column"


def _samples_a_second(stream: Stream) -> float | None:
    """Known if the clock's name gives its unit."""
    clock, step = stream.breaks.clock or "", stream.breaks.step
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", clock).lower())
    for pattern, ticks in _TICKS_A_SECOND.items():
        if step > 0 and any(re.fullmatch(pattern, word) for word in words):
            return ticks / step
    return None


def _frequency(stream: Stream, measure: Measure) -> tuple[float, str]:
    cycles, step = measure.number / (SEGMENT << measure.scale), stream.breaks.step
    if rate := _samples_a_second(stream):
        return cycles * rate, "Hz"
    if stream.breaks.clock and step > 0 and abs(step - 1) > 0.1:
        return cycles / step, f"cycles a unit of {column_name(stream.breaks.clock)}"
    return cycles, "cycles a sample"


def window_text(stream: Stream) -> str:
    rate = _samples_a_second(stream)
    time = f" ({stream.window / rate:.3g} s at {rate:.4g} Hz)" if rate else ""
    return f"A window is {stream.window:,} samples{time}, and one starts every {stream.hop:,}."


def meaning(stream: Stream, measure: Measure) -> str:
    text = _MEANINGS[measure.kind]
    if measure.kind == "band":
        text = text.replace("one frequency", "{:.4g} {}".format(*_frequency(stream, measure)))
    averaged = f", after averaging each {1 << measure.scale} samples" * (measure.scale > 0)
    return f"{text}{averaged}, {_UNITS[KINDS[measure.kind].unit]}"


def legend(model: Model, slots: Iterable[int] | None = None) -> list[str]:
    """Sentences on the measures in these slots, or on all that are used. A table's model has none."""
    if not (stream := model.stream):
        return []
    measures = [stream.measures[slot] for slot in (model.used_slots if slots is None else slots)]
    kinds = [kind for kind in KINDS if any(each.kind == kind for each in measures)]
    lines = [f"{kind.replace('_', ' ')}: {_MEANINGS[kind]}, {_UNITS[KINDS[kind].unit]}." for kind in kinds]
    bands = {Measure("band", 0, each.scale, each.number) for each in measures if each.kind == "band"}
    if found := sorted((*_frequency(stream, b), b.describe([""]).replace(" of ", "")) for b in bands):
        lines.append(f"In {found[0][1]}, " + ", ".join(f"{name} is {at:.4g}" for at, _, name in found) + ".")
    if scale := min((each.scale for each in measures if each.scale), default=0):
        lines.append(f"by {1 << scale}s: each {1 << scale} samples are first averaged into one, and so on.")
    if any(KINDS[kind].unit == "logarithm" for kind in kinds):
        lines.append("In log2, one more is twice as large: 0 is 1 unit, and 3 is 8.")
    return [window_text(stream), *lines]


def legend_lines(sentences: list[str], width: int = WIDTH) -> list[str]:
    """The first sentence as a heading over the others."""
    starts = ["", *["  "] * len(sentences)]
    return [
        line
        for start, sentence in zip(starts, sentences, strict=False)
        for line in wrapped(sentence.split(), width, start, "    ")
    ]
