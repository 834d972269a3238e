"""What a user can choose about emitted code."""

from collections.abc import Sequence
from dataclasses import dataclass

from dapgc.emit.targets import FORMS
from dapgc.errors import DapgcError

# The smallest and largest value of each type that the integer entry point can take.
INT_TYPES = {
    "int32": (-(2**31), 2**31 - 1),
    "int16": (-(2**15), 2**15 - 1),
    "int8": (-128, 127),
    "uint16": (0, 2**16 - 1),
    "uint8": (0, 255),
}
# For a self-test: a raw value for each slot, and the class that the row must get.
KnownAnswer = tuple[Sequence[float], int]


@dataclass(frozen=True)
class EmitOptions:
    """`optimize` and `int_type` shape the C alone."""

    name: str = "model"
    optimize: str = "speed"
    self_test: bool = False
    int_type: str = "int32"

    def __post_init__(self) -> None:
        if self.optimize not in FORMS:
            raise DapgcError(f"optimize must be {' or '.join(FORMS)}, not {self.optimize!r}")
        if self.int_type not in INT_TYPES:
            raise DapgcError(f"the integer type must be one of {', '.join(INT_TYPES)}, not {self.int_type!r}")
