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
from dapgc.lowering.runs import Term
from dapgc.ops import MAX_ACCUMULATOR, MAX_CODE, ONE
from dapgc.schema import MISSING, Kind

# Storing a code and loading it again pays if a row reads it this often on average.
_READS_TO_STORE = 1.0
_MAX_STORED = 256
_LANES = 4
_FEWEST_PACKED_TERMS = 6
# A block of rows should stay in the cache, and its codes on the stack.
_BLOCK_ROW_BYTES = 2**17
_BLOCK_CODE_BYTES = 2**14
_MAX_FLOAT = (2 - 2**-23) * 2.0**127


class FloatWindow(NamedTuple):
    """A scaling of floats in one unit. The ends are raw values as bits, or None if float32 has no such."""

    scaling: int
    exponent: int
    low_bits: int | None
    high_bits: int | None


class Fill(NamedTuple):
    """Codes from `position` on, made from `count` neighbouring slots in the same way."""

    position: int
    slot: int
    length: int
    scaling: int
    float_window: int


def speed_form(outline: Outline, options: EmitOptions) -> dict[str, Any]:
    form = _Form(outline, options)
    reads_inputs = len(form.positions) < len(outline.reads)
    programs = {
        # Where nodes read only stored codes, both entry points share them.
        kind: [form.program(node.runs, kind) for node in outline.nodes]
        for kind in (("_int", "_float") if reads_inputs else ("",))
    }
    code_count = -(-len(form.positions) // _LANES) * _LANES
    row_bytes = 4 * len(outline.model.schema.slots) if reads_inputs else 1
    return {
        "form": "c_speed.j2",
        "scalings": list(form.scalings),
        "float_windows": list(form.float_windows),
        "fills": form.fills(),
        "stored": len(form.positions),
        "code_count": code_count,
        "reads_inputs": reads_inputs,
        "programs": programs,
        "packs": form.packs,
        "targets": {
            edge.to for node in outline.nodes for edge in (node.below, node.above) if not edge.is_leaf
        },
        "block": max(16, min(512, _BLOCK_ROW_BYTES // row_bytes, _BLOCK_CODE_BYTES // (2 * code_count or 1))),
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
        self.readers: dict[int, tuple[int, int]] = {}
        self.packs = False
        for index in outline.reads:
            if isinstance(window := self.features[index], Window):
                self.readers[index] = self._register(window)
        often = sorted(self.readers, key=lambda index: -outline.reads[index])[:_MAX_STORED]
        # With few windows, one that is seldom read costs less than a second copy of every node.
        if sum(outline.reads[index] for index in often) < 2 * _READS_TO_STORE * len(self.readers):
            often = [index for index in often if outline.reads[index] >= _READS_TO_STORE]
        order = sorted(often, key=lambda index: (self.features[index].slot, index))
        self.positions = {index: position for position, index in enumerate(order)}

    def _register(self, window: Window) -> tuple[int, int]:
        scaling = scaling_of(window)
        assert scaling
        number = self.scalings.setdefault(scaling, len(self.scalings))
        exponent = self.slots[window.slot].exponent or 0
        low, high = window.low * 2.0**exponent, window.high * 2.0**exponent
        ends = (_bits(low), _bits(high)) if max(-low, high) <= _MAX_FLOAT else (None, None)
        return number, self.float_windows.setdefault(
            FloatWindow(number, exponent, *ends), len(self.float_windows)
        )

    def fills(self) -> list[Fill]:
        def kind(index: int) -> tuple[int, tuple[int, int]]:
            return self.features[index].slot - self.positions[index], self.readers[index]

        fills = []
        for (offset, readers), group in groupby(self.positions, kind):
            positions = [self.positions[index] for index in group]
            fills.append(Fill(positions[0], positions[0] + offset, len(positions), *readers))
        return fills

    def program(self, runs: Any, kind: str) -> list[str]:
        return statements(
            runs, self.math, lambda index: self._code(index, kind), lambda a, terms: self._sum(a, terms, kind)
        )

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
        packed = self._packable(terms)
        operands, tests = [], []
        for index, weight in terms:
            if isinstance(feature := self.features[index], Equals):
                tests.append((self._test(feature, kind), weight))
            elif self.positions.get(index, -1) // _LANES not in packed:
                operands.append((self._code(index, kind), weight))
        if tests:
            operands.append((f"{ONE} * ({weighted_sum(self.math, '', tests)})", 1))
        if packed:
            self.packs = True
            macro = self.prefix.upper()
            dots = [
                (f"{macro}_DOT({group}, {', '.join(map(str, packed[group]))})", 1) for group in sorted(packed)
            ]
            operands.insert(0, (f"{macro}_SUM({weighted_sum(self.math, '', dots)})", 1))
        return weighted_sum(self.math, start, operands)

    def _packable(self, terms: Sequence[Term]) -> dict[int, list[int]]:
        """The weights of each group of stored codes that is best multiplied as one word."""
        groups: dict[int, list[int]] = {}
        for index, weight in terms:
            if index in self.positions:
                group, lane = divmod(self.positions[index], _LANES)
                groups.setdefault(group, [0] * _LANES)[lane] += weight
        groups = {group: weights for group, weights in groups.items() if weights.count(0) <= _LANES - 2}
        sizes = [abs(weight) for weights in groups.values() for weight in weights if weight]
        # The lanes below the top one hold unwanted products, which must not carry into it.
        fits = sum(sizes) * MAX_CODE < MAX_ACCUMULATOR
        return groups if fits and len(sizes) >= _FEWEST_PACKED_TERMS else {}
