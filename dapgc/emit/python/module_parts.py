"""What the Python and NumPy modules share: how they read values, and their self-tests."""

import keyword
import math
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dapgc.emit.emit_options import KnownAnswer
from dapgc.emit.python.excerpts import excerpt
from dapgc.errors import DapgcError
from dapgc.lowering.plan import Plan
from dapgc.lowering.probability import probability_parts
from dapgc.lowering.step_runs import Runs
from dapgc.model.interpreter import to_integer, trace
from dapgc.model.schema import MISSING, UNSEEN, Kind, Schema, Slot, to_float32
from dapgc.model.scores import BASE_SHIFT, MAX_MARGIN_STEPS
from dapgc.runtime.values import PLAIN_NUMBER, Categories
from dapgc.table.spelling import are_words

_UNSEEN_TEXT = "\x01unseen"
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
        values = {MISSING: math.nan, UNSEEN: math.inf if known.index(math.inf) == UNSEEN else _UNSEEN_TEXT}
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


def total_weights(runs: Runs) -> Counter[int]:
    """Of a weighted sum, by feature. A heavy weight is several terms."""
    weights = Counter[int]()
    for run in runs:
        for index, weight in run.terms:
            weights[index] += weight
    return weights


def spelled_row(weights: Mapping[int, int], length: int) -> tuple[str, list[object], str]:
    """A tuple or a dict, as its brackets with the items between them. `_items` in a module reads either."""
    if length > _MOST_GAPS * (len(weights) + 1):
        return "{", [f"{position}: {weight}" for position, weight in sorted(weights.items())], "}"
    return "(", [weights.get(position, 0) for position in range(length)], ")"


def script_values(plan: Plan, traced: bool, answers: Sequence[KnownAnswer]) -> dict[str, Any]:
    model = plan.model
    slots = model.schema.slots

    def spelled(slot: Slot, raw: float) -> object:
        value, integer = to_float32(raw), to_integer(slot, raw)
        if integer == MISSING:
            return None
        if slot.kind is Kind.CATEGORY:
            return _UNSEEN_TEXT if integer == UNSEEN else slot.categories[integer]
        return value if math.isfinite(value) else str(value)

    known = []
    for row, label in answers:
        path = trace(plan.graph, model.features, model.schema, row)
        known.append(({i: spelled(slots[i], float(row[i])) for i in plan.slots_read(path)}, label))
    categories = {i: slots[i].categories for i in plan.used_slots if slots[i].kind is Kind.CATEGORY}
    imports, reading = excerpt(
        "values.py", "annotations", "array", "read_number", *["Categories"] * bool(categories)
    )
    gradings = [
        (grading.shift, tuple((term.label, term.base << BASE_SHIFT, term.slope) for term in grading.terms))
        for vertex in plan.graph.vertices
        for grading in vertex.gradings
    ]
    return {
        "labels": list(map(_literal, model.schema.label_values)),
        "categories": categories,
        "worded": [slot for slot, names in categories.items() if are_words(names)],
        "imports": imports,
        "reading": reading,
        "parts": [] if plan.graph.graded else [probability_parts(leaf) for leaf in plan.leaves],
        "teams": plan.teams,
        "gradings": gradings,
        # The edges that leave nodes, less the leaves among them: a bid's edge is its leaf plus this.
        "inner_edges": sum(not edge.is_leaf for node in plan.nodes for edge in (node.below, node.above)),
        "BASE_SHIFT": BASE_SHIFT,
        "MAX_MARGIN_STEPS": MAX_MARGIN_STEPS,
        "traced": traced,
        "known": known,
    }


def _literal(label: object) -> str:
    return f'float("{label}")' if isinstance(label, float) and not math.isfinite(label) else ascii(label)
