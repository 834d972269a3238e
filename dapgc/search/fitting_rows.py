"""The rows of one fold, as the search fits them: by their labels, or through a teacher."""

from dataclasses import dataclass, field

import numpy as np

from dapgc.search.fit.gradings import RealGradings, fit_gradings
from dapgc.search.kernel.rows import Floats, Rows, RowsByClass
from dapgc.search.problem import Problem
from dapgc.search.soft_graph import SoftGraph
from dapgc.search.teacher.distillation import TransferSet


@dataclass(frozen=True)
class FittingRows:
    """Stands in for `real`. Without a `transfer` set, the search fits their own labels."""

    problem: Problem
    real: Rows
    transfer: TransferSet | None = None
    _graded: dict[int, tuple[Rows, Floats]] = field(default_factory=dict)

    def for_budget(self, budget: float, error: float, rng: np.random.Generator) -> RowsByClass:
        """As many as `budget` bytes need, given the least `error` so far."""
        tuning, real = self.problem.tuning, self.real
        count = max(tuning.fewest_rows, round(tuning.rows_per_byte * budget))
        if self.transfer:
            return self.transfer.rows(count)
        some = real.thin(max(count, round(tuning.fewest_errors / max(error, 1 / len(real)))), rng)
        return RowsByClass.of([some.by_row], some.classes, some.weights, np.zeros_like(some.weights))

    def gradings(self, graph: SoftGraph, thorough: bool = False) -> RealGradings | None:
        """A constant has none."""
        if graph.is_constant:
            return None
        tuning = self.problem.tuning
        wanted = max(tuning.fewest_grading_rows, tuning.grading_rows_per_program * len(graph.programs))
        # Powers of two, so that graphs of about one size share their rows.
        count = min(1 << (wanted - 1).bit_length(), tuning.most_grading_rows)
        count = count if self.transfer and not thorough else tuning.most_grading_rows
        if count not in self._graded:
            if self.transfer:
                self._graded[count] = self.transfer.with_probabilities(count)
            else:
                some = self.real.thin(count, np.random.default_rng(0))
                self._graded[count] = (
                    some,
                    (np.arange(graph.classes)[:, None] == some.classes).astype(np.float32),
                )
        return fit_gradings(graph, *self._graded[count], tuning.grading_sweeps[thorough], tuning)
