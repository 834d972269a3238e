"""What the default search knows about each feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.model.features import Equals, Feature
from dapgc.search.lattice import Reals
from dapgc.search.rows import Rows

_SAMPLE_ROWS = 2048


@dataclass(frozen=True)
class Scales:
    """By feature: its largest code, mean and variance, whether it is one-hot, and its column's rank."""

    tops: Reals
    means: Reals
    spreads: Reals
    one_hot: NDArray[np.bool_]
    columns: NDArray[np.intp]
    share_one_scaling: bool

    @classmethod
    def of(cls, features: Sequence[Feature], rows: Rows) -> "Scales":
        sample = rows.codes[:, : len(rows) : -(-len(rows) // _SAMPLE_ROWS)].astype(np.float32)
        return cls(
            tops=np.array([max(1, feature.bounds[1]) for feature in features], float),
            means=sample.mean(axis=1).astype(float),
            spreads=sample.var(axis=1).astype(float),
            one_hot=np.array([isinstance(feature, Equals) for feature in features], bool),
            columns=np.unique([feature.slot for feature in features], return_inverse=True)[1],
            share_one_scaling=len({replace(feature, slot=0) for feature in features}) == 1,
        )

    @property
    def column_count(self) -> int:
        return int(self.columns.max()) + 1
