"""The part of the compact table that holds the teams. docs/format.md gives the layout."""

from collections.abc import Sequence
from typing import NamedTuple

from dapgc.lowering.input_table import InputTable, bits_to_hold, whole_bytes
from dapgc.lowering.passes import KeptTeam
from dapgc.lowering.program_bytes import ProgramBytes, dense_sum, sum_tokens


class BidWidths(NamedTuple):
    """The widths in bits of a bid header's fields, from the bottom up."""

    last: int = 0
    label: int = 0
    dense: int = 0
    length: int = 0
    offset: int = 0

    @property
    def bytes(self) -> int:
        return max(1, whole_bytes(sum(self)))


class TeamTable(NamedTuple):
    """`bids` has the bytes of each bid of each team. `dense_bytes` is 0 if none has dense weights."""

    bids: list[list[bytes]]
    header: BidWidths = BidWidths()
    lowest_offset: int = 0
    dense_bytes: int = 0

    @property
    def sizes(self) -> list[int]:
        return [sum(map(len, team)) for team in self.bids]


def team_table(teams: Sequence[KeptTeam], inputs: InputTable, gap_bits: int) -> TeamTable:
    if not teams:
        return TeamTable([])
    positions = inputs.positions
    sums = [bid.runs[0].terms if bid.runs else () for team in teams for bid in team.bids]
    if inputs.direct:
        return _with_headers(teams, [ProgramBytes(sum_tokens(s, positions, gap_bits), b"") for s in sums])

    dense = [dense_sum(terms, positions, gap_bits) for terms in sums]
    shortest = dense.copy()
    for index, terms in enumerate(sums):
        length = len(dense[index].tokens) + len(dense[index].dense)
        if len(terms) < length and len(tokens := sum_tokens(terms, positions, gap_bits)) < length:
            shortest[index] = ProgramBytes(tokens, b"")
    # Where all bids are dense, their headers may be a byte shorter.
    choices = [dense] if shortest == dense else [dense, shortest]
    return min((_with_headers(teams, programs) for programs in choices), key=lambda table: sum(table.sizes))


def _with_headers(teams: Sequence[KeptTeam], programs: list[ProgramBytes]) -> TeamTable:
    bids = [bid for team in teams for bid in team.bids]
    lowest = min(bid.offset for bid in bids)
    in_order = all(bid.label == index for team in teams for index, bid in enumerate(team.bids))
    dense_lengths = {len(program.dense) for program in programs}
    header = BidWidths(
        last=int(len(teams) > 1),
        label=0 if in_order else bits_to_hold([bid.label for bid in bids]),
        dense=len(dense_lengths) - 1,
        length=bits_to_hold([len(program.tokens) for program in programs]),
        offset=bits_to_hold([bid.offset - lowest for bid in bids]),
    )
    width, remaining = header.bytes, iter(programs)
    rows = []
    for team in teams:
        row = []
        for bid, (tokens, dense) in zip(team.bids, remaining, strict=False):
            word = (bid.offset - lowest << header.length | len(tokens)) << header.dense
            word = (word | header.dense & bool(dense)) << header.label | (0 if in_order else bid.label)
            word = word << header.last | header.last & (bid is team.bids[-1])
            row.append(word.to_bytes(width, "little") + tokens + dense)
        rows.append(row)
    return TeamTable(rows, header, lowest, max(dense_lengths))
