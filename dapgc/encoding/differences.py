"""Proposing the difference of two columns that track each other too closely for their codes to show it."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from dapgc.encoding import scaling
from dapgc.encoding.codes import to_integers
from dapgc.encoding.profile import Profile, profile
from dapgc.encoding.ranges import bulk_range
from dapgc.model.features import Difference
from dapgc.model.schema import EXACT_IN_FLOAT, Schema
from dapgc.table.types import Table

_SAMPLE_ROWS, _FEWEST_ROWS = 1024, 30
_MOST_COLUMNS, _MOST_CANDIDATES, _MOST_PAIRS = 2048, 256, 64
# A difference that spreads over less of its columns' own spread would get only a few codes from them.
_CLOSENESS = 1 / 16
_LEAST_CORRELATION = 0.7


class TrackingPair(NamedTuple):
    slots: tuple[int, int]
    differences: Profile


def tracking_pairs(table: Table, profiles: dict[int, Profile]) -> list[TrackingPair]:
    """The closest first. Columns with few values are left out, since their own codes are exact."""
    slots = [slot for slot, column in profiles.items() if len(column.values) > 1 / _CLOSENESS][:_MOST_COLUMNS]
    if len(slots) < 2:
        return []
    stride = -(-len(table) // _SAMPLE_ROWS)
    values = np.array([np.asarray(table.columns[slot])[::stride] for slot in slots], np.float64)
    middles = np.array([profiles[slot].median for slot in slots])[:, None]
    # Sides of the median, which no glitch can sway, pick the candidates with one product.
    sides = np.nan_to_num(np.sign(values - middles)).astype(np.float32)
    sizes = np.abs(sides) @ np.abs(sides).T
    agreement = np.triu(sides @ sides.T / sizes.clip(min=1), 1) * (sizes >= _FEWEST_ROWS)
    candidates = np.argwhere(agreement >= _LEAST_CORRELATION)
    found = []
    for a, b in candidates[np.argsort(-agreement[*candidates.T], kind="stable")[:_MOST_CANDIDATES]]:
        pair = values[[a, b]][:, (np.abs(values[[a, b]]) < np.finfo(np.float32).max).all(axis=0)]
        own, _, spread = np.ptp(np.quantile([*pair, pair[0] - pair[1]], [0.1, 0.9], axis=1), axis=0)
        # Less than a few steps of float32 is rounding: one column repeats the other.
        if 4 * np.spacing(np.float32(np.median(np.abs(pair)))) < spread < _CLOSENESS * own:
            found.append((spread / own, TrackingPair((slots[a], slots[b]), profile("", pair[0] - pair[1]))))
    return [pair for _, pair in sorted(found, key=lambda each: each[0])[:_MOST_PAIRS]]


def with_common_units(schema: Schema, pairs: list[TrackingPair], profiles: dict[int, Profile]) -> Schema:
    """Give each pair one unit that resolves their difference, if they are free to have it."""
    slots, linked = list(schema.slots), {slot: {slot} for pair in pairs for slot in pair.slots}
    wanted: dict[int, int] = {}
    for pair in pairs:
        if all(slots[slot].exponent is None and not profiles[slot].is_whole for slot in pair.slots):
            low, high = bulk_range(pair.differences)
            size = max(np.abs(bulk_range(profiles[slot])).max() for slot in pair.slots)
            # Finer than float32 would add nothing.
            exponent = max(
                scaling.exponent_for(high - low),
                scaling.exponent_for(size, EXACT_IN_FLOAT // 2),
            )
            group = set().union(*(linked[slot] for slot in pair.slots))
            linked |= dict.fromkeys(group, group)
            wanted |= dict.fromkeys(group, min(wanted.get(slot, exponent) for slot in (*group, -1)))
    for slot, exponent in wanted.items():
        slots[slot] = replace(slots[slot], exponent=exponent)
    return replace(schema, slots=tuple(slots))


def differences(schema: Schema, pairs: list[TrackingPair], profiles: dict[int, Profile]) -> list[Difference]:
    """For the pairs that are in one unit."""
    features = []
    for (first, second), column in pairs:
        slot = schema.slots[first]
        ends = to_integers(slot, np.ravel([bulk_range(profiles[each]) for each in (first, second)]))
        for window in scaling.windows(first, slot, [bulk_range(column)], scaling.cheap_factor, column.median):
            features.append(Difference(first, *window.scaling, second, int(ends.min()), int(ends.max())))
    return [feature for feature in features if feature.is_valid(schema)]
