"""How code is optimised: what is stored, compared directly and vectorised. No C text."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

from dapgc.emit.c.scaled_row import NO_ROW, ScaledRow, scaled_row
from dapgc.emit.c.tuned_features import SlotWindow, slot_tests, slot_windows
from dapgc.emit.c.weight_tables import CODES_IN_WORD, features_of, wants_table, weight_table
from dapgc.emit.emit_options import EmitOptions
from dapgc.lowering.plan import Plan, PlanNode, PlanTeam, features_at
from dapgc.lowering.step_runs import as_program, features_read
from dapgc.lowering.vertex_order import fall_through_order
from dapgc.model.boundaries import first_rounding_to, input_steps
from dapgc.model.interpreter import run_program, to_code
from dapgc.model.ops import MAX_ACCUMULATOR, MAX_CODE
from dapgc.model.schema import MISSING

# Storing a code pays if a row reads it this often on average. The count is of Cortex-M0 instructions.
_READS_TO_STORE = 1.25
_READS_TO_STORE_UNSCALED = 2.5
# The pointer to the codes takes a register, which so many spared reads make up for.
_READS_FOR_A_BUFFER = 4
_MAX_STORED = 256
_MAX_HELD_SLOTS = 8
# Of Thumb-1's eight registers, a sum takes three and the pointer to the codes one.
_MAX_HELD_WEIGHTS = 4
_USES_TO_HOLD_A_WEIGHT = 0.5
_FEWEST_STEPS_TO_SHARE = 40
_CODES_IN_VECTOR = 8
_FEWEST_IN_A_LOOP = 4
_FEWEST_PACKED_TERMS = 5
_TYPICAL_BLOCK = 12
# A load reaches so many elements past its pointer.
THUMB1_REACH = 32
# A vertex that more rows reach scales its inputs in line. The others call, which takes less flash.
BUSY = 0.1
# A node that fewer rows reach is skipped unless the block of a batch has one of them.
SELDOM = 0.02
# Rough costs on a host, for a block of rows in vectors and for one row alone. A row alone is taken at its
# quickest, with its branches guessed well, so that a batch is never clearly slower than a loop.
_PER_SLOT, _PER_FEATURE, _PER_STEP, _PER_NODE, _PER_BID = 3, 1, 2, 8, 8
_ALONE_PER_FEATURE, _ALONE_PER_NODE, _ALONE_PER_CELL = 4, 12, 0.3
_ALONE_PER_STORED_STEP, _ALONE_PER_STEP, _ALONE_PER_LANE = 1, 3, 0.5


class InputComparison(NamedTuple):
    """Integers from `cut` up go above if the node is `rising`, and otherwise those under it do."""

    window: SlotWindow
    cut: int
    rising: bool
    missing_goes_high: bool


class SpeedChoices:
    """For the vertices at the places `coded`. Features are known by their index.

    `positions` places those whose codes are stored before the walk. If `in_place`, integer inputs are those
    codes already, from `first_slot` on.
    """

    def __init__(self, plan: Plan, coded: Collection[int], options: EmitOptions) -> None:
        self.plan, self.int_type = plan, options.int_type
        self.vertices = [plan.vertices[place] for place in fall_through_order(plan, coded)]
        self.is_mixed = len(coded) < len(plan.vertices)
        self.for_thumb1 = options.chip in (None, "cortex-m0")
        self.windows, self.tests = slot_windows(plan.model, plan.values), slot_tests(plan.model, plan.values)
        self.comparisons = {node.place: found for node in plan.nodes if (found := self._comparison(node))}
        self._choose_stored(coded)
        self._choose_functions()
        can_pack = not (options.chip or self.is_mixed or self.in_place or self.tables)
        self.packed = {node.place: words for node in plan.nodes if can_pack and (words := self._words(node))}
        self._choose_loops()
        self.row = NO_ROW if options.chip else self._scaled_row()
        self.held_slots, self.held_weights = self._busy_slots(), self._busy_weights()
        # A walk that reads nothing but codes can serve both kinds of input.
        steps = sum(len(features_at(vertex)) for vertex in plan.vertices)
        self.shares_walk = len(self.positions) == len(plan.values) and (
            self.in_place or steps >= _FEWEST_STEPS_TO_SHARE
        )
        self.vector_batch = (
            not (options.chip or self.is_mixed)
            and bool(plan.values)
            and all(window.bits for window in self.windows.values())
            and self._vectors_pay()
        )

    def is_identity(self, window: SlotWindow) -> bool:
        """Whether every integer of the caller's type is its own code."""
        return self.int_type == "uint8" and window.is_unscaled and window.scaling.high == MAX_CODE

    def _choose_stored(self, coded: Collection[int]) -> None:
        plan = self.plan
        looped = [each for each in self.vertices if isinstance(each, PlanTeam) and wants_table(each)]
        required = {index for team in looped for index in features_of(team)}
        # A node makes a test afresh more quickly than it loads one, but bids share their tests.
        candidates = (plan.values.keys() - self.tests).union(*map(features_of, plan.teams))
        stored = self._worth_storing(candidates, required)
        slots = sorted({window.slot for window in self.windows.values() if self.is_identity(window)})
        are_codes = not looped and 0 < len(slots) == len(plan.values)
        self.in_place = are_codes and len(stored) == len(slots) and slots[-1] - slots[0] < _MAX_STORED
        if are_codes and not self.in_place:
            stored = []

        self.read = Counter(index for vertex in self.vertices for index in features_at(vertex))
        tabled = (index for each in plan.vertices if each.place not in coded for index in features_at(each))
        self.table_shares_codes = self.is_mixed and bool(stored) and set(tabled) <= set(stored)
        if not self.table_shares_codes:
            stored = [index for index in stored if index in self.read]
        self.first_slot = slots[0] if self.in_place else 0
        self.positions = {
            index: self.windows[index].slot - self.first_slot if self.in_place else at
            for at, index in enumerate(stored)
        }
        self.tables = {team.place: weight_table(team, self.positions) for team in looped}
        self.comparisons = {
            place: comparison
            for place, comparison in self.comparisons.items()
            if features_at(plan.vertices[place])[0] not in self.positions
        }

    def _choose_functions(self) -> None:
        """Number the scalings, and the families: windows of many slots that are alike, as pixels are."""
        windows = self.windows.values()
        self.scalings = {each: n for n, each in enumerate(dict.fromkeys(w.scaling for w in windows))}
        sizes = Counter(window.family for window in windows)
        alike = {
            window.family: window
            for window in windows
            if (sizes[window.family] >= _FEWEST_IN_A_LOOP or self.is_identity(window))
            and window.bits
            and not window.is_large
        }
        self.families = list(alike.values())
        numbers = {family: n for n, family in enumerate(alike)}
        self.family_of = {i: numbers[w.family] for i, w in self.windows.items() if w.family in numbers}

    def _choose_loops(self) -> None:
        """A fill is stored codes that one statement makes: one, or a loop over neighbouring slots."""
        stored = {index: self.windows[index] for index in self.positions if index in self.windows}

        def run_of(index: int) -> object:
            if not self.is_mixed or index not in self.family_of:
                return index
            at = self.positions[index]
            return self.family_of[index], stored[index].slot - at, at - ranks[index]

        ranks = {index: rank for rank, index in enumerate(self.positions)}
        self.fills = [list(fill) for _, fill in groupby(self.positions, run_of)]
        self.stored_count = max(self.positions.values(), default=-1) + 1
        self.has_gaps = self.stored_count > len(self.positions)
        exact = all(window.scales_in_floats for window in stored.values())
        is_worth_it = exact and not self.has_gaps and len(stored) >= _CODES_IN_VECTOR
        self.vector_store = list(stored.values()) if is_worth_it else []
        # Whole words and whole vectors are read, so the codes past the stored ones are set to 0.
        ends = [table.first + _round_up(table.width, _CODES_IN_VECTOR) for table in self.tables.values()]
        unit = CODES_IN_WORD if self.tables else 2 if self.table_shares_codes and not self.in_place else 1
        unit = _CODES_IN_VECTOR if self.packed else unit
        self.codes_read = max([_round_up(self.stored_count, unit), *ends])
        self.code_count = _round_up(self.codes_read, _CODES_IN_VECTOR if self.vector_store else 1)

    def _scaled_row(self) -> ScaledRow:
        unstored = {index: window for index, window in self.windows.items() if index not in self.positions}
        summing = [vertex for vertex in self.vertices if vertex.place not in self.comparisons]
        return scaled_row(unstored, summing)

    def _words(self, node: PlanNode) -> dict[int, list[int]]:
        """If a host should multiply four codes at once: the weights of every other code from each key."""
        terms, then = node.runs[0]
        if then or any(index not in self.positions for index, _ in terms):
            return {}
        words: dict[int, list[int]] = {}
        for index, weight in terms:
            lane = self.positions[index] % _CODES_IN_VECTOR // 2
            words.setdefault(self.positions[index] - 2 * lane, [0] * CODES_IN_WORD)[lane] += weight
        # The lanes below the top one hold unwanted products, which must not carry into it.
        fits = sum(abs(weight) for _, weight in terms) * MAX_CODE < MAX_ACCUMULATOR
        return words if fits and len(terms) >= max(_FEWEST_PACKED_TERMS, 1.5 * len(words)) else {}

    def _vectors_pay(self) -> bool:
        """Whether a batch is quicker with a row in each lane of a vector than one row at a time."""
        plan = self.plan
        lazy = (value for index, value in plan.values.items() if index not in self.row.places)
        alone = _ALONE_PER_FEATURE * sum(min(value.reads, 1) for value in lazy)
        alone += _ALONE_PER_LANE * len(self.row.lanes)
        at_hand = self.positions | self.row.places
        block: float = 0
        for vertex in plan.vertices:
            read, visits = features_at(vertex), vertex.reach * _TYPICAL_BLOCK
            stored = _ALONE_PER_CELL if vertex.place in self.tables else _ALONE_PER_STORED_STEP
            alone += vertex.reach * sum(stored if index in at_hand else _ALONE_PER_STEP for index in read)
            if isinstance(vertex, PlanNode):
                alone += vertex.reach * _ALONE_PER_NODE
                block += _PER_NODE + (visits if vertex.reach < SELDOM else 1) * _PER_STEP * len(read)
            else:
                alone += vertex.reach * _PER_BID * len(vertex.bids)
                block += min(visits, 1) * (_PER_BID * len(vertex.bids) + _PER_STEP * len(read))
        scaling = _PER_SLOT * len(plan.used_slots) + _PER_FEATURE * len(plan.values)
        return scaling + block / _TYPICAL_BLOCK < alone

    def _busy_slots(self) -> list[int]:
        """Those whose integers are kept, since a row would otherwise convert their floats again and again."""
        own = {i: window.slot for i, window in self.windows.items() if i not in self.family_of}
        reads: Counter[int] = Counter(own[index] for index in self.positions if index in own)
        for vertex in self.vertices:
            for index in features_at(vertex):
                if index in own and index not in self.positions:
                    reads.update({own[index]: vertex.reach})
        return sorted(slot for slot, mean in reads.most_common(_MAX_HELD_SLOTS) if mean > _READS_TO_STORE)

    def _busy_weights(self) -> list[int]:
        """Those kept in registers, since Thumb-1 cannot multiply by a constant."""
        uses: Counter[int] = Counter()
        for vertex in self.vertices:
            programs = [vertex] if isinstance(vertex, PlanNode) else vertex.bids
            for run in (run for each in programs for run in each.runs if vertex.place not in self.tables):
                sizes = {abs(weight) for _, weight in run.terms}
                uses.update({size: vertex.reach for size in sizes if size.bit_count() > 1})
        # Anything but a load of a near code needs those registers itself.
        loads = {i: window.slot for i, window in self.windows.items() if self.is_identity(window)}
        loads |= self.positions
        only_loads = all(loads.get(index, THUMB1_REACH) < THUMB1_REACH for index in self.read)
        if not (self.for_thumb1 and only_loads) or self.read.total() < _FEWEST_STEPS_TO_SHARE:
            return []
        return sorted(w for w, mean in uses.most_common(_MAX_HELD_WEIGHTS) if mean > _USES_TO_HOLD_A_WEIGHT)

    def _comparison(self, node: PlanNode) -> InputComparison | None:
        """A node that reads one window is a plain comparison of the input, which needs no scaling."""
        index, *others = features_read(node.runs)
        if others or node.runs[0].then or index not in self.windows:
            return None
        feature, window = self.plan.values[index].feature, self.windows[index]

        def goes_above(integer: int) -> bool:
            return run_program(as_program(node.runs), lambda _: to_code(feature, integer)) >= node.threshold

        rising = goes_above(window.scaling.high)
        if goes_above(window.scaling.low) == rising:
            return None
        steps = input_steps(feature, window.slot)
        cut = first_rounding_to(steps[bisect_left(steps, True, key=lambda step: goes_above(step) == rising)])
        return InputComparison(window, cut, rising, goes_above(MISSING) == rising)

    def _worth_storing(self, candidates: set[int], required: set[int]) -> list[int]:
        """Windows and then the other features, by slot. Those that tables require lie together."""
        values = self.plan.values
        reads = {index: value.reads for index, value in values.items()}
        for node in (self.plan.nodes[place] for place in self.comparisons):
            reads[features_read(node.runs)[0]] -= node.reach
        unscaled = {index for index, window in self.windows.items() if window.is_unscaled}
        gains = {
            index: reads[index] - (_READS_TO_STORE_UNSCALED if index in unscaled else _READS_TO_STORE)
            for index in sorted(candidates)
        }
        stored = sorted(gains, key=gains.__getitem__, reverse=True)[:_MAX_STORED]
        # If storing them all pays on the whole, the walk is smaller for it.
        if sum(gains.values()) < 0:
            stored = [index for index in stored if gains[index] > 0]
            if sum(gains[index] for index in stored) < _READS_FOR_A_BUFFER:
                stored = []

        def order(index: int) -> tuple[int, tuple[int, ...], int]:
            spare = index not in required
            return -spare if index in self.windows else 1 + spare, values[index].feature.slots, index

        return sorted(required.union(stored), key=order)


def _round_up(count: int, unit: int) -> int:
    return count + -count % unit
