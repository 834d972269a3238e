"""Rounds of moves that steer a graph to a byte budget by the price of a byte."""

import math
from collections.abc import Callable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from dapgc.limits import MAX_NODES
from dapgc.search.fitting_rows import FittingRows
from dapgc.search.kernel.rows import Rows
from dapgc.search.loss.costs import Costs, estimated_bytes
from dapgc.search.loss.node_losses import row_losses
from dapgc.search.moves.class_tree import class_tree
from dapgc.search.moves.grow import grow, single_split
from dapgc.search.moves.idle_nodes import without_idle_nodes
from dapgc.search.moves.refit import refit
from dapgc.search.moves.rewire import rewire
from dapgc.search.moves.specialise import specialise
from dapgc.search.moves.teams import grow_team, linear_model
from dapgc.search.problem import MoveContext, Problem
from dapgc.search.soft_graph import SoftGraph, freeze, hard_routing, mean_instructions


class Solution(Struct, frozen=True):
    """With the prices of a byte and of a row's step at which it was found."""

    graph: SoftGraph
    bytes: int
    price: float
    time_price: float = 0.0


def constant_solution(problem: Problem, rows: Rows) -> Solution:
    totals = np.bincount(rows.classes, rows.weights, problem.classes)
    graph = SoftGraph(problem.classes, int(totals.argmax()))
    price = float(totals.sum() - totals.max()) * problem.tuning.first_price / problem.classes**0.5
    return Solution(graph, problem.measure(freeze(graph)), max(price, problem.tuning.lowest_price))


