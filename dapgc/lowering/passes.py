"""Simplifying a graph without changing the class of any row.

The result depends on programs, thresholds and labels alone. Counts and traffic are only carried along, so a
graph has the same size before and after they are filled in.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dapgc.lowering.step_runs import Runs, regroup
from dapgc.model.features import Feature
from dapgc.model.graph import Graph, Leaf, Successor


class Exit(NamedTuple):
    """An edge into a class, and the original (node, side) edges whose counts it pools."""

    label: int
    edges: frozenset[tuple[int, int]]


Destination = int | Exit


@dataclass
class KeptNode:
    """A node that is kept, and the original nodes that it stands for, the earliest last."""

    runs: Runs
    threshold: int
    targets: tuple[Destination, Destination]
    sources: list[int]


class KeptBid(NamedTuple):
    """A bid has no run or one, of terms alone."""

    runs: Runs
    offset: int
    label: int


class KeptTeam(NamedTuple):
    """A team that some edge still leads to, which was vertex `source`."""

    bids: tuple[KeptBid, ...]
    source: int


class Simplified(NamedTuple):
    """Root first and with edges pointing forward. Teams are numbered on from the nodes."""

    nodes: list[KeptNode]
    teams: list[KeptTeam]


def simplify(graph: Graph, features: Sequence[Feature]) -> Simplified | Exit:
    """The nodes and teams that matter, or the one class of every row."""
    if isinstance(graph.root, Leaf):
        return Exit(graph.root.label, frozenset())
    tops = {feature: features[feature].bounds[1] for feature in graph.used_features}
    kept: list[KeptNode] = []
    known: dict[object, int] = {}
    # Until the nodes are in order, a team goes by its vertex, which is past any place in `kept`.
    replacement: dict[int, Destination] = {
        index: index for index in range(len(graph.nodes), len(graph.vertices))
    }

    def target(index: int, side: int, successor: Successor) -> Destination:
        if isinstance(successor, Leaf):
            return Exit(successor.label, frozenset([(index, side)]))
        return replacement[successor]

    for index in reversed(range(len(graph.nodes))):
        node = graph.nodes[index]
        runs, (low, high) = regroup(node.program, tops)
        below = _skip_settled(target(index, 0, node.below), runs, low, node.threshold - 1, kept)
        above = _skip_settled(target(index, 1, node.above), runs, node.threshold, high, kept)
        if high < node.threshold:
            replacement[index] = below
        elif low >= node.threshold:
            replacement[index] = above
        elif _identity(below) == _identity(above):
            replacement[index] = _pool(below, above)
        else:
            key = runs, node.threshold, _identity(below), _identity(above)
            replacement[index] = place = known.setdefault(key, len(kept))
            if place == len(kept):
                kept.append(KeptNode(runs, node.threshold, (below, above), [index]))
            else:
                twin = kept[place]
                twin.targets = _pool(twin.targets[0], below), _pool(twin.targets[1], above)
                twin.sources.append(index)
    root = replacement[0]
    if isinstance(root, Exit):
        return root
    nodes, sources = _in_order(kept, root)

    def kept_team(source: int) -> KeptTeam:
        bids = graph.teams[source - len(graph.nodes)].bids
        return KeptTeam(
            tuple(KeptBid(regroup(b.program, tops)[0], b.offset, b.leaf.label) for b in bids), source
        )

    return Simplified(nodes, list(map(kept_team, sources)))


def _identity(target: Destination) -> int:
    return ~target.label if isinstance(target, Exit) else target


def _pool(first: Destination, second: Destination) -> Destination:
    if isinstance(first, Exit) and isinstance(second, Exit):
        return Exit(first.label, first.edges | second.edges)
    return first


def _skip_settled(target: Destination, runs: Runs, low: int, high: int, kept: list[KeptNode]) -> Destination:
    """Follow an edge past nodes that repeat `runs`, whose result is known to lie from `low` to `high`."""
    while isinstance(target, int) and target < len(kept) and (node := kept[target]).runs == runs:
        if low < node.threshold <= high:
            break
        target = node.targets[low >= node.threshold]
    return target


def _in_order(kept: list[KeptNode], root: int) -> tuple[list[KeptNode], list[int]]:
    """The reachable nodes and teams. A node follows a parent where it can, since that edge costs nothing."""
    parents = {root: 0}
    for place in reversed(range(len(kept))):
        if place in parents:
            for child in kept[place].targets:
                if isinstance(child, int):
                    parents[child] = parents.get(child, 0) + 1
    nodes: list[int] = []
    teams: list[int] = []
    ready = [root]
    while ready:
        place = ready.pop()
        if place >= len(kept):
            teams.append(place)
            continue
        nodes.append(place)
        for child in reversed(kept[place].targets):
            if isinstance(child, int):
                parents[child] -= 1
                if not parents[child]:
                    ready.append(child)
    order = {place: index for index, place in enumerate(nodes + teams)}
    for place in nodes:
        below, above = (order[t] if isinstance(t, int) else t for t in kept[place].targets)
        kept[place].targets = below, above
    return [kept[place] for place in nodes], teams
