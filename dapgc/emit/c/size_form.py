"""The size form: the compact table, and what the interpreter in runtime/ must know to read it."""

from itertools import accumulate
from typing import Any

from dapgc.emit.c.c_printers import C
from dapgc.lowering.input_table import FieldPlace
from dapgc.lowering.layout import CompactTable
from dapgc.lowering.plan import Plan
from dapgc.lowering.program_bytes import TOKEN_OPS
from dapgc.model.ops import Op, apply
from dapgc.model.schema import MAX_EXPONENT, Kind

# Takes the place of a number's exponent.
_CATEGORY = MAX_EXPONENT + 1


def size_form(plan: Plan, layout: CompactTable, prefix: str) -> dict[str, Any]:
    model, inputs, math = plan.model, layout.inputs, C(prefix)
    ops = {run.then.op for node in plan.nodes for run in node.runs if run.then}
    starts = list(accumulate([*map(len, layout.nodes), *layout.teams.sizes], initial=len(inputs.data)))
    bids = [bid for team in layout.teams.bids for bid in team]
    _, *bid_ends = accumulate(map(len, bids), initial=starts[len(layout.nodes)])

    slots = {position: model.schema.slots[model.features[i].slot] for i, position in inputs.positions.items()}
    units = {at: _CATEGORY if slot.kind is Kind.CATEGORY else slot.exponent for at, slot in slots.items()}

    def number(pointer: str, offset: int, width: int) -> str:
        """An unsigned little-endian number from the table."""
        parts = [f"{prefix.upper()}_BYTE({prefix}_table, {pointer} + {offset + i})" for i in range(width)]
        kind = "uint64_t" if width > 4 else "uint32_t" if width > 2 else "unsigned"
        return " | ".join(f"({kind}){part}{f' << {8 * i}' * (i > 0)}" for i, part in enumerate(parts)) or "0"

    def field(place: FieldPlace) -> str:
        text = number(f"{prefix}_table" if place.shared else "scaling", place.offset, place.width)
        sign = 1 << 8 * place.width - 1 if place.signed and place.width < 4 else 0
        return f"((uint32_t)({text}) ^ {sign:#x}u) - {sign:#x}u" if sign else text

    return {
        "form": "interpreter.c.j2",
        "layout": layout,
        "inputs": inputs,
        "header": layout.header,
        "starts": starts,
        "exits": [
            2 * starts[node.place + 1] + side
            for node in plan.nodes
            for side, edge in enumerate((node.below, node.above))
            if edge.is_leaf
        ]
        + [2 * end for end in bid_ends],
        "dense_bytes": max(layout.dense_bytes, layout.teams.dense_bytes),
        "number": number,
        "fields": {name: field(place) for name, place in inputs.fields.items()},
        "units": [units.get(position, 0) for position in range(max(units, default=0) + 1)],
        "one_unit": len(set(units.values())) <= 1,
        "has_categories": _CATEGORY in units.values(),
        "CATEGORY": _CATEGORY,
        "operators": [(i, op.name, apply(op, math, "a", "b")) for i, op in enumerate(TOKEN_OPS) if op in ops],
        "first_skip": len(TOKEN_OPS),
        "add": lambda operand: apply(Op.ADD, math, "a", operand),
    }
