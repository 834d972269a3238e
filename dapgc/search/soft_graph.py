"""A graph while it is being searched for.

Leaves and nodes are both vertices. The classes come first, then the teams, and then the nodes by position.
"""

import math
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.model.arrays import Positions, rows_by_edge
from dapgc.model.graph import Bid, Grading, Graph, Leaf, Node, Successor, Team, instruction_count
from dapgc.model.ops import MAX_ACCUMULATOR
from dapgc.search.kernel.accumulate import FEATURE, NO_STEPS, Steps, accumulators, to_program
from dapgc.search.kernel.rows import Rows

_NO_MARGINS = np.empty(0, np.int32)


class SoftNode(Struct, frozen=True, eq=False):
    """A node. The default search routes softly, by `sharpness * (accumulator - threshold)`."""

    steps: np.ndarray
    threshold: float
    sharpness: float
    below: int
    above: int

    @property
    def cut(self) -> int:
        return min(max(math.ceil(self.threshold), -MAX_ACCUMULATOR), MAX_ACCUMULATOR)

    @property
    def instructions(self) -> int:
        return instruction_count(len(self.steps))


# A bid is a node that leads above to its class, and bids its accumulator less its threshold. Soft routing
# shares a row among the bids by a softmax, so they have one sharpness.
SoftTeam = tuple[SoftNode, ...]


class SoftGraph(Struct, frozen=True, eq=False):
    """Every node and team is reachable and every edge points forward.

    Edge 0 enters the root. Edges 2n + 1 and 2n + 2 leave the node at position n, below and above.
    """

    classes: int
    root: int
    nodes: tuple[SoftNode, ...] = ()
    teams: tuple[SoftTeam, ...] = ()

    @property
    def leaves(self) -> int:
        return self.classes + len(self.teams)

    @property
    def vertices(self) -> int:
        return self.leaves + len(self.nodes)

    @property
    def is_constant(self) -> bool:
        return self.root < self.classes

    @property
    def programs(self) -> list[SoftNode]:
        """The bids, and then the nodes."""
        return [*(bid for team in self.teams for bid in team), *self.nodes]

    @property
    def features(self) -> set[int]:
        return set(self.steps[:, FEATURE].tolist())

    @property
    def steps(self) -> Steps:
        """Those of all the programs, in order."""
        return np.concatenate([NO_STEPS, *(each.steps for each in self.programs)])

    @property
    def programs_by_way(self) -> list[SoftNode]:
        """Each node for both of its edges, and then the bids."""
        return [
            *(node for node in self.nodes for _ in range(2)),
            *(bid for team in self.teams for bid in team),
        ]

    @property
    def edge_targets(self) -> list[int]:
        return [self.root, *(vertex for node in self.nodes for vertex in (node.below, node.above))]


def tidy(classes: int, root: int, nodes: Sequence[SoftNode], teams: Sequence[SoftTeam] = ()) -> SoftGraph:
    """Order acyclic nodes, dropping the vertices that the root cannot reach or that decide nothing."""
    leaves, finished = classes + len(teams), []
    stands_for = {vertex: vertex for vertex in range(leaves)}
    stands_for |= {vertex: team[0].above for vertex, team in enumerate(teams, classes) if len(team) == 1}
    pending = [root]
    while pending:
        vertex = pending[-1]
        if vertex in stands_for:
            pending.pop()
            continue
        node = nodes[vertex - leaves]
        if unfinished := [each for each in (node.below, node.above) if each not in stands_for]:
            pending += unfinished
        elif stands_for[node.below] == stands_for[node.above]:
            stands_for[vertex] = stands_for[node.below]
        else:
            stands_for[vertex] = vertex
            finished.append(vertex)
    kept = [nodes[vertex - leaves] for vertex in reversed(finished)]
    ends = {stands_for[end] for end in (root, *(end for node in kept for end in (node.below, node.above)))}
    used = [vertex for vertex in range(classes, leaves) if vertex in ends]
    moved = {old: new for new, old in enumerate([*range(classes), *used, *reversed(finished)])}
    ordered = (replace(n, below=moved[stands_for[n.below]], above=moved[stands_for[n.above]]) for n in kept)
    return SoftGraph(
        classes, moved[stands_for[root]], tuple(ordered), tuple(teams[v - classes] for v in used)
    )


