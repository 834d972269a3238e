"""The reference interpreter: one row at a time, slow and obvious. Everything else must agree with it."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from dapgc.model.features import Feature
from dapgc.model.graph import Grading, Graph, Leaf, Program
from dapgc.model.ops import Integers, apply
from dapgc.model.schema import EXACT_IN_FLOAT, MAX_INTEGER, MISSING, UNSEEN, Kind, Schema, Slot, to_float32
from dapgc.model.scores import BASE_SHIFT, MAX_MARGIN_STEPS

_MATH = Integers()


class Visit(NamedTuple):
    node: int
    accumulator: int
    went_above: bool


class Trace(NamedTuple):
    """`team` is the vertex at which the row ends, if that is a team, and `bids` has what each class bid."""

    visits: list[Visit]
    leaf: Leaf
    team: int | None = None
    bids: tuple[int, ...] = ()


def to_integer(slot: Slot, raw: float) -> int:
    """A raw value in its slot's integer unit: what a caller passes to the integer entry point."""
    value = to_float32(raw)
    if math.isnan(value):
        return MISSING
    if slot.kind is Kind.CATEGORY:
        return int(value) if 0 <= value < len(slot.categories) and value.is_integer() else UNSEEN
    return math.trunc(min(max(value / slot.unit, -MAX_INTEGER), MAX_INTEGER))


def _rounded(integer: int) -> int:
    """A caller's integer as the float entry point would have got it."""
    if abs(integer) <= EXACT_IN_FLOAT or integer == MISSING:
        return integer
    return int(to_float32(_MATH.clamp(integer, -MAX_INTEGER, MAX_INTEGER)))


def to_code(feature: Feature, *integers: int) -> int:
    """From an integer for each of the feature's inputs."""
    return feature.code(_MATH, feature.quantity(_MATH, *map(_rounded, integers)))


def run_program(program: Program, code_of: Callable[[int], int]) -> int:
    accumulator = 0
    for step in program:
        accumulator = apply(step.op, _MATH, accumulator, step.weight * code_of(step.feature))
    return accumulator


def trace_codes(graph: Graph, code_of: Callable[[int], int]) -> Trace:
    visits: list[Visit] = []
    here = graph.root
    while isinstance(here, int):
        if here >= len(graph.nodes):
            team = graph.teams[here - len(graph.nodes)]
            bids = tuple(run_program(bid.program, code_of) + bid.offset for bid in team.bids)
            return Trace(visits, team.bids[bids.index(max(bids))].leaf, here, bids)
        node = graph.nodes[here]
        accumulator = run_program(node.program, code_of)
        went_above = accumulator >= node.threshold
        visits.append(Visit(here, accumulator, went_above))
        here = node.above if went_above else node.below
    return Trace(visits, here)


def trace_integers(graph: Graph, features: Sequence[Feature], integer_of: Callable[[int], int]) -> Trace:
    """Route one row, given each slot's integer."""

    @cache
    def code_of(index: int) -> int:
        return to_code(features[index], *map(integer_of, features[index].slots))

    return trace_codes(graph, code_of)


def trace(graph: Graph, features: Sequence[Feature], schema: Schema, row: Sequence[float]) -> Trace:
    """Route one row of raw values, one for each slot."""
    return trace_integers(graph, features, lambda slot: to_integer(schema.slots[slot], float(row[slot])))


def margins(graph: Graph, path: Trace) -> Iterator[tuple[Grading, int]]:
    """For each node, how far the row was from going the other way. For each bid, how far it was behind."""
    for index, accumulator, went_above in path.visits:
        node = graph.nodes[index]
        margin = accumulator - node.threshold if went_above else node.threshold - 1 - accumulator
        yield node.gradings[went_above], margin
    if path.team is not None:
        best = max(path.bids)
        for bid, amount in zip(graph.teams[path.team - len(graph.nodes)].bids, path.bids, strict=True):
            yield bid.grading, best - amount


def class_scores(graph: Graph, path: Trace) -> list[int]:
    scores = [0] * len(path.leaf.counts)
    for grading, margin in margins(graph, path):
        steps = min(margin >> grading.shift, MAX_MARGIN_STEPS)
        for term in grading.terms:
            scores[term.label] += (term.base << BASE_SHIFT) + term.slope * steps
    return scores
