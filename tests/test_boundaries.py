"""Where codes change, against trying every integer and float nearby."""

import numpy as np
import pytest

from dapgc.model.boundaries import first_rounding_to, input_steps, raw_border, stretch_starts
from dapgc.model.features import Difference, Equals, Window
from dapgc.model.interpreter import to_code, to_integer
from dapgc.model.schema import MAX_INTEGER, MISSING, Kind, Slot, to_float32

CENTRES = 0, -900, 2**24, -(2**24), 2**25, -(2**25), 10**9, MAX_INTEGER, -MAX_INTEGER


@pytest.mark.parametrize("centre", CENTRES)
@pytest.mark.parametrize("seed", range(3))
def test_the_steps_are_where_the_code_changes(seed, centre):
    rng = np.random.default_rng(seed)
    low, high = -int(rng.integers(1, 400)), int(rng.integers(1, 400))
    scaling = int(rng.integers(1, 255 * 2**10 // (high - low))), 10, 0
    ends = (int(to_float32(np.clip(centre + end, -MAX_INTEGER, MAX_INTEGER))) for end in (low, high))
    near = range(max(centre - 1000, -MAX_INTEGER), min(centre + 1000, MAX_INTEGER) + 1)
    cases = [
        (Window(0, *ends, *scaling), lambda x: [x]),
        (Difference(0, low, high, *scaling, 1, 0, 0), lambda x: [x, centre]),
        (Difference(1, low, high, *scaling, 0, 0, 0), lambda x: [centre, x]),
        *[(Equals(0, centre + seed), lambda x: [x])] * (abs(centre) < 2**15),
    ]
    for feature, inputs in cases:
        changes = [x for x in near[1:] if to_code(feature, *inputs(x)) != to_code(feature, *inputs(x - 1))]
        steps = input_steps(feature, 0, {1: centre})
        assert list(map(first_rounding_to, steps)) == changes
        assert steps == [int(to_float32(x)) for x in changes]
        assert stretch_starts([feature], 0, {1: centre}) == [-MAX_INTEGER, *steps]


def test_nothing_steps_beside_a_missing_input():
    assert input_steps(Difference(0, -9, 9, 1, 0, 0, 1, 0, 0), 0, {1: MISSING}) == []
    assert input_steps(Equals(0, MISSING), 0) == []


@pytest.mark.parametrize("exponent", [0, -8, 40])
def test_a_raw_border_parts_the_floats_that_reach_a_step(exponent):
    slot = Slot("x", Kind.NUMBER, exponent=exponent)
    for step in {int(to_float32(centre + offset)) for centre in CENTRES[:-2] for offset in range(-5, 6)}:
        border, included = raw_border(slot, step)
        assert to_float32(border) == border
        below, above = (float(np.nextafter(np.float32(border), np.float32(way))) for way in (-np.inf, np.inf))
        assert [to_integer(slot, x) >= step for x in (below, border, above)] == [False, included, True]
