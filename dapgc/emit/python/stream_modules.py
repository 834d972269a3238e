"""The Python and NumPy modules of a stream: the usual one for its graph, then the taking of samples."""

import re
from collections.abc import Sequence
from typing import Any

from dapgc.emit import known_signal as signals
from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.python.excerpts import excerpt
from dapgc.emit.python.feature_printers import PythonFeatures
from dapgc.emit.python.numpy_module import render_numpy
from dapgc.emit.python.plain_module import render_python
from dapgc.lowering.measure_table import StreamPlan
from dapgc.model.measures import parameters
from dapgc.model.schema import MAX_INTEGER

_ANNOTATION = re.compile(r"(:| ->) (Series|Output|Sample|Short)\b")
_MATH: Any = PythonFeatures()


def render_python_stream(
    plan: StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    return render_python(plan.inner, options, traced, (), **_stream_values(plan, answers))


def render_numpy_stream(
    plan: StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    return render_numpy(plan.inner, options, traced, (), **_stream_values(plan, answers))


def _stream_values(plan: StreamPlan, answers: Sequence[KnownAnswer]) -> dict[str, Any]:
    stream, kinds = plan.stream, plan.kinds
    values = {
        "model": plan.model,
        "stream": stream,
        "routines": _ANNOTATION.sub("", _routines(plan)),
        "steps": _steps(plan) if kinds else [],
        "conversions": [channel.sample(_MATH, "x") for channel in stream.channels],
        "known_rows": [(tuple(map(int, row)), label) for row, label in answers],
    }
    if answers:
        signal = signals.known_signal(plan, -MAX_INTEGER, MAX_INTEGER, True)
        choices = {
            channel.slot: [each and signals.raw_value(each, stream.slots[channel.slot].unit) for each in own]
            for channel, own in zip(stream.channels, signal.integers, strict=True)
        }
        values |= {"signals": signals, "signal": signal, "choices": choices}
    return values


def _routines(plan: StreamPlan) -> str:
    halves = any(measure.scale for measure in plan.stream.measures)
    centres = any("centre" in parameters(kind) for kind in plan.kinds)
    text = excerpt("signals.py", *plan.kinds, *["halve"] * halves, *["mean"] * centres)[1]
    return re.sub(r"\n{4,}", "\n\n\n", re.sub(r"(?m)^\w+ = Any\n", "", text)).strip()


def _steps(plan: StreamPlan) -> list[str]:
    """Statements that append each measure of `series` to `results`."""
    lines, channel, scale, has_centre = [], -1, 0, False
    for measure in plan.stream.measures:
        if measure.channel != channel:
            channel, scale, has_centre = measure.channel, 0, False
            lines.append(f"x = series[{channel}][:]")
        while scale < measure.scale:
            scale, has_centre = scale + 1, False
            lines.append(f"halve(x, {plan.stream.window >> scale}, x)")
        count, names = plan.stream.window >> scale, parameters(measure.kind)
        if "centre" in names and not has_centre:
            has_centre = True
            lines.append(f"centre = mean(x, 0, {count})")
        given = {"count": str(count), "number": str(measure.number), "y": f"series[{measure.number}]"}
        lines.append(f"results.append({measure.kind}({', '.join(given.get(name, name) for name in names)}))")
    return lines
