"""Recognising a row of totals under the data."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.table.source import Cells, Chunk, NestedValues
from dapgc.table.spelling import quoted

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.I)
_AVERAGE = re.compile(r"(average|mean|avg):?", re.I)


def _refusal(place: str, evidence: str) -> DapgcError:
    return DapgcError(f"{place} looks like a totals row ({evidence}); delete it")


def refuse_total_caption(chunk: Chunk, names: Sequence[str], known: Collection[str] = ()) -> None:
    """The last filled row starts or ends with a word like "Total" that is not `known` or higher up."""
    columns = {}
    for index in {*range(len(names))[:3], len(names) - 1}:
        with suppress(NestedValues):
            columns[index] = chunk.column(index)
    filled = (np.flatnonzero(_has_value(cells))[-1:] for cells in columns.values())
    last = max((int(row) for rows in filled for row in rows), default=0)
    for index, cells in sorted(columns.items()):
        if not isinstance(cells, pl.Series) or last < 2:
            continue
        cell = (cells[last] or "").strip()
        is_caption = _TOTAL.fullmatch(cell) or (_AVERAGE.fullmatch(cell) and index == 0 and last >= 20)
        if is_caption and cell not in known and (cells == cells[last]).sum() == 1:
            raise _refusal(chunk.place(last), f"{quoted(cell)} in column {quoted(names[index])}")


def _has_value(cells: Cells) -> NDArray[np.bool_]:
    return cells.is_not_null().to_numpy() if isinstance(cells, pl.Series) else cells == cells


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
        raise _refusal(chunk.place(chunk.size - 1), sums[0])


def _is_sum(last: float, above: NDArray) -> bool:
    """Small numbers of either sign add up to the last by chance, so it must also stand out."""
    if len(above) < 4:
        return False
    largest = max(-float(np.fmin.reduce(above)), float(np.fmax.reduce(above)))
    if not abs(last) > 1.5 * largest or np.count_nonzero(above) < 4:
        return False
    with np.errstate(over="ignore"):
        return bool(np.isclose(last, np.nansum(above, dtype=float), rtol=1e-4, atol=0))
