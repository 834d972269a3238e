"""The Python and NumPy modules of a stream: the usual one for its graph, then the taking of samples."""

from collections.abc import Sequence
from typing import Any

from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.measure_steps import StepSpellings, routines_called, stream_values
from dapgc.emit.python.excerpts import excerpt
from dapgc.emit.python.feature_printers import PythonFeatures
from dapgc.emit.python.numpy_module import render_numpy
from dapgc.emit.python.plain_module import render_python
from dapgc.lowering.measure_table import StreamPlan

_STEPS = StepSpellings("x = series[{}][:]", "halve(x, {}, x)", "centre = {}", "results.append({})")


def render_python_stream(
    plan: StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    return render_python(plan.inner, options, traced, (), **_stream_values(plan, answers))


def render_numpy_stream(
    plan: StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    return render_numpy(plan.inner, options, traced, (), **_stream_values(plan, answers))


def _stream_values(plan: StreamPlan, answers: Sequence[KnownAnswer]) -> dict[str, Any]:
    routines = excerpt("signals.py", *routines_called(plan))[1]
    return stream_values(plan, answers, _STEPS, PythonFeatures()) | {"routines": routines}
