"""Recording how a graph did."""

import numpy as np
from numpy.typing import NDArray

Confusion = tuple[tuple[int, int, int], ...]


def confusion(true: NDArray[np.int32], predicted: NDArray[np.int32]) -> Confusion:
    pairs, counts = np.unique(np.stack([true, predicted]), axis=1, return_counts=True)
    return tuple(zip(*pairs.tolist(), counts.tolist(), strict=True))


def share(value: float) -> float:
    return round(value, 6)
