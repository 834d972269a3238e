"""The best threshold on a single feature, as a decision tree would find it."""

import numpy as np

from dapgc.jit import jit
from dapgc.model.ops import MAX_CODE, Op
from dapgc.search.kernel.accumulate import Codes
from dapgc.search.kernel.lanes import OPS
from dapgc.search.loss.node_gradients import Indices, NodeLoss
from dapgc.search.loss.soft_routing import REACH, Floats
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftNode


def stumps(below: int, above: int, loss: NodeLoss, context: MoveContext) -> list[SoftNode]:
    """One split at several sharpnesses."""
    tops, softnesses = context.scales.tops, context.tuning.stump_softnesses
    gains = np.zeros((len(tops), MAX_CODE + 1), np.float32)
    _histogram(context.rows.by_row, loss.rows, loss.gains, gains)
    up_to = gains.cumsum(axis=1)
    # A split that sends every row one way is no split.
    splits = (up_to != 0) & (up_to != up_to[:, -1:])
    savings = np.where(splits, np.stack([up_to[:, -1:] - up_to, up_to]), -np.inf)
    flipped, feature, code = map(int, np.unravel_index(savings.argmax(), savings.shape))
    following = code + 1 + int((gains[feature, code + 1 :] != 0).argmax()) if splits.any() else 1
    steps = np.array([[OPS.index(Op.MINUS if flipped else Op.ADD), feature, 1]], np.int32)
    middle = (code + following) / (-2 if flipped else 2)
    widths = {max((following - code) / 2, softness * tops[feature]) for softness in softnesses}
    return [SoftNode(steps, middle, float(REACH / width), below, above) for width in sorted(widths)]


@jit()
def _histogram(by_row: Codes, rows: Indices, gains: Floats, totals: Floats) -> None:
    for index in range(rows.shape[0]):
        row, gain = rows[index], gains[index]
        for feature in range(totals.shape[0]):
            totals[feature, by_row[row, feature]] += gain
