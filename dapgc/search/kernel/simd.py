"""Vectors of 16 reals as values in compiled code, with the usual operators.

A loop written with them needs no remainder, no check for overlap and no luck with LLVM's vectoriser, so it
compiles quickly. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from dapgc import vectors
from dapgc.search.kernel.lanes import Generated, fetch_ahead, intrinsic

LANES = 16
# The vectors of a product that `add_products` works out together.
PRODUCT_ROWS = 8
_PAIR = types.UniTuple(types.intp, 2)


def whole_vectors(count: int) -> int:
    """The count, rounded up to fill them."""
    return -(-count // LANES) * LANES


class _Simd(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"simd({element})")


@extending.register_model(_Simd)
def _model(manager: Any, simd: _Simd) -> Any:
    vector = ir.VectorType(manager.lookup(simd.element).get_value_type(), LANES)
    return extending.models.PrimitiveModel(manager, simd, vector)


def _simd_of(kind: Any) -> _Simd:
    """Only float64 makes vectors of float64."""
    return _Simd(types.float64 if kind == types.float64 else types.float32)


def _spread(context: Any, builder: Any, value: Any, kind: Any, simd: _Simd) -> Any:
    """A vector as it is, or a number in every lane."""
    if kind == simd:
        return value
    return vectors.splat(builder, context.cast(builder, value, kind, simd.element), LANES)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    suffix = f"v{LANES}{arguments[-1].type.element.intrinsic_name}"
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"{name}.{suffix}"), arguments
    )


def _binary(function: Any, instruction: str) -> None:
    """Define `function` on two vectors, or on a vector and a number."""

    def result_type(a: Any, b: Any) -> Any:
        return a if isinstance(a, _Simd) else b if isinstance(b, _Simd) else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        operands = (_spread(context, builder, *pair, signature.return_type) for pair in pairs)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    extending.type_callable(function)(lambda _: result_type)
    for kinds in (_Simd, _Simd), (_Simd, types.Number), (types.Number, _Simd):
        extending.lower_builtin(function, *kinds)(generate)


for _name in ("add", "sub", "mul", "truediv"):
    for _function in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _binary(_function, f"f{_name[-3:]}")


def _chooser(comparison: str) -> Any:
    def choose(_: Any, a: Any, b: Any) -> Generated:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            other = _spread(context, builder, args[1], b, a)
            return builder.select(builder.fcmp_ordered(comparison, args[0], other), args[0], other)

        return a(a, b), generate

    return intrinsic(choose)


def _lane_by_lane(name: str) -> Any:
    return intrinsic(
        lambda _, a: (a(a), lambda _, builder, __, args: _call(builder, name, args[0].type, *args))
    )


def _across_lanes(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """In pairs, halving the vector each time."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, word = args[0], ir.IntType(32)
        while half := vector.type.count // 2:
            masks = (ir.VectorType(word, half)(list(range(start, start + half))) for start in (0, half))
            vector = combine(builder, *(builder.shuffle_vector(vector, vector, mask) for mask in masks))
        return builder.extract_element(vector, word(0))

    return intrinsic(lambda _, a: (a.element(a), generate))


