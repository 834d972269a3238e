"""The raw values worth trying in each input of a feature."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.model import Model
from dapgc.model.boundaries import first_rounding_to, input_steps, raw_border
from dapgc.model.features import Feature
from dapgc.model.schema import EXACT_IN_FLOAT, MAX_INTEGER, MISSING, Slot

_FLOAT = np.finfo(np.float32)
_NOT_ORDINARY = (np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, _FLOAT.max, _FLOAT.min, 1e-45, -1e-45)
# Units around the widths at which a careless conversion wraps.
_AWKWARD_UNITS = (0.5, 1, 2**7, 2**8, 2**15, 2**16, MAX_INTEGER, 2**31 - 1, 2**31, 2**32)
# For the other inputs of a feature: the ends of each integer type, and where floats grow sparse.
_AWKWARD_OTHERS = (2**7 - 1, 2**15 - 1, EXACT_IN_FLOAT, 2**30, MAX_INTEGER)
_EVERY_STEP, _A_FEW_STEPS = 256, 8


def as_float32(values: NDArray) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def scaling_of(model: Model, index: int) -> tuple[Slot, Feature]:
    """What a feature of one input does to it, equal for features that do the same to theirs."""
    feature = model.features[index]
    return replace(model.schema.slots[feature.slot], name=""), replace(feature, slot=0)


def step_values(
    slot: Slot,
    feature: Feature,
    varied: int = 0,
    integers: Mapping[int, int] | None = None,
    most: int = _EVERY_STEP,
) -> NDArray[np.float64]:
    """The neighbours of each step of slot `varied`, and of a scaling's ends, among integers and among floats.

    The values are float64, so that the integer entry point also gets integers that no float32 holds.
    """
    steps = input_steps(feature, varied, integers)
    steps = steps[:: len(steps) // most + 1] + _ends(feature, varied, integers)
    firsts = np.array([step if abs(step) < EXACT_IN_FLOAT else first_rounding_to(step) for step in steps])
    borders = as_float32(np.array([raw_border(slot, step)[0] for step in steps]))
    below, above = (np.nextafter(borders, np.float32(end)) for end in (-np.inf, np.inf))
    # A tie rounds to either side, so past 2**24 the integer after the first is tried too.
    units = np.concatenate([firsts - 1, firsts, firsts[abs(firsts) > EXACT_IN_FLOAT] + 1, steps])
    return np.unique(np.concatenate([units * slot.unit, below, borders, above]))


def odd_values(
    slot: Slot, feature: Feature, varied: int = 0, integers: Mapping[int, int] | None = None
) -> NDArray[np.float64]:
    """NaN, infinities, zeros, far values, and unseen, negative and fractional categories."""
    if ends := _ends(feature, varied, integers):
        near = [ends[0] - 1, *ends, ends[1] + 1, ends[0] + 2.0**16]
    else:
        value = next(iter(input_steps(feature, varied, integers)), 0)
        near = [value + offset for offset in (-0.5, 0, 0.5, 2**8, 2**16)] + [len(slot.categories)]
    units = np.array([*near, *_AWKWARD_UNITS, *np.negative(_AWKWARD_UNITS)])
    return np.concatenate([_NOT_ORDINARY, units * slot.unit])


def joint_values(model: Model, feature: Feature, usual: Mapping[int, int]) -> Iterator[NDArray[np.float64]]:
    """Blocks of (rows, inputs) for a feature of several. Each input varies in turn, while the others stay.

    It takes every step beside the `usual` integers, and a few beside 0 and beside awkward ones. Where floats
    are too sparse for every step beside the usual ones, it takes them all beside 0 too.
    """
    slots = [model.schema.slots[slot] for slot in feature.slots]
    zeros = [dict.fromkeys(usual, 0)] * any(usual.values())
    is_sparse = max(map(abs, usual.values())) + max(map(abs, feature.steps), default=0) >= EXACT_IN_FLOAT
    in_full = [usual, *zeros] if is_sparse else [usual]
    awkward = [dict.fromkeys(usual, sign * each) for each in _AWKWARD_OTHERS for sign in (-1, 1)]
    for position, varied in enumerate(feature.slots):
        for integers in usual, *zeros, *awkward, dict.fromkeys(usual, MISSING):
            most = _EVERY_STEP if integers in in_full else _A_FEW_STEPS
            steps = step_values(slots[position], feature, varied, integers, most)
            values = np.concatenate([odd_values(slots[position], feature, varied, integers), steps])
            others = np.array([integers[slot] for slot in feature.slots])
            row = np.where(others == MISSING, np.nan, others * np.array([slot.unit for slot in slots]))
            block = np.tile(row, (len(values), 1))
            block[:, position] = values
            yield block


def _ends(feature: Feature, varied: int, integers: Mapping[int, int] | None) -> list[int]:
    """The integers of one input that put the quantity at the ends of its scaling, if it has one."""
    inputs = [(integers or {}).get(slot, 0) for slot in feature.slots]
    ends = feature.scaling[:2] if feature.scaling else ()
    return sorted(feature.solve(end, feature.slots.index(varied), inputs) for end in ends)
