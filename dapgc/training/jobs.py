"""Carrying out several trainings through joblib: here in turn, or on whichever backend is active."""

import math
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import joblib

from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.model.arrays import Positions
from dapgc.options import Progress, TrainOptions
from dapgc.search.pace import seconds_left
from dapgc.table import Table
from dapgc.training.driver import train_model

Report = Callable[[Progress], None]


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """One training, on `rows` of the table or on all of it. `name` introduces its progress."""

    name: str
    restart: int = 0
    fold: int = 0
    rows: Positions | None = None


def share_time(options: TrainOptions, restarts: int) -> TrainOptions:
    """A model's time limit covers all its restarts."""
    if restarts < 1:
        raise DapgcError(f"restarts must be at least 1, not {restarts}")
    if options.time is None or restarts == 1:
        return options
    return replace(options, time=options.time / math.ceil(restarts / joblib.effective_n_jobs(None)))


def carry_out(
    jobs: Sequence[TrainingJob],
    table: Table,
    options: TrainOptions,
    *,
    validation: Table | None = None,
    progress: Report,
    stop: threading.Event,
    checkpoint: Path | None = None,
) -> Iterator[tuple[TrainingJob, Model]]:
    """Each job's model as it finishes. After a stop, only a job in this process hands back what it has."""
    here, started = joblib.effective_n_jobs(None) == 1, time.monotonic()

    def local(index: int) -> dict[str, Any]:
        def report(step: Progress) -> None:
            stage = step.stage if step.stage == "compiling" else f"{jobs[index].name}: {step.stage}"
            done = (index + step.done) / len(jobs)
            left = seconds_left(started, done, done) if index or step.seconds_left is not None else None
            progress(replace(step, stage=stage, done=done, seconds_left=left))

        return {"progress": report, "stop": stop, "checkpoint": checkpoint} if here else {}

    tasks = (
        joblib.delayed(_train)(index, table, job.rows, options, validation, job.restart, **local(index))
        for index, job in enumerate(jobs)
    )
    if joblib.parallel.get_active_backend()[0].supports_return_generator:
        results = joblib.Parallel(return_as="generator_unordered", batch_size=1)(tasks)
    else:
        results = chain.from_iterable(map(joblib.Parallel(batch_size=1), [tasks]))
    if not here:
        progress(Progress("waiting for workers", 0))
    for finished, (index, model) in enumerate(results if here else _until(stop, results), 1):
        if model is None:
            continue
        if not here:
            done = finished / len(jobs)
            left = seconds_left(started, done, done)
            progress(Progress(f"{jobs[index].name}: finished", done, model.point.score, None, left))
        yield jobs[index], model


def _train(
    index: int,
    table: Table,
    rows: Positions | None,
    options: TrainOptions,
    validation: Table | None,
    restart: int,
    **local: Any,
) -> tuple[int, Model | None]:
    if index and local and local["stop"].is_set():
        return index, None
    table = table if rows is None else table.take(rows)
    return index, train_model(table, options, validation=validation, restart=restart, **local)


def _until(stop: threading.Event, results: Iterator[Any]) -> Iterator[Any]:
    """joblib can only block on its next result, so another thread does the waiting."""
    arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def collect() -> None:
        try:
            while not stop.is_set():
                arrived.put(next(results))
        except BaseException as end:
            arrived.put(end)

    threading.Thread(target=collect, daemon=True).start()
    while not (stop.is_set() and arrived.empty()):
        try:
            result = arrived.get(timeout=0.1)
        except queue.Empty:
            continue
        if isinstance(result, StopIteration):
            return
        if isinstance(result, BaseException):
            raise result
        yield result
