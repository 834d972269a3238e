"""Rows, soft graphs and problems for testing the parts of the search, and soft routing done slowly."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from dapgc.model.features import Window
from dapgc.search.control import Control
from dapgc.search.kernel.accumulate import ADD, pad, weighted_sum
from dapgc.search.kernel.rows import Rows, RowsByClass
from dapgc.search.problem import Problem
from dapgc.search.scales import Scales
from dapgc.search.soft_graph import SoftNode, tidy
from dapgc.search.teacher.choice import train_teachers
from dapgc.search.tuning import DEFAULT_TUNING


def share_teachers(monkeypatch):
    """For searches of one table, which would train the same teacher from the same draws."""
    trained = {}

    def train_once(problem, split, rng):
        if (draws := str(rng.bit_generator.state)) not in trained:
            trained[draws] = train_teachers(problem, split, rng)
        return trained[draws]

    monkeypatch.setattr("dapgc.search.budgets.train_teachers", train_once)


def rows_of(by_row, classes, weights=1):
    weights = np.full(len(classes), weights, np.float32)
    return Rows(pad(by_row.astype(np.uint8).T), classes.astype(np.int32), weights)


def by_class(rows, doubts=0):
    return RowsByClass.of([rows.by_row], rows.classes, rows.weights, np.full(len(rows), doubts, np.float32))


def problem_of(rows, classes, features=None, **tuning):
    """Unless `features` are given, each is a column of its own that takes every code."""
    features = features or [Window(slot, 0, 255, 1, 0, 0) for slot in range(len(rows.codes))]
    scales = Scales.of(features, rows)
    return Problem(scales, classes, len, None, None, Control(), replace(DEFAULT_TUNING, **tuning))


def random_graph(rng, width, classes, nodes, teams):
    """Each node leads to the next one, and to any later vertex. Its gate is soft for most random rows."""

    def node(below, above, sharpness):
        features = rng.permutation(width)[: rng.integers(1, 5)]
        weights = rng.choice([-3, -2, -1, 1, 2, 3], len(features))
        return SoftNode(weighted_sum(features, weights), weights.sum() * 128 - 0.5, sharpness, below, above)

    bidders = [rng.permutation(classes)[: rng.integers(2, classes + 1)].tolist() for _ in range(teams)]
    made, leaves = [], classes + teams
    for vertex in range(leaves, leaves + nodes):
        onward = vertex + 1 if vertex + 1 < leaves + nodes else leaves - 1
        later = [each for each in (*range(leaves), *range(vertex + 1, leaves + nodes)) if each != onward]
        made.append(node(*rng.permutation([onward, rng.choice(later)]).tolist(), rng.uniform(0.003, 0.02)))
    bids = [tuple(node(label, label, 0.005) for label in labels) for labels in bidders]
    return tidy(classes, leaves if nodes else leaves - 1, made, bids)


def with_node(graph, position, **changes):
    nodes = list(graph.nodes)
    nodes[position] = structs.replace(nodes[position], **changes)
    return structs.replace(graph, nodes=tuple(nodes))


def logits(node, rows):
    ops, features, weights = node.steps.T
    sums = np.where(ops == ADD, weights, -weights) @ rows.codes[features, : len(rows)].astype(float)
    return (sums - node.threshold) * node.sharpness


def slow_values(graph, rows):
    """By vertex and row, the probability of reaching the row's class from there."""
    values = [(rows.classes == label) * 1.0 for label in range(graph.classes)]
    for team in graph.teams:
        odds = np.exp([logits(bid, rows) for bid in team])
        values.append((odds * [values[bid.above] for bid in team]).sum(axis=0) / odds.sum(axis=0))
    values += [None] * len(graph.nodes)
    for vertex, node in reversed(list(enumerate(graph.nodes, graph.leaves))):
        gate = (1 + np.tanh(logits(node, rows) / 2)) / 2
        values[vertex] = gate * values[node.above] + (1 - gate) * values[node.below]
    return np.array(values)


def slow_losses(graph, rows, convexity):
    def lost(success):
        return 1 - np.log1p(convexity * success) / np.log1p(convexity)

    success = slow_values(graph, rows)[graph.root]
    return rows.weights * lost(success) + rows.doubts * lost(1 - success)
