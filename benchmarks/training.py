"""Training time beside LightGBM, a forest, another installation and the paper's method, and how it scales.

A time is that of the fit alone, on rows in memory and with compiled loops, unless it is a command's.
"""

import json
import os
import subprocess
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import count
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import polars
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import (
    DAPGC,
    TABLES,
    THREADS,
    Result,
    accuracy,
    best_seconds,
    compile_wait,
    held_out,
    read_split,
    run_command,
    table_path,
    timed_and_kept,
)
from benchmarks.peers import matrices
from dapgc import DAPGClassifier
from dapgc.lowering import size_of
from dapgc.options import Progress, TrainOptions
from dapgc.table import Table
from dapgc.training import train_model

_BASELINE = os.environ.get("BASELINE_PYTHON")
_SMALL_TABLES = ("credit-g", "wdbc", "titanic", "penguins", "wine", "iris")
_PENGUINS = Path(__file__).parent.parent / "examples" / "penguins.csv"
_TRAIN = (*DAPGC, "train")
_PEERS: dict[str, Any] = {
    "LightGBM": partial(LGBMClassifier, verbose=-1, n_jobs=THREADS),
    "forest": partial(RandomForestClassifier, n_estimators=100, random_state=0, n_jobs=THREADS),
}


def tables(data: Path, full: bool) -> Iterator[Result]:
    """Each table with no options."""
    names = TABLES if full else ("wdbc", "credit-g")
    theirs, gains = _baseline_fits(_BASELINE, data, names) if _BASELINE else {}, []
    for name in names:
        seconds, model = timed_and_kept(data, name, threads=THREADS)
        score = accuracy(model, held_out(data, name, model))
        peers = (f"{peer} {_in_words(*fit)}" for peer, fit in _peer_fits(data, name).items())
        note = "; ".join([f"{score:.2f}% in {size_of(model)} bytes", *peers])
        yield Result(f"{name}, no options: time", seconds, "s", note=note)
        if name in theirs:
            gains.append(theirs[name][0] / seconds)
            yield Result(f"{name}: speed over the baseline", gains[-1], "x", 1, note=_in_words(*theirs[name]))
    if gains:
        yield Result("speed over the baseline, geometric mean", geometric_mean(gains), "x", 4)


def _in_words(seconds: float, score: float) -> str:
    return f"{seconds:.3g} s, {score:.2f}%"


@cache
def _peer_fits(data: Path, name: str) -> dict[str, tuple[float, float]]:
    """Each peer's seconds and test accuracy."""
    train, test = read_split(data, name)
    X, unseen = matrices(train, test)
    fits = {}
    for peer, make in _PEERS.items():
        make(n_estimators=1).fit(X[:100], [0, 1] * 50)  # Starts its threads.
        start = time.perf_counter()
        fitted = make().fit(X, train.classes)
        fits[peer] = time.perf_counter() - start, 100 * fitted.score(unseen, test.classes)
    return fits


def _baseline_fits(python: str, data: Path, names: Sequence[str]) -> dict[str, list[float]]:
    paths = [table_path(data, name, part) for name in names for part in ("train", "test")]
    # -P keeps this checkout off the other installation's path.
    command = [python, "-P", Path(__file__).with_name("baseline.py"), THREADS, _PENGUINS, *paths]
    return dict(zip(names, json.loads(subprocess.check_output(list(map(str, command)))), strict=True))


def threads(data: Path, full: bool) -> Iterator[Result]:
    for name in ("pendigits", "adult", "letter") if full else ("pendigits",):
        yield _thread_gain(f"{name}, no options", data, name)


def _thread_gain(title: str, data: Path, name: str, **settings: Any) -> Result:
    (one, first), (two, second) = (timed_and_kept(data, name, threads=each, **settings) for each in (1, 2))
    if first != second:
        raise RuntimeError(f"{title}: the model depends on the number of threads")
    note = f"{two:.1f} s against {one:.1f} s, same model"
    return Result(f"{title}: two threads over one", one / two, "x", 1.6, note=note)


