"""Moving the decision for one class to a wanted recall or rate of false alarms."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from dapgc.model import OperatingPoint
from dapgc.model.arrays import Positions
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
_SHIFTS = np.array([-np.inf, *np.sinh(np.linspace(-5, 5, 41)) / 4, np.inf])
_FINE_SHIFTS = 20


def _rates(
    wanted: OperatingPoint, alarms: NDArray[np.bool_], rows: Rows | HeldOut
) -> tuple[NDArray, NDArray]:
    """For each set of alarms, the share of errors of the kind that the aim limits, and of the other kind."""
    own = rows.classes == wanted.label
    misses, false_alarms = (
        wrong[..., side] @ rows.weights[side] / (rows.weights[side].sum() or 1)
        for wrong, side in ((~alarms, own), (alarms, ~own))
    )
    return (false_alarms, misses) if wanted.min_recall is None else (misses, false_alarms)


def _allowed(wanted: OperatingPoint) -> float:
    return wanted.max_false_alarms or 0 if wanted.min_recall is None else 1 - wanted.min_recall


def _ranked(wanted: OperatingPoint, alarms: NDArray[np.bool_], rows: Rows | HeldOut, aim: float) -> Positions:
    """Several sets of alarms on these rows, best first. Those that miss the aim come last."""
    failures, others = _rates(wanted, alarms, rows)
    return np.lexsort((failures, others, np.maximum(failures - aim - 1e-7, 0)))


def _by_merit(wanted: OperatingPoint, alarms: NDArray[np.bool_], held_out: HeldOut) -> Positions:
    allowed = _allowed(wanted)
    rows = int(((held_out.classes == wanted.label) == (wanted.min_recall is not None)).sum())
    margin = held_out.problem.tuning.operating_standard_errors * math.sqrt(
        allowed * (1 - allowed) / max(rows, 1)
    )
    return _ranked(wanted, alarms, held_out, max(allowed - margin, 0))


def weighted_for(
    wanted: OperatingPoint, problem: Problem, split: Split, rng: np.random.Generator
) -> tuple[Problem, Split]:
    """With the class weighted so that a teacher's most likely class about meets the aim."""
    shares = train_teachers(problem, split, rng).held_out
    leads = np.log(shares[wanted.label] / np.delete(shares, wanted.label, axis=0).max(axis=0))
    # Of weights that tie, the nearest to 1 comes first.
    logs = np.array(sorted(np.linspace(-1, 1, 101) * math.log(problem.tuning.most_operating_weight), key=abs))
    ideal = math.exp(logs[_by_merit(wanted, leads + logs[:, None] > 0, HeldOut.of(problem, split.folds))[0]])
    own = float(np.average(split.final.classes == wanted.label, weights=split.final.weights))
    # The search drops a class that weighs too little, and no moved threshold can bring it back.
    least = problem.tuning.least_operating_share / problem.classes
    factor = max(ideal, 1, least * (1 - own) / ((1 - least) * own) if own else 1)
    # Thresholds that must move far depend on how well the graph ranks rows.
    problem = replace(problem, tuning=problem.tuning.for_an_alarm()) if factor == ideal else problem
    mean = 1 + (factor - 1) * own

    def weighted(rows: Rows) -> Rows:
        return replace(
            rows,
            weights=rows.weights
            * (np.where(rows.classes == wanted.label, factor, 1) / mean).astype(np.float32),
        )

    return problem, Split(
        [Fold(weighted(fold.fit), weighted(fold.choose)) for fold in split.folds], weighted(split.final), None
    )


def at_operating_point(
    wanted: OperatingPoint, candidate: Candidate, split: Split, held_out: HeldOut
) -> Candidate:
    """Every threshold moves by the same number of logits: the one that serves the held-out rows best.

    A single fold's rows must not have fitted the shipped graph, which is then the one that they judge.
    """
    problem, folds, label = held_out.problem, split.folds, wanted.label
    shipped = _shifter(candidate.graph, label, split.final, problem)
    judged = [shipped]
    if len(folds) > 1:
        judged = [
            _shifter(at.graph, label, f.fit, problem)
            for at, f in zip(candidate.solutions, folds, strict=False)
        ]

    @cache
    def predicted(shift: float) -> NDArray[np.int32]:
        return np.concatenate(
            [predict(each(shift), fold.choose) for each, fold in zip(judged, folds, strict=True)]
        )

    shifts = best = _best_shifts(
        lambda shift: predicted(shift) == label, partial(_by_merit, wanted, held_out=held_out)
    )
    if len(folds) > 1:
        # Its logits have another scale, so it moves until it has the rate that they had on their own rows.
        fitted = (predict(each(best[0]), fold.fit) == label for each, fold in zip(judged, folds, strict=True))
        rate = np.mean(
            [_rates(wanted, alarms, fold.fit)[0] for alarms, fold in zip(fitted, folds, strict=True)]
        )
        rank = partial(_ranked, wanted, rows=split.final, aim=min(float(rate), _allowed(wanted)))
        shifts = _best_shifts(lambda shift: predict(shipped(shift), split.final) == label, rank)
    # A moved threshold can need another bit. A constant always fits.
    sizes = ((shift, problem.measure(freeze(shipped(shift)))) for shift in shifts)
    shift, size = next((shift, size) for shift, size in sizes if size <= (problem.max_bytes or size))
    answers = predicted(best[0] if len(folds) > 1 and math.isfinite(shift) else shift)
    return replace(
        candidate, shipped=Solution(shipped(shift), size, candidate.shipped.price), predicted=answers
    )


def delivers(wanted: OperatingPoint, moved: Candidate, split: Split, held_out: HeldOut) -> bool:
    """Whether the shipped graph does on its own rows what the folds' promise. Some cannot be moved finely."""
    if len(split.folds) == 1:
        return True
    own = _rates(wanted, predict(moved.graph, split.final) == wanted.label, split.final)[1]
    promised = _rates(wanted, moved.predicted == wanted.label, held_out)[1]
    rows = int(((held_out.classes == wanted.label) == (wanted.min_recall is None)).sum())
    error = math.sqrt(promised * (1 - promised) / max(rows, 1))
    return bool(own <= promised + held_out.problem.tuning.stuck_standard_errors * error + 1e-6)


def _best_shifts(alarms_at: Callable[[float], NDArray], rank: Callable[[NDArray], Positions]) -> list[float]:
    """Best first, from a coarse grid and a fine one about its best. Ties go to the least."""
    alarms = {shift: alarms_at(shift) for shift in _SHIFTS.tolist()}

    def in_order() -> list[float]:
        shifts = sorted(alarms, key=abs)
        return [shifts[at] for at in rank(np.array([alarms[shift] for shift in shifts]))]

    at = int(_SHIFTS.searchsorted(in_order()[0]).clip(2, len(_SHIFTS) - 3))
    fine = np.linspace(_SHIFTS[at - 1], _SHIFTS[at + 1], _FINE_SHIFTS)
    alarms |= {shift: alarms_at(shift) for shift in fine.tolist()}
    return in_order()


def _shifter(graph: SoftGraph, label: int, rows: Rows, problem: Problem) -> Callable[[float], SoftGraph]:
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

    def shifted(shift: float) -> SoftGraph:
        if math.isinf(shift):
            return always if shift > 0 else never
        return structs.replace(
            graph,
            nodes=tuple(moved(node, shift * lean) for node, lean in zip(graph.nodes, leans, strict=True)),
            teams=tuple(tuple(moved_bid(bid, shift) for bid in team) for team in graph.teams),
        )

    return shifted
