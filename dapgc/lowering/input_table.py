"""The part of the compact table that turns inputs into codes. docs/format.md gives the layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from dapgc.errors import DapgcError
from dapgc.model.features import Difference, Equals, Feature, Window
from dapgc.model.ops import ONE
from dapgc.model.schema import MISSING


class ScalingRecord(NamedTuple):
    """A window apart from its slot. Its high end is `low + span`.

    Unless `other` is 0, the input that lies so many slots further on is subtracted first.
    """

    low: int
    span: int
    multiplier: int
    shift: int
    missing: int
    other: int = 0


def fits_table(feature: Feature) -> bool:
    """The interpreter knows these kinds of feature, and not what a subclass may make of them."""
    return type(feature) in (Equals, Window, Difference)


# The search sizes many graphs over the same features.
@lru_cache(maxsize=4096)
def _scaling_record(feature: Feature) -> ScalingRecord | None:
    """None for a test of equality. The test for a missing value is a window with nothing in it."""
    if not fits_table(feature):
        raise DapgcError(f"the compact table cannot hold a feature of the kind {type(feature).__name__}")
    if isinstance(feature, Equals):
        return ScalingRecord(0, 0, 0, 0, ONE) if feature.value == MISSING else None
    other = feature.other - feature.slot if isinstance(feature, Difference) else 0
    span = feature.high - feature.low
    return ScalingRecord(feature.low, span, feature.multiplier, feature.shift, feature.missing, other)


class FieldPlace(NamedTuple):
    """Where a number of a scaling lies, little-endian. One that all scalings share is stored once."""

    offset: int
    width: int
    signed: bool
    shared: bool


@dataclass(frozen=True)
class InputTable:
    """The shared numbers of the scalings, the rest of each scaling, and a record for each buffered feature.

    `positions` maps a feature to the number that programs know it by. If `direct`, that is its slot less
    `first_slot`, and there are no records. A record is a slot step in its low `step_bits`, then a choice: the
    index of a scaling or, past those, a value to equal. Without `step_bits` every step is `stride`, and
    without `choice_bits` the features have the scalings in turn, or all have the only one.
    """

    data: bytes
    positions: dict[int, int]
    direct: bool
    first_slot: int
    scalings: list[ScalingRecord]
    fields: dict[str, FieldPlace]
    stride: int = 0
    step_bits: int = 0
    choice_bits: int = 0
    lowest_value: int = 0
    has_equals: bool = False

    @property
    def shared_bytes(self) -> int:
        return sum(field.width for field in self.fields.values() if field.shared)

    @property
    def scaling_bytes(self) -> int:
        return sum(field.width for field in self.fields.values() if not field.shared)

    @property
    def record_bytes(self) -> int:
        return whole_bytes(self.step_bits + self.choice_bits)


def whole_bytes(bits: int) -> int:
    return (bits + 7) // 8


def bits_to_hold(values: Sequence[int]) -> int:
    """Unsigned if no value is negative, else two's complement."""
    low, high = min(values), max(values)
    return high.bit_length() if low >= 0 else max(~low, high).bit_length() + 1


def direct_inputs(used: Sequence[int], features: Sequence[Feature]) -> InputTable | None:
    """The table for features that are scaled as they are read, if they all share one window."""
    if not used:
        return InputTable(b"", {}, True, 0, [], {})
    scalings = {_scaling_record(features[index]) for index in used}
    scaling = scalings.pop()
    if scalings or scaling is None or scaling.other:
        return None
    first = min(features[index].slot for index in used)
    data, fields = _pack_scalings([scaling])
    return InputTable(data, {i: features[i].slot - first for i in used}, True, first, [scaling], fields)


def buffered_inputs(used: Sequence[int], features: Sequence[Feature]) -> InputTable:
    """The table for features that are all scaled into a buffer before the walk."""
    order = sorted(used, key=lambda index: (features[index].slot, index))
    chosen = [features[index] for index in order]
    own = [_scaling_record(feature) for feature in chosen]
    numbers = {scaling: number for number, scaling in enumerate(dict.fromkeys(filter(None, own)))}
    values = [f.value for f in chosen if isinstance(f, Equals) and f.value != MISSING]
    lowest = min([0, *values])
    offsets = iter(values)
    choices = [numbers[scaling] if scaling else len(numbers) + next(offsets) - lowest for scaling in own]
    implied = not values and len(numbers) in (1, len(chosen))
    choice_bits = 0 if implied else max(1, bits_to_hold(choices))
    steps = [after.slot - before.slot for before, after in pairwise(chosen)] or [0]
    step_bits = bits_to_hold(steps) if len(set(steps)) > 1 else 0

    data, fields = _pack_scalings(list(numbers))
    width = whole_bytes(step_bits + choice_bits)
    for step, choice in zip([0, *steps], choices, strict=False):
        record = (choice << step_bits if choice_bits else 0) | (step if step_bits else 0)
        data += record.to_bytes(width, "little")
    return InputTable(
        data,
        {index: position for position, index in enumerate(order)},
        direct=False,
        first_slot=chosen[0].slot,
        scalings=list(numbers),
        fields=fields,
        stride=0 if step_bits else steps[0],
        step_bits=step_bits,
        choice_bits=choice_bits,
        lowest_value=lowest,
        has_equals=bool(values),
    )


def _pack_scalings(scalings: list[ScalingRecord]) -> tuple[bytes, dict[str, FieldPlace]]:
    if not scalings:
        return b"", {}
    fields = {}
    common = b""
    records = [b""] * len(scalings)
    for name, values in zip(ScalingRecord._fields, zip(*scalings, strict=True), strict=True):
        width, signed, shared = whole_bytes(bits_to_hold(values)), min(values) < 0, len(set(values)) == 1
        fields[name] = FieldPlace(len(common if shared else records[0]), width, signed, shared)
        packed = [value.to_bytes(width, "little", signed=signed) for value in values]
        if shared:
            common += packed[0]
        else:
            records = [record + part for record, part in zip(records, packed, strict=True)]
    return common + b"".join(records), fields
