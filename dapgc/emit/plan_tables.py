"""Parts of a plan as plain tables, for every language but C, which packs its own."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from dapgc.emit.emit_options import KnownAnswer
from dapgc.lowering.plan import Plan
from dapgc.lowering.probability import probability_parts
from dapgc.lowering.step_runs import Runs
from dapgc.model.interpreter import to_integer, trace
from dapgc.model.schema import MISSING, UNSEEN, Kind, Slot, to_float32
from dapgc.model.scores import BASE_SHIFT

UNSEEN_TEXT = "\x01unseen"


def total_weights(runs: Runs) -> Counter[int]:
    """Of a weighted sum, by feature. A heavy weight is several terms."""
    weights = Counter[int]()
    for run in runs:
        for index, weight in run.terms:
            weights[index] += weight
    return weights


def inner_edges(plan: Plan) -> int:
    """The edges that lead to another vertex. A bid's grading is at its leaf plus this."""
    return sum(not edge.is_leaf for node in plan.nodes for edge in (node.below, node.above))


def probability_tables(plan: Plan) -> dict[str, Any]:
    """The `parts` of each leaf, or in a graded graph the `gradings` of each edge and then of each bid."""
    gradings = [
        (grading.shift, tuple((term.label, term.base << BASE_SHIFT, term.slope) for term in grading.terms))
        for vertex in plan.graph.vertices
        for grading in vertex.gradings
    ]
    return {
        "parts": [] if plan.graph.graded else [probability_parts(leaf) for leaf in plan.leaves],
        "gradings": gradings,
        "inner_edges": inner_edges(plan),
    }


def known_rows(plan: Plan, answers: Sequence[KnownAnswer]) -> list[tuple[dict[int, float], int]]:
    """Each row of a self-test, with only the slots that its path reads."""
    model, rows = plan.model, []
    for row, label in answers:
        path = trace(plan.graph, model.features, model.schema, row)
        rows.append(({slot: to_float32(float(row[slot])) for slot in plan.slots_read(path)}, label))
    return rows


def known_rows_as_given(plan: Plan, answers: Sequence[KnownAnswer]) -> list[tuple[dict[int, object], int]]:
    """The same for code that reads text: a category is its name, and a missing value is None."""
    slots = plan.model.schema.slots
    return [
        ({slot: _as_given(slots[slot], raw) for slot, raw in row.items()}, label)
        for row, label in known_rows(plan, answers)
    ]


def _as_given(slot: Slot, raw: float) -> object:
    integer = to_integer(slot, raw)
    if integer == MISSING:
        return None
    if slot.kind is Kind.CATEGORY:
        return UNSEEN_TEXT if integer == UNSEEN else slot.categories[integer]
    return str(raw) if raw in (float("inf"), -float("inf")) else raw
