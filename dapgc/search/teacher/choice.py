"""Deciding whether a teacher is worth having, and of which kind."""

import numpy as np
from numpy.typing import NDArray

from dapgc.search.folds import Fold, Split
from dapgc.search.kernel.rows import Rows
from dapgc.search.problem import Problem
from dapgc.search.selection import HeldOut
from dapgc.search.teacher.network import Network
from dapgc.search.teacher.trees import Trees

# An ensemble, which gives the mean of its members' probabilities.
Teacher = list[Network | Trees]


def choose_teachers(
    problem: Problem, split: Split, to_beat: NDArray, rng: np.random.Generator
) -> list[Teacher] | None:
    """A teacher for each fold and one for the final rows, or None if the answers `to_beat` are better."""
    held_out, tuning = HeldOut.of(split.folds), problem.tuning
    baseline = held_out.score(to_beat)
    if baseline > tuning.most_score_for_a_teacher:
        return None
    with_trees = Trees.are_affordable(problem, split.final)
    kinds = (Network, Trees) if with_trees else (Network,)

    def trained(row_sets: list[Rows]) -> list[Teacher]:
        teachers: list[Teacher] = [[kind(problem) for kind in kinds] for _ in row_sets]
        problem.control.interleave(
            member.train(rows, rng.spawn(1)[0])
            for teacher, rows in zip(teachers, row_sets, strict=True)
            for member in teacher
        )
        return teachers

    def by_member(teacher: Teacher, fold: Fold) -> list[NDArray]:
        return [member.probabilities(fold.choose.by_row[: len(fold.choose)]) for member in teacher]

    first, *others = split.folds
    first_teacher, final_teacher = trained([first.fit, split.final])
    trial, first_answers = HeldOut.of([first]), by_member(first_teacher, first)
    best = max(trial.score(each.argmax(axis=1)) for each in first_answers)
    hope = best + tuning.hopeless_standard_errors * trial.standard_error(best)
    if hope < trial.score(to_beat[: len(first.choose)]):
        return None

    teachers = trained([fold.fit for fold in others])
    answers = np.concatenate([first_answers, *map(by_member, teachers, others)], axis=1)

    def log_loss(members: list[int]) -> float:
        of_truth = answers[members].mean(axis=0)[np.arange(len(held_out.classes)), held_out.classes]
        return float(held_out.weights @ -np.log(of_truth + tuning.least_probability))

    members = min([[0], [0, 1], [1]] if with_trees else [[0]], key=log_loss)
    score = held_out.score(answers[members].mean(axis=0).argmax(axis=1))
    # The answers to beat were picked on these very rows, which flatters them by about a standard error.
    if score < baseline - held_out.standard_error(baseline):
        return None
    return [[teacher[member] for member in members] for teacher in (first_teacher, *teachers, final_teacher)]
