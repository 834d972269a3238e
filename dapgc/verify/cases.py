"""A batch of rows with the answers that emitted code must give."""

from copy import copy
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dapgc.emit.interface import integer_range
from dapgc.encoding import encode
from dapgc.lowering import Plan
from dapgc.lowering.probability import CERTAIN
from dapgc.lowering.probability_arrays import parts_of_routes
from dapgc.model import Model
from dapgc.model.schema import UNSEEN, Kind
from dapgc.verify.inputs.probes import as_float32
from dapgc.verify.visits import walk

NO_VISIT = 2**32 - 1
_CACHED_CELLS = 2**14


def integer_rows(model: Model, values: NDArray, int_type: str = "int32") -> NDArray:
    """Raw values as a caller of the integer entry point would pass them, saturated to the type.

    A whole number of units goes in exactly, even where float32 would round it. A type without a missing
    value gets its lowest for one.
    """
    slots, (lowest, highest, missing, _) = model.input_schema.slots, integer_range(model, int_type)
    units = np.array([slot.unit for slot in slots])
    is_category = np.array([slot.kind is Kind.CATEGORY for slot in slots])
    integers, step = np.empty(values.shape, int_type), 1 + _CACHED_CELLS // len(slots)
    for start in range(0, len(values), step):
        block = values[start : start + step]
        exact, rounded = block / units, as_float32(block) / units
        whole = np.trunc(np.where((exact == np.trunc(exact)) & np.isfinite(rounded), exact, rounded))
        whole[is_category & (whole != rounded)] = UNSEEN
        integers[start : start + step] = np.where(
            np.isnan(block), missing or lowest, whole.clip(lowest, highest)
        )
    return integers


def raw_rows(model: Model, integers: NDArray) -> NDArray:
    values = integers * np.array([slot.unit for slot in model.input_schema.slots])
    values[integers == integer_range(model, integers.dtype.name).missing] = np.nan
    return values


def pack_visits(visits: NDArray, count: int, width: int) -> NDArray[np.uint32]:
    """(count, width) of `vertex << 16 | accumulator`, from (row, vertex, accumulator) sorted by row."""
    rows, nodes, accumulators = visits.astype(np.int64).T
    places = np.arange(len(rows)) - np.searchsorted(rows, rows)
    packed = np.full((count, width), NO_VISIT, np.uint32)
    fits = places < width
    packed[rows[fits], places[fits]] = (nodes << 16 | accumulators & 0xFFFF)[fits]
    return packed


def unpack_visit(packed: int) -> tuple[int, int]:
    return packed >> 16, (packed + 0x8000 & 0xFFFF) - 0x8000


class Cases:
    """Classes come from the model's own graph. Traces and probabilities come from the lowered plan.

    `given` are the rows as an entry point gets them, if not as raw values, to be printed in their place.
    """

    given: NDArray | None = None

    def __init__(self, model: Model, plan: Plan, values: NDArray, source: str, first: int) -> None:
        self.model, self.plan, self.values, self.source, self.first = model, plan, values, source, first
        self.rows = np.ascontiguousarray(as_float32(values))
        used = model.graph.used_features
        codes = np.zeros((len(model.features), len(values)), np.int16)
        codes[used] = encode(model.schema, [model.features[index] for index in used], self.rows)
        self.original = walk(model.graph, codes)
        self.lowered = walk(plan.graph, codes)
        self.classes = self.original.classes
        # One spare place shows a visit too many.
        width = 1 + np.bincount(self.lowered.visits[:, 0]).max(initial=0)
        self.traces = pack_visits(self.lowered.visits, len(values), width)
        self._integers: dict[str, Cases] = {}

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def inputs(self) -> NDArray:
        return self.rows if self.given is None else self.given

    @cached_property
    def probabilities(self) -> NDArray[np.float32]:
        parts = parts_of_routes(self.plan.graph, self.lowered, len(self.model.schema.labels))
        return np.ascontiguousarray(parts, np.float32) / np.float32(CERTAIN)

    def given_as(self, given: NDArray) -> "Cases":
        cases = copy(self)
        cases.given = given
        return cases

    def as_integers(self, int_type: str) -> "Cases":
        """For the integer entry point. A narrow type can change the answers."""
        if int_type not in self._integers:
            integers, cases = integer_rows(self.model, self.values, int_type), self
            if int_type != "int32":
                values = raw_rows(self.model, integers)
                cases = Cases(self.model, self.plan, values, self.source, self.first)
            self._integers[int_type] = cases.given_as(integers)
        return self._integers[int_type]
