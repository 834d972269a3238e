"""One node's share of the loss, with the rest of the graph held still."""

from dataclasses import dataclass

import numpy as np
from numba import float32, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.search.routing import CERTAIN, REACH, Chances, Floats, Routing

Indices = NDArray[np.uint32]

# Rows whose success the node can change by less than this share are left out.
_LEAST_SWING = round(0.02 * CERTAIN * CERTAIN)
# Where the loss is concave, Newton's step still needs some curvature.
_LEAST_CURVATURE = 0.3
_LIGHT_PULL = 0.2


@dataclass(frozen=True)
class Pulls:
    """The loss saved against sending every row below, in all and by row, and its first two derivatives."""

    saving: float
    savings: Floats
    slopes: Floats
    curvatures: Floats


@dataclass(frozen=True)
class Stakes:
    """The rows that care which way a node sends them.

    Sending one above with odds `o` saves `gain * tilt * o / (tilt * o + 1)` of loss.
    """

    rows: Indices
    gains: Floats
    tilts: Floats

    def swapped(self) -> "Stakes":
        """The stakes of the same node with its successors exchanged."""
        return Stakes(self.rows, -self.gains, np.reciprocal(self.tilts))

    def pulls(self, accumulators: NDArray[np.int16], threshold: float, sharpness: float) -> Pulls:
        savings, slopes, curvatures = np.empty((3, len(self.rows)), np.float32)
        gate = np.float32(threshold), np.float32(sharpness / REACH)
        saving = _pulls(
            accumulators.take(self.rows), *gate, self.gains, self.tilts, savings, slopes, curvatures
        )
        return Pulls(saving, savings, slopes, curvatures)

    def sample(self, pulls: Pulls, most: int, phase: float) -> tuple[Indices, Floats, Floats]:
        """Rows, slopes and curvatures. Lightly pulled rows are thinned, and the rest stand in for them."""
        rows, slopes, curvatures = np.empty_like(self.rows), pulls.slopes.copy(), pulls.curvatures.copy()
        count = _sample(self.rows, most, phase, rows, slopes, curvatures)
        return rows[:count], slopes[:count], curvatures[:count]


def stakes(routing: Routing, below_edge: int, above_edge: int | None, below: int, above: int) -> Stakes:
    """For a node by its two edges, or for a new one on `below_edge`, whose rows all go below so far."""
    stride = len(routing.success)
    rows, (gains, tilts) = np.empty(stride, np.uint32), np.empty((2, stride), np.float32)
    flows = (
        routing.flow[below_edge],
        np.zeros(stride, np.uint8) if above_edge is None else routing.flow[above_edge],
    )
    values = routing.value[below], routing.value[above]
    bend = np.float32(routing.bend)
    count = _collect(*flows, *values, routing.success, routing.weights, bend, rows, gains, tilts)
    return Stakes(rows[:count], gains[:count], tilts[:count])


@jit(fastmath=True)
def _collect(
    flow_below: Chances,
    flow_above: Chances,
    value_below: Chances,
    value_above: Chances,
    success: Floats,
    weights: Floats,
    bend: np.float32,
    rows: Indices,
    gains: Floats,
    tilts: Floats,
) -> int:
    count = 0
    for row in range(success.shape[0]):
        swing = np.int64(flow_below[row] + flow_above[row]) * (
            np.int64(value_above[row]) - np.int64(value_below[row])
        )
        rows[uint64(count)] = row
        count += int(uint64(swing + _LEAST_SWING) > uint64(2 * _LEAST_SWING))
    one = float32(1)
    for index in range(count):
        at = rows[index]
        rise = (float32(value_above[at]) - float32(value_below[at])) * float32(1 / CERTAIN**2)
        low = success[at] - float32(flow_above[at]) * rise
        high = success[at] + float32(flow_below[at]) * rise
        bent_low, bent_high = one + bend * low, one + bend * high
        gains[index] = weights[at] * (one + bend) * (high - low) / (bent_low * bent_high)
        tilts[index] = bent_high / bent_low
    return count


@jit(fastmath=True)
def _pulls(
    accumulators: NDArray[np.int16],
    threshold: np.float32,
    slope: np.float32,
    gains: Floats,
    tilts: Floats,
    savings: Floats,
    slopes: Floats,
    curvatures: Floats,
) -> float:
    one, least = float32(1), float32(_LEAST_CURVATURE)
    saving = 0.0
    for index in range(gains.shape[0]):
        z = (float32(accumulators[index]) - threshold) * slope
        z = one if z > one else -one if z < -one else z
        p, q, pq = (one + z) * (one + z), (one - z) * (one - z), (one + z) * (one - z)
        inverse = one / (tilts[index] * p * p + q * q)
        share = tilts[index] * p * p * inverse
        savings[index] = gains[index] * share
        saving += gains[index] * share
        pull = gains[index] * tilts[index] * pq * pq * pq * inverse * inverse
        slopes[index] = pull
        exact, floor = pull * (share + share - one), least * (pull if pull > 0 else -pull)
        curvatures[index] = exact if exact > floor else floor
    return saving


@jit(fastmath=True)
def _sample(
    source: Indices, most: int, phase: float, rows: Indices, slopes: Floats, curvatures: Floats
) -> int:
    total, squares = float32(1e-20), float32(0)
    for index in range(source.shape[0]):
        total += curvatures[index]
        squares += curvatures[index] * curvatures[index]
    light, crowded = _LIGHT_PULL * squares / total, total / most
    heavy = light if light > crowded else crowded
    due, count = phase * heavy, 0
    for index in range(source.shape[0]):
        curvature = curvatures[index]
        due -= curvature if curvature < heavy else heavy
        if due < 0:
            due += heavy
            boost = heavy / curvature if curvature < heavy else 1.0
            rows[count], slopes[count], curvatures[count] = (
                source[index],
                slopes[index] * boost,
                curvature * boost,
            )
            count += 1
    return count
