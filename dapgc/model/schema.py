"""What a model takes and gives: its input slots and labels, and the integers that inputs become."""

from enum import Enum

from msgspec import Struct

MISSING = -(2**31)
UNSEEN = -1
# The largest float32 below 2**31. Larger inputs saturate here.
MAX_INTEGER = 2**31 - 128
# Within this range 2**-exponent is a normal float32, and a subnormal input becomes 0 even where the
# hardware does not flush it.
MAX_EXPONENT = 126


class Kind(Enum):
    NUMBER = "number"
    CATEGORY = "category"
    IGNORED = "ignored"


class Slot(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One input column.

    A raw value is a float32, and NaN is missing. For a category it is the index into `categories`.
    A number's integer unit is 2**exponent; the exponent is None until an encoding has been fitted.
    """

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    exponent: int | None = None


class Schema(Struct, frozen=True, forbid_unknown_fields=True):
    """A slot for every column but the target, in file order, and the labels by class index."""

    slots: tuple[Slot, ...]
    target: str
    labels: tuple[str, ...]
