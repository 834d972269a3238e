"""A model by the default search, with an estimate from rows that neither fitted nor chose it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from dapgc.errors import DapgcError
from dapgc.lowering.measure_table import whole_size
from dapgc.model import Model, Point, Round, Training
from dapgc.model.features import Feature
from dapgc.model.graph import Graph
from dapgc.model.stream import Stream
from dapgc.options import TrainOptions
from dapgc.search.budgets import BudgetSearch
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control, Stopped
from dapgc.search.kernel.rows import Rows
from dapgc.search.measure_choice import first_use_bytes
from dapgc.search.operating_point import at_operating_point, delivers, weighted_for
from dapgc.search.problem import Problem
from dapgc.search.scales import Scales
from dapgc.search.soft_graph import predict
from dapgc.search.tuning import DEFAULT_TUNING, Tuning
from dapgc.training.encoded import EncodedTable, split_rows
from dapgc.training.narrowing import within_limits
from dapgc.training.points import Confusion, confusion, share
from dapgc.training.weights import operating_point
from dapgc.training.windowing import row_noun_of, stream_of

# With both teams and differences, the interpreter can pass by so much the 512 bytes that the manual promises.
_CROWDED_BYTES = 110


def train_default(
    source: EncodedTable,
    validation: EncodedTable | None,
    options: TrainOptions,
    restart: int,
    control: Control,
    checkpoint: Checkpoint,
    tuning: Tuning = DEFAULT_TUNING,
) -> Model:
    features, classes, wanted = (
        source.features,
        len(source.schema.labels),
        operating_point(source.table, options),
    )
    if wanted and validation and not 0 < np.mean(validation.table.classes == wanted.label) < 1:
        label, noun = source.schema.labels[wanted.label], row_noun_of(source.table)
        raise DapgcError(f"the validation table needs {noun}s of {label!r} and {noun}s of another label")
    rng = np.random.default_rng(options.seed)
    split, estimate = split_rows(source, validation, wanted is not None, rng)
    with suppress(Stopped):
        features, split, options = within_limits(source, split, options, control, tuning, rng)
    stream = stream_of(source.table)
    problem = _problem(features, stream, split.final, classes, options, control, tuning)
    if wanted and features:
        with suppress(Stopped):
            problem, split = weighted_for(wanted, problem, split, rng)
    search = BudgetSearch(problem, split, (options.seed, restart), checkpoint)
    # A point that is set on the folds' graphs holds only for a graph that was fitted as they were.
    candidates, chosen = search.run(finish=not wanted or len(split.folds) == 1)
    held_out = search.held_out
    curve = tuple(
        Round(each.bytes, share(each.fitted), share(held_out.accuracy(each.predicted))) for each in candidates
    )
    front, moved = held_out.front(candidates, chosen), {}
    if wanted:
        moved = {index: at_operating_point(wanted, candidates[index], split, held_out) for index in front}
        front = [index for index in front if delivers(wanted, moved[index], split, held_out)] or front
        chosen = chosen if chosen in front else front[held_out.choose([candidates[index] for index in front])]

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
                predicted[own] = candidates[others.choose(candidates)].predicted[own]
        return confusion(held_out.classes, predicted)

    def point(index: int) -> Point:
        own = moved.get(index, candidates[index])
        counts = confusion(held_out.classes, own.predicted) if wanted else judged(index)
        return Point(own.frozen(split.final), share(held_out.score(own.probabilities)), counts)

    training = Training("default", options.seed, len(source.table), estimate, curve, operating_point=wanted)
    return Model(
        source.schema, features, tuple(map(point, front)), front.index(chosen), training, stream=stream
    )


def _problem(
    features: tuple[Feature, ...],
    stream: Stream | None,
    rows: Rows,
    classes: int,
    options: TrainOptions,
    control: Control,
    tuning: Tuning,
) -> Problem:
    def measure(graph: Graph) -> int:
        is_crowded = graph.teams and any(len(features[index].slots) > 1 for index in graph.used_features)
        return whole_size(graph, features, stream) + _CROWDED_BYTES * bool(options.max_bytes and is_crowded)

    sources = [first_use_bytes(stream.measures[f.slot], stream, tuning) for f in features] if stream else []
    if stream:
        tuning = tuning.for_windows(bool(options.max_bytes))
    elif options.max_bytes:
        tuning = tuning.under_a_limit(min(options.max_bytes, len(rows)))
    tuning = tuning.under_a_time_limit() if options.max_mean_instructions else tuning
    return Problem(
        Scales.of(features, rows, sources),
        classes,
        measure,
        options.max_bytes,
        options.max_instructions,
        control,
        tuning.with_effort(options.effort),
        max_mean_instructions=options.max_mean_instructions,
    )
