"""Finding one row or window, and the reasons for its prediction."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from dapgc.api.data import Data, batches, windows_of
from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.views.legend import column_noun

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from dapgc.api.log_windows import WindowBatch
    from dapgc.table import ReadOptions
    from dapgc.views.explain import Explanation, WindowPlace


def explain(
    model: Model,
    data: Data = None,
    *,
    row: int = 0,
    end_row: int | None = None,
    values: Mapping[str, object] | None = None,
    options: ReadOptions | None = None,
) -> Explanation:
    """Why one row gets its label. `row` counts from 0; `values`, by column name, replace the row's own.

    In a log, `row` counts windows and `values` are measures. Or `end_row` is what `predict_windows` gave.
    """
    import numpy as np
    import polars as pl

    from dapgc.table import rows_from_arrays
    from dapgc.table.spelling import listed
    from dapgc.views.explain import explain

    slots, window = model.schema.slots, None
    given = {_slot_named(model, name): value for name, value in (values or {}).items()}
    if data is None:
        if absent := [slots[slot].name for slot in model.used_slots if slot not in given]:
            raise DapgcError(f"the model also needs a value for {listed(absent)}")
        raw = np.full(len(slots), np.nan, np.float32)
    elif model.stream or end_row is not None:
        raw, window = _window_at(row, end_row, windows_of(model, data, options))
    else:
        raw = _row_at(row, (batch.rows for batch in batches(model, data, options)))
    if needed := [slot for slot in model.used_slots if slot in given]:
        missing = options.missing if options else ()
        frame = pl.DataFrame({slots[slot].name: [given[slot]] for slot in needed})
        raw[needed] = rows_from_arrays(frame, model.schema, needed, missing)[0, needed]
        if model.stream and np.isnan(raw[needed]).any():
            raise DapgcError("a measure is never missing: give it a number")
    return replace(explain(model, raw.tolist()), window=window)


def _slot_named(model: Model, name: str) -> int:
    names = [slot.name for slot in model.schema.slots]
    if name in names:
        return names.index(name)
    folded = [each.casefold() for each in names]
    if folded.count(name.casefold()) == 1:
        return folded.index(name.casefold())
    hint = "".join(f": did you mean {near!r}?" for near in difflib.get_close_matches(name, names, 1))
    raise DapgcError(f"the model has no {column_noun(model)} {name!r}{hint}")


def _window_at(
    index: int, end_row: int | None, found: Iterator[WindowBatch]
) -> tuple[NDArray[np.float32], WindowPlace]:
    from dapgc.views.explain import WindowPlace

    seen = 0
    nearest: list[int] = []
    for batch in found:
        ends, at = batch.end_rows.tolist(), index - seen
        if end_row is not None:
            if batch.file:
                raise DapgcError("an end row counts within one file: give that file alone")
            at = ends.index(end_row) if end_row in ends else -1
            nearest = sorted([*nearest, *ends], key=lambda end: abs(end - end_row))[:2]
        if 0 <= at < len(ends):
            return batch.rows[at].copy(), WindowPlace(seen + at + 1, ends[at], batch.file)
        seen += len(ends)
    if end_row is None:
        raise DapgcError(f"there is no such window: the data has {seen:,}")
    raise DapgcError(f"no window ends in row {end_row}: try {' or '.join(map(str, sorted(nearest)))}")


def _row_at(index: int, blocks: Iterator[NDArray[np.float32]]) -> NDArray[np.float32]:
    seen = 0
    for rows in blocks:
        if 0 <= index - seen < len(rows):
            return rows[index - seen].copy()
        seen += len(rows)
    raise DapgcError(f"there is no such row: the data has {seen:,}")
