"""A model by the default search, with an estimate from rows that neither fitted nor chose it."""

from dataclasses import replace
from functools import partial

import numpy as np

from dapgc.lowering import size_in_bytes
from dapgc.model import Model, Point, Round, Training
from dapgc.options import TrainOptions
from dapgc.search.budgets import BudgetSearch
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control
from dapgc.search.problem import Problem
from dapgc.search.scales import Scales
from dapgc.search.selection import HeldOut
from dapgc.search.soft_graph import freeze, predict
from dapgc.search.tuning import DEFAULT_TUNING, Tuning
from dapgc.training.encoded import EncodedTable, split_rows
from dapgc.training.points import Confusion, confusion, share


def train_default(
    source: EncodedTable,
    validation: EncodedTable | None,
    options: TrainOptions,
    restart: int,
    control: Control,
    checkpoint: Checkpoint,
    tuning: Tuning = DEFAULT_TUNING,
) -> Model:
    features, classes = source.features, len(source.schema.labels)
    split, estimate = split_rows(source, validation, np.random.default_rng(options.seed))
    measure = partial(size_in_bytes, features=features)
    scales = Scales.of(features, split.final)
    problem = Problem(scales, classes, measure, options.max_bytes, options.max_instructions, control, tuning)
    candidates, chosen = BudgetSearch(problem, split, (options.seed, restart), checkpoint).run()

    held_out = HeldOut.of(split.folds)
    scores = [share(held_out.score(each.predicted)) for each in candidates]
    front = held_out.front(candidates, chosen)

    def judged(index: int) -> Confusion:
        if split.judge is not None:
            return confusion(split.judge.classes, predict(candidates[index].graph, split.judge))
        predicted = candidates[index].predicted.copy()
        if index == chosen:
            # Each fold is judged at the size that the other folds would have chosen.
            ends = np.cumsum([len(fold.choose) for fold in split.folds])
            for own in np.split(np.arange(len(predicted)), ends[:-1]):
                others = replace(held_out, weights=held_out.weights.copy())
                others.weights[own] = 0
                theirs = others.choose(candidates, options.max_bytes is not None, tuning)
                predicted[own] = candidates[theirs].predicted[own]
        return confusion(held_out.classes, predicted)

    points = tuple(Point(freeze(candidates[i].graph, split.final), scores[i], judged(i)) for i in front)
    curve = tuple(
        Round(each.bytes, share(each.fitted), score) for each, score in zip(candidates, scores, strict=True)
    )
    training = Training("default", options.seed, len(source.table), estimate, curve)
    return Model(source.schema, features, points, front.index(chosen), training)
