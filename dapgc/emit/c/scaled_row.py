"""Whether a host scales a wide row whole, in vectors, before its walk."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dapgc.emit.c.tuned_features import SlotWindow
from dapgc.lowering.plan import PlanNode, PlanTeam, features_at

# At -O2, GCC vectorises only a loop with no remainder.
_LANES_IN_A_TURN = 16
_FEWEST_WINDOWS = 32
# Each takes four bytes of stack.
_MOST_LANES = 4096
# So many lanes take the time of one input that is scaled in line.
_LANES_PER_READ = 6


class ScaledRow(NamedTuple):
    """A window for each of some neighbouring slots, and by feature the lane that has its code."""

    lanes: list[SlotWindow]
    places: dict[int, int]


NO_ROW = ScaledRow([], {})


def scaled_row(windows: Mapping[int, SlotWindow], vertices: Sequence[PlanNode | PlanTeam]) -> ScaledRow:
    """Of one window for each slot, as these vertices read them. No slot past the last of those is read."""
    reads: Counter[int] = Counter()
    for vertex in vertices:
        for index in features_at(vertex):
            if index in windows and windows[index].scales_in_floats:
                reads.update({index: vertex.reach})
    busiest = {windows[index].slot: index for index, _ in reversed(reads.most_common())}
    if len(busiest) < _FEWEST_WINDOWS:
        return NO_ROW
    first, span = min(busiest), max(busiest) + 1 - min(busiest)
    slots = range(first, first + span - span % _LANES_IN_A_TURN)
    places = {index: slot - first for slot, index in busiest.items() if slot in slots}
    if len(slots) > min(_LANES_PER_READ * sum(reads[index] for index in places), _MOST_LANES):
        return NO_ROW
    # A gap takes a copy, so that a constant which all windows share needs no table.
    lanes = [windows[busiest.get(slot, busiest[first])]._replace(slot=slot) for slot in slots]
    return ScaledRow(lanes, places)
