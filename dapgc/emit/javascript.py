"""An ECMAScript module and its type declarations. Its walk can be watched, so none is traced."""

import json
from collections.abc import Sequence

from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.measure_steps import StepSpellings
from dapgc.emit.plan_tables import known_rows_as_given
from dapgc.emit.routines import RoutineSpellings
from dapgc.emit.templates import fill_in
from dapgc.emit.vertex_functions import Language, function_values
from dapgc.lowering.measure_table import StreamPlan
from dapgc.lowering.plan import Plan
from dapgc.runtime import values as reading

_JAVASCRIPT = Language(
    RoutineSpellings(
        types={},
        primitives={
            **{"abs": "Math.abs({})", "larger": "Math.max({}, {})", "smaller": "Math.min({}, {})"},
            **{"less": "Number({} < {})", "divide": "Math.floor(({}) / ({}))"},
        },
        function="function {name}({parameters}) {{",
        variable="{name}",
        declare=("const {} = {};", "let {} = {};"),
        loop=("for (let {name} = {start}; {name} < {stop}; {name}++) {{", "}}"),
    ),
    StepSpellings("x.set(series[{}]);", "halve(x, {}, x);", "centre = {};", "results[{index}] = {};"),
    equal="{} === {}",
    choice="{} ? {} : {}",
    vertex="function {name}(x, c, watch) {{",
    leaf="function leaf(x, watch) {",
    table="const {name} = new Int{bits}Array([\n{items}\n]);",
)


def render_javascript(
    whole: Plan | StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    model, (plan, values) = whole.model, function_values(_JAVASCRIPT, whole, "x[{}]".format, answers)
    used = {slot: model.input_schema.slots[slot] for slot in model.used_inputs}
    # An integer that a Number would round is a BigInt.
    labels = [
        json.dumps(each) + "n" * (type(each) is int and abs(each) >= 2**53)
        for each in model.schema.label_values
    ]
    values |= {
        "labels": labels,
        "used": used,
        "scales": [1 / slot.unit for slot in used.values()],
        "js": json.dumps,
    }
    values |= {"values": reading, "known": known_rows_as_given(plan, answers) if plan is whole else answers}
    parts = {"mjs": "javascript/module.j2", "d.mts": "javascript/types.j2"}
    return {f"{options.name}.{suffix}": fill_in(part, plan, **values) for suffix, part in parts.items()}
