"""Text to numbers, under a decimal mark."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.runtime.values import EITHER_MARK, number_pattern
from dapgc.table.source import Cells
from dapgc.table.spelling import MISSING_NUMBER_MARKS, PLAIN_NUMBER, looks_like_number, quoted

_WHOLE = re.compile(r"[-+]?[0-9]+")
_NUMBER = {mark: re.compile(number_pattern(mark)) for mark in ".,"}


def infer_decimal(columns: Iterable[Sequence[str]], separator: str, trained: str | None) -> str | None:
    """The mark that most of a sample's numbers can only be read with, or else the one `trained` with."""
    columns = list(columns)
    has_comma = any("," in "".join(cells) for cells in columns)
    votes = {".": 0, ",": 0}
    unsure: dict[str, str] = {}
    among_whole_numbers: list[str] = []
    for cells in map(dict.fromkeys, columns):
        doubtful = []
        for cell in cells:
            if either := EITHER_MARK.fullmatch(cell):
                unsure[either[1]] = cell
                doubtful.append(cell)
            elif len(cell) > 1:
                for mark, number in _NUMBER.items():
                    votes[mark] += mark in cell and bool(number.match(cell))
        if votes["."] and not has_comma:
            break
        if doubtful and any(map(_WHOLE.fullmatch, cells)):
            among_whole_numbers += doubtful
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if trained:
        # Between commas, a number is plain unless it is quoted.
        return "." if separator == "," and set(unsure) != {","} else trained
    if separator != "," and len(among_whole_numbers) > (0 if separator == ";" else 4):
        raise DapgcError(_ambiguous(among_whole_numbers[0]))
    return next(iter(unsure)) if separator == ";" and len(unsure) == 1 else None


def convention(columns: Iterable[Sequence[str]], decimal: str | None) -> Literal[".", ","] | None:
    """The decimal mark, unless the sample's numbers are written plainly."""
    if decimal != ".":
        return "," if decimal else None
    has_thousands = any("," in cell and _NUMBER["."].match(cell) for cells in columns for cell in cells)
    return "." if has_thousands else None


def _ambiguous(cell: str) -> str:
    return (
        f"{quoted(cell)} could be {re.sub('[.,]', '', cell)} or have three decimals; "
        "give the decimal mark with --decimal"
    )


@dataclass(frozen=True)
class NumberFormat:
    """With no `decimal`, either mark is read, but not 1,234, which has two readings."""

    decimal: str | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DapgcError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        for mark in filter(PLAIN_NUMBER.fullmatch, map(str.strip, self.missing)):
            raise DapgcError(
                f"--missing takes words, not {quoted(mark)}: emitted code would still see that number, "
                "and a model can learn from it as it is"
            )

    @cached_property
    def marks(self) -> frozenset[str]:
        return MISSING_NUMBER_MARKS | {mark.strip().lower() for mark in self.missing}

    def early_word(self, cells: Cells) -> int | None:
        """An early row that is plainly no number, which spares parsing a column of text."""
        for row, cell in enumerate([] if isinstance(cells, np.ndarray) else cells.head(20).to_list()):
            text = (cell or "").strip().lower()
            if text[:1].isalpha() and text not in self.marks and not looks_like_number(text):
                return row
        return None

    def parse(self, cells: Cells) -> tuple[NDArray, NDArray[np.intp]]:
        """The numbers, with NaN for missing, and the rows that hold neither."""
        if isinstance(cells, np.ndarray):
            return cells, np.empty(0, np.intp)
        text = cells.str.strip_chars()
        plain = text.str.replace_many([",", "."], [".", "?"]) if self.decimal == "," else text
        parsed = plain.cast(pl.Float64, strict=False)
        values = parsed.to_numpy(writable=True)
        if parsed.null_count() == text.null_count():
            return values, np.empty(0, np.intp)
        rows = (parsed.is_null() & text.is_not_null()).arg_true().to_numpy().astype(np.intp)
        rest = text.gather(rows).str.to_lowercase()
        filled = ~rest.is_in(list(self.marks))
        rows, rest = rows[filled.to_numpy()], rest.filter(filled)
        if len(rest) and rest.is_in(["true", "false"]).all() and np.isnan(values).all():
            values[rows] = (rest == "true").to_numpy()
        elif len(rest):
            values[rows] = rest.to_frame("cell").select(self._formatted(pl.col("cell"))).to_numpy()[:, 0]
        return values, rows[np.isnan(values[rows])]

    def _formatted(self, cell: pl.Expr) -> pl.Expr:
        cell = cell.str.replace("\u2212", "-", literal=True)

        def read(mark: str) -> pl.Expr:
            bare = cell.str.replace_all(f"[^-+0-9e{mark}]", "").str.replace(",", ".", literal=True)
            return pl.when(cell.str.contains(number_pattern(mark))).then(bare.cast(pl.Float64, strict=False))

        if self.decimal:
            return read(self.decimal)
        point, comma = read("."), pl.when(cell.str.contains(",", literal=True)).then(read(","))
        return pl.when(point.is_null() | comma.is_null()).then(pl.coalesce(point, comma))

    def number_error(self, place: str, name: str, cell: str, remedy: str) -> DapgcError:
        cell = cell.strip()
        if self.decimal is None and EITHER_MARK.fullmatch(cell):
            problem = _ambiguous(cell)
        elif (
            self.decimal
            and re.search("[0-9]", cell)
            and any(number.match(cell) for number in _NUMBER.values())
        ):
            problem = f"{quoted(cell)} is not a number where the decimal mark is {self.decimal!r} (--decimal)"
        elif re.search(r"\d", cell):
            problem = f"{quoted(cell)} is not a number; {remedy}"
        else:
            problem = f"{quoted(cell)} is not a number; {remedy}, or list it with --missing"
        return DapgcError(f"{place}, column {quoted(name)}: {problem}")
