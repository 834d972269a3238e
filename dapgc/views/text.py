"""Spelling users' names and our figures so that they are safe and unambiguous on a terminal."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from rich.cells import cell_len

WIDTH = 100
_KEYWORDS = {"clip", "greater", "in", "is", "max", "min", "missing", "never", "or"}


def printable(text: str) -> str:
    """The text with control characters and other invisible ones written as escapes."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


@lru_cache(maxsize=4096)
def column_name(name: str) -> str:
    """Quoted unless it can only be read as a name inside a formula."""
    return _bare_or_quoted(name, r"[^\W\d][\w.]*")


def value_name(name: str) -> str:
    """A category or a label, quoted unless it is one plain word."""
    return _bare_or_quoted(name, r"\w[\w.+/-]*|-\d[\d.]*")


def cell_name(name: str) -> str:
    """A name that stands alone in a cell or a box, quoted only if its ends would not show."""
    return printable(name) if name and name == name.strip() else value_name(name)


def _bare_or_quoted(name: str, bare: str) -> str:
    if re.fullmatch(bare, name) and name not in _KEYWORDS:
        return printable(name)
    return '"' + printable(name.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def percent(share: float | None) -> str:
    """A share that is neither none nor all never looks like one."""
    if share is None:
        return "-"
    near_an_end = 0 < min(share, 1 - share) < 0.001
    return f"{min(max(share, 0.0001), 0.9999):.2%}" if near_an_end else f"{share:.1%}"


def decimal_share(share: float) -> str:
    """For a figure from 0 to 1 that is no share of rows. One just short of 1 never looks like it."""
    return f"{min(share, 0.9999):.4f}" if 0.999 < share < 1 else f"{share:.3f}"


def aligned(rows: Sequence[Sequence[str]], sides: str = "<") -> list[str]:
    """Indented lines with the cells in columns. `sides` has < or > for the first columns; the rest are >."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        padding = " " * (width - cell_len(cell))
        return cell + padding if side == "<" else padding + cell

    return [("  " + "  ".join(map(padded, row, widths, sides.ljust(len(row), ">")))).rstrip() for row in rows]


def wrapped(parts: Iterable[str], width: int = WIDTH, start: str = "", indent: str = "") -> list[str]:
    """Lines that break only between parts."""
    lines: list[str] = []
    for part in parts:
        if lines and cell_len(lines[-1]) + 1 + cell_len(part) <= width:
            lines[-1] += " " + part
        else:
            lines.append((indent if lines else start) + part)
    return lines
