"""A node that reads one window is a plain comparison of the input, which needs no scaling."""

from bisect import bisect_left
from typing import NamedTuple

from dapgc.emit.c.float_bits import beyond_bits
from dapgc.emit.c.tuned_features import window_of
from dapgc.lowering.plan import PlanNode
from dapgc.lowering.step_runs import as_program, features_read
from dapgc.model import Model
from dapgc.model.interpreter import run_program, to_code
from dapgc.model.schema import MISSING


class InputComparison(NamedTuple):
    """Integers from `cut` up take the node's first jump if `high_jumps`, and otherwise those below do."""

    feature: int
    slot: int
    cut: int
    high_jumps: bool
    missing_goes_high: bool


def split_of(node: PlanNode, model: Model) -> InputComparison | None:
    index, *others = features_read(node.runs)
    feature = model.features[index]
    if others or node.runs[0].then or not (window := window_of(feature)):
        return None

    def goes_above(integer: int) -> bool:
        return run_program(as_program(node.runs), lambda _: to_code(feature, integer)) >= node.threshold

    rising = goes_above(window.high)
    if goes_above(window.low) == rising:
        return None
    integers = range(window.low, window.high + 1)
    cut = integers[bisect_left(integers, True, key=lambda integer: goes_above(integer) == rising)]
    return InputComparison(
        index, feature.slots[0], cut, rising == (node.jumps[0] == node.above), goes_above(MISSING) == rising
    )


def integer_condition(split: InputComparison, missing: str | None) -> str:
    """Whether a row jumps. `missing` names the value for a missing input, which is the lowest."""
    high = f"in[{split.slot}] >= {split.cut}"
    if missing and split.missing_goes_high:
        high += f" || in[{split.slot}] == {missing}"
    return high if split.high_jumps else f"!({high})"


def float_condition(split: InputComparison, model: Model, prefix: str) -> str:
    bits = f"{prefix}_bits(&in[{split.slot}])"
    # One range of bits holds the side that lies away from zero.
    outer_is_high = split.cut > 0
    _, start, width = beyond_bits(
        split.cut if outer_is_high else split.cut - 1, model.schema.slots[split.slot]
    )
    outer = f"{bits} - {start:#x}u < {width:#x}u"
    if split.missing_goes_high == outer_is_high:
        outer += f" || {prefix}_is_nan({bits})"
    return outer if split.high_jumps == outer_is_high else f"!({outer})"
