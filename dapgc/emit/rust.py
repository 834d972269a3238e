"""One Rust file, which is a module or a crate of its own. Its walk can be watched, so none is traced."""

import struct
from collections.abc import Sequence
from typing import Any

from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.interface import checked_range, interface
from dapgc.emit.measure_steps import StepSpellings, routines_called, stream_values
from dapgc.emit.plan_tables import known_rows
from dapgc.emit.printers import Python
from dapgc.emit.routines import RoutineSpellings, translate
from dapgc.emit.templates import fill_in
from dapgc.emit.vertex_functions import CalledFeatures, vertex_values
from dapgc.lowering.measure_table import StreamPlan
from dapgc.lowering.plan import Plan
from dapgc.model.schema import Kind

_CHOICE = "if {} {{ {} }} else {{ {} }}"
_FEATURES = CalledFeatures("{} == {}", _CHOICE)
_STEPS = StepSpellings(
    "let x = &series[{channel}];", "let x = &halved::<{count}>(x);", "let centre = {};",
    "results[{index}] = {} as i16;", "&series[{channel}]",
)  # fmt: skip
_ROUTINES = RoutineSpellings(
    types={"Series": "&[u16]", "Output": "&mut [u16]", **dict.fromkeys(["Sample", "Short", "int"], "i32")},
    primitives={
        **{"abs": "i32::abs({})", "larger": "i32::max({}, {})", "smaller": "i32::min({}, {})"},
        **{"less": "i32::from({} < {})", "divide": "i32::div_euclid({}, {})"},
    },
    function="fn {name}({parameters}) -> {type} {{",
    procedure="fn {name}({parameters}) {{",
    variable="{name}: {type}",
    declare=("let {} = {};", "let mut {} = {};"),
    returns="{}",
    place="{name}[{operand} as usize]",
    element="i32::from({})",
    store="{} = ({}) as u16;",
    constant="{NAME}[{index} as usize]",
    loop=("for {name} in {start}..{stop} {{", "}}"),
    idle_counter="_",
)


class _Rust(Python):
    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return _CHOICE.format(condition, if_true, if_false)


def render_rust(
    plan: Plan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer], **of_stream: Any
) -> dict[str, str]:
    model = of_stream.get("model", plan.model)
    readers = of_stream["stream"].channels if of_stream else [each.feature for each in plan.values.values()]
    constants, slots = interface(model.input_schema, model.used_inputs), model.input_schema.slots

    def read(slot: int) -> str:
        how = "category()" if slots[slot].kind is Kind.CATEGORY else f"number({slots[slot].exponent or 0})"
        return f"x[{constants['slots'][slot][0]}].{how}"

    def operand(slot: int) -> str:
        return f"i32::from(x[{slot}])" if of_stream else read(slot)

    text = fill_in(
        "rust/module.j2",
        plan,
        **vertex_values(plan, _Rust(), _FEATURES, operand, "code_{}", "c[{}]"),
        **(constants | of_stream),
        read=read,
        integers=checked_range(model, readers, options.int_type),
        int_type=options.int_type.replace("uint", "u").replace("int", "i"),
        known=known_rows(plan, answers),
        text=_text,
        bits=lambda value: hex(
            *struct.unpack("I", struct.pack("f", float("nan") if value is None else value))
        ),
    )
    return {f"{options.name}.rs": text}


def render_rust_stream(
    plan: StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    values = stream_values(plan, answers, _STEPS, _FEATURES)
    return render_rust(
        plan.inner, options, traced, (), **values, routines=translate(routines_called(plan), _ROUTINES)
    )


def _text(text: str) -> str:
    escaped = ("\\" * (c in '"\\') + c if " " <= c <= "~" else f"\\u{{{ord(c):x}}}" for c in text)
    return f'"{"".join(escaped)}"'
