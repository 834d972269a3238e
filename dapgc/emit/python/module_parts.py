"""What the Python and NumPy modules share: how they read values, and their self-tests."""

import keyword
import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dapgc.emit.known import KnownAnswer, slots_read
from dapgc.errors import DapgcError
from dapgc.lowering.plan import Plan
from dapgc.lowering.probability import CERTAIN, probability_parts
from dapgc.model.interpreter import to_integer, trace
from dapgc.model.schema import MAX_INTEGER, MISSING, UNSEEN, Kind, Schema, Slot, to_float32
from dapgc.table.spelling import MISSING_MARKS, MISSING_NUMBER_MARKS, PLAIN_NUMBER

if TYPE_CHECKING:
    from numpy.typing import NDArray


def is_numbered(slot: Slot) -> bool:
    """Whether a number given for this category column is the category itself, and not its index."""
    if not slot.categories or not all(map(PLAIN_NUMBER.fullmatch, slot.categories)):
        return False
    return len(set(map(float, slot.categories))) == len(slot.categories)


def script_rows(schema: Schema, rows: "NDArray") -> "NDArray":
    """Raw rows, which hold category indices, as the same rows for the Python and NumPy modules."""
    converted = rows.astype("float64")
    for index, slot in enumerate(schema.slots):
        if is_numbered(slot):
            values = {MISSING: math.nan, UNSEEN: math.inf, **dict(enumerate(map(float, slot.categories)))}
            converted[:, index] = [values[to_integer(slot, raw)] for raw in converted[:, index].tolist()]
    return converted


def module_file(name: str) -> str:
    if keyword.iskeyword(name) or name in sys.stdlib_module_names or name == "numpy":
        raise DapgcError(f"Python already has the name {name}: choose another --name")
    return f"{name}.py"


def script_values(plan: Plan, traced: bool, answers: Sequence[KnownAnswer]) -> dict[str, Any]:
    model = plan.model
    slots = model.schema.slots

    def spelled(slot: Slot, raw: float) -> object:
        value, integer = to_float32(raw), to_integer(slot, raw)
        if integer == MISSING:
            return None
        if slot.kind is Kind.CATEGORY:
            return "\0unseen" if integer == UNSEEN else slot.categories[integer]
        return value if math.isfinite(value) else str(value)

    known = []
    for row, label in answers:
        path = trace(plan.graph, model.features, model.schema, row)
        known.append(({i: spelled(slots[i], float(row[i])) for i in slots_read(plan, path)}, label))
    return {
        "model": model,
        "graph": plan.graph,
        "nodes": plan.nodes,
        "leaves": plan.leaves,
        "used": plan.used_slots,
        "categories": {
            i: (slots[i].categories, is_numbered(slots[i]))
            for i in plan.used_slots
            if slots[i].kind is Kind.CATEGORY
        },
        "parts": [probability_parts(leaf) for leaf in plan.leaves],
        "traced": traced,
        "known": known,
        "missing_marks": tuple(sorted(MISSING_MARKS)),
        "missing_number_marks": tuple(sorted(MISSING_NUMBER_MARKS - MISSING_MARKS)),
        "CERTAIN": CERTAIN,
        "MISSING": MISSING,
        "UNSEEN": UNSEEN,
        "MAX_INTEGER": MAX_INTEGER,
    }
