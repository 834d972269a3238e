"""Choosing the ranges of a number column that get a window each."""

from itertools import pairwise, product

import numpy as np

from dapgc.encoding.profile import Profile
from dapgc.encoding.scaling import MOST_LOST, Range
from dapgc.model.ops import MAX_CODE

TAIL = 0.002
_WIDER_TAILS = (TAIL, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.49)
_ROWS_FOR_PIECES = 2000
_MOST_PIECES, _FEWEST_PIECES = 8, 3
_MOST_LEVELS_FOR_STEPS = 4
# How far a window on a tail reaches, in spans of the rest. Beyond that, values need only stand out.
_FURTHEST_TAIL = 64


def has_few_levels(profile: Profile) -> bool:
    """Such numbers are often codes, so each level should be free to have its own effect."""
    return 2 < len(profile.values) <= _MOST_LEVELS_FOR_STEPS and profile.is_whole


def own_ranges(profile: Profile, affordable_pieces: int) -> list[Range]:
    """The bulk of the column, pieces that give each stretch its own codes, and tails that lie far out."""
    if has_few_levels(profile):
        return list(pairwise(profile.values.tolist()))
    pieces = min(max(affordable_pieces, _FEWEST_PIECES), _MOST_PIECES)
    knots = np.unique(profile.quantiles(np.linspace(TAIL, 1 - TAIL, pieces + 1), by_value=0.5)).tolist()
    ranges = [bulk := bulk_range(profile)]
    plentiful = profile.counts.sum() >= _ROWS_FOR_PIECES and len(profile.values) > 2 * pieces
    if _lost_in(profile, bulk) > MOST_LOST or (plentiful and affordable_pieces >= _FEWEST_PIECES):
        ranges += pairwise(knots)
    low, high = np.min(ranges), np.max(ranges)
    span, least, most = high - low, profile.values[0], profile.values[-1]
    if least < low - span:
        ranges.append((max(least, low - _FURTHEST_TAIL * span), low))
    if most > high + span:
        ranges.append((high, min(most, high + _FURTHEST_TAIL * span)))
    return ranges


def bulk_range(profile: Profile) -> Range:
    """All but the outer tails. If that squeezes the values, as much is cut off as loses the least."""
    lows, highs = (
        profile.quantiles(shares, by_value=0.5).tolist()
        for shares in (np.array(_WIDER_TAILS), 1 - np.array(_WIDER_TAILS))
    )
    if _lost_in(profile, (lows[0], highs[0])) <= MOST_LOST:
        return lows[0], highs[0]
    return min(product(lows, highs), key=lambda ends: _lost_in(profile, ends))


def _lost_in(profile: Profile, ends: Range) -> float:
    return profile.lost_share(np.interp(profile.sample, ends, (0, MAX_CODE)).astype(np.uint8))
