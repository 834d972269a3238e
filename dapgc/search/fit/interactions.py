"""Finding two features that matter only together, which no gradient on single features can see."""

from typing import NamedTuple

import numpy as np

from dapgc.search.control import Control
from dapgc.search.kernel.accumulate import ADD
from dapgc.search.kernel.rows import Floats
from dapgc.search.loss.node_losses import Indices
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftNode

_FEATURES_PER_PRODUCT = 256
_BINS = 64


class Quadrants(NamedTuple):
    """A split on one feature, and on either side of it opposite splits on another."""

    nodes: tuple[SoftNode, SoftNode, SoftNode]
    saving: float


def interaction(
    below: int, above: int, rows: Indices, gains: Floats, context: MoveContext, rng: np.random.Generator
) -> Quadrants | None:
    """For the pair whose product follows the gains of going above, if one does so beyond chance."""
    codes, tuning = context.rows.codes, context.tuning
    sides = [np.flatnonzero(side) for side in (gains > 0, gains < 0)]
    each = min(tuning.screen_rows // 2, *map(len, sides))
    if each < 2 or len(codes) < 2:
        return None
    # The heaviest rows are likeliest, and both sides get as many.
    keys = np.abs(gains) / rng.exponential(size=len(gains))
    sample = rows[np.concatenate([side[np.argsort(-keys[side])[:each]] for side in sides])]
    features = rng.permutation(len(codes))[: tuning.screen_features]
    pair = strongest_pair(
        context.rows.by_row[sample][:, features], np.arange(2 * each) < each, context.control
    )
    if pair is None:
        return None
    first, second = features[list(pair)].tolist()
    tops = context.scales.tops[[first, second]]
    widths = (tops // _BINS + 1).astype(np.intp)
    cells = codes[first, rows] // widths[0] * _BINS + codes[second, rows] // widths[1]
    up_to = np.bincount(cells, gains, _BINS**2).reshape(_BINS, _BINS).cumsum(axis=0).cumsum(axis=1)
    unlike = up_to[:, -1:] + up_to[-1:] - 2 * up_to
    savings = np.stack([unlike, up_to[-1, -1] - unlike])
    best = savings == savings.max()
    alike = int(best[1].any())
    # The middle of the cuts that tie.
    cuts = (np.median(np.nonzero(best[alike]), axis=1) + 1) * widths - 0.5

    def split(which: int, low: int, high: int) -> SoftNode:
        steps = np.array([[ADD, (first, second)[which], 1]], np.int32)
        return SoftNode(steps, float(cuts[which]), float(tuning.pair_sharpness / tops[which]), low, high)

    low, high = (above, below) if alike else (below, above)
    return Quadrants((split(0, -1, -2), split(1, low, high), split(1, high, low)), float(savings.max()))


def strongest_pair(values: np.ndarray, targets: np.ndarray, control: Control) -> tuple[int, int] | None:
    centred = values - values.mean(axis=0, dtype=np.float32)
    # Dividing by the fourth moment's root as well keeps rare features from winning on a few rows.
    centred /= np.sqrt(np.sqrt(np.square(np.square(centred)).mean(axis=0))) + np.float32(1e-6)
    signed = centred * np.where(targets, np.float32(1), np.float32(-1))[:, None]
    count = values.shape[1]
    best, pair = np.sqrt(4 * np.log(count)) + 1, None
    for start in range(0, count - 1, _FEATURES_PER_PRODUCT):
        control.check()
        sums = np.abs(np.triu(signed[:, start : start + _FEATURES_PER_PRODUCT].T @ centred[:, start:], 1))
        first, second = (start + int(index) for index in np.unravel_index(sums.argmax(), sums.shape))
        products = signed[:, first] * centred[:, second]
        if (score := abs(products.sum()) / (np.linalg.norm(products) + 1e-9)) > best:
            best, pair = score, (first, second)
    return pair
