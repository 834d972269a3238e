"""The default search: sweep growing byte budgets, first on the labels and then with a teacher."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import Struct

from dapgc.limits import MAX_PROGRAM_LENGTH
from dapgc.search.candidates import Candidate, Solutions, judge
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Stopped
from dapgc.search.fitting_rows import FittingRows
from dapgc.search.folds import Split
from dapgc.search.local_search import LocalSearch, Solution, constant_solution
from dapgc.search.pace import Pace
from dapgc.search.problem import Problem
from dapgc.search.selection import HeldOut
from dapgc.search.soft_graph import accuracy
from dapgc.search.stopping import could_pay, gains, is_exhausted
from dapgc.search.teacher.choice import train_teachers
from dapgc.search.teacher.distillation import TransferSet

_Improvement = Callable[[LocalSearch, Solution], Solution]


class _History(Struct, frozen=True):
    steps: tuple[Solutions, ...] = ()


class BudgetSearch:
    """Each step has its own seed and is replayed from the checkpoint, so a resumed run ends the same."""

    def __init__(self, problem: Problem, split: Split, seed: tuple[int, ...], checkpoint: Checkpoint) -> None:
        self._problem, self._tuning, self._split = problem, problem.tuning, split
        self._seed, self._checkpoint = seed, checkpoint
        rows = [*(fold.fit for fold in split.folds), split.final]
        self._labelled = self._fitting = [FittingRows(problem, each) for each in rows]
        # One for each fold, and one for the final rows. With a single fold, only finishing fits those.
        self._searches = len(split.folds) + (len(split.folds) > 1)
        by_rows = int(np.clip(len(split.final), *self._tuning.top_bytes_range))
        self._top = problem.max_bytes or max(by_rows, self._tuning.top_bytes_per_class * problem.classes)
        self._replay, self._pace = checkpoint.resume(_History()).steps, Pace(problem.control.report)
        self._steps: list[Solutions] = []
        self._candidates: list[Candidate] = []
        self.held_out = HeldOut.of(problem, split.folds)

    def run(self, finish: bool = True) -> tuple[list[Candidate], int]:
        """The candidates, and the index of the chosen one. A stop leaves those that are finished."""
        with self._problem.control.unstoppable():
            constant = self._admit(
                tuple(constant_solution(self._problem, each.real) for each in self._fitting[: self._searches])
            )
        with suppress(Stopped):
            if len(self._problem.scales.tops):
                self._search(constant)
                chosen = self.held_out.choose(self._candidates)
                if finish:
                    self._finish(chosen)
                return self._candidates, chosen
        return self._candidates, self.held_out.choose(self._candidates)

    def _search(self, constant: Candidate) -> None:
        unfinished = self._sweep(constant, may_end_early=True)
        last, distilled = self._candidates[-1], self._train_teachers()
        graph = self._best() if distilled else last
        weights = (self._problem.classes - 1) * min(len(self._problem.scales.tops), MAX_PROGRAM_LENGTH)
        linear = self._advance(
            constant, min(weights / 2, self._top), partial(LocalSearch.linear, limit=self._top)
        )
        # A team resists growth, so a graph gets its turn first. A single node does not.
        is_team = bool(linear.graph.teams)
        if distilled or unfinished:
            self._sweep(self._best() if distilled and not is_team else graph)
        if self._best() is linear and (is_team or not distilled):
            self._sweep(linear)

    def _sweep(self, start: Candidate, may_end_early: bool = False) -> bool:
        """A candidate for each budget, until more bytes stop helping.

        With `may_end_early` it also ends once its gains are small, and then returns True.
        """
        tuning, budgets, swept = self._tuning, self._budgets(start), [start]
        is_narrow = len(self._problem.scales.tops) <= tuning.most_features_to_screen_again
        self._pace.restart_laps()
        for done, budget in enumerate(budgets):
            if not could_pay(budget, swept, self._best(), self.held_out):
                break
            if may_end_early and done:
                is_slow = budget > tuning.top_bytes_range[1]
                if is_slow or gains(swept, self.held_out)[-1] < tuning.least_gain_on_labels:
                    return True
            self._report("searching", None if may_end_early else self._seconds_left(len(budgets) - done))
            screen = not self._steps or (is_narrow and self._fitting is self._labelled)
            sized = partial(LocalSearch.sized, budget=budget, limit=self._top, screen=screen)
            swept.append(self._advance(swept[-1], budget, sized))
            self._pace.lap()
            if is_exhausted(swept[-1], budget, self.held_out):
                break
        return False

    def _budgets(self, start: Candidate) -> list[float]:
        tuning = self._tuning
        first = max(start.bytes * tuning.first_growth, tuning.first_bytes_per_class * self._problem.classes)
        count = math.ceil(math.log(max(self._top / first, 1), tuning.budget_growth))
        return np.geomspace(self._top, first, 1 + count)[::-1].tolist()

    def _seconds_left(self, budgets: int) -> float | None:
        """With no limit, the next budget is as likely as any to be the last."""
        tuning = self._tuning
        rounds = (tuning.refining_rounds + 1) / (tuning.growing_rounds + 1)
        finishing = rounds * tuning.refining_rows_share / self._searches
        return self._pace.growing_laps(budgets if self._problem.max_bytes else 1, finishing)

    def _advance(self, start: Candidate, budget: float, improve: _Improvement) -> Candidate:
        def job(index: int, error: float) -> Solution:
            at = start.solutions[index]
            return improve(
                LocalSearch(self._fitting[index], at.graph, budget, error, self._rng(index + 1)), at
            )

        def solve() -> Solutions:
            reached = self._problem.control.map(partial(job, error=self._error()), range(self._searches))
            return *reached[:-1], self._unless_stuck(reached[-1], reached[:-1])

        return self._admit(self._step(solve))

    def _unless_stuck(self, own: Solution, others: Sequence[Solution]) -> Solution:
        """It was the `others` that were scored, so one of them replaces a constant or a clearly worse fit."""
        # Under a limit on columns, a fold may have read some that the final rows leave blank.
        codes = self._split.final.codes
        others = [at for at in others if at.bytes and all(codes[each].any() for each in at.graph.features)]
        if not others:
            return own
        fitted, *rivals = (accuracy(at.graph, self._split.final) for at in (own, *others))
        lead = self._tuning.stuck_standard_errors * self.held_out.standard_error(fitted)
        is_stuck = np.median(rivals) > fitted + lead or not own.bytes
        return others[int(np.argmax(rivals))] if is_stuck else own

    def _train_teachers(self) -> bool:
        """Whether they are better than the graphs so far. If so, later steps fit their rows."""
        tuning, losses = (
            self._tuning,
            [1 - self.held_out.score(each.probabilities) for each in self._candidates],
        )
        if min(losses) < tuning.least_loss_for_a_teacher:
            return False
        self._report("training a teacher", None)
        teachers = train_teachers(self._problem, self._split, self._rng(0))
        # It may tie with the graphs, but not with the constant.
        to_beat = min(min(losses) * (1 + tuning.teacher_slack), losses[0] * (1 - tuning.teacher_slack))
        if 1 - self.held_out.score(teachers.held_out) > to_beat:
            return False
        self.held_out = replace(self.held_out, taught=teachers.held_out)
        self._fitting = [
            FittingRows(
                self._problem, own.real, TransferSet(self._problem, teacher, own.real, (*self._seed, index))
            )
            for index, (own, teacher) in enumerate(zip(self._labelled, teachers.each, strict=True))
        ]
        return True

    def _finish(self, chosen: int) -> None:
        """Spend the most effort on the chosen size, with the rows that chose it added to the rest."""
        candidate, tuning = self._candidates[chosen], self._tuning
        # More rounds on a small table's labels would fit their noise, and no held-out rows would show it.
        if candidate.graph.is_constant or not (candidate.distilled or self._searches == 1):
            return
        fitting, at = self._fitting if candidate.distilled else self._labelled, candidate.shipped
        fills_the_limit = candidate.distilled and self._problem.max_bytes and at.bytes > self._top / 2
        limit = self._top if fills_the_limit else max(at.bytes, 1)

        for each in self._fitting[:-1]:
            if each.transfer:
                each.transfer.free_memory()

        def report(done: int) -> None:
            (self._pace.lap if done else self._pace.restart_laps)()
            self._report("finishing", self._pace.even_laps(tuning.refining_rounds + 1 - done))

        def refine() -> Solutions:
            budget = max(
                limit * tuning.refining_rows_share, tuning.fewest_refining_rows / tuning.rows_per_byte
            )
            search = LocalSearch(fitting[-1], at.graph, budget, self._error(), self._rng(1))
            return (self._unless_stuck(search.refine(at, limit, report), [at]),)

        (refined,) = self._step(refine)
        gradings = fitting[self._searches - 1].gradings(refined.graph, thorough=True)
        self._candidates[chosen] = replace(candidate, shipped=refined, gradings=gradings)

    def _step(self, solve: Callable[[], Solutions]) -> Solutions:
        known = self._replay[len(self._steps) :]
        self._steps.append(known[0] if known else solve())
        if not known:
            self._checkpoint.record(_History(tuple(self._steps)))
        return self._steps[-1]

    def _admit(self, solutions: Solutions) -> Candidate:
        self._candidates.append(judge(solutions, self._fitting, self._split.folds))
        return self._candidates[-1]

    def _best(self) -> Candidate:
        return self._candidates[self.held_out.choose(self._candidates)]

    def _error(self) -> float:
        return 1 - max(self.held_out.accuracy(each.predicted) for each in self._candidates)

    def _rng(self, part: int) -> np.random.Generator:
        return np.random.default_rng([*self._seed, len(self._steps), part])

    def _report(self, stage: str, seconds_left: float | None) -> None:
        best = self._best()
        found = (
            (None, None) if best.graph.is_constant else (self.held_out.score(best.probabilities), best.bytes)
        )
        self._pace.report(stage, seconds_left, *found)
