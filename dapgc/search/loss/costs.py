"""What a program costs in units of loss: a price on its bytes, and a ridge that widens its margin.

The bytes here only steer the search. Limits and reports go by the exact size of the whole graph.
"""

import numpy as np
from numpy.typing import NDArray

from dapgc.search.kernel.accumulate import FEATURE, WEIGHT
from dapgc.search.scales import Reals, Scales
from dapgc.search.soft_graph import SoftGraph, SoftNode
from dapgc.search.tuning import Tuning


class Costs:
    def __init__(self, graph: SoftGraph, scales: Scales, price: float, ridge: float, tuning: Tuning) -> None:
        self.price, self._tuning = price, tuning
        self.ridges = ridge * scales.tops**2
        self.max_weight = tuning.max_weights[len(scales.tops) > tuning.most_features_for_heavy_weights]
        read = np.concatenate([np.empty(0, np.int32), *(node.steps[:, FEATURE] for node in graph.nodes)])
        uses = np.bincount(read, minlength=len(scales.tops))
        first_use = np.where(scales.one_hot, *tuning.first_use_bytes)
        if (usual := scales.scaling_shares >= tuning.usual_scaling_share).any():
            # With a second scaling in the table, every feature needs a byte to say which it has.
            first_use = np.where(usual, 0, first_use + np.count_nonzero(uses))
        # The more nodes read a feature, the less any one of them can save by dropping it.
        self._shares = first_use / uses.clip(min=1) ** 2
        self._packed_bytes = (
            max(int(np.count_nonzero(uses)), min(len(uses), tuning.fewest_packed_features)) / 2
        )

    def of(self, node: SoftNode) -> float:
        steps = len(node.steps)
        run = min(steps, self._packed_bytes + self._tuning.packed_step_bytes * steps)
        size = self._tuning.node_bytes + run + float(self._shares[node.steps[:, FEATURE]].sum())
        squares = float(self.ridges[node.steps[:, FEATURE]] @ node.steps[:, WEIGHT] ** 2)
        return self.price * size + node.sharpness**2 * squares / 2

    def step_prices(self, node: SoftNode, features: NDArray[np.uint32], rng: np.random.Generator) -> Reals:
        """Prices for a proposal, by one storage or the other: the longer the program, the likelier packed."""
        packed = len(node.steps) > self._packed_bytes * rng.uniform(*self._tuning.packing_noise)
        return self.price * (self._shares[features] + (self._tuning.packed_step_bytes if packed else 1.0))
