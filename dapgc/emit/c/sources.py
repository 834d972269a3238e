"""The C header and source: what the speed and size forms have in common."""

import struct
from collections.abc import Sequence
from typing import Any

from dapgc.emit.c.c_printers import CFeatures
from dapgc.emit.c.grading_tables import grading_tables
from dapgc.emit.c.interface import IntegerRange, check_int_type, integer_range, interface
from dapgc.emit.c.pieces import in_pieces
from dapgc.emit.c.size_form import size_form
from dapgc.emit.c.speed_form import speed_form
from dapgc.emit.c.system_headers import SYSTEM_HEADERS
from dapgc.emit.c.tuned_features import TUNED_KINDS
from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.templates import fill_in
from dapgc.errors import DapgcError
from dapgc.lowering.input_table import fits_table
from dapgc.lowering.layout import lay_out
from dapgc.lowering.plan import Plan
from dapgc.lowering.probability import probability_parts
from dapgc.model.interpreter import to_integer, trace, trace_integers
from dapgc.model.ops import Op
from dapgc.model.schema import EXACT_IN_FLOAT, MISSING, Kind, to_float32


def render_c(
    plan: Plan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    name, model, labels = options.name, plan.model, plan.model.schema.labels
    if name.lower() in SYSTEM_HEADERS:
        raise DapgcError(f"{name}.h would hide a system header of that name: choose another --name")
    check_int_type(plan, options.int_type)
    features = {index: value.feature for index, value in plan.values.items()}
    # The speed form can print features that the table has no record for, and then states no size.
    as_table = options.optimize != "speed" and options.coded < len(plan.vertices)
    has_table = as_table or all(map(fits_table, features.values()))
    layout = lay_out(plan.decisions, model.features, plan.bidding) if plan.vertices and has_table else None
    scalings = [feature.scaling for feature in features.values() if feature.scaling]
    integers = integer_range(model, options.int_type)
    label_bytes = 1 + max(len(label.encode()) for label in labels)
    known = [_known_bytes(plan, integers, *answer) for answer in answers]
    values: dict[str, Any] = {
        "p": name,
        "P": name.upper(),
        "options": options,
        "input_types": {"_int": f"{name}_int", "_float": "float"},
        "traced": traced,
        "bytes": layout.size if layout else 0 if has_table else None,
        "defined": {index: each for index, each in features.items() if type(each) not in TUNED_KINDS},
        "primitives": CFeatures(name),
        "describe": lambda i: features[i].describe(*(model.schema.slots[s].name for s in features[i].slots)),
        "has_categories": False,
        "integers": integers,
        "multiplies": any(step.op is Op.MUL for node in plan.graph.nodes for step in node.program),
        "rounds": any(max(-scaling.low, scaling.high) > EXACT_IN_FLOAT for scaling in scalings),
        "labels": in_pieces(labels, label_bytes),
        "label_bytes": label_bytes,
        # The first rows are the most telling.
        "known": in_pieces(known, max(map(len, known)))[0] if known else [],
    }
    if plan.graph.graded:
        values |= grading_tables(plan)
    else:
        values["parts"] = in_pieces([probability_parts(leaf) for leaf in plan.leaves], 2 * len(labels))
    if not plan.vertices:
        values["form"] = "c/constant.j2"
    elif layout and as_table:
        values |= size_form(plan, layout, name)
    else:
        values |= speed_form(plan, name, integers.missing is not None)
    return {
        f"{name}.h": fill_in("c/header.j2", plan, **values, **interface(plan)),
        f"{name}.c": fill_in("c/source.j2", plan, **values),
    }


def _known_bytes(plan: Plan, integers: IntegerRange, row: Sequence[float], label: int) -> bytes:
    """The classes of the row as floats and as integers, a count, and so many (slot, float, integer)."""
    model, graph = plan.model, plan.graph
    lowest, highest, missing, unseen = integers
    exact, held = [MISSING] * len(row), [missing or 0] * len(row)
    for index in plan.used_slots:
        slot = model.schema.slots[index]
        integer = to_integer(slot, float(row[index]))
        if integer != MISSING or missing is None:
            is_unseen = slot.kind is Kind.CATEGORY and integer < 0
            exact[index] = held[index] = unseen if is_unseen else min(max(integer, lowest), highest)
    as_integers = trace_integers(graph, model.features, exact.__getitem__)
    slots = plan.slots_read(trace(graph, model.features, model.schema, row), as_integers)
    cells = (struct.pack("<HfI", slot, to_float32(row[slot]), held[slot] % 2**32) for slot in slots)
    return struct.pack("<3H", label, as_integers.leaf.label, len(slots)) + b"".join(cells)
