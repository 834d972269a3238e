"""Coded rows as the searches see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.search.kernel.accumulate import CACHE_LINE, Codes, aligned_zeros, padded
from dapgc.search.kernel.simd import LANES, transpose_block, whole_vectors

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
        return transposed(self.codes, len(self.codes))


@dataclass(frozen=True)
class RowsByClass(Rows):
    """In order of class, and padded to whole tiles with rows of no weight.

    A row's doubt is a weight against its class, by which a teacher says that it is unsure.
    """

    doubts: Floats

    @classmethod
    def of(
        cls, parts: Sequence[Codes], classes: NDArray[np.int32], weights: Floats, doubts: Floats
    ) -> "RowsByClass":
        """`parts` has the codes by (row, feature), a stretch of rows in each."""
        count, order = len(classes), classes.astype(np.int16).argsort(kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(count)
        order = np.append(order, order[-1:].repeat(-count % ROUTED_ROWS))
        ordered, start = aligned_zeros((len(order), parts[0].shape[1]), np.uint8), 0
        for part in parts:
            own = places[start : start + len(part)]
            ordered[own], start = part[: len(own)], start + len(part)
        ordered[count:] = ordered[count - 1]
        # With an odd number of cache lines for each feature, a tile's codes spread over the whole cache.
        codes = transposed(ordered, len(order) + CACHE_LINE)
        rows = cls(codes, classes[order], weights[order], doubts[order])
        rows.weights[count:] = rows.doubts[count:] = 0
        vars(rows)["by_row"] = ordered
        return rows

    @cached_property
    def mass(self) -> float:
        """The most that all rows together can lose."""
        return float(self.weights.sum() + self.doubts.sum())

    @property
    def tiles(self) -> int:
        return len(self) // ROUTED_ROWS


def transposed(codes: Codes, width: int) -> Codes:
    """With `width` columns: one for each row of `codes`, and then copies of the last.

    Whole vectors are read, so `codes` must be padded or come from `aligned_zeros`.
    """
    out = aligned_zeros((whole_vectors(codes.shape[1]), whole_vectors(width)), np.uint8)
    if codes.size:
        transpose(codes, np.arange(out.shape[1], dtype=np.uint32).clip(max=len(codes) - 1), out.shape[1], out)
    if width == out.shape[1]:
        return out[: codes.shape[1]]
    narrow = aligned_zeros((codes.shape[1], width), np.uint8)
    narrow[:] = out[: codes.shape[1], :width]
    return narrow


@jit()
def transpose(source: Codes, rows: NDArray[np.uint32], count: int, out: Codes) -> None:
    """`out[:, :count] = source[rows[:count]].T`, rounded up to whole vectors both ways."""
    for strip in range(0, count, CACHE_LINE):
        for column in range(0, source.shape[1], LANES):
            for first in range(strip, strip + CACHE_LINE if strip + CACHE_LINE < count else count, LANES):
                transpose_block(source, rows, column, out, column, first)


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
