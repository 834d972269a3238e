"""Carrying out several trainings through joblib: here in turn, or on whichever backend is active."""

from __future__ import annotations

import math
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dapgc.model import Model
from dapgc.options import Progress, TrainOptions

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from dapgc.table import Table

Report = Callable[[Progress], None]


@dataclass(frozen=True, eq=False)
class Run:
    """One training, on `rows` of the table or on all of it. `name` introduces its progress."""

    name: str
    restart: int = 0
    fold: int = 0
    rows: NDArray[np.intp] | None = None


def share_time(options: TrainOptions, restarts: int) -> TrainOptions:
    """A model's time limit covers all its restarts."""
    if options.time is None or restarts == 1:
        return options
    from joblib import effective_n_jobs

    return replace(options, time=options.time / math.ceil(restarts / effective_n_jobs(None)))


def carry_out(
    runs: Sequence[Run],
    table: Table,
    options: TrainOptions,
    *,
    validation: Table | None = None,
    progress: Report,
    stop: threading.Event,
    checkpoint: Path | None = None,
) -> Iterator[tuple[Run, Model]]:
    """Each run's model as it finishes. After a stop, only a run in this process hands back what it has."""
    import joblib

    here = joblib.effective_n_jobs(None) == 1

    def local(index: int) -> dict[str, Any]:
        def report(step: Progress) -> None:
            stage = step.stage if step.stage == "compiling" else f"{runs[index].name}: {step.stage}"
            progress(replace(step, stage=stage, done=(index + step.done) / len(runs)))

        return {"progress": report, "stop": stop, "checkpoint": checkpoint} if here else {}

    tasks = (
        joblib.delayed(_train)(index, table, run.rows, options, validation, run.restart, **local(index))
        for index, run in enumerate(runs)
    )
    results = joblib.Parallel(return_as="generator_unordered", batch_size=1)(tasks)
    if not here:
        progress(Progress("waiting for workers", 0))
    for finished, (index, model) in enumerate(results if here else _until(stop, results), 1):
        if model is None:
            continue
        if not here:
            progress(Progress(f"{runs[index].name}: finished", finished / len(runs), model.point.score))
        yield runs[index], model


def _train(
    index: int,
    table: Table,
    rows: NDArray[np.intp] | None,
    options: TrainOptions,
    validation: Table | None,
    restart: int,
    **local: Any,
) -> tuple[int, Model | None]:
    from dapgc.training import train_model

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
