"""What the default search knows about each feature."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.model.features import Feature
from dapgc.search.kernel.rows import Rows

Reals = NDArray[np.float64]

_SAMPLE_ROWS = 2048
_USUAL_SHARE = 0.9


@dataclass(frozen=True)
class Scales:
    """By feature: its largest code, mean and variance, whether it is one-hot, and its column's rank.

    A column is the features that read the same slots, which are adjacent. A test for one value is
    `redundant` in a column that has a window too. A feature `shares_a_scaling` with nearly all others.
    `source_bytes` is the price of making its column, where that is a measure of a window.
    """

    tops: Reals
    means: Reals
    variances: Reals
    one_hot: NDArray[np.bool_]
    redundant: NDArray[np.bool_]
    columns: NDArray[np.intp]
    shares_a_scaling: NDArray[np.bool_]
    source_bytes: Reals

    @classmethod
    def of(cls, features: Sequence[Feature], rows: Rows, source_bytes: Sequence[float] = ()) -> "Scales":
        sample = rows.codes[:, : len(rows) : -(-len(rows) // _SAMPLE_ROWS)].astype(np.float32)
        ranks: dict[tuple[int, ...], int] = {}
        scalings = [(len(feature.slots), feature.scaling or tuple(feature.steps)) for feature in features]
        counts = Counter(scalings)
        ordered = {feature.slots for feature in features if feature.scaling}
        return cls(
            tops=np.array([max(1, feature.bounds[1]) for feature in features], float),
            means=sample.mean(axis=1).astype(float),
            variances=sample.var(axis=1).astype(float),
            one_hot=np.array([feature.scaling is None for feature in features], bool),
            redundant=np.array([f.slots in ordered and not f.scaling and bool(f.steps) for f in features]),
            columns=np.array([ranks.setdefault(feature.slots, len(ranks)) for feature in features], np.intp),
            shares_a_scaling=np.array(
                [counts[scaling] >= _USUAL_SHARE * len(scalings) for scaling in scalings], bool
            ),
            source_bytes=np.array(source_bytes or [0] * len(features), float),
        )

    @property
    def column_count(self) -> int:
        return int(self.columns.max()) + 1

    def emptiness(self, columns_for_half: float) -> float:
        """From 0 to 1, how much room rows leave between them for the number of their columns."""
        return self.column_count / (self.column_count + columns_for_half)
