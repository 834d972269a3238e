"""Whether a last line with no line end is whole, or a capture stopped in the middle of it."""

import re
from collections.abc import Iterable

from dapgc.model.schema import Schema
from dapgc.table.spelling import MISSING_NUMBER_MARKS, fold, looks_like_number

_HALF_NUMBER = re.compile(r"[-+][.,]?|[-+]?[0-9.,]+[eE][-+]?")


def known_values(schema: Schema | None, name: str) -> tuple[str, ...]:
    """The labels or categories that the model has for a column."""
    if not schema or fold(name) == fold(schema.target):
        return schema.labels if schema else ()
    return next((slot.categories for slot in schema.slots if fold(slot.name) == fold(name)), ())


def is_cut_cell(
    cell: str, known: tuple[str, ...], blocks: Iterable[bytes], before: bytes, after: bytes
) -> bool:
    """Whether the cell is new to its column, and is the start of a number or of a value that recurs there.

    In the `blocks` of the file, that column's cells lie between the marks `before` and `after`.
    """
    value = cell.strip()
    if value in known or looks_like_number(value) or (value and value.lower() in MISSING_NUMBER_MARKS):
        return False
    is_start = bool(
        _HALF_NUMBER.fullmatch(value) or (value and any(each.startswith(value) for each in known))
    )
    marks = re.escape(before + after + b"\n")
    pattern = re.compile(rb"%b([^%b]*)(?=%b)" % (re.escape(before + cell.encode()), marks, re.escape(after)))
    for block in blocks:
        endings = [ending.strip(b' "') for ending in pattern.findall(block)]
        if b"" in endings:
            return False
        is_start = is_start or len(endings) > (len(set(endings)) if value else 2)
    return is_start
