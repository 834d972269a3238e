"""The paper's crossover on any edge: a new node that picks between where it leads and another vertex."""

from dataclasses import replace

import numpy as np

from dapgc.search.fit.interactions import interaction
from dapgc.search.fit.newton import NodeFit, assess, improve
from dapgc.search.fit.stumps import stumps
from dapgc.search.loss.edge_gains import edge_gains
from dapgc.search.loss.node_gradients import NodeLoss, node_loss
from dapgc.search.loss.soft_routing import Routing
from dapgc.search.moves.context import MoveContext
from dapgc.search.moves.wiring import Wiring, path_lengths
from dapgc.search.soft_graph import SoftGraph, SoftNode, tidy

# How evenly the two sides weigh in each Newton step. An uneven start would prune_to for a constant.
_BALANCE = (1.0, 1.0, 0.6, 0.3, 0.0, 0.0)
# Favouring quiet edges grows the graph at its rim, which keeps paths short.
_SHYNESS_OF_TRAFFIC = 5.0
_NOISE = 0.3
# A new node gains once its neighbours adapt, so it need cover only this share of its cost at first.
_SHARE_OF_COST = 0.5
_MOST_FEATURES_FOR_STUMPS = 200
_ROWS_TO_PICK_SITES = 15_000
_NO_STEPS = np.empty((0, 3), np.int32)


def grow(
    graph: SoftGraph, context: MoveContext, tries: int, forced: int, screen: bool, rng: np.random.Generator
) -> SoftGraph:
    """NodeFit a node on each of `tries` promising edges, and keep those that pay. `screen` also tries a pair.

    The best `forced` are kept regardless: many a node pays only once its neighbours have adapted to it.
    """
    routing = context.route(graph)
    wiring = Wiring(graph, context.max_instructions)
    table = edge_gains(graph, routing, context.control, min(1 + len(context.rows) // _ROWS_TO_PICK_SITES, 4))
    before, onward = path_lengths(graph)
    spent = before[:, None] + np.maximum(onward, onward[wiring.targets][:, None])
    allowed = wiring.acyclic() & (spent < (context.max_instructions or np.inf))
    purity = table.helps / (table.helps + np.abs(table.hurts) + 1e-9)
    scores = (
        allowed
        * table.helps
        / (1 + _SHYNESS_OF_TRAFFIC * routing.traffic[:, None])
        * np.sqrt(purity)
        * np.exp(_NOISE * rng.gumbel(size=allowed.shape))
    )
    edges = np.argsort(-scores.max(axis=1), kind="stable")[:tries].tolist()
    sites = [(edge, int(scores[edge].argmax()), False) for edge in edges if scores[edge].any()]
    if screen and sites:
        sites.insert(0, (*sites[0][:2], True))

    def job(task: tuple[tuple[int, int, bool], np.random.Generator]) -> tuple[NodeFit, NodeLoss]:
        (edge, vertex, as_pair), own_rng = task
        empty = SoftNode(_NO_STEPS, 0.0, 0.0, wiring.targets[edge], vertex)
        loss = node_loss(routing, edge, None, empty.below, vertex)
        most = context.most_steps(spent[edge, vertex], graph.classes)
        if as_pair:
            return _fit_pair(empty, loss, context, most, own_rng), loss
        fits = [fit_linear(empty.below, vertex, loss, context, most, own_rng)]
        if len(context.rows.codes) <= _MOST_FEATURES_FOR_STUMPS:
            fits.append(_fit_stump(empty, loss, context, most, own_rng))
        return max(fits, key=lambda fit: fit.profit), loss

    fits = context.map(job, list(zip(sites, rng.spawn(len(sites)), strict=True)))
    _insert_best(wiring, [edge for edge, _, _ in sites], fits, routing, context, forced)
    return wiring.graph()


def single_split(leaf: SoftGraph, context: MoveContext) -> SoftGraph:
    """The smallest graph that decides anything: one threshold on one feature, above a lone leaf."""
    routing, rows, costs = context.route(leaf), context.rows, context.costs
    totals = np.bincount(rows.classes, rows.weights, leaf.classes)
    others = [label for label in np.argsort(-totals, kind="stable").tolist() if label != leaf.root]
    loss = node_loss(routing, 0, None, leaf.root, others[0])
    fit = assess(stumps(leaf.root, others[0], rows, loss, costs.tops)[0], rows, loss, costs)
    return tidy(leaf.classes, leaf.classes, [fit.node]) if fit.derivatives.saving > 0 else leaf


def fit_linear(
    below: int, above: int, loss: NodeLoss, context: MoveContext, most: int, rng: np.random.Generator
) -> NodeFit:
    rows, costs = context.rows, context.costs
    node = SoftNode(_NO_STEPS, 0.0, 0.0, below, above)
    helped = loss.gains > 0
    helps = float(loss.gains @ helped)
    evening = helps / max(helps - float(loss.gains.sum()), helps, 1e-9)
    for balance in _BALANCE:
        evened = replace(
            loss, gains=loss.gains * np.where(helped, np.float32(1), np.float32(evening**balance))
        )
        fit = improve(assess(node, rows, evened, costs), rows, evened, costs, most, rng)
        node = fit.node
        if not len(node.steps):
            break
    return fit


def _fit_stump(
    empty: SoftNode, loss: NodeLoss, context: MoveContext, most: int, rng: np.random.Generator
) -> NodeFit:
    rows, costs = context.rows, context.costs
    starts = stumps(empty.below, empty.above, rows, loss, costs.tops)
    fit = max((assess(node, rows, loss, costs) for node in starts), key=lambda fit: fit.profit)
    return improve(fit, rows, loss, costs, most, rng)


def _fit_pair(
    empty: SoftNode, loss: NodeLoss, context: MoveContext, most: int, rng: np.random.Generator
) -> NodeFit:
    rows, costs = context.rows, context.costs
    fits = [assess(empty, rows, loss, costs)]
    for node in interaction(empty, rows, loss, most, context.control, rng):
        swapped = node.below != empty.below
        oriented = loss.swapped() if swapped else loss
        fit = assess(node, rows, oriented, costs)
        for _ in _BALANCE:
            fit = improve(fit, rows, oriented, costs, most, rng)
        if swapped:
            savings = fit.derivatives.savings + loss.gains
            derivatives = replace(fit.derivatives, saving=float(savings.sum()), savings=savings)
            fit = NodeFit(fit.node, derivatives, derivatives.saving - costs.of(fit.node))
        fits.append(fit)
    return max(fits, key=lambda fit: fit.profit)


def _insert_best(
    wiring: Wiring,
    edges: list[int],
    fits: list[tuple[NodeFit, NodeLoss]],
    routing: Routing,
    context: MoveContext,
    forced: int,
) -> None:
    """Two nodes that mend the same rows cannot both claim the saving."""
    claimed = np.zeros(len(routing.success), np.float32)
    used: set[int] = set()
    for edge, (fit, loss) in sorted(zip(edges, fits, strict=True), key=lambda each: -each[1][0].profit):
        if not len(fit.node.steps) or edge in used:
            continue
        mended = fit.derivatives.savings.clip(min=0)
        overlap = float(np.minimum(mended, claimed[loss.rows]).sum())
        worth = fit.derivatives.saving - overlap - max(0.0, float(loss.gains.sum()))
        if (worth > _SHARE_OF_COST * context.costs.of(fit.node) or len(used) < forced) and wiring.insert(
            edge, fit.node
        ):
            claimed[loss.rows] += mended
            used.add(edge)
