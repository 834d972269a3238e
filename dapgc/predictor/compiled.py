"""Two compiled loops that run any `FlatGraph`: one for classes, and one for graded probabilities.

Rows go through in blocks. Each vertex that some row of the block reaches runs on all of them in vector
registers, which is cheaper than the mispredicted branches of following one row at a time. The loops are
written as LLVM vector code, since numba takes over three times as long to compile them from Python.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.lowering.probability import CERTAIN, MAX_GAP, odds
from dapgc.model.features import Feature
from dapgc.model.ops import ACCUMULATOR_BITS, LINEAR_OPS, Op, apply
from dapgc.model.schema import MAX_INTEGER, MISSING, UNSEEN
from dapgc.model.scores import BASE_SHIFT, MAX_MARGIN_STEPS
from dapgc.predictor.ir_values import FLOAT, INDEX, WORD, IrMatrix, IrValue, IrVariable, cases, loop, repeated
from dapgc.vectors import FeatureVectors, Vectors

BLOCK = 128
OPS = tuple(Op)
KINDS = get_args(Feature)
# What a term's margin is measured from: a node's threshold, on either side of it, or a team's best bid.
BELOW, ABOVE, BEHIND = range(3)
# Work on 32 bits is done a part of a block at a time, so that a call for one row does little.
_PART = 16
_SHORT = ir.IntType(ACCUMULATOR_BITS)
_UNSIGNED = (1 << ACCUMULATOR_BITS) - 1


class _Walk:
    """Writes the code that takes a block of rows to their ends."""

    def __init__(self, builder: Any, *arrays: IrMatrix) -> None:
        self.builder = builder
        self.rows, self.loads, self.features, self.steps, self.bids, self.vertices = arrays[:6]
        self.inputs, self.codes, self.results = arrays[6:]
        self.places = IrMatrix.local(builder, _SHORT, BLOCK)

    @contextmanager
    def blocks(self) -> Iterator[None]:
        with loop(0, self.rows.height, BLOCK) as self.start:
            self.filled = (self.rows.height - self.start).at_most(BLOCK)
            yield

    def run(self) -> None:
        with self.blocks():
            self.encode()
            self.walk()
            with loop(0, self.filled) as lane:
                self.results.store(self.ends(lane), 0, self.start + lane)

    def ends(self, lane: IrValue, lanes: int = 0) -> IrValue:
        return (self.places.load(0, lane, lanes).to(WORD) & _UNSIGNED) - self.vertices.height

    def encode(self) -> None:
        math = FeatureVectors(self.builder, _PART)
        with loop(0, self.features.height) as index:
            first, last, tag = self.features.fields(index, 3)
            with loop(first, last) as load:
                self.convert(*self.loads.fields(load, 4))
            for kind in cases(tag, KINDS):
                fields = self.features.fields(index, 3 + len(kind.__struct_fields__))[3:]
                feature = kind(*(field.value for field in fields))
                with loop(0, self.filled, _PART) as lane:
                    inputs = (self.inputs.load(i, lane, _PART).value for i in range(len(feature.slots)))
                    code = feature.code(math, feature.quantity(math, *inputs))
                    self.codes.store(IrValue(self.builder, code), index, lane)

    def convert(self, place: IrValue, slot: IrValue, scale: IrValue, categories: IrValue) -> None:
        """A slot's raw values become a row of `inputs`."""
        raw = IrMatrix.local(self.builder, FLOAT, BLOCK)
        with loop(0, self.filled) as lane:
            raw.store(self.rows.load(self.start + lane, slot), 0, lane)
        with loop(0, self.filled, _PART) as lane:
            value = raw.load(0, lane, _PART) * scale.new("bitcast", scale.value, FLOAT)
            integer = value.at_least(-MAX_INTEGER).at_most(MAX_INTEGER).to(WORD)
            known = (integer > -1) & (integer < categories) & value.equals(integer)
            integer = integer.only_if(known | (categories < 0), UNSEEN)
            self.inputs.store(integer.only_if(value.equals(value), MISSING), place, lane)

    def walk(self) -> None:
        lanes = IrValue(self.builder, ir.VectorType(_SHORT, BLOCK)(list(range(BLOCK))))
        self.places.store(repeated(self.builder, 0, _SHORT, BLOCK).only_if(lanes < self.filled, -1))
        with loop(0, self.vertices.height) as vertex, self.builder.if_then(self.at(vertex).any().value):
            best, onward = self.highest_bid(vertex)
            self.after_vertex(vertex, best)
            self.places.store(onward.only_if(self.at(vertex), self.places.load(lanes=BLOCK)))

    def at(self, vertex: IrValue) -> IrValue:
        return self.places.load(lanes=BLOCK).equals(vertex)

    def highest_bid(self, vertex: IrValue) -> tuple[IrValue, IrValue]:
        """The highest bid, and where the first to make it leads."""
        first, last, floor, fallback = self.vertices.fields(vertex, 4)
        best, onward = (IrVariable(repeated(self.builder, each, _SHORT, BLOCK)) for each in (floor, fallback))
        with loop(first, last) as bid:
            start, stop, offset, to = self.bids.fields(bid, 4)
            amount = self.program(start, stop, offset)
            self.after_bid(bid - first, amount)
            onward.set(onward.get().unless(amount > best.get(), to))
            best.set(amount.at_least(best.get()))
        return best.get(), onward.get()

    def program(self, start: IrValue, stop: IrValue, offset: IrValue) -> IrValue:
        accumulator = IrVariable(repeated(self.builder, offset, _SHORT, BLOCK))
        with loop(start, stop) as step:
            tag, feature, weight = self.steps.fields(step, 3)
            for op in cases(tag, OPS):
                code = self.codes.load(feature, lanes=BLOCK)
                operand = code.new("zext", code.value, ir.VectorType(_SHORT, BLOCK))
                operand = operand * weight if op in LINEAR_OPS else operand
                result = apply(op, Vectors(self.builder), accumulator.get().value, operand.value)
                accumulator.set(IrValue(self.builder, result))
        return accumulator.get()

    def after_bid(self, position: IrValue, amount: IrValue) -> None:
        """Classes need nothing more."""

    def after_vertex(self, vertex: IrValue, best: IrValue) -> None:
        """Classes need nothing more."""


