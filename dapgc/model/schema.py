"""What a model takes and gives: its input slots and labels, and the integers that inputs become."""

import math
import struct
from enum import Enum, StrEnum
from typing import Literal

from msgspec import Struct

MISSING = -(2**31)
UNSEEN = -1
# The largest float32 below 2**31. Larger inputs saturate here.
MAX_INTEGER = 2**31 - 128
# Up to here float32 holds every integer.
EXACT_IN_FLOAT = 2**24
# Within this range 2**-exponent is a normal float32, and a subnormal input becomes 0 even where the
# hardware does not flush it.
MAX_EXPONENT = 126


class Kind(Enum):
    NUMBER = "number"
    CATEGORY = "category"
    IGNORED = "ignored"


class LabelType(StrEnum):
    STR = "str"
    INT = "int"
    FLOAT = "float"
    BOOL = "bool"


class Slot(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One input column.

    A raw value is a float32, and NaN is missing. For a category it is the index into `categories`.
    A number's integer unit is 2**exponent; the exponent is None until an encoding has been fitted.
    """

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    exponent: int | None = None

    @property
    def unit(self) -> float:
        return 2.0 ** (self.exponent or 0) if self.kind is Kind.NUMBER else 1.0


class Schema(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A slot for every column but the target, in file order, and the labels by class index.

    `label_type` is what the labels were before they were spelled. `decimal` is the training file's decimal
    mark, unless its numbers were written plainly.
    """

    slots: tuple[Slot, ...]
    target: str
    labels: tuple[str, ...]
    label_type: LabelType = LabelType.STR
    decimal: Literal[".", ","] | None = None

    @property
    def label_values(self) -> list[str] | list[int] | list[float] | list[bool]:
        """The labels, in the type that was trained on."""
        if self.label_type == "bool":
            return [label.lower() == "true" for label in self.labels]
        return list(map({"str": str, "int": int, "float": float}[self.label_type], self.labels))


def to_float32(value: float) -> float:
    try:
        return struct.unpack("<f", struct.pack("<f", value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)
