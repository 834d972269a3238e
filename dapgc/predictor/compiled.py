"""One compiled loop that runs any graph from flat arrays.

Rows go through in blocks. Each node that some row of the block reaches runs on all of them in vector
registers, which is cheaper than the mispredicted branches of following one row at a time.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any, get_args

import numpy as np
from llvmlite import ir
from msgspec.structs import astuple
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.model import Model
from dapgc.model.features import Feature
from dapgc.model.graph import Graph
from dapgc.model.ops import ACCUMULATOR_BITS, LINEAR_OPS, Op, apply
from dapgc.model.schema import MAX_INTEGER, MISSING, UNSEEN, Kind
from dapgc.vectors import FeatureVectors, Vectors, splat

_BLOCK = 128
# Features are worked out a part of a block at a time, so that a call for one row does little.
_FEATURE_LANES = 32
_LARGEST = np.float32(MAX_INTEGER)
_WORD = ir.IntType(32)
_OPS = tuple(Op)
_KINDS = get_args(Feature)
_MOST_FIELDS = max(len(kind.__struct_fields__) for kind in _KINDS)
_STEP = np.dtype([("op", "i4"), ("feature", "i4"), ("weight", "i4")])
_NODE = np.dtype([("start", "i4"), ("end", "i4"), ("threshold", "i4"), ("below", "i4"), ("above", "i4")])
# A slot to convert before a feature, and which of that feature's inputs it is. A number has -1 categories.
_LOAD = np.dtype([("feature", "i4"), ("input", "u4"), ("slot", "u4"), ("scale", "f4"), ("categories", "f4")])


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
        features = [model.features[index] for index in position]
        self._features = np.zeros((len(features), 1 + _MOST_FIELDS), np.int32)
        loads, held = [], dict[int, int]()
        for index, feature in enumerate(features):
            fields = _KINDS.index(type(feature)), *astuple(feature)
            self._features[index, : len(fields)] = fields
            for place, number in enumerate(feature.slots):
                if held.get(place) != number:
                    held[place], slot = number, model.schema.slots[number]
                    categories = len(slot.categories) if slot.kind is Kind.CATEGORY else -1
                    loads.append((index, place, number, 1 / slot.unit, categories))
        self._most_inputs = len(held)
        self._loads = np.array(loads, _LOAD)
        self._steps = np.array(steps, _STEP)
        self._nodes = np.array(nodes, _NODE)

    def route(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        # Always read-only, because numba would compile again for each of the two kinds.
        read_only = np.ascontiguousarray(rows, np.float32).view()
        read_only.flags.writeable = False
        leaves = np.empty(len(rows), np.int32)
        _route(
            read_only,
            self._loads,
            self._features,
            self._steps,
            self._nodes,
            np.empty((2 + self._most_inputs, _BLOCK), np.int32),
            np.empty((len(self._features), _BLOCK), np.uint8),
            np.empty(_BLOCK, np.int16),
            leaves,
        )
        return leaves


def _pointer(context: Any, builder: ir.IRBuilder, array_type: Any, array: Any, item: ir.Type) -> ir.Value:
    return builder.bitcast(context.make_array(array_type)(context, builder, array).data, item.as_pointer())


def _cases(builder: ir.IRBuilder, selector: ir.Value, choices: Sequence[Any]) -> Iterator[Any]:
    """Each choice, with the builder in the block that runs when `selector` is its index."""
    done = builder.append_basic_block()
    switch = builder.switch(selector, done)
    for index, choice in enumerate(choices):
        builder.position_at_end(builder.append_basic_block())
        switch.add_case(index, builder.block)
        yield choice
        builder.branch(done)
    builder.position_at_end(done)


def _define_feature(_: Any, codes: Any, inputs: Any, features: Any, index: Any, filled: Any) -> Any:
    """Fill `codes[index, :filled]` from the integers of that feature's inputs, by its own expression."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        math, parts = FeatureVectors(builder, _FEATURE_LANES), _BLOCK // _FEATURE_LANES
        narrow = ir.VectorType(ir.IntType(8), _FEATURE_LANES)
        items = (
            ir.ArrayType(narrow, parts),
            ir.ArrayType(math.type, parts),
            ir.ArrayType(_WORD, 1 + _MOST_FIELDS),
        )
        codes, inputs, table = map(partial(_pointer, context, builder), signature.args, arguments, items)
        index, filled = arguments[3:]
        last_part = builder.udiv(builder.sub(filled, _WORD(1)), _WORD(_FEATURE_LANES))
        tag, *fields = cgutils.unpack_tuple(builder, builder.load(builder.gep(table, [index])))
        for kind in _cases(builder, tag, _KINDS):
            feature = kind(*fields[: len(kind.__struct_fields__)])
            with cgutils.for_range(builder, builder.add(last_part, _WORD(1))) as part:
                places = (builder.gep(inputs, [_WORD(i), part.index]) for i in range(len(feature.slots)))
                quantity = feature.quantity(math, *(builder.load(place, align=4) for place in places))
                code = builder.trunc(feature.code(math, quantity), narrow)
                builder.store(code, builder.gep(codes, [index, part.index]), align=1)

    return types.void(codes, inputs, features, types.int32, types.int32), generate


