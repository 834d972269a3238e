"""What a stream's template needs, in a language that measures a window by a call for each measure."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dapgc.emit.emit_options import KnownAnswer
from dapgc.lowering.measure_table import StreamPlan
from dapgc.model.measures import parameters
from dapgc.model.schema import MAX_INTEGER


class StepSpellings(NamedTuple):
    """Formats that set `x` to the nth channel and to so many halves of it, set `centre`, and keep a result.

    `series` is the nth channel's samples as an argument.
    """

    take: str
    halve: str
    centre: str
    keep: str
    series: str = "series[{}]"


def routines_called(plan: StreamPlan) -> list[str]:
    halves = any(measure.scale for measure in plan.stream.measures)
    centres = any("centre" in parameters(kind) for kind in plan.kinds)
    return [*plan.kinds, *["halve"] * halves, *["mean"] * centres]


def stream_values(
    plan: StreamPlan, answers: Sequence[KnownAnswer], steps: StepSpellings, math: Any
) -> dict[str, Any]:
    """`math` spells a feature's primitives. In `choices`, the self-test's values by slot, None is missing."""
    stream = plan.stream
    values = {
        "model": plan.model,
        "stream": stream,
        "steps": _steps(plan, steps),
        "conversions": [channel.sample(math, "x") for channel in stream.channels],
        "known_rows": [(tuple(map(int, row)), label) for row, label in answers],
    }
    if answers:
        # It loads NumPy, which nothing else here needs.
        from dapgc.emit import known_signal as signals

        signal = signals.known_signal(plan, -MAX_INTEGER, MAX_INTEGER, True)
        choices = {
            channel.slot: [
                None if each is None else signals.raw_value(each, stream.slots[channel.slot].unit)
                for each in own
            ]
            for channel, own in zip(stream.channels, signal.integers, strict=True)
        }
        values |= {"signals": signals, "signal": signal, "choices": choices}
    return values


def _steps(plan: StreamPlan, say: StepSpellings) -> list[str]:
    lines, channel, scale, has_centre = [], -1, 0, False
    for index, measure in enumerate(plan.stream.measures):
        if measure.channel != channel:
            channel, scale, has_centre = measure.channel, 0, False
            lines.append(say.take.format(channel))
        while scale < measure.scale:
            scale, has_centre = scale + 1, False
            lines.append(say.halve.format(plan.stream.window >> scale))
        count, names = plan.stream.window >> scale, parameters(measure.kind)
        if "centre" in names and not has_centre:
            has_centre = True
            lines.append(say.centre.format(f"mean(x, 0, {count})"))
        given = {"count": count, "number": measure.number, "y": say.series.format(measure.number)}
        arguments = ", ".join(str(given.get(name, name)) for name in names)
        lines.append(say.keep.format(f"{measure.kind}({arguments})", index=index))
    return lines
