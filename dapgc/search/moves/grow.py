"""The paper's crossover on any edge: a new node that picks between where it leads and another vertex."""

from dataclasses import replace

import numpy as np

from dapgc.search.fit.interactions import interaction
from dapgc.search.fit.newton import NodeFit, assess, improve
from dapgc.search.fit.stumps import stumps
from dapgc.search.kernel.accumulate import NO_STEPS
from dapgc.search.loss.edge_gains import edge_gains
from dapgc.search.loss.node_gradients import NodeLoss, node_loss
from dapgc.search.moves.wiring import Wiring, path_lengths
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, SoftNode, tidy


def grow(
    graph: SoftGraph, context: MoveContext, tries: int, forced: int, screen: bool, rng: np.random.Generator
) -> SoftGraph:
    """Fit a node on each of `tries` promising edges, and keep those that pay. `screen` also tries a pair.

    The best `forced` are kept regardless: many a node pays only once its neighbours have adapted to it.
    """
    routing, tuning = context.route(graph), context.tuning
    wiring = Wiring(graph, context.max_instructions)
    thinning = min(1 + len(context.rows) // tuning.rows_to_pick_sites, tuning.most_site_thinning)
    table = edge_gains(graph, routing, context.control, tuning, thinning)
    before, onward = path_lengths(graph)
    spent = before[:, None] + np.maximum(onward, onward[wiring.targets][:, None])
    allowed = wiring.acyclic() & (spent < (context.max_instructions or np.inf))
    purity = table.helps / (table.helps + np.abs(table.hurts) + 1e-9)
    scores = allowed * table.helps / (1 + tuning.traffic_penalty * routing.traffic[:, None]) * np.sqrt(purity)
    scores *= np.exp(tuning.site_noise * rng.gumbel(size=allowed.shape))
    edges = np.argsort(-scores.max(axis=1), kind="stable")[:tries].tolist()
    sites = [(edge, int(scores[edge].argmax()), False) for edge in edges if scores[edge].any()]
    if screen and sites:
        sites.insert(0, (*sites[0][:2], True))

    def job(site: tuple[int, int, bool], own_rng: np.random.Generator) -> tuple[NodeFit, NodeLoss]:
        edge, vertex, as_pair = site
        empty = SoftNode(NO_STEPS, 0.0, 0.0, wiring.targets[edge], vertex)
        loss = node_loss(routing, edge, None, empty.below, vertex, tuning)
        most = context.most_steps(spent[edge, vertex])
        if as_pair:
            return _fit_pair(empty, loss, context, most, own_rng), loss
        fits = [fit_linear(empty.below, vertex, loss, context, most, own_rng)]
        if len(context.rows.codes) <= tuning.most_features_for_stumps:
            fits.append(_fit_stump(empty, loss, context, most, own_rng))
        return max(fits, key=lambda fit: fit.profit), loss

    fits = context.map(job, sites, rng)
    _insert_best(wiring, [edge for edge, _, _ in sites], fits, context, forced)
    return wiring.graph()


def single_split(leaf: SoftGraph, context: MoveContext) -> SoftGraph:
    """The smallest graph that decides anything: one threshold on one feature, above a lone leaf."""
    totals = np.bincount(context.rows.classes, context.rows.weights, leaf.classes)
    other = next(label for label in np.argsort(-totals, kind="stable").tolist() if label != leaf.root)
    loss = node_loss(context.route(leaf), 0, None, leaf.root, other, context.tuning)
    fit = assess(stumps(leaf.root, other, loss, context)[0], loss, context)
    return tidy(leaf.classes, leaf.classes, [fit.node]) if fit.derivatives.saving > 0 else leaf


def fit_linear(
    below: int, above: int, loss: NodeLoss, context: MoveContext, most: int, rng: np.random.Generator
) -> NodeFit:
    node = SoftNode(NO_STEPS, 0.0, 0.0, below, above)
    helped = loss.gains > 0
    helps = float(loss.gains @ helped)
    imbalance = helps / max(helps - float(loss.gains.sum()), helps, 1e-9)
    for balance in context.tuning.balances:
        factors = np.where(helped, np.float32(1), np.float32(imbalance**balance))
        evened = replace(loss, gains=loss.gains * factors)
        fit = improve(assess(node, evened, context), evened, context, most, rng)
        node = fit.node
        if not len(node.steps):
            break
    return fit


def _fit_stump(
    empty: SoftNode, loss: NodeLoss, context: MoveContext, most: int, rng: np.random.Generator
) -> NodeFit:
    starts = stumps(empty.below, empty.above, loss, context)
    fit = max((assess(node, loss, context) for node in starts), key=lambda fit: fit.profit)
    return improve(fit, loss, context, most, rng)


def _fit_pair(
    empty: SoftNode, loss: NodeLoss, context: MoveContext, most: int, rng: np.random.Generator
) -> NodeFit:
    fits = [assess(empty, loss, context)]
    for node in interaction(empty, loss, context, most, rng):
        swapped = node.below != empty.below
        oriented = loss.swapped() if swapped else loss
        fit = assess(node, oriented, context)
        for _ in context.tuning.balances:
            fit = improve(fit, oriented, context, most, rng)
        if swapped:
            savings = fit.derivatives.savings + loss.gains
            derivatives = replace(fit.derivatives, saving=float(savings.sum()), savings=savings)
            fit = NodeFit(fit.node, derivatives, derivatives.saving - context.costs.of(fit.node))
        fits.append(fit)
    return max(fits, key=lambda fit: fit.profit)


def _insert_best(
    wiring: Wiring, edges: list[int], fits: list[tuple[NodeFit, NodeLoss]], context: MoveContext, forced: int
) -> None:
    """Two nodes that mend the same rows cannot both claim the saving."""
    claimed = np.zeros(context.rows.codes.shape[1], np.float32)
    used: set[int] = set()
    for edge, (fit, loss) in sorted(zip(edges, fits, strict=True), key=lambda each: -each[1][0].profit):
        if not len(fit.node.steps) or edge in used:
            continue
        mended = fit.derivatives.savings.clip(min=0)
        overlap = float(np.minimum(mended, claimed[loss.rows]).sum())
        worth = fit.derivatives.saving - overlap - max(0.0, float(loss.gains.sum()))
        pays = worth > context.tuning.share_of_cost * context.costs.of(fit.node)
        if (pays or len(used) < forced) and wiring.insert(edge, fit.node):
            claimed[loss.rows] += mended
            used.add(edge)