def _define_program(_: Any, accumulators: Any, codes: Any, steps: Any, start: Any, end: Any) -> Any:
    """Run `steps[start:end]` on a block of codes. The accumulators stay in registers until the end."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        lanes = ir.VectorType(ir.IntType(ACCUMULATOR_BITS), _BLOCK)
        items = lanes, ir.VectorType(ir.IntType(8), _BLOCK), ir.ArrayType(_WORD, 3)
        results, blocks, table = map(partial(_pointer, context, builder), signature.args, arguments, items)
        held = cgutils.alloca_once_value(builder, lanes(None))
        with cgutils.for_range_slice(builder, arguments[3], arguments[4], _WORD(1), _WORD) as (position, _):
            tag, feature, weight = cgutils.unpack_tuple(builder, builder.load(builder.gep(table, [position])))
            weights = splat(builder, builder.trunc(weight, lanes.element), _BLOCK)
            for op in _cases(builder, tag, _OPS):
                operand = builder.zext(builder.load(builder.gep(blocks, [feature]), align=1), lanes)
                operand = builder.mul(operand, weights) if op in LINEAR_OPS else operand
                builder.store(apply(op, Vectors(builder), builder.load(held), operand), held)
        builder.store(builder.load(held), results, align=2)

    return types.void(accumulators, codes, steps, types.int32, types.int32), generate


_run_feature: Any = intrinsic(_define_feature)
_run_program: Any = intrinsic(_define_program)


@jit()
def _route(
    rows: NDArray[np.float32],
    loads: NDArray,
    features: NDArray[np.int32],
    steps: NDArray,
    nodes: NDArray,
    scratch: NDArray[np.int32],
    codes: NDArray[np.uint8],
    accumulators: NDArray[np.int16],
    leaves: NDArray[np.int32],
) -> None:
    # One array serves for three, since each argument adds to the time of a call for one row.
    places, values, inputs = scratch[0], scratch[1].view(np.float32), scratch[2:]
    for start in range(0, rows.shape[0], _BLOCK):
        filled = rows.shape[0] - start if rows.shape[0] - start < _BLOCK else _BLOCK
        loaded = 0
        for index in range(features.shape[0]):
            while loaded < loads.shape[0] and loads[loaded].feature == index:
                load = loads[loaded]
                place, slot, scale, categories = load.input, load.slot, load.scale, load.categories
                for lane in range(filled):
                    values[lane] = rows[np.uint64(start + lane), slot]
                for lane in range(filled):
                    value = values[lane] * scale
                    clamped = value if value > -_LARGEST else -_LARGEST
                    integer = np.int32(clamped if clamped < _LARGEST else _LARGEST)
                    if categories >= 0:
                        known = (value >= 0) & (value < categories) & (np.float32(integer) == value)
                        integer = integer if known else np.int32(UNSEEN)
                    inputs[place, lane] = integer if value == value else np.int32(MISSING)
                loaded += 1
            _run_feature(codes, inputs, features, index, filled)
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
