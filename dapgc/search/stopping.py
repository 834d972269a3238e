"""When a sweep over byte budgets has gone far enough."""

import math
from collections.abc import Sequence
from itertools import pairwise

from dapgc.search.candidates import Candidate
from dapgc.search.selection import HeldOut


def is_exhausted(last: Candidate, budget: float, held_out: HeldOut) -> bool:
    """Whether the rows need no more bytes, or their labels are overfitted."""
    tuning, right = held_out.problem.tuning, held_out.accuracy(last.predicted)
    if last.shipped.price <= tuning.lowest_price and last.bytes < budget * tuning.saturated_share:
        return True
    lead = max(tuning.overfit_lead, (1 - right) * tuning.overfit_share) + held_out.standard_error(right)
    return not last.distilled and (last.fitted - right > lead or last.fitted == 1)


def gains(swept: Sequence[Candidate], held_out: HeldOut) -> list[float]:
    """How far each of the last two budgets lowered the logarithm of the loss."""
    return [before - after for before, after in pairwise(held_out.level(c.probabilities) for c in swept[-3:])]


def could_pay(budget: float, swept: Sequence[Candidate], best: Candidate, held_out: HeldOut) -> bool:
    """Whether this budget could beat the best, if it gained about as much as either of the last two.

    It cannot pass the teacher, but it may always close some of the gap to it.
    """
    problem, tuning, last = held_out.problem, held_out.problem.tuning, swept[-1]
    level = min(held_out.level(each.probabilities) for each in swept[-2:])
    room = math.inf if held_out.taught is None else level - held_out.level(held_out.taught)
    is_young = len(swept) == 1 or budget <= tuning.fewest_bytes_to_judge
    if is_young or (problem.max_bytes and held_out.taught is not None):
        gain = room
    else:
        least = 0 if held_out.taught is None else room * tuning.least_share_of_room
        gain = min(max(tuning.optimism * max(gains(swept, held_out)), least), room)
    size = min(budget, last.bytes * tuning.budget_growth)
    if best.bytes > size and gain > 0:
        # A sweep that is still smaller than the best need only keep gaining.
        return True
    return level - gain + held_out.charge(size) < held_out.penalised(best)
