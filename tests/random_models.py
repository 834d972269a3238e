"""Seeded random models and rows, for property tests."""

from itertools import permutations

import numpy as np
from msgspec.structs import replace

from dapgc.model import Model, Point
from dapgc.model.features import Difference, Equals, Window
from dapgc.model.graph import Bid, Grading, Graph, Leaf, Node, ScoreTerm, Step, Team, accumulator_bounds
from dapgc.model.interpreter import run_program, to_code, to_integer
from dapgc.model.ops import LINEAR_OPS, MAX_ACCUMULATOR, Op
from dapgc.model.schema import EXACT_IN_FLOAT, MISSING, Kind, Schema, Slot
from dapgc.model.validity import check_model


def random_window(rng, slot):
    size = 10 ** int(rng.integers(1, 10))
    low = int(np.float32(rng.integers(-size, size)))
    high = int(np.float32(low + rng.integers(size // 10, size)))
    shift = min(int(rng.integers(0, 9)) + max(0, (high - low).bit_length() - 7), 24)
    multiplier = int(np.clip((int(rng.integers(100, 256)) << shift) // (high - low), 1, 65535))
    return Window(slot, low, high, multiplier, shift, int(rng.integers(0, 256)))


def random_difference(rng, slot, other):
    while True:
        window = random_window(rng, slot)
        if max(-window.low, window.high) <= EXACT_IN_FLOAT:
            return Difference(slot, *window.scaling, other, -100, 100)


def random_inputs(rng, count, differences=False):
    slots, features = [], []
    for index in range(count):
        kind = Kind.NUMBER if index == 0 else rng.choice(list(Kind), p=[0.65, 0.25, 0.1])
        if kind is Kind.NUMBER:
            slots.append(Slot(f"x{index}", kind, exponent=int(rng.choice([0, 0, -8, -30, 90]))))
            features += [random_window(rng, index) for _ in range(rng.integers(1, 3))]
            if rng.random() < 0.2:
                features.append(Equals(index, int(rng.choice([MISSING, -1, 0, 3]))))
        elif kind is Kind.CATEGORY:
            slots.append(Slot(f"x{index}", kind, ("red", "green", "blue")))
            features += [Equals(index, value) for value in (0, 1, 2, MISSING)]
        else:
            slots.append(Slot(f"x{index}", kind))
    numbers = [index for index, slot in enumerate(slots) if slot.kind is Kind.NUMBER]
    for pair in permutations(numbers, 2) if differences else ():
        if slots[pair[0]].exponent == slots[pair[1]].exponent and rng.random() < 0.7:
            features.append(random_difference(rng, *pair))
    return tuple(slots), tuple(features)


def random_rows(rng, slots, features, count):
    """Raw rows that mostly fall inside the windows, with some missing values."""
    rows = rng.integers(-1, 4, (count, len(slots))).astype(np.float64)
    for feature in features:
        if isinstance(feature, Window):
            chosen = rng.random(count) < 0.8
            units = rng.uniform(feature.low - 2, feature.high + 2, chosen.sum())
            unit = slots[feature.slot].unit
            if isinstance(feature, Difference):
                chosen[chosen] = moved = rng.random(len(units)) < 0.3
                units = units[moved] + rows[chosen, feature.other] / unit
            rows[chosen, feature.slot] = units * unit
    rows[rng.random(rows.shape) < 0.05] = np.nan
    return rows.astype(np.float32)


def random_program(rng, features, length):
    while True:
        ops = [Op.ADD, *rng.choice(list(Op), length - 1, p=[0.3, 0.3, 0.1, 0.1, 0.1, 0.1])]
        program = tuple(
            Step(op, int(rng.integers(len(features))), int(rng.integers(1, 8)) if op in LINEAR_OPS else 1)
            for op in ops
        )
        if all(max(-low, high) <= MAX_ACCUMULATOR for low, high in accumulator_bounds(program, features)):
            return program


def random_leaf(rng, classes):
    return Leaf(int(rng.integers(classes)), tuple(float(count) for count in rng.integers(0, 30, classes)))


def random_team(rng, features, codes, classes, length):
    """Its offsets give each bid the same median on rows with these `codes`, so that ties happen too."""
    bids = []
    for label in rng.permutation(classes)[: rng.integers(2, classes + 1)].tolist():
        while True:
            steps = rng.integers([2, len(features), 7], size=(rng.integers(length + 1), 3)).tolist()
            program = tuple(Step(LINEAR_OPS[op], feature, 1 + weight) for op, feature, weight in steps)
            offset = -sorted(run_program(program, row.__getitem__) for row in codes)[2]
            if np.abs(accumulator_bounds(program, features)).max() + abs(offset) <= MAX_ACCUMULATOR:
                break
        leaf = replace(random_leaf(rng, classes), label=label)
        bids.append(Bid(program, offset, leaf, int(rng.integers(30))))
    return Team(tuple(bids))


def with_teams(rng, graph, teams):
    """Each team takes the place of a leaf, and some of several."""
    ends = [end for node in graph.nodes for end in node.successors]
    free = rng.permutation([edge for edge, end in enumerate(ends) if isinstance(end, Leaf)]).tolist()
    teams = teams[: max(1, len(free) - 1)]
    for place, edge in enumerate(free):
        if place < len(teams) or rng.random() < 0.2:
            ends[edge] = len(graph.nodes) + place % len(teams)
    sides = zip(graph.nodes, ends[::2], ends[1::2], strict=True)
    return Graph(0, tuple(replace(node, below=below, above=above) for node, below, above in sides), teams)


def with_gradings(rng, graph, classes):
    """Most terms are mild, so that probabilities vary, and a few are as large as they may be."""

    def grading(labels):
        terms = []
        for label in sorted(labels):
            base, slope = (300, 40) if rng.random() < 0.95 else (32767, 32767)
            terms.append(ScoreTerm(label, *rng.integers([-base, -slope], [base + 1, slope + 1]).tolist()))
        return Grading(int(rng.integers(9)), tuple(terms))

    def some():
        return grading(rng.permutation(classes)[: rng.integers(4)].tolist())

    def graded(bid):
        return replace(bid, grading=grading([bid.leaf.label] * (rng.random() < 0.9)))

    nodes = tuple(replace(node, gradings=(some(), some())) for node in graph.nodes)
    return Graph(0, nodes, tuple(Team(tuple(map(graded, team.bids))) for team in graph.teams), True)


def random_model(seed, nodes=12, inputs=8, classes=4, length=8, differences=False, teams=0, graded=False):
    """A valid model whose thresholds lie where random rows fall on both sides."""
    rng = np.random.default_rng(seed)
    slots, features = random_inputs(rng, inputs, differences)
    codes = [
        [to_code(each, *(to_integer(slots[slot], row[slot]) for slot in each.slots)) for each in features]
        for row in random_rows(rng, slots, features, 5).tolist()
    ]
    built = []
    for index in range(nodes):
        program = random_program(rng, features, int(rng.integers(1, length + 1)))
        threshold = sorted(run_program(program, row.__getitem__) for row in codes)[2]
        onward = index + 1 if index + 1 < nodes else random_leaf(rng, classes)
        jumps = index + 2 < nodes and rng.random() < 0.7
        other = int(rng.integers(index + 2, nodes)) if jumps else random_leaf(rng, classes)
        built.append(Node(program, threshold, *((onward, other) if rng.random() < 0.5 else (other, onward))))
    graph = Graph(0 if nodes else random_leaf(rng, classes), tuple(built))
    if teams:
        made = tuple(random_team(rng, features, codes, classes, length) for _ in range(teams))
        graph = with_teams(rng, graph, made)
    if graded:
        graph = with_gradings(rng, graph, classes)
    schema = Schema(slots, "class", tuple(f"c{index}" for index in range(classes)))
    model = Model(schema, features, (Point(graph),))
    check_model(model)
    return model