minimum, maximum = _chooser("<"), _chooser(">")
absolute, rint, sqrt = (_lane_by_lane(f"llvm.{name}") for name in ("fabs", "rint", "sqrt"))
total = _across_lanes(lambda builder, a, b: builder.fadd(a, b))
largest = _across_lanes(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def splat(_: Any, number: Any) -> Generated:
    simd = _simd_of(number)
    return simd(number), lambda context, builder, _, args: _spread(context, builder, args[0], number, simd)


def _polynomial(builder: Any, x: Any, *coefficients: float) -> Any:
    """From the highest power down."""
    result, *others = (x.type([coefficient] * LANES) for coefficient in coefficients)
    for other in others:
        result = builder.fadd(builder.fmul(result, x, flags=["contract"]), other, flags=["contract"])
    return result


@intrinsic
def exp(_: Any, x: Any) -> Generated:
    """Within 0.5% of e**x from -7 to 7, and smooth. An argument beyond ±20 is taken as ±20."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        held = args[0]
        for comparison, limit in (">", -20), ("<", 20):
            end = held.type([limit] * LANES)
            held = builder.select(builder.fcmp_ordered(comparison, held, end), held, end)
        # The series for e**(x / 32), squared five times.
        result = _polynomial(builder, held, 1 / 6 / 32**3, 1 / 2 / 32**2, 1 / 32, 1)
        for _ in range(5):
            result = builder.fmul(result, result)
        return result

    return x(x), generate


@intrinsic
def log(_: Any, x: Any) -> Generated:
    """Within 0.0003 of the natural logarithm of a positive float32, and exact at 1."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        reals, words = args[0].type, ir.VectorType(ir.IntType(32), LANES)
        bits, fraction_bits = builder.bitcast(args[0], words), words([23] * LANES)
        # A power of two, and a factor between the roots of 1/2 and of 2.
        power = builder.ashr(builder.sub(bits, words([0x3F3504F3] * LANES)), fraction_bits)
        factor = builder.bitcast(builder.sub(bits, builder.shl(power, fraction_bits)), reals)
        near = builder.fsub(factor, reals([1] * LANES))
        # In two halves, so that fewer instructions wait for each other.
        low, high = (
            _polynomial(builder, near, -0.50230, 0.99949),
            _polynomial(builder, near, -0.22582, 0.35566),
        )
        cubic = builder.fadd(
            builder.fmul(builder.fmul(near, near), high, flags=["contract"]), low, flags=["contract"]
        )
        rest = builder.fmul(cubic, near, flags=["contract"])
        whole = builder.fmul(builder.sitofp(power, reals), reals([math.log(2)] * LANES))
        return builder.fadd(whole, rest, flags=["contract"])

    return x(x), generate


def _item(context: Any, builder: Any, kind: Any, array: Any, index_kind: Any, index: Any) -> Any:
    """The address of `array[index]`, where the index is an integer or a tuple of them."""
    # A loop over vectors gains nothing from being unrolled, which would take long to compile.
    builder.function.attributes.add("optsize")
    many = isinstance(index_kind, types.BaseTuple)
    pairs = (
        zip(cgutils.unpack_tuple(builder, index), index_kind, strict=True) if many else [(index, index_kind)]
    )
    indices = [context.cast(builder, *pair, types.intp) for pair in pairs]
    return cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, array), indices
    )


