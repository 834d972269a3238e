"""When a sweep over byte budgets has gone far enough."""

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
    """Whether this budget could beat the best, by gaining about as much as either of the last two did.

    It cannot pass the teacher, but it is likely to close some of the gap to it.
    """
    tuning, leader = held_out.problem.tuning, min(swept[-2:], key=held_out.penalised)
    gain = gap = held_out.gap_to_teacher(leader)
    has_bytes_to_fill = held_out.problem.max_bytes and held_out.taught is not None
    if len(swept) > 1 and budget > tuning.fewest_bytes_to_judge and not has_bytes_to_fill:
        gain = tuning.optimism * max(gains(swept, held_out))
        # Unless the last two budgets have both clearly failed to.
        if held_out.taught is not None and (gain > 0 or best in swept[-2:]):
            gain = min(max(gain, gap * tuning.share_of_gap), gap)
    if budget > best.bytes and best not in swept and held_out.gap_to_teacher(best) < tuning.least_gap:
        return False
    size = min(budget, swept[-1].bytes * tuning.budget_growth)
    if best.bytes >= swept[-1].bytes / tuning.budget_growth and best not in swept and gain > 0:
        # Until it is well past a rival's size, a sweep need only keep gaining.
        return True
    dearer = held_out.charge(size) - held_out.charge(leader.bytes)
    return held_out.penalised(leader) - gain + dearer < held_out.penalised(best)
