"""How the speed form is optimised: what is stored, packed, compared directly and vectorised. No C text."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from dapgc.emit.c.tuned_features import SlotWindow, slot_tests, slot_windows
from dapgc.emit.c.weight_tables import CODES_IN_WORD, features_of, terms_of, wants_table, weight_table
from dapgc.lowering.plan import Plan, PlanNode
from dapgc.lowering.step_runs import WeightedFeature, as_program, features_read
from dapgc.model.boundaries import first_rounding_to, input_steps
from dapgc.model.interpreter import run_program, to_code
from dapgc.model.ops import MAX_ACCUMULATOR, MAX_CODE
from dapgc.model.schema import EXACT_IN_FLOAT, MISSING

# Storing a code pays if a row reads it this often on average. The count is of Cortex-M0 instructions.
_READS_TO_STORE = 1.25
_READS_TO_STORE_UNSCALED = 2.5
_MAX_STORED = 256
# Compilers slow down sharply on one function with more.
_MOST_INLINE_SCALINGS = 2000
_CODES_IN_VECTOR = 8
_FEWEST_PACKED_TERMS = 6
_TYPICAL_BLOCK = 12
# A node that fewer rows reach is skipped unless the block of a batch has one of them.
SELDOM = 0.02
# Rough counts of processor operations, in which a wrongly guessed branch weighs heavily.
_PER_FEATURE, _PER_STEP, _PER_NODE = 4, 2, 8
_ALONE_PER_STEP, _ALONE_PER_NODE = 2, 30
_ALONE_PER_CELL, _PER_BID = 0.3, 8

# The weights of the codes in each word, by the word's index.
Words = dict[int, list[int]]


class InputComparison(NamedTuple):
    """Integers from `cut` up take the node's first jump if `high_jumps`, and otherwise those below do."""

    window: SlotWindow
    cut: int
    high_jumps: bool
    missing_goes_high: bool


