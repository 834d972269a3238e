"""What the order of a table's rows shows: runs of one label, and columns that follow the rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dapgc.table.columns import Texts, values_or_codes

# So many rows of other labels in a row are slips, and do not end a run.
_LONGEST_SLIP = 2
_FEWEST_RISES, _RISES_PER_RESTART = 9, 20
_STEPS_PER_TICK_CHECK = 5
_STRETCHES_PER_RUN = 20
_SHORTEST_MEAN_RUN = 4


def label_runs(classes: NDArray) -> NDArray[np.intp]:
    """A number for each row's run of one label. The runs of a class are numbered in order."""
    order = np.argsort(classes, kind="stable")
    starts = (np.diff(order) > _LONGEST_SLIP + 1) | (np.diff(classes[order]) != 0)
    runs = np.empty(len(classes), np.intp)
    runs[order] = np.append(0, starts.cumsum())
    return runs


def changed(column: NDArray | Texts) -> NDArray[np.bool_]:
    """For each row, whether it differs from the one above. Missing values are alike."""
    values = values_or_codes(column)
    differs = values[1:] != values[:-1]
    if values.dtype.kind == "f":
        differs &= ~(np.isnan(values[1:]) & np.isnan(values[:-1]))
    return np.append(False, differs)


def lies_in_runs(column: NDArray | Texts) -> bool:
    differs = changed(column)
    return _SHORTEST_MEAN_RUN * int(np.count_nonzero(differs)) < len(differs)


def changes(values: NDArray) -> int:
    return int(np.count_nonzero(values[1:] != values[:-1]))


def rises(values: NDArray) -> bool:
    """Whether the values keep rising, or keep falling, apart from a restart now and then."""
    later, earlier = values[1:], values[:-1]
    restarts, moves = sorted(int(np.count_nonzero(steps)) for steps in (later > earlier, later < earlier))
    return moves >= max(_FEWEST_RISES, _RISES_PER_RESTART * restarts)


def sweeps(values: NDArray) -> bool:
    """Whether they rise through new values. The hour of the day also rises, but repeats its values."""
    return rises(values) and 2 * len(np.unique(values)) > changes(values)


def rises_steadily(values: NDArray) -> bool:
    """As a clock does, and sorted measurements do not."""
    if not rises(values):
        return False
    rows_per_value = len(values) / changes(values)
    steps = np.diff(values[:: round(_STEPS_PER_TICK_CHECK * rows_per_value)].astype(np.float64))
    # Half of what sorted random values would vary by.
    tolerance = 0.5 / (_STEPS_PER_TICK_CHECK * rows_per_value) ** 0.5
    return bool(len(steps) and np.isclose(steps, np.median(steps), rtol=tolerance, atol=0).mean() >= 0.7)


def lies_in_blocks(values: NDArray) -> bool:
    """Whether each value holds through one stretch of rows, and hardly any comes back."""
    blocks = changes(values) + 1
    if not 1 < blocks <= len(values) // 3 or blocks > 1.1 * 256**values.itemsize:
        return False
    return blocks <= 1.1 * len(np.unique(values[np.append(True, values[1:] != values[:-1])]))


def combination_counts(columns: Sequence[NDArray]) -> NDArray[np.intp] | None:
    """How many rows have each combination of values, unless there are more combinations than rows."""
    if len(columns) < 2:
        return None
    cells, possible = np.zeros(len(columns[0]), np.intp), 1
    for column in columns:
        levels, codes = np.unique(column, return_inverse=True)
        if (possible := possible * len(levels)) > len(cells):
            return None
        cells = cells * len(levels) + codes
    return np.bincount(cells, minlength=possible)


def drifts(values: NDArray, runs: list[NDArray[np.intp]]) -> bool:
    """Whether the values wander within each of `runs`, and go on from one run to the next with no jump."""
    stretches = [np.array_split(values[rows].astype(np.float64), _STRETCHES_PER_RUN) for rows in runs]
    levels = np.array([[np.median(stretch) for stretch in run] for run in stretches])
    usual_step = np.abs(np.diff(levels)).mean()
    jump = np.abs(levels[1:, 0] - levels[:-1, -1]).mean()
    return bool(levels.std(axis=1).mean() > 1.5 * usual_step and jump < 4 * usual_step)
