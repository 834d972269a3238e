"""Training one model, the best of several restarts, or one for each fold."""

from __future__ import annotations

import glob
import statistics
import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from dapgc.api.data import PathLike
from dapgc.api.runs import Report, Run, carry_out, share_time
from dapgc.errors import DapgcError
from dapgc.model import Model, model_file
from dapgc.options import Progress, TrainOptions

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from dapgc.table import Table

_DEFAULTS = TrainOptions()


def train(
    table: Table,
    options: TrainOptions = _DEFAULTS,
    *,
    validation: Table | None = None,
    restarts: int = 1,
    progress: Report | None = None,
    stop: threading.Event | None = None,
    checkpoint: PathLike | None = None,
) -> Model:
    """The model that scores best on held-out rows among `restarts` searches.

    Setting `stop` returns the best model so far. A run with a `checkpoint` goes on from that file if it
    exists, keeps it up to date, and deletes it at the end.
    """
    _check_restarts(restarts)
    path = None if checkpoint is None else Path(checkpoint)
    if restarts == 1:
        from dapgc.training import train_model

        return train_model(
            table, options, validation=validation, progress=progress, stop=stop, checkpoint=path
        )
    stop = stop or threading.Event()
    kept = _finished_restarts(path, restarts, table, options, validation) if path else {}
    models = {restart: model_file.load(file) for restart, file in kept.items() if file.exists()}
    runs = [Run(f"restart {n + 1} of {restarts}", n) for n in range(restarts) if n not in models]

    def report(step: Progress) -> None:
        leader = _best(models.values()) if models else None
        if leader and leader.point.score > (step.score or 0):
            step = replace(step, score=leader.point.score, bytes=_size(leader))
        if progress:
            progress(step)

    for run, model in carry_out(
        runs,
        table,
        share_time(options, restarts),
        validation=validation,
        progress=report,
        stop=stop,
        checkpoint=path,
    ):
        models[run.restart] = model
        if path and not stop.is_set():
            model_file.save(model, kept[run.restart])
    if not models:
        raise DapgcError("stopped before any restart had finished")
    if path and not stop.is_set():
        discard_checkpoint(path)
    return _best(models[restart] for restart in sorted(models))


def discard_checkpoint(checkpoint: PathLike) -> None:
    """Delete a checkpoint and the finished restarts that were kept beside it."""
    path = Path(checkpoint)
    for file in path, *path.parent.glob(f"{glob.escape(path.name)}.restart-*-{'[0-9a-f]' * 12}"):
        if file.is_file():
            file.unlink()


def _finished_restarts(
    checkpoint: Path, restarts: int, table: Table, options: TrainOptions, validation: Table | None
) -> dict[int, Path]:
    """Where each restart's model waits for the others. Other data or options give other names."""
    import joblib

    digest = joblib.hash((table, replace(options, threads=None, time=None), validation))[:12]
    return {n: checkpoint.with_name(f"{checkpoint.name}.restart-{n + 1}-{digest}") for n in range(restarts)}


def _check_restarts(restarts: int) -> None:
    if restarts < 1:
        raise DapgcError(f"restarts must be at least 1, not {restarts}")


def _size(model: Model) -> int:
    from dapgc.lowering import size_in_bytes

    return size_in_bytes(model.graph, model.features)


def _best(models: Iterable[Model]) -> Model:
    """The smallest of those with the top score, and the first of those."""
    candidates = list(models)
    top = max(model.point.score for model in candidates)
    return min((model for model in candidates if model.point.score == top), key=_size)


@dataclass(frozen=True)
class CrossValidation:
    """For each fold, the accuracy on it and the size of the model trained on the other folds."""

    accuracies: tuple[float, ...]
    bytes: tuple[int, ...]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.accuracies)

    @property
    def spread(self) -> float:
        """The sample standard deviation of the accuracies."""
        return statistics.stdev(self.accuracies)

    def text(self) -> str:
        return (
            f"Cross-validation over {len(self.accuracies)} folds: accuracy {self.mean:.2%}, "
            f"standard deviation {self.spread:.2%} (from {min(self.accuracies):.2%} to "
            f"{max(self.accuracies):.2%}), {statistics.fmean(self.bytes):,.0f} bytes on average"
        )


def cross_validate(
    table: Table,
    options: TrainOptions = _DEFAULTS,
    *,
    folds: int = 5,
    restarts: int = 1,
    progress: Report | None = None,
    stop: threading.Event | None = None,
) -> CrossValidation:
    """Judge the whole training procedure on stratified folds, held out as `train` holds out rows."""
    from dapgc.predictor import Predictor

    _check_restarts(restarts)
    stop = stop or threading.Event()
    splits = split_into_folds(table, folds, options.seed)
    runs = [
        Run(f"fold {fold + 1} of {len(splits)}", restart, fold, fitted)
        for fold, (fitted, _) in enumerate(splits)
        for restart in range(restarts)
    ]
    report = progress or (lambda _: None)
    models = dict(carry_out(runs, table, share_time(options, restarts), progress=report, stop=stop))
    if stop.is_set():
        raise DapgcError("stopped before cross-validation had finished")
    accuracies, sizes = [], []
    for fold, (_, held_out) in enumerate(splits):
        model = _best(models[run] for run in runs if run.fold == fold)
        rows = table.take(held_out)
        accuracies.append(float((Predictor(model, brief=True).classes(rows.rows()) == rows.classes).mean()))
        sizes.append(_size(model))
    return CrossValidation(tuple(accuracies), tuple(sizes))


def split_into_folds(table: Table, folds: int, seed: int) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """For each fold, the other rows and its own."""
    import numpy as np

    from dapgc.training.splits import Splitter

    most, what = int(np.bincount(table.classes).max()), "rows in the largest class"
    if table.groups is not None and (groups := len(np.unique(table.groups))) < most:
        most, what = groups, "groups"
    if not 2 <= folds <= most:
        raise DapgcError(f"cannot make {folds} folds: there must be 2 or more, and at most the {most} {what}")
    return Splitter.of(table, np.random.default_rng(seed)).folds(folds)
