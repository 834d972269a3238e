"""Choosing a size by a proper score on held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dapgc.search.candidates import Candidate
from dapgc.search.folds import Fold
from dapgc.search.kernel.rows import Floats
from dapgc.search.probabilities import brier_losses
from dapgc.search.problem import Problem


@dataclass(frozen=True)
class HeldOut:
    """`taught` has the probabilities that a teacher gave these rows, if there is one."""

    problem: Problem
    classes: NDArray[np.int32]
    weights: NDArray[np.float64]
    taught: Floats | None = None
    _known: dict[int, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, problem: Problem, folds: Sequence[Fold]) -> "HeldOut":
        weights = np.concatenate([fold.choose.weights for fold in folds], dtype=np.float64)
        return cls(problem, np.concatenate([fold.choose.classes for fold in folds]), weights)

    def losses(self, probabilities: Floats) -> Floats:
        """Brier losses by row. A teacher stands in for part of each label, which takes out much luck."""
        if id(probabilities) not in self._known:
            losses = brier_losses(probabilities, self.classes)
            if self.taught is not None:
                expected = np.square(probabilities - self.taught).sum(axis=0) / 2 + brier_losses(
                    self.taught, self.classes
                )
                losses += (expected - losses) * np.float32(self.problem.tuning.teacher_share_of_score)
            self._known[id(probabilities)] = probabilities, losses
        return self._known[id(probabilities)][1]

    def mean(self, by_row: NDArray) -> float:
        return float(self.weights @ by_row / self.weights.sum())

    def accuracy(self, predicted: NDArray) -> float:
        return self.mean(predicted == self.classes)

    def standard_error(self, accuracy: float) -> float:
        return math.sqrt(max(accuracy * (1 - accuracy), 1 / self._effective_rows) / self._effective_rows)

    def score(self, probabilities: Floats) -> float:
        return min(max(1 - self.mean(self.losses(probabilities)), 0), 1)

    def level(self, probabilities: Floats) -> float:
        """The logarithm of the mean loss."""
        return math.log(1 - self.score(probabilities) + self.problem.tuning.negligible_loss)

    def charge(self, size: float) -> float:
        """The problem's, and more where few rows can show a gain by chance."""
        tuning = self.problem.tuning
        luck = tuning.rows_per_doubling / self._effective_rows
        return self.problem.size_charge(size) + luck * math.log2(size + tuning.free_bytes)

    def penalised(self, candidate: Candidate) -> float:
        charges = self.charge(candidate.bytes) + self.problem.time_charge(candidate.instructions)
        return self.level(candidate.probabilities) + charges

    def gap_to_teacher(self, candidate: Candidate) -> float:
        """How far its level is from the teacher's."""
        return (
            math.inf if self.taught is None else self.level(candidate.probabilities) - self.level(self.taught)
        )

    def choose(self, candidates: Sequence[Candidate]) -> int:
        """The one of least penalised loss, or a larger distilled one that ties with it and is likely to pay.

        A teacher's rows keep a larger graph from overfitting, so a tie is more likely luck than a plateau.
        """
        tuning, least = self.problem.tuning, min(candidates, key=self.penalised)

        def is_better_bet(other: Candidate) -> bool:
            doublings = math.log2((other.bytes + 1) / (least.bytes + 1))
            if not other.distilled or doublings <= 0:
                return False
            behind = self.losses(other.probabilities) - self.losses(least.probabilities)
            error = math.sqrt(self.mean(np.square(behind)) / self._effective_rows)
            likely = (
                self.gap_to_teacher(least)
                * tuning.share_of_gap
                * (1 - tuning.share_of_gap) ** (doublings - 1)
            )
            pays = likely > self.charge(other.bytes) - self.charge(other.bytes / 2)
            return pays and self.mean(behind) <= error * tuning.tied_standard_errors

        bets = [index for index, each in enumerate(candidates) if each is least or is_better_bet(each)]
        return max(bets, key=lambda index: candidates[index].bytes)

    def front(self, candidates: Sequence[Candidate], chosen: int) -> list[int]:
        """By size: the chosen one, and those that beat every smaller one."""
        kept, best = [], -1.0
        scores = [self.score(each.probabilities) for each in candidates]
        for index in sorted(range(len(scores)), key=lambda index: (candidates[index].bytes, -scores[index])):
            if scores[index] > best or index == chosen:
                kept.append(index)
                best = max(best, scores[index])
        return kept

    @property
    def _effective_rows(self) -> float:
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))
