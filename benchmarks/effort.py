"""What a higher effort buys within a byte budget. Each accuracy is the mean of three seeds."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.accuracy import AIMS
from benchmarks.common import Result, accuracy, by_seed, read_split, side_by_side
from dapgc.lowering import size_of
from dapgc.options import TrainOptions
from dapgc.search.warm_up import warm_up
from dapgc.training import train_model

EFFORTS = {"letter": 4, "mnist": 10, "pendigits": 40}
_MOST_SECONDS = 300


def default(data: Path, full: bool) -> Iterator[Result]:
    if full:
        yield from _measure(data, "letter", 4096, 1, AIMS["letter", 4096], 3)


def letter(data: Path, full: bool) -> Iterator[Result]:
    if full:
        yield from _measure(data, "letter", 4096, EFFORTS["letter"], 95.4, 3)


def mnist(data: Path, full: bool) -> Iterator[Result]:
    if full:
        yield from _measure(data, "mnist", 4096, EFFORTS["mnist"], 96.2, 3)


def pendigits(data: Path, full: bool) -> Iterator[Result]:
    yield from _measure(data, "pendigits", 1024, EFFORTS["pendigits"] if full else 2, 98.1, 3 if full else 1)


def _measure(data: Path, name: str, budget: int, effort: int, aim: float, seeds: int) -> Iterator[Result]:
    runs = side_by_side(_timed_run, [(data, name, budget, seed, effort) for seed in range(seeds)])
    seconds, scores, sizes = zip(*runs, strict=True)
    title = f"{name}, {budget} bytes, effort {effort}"
    note = f"{fmean(sizes):.0f} bytes; {by_seed(scores)}"
    yield Result(title, fmean(scores), "%", aim, note=note)
    yield Result(f"{title}: processor time on one thread", fmean(seconds), "s", at_most=_MOST_SECONDS)


def _timed_run(data: Path, name: str, budget: int, seed: int, effort: int) -> tuple[float, float, int]:
    train, test = read_split(data, name)
    warm_up("default")
    start = time.process_time()
    model = train_model(train, TrainOptions(max_bytes=budget, seed=seed, effort=effort, threads=1))
    return time.process_time() - start, accuracy(model, test), size_of(model)
