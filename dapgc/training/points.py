"""Recording how a graph did."""

import numpy as np
from numpy.typing import NDArray

from dapgc.limits import MAX_CLASSES

Confusion = tuple[tuple[int, int, int], ...]


def confusion(true: NDArray[np.int32], predicted: NDArray[np.int32]) -> Confusion:
    pairs, counts = np.unique(true.astype(np.int64) * MAX_CLASSES + predicted, return_counts=True)
    return tuple(
        (*divmod(pair, MAX_CLASSES), rows) for pair, rows in zip(pairs.tolist(), counts.tolist(), strict=True)
    )


def share(value: float) -> float:
    return round(value, 6)
