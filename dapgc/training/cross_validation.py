"""Judging the whole training on folds."""

import statistics
import threading
from dataclasses import dataclass

import numpy as np

from dapgc.errors import DapgcError
from dapgc.lowering import size_of
from dapgc.model.arrays import Positions
from dapgc.options import TrainOptions
from dapgc.predictor import Predictor
from dapgc.table import Table
from dapgc.training.jobs import Report, TrainingJob, carry_out, share_time
from dapgc.training.restarts import DEFAULT_OPTIONS, best_of, refuse_if_unfinished
from dapgc.training.splits import Splitter
from dapgc.training.windowing import row_noun_of, windowed


@dataclass(frozen=True)
class CrossValidation:
    """For each fold, the accuracy on it and the size of the model trained on the other folds."""

    accuracies: tuple[float, ...]
    bytes: tuple[int, ...]
    ran_out_of_time: bool = False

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
        ) + "; the time limit cut a search short" * self.ran_out_of_time


def cross_validate(
    table: Table,
    options: TrainOptions = DEFAULT_OPTIONS,
    *,
    folds: int = 5,
    restarts: int = 1,
    progress: Report | None = None,
    stop: threading.Event | None = None,
) -> CrossValidation:
    """Judge the whole training procedure on stratified folds, held out as `train` holds out rows."""
    stop, table = stop or threading.Event(), windowed(table, options)
    splits = split_into_folds(table, folds, options.seed)
    jobs = [
        TrainingJob(f"fold {fold + 1} of {len(splits)}", restart, fold, fitted)
        for fold, (fitted, _) in enumerate(splits)
        for restart in range(restarts)
    ]
    report = progress or (lambda _: None)
    models = dict(carry_out(jobs, table, share_time(options, restarts), progress=report, stop=stop))
    if stop.is_set():
        raise DapgcError("stopped before cross-validation had finished")
    accuracies, sizes = [], []
    for fold, (_, held_out) in enumerate(splits):
        model = best_of(models[job] for job in jobs if job.fold == fold)
        refuse_if_unfinished(model)
        rows = table.take(held_out)
        accuracies.append(float((Predictor(model, brief=True).classes(rows.rows()) == rows.classes).mean()))
        sizes.append(size_of(model))
    return CrossValidation(
        tuple(accuracies), tuple(sizes), any(each.training.ran_out_of_time for each in models.values())
    )


def split_into_folds(table: Table, folds: int, seed: int) -> list[tuple[Positions, Positions]]:
    """For each fold, the other rows and its own."""
    most, what = int(np.bincount(table.classes).max()), f"{row_noun_of(table)}s in the largest class"
    if table.groups is not None and (groups := len(np.unique(table.groups))) < most:
        most, what = groups, "groups"
    if not 2 <= folds <= most:
        raise DapgcError(f"cannot make {folds} folds: there must be 2 or more, and at most the {most} {what}")
    splitter = Splitter.of(table, np.random.default_rng(seed))
    return splitter.folds(min(folds, splitter.most_folds) if table.groups is None else folds)
