"""One compiled loop that runs any graph from flat arrays.

Rows go through in blocks. Each node that some row of the block reaches runs on all of them in vector
registers, which is cheaper than the mispredicted branches of following one row at a time.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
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
from dapgc.lowering.probability import CERTAIN, probabilities
from dapgc.lowering.probability_arrays import parts_of_scores
from dapgc.model import Model
from dapgc.model.features import Feature
from dapgc.model.graph import Graph, Node, Program, Successor
from dapgc.model.ops import ACCUMULATOR_BITS, LINEAR_OPS, Op, apply
from dapgc.model.schema import MAX_INTEGER, MISSING, UNSEEN, Kind
from dapgc.model.scores import BASE_SHIFT, MAX_MARGIN_STEPS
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
_BID = np.dtype([(name, "i4") for name in ("start", "end", "offset", "to", "shift", "first", "last")])
_TERM = np.dtype([("label", "i4"), ("base", "i4"), ("slope", "i4")])
_VERTEX = np.dtype([("start", "i4"), ("end", "i4"), ("is_node", "i4")])
# A slot to convert before a feature, and which of that feature's inputs it is. A number has -1 categories.
_LOAD = np.dtype([("feature", "i4"), ("input", "u4"), ("slot", "u4"), ("scale", "f4"), ("categories", "f4")])


class FlatGraph:
    """Leaves are numbered on from the vertices. A node is two bids: its threshold less 1, and its program."""

    def __init__(self, graph: Graph, model: Model) -> None:
        position = {feature: index for index, feature in enumerate(graph.used_features)}
        leaf_numbers = count(len(graph.vertices))
        steps: list[tuple[int, int, int]] = []
        bids: list[tuple[int, ...]] = []
        terms: list[tuple[int, ...]] = []
        vertices = []
        for vertex in graph.vertices:
            offers: list[tuple[Program, int, Successor]]
            if isinstance(vertex, Node):
                offers = [((), vertex.threshold - 1, vertex.below), (vertex.program, 0, vertex.above)]
            else:
                offers = [(bid.program, bid.offset, bid.leaf) for bid in vertex.bids]
            vertices.append((len(bids), len(bids) + len(offers), isinstance(vertex, Node)))
            for side, (program, offset, successor) in enumerate(offers):
                start, first, shift = len(steps), len(terms), 0
                steps += [(_OPS.index(step.op), position[step.feature], step.weight) for step in program]
                if graph.graded:
                    shift = vertex.gradings[side].shift
                    terms += map(astuple, vertex.gradings[side].terms)
                to = successor if isinstance(successor, int) else next(leaf_numbers)
                bids.append((start, len(steps), offset, to, shift, first, len(terms)))
        self._graph, self._class_count = graph, len(model.schema.labels)
        self._leaf_classes = np.array([leaf.label for leaf in graph.leaves()], np.int32)
        self._most_bids = max((end - start for start, end, _ in vertices), default=0)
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
        self._bids, self._terms = np.array(bids, _BID), np.array(terms, _TERM)
        self._vertices = np.array(vertices, _VERTEX)

    def classes(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        return self._leaf_classes.take(self._leaves(rows))

    def probabilities(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        if not self._graph.graded:
            return self._leaf_probabilities.take(self._leaves(rows), axis=0)
        result = np.empty((len(rows), self._class_count))
        for start in range(0, len(rows), 4096):
            part = rows[start : start + 4096]
            scores = np.zeros((self._class_count, len(part)), np.int32)
            labels = self._leaf_classes.take(self._leaves(part, scores))
            result[start : start + 4096] = parts_of_scores(scores, labels).T / CERTAIN
        return result

    @cached_property
    def _leaf_probabilities(self) -> NDArray[np.float64]:
        return np.array([probabilities(leaf) for leaf in self._graph.leaves()], np.float64)

    def _leaves(
        self, rows: NDArray[np.float32], scores: NDArray[np.int32] | None = None
    ) -> NDArray[np.int32]:
        # Always read-only, because numba would compile again for each of the two kinds.
        read_only = np.ascontiguousarray(rows, np.float32).view()
        read_only.flags.writeable = False
        leaves = np.empty(len(rows), np.int32)
        _route(
            read_only,
            self._loads,
            self._features,
            self._steps,
            self._bids,
            self._terms,
            self._vertices,
            np.empty((4 + self._most_inputs, _BLOCK), np.int32),
            np.empty((len(self._features), _BLOCK), np.uint8),
            np.empty((self._most_bids, _BLOCK), np.int16),
            leaves,
            scores,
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
    bids: NDArray,
    terms: NDArray,
    vertices: NDArray,
    scratch: NDArray[np.int32],
    codes: NDArray[np.uint8],
    accumulators: NDArray[np.int16],
    leaves: NDArray[np.int32],
    scores: NDArray[np.int32] | None,
) -> None:
    # One array serves for five, since each argument adds to the time of a call for one row.
    places, best, onward = scratch[0], scratch[1], scratch[2]
    values, inputs = scratch[3].view(np.float32), scratch[4:]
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
        for index in range(vertices.shape[0]):
            here = np.int32(index)
            reached = False
            for lane in range(_BLOCK):
                reached |= places[lane] == here
            if not reached:
                continue
            vertex = vertices[index]
            for side in range(vertex.end - vertex.start):
                bid, amounts = bids[vertex.start + side], accumulators[side]
                offset, to = bid.offset, bid.to
                _run_program(amounts, codes, steps, bid.start, bid.end)
                for lane in range(_BLOCK):
                    amount = amounts[lane] + offset
                    wins = (side == 0) | (amount > best[lane])
                    best[lane] = amount if wins else best[lane]
                    onward[lane] = to if wins else onward[lane]
            if scores is not None:
                for side in range(vertex.end - vertex.start):
                    bid = bids[vertex.start + side]
                    for number in range(bid.first, bid.last):
                        term = terms[number]
                        for lane in range(filled):
                            if vertex.is_node:
                                excess = accumulators[1, lane] - bids[vertex.start].offset - 1
                                margin = excess if side else ~excess
                            else:
                                margin = best[lane] - accumulators[side, lane] - bid.offset
                            if places[lane] == here and margin >= 0:
                                gain = term.slope * min(margin >> bid.shift, MAX_MARGIN_STEPS)
                                scores[term.label, start + lane] += (term.base << BASE_SHIFT) + gain
            for lane in range(_BLOCK):
                places[lane] = onward[lane] if places[lane] == here else places[lane]
        for lane in range(filled):
            leaves[np.uint64(start + lane)] = places[lane] - vertices.shape[0]
