"""The raw values worth trying in a slot, and the codes that they become."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.encoding import encode
from dapgc.model import Model
from dapgc.model.features import Equals, Feature, Window
from dapgc.model.schema import MAX_INTEGER, MISSING, Kind, Schema, Slot

_FLOAT = np.finfo(np.float32)
_NOT_ORDINARY = (np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, _FLOAT.max, _FLOAT.min, 1e-45, -1e-45)
# Units around the widths at which a careless conversion wraps.
_AWKWARD_UNITS = (0.5, 1, 2**7, 2**8, 2**15, 2**16, MAX_INTEGER, 2**31 - 1, 2**31, 2**32)


def as_float32(values: NDArray) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def unit(slot: Slot) -> float:
    return 2.0 ** (slot.exponent or 0) if slot.kind is Kind.NUMBER else 1.0


def _steps(feature: Feature) -> NDArray[np.float64]:
    """The integers at which the code changes."""
    if isinstance(feature, Equals):
        return np.array([] if feature.value == MISSING else [feature.value, feature.value + 1], np.float64)
    codes = np.arange(feature.scaling.top + 1, dtype=np.int64)
    firsts = feature.low - (-(codes << feature.shift) // feature.multiplier)
    return np.unique([*firsts, feature.high]).astype(np.float64)


def step_values(slot: Slot, feature: Feature) -> NDArray[np.float64]:
    """Each scaling step, with its neighbours among the integers and among the floats.

    The values are float64, so that the integer entry point also gets integers that no float32 holds.
    """
    steps = _steps(feature)
    integers = np.concatenate([steps - 1, steps])
    # A fraction is cut towards zero, so the code of a negative value changes one unit lower.
    floats = as_float32(np.where(steps > 0, steps, steps - 1) * unit(slot))
    below, above = (np.nextafter(floats, np.float32(end)) for end in (-np.inf, np.inf))
    # Past 2**24 an integer is rounded to a float first, which moves the step to halfway between two.
    halfway = np.concatenate([(floats.astype(np.float64) + other) / 2 for other in (below, above)])
    halfway = halfway[np.isfinite(halfway) & (np.abs(halfway) > 2**24 * unit(slot))]
    around = [halfway + offset * unit(slot) for offset in (-1, 0, 1)]
    return np.unique(np.concatenate([integers * unit(slot), below, above, *around]))


def odd_values(slot: Slot, feature: Feature) -> NDArray[np.float64]:
    """NaN, infinities, zeros, far values, and unseen, negative and fractional categories."""
    if isinstance(feature, Window):
        near = [feature.low - 1, feature.low, feature.high, feature.high + 1, feature.low + 2.0**16]
    else:
        value = 0 if feature.value == MISSING else feature.value
        near = [value + offset for offset in (-0.5, 0, 0.5, 2**8, 2**16)] + [len(slot.categories)]
    units = np.array([*near, *_AWKWARD_UNITS, *np.negative(_AWKWARD_UNITS)])
    return np.concatenate([_NOT_ORDINARY, units * unit(slot)])


@dataclass(frozen=True)
class Levels:
    """For each used slot, one raw value for each distinct set of codes, in ascending order.

    `values` is (used slots, levels) and `codes` is (features, levels). `position[f]` is the place of feature
    f's slot among the used slots. A search moves among levels, so whatever it finds is a real row.
    """

    counts: NDArray[np.intp]
    values: NDArray[np.float32]
    codes: dict[int, NDArray[np.int16]]
    position: dict[int, int]

    def raw(self, levels: NDArray) -> NDArray[np.float32]:
        """Raw values for (rows, used slots) levels."""
        return self.values[np.arange(len(self.values)), levels]


def scaling_of(model: Model, index: int) -> tuple[Slot, Feature]:
    """What a feature does to its slot, equal for features that do the same to theirs."""
    feature = model.features[index]
    return replace(model.schema.slots[feature.slot], name=""), replace(feature, slot=0)


def find_levels(model: Model) -> Levels:
    readers = defaultdict(list)
    for index in model.graph.used_features:
        readers[model.features[index].slot].append(index)
    known: dict[tuple, tuple[NDArray, NDArray]] = {}
    codes: dict[int, NDArray] = {}
    values, position = [], {}
    for place, slot in enumerate(sorted(readers)):
        scalings = tuple(scaling_of(model, index) for index in readers[slot])
        if scalings not in known:
            known[scalings] = _distinct(scalings[0][0], [feature for _, feature in scalings])
        values.append(known[scalings][0])
        codes.update(zip(readers[slot], known[scalings][1], strict=True))
        position.update(dict.fromkeys(readers[slot], place))
    counts = np.array([len(column) for column in values], np.intp)
    padded = np.zeros((len(values), counts.max(initial=0)), np.float32)
    for row, column in zip(padded, values, strict=True):
        row[: len(column)] = column
    return Levels(counts, padded, codes, position)


def _distinct(slot: Slot, features: list[Feature]) -> tuple[NDArray[np.float32], NDArray[np.int16]]:
    steps = [step_values(slot, feature) for feature in features]
    values = np.unique(as_float32(np.concatenate([*steps, [0, np.nan]])))
    codes = encode(Schema((slot,), "", ()), features, values[:, None])
    kept = np.sort(np.unique(codes, axis=1, return_index=True)[1])
    return values[kept], codes[:, kept].astype(np.int16)
