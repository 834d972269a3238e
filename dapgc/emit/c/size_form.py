"""The vertices that are a compact table, and what the interpreter in runtime/ must know to read it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from dapgc.emit.c.c_printers import C
from dapgc.emit.c.pieces import in_pieces
from dapgc.emit.c.speed_choices import SpeedChoices
from dapgc.lowering.input_table import FieldPlace, InputTable
from dapgc.lowering.layout import CompactTable, lay_out
from dapgc.lowering.passes import Destination, Exit
from dapgc.lowering.plan import Plan
from dapgc.lowering.program_bytes import TOKEN_OPS
from dapgc.model.ops import Op, apply
from dapgc.model.schema import EXACT_IN_FLOAT, MAX_EXPONENT, Kind

# Takes the place of a number's exponent.
_CATEGORY = MAX_EXPONENT + 1


def _partial_table(
    plan: Plan, places: Sequence[int], choices: SpeedChoices | None
) -> tuple[CompactTable, list[int]]:
    """The table of these vertices, and the others that it leads to, which it numbers on from the classes."""
    ranks = {place: rank for rank, place in enumerate(places)}
    nodes = [plan.decisions[place] for place in places if place < len(plan.nodes)]
    onward = sorted({to for node in nodes for to in node.targets if isinstance(to, int) and to not in ranks})
    exits = {to: Exit(n, frozenset()) for n, to in enumerate(onward, len(plan.model.schema.labels))}

    def renumbered(to: Destination) -> Destination:
        return to if isinstance(to, Exit) else exits.get(to) or ranks[to]

    decisions = [replace(n, targets=(renumbered(n.targets[0]), renumbered(n.targets[1]))) for n in nodes]
    bidding = [plan.bidding[place - len(plan.nodes)] for place in places[len(nodes) :]]
    inputs = None
    if choices and choices.table_shares_codes:
        # Dense weights read every position in pairs, which direct ones rule out.
        is_direct = choices.has_gaps or choices.codes_read % 2 == 1
        inputs = InputTable(b"", choices.positions, is_direct, 0, [], {})
    return lay_out(decisions, plan.model.features, bidding, inputs), onward


def size_form(plan: Plan, places: Sequence[int], choices: SpeedChoices | None, prefix: str) -> dict[str, Any]:
    """`choices` are those of the code, if there is any."""
    layout, onward = _partial_table(plan, places, choices)
    model, inputs, math = plan.model, layout.inputs, C(prefix)
    nodes = [plan.nodes[place] for place in places[: len(layout.nodes)]]
    ops = {run.then.op for node in nodes for run in node.runs if run.then}
    sizes = [*map(len, layout.nodes), *layout.teams.sizes]
    starts = dict(zip(places, accumulate(sizes, initial=len(inputs.data)), strict=False))
    dense_bytes = max(layout.dense_bytes, layout.teams.dense_bytes)
    subtracts = any(scaling.other for scaling in inputs.scalings)
    rounds = any(max(-each.low, each.low + each.span) > EXACT_IN_FLOAT for each in inputs.scalings)
    # An interpreter with this many parts gives up some speed, to keep within its allowance of flash.
    is_crowded = subtracts or rounds or bool(ops and layout.teams.bids)
    shared = bool(choices and choices.table_shares_codes)

    slots = {position: model.schema.slots[model.features[i].slot] for i, position in inputs.positions.items()}
    units = {at: _CATEGORY if slot.kind is Kind.CATEGORY else slot.exponent for at, slot in slots.items()}

    def number(pointer: str, offset: int, width: int) -> str:
        """An unsigned little-endian number from the table."""
        if is_crowded and 2 < width <= 4:
            return f"{prefix}_read({pointer}{f' + {offset}' * (offset > 0)}, {width})"
        parts = [f"{prefix.upper()}_BYTE({prefix}_table, {pointer} + {offset + i})" for i in range(width)]
        kind = "uint64_t" if width > 4 else "uint32_t" if width > 2 else "unsigned"
        return " | ".join(f"({kind}){part}{f' << {8 * i}' * (i > 0)}" for i, part in enumerate(parts)) or "0"

    def field(name: str, place: FieldPlace) -> str:
        if place.shared:
            return f"(uint32_t){getattr(inputs.scalings[0], name)}"
        text = number("scaling", place.offset, place.width)
        if not place.signed or place.width == 4:
            return text
        spare = 32 - 8 * place.width
        return f"(uint32_t){prefix}_signed({text}, {spare})"

    return {
        "layout": layout,
        "inputs": inputs,
        "header": layout.header,
        "starts": starts,
        # No walk is ever at the end of the table, which stands for a vertex that is code.
        "all_starts": in_pieces([starts.get(place, layout.size) for place in range(places[-1] + 1)], 4),
        "table_nodes": nodes,
        "table_teams": [plan.vertices[place] for place in places[len(nodes) :]],
        "onward": onward,
        "shared_codes": shared,
        "scales_on_read": inputs.direct and not shared,
        "own_buffer": not (inputs.direct or shared),
        "subtracts": subtracts,
        "rounds": rounds,
        "is_crowded": is_crowded,
        "dense_bytes": dense_bytes,
        "buffer_bytes": max(len(inputs.positions), 2 * dense_bytes),
        "number": number,
        "fields": {name: field(name, place) for name, place in inputs.fields.items()},
        "units": [units.get(position, 0) for position in range(max(units, default=0) + 1)],
        "one_unit": len(set(units.values())) <= 1,
        "has_categories": _CATEGORY in units.values(),
        "CATEGORY": _CATEGORY,
        "operators": [(i, op.name, apply(op, math, "a", "b")) for i, op in enumerate(TOKEN_OPS) if op in ops],
        "first_skip": len(TOKEN_OPS),
        "add": lambda operand: apply(Op.ADD, math, "a", operand),
    }
