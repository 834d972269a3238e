"""Coded rows as the searches see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dapgc.search.kernel.accumulate import Codes, aligned_zeros, padded

# The rows that are routed together.
ROUTED_ROWS = 256

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Rows:
    """`codes` is padded to whole blocks. `classes` and `weights` are not."""

    codes: Codes
    classes: NDArray[np.int32]
    weights: Floats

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


@dataclass(frozen=True)
class RowsByClass(Rows):
    """In order of class, and padded to whole tiles with rows of no weight.

    A row's doubt is a weight against its class, by which a teacher says that it is unsure.
    """

    doubts: Floats

    @classmethod
    def of(cls, by_row: Codes, classes: NDArray[np.int32], weights: Floats, doubts: Floats) -> "RowsByClass":
        order = classes.astype(np.int16).argsort(kind="stable")
        order = np.append(order, order[-1:].repeat(-len(order) % ROUTED_ROWS))
        ordered = by_row.take(
            order, axis=0, out=aligned_zeros((len(order), by_row.shape[1]), np.uint8), mode="clip"
        )
        rows = cls(_transpose(ordered), classes[order], weights[order], doubts[order])
        rows.weights[len(classes) :] = rows.doubts[len(classes) :] = 0
        vars(rows)["by_row"] = ordered
        return rows

    @cached_property
    def mass(self) -> float:
        """The most that all rows together can lose."""
        return float(self.weights.sum() + self.doubts.sum())

    @property
    def tiles(self) -> int:
        return len(self) // ROUTED_ROWS


def _transpose(codes: Codes) -> Codes:
    """In strips across the longer side, which keeps the scattered side in cache."""
    out = aligned_zeros(codes.shape[::-1], np.uint8)
    tall, wide = (out, codes) if len(out) > len(codes) else (out.T, codes.T)
    for start in range(0, len(tall), ROUTED_ROWS):
        tall[start : start + ROUTED_ROWS] = wide[:, start : start + ROUTED_ROWS].T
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