def _address(context: Any, builder: Any, kind: Any, *place: Any) -> Any:
    """Of the vector that starts at an `_item`."""
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(_item(context, builder, kind, *place), vector.as_pointer())


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Generated:
    """Start to fetch the cache line of `array[index]`, which need not exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        fetch_ahead(builder, _item(context, builder, array, args[0], index, args[1]))

    return types.void(array, index), generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Generated:
    """`array[index]` and the 15 numbers after it. Integers become float32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, array, args[0], index, args[1]), align=1)
        if isinstance(array.dtype, types.Float):
            return vector
        convert = builder.sitofp if array.dtype.signed else builder.uitofp
        return convert(vector, context.get_value_type(signature.return_type))

    return _simd_of(array.dtype)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Generated:
    """The reverse of `load`. In an array of integers, values are rounded towards 0, and must fit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = args[2]
        if isinstance(array.dtype, types.Integer):
            words = builder.fptosi(vector, ir.VectorType(ir.IntType(32), LANES))
            vector = builder.trunc(words, ir.VectorType(context.get_data_type(array.dtype), LANES))
        builder.store(vector, _address(context, builder, array, args[0], index, args[1]), align=1)

    return types.void(array, index, values), generate


def _product_adder(by_rows: bool) -> Any:
    def add(_: Any, out: Any, left: Any, right: Any, depth: Any, i: Any, j: Any) -> Generated:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            def at(which: int, row: Any, column: Any, *, locate: Any = _address) -> Any:
                index = cgutils.pack_array(builder, [row, column])
                return locate(context, builder, signature.args[which], args[which], _PAIR, index)

            def add_rows(offsets: range) -> None:
                columns = [builder.add(args[4], args[4].type(offset)) for offset in offsets]
                places = [at(0, column, args[5]) for column in columns]
                # Summed apart from what is there, which keeps the rounding error of a long sum small.
                sums = [cgutils.alloca_once_value(builder, place.type.pointee(None)) for place in places]
                with cgutils.for_range(builder, args[3]) as row:
                    others = builder.load(at(2, row.index, args[5]), align=4)
                    for column, held in zip(columns, sums, strict=True):
                        place = (column, row.index) if by_rows else (row.index, column)
                        own = vectors.splat(builder, builder.load(at(1, *place, locate=_item)), LANES)
                        product = builder.fmul(own, others, flags=["contract"])
                        builder.store(builder.fadd(builder.load(held), product, flags=["contract"]), held)
                for place, held in zip(places, sums, strict=True):
                    added = builder.fadd(builder.load(held), builder.load(place, align=4))
                    builder.store(added, place, align=4)

            # Narrower registers hold only half of the sums at once.
            *_, features = context.codegen().magic_tuple()
            count = PRODUCT_ROWS if "+avx512f" in features else PRODUCT_ROWS // 2
            for first in range(0, PRODUCT_ROWS, count):
                add_rows(range(first, first + count))

        return types.void(out, left, right, types.intp, types.intp, types.intp), generate

    return intrinsic(add)


# `out[i:i + 8, j:j + 16] += left[:depth, i:i + 8].T @ right[:depth, j:j + 16]`, summed in registers.
add_products = _product_adder(by_rows=False)
# The same with `left[i:i + 8, :depth]` as the first factor.
add_row_products = _product_adder(by_rows=True)


@intrinsic
def transpose_block(_: Any, source: Any, rows: Any, column: Any, out: Any, i: Any, j: Any) -> Generated:
    """`out[i:i + 16, j:j + 16] = source[rows[j:j + 16], column:column + 16].T`, for arrays of bytes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def at(which: int, row: Any, column: Any) -> Any:
            index = cgutils.pack_array(builder, [row, column])
            return _address(context, builder, signature.args[which], args[which], _PAIR, index)

        offsets, half, lines = [args[4].type(offset) for offset in range(LANES)], LANES // 2, []
        for offset in offsets:
            row = builder.load(
                _item(context, builder, rows, args[1], types.intp, builder.add(args[5], offset))
            )
            lines.append(
                builder.load(at(0, context.cast(builder, row, rows.dtype, types.intp), args[2]), align=1)
            )
        masks = [
            ir.VectorType(ir.IntType(32), LANES)([start + n // 2 + n % 2 * LANES for n in range(LANES)])
            for start in (0, half)
        ]
        # Four perfect shuffles exchange the four bits of the row with those of the column.
        for _ in range(4):
            lines = [builder.shuffle_vector(lines[n], lines[n + half], m) for n in range(half) for m in masks]
        for offset, line in zip(offsets, lines, strict=True):
            builder.store(line, at(3, builder.add(args[4], offset), args[5]), align=1)

    return types.void(source, rows, types.intp, out, types.intp, types.intp), generate


@intrinsic
def where_positive(_: Any, tested: Any, then: Any, otherwise: Any) -> Generated:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = (
            _spread(context, builder, *pair, tested) for pair in ((args[1], then), (args[2], otherwise))
        )
        return builder.select(builder.fcmp_ordered(">", args[0], args[0].type(None)), *choices)

    return tested(tested, then, otherwise), generate


@intrinsic
def pack(_: Any, values: Any, tested: Any) -> Generated:
    """The `values` where `tested` is above 0, moved to the first lanes. The other lanes are 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # As integers, since LLVM aborts on reals wherever the processor has no instruction for this.
        words = builder.bitcast(args[0], ir.VectorType(ir.IntType(32), LANES))
        kept, zeros = builder.fcmp_ordered(">", args[1], args[1].type(None)), words.type(None)
        packed = _call(builder, "llvm.experimental.vector.compress", words.type, words, kept, zeros)
        return builder.bitcast(packed, args[0].type)

    return values(values, tested), generate


@intrinsic
def count_positive(_: Any, tested: Any) -> Generated:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", args[0], args[0].type(None)), ir.IntType(LANES))
        return builder.zext(builder.ctpop(bits), context.get_value_type(types.intp))

    return types.intp(tested), generate


@intrinsic
def counting_from(_: Any, first: Any) -> Generated:
    simd = _Simd(types.float32)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        firsts = _spread(context, builder, args[0], first, simd)
        return builder.fadd(firsts, firsts.type(list(map(float, range(LANES)))))

    return simd(first), generate
