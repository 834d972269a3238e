"""An ECMAScript module and its type declarations. Its walk can be watched, so none is traced."""

import json
from collections.abc import Sequence
from typing import Any

from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.measure_steps import StepSpellings, routines_called, stream_values
from dapgc.emit.plan_tables import known_rows_as_given
from dapgc.emit.printers import Python
from dapgc.emit.routines import RoutineSpellings, translate
from dapgc.emit.templates import fill_in
from dapgc.emit.vertex_functions import CalledFeatures, vertex_values
from dapgc.lowering.measure_table import StreamPlan
from dapgc.lowering.plan import Plan
from dapgc.runtime import values

_CHOICE = "{} ? {} : {}"
_FEATURES = CalledFeatures("{} === {}", _CHOICE)
_STEPS = StepSpellings(
    "x.set(series[{channel}]);", "halve(x, {count}, x);", "centre = {};", "results[{index}] = {};"
)
_ROUTINES = RoutineSpellings(
    types={},
    primitives={
        **{"abs": "Math.abs({})", "larger": "Math.max({}, {})", "smaller": "Math.min({}, {})"},
        **{"less": "Number({} < {})", "divide": "Math.floor({} / ({}))"},
    },
    function="function {name}({parameters}) {{",
    variable="{name}",
    declare=("const {} = {};", "let {} = {};"),
    loop=("for (let {name} = {start}; {name} < {stop}; {name}++) {{", "}}"),
)


class _JavaScript(Python):
    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return _CHOICE.format(condition, if_true, if_false)


def render_javascript(
    plan: Plan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer], **of_stream: Any
) -> dict[str, str]:
    model = of_stream.get("model", plan.model)
    slots = model.input_schema.slots
    given = vertex_values(plan, _JavaScript(), _FEATURES, "x[{}]".format, "code{}", "c[{}]") | of_stream
    given |= {
        "labels": list(map(_label, model.schema.label_values)),
        "used": {slot: slots[slot] for slot in model.used_inputs},
        "scales": [1 / slots[slot].unit for slot in model.used_inputs],
        "known": known_rows_as_given(plan, answers),
        "values": values,
        "js": json.dumps,
    }
    return {
        f"{options.name}.mjs": fill_in("javascript/module.j2", plan, **given),
        f"{options.name}.d.mts": fill_in("javascript/types.j2", plan, **given),
    }


def render_javascript_stream(
    plan: StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    given = stream_values(plan, answers, _STEPS, _FEATURES)
    routines = translate(routines_called(plan), _ROUTINES)
    return render_javascript(plan.inner, options, traced, (), **given, routines=routines)


def _label(label: object) -> str:
    """An integer that a Number would round is a BigInt."""
    return json.dumps(label) + "n" * (isinstance(label, int) and abs(label) >= 2**53)
