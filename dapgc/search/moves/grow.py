"""The paper's crossover on any edge: a new node that picks between where it leads and another vertex."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dapgc.search.fit.interactions import interaction
from dapgc.search.fit.newton import NodeFit, improve
from dapgc.search.fit.stumps import RangeTest, stumps
from dapgc.search.kernel.accumulate import NO_STEPS, accumulators
from dapgc.search.kernel.rows import Floats
from dapgc.search.loss.node_losses import SAVING, Indices
from dapgc.search.moves.wiring import Wiring, path_lengths
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, SoftNode, tidy


class _Proposal(NamedTuple):
    """A node for an edge, with the rows that it affects and what each gains by going above."""

    edge: int
    fit: NodeFit
    rows: Indices
    gains: Floats
    range_test: RangeTest | None


def grow(
    graph: SoftGraph, context: MoveContext, tries: int, forced: float, screen: bool, rng: np.random.Generator
) -> SoftGraph:
    """Fit a node on each of `tries` promising edges, and keep those that pay. `screen` also tries a pair.

    The best `forced` are kept regardless: many a node pays only once its neighbours have adapted to it.
    """
    routing, tuning = context.route(graph, all_flows=True), context.tuning
    wiring = Wiring(graph, context.max_instructions)
    table = context.edge_gains(graph, routing, tuning.rows_to_pick_sites)
    before, onward = path_lengths(graph)
    spent = before[:, None] + np.maximum(onward, onward[wiring.targets][:, None])
    allowed = wiring.acyclic() & (spent < (context.max_instructions or np.inf))
    # Only some of an edge's rows would take a short cut.
    helps = table.helps + context.time_savings(routing).clip(min=0) * tuning.short_cut_share
    purity = helps / (helps + np.abs(table.hurts) + 1e-9)
    scores = allowed * helps / (1 + tuning.traffic_penalty * routing.traffic[:, None]) * np.sqrt(purity)
    # Gumbel noise on the logarithm.
    scores /= rng.standard_exponential(scores.shape, np.float32).clip(min=1e-9) ** tuning.site_noise
    edges = np.argsort(-scores.max(axis=1), kind="stable")[:tries].tolist()
    sites = [
        (edge, -1, wiring.targets[edge], int(scores[edge].argmax())) for edge in edges if scores[edge].any()
    ]
    if not sites:
        return graph
    most = [context.most_steps(spent[edge, vertex]) for edge, _, _, vertex in sites]
    seeds = rng.integers(2**32, size=len(sites)).tolist()

    with_stumps = len(context.rows.codes) <= tuning.most_features_for_stumps and (
        context.classes <= tuning.most_taught_classes_for_stumps or not context.rows.doubts.any()
    )

    def job(some: slice) -> list[_Proposal]:
        losses = context.losses(routing, sites[some])
        empty = [SoftNode(NO_STEPS, 0.0, 0.0, below, above) for _, _, below, above in sites[some]]
        fits = improve(empty, losses, context, most[some], seeds[some], tuning.first_steps, by_row=True)
        ranges: Sequence[RangeTest | None] = [None] * len(fits)
        if with_stumps:
            starts, ranges = stumps(empty, losses, context)
            rivals = improve(
                [fit.node for fit in starts], losses, context, most[some], seeds[some], by_row=True
            )
            fits = [max(pair, key=lambda fit: fit.profit) for pair in zip(fits, rivals, strict=True)]
        return [
            _Proposal(site[0], fit, losses.rows[losses.span(index)].copy(), losses.gains(index).copy(), test)
            for index, (site, fit, test) in enumerate(zip(sites[some], fits, ranges, strict=True))
        ]

    proposals = context.by_node(job, len(sites), tuning.first_steps)
    if screen and _insert_pair(wiring, proposals[0], context, rng):
        return wiring.graph()
    _insert_best(wiring, proposals, context, forced)
    return wiring.graph()


def single_split(leaf: SoftGraph, context: MoveContext) -> SoftGraph:
    """The smallest graph that decides anything: one threshold on one feature, above a lone leaf."""
    totals = np.bincount(context.rows.classes, context.rows.weights, leaf.classes)
    other = next(label for label in np.argsort(-totals, kind="stable").tolist() if label != leaf.root)
    losses = context.losses(context.route(leaf), [(0, -1, leaf.root, other)])
    (fit,), _ = stumps([SoftNode(NO_STEPS, 0.0, 0.0, leaf.root, other)], losses, context)
    return tidy(leaf.classes, leaf.classes, [fit.node]) if fit.saving > 0 else leaf


def _insert_pair(wiring: Wiring, rival: _Proposal, context: MoveContext, rng: np.random.Generator) -> bool:
    node = rival.fit.node
    found = interaction(node.below, node.above, rival.rows, rival.gains, context, rng)
    if found is None:
        return False
    # Both by hard routing, since any soft gate at all saves much of a constant's log loss.
    above = accumulators(context.rows.codes, node.steps)[rival.rows] >= node.cut
    least = max(float(rival.gains @ above), float(rival.gains.sum()), 0)
    return found.saving - context.costs.prices.byte * sum(
        map(context.costs.bytes, found.nodes)
    ) > least and wiring.insert(rival.edge, *found.nodes)


def _insert_best(wiring: Wiring, proposals: list[_Proposal], context: MoveContext, forced: float) -> None:
    """Two nodes that mend the same rows cannot both claim the saving."""
    claimed = np.zeros(len(context.rows), np.float32)
    for edge, fit, rows, gains, test in sorted(proposals, key=lambda each: -each.fit.profit):
        rival = max(fit.profit, float(gains.sum()), 0)
        if (test and test.profit > rival and wiring.insert(edge, *test.nodes)) or not len(fit.node.steps):
            continue
        mended, earlier = np.maximum(fit.derivatives[SAVING], 0), claimed.take(rows)
        worth = fit.saving - float(np.minimum(mended, earlier).sum()) - max(0.0, float(gains.sum()))
        pays = worth > context.tuning.share_of_cost * (fit.saving - fit.profit)
        if (pays or (forced > 0 and worth > 0)) and wiring.insert(edge, fit.node):
            claimed[rows] = earlier + mended
            forced -= context.costs.bytes(fit.node)
