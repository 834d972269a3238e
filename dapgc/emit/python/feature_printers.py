"""The primitives of features, as Python on one row's integers and as NumPy on a matrix of them."""

from typing import Any

import numpy as np

from dapgc.model.ops import ONE
from dapgc.model.schema import MAX_INTEGER

Operand = str | int
AS_INT32 = ".astype(np.int32)"


def _scaled(a: str, multiplier: Operand, shift: Operand) -> str:
    product = a if multiplier == 1 else f"{a} * {multiplier}"
    shifted = product if shift == 0 else f"{product} >> {shift}"
    return a if shifted == a else f"({shifted})"


class PythonFeatures:
    """Every result but a comparison is a name, a call or in brackets."""

    def equal(self, a: str, b: int) -> str:
        return f"{a} == {b}"

    def select(self, condition: str, if_true: Operand, if_false: Operand) -> str:
        return f"({if_true} if {condition} else {if_false})"

    def clamp(self, a: str, low: int, high: int) -> str:
        if not a.isidentifier():
            return f"min(max({a}, {low}), {high})"
        return f"({low} if {a} < {low} else {high} if {a} > {high} else {a})"

    def rescale(self, a: str, low: int, multiplier: int, shift: int) -> str:
        return _scaled(f"({a} - {low})".replace("- -", "+ ") if low else a, multiplier, shift)

    def saturating_subtract(self, a: str, b: str) -> str:
        return self.clamp(f"{a} - {b}", -MAX_INTEGER, MAX_INTEGER)


class NumPyFeatures:
    """Runs like features as the rows of one int32 matrix, so a constant may have a value for each of them.

    `columns` gathers the names of such constants, by their values and dtype.
    """

    def __init__(self) -> None:
        self.columns: dict[tuple[tuple[int, ...], str], str] = {}

    def constant(self, value: Any, role: str = "value", dtype: str = "int32") -> Operand:
        values = tuple(np.ravel(value).tolist())
        if len(set(values)) == 1:
            return values[0]
        return self.columns.setdefault((values, dtype), f"_{role.upper()}_{len(self.columns)}")

    def equal(self, a: str, b: int) -> str:
        return f"{a} == {self.constant(b)}"

    def select(self, condition: str, if_true: Operand, if_false: Operand) -> str:
        if_true, if_false = self.constant(if_true), self.constant(if_false)
        if (if_true, if_false) == (ONE, 0):
            return f"(({condition}).view(np.uint8) * {ONE}){AS_INT32}"
        return f"_select({condition}, {if_true}, {if_false})"

    def clamp(self, a: str, low: int, high: int) -> str:
        return f"{a}.clip({self.constant(low, 'low')}, {self.constant(high, 'high')})"

    def rescale(self, a: str, low: int, multiplier: int, shift: int) -> str:
        offset = self.constant(low, "low")
        moved = f"({a} - {offset})" if offset else a
        factor, bits = (
            self.constant(multiplier, "multiplier", "uint32"),
            self.constant(shift, "shift", "uint32"),
        )
        return _scaled(f"{moved}.view(np.uint32)", factor, bits) + ".view(np.int32)"

    def saturating_subtract(self, a: str, b: str) -> str:
        wide = f"np.subtract({self.constant(a)}, {self.constant(b)}, dtype=np.int64)"
        return self.clamp(wide, -MAX_INTEGER, MAX_INTEGER) + AS_INT32
