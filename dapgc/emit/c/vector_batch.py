"""The speed form's batch entry point for hosts, which gives each row of a block one lane of a vector."""

from collections.abc import Sequence
from typing import Any

from dapgc.emit.c.c_printers import CVectors
from dapgc.emit.c.float_bits import equal_bits, window_bits
from dapgc.emit.c.tuned_features import tested_value, window_of
from dapgc.emit.printers import statements, weighted_sum
from dapgc.lowering.plan import Plan
from dapgc.lowering.step_runs import WeightedFeature

_TYPICAL_LANES = 12
# A node that fewer rows reach is skipped unless the block has one of them.
_SELDOM = 0.02
# Rough counts of processor operations, in which a wrongly guessed branch weighs heavily.
_PER_FEATURE, _PER_STEP, _PER_NODE = 4, 2, 8
_ALONE_PER_STEP, _ALONE_PER_NODE = 2, 30


def vector_batch(plan: Plan, prefix: str) -> dict[str, Any] | None:
    """None if rows are quicker one at a time."""
    if not _pays(plan):
        return None
    codes = {index: f"c[{position}]" for position, index in enumerate(plan.values)}
    columns: dict[int, list[tuple[str, str, str]]] = {}
    for index, code in codes.items():
        feature = plan.model.features[index]
        slot = plan.model.schema.slots[feature.slots[0]]
        if (value := tested_value(feature)) is not None:
            function, arguments = "test", "{}, {:#x}u, {:#x}u".format(*equal_bits(value, slot))
        elif not (window := window_of(feature)):
            continue
        elif ends := window_bits(window, slot):
            function = "window"
            arguments = (
                f"{ends[0]:#x}u, {ends[1]:#x}u, {2.0 ** -(slot.exponent or 0)}f, {window.low}, "
                f"{window.multiplier}, {window.shift}, {window.missing}"
            )
        else:
            return None
        columns.setdefault(feature.slots[0], []).append((code, function, arguments))
    math = CVectors(prefix)

    def add_terms(start: str, terms: Sequence[WeightedFeature]) -> str:
        return weighted_sum(math, start, [(codes[index], weight) for index, weight in terms])

    return {
        "columns": columns,
        "codes": codes,
        "programs": [statements(node.runs, math, codes.__getitem__, add_terms) for node in plan.nodes],
        "seldom": [reach < _SELDOM for reach in [node.reach for node in plan.nodes]],
    }


def _pays(plan: Plan) -> bool:
    alone = _PER_FEATURE * sum(min(value.reads, 1) for value in plan.values.values())
    together: float = _PER_FEATURE * len(plan.values)
    for node, reach in zip(plan.graph.nodes, [node.reach for node in plan.nodes], strict=True):
        alone += reach * (_ALONE_PER_NODE + _ALONE_PER_STEP * len(node.program))
        visited = reach * _TYPICAL_LANES if reach < _SELDOM else 1
        together += (_PER_NODE + visited * _PER_STEP * len(node.program)) / _TYPICAL_LANES
    return together < alone
