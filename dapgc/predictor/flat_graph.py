"""A graph as tables of integers, for the compiled loops."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from dapgc.lowering import probabilities
from dapgc.model import Model
from dapgc.model.features import Feature
from dapgc.model.graph import Graph, Leaf, Node, Program, Successor
from dapgc.model.ops import MAX_ACCUMULATOR
from dapgc.model.schema import Kind, Schema
from dapgc.predictor.compiled import ABOVE, BEHIND, BELOW, BLOCK, KINDS, OPS, find_ends, find_probabilities

_Table = NDArray[np.int32]
_Rows = list[tuple[int, ...]]


class FlatGraph:
    """At each vertex the highest bid above a floor wins. A node is one bid, against its threshold less 1.

    | table | a row holds |
    |---|---|
    | loads | which input of a feature, its slot, the bits of its scale, and its categories or -1 |
    | features | a range of loads, the kind, and its fields |
    | steps | the operator, the feature and the weight |
    | bids | a range of steps, the offset, and where it leads |
    | vertices | a range of bids, the floor, where a row goes if none beats that, and a range of terms |
    | terms | the bid's place in its vertex, the side, the shift, the class, the base and the slope |

    The ends of a walk are numbered on from the vertices.
    """

    def __init__(self, graph: Graph, model: Model) -> None:
        self._graph, self._class_count = graph, len(model.schema.labels)
        features = [model.features[index] for index in graph.used_features]
        self._encoding = _feature_tables(features, model.schema)
        *self._to_classes, self._terms = _graph_tables(graph, (leaf.label for leaf in graph.leaves()))
        self._inputs_shape = max((len(feature.slots) for feature in features), default=0), BLOCK
        self._codes_shape = len(features), BLOCK
        self._most_bids = max((len(team.bids) for team in graph.teams), default=1)

    def classes(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        return self._ends(rows, self._to_classes)

    def probabilities(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        if not self._graph.graded:
            return self._leaf_probabilities.take(self._ends(rows, self._to_leaves), axis=0)
        shares = np.empty((len(rows), self._class_count))
        amounts = np.empty((self._most_bids, BLOCK), np.int16)
        scores = np.empty((self._class_count, BLOCK), np.int32)
        find_probabilities(*self._arguments(rows, self._to_classes), shares, self._terms, amounts, scores)
        return shares

    @cached_property
    def _to_leaves(self) -> Sequence[_Table]:
        return _graph_tables(self._graph, count())[:-1]

    @cached_property
    def _leaf_probabilities(self) -> NDArray[np.float64]:
        return np.array([probabilities(leaf) for leaf in self._graph.leaves()], np.float64)

    def _ends(self, rows: NDArray[np.float32], tables: Sequence[_Table]) -> NDArray[np.int32]:
        ends = np.empty(len(rows), np.int32)
        find_ends(*self._arguments(rows, tables), ends)
        return ends

    def _arguments(self, rows: NDArray[np.float32], tables: Sequence[_Table]) -> tuple[NDArray, ...]:
        # Always read-only, because numba would compile again for each of the two kinds.
        read_only = np.ascontiguousarray(rows, np.float32).view()
        read_only.setflags(write=False)
        inputs, codes = np.empty(self._inputs_shape, np.int32), np.empty(self._codes_shape, np.uint8)
        return read_only, *self._encoding, *tables, inputs, codes


def _table(rows: _Rows) -> _Table:
    width = max(map(len, rows), default=1)
    return np.array([row + (0,) * (width - len(row)) for row in rows], np.int32).reshape(-1, width)


def _feature_tables(features: Sequence[Feature], schema: Schema) -> list[_Table]:
    """The loads and the features. An input that the feature before also had is not loaded again."""
    loads: _Rows = []
    records: _Rows = []
    held: dict[int, int] = {}
    for feature in features:
        first = len(loads)
        for place, number in enumerate(feature.slots):
            if held.get(place) != number:
                held[place], slot = number, schema.slots[number]
                categories = len(slot.categories) if slot.kind is Kind.CATEGORY else -1
                loads.append((place, number, int(np.float32(1 / slot.unit).view(np.int32)), categories))
        records.append((first, len(loads), KINDS.index(type(feature)), *astuple(feature)))
    return [_table(loads), _table(records)]


def _graph_tables(graph: Graph, ends: Iterable[int]) -> list[_Table]:
    """The steps, bids, vertices and terms. `ends` has what to give for each of the graph's leaves."""
    position = {feature: index for index, feature in enumerate(graph.used_features)}
    vertex_count, numbers = len(graph.vertices) or 1, iter(ends)
    steps: _Rows = []
    bids: _Rows = []
    vertices: _Rows = []
    terms: _Rows = []

    def to(successor: Successor) -> int:
        return successor if isinstance(successor, int) else vertex_count + next(numbers)

    def add_bid(program: Program, offset: int, successor: Successor) -> None:
        bids.append((len(steps), len(steps) + len(program), offset, to(successor)))
        steps.extend((OPS.index(step.op), position[step.feature], step.weight) for step in program)

    if isinstance(graph.root, Leaf):
        vertices.append((0, 0, 0, to(graph.root)))
    for vertex in graph.vertices:
        first_bid, first_term = len(bids), len(terms)
        if isinstance(vertex, Node):
            floor, fallback, sides = vertex.threshold - 1, to(vertex.below), [(0, BELOW), (0, ABOVE)]
            add_bid(vertex.program, 0, vertex.above)
        else:
            floor, fallback = -MAX_ACCUMULATOR - 1, 0
            sides = [(place, BEHIND) for place in range(len(vertex.bids))]
            for bid in vertex.bids:
                add_bid(bid.program, bid.offset, bid.leaf)
        for side, grading in zip(sides, vertex.gradings, strict=False):
            terms += [(*side, grading.shift, *astuple(term)) for term in grading.terms]
        vertices.append((first_bid, len(bids), floor, fallback, first_term, len(terms)))
    return [_table(rows) for rows in (steps, bids, vertices, terms)]
