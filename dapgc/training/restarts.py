"""Training one model, or the best of several restarts."""

import glob
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dapgc.errors import DapgcError
from dapgc.lowering import size_in_bytes
from dapgc.model import Model, model_file
from dapgc.options import Progress, TrainOptions
from dapgc.table import Table
from dapgc.training.driver import fingerprint, train_model
from dapgc.training.jobs import Job, Report, carry_out, share_time

DEFAULT_OPTIONS = TrainOptions()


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
    if restarts == 1:
        return train_model(
            table, options, validation=validation, progress=progress, stop=stop, checkpoint=path
        )
    stop = stop or threading.Event()
    # Each restart's model waits for the others in a file. Other data or options give other names.
    digest = fingerprint([table, validation], options, 0)[:12] if path else ""
    kept = {n: Path(f"{path}.restart-{n + 1}-{digest}") for n in range(restarts) if path}
    models = {restart: model_file.load(file) for restart, file in kept.items() if file.exists()}
    jobs = [Job(f"restart {n + 1} of {restarts}", n) for n in range(restarts) if n not in models]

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
    return best_of(models[restart] for restart in sorted(models))


def discard_checkpoint(checkpoint: str | os.PathLike[str]) -> None:
    """Delete a checkpoint and the finished restarts that were kept beside it."""
    path = Path(checkpoint)
    for file in path, *path.parent.glob(f"{glob.escape(path.name)}.restart-*-{'[0-9a-f]' * 12}"):
        if file.is_file():
            file.unlink()


def size_of(model: Model) -> int:
    return size_in_bytes(model.graph, model.features)


def best_of(models: Iterable[Model]) -> Model:
    """The smallest of those with the top score, and the first of those."""
    candidates = list(models)
    top = max(model.point.score for model in candidates)
    return min((model for model in candidates if model.point.score == top), key=size_of)
