"""The operators' primitives as LLVM instructions on vectors of 16-bit lanes."""

from typing import Any

from llvmlite import ir

from dapgc.model.ops import FRACTION_BITS, ONE


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(ir.Undefined), scalar, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, lanes)(None))


class Vectors:
    def __init__(self, builder: Any) -> None:
        self.builder = builder
        self.add, self.subtract = builder.add, builder.sub
        self.negate, self.select = builder.neg, builder.select

    def multiply(self, a: Any, b: Any) -> Any:
        # With a split at the binary point and b a code, both partial products fit 16 bits.
        builder = self.builder
        point, mask = (a.type([value] * a.type.count) for value in (FRACTION_BITS, ONE - 1))
        whole, fraction = builder.ashr(a, point), builder.and_(a, mask)
        return builder.add(builder.mul(whole, b), builder.lshr(builder.mul(fraction, b), point))

    def less(self, a: Any, b: Any) -> Any:
        return self.builder.icmp_signed("<", a, b)
