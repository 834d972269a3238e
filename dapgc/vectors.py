"""The primitives of operators and of features as LLVM instructions on vectors."""

from typing import Any

from llvmlite import ir

from dapgc.model.ops import FRACTION_BITS, ONE
from dapgc.model.schema import MAX_INTEGER


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(ir.Undefined), scalar, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, lanes)(None))


class Vectors:
    """For operators, on 16-bit lanes."""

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


class FeatureVectors:
    """For features, on 32-bit lanes. A constant is a Python integer, or a scalar known only at run time."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder, self.type = builder, ir.VectorType(ir.IntType(32), lanes)

    def _vector(self, value: Any) -> Any:
        if isinstance(value, int):
            return self.type([value] * self.type.count)
        return value if value.type == self.type else splat(self.builder, value, self.type.count)

    def _call(self, name: str, a: Any, b: Any) -> Any:
        signature = ir.FunctionType(self.type, [self.type] * 2)
        function = self.builder.module.declare_intrinsic(f"llvm.{name}.v{self.type.count}i32", fnty=signature)
        return self.builder.call(function, [self._vector(a), self._vector(b)])

    def equal(self, a: Any, b: Any) -> Any:
        return self.builder.icmp_signed("==", a, self._vector(b))

    def select(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        return self.builder.select(condition, self._vector(if_true), self._vector(if_false))

    def clamp(self, a: Any, low: Any, high: Any) -> Any:
        return self._call("smin", self._call("smax", a, low), high)

    def rescale(self, a: Any, low: Any, multiplier: Any, shift: Any) -> Any:
        product = self.builder.mul(self.builder.sub(a, self._vector(low)), self._vector(multiplier))
        return self.builder.lshr(product, self._vector(shift))

    def saturating_subtract(self, a: Any, b: Any) -> Any:
        return self.clamp(self._call("ssub.sat", a, b), -MAX_INTEGER, MAX_INTEGER)
