"""Choosing the features that a search may read. Labels play no part in it."""

import dataclasses
from collections.abc import Callable, Iterator
from statistics import mode

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.encoding import scaling
from dapgc.encoding.differences import differences, tracking_pairs, with_common_units
from dapgc.encoding.profile import Profile, pool, profile
from dapgc.encoding.ranges import TAIL, has_few_levels, own_ranges
from dapgc.errors import DapgcError
from dapgc.model.features import Equals, Feature, Window
from dapgc.model.ops import MAX_CODE
from dapgc.model.schema import MAX_EXPONENT, MISSING, Kind, Schema, Slot
from dapgc.table.types import Table

Encoding = tuple[Schema, tuple[Feature, ...]]
# A number column's slot with its unit, and its features.
Coded = tuple[Slot, list[Feature]]

_PROFILE_ROWS = 200_000
# Every feature slows the search, so past the commonest a category must have the rows to learn from.
_COMMONEST_CATEGORIES, _MOST_CATEGORIES, _ROWS_TO_LEARN_FROM = 256, 1024, 5
_LOWEST_OF_NARROW_TYPES = (-(2**7), -(2**15))
_PIECES_IN_ALL = 320
_FEWEST_ALIKE_COLUMNS = 8
# Under a shared scaling a column may lose more than alone, as the sharing saves bytes.
_MOST_LOST_BY_SHARING = 0.05
# A column that spans less of the shared range is drowned in a sum, unless it hardly ever varies anyway.
_LEAST_SHARE_OF_RANGE, _HARDLY_EVER = 1 / 16, 0.01
_MOST_LOST_BY_AN_EARLIER_UNIT = 0.25


def fit_min_max(table: Table) -> Encoding:
    """The paper's encoding: numbers from 0 to ONE over their range, and categories one-hot."""

    def rule(index: int, slot: Slot, column: Profile) -> Coded:
        ranges = [(column.values[0], column.values[-1])]
        slot = scaling.with_unit(slot, column, ranges)
        return slot, [*scaling.windows(index, slot, ranges, scaling.unit_factor, column.median)]

    return _fit(table, _profiles(table, 1), rule)


