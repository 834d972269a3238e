"""The default search: sweep growing byte budgets, first on the labels and then with a teacher."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import Struct

from dapgc.options import Progress
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Stopped
from dapgc.search.folds import Split
from dapgc.search.local_search import LocalSearch, Solution, constant_solution
from dapgc.search.problem import Problem
from dapgc.search.selection import Candidate, HeldOut
from dapgc.search.soft_graph import accuracy, predict
from dapgc.search.teacher.choice import Teacher, choose_teachers

# One for each fold and, if there are several folds, one for the final rows. The last is the one to ship.
Solutions = tuple[Solution, ...]

# Roughly the share of the time that has passed when each stage starts.
_TRAINING_TEACHER, _DISTILLING, _REFINING = 0.15, 0.25, 0.5


class _History(Struct, frozen=True):
    steps: tuple[Solutions, ...] = ()


class BudgetSearch:
    """Each step has its own seed and is replayed from the checkpoint, so a resumed run ends the same."""

    def __init__(self, problem: Problem, split: Split, seed: tuple[int, ...], checkpoint: Checkpoint) -> None:
        self._problem, self._tuning, self._split = problem, problem.tuning, split
        self._seed, self._checkpoint = seed, checkpoint
        self._rows = [fold.fit for fold in split.folds] + ([split.final] if len(split.folds) > 1 else [])
        self._held_out = HeldOut.of(split.folds)
        self._limited = problem.max_bytes is not None
        self._top = problem.max_bytes or problem.tuning.top_bytes_without_a_limit
        self._replay = checkpoint.resume(_History()).steps
        self._steps: list[Solutions] = []
        self._candidates: list[Candidate] = []
        self._solutions: list[Solutions] = []

    def run(self) -> tuple[list[Candidate], int]:
        """The candidates, and the index of the chosen one. A stop leaves those that are finished."""
        self._admit(tuple(constant_solution(self._problem, rows) for rows in self._rows), False)
        if len(self._problem.scales.tops):
            with suppress(Stopped):
                self._sweep(self._solutions[0], 0, None)
                teachers = self._train_teachers()
                if teachers:
                    self._distil(teachers)
                chosen = self._choose()
                self._refine(chosen, teachers)
                return self._candidates, chosen
        return self._candidates, self._choose()

    def _sweep(self, solutions: Solutions, first_budget: int, teachers: list[Teacher] | None) -> None:
        """A candidate for each budget, until more bytes stop helping or the labels are overfitted."""
        tuning, top = self._tuning, self._top
        first = min(max(first_budget, tuning.first_bytes_per_class * self._problem.classes), top)
        count = 1 + math.ceil(math.log(top / first, tuning.budget_growth))
        patience = tuning.patience_under_a_limit if self._limited else tuning.patience
        start, end = (_DISTILLING, _REFINING) if teachers else (0, _TRAINING_TEACHER)
        record, record_bytes = -1.0, 0
        for budget in np.geomspace(first, top, count).tolist():
            self._report("searching", start + (end - start) * math.sqrt(budget / top / tuning.budget_growth))
            solutions = self._step(partial(self._fit_budget, solutions, budget, teachers))
            candidate = self._admit(solutions, bool(teachers))
            size, score = candidate.bytes, self._held_out.score(candidate.predicted)
            error = self._held_out.standard_error(score)
            if score > record + error * tuning.clear_standard_errors:
                record, record_bytes = score, size
            stalled = size > patience * max(record_bytes, tuning.fewest_bytes_to_judge)
            saturated = solutions[-1].price <= tuning.lowest_price and size < budget * tuning.saturated_share
            lead = max(tuning.overfit_lead, (1 - score) * tuning.overfit_share) + error
            overfit = candidate.fitted - score > lead or candidate.fitted == 1
            if stalled or saturated or (overfit and not teachers):
                return

    def _fit_budget(self, solutions: Solutions, budget: float, teachers: list[Teacher] | None) -> Solutions:
        narrow = len(self._problem.scales.tops) <= self._tuning.most_features_to_screen_again
        screen = not self._steps or (narrow and not teachers)
        limit = min(self._top, round(budget * self._tuning.budget_leeway))
        reached = []
        for index, (at, rows) in enumerate(zip(solutions, self._rows, strict=True)):
            teacher = teachers[index] if teachers else None
            search = LocalSearch(self._problem, rows, budget, teacher, self._error(), self._rng(index + 1))
            reached.append(search.prune_to(search.grow_to(at, budget, screen), limit))
        return *reached[:-1], self._unless_stuck(reached[-1], reached[:-1])

    def _unless_stuck(self, own: Solution, others: Sequence[Solution]) -> Solution:
        """It was the `others` that were scored, so one of them replaces a graph that fits clearly worse."""
        if not others:
            return own
        fitted, *rivals = (accuracy(at.graph, self._split.final) for at in (own, *others))
        lead = self._tuning.stuck_standard_errors * self._held_out.standard_error(fitted)
        return others[int(np.argmax(rivals))] if np.median(rivals) > fitted + lead else own

    def _train_teachers(self) -> list[Teacher] | None:
        self._report("training a teacher", _TRAINING_TEACHER)
        best = self._candidates[self._held_out.choose(self._candidates, True, self._tuning)]
        return choose_teachers(self._problem, self._split, best.predicted, self._rng(0))

    def _distil(self, teachers: list[Teacher]) -> None:
        """Sweep again, from one budget below the size that sufficed on the labels."""
        enough = self._candidates[self._held_out.choose(self._candidates, False, self._tuning)].bytes
        smaller = [each for each in self._solutions if each[-1].bytes <= enough / self._tuning.budget_growth]
        self._sweep(smaller[-1], enough, teachers)

    def _refine(self, chosen: int, teachers: list[Teacher] | None) -> None:
        """Spend the most effort on the chosen size, with the rows that chose it added to the rest."""
        candidate, at = self._candidates[chosen], self._solutions[chosen][-1]
        teacher = teachers[-1] if teachers and candidate.distilled else None
        limit = self._top if teacher and self._limited and at.bytes > self._top / 2 else at.bytes

        def report(done: float) -> None:
            self._report("finishing", _REFINING + (1 - _REFINING) * done)

        def refine() -> Solutions:
            report(0)
            budget, rows = limit * self._tuning.budget_growth, self._split.final
            search = LocalSearch(self._problem, rows, budget, teacher, self._error(), self._rng(1))
            return (self._unless_stuck(search.refine(at, limit, report), [at]),)

        if at.graph.nodes:
            (refined,) = self._step(refine)
            self._candidates[chosen] = replace(candidate, graph=refined.graph, bytes=refined.bytes)

    def _step(self, solve: Callable[[], Solutions]) -> Solutions:
        known = self._replay[len(self._steps) :]
        self._steps.append(known[0] if known else solve())
        if not known:
            self._checkpoint.record(_History(tuple(self._steps)))
        return self._steps[-1]

    def _admit(self, solutions: Solutions, distilled: bool) -> Candidate:
        by_fold, shipped = zip(solutions, self._split.folds, strict=False), solutions[-1]
        predicted = np.concatenate([predict(at.graph, fold.choose) for at, fold in by_fold])
        fitted = accuracy(shipped.graph, self._rows[-1])
        self._candidates.append(Candidate(shipped.graph, shipped.bytes, distilled, fitted, predicted))
        self._solutions.append(solutions)
        return self._candidates[-1]

    def _error(self) -> float:
        return 1 - max(self._held_out.score(each.predicted) for each in self._candidates)

    def _choose(self) -> int:
        return self._held_out.choose(self._candidates, self._limited, self._tuning)

    def _rng(self, part: int) -> np.random.Generator:
        return np.random.default_rng([*self._seed, len(self._steps), part])

    def _report(self, stage: str, done: float) -> None:
        best = self._candidates[self._choose()]
        found = (self._held_out.score(best.predicted), best.bytes) if best.graph.nodes else ()
        self._problem.control.report(Progress(stage, done, *found))
