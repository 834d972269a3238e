"""Checking code that reads values itself, on the given rows as they were written."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dapgc.verify.cases import Cases
from dapgc.verify.comparison import Comparison

if TYPE_CHECKING:
    from dapgc.table.verbatim import VerbatimRows


def compare_as_written(
    cases: Cases,
    verbatim: VerbatimRows,
    comparison: Comparison,
    run: Callable[[NDArray], tuple[NDArray, NDArray]],
) -> None:
    """`run` gives the traces and classes of rows of objects. The batch's other rows count as right."""
    here = (verbatim.positions >= cases.first) & (verbatim.positions < cases.first + len(cases))
    places = verbatim.positions[here] - cases.first
    if not (len(places) and verbatim.columns):
        return
    given = np.empty(cases.rows.shape, object)
    for slot, column in verbatim.columns.items():
        given[places, slot] = column[here]
    traces, classes = cases.traces.copy(), cases.classes.astype(int)
    traces[places], classes[places] = run(given[places])
    comparison.traces("predict, on the values as written", cases.given_as(given), traces)
    comparison.classes("predict, on the values as written", cases.given_as(given), classes)
    comparison.check.verbatim_rows += len(places)
