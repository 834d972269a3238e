"""How much each column does for a model, judged from the training counts that it keeps."""

from collections import Counter, defaultdict

from dapgc.model import Model
from dapgc.model.graph import Graph, Leaf, Node, Team
from dapgc.views.bids import net_weights
from dapgc.views.folding import median_at_end

ClassWeights = dict[int, float]

# How much of its range a code tends to cover, relatively. A test jumps from end to end, a number gathers in
# the middle, and one whose median is at an end mostly stays there.
_TEST_SPREAD, _NUMBER_SPREAD, _TAIL_SPREAD = 8, 4, 1


def importance(model: Model) -> dict[int, float]:
    """Each used slot's share of the fall in Gini impurity over the graph, largest first."""
    shares = [column_shares(model, vertex) for vertex in model.graph.vertices]
    gains = [gain * bool(each) for gain, each in zip(_gains(model.graph), shares, strict=True)]
    if not any(gains):
        gains = [float(bool(each)) for each in shares]
    totals, whole = dict.fromkeys(model.used_slots, 0.0), sum(gains)
    for each, gain in zip(shares, gains, strict=True):
        for slot, share in each.items():
            totals[slot] += share * gain / whole
    return dict(sorted(totals.items(), key=lambda pair: -pair[1]))


def channel_importance(model: Model) -> dict[int, float]:
    """By a stream's own slots, largest first. A measure of two channels counts half for each."""
    assert model.stream
    totals: dict[int, float] = defaultdict(float)
    for slot, share in importance(model).items():
        channels = model.stream.measures[slot].channels
        for channel in channels:
            totals[model.stream.channels[channel].slot] += share / len(channels)
    return dict(sorted(totals.items(), key=lambda pair: -pair[1]))


def column_shares(model: Model, vertex: Node | Team) -> dict[int, float]:
    """A vertex shared among its slots, by how far each tends to move its accumulator or part its bids."""
    weights: Counter[int] = Counter()
    if isinstance(vertex, Team):
        weights = _weight_spreads(vertex)
    else:
        for step in vertex.program:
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


def _weight_spreads(team: Team) -> Counter[int]:
    """In proportion to the mean distance of each feature's weights from their mean, going by traffic.

    A weight that all bids share decides nothing, and is left out.
    """
    by_feature = defaultdict(list)
    for bid in team.bids:
        for index, weight in net_weights(bid.program).items():
            by_feature[index].append((weight, bid.traffic + 1))
    everyone = sum(team.traffic) + len(team.bids)
    spreads: Counter[int] = Counter()
    for index, pairs in by_feature.items():
        pairs.append((0, everyone - sum(rows for _, rows in pairs)))
        total = sum(weight * rows for weight, rows in pairs)
        spreads[index] = sum(abs(weight * everyone - total) * rows for weight, rows in pairs)
    return +spreads


def _gains(graph: Graph) -> list[float]:
    """Only leaves keep class counts, so an edge into a shared node gets its traffic's share of that mix."""
    vertices = graph.vertices
    mixes: dict[int, ClassWeights] = {}
    gains = [0.0] * len(vertices)
    for index, vertex in reversed(list(enumerate(vertices))):
        sides = []
        for successor, rows in zip(vertex.successors, vertex.traffic, strict=True):
            if isinstance(successor, Leaf):
                sides.append({label: weight for label, weight in enumerate(successor.counts) if weight})
            else:
                share = rows / max(sum(vertices[successor].traffic), 1)
                sides.append({label: weight * share for label, weight in mixes[successor].items()})
        mixes[index] = defaultdict(float)
        for side in sides:
            for label, weight in side.items():
                mixes[index][label] += weight
        gains[index] = max(0.0, _impurity(mixes[index]) - sum(map(_impurity, sides)))
    return gains


def _impurity(mix: ClassWeights) -> float:
    total = sum(mix.values())
    return total - sum(weight * weight for weight in mix.values()) / total if total else 0.0
