"""The vertices that are code, as text: one walk that jumps from each to the next."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from dapgc.emit.c.c_printers import CVectors
from dapgc.emit.c.pieces import in_pieces
from dapgc.emit.c.program_printer import ProgramPrinter, Statement, with_offset
from dapgc.emit.c.speed_choices import SELDOM, SpeedChoices
from dapgc.emit.c.tuned_features import SlotWindow
from dapgc.emit.c.weight_tables import CODES_IN_WORD, WeightTable, terms_of
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.printers import statements, weighted_sum
from dapgc.lowering.plan import Edge, PlanNode, PlanTeam
from dapgc.lowering.step_runs import WeightedFeature
from dapgc.lowering.vertex_order import busier_first
from dapgc.model.ops import Op

# A batch scales the columns of a larger family in a loop, which compiles far sooner.
_MAX_UNROLLED_COLUMNS = 32


class CodeBlock(NamedTuple):
    """A node's program and its edges that do not lead to the next block, or the program of each bid."""

    vertex: PlanNode | PlanTeam
    programs: list[list[Statement]]
    jumps: Sequence[Edge] = ()


def speed_form(choices: SpeedChoices, options: EmitOptions) -> dict[str, Any]:
    printer = ProgramPrinter(choices, options.name, is_portable=not options.chip)
    blocks = []
    for vertex, following in zip_longest(choices.vertices, choices.vertices[1:]):
        if isinstance(vertex, PlanNode):
            onward = following and Edge(False, following.place)
            jumps = [edge for edge, _ in busier_first(vertex) if edge != onward]
            blocks.append(CodeBlock(vertex, [printer.program(vertex.runs, vertex)], jumps))
        else:
            bids = () if vertex.place in choices.tables else vertex.bids
            blocks.append(CodeBlock(vertex, [printer.program(b.runs, vertex, b.offset) for b in bids]))
    lanes = [_vector_constants(window) for window in choices.vector_store]
    return {
        "choices": choices,
        "printer": printer,
        "blocks": blocks,
        "jumped_to": [edge.to for block in blocks for edge in block.jumps if not edge.is_leaf],
        "lanes": lanes + lanes[-1:] * (choices.code_count - len(lanes)),
        "row_lanes": [_vector_constants(window) for window in choices.row.lanes],
        "bid_rows": {
            team.place: _bid_rows(team, table, options.name)
            for team in choices.plan.teams
            if (table := choices.tables.get(team.place))
        },
        **_vector_batch(choices, options.name),
    }


def _vector_batch(choices: SpeedChoices, prefix: str) -> dict[str, Any]:
    math, values = CVectors(prefix), choices.plan.values
    # A table's weights follow the stored codes, so the vectors do too.
    in_order = {**choices.positions, **values} if choices.tables else values
    positions = {index: position for position, index in enumerate(in_order)}
    vectors = {index: f"c[{position}]" for index, position in positions.items()}
    columns: dict[int, list[int]] = {}
    members: list[list[tuple[int, int]]] = [[] for _ in choices.families]
    sizes = Counter(choices.family_of.values())
    for index, feature in sorted((choices.windows | choices.tests).items()):
        if sizes[family := choices.family_of.get(index, -1)] > _MAX_UNROLLED_COLUMNS:
            members[family].append((feature.slot, positions[index]))
        else:
            columns.setdefault(feature.slot, []).append(index)

    def add_vectors(start: str, terms: Sequence[WeightedFeature]) -> str:
        return weighted_sum(math, start, [(vectors[index], weight) for index, weight in terms])

    return {
        "vectors": vectors,
        "columns": columns,
        "looped_columns": list(zip(choices.families, members, strict=True)),
        "vector_program": lambda node: statements(node.runs, math, vectors.__getitem__, add_vectors),
        "vector_bid": lambda bid: with_offset(add_vectors("", terms_of(bid)) or math.zero, bid.offset),
        "multiplies": any(step.op is Op.MUL for node in choices.plan.graph.nodes for step in node.program),
        "SELDOM": SELDOM,
    }


def _bid_rows(team: PlanTeam, table: WeightTable, prefix: str) -> dict[int, Sequence[Any]]:
    """Each bid with its weights, a word at a time. On an AVR a weight takes a byte, and the rest four."""
    starts = range(0, table.width, CODES_IN_WORD)
    words = (
        [f"{prefix.upper()}_FOUR{tuple(row[i : i + CODES_IN_WORD])}" for i in starts] for row in table.rows
    )
    return in_pieces(list(zip(team.bids, words, strict=True)), 4 + len(table.rows[0]))


def _vector_constants(window: SlotWindow) -> dict[str, float]:
    """Vector code limits a float's bits first as unsigned and then as signed.

    The product with `factor` is exact, and stands for the multiplication and the shift.
    """
    assert window.bits
    (low, high, multiplier, shift, missing), (low_bits, high_bits) = window.scaling, window.bits
    return {
        "slot": window.slot,
        "least_negative": high_bits if high < 0 else 0,
        "most_negative": low_bits if low < 0 else 2**32 - 1,
        "least": 2**31 if low < 0 else low_bits,
        "most": 2**31 - 1 if high < 0 else high_bits,
        "scale": 2.0**-window.exponent,
        "low": low,
        "high": high,
        "factor": multiplier / 2**shift,
        "missing": missing,
    }
