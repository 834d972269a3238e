"""What a user can choose about emitted code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dapgc.emit.targets import FORMS
from dapgc.errors import DapgcError
from dapgc.limits import LATENCY_UNITS
from dapgc.model.features import Feature
from dapgc.model.schema import Kind, Schema
from dapgc.model.stream import Channel

# The smallest and largest value of each type that the integer entry point can take.
INT_TYPES = {
    "int32": (-(2**31), 2**31 - 1),
    "int16": (-(2**15), 2**15 - 1),
    "int8": (-128, 127),
    "uint16": (0, 2**16 - 1),
    "uint8": (0, 255),
}
# The chips that C can be printed for alone.
C_CHIPS = tuple(LATENCY_UNITS)
# C between the two forms. It needs a number as well, so it is not one of them.
MIXED = "mixed"
# For a self-test: a raw value for each slot, and the class that the row must get.
KnownAnswer = tuple[Sequence[float], int]


@dataclass(frozen=True)
class EmitOptions:
    """`int_type` is for any integer entry point. `optimize`, `chip` and `coded` shape the C alone.

    Without a `chip` it is portable. In the mixed form, the `coded` vertices that save the most time for their
    flash are code, and the rest are a table. With none it is the size form, and with all the speed form.
    """

    name: str = "model"
    optimize: str = "speed"
    self_test: bool = False
    int_type: str = "int32"
    chip: str | None = None
    coded: int = 0

    def __post_init__(self) -> None:
        if self.optimize not in (*FORMS, MIXED):
            raise DapgcError(f"optimize must be {', '.join(FORMS)} or {MIXED}, not {self.optimize!r}")
        if self.chip not in (None, *C_CHIPS):
            raise DapgcError(f"the chip must be one of {', '.join(C_CHIPS)}, not {self.chip!r}")
        if self.coded < 0 or (self.coded and self.optimize != MIXED):
            raise DapgcError(f"coded counts the vertices that are code in the {MIXED} form alone")
        if self.int_type not in INT_TYPES:
            raise DapgcError(f"the integer type must be one of {', '.join(INT_TYPES)}, not {self.int_type!r}")


def check_columns(
    schema: Schema, features: Iterable[Feature | Channel], int_type: str, lowest: int, highest: int
) -> None:
    """Refuse a type whose readings, from `lowest` to `highest`, lack a value that a feature tells apart."""
    for index, (low, high) in ((index, feature.domain) for feature in features for index in feature.slots):
        slot = schema.slots[index]
        if slot.kind is Kind.CATEGORY:
            # An unsigned type needs one more value, for an unseen category.
            low, high = 0, len(slot.categories) - (lowest < 0)
        if low < lowest or high > highest:
            raise DapgcError(
                f"{int_type} cannot hold column {slot.name!r}, whose integers run from {low} to {high}"
            )
