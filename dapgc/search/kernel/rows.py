"""Coded rows as the searches see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dapgc.search.kernel.accumulate import Codes, aligned_zeros, padded

_ROWS_PER_TRANSPOSE = 256


@dataclass(frozen=True)
class Rows:
    """`codes` is padded to whole blocks. `classes` and `weights` are not."""

    codes: Codes
    classes: NDArray[np.int32]
    weights: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, chosen: NDArray[np.intp]) -> "Rows":
        return Rows(take_codes(self.codes, chosen), self.classes[chosen], self.weights[chosen])

    def thin(self, most: int, rng: np.random.Generator) -> "Rows":
        """At most about `most` rows that stand in for all of them."""
        if len(self) <= most:
            return self
        chosen, boosts = thin_out(self.classes, most, rng)
        return Rows(take_codes(self.codes, chosen), self.classes[chosen], self.weights[chosen] * boosts)

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Rows in proportion to their weights, in random order, each as near its due share as can be."""
        reach = np.cumsum(self.weights, dtype=np.float64)
        return rng.permutation(reach.searchsorted((np.arange(count) + rng.random()) / count * reach[-1]))

    @cached_property
    def by_row(self) -> Codes:
        """The codes by (row, feature), for work on scattered rows."""
        return _transpose(self.codes)


def _transpose(codes: Codes) -> Codes:
    """In strips, which keeps the scattered side in cache."""
    out = np.empty(codes.shape[::-1], np.uint8)
    for start in range(0, len(out), _ROWS_PER_TRANSPOSE):
        out[start : start + _ROWS_PER_TRANSPOSE] = codes[:, start : start + _ROWS_PER_TRANSPOSE].T
    return out


def thin_out(
    classes: NDArray[np.int32], most: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """A sample that favours rare classes, and the factor on each weight that undoes the favour."""
    counts = np.bincount(classes)
    probabilities = (most * np.sqrt(counts) / np.sqrt(counts).sum() / counts.clip(min=1)).clip(
        most / len(classes) / 2, 1
    )
    chosen = np.flatnonzero(rng.random(len(classes)) < probabilities[classes])
    return chosen, (1 / probabilities[classes[chosen]]).astype(np.float32)


def take_codes(codes: Codes, chosen: NDArray[np.intp]) -> Codes:
    """The chosen rows, padded with copies of row 0."""
    indices = np.zeros(padded(len(chosen)), np.intp)
    indices[: len(chosen)] = chosen
    return codes.take(indices, axis=1, out=aligned_zeros((len(codes), len(indices)), np.uint8), mode="clip")
