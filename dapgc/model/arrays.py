"""The primitives and the routing of many rows at once, in NumPy."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dapgc.model.graph import Graph, Leaf, Program
from dapgc.model.ops import FRACTION_BITS, Integers, apply
from dapgc.model.schema import MAX_INTEGER
from dapgc.model.scores import BASE_SHIFT, MAX_MARGIN_STEPS

Positions = NDArray[np.intp]
_NO_ROWS = np.arange(0)


class Arrays(Integers):
    """Programs run in int16, which a valid one cannot overflow, and features in int32."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype

    def multiply(self, a: Any, b: Any) -> Any:
        return (np.multiply(a, b, dtype=np.int32) >> FRACTION_BITS).astype(self._dtype)

    def select(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        # Several times as fast as np.where, which branches. A difference that wraps around wraps back.
        return np.add(if_false, np.subtract(if_true, if_false, dtype=self._dtype) * condition)

    def clamp(self, a: Any, low: int, high: int) -> Any:
        # With Python integers as its limits, clip first looks up the range of the type, which is slow.
        return np.clip(a, np.int32(low), np.int32(high))

    def rescale(self, a: Any, low: int, multiplier: int, shift: int) -> Any:
        return ((a - low).view(np.uint32) * multiplier >> shift).view(np.int32)

    def saturating_subtract(self, a: Any, b: Any) -> Any:
        return np.subtract(a, b, dtype=np.int64).clip(-MAX_INTEGER, MAX_INTEGER).astype(np.int32)


PROGRAM_ARRAYS: Any = Arrays(np.int16)
FEATURE_ARRAYS: Any = Arrays(np.int32)


def accumulate(program: Program, code_of: Callable[[int], Any]) -> NDArray[np.int16]:
    """A feature's codes are int16. All but one of them may instead be one integer for all of the rows."""
    accumulator: Any = 0
    for step in program:
        operand = code_of(step.feature) * step.weight if step.weight > 1 else code_of(step.feature)
        accumulator = apply(step.op, PROGRAM_ARRAYS, accumulator, operand)
    return accumulator


def rows_by_edge(
    targets: Sequence[int], count: int, goes_above: Callable[[int, Positions], NDArray[np.bool_]]
) -> Iterator[Positions]:
    """The rows that take each edge, when `goes_above(node, rows)` decides for the rows that reach a node.

    Edge 0 enters the root, and edges 2n + 1 and 2n + 2 leave node n below and above. Each of `targets` is a
    later node, or negative for a leaf.
    """
    arriving: dict[int, list[Positions]] = defaultdict(list)

    def send(edge: int, rows: Positions) -> Positions:
        if targets[edge] >= 0 and len(rows):
            arriving[targets[edge]].append(rows)
        return rows

    yield send(0, np.arange(count))
    for node in range(len(targets) // 2):
        if node not in arriving:
            yield from (_NO_ROWS, _NO_ROWS)
            continue
        parts = arriving.pop(node)
        here = np.concatenate(parts) if len(parts) > 1 else parts[0]
        above = goes_above(node, here)
        yield send(2 * node + 1, here.compress(~above))
        yield send(2 * node + 2, here.compress(above))


@dataclass(frozen=True)
class Routes:
    """Where rows went.

    `at_nodes` holds (rows, node, accumulators) for each node that some row reached, and `at_teams` holds
    (rows, vertex, bids by class and row) likewise.
    """

    at_nodes: list[tuple[Positions, int, NDArray[np.int16]]]
    at_teams: list[tuple[Positions, int, NDArray[np.int16]]]
    leaves: list[Leaf]
    leaf_of_row: Positions

    @property
    def classes(self) -> NDArray[np.int32]:
        return np.array([leaf.label for leaf in self.leaves], np.int32)[self.leaf_of_row]

    def margins(self, graph: Graph) -> Iterator[tuple[int, int, Positions, NDArray[np.int32]]]:
        """The interpreter's margins, as (vertex, side or bid, rows, margins)."""
        for rows, index, accumulators in self.at_nodes:
            excess = accumulators.astype(np.int32) - graph.nodes[index].threshold
            above = excess >= 0
            yield index, 0, rows[~above], ~excess[~above]
            yield index, 1, rows[above], excess[above]
        for rows, index, bids in self.at_teams:
            for place, behind in enumerate(bids.max(axis=0).astype(np.int32) - bids):
                yield index, place, rows, behind

    def class_scores(self, graph: Graph, classes: int) -> NDArray[np.int32]:
        """By class and row."""
        scores, vertices = np.zeros((classes, len(self.leaf_of_row)), np.int32), graph.vertices
        for index, place, rows, margins in self.margins(graph):
            grading = vertices[index].gradings[place]
            steps = np.minimum(margins >> grading.shift, MAX_MARGIN_STEPS)
            for term in grading.terms:
                scores[term.label][rows] += (term.base << BASE_SHIFT) + term.slope * steps
        return scores


def route(graph: Graph, count: int, run: Callable[[Program, Positions], Any]) -> Routes:
    """The interpreter's routing for `count` rows, given `run(program, rows)` for their accumulators."""
    routes = Routes([], [], [], np.zeros(count, np.intp))

    def goes_above(node: int, rows: Positions) -> NDArray[np.bool_]:
        accumulators = run(graph.nodes[node].program, rows)
        routes.at_nodes.append((rows, node, accumulators))
        return accumulators >= graph.nodes[node].threshold

    ends = [graph.root, *(end for node in graph.nodes for end in node.successors)]
    targets = [end if isinstance(end, int) and end < len(graph.nodes) else -1 for end in ends]
    arriving: dict[int, list[Positions]] = defaultdict(list)
    for end, rows in zip(ends, rows_by_edge(targets, count, goes_above), strict=True):
        if len(rows) and isinstance(end, Leaf):
            routes.leaf_of_row[rows] = len(routes.leaves)
            routes.leaves.append(end)
        elif len(rows) and isinstance(end, int) and end >= len(graph.nodes):
            arriving[end].append(rows)
    for index, parts in arriving.items():
        team, rows = graph.teams[index - len(graph.nodes)], np.concatenate(parts)
        bids = np.empty((len(team.bids), len(rows)), np.int16)
        for amounts, bid in zip(bids, team.bids, strict=True):
            amounts[:] = run(bid.program, rows) + bid.offset if bid.program else bid.offset
        routes.at_teams.append((rows, index, bids))
        routes.leaf_of_row[rows] = len(routes.leaves) + bids.argmax(axis=0)
        routes.leaves.extend(team.successors)
    return routes
