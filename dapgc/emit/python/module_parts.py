"""What the Python and NumPy modules share: how they read values, and their self-tests."""

import keyword
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dapgc.emit.emit_options import KnownAnswer
from dapgc.emit.plan_tables import UNSEEN_TEXT, known_rows_as_given, probability_tables
from dapgc.emit.python.excerpts import excerpt
from dapgc.errors import DapgcError
from dapgc.lowering.plan import Plan
from dapgc.model.interpreter import to_integer
from dapgc.model.schema import MISSING, UNSEEN, Kind, Schema
from dapgc.runtime.values import PLAIN_NUMBER, Categories
from dapgc.table.spelling import are_words

# Weights are written by position, zeros and all, unless fewer than one in so many is set.
_MOST_GAPS = 4


def script_rows(schema: Schema, rows: NDArray) -> NDArray:
    """Raw rows, which hold category indices, as the same rows for the Python and NumPy modules.

    They stay numbers unless a column has both words and numbers among its categories.
    """
    converted = rows.astype(np.float64)
    for index, slot in enumerate(schema.slots):
        if are_words(slot.categories):
            continue
        known = Categories(slot.categories, schema.decimal)
        values = {MISSING: math.nan, UNSEEN: math.inf if known.index(math.inf) == UNSEEN else UNSEEN_TEXT}
        for code, name in enumerate(slot.categories):
            values[code] = (
                float(name) if PLAIN_NUMBER.fullmatch(name) and known.index(float(name)) == code else name
            )
        if str in map(type, values.values()):
            converted = converted.astype(object, copy=False)
        converted[:, index] = [values[to_integer(slot, raw)] for raw in rows[:, index].tolist()]
    return converted


def module_file(name: str) -> str:
    if keyword.iskeyword(name) or name in sys.stdlib_module_names or name == "numpy":
        raise DapgcError(f"Python already has the name {name}: choose another --name")
    return f"{name}.py"


def spelled_row(weights: Mapping[int, int], length: int) -> tuple[str, list[object], str]:
    """A tuple or a dict, as its brackets with the items between them. `_items` in a module reads either."""
    if length > _MOST_GAPS * (len(weights) + 1):
        return "{", [f"{position}: {weight}" for position, weight in sorted(weights.items())], "}"
    return "(", [weights.get(position, 0) for position in range(length)], ")"


def script_values(plan: Plan, traced: bool, answers: Sequence[KnownAnswer]) -> dict[str, Any]:
    model = plan.model
    slots = model.schema.slots

    categories = {i: slots[i].categories for i in plan.used_slots if slots[i].kind is Kind.CATEGORY}
    imports, reading = excerpt("values.py", "array", "read_number", *["Categories"] * bool(categories))
    return probability_tables(plan) | {
        "labels": list(map(_literal, model.schema.label_values)),
        "categories": categories,
        "worded": [slot for slot, names in categories.items() if are_words(names)],
        "imports": imports,
        "reading": reading,
        "traced": traced,
        "known": known_rows_as_given(plan, answers),
    }


def _literal(label: object) -> str:
    return f'float("{label}")' if isinstance(label, float) and not math.isfinite(label) else ascii(label)
