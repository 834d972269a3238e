"""How much each column does for a model, judged from the training counts that it keeps."""

from collections import defaultdict

from dapgc.model import Model
from dapgc.model.graph import Graph, Leaf, Node
from dapgc.views.folding import median_at_end

ClassWeights = dict[int, float]

# How much of its range a code tends to cover, relatively. A test jumps from end to end, a number gathers in
# the middle, and one whose median is at an end mostly stays there.
_TEST_SPREAD, _NUMBER_SPREAD, _TAIL_SPREAD = 8, 4, 1


def importance(model: Model) -> dict[int, float]:
    """Each used slot's share of the fall in Gini impurity over the graph, largest first."""
    gains = _gains(model.graph)
    if not any(gains):
        gains = [1.0] * len(gains)
    totals = dict.fromkeys(model.used_slots, 0.0)
    for node, gain in zip(model.graph.nodes, gains, strict=True):
        for slot, share in column_shares(model, node).items():
            totals[slot] += share * gain / sum(gains)
    return dict(sorted(totals.items(), key=lambda pair: -pair[1]))


def column_shares(model: Model, node: Node) -> dict[int, float]:
    """A node shared among its slots, by how far each tends to move its accumulator."""
    weights: dict[int, int] = defaultdict(int)
    for step in node.program:
        weights[step.feature] += step.weight
    reach: dict[tuple[int, ...], int] = defaultdict(int)
    # Of a column's equality tests only one is on at a time.
    widest_test: dict[tuple[int, ...], int] = defaultdict(int)
    for index, weight in weights.items():
        feature = model.features[index]
        swing = weight * max(feature.bounds[1], 1)
        if scaling := feature.scaling:
            reach[feature.slots] += swing * (_TAIL_SPREAD if median_at_end(scaling) else _NUMBER_SPREAD)
        else:
            widest_test[feature.slots] = max(widest_test[feature.slots], swing * _TEST_SPREAD)
    for slots, swing in widest_test.items():
        reach[slots] += swing
    total = sum(reach.values())
    shares: dict[int, float] = defaultdict(float)
    for slots, swing in reach.items():
        for slot in slots:
            shares[slot] += swing / total / len(slots)
    return shares


def _gains(graph: Graph) -> list[float]:
    """Only leaves keep class counts, so an edge into a shared node gets its traffic's share of that mix."""
    mixes: dict[int, ClassWeights] = {}
    gains = [0.0] * len(graph.nodes)
    for index, node in reversed(list(enumerate(graph.nodes))):
        sides = []
        for successor, rows in zip(node.successors, node.traffic, strict=True):
            if isinstance(successor, Leaf):
                sides.append({label: weight for label, weight in enumerate(successor.counts) if weight})
            else:
                share = rows / max(sum(graph.nodes[successor].traffic), 1)
                sides.append({label: weight * share for label, weight in mixes[successor].items()})
        below, above = sides
        mixes[index] = {label: below.get(label, 0) + above.get(label, 0) for label in below | above}
        gains[index] = max(0.0, _impurity(mixes[index]) - _impurity(below) - _impurity(above))
    return gains


def _impurity(mix: ClassWeights) -> float:
    total = sum(mix.values())
    return total - sum(weight * weight for weight in mix.values()) / total if total else 0.0
