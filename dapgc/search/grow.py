"""The paper's crossover on any edge: a new node that picks between where it leads and another place."""

from dataclasses import replace

import numpy as np

from dapgc.search.detours import detours
from dapgc.search.interactions import interaction
from dapgc.search.moves import Setting
from dapgc.search.refit import Fit, assess, improve
from dapgc.search.routing import Routing
from dapgc.search.sketch import Draft, Sketch, tidy
from dapgc.search.stakes import Stakes, stakes
from dapgc.search.stumps import stumps
from dapgc.search.wiring import Wiring, path_lengths

# How evenly the two sides weigh in each Newton step. An uneven start would settle for a constant.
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
    sketch: Sketch, setting: Setting, tries: int, forced: int, screen: bool, rng: np.random.Generator
) -> Sketch:
    """Fit a node on each of `tries` promising edges, and keep those that pay. `screen` also tries a pair.

    The best `forced` are kept regardless: many a node pays only once its neighbours have adapted to it.
    """
    routing = setting.route(sketch)
    wiring = Wiring(sketch, setting.longest)
    table = detours(sketch, routing, setting.control, min(1 + len(setting.rows) // _ROWS_TO_PICK_SITES, 4))
    before, onward = path_lengths(sketch)
    spent = before[:, None] + np.maximum(onward, onward[wiring.targets][:, None])
    allowed = wiring.acyclic() & (spent < (setting.longest or np.inf))
    purity = table.helps / (table.helps + np.abs(table.hurts) + 1e-9)
    promise = (
        allowed
        * table.helps
        / (1 + _SHYNESS_OF_TRAFFIC * routing.traffic[:, None])
        * np.sqrt(purity)
        * np.exp(_NOISE * rng.gumbel(size=allowed.shape))
    )
    edges = np.argsort(-promise.max(axis=1), kind="stable")[:tries].tolist()
    sites = [(edge, int(promise[edge].argmax()), False) for edge in edges if promise[edge].any()]
    if screen and sites:
        sites.insert(0, (*sites[0][:2], True))

    def job(task: tuple[tuple[int, int, bool], np.random.Generator]) -> tuple[Fit, Stakes]:
        (edge, place, as_pair), own_rng = task
        empty = Draft(_NO_STEPS, 0.0, 0.0, wiring.targets[edge], place)
        at_stake = stakes(routing, edge, None, empty.below, place)
        most = setting.most_steps(spent[edge, place], sketch.classes)
        if as_pair:
            return _fit_pair(empty, at_stake, setting, most, own_rng), at_stake
        fits = [fit_linear(empty.below, place, at_stake, setting, most, own_rng)]
        if len(setting.rows.codes) <= _MOST_FEATURES_FOR_STUMPS:
            fits.append(_fit_stump(empty, at_stake, setting, most, own_rng))
        return max(fits, key=lambda fit: fit.profit), at_stake

    fits = setting.map(job, list(zip(sites, rng.spawn(len(sites)), strict=True)))
    _insert_best(wiring, [edge for edge, _, _ in sites], fits, routing, setting, forced)
    return wiring.sketch()


def single_split(leaf: Sketch, setting: Setting) -> Sketch:
    """The smallest graph that decides anything: one threshold on one feature, above a lone leaf."""
    routing, rows, costs = setting.route(leaf), setting.rows, setting.costs
    totals = np.bincount(rows.classes, rows.weights, leaf.classes)
    others = [label for label in np.argsort(-totals, kind="stable").tolist() if label != leaf.root]
    at_stake = stakes(routing, 0, None, leaf.root, others[0])
    fit = assess(stumps(leaf.root, others[0], rows, at_stake, costs.tops)[0], rows, at_stake, costs)
    return tidy(leaf.classes, leaf.classes, [fit.node]) if fit.pulls.saving > 0 else leaf


def fit_linear(
    below: int, above: int, at_stake: Stakes, setting: Setting, most: int, rng: np.random.Generator
) -> Fit:
    rows, costs = setting.rows, setting.costs
    node = Draft(_NO_STEPS, 0.0, 0.0, below, above)
    helped = at_stake.gains > 0
    helps = float(at_stake.gains @ helped)
    evening = helps / max(helps - float(at_stake.gains.sum()), helps, 1e-9)
    for balance in _BALANCE:
        evened = replace(
            at_stake, gains=at_stake.gains * np.where(helped, np.float32(1), np.float32(evening**balance))
        )
        fit = improve(assess(node, rows, evened, costs), rows, evened, costs, most, rng)
        node = fit.node
        if not len(node.steps):
            break
    return fit


def _fit_stump(empty: Draft, at_stake: Stakes, setting: Setting, most: int, rng: np.random.Generator) -> Fit:
    rows, costs = setting.rows, setting.costs
    starts = stumps(empty.below, empty.above, rows, at_stake, costs.tops)
    fit = max((assess(node, rows, at_stake, costs) for node in starts), key=lambda fit: fit.profit)
    return improve(fit, rows, at_stake, costs, most, rng)


def _fit_pair(empty: Draft, at_stake: Stakes, setting: Setting, most: int, rng: np.random.Generator) -> Fit:
    rows, costs = setting.rows, setting.costs
    fits = [assess(empty, rows, at_stake, costs)]
    for node in interaction(empty, rows, at_stake, most, setting.control, rng):
        swapped = node.below != empty.below
        oriented = at_stake.swapped() if swapped else at_stake
        fit = assess(node, rows, oriented, costs)
        for _ in _BALANCE:
            fit = improve(fit, rows, oriented, costs, most, rng)
        if swapped:
            savings = fit.pulls.savings + at_stake.gains
            pulls = replace(fit.pulls, saving=float(savings.sum()), savings=savings)
            fit = Fit(fit.node, pulls, pulls.saving - costs.of(fit.node))
        fits.append(fit)
    return max(fits, key=lambda fit: fit.profit)


def _insert_best(
    wiring: Wiring,
    edges: list[int],
    fits: list[tuple[Fit, Stakes]],
    routing: Routing,
    setting: Setting,
    forced: int,
) -> None:
    """Two nodes that mend the same rows cannot both claim the saving."""
    claimed = np.zeros(len(routing.success), np.float32)
    used: set[int] = set()
    for edge, (fit, at_stake) in sorted(zip(edges, fits, strict=True), key=lambda each: -each[1][0].profit):
        if not len(fit.node.steps) or edge in used:
            continue
        mended = fit.pulls.savings.clip(min=0)
        overlap = float(np.minimum(mended, claimed[at_stake.rows]).sum())
        worth = fit.pulls.saving - overlap - max(0.0, float(at_stake.gains.sum()))
        if (worth > _SHARE_OF_COST * setting.costs.of(fit.node) or len(used) < forced) and wiring.insert(
            edge, fit.node
        ):
            claimed[at_stake.rows] += mended
            used.add(edge)
