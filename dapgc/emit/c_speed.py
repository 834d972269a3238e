"""The speed form: a function for each node's program, and a walk that jumps between them."""

import struct
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from dapgc.emit.options import INT_TYPES, EmitOptions
from dapgc.emit.outline import Outline
from dapgc.emit.spelling import C, statements, weighted_sum
from dapgc.features import Equals, Window
from dapgc.lowering.input_table import Scaling, scaling_of
from dapgc.lowering.runs import Runs, Term, features_read
from dapgc.ops import MAX_ACCUMULATOR, MAX_CODE, ONE
from dapgc.schema import MISSING, Kind

# Storing a code pays if a row reads it this often on average. The count is of Cortex-M0 instructions.
_READS_TO_STORE = 1.25
_READS_TO_STORE_UNSCALED = 2.5
_MAX_STORED = 256
_LANES = 4
_VECTOR = 8
EXACT_IN_FLOAT = 2**24
_FEWEST_PACKED_TERMS = 6
_BLOCK_CODE_BYTES = 2**14
_MAX_BLOCK = 512
# Rows longer than this are best taken one at a time, while the next is on its way from memory.
_LONG_ROW = 128
_MAX_FLOAT = (2 - 2**-23) * 2.0**127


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


class Lane(NamedTuple):
    """A window for vector code. A float's bits are held under `most_negative` as unsigned, and then between
    `least` and `most` as signed. The product with `factor` is exact, and stands for the multiply and shift."""

    slot: int
    most_negative: int
    least: int
    most: int
    scale: float
    low: int
    factor: float
    missing: int


class NodeCode(NamedTuple):
    """A program as statements. If `packed`, its result stays in the top lane of a word."""

    lines: list[str]
    packed: bool


