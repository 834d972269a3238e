"""What reading a table takes and gives."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dapgc.model.breaks import Breaks
from dapgc.model.schema import Kind, Schema
from dapgc.table.number_types import float32_rows


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what the reader would decide. Column names match in any letter case.

    `missing` lists further words that stand for a missing number. `keep_case` makes labels and categories
    that differ by letter case distinct. `header`, `separator`, `decimal` and `encoding` describe a text
    file, and `sheet` picks from a workbook. `stream` reads the rows as samples in time order, and
    `recording` then names a column whose every change starts a recording.
    """

    target: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    missing: tuple[str, ...] = ()
    keep_case: bool = False
    header: bool | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    stream: bool = False
    recording: str | None = None


@dataclass(frozen=True)
class Table:
    """Labelled rows for training, by column.

    `columns` has one entry for each slot: None if it is ignored, integer indices with -1 for missing if it is
    a category, and otherwise numbers of any dtype that holds them, with NaN for missing. `readings` says for
    each slot how it was read, and `notes` what else the user should know, such as rows left out.
    `vouched` lists the slots that the user said to learn from. `warnings` are the decisions on columns that
    the user did not ask for. If the target is a guess, `other_targets` names the columns that it might be.

    A stream has `recordings`, a number for each row that rises by one at each break, whatever the labels do.
    `recording_places` says by that number where each starts, and `breaks` how they were told apart.
    """

    schema: Schema
    columns: tuple[NDArray | None, ...]
    classes: NDArray[np.int32]
    weights: NDArray[np.float64] | None = None
    groups: NDArray[np.int32] | None = None
    readings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    vouched: tuple[int, ...] = ()
    other_targets: tuple[str, ...] = ()
    recordings: NDArray[np.int32] | None = None
    recording_places: tuple[str, ...] = ()
    breaks: Breaks | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, row_indices: ArrayLike) -> "Table":
        """These rows, under the same schema."""
        chosen = np.asarray(row_indices)
        return replace(
            self,
            columns=tuple(None if column is None else column[chosen] for column in self.columns),
            classes=self.classes[chosen],
            weights=None if self.weights is None else self.weights[chosen],
            groups=None if self.groups is None else self.groups[chosen],
            recordings=None if self.recordings is None else self.recordings[chosen],
        )

    def rows(self) -> NDArray[np.float32]:
        """The raw values that a prediction would be given for these rows."""
        columns = {
            index: np.where(column < 0, np.float32(np.nan), column) if slot.kind is Kind.CATEGORY else column
            for index, (slot, column) in enumerate(zip(self.schema.slots, self.columns, strict=True))
            if column is not None
        }
        return float32_rows(columns, len(self.columns), 0, len(self))


@dataclass(frozen=True)
class Batch:
    """Rows to predict, as raw values: float32, (rows, slots), row-major.

    A category is its index or UNSEEN, and a missing value or a slot that was not asked for is NaN.
    `labels` holds the target as spelled, None where it is empty, if it was asked for.

    The rows come from one file, which `file` names if there are several, and `first_row` of its rows come
    before them. In a stream, `starts` are the positions at which a recording starts.
    """

    rows: NDArray[np.float32]
    labels: list[str | None] | None = None
    starts: NDArray[np.intp] | None = None
    first_row: int = 0
    file: str | None = None
