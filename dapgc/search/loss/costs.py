"""What a program costs in units of loss: prices on its bytes and time, and a ridge that widens its margin.

The bytes here only steer the search. Limits and reports go by the exact size of the whole graph.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.search.kernel.accumulate import FEATURE, WEIGHT, Steps
from dapgc.search.scales import Reals, Scales
from dapgc.search.soft_graph import SoftGraph, SoftNode
from dapgc.search.tuning import Tuning

# The rows of `Costs.by_feature`. A share is of the bytes that define the feature.
RIDGE, SHARE, VARIANCE, TOP = range(4)


class Prices(NamedTuple):
    """The loss that a byte must save, and the bytes of a node's parts."""

    byte: float
    node_bytes: float
    packed_bytes: float
    packed_step_bytes: float
    steps_per_vertex: float


class Costs:
    def __init__(self, graph: SoftGraph, scales: Scales, price: float, ridge: float, tuning: Tuning) -> None:
        self.max_weight = tuning.max_weights[len(scales.tops) > tuning.most_features_for_heavy_weights]
        uses = _uses(graph, scales)
        used = int(np.count_nonzero(uses))
        first_use = np.where(scales.one_hot, *tuning.first_use_bytes)
        if (usual := scales.shares_a_scaling).any():
            # With a second scaling in the table, every feature needs a byte to say which it has.
            first_use = np.where(usual, 0, first_use + used)
        # The more nodes read a feature, the less any one of them can save by dropping it.
        shares = (first_use + scales.source_bytes) / np.maximum(uses, 1) ** 2
        self.by_feature = np.array([ridge * scales.tops**2, shares, scales.variances, scales.tops])
        packed_bytes = max(used, min(len(uses), tuning.fewest_packed_features)) / 2
        self.prices = Prices(
            price, tuning.node_bytes, packed_bytes, tuning.packed_step_bytes, tuning.steps_per_vertex
        )

    def of(self, node: SoftNode, step_price: float = 0.0) -> float:
        return program_cost(
            node.steps, len(node.steps), node.sharpness, step_price, self.by_feature, self.prices
        )

    def bytes(self, node: SoftNode) -> float:
        return (
            program_cost(node.steps, len(node.steps), 0.0, 0.0, self.by_feature, self.prices)
            / self.prices.byte
        )


def estimated_bytes(graph: SoftGraph, scales: Scales, tuning: Tuning) -> float:
    """Roughly in proportion to the exact size, and far quicker."""
    used = _uses(graph, scales) > 0
    first_uses = np.where(scales.one_hot, *tuning.first_use_bytes) * ~scales.shares_a_scaling
    packed = int(np.count_nonzero(used)) / 2
    programs = sum(tuning.node_bytes + min(len(each.steps), packed) for each in graph.programs)
    return float(first_uses @ used) + programs + 1


def _uses(graph: SoftGraph, scales: Scales) -> NDArray[np.intp]:
    return np.bincount(graph.steps[:, FEATURE], minlength=len(scales.tops))


# Python calls it for every node, and handing the GIL over would take far longer than it runs.
@jit(nogil=False)
def program_cost(
    steps: Steps, length: int, sharpness: float, step_price: float, by_feature: Reals, prices: Prices
) -> float:
    packed = prices.packed_bytes + prices.packed_step_bytes * length
    size, squares = prices.node_bytes + (packed if packed < length else length), 0.0
    for index in range(length):
        size += by_feature[SHARE, steps[index, FEATURE]]
        squares += by_feature[RIDGE, steps[index, FEATURE]] * steps[index, WEIGHT] * steps[index, WEIGHT]
    return (
        prices.byte * size
        + step_price * (length + prices.steps_per_vertex)
        + sharpness * sharpness * squares / 2
    )
