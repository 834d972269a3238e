"""Noticing that a plain table is a log of samples, which is better learned from in windows."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dapgc.table import row_order
from dapgc.table.columns import Texts
from dapgc.table.infer import channels, clocks
from dapgc.table.pending import PendingSlot

_SHORTEST_RUN, _FEWEST_ROWS = 24, 500
_USUAL_WINDOW, _LONGEST_GESTURE = 128, 512
_ROWS_TO_JUDGE, _COLUMNS_TO_JUDGE, _FEWEST_LEVELS = 20_000, 16, 10
# A vibration may be a quarter of a turn on at the next sample, so later ones count too.
_LAGS, _CORRELATED = (1, 2, 3, 4), 0.4


def window_hint(
    contents: Mapping[PendingSlot, NDArray | Texts], classes: NDArray[np.int32], starts: NDArray[np.bool_]
) -> list[str]:
    """A note, if labels come in long runs, with a regular clock or rows that follow on from each other."""
    if len(classes) < max(_FEWEST_ROWS, _SHORTEST_RUN * row_order.changes(classes)):
        return []
    starts, numbers, has_clock = starts | row_order.changed(classes), [], False
    for each, content in contents.items():
        if channels.names_recordings(each.slot.name) and row_order.lies_in_runs(content):
            starts |= row_order.changed(content)
        elif each.why_ignored == "timestamp":
            times = clocks.times_of(content)
            has_clock |= times is not None and row_order.rises_steadily(times)
        elif isinstance(content, np.ndarray) and not each.why_ignored:
            numbers.append(content[:_ROWS_TO_JUDGE])
    lengths = np.diff(np.flatnonzero(starts), append=len(starts))
    if not numbers or lengths.mean() < _SHORTEST_RUN:
        return []
    some = numbers[:: -(-len(numbers) // _COLUMNS_TO_JUDGE)]
    if not (has_clock or _are_autocorrelated(some, starts[:_ROWS_TO_JUDGE].cumsum() - 1)):
        return []
    return [
        f"the rows look like samples of a signal; to learn from its shape, try --window {_window(lengths)}"
    ]


def _are_autocorrelated(columns: list[NDArray], runs: NDArray) -> bool:
    """Whether most columns resemble themselves a few rows later, about the mean of their run."""
    correlated = []
    for column in columns:
        values = np.nan_to_num(column.astype(np.float64), posinf=0, neginf=0).clip(-1e30, 1e30)
        values -= (np.bincount(runs, values) / np.bincount(runs))[runs]
        if (power := values @ values) > 0 and len(np.unique(column[:2000])) >= _FEWEST_LEVELS:
            correlated.append(max(abs(values[lag:] @ values[:-lag]) for lag in _LAGS) > _CORRELATED * power)
    return 2 * sum(correlated) > len(correlated)


def _window(lengths: NDArray) -> int:
    """The length of the gestures if there are many of one length, and else a power of two that fits twice."""
    usual = int(np.median(lengths))
    if usual <= _LONGEST_GESTURE and len(lengths) >= 10 and (lengths == usual).mean() >= 0.8:
        return usual
    return min(_USUAL_WINDOW, 2 ** max(usual.bit_length() - 2, 3))
