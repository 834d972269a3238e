"""One node's share of the loss, with the rest of the graph held still."""

from dataclasses import dataclass

import numpy as np
from numba import float32, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.search.kernel.accumulate import Codes, accumulators
from dapgc.search.loss.soft_routing import CERTAIN, REACH, ByteProbabilities, Floats, Routing
from dapgc.search.soft_graph import SoftNode
from dapgc.search.tuning import Tuning

Indices = NDArray[np.uint32]


@dataclass(frozen=True)
class Derivatives:
    """The loss saved against sending every row below, in all and by row, and its first two derivatives."""

    saving: float
    savings: Floats
    slopes: Floats
    curvatures: Floats


@dataclass(frozen=True)
class NodeLoss:
    """The rows whose loss depends on which way a node sends them.

    Sending one above with odds `o` saves `gain * r * o / (r * o + 1)` of loss, where `r` is its odds ratio.
    """

    rows: Indices
    gains: Floats
    odds_ratios: Floats

    def swapped(self) -> "NodeLoss":
        """The loss of the same node with its successors exchanged."""
        return NodeLoss(self.rows, -self.gains, np.reciprocal(self.odds_ratios))

    def derivatives(self, node: SoftNode, codes: Codes, tuning: Tuning) -> Derivatives:
        savings, slopes, curvatures = np.empty((3, len(self.rows)), np.float32)
        gate = np.float32(node.threshold), np.float32(node.sharpness / REACH)
        by_row = accumulators(codes, node.steps).take(self.rows), self.gains, self.odds_ratios
        saving = _differentiate(*by_row, *gate, tuning.least_curvature, savings, slopes, curvatures)
        return Derivatives(saving, savings, slopes, curvatures)

    def sample(
        self, derivatives: Derivatives, tuning: Tuning, phase: float
    ) -> tuple[Indices, Floats, Floats]:
        """Rows, slopes and curvatures. Rows of little curvature are thinned, and weighted to match."""
        rows, slopes, curvatures = self.rows.copy(), derivatives.slopes.copy(), derivatives.curvatures.copy()
        count = _sample(tuning.newton_rows, tuning.light_curvature, phase, rows, slopes, curvatures)
        return rows[:count], slopes[:count], curvatures[:count]


def node_loss(
    routing: Routing, below_edge: int, above_edge: int | None, below: int, above: int, tuning: Tuning
) -> NodeLoss:
    """For a node by its two edges, or for a new one on `below_edge`, whose rows all go below so far."""
    stride = len(routing.success)
    rows, (gains, odds_ratios) = np.empty(stride, np.uint32), np.empty((2, stride), np.float32)
    flow_above = np.zeros(stride, np.uint8) if above_edge is None else routing.flow[above_edge]
    sides = routing.flow[below_edge], flow_above, routing.value[below], routing.value[above]
    convexity, least = np.float32(routing.convexity), round(tuning.least_swing * CERTAIN**2)
    count = _collect(*sides, routing.success, routing.weights, convexity, least, rows, gains, odds_ratios)
    return NodeLoss(rows[:count], gains[:count], odds_ratios[:count])


@jit(fastmath=True)
def _collect(
    flow_below: ByteProbabilities,
    flow_above: ByteProbabilities,
    value_below: ByteProbabilities,
    value_above: ByteProbabilities,
    success: Floats,
    weights: Floats,
    convexity: np.float32,
    least_swing: int,
    rows: Indices,
    gains: Floats,
    odds_ratios: Floats,
) -> int:
    count = 0
    for row in range(success.shape[0]):
        swing = np.int64(flow_below[row] + flow_above[row]) * (
            np.int64(value_above[row]) - np.int64(value_below[row])
        )
        rows[uint64(count)] = row
        count += int(uint64(swing + least_swing) > uint64(2 * least_swing))
    one = float32(1)
    for index in range(count):
        at = rows[index]
        rise = (float32(value_above[at]) - float32(value_below[at])) * float32(1 / CERTAIN**2)
        low = success[at] - float32(flow_above[at]) * rise
        high = success[at] + float32(flow_below[at]) * rise
        divisor_low, divisor_high = one + convexity * low, one + convexity * high
        gains[index] = weights[at] * (one + convexity) * (high - low) / (divisor_low * divisor_high)
        odds_ratios[index] = divisor_high / divisor_low
    return count


@jit(fastmath=True)
def _differentiate(
    accumulators: NDArray[np.int16],
    gains: Floats,
    odds_ratios: Floats,
    threshold: np.float32,
    slope: np.float32,
    least_curvature: float,
    savings: Floats,
    slopes: Floats,
    curvatures: Floats,
) -> float:
    one, least = float32(1), float32(least_curvature)
    saving = 0.0
    for index in range(gains.shape[0]):
        z = (float32(accumulators[index]) - threshold) * slope
        z = one if z > one else -one if z < -one else z
        p, q, pq = (one + z) * (one + z), (one - z) * (one - z), (one + z) * (one - z)
        inverse = one / (odds_ratios[index] * p * p + q * q)
        share = odds_ratios[index] * p * p * inverse
        savings[index] = gains[index] * share
        saving += gains[index] * share
        first = gains[index] * odds_ratios[index] * pq * pq * pq * inverse * inverse
        slopes[index] = first
        exact, floor = first * (share + share - one), least * (first if first > 0 else -first)
        curvatures[index] = exact if exact > floor else floor
    return saving


@jit(fastmath=True)
def _sample(most: int, share: float, phase: float, rows: Indices, slopes: Floats, curvatures: Floats) -> int:
    """Systematic sampling, in place."""
    total, squares = float32(1e-20), float32(0)
    for index in range(rows.shape[0]):
        total += curvatures[index]
        squares += curvatures[index] * curvatures[index]
    light, crowded = share * squares / total, total / most
    heavy = light if light > crowded else crowded
    due, count = phase * heavy, 0
    for index in range(rows.shape[0]):
        curvature = curvatures[index]
        due -= curvature if curvature < heavy else heavy
        if due < 0:
            due += heavy
            boost = heavy / curvature if curvature < heavy else 1.0
            rows[count], slopes[count] = rows[index], slopes[index] * boost
            curvatures[count] = curvature * boost
            count += 1
    return count
