"""Grading a step's graphs, and judging them on held-out rows."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dapgc.model.graph import Graph
from dapgc.search.fit.gradings import RealGradings
from dapgc.search.fitting_rows import FittingRows
from dapgc.search.folds import Fold
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.local_search import Solution
from dapgc.search.probabilities import softmax, stack
from dapgc.search.soft_graph import (
    SoftGraph,
    accuracy,
    classes_reached,
    freeze,
    hard_routing,
    mean_instructions,
)

# One for each fold and, if there are several folds, one for the final rows. The last is the one to ship.
Solutions = tuple[Solution, ...]

_LEAST_CONFIDENCE = 0.05


@dataclass(frozen=True, eq=False)
class Candidate:
    """A graph to ship, with what it or its counterparts in the folds gave the held-out rows.

    Its gradings are multiplied by `confidence`, as theirs were for those rows' `probabilities`.
    """

    solutions: Solutions
    shipped: Solution
    gradings: RealGradings | None
    confidence: float
    distilled: bool
    fitted: float
    instructions: float
    predicted: NDArray[np.int32]
    probabilities: Floats

    @property
    def graph(self) -> SoftGraph:
        return self.shipped.graph

    @property
    def bytes(self) -> int:
        return self.shipped.bytes

    def frozen(self, rows: Rows) -> Graph:
        return freeze(self.graph, rows, self.gradings.rounded(self.confidence) if self.gradings else ())


def judge(solutions: Solutions, fittings: Sequence[FittingRows], folds: Sequence[Fold]) -> Candidate:
    problem, own = fittings[0].problem, fittings[len(solutions) - 1]
    # Beside the gradings, another thread can route the rows.
    jobs: list[Callable[[], Any]] = [
        *(partial(fitting.gradings, at.graph) for at, fitting in zip(solutions, fittings, strict=False)),
        *(partial(hard_routing, at.graph, fold.choose) for at, fold in zip(solutions, folds, strict=False)),
        partial(accuracy, solutions[-1].graph, own.real),
    ]
    *outcomes, fitted = problem.control.map(operator.call, jobs)
    gradings, answers, instructions = outcomes[: len(solutions)], [], 0.0
    for at, grading, ways, fold in zip(solutions, gradings, outcomes[len(solutions) :], folds, strict=False):
        instructions += mean_instructions(at.graph, ways) / len(folds)
        if grading:
            logits = grading.logits(ways, problem.classes)
        else:
            totals = np.bincount(fold.fit.classes, fold.fit.weights, problem.classes) + 1 / problem.classes
            logits = np.log(totals, dtype=np.float32)[:, None].repeat(len(fold.choose), axis=1)
        answers.append(
            (classes_reached(ways, problem.classes), logits, fold.choose.classes, fold.choose.weights)
        )
    predicted, logits, classes, weights = (
        np.concatenate(parts, axis=-1) for parts in zip(*answers, strict=True)
    )
    # As in the shipped probabilities, the predicted class is raised to the top.
    logits[predicted, np.arange(len(predicted))] = logits.max(axis=0)
    (confidence,) = stack(
        logits[None], classes, weights, np.ones(1), problem.tuning.confidence_ridge, _LEAST_CONFIDENCE
    )
    shares = softmax(logits * np.float32(confidence))
    return Candidate(
        solutions,
        solutions[-1],
        gradings[-1],
        confidence,
        bool(own.transfer),
        fitted,
        instructions,
        predicted,
        shares,
    )