class LocalSearch:
    """Fits as many rows as `budget` bytes need, given the least `error` so far."""

    def __init__(
        self, fitting: FittingRows, start: SoftGraph, budget: float, error: float, rng: np.random.Generator
    ) -> None:
        self._problem, self._real, self._rng = fitting.problem, fitting.real, rng
        self._tuning = tuning = fitting.problem.tuning
        # A team's fit holds a number for each bid and row. Any constant may become a team of all classes.
        bids = start.classes if start.is_constant else max(map(len, start.teams), default=1)
        self._rows = fitting.for_budget(
            min(budget, tuning.most_team_cells / bids / tuning.rows_per_byte), error, rng
        )
        self._error = max(error, tuning.negligible_loss)
        self._ridge = tuning.ridge * fitting.problem.scales.column_count**tuning.ridge_growth
        share = min(max(error / tuning.clean_error, tuning.least_ridge_share), 1)
        self._ridge *= 1 if fitting.transfer else share

    def linear(self, at: Solution, limit: int) -> Solution:
        """From a constant to a linear model, with the weights that are worth their bytes to the choice."""
        convexity = self._tuning.linear_convexity
        graph = linear_model(
            at.graph, self._context(replace(at, price=self._tuning.lowest_price), convexity), self._rng
        )
        for _ in range(0 if graph.is_constant else self._tuning.linear_rounds):
            at = self._solution(graph, at)
            if at.bytes > limit:
                at = replace(at, price=at.price * self._tuning.pruning_steps[1])
            else:
                worth = self._problem.size_charge(at.bytes + 1) - self._problem.size_charge(at.bytes)
                at = replace(at, price=max(worth * self._loss(at, convexity), self._tuning.lowest_price))
            graph = refit(at.graph, self._context(at, convexity), self._rng)
        at = self._solution(graph, at)
        return at if at.bytes <= limit and self._slowness(at) <= 1 else self._prune_to(at, limit)

    def sized(self, at: Solution, budget: float, limit: int, screen: bool) -> Solution:
        """Grow to about `budget` bytes, and at most `limit`. `screen` first looks for an interacting pair."""
        tuning, convexity = self._tuning, self._tuning.growing_convexity
        if at.graph.is_constant and at.graph.classes >= tuning.fewest_classes_for_a_tree:
            at = self._solution(class_tree(at.graph, self._context(at, convexity), self._rng), at)
        start = min(max(at.bytes, budget / 2), budget)
        for done in range(1, tuning.growing_rounds + 1):
            target = start * (budget / start) ** (done / tuning.growing_rounds)
            at = self._round(at, target, convexity, done == 1, screen and done == 1)
        return self._prune_to(at, limit)

    def _prune_to(self, at: Solution, limit: int) -> Solution:
        """Stop growing, sharpen the gates, and raise the price until at most `limit` bytes are left."""
        convexity, (least, most) = self._tuning.pruning_convexity, self._tuning.pruning_steps
        slowness = self._slowness(at)
        while not at.graph.is_constant:
            context = self._context(at, convexity)
            is_over = at.bytes > limit or slowness > 1
            graph = rewire(at.graph, context, at.bytes - limit).graph if is_over else at.graph
            at = self._solution(without_idle_nodes(refit(graph, context, self._rng), self._real, context), at)
            if (slowness := self._slowness(at)) > 1:
                time_price = max(at.time_price, self._least_time_price(0))
                at = replace(at, time_price=time_price * min(least * slowness**2, most))
            elif not at.graph.is_constant and at.bytes <= limit:
                return at
            if at.bytes > limit:
                at = replace(at, price=at.price * min(least * (at.bytes / limit) ** 2, most))
        smallest = self._solution(
            single_split(at.graph, self._context(replace(at, time_price=0.0), convexity)), at
        )
        return smallest if smallest.bytes <= limit else at

    def refine(self, at: Solution, limit: int, on_round: Callable[[int], None]) -> Solution:
        """Replace weak nodes with better ones at a steady size. Returns the best that fits."""
        tuning, rounds, start = self._tuning, self._tuning.refining_rounds, at
        on_round(0)
        convexities = np.geomspace(tuning.growing_convexity, tuning.pruning_convexity, rounds)
        for done, convexity in enumerate(convexities.tolist(), 1):
            at = self._round(at, limit, convexity, done % 2 == 1, False)
            # A team resists growth, so one is tried only once the graph has its size.
            if done % 2 == 1 and done < rounds and at.graph.nodes and at.graph.classes >= tuning.fewest_bids:
                at = replace(at, graph=grow_team(at.graph, self._context(at, convexity), self._rng))
            at = at if done % 2 else self._solution(at.graph, at)
            on_round(done)
        return min(
            start, self._prune_to(at, limit), key=lambda each: self._loss(each, tuning.pruning_convexity)
        )

    def _round(self, at: Solution, budget: float, convexity: float, twin: bool, screen: bool) -> Solution:
        tuning, graph, context = self._tuning, at.graph, self._context(at, convexity)
        if len(graph.programs) < MAX_NODES // 3:
            growth = min(max(budget / max(at.bytes, 1) - 1, 0), tuning.most_growth)
            twins = math.ceil(len(graph.nodes) * (tuning.twins_per_node + growth * tuning.twins_per_growth))
            # A twin is a luxury while some classes have no node at all.
            if twin and twins and budget > tuning.first_bytes_per_class * graph.classes:
                graph = specialise(graph, context, twins, self._rng)
            tries = tuning.fewest_tries + int(len(graph.nodes) * (tuning.tries_per_node + growth))
            forced = max(budget - at.bytes, 0) * tuning.forced_share
            graph = grow(graph, context, tries, forced, screen, self._rng)
        for _ in range(tuning.refits_per_round):
            graph = refit(graph, context, self._rng)
        return self._pruned(at, graph, context, budget)

    def _pruned(self, at: Solution, graph: SoftGraph, context: MoveContext, budget: float) -> Solution:
        tuning, scales = self._tuning, self._problem.scales
        ratio = at.bytes / estimated_bytes(at.graph, scales, tuning) if at.bytes else 1
        excess = estimated_bytes(graph, scales, tuning) - budget / ratio
        rewired, marginal, steps = rewire(graph, context, excess)
        # A last node that is too large for this budget may suit the next.
        graph = graph if rewired.is_constant else rewired
        size = round(estimated_bytes(graph, scales, tuning) * ratio)
        step = (
            (max(marginal, 0) / at.price) ** 0.5
            if excess > 0
            else (size / budget) ** tuning.price_power * 0.8
        )
        price = at.price * min(
            max(step, tuning.price_steps[0] if excess <= 0 else 0.7), tuning.price_steps[1]
        )
        at = Solution(graph, size, max(price, tuning.lowest_price), at.time_price)
        factor = np.clip(self._slowness(at) ** tuning.time_price_power, *tuning.time_price_steps)
        steered = at.time_price * float(factor) if self._problem.max_mean_instructions else 0
        return replace(at, time_price=max(steered, self._least_time_price(steps)))

    def _least_time_price(self, steps: float) -> float:
        """What one more step for every row is worth to the choice."""
        return self._error * (self._problem.time_charge(steps + 1) - self._problem.time_charge(steps))

    def _slowness(self, at: Solution) -> float:
        """The real rows' mean instructions over their limit."""
        limit = self._problem.max_mean_instructions
        return mean_instructions(at.graph, hard_routing(at.graph, self._real)) / limit if limit else 0

    def _loss(self, at: Solution, convexity: float) -> float:
        success = self._context(at, convexity).route(at.graph).success
        return float(row_losses(success, self._rows.weights, self._rows.doubts, convexity).sum())

    def _solution(self, graph: SoftGraph, at: Solution) -> Solution:
        return replace(at, graph=graph, bytes=self._problem.measure(freeze(graph)))

    def _context(self, at: Solution, convexity: float) -> MoveContext:
        costs = Costs(at.graph, self._problem.scales, at.price, self._ridge, self._tuning)
        return MoveContext(
            **vars(self._problem), rows=self._rows, costs=costs, convexity=convexity, time_price=at.time_price
        )
