"""Training time beside LightGBM and the paper's method, and how it scales with rows and threads."""

import sys
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import polars
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification

from benchmarks.common import Result, accuracy, read_split, run_command, table_path
from dapgc.model import Model
from dapgc.options import Progress, TrainOptions
from dapgc.search.warm_up import warm_up
from dapgc.table import Table
from dapgc.training import train_model

_DEFAULT, _PAPER = TrainOptions(), TrainOptions(method="paper")
_TRAIN = (sys.executable, "-m", "dapgc", "train")


def run(data: Path, full: bool) -> Iterator[Result]:
    for method in ("default", "paper"):
        warm_up(method)
    yield from _pendigits(*read_split(data, "pendigits"))
    yield from _scaling(100_000 if full else 5_000)
    if full:
        yield from _mnist(*read_split(data, "mnist"))
        with tempfile.TemporaryDirectory() as folder:
            _, peak = run_command([*_TRAIN, table_path(data, "mnist", "train").resolve()], Path(folder))
        yield Result("mnist, no options: peak memory", peak, "MB", at_most=1000)


def _pendigits(train: Table, test: Table) -> Iterator[Result]:
    paper = yield from _thread_gain("pendigits, paper method", train, _PAPER, 1.6)
    default = yield from _thread_gain("pendigits, default", train, _DEFAULT, None)
    yield Result("pendigits, default: time", default, "s", at_most=10)
    passing = _seconds_to_pass(train, test, _DEFAULT, 93.5)
    note = f"{passing:.2f} s against {paper:.1f} s"
    yield Result("pendigits: passes 93.5% before the paper method ends", paper / passing, "x", 20, note=note)


def _mnist(train: Table, test: Table) -> Iterator[Result]:
    X, start = train.rows(), time.perf_counter()
    LGBMClassifier(verbose=-1).fit(X, train.classes)
    peer = time.perf_counter() - start
    options = replace(_DEFAULT, max_bytes=4096)
    whole = yield from _thread_gain("mnist, 4096 bytes", train, options, 1.6)
    passing = _seconds_to_pass(train, test, options, 90.9)
    for what, seconds, aim in (("passes 90.9%", passing, 0.1), ("ends", whole, 2)):
        note = f"{seconds:.1f} s against {peer:.1f} s"
        yield Result(
            f"mnist, 4096 bytes: {what}, over LightGBM's default fit",
            seconds / peer,
            "x",
            at_most=aim,
            note=note,
        )


def _timed(train: Table, options: TrainOptions) -> tuple[float, Model]:
    start = time.perf_counter()
    model = train_model(train, options)
    return time.perf_counter() - start, model


def _thread_gain(
    name: str, train: Table, options: TrainOptions, aim: float | None
) -> Generator[Result, None, float]:
    """Returns the seconds on two threads."""
    (one, first), (two, second) = (_timed(train, replace(options, threads=threads)) for threads in (1, 2))
    if first != second:
        raise RuntimeError(f"{name}: the model depends on the number of threads")
    yield Result(
        f"{name}: two threads over one",
        one / two,
        "x",
        aim,
        note=f"{two:.1f} s against {one:.1f} s, same model",
    )
    return two


def _seconds_to_pass(train: Table, test: Table, options: TrainOptions, bar: float) -> float:
    """The time of the shortest run that passes, among runs stopped at each report of progress in turn."""
    for reports in count(1):
        stop, seen = threading.Event(), count(1)

        def progress(
            _: Progress, stop: threading.Event = stop, seen: Iterator[int] = seen, last: int = reports
        ) -> None:
            if next(seen) == last:
                stop.set()

        start = time.perf_counter()
        model = train_model(train, options, progress=progress, stop=stop)
        seconds = time.perf_counter() - start
        if accuracy(model, test) >= bar:
            return seconds
        if not stop.is_set():
            break
    return float("inf")


def _scaling(rows: int) -> Iterator[Result]:
    X, y = make_classification(10 * rows, 20, n_informative=10, n_classes=3, random_state=0)
    frame = polars.DataFrame(X.round(3)).with_columns(polars.Series("class", y))
    with tempfile.TemporaryDirectory() as folder:
        costs = []
        for some in (frame.head(rows), frame):
            some.write_csv(Path(folder) / "table.csv")
            costs.append(run_command([*_TRAIN, "table.csv", "--max-bytes", "1024"], Path(folder)))
    for what, small, large, unit in zip(("time", "peak memory"), *costs, ("s", "MB"), strict=True):
        note = f"{large:.0f} {unit} against {small:.0f} {unit}"
        yield Result(f"{10 * rows:,} rows over {rows:,}: {what}", large / small, "x", at_most=10, note=note)
