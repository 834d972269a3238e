"""The C header and source. Each vertex is code or part of a table, and the forms differ only in which."""

import struct
from collections.abc import Sequence
from typing import Any

from dapgc.emit.c.c_printers import CFeatures
from dapgc.emit.c.grading_tables import grading_tables, leaf_tables
from dapgc.emit.c.pieces import in_pieces
from dapgc.emit.c.pruning import settled, used_helpers
from dapgc.emit.c.size_form import size_form
from dapgc.emit.c.speed_choices import SpeedChoices
from dapgc.emit.c.speed_form import speed_form
from dapgc.emit.c.system_headers import SYSTEM_HEADERS
from dapgc.emit.c.tuned_features import TUNED_KINDS
from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.interface import IntegerRange, checked_range, interface
from dapgc.emit.templates import fill_in
from dapgc.errors import DapgcError
from dapgc.lowering.input_table import fits_table
from dapgc.lowering.layout import size_in_bytes
from dapgc.lowering.plan import Plan
from dapgc.lowering.vertex_order import by_time_saved
from dapgc.model import Model
from dapgc.model.interpreter import to_integer, trace, trace_integers
from dapgc.model.schema import MISSING, Kind, to_float32


def render_c(
    plan: Plan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    name, model = options.name, plan.model
    integers = checked_range(plan, options.int_type)
    values = file_values(name, model) | classifier_values(plan, options, integers, traced)
    known = [_known_bytes(plan, integers, *answer) for answer in answers]
    # Code can print features that the table has no record for, and then no size is stated.
    has_size = all(fits_table(value.feature) for value in plan.values.values())
    values |= {
        "bytes": size_in_bytes(model.graph, model.features) if has_size else None,
        # The first rows are the most telling.
        "known": in_pieces(known, max(map(len, known)))[0] if known else [],
    }
    return {
        f"{name}.h": fill_in("c/header.j2", plan, **values, **interface(model.schema, plan.used_slots)),
        f"{name}.c": source_file(plan, "c/source.j2", values),
    }


def file_values(name: str, model: Model) -> dict[str, Any]:
    """What c/labels.j2 needs."""
    if name.lower() in SYSTEM_HEADERS:
        raise DapgcError(f"{name}.h would hide a system header of that name: choose another --name")
    label_bytes = 1 + max(len(label.encode()) for label in model.schema.labels)
    return {"prefix": name, "labels": in_pieces(model.schema.labels, label_bytes), "label_bytes": label_bytes}


def classifier_values(
    plan: Plan, options: EmitOptions, integers: IntegerRange, traced: bool, floats: bool = True
) -> dict[str, Any]:
    """What c/classifier.j2 needs to print the integer entry points. With `floats`, the walk takes those."""
    ranked = by_time_saved(plan)
    count = len(ranked) if options.optimize == "speed" else options.coded
    coded, tabled = set(ranked[:count]), sorted(ranked[count:])
    choices = SpeedChoices(plan, coded, options) if coded else None
    features = {index: value.feature for index, value in plan.values.items()}
    may_be_avr = options.chip in (None, "avr")
    return {
        "prefix": options.name,
        "p": options.name,
        "P": options.name.upper(),
        "options": options,
        "traced": traced,
        "floats": floats,
        "may_be_avr": may_be_avr,
        "flash": f" {options.name.upper()}_FLASH" if may_be_avr else "",
        "code_type": f"{options.name}_code" if choices and choices.tables else "uint8_t",
        "integers": integers,
        "defined": {index: each for index, each in features.items() if type(each) not in TUNED_KINDS},
        "primitives": CFeatures(options.name),
        **(grading_tables(plan) if plan.graph.graded else leaf_tables(plan)),
        **(speed_form(choices, options) if choices else {"choices": None}),
        **(size_form(plan, tabled, choices, options.name) if tabled else {"layout": None}),
    }


def source_file(plan: Plan, template: str, values: dict[str, Any]) -> str:
    """A template that includes c/classifier.j2, after the helpers that it needs, for its chip alone."""
    chip, prefix = values["options"].chip, values["P"]
    known = {}
    if chip:
        known = {
            "defined(__GNUC__)": True,
            f"{prefix}_HOST": False,
            f"{prefix}_CHIP": True,
            f"{prefix}_THUMB1": chip == "cortex-m0",
            f"{prefix}_PAIRS": chip != "avr",
            f"{prefix}_NARROW": chip == "avr",
        }
    if not values["may_be_avr"]:
        known["defined(__AVR__)"] = False
    helpers, rest = (settled(fill_in(each, plan, **values), known) for each in ("c/helpers.j2", template))
    return fill_in("c/preamble.j2", plan, **values) + used_helpers(helpers, rest) + rest.lstrip()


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
