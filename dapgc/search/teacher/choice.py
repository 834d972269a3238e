"""Deciding whether a teacher is worth having, and of which kind."""

import numpy as np
from numpy.typing import NDArray

from dapgc.search.control import Control
from dapgc.search.folds import Split
from dapgc.search.kernel.rows import Rows
from dapgc.search.scales import Scales
from dapgc.search.selection import NEARLY_PERFECT, HeldOut
from dapgc.search.teacher.ensemble import Teacher
from dapgc.search.teacher.network import Network
from dapgc.search.teacher.trees import Trees

# Keeps one confident mistake from deciding between teachers.
_LEAST_CHANCE = 0.01
_HOPELESS_STANDARD_ERRORS = 3


def choose_teachers(
    split: Split, scales: Scales, classes: int, to_beat: NDArray, control: Control, rng: np.random.Generator
) -> list[Teacher] | None:
    """A teacher for each fold and one for the final rows, or None if the answers `to_beat` are better."""
    held_out = HeldOut.of(split.folds)
    standard = held_out.score(to_beat)
    if standard > NEARLY_PERFECT:
        return None
    with_trees = Trees.are_affordable(split.final, scales, classes)

    def trained(row_sets: list[Rows]) -> list[Teacher]:
        kinds = (Network, Trees) if with_trees else (Network,)
        teachers = [Teacher([kind(scales, classes) for kind in kinds]) for _ in row_sets]
        control.interleave(
            member.train(rows, rng.spawn(1)[0])
            for teacher, rows in zip(teachers, row_sets, strict=True)
            for member in teacher.members
        )
        return teachers

    first, *others = split.folds
    first_teacher, final_teacher = trained([first.fit, split.final])
    trial = HeldOut.of([first])
    best = max(
        trial.score(probabilities.argmax(axis=1))
        for probabilities in first_teacher.member_probabilities(first.choose)
    )
    if best + _HOPELESS_STANDARD_ERRORS * trial.standard_error(best) < trial.score(
        to_beat[: len(first.choose)]
    ):
        return None

    teachers = [first_teacher, *trained([fold.fit for fold in others])]
    member_probabilities = np.concatenate(
        [
            teacher.member_probabilities(fold.choose)
            for teacher, fold in zip(teachers, split.folds, strict=True)
        ],
        axis=1,
    )

    def log_loss(members: list[int]) -> float:
        probabilities = member_probabilities[members].mean(axis=0)[
            np.arange(len(held_out.classes)), held_out.classes
        ]
        return float(held_out.weights @ -np.log(probabilities + _LEAST_CHANCE))

    members = min([[0], [0, 1], [1]] if with_trees else [[0]], key=log_loss)
    # The answers to beat were picked on these very rows, which flatters them by about a standard error.
    if held_out.score(
        member_probabilities[members].mean(axis=0).argmax(axis=1)
    ) < standard - held_out.standard_error(standard):
        return None
    return [
        Teacher([teacher.members[member] for member in members]) for teacher in (*teachers, final_teacher)
    ]