def small(data: Path, full: bool) -> Iterator[Result]:
    """Tables of under 1,000 rows. The estimator has to read a frame, and the forest is given numbers."""
    for name in _SMALL_TABLES if full else _SMALL_TABLES[:1]:
        frame = polars.read_csv(table_path(data, name, "train"), null_values="NA", infer_schema_length=None)
        train, test = read_split(data, name)
        with warnings.catch_warnings(action="ignore"):  # The reader tells of the columns that it leaves out.
            ours = best_seconds(partial(DAPGClassifier(n_jobs=THREADS).fit, frame, "class"), 3)
        forest = best_seconds(partial(_PEERS["forest"]().fit, matrices(train, test)[0], train.classes), 3)
        note = f"{ours:.3f} s against {forest:.3f} s, {len(train)} rows"
        yield Result(f"{name}: DAPGClassifier.fit over a forest's", ours / forest, "x", at_most=4, note=note)


def command(data: Path, full: bool) -> Iterator[Result]:
    """`dapgc train` on the example table, from start to exit."""

    def seconds(python: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            run = partial(run_command, [python, *_TRAIN[1:], _PENGUINS], Path(folder))
            return best_seconds(run, 3 if full else 1)

    ours = seconds(_TRAIN[0])
    yield Result("dapgc train on penguins", ours, "s")
    if _BASELINE:
        theirs = seconds(os.path.abspath(_BASELINE))
        note = f"{ours:.2f} s against {theirs:.2f} s"
        yield Result("dapgc train on penguins, over the baseline", ours / theirs, "x", at_most=0.5, note=note)
    with tempfile.TemporaryDirectory() as folder:
        yield Result("first-run compile", compile_wait([*_TRAIN, _PENGUINS], Path(folder)), "s", at_most=6)


def paper(data: Path, full: bool) -> Iterator[Result]:
    yield _thread_gain("pendigits, paper method", data, "pendigits", method="paper")
    whole, _ = timed_and_kept(data, "pendigits", threads=THREADS, method="paper")
    passing = _seconds_to_pass(*read_split(data, "pendigits"), TrainOptions(threads=THREADS), 93.5)
    note = f"{passing:.2f} s against {whole:.1f} s"
    yield Result("pendigits: passes 93.5% before the paper method ends", whole / passing, "x", 20, note=note)


def mnist(data: Path, full: bool) -> Iterator[Result]:
    if not full:
        return
    peer, _ = _peer_fits(data, "mnist")["LightGBM"]
    whole, _ = timed_and_kept(data, "mnist", threads=THREADS, max_bytes=4096)
    passing = _seconds_to_pass(
        *read_split(data, "mnist"), TrainOptions(threads=THREADS, max_bytes=4096), 90.9
    )
    for what, seconds, aim in (("passes 90.9%", passing, 0.1), ("ends", whole, 2)):
        title, note = f"mnist, 4096 bytes: {what}", f"{seconds:.1f} s against {peer:.1f} s"
        yield Result(f"{title}, over LightGBM's default fit", seconds / peer, "x", at_most=aim, note=note)
    with tempfile.TemporaryDirectory() as folder:
        _, peak = run_command([*_TRAIN, table_path(data, "mnist", "train").resolve()], Path(folder))
    yield Result("mnist, no options: peak memory", peak, "MB", at_most=1000)


def _seconds_to_pass(train: Table, test: Table, options: TrainOptions, bar: float) -> float:
    """The time of the shortest run that passes, among runs stopped at each new score in turn."""

    def stop_at(last: int, stop: threading.Event, scores: set[float], progress: Progress) -> None:
        if progress.score is not None:
            scores.add(progress.score)
        if len(scores) >= last:
            stop.set()

    for last in count(1):
        stop = threading.Event()
        start = time.perf_counter()
        model = train_model(train, options, progress=partial(stop_at, last, stop, set()), stop=stop)
        seconds = time.perf_counter() - start
        if accuracy(model, test) >= bar:
            return seconds
        if not stop.is_set():
            break
    return float("inf")


def scaling(data: Path, full: bool) -> Iterator[Result]:
    rows = 100_000 if full else 5_000
    X, y = make_classification(10 * rows, 20, n_informative=10, n_classes=3, random_state=0)
    frame = polars.DataFrame(X.round(3)).with_columns(polars.Series("class", y))
    with tempfile.TemporaryDirectory() as folder:
        costs = []
        for some in (frame.head(rows), frame):
            some.write_csv(Path(folder) / "table.csv")
            costs.append(run_command([*_TRAIN, "table.csv", "--max-bytes", "1024"], Path(folder)))
    for what, less, more, unit in zip(("time", "peak memory"), *costs, ("s", "MB"), strict=True):
        note = f"{more:.0f} {unit} against {less:.0f} {unit}"
        yield Result(f"{10 * rows:,} rows over {rows:,}: {what}", more / less, "x", at_most=10, note=note)
