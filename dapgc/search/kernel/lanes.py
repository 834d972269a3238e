"""The vector loops under every search, as numba intrinsics.

Spelling the vectors out, rather than hoping that LLVM finds them, keeps every lane at 16 bits and compiles
quickly. The loops exist only inside compiled code, take contiguous arrays by flat index, cover whole blocks
and check no bounds.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from dapgc.model.ops import ACCUMULATOR_BITS, Op, apply
from dapgc.vectors import Vectors, splat

BLOCK = 64
SUM_ROWS = 128
OPS = tuple(Op)

_LANE = ir.IntType(ACCUMULATOR_BITS)
_VECTOR = ir.VectorType(_LANE, BLOCK)
_BYTES = ir.VectorType(ir.IntType(8), BLOCK)

# An intrinsic is called without its first argument, which type checkers do not follow.
intrinsic: Any = extending.intrinsic
Generated = tuple[Any, Callable[..., Any]]


def _blocks(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: Any) -> Any:
    """A function from a block's number to its address, counting from `index`."""
    data = context.make_array(array_type)(context, builder, array).data
    first = builder.bitcast(builder.gep(data, [index]), vector.as_pointer())
    return lambda block: builder.gep(first, [block])


def fetch_ahead(builder: Any, address: Any) -> None:
    """A hint that this address, which need not be valid, will soon be read."""
    word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(address, pointer), word(0), word(2), word(1)])


@contextmanager
def _each_block(builder: Any, rows: Any) -> Iterator[Any]:
    """Loop over the numbers of one block or more. Unrolled, its short runs would mispredict their ends."""
    entry, body, end = builder.block, builder.append_basic_block("block"), builder.append_basic_block("end")
    blocks = builder.udiv(rows, rows.type(BLOCK))
    builder.branch(body)
    builder.position_at_end(body)
    block = builder.phi(rows.type)
    yield block
    following = builder.add(block, rows.type(1))
    block.add_incoming(rows.type(0), entry)
    block.add_incoming(following, builder.block)
    latch = builder.cbranch(builder.icmp_unsigned("<", following, blocks), body, end)
    module = builder.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    # LLVM wants each loop's metadata to list itself first.
    loop = module.add_metadata([body.name + builder.function.name, hint])
    loop.operands = (loop, hint)
    latch.set_metadata("llvm.loop", loop)
    builder.position_at_end(end)


@intrinsic
def run_step(
    _: Any, op: Any, weight: Any, rows: Any, codes: Any, at: Any, before: Any, start: Any, after: Any, to: Any
) -> Generated:
    """`after[to:] = OPS[op](before[start:], weight * codes[at:])`. A weight of None spares the product."""
    weighted = not isinstance(weight, types.NoneType)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        operands = _blocks(context, builder, codes, args[3], args[4], _BYTES)
        sources = _blocks(context, builder, before, args[5], args[6], _VECTOR)
        results = _blocks(context, builder, after, args[7], args[8], _VECTOR)
        done = builder.append_basic_block("done")
        switch = builder.switch(args[0], done)
        for number, each in enumerate(OPS):
            case = builder.append_basic_block(each.name)
            switch.add_case(args[0].type(number), case)
            builder.position_at_end(case)
            with _each_block(builder, args[2]) as block:
                operand = builder.zext(builder.load(operands(block), align=1), _VECTOR)
                if weighted:
                    operand = builder.mul(operand, splat(builder, args[1], BLOCK))
                result = apply(each, Vectors(builder), builder.load(sources(block), align=2), operand)
                builder.store(result, results(block), align=2)
            builder.branch(done)
        builder.position_at_end(done)

    index, factor = types.intp, types.int16 if weighted else weight
    return types.void(types.int32, factor, index, codes, index, before, index, after, index), generate


@intrinsic
def sum_reaching(_: Any, threshold: Any, rows: Any, accumulators: Any, values: Any, start: Any) -> Generated:
    """The sum, which must fit 16 bits, of `values[start:]` where `accumulators` reach `threshold`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tested = _blocks(context, builder, accumulators, args[2], args[4].type(0), _VECTOR)
        addends = _blocks(context, builder, values, args[3], args[4], _VECTOR)
        total = cgutils.alloca_once_value(builder, _VECTOR(None))
        with _each_block(builder, args[1]) as block:
            below = builder.icmp_signed(
                "<", builder.load(tested(block), align=2), splat(builder, args[0], BLOCK)
            )
            addend = builder.select(below, _VECTOR(None), builder.load(addends(block), align=2))
            builder.store(builder.add(builder.load(total), addend), total)
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_LANE, [_VECTOR]), f"llvm.vector.reduce.add.v{BLOCK}i16"
        )
        return builder.call(reduce, [builder.load(total)])

    return types.int16(types.int16, types.intp, accumulators, values, types.intp), generate


@intrinsic
def add_up(_: Any, codes: Any, steps: Any, start: Any, stop: Any, row: Any, sums: Any, to: Any) -> Generated:
    """`sums[to:]` takes the ADD and MINUS `steps[start:stop]` on SUM_ROWS rows from `row`, in registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        wide, narrow = (ir.VectorType(lane, SUM_ROWS) for lane in (_LANE, ir.IntType(8)))
        stride = builder.extract_value(context.make_array(codes)(context, builder, args[0]).shape, 1)
        first = stride.type(0)
        step_at = _blocks(context, builder, steps, args[1], first, ir.ArrayType(ir.IntType(32), 3))
        held = cgutils.alloca_once_value(builder, wide(None))
        with cgutils.for_range_slice(builder, args[2], args[3], stride.type(1)) as (position, _):
            op, feature, weight = cgutils.unpack_tuple(builder, builder.load(step_at(position)))
            is_add = builder.icmp_signed("==", op, op.type(OPS.index(Op.ADD)))
            weight = builder.trunc(builder.select(is_add, weight, builder.neg(weight)), _LANE)
            at = builder.add(builder.mul(builder.zext(feature, stride.type), stride), args[4])
            operand = builder.load(_blocks(context, builder, codes, args[0], at, narrow)(first), align=1)
            # A long program reads more streams than the processor would follow by itself.
            ahead = _blocks(context, builder, codes, args[0], at, _BYTES)
            for block in range(2 * SUM_ROWS // BLOCK, 3 * SUM_ROWS // BLOCK):
                fetch_ahead(builder, ahead(stride.type(block)))
            product = builder.mul(builder.zext(operand, wide), splat(builder, weight, SUM_ROWS))
            builder.store(builder.add(builder.load(held), product), held)
        builder.store(
            builder.load(held), _blocks(context, builder, sums, args[5], args[6], wide)(first), align=2
        )

    return types.void(codes, steps, types.intp, types.intp, types.intp, sums, types.intp), generate
