"""The compact table that the size form interprets, and whose length is a model's size.

docs/format.md gives the layout. Every field is as narrow as this one model allows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dapgc.lowering.input_table import InputTable, bits_to_hold, buffered_inputs, direct_inputs, whole_bytes
from dapgc.lowering.passes import Exit, KeptNode, KeptTeam, simplify
from dapgc.lowering.program_bytes import ProgramBytes, in_digits, node_program
from dapgc.lowering.team_table import TeamTable, team_table
from dapgc.model.features import Feature
from dapgc.model.graph import Graph

# Past this many features, filling a buffer takes longer than scaling on each read, unless bids share them.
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


@dataclass(frozen=True)
class CompactTable:
    """The table is `inputs.data`, `nodes` and `teams.bids`. The rest tells an interpreter how to read it.

    `dense_bytes` is 0 if no node has dense weights.
    """

    inputs: InputTable
    nodes: list[bytes]
    header: HeaderWidths
    threshold_bias: int
    threshold_shift: int
    gap_bits: int
    labels: int
    dense_bytes: int
    teams: TeamTable

    @property
    def size(self) -> int:
        return len(self.inputs.data) + sum(map(len, self.nodes)) + sum(self.teams.sizes)


def size_in_bytes(graph: Graph, features: Sequence[Feature]) -> int:
    """The constant data of the size form: programs, thresholds, edges, bids and input scaling."""
    kept = simplify(graph, features)
    return 0 if isinstance(kept, Exit) else lay_out(kept.nodes, features, kept.teams).size


def lay_out(
    decisions: Sequence[KeptNode],
    features: Sequence[Feature],
    bidding: Sequence[KeptTeam] = (),
    inputs: InputTable | None = None,
) -> CompactTable:
    """The smallest table. `inputs` is given where other code makes the codes, and so has placed them."""
    runs = [run for node in decisions for run in node.runs]
    runs += [run for team in bidding for bid in team.bids for run in bid.runs]
    terms = set().union(*(run.terms for run in runs))
    used = list({feature for feature, _ in terms} | {run.then.feature for run in runs if run.then})
    gap_bits = 8 - bits_to_hold([-2, *(weight for _, weight in terms)])
    if inputs:
        return min(_layouts(decisions, bidding, inputs, gap_bits), key=lambda layout: layout.size)
    direct = direct_inputs(used, features)
    layouts = []
    if not direct or (used and (bidding or len(used) <= _MAX_SHARED_BUFFER)):
        layouts += _layouts(decisions, bidding, buffered_inputs(used, features), gap_bits)
    # Direct positions take a token for each term, and often lose by that alone.
    least = len(decisions) + sum(len(run.terms) for run in runs)
    if direct and all(layout.size > least for layout in layouts):
        layouts += _layouts(decisions, bidding, direct, gap_bits)
    return min(layouts, key=lambda layout: layout.size)


def _layouts(
    kept_nodes: Sequence[KeptNode], kept_teams: Sequence[KeptTeam], inputs: InputTable, gap_bits: int
) -> list[CompactTable]:
    """One with the shortest header, and one whose header has a byte more for its edges if that could pay."""
    teams = team_table(kept_teams, inputs, gap_bits)
    if not kept_nodes:
        return [CompactTable(inputs, [], HeaderWidths(0, 0, 0, 0), 0, 0, gap_bits, 0, 0, teams)]
    bodies = [node_program(node.runs, inputs, gap_bits) for node in kept_nodes]
    dense_bytes = max(len(body.dense) for body in bodies)

    shift = min(
        ((node.threshold & -node.threshold).bit_length() - 1 for node in kept_nodes if node.threshold),
        default=0,
    )
    thresholds = [node.threshold >> shift for node in kept_nodes]
    threshold_bits = bits_to_hold(thresholds)
    bias = 1 << threshold_bits - 1 if min(thresholds) < 0 else 0
    dense_bits = len({len(body.dense) for body in bodies}) - 1
    length_bits = bits_to_hold([len(body.tokens) for body in bodies])
    labels = max((1 + t.label for node in kept_nodes for t in node.targets if isinstance(t, Exit)), default=0)

    fixed = dense_bits + length_bits + threshold_bits
    shortest = whole_bytes(fixed + 2)
    program_bytes = sum(len(tokens) + len(dense) for tokens, dense in bodies)
    layouts = []
    for width in (shortest,) if shortest >= 4 else (shortest, shortest + 1):
        header = HeaderWidths((8 * width - fixed) // 2, dense_bits, length_bits, threshold_bits)
        words = [
            threshold + bias << 8 * width - threshold_bits
            | (len(body.tokens) << dense_bits | dense_bits & bool(body.dense)) << 2 * header.edge
            for threshold, body in zip(thresholds, bodies, strict=True)
        ]
        nodes = _link(kept_nodes, bodies, words, header, labels, teams.sizes)
        layouts.append(CompactTable(inputs, nodes, header, bias, shift, gap_bits, labels, dense_bytes, teams))
        if sum(map(len, nodes)) <= program_bytes + (width + 1) * len(nodes):
            break
    return layouts


def _link(
    kept_nodes: Sequence[KeptNode],
    bodies: list[ProgramBytes],
    words: list[int],
    header: HeaderWidths,
    labels: int,
    team_sizes: list[int],
) -> list[bytes]:
    """The bytes of each node. Going backwards, every jump is known by the time that it is written."""
    nodes = [b""] * len(kept_nodes)
    from_end = [0] * (len(kept_nodes) + len(team_sizes) + 1)
    for index, size in reversed(list(enumerate(team_sizes, len(kept_nodes)))):
        from_end[index] = from_end[index + 1] + size
    width = header.bytes
    for index in reversed(range(len(kept_nodes))):
        word, tail = words[index], b""
        for side, target in enumerate(kept_nodes[index].targets):
            if isinstance(target, Exit):
                edge = 1 + target.label
            else:
                jump = from_end[index + 1] - from_end[target]
                edge = labels + jump if jump else 0
            first, rest = in_digits(edge, header.edge)
            word |= first << side * header.edge
            tail += rest
        nodes[index] = word.to_bytes(width, "little") + bodies[index].tokens + bodies[index].dense + tail
        from_end[index] = from_end[index + 1] + len(nodes[index])
    return nodes