class Way(NamedTuple):
    """An edge or a bid, with the rows that meet it and their margins. The `winning` go on to `target`."""

    rows: Positions
    margins: NDArray[np.int32]
    winning: Positions
    target: int


def hard_routing(graph: SoftGraph, rows: Rows) -> list[Way]:
    """The edges in order, and then the bids."""
    excesses: dict[int, NDArray[np.int32]] = {}

    def excess(node: SoftNode, here: Positions) -> NDArray[np.int32]:
        return accumulators(rows.codes, node.steps).take(here) - np.int32(node.cut)

    def goes_above(position: int, here: Positions) -> NDArray[np.bool_]:
        excesses[position] = excess(graph.nodes[position], here)
        return excesses[position] >= 0

    targets, ways = graph.edge_targets, []
    for edge, taken in enumerate(
        rows_by_edge([each - graph.leaves for each in targets], len(rows), goes_above)
    ):
        both = excesses.get((edge - 1) // 2, _NO_MARGINS)
        ways.append(
            Way(
                taken,
                ~both.compress(both < 0) if edge % 2 else both.compress(both >= 0),
                taken,
                targets[edge],
            )
        )
    for vertex, team in enumerate(graph.teams, graph.classes):
        here = np.concatenate([way.rows for way in ways if way.target == vertex])
        bids = np.array([excess(bid, here) for bid in team])
        winners, behind = bids.argmax(axis=0), bids.max(axis=0) - bids
        ways += [
            Way(here, behind[place], here[winners == place], bid.above) for place, bid in enumerate(team)
        ]
    return ways


def classes_reached(ways: Sequence[Way], classes: int) -> NDArray[np.int32]:
    predicted = np.empty(len(ways[0].rows), np.int32)
    for way in ways:
        if way.target < classes:
            predicted[way.winning] = way.target
    return predicted


def mean_instructions(graph: SoftGraph, ways: Sequence[Way]) -> float:
    run = sum(
        each.instructions * len(way.rows) for each, way in zip(graph.programs_by_way, ways[1:], strict=True)
    )
    return run / max(len(ways[0].rows), 1)


def predict(graph: SoftGraph, rows: Rows) -> NDArray[np.int32]:
    return classes_reached(hard_routing(graph, rows), graph.classes)


def accuracy(graph: SoftGraph, rows: Rows) -> float:
    return float(np.average(predict(graph, rows) == rows.classes, weights=rows.weights.astype(np.float64)))


def freeze(graph: SoftGraph, rows: Rows | None = None, gradings: Sequence[Grading] = ()) -> Graph:
    """The finished graph. Without `rows` it has no counts, which is enough to take its size.

    `gradings` has one for each way but the first.
    """
    targets = [*graph.edge_targets, *(bid.above for team in graph.teams for bid in team)]
    traffic = [0] * len(targets)
    counts: list[tuple[float, ...]] = [()] * len(targets)
    for index, way in enumerate(() if rows is None else hard_routing(graph, rows)):
        traffic[index] = len(way.winning)
        if rows is not None and way.target < graph.classes:
            weights = np.bincount(rows.classes[way.winning], rows.weights[way.winning], graph.classes)
            counts[index] = tuple(weights.astype(np.float64).round(3).tolist())

    def successor(way: int) -> Successor:
        if (target := targets[way]) < graph.classes:
            return Leaf(target, counts[way])
        return target - graph.leaves if target >= graph.leaves else len(graph.nodes) + target - graph.classes

    def node(way: int, own: SoftNode) -> Node:
        ends, graded = (successor(way), successor(way + 1)), tuple(gradings[way - 1 : way + 1])
        return Node(to_program(own.steps), own.cut, *ends, (traffic[way], traffic[way + 1]), graded)

    def bid(way: int, own: SoftNode) -> Bid:
        leaf = Leaf(own.above, counts[way])
        return Bid(to_program(own.steps), -own.cut, leaf, traffic[way], *gradings[way - 1 : way])

    nodes, ways = tuple(map(node, count(1, 2), graph.nodes)), count(1 + 2 * len(graph.nodes))
    teams = tuple(Team(tuple(bid(next(ways), each) for each in team)) for team in graph.teams)
    return Graph(successor(0), nodes, teams, bool(gradings))
