"""The primitives as C."""

from dapgc.emit.printers import Python
from dapgc.model.schema import MISSING


class C(Python):
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def multiply(self, a: str, b: str) -> str:
        return f"{self.prefix}_multiply({a}, {b})"

    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"{condition} ? {if_true} : {if_false}"


class CVectors(C):
    """GNU C vectors, in which a comparison gives a mask. A number cannot be assigned to one."""

    zero = "none"

    def multiply(self, a: str, b: str) -> str:
        return f"{self.prefix}_multiply_lanes({a}, {b})"

    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"(({condition}) & {if_true}) | (~({condition}) & {if_false})"


class CFeatures:
    """Every result is a call or is bracketed, so it can be any operand. c/features.j2 has the functions."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def _operand(self, a: str | int) -> str:
        return f"{self.prefix.upper()}_NO_VALUE" if a == MISSING else str(a)

    def equal(self, a: str, b: int) -> str:
        return f"({a} == {self._operand(b)})"

    def select(self, condition: str, if_true: str | int, if_false: str | int) -> str:
        return f"({condition} ? {self._operand(if_true)} : {self._operand(if_false)})"

    def clamp(self, a: str, low: int, high: int) -> str:
        return f"{self.prefix}_clamp({a}, {self._operand(low)}, {high})"

    def rescale(self, a: str, low: int, multiplier: int, shift: int) -> str:
        return f"((int32_t)(((uint32_t){a} - {low % 2**32}u) * {multiplier}u >> {shift}))"

    def saturating_subtract(self, a: str, b: str) -> str:
        return f"{self.prefix}_saturating_subtract({a}, {b})"
