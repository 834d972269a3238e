"""Choosing, of the many measures of a window, those that tell the classes apart most for their price.

This is stepwise discriminant analysis. What a measure adds to the distance between two classes, given those
already taken, has a closed form, so hundreds of measures are weighed in milliseconds.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.model.measures import CHANNEL_BYTES, MEASURE_BYTES, Measure
from dapgc.model.stream import Stream
from dapgc.search.kernel.rows import Rows
from dapgc.search.tuning import Tuning

_SAMPLE_BYTES = 2


class _Choice(NamedTuple):
    loss: float
    features: list[int]


class _Stepwise:
    """`measures` has each feature's. Passes are paid for by the first measure that needs them."""

    def __init__(self, rows: Rows, measures: Sequence[Measure], stream: Stream, tuning: Tuning) -> None:
        self._tuning, self._channels = tuning, [set(each.channels) for each in measures]
        values, weights = rows.by_row[: len(rows)].astype(np.float32), rows.weights / rows.weights.sum()
        values /= values.std(axis=0) + np.float32(1e-3)
        _, classes = np.unique(rows.classes, return_inverse=True)
        members = np.eye(classes.max() + 1, dtype=np.float32)[classes] * weights[:, None]
        shares = members.sum(axis=0)
        means = members.T @ values / shares[:, None]
        self._scatter = np.ascontiguousarray(((values - means[classes]) * np.sqrt(weights)[:, None]).T)
        variances = np.square(self._scatter).sum(axis=1, dtype=np.float64)
        self._ridges = tuning.measure_ridge * (variances + variances.mean()) / 2 + 1e-6
        self._ridges += tuning.crowding_ridge * len(measures) / len(rows) * variances
        self._variances, self._covariances = variances + self._ridges, dict[int, NDArray]()

        first, second = np.triu_indices(len(means), 1)
        products = means @ means.T
        distances = products[first, first] + products[second, second] - 2 * products[first, second]
        nearest = distances.argsort(kind="stable")[: tuning.most_class_pairs]
        self._gaps = (means[first[nearest]] - means[second[nearest]]).astype(np.float64)
        self._pair_weights = np.sqrt(shares[first[nearest]] * shares[second[nearest]])

        passes = [each.passes(stream.window, stream.hop) for each in measures]
        costs = {key: cost for own in passes for key, cost in own.items()}
        places = {key: place for place, key in enumerate(costs)}
        # Place -1 pads each row, and costs nothing.
        self._needs = np.full((len(passes), max(map(len, passes))), -1)
        for needs, own in zip(self._needs, passes, strict=True):
            needs[: len(own)] = [places[key] for key in own]
        self._instructions = np.array([*costs.values(), 0], float)
        buffer = CHANNEL_BYTES + _SAMPLE_BYTES * stream.window / tuning.ram_per_byte
        self._bytes = np.array([*(buffer * isinstance(key, int) for key in costs), 0])
        self._own_bytes = MEASURE_BYTES + tuning.first_use_bytes[1] + len(means) / 2

    def choose(
        self, channels: Collection[int], count: int, budget: float, instructions_per_byte: float
    ) -> _Choice:
        """Up to `count` features on these channels, in at most `budget` instructions."""
        offered = np.flatnonzero([own.issubset(channels) for own in self._channels])
        gaps, variances, needs = self._gaps[:, offered], self._variances[offered], self._needs[offered]
        unpaid, is_free = np.ones(len(self._bytes)), np.ones(len(offered), bool)
        squares, factors, taken = np.zeros(len(gaps)), np.zeros((0, len(offered))), list[int]()
        loss = float(self._pair_weights.sum())
        while len(taken) < count and (not taken or (squares < self._tuning.ample_separation**2).any()):
            instructions = (self._instructions * unpaid)[needs].sum(axis=1)
            if not (allowed := is_free & (instructions <= budget)).any():
                break
            # Falls more slowly than a normal tail, as other people's and other days' recordings do.
            losses = self._pair_weights @ (
                1 / (1 + (squares[:, None] + gaps**2 / variances.clip(min=1e-9)) / 4)
            )
            prices = (
                self._own_bytes
                + (self._bytes * unpaid)[needs].sum(axis=1)
                + instructions / instructions_per_byte
            )
            best = int(np.where(allowed, (loss - losses) / prices, -np.inf).argmax())
            # One more row of a Cholesky factor takes out of the others what this one explains.
            root = math.sqrt(max(variances[best], 1e-9))
            factor = (self._covariance(offered[best])[offered] - factors[:, best] @ factors) / root
            gap = gaps[:, best] / root
            gaps, variances, squares = gaps - np.outer(gap, factor), variances - factor**2, squares + gap**2
            factors, loss, budget = (
                np.vstack([factors, factor]),
                float(losses[best]),
                budget - instructions[best],
            )
            unpaid[needs[best]], is_free[best] = 0, False
            taken.append(int(offered[best]))
        return _Choice(loss, taken)

    def _covariance(self, feature: int) -> NDArray:
        if feature not in self._covariances:
            self._covariances[feature] = (self._scatter @ self._scatter[feature]).astype(np.float64)
            self._covariances[feature][feature] += self._ridges[feature]
        return self._covariances[feature]


def choose_measures(
    rows: Rows,
    measures: Sequence[Measure],
    stream: Stream,
    most_channels: int | None,
    budget: float,
    tuning: Tuning,
) -> NDArray[np.bool_]:
    """Which features remain, within `budget` instructions a window. `measures` has each feature's."""
    stepwise = _Stepwise(rows, measures, stream, tuning)
    # Under a budget time is dearer, by as much as leaves the best choice.
    rates = [tuning.instructions_per_byte / 3**power for power in range(5 if math.isfinite(budget) else 1)]
    channels = every = set(range(len(stream.channels)))
    if most_channels and most_channels < len(every):

        def loss(tried: set[int]) -> float:
            return stepwise.choose(
                tried, tuning.measures_to_judge_channels, budget, rates[len(rates) // 2]
            ).loss

        channels = set()
        for _ in range(most_channels):
            channels = min((channels | {each} for each in sorted(every - channels)), key=loss)
    best = min(stepwise.choose(channels, tuning.most_measures, budget, rate) for rate in rates)
    return np.isin(np.arange(len(measures)), best.features)


def first_use_bytes(measure: Measure, stream: Stream, tuning: Tuning) -> float:
    """Its record, and the time of its own pass. Shared passes were paid for when it was chosen."""
    return MEASURE_BYTES + measure.passes(stream.window, stream.hop)[measure] / tuning.instructions_per_byte
