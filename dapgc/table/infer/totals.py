"""Recognising a row of totals under the data."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.table.source import Chunk, NestedValues
from dapgc.table.spelling import quoted

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.I)
_AVERAGE = re.compile(r"(average|mean|avg):?", re.I)


def _refusal(chunk: Chunk, evidence: str) -> DapgcError:
    return DapgcError(f"{chunk.place(chunk.size - 1)} looks like a totals row ({evidence}); delete it")


def refuse_total_caption(chunk: Chunk, names: Sequence[str], known: Collection[str] = ()) -> None:
    """The last row starts or ends with a word like "Total" that is not `known` or higher in its column."""
    for index, name in enumerate(names):
        if 3 <= index < len(names) - 1:
            continue
        try:
            cells = chunk.column(index)
        except NestedValues:
            continue
        if not isinstance(cells, pl.Series) or chunk.size < 3:
            continue
        cell = (cells[-1] or "").strip()
        is_caption = _TOTAL.fullmatch(cell) or (_AVERAGE.fullmatch(cell) and index == 0 and chunk.size > 20)
        if is_caption and cell not in known and (cells == cells[-1]).sum() == 1:
            raise _refusal(chunk, f"{quoted(cell)} in column {quoted(name)}")


def refuse_sums(chunk: Chunk, columns: Iterable[tuple[str, NDArray]]) -> None:
    """The last row's numbers are the sums of those above them."""
    sums, others = [], 0
    for name, values in columns:
        last, above = float(values[-1]), values[:-1]
        if not last or not np.isfinite(last):
            continue
        if _is_sum(last, above):
            sums.append(f"{last:g} is the sum of column {quoted(name)}")
        else:
            others += 1
    if sums and len(sums) >= others:
        raise _refusal(chunk, sums[0])


def _is_sum(last: float, above: NDArray) -> bool:
    """Small numbers of either sign add up to the last by chance, so it must also stand out."""
    if len(above) < 4:
        return False
    largest = max(-float(np.fmin.reduce(above)), float(np.fmax.reduce(above)))
    if not abs(last) > 1.5 * largest or np.count_nonzero(above) < 4:
        return False
    with np.errstate(over="ignore"):
        return bool(np.isclose(last, np.nansum(above, dtype=float), rtol=1e-4, atol=0))
