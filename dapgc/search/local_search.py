"""Rounds of moves that steer a graph to a byte budget by the price of a byte."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from dapgc.limits import MAX_NODES
from dapgc.model.graph import Graph
from dapgc.search.control import Control
from dapgc.search.kernel.rows import Rows
from dapgc.search.loss.costs import Costs
from dapgc.search.moves.class_tree import class_tree
from dapgc.search.moves.context import MoveContext
from dapgc.search.moves.grow import grow, single_split
from dapgc.search.moves.refit import refit
from dapgc.search.moves.rewire import rewire
from dapgc.search.scales import Scales
from dapgc.search.soft_graph import SoftGraph, accuracy, freeze, without_idle_nodes

Measure = Callable[[Graph], int]

_GROWING_BEND, _SETTLING_BEND = 2.0, 0.5
_FIRST_PRICE = 0.003
_LOWEST_PRICE = 0.001
_PRICE_STEPS = 0.35, 1.6
_SMALL_MODEL_BYTES = 20
_GROWING_ROUNDS, _PERFECTING_ROUNDS, _LAST_SETTLINGS = 3, 13, 2
_FEWEST_TRIES, _TRIES_PER_NODE, _MOST_ROOM = 3, 0.15, 0.4
_WELL_FILLED = 0.8


class Solution(Struct, frozen=True):
    graph: SoftGraph
    bytes: int
    price: float

    def is_full(self, budget: float) -> bool:
        """Whether the rows leave most of the budget with nothing to do, even at the lowest price."""
        return self.price <= _LOWEST_PRICE and self.bytes < budget / 2


def constant_solution(rows: Rows, classes: int, measure: Measure) -> Solution:
    totals = np.bincount(rows.classes, rows.weights, classes)
    graph = SoftGraph(classes, int(totals.argmax()))
    price = float(totals.sum() - totals.max()) * _FIRST_PRICE / classes**0.5
    return Solution(graph, measure(freeze(graph)), max(price, _LOWEST_PRICE))


@dataclass(frozen=True)
class LocalSearch:
    """Fits `rows`, which stand in for `real`.

    `ridge` penalises each node's real weights, and `max_instructions` limits the instructions on a path.
    """

    rows: Rows
    real: Rows
    scales: Scales
    ridge: float
    measure: Measure
    max_instructions: int | None
    control: Control
    rng: np.random.Generator

    def grow_to(self, at: Solution, budget: float, screen: bool = False) -> Solution:
        """Grow to about `budget` bytes. `screen` looks for an interacting pair of features first."""
        if not at.graph.nodes and at.graph.classes > 2:
            at = replace(at, graph=class_tree(at.graph, self._context(at, _GROWING_BEND), self.rng))
        start = min(max(at.bytes, budget / 2), budget)
        for index, target in enumerate(np.geomspace(start, budget, _GROWING_ROUNDS + 1)[1:].tolist()):
            at = self._round(at, target, _GROWING_BEND, screen and not index)
        return at

    def prune_to(self, at: Solution, limit: int) -> Solution:
        """Stop growing, sharpen the gates, and raise the price until at most `limit` bytes are left."""
        while at.graph.nodes:
            context = self._context(at, _SETTLING_BEND)
            at = self._solution(refit(rewire(at.graph, context), context, self.rng), at.price)
            if at.graph.nodes and at.bytes <= limit:
                return at
            at = replace(at, price=at.price * min(1.1 * max(at.bytes / limit, 1) ** 2, 2))
        smallest = self._solution(single_split(at.graph, self._context(at, _SETTLING_BEND)), at.price)
        return smallest if smallest.bytes <= limit else at

    def refine(self, at: Solution, limit: int, on_round: Callable[[float], None]) -> Solution:
        """Replace weak nodes with better ones at a steady size. Returns the most accurate that fits."""
        fitting = [at]
        for index, convexity in enumerate(
            np.geomspace(_GROWING_BEND, _SETTLING_BEND, _PERFECTING_ROUNDS).tolist()
        ):
            at = self._round(at, limit, convexity, False)
            on_round((index + 1) / (_PERFECTING_ROUNDS + 1))
        for _ in range(_LAST_SETTLINGS):
            at = self.prune_to(at, limit)
            fitting.append(at)
        return max(fitting, key=lambda each: (accuracy(each.graph, self.rows), -each.bytes))

    def _solution(self, graph: SoftGraph, price: float) -> Solution:
        graph = without_idle_nodes(graph, self.real)
        return Solution(graph, self.measure(freeze(graph)), price)

    def _context(self, at: Solution, convexity: float) -> MoveContext:
        costs = Costs(at.graph, self.scales, at.price, self.ridge)
        return MoveContext(self.rows, costs, convexity, self.max_instructions, self.control)

    def _round(self, at: Solution, budget: float, convexity: float, screen: bool) -> Solution:
        graph, context = at.graph, self._context(at, convexity)
        if len(graph.nodes) < MAX_NODES // 2:
            room = min(max(budget / max(at.bytes, 1) - 1, 0), _MOST_ROOM)
            tries = _FEWEST_TRIES + int(len(graph.nodes) * (_TRIES_PER_NODE + room))
            # Forced nodes crowd a tight budget, so they are for one that paying nodes do not fill.
            forced = round(tries * max(0, _WELL_FILLED - at.bytes / budget))
            graph = grow(graph, context, tries, forced, screen, self.rng)
        graph = rewire(refit(refit(graph, context, self.rng), context, self.rng), context)
        size = self.measure(freeze(graph))
        # Size follows the price with a lag, so the price answers to its trend as well as its level.
        excess, trend = size / budget, (size + _SMALL_MODEL_BYTES) / (at.bytes + _SMALL_MODEL_BYTES)
        price = at.price * float(np.clip(excess**2 * trend**0.5, *_PRICE_STEPS))
        return Solution(graph, size, max(price, _LOWEST_PRICE))
