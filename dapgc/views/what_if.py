"""The nearest change to one column of a row that would change the answer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding.codes import to_codes
from dapgc.model import Model
from dapgc.model.arrays import route
from dapgc.model.interpreter import to_code, to_integer, trace_codes
from dapgc.model.schema import MAX_INTEGER, MISSING, Kind
from dapgc.views.quantities import Quantity


class Change(NamedTuple):
    """The answer would be `label` if the column passed the test `when`."""

    when: str
    label: str


class WhatIf:
    def __init__(self, model: Model, row: Sequence[float]) -> None:
        self._model = model
        self._integers = {slot: to_integer(model.schema.slots[slot], row[slot]) for slot in model.used_slots}
        self._features_of = defaultdict(list)
        self._codes = {}
        for index in model.graph.used_features:
            feature = model.features[index]
            for slot in feature.slots:
                self._features_of[slot].append(index)
            self._codes[index] = to_code(feature, *(self._integers[slot] for slot in feature.slots))
        self._answer = trace_codes(model.graph, self._codes.__getitem__).leaf.label

    def change(self, slot_index: int) -> Change | None:
        column, labels = Quantity.column(self._model.schema, slot_index), self._model.schema.labels
        starts = column.starts(
            (self._model.features[i] for i in self._features_of[slot_index]), self._integers
        )
        *answers, if_missing = self._answers(slot_index, np.array([*starts, MISSING], np.int32)).tolist()
        others = [position for position, answer in enumerate(answers) if answer != self._answer]
        if column.slot.kind is Kind.CATEGORY:
            if named := [position for position in others if starts[position] >= 0]:
                alike = [starts[position] for position in named if answers[position] == answers[named[0]]]
                return Change(column.categories_text(alike), labels[answers[named[0]]])
        elif others:
            integer = self._integers[slot_index]
            here = starts[len(starts) // 2] if integer == MISSING else integer
            lasts = [start - 1 for start in starts[1:]] + [MAX_INTEGER]
            nearest = min(others, key=lambda position: max(starts[position] - here, here - lasts[position]))
            runs = (list(run) for _, run in groupby(range(len(starts)), answers.__getitem__))
            run = next(run for run in runs if run[-1] >= nearest)
            if len(run) < len(starts):
                end = starts[run[-1] + 1] if run[-1] + 1 < len(starts) else None
                return Change(column.interval_text(starts[run[0]], end), labels[answers[nearest]])
            return Change(f"{column.name} is not missing", labels[answers[nearest]])
        return None if if_missing == self._answer else Change(column.equals_text(MISSING), labels[if_missing])

    def _answers(self, slot: int, integers: NDArray[np.int32]) -> NDArray[np.int32]:
        """The class of the row with each of these integers in the slot."""
        fixed, varied = self._codes, {}
        for index in self._features_of[slot]:
            feature = self._model.features[index]
            inputs = (
                integers if each == slot else np.array([self._integers[each]], np.int32)
                for each in feature.slots
            )
            varied[index] = to_codes(feature, *inputs).astype(np.int16)
        graph, count = self._model.graph, len(integers)
        return route(graph, count, lambda rows, i: varied[i][rows] if i in varied else fixed[i]).classes
