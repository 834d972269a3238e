"""One compiled loop that runs any graph from flat arrays.

Rows go through in blocks. Each node that some row of the block reaches runs on all of them in vector
registers, which is cheaper than the mispredicted branches of following one row at a time.
"""

from itertools import count
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.model import Model
from dapgc.model.features import Equals, Feature
from dapgc.model.graph import Graph
from dapgc.model.ops import ACCUMULATOR_BITS, LINEAR_OPS, ONE, Op, apply
from dapgc.model.schema import MISSING, Kind, Schema
from dapgc.vectors import Vectors, splat

_BLOCK = 128
_OPS = tuple(Op)
_STEP = np.dtype([("op", "i4"), ("feature", "i4"), ("weight", "i4")])
_NODE = np.dtype([("start", "i4"), ("end", "i4"), ("threshold", "i4"), ("below", "i4"), ("above", "i4")])
_FEATURE = np.dtype(
    [
        ("slot", "i4"),
        ("is_window", "i4"),
        ("scale", "f4"),
        ("low", "f4"),
        ("high", "f4"),
        ("multiplier", "u4"),
        ("shift", "u4"),
        ("missing", "i4"),
    ]
)


class FlatGraph:
    """A graph of one node or more. Leaves are numbered on from the nodes, in `Graph.leaves` order."""

    def __init__(self, graph: Graph, model: Model) -> None:
        position = {feature: index for index, feature in enumerate(graph.used_features)}
        leaf_numbers = count(len(graph.nodes))
        steps: list[tuple[int, int, int]] = []
        nodes = []
        for node in graph.nodes:
            start = len(steps)
            steps += [(_OPS.index(step.op), position[step.feature], step.weight) for step in node.program]
            onward = [each if isinstance(each, int) else next(leaf_numbers) for each in node.successors]
            nodes.append((start, len(steps), node.threshold, *onward))
        self._features = np.array([_flatten(model.features[f], model.schema) for f in position], _FEATURE)
        self._steps = np.array(steps, _STEP)
        self._nodes = np.array(nodes, _NODE)

    def route(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        # Always read-only, because numba would compile again for each of the two kinds.
        read_only = np.ascontiguousarray(rows, np.float32).view()
        read_only.flags.writeable = False
        leaves = np.empty(len(rows), np.int32)
        _route(
            read_only,
            self._features,
            self._steps,
            self._nodes,
            np.empty(_BLOCK, np.float32),
            np.empty((len(self._features), _BLOCK), np.uint8),
            np.empty(_BLOCK, np.int16),
            np.empty(_BLOCK, np.int32),
            leaves,
        )
        return leaves


def _flatten(feature: Feature, schema: Schema) -> tuple[float, ...]:
    """An Equals becomes the closed range of scaled values that match it."""
    slot = schema.slots[feature.slot]
    scale = 1.0 if slot.kind is Kind.CATEGORY else 2.0 ** -(slot.exponent or 0)
    if not isinstance(feature, Equals):
        window = feature.low, feature.high, feature.multiplier, feature.shift
        return feature.slot, True, scale, *window, feature.missing
    if feature.value == MISSING:
        return feature.slot, False, scale, np.inf, -np.inf, 0, 0, ONE
    low = high = value = np.float32(feature.value)
    if slot.kind is Kind.NUMBER:
        # A number is truncated towards zero, whereas a fractional category matches nothing.
        low = np.nextafter(value - 1, value) if value <= 0 else value
        high = np.nextafter(value + 1, value) if value >= 0 else value
    return feature.slot, False, scale, float(low), float(high), 0, 0, 0


def _vector(bits: int) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), _BLOCK)


def _define_program(_: Any, accumulators: Any, codes: Any, steps: Any, start: Any, end: Any) -> Any:
    """Run `steps[start:end]` on a block of codes. The accumulators stay in registers until the end."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        def pointer(index: int, item: ir.Type) -> ir.Value:
            array = context.make_array(signature.args[index])(context, builder, arguments[index])
            return builder.bitcast(array.data, item.as_pointer())

        lanes, word = _vector(ACCUMULATOR_BITS), ir.IntType(32)
        blocks, table = pointer(1, _vector(8)), pointer(2, ir.ArrayType(word, 3))
        held = cgutils.alloca_once_value(builder, lanes(None))
        with cgutils.for_range_slice(builder, arguments[3], arguments[4], word(1), word) as (position, _):
            op, feature, weight = cgutils.unpack_tuple(builder, builder.load(builder.gep(table, [position])))
            weights = splat(builder, builder.trunc(weight, lanes.element), _BLOCK)
            done = builder.append_basic_block()
            switch = builder.switch(op, done)
            for index, each in enumerate(_OPS):
                builder.position_at_end(builder.append_basic_block())
                switch.add_case(index, builder.block)
                operand = builder.zext(builder.load(builder.gep(blocks, [feature]), align=1), lanes)
                operand = builder.mul(operand, weights) if each in LINEAR_OPS else operand
                builder.store(apply(each, Vectors(builder), builder.load(held), operand), held)
                builder.branch(done)
            builder.position_at_end(done)
        builder.store(builder.load(held), pointer(0, lanes), align=2)

    return types.void(accumulators, codes, steps, types.int32, types.int32), generate


_run_program: Any = intrinsic(_define_program)


@jit()
def _route(
    rows: NDArray[np.float32],
    features: NDArray,
    steps: NDArray,
    nodes: NDArray,
    values: NDArray[np.float32],
    codes: NDArray[np.uint8],
    accumulators: NDArray[np.int16],
    places: NDArray[np.int32],
    leaves: NDArray[np.int32],
) -> None:
    for start in range(0, rows.shape[0], _BLOCK):
        filled = rows.shape[0] - start if rows.shape[0] - start < _BLOCK else _BLOCK
        for index in range(features.shape[0]):
            feature = features[index]
            slot, scale, low, high = np.uint64(feature.slot), feature.scale, feature.low, feature.high
            multiplier, shift, missing = feature.multiplier, feature.shift & 31, feature.missing
            if index == 0 or features[index - 1].slot != feature.slot:
                for lane in range(filled):
                    values[lane] = rows[np.uint64(start + lane), slot]
            if feature.is_window:
                for lane in range(filled):
                    value = values[lane] * scale
                    clamped = value if value > low else low
                    clamped = clamped if clamped < high else high
                    offset = np.uint32(np.int32(clamped) - np.int32(low))
                    codes[index, lane] = (
                        np.uint32(offset * multiplier) >> shift if value == value else missing
                    )
            else:
                for lane in range(filled):
                    value = values[lane] * scale
                    code = ONE if (value >= low) & (value <= high) else 0
                    codes[index, lane] = code if value == value else missing
        for lane in range(_BLOCK):
            places[lane] = 0 if lane < filled else -1
        for index in range(nodes.shape[0]):
            here = np.int32(index)
            reached = False
            for lane in range(_BLOCK):
                reached |= places[lane] == here
            if not reached:
                continue
            node = nodes[index]
            threshold, below, above = np.int16(node.threshold), node.below, node.above
            _run_program(accumulators, codes, steps, node.start, node.end)
            for lane in range(_BLOCK):
                onward = above if accumulators[lane] >= threshold else below
                places[lane] = onward if places[lane] == here else places[lane]
        for lane in range(filled):
            leaves[np.uint64(start + lane)] = places[lane] - nodes.shape[0]
