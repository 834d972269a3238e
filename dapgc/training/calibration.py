"""From limits on flash and latency to the search's on bytes and path, by what compiled graphs cost."""

import math
from typing import NamedTuple

# Graphs of one size differ in cost, so a search that aimed at a limit would break it half the time.
_AIM = 0.97
# A cost that is nearly all fixed says little about what more would cost.
_MOST_FIXED_SHARE = 0.9


class Allowance(NamedTuple):
    """The search's limits, of which either may be infinite."""

    bytes: float
    path: float

    def covers(self, other: "Allowance") -> bool:
        return self.bytes >= other.bytes and self.path >= other.path


class Sample(NamedTuple):
    """A graph's bytes or longest path, and the flash or latency that it came to."""

    amount: int
    cost: float


def allowed(limit: int | None, small: Sample, large: Sample) -> float:
    """The amount that should nearly fill `limit`, on a line through two graphs. It may be below 1."""
    if limit is None:
        return math.inf
    fixed = 0.0
    if large.amount > small.amount:
        slope = (large.cost - small.cost) / (large.amount - small.amount)
        fixed = min(max(large.cost - slope * large.amount, 0), _MOST_FIXED_SHARE * large.cost)
    if math.isinf(large.cost):
        return large.amount / 2
    return math.floor(large.amount * _AIM * (limit - fixed) / (large.cost - fixed))