class SpeedChoices:
    """Features are known by their index. `positions` places those whose codes are stored before the walk."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.windows, self.tests = slot_windows(plan.model, plan.values), slot_tests(plan.model, plan.values)
        self.comparisons = {node.place: found for node in plan.nodes if (found := self._comparison(node))}
        summed = {i for n in plan.nodes if n.place not in self.comparisons for i in features_read(n.runs)}
        # A node makes a test afresh more quickly than it loads one, but bids share their tests.
        read_by = {team.place: features_of(team) for team in plan.teams}
        candidates = (summed - set(self.tests)).union(*read_by.values())
        summed = summed.union(*read_by.values())
        looped = [team for team in plan.teams if wants_table(team)]
        required = {index for team in looped for index in read_by[team.place]}
        self.positions = {index: at for at, index in enumerate(self._worth_storing(candidates, required))}
        self.tables = {team.place: weight_table(team, self.positions) for team in looped}
        self.stored_teams = {
            at for at, read in read_by.items() if self.positions and read <= set(self.positions)
        }
        self.reads_inputs = len(self.positions) < len(plan.values) or not plan.values
        unstored = [[i for i in features_read(node.runs) if i not in self.positions] for node in plan.nodes]
        self.inline_nodes = sum(map(len, unstored)) <= _MOST_INLINE_SCALINGS
        self.comparisons = {place: each for place, each in self.comparisons.items() if unstored[place]}

        # The result of a node that is one packed sum stays in the top lane of a word.
        sums = (node for node in plan.nodes if not unstored[node.place] and not node.runs[0].then)
        self.packed = {node.place: words for node in sums if (words := self.words(node.runs[0].terms, 1))}
        programs = [
            *(node.runs for node in plan.nodes),
            *(bid.runs for team in plan.teams for bid in team.bids),
        ]
        runs = (run for program in programs for run in program)
        self.packs = bool(self.packed or self.tables) or any(self.words(run.terms, 2) for run in runs)

        # Windows that scale alike share their functions, which have these numbers.
        windows = self.windows.values()
        self.scalings = {each: n for n, each in enumerate(dict.fromkeys(w.scaling for w in windows))}
        self.float_windows = {each: n for n, each in enumerate(dict.fromkeys(w.of_floats for w in windows))}
        # A window that covers only part of its column has many values outside it.
        widest: dict[int, int] = {}
        for window in slot_windows(plan.model, range(len(plan.model.features))).values():
            widest[window.slot] = max(widest.get(window.slot, 0), window.span)
        self.partial = {each.scaling for each in windows if each.span < widest[each.slot]}
        # Scaling in line is quicker, but takes too much flash to repeat at every read.
        repeated = self.windows.keys() & summed - set(self.positions)
        self.called = self.partial | {self.windows[i].scaling for i in repeated if not self._is_unscaled(i)}

        # A fill is the stored windows of neighbouring slots that are all scaled in the same way.
        stored = {index: self.windows[index] for index in self.positions if index in self.windows}
        alike = groupby(stored, lambda i: (stored[i].slot - self.positions[i], stored[i].of_floats))
        self.fills = [list(fill) for _, fill in alike]
        # The vector loop that makes all of them multiplies in float32.
        exact = all(w.bits and w.span * w.scaling.multiplier <= EXACT_IN_FLOAT for w in stored.values())
        self.vector_store = list(stored.values()) if exact and len(self.fills) >= _CODES_IN_VECTOR else []
        unit = _CODES_IN_VECTOR if self.vector_store else CODES_IN_WORD
        # Whole words and whole vectors are read, so the codes past the stored ones are set to 0.
        ends = [table.first + _round_up(table.width, _CODES_IN_VECTOR) for table in self.tables.values()]
        self.codes_read = max([_round_up(len(self.positions), CODES_IN_WORD if self.packs else 1), *ends])
        self.code_count = _round_up(self.codes_read, unit)
        self.vector_batch = (
            bool(plan.values) and all(w.bits for w in windows) and _blocks_pay(plan, self.tables)
        )

    def words(self, terms: Sequence[WeightedFeature], fewest: int) -> Words:
        """Each word of stored codes that has `fewest` terms, if multiplying words pays."""
        words: Words = {}
        for index, weight in terms:
            if index in self.positions:
                word, lane = divmod(self.positions[index], CODES_IN_WORD)
                words.setdefault(word, [0] * CODES_IN_WORD)[lane] += weight
        words = {word: weights for word, weights in words.items() if sum(map(bool, weights)) >= fewest}
        sizes = [abs(weight) for weights in words.values() for weight in weights if weight]
        # The lanes below the top one hold unwanted products, which must not carry into it.
        fits = sum(sizes) * MAX_CODE < MAX_ACCUMULATOR
        return words if fits and len(sizes) >= max(_FEWEST_PACKED_TERMS, 2 * len(words)) else {}

    def is_in(self, words: Words, index: int) -> bool:
        return self.positions.get(index, -1) // CODES_IN_WORD in words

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
        high_jumps = rising == (node.jumps[0] == node.above)
        return InputComparison(window, cut, high_jumps, goes_above(MISSING) == rising)

    def _is_unscaled(self, index: int) -> bool:
        scaling = index in self.windows and self.windows[index].scaling
        return bool(scaling and (scaling.low, scaling.multiplier, scaling.shift) == (0, 1, 0))

    def _worth_storing(self, candidates: set[int], required: set[int]) -> list[int]:
        """Windows and then the other features, by slot. Those that tables require lie together."""
        values = self.plan.values
        reads = {index: value.reads for index, value in values.items()}
        for node in (self.plan.nodes[place] for place in self.comparisons):
            reads[features_read(node.runs)[0]] -= node.reach
        gains = {
            index: reads[index] - (_READS_TO_STORE_UNSCALED if self._is_unscaled(index) else _READS_TO_STORE)
            for index in sorted(candidates)
        }
        stored = sorted(gains, key=gains.__getitem__, reverse=True)[:_MAX_STORED]
        # If storing them all pays on the whole, whole words of codes can be multiplied at once.
        if sum(gains.values()) < 0:
            stored = [index for index in stored if gains[index] > 0]

        def order(index: int) -> tuple[int, tuple[int, ...], int]:
            spare = index not in required
            return -spare if index in self.windows else 1 + spare, values[index].feature.slots, index

        return sorted(required.union(stored), key=order)


def _round_up(count: int, unit: int) -> int:
    return count + -count % unit


def _blocks_pay(plan: Plan, tables: Collection[int]) -> bool:
    """Whether a batch is quicker with a row in each lane of a vector than one row at a time."""
    alone = _PER_FEATURE * sum(min(value.reads, 1) for value in plan.values.values())
    together: float = _PER_FEATURE * len(plan.values)
    for node in plan.nodes:
        steps = len(features_read(node.runs))
        alone += node.reach * (_ALONE_PER_NODE + _ALONE_PER_STEP * steps)
        visited = node.reach * _TYPICAL_BLOCK if node.reach < SELDOM else 1
        together += (_PER_NODE + visited * _PER_STEP * steps) / _TYPICAL_BLOCK
    for team in plan.teams:
        bids, steps = len(team.bids), sum(len(terms_of(bid)) for bid in team.bids)
        alone += team.reach * (
            _PER_BID * bids + steps * (_ALONE_PER_CELL if team.place in tables else _ALONE_PER_STEP)
        )
        together += (
            min(team.reach * _TYPICAL_BLOCK, 1) * (_PER_BID * bids + _PER_STEP * steps) / _TYPICAL_BLOCK
        )
    return together < alone
