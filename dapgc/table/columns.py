"""Collecting a column from its chunks without holding every cell as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.table.number_types import narrowest
from dapgc.table.source import Cells, Chunk
from dapgc.table.spelling import MISSING_MARKS
from dapgc.table.text.numbers import NumberFormat

FEW_CELLS = 255


@dataclass(frozen=True)
class Texts:
    """A column as its distinct texts, without outer spaces, and an index into them for each row."""

    values: pl.Series
    codes: NDArray

    @classmethod
    def of(cls, cells: Cells) -> "Texts":
        if isinstance(cells, np.ndarray):
            distinct, codes = np.unique(cells, return_inverse=True)
            return cls(_spelled(distinct), narrowest(codes))
        if len(cells) <= FEW_CELLS:
            # Each polars call has a fixed cost, which would dominate the prediction of one row.
            seen: dict[str, int] = {}
            indices = [seen.setdefault((cell or "").strip(), len(seen)) for cell in cells.to_list()]
            return cls(pl.Series(list(seen), dtype=pl.String), np.array(indices, np.uint8))
        cells = cells.fill_null("")
        values = cells.unique(maintain_order=True)
        codes = narrowest(cells.cast(pl.Enum(values)).to_physical().to_numpy())
        stripped = values.str.strip_chars()
        if stripped.equals(values):
            return cls(values, codes)
        merged = cls.of(stripped)
        return cls(merged.values, merged.codes[codes])

    @classmethod
    def joined(cls, parts: Sequence["Texts"]) -> "Texts":
        if len(parts) == 1:
            return parts[0]
        merged = cls.of(pl.concat([part.values for part in parts]))
        tables = np.split(merged.codes, np.cumsum([len(part.values) for part in parts])[:-1])
        return cls(
            merged.values, np.concatenate([t[part.codes] for t, part in zip(tables, parts, strict=True)])
        )

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def present(self) -> tuple[pl.Series, NDArray[np.intp]]:
        """The values that are not missing marks, and their counts."""
        keep = ~self.values.str.to_lowercase().is_in(list(MISSING_MARKS))
        return self.values.filter(keep), self.counts[keep.to_numpy()]

    def take(self, rows: NDArray) -> "Texts":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Texts(self.values.gather(used), narrowest(codes))


def values_or_codes(column: NDArray | Texts) -> NDArray:
    return column.codes if isinstance(column, Texts) else column


def as_texts(column: NDArray | Texts) -> Texts:
    return column if isinstance(column, Texts) else Texts.of(column)


def _spelled(numbers: NDArray) -> pl.Series:
    """As a CSV would have them. Whole numbers are floats in a frame if any is missing, and lose the ".0"."""
    if numbers.dtype.kind == "b":
        return pl.Series([str(value) for value in numbers], dtype=pl.String)
    if numbers.dtype.kind != "f":
        return pl.Series(numbers).cast(pl.String)
    text = pl.Series(numbers.astype(np.float32 if numbers.itemsize <= 4 else np.float64), nan_to_null=True)
    text = text.cast(pl.String)
    return (text.str.strip_suffix(".0") if text.has_nulls() else text).fill_null("")


class ColumnCollector:
    """Keeps numbers until it meets a cell that is not one, and text from then on.

    `first_word` is the chunk and row of that cell. If numbers came before its chunk their spelling is lost,
    and `must_reread` is set.
    """

    def __init__(self, index: int, number_format: NumberFormat, as_text: bool) -> None:
        self.index = index
        self.number_format = number_format
        self.as_text = as_text
        self.must_reread = False
        self.first_word: tuple[Chunk, int] | None = None
        self._numbers: list[NDArray] = []
        self._texts: list[Texts] = []

    def add(self, chunk: Chunk) -> None:
        if self.must_reread:
            return
        cells = chunk.column(self.index)
        if not self.as_text:
            word = self.number_format.early_word(cells)
            if word is None:
                values, bad = self.number_format.parse(cells)
                if not len(bad):
                    self._numbers.append(narrowest(values))
                    return
                word = int(bad[0])
            self.as_text, self.must_reread = True, bool(self._numbers)
            self.first_word = (chunk, word)
            self._numbers = []
        if not self.must_reread:
            self._texts.append(Texts.of(cells))

    def finish(self) -> NDArray | Texts:
        numbers, texts, self._numbers, self._texts = self._numbers, self._texts, [], []
        if self.as_text:
            return Texts.joined(texts)
        joined = np.concatenate(numbers)
        return joined if all(part.dtype == joined.dtype for part in numbers) else narrowest(joined)
