"""The NumPy module, in which weighted sums are matrix products."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from msgspec.structs import astuple

from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.plan_tables import total_weights
from dapgc.emit.printers import NumPy, statements
from dapgc.emit.python.feature_printers import AS_INT32, NumPyFeatures
from dapgc.emit.python.module_parts import module_file, script_values, spelled_row
from dapgc.emit.templates import fill_in
from dapgc.limits import MAX_CLASSES
from dapgc.lowering.plan import Plan, PlanNode, PlanTeam
from dapgc.lowering.step_runs import WeightedFeature, features_read
from dapgc.model.features import Feature
from dapgc.model.ops import Op, apply
from dapgc.model.schema import Kind
from dapgc.runtime.values import fold_value

# Bytes of floats or integers to scale at once, which stay in the cache, and of codes to route at once.
_CHUNK_BYTES = 2**19
_BLOCK_BYTES = 2**23
# Class scores to keep at once.
_SCORES = 2**18
# Rough nanoseconds for each row: to run a node on all rows, or on those that reach it.
_DENSE_PER_WEIGHT, _DENSE_PER_NODE = 0.03, 0.6
_ROUTED_PER_STEP, _ROUTED_PER_NODE = 1.5, 10


def render_numpy(
    plan: Plan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer], **of_stream: Any
) -> dict[str, str]:
    """With `of_stream`, the plan is that of a stream's graph."""
    slots, labels = plan.model.schema.slots, plan.model.schema.label_values
    groups: dict[object, dict[int, Feature]] = {}
    for index, (feature, _) in plan.values.items():
        # The tests on one column share its row of integers, and need no copies of it.
        groups.setdefault((type(feature), feature.scaling is None and feature.slots), {})[index] = feature
    positions = {index: position for position, index in enumerate(chain(*groups.values()))}
    # Numbers come first, so that each kind of column is one slice.
    used = sorted(plan.used_slots, key=lambda slot: slots[slot].kind is Kind.CATEGORY)
    math, feature_math = NumPy(), NumPyFeatures()

    def program(node: PlanNode) -> list[str]:
        def add_terms(start: str, terms: Sequence[WeightedFeature]) -> str:
            total = f"take.dot({[positions[i] for i, _ in terms]}, {[weight for _, weight in terms]})"
            return apply(Op.ADD, math, start, total + ".astype(np.int32)" * bool(node.runs[0].then))

        return statements(node.runs, math, lambda index: f"take.code({positions[index]})", add_terms)

    rows = {slot: row for row, slot in enumerate(used)}
    encoding = [
        line
        for group in groups.values()
        for line in _encoding(list(group.values()), positions[min(group)], rows, feature_math)
    ]
    scales = [1 / slots[slot].unit for slot in used]
    counts = [len(slots[slot].categories) for slot in used if slots[slot].kind is Kind.CATEGORY]
    block = max(1024, min(65536, _BLOCK_BYTES // (len(positions) + len(plan.nodes) or 1)))
    text = fill_in(
        "numpy/module.j2",
        plan,
        **script_values(plan, traced, answers),
        **of_stream,
        used=used,
        weights=_dense_weights(plan, positions),
        programs=[program(node) for node in plan.nodes],
        encoding=encoding,
        # A text array drops final NULs, and integers past 64 bits become floats.
        labels_fit=repr(np.array(labels).tolist()) == repr(labels),
        spells_booleans=any(
            fold_value(name) in ("false", "true") for i in used for name in slots[i].categories
        ),
        scale=feature_math.constant(scales or 1, "scale", "float32"),
        category_counts=feature_math.constant(counts or 0, "categories", "float32"),
        columns=feature_math.columns,
        code_count=len(positions),
        chunk=max(64, min(8192, _CHUNK_BYTES // (4 * max(len(used), len(positions), 1)))),
        block=block,
        graded_block=min(block, _SCORES // len(labels)),
        tables=[_team_weights(team, positions) for team in plan.teams],
        tie_bits=MAX_CLASSES.bit_length(),
        team_cells=_CHUNK_BYTES // 4,
    )
    return {module_file(f"{options.name}_numpy"): text}


def _encoding(features: list[Feature], first: int, rows: dict[int, int], math: Any) -> list[str]:
    """Statements that run features of one class as one feature, whose fields have a value for each."""
    fields: list[Any] = [np.array(values) for values in zip(*map(astuple, features), strict=True)]
    together = type(features[0])(*fields)
    inputs = [[rows[slot] for slot in slots] for slots in zip(*(f.slots for f in features), strict=True)]
    names = ["x"] if len(inputs) == 1 else [f"x{i}" for i in range(len(inputs))]
    quantity = together.quantity(math, *names)
    return [
        *(f"{name} = integers[{_index(chosen)}]" for name, chosen in zip(names, inputs, strict=True)),
        *[f"x = {quantity}"] * (quantity != "x"),
        f"codes[{first}:{first + len(features)}] = {together.code(math, 'x').removesuffix(AS_INT32)}",
    ]


def _index(rows: list[int]) -> str:
    """A slice where there is one, since it copies nothing."""
    start, stop = rows[0], rows[-1] + 1
    return f"{start}:{stop}" if len(set(rows)) == 1 or rows == list(range(start, stop)) else str(rows)


def _team_weights(team: PlanTeam, positions: dict[int, int]) -> tuple[list[int], list[object]]:
    """The positions of the codes that a team reads, and each bid's weights for those."""
    bids = [total_weights(bid.runs) for bid in team.bids]
    read = sorted(set().union(*bids), key=positions.__getitem__)
    columns = {index: column for column, index in enumerate(read)}
    rows = ({columns[index]: weight for index, weight in bid.items()} for bid in bids)
    return [positions[index] for index in read], [spelled_row(row, len(read)) for row in rows]


def _dense_weights(plan: Plan, positions: dict[int, int]) -> list[list[int]]:
    """Each node's weight for every code, if all nodes are weighted sums and running them all is quicker."""
    dense = len(plan.nodes) * (_DENSE_PER_NODE + _DENSE_PER_WEIGHT * len(positions))
    routed = sum(
        node.reach * (_ROUTED_PER_NODE + _ROUTED_PER_STEP * len(features_read(node.runs)))
        for node in plan.nodes
    )
    if dense > routed or any(node.runs[0].then for node in plan.nodes):
        return []
    return [
        [weights[index] for index in positions] for weights in (total_weights(n.runs) for n in plan.nodes)
    ]
