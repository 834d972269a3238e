"""The paper's crossover on any edge: a new node that picks between where it leads and another place."""

from dataclasses import replace

import msgspec
import numpy as np

from dapgc.search.detours import detours
from dapgc.search.interactions import interaction
from dapgc.search.moves import Setting
from dapgc.search.refit import Fit, assess, improve
from dapgc.search.routing import Routing
from dapgc.search.sketch import Draft, Sketch
from dapgc.search.stakes import Stakes, stakes
from dapgc.search.wiring import Wiring, path_lengths
from dapgc.search.x import X

# How evenly the two sides weigh in each Newton step. An uneven start would settle for a constant.
_BALANCE = eval(X("BAL", "(1.0, 1.0, 0.6, 0.3, 0.0, 0.0)"))
_NO_STEPS = np.empty((0, 3), np.int32)


def grow(sketch: Sketch, setting: Setting, tries: int, screen: bool, rng: np.random.Generator) -> Sketch:
    """Fit a node on each of `tries` promising edges and keep those that pay. `screen` adds a feature pair."""
    routing = setting.route(Sketch(sketch.classes, sketch.root, tuple(msgspec.structs.replace(n, sharpness=n.sharpness*X('HARD',1.0)) for n in sketch.nodes)))
    wiring = Wiring(sketch, setting.longest)
    table = detours(sketch, routing, setting.control)
    before, onward = path_lengths(sketch)
    spent = before[:, None] + np.maximum(onward, onward[wiring.targets][:, None])
    allowed = wiring.acyclic() & (spent < (setting.longest or np.inf))
    purity = table.helps / (table.helps + np.abs(table.hurts) + 1e-9)
    promise = allowed * table.helps * purity ** X("PUR", 0.5) * np.exp(X("NOISE", 0.3) * rng.gumbel(size=allowed.shape))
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
        return _fit_linear(empty, at_stake, setting, most, own_rng), at_stake

    fits = setting.control.map(job, list(zip(sites, rng.spawn(len(sites)), strict=True)))
    _insert_best(wiring, [edge for edge, _, _ in sites], fits, routing, setting)
    return wiring.sketch()


def _fit_linear(node: Draft, at_stake: Stakes, setting: Setting, most: int, rng: np.random.Generator) -> Fit:
    rows, costs = setting.rows, setting.costs
    helped = at_stake.gains > 0
    helps = float(at_stake.gains @ helped)
    evening = helps / max(helps - float(at_stake.gains.sum()), helps, 1e-9)
    for balance in _BALANCE:
        evened = replace(at_stake, gains=at_stake.gains * np.where(helped, np.float32(1), np.float32(evening**balance)))
        fit = improve(assess(node, rows, evened, costs), rows, evened, costs, most, rng)
        node = fit.node
        if not len(node.steps):
            break
    return fit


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
    wiring: Wiring, edges: list[int], fits: list[tuple[Fit, Stakes]], routing: Routing, setting: Setting
) -> None:
    """Two nodes that mend the same rows cannot both claim the saving."""
    claimed = np.zeros(len(routing.success), np.float32)
    used = set()
    for edge, (fit, at_stake) in sorted(zip(edges, fits, strict=True), key=lambda each: -each[1][0].profit):
        if not len(fit.node.steps) or edge in used:
            continue
        mended = fit.pulls.savings.clip(min=0)
        overlap = float(np.minimum(mended, claimed[at_stake.rows]).sum())
        worth = fit.pulls.saving - overlap - max(0.0, float(at_stake.gains.sum()))
        if worth > X("EAGER", -1000.) * setting.costs.of(fit.node) and wiring.insert(edge, fit.node):
            claimed[at_stake.rows] += mended
            used.add(edge)
