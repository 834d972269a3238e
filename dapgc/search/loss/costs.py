"""What a program costs in units of loss: a price on its bytes, and a ridge that widens its ridge.

The bytes here only steer the search. Limits and reports go by the exact size of the whole graph.
"""

import numpy as np
from numpy.typing import NDArray

from dapgc.search.fit.integer_weights import Reals
from dapgc.search.kernel.accumulate import FEATURE, WEIGHT
from dapgc.search.scales import Scales
from dapgc.search.soft_graph import SoftGraph, SoftNode

NODE_BYTES = 4.0

_FIRST_USE_OF_ONE_HOT_BYTES, _FIRST_USE_OF_WINDOW_BYTES = 1.0, 7.0
# A run that reads most features is stored at half a byte each, and further steps cost only their time.
_PACKED_STEP_BYTES = 0.1
_HEAVY_WEIGHT, _LIGHT_WEIGHT = 7, 3
_MOST_FEATURES_FOR_HEAVY_WEIGHTS = 200


class Costs:
    def __init__(self, graph: SoftGraph, scales: Scales, price: float, ridge: float) -> None:
        self.tops, self.variances, self.price = scales.tops, scales.variances, price
        self.ridges = ridge * scales.tops**2
        # Light weights leave more of a step's byte for the gap to its feature.
        self.max_weight = (
            _HEAVY_WEIGHT if len(self.tops) <= _MOST_FEATURES_FOR_HEAVY_WEIGHTS else _LIGHT_WEIGHT
        )
        read = np.concatenate([np.empty(0, np.int32), *(node.steps[:, FEATURE] for node in graph.nodes)])
        uses = np.bincount(read, minlength=len(self.tops))
        first_use = np.where(scales.one_hot, _FIRST_USE_OF_ONE_HOT_BYTES, _FIRST_USE_OF_WINDOW_BYTES)
        # The more nodes read a feature, the less any one of them can save by dropping it.
        self._shares = first_use * (not scales.share_one_scaling) / uses.clip(min=1) ** 2
        self._packed_bytes = max(int(np.count_nonzero(uses)), min(len(uses), 16)) / 2

    def bytes(self, node: SoftNode) -> float:
        steps = len(node.steps)
        run = min(steps, self._packed_bytes + _PACKED_STEP_BYTES * steps)
        return NODE_BYTES + run + float(self._shares[node.steps[:, FEATURE]].sum())

    def of(self, node: SoftNode) -> float:
        squares = float(self.ridges[node.steps[:, FEATURE]] @ node.steps[:, WEIGHT] ** 2)
        return self.price * self.bytes(node) + node.sharpness**2 * squares / 2

    def step_prices(self, node: SoftNode, features: NDArray[np.uint32], rng: np.random.Generator) -> Reals:
        """Prices for a proposal, by one storage or the other: the longer the program, the likelier packed."""
        packed = len(node.steps) > self._packed_bytes * rng.uniform(0.5, 1.8)
        return self.price * (self._shares[features] + (_PACKED_STEP_BYTES if packed else 1.0))
