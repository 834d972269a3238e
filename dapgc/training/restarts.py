"""Training one model, or the best of several restarts."""

import glob
import math
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from dapgc.errors import DapgcError
from dapgc.lowering import size_of
from dapgc.model import Model, model_file
from dapgc.options import Progress, TrainOptions
from dapgc.table import Table
from dapgc.table.spelling import listed, quoted
from dapgc.training.driver import fingerprint, train_model
from dapgc.training.jobs import Report, TrainingJob, carry_out, share_time
from dapgc.training.windowing import all_windows, finished, stream_of, windowed

DEFAULT_OPTIONS = TrainOptions()
_STANDARD_ERRORS_TO_HAVE_LEARNED = 2.5
_BYTES_TO_LEARN_ANYTHING, _VALIDATION_ROWS_TO_SHOW_LEARNING = 32, 100


def train(
    table: Table,
    options: TrainOptions = DEFAULT_OPTIONS,
    *,
    validation: Table | None = None,
    restarts: int = 1,
    progress: Report | None = None,
    stop: threading.Event | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Model:
    """The model that scores best on held-out rows among `restarts` searches.

    Setting `stop` returns the best model so far. A run with a `checkpoint` goes on from that file if it
    exists, keeps it up to date, and deletes it at the end.
    """
    options, path = share_time(options, restarts), None if checkpoint is None else Path(checkpoint)
    samples, table = table, windowed(table, options)
    if validation is not None and (stream := stream_of(table)):
        validation = all_windows(validation, stream)
    if restarts == 1:
        model = train_model(
            table, options, validation=validation, progress=progress, stop=stop, checkpoint=path
        )
    else:
        model = _best_restart(table, options, validation, restarts, progress, stop or threading.Event(), path)
    if not (stop and stop.is_set()):
        refuse_if_unfinished(model)
        is_judged = validation is None or len(validation) >= _VALIDATION_ROWS_TO_SHOW_LEARNING
        if table.other_targets and is_judged and (options.max_bytes or math.inf) >= _BYTES_TO_LEARN_ANYTHING:
            _refuse_doubtful_target(model, table)
    return finished(model, samples, len(table))


def refuse_if_unfinished(model: Model) -> None:
    if model.training.ran_out_of_time and not model.graph.vertices:
        raise DapgcError("the time limit ended the search before it found any rule; give it more --time")


def _refuse_doubtful_target(model: Model, table: Table) -> None:
    """A target that was a guess among several, and that nothing predicts, was probably the wrong guess."""
    learned = bool(model.graph.vertices)
    if model.point.confusion:
        true, predicted, rows = np.array(model.point.confusion).T
        shares, classes = rows / rows.sum(), len(model.schema.labels)
        by_chance = np.bincount(true, shares, classes) @ np.bincount(predicted, shares, classes)
        # Cohen's kappa, against its standard error.
        gain, error = shares[true == predicted].sum() - by_chance, (1 - by_chance) / rows.sum() ** 0.5
        # Rows of one class cannot show it.
        learned = len(set(true)) == 1 or (learned and gain > _STANDARD_ERRORS_TO_HAVE_LEARNED * error)
    if not learned:
        raise DapgcError(
            f"nothing predicts the last column, {quoted(model.schema.target)}, which was taken for the "
            f"labels; name it or another with --target: candidates are {listed(table.other_targets)}"
        )


def _best_restart(
    table: Table,
    options: TrainOptions,
    validation: Table | None,
    restarts: int,
    progress: Report | None,
    stop: threading.Event,
    path: Path | None,
) -> Model:
    # Each restart's model waits for the others in a file. Other data or options give other names.
    digest = fingerprint([table, validation], options, 0)[:12] if path else ""
    kept = {n: Path(f"{path}.restart-{n + 1}-{digest}") for n in range(restarts) if path}
    models = {restart: model_file.load(file) for restart, file in kept.items() if file.exists()}
    jobs = [TrainingJob(f"restart {n + 1} of {restarts}", n) for n in range(restarts) if n not in models]

    def report(step: Progress) -> None:
        leader = best_of(models.values()) if models else None
        if leader and leader.point.score > (step.score or 0):
            step = replace(step, score=leader.point.score, bytes=size_of(leader))
        if progress:
            progress(step)

    for job, model in carry_out(
        jobs, table, options, validation=validation, progress=report, stop=stop, checkpoint=path
    ):
        models[job.restart] = model
        if path and not stop.is_set():
            model_file.save(model, kept[job.restart])
    if not models:
        raise DapgcError("stopped before any restart had finished")
    if path and not stop.is_set():
        discard_checkpoint(path)
    return _with_fair_estimate(best_of(models[restart] for restart in sorted(models)), list(models.values()))


def _with_fair_estimate(best: Model, models: list[Model]) -> Model:
    """Where the same folds both pick a restart and judge it, the median restart's estimate is fair."""
    point = best.point
    if sum(rows for _, _, rows in point.confusion) == best.training.rows:
        ranked = sorted((model.point.score, model.point.confusion) for model in models)
        point = structs.replace(point, confusion=ranked[(len(ranked) - 1) // 2][1])
    training = structs.replace(
        best.training, ran_out_of_time=any(each.training.ran_out_of_time for each in models)
    )
    front = (*best.front[: best.chosen], point, *best.front[best.chosen + 1 :])
    return structs.replace(best, front=front, training=training)


def discard_checkpoint(checkpoint: str | os.PathLike[str]) -> None:
    """Delete a checkpoint and the finished restarts that were kept beside it."""
    path = Path(checkpoint)
    for file in path, *path.parent.glob(f"{glob.escape(path.name)}.restart-*-{'[0-9a-f]' * 12}"):
        if file.is_file():
            file.unlink()


def best_of(models: Iterable[Model]) -> Model:
    """The smallest of those with the top score, and the first of those."""
    candidates = list(models)
    top = max(model.point.score for model in candidates)
    return min((model for model in candidates if model.point.score == top), key=size_of)
