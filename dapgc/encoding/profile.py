"""What the choice of a scaling needs to know about a number column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_FEWEST_FLOAT32_STEPS = 64
_FLOAT64_NOISE = 1e-13
_SAMPLE_SIZE = 512
_MOST_GLITCHES = 0.1


@dataclass(frozen=True)
class Profile:
    """The distinct finite values in order, as float32 sees them, and the rows that hold each."""

    values: NDArray[np.float64]
    counts: NDArray[np.intp]
    has_missing: bool

    @property
    def span(self) -> float:
        return float(self.values[-1] - self.values[0]) if len(self.values) else 0.0

    @property
    def is_whole(self) -> bool:
        return np.array_equal(self.values, np.floor(self.values))

    @property
    def median(self) -> float:
        return float(self.quantiles([0.5])[0])

    @cached_property
    def sample(self) -> NDArray[np.float64]:
        """Typical values in order. Distinct values count as much as rows, so no common one hides the rest."""
        return self.quantiles((np.arange(_SAMPLE_SIZE) + 0.5) / _SAMPLE_SIZE, by_value=0.5)

    def lost_share(self, codes: NDArray) -> float:
        """Of the sample's pairs of unequal values, those with equal `codes`, by (feature, value)."""
        equal, alike = (_equal_pairs(np.atleast_2d(each)) for each in (self.sample, codes))
        return (alike - equal) / max(_SAMPLE_SIZE**2 - equal, 1)

    def quantiles(self, shares: NDArray | list[float], by_value: float = 0.0) -> NDArray[np.float64]:
        """With `by_value` at 1 each distinct value counts once, however many rows hold it."""
        mass = (1 - by_value) * self.counts / self.counts.sum() + by_value / len(self.values)
        return self.values[np.searchsorted(np.cumsum(mass), shares).clip(max=len(self.values) - 1)]


def _equal_pairs(ordered: NDArray) -> int:
    ends = np.flatnonzero((ordered[:, 1:] != ordered[:, :-1]).any(axis=0))
    return int(np.square(np.diff(ends, prepend=-1, append=ordered.shape[1] - 1)).sum())


def profile(name: str, column: NDArray) -> Profile:
    if column.dtype == np.uint8:
        counts = np.bincount(column)
        present = np.flatnonzero(counts)
        return Profile(present.astype(np.float64), counts[present], False)
    finite = column[np.isfinite(column)]
    size = np.abs(finite, dtype=np.float64)
    # A few such values are glitches, which saturate as infinity does.
    if np.count_nonzero(size > _FLOAT32_MAX) > _MOST_GLITCHES * len(finite):
        raise DapgcError(
            f"column {name!r} holds {size.max():g}, too large for float32: rescale it or drop it"
        )
    finite = finite[size <= _FLOAT32_MAX]
    values, counts = np.unique(finite.astype(np.float32), return_counts=True)
    if len(values):
        _refuse_lost_values(name, finite, len(values))
    return Profile(values.astype(np.float64), counts, bool(np.isnan(column).any()))


def pool(profiles: list[Profile]) -> Profile:
    values, positions = np.unique(np.concatenate([each.values for each in profiles]), return_inverse=True)
    counts = np.bincount(positions, np.concatenate([each.counts for each in profiles])).astype(np.intp)
    return Profile(values, counts, any(each.has_missing for each in profiles))


def _refuse_lost_values(name: str, finite: NDArray, distinct_in_float32: int) -> None:
    low, high = float(finite.min()), float(finite.max())
    size = max(-low, high)
    narrow = _FLOAT64_NOISE * size < high - low < _FEWEST_FLOAT32_STEPS * float(np.spacing(np.float32(size)))
    if narrow and len(np.unique(finite)) > distinct_in_float32:
        raise DapgcError(
            f"column {name!r} runs from {low:.15g} to {high:.15g}, finer than float32 resolves: "
            "subtract an offset, rescale it or drop it"
        )
