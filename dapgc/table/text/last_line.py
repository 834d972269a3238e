"""Whether a last line with no line end is whole, or a capture stopped in the middle of it."""

import re
from collections.abc import Iterable

from dapgc.model.schema import Schema
from dapgc.table.spelling import MISSING_NUMBER_MARKS, fold, looks_like_number, quoted

_HALF_NUMBER = re.compile(r"[-+][.,]?|[-+]?[0-9.,]+[eE][-+]?")
_LAST_NUMBER = re.compile(rb"(?:^|[\s,;|])[-+]?(\d+)(\.\d*|)$")
_TAIL_BYTES, _LONGEST_NUMBER = 2**14, 40
_LINES_TO_COMPARE, _FEWEST_TO_COMPARE = 50, 8


def cut_off(line: int, text: bytes, outcome: str = "it was left out") -> str:
    return f"line {line} is cut off, so {outcome}: {quoted(text.decode())}"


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


def lost_digits(above: bytes, line: bytes) -> bool:
    """Whether the line's last number is shorter than those above it show that it must be."""
    lines = [each for each in above[-_TAIL_BYTES:].split(b"\n")[1:] if each][-_LINES_TO_COMPARE:]
    *others, last = (_LAST_NUMBER.search(each[-_LONGEST_NUMBER:]) for each in (*lines, line))
    numbers = list(filter(None, others))
    if not last or len(numbers) < _FEWEST_TO_COMPARE:
        return False
    decimals = {len(number[2]) for number in numbers}
    if decimals != {0}:
        return len(decimals) == 1 and len(last[2]) < min(decimals)
    return len(last[1]) < min(len(number[1]) for number in numbers)
