"""The default search: climb a ladder of byte budgets, first on the labels and then with a teacher."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import Struct

from dapgc.options import Progress
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Stopped
from dapgc.search.folds import Split
from dapgc.search.local_search import Solution, constant_solution
from dapgc.search.problem import Problem
from dapgc.search.selection import Candidate, HeldOut
from dapgc.search.soft_graph import accuracy, predict
from dapgc.search.teacher.choice import choose_teachers
from dapgc.search.teacher.ensemble import Teacher

Solutions = tuple[Solution, ...]

_FIRST_BYTES_PER_CLASS = 8
_TOP_BYTES_WITHOUT_A_LIMIT = 16_384
_GROWTH = 1.5
_LEEWAY = 1.2
# A climb ends once its graph has grown by this factor without a clear gain.
_PATIENCE, _PATIENCE_UNDER_A_LIMIT = 2.5, 5
_FEWEST_BYTES_TO_JUDGE = 24
# Labels alone serve until accuracy on the fitted rows leads by a point, and by this share of the error.
_OVERFIT_LEAD, _OVERFIT_SHARE = 0.01, 0.15
_MOST_FEATURES_TO_SCREEN_AGAIN = 512
# Roughly the share of the time that has passed when each stage starts.
_HIRING, _TAUGHT, _FINISHING = 0.15, 0.25, 0.5


class History(Struct, frozen=True):
    """The rungs so far: a foothold for each fold and, if there are several, one for the final rows."""

    rungs: tuple[Solutions, ...] = ()


@dataclass(frozen=True)
class SearchResult:
    candidates: list[Candidate]
    chosen: int
    held_out: HeldOut


class BudgetSearch:
    """Each step has its own seed and is replayed from the checkpoint, so a resumed run ends the same."""

    def __init__(self, problem: Problem, split: Split, seed: tuple[int, ...], checkpoint: Checkpoint) -> None:
        self._problem, self._split, self._seed, self._checkpoint = problem, split, seed, checkpoint
        self._rows = [fold.fit for fold in split.folds] + ([split.final] if len(split.folds) > 1 else [])
        self._held_out = HeldOut.of(split.folds)
        self._limited = problem.max_bytes is not None
        self._top = problem.max_bytes or _TOP_BYTES_WITHOUT_A_LIMIT
        self._replay = checkpoint.resume(History()).rungs
        self._steps: list[Solutions] = []
        self._candidates: list[Candidate] = []
        self._rungs: list[Solutions] = []

    def run(self) -> SearchResult:
        problem = self._problem
        self._admit(
            tuple(constant_solution(rows, problem.classes, problem.measure) for rows in self._rows), False
        )
        finished = None
        with suppress(Stopped):
            finished = self._search() if len(problem.scales.tops) else None
        chosen = self._choose()
        if finished:
            self._candidates[chosen] = replace(
                self._candidates[chosen], graph=finished.graph, bytes=finished.bytes
            )
        return SearchResult(self._candidates, chosen, self._held_out)

    def _search(self) -> Solution | None:
        problem, candidates = self._problem, self._candidates
        self._ascend(self._rungs[0], 0, None)
        self._report("training a teacher", _HIRING)
        best, enough = (candidates[self._held_out.choose(candidates, flag)] for flag in (True, False))
        teachers = choose_teachers(
            self._split, problem.scales, problem.classes, best.predicted, problem.control, self._rng()
        )
        if teachers:
            smaller = [rung for rung in self._rungs if rung[-1].bytes <= enough.bytes / _GROWTH]
            self._ascend(smaller[-1], enough.bytes, teachers)
        chosen = self._choose()
        if not candidates[chosen].graph.nodes:
            return None
        teacher = teachers[-1] if teachers and candidates[chosen].distilled else None
        return self._step(partial(self._finish, self._rungs[chosen][-1], teacher))[0]

    def _ascend(self, rung: Solutions, first_budget: int, teachers: list[Teacher] | None) -> None:
        first = min(max(first_budget, _FIRST_BYTES_PER_CLASS * self._problem.classes), self._top)
        patience = _PATIENCE_UNDER_A_LIMIT if self._limited else _PATIENCE
        start, end = (_TAUGHT, _FINISHING) if teachers else (0, _HIRING)
        record, record_bytes = -1.0, 0
        for budget in np.geomspace(
            first, self._top, 1 + math.ceil(math.log(self._top / first, _GROWTH))
        ).tolist():
            self._report("searching", start + (end - start) * math.sqrt(budget / self._top / _GROWTH))
            rung = self._step(partial(self._climb, rung, budget, teachers))
            candidate = self._admit(rung, bool(teachers))
            score = self._held_out.score(candidate.predicted)
            error = self._held_out.standard_error(score)
            if score > record + error / 2:
                record, record_bytes = score, candidate.bytes
            stalled = candidate.bytes > patience * max(record_bytes, _FEWEST_BYTES_TO_JUDGE)
            overfit = candidate.fitted - score > max(_OVERFIT_LEAD, (1 - score) * _OVERFIT_SHARE) + error
            if stalled or rung[-1].is_full(budget) or (not teachers and (overfit or candidate.fitted == 1)):
                return

    def _step(self, climb: Callable[[], Solutions]) -> Solutions:
        known = self._replay[len(self._steps) :]
        self._steps.append(known[0] if known else climb())
        if not known:
            self._checkpoint.record(History(tuple(self._steps)))
        return self._steps[-1]

    def _climb(self, rung: Solutions, budget: float, teachers: list[Teacher] | None) -> Solutions:
        narrow = len(self._problem.scales.tops) <= _MOST_FEATURES_TO_SCREEN_AGAIN
        screen = not self._steps or (narrow and not teachers)
        reached = []
        for index, (at, rows) in enumerate(zip(rung, self._rows, strict=True)):
            teacher = teachers[index] if teachers else None
            climb = self._problem.climb(rows, budget, teacher, self._least_error(), self._rng(index + 1))
            reached.append(
                climb.prune_to(climb.grow_to(at, budget, screen), min(self._top, round(budget * _LEEWAY)))
            )
        return tuple(reached)

    def _finish(self, at: Solution, teacher: Teacher | None) -> Solutions:
        """Spend the most effort on the chosen size, with the rows that chose it added to the rest."""
        self._report("finishing", _FINISHING)
        limit = self._top if teacher and self._limited and at.bytes > self._top / 2 else at.bytes
        climb = self._problem.climb(
            self._split.final, limit * _GROWTH, teacher, self._least_error(), self._rng(1)
        )
        return (
            climb.refine(
                at, limit, lambda done: self._report("finishing", _FINISHING + (1 - _FINISHING) * done)
            ),
        )

    def _admit(self, rung: Solutions, distilled: bool) -> Candidate:
        folds, shipped = self._split.folds, rung[-1]
        predicted = np.concatenate(
            [predict(at.graph, fold.choose) for at, fold in zip(rung, folds, strict=False)]
        )
        fitted = accuracy(shipped.graph, self._rows[-1])
        self._candidates.append(Candidate(shipped.graph, shipped.bytes, distilled, fitted, predicted))
        self._rungs.append(rung)
        return self._candidates[-1]

    def _least_error(self) -> float:
        return 1 - max(self._held_out.score(each.predicted) for each in self._candidates)

    def _choose(self) -> int:
        return self._held_out.choose(self._candidates, most_accurate=self._limited)

    def _rng(self, part: int = 0) -> np.random.Generator:
        return np.random.default_rng([*self._seed, len(self._steps), part])

    def _report(self, stage: str, done: float) -> None:
        best = self._candidates[self._choose()]
        found = (self._held_out.score(best.predicted), best.bytes) if best.graph.nodes else ()
        self._problem.control.report(Progress(stage, done, *found))
