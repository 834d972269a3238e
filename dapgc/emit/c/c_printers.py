"""The primitives as C."""

from dapgc.emit.printers import Python


class C(Python):
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def multiply(self, a: str, b: str) -> str:
        return f"{self.prefix}_multiply({a}, {b})"

    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"{condition} ? {if_true} : {if_false}"


class CVectors(C):
    """GNU C vectors, in which a comparison gives a mask."""

    def multiply(self, a: str, b: str) -> str:
        return f"{self.prefix}_multiply_lanes({a}, {b})"

    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"(({condition}) & {if_true}) | (~({condition}) & {if_false})"
