"""AUC, log loss and calibration, from how often each class was given each probability.

Probabilities are whole parts of CERTAIN, so these counts lose nothing, and their size has a bound whatever
the number of rows.
"""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.lowering.probability import CERTAIN, PROBABILITY_BITS

Counts = NDArray[np.int64]
Shares = NDArray[np.float64]

# From the top, a key holds a class, a probability in parts, and whether the row has that class.
_CLASS_SHIFT = PROBABILITY_BITS + 2
_CALIBRATION_BINS = 10


class Histogram(NamedTuple):
    """For each probability that a class was given, rising, its own rows and the other rows that got it."""

    parts: Counts
    own: Counts
    others: Counts

    @property
    def auc(self) -> float | None:
        """The chance that a row of the class outranks another row, with a tie as half."""
        pairs = int(self.own.sum()) * int(self.others.sum())
        return float(self.own @ (self.others.cumsum() - self.others / 2)) / pairs if pairs else None

    @property
    def roc(self) -> tuple[Shares, Shares]:
        """The false-alarm rate and the recall as the threshold falls."""
        others, own = (np.append(0, rows[::-1].cumsum()) for rows in (self.others, self.own))
        return others / others[-1], own / own[-1]


class HistogramCounter:
    """Keeps only the keys that occur: full histograms of 1,000 classes would take half a gigabyte."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._counted: list[tuple[NDArray[np.int32], Counts]] = []
        self._unmerged = 0

    def add(self, true: Counts, probabilities: Shares) -> None:
        """`probabilities` is by row and class. A true class past its last one is unknown to the model."""
        keys = (probabilities * (2 * CERTAIN)).astype(np.int32)
        keys += np.arange(self._classes, dtype=np.int32) << _CLASS_SHIFT
        known = np.flatnonzero(true < self._classes)
        keys[known, true[known]] += 1
        self._counted.append(np.unique(keys, return_counts=True))
        self._unmerged += len(self._counted[-1][0])
        # Waiting until there is as much again keeps the cost of all merges in proportion to the rows.
        if self._unmerged > len(self._counted[0][0]):
            self._merge()

    def _merge(self) -> None:
        keys, rows = map(np.concatenate, zip(*self._counted, strict=True))
        order = keys.argsort(kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        self._counted, self._unmerged = [(keys[starts], np.add.reduceat(rows[order], starts))], 0

    def histograms(self, rows_by_class: list[int]) -> Iterator[Histogram]:
        """For each class. One that the model does not know has a probability of 0 in every row."""
        self._merge()
        ((keys, rows),) = self._counted
        borders = keys.searchsorted(np.arange(1, self._classes) << _CLASS_SHIFT)
        for some, counts in zip(np.split(keys, borders), np.split(rows, borders), strict=True):
            parts, starts = np.unique(some % (1 << _CLASS_SHIFT) >> 1, return_index=True)
            own = np.add.reduceat(counts * (some & 1), starts)
            yield Histogram(parts.astype(np.int64), own, np.add.reduceat(counts, starts) - own)
        total = sum(rows_by_class)
        for count in rows_by_class[self._classes :]:
            yield Histogram(np.array([0]), np.array([count]), np.array([total - count]))


def mean_auc(histograms: list[Histogram]) -> float | None:
    """Of the classes that have rows. With only one there is nothing to rank."""
    defined = [auc for each in histograms if (auc := each.auc) is not None]
    return fmean(defined) if defined else None


def log_loss(histograms: list[Histogram]) -> float:
    """A class that the model does not know is charged for one part, the least that a known one can get."""
    total = sum(float(each.own @ np.log(CERTAIN / each.parts.clip(1))) for each in histograms)
    return total / sum(int(each.own.sum()) for each in histograms)


def calibration(histograms: list[Histogram]) -> tuple[Shares, Shares, Shares]:
    """The mean probability, the share that came true and the count, in each tenth that has any."""
    sums = np.zeros((3, _CALIBRATION_BINS))
    for parts, own, others in histograms:
        bins = np.maximum(parts * _CALIBRATION_BINS - 1, 0) // CERTAIN
        for total, weights in zip(sums, ((own + others) * parts / CERTAIN, own, own + others), strict=True):
            total += np.bincount(bins, weights, _CALIBRATION_BINS)
    stated, came_true, count = sums[:, sums[-1] > 0]
    return stated / count, came_true / count, count
