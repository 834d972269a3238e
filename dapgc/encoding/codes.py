"""Applying features to whole columns."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from dapgc.model.arrays import FEATURE_ARRAYS
from dapgc.model.features import Feature
from dapgc.model.schema import MAX_INTEGER, MISSING, UNSEEN, Kind, Schema, Slot
from dapgc.table.types import Table

_EVERY_BYTE = np.arange(256, dtype=np.uint8)


def to_integers(slot: Slot, values: NDArray) -> NDArray[np.int32]:
    """Raw values in the slot's integer unit."""
    with np.errstate(over="ignore", invalid="ignore"):
        raw = values.astype(np.float32, copy=False)
        if slot.kind is Kind.CATEGORY:
            known = (raw >= 0) & (raw < len(slot.categories)) & (raw == np.floor(raw))
            units = np.where(known, raw, np.float32(UNSEEN))
        else:
            units = (raw * np.float32(2.0 ** -(slot.exponent or 0))).clip(-MAX_INTEGER, MAX_INTEGER)
        integers = units.astype(np.int32)
    integers[np.isnan(raw)] = MISSING
    return integers


def to_codes(feature: Feature, *integers: NDArray[np.int32]) -> NDArray[np.uint8]:
    """From integers for each input. They come from raw values, so float32 has already rounded them."""
    return feature.code(FEATURE_ARRAYS, feature.quantity(FEATURE_ARRAYS, *integers)).astype(np.uint8)


def encode(schema: Schema, features: Sequence[Feature], rows: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Codes by (feature, row), from raw values by (row, slot)."""
    return _encode(schema, features, len(rows), lambda slot: rows[:, slot])


def encode_table(
    schema: Schema, features: Sequence[Feature], table: Table, rows: NDArray[np.intp] | None = None
) -> NDArray[np.uint8]:
    """Codes by (feature, row) for the given rows of a table, or for all of them."""

    def raw_values(slot: int) -> NDArray:
        column = table.columns[slot]
        assert column is not None
        values = column if rows is None else column[rows]
        return np.where(values < 0, np.nan, values) if schema.slots[slot].kind is Kind.CATEGORY else values

    return _encode(schema, features, len(table if rows is None else rows), raw_values)


def _encode(
    schema: Schema, features: Sequence[Feature], count: int, raw_values: Callable[[int], NDArray]
) -> NDArray[np.uint8]:
    codes = np.empty((len(features), count), np.uint8)
    for slots, indices in groupby(range(len(features)), lambda index: features[index].slots):
        values, *others = columns = list(map(raw_values, slots))
        by_lookup = values.dtype == np.uint8 and not others
        integers = [
            to_integers(schema.slots[slot], _EVERY_BYTE if by_lookup else column)
            for slot, column in zip(slots, columns, strict=True)
        ]
        for index in indices:
            coded = to_codes(features[index], *integers)
            # bytes.translate is the fastest table lookup within reach.
            codes[index] = (
                np.frombuffer(values.tobytes().translate(coded.data), np.uint8) if by_lookup else coded
            )
    return codes