class _GradedWalk(_Walk):
    """Also keeps class scores on the way, and turns them into probabilities."""

    def __init__(self, builder: Any, *arrays: IrMatrix) -> None:
        super().__init__(builder, *arrays[:-3])
        self.terms, self.amounts, self.scores = arrays[-3:]

    def run(self) -> None:
        with self.blocks():
            self.encode()
            with loop(0, self.scores.height) as label:
                self.scores.store(repeated(self.builder, 0, WORD, BLOCK), label)
            self.walk()
            with loop(0, self.filled, _PART) as lane:
                self.softmax(lane)
            with loop(0, self.filled) as lane, loop(0, self.scores.height) as label:
                share = self.scores.load(label, lane).to(ir.DoubleType()) * (1 / CERTAIN)
                self.results.store(share, self.start + lane, label)

    def after_bid(self, position: IrValue, amount: IrValue) -> None:
        self.amounts.store(amount, position)

    def after_vertex(self, vertex: IrValue, best: IrValue) -> None:
        highest = IrMatrix.local(self.builder, _SHORT, BLOCK)
        highest.store(best)
        _, _, floor, _, first, last = self.vertices.fields(vertex, 6)
        with loop(first, last) as term:
            position, side, shift, label, base, slope = self.terms.fields(term, 6)
            with loop(0, self.filled, _PART) as lane:
                reference = highest.load(0, lane, _PART).to(WORD).only_if(side.equals(BEHIND), floor)
                behind = reference - self.amounts.load(position, lane, _PART)
                margin = behind.unless(side.equals(ABOVE), -1 - behind)
                gain = (margin >> shift).at_most(MAX_MARGIN_STEPS) * slope + base * (1 << BASE_SHIFT)
                counts = self.places.load(0, lane, _PART).equals(vertex) & (margin > -1)
                self.scores.store(self.scores.load(label, lane, _PART) + gain.only_if(counts, 0), label, lane)

    def softmax(self, lane: IrValue) -> None:
        """`graded_parts`, in place."""
        scores, classes, own = self.scores, self.scores.height, self.ends(lane, _PART)
        top = IrVariable(scores.load(0, lane, _PART))
        total, left = (IrVariable(repeated(self.builder, each, WORD, _PART)) for each in (0, CERTAIN))
        with loop(1, classes) as label:
            top.set(top.get().at_least(scores.load(label, lane, _PART)))
        with loop(0, classes) as label:
            gap = (top.get() - scores.load(label, lane, _PART) >> BASE_SHIFT).at_most(MAX_GAP)
            weight = odds(gap.unless(own.equals(label), 0))
            scores.store(weight, label, lane)
            total.set(total.get() + weight)
        scale = repeated(self.builder, (CERTAIN - 1 - classes) * (1 << 16), WORD, _PART) // total.get()
        with loop(0, classes) as label:
            part = 1 + (scores.load(label, lane, _PART) * scale >> 16)
            scores.store(part, label, lane)
            left.set(left.get() - part)
        with loop(0, classes) as label:
            rest = left.get().only_if(own.equals(label), 0)
            scores.store(scores.load(label, lane, _PART) + rest, label, lane)


def _as_intrinsic(writer: type[_Walk]) -> Any:
    """Takes a tuple of the writer's arrays. One of a single dimension is one row."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        matrices = []
        for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True):
            array = context.make_array(kind)(context, builder, value)
            height, width = [INDEX(1), *cgutils.unpack_tuple(builder, array.shape)][-2:]
            matrices.append(IrMatrix(builder, array.data, height, width))
        writer(builder, *matrices).run()

    return intrinsic(lambda _, arrays: (types.void(arrays), generate))


_walk, _graded_walk = _as_intrinsic(_Walk), _as_intrinsic(_GradedWalk)


# The arrays are named one by one, since `*arrays` adds to the time of a call for one row.
@jit()
def find_ends(
    rows: NDArray,
    loads: NDArray,
    features: NDArray,
    steps: NDArray,
    bids: NDArray,
    vertices: NDArray,
    inputs: NDArray,
    codes: NDArray,
    ends: NDArray,
) -> None:
    _walk((rows, loads, features, steps, bids, vertices, inputs, codes, ends))


@jit()
def find_probabilities(
    rows: NDArray,
    loads: NDArray,
    features: NDArray,
    steps: NDArray,
    bids: NDArray,
    vertices: NDArray,
    inputs: NDArray,
    codes: NDArray,
    shares: NDArray,
    terms: NDArray,
    amounts: NDArray,
    scores: NDArray,
) -> None:
    _graded_walk(
        (rows, loads, features, steps, bids, vertices, inputs, codes, shares, terms, amounts, scores)
    )