def fit_default(table: Table) -> Encoding:
    profiles = _profiles(table, -(-len(table) // _PROFILE_ROWS))
    pairs = tracking_pairs(table, profiles)
    table = dataclasses.replace(table, schema=with_common_units(table.schema, pairs, profiles))
    shared = _shared_scaling(table.schema, profiles)
    pieces = _PIECES_IN_ALL // max(1, len(profiles))
    schema, features = _fit(
        table, profiles, lambda at, slot, column: shared.get(at) or _own(at, slot, column, pieces)
    )
    return schema, (*features, *differences(schema, pairs, profiles))


def _profiles(table: Table, stride: int) -> dict[int, Profile]:
    profiles = {
        index: profile(slot.name, column[::stride])
        for index, (slot, column) in enumerate(zip(table.schema.slots, table.columns, strict=True))
        if slot.kind is Kind.NUMBER and column is not None
    }
    return {index: each for index, each in profiles.items() if len(each.values)}


def _fit(table: Table, profiles: dict[int, Profile], rule: Callable[[int, Slot, Profile], Coded]) -> Encoding:
    slots = []
    features: list[Feature] = []
    for index, (slot, column) in enumerate(zip(table.schema.slots, table.columns, strict=True)):
        if index in profiles:
            slot, scaled = rule(index, slot, profiles[index])
            features += [
                *scaled,
                *_saturation(index, slot, profiles[index], scaled),
                *[Equals(index, MISSING)] * profiles[index].has_missing,
            ]
        elif slot.kind is Kind.CATEGORY and column is not None:
            features += _indicators(index, column)
        needs_unit = slot.kind is Kind.NUMBER and slot.exponent is None
        slots.append(replace(slot, exponent=0) if needs_unit else slot)
    return replace(table.schema, slots=tuple(slots)), tuple(features)


def _saturation(index: int, slot: Slot, column: Profile, features: list[Feature]) -> list[Window]:
    """C takes a narrow type's lowest value as missing, unless some feature shows it to be a reading."""
    least = column.values[0]
    is_unseen = least in _LOWEST_OF_NARROW_TYPES and all(least < each.domain[0] for each in features)
    return (
        [Window(index, int(least), int(least) + 1, MAX_CODE, 0, MAX_CODE)]
        if is_unseen and not slot.exponent
        else []
    )


def _indicators(index: int, column: NDArray) -> Iterator[Equals]:
    counts = np.bincount(column.astype(np.intp) + 1)
    wanted = np.clip(np.count_nonzero(counts >= _ROWS_TO_LEARN_FROM), _COMMONEST_CATEGORIES, _MOST_CATEGORIES)
    for position in np.sort(np.argsort(-counts, kind="stable")[:wanted]).tolist():
        if 0 < counts[position] < len(column):
            yield Equals(index, position - 1 if position else MISSING)


def _own(index: int, given: Slot, column: Profile, affordable_pieces: int) -> Coded:
    ranges = own_ranges(column, affordable_pieces)
    slot = scaling.with_unit(given, column, ranges)
    features: list[Feature] = [*scaling.windows(index, slot, ranges, scaling.cheap_factor, column.median)]
    if slot.exponent == -MAX_EXPONENT and not features and column.span:
        raise DapgcError(f"the values of column {slot.name!r} are too small for float32; multiply them first")
    if given is slot and scaling.lost_share(slot, column, features) > _MOST_LOST_BY_AN_EARLIER_UNIT:
        raise DapgcError(
            f"the earlier model counts column {slot.name!r} in units of {slot.unit:g}, which cannot tell "
            f"its values apart ({column.values[0]:g} to {column.values[-1]:g}); train without --like"
        )
    if has_few_levels(column) and not slot.exponent:
        # A test for a level keeps the order only if no unseen whole number lies beside it.
        levels = set(column.values.tolist())
        inner = sorted(level for level in levels if {level - 1, level + 1} <= levels and abs(level) < 2**15)
        features += [Equals(index, int(level)) for level in inner]
    return slot, features


def _shared_scaling(schema: Schema, profiles: dict[int, Profile]) -> dict[int, Coded]:
    """If the numbers are readings on one scale, as pixels are: one window, for each column that it suits."""
    varying = [each for each in profiles.values() if each.span]
    # One scaling means one unit, and whole numbers must keep theirs.
    if len(varying) < _FEWEST_ALIKE_COLUMNS or len({each.is_whole for each in varying}) > 1:
        return {}
    pooled = pool(varying[:: -(-sum(len(each.values) for each in varying) // (10 * _PROFILE_ROWS))])
    low, high = pooled.quantiles([TAIL / 10, 1 - TAIL / 10], by_value=0.5).tolist()
    bulk = [float(np.ptp(each.quantiles([0.05, 0.95], by_value=0.5))) for each in varying]
    if has_few_levels(pooled) or low == high or np.quantile(bulk, 0.15) < (high - low) / 4:
        return {}
    usual = Slot("", Kind.NUMBER, exponent=mode(schema.slots[index].exponent for index in profiles))
    usual = scaling.with_unit(usual, pooled, [(low, high)])
    alone = not pooled.has_missing and all(slot.kind is not Kind.CATEGORY for slot in schema.slots)
    factor = scaling.plain_factor if alone else scaling.cheap_factor
    shared = scaling.windows(0, usual, [(low, high)], factor, pooled.median)

    def suits(slot: Slot, column: Profile) -> bool:
        is_wide = np.ptp(column.sample.clip(low, high)) >= _LEAST_SHARE_OF_RANGE * (high - low)
        return (
            slot.exponent in (None, usual.exponent)
            and (is_wide or column.counts.max() >= (1 - _HARDLY_EVER) * column.counts.sum())
            and scaling.lost_share(usual, column, shared) <= _MOST_LOST_BY_SHARING
        )

    return {
        index: (
            replace(schema.slots[index], exponent=usual.exponent),
            [replace(window, slot=index) for window in shared if column.span],
        )
        for index, column in profiles.items()
        if suits(schema.slots[index], column)
    }


def fit_measures(table: Table) -> Encoding:
    """For the measures of windows, which are many, are never missing and have no long tails."""

    def rule(index: int, slot: Slot, column: Profile) -> Coded:
        low, high = column.quantiles([TAIL, 1 - TAIL], by_value=0.5).tolist()
        return slot, [*scaling.windows(index, slot, [(low, high)], scaling.cheap_factor, low)]

    return _fit(table, _profiles(table, -(-len(table) // _PROFILE_ROWS)), rule)
