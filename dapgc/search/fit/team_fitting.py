"""Fitting a team: a start by linear discriminant analysis, and a Newton step for each bid in turn."""

from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from dapgc.limits import MAX_PROGRAM_LENGTH
from dapgc.model.ops import MAX_ACCUMULATOR
from dapgc.search.fit.newton import improve
from dapgc.search.kernel.accumulate import accumulators, weighted_sum
from dapgc.search.kernel.rows import Floats
from dapgc.search.loss.node_losses import Indices, NodeLosses, row_losses
from dapgc.search.loss.soft_routing import Routing
from dapgc.search.probabilities import WIDEST_GAP
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftNode, SoftTeam

_MOST_SHARPENINGS = 12


class TeamRows(NamedTuple):
    """The rows that may reach a team, the share of each that does, and its success by other ways."""

    rows: Indices
    reach: Floats
    elsewhere: Floats

    def step_price(self, context: MoveContext) -> float:
        rows = context.rows
        return context.time_price * float(self.reach @ (rows.weights[self.rows] + rows.doubts[self.rows]))

    @classmethod
    def of(cls, routing: Routing, edges: list[int], vertex: int, context: MoveContext) -> "TeamRows":
        """For a team at the end of these edges, which lead to `vertex` so far."""
        reach = routing.flow(edges)
        rows = np.flatnonzero((reach > context.tuning.least_swing) & (context.rows.weights > 0))
        elsewhere = (routing.success - reach * routing.value(vertex))[rows].clip(min=0)
        return cls(rows.astype(np.uint32), reach[rows], elsewhere)


