"""A program in the compact table: tokens and dense weights. docs/format.md gives the layout."""

from collections.abc import Sequence
from typing import NamedTuple

from dapgc.lowering.input_table import InputTable
from dapgc.lowering.step_runs import Runs, WeightedFeature
from dapgc.model.ops import Op

# In the order of their tokens.
TOKEN_OPS = (Op.MUL, Op.MIN, Op.MAX, Op.GREATER)
_LEAST_DENSE, _MOST_DENSE = -8, 7


class ProgramBytes(NamedTuple):
    tokens: bytes
    dense: bytes


def in_digits(number: int, first_bits: int) -> tuple[int, bytes]:
    """A number of any size, high digit first. The low bit of a digit says that a byte follows."""
    first, rest = number << 1, b""
    while first >> first_bits:
        first, rest = first >> 8 << 1 | 1, bytes([first & 255]) + rest
    return first, rest


def node_program(runs: Runs, inputs: InputTable, gap_bits: int) -> ProgramBytes:
    """A token for each step. The last run has half a byte for each position instead, if that is shorter."""
    positions = inputs.positions
    half = (len(positions) + 1) // 2
    tokens = b""
    for terms, then in runs:
        # A term takes a token at least, so a long sum needs no counting.
        run = None if len(terms) >= half else sum_tokens(terms, positions, gap_bits)
        if not then and not inputs.direct and (run is None or len(run) >= half):
            excess, dense = dense_sum(terms, positions, gap_bits)
            if not excess:
                return ProgramBytes(tokens, dense)
        tokens += sum_tokens(terms, positions, gap_bits) if run is None else run
        if then:
            first, rest = in_digits(positions[then.feature], 8)
            tokens += bytes([TOKEN_OPS.index(then.op), first]) + rest
    return ProgramBytes(tokens, b"")


def sum_tokens(terms: Sequence[WeightedFeature], positions: dict[int, int], gap_bits: int) -> bytes:
    gaps = 1 << gap_bits
    tokens, here = [], 0
    for position, weight in sorted([(positions[feature], weight) for feature, weight in terms]):
        gap, here = position - here, position
        while gap >= gaps:
            skip = min(gap >> gap_bits, gaps - len(TOKEN_OPS))
            tokens.append(len(TOKEN_OPS) - 1 + skip)
            gap -= skip << gap_bits
        tokens.append((weight << gap_bits | gap) & 255)
    return bytes(tokens)


def dense_sum(terms: Sequence[WeightedFeature], positions: dict[int, int], gap_bits: int) -> ProgramBytes:
    """Half a byte for each position, and tokens for what a half cannot hold.

    A feature's terms have one sign, so no part of the sum goes past the bounds of the whole.
    """
    half = (len(positions) + 1) // 2
    weights = [0] * (2 * half)
    excess = []
    for feature, weight in terms:
        position = positions[feature]
        total = weights[position] + weight
        if not _LEAST_DENSE <= total <= _MOST_DENSE:
            held = _MOST_DENSE if total > 0 else _LEAST_DENSE
            excess.append((feature, total - held))
            total = held
        weights[position] = total
    dense = bytes([a & 15 | (b & 15) << 4 for a, b in zip(weights[:half], weights[half:], strict=True)])
    return ProgramBytes(sum_tokens(excess, positions, gap_bits) if excess else b"", dense)
