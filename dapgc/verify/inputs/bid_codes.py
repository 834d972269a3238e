"""Codes on which a team's bids do as wanted, worked out from its weights."""

import numpy as np
from numpy.typing import NDArray

from dapgc.verify.decisions import BidMatrix

_STEPS = 80
# Stepping past each rival's border gets out of a narrow corner sooner.
_OVERSHOOT = 1.5


def winning_codes(
    matrix: BidMatrix, places: NDArray[np.intp], starts: NDArray, tops: NDArray, clearance: float
) -> NDArray[np.float64]:
    """Each of `starts`, (places, features), moved until its bid wins, or else to where it came nearest.

    Among hundreds of bids, each wins too small a region for mutation alone to find. This is the relaxation
    method for linear inequalities: each step aims `clearance` codes past the border with the highest rival.
    Codes stay from 0 to `tops`.
    """
    codes, best = starts.astype(np.float64), starts.astype(np.float64)
    best_lead, active = np.full(len(places), -np.inf), np.arange(len(places))
    for _ in range(_STEPS):
        # With whole codes every sum is exact, so the rows do not depend on the BLAS.
        whole, own = np.rint(codes[active]), (np.arange(len(active)), places[active])
        bids = matrix.bids(whole)
        mine, bids[own] = bids[own], -np.inf
        lead = mine - bids.max(axis=1)
        better = lead > best_lead[active]
        best[active[better]], best_lead[active[better]] = whole[better], lead[better]

        slopes = matrix.weights.T[own[1]] - matrix.weights.T[bids.argmax(axis=1)]
        slopes[np.where(slopes > 0, whole >= tops, whole <= 0)] = 0
        lengths = np.sqrt(np.square(slopes).sum(axis=1, dtype=np.float64))
        moving = (lengths > 0) & (lead <= lengths * clearance / 2)
        active, slopes, lengths, lead = (each[moving] for each in (active, slopes, lengths, lead))
        if not len(active):
            break
        distances = _OVERSHOOT * (clearance - lead / lengths)
        codes[active] = np.clip(codes[active] + slopes * (distances / lengths)[:, None], 0, tops)
    return best


def extreme_codes(matrix: BidMatrix, tops: NDArray) -> NDArray:
    """For the highest bid, the lowest, and each of those two furthest from another: where 16 bits run out."""
    weights, offsets = matrix.weights.T, matrix.offsets
    high, low = (np.argmax(np.maximum(sign * weights, 0) @ tops + sign * offsets) for sign in (1, -1))
    slopes = [weights[high], -weights[low]]
    for apart, ahead in (weights[high] - weights, -offsets), (weights - weights[low], offsets):
        slopes.append(apart[np.argmax(np.maximum(apart, 0) @ tops + ahead)])
    return (np.array(slopes) > 0) * tops
