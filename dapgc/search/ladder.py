"""The default search: climb a ladder of byte budgets, first on the labels and then with a teacher."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from msgspec import Struct

from dapgc.options import Progress, TrainOptions
from dapgc.search.choice import Candidate, HeldOut
from dapgc.search.climb import Climb, Foothold, Measure, first_foothold
from dapgc.search.control import Control, Stopped
from dapgc.search.faculty import Faculty
from dapgc.search.folds import Split
from dapgc.search.journal import Journal
from dapgc.search.rows import Rows
from dapgc.search.scales import Scales
from dapgc.search.sketch import accuracy, predict
from dapgc.search.teacher import Teacher
from dapgc.search.x import X

_FIRST_BUDGET_PER_CLASS = 8
_BUDGET_GROWTH = X("RATE", 1.5)
_DEFAULT_TOP_BUDGET = 16_384
_ROUNDS_PER_RUNG = X("RR", 3)
_FINISHING_ROUNDS = X("FIN", 10)
# The climb ends once the graph has grown by this factor without a clear gain.
_PATIENCE, _PATIENCE_UNDER_A_LIMIT = X('PAT',2.5), 5
_SMALL_BYTES = 24
# Labels alone serve until accuracy on the fitted rows runs this far ahead of the held-out rows.
_OVERFIT_GAP = X("GAP", 0.01)
_MARGIN_PER_COLUMN = X("MARGIN", 2e-5)
_ROWS_PER_BYTE = X("RPB", 25)
_FEWEST_ROWS = X("MINROWS", 4000)
_MOST_LESSON_CELLS = 100_000_000
_MOST_LESSON_ROWS_PER_REAL_ROW = X("MULT", 12)
_MOST_FEATURES_TO_SCREEN_AGAIN = 512


class Trail(Struct, frozen=True):
    """Each rung climbed so far: a foothold for each fold, then one for the final rows if there are several."""

    rungs: tuple[tuple[Foothold, ...], ...] = ()


@dataclass(frozen=True)
class Outcome:
    candidates: list[Candidate]
    chosen: int
    held_out: HeldOut


class Ladder:
    """Every step draws from its own seed and is replayed from the journal, so a resumed run ends the same."""

    def __init__(
        self,
        split: Split,
        scales: Scales,
        classes: int,
        measure: Measure,
        options: TrainOptions,
        seed: tuple[int, ...],
        control: Control,
        journal: Journal,
    ) -> None:
        self._split, self._scales, self._classes, self._measure = split, scales, classes, measure
        self._options, self._seed, self._control, self._journal = options, seed, control, journal
        self._rows = [fold.fit for fold in split.folds] + ([split.final] if len(split.folds) > 1 else [])
        self._held_out = HeldOut(
            np.concatenate([fold.choose.classes for fold in split.folds]),
            np.concatenate([fold.choose.weights for fold in split.folds], dtype=np.float64),
        )
        self._top = options.max_bytes or _DEFAULT_TOP_BUDGET
        self._replay = journal.resume(Trail()).rungs
        self._rungs: list[tuple[Foothold, ...]] = []
        self._candidates: list[Candidate] = []
        self._footholds: list[tuple[Foothold, ...]] = []

    def run(self) -> Outcome:
        self._admit(tuple(first_foothold(rows, self._classes, self._measure) for rows in self._rows), False)
        finished = None
        with suppress(Stopped):
            if len(self._scales.tops):
                finished = self._search()
        chosen = self._choose()
        if finished:
            self._candidates[chosen] = replace(self._candidates[chosen], sketch=finished.sketch, bytes=finished.bytes)
        return Outcome(self._candidates, chosen, self._held_out)

    def _search(self) -> Foothold | None:
        self._ascend(0, _FIRST_BUDGET_PER_CLASS * self._classes, None)
        best = self._held_out.choose(self._candidates, most_accurate=True)
        self._report("training a teacher", 0.15)
        faculty = Faculty(self._scales, self._classes, self._control)
        teachers = faculty.hire(self._split.folds, self._rows, self._held_out, self._candidates[best].predicted, self._rng(1))
        if teachers:
            reach = min(self._candidates[self._held_out.choose(self._candidates, False)].bytes, self._top) / _BUDGET_GROWTH ** X('BACK',1.0)
            start = max(index for index, each in enumerate(self._candidates) if each.bytes <= reach or not index)
            self._ascend(start, max(reach * _BUDGET_GROWTH, _FIRST_BUDGET_PER_CLASS * self._classes), teachers)

        chosen = self._choose()
        if not self._candidates[chosen].sketch.nodes:
            return None
        teacher = teachers[-1] if teachers and self._candidates[chosen].taught else None
        return self._step(lambda: (self._finish(self._footholds[chosen][-1], faculty, teacher),))[0]

    def _ascend(self, start: int, budget: float, teachers: list[Teacher] | None) -> None:
        footholds, record, record_bytes = self._footholds[start], 0.0, 0
        for budget in self._budgets(budget):
            self._report("searching", 0.2 + 0.5 * budget / self._top if teachers else 0.15 * (budget / self._top) ** 0.5)
            footholds = self._step(lambda: self._rung(footholds, budget, teachers))
            candidate = self._admit(footholds, bool(teachers))
            score = self._held_out.score(candidate.predicted)
            if X("V", 0): print(int(budget), bool(teachers), candidate.bytes, len(candidate.sketch.nodes), "%.4f %.2f %.2f %.1fs" % (footholds[-1].price, 100 * candidate.fitted, 100 * score, __import__("time").process_time()), flush=True)
            error = self._held_out.standard_error(score)
            if score > record + error / 2 or not record_bytes:
                record, record_bytes = score, candidate.bytes
            patience = _PATIENCE_UNDER_A_LIMIT if self._options.max_bytes else _PATIENCE
            stalled = candidate.bytes > patience * max(record_bytes, _SMALL_BYTES)
            full = footholds[-1].is_full(budget)
            overfit = candidate.fitted - score > max(_OVERFIT_GAP, (1 - score) * X('REL',0.15)) + error
            if full or stalled or (not teachers and (overfit or candidate.fitted == 1)):
                return

    def _budgets(self, first: float) -> list[float]:
        """Evenly spaced in ratio, and ending on the top budget."""
        steps = max(0, math.ceil(math.log(self._top / first, _BUDGET_GROWTH)))
        return np.geomspace(min(first, self._top), self._top, steps + 1).tolist()

    def _step(self, climb: Callable[[], tuple[Foothold, ...]]) -> tuple[Foothold, ...]:
        known = self._replay[len(self._rungs) :]
        self._rungs.append(known[0] if known else climb())
        if not known:
            self._journal.record(Trail(tuple(self._rungs)))
        return self._rungs[-1]

    def _rung(self, footholds: tuple[Foothold, ...], budget: float, teachers: list[Teacher] | None) -> tuple[Foothold, ...]:
        first = not self._rungs
        screen = first or (not teachers and len(self._scales.tops) <= _MOST_FEATURES_TO_SCREEN_AGAIN)
        reached = []
        for index, (at, rows) in enumerate(zip(footholds, self._rows, strict=True)):
            climb = self._climb(rows, budget, teachers[index] if teachers else None, self._rng(2, len(self._rungs), index))
            at = climb.towards(at, budget, _ROUNDS_PER_RUNG, screen)
            reached.append(climb.settle(at, min(self._top, round(budget * 1.2))))
        return tuple(reached)

    def _finish(self, at: Foothold, faculty: Faculty, teacher: Teacher | None) -> Foothold:
        self._report("finishing", 0.7)
        rng, final = self._rng(3), self._split.final
        if teacher and len(final) > len(self._rows[-1]):
            teacher = faculty.retrain(teacher, final, rng)
        limit = self._top if teacher and self._options.max_bytes and at.bytes > self._top / 2 else at.bytes
        climb = self._climb(final, limit * X("FROWS", 1.2), teacher, rng, whole=True)
        return climb.perfect(at, limit, _FINISHING_ROUNDS, lambda share: self._report("finishing", 0.75 + share / 4))

    def _climb(self, rows: Rows, budget: float, teacher: Teacher | None, rng: np.random.Generator, whole: bool = False) -> Climb:
        """A small graph needs few rows."""
        count = max(_FEWEST_ROWS, round(_ROWS_PER_BYTE * budget))
        margin = _MARGIN_PER_COLUMN * self._scales.column_count
        real = rows
        if teacher:
            most = min(_MOST_LESSON_ROWS_PER_REAL_ROW * len(rows), _MOST_LESSON_CELLS // len(rows.codes))
            rows = teacher.lesson(rows, min(count, most), self._scales, self._control, rng)
        else:
            # Labels that can be fitted almost perfectly deserve a sharp boundary.
            errors = 1 - max(self._held_out.score(each.predicted) for each in self._candidates)
            margin *= min(1.0, max(errors / X("CLEAN", 0.02), 0.01))
            rows = rows if whole else rows.thin(max(count, round(X('ERRS', 200) / max(errors, 1e-6))), rng)
        return Climb(rows, real, self._scales, margin, self._measure, self._options.max_instructions, self._control, rng)

    def _admit(self, footholds: tuple[Foothold, ...], taught: bool) -> Candidate:
        folds, shipped = self._split.folds, footholds[-1]
        predicted = np.concatenate([predict(at.sketch, fold.choose) for at, fold in zip(footholds, folds, strict=False)])
        fitted = accuracy(shipped.sketch, self._rows[-1])
        self._candidates.append(Candidate(shipped.sketch, shipped.bytes, taught, fitted, predicted))
        self._footholds.append(footholds)
        return self._candidates[-1]

    def _choose(self) -> int:
        return self._held_out.choose(self._candidates, most_accurate=self._options.max_bytes is not None)

    def _rng(self, *step: int) -> np.random.Generator:
        return np.random.default_rng([*self._seed, *step])

    def _report(self, stage: str, done: float) -> None:
        best = self._candidates[self._choose()]
        found = (self._held_out.score(best.predicted), best.bytes) if best.sketch.nodes else ()
        self._control.report(Progress(stage, done, *found))