def speed_form(outline: Outline, options: EmitOptions) -> dict[str, Any]:
    form = _Form(outline, options)
    reads_inputs = len(form.positions) < len(outline.reads)
    programs = {
        # Where nodes read only stored codes, both entry points share them.
        kind: [form.program(node.runs, kind) for node in outline.nodes]
        for kind in (("_int", "_float") if reads_inputs else ("",))
    }
    lanes = form.lanes()
    unit = _VECTOR if lanes else _LANES
    code_count = -(-len(form.positions) // unit) * unit
    jumps = {edge for node in outline.nodes for edge in node.jumps}
    return {
        "form": "c_speed.j2",
        "scalings": list(form.scalings),
        "partial": form.partial,
        "called": form.called,
        "float_windows": list(form.float_windows),
        "fills": form.fills(),
        "lanes": lanes + lanes[-1:] * (code_count - len(lanes)),
        "stored": len(form.positions),
        "code_count": code_count,
        "reads_inputs": reads_inputs,
        "programs": programs,
        "packs": form.packs,
        "labelled": {edge.to for edge in jumps if not edge.is_leaf},
        "used": outline.used_slots,
        "long_rows": reads_inputs and len(outline.model.schema.slots) > _LONG_ROW,
        "block": min(_MAX_BLOCK, _BLOCK_CODE_BYTES // (2 * code_count or 1)),
    }


def _bits(value: float) -> int:
    return struct.unpack("<I", struct.pack("<f", value))[0]


class _Form:
    """Decides which codes are stored before the walk, and spells each read of a feature."""

    def __init__(self, outline: Outline, options: EmitOptions) -> None:
        self.prefix, self.math = options.name, C(options.name)
        self.can_be_missing = INT_TYPES[options.int_type][0] < 0
        self.features, self.slots = outline.model.features, outline.model.schema.slots
        self.scalings: dict[Scaling, int] = {}
        self.float_windows: dict[FloatWindow, int] = {}
        self.packs = False
        windows = {i: feature for i in outline.reads if isinstance(feature := self.features[i], Window)}
        self.readers = {index: self._register(window) for index, window in windows.items()}

        # A window that covers only part of its column has many values outside it.
        widest: dict[int, int] = {}
        for window in (feature for feature in self.features if isinstance(feature, Window)):
            widest[window.slot] = max(widest.get(window.slot, 0), window.high - window.low)
        self.partial = {self.readers[i][0] for i, w in windows.items() if w.high - w.low < widest[w.slot]}

        unscaled = {i for i, w in windows.items() if (w.low, w.multiplier, w.shift) == (0, 1, 0)}

        def gain(index: int) -> float:
            return outline.reads[index] - (_READS_TO_STORE_UNSCALED if index in unscaled else _READS_TO_STORE)

        stored = sorted(windows, key=gain, reverse=True)[:_MAX_STORED]
        # If storing them all pays on the whole, whole words of codes can be multiplied at once.
        if sum(map(gain, windows)) < 0:
            stored = [index for index in stored if gain(index) > 0]
        stored.sort(key=lambda index: (windows[index].slot, index))
        self.positions = {index: position for position, index in enumerate(stored)}
        # Scaling in line is quicker, but takes too much flash to repeat at every read.
        self.called = self.partial | {self.readers[index][0] for index in windows.keys() - unscaled - set(stored)}

    def _register(self, window: Window) -> tuple[int, int]:
        scaling = scaling_of(window)
        assert scaling
        number = self.scalings.setdefault(scaling, len(self.scalings))
        exponent = self.slots[window.slot].exponent or 0
        low, high = window.low * 2.0**exponent, window.high * 2.0**exponent
        ends = (_bits(low), _bits(high)) if max(-low, high) <= _MAX_FLOAT else (None, None)
        float_window = FloatWindow(number, exponent, *ends)
        return number, self.float_windows.setdefault(float_window, len(self.float_windows))

    def fills(self) -> list[Fill]:
        def kind(index: int) -> tuple[int, tuple[int, int]]:
            return self.features[index].slot - self.positions[index], self.readers[index]

        fills = []
        for (offset, readers), group in groupby(self.positions, kind):
            positions = [self.positions[index] for index in group]
            fills.append(Fill(positions[0], positions[0] + offset, len(positions), *readers))
        return fills

    def lanes(self) -> list[Lane]:
        """The constants with which one vector loop makes all stored codes, if it can and if it pays."""
        scalings, float_windows = list(self.scalings), list(self.float_windows)
        lanes = []
        for index in self.positions:
            (low, span, multiplier, shift, missing), (_, exponent, low_bits, high_bits) = (
                scalings[self.readers[index][0]],
                float_windows[self.readers[index][1]],
            )
            if low_bits is None or high_bits is None or low + span < 0 or span * multiplier > EXACT_IN_FLOAT:
                return []
            floors = (low_bits, 2**31) if low < 0 else (2**32 - 1, low_bits)
            slot = self.features[index].slot
            lanes.append(Lane(slot, *floors, high_bits, 2.0**-exponent, low, multiplier / 2**shift, missing))
        return lanes if len(self.fills()) >= _VECTOR else []

    def program(self, runs: Runs, kind: str) -> NodeCode:
        stored = all(index in self.positions for index in features_read(runs))
        if stored and not runs[0].then and (dots := self._dots(runs[0].terms, fewest=1)):
            return NodeCode([f"a = {self._spell_dots(dots)}"], packed=True)
        lines = statements(
            runs, self.math, lambda index: self._code(index, kind), lambda a, terms: self._sum(a, terms, kind)
        )
        return NodeCode(lines, packed=False)

    def _code(self, index: int, kind: str) -> str:
        feature = self.features[index]
        if index in self.positions:
            return f"c->code[{self.positions[index]}]"
        if isinstance(feature, Equals):
            return f"{ONE} * {self._test(feature, kind)}"
        scaling, float_window = self.readers[index]
        if kind == "_int":
            return f"{self.prefix}_scale_{scaling}(in[{feature.slot}])"
        return f"{self.prefix}_read_{float_window}(in + {feature.slot})"

    def _test(self, feature: Equals, kind: str) -> str:
        slot = self.slots[feature.slot]
        if kind == "_int":
            if feature.value != MISSING:
                return f"(in[{feature.slot}] == {feature.value})"
            return f"(in[{feature.slot}] == {self.prefix.upper()}_MISSING)" if self.can_be_missing else "0"
        bits = f"{self.prefix}_bits(in + {feature.slot})"
        if feature.value == MISSING:
            return f"{self.prefix}_is_nan({bits})"
        if slot.kind is not Kind.CATEGORY:
            return f"({self.prefix}_units({bits}, {slot.exponent}) == {feature.value})"
        # The shift drops the sign of -0.0.
        return f"({bits} == {_bits(feature.value):#x}u)" if feature.value else f"({bits} << 1 == 0)"

    def _sum(self, start: str, terms: Sequence[Term], kind: str) -> str:
        dots = self._dots(terms, fewest=2)
        operands = [(f"{self.prefix.upper()}_TOP({self._spell_dots(dots)})", 1)] if dots else []
        tests = []
        for index, weight in terms:
            if isinstance(feature := self.features[index], Equals):
                tests.append((self._test(feature, kind), weight))
            elif self.positions.get(index, -1) // _LANES not in dots:
                operands.append((self._code(index, kind), weight))
        if tests:
            operands.append((f"{ONE} * ({weighted_sum(self.math, '', tests)})", 1))
        return weighted_sum(self.math, start, operands)

    def _dots(self, terms: Sequence[Term], fewest: int) -> dict[int, list[int]]:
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
