"""Recognising the two expressions that have hand-tuned C. Any other feature is printed as it is defined."""

from typing import Any

from dapgc.model.features import Feature, Scaling
from dapgc.model.ops import ONE
from dapgc.model.schema import MISSING

_INPUT = "input"


class _Tuples:
    """Spells each primitive as a tuple of its name and its operands."""

    def __getattr__(self, primitive: str) -> Any:
        return lambda *operands: (primitive, *operands)


def _expression(feature: Feature) -> Any:
    math: Any = _Tuples()
    return feature.code(math, feature.quantity(math, _INPUT)) if len(feature.slots) == 1 else None


def window_of(feature: Feature) -> Scaling | None:
    """The scaling, if the feature does nothing but scale one slot's integer."""
    if not feature.scaling:
        return None
    low, high, multiplier, shift, missing = feature.scaling
    scaled = "rescale", ("clamp", _INPUT, low, high), low, multiplier, shift
    window = "select", ("equal", _INPUT, MISSING), missing, scaled
    return feature.scaling if _expression(feature) == window else None


def tested_value(feature: Feature) -> int | None:
    """The value, if the feature does nothing but test one slot's integer for it."""
    value = feature.steps[0] if not feature.scaling and feature.steps else MISSING
    return value if _expression(feature) == ("select", ("equal", _INPUT, value), ONE, 0) else None
