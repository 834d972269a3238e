"""The speed form: a function for each node's program, and a walk that jumps between them."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from dapgc.emit.c.c_printers import C
from dapgc.emit.c.comparisons import float_condition, integer_condition, split_of
from dapgc.emit.c.float_bits import equal_bits, window_bits
from dapgc.emit.c.tuned_features import tested_value, window_of
from dapgc.emit.c.vector_batch import vector_batch
from dapgc.emit.emit_options import INT_TYPES, EmitOptions
from dapgc.emit.printers import statements, weighted_sum
from dapgc.lowering.plan import Plan, PlanNode
from dapgc.lowering.step_runs import WeightedFeature, features_read
from dapgc.model.features import Scaling
from dapgc.model.ops import MAX_ACCUMULATOR, MAX_CODE, ONE
from dapgc.model.schema import EXACT_IN_FLOAT, MISSING

# Storing a code pays if a row reads it this often on average. The count is of Cortex-M0 instructions.
_READS_TO_STORE = 1.25
_READS_TO_STORE_UNSCALED = 2.5
_MAX_STORED = 256
# Compilers slow down sharply on one function with more.
_MOST_INLINE_SCALINGS = 2000
_LANES = 4
_VECTOR = 8
_FEWEST_PACKED_TERMS = 6


class FloatWindow(NamedTuple):
    """A scaling of floats in one unit. The ends are raw values as bits, or None if float32 has no such."""

    scaling: int
    exponent: int
    low_bits: int | None
    high_bits: int | None


class Fill(NamedTuple):
    """Codes from `position` on, made from `length` neighbouring slots in the same way."""

    position: int
    slot: int
    length: int
    scaling: int
    float_window: int


class VectorWindow(NamedTuple):
    """A window for vector code, which limits a float's bits first as unsigned and then as signed.

    The product with `factor` is exact, and stands for the multiplication and the shift.
    """

    slot: int
    least_negative: int
    most_negative: int
    least: int
    most: int
    scale: float
    low: int
    factor: float
    missing: int


class NodeCode(NamedTuple):
    """A program as statements. If `packed`, its result stays in the top lane of a word.

    A `condition` says whether a row takes the node's first jump, with no need to run the program.
    """

    lines: list[str]
    packed: bool = False
    condition: str | None = None


def speed_form(plan: Plan, options: EmitOptions) -> dict[str, Any]:
    form = _Form(plan, options)
    reads_inputs = len(form.positions) < len(plan.values)
    programs = {
        # Where nodes read only stored codes, both entry points share them.
        kind: [form.program(node, kind) for node in plan.nodes]
        for kind in (("_int", "_float") if reads_inputs else ("",))
    }
    lanes = form.lanes()
    unit = _VECTOR if lanes else _LANES
    code_count = -(-len(form.positions) // unit) * unit
    unstored_steps = sum(i not in form.positions for node in plan.nodes for i in features_read(node.runs))
    jumps = {edge for node in plan.nodes for edge in node.jumps}
    return {
        "form": "c/speed.j2",
        "scalings": list(form.scalings),
        "partial": form.partial,
        "called": form.called,
        "float_windows": list(form.float_windows),
        "fills": form.fills(),
        "lanes": lanes + lanes[-1:] * (code_count - len(lanes)),
        "positions": form.positions,
        "stored": len(form.positions),
        "code_count": code_count,
        "reads_inputs": reads_inputs,
        "programs": programs,
        "inline_nodes": unstored_steps <= _MOST_INLINE_SCALINGS,
        "packs": form.packs,
        "labelled": {edge.to for edge in jumps if not edge.is_leaf},
        "batch": vector_batch(plan, options.name),
    }


class _Form:
    """Decides which codes are stored before the walk, and spells each read of a feature."""

    def __init__(self, plan: Plan, options: EmitOptions) -> None:
        self.model = plan.model
        self.prefix, self.math = options.name, C(options.name)
        self.can_be_missing = INT_TYPES[options.int_type][0] < 0
        self.features, self.slots = plan.model.features, plan.model.schema.slots
        self.scalings: dict[Scaling, int] = {}
        self.float_windows: dict[FloatWindow, int] = {}
        self.packs = False
        self.slot = [feature.slots[0] for feature in self.features]
        every_window = {i: w for i, feature in enumerate(self.features) if (w := window_of(feature))}
        self.windows = windows = {i: every_window[i] for i in plan.values if i in every_window}
        self.tests = {i: v for i in plan.values if (v := tested_value(self.features[i])) is not None}
        self.readers = {index: self._register(index) for index in windows}

        # A window that covers only part of its column has many values outside it.
        widest: dict[int, int] = {}
        for i, w in every_window.items():
            widest[self.slot[i]] = max(widest.get(self.slot[i], 0), w.high - w.low)
        self.partial = {
            self.readers[i][0] for i, w in windows.items() if w.high - w.low < widest[self.slot[i]]
        }

        self.splits = [split_of(node, plan.model) for node in plan.nodes]
        reads = {index: plan.values[index].reads for index in plan.values.keys() - self.tests}
        summed = set()
        for node, split, reach in zip(
            plan.nodes, self.splits, [node.reach for node in plan.nodes], strict=True
        ):
            if split:
                reads[split.feature] -= reach
            else:
                summed |= reads.keys() & features_read(node.runs)
        unscaled = {i for i, w in windows.items() if (w.low, w.multiplier, w.shift) == (0, 1, 0)}
        gains = {
            i: reads[i] - (_READS_TO_STORE_UNSCALED if i in unscaled else _READS_TO_STORE)
            for i in sorted(summed)
        }
        stored = sorted(gains, key=gains.__getitem__, reverse=True)[:_MAX_STORED]
        # If storing them all pays on the whole, whole words of codes can be multiplied at once.
        if sum(gains.values()) < 0:
            stored = [index for index in stored if gains[index] > 0]
        stored.sort(key=lambda index: (index not in windows, self.slot[index], index))
        self.positions = {index: position for position, index in enumerate(stored)}
        # Scaling in line is quicker, but takes too much flash to repeat at every read.
        self.called = self.partial | {
            self.readers[index][0] for index in windows.keys() & summed - unscaled - set(stored)
        }

    def _register(self, index: int) -> tuple[int, int]:
        window = self.windows[index]
        number = self.scalings.setdefault(window, len(self.scalings))
        slot = self.slots[self.slot[index]]
        float_window = FloatWindow(number, slot.exponent or 0, *(window_bits(window, slot) or (None, None)))
        return number, self.float_windows.setdefault(float_window, len(self.float_windows))

    def fills(self) -> list[Fill]:
        def kind(index: int) -> tuple[int, tuple[int, int]]:
            return self.slot[index] - self.positions[index], self.readers[index]

        fills = []
        for (offset, readers), group in groupby(filter(self.windows.__contains__, self.positions), kind):
            positions = [self.positions[index] for index in group]
            fills.append(Fill(positions[0], positions[0] + offset, len(positions), *readers))
        return fills

    def lanes(self) -> list[VectorWindow]:
        """The constants with which one vector loop makes all stored codes, if it can and if it pays."""
        lanes = []
        for index in filter(self.windows.__contains__, self.positions):
            window, slot = self.windows[index], self.slots[self.slot[index]]
            ends = window_bits(window, slot)
            if not ends or (window.high - window.low) * window.multiplier > EXACT_IN_FLOAT:
                return []
            unsigned = ends[1] if window.high < 0 else 0, ends[0] if window.low < 0 else 2**32 - 1
            signed = 2**31 if window.low < 0 else ends[0], 2**31 - 1 if window.high < 0 else ends[1]
            scale, factor = 2.0 ** -(slot.exponent or 0), window.multiplier / 2**window.shift
            lanes.append(
                VectorWindow(self.slot[index], *unsigned, *signed, scale, window.low, factor, window.missing)
            )
        return lanes if len(self.fills()) >= _VECTOR else []

    def program(self, node: PlanNode, kind: str) -> NodeCode:
        runs, split = node.runs, self.splits[node.place]
        stored = all(index in self.positions for index in features_read(runs))
        if stored and not runs[0].then and (dots := self._dots(runs[0].terms, fewest=1)):
            return NodeCode([f"a = {self._spell_dots(dots)}"], packed=True)
        lines = statements(
            runs, self.math, lambda index: self._code(index, kind), lambda a, terms: self._sum(a, terms, kind)
        )
        if stored or not split:
            return NodeCode(lines)
        if kind == "_float":
            return NodeCode(lines, condition=float_condition(split, self.model, self.prefix))
        missing = f"{self.prefix.upper()}_MISSING" if self.can_be_missing else None
        return NodeCode(lines, condition=integer_condition(split, missing))

    def _code(self, index: int, kind: str) -> str:
        if index in self.positions:
            return f"c->code[{self.positions[index]}]"
        if index in self.tests:
            return f"{ONE} * {self._test(index, kind)}"
        if index not in self.windows:
            return f"{self.prefix}{kind}_feature_{index}(in)"
        scaling, float_window = self.readers[index]
        if kind == "_int":
            return f"{self.prefix}_scale_{scaling}(in[{self.slot[index]}])"
        return f"{self.prefix}_read_{float_window}(&in[{self.slot[index]}])"

    def _test(self, index: int, kind: str) -> str:
        if kind == "_float":
            shift, start, width = equal_bits(self.tests[index], self.slots[self.slot[index]])
            bits = f"{self.prefix}_bits(&in[{self.slot[index]}]){' << 1' * shift}"
            if width < 2:
                return f"({bits} == {start:#x}u)" if width else "0"
            return f"({f'({bits})' if shift else bits} - {start:#x}u < {width:#x}u)"
        if self.tests[index] != MISSING:
            return f"(in[{self.slot[index]}] == {self.tests[index]})"
        return f"(in[{self.slot[index]}] == {self.prefix.upper()}_MISSING)" if self.can_be_missing else "0"

    def _sum(self, start: str, terms: Sequence[WeightedFeature], kind: str) -> str:
        dots = self._dots(terms, fewest=2)
        operands = [(f"{self.prefix.upper()}_TOP({self._spell_dots(dots)})", 1)] if dots else []
        tests = []
        for index, weight in terms:
            if index in self.tests:
                tests.append((self._test(index, kind), weight))
            elif self.positions.get(index, -1) // _LANES not in dots:
                operands.append((self._code(index, kind), weight))
        if len(tests) == 1:
            operands.append((tests[0][0], ONE * tests[0][1]))
        elif tests:
            operands.append((f"{ONE} * ({weighted_sum(self.math, '', tests)})", 1))
        return weighted_sum(self.math, start, operands)

    def _dots(self, terms: Sequence[WeightedFeature], fewest: int) -> dict[int, list[int]]:
        """The weights of each word of stored codes that has `fewest` terms, if multiplying words pays."""
        words: dict[int, list[int]] = {}
        for index, weight in terms:
            if index in self.positions:
                word, lane = divmod(self.positions[index], _LANES)
                words.setdefault(word, [0] * _LANES)[lane] += weight
        words = {word: weights for word, weights in words.items() if weights.count(0) <= _LANES - fewest}
        sizes = [abs(weight) for weights in words.values() for weight in weights if weight]
        # The lanes below the top one hold unwanted products, which must not carry into it.
        fits = sum(sizes) * MAX_CODE < MAX_ACCUMULATOR
        return words if fits and len(sizes) >= max(_FEWEST_PACKED_TERMS, 2 * len(words)) else {}

    def _spell_dots(self, dots: dict[int, list[int]]) -> str:
        self.packs = True
        macro = f"{self.prefix.upper()}_DOT"
        return weighted_sum(self.math, "", [(f"{macro}{(word, *dots[word])}", 1) for word in sorted(dots)])
