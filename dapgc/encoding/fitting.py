"""Choosing the features that a search may read. Labels play no part in it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.encoding import scaling
from dapgc.encoding.profile import Profile, pool, profile
from dapgc.model.features import Equals, Feature
from dapgc.model.schema import MISSING, Kind, Schema, Slot
from dapgc.table.types import Table

Encoding = tuple[Schema, tuple[Feature, ...]]
NumberRule = Callable[[int, Slot, Profile], tuple[Slot, list[Feature]]]

_PROFILE_ROWS = 200_000
_MOST_LEVELS_FOR_ONE_HOT = 4
_MOST_INDICATORS = 256
_TAIL = 0.002
_ROWS_FOR_PIECES = 2000
_MOST_PIECES, _FEWEST_PIECES = 8, 3
_PIECES_IN_ALL = 320
_FEWEST_ALIKE_COLUMNS = 8


def fit_min_max(table: Table) -> Encoding:
    """The paper's encoding: numbers from 0 to ONE over their range, and categories one-hot."""
    return _fit(table, _profiles(table, 1), _min_max_rule)


def fit_default(table: Table) -> Encoding:
    profiles = _profiles(table, -(-len(table) // _PROFILE_ROWS))
    return _fit(
        table,
        profiles,
        _shared_rule(table, profiles) or partial(_own_rule, _PIECES_IN_ALL // max(1, len(profiles))),
    )


def _profiles(table: Table, stride: int) -> dict[int, Profile]:
    return {
        index: profile(slot.name, column[::stride])
        for index, (slot, column) in enumerate(zip(table.schema.slots, table.columns, strict=True))
        if slot.kind is Kind.NUMBER and column is not None
    }


def _fit(table: Table, profiles: dict[int, Profile], rule: NumberRule) -> Encoding:
    slots = []
    features: list[Feature] = []
    for index, (slot, column) in enumerate(zip(table.schema.slots, table.columns, strict=True)):
        if index in profiles:
            slot, scaled = rule(index, slot, profiles[index])
            features += scaled
            if profiles[index].has_missing and len(profiles[index].values):
                features.append(Equals(index, MISSING))
        elif slot.kind is Kind.CATEGORY and column is not None:
            features += _indicators(index, column)
        needs_unit = slot.kind is Kind.NUMBER and slot.exponent is None
        slots.append(replace(slot, exponent=0) if needs_unit else slot)
    return replace(table.schema, slots=tuple(slots)), tuple(features)


def _indicators(index: int, column: NDArray) -> Iterator[Equals]:
    counts = np.bincount(column.astype(np.intp) + 1)
    for position in np.sort(np.argsort(-counts, kind="stable")[:_MOST_INDICATORS]).tolist():
        if 0 < counts[position] < len(column):
            yield Equals(index, position - 1 if position else MISSING)


def _windows(
    index: int,
    slot: Slot,
    profile: Profile,
    ranges: list[tuple[float, float]],
    factor: Callable[[int], tuple[int, int]],
) -> tuple[Slot, list[Feature]]:
    slot = scaling.with_unit(slot, profile, np.unique(ranges))
    median = float(profile.quantiles([0.5])[0])
    ends = dict.fromkeys(scaling.integer_range(slot, *each) for each in ranges)
    return slot, [scaling.window(index, slot, (a, b), factor(b - a), median) for a, b in ends if a < b]


def _min_max_rule(index: int, slot: Slot, profile: Profile) -> tuple[Slot, list[Feature]]:
    if not len(profile.values):
        return slot, []
    return _windows(index, slot, profile, [(profile.values[0], profile.values[-1])], scaling.unit_factor)


def _has_few_levels(profile: Profile) -> bool:
    few = 2 < len(profile.values) <= _MOST_LEVELS_FOR_ONE_HOT
    return few and profile.is_whole and bool(np.abs(profile.values).max() < 2**15)


def _own_rule(affordable_pieces: int, index: int, slot: Slot, profile: Profile) -> tuple[Slot, list[Feature]]:
    """One window over the bulk of the column, and narrower ones that give each stretch its own codes."""
    if not len(profile.values):
        return slot, []
    if _has_few_levels(profile) and not slot.exponent:
        return slot, [Equals(index, int(value)) for value in profile.values]
    pieces = min(max(affordable_pieces, _FEWEST_PIECES), _MOST_PIECES)
    knots = np.unique(profile.quantiles(np.linspace(_TAIL, 1 - _TAIL, pieces + 1), by_value=0.5))
    ranges = [(knots[0], knots[-1])]
    squeezed = len(knots) > 2 and np.diff(knots).min() < (knots[-1] - knots[0]) / 8 / pieces
    plentiful = profile.counts.sum() >= _ROWS_FOR_PIECES and len(profile.values) > 2 * pieces
    if squeezed or (plentiful and affordable_pieces >= _FEWEST_PIECES):
        ranges += pairwise(knots)
    return _windows(index, slot, profile, ranges, scaling.cheap_factor)


def _shared_rule(table: Table, profiles: dict[int, Profile]) -> NumberRule | None:
    """One scaling for all number columns, if they are readings on one scale, as pixels are."""
    varying = [each for each in profiles.values() if each.span]
    # One scaling means one unit, and whole numbers must keep theirs.
    units, wholeness = {table.schema.slots[at].exponent for at in profiles}, {p.is_whole for p in varying}
    if len(varying) < _FEWEST_ALIKE_COLUMNS or len(units) > 1 or len(wholeness) > 1:
        return None
    stride = -(-sum(len(each.values) for each in varying) // (10 * _PROFILE_ROWS))
    pooled = pool(varying[::stride])
    low, high = pooled.quantiles([_TAIL / 10, 1 - _TAIL / 10], by_value=0.5)
    bulk = [float(np.ptp(each.quantiles([0.05, 0.95], by_value=0.5))) for each in varying]
    if _has_few_levels(pooled) or low == high or np.quantile(bulk, 0.15) < (high - low) / 4:
        return None
    alone = not pooled.has_missing and all(slot.kind is not Kind.CATEGORY for slot in table.schema.slots)
    factor = scaling.plain_factor if alone else scaling.cheap_factor
    first, shared = _windows(0, table.schema.slots[min(profiles)], pooled, [(low, high)], factor)

    def rule(index: int, slot: Slot, profile: Profile) -> tuple[Slot, list[Feature]]:
        features = [replace(feature, slot=index) for feature in shared if profile.span]
        return replace(slot, exponent=first.exponent), features

    return rule
