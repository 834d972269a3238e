import numpy as np
import pytest

from dapgc.model.ops import ONE
from dapgc.search.kernel.accumulate import FEATURE, OP, pad
from dapgc.search.kernel.lanes import OPS
from dapgc.search.paper.neutral_walk import NeutralWalk, random_steps

FEATURES, LENGTH, MUTANTS = 6, 5, 400


def split_mix(seed):
    """The high 32 and the low 31 bits of each draw."""
    while True:
        seed = (seed + 0x9E3779B97F4A7C15) % 2**64
        bits = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        bits ^= bits >> 31
        yield bits >> 32, bits % 2**31


def mutate(steps, every, draws):
    """The first instruction is steps 0 and 1, and step 0 has only a feature."""
    mutant, instructions = steps.copy(), [(0, 1), *((index,) for index in range(2, len(steps)))]
    for instruction in instructions if every else [instructions[next(draws)[0] * LENGTH >> 32]]:
        drawn = {index: next(draws) for index in instruction}
        heads = drawn[instruction[0]][1] % 2
        if heads or not every:
            mutant[instruction[-1], OP] = drawn[instruction[-1]][1] * len(OPS) >> 31
        if not heads or not every:
            mutant[instruction, FEATURE] = [high * FEATURES >> 32 for high, _ in drawn.values()]
    return mutant


def errors_in_floats(steps, values, targets):
    a = np.zeros(len(targets))
    for op, feature, _ in steps:
        b = values[feature]
        a = {
            "ADD": a + b,
            "MINUS": a - b,
            "MUL": a * b,
            "MIN": np.minimum(a, b),
            "MAX": np.maximum(a, b),
            "GREATER": np.where(a > b, a, -a),
        }[OPS[op].name]
    return int(((a >= 0.5) != targets).sum())


@pytest.mark.parametrize("every", [False, True])
@pytest.mark.parametrize("rows", [30, 700])
@pytest.mark.parametrize("seed", range(3))
def test_the_walk_ends_where_a_plain_one_in_floats_does_on_genotypes(seed, rows, every):
    """So cached prefixes, early rejection and slices lose no mutant, and no tie."""
    rng = np.random.default_rng(seed)
    values = rng.binomial(2, 0.25, (FEATURES, rows)) / 2
    targets = (values[0] == values[1]) ^ (np.arange(rows) % 8 == 0)
    steps = random_steps(rng, FEATURES, LENGTH)
    walk = NeutralWalk(pad((values * ONE).astype(np.uint8)), targets, steps, 0, every, seed)
    draws, errors = split_mix(seed), errors_in_floats(steps, values, targets)
    for _ in range(4):
        for _ in range(MUTANTS):
            mutant = mutate(steps, every, draws)
            wrong = errors_in_floats(mutant, values, targets)
            if min(wrong, rows - wrong) <= min(errors, rows - errors):
                steps, errors = mutant, wrong
        walk.mutants_left = MUTANTS
        walk.advance()
        assert walk.steps.tolist() == steps.tolist()
        assert (walk.cost, walk.inverted) == (min(errors, rows - errors), 2 * errors > rows)
