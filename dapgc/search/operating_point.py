"""Moving the decision for one class to a wanted recall or rate of false alarms."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from dapgc.model import OperatingPoint
from dapgc.model.ops import MAX_ACCUMULATOR
from dapgc.search.candidates import Candidate
from dapgc.search.folds import Fold, Split
from dapgc.search.kernel.accumulate import extremes
from dapgc.search.kernel.rows import Rows
from dapgc.search.local_search import Solution
from dapgc.search.problem import Problem
from dapgc.search.selection import HeldOut
from dapgc.search.soft_graph import SoftGraph, SoftNode, classes_reached, freeze, hard_routing, predict, tidy
from dapgc.search.teacher.choice import train_teachers

# In logits: fine near 0, where the class weight has already put the decision, and far enough for any gate.
_SHIFTS = np.append(np.sinh(np.linspace(-1, 1, 61) * 5) * 0.25, [-np.inf, np.inf])


def _by_merit(wanted: OperatingPoint, alarms: NDArray[np.bool_], held_out: HeldOut) -> NDArray[np.intp]:
    """Several sets of alarms on the held-out rows, best first. Those that miss the aim come last."""
    own = held_out.classes == wanted.label
    recalls, false_alarms = (
        alarms[:, side] @ held_out.weights[side] / (held_out.weights[side].sum() or 1) for side in (own, ~own)
    )
    if wanted.min_recall is not None:
        failures, others, allowed, rows = 1 - recalls, false_alarms, 1 - wanted.min_recall, own.sum()
    else:
        failures, others, allowed, rows = (
            false_alarms,
            1 - recalls,
            wanted.max_false_alarms or 0,
            (~own).sum(),
        )
    margin = held_out.problem.tuning.operating_standard_errors * math.sqrt(
        allowed * (1 - allowed) / max(rows, 1)
    )
    return np.lexsort((failures, others, np.maximum(failures - max(allowed - margin, 0) - 1e-9, 0)))


def _meets(wanted: OperatingPoint, graph: SoftGraph, rows: Rows) -> bool:
    alarms, own = predict(graph, rows) == wanted.label, rows.classes == wanted.label
    if wanted.min_recall is not None:
        return bool(rows.weights[own & ~alarms].sum() <= (1 - wanted.min_recall) * rows.weights[own].sum())
    return bool(
        rows.weights[~own & alarms].sum() <= (wanted.max_false_alarms or 0) * rows.weights[~own].sum()
    )


def weighted_for(wanted: OperatingPoint, problem: Problem, split: Split, rng: np.random.Generator) -> Split:
    """The split, with the class weighted so that a teacher's most likely class about meets the aim."""
    shares = train_teachers(problem, split, rng).held_out
    leads = np.log(shares[wanted.label] / np.delete(shares, wanted.label, axis=0).max(axis=0))
    # Of weights that tie, the nearest to 1 comes first.
    logs = np.array(sorted(np.linspace(-1, 1, 101) * math.log(problem.tuning.most_operating_weight), key=abs))
    factor = math.exp(logs[_by_merit(wanted, leads + logs[:, None] > 0, HeldOut.of(problem, split.folds))[0]])
    own = float(np.average(split.final.classes == wanted.label, weights=split.final.weights))
    # The search drops a class that weighs too little, and no moved threshold can bring it back.
    least = problem.tuning.least_operating_share / problem.classes
    factor = max(factor, 1, least * (1 - own) / ((1 - least) * own) if own else 1)
    mean = 1 + (factor - 1) * own

    def weighted(rows: Rows) -> Rows:
        return replace(
            rows,
            weights=rows.weights
            * (np.where(rows.classes == wanted.label, factor, 1) / mean).astype(np.float32),
        )

    return Split(
        [Fold(weighted(fold.fit), weighted(fold.choose)) for fold in split.folds], weighted(split.final), None
    )


def at_operating_point(
    wanted: OperatingPoint, candidate: Candidate, split: Split, held_out: HeldOut
) -> Candidate:
    """Every threshold moves by the same number of logits: the one that serves the held-out rows best.

    A single fold's rows must not have fitted the shipped graph, which is then the one that they judge.
    """
    problem, folds = held_out.problem, split.folds
    judged = [candidate.graph] if len(folds) == 1 else [at.graph for at in candidate.solutions[:-1]]
    shifts = sorted(_SHIFTS.tolist(), key=abs)
    by_fold = [
        [predict(moved, fold.choose) for moved in _shifted(graph, wanted.label, fold.fit, shifts, problem)]
        for graph, fold in zip(judged, folds, strict=True)
    ]
    predicted = np.concatenate(by_fold, axis=1)
    graphs = _shifted(candidate.graph, wanted.label, split.final, shifts, problem)
    # The folds' graphs stand in for the shipped one only if it meets the aim on its own rows.
    order = (
        index
        for index in _by_merit(wanted, predicted == wanted.label, held_out)
        if len(folds) == 1 or _meets(wanted, graphs[index], split.final)
    )
    # A moved threshold can need another bit. A constant always fits.
    sizes = ((index, problem.measure(freeze(graphs[index]))) for index in order)
    index, size = next((index, size) for index, size in sizes if size <= (problem.max_bytes or size))
    return replace(
        candidate, shipped=Solution(graphs[index], size, candidate.shipped.price), predicted=predicted[index]
    )


def _shifted(
    graph: SoftGraph, label: int, rows: Rows, shifts: Sequence[float], problem: Problem
) -> list[SoftGraph]:
    """Each node leans to the side on which more of these rows get the label, and so does its bid.

    An infinite shift gives the label always or never, so some shift meets any aim.
    """
    totals = np.bincount(rows.classes, rows.weights, graph.classes)
    totals[label] = -1
    always, never = (tidy(graph.classes, root, []) for root in (label, int(totals.argmax())))
    ways = hard_routing(graph, rows)
    alarms = classes_reached(ways, graph.classes) == label
    shares = [float(alarms[way.rows].mean()) if len(way.rows) else float(way.target == label) for way in ways]
    leans = np.subtract(
        shares[2 : 2 * len(graph.nodes) + 1 : 2], shares[1 : 2 * len(graph.nodes) : 2]
    ).tolist()

    def moved(node: SoftNode, shift: float) -> SoftNode:
        return structs.replace(node, threshold=node.threshold - shift / node.sharpness)

    def moved_bid(bid: SoftNode, shift: float) -> SoftNode:
        """No further than its sum allows without overflow."""
        low, high = extremes(bid.steps, problem.scales.tops)
        threshold = min(max(moved(bid, shift).threshold, high - MAX_ACCUMULATOR), low + MAX_ACCUMULATOR)
        return structs.replace(bid, threshold=float(threshold)) if bid.above == label else bid

    return [
        structs.replace(
            graph,
            nodes=tuple(moved(node, shift * lean) for node, lean in zip(graph.nodes, leans, strict=True)),
            teams=tuple(tuple(moved_bid(bid, shift) for bid in team) for team in graph.teams),
        )
        if math.isfinite(shift)
        else (always if shift > 0 else never)
        for shift in shifts
    ]