def _most_steps(context: MoveContext, bids: int, spent: int) -> int:
    limit = context.max_instructions
    return MAX_PROGRAM_LENGTH if limit is None else min(MAX_PROGRAM_LENGTH, max(limit - spent, 0) // bids + 1)


def discriminant_team(site: TeamRows, context: MoveContext, spent: int) -> SoftTeam:
    """A bid for each class that has enough of these rows. `spent` instructions are run before it."""
    rows, tuning, tops = context.rows, context.tuning, context.scales.tops
    some = slice(None, None, 1 + len(site.rows) // max(tuning.discriminant_rows, 10 * context.classes))
    chosen, weights = site.rows[some], site.reach[some] * rows.weights[site.rows[some]]
    labels, firsts, places = np.unique(rows.classes[chosen], return_index=True, return_inverse=True)
    values, totals = rows.by_row[chosen].astype(np.float32), np.add.reduceat(weights, firsts)
    means = np.add.reduceat(values * weights[:, None], firsts) / totals[:, None]
    values = (values - means[places]) * np.sqrt(weights / totals.sum())[:, None]
    bidding = np.flatnonzero(totals >= tuning.least_bidder_share * totals.sum() / len(labels))
    labels, means, totals = labels[bidding], means[bidding], totals[bidding]
    apart, spreads = means - means.mean(axis=0), np.square(values).sum(axis=0)
    ridges = tuning.discriminant_ridge * np.mean(spreads / tops**2) * tops**2 + 1
    telling = np.square(apart).sum(axis=0) / (spreads + ridges)
    features = np.sort(np.argsort(-telling)[: _most_steps(context, len(labels), spent)])
    values, apart, means = values[:, features], apart[:, features], means[:, features]
    real = np.linalg.solve(values.T @ values + np.diag(ridges[features]), apart.T).T
    at_own_mean = (real * apart).sum(axis=1) / 2 + np.log(totals)
    # Adding the same to every bid changes nothing, so take away what leaves most weights near 0.
    common = np.median(real, axis=0)
    real, at_own_mean = real - common, at_own_mean - apart @ common
    sharpness = (
        max(float(np.quantile(np.abs(real[real != 0]), tuning.unclipped_share)), 1e-9) if real.any() else 1.0
    )
    sharpness /= context.costs.max_weight
    while True:
        whole = np.rint(real / sharpness).clip(-context.costs.max_weight, context.costs.max_weight)
        thresholds = (whole * means).sum(axis=1) - (at_own_mean - at_own_mean.mean()) / sharpness
        thresholds -= np.median(thresholds)
        highest = whole.clip(min=0) @ tops[features] - thresholds.clip(max=0)
        lowest = whole.clip(max=0) @ tops[features] - thresholds.clip(min=0)
        if max(highest.max(), -lowest.min()) < MAX_ACCUMULATOR:
            break
        sharpness *= 1.25
    return tuple(
        SoftNode(weighted_sum(features, own), threshold, sharpness, label, label)
        for own, threshold, label in zip(whole, thresholds.tolist(), labels.tolist(), strict=True)
    )


class _Softmax:
    """The odds of each bid by row, against the highest."""

    def __init__(self, team: SoftTeam, site: TeamRows, context: MoveContext) -> None:
        self._site, self._context = site, context
        self.logits = np.array([self.logit(bid) for bid in team])
        self.top = self.logits.max(axis=0)
        places = np.full(context.classes, len(team))
        places[[bid.above for bid in team]] = range(len(team))
        self.places = places[context.rows.classes[site.rows]]
        self._own = self.places * len(site.rows) + np.arange(len(site.rows))

    def logit(self, bid: SoftNode) -> Floats:
        sums = accumulators(self._context.rows.codes, bid.steps).take(self._site.rows)
        return (sums - np.float32(bid.threshold)) * np.float32(bid.sharpness)

    def odds(self, factor: float) -> tuple[Floats, Floats]:
        """Those of every bid and of the row's own, if the sharpness were multiplied by `factor`."""
        odds = np.zeros((len(self.logits) + 1, len(self.top)), np.float32)
        np.exp(np.maximum((self.logits - self.top) * np.float32(factor), -WIDEST_GAP), out=odds[:-1])
        return odds[:-1], odds.take(self._own)

    def loss(self, factor: float) -> float:
        (odds, own), (rows, reach, elsewhere), every = self.odds(factor), self._site, self._context.rows
        success = elsewhere + reach * own / odds.sum(axis=0)
        return float(
            row_losses(success, every.weights[rows], every.doubts[rows], self._context.convexity).sum()
        )


def team_loss(team: SoftTeam, site: TeamRows, context: MoveContext) -> float:
    return _Softmax(team, site, context).loss(1)


def refit_team(
    team: SoftTeam, site: TeamRows, context: MoveContext, spent: int, rng: np.random.Generator
) -> SoftTeam:
    """A better sharpness, and then a step for each bid. A bid that does not pay for its bytes is dropped."""
    if not len(site.rows):
        return team
    tuning, softmax, most = (
        context.tuning,
        _Softmax(team, site, context),
        _most_steps(context, len(team), spent),
    )
    ridge = sum(context.costs.of(bid) - context.costs.of(replace(bid, sharpness=0.0)) for bid in team)
    objective = cache(
        lambda power: (
            softmax.loss(tuning.team_sharpening**power) + ridge * tuning.team_sharpening ** (2 * power)
        )
    )
    power = 0
    while (
        abs(power) < _MOST_SHARPENINGS
        and (best := min((power, power - 1, power + 1), key=objective)) != power
    ):
        power = best
    factor = tuning.team_sharpening**power
    bids = {place: replace(bid, sharpness=bid.sharpness * factor) for place, bid in enumerate(team)}
    (odds, own), top = softmax.odds(factor), softmax.top * np.float32(factor)
    totals, step_price = odds.sum(axis=0, dtype=np.float64), site.step_price(context)
    for place in rng.permutation(len(team)).tolist():
        # A bid competes like a node: with all of the others, whose odds are in its offsets.
        mine, others = softmax.places == place, np.maximum(totals - odds[place], 1e-13)
        near = np.flatnonzero(mine | (odds[place] > tuning.least_bid_share * totals))
        reach, elsewhere, rivals = site.reach[near], site.elsewhere[near], others[near].astype(np.float32)
        low, high = elsewhere + reach * ~mine[near] * own[near] / rivals, elsewhere + reach * mine[near]
        losses = NodeLosses.of_one(
            site.rows[near],
            low,
            high,
            top[near] + np.log(rivals),
            context.rows,
            context.convexity,
            step_price,
        )
        (fit,) = improve([bids[place]], losses, context, [most], [int(rng.integers(2**32))], bids=True)
        if fit.saving < context.costs.of(replace(fit.node, sharpness=0.0), step_price) and len(bids) > 1:
            del bids[place]
            odds[place] = 0
        else:
            bids[place] = fit.node
            odds[place] = np.exp((softmax.logit(fit.node) - top).clip(-WIDEST_GAP, WIDEST_GAP))
        totals, own = others + odds[place], np.where(mine, odds[place], own)
    return tuple(bids.values())
