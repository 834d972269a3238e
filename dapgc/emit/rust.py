"""One Rust file, which is a module or a crate of its own. Its walk can be watched, so none is traced."""

from collections.abc import Sequence

from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.interface import checked_range, interface
from dapgc.emit.measure_steps import StepSpellings
from dapgc.emit.plan_tables import known_rows
from dapgc.emit.routines import RoutineSpellings
from dapgc.emit.templates import fill_in
from dapgc.emit.vertex_functions import Language, function_values
from dapgc.lowering.measure_table import StreamPlan
from dapgc.lowering.plan import Plan
from dapgc.model.schema import Kind

_INTEGERS = dict.fromkeys(["Sample", "Short", "int"], "i32")
_RUST = Language(
    RoutineSpellings(
        types={"Series": "&[u16]", "Output": "&mut [u16]", "Scores": "&mut [i32]", **_INTEGERS},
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
        store="{} = ({}) as _;",
        constant="i32::from({NAME}[{index} as usize])",
        loop=("for {name} in {start}..{stop} {{", "}}"),
        idle_counter="_",
    ),
    StepSpellings(
        "let x = &series[{}];",
        "let x = &halved::<{}>(x);",
        "let centre = {};",
        "results[{index}] = {} as i16;",
        "&series[{}]",
    ),
    equal="{} == {}",
    choice="if {} {{ {} }} else {{ {} }}",
    vertex="fn {name}<T: Input>(x: &Row<T>, c: &Codes, watch: &mut impl Watch) -> i32 {{",
    leaf="fn leaf<T: Input>(x: &Row<T>, watch: &mut impl Watch) -> i32 {",
    table="static {name}: [i{bits}; {count}] = [\n{items}\n];",
    borrow="&{}",
    measure="x[{}].whole()",
)


def render_rust(
    whole: Plan | StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    slots, constants = (
        whole.model.input_schema.slots,
        interface(whole.model.input_schema, whole.model.used_inputs),
    )

    def read(slot: int) -> str:
        how = "whole()" if slots[slot].kind is Kind.CATEGORY else f"number({slots[slot].exponent or 0})"
        return f"x[{constants['slots'][slot][0]}].{how}"

    plan, values = function_values(_RUST, whole, read, answers)
    values["integers"] = checked_range(whole, options.int_type)
    values["known"] = known_rows(plan, answers) if plan is whole else []
    return {
        f"{options.name}.rs": fill_in(
            "rust/module.j2", plan, **values, **constants, options=options, text=_text
        )
    }


def _text(text: str) -> str:
    escaped = ("\\" * (c in '"\\') + c if " " <= c <= "~" else f"\\u{{{ord(c):x}}}" for c in text)
    return f'"{"".join(escaped)}"'
