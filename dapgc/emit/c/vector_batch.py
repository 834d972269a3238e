"""The speed form's batch entry point for hosts, which gives each row of a block one lane of a vector."""

from collections.abc import Sequence
from typing import Any

from dapgc.emit.c.float_bits import equal_bits, window_bits
from dapgc.emit.outline import Outline
from dapgc.emit.printers import Vectors, statements, weighted_sum
from dapgc.lowering.runs import Term
from dapgc.model.features import Equals

_TYPICAL_LANES = 12
# A node that fewer rows reach is skipped unless the block has one of them.
_SELDOM = 0.02
# Rough counts of processor operations, in which a wrongly guessed branch weighs heavily.
_PER_FEATURE, _PER_STEP, _PER_NODE = 4, 2, 8
_ALONE_PER_STEP, _ALONE_PER_NODE = 2, 30


def vector_batch(outline: Outline, prefix: str) -> dict[str, Any] | None:
    """None if rows are quicker one at a time."""
    if not _pays(outline):
        return None
    codes = {index: f"c[{position}]" for position, index in enumerate(outline.reads)}
    columns: dict[int, list[tuple[str, str, str]]] = {}
    for index, code in codes.items():
        feature = outline.model.features[index]
        slot = outline.model.schema.slots[feature.slot]
        if isinstance(feature, Equals):
            function, arguments = "test", "{}, {:#x}u, {:#x}u".format(*equal_bits(feature, slot))
        elif ends := window_bits(feature, slot):
            function = "window"
            arguments = (
                f"{ends[0]:#x}u, {ends[1]:#x}u, {2.0 ** -(slot.exponent or 0)}f, {feature.low}, "
                f"{feature.multiplier}, {feature.shift}, {feature.missing}"
            )
        else:
            return None
        columns.setdefault(feature.slot, []).append((code, function, arguments))
    math = Vectors(prefix)

    def add_terms(start: str, terms: Sequence[Term]) -> str:
        return weighted_sum(math, start, [(codes[index], weight) for index, weight in terms])

    return {
        "columns": columns,
        "features": len(codes),
        "programs": [statements(node.runs, math, codes.__getitem__, add_terms) for node in outline.nodes],
        "seldom": [reach < _SELDOM for reach in outline.reach],
    }


def _pays(outline: Outline) -> bool:
    alone = _PER_FEATURE * sum(min(reads, 1) for reads in outline.reads.values())
    together: float = _PER_FEATURE * len(outline.reads)
    for node, reach in zip(outline.plan.graph.nodes, outline.reach, strict=True):
        alone += reach * (_ALONE_PER_NODE + _ALONE_PER_STEP * len(node.program))
        visited = reach * _TYPICAL_LANES if reach < _SELDOM else 1
        together += (_PER_NODE + visited * _PER_STEP * len(node.program)) / _TYPICAL_LANES
    return together < alone
