"""The reference interpreter: one row at a time, slow and obvious. Everything else must agree with it."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dapgc.model.features import Equals, Feature
from dapgc.model.graph import Graph, Leaf, Program
from dapgc.model.ops import ONE, Integers, apply
from dapgc.model.schema import MAX_INTEGER, MISSING, UNSEEN, Kind, Schema, Slot


class Visit(NamedTuple):
    node: int
    accumulator: int
    went_above: bool


class Trace(NamedTuple):
    visits: list[Visit]
    leaf: Leaf


def to_float32(value: float) -> float:
    try:
        return struct.unpack("<f", struct.pack("<f", value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)


def to_integer(slot: Slot, raw: float) -> int:
    """A raw value in its slot's integer unit: what a caller passes to the integer entry point."""
    value = to_float32(raw)
    if math.isnan(value):
        return MISSING
    if slot.kind is Kind.CATEGORY:
        return int(value) if 0 <= value < len(slot.categories) and value.is_integer() else UNSEEN
    units = value / 2.0 ** (slot.exponent or 0)
    return math.trunc(min(max(units, -MAX_INTEGER), MAX_INTEGER))


def to_code(feature: Feature, integer: int) -> int:
    if isinstance(feature, Equals):
        return ONE if integer == feature.value else 0
    if integer == MISSING:
        return feature.missing
    clamped = int(to_float32(min(max(integer, feature.low), feature.high)))
    return (clamped - feature.low) * feature.multiplier >> feature.shift


def run_program(program: Program, code_of: Callable[[int], int]) -> int:
    integers = Integers()
    accumulator = 0
    for step in program:
        accumulator = apply(step.op, integers, accumulator, step.weight * code_of(step.feature))
    return accumulator


def trace_codes(graph: Graph, code_of: Callable[[int], int]) -> Trace:
    visits = []
    here = graph.root
    while isinstance(here, int):
        node = graph.nodes[here]
        accumulator = run_program(node.program, code_of)
        went_above = accumulator >= node.threshold
        visits.append(Visit(here, accumulator, went_above))
        here = node.above if went_above else node.below
    return Trace(visits, here)


def trace_integers(graph: Graph, features: Sequence[Feature], integers: Sequence[int]) -> Trace:
    """Route one row of integers, one for each slot."""
    return trace_codes(graph, lambda index: to_code(features[index], int(integers[features[index].slot])))


def trace(graph: Graph, features: Sequence[Feature], schema: Schema, row: Sequence[float]) -> Trace:
    """Route one row of raw values, one for each slot."""

    def code_of(index: int) -> int:
        slot = features[index].slot
        return to_code(features[index], to_integer(schema.slots[slot], float(row[slot])))

    return trace_codes(graph, code_of)
