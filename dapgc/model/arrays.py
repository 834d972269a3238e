"""The primitives and the routing of many rows at once, in NumPy."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dapgc.model.ops import FRACTION_BITS, Integers
from dapgc.model.schema import MAX_INTEGER

Positions = NDArray[np.intp]


class Arrays(Integers):
    """Programs run in int16, which a valid one cannot overflow, and features in int32."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype

    def multiply(self, a: Any, b: Any) -> Any:
        return (np.multiply(a, b, dtype=np.int32) >> FRACTION_BITS).astype(self._dtype)

    def select(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        # Several times as fast as np.where, which branches. A difference that wraps around wraps back.
        return if_false + np.subtract(if_true, if_false, dtype=self._dtype) * condition

    def clamp(self, a: Any, low: int, high: int) -> Any:
        return np.clip(a, low, high)

    def rescale(self, a: Any, low: int, multiplier: int, shift: int) -> Any:
        return ((a - low).view(np.uint32) * multiplier >> shift).view(np.int32)

    def saturating_subtract(self, a: Any, b: Any) -> Any:
        return np.subtract(a, b, dtype=np.int64).clip(-MAX_INTEGER, MAX_INTEGER).astype(np.int32)


def rows_by_edge(
    targets: Sequence[int], count: int, goes_above: Callable[[int, Positions], NDArray[np.bool_]]
) -> Iterator[Positions]:
    """The rows that take each edge, when `goes_above(node, rows)` decides for the rows that reach a node.

    Edge 0 enters the root, and edges 2n + 1 and 2n + 2 leave node n below and above. Each of `targets` is a
    later node, or negative for a leaf.
    """
    arriving: dict[int, list[Positions]] = defaultdict(list)

    def send(edge: int, rows: Positions) -> Positions:
        if targets[edge] >= 0:
            arriving[targets[edge]].append(rows)
        return rows

    yield send(0, np.arange(count))
    for node in range(len(targets) // 2):
        here = np.concatenate(arriving.pop(node, [np.arange(0)]))
        above = goes_above(node, here) if len(here) else np.zeros(0, bool)
        yield send(2 * node + 1, here[~above])
        yield send(2 * node + 2, here[above])
