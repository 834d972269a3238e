"""Finding two features that matter only together, which no gradient on single features can see."""

from collections.abc import Iterator

import numpy as np

from dapgc.search.control import Control
from dapgc.search.kernel.accumulate import FEATURE, pad
from dapgc.search.loss.node_gradients import NodeLoss
from dapgc.search.paper.neutral_walk import THRESHOLD, NeutralWalk, random_steps
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftNode

_FEATURES_PER_PRODUCT = 256


def interaction(
    empty: SoftNode, loss: NodeLoss, context: MoveContext, most_steps: int, rng: np.random.Generator
) -> Iterator[SoftNode]:
    """Short programs of any operators, walked on the pairs whose product follows the gains beyond chance."""
    rows, tuning = context.rows, context.tuning
    sides = [np.flatnonzero(side) for side in (loss.gains > 0, loss.gains < 0)]
    each = min(tuning.screen_rows // 2, *map(len, sides))
    if each < 2 or len(rows.codes) < 2:
        return
    # The heaviest rows are likeliest, and both sides get as many.
    keys = np.abs(loss.gains) / rng.exponential(size=len(loss.gains))
    sample = loss.rows[np.concatenate([side[np.argsort(-keys[side])[:each]] for side in sides])]
    targets = np.arange(2 * each) < each
    features = rng.permutation(len(rows.codes))[: tuning.screen_features]
    values = rows.by_row[sample][:, features]
    chosen = _strongest_pairs(values, targets, tuning.screened_pairs, context.control)
    if not len(chosen):
        return
    codes = pad(values[:, chosen].T)
    for length in (length for length in tuning.pair_lengths if length < most_steps):
        start = random_steps(rng, len(chosen), length)
        walk = NeutralWalk(codes, targets, start, tuning.pair_mutants, True, int(rng.integers(2**63)))
        while not walk.finished:
            walk.advance()
        walk.steps[:, FEATURE] = features[chosen][walk.steps[:, FEATURE]]
        below, above = (empty.above, empty.below) if walk.inverted else (empty.below, empty.above)
        yield SoftNode(walk.steps, THRESHOLD - 0.5, tuning.pair_sharpness, below, above)


def _strongest_pairs(values: np.ndarray, targets: np.ndarray, most: int, control: Control) -> np.ndarray:
    centred = values - values.mean(axis=0, dtype=np.float32)
    # Dividing by the fourth moment's root as well keeps rare features from winning on a few rows.
    centred /= np.sqrt(np.sqrt(np.square(np.square(centred)).mean(axis=0))) + np.float32(1e-6)
    signed = centred * np.where(targets, np.float32(1), np.float32(-1))[:, None]
    count = values.shape[1]
    candidates = []
    for start in range(0, count - 1, _FEATURES_PER_PRODUCT):
        control.check()
        sums = np.abs(np.triu(signed[:, start : start + _FEATURES_PER_PRODUCT].T @ centred[:, start:], 1))
        for flat in np.argpartition(-sums.ravel(), most)[:most]:
            first, second = (start + int(index) for index in np.unravel_index(flat, sums.shape))
            products = signed[:, first] * centred[:, second]
            candidates.append((abs(products.sum()) / (np.linalg.norm(products) + 1e-9), first, second))
    by_chance = np.sqrt(4 * np.log(count)) + 1
    return np.unique([pair for score, *pair in sorted(candidates, reverse=True)[:most] if score > by_chance])
