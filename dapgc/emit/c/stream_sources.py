"""The C of a stream: taking samples, measuring a window, and the graph under a prefix of its own."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dapgc.emit.c.pieces import in_pieces
from dapgc.emit.c.sources import classifier_values, file_values, source_file
from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.interface import IntegerRange, checked_range, interface
from dapgc.emit.measure_steps import routines_called
from dapgc.emit.routines import RoutineSpellings, routines_used, translate
from dapgc.emit.templates import fill_in
from dapgc.lowering.measure_table import KIND_BITS, MAX_RESULT, StreamPlan, size_of
from dapgc.model.measures import SEGMENT, parameters
from dapgc.model.schema import UNSEEN
from dapgc.runtime.signals import COSINES

GRAPH_SUFFIX, RESULT_TYPE = "_graph", "int16"

_SPELLINGS = RoutineSpellings(
    types={
        **{"Series": "const uint16_t *", "Output": "uint16_t *", "Sample": "int32_t"},
        **{"Short": "int", "int": "int", "None": "void"},
    },
    primitives={
        "abs": "{p}_magnitude({})",
        **{name: f"{{p}}_{name}({{}}, {{}})" for name in ("larger", "smaller", "less", "divide")},
    },
    function="{P}_APART {type} {p}_{name}({parameters}) {{",
    variable="{type} {name}",
    declare=("{} = {};", "{} = {};"),
    call="{p}_{}({})",
    widen="(int32_t){}",
    narrow="(int){}",
    element="(int){}",
    store="{} = (uint16_t)({});",
    constant="{P}_SIGNED({p}_{name}, {p}_{name} + {index})",
    # At -Os a compiler tests at the top of a loop and indexes afresh, which nearly doubles a short one.
    loop=("int {name} = {start};\ndo {{", "}} while (++{name} < {stop});"),
    walk=("do {{", "}} while ({steps}, {first} != end);"),
    pointer="{} + {}",
)


def render_c_stream(
    plan: StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    (model, stream, inner), name = plan, options.name
    integers = checked_range(plan, options.int_type)
    own = replace(options, name=name + GRAPH_SUFFIX, int_type=RESULT_TYPE)
    results = IntegerRange(-MAX_RESULT, MAX_RESULT, None, UNSEEN)
    graph = classifier_values(inner, own, results, traced, floats=False)
    centred = [kind for kind in plan.kinds if "centre" in parameters(kind)]
    needed = [name for name in routines_called(plan) if name != "level"]
    spellings = _SPELLINGS
    if all(stream.window >> each.scale >= SEGMENT for each in stream.measures if each.kind == "band"):
        spellings = spellings._replace(primitives={**spellings.primitives, "shortness": "0"})
    values = file_values(name, model) | {
        "stream": stream,
        "samples": integers,
        "sample_type": options.int_type,
        "kinds": {kind: parameters(kind) for kind in plan.kinds},
        "first_centred": len(plan.kinds) - len(centred),
        "halved": "halve" in needed,
        "records": list(zip(plan.records, stream.columns(), strict=True)),
        "routines": translate(needed, spellings, own.name),
        "needed": routines_used(needed),
        "cosines": COSINES,
        "KIND_BITS": KIND_BITS,
        **(_self_test(plan, integers, answers) if answers else {"known": []}),
    }
    outer = {"p": name, "P": name.upper(), "options": options, "integers": integers, "model": model}
    constants = interface(model.input_schema, model.used_inputs)
    return {
        f"{name}.h": fill_in(
            "c/header.j2", inner, **(graph | values | outer), bytes=size_of(model), **constants
        ),
        f"{name}.c": source_file(inner, "c/stream.j2", graph | values),
    }


def _self_test(plan: StreamPlan, integers: IntegerRange, answers: Sequence[KnownAnswer]) -> dict[str, Any]:
    from dapgc.emit import known_signal as signals

    stream, missing = plan.stream, integers.missing
    signal = signals.known_signal(plan, integers.lowest, integers.highest, missing is not None)
    choices = [
        struct.pack(
            "<fi", signals.raw_value(each, stream.slots[channel.slot].unit), missing if each is None else each
        )
        for channel, own in zip(stream.channels, signal.integers, strict=True)
        for each in own
    ]
    rows = [struct.pack(f"<H{len(row)}h", label, *map(int, row)) for row, label in answers]
    # The choices take at most half of the largest array, and the first rows are the most telling.
    return {
        "signals": signals,
        "signal": signal,
        "signal_bytes": choices,
        "known": in_pieces(rows, 2 * len(rows[0]))[0],
    }
