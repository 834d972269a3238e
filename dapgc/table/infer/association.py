"""How much a column says about the label, beyond what chance would."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_MOST_ROWS = 20_000
_FINEST_BINS, _COARSE_BINS, _ROWS_PER_BIN = 32, 4, 12
_MOST_PARTNERS = 32
_SHUFFLES = 4
# The chance of calling a column informative when it is not.
_FALSE_ALARMS = 1e-3


def explained_share(values: NDArray, are_codes: bool, classes: NDArray, others: Sequence[NDArray]) -> float:
    """The share of the label's entropy that a column explains, alone or beside one of the `others`.

    It is 0 unless it passes a G-test. With `are_codes`, values that are near need not be alike.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(classes))[:_MOST_ROWS]
    values, classes = values[rows], classes[rows].astype(np.intp)
    coarse, alone = _bins(values, _COARSE_BINS), np.zeros(len(rows), np.intp)
    trials = [(coarse, alone), (_bins(values, min(_FINEST_BINS, len(rows) // _ROWS_PER_BIN + 2)), alone)]
    trials += [(np.unique(values, return_inverse=True)[1], alone)] if are_codes else []
    trials += [(coarse, _bins(other[rows], _COARSE_BINS)) for other in others[:_MOST_PARTNERS]]
    surprise = math.log(len(trials) / _FALSE_ALARMS)
    best = 0.0
    for bins, given in trials:
        before = _entropy(classes, given)
        gain, *by_chance = (
            before - _entropy(classes, given * (bins.max() + 1) + each)
            for each in (bins, *(rng.permutation(bins) for _ in range(_SHUFFLES)))
        )
        # Twice the gain follows a chi-squared law, whose tail this bounds.
        expected = max(float(np.mean(by_chance)), 0.5)
        if gain > expected + math.sqrt(2 * expected * surprise) + surprise:
            best = max(best, gain - expected)
    return best / max(_entropy(classes, alone), 1e-9)


def disagreements(codes: NDArray, classes: NDArray) -> int:
    """The rows whose class is not the commonest one of their code."""
    width = int(classes.max()) + 1
    cells, counts = np.unique(codes.astype(np.int64) * width + classes, return_counts=True)
    return len(classes) - int(
        np.maximum.reduceat(counts, np.unique(cells // width, return_index=True)[1]).sum()
    )


def _bins(values: NDArray, count: int) -> NDArray[np.intp]:
    """About equally full, and with equal values together. Missing ones come last."""
    ordered = np.sort(values)
    middles = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) // 2
    return middles * count // len(values)


def _entropy(classes: NDArray[np.intp], cells: NDArray[np.intp]) -> float:
    """Of the class given the cell, in nats, summed over the rows."""

    def log_terms(keys: NDArray[np.intp]) -> float:
        counts = np.unique(keys, return_counts=True)[1]
        return float(counts @ np.log(counts))

    return log_terms(cells) - log_terms(cells * (classes.max() + 1) + classes)
