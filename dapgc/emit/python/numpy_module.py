"""The NumPy module, in which weighted sums are matrix products."""

from collections.abc import Sequence

from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.known import KnownAnswer
from dapgc.emit.printers import NumPy, statements
from dapgc.emit.python.module_parts import module_file, script_values
from dapgc.emit.templates import fill_in
from dapgc.lowering.plan import Plan, PlanNode
from dapgc.lowering.step_runs import WeightedFeature
from dapgc.model.features import Equals, Window
from dapgc.model.ops import Op, apply
from dapgc.model.schema import MISSING, Kind

# Bytes of floats to scale at once, which stay in the cache, and of codes to route at once.
_CHUNK_BYTES = 2**19
_BLOCK_BYTES = 2**23
# Rough nanoseconds for each row: to run a node on all rows, or on those that reach it.
_DENSE_PER_WEIGHT, _DENSE_PER_NODE = 0.03, 0.6
_ROUTED_PER_STEP, _ROUTED_PER_NODE = 1.5, 10


def render_numpy(
    plan: Plan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    features, slots = plan.model.features, plan.model.schema.slots
    windows = {i: feature for i in plan.values if isinstance(feature := features[i], Window)}
    tests = {i: feature for i in plan.values if isinstance(feature := features[i], Equals)}
    positions = {index: position for position, index in enumerate([*windows, *tests])}
    columns = {slot: column for column, slot in enumerate(plan.used_slots)}
    math = NumPy()

    def program(node: PlanNode) -> list[str]:
        def add_terms(start: str, terms: Sequence[WeightedFeature]) -> str:
            total = f"take.dot({[positions[i] for i, _ in terms]}, {[weight for _, weight in terms]})"
            return apply(Op.ADD, math, start, total + ".astype(np.int32)" * bool(node.runs[0].then))

        return statements(node.runs, math, lambda index: f"take.code({positions[index]})", add_terms)

    scaling = {
        "scale": [2.0 ** -(slots[window.slot].exponent or 0) for window in windows.values()],
        **{
            name: [getattr(window, name) for window in windows.values()]
            for name in ("low", "high", "multiplier", "shift", "missing")
        },
    }
    tested: dict[int, list[tuple[int, int | None]]] = {}
    for index, test in tests.items():
        tested.setdefault(test.slot, []).append(
            (positions[index], None if test.value == MISSING else test.value)
        )
    text = fill_in(
        "numpy/module.j2",
        **script_values(plan, traced, answers),
        weights=_dense_weights(plan, positions),
        programs=[program(node) for node in plan.nodes],
        window_columns=[columns[window.slot] for window in windows.values()],
        scaling=scaling,
        tests=[
            (columns[slot], slots[slot].exponent if slots[slot].kind is Kind.NUMBER else None, values)
            for slot, values in tested.items()
        ],
        code_count=len(positions),
        chunk=max(64, min(8192, _CHUNK_BYTES // (4 * len(columns) or 1))),
        block=max(1024, min(65536, _BLOCK_BYTES // (len(positions) + len(plan.nodes) or 1))),
    )
    return {module_file(f"{options.name}_numpy"): text}


def _dense_weights(plan: Plan, positions: dict[int, int]) -> list[list[int]]:
    """Each node's weight for every code, if all nodes are weighted sums and running them all is quicker."""
    dense = len(plan.nodes) * (_DENSE_PER_NODE + _DENSE_PER_WEIGHT * len(positions))
    routed = _ROUTED_PER_NODE * sum([node.reach for node in plan.nodes]) + _ROUTED_PER_STEP * sum(
        value.reads for value in plan.values.values()
    )
    if dense > routed or any(node.runs[0].then for node in plan.nodes):
        return []
    rows = [[0] * len(positions) for _ in plan.nodes]
    for row, node in zip(rows, plan.nodes, strict=True):
        for index, weight in node.runs[0].terms:
            row[positions[index]] += weight
    return rows
