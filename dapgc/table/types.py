"""What reading a table gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.schema import Schema


@dataclass(frozen=True)
class Table:
    """Labelled rows for training, by column.

    `columns` has one entry for each slot: None if it is ignored, integer indices with -1 for missing if it is
    a category, and otherwise numbers of any dtype that holds them, with NaN for missing. `readings` says for
    each slot how it was read, and `notes` what else the user should know, such as rows left out.
    """

    schema: Schema
    columns: tuple[NDArray | None, ...]
    classes: NDArray[np.int32]
    weights: NDArray[np.float64] | None = None
    groups: NDArray[np.int32] | None = None
    readings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.classes)


@dataclass(frozen=True)
class Batch:
    """Rows to predict, as raw values: float32, (rows, slots), row-major.

    A category is its index or UNSEEN, and a missing value or a slot that was not asked for is NaN.
    `labels` holds the target as spelled, None where it is empty, if it was asked for.
    """

    rows: NDArray[np.float32]
    labels: list[str | None] | None = None
