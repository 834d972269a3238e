"""A program as weighted sums with other steps between them, without its dead steps."""

from collections.abc import Mapping
from typing import NamedTuple

from dapgc.model.graph import Program, Step
from dapgc.model.ops import MAX_WEIGHT, Interval, Intervals, Op, apply

# A feature and its weight, which is negative for MINUS.
WeightedFeature = tuple[int, int]


class StepRun(NamedTuple):
    """Terms to add to the accumulator, by ascending feature, and the other step that follows, if any."""

    terms: tuple[WeightedFeature, ...]
    then: Step | None


Runs = tuple[StepRun, ...]


def regroup(program: Program, tops: Mapping[int, int]) -> tuple[Runs, Interval]:
    """The program's live runs and the range of its result, given each feature's largest code.

    Codes start at 0, so every partial sum of a run lies within the range of the whole: no order overflows.
    """
    add, minus = Op.ADD, Op.MINUS
    runs: list[StepRun] = []
    weights: dict[int, int] = {}
    start = 0, 0
    for step in program:
        op, feature = step.op, step.feature
        if op is add or op is minus:
            weights[feature] = weights.get(feature, 0) + (step.weight if op is add else -step.weight)
            continue
        terms, before = _sum(weights, start, tops)
        operand = 0, tops[feature]
        # When the ranges settle a comparison, the result is the very range that was selected.
        after = apply(op, Intervals(), before, operand)
        if after is operand or after == (0, 0):
            runs, weights, start = [], {feature: int(after is operand)}, (0, 0)
        elif after is not before:
            runs.append(StepRun(terms, step))
            weights, start = {}, after
    terms, result = _sum(weights, start, tops)
    if terms:
        runs.append(StepRun(terms, None))
    return tuple(runs), result


def _sum(
    weights: dict[int, int], start: Interval, tops: Mapping[int, int]
) -> tuple[tuple[WeightedFeature, ...], Interval]:
    low, high = start
    terms = []
    for feature, weight in sorted(weights.items()):
        reach = weight * tops[feature]
        if reach > 0:
            high += reach
        elif reach < 0:
            low += reach
        else:
            continue
        while not -MAX_WEIGHT <= weight <= MAX_WEIGHT:
            part = MAX_WEIGHT if weight > 0 else -MAX_WEIGHT
            terms.append((feature, part))
            weight -= part
        terms.append((feature, weight))
    return tuple(terms), (low, high)


def as_program(runs: Runs) -> Program:
    steps = []
    for terms, then in runs:
        steps += [Step(Op.ADD if weight > 0 else Op.MINUS, feature, abs(weight)) for feature, weight in terms]
        if then:
            steps.append(then)
    return tuple(steps)


def features_read(runs: Runs) -> list[int]:
    """The feature of each step, in order."""
    return [
        feature
        for terms, then in runs
        for feature in [term[0] for term in terms] + ([then.feature] if then else [])
    ]
