"""A model by the default search, with an estimate from rows that neither fitted nor chose it."""

from dataclasses import replace
from functools import partial

import numpy as np

from dapgc.lowering import size_in_bytes
from dapgc.model import Model, Point, Round, Training
from dapgc.options import TrainOptions
from dapgc.search import folds
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control
from dapgc.search.folds import Fold, Positions, Split
from dapgc.search.ladder import Ladder, Outcome
from dapgc.search.problem import Problem
from dapgc.search.rows import thin_out
from dapgc.search.scales import Scales
from dapgc.search.sketch import freeze, predict
from dapgc.training.encoded import EncodedTable
from dapgc.training.points import Confusion, confusion, share

# A graph of some kilobytes gains nothing from more.
_MOST_ROWS = 400_000
_MOST_CELLS = 200_000_000


def train_default(
    source: EncodedTable,
    validation: EncodedTable | None,
    options: TrainOptions,
    restart: int,
    control: Control,
    journal: Checkpoint,
) -> Model:
    features, classes = source.features, len(source.schema.labels)
    split, estimate = _split(source, validation, np.random.default_rng(options.seed))
    measure = partial(size_in_bytes, features=features)
    scales = Scales.of(features, split.final)
    problem = Problem(scales, classes, measure, options.max_bytes, options.max_instructions, control)
    outcome = Ladder(problem, split, (options.seed, restart), journal).run()

    candidates, held_out = outcome.candidates, outcome.held_out
    scores = [share(held_out.score(each.predicted)) for each in candidates]
    front = held_out.front(candidates, outcome.chosen)

    def point(index: int) -> Point:
        graph = freeze(candidates[index].sketch, split.final)
        return Point(graph, scores[index], _judge(index, outcome, split, options))

    curve = tuple(
        Round(each.bytes, share(each.fitted), score) for each, score in zip(candidates, scores, strict=True)
    )
    training = Training("default", options.seed, len(source.table), estimate, curve)
    return Model(source.schema, features, tuple(map(point, front)), front.index(outcome.chosen), training)


def _split(
    source: EncodedTable, validation: EncodedTable | None, rng: np.random.Generator
) -> tuple[Split, str]:
    """The split, and the words that tell the user where the estimate comes from."""
    table = source.table
    everything = np.arange(len(table))
    if validation is not None:
        choose, judge = (validation.rows(half) for half in folds.halve(validation.table.classes, rng))
        fit = source.rows(*_affordable(source, everything, rng))
        return Split(
            [Fold(fit, choose)], fit, judge
        ), "the half of the validation table that did not choose the model"
    groups, by_group = table.groups, "" if table.groups is None else ", in whole groups"
    if groups is None and _is_a_log(source, rng):
        groups, by_group = (
            folds.stretches(table.classes),
            ", in unbroken stretches since the rows look like a log",
        )
    if not folds.is_enough_to_hold_out(table.classes, groups):
        chosen, boosts = _affordable(source, everything, rng)
        split = folds.cross(source.rows(chosen, boosts), None if groups is None else groups[chosen], rng)
        return split, f"{len(split.folds)}-fold cross-validation of the search{by_group}"
    fitting, choosing, judging = folds.hold_out(table.classes, groups, rng)
    fitting, boosts = _affordable(source, fitting, rng)
    final = source.rows(np.append(fitting, choosing), np.append(boosts, np.ones(len(choosing), np.float32)))
    fold = Fold(final.take(np.arange(len(fitting))), final.take(np.arange(len(fitting), len(final))))
    return Split(
        [fold], final, source.rows(judging)
    ), f"held out from both fitting and choosing the model{by_group}"


def _is_a_log(source: EncodedTable, rng: np.random.Generator) -> bool:
    firsts, nexts = map(source.rows, folds.neighbour_pairs(source.table.classes, rng))
    return bool(source.features and len(firsts)) and folds.is_a_log(
        firsts, nexts, Scales.of(source.features, firsts)
    )


def _affordable(
    source: EncodedTable, rows: Positions, rng: np.random.Generator
) -> tuple[Positions, np.ndarray]:
    most = min(_MOST_ROWS, _MOST_CELLS // max(1, len(source.features)))
    if len(rows) <= most:
        return rows, np.ones(len(rows), np.float32)
    chosen, boosts = thin_out(source.table.classes[rows], most, rng)
    return rows[chosen], boosts / boosts.mean()


def _judge(index: int, outcome: Outcome, split: Split, options: TrainOptions) -> Confusion:
    candidates, held_out = outcome.candidates, outcome.held_out
    if split.judge is not None:
        return confusion(split.judge.classes, predict(candidates[index].sketch, split.judge))
    predicted = candidates[index].predicted.copy()
    if index == outcome.chosen:
        # Each fold is judged at the size that the other folds would have chosen.
        ends = np.cumsum([len(fold.choose) for fold in split.folds])
        for own in np.split(np.arange(len(predicted)), ends[:-1]):
            weights = held_out.weights.copy()
            weights[own] = 0
            chosen = replace(held_out, weights=weights).choose(candidates, options.max_bytes is not None)
            predicted[own] = candidates[chosen].predicted[own]
    return confusion(held_out.classes, predicted)
