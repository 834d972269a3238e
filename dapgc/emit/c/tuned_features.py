"""Recognising the two expressions that have hand-tuned C. Any other feature is printed as it is defined."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from dapgc.emit.c.float_bits import BitRange, equal_bits, window_bits
from dapgc.model import Model
from dapgc.model.features import Feature, Scaling
from dapgc.model.ops import ONE
from dapgc.model.schema import MISSING

_INPUT = "input"


class SlotWindow(NamedTuple):
    """Does nothing but scale one slot's integer. `bits` are its ends as floats, if float32 has such."""

    slot: int
    scaling: Scaling
    exponent: int
    bits: tuple[int, int] | None

    @property
    def span(self) -> int:
        return self.scaling.high - self.scaling.low

    @property
    def of_floats(self) -> tuple[Scaling, int, tuple[int, int] | None]:
        """All but the slot. Windows that agree in this share their functions for floats."""
        return self.scaling, self.exponent, self.bits


class SlotTest(NamedTuple):
    """Does nothing but test one slot's integer for a value, which the floats with these `bits` become."""

    slot: int
    value: int
    bits: BitRange


class _Tuples:
    """Spells each primitive as a tuple of its name and its operands."""

    def __getattr__(self, primitive: str) -> Any:
        return lambda *operands: (primitive, *operands)


def _expression(feature: Feature) -> Any:
    math: Any = _Tuples()
    return feature.code(math, feature.quantity(math, _INPUT)) if len(feature.slots) == 1 else None


def slot_windows(model: Model, indices: Iterable[int]) -> dict[int, SlotWindow]:
    windows = {}
    for index in indices:
        feature = model.features[index]
        if not (scaling := feature.scaling):
            continue
        low, high, multiplier, shift, missing = scaling
        scaled = "rescale", ("clamp", _INPUT, low, high), low, multiplier, shift
        if _expression(feature) == ("select", ("equal", _INPUT, MISSING), missing, scaled):
            exponent = model.schema.slots[slot := feature.slots[0]].exponent or 0
            windows[index] = SlotWindow(slot, scaling, exponent, window_bits(scaling, exponent))
    return windows


def slot_tests(model: Model, indices: Iterable[int]) -> dict[int, SlotTest]:
    tests = {}
    for index in indices:
        match _expression(feature := model.features[index]):
            case ("select", ("equal", str(), value), if_equal, 0) if if_equal == ONE:
                slot = feature.slots[0]
                tests[index] = SlotTest(slot, value, equal_bits(value, model.schema.slots[slot]))
    return tests
