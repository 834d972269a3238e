"""Deciding whether a teacher is worth having, and of which kind."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.search.choice import NEARLY_PERFECT, HeldOut
from dapgc.search.control import Control
from dapgc.search.folds import Fold
from dapgc.search.network import Network
from dapgc.search.rows import Rows
from dapgc.search.scales import Scales
from dapgc.search.teacher import Teacher
from dapgc.search.trees import Trees
from dapgc.search.x import X



@dataclass(frozen=True)
class Faculty:
    scales: Scales
    classes: int
    control: Control

    def hire(
        self, folds: list[Fold], rows: list[Rows], held_out: HeldOut, to_beat: NDArray, rng: np.random.Generator
    ) -> list[Teacher] | None:
        """A teacher for each set of `rows`, unless the held-out classes in `to_beat` are already better."""
        standard = held_out.score(to_beat)
        if standard > NEARLY_PERFECT:
            return None
        with_trees = Trees(self.scales, self.classes).are_affordable(rows[-1])
        teachers: list[Teacher] = []
        opinions = []
        for index, own in enumerate(rows):
            teachers.append(self._train(own, True, with_trees, rng))
            if index < len(folds):
                choose = folds[index].choose
                opinions.append([member.chances(choose.by_row[: len(choose)]) for member in teachers[-1].members])
            if not index and self._is_hopeless(opinions[0], folds[0].choose, to_beat):
                return None
        each = np.concatenate(opinions, axis=1)
        panels = [[0], [0, 1], [1]] if with_trees else [[0]]

        def surprise(panel: list[int]) -> float:
            chances = each[panel].mean(axis=0)[np.arange(len(held_out.classes)), held_out.classes]
            return float(held_out.weights @ -np.log(chances + 0.01))

        panel = min(panels, key=surprise)
        score = held_out.score(each[panel].mean(axis=0).argmax(axis=1))
        if X("V", 0): print("teacher", panel, score, standard)
        # The graph to beat was picked on these very rows, so it is flattered by about its standard error.
        if score < standard - held_out.standard_error(standard):
            return None
        return [Teacher([teacher.members[member] for member in panel]) for teacher in teachers]

    def retrain(self, teacher: Teacher, rows: Rows, rng: np.random.Generator) -> Teacher:
        kinds = {type(member) for member in teacher.members}
        return self._train(rows, Network in kinds, Trees in kinds, rng)

    def _train(self, rows: Rows, network: bool, trees: bool, rng: np.random.Generator) -> Teacher:
        members: list[Network | Trees] = [Network(self.scales, self.classes, rng)] if network else []
        teacher = Teacher([*members, Trees(self.scales, self.classes)] if trees else members)
        self.control.interleave(teacher.train(rows, rng))
        return teacher

    def _is_hopeless(self, opinions: list[NDArray], choose: Rows, to_beat: NDArray) -> bool:
        """Judged on the first fold, to spare training the rest."""
        held_out = HeldOut(choose.classes, choose.weights.astype(np.float64))
        standard = held_out.score(to_beat[: len(choose)])
        best = max(held_out.score(chances.argmax(axis=1)) for chances in opinions)
        return best < standard - 3 * held_out.standard_error(best)
