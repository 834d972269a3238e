import numpy as np
import pytest

from dapgc.model.graph import accumulator_bounds
from dapgc.model.interpreter import run_program
from dapgc.model.ops import ONE, Integers, Op, apply
from tests.random_models import random_inputs, random_program

FLOAT_OPS = {
    Op.ADD: lambda a, b: a + b,
    Op.MINUS: lambda a, b: a - b,
    Op.MUL: lambda a, b: a * b,
    Op.MIN: min,
    Op.MAX: max,
    Op.GREATER: lambda a, b: a if a > b else -a,
}


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        (Op.ADD, 64, 128, 192),
        (Op.MINUS, 64, 128, -64),
        (Op.MUL, 64, 64, 32),
        (Op.MUL, -1, 1, -1),
        (Op.MUL, -300, 255, -598),
        (Op.MIN, -5, 3, -5),
        (Op.MAX, -5, 3, 3),
        (Op.GREATER, 5, 3, 5),
        (Op.GREATER, 3, 3, -3),
        (Op.GREATER, -4, 3, 4),
    ],
)
def test_operators_by_worked_example(op, a, b, expected):
    assert apply(op, Integers(), a, b) == expected


def test_the_papers_gametes_program_decides_as_in_floats_on_every_genotype():
    ops = [Op.ADD, Op.MUL, Op.MIN, Op.MUL, Op.ADD, Op.MINUS, Op.GREATER]
    decisions = []
    for genotype in np.ndindex(*[3] * 8):
        real, whole = genotype[0] / 2, genotype[0] * ONE // 2
        for op, value in zip(ops, genotype[1:], strict=True):
            real, whole = FLOAT_OPS[op](real, value / 2), apply(op, Integers(), whole, value * ONE // 2)
        decisions.append((real >= 0.5, whole >= ONE // 2))
    assert set(decisions) == {(False, False), (True, True)}


@pytest.mark.parametrize("seed", range(20))
def test_bounds_hold_every_accumulator(seed):
    rng = np.random.default_rng(seed)
    _, features = random_inputs(rng, 5)
    program = random_program(rng, features, 8)
    low, high = accumulator_bounds(program, features)[-1]
    for _ in range(100):
        codes = [int(rng.choice([0, each.bounds[1], rng.integers(each.bounds[1] + 1)])) for each in features]
        assert low <= run_program(program, codes.__getitem__) <= high
