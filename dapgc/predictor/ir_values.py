"""LLVM values and arrays that Python's operators build instructions on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from dapgc.vectors import splat

INDEX, WORD, FLOAT = ir.IntType(64), ir.IntType(32), ir.FloatType()


def _element(kind: Any) -> Any:
    return getattr(kind, "element", kind)


def _operator(on_integers: str, on_floats: str = "", reflected: bool = False) -> Callable[..., "IrValue"]:
    def method(self: "IrValue", other: Any) -> "IrValue":
        name = on_integers if isinstance(_element(self.value.type), ir.IntType) else on_floats
        operands = self.value, self.like(other)
        instruction, *condition = name.split()
        return self.new(instruction, *condition, *(operands[::-1] if reflected else operands))

    return method


class IrValue:
    """A scalar or a vector. The other side of an operator takes its type. Integers are signed."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    __add__, __sub__, __mul__ = _operator("add"), _operator("sub"), _operator("mul", "fmul")
    __radd__, __rsub__, __rmul__ = __add__, _operator("sub", reflected=True), __mul__
    __floordiv__, __rshift__ = _operator("udiv"), _operator("ashr")
    __and__, __or__ = _operator("and_"), _operator("or_")
    __lt__, __gt__ = (_operator(f"icmp_signed {sign}", f"fcmp_ordered {sign}") for sign in "<>")
    equals = _operator("icmp_signed ==", "fcmp_ordered ==")

    def new(self, instruction: str, *operands: Any) -> "IrValue":
        return IrValue(self.builder, getattr(self.builder, instruction)(*operands))

    def like(self, other: Any) -> Any:
        """A number or a value, with this one's type."""
        kind, lanes = _element(self.value.type), getattr(self.value.type, "count", 0)
        if not isinstance(other, IrValue):
            return splat(self.builder, kind(other), lanes) if lanes else kind(other)
        value = other.to(kind).value
        return value if value.type == self.value.type else splat(self.builder, value, lanes)

    def to(self, kind: Any) -> "IrValue":
        """Converted to another type of element. A float must fit."""
        own, lanes = _element(self.value.type), getattr(self.value.type, "count", 0)
        if own == kind:
            return self
        if not isinstance(own, ir.IntType):
            instruction = "fptosi"
        elif not isinstance(kind, ir.IntType):
            instruction = "sitofp"
        else:
            instruction = "sext" if own.width < kind.width else "trunc"
        return self.new(instruction, self.value, ir.VectorType(kind, lanes) if lanes else kind)

    def only_if(self, condition: "IrValue", otherwise: Any) -> "IrValue":
        return self.new("select", condition.value, self.value, self.like(otherwise))

    def unless(self, condition: "IrValue", instead: Any) -> "IrValue":
        return self.new("select", condition.value, self.like(instead), self.value)

    def at_most(self, limit: Any) -> "IrValue":
        return self.only_if(self < limit, limit)

    def at_least(self, limit: Any) -> "IrValue":
        """NaN gives the limit."""
        return self.only_if(self > limit, limit)

    def any(self) -> "IrValue":
        bits = self.new("bitcast", self.value, ir.IntType(self.value.type.count))
        return self.new("icmp_unsigned", "!=", bits.value, bits.like(0))


class IrMatrix:
    """A contiguous array of `height` rows of `width` items."""

    def __init__(self, builder: Any, data: Any, height: Any, width: Any) -> None:
        self.builder, self.data = builder, data
        self.height, self.width = IrValue(builder, height), IrValue(builder, width)

    @classmethod
    def local(cls, builder: Any, kind: Any, width: int) -> "IrMatrix":
        """One row of zeros, on the stack."""
        data = cgutils.alloca_once(builder, ir.VectorType(kind, width))
        return cls(builder, builder.bitcast(data, kind.as_pointer()), INDEX(1), INDEX(width))

    def _pointer(self, row: Any, column: Any, kind: Any) -> Any:
        offset = self.width * row + column
        return self.builder.bitcast(self.builder.gep(self.data, [offset.value]), kind.as_pointer())

    def load(self, row: Any = 0, column: Any = 0, lanes: int = 0) -> IrValue:
        item = self.data.type.pointee
        pointer = self._pointer(row, column, ir.VectorType(item, lanes) if lanes else item)
        return IrValue(self.builder, self.builder.load(pointer, align=1))

    def fields(self, row: Any, count: int) -> list[IrValue]:
        return [self.load(row, column) for column in range(count)]

    def store(self, value: IrValue, row: Any = 0, column: Any = 0) -> None:
        stored = value.to(self.data.type.pointee).value
        self.builder.store(stored, self._pointer(row, column, stored.type), align=1)


class IrVariable:
    """A value that a loop changes. LLVM keeps it in registers."""

    def __init__(self, first: IrValue) -> None:
        self._first, self._place = first, cgutils.alloca_once_value(first.builder, first.value)

    def get(self) -> IrValue:
        return self._first.new("load", self._place)

    def set(self, value: IrValue) -> None:
        self._first.builder.store(value.value, self._place)


def repeated(builder: Any, value: Any, kind: Any, lanes: int) -> IrValue:
    return IrValue(builder, IrValue(builder, ir.VectorType(kind, lanes)(None)).like(value))


@contextmanager
def loop(start: Any, stop: IrValue, step: int = 1) -> Iterator[IrValue]:
    stop = stop.to(INDEX)
    steps = cgutils.for_range_slice(stop.builder, stop.like(start), stop.value, INDEX(step), INDEX)
    with steps as (index, _):
        yield IrValue(stop.builder, index)


def cases(selector: IrValue, choices: Sequence[Any]) -> Iterator[Any]:
    """Each choice, with the builder in the block that runs when `selector` is its index."""
    builder = selector.builder
    done = builder.append_basic_block()
    switch = builder.switch(selector.value, done)
    for index, choice in enumerate(choices):
        builder.position_at_end(builder.append_basic_block())
        switch.add_case(index, builder.block)
        yield choice
        builder.branch(done)
    builder.position_at_end(done)
