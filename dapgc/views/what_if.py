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
from dapgc.model.schema import MISSING, Kind
from dapgc.views.one_column import categories_text, equals_text, interval_text, stretch_starts
from dapgc.views.text import column_name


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
            self._features_of[feature.slot].append(index)
            self._codes[index] = to_code(feature, self._integers[feature.slot])
        self._answer = trace_codes(model.graph, self._codes.__getitem__).leaf.label

    def change(self, slot_index: int) -> Change | None:
        slot, labels = self._model.schema.slots[slot_index], self._model.schema.labels
        starts = stretch_starts(slot, (self._model.features[i] for i in self._features_of[slot_index]))
        *answers, if_missing = self._answers(slot_index, np.array([*starts, MISSING], np.int32)).tolist()
        others = [position for position, answer in enumerate(answers) if answer != self._answer]
        if slot.kind is Kind.CATEGORY:
            if named := [position for position in others if starts[position] >= 0]:
                alike = [starts[position] for position in named if answers[position] == answers[named[0]]]
                return Change(categories_text(slot, alike), labels[answers[named[0]]])
        elif others:
            integer = self._integers[slot_index]
            here = (
                len(starts) // 2 if integer == MISSING else int(np.searchsorted(starts, integer, "right")) - 1
            )
            nearest = min(others, key=lambda position: abs(position - here))
            runs = (list(run) for _, run in groupby(range(len(starts)), answers.__getitem__))
            run = next(run for run in runs if run[-1] >= nearest)
            if len(run) < len(starts):
                end = starts[run[-1] + 1] if run[-1] + 1 < len(starts) else None
                return Change(interval_text(slot, starts[run[0]], end), labels[answers[nearest]])
            return Change(f"{column_name(slot.name)} is not missing", labels[answers[nearest]])
        return None if if_missing == self._answer else Change(equals_text(slot, MISSING), labels[if_missing])

    def _answers(self, slot: int, integers: NDArray[np.int32]) -> NDArray[np.int32]:
        """The class of the row with each of these integers in the slot."""
        features, fixed = self._model.features, self._codes
        varied = {i: to_codes(features[i], integers).astype(np.int16) for i in self._features_of[slot]}
        graph, count = self._model.graph, len(integers)
        return route(graph, count, lambda i, rows: varied[i][rows] if i in varied else fixed[i]).classes
