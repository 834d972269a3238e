"""Tables as arrays that every compiler accepts."""

from collections.abc import Sequence
from typing import Any

# avr-gcc refuses a larger array, even one that is never used.
_MAX_ARRAY_BYTES = 2**15 - 1


def in_pieces(rows: Sequence[Any], row_bytes: int) -> dict[int, Sequence[Any]]:
    """The rows of each array, by the index of its first row."""
    length = max(1, _MAX_ARRAY_BYTES // row_bytes)
    return {start: rows[start : start + length] for start in range(0, len(rows), length)}
