"""The speed form's teams that are a loop over a table of weights, and not code for each bid."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dapgc.lowering.plan import PlanBid, PlanTeam
from dapgc.lowering.step_runs import WeightedFeature
from dapgc.model.ops import MAX_ACCUMULATOR, MAX_CODE

CODES_IN_WORD = 4
_MAX_TABLE_WEIGHT = 127
# Code for fewer terms than this is small, and quicker than a loop.
_FEWEST_TERMS = 100
# A table also multiplies by its zeros. It may have so many cells for each term before code is quicker, and
# before code is smaller, which is what counts in a very large team.
_CELLS_AS_QUICK, _CELLS_AS_SMALL = 2.5, 8
_MOST_TERMS_AS_CODE = 2000


class WeightTable(NamedTuple):
    """A row for each bid, over the `width` stored codes from `first`. Rows are padded to whole words.

    A 32-bit chip multiplies a pair of codes at once. Each of `pair_sums` lists pairs that it can add up in
    one word.
    """

    first: int
    width: int
    rows: list[list[int]]
    pair_sums: list[list[int]]


def terms_of(bid: PlanBid) -> Sequence[WeightedFeature]:
    return bid.runs[0].terms if bid.runs else ()


def features_of(team: PlanTeam) -> set[int]:
    return {index for bid in team.bids for index, _ in terms_of(bid)}


def wants_table(team: PlanTeam) -> bool:
    weights = [_merged(bid) for bid in team.bids]
    terms = sum(map(len, weights))
    if terms < _FEWEST_TERMS or any(abs(w) > _MAX_TABLE_WEIGHT for each in weights for w in each.values()):
        return False
    cells = len(team.bids) * len(features_of(team))
    return cells <= terms * (_CELLS_AS_QUICK if terms <= _MOST_TERMS_AS_CODE else _CELLS_AS_SMALL)


def weight_table(team: PlanTeam, positions: Mapping[int, int]) -> WeightTable:
    read = [positions[index] for index in features_of(team)]
    first = min(read) // CODES_IN_WORD * CODES_IN_WORD
    width = max(read) + 1 - first
    rows = []
    for bid in team.bids:
        rows.append(row := [0] * (width + -width % CODES_IN_WORD))
        for index, weight in _merged(bid).items():
            row[positions[index] - first] = weight
    return WeightTable(first, width, rows, _pair_sums(rows, sorted({(at - first) // 2 for at in read})))


def _merged(bid: PlanBid) -> dict[int, int]:
    weights: dict[int, int] = {}
    for index, weight in terms_of(bid):
        weights[index] = weights.get(index, 0) + weight
    return weights


def _pair_sums(rows: list[list[int]], pairs: list[int]) -> list[list[int]]:
    """A word's low lane adds up each first code times the second weight, and must not carry into the top."""
    sums: list[list[int]] = [[]]
    loads = [0] * len(rows)
    for pair in pairs:
        added = [abs(row[2 * pair + 1]) * MAX_CODE for row in rows]
        loads = [load + more for load, more in zip(loads, added, strict=True)]
        if max(loads) > MAX_ACCUMULATOR:
            sums.append([])
            loads = added
        sums[-1].append(pair)
    return sums
