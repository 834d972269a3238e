"""Choosing a size by accuracy on held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.search.folds import Fold
from dapgc.search.soft_graph import SoftGraph
from dapgc.search.tuning import Tuning


@dataclass(frozen=True)
class Candidate:
    """A graph to ship, with the classes that it or its counterparts in the folds gave the held-out rows."""

    graph: SoftGraph
    bytes: int
    distilled: bool
    fitted: float
    predicted: NDArray[np.int32]


@dataclass(frozen=True)
class HeldOut:
    classes: NDArray[np.int32]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, folds: Sequence[Fold]) -> "HeldOut":
        weights = np.concatenate([fold.choose.weights for fold in folds], dtype=np.float64)
        return cls(np.concatenate([fold.choose.classes for fold in folds]), weights)

    def score(self, predicted: NDArray) -> float:
        return float(np.average(predicted == self.classes, weights=self.weights))

    def standard_error(self, score: float) -> float:
        effective_rows = self.weights.sum() ** 2 / (self.weights**2).sum()
        return math.sqrt(max(score * (1 - score), 1 / effective_rows) / effective_rows)

    def choose(self, candidates: Sequence[Candidate], most_accurate: bool, tuning: Tuning) -> int:
        """The index of the most accurate, or else of the smallest that is not clearly worse."""
        scores = [self.score(each.predicted) for each in candidates]
        best = max(scores)
        error = self.standard_error(best)
        if most_accurate:
            # Among graphs that tie and show no sign of overfitting, the largest is the best bet.
            tied = [
                index
                for index, (each, score) in enumerate(zip(candidates, scores, strict=True))
                if score >= best - error and (each.distilled or score > tuning.nearly_perfect)
            ]
            if tied:
                return max(tied, key=lambda index: candidates[index].bytes)
        slack = 0 if most_accurate else error * tuning.clear_standard_errors
        close = [index for index, score in enumerate(scores) if score >= best - slack]
        # With rare classes a constant is always close, and never what is wanted.
        return min(close, key=lambda index: (not candidates[index].graph.nodes, candidates[index].bytes))

    def front(self, candidates: Sequence[Candidate], chosen: int) -> list[int]:
        """By size: the chosen one, and those that beat every smaller one."""
        kept, best = [], -1.0
        scores = [self.score(each.predicted) for each in candidates]
        for index in sorted(range(len(scores)), key=lambda index: (candidates[index].bytes, -scores[index])):
            if scores[index] > best or index == chosen:
                kept.append(index)
                best = max(best, scores[index])
        return kept
