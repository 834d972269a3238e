"""The space in which witnesses are sought: small whole numbers that always stand for a real row."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding.codes import encode, to_codes, to_integers
from dapgc.model import Model
from dapgc.model.arrays import FEATURE_ARRAYS
from dapgc.model.features import Feature
from dapgc.model.schema import MAX_INTEGER, MISSING, Schema, Slot
from dapgc.verify.inputs.probes import as_float32, scaling_of, step_values


class _Link(NamedTuple):
    """A quantity of several inputs, a feature that reads it, and both ends of each of its stretches."""

    feature: Feature
    quantities: NDArray[np.int64]


class Levels:
    """A row is a level for each variable, from 0 to under its entry of `counts`.

    The first variables are the used slots, with a level for each distinct set of their own codes, ascending.
    Those would hardly ever meet in a narrow window on several slots, so each such link has two more: the
    level of its quantity, and the input that is solved to give it, where the last level stands for none.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.place = model, {slot: place for place, slot in enumerate(model.used_slots)}
        features = {index: model.features[index] for index in model.graph.used_features}
        own, shared = defaultdict(list), defaultdict(list)
        for index, feature in features.items():
            if len(feature.slots) == 1:
                own[feature.slots[0]].append(index)
            else:
                shared[feature.slots, feature.describe(*map(str, feature.slots))].append(feature)
        self._links = [_link(alike) for alike in shared.values()]
        self._linked = {slot for link in self._links for slot in link.feature.slots}

        self.step_values = cache(step_values)
        known: dict[tuple, tuple[NDArray, NDArray]] = {}
        self._values: list[NDArray[np.float32]] = []
        self._codes: dict[int, NDArray[np.int16]] = {}
        for slot in self.place:
            key = tuple(scaling_of(model, index) for index in own[slot]), slot in self._linked
            if key not in known:
                known[key] = self._distinct(model.schema.slots[slot], *key)
            self._values.append(known[key][0])
            if slot not in self._linked:
                self._codes.update(zip(own[slot], known[key][1], strict=True))
        extra = (
            count for link in self._links for count in (len(link.quantities), len(link.feature.slots) + 1)
        )
        self.counts = np.array([*map(len, self._values), *extra], np.intp)
        self._table = np.zeros((len(self._values), max(map(len, self._values), default=0)), np.float32)
        for row, column in zip(self._table, self._values, strict=True):
            row[: len(column)] = column

    def variables(self, features: Iterable[int]) -> NDArray[np.intp]:
        """Those that most directly move the features' codes, ascending."""
        slots = {slot for index in features for slot in self.model.features[index].slots}
        found = {self.place[slot] for slot in slots}
        for number, link in enumerate(self._links):
            if slots.intersection(link.feature.slots):
                first = len(self.place) + 2 * number
                found.update([first, first + 1, *map(self.place.__getitem__, link.feature.slots)])
        return np.array(sorted(found))

    def codes(self, levels: NDArray[np.int16], features: Iterable[int]) -> NDArray[np.int16]:
        """(features, rows) from (variables, rows), filled in for these features."""
        codes = np.empty((len(self.model.features), levels.shape[1]), np.int16)
        integers = self._linked_integers(levels)
        for index in features:
            feature = self.model.features[index]
            if index in self._codes:
                self._codes[index].take(levels[self.place[feature.slot]], out=codes[index], mode="clip")
            else:
                codes[index] = to_codes(feature, *map(integers.__getitem__, feature.slots))
        return codes

    def tops(self, features: Iterable[int]) -> NDArray[np.intp]:
        """The highest code of each."""
        return np.array([self.model.features[index].bounds[1] for index in features], np.intp)

    def approach(self, levels: NDArray[np.int16], wanted: Mapping[int, NDArray]) -> None:
        """Set (variables, rows) to what comes nearest to these codes by feature. Linked slots stay."""
        by_slot = defaultdict(list)
        for index in sorted(wanted.keys() & self._codes.keys()):
            by_slot[self.model.features[index].slot].append(index)
        for slot, features in by_slot.items():
            errors: Any = sum(np.square(wanted[index][:, None] - self._codes[index]) for index in features)
            levels[self.place[slot]] = errors.argmin(axis=1)

    def raw(self, levels: NDArray[np.int16]) -> NDArray[np.float32]:
        """(rows, used slots) from (rows, variables)."""
        rows = self._table[np.arange(len(self.place)), levels[:, : len(self.place)]]
        for slot, integers in self._linked_integers(levels.T).items():
            rows[:, self.place[slot]] = as_float32(self._to_raw(slot, integers))
        return rows

    def keeping_links(self, before: NDArray, after: NDArray, moved: Iterable[int]) -> Iterator[NDArray]:
        """The raw rows `after`, with the slots linked to those `moved` keeping each quantity, if any can."""
        slots, settled, rows = self.model.schema.slots, set(moved), after
        old, new = (
            {slot: to_integers(slots[slot], each[:, self.place[slot]]) for slot in self._linked}
            for each in (before, after)
        )
        for feature, _ in self._links + self._links[::-1]:
            free = [slot for slot in feature.slots if slot not in settled]
            if 0 < len(free) < len(feature.slots):
                quantities = feature.quantity(FEATURE_ARRAYS, *map(old.__getitem__, feature.slots))
                _solve(feature, free[0], quantities, new, quantities != MISSING)
                rows = rows.copy()
                rows[:, self.place[free[0]]] = self._to_raw(free[0], new[free[0]])
                settled.add(free[0])
        if rows is not after:
            yield rows

    def _distinct(self, slot: Slot, scalings: tuple, is_linked: bool) -> tuple[NDArray, NDArray]:
        """A value for each distinct set of codes, and those codes. To a link, a missing value is distinct."""
        steps = [self.step_values(*scaling) for scaling in scalings]
        values = np.unique(as_float32(np.concatenate([*steps, [0, np.nan]])))
        codes = encode(Schema((slot,), "", ()), [feature for _, feature in scalings], values[:, None])
        keys = np.column_stack([*codes, np.isnan(values) & is_linked]).astype(np.uint8)
        kept = np.sort(np.unique(keys.view(f"V{keys.shape[1]}"), return_index=True)[1])
        return values[kept], codes[:, kept].astype(np.int16)

    def _to_raw(self, slot: int, integers: NDArray[np.int32]) -> NDArray[np.float64]:
        return np.where(integers == MISSING, np.nan, integers * self.model.schema.slots[slot].unit)

    def _linked_integers(self, levels: NDArray[np.int16]) -> dict[int, NDArray[np.int32]]:
        slots, place = self.model.schema.slots, self.place
        integers = {s: to_integers(slots[s], self._values[place[s]])[levels[place[s]]] for s in self._linked}
        links = list(zip(self._links, levels[len(place) :: 2], levels[len(place) + 1 :: 2], strict=True))
        # There and back, so that a chain of links is solved from either end.
        for (feature, quantities), level, solved in links + links[-2::-1]:
            for position, slot in enumerate(feature.slots):
                _solve(feature, slot, quantities[level], integers, solved == position)
        return integers


def _link(features: list[Feature]) -> _Link:
    steps = np.array([0, *(step for feature in features for step in feature.steps)], np.int64)
    return _Link(features[0], np.union1d(steps - 1, steps))


def _solve(
    feature: Feature, slot: int, quantities: Any, integers: dict[int, NDArray[np.int32]], where: NDArray
) -> None:
    """Set one input to what float32 holds nearest to giving these quantities, unless another is missing."""
    inputs: Any = [integers[each].astype(np.int64) for each in feature.slots]
    for other in set(feature.slots) - {slot}:
        where = where & (integers[other] != MISSING)
    solved: Any = feature.solve(quantities, feature.slots.index(slot), inputs)
    rounded = solved.astype(np.float32).clip(-MAX_INTEGER, MAX_INTEGER).astype(np.int32)
    integers[slot] = np.where(where, rounded, integers[slot])
