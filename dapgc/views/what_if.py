"""The nearest change to one column of a row that would change the answer."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding.codes import to_codes
from dapgc.model import Model
from dapgc.model.arrays import Positions, accumulate, route
from dapgc.model.features import Feature
from dapgc.model.graph import Program
from dapgc.model.interpreter import run_program, to_code, to_integer, trace_codes
from dapgc.model.ops import LINEAR_OPS
from dapgc.model.schema import MISSING, UNSEEN, Kind
from dapgc.views.bids import net_weights
from dapgc.views.quantities import Quantity, equal_runs


class Change(NamedTuple):
    """The answer would be `label` if the column passed the test `when`."""

    when: str
    label: str


class WhatIf:
    """A row's `integers` by slot, its `codes` by feature and its `trace`, for changes to start from."""

    def __init__(self, model: Model, row: Sequence[float]) -> None:
        self._model = model
        self.integers = {slot: to_integer(model.schema.slots[slot], row[slot]) for slot in model.used_slots}
        self._features_of: dict[int, dict[int, Feature]] = defaultdict(dict)
        self.codes = {}
        for index in model.graph.used_features:
            feature = model.features[index]
            for slot in feature.slots:
                self._features_of[slot][index] = feature
            self.codes[index] = to_code(feature, *map(self.integers.__getitem__, feature.slots))
        self.trace = trace_codes(model.graph, self.codes.__getitem__)
        # By identity, since hashing a program takes as long as running it.
        programs = {id(program): program for vertex in model.graph.vertices for program in vertex.programs}
        self._features_of_program = cache(lambda key: {step.feature for step in programs[key]})
        self._weights_of_sum = {
            key: net_weights(program)
            for key, program in programs.items()
            if all(step.op in LINEAR_OPS for step in program)
        }
        self._accumulator_of = cache(lambda key: run_program(programs[key], self.codes.__getitem__))

    def change(self, slot: int) -> Change | None:
        column, labels = Quantity.column(self._model.schema, slot), self._model.schema.labels
        starts = column.starts(self._features_of[slot].values(), self.integers)
        *answers, if_missing = self._answers(slot, np.array([*starts, MISSING], np.int32))
        answer_at, current = dict(zip(starts, answers, strict=True)), self.trace.leaf.label
        if column.slot.kind is Kind.CATEGORY:
            del answer_at[UNSEEN]
            if others := [answer for answer in answer_at.values() if answer != current]:
                alike = [index for index, answer in answer_at.items() if answer == others[0]]
                return Change(column.categories_text(alike), labels[others[0]])
        elif set(answers) != {current}:
            runs = [run for run in equal_runs(answer_at) if answer_at[run[0]] != current]
            here = starts[len(starts) // 2] if self.integers[slot] == MISSING else self.integers[slot]
            start, end = min(runs, key=lambda run: _distance(here, *run))
            is_everything = start == starts[0] and end is None
            when = f"{column.name} is not missing" if is_everything else column.interval_text(start, end)
            return Change(when, labels[answer_at[start]])
        if if_missing == current or self._model.stream:
            return None
        return Change(column.equals_text(MISSING), labels[if_missing])

    def _answers(self, slot: int, tried: NDArray[np.int32]) -> list[int]:
        """The class of the row with each of these integers in the slot."""
        graph, varied = self._model.graph, {}
        for index, feature in self._features_of[slot].items():
            inputs = (tried if s == slot else np.array([self.integers[s]], np.int32) for s in feature.slots)
            varied[index] = to_codes(feature, *inputs).astype(np.int16)

        @cache
        def shift(*weights: int) -> NDArray[np.int32]:
            """How far a sum with these weights on the varied features moves."""
            moves = [each - self.codes[index] for index, each in varied.items()]
            return np.array(weights, np.int32) @ moves

        def run(program: Program, rows: Positions) -> NDArray[np.integer]:
            # A team may have a thousand long sums, and only a few terms of each change.
            if (weights := self._weights_of_sum.get(id(program))) is not None:
                moved = shift(*(weights.get(index, 0) for index in varied))
                return moved[rows] + self._accumulator_of(id(program))
            # Most programs do not read the slot, and come out the same whichever column is varied.
            if self._features_of_program(id(program)).isdisjoint(varied):
                return np.full(len(rows), self._accumulator_of(id(program)), np.int16)
            codes = self.codes | {index: each[rows] for index, each in varied.items()}
            return accumulate(program, codes.__getitem__)

        return route(graph, len(tried), run).classes.tolist()


def _distance(integer: int, start: int, end: int | None) -> int:
    return start - integer if end is None else max(start - integer, integer - (end - 1))
