"""Rounds of moves that steer a graph to a byte budget by the price of a byte."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from dapgc.limits import MAX_NODES
from dapgc.search.kernel.rows import Rows
from dapgc.search.loss.costs import Costs
from dapgc.search.moves.class_tree import class_tree
from dapgc.search.moves.grow import grow, single_split
from dapgc.search.moves.refit import refit
from dapgc.search.moves.rewire import rewire
from dapgc.search.problem import MoveContext, Problem
from dapgc.search.soft_graph import SoftGraph, accuracy, freeze, without_idle_nodes
from dapgc.search.teacher.choice import Teacher
from dapgc.search.teacher.distillation import transfer_set


class Solution(Struct, frozen=True):
    graph: SoftGraph
    bytes: int
    price: float


def constant_solution(problem: Problem, rows: Rows) -> Solution:
    totals = np.bincount(rows.classes, rows.weights, problem.classes)
    graph = SoftGraph(problem.classes, int(totals.argmax()))
    price = float(totals.sum() - totals.max()) * problem.tuning.first_price / problem.classes**0.5
    return Solution(graph, problem.measure(freeze(graph)), max(price, problem.tuning.lowest_price))


class LocalSearch:
    """Fits rows that stand in for `real`: as many as `budget` bytes need, given the least `error` so far."""

    def __init__(
        self,
        problem: Problem,
        real: Rows,
        budget: float,
        teacher: Teacher | None,
        error: float,
        rng: np.random.Generator,
    ) -> None:
        tuning = problem.tuning
        self._problem, self._tuning, self._real, self._rng = problem, tuning, real, rng
        self._ridge = tuning.ridge * problem.scales.column_count**tuning.ridge_growth
        count = max(tuning.fewest_rows, round(tuning.rows_per_byte * budget))
        if teacher:
            self._rows = transfer_set(problem, teacher, real, count, rng)
        else:
            self._ridge *= float(np.clip(error / tuning.clean_error, tuning.least_ridge_share, 1))
            self._rows = real.thin(max(count, round(tuning.fewest_errors / max(error, 1 / len(real)))), rng)

    def grow_to(self, at: Solution, budget: float, screen: bool) -> Solution:
        """Grow to about `budget` bytes. `screen` looks for an interacting pair of features first."""
        tuning, convexity = self._tuning, self._tuning.growing_convexity
        if not at.graph.nodes and at.graph.classes >= tuning.fewest_classes_for_a_tree:
            at = replace(at, graph=class_tree(at.graph, self._context(at, convexity), self._rng))
        start = min(max(at.bytes, budget / 2), budget)
        for index, target in enumerate(np.geomspace(start, budget, tuning.growing_rounds + 1)[1:].tolist()):
            at = self._round(at, target, convexity, screen and not index)
        return at

    def prune_to(self, at: Solution, limit: int) -> Solution:
        """Stop growing, sharpen the gates, and raise the price until at most `limit` bytes are left."""
        convexity, (least, most) = self._tuning.pruning_convexity, self._tuning.pruning_steps
        while at.graph.nodes:
            context = self._context(at, convexity)
            at = self._solution(refit(rewire(at.graph, context), context, self._rng), at.price)
            if at.graph.nodes and at.bytes <= limit:
                return at
            at = replace(at, price=at.price * min(least * max(at.bytes / limit, 1) ** 2, most))
        smallest = self._solution(single_split(at.graph, self._context(at, convexity)), at.price)
        return smallest if smallest.bytes <= limit else at

    def refine(self, at: Solution, limit: int, on_round: Callable[[float], None]) -> Solution:
        """Replace weak nodes with better ones at a steady size. Returns the most accurate that fits."""
        tuning, fitting = self._tuning, [at]
        convexities = np.geomspace(tuning.growing_convexity, tuning.pruning_convexity, tuning.refining_rounds)
        for done, convexity in enumerate(convexities.tolist(), 1):
            at = self._round(at, limit, convexity, False)
            on_round(done / (len(convexities) + 1))
        for _ in range(tuning.last_prunings):
            at = self.prune_to(at, limit)
            fitting.append(at)
        return max(fitting, key=lambda each: (accuracy(each.graph, self._rows), -each.bytes))

    def _round(self, at: Solution, budget: float, convexity: float, screen: bool) -> Solution:
        tuning, graph, context = self._tuning, at.graph, self._context(at, convexity)
        if len(graph.nodes) < MAX_NODES // 2:
            room = min(max(budget / max(at.bytes, 1) - 1, 0), tuning.most_growth)
            tries = tuning.fewest_tries + int(len(graph.nodes) * (tuning.tries_per_node + room))
            forced = round(tries * max(0, tuning.well_filled - at.bytes / budget))
            graph = grow(graph, context, tries, forced, screen, self._rng)
        for _ in range(tuning.refits_per_round):
            graph = refit(graph, context, self._rng)
        for _ in range(tuning.rewirings_per_round):
            graph = rewire(graph, context)
        size = self._problem.measure(freeze(graph))
        trend = (size + tuning.trend_offset_bytes) / (at.bytes + tuning.trend_offset_bytes)
        step = (size / budget) ** tuning.price_powers[0] * trend ** tuning.price_powers[1]
        price = at.price * float(np.clip(step, *tuning.price_steps))
        return Solution(graph, size, max(price, tuning.lowest_price))

    def _solution(self, graph: SoftGraph, price: float) -> Solution:
        graph = without_idle_nodes(graph, self._real)
        return Solution(graph, self._problem.measure(freeze(graph)), price)

    def _context(self, at: Solution, convexity: float) -> MoveContext:
        costs = Costs(at.graph, self._problem.scales, at.price, self._ridge, self._tuning)
        return MoveContext(**vars(self._problem), rows=self._rows, costs=costs, convexity=convexity)
