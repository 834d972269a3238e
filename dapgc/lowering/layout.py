"""The compact table that the size form interprets, and whose length is a model's size.

docs/format.md gives the layout. Every field is as narrow as this one model allows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dapgc.lowering.input_table import InputTable, bits_to_hold, buffered_inputs, direct_inputs, whole_bytes
from dapgc.lowering.passes import Exit, KeptNode, simplify
from dapgc.lowering.step_runs import Runs, features_read
from dapgc.model.features import Feature
from dapgc.model.graph import Graph
from dapgc.model.ops import Op

# In the order of their tokens.
TOKEN_OPS = (Op.MUL, Op.MIN, Op.MAX, Op.GREATER)
_MAX_DENSE_WEIGHT = 7
# Past this many features, filling a buffer takes longer than scaling on each read.
_MAX_SHARED_BUFFER = 48


class HeaderWidths(NamedTuple):
    """The widths in bits of a node header's fields: two edges, dense and length from the bottom up, and the
    threshold at the top."""

    edge: int
    dense: int
    length: int
    threshold: int

    @property
    def bytes(self) -> int:
        return whole_bytes(sum(self) + self.edge)


class _Body(NamedTuple):
    tokens: bytes
    dense: bytes


@dataclass(frozen=True)
class CompactTable:
    """The table is `inputs.data` followed by `nodes`. The rest tells an interpreter how to read it."""

    inputs: InputTable
    nodes: list[bytes]
    header: HeaderWidths
    threshold_bias: int
    threshold_shift: int
    gap_bits: int
    labels: int
    dense_bytes: int

    @property
    def size(self) -> int:
        return len(self.inputs.data) + sum(map(len, self.nodes))


def size_in_bytes(graph: Graph, features: Sequence[Feature]) -> int:
    """The constant data of the size form: programs, thresholds, edges and input scaling."""
    decisions = simplify(graph, features)
    return 0 if isinstance(decisions, Exit) else lay_out(decisions.nodes, features).size


def lay_out(decisions: Sequence[KeptNode], features: Sequence[Feature]) -> CompactTable:
    used = list({feature for decision in decisions for feature in features_read(decision.runs)})
    direct = direct_inputs(used, features)
    choices = [direct] if direct else []
    if not direct or len(used) <= _MAX_SHARED_BUFFER:
        choices.insert(0, buffered_inputs(used, features))
    return min((layout for inputs in choices for layout in _layouts(decisions, inputs)), key=lambda x: x.size)


def _layouts(decisions: Sequence[KeptNode], inputs: InputTable) -> list[CompactTable]:
    """One with the shortest header, and one whose header has a byte more for its edges."""
    weights = {weight for decision in decisions for run in decision.runs for _, weight in run.terms}
    gap_bits = 8 - bits_to_hold([-2, *weights])
    bodies = [_body(decision.runs, inputs, gap_bits) for decision in decisions]
    dense_bytes = max(len(body.dense) for body in bodies)

    shift = min(((d.threshold & -d.threshold).bit_length() - 1 for d in decisions if d.threshold), default=0)
    thresholds = [decision.threshold >> shift for decision in decisions]
    threshold_bits = bits_to_hold(thresholds)
    bias = 1 << threshold_bits - 1 if min(thresholds) < 0 else 0
    dense_bits = len({len(body.dense) for body in bodies}) - 1
    length_bits = bits_to_hold([len(body.tokens) for body in bodies])
    labels = 1 + max(t.label for decision in decisions for t in decision.targets if isinstance(t, Exit))

    fixed = dense_bits + length_bits + threshold_bits
    shortest = whole_bytes(fixed + 2)
    layouts = []
    for width in (shortest,) if shortest >= 4 else (shortest, shortest + 1):
        header = HeaderWidths((8 * width - fixed) // 2, dense_bits, length_bits, threshold_bits)
        words = [
            threshold + bias << 8 * width - threshold_bits
            | (len(body.tokens) << dense_bits | dense_bits & bool(body.dense)) << 2 * header.edge
            for threshold, body in zip(thresholds, bodies, strict=True)
        ]
        nodes = _link(decisions, bodies, words, header, labels)
        layouts.append(CompactTable(inputs, nodes, header, bias, shift, gap_bits, labels, dense_bytes))
    return layouts


def _link(
    decisions: Sequence[KeptNode], bodies: list[_Body], words: list[int], header: HeaderWidths, labels: int
) -> list[bytes]:
    """The bytes of each node. Going backwards, every jump is known by the time that it is written."""
    nodes = [b""] * len(decisions)
    from_end = [0] * (len(decisions) + 1)
    width = header.bytes
    for index in reversed(range(len(decisions))):
        word, tail = words[index], b""
        for side, target in enumerate(decisions[index].targets):
            if isinstance(target, Exit):
                edge = 1 + target.label
            else:
                jump = from_end[index + 1] - from_end[target]
                edge = labels + jump if jump else 0
            first, rest = _digits(edge, header.edge)
            word |= first << side * header.edge
            tail += rest
        nodes[index] = word.to_bytes(width, "little") + bodies[index].tokens + bodies[index].dense + tail
        from_end[index] = from_end[index + 1] + len(nodes[index])
    return nodes


def _digits(number: int, first_bits: int) -> tuple[int, bytes]:
    """A number of any size, high digit first. The low bit of a digit says that a byte follows."""
    first, rest = number << 1, b""
    while first >> first_bits:
        first, rest = first >> 8 << 1 | 1, bytes([first & 255]) + rest
    return first, rest


def _body(runs: Runs, inputs: InputTable, gap_bits: int) -> _Body:
    """A token for each step. The last run has half a byte for each position instead, if that is shorter."""
    positions = inputs.positions
    gaps = 1 << gap_bits
    longest_skip = gaps - len(TOKEN_OPS)
    tokens = bytearray()
    for terms, then in runs:
        start, here = len(tokens), 0
        for position, weight in sorted([(positions[feature], weight) for feature, weight in terms]):
            gap, here = position - here, position
            while gap >= gaps:
                skip = min(gap >> gap_bits, longest_skip)
                tokens.append(len(TOKEN_OPS) - 1 + skip)
                gap -= skip << gap_bits
            tokens.append((weight << gap_bits | gap) & 255)
        if then:
            first, rest = _digits(positions[then.feature], 8)
            tokens += bytes([TOKEN_OPS.index(then.op), first]) + rest
        elif not inputs.direct and (half := (len(positions) + 1) // 2) <= len(tokens) - start:
            weights = [0] * (2 * half)
            for feature, weight in terms:
                weights[positions[feature]] += weight
            if min(weights) >= ~_MAX_DENSE_WEIGHT and max(weights) <= _MAX_DENSE_WEIGHT:
                pairs = zip(weights[:half], weights[half:], strict=True)
                return _Body(bytes(tokens[:start]), bytes([a & 15 | (b & 15) << 4 for a, b in pairs]))
    return _Body(bytes(tokens), b"")
