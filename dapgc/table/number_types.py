"""Changing the type that holds a column's numbers."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

_WHOLE_DTYPES = [
    (dtype, np.iinfo(dtype).min, np.iinfo(dtype).max) for dtype in (np.uint8, np.int16, np.int32)
]


def narrowest(values: NDArray) -> NDArray:
    """A copy in the smallest dtype that holds the values exactly, whatever dtype they came in."""
    if not len(values):
        return np.empty(0, np.uint8)
    first = values[:64]
    if values.dtype == np.float64 and not _fits_float32(first) and (first > np.floor(first)).any():
        return values.copy()
    low, high = values.min().item(), values.max().item()
    for dtype, least, most in _WHOLE_DTYPES:
        if least <= low and high <= most:
            whole = values.astype(dtype)
            if values.dtype.kind != "f" or np.array_equal(whole, values):
                return whole
            break
    wide = values.astype(np.float64)
    return wide.astype(np.float32) if _fits_float32(wide) else wide


def _fits_float32(values: NDArray) -> bool:
    with np.errstate(over="ignore"):
        return bool(((values.astype(np.float32) == values) | np.isnan(values)).all())


def as_float32(values: NDArray) -> NDArray[np.float32]:
    """Contiguous, and rounded as the text of each number would be."""
    if values.dtype == np.float32:
        return np.ascontiguousarray(values)
    is_whole = values.dtype.kind != "f" and values.size
    if is_whole and not -(2**53) < values.min().item() <= values.max().item() < 2**53:
        # Text reaches float32 through float64, and only here can a single rounding differ from that.
        values = values.astype(np.float64)
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, np.float32)


def float32_rows(columns: Mapping[int, NDArray], width: int, start: int, stop: int) -> NDArray[np.float32]:
    """These rows of the `columns`, by position, with NaN at every other position."""
    rows = np.full((stop - start, width), np.nan, np.float32)
    # A strip of rows stays in the cache while its columns are written.
    strip = max(2**17 // max(width, 1), 2048)
    with np.errstate(over="ignore"):
        for first in range(start, stop, strip):
            last = min(first + strip, stop)
            for index, column in columns.items():
                rows[first - start : last - start, index] = column[first:last]
    return rows
