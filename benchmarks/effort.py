"""What a higher effort buys within a byte budget. Each accuracy is the mean of three seeds."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.accuracy import AIMS
from benchmarks.common import THREADS, Result, score_and_size, side_by_side, timed_and_kept

EFFORTS = {"letter": 6, "mnist": 2, "pendigits": 8}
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
    """The first seed is timed alone, and the others then run side by side."""
    seconds, _ = timed_and_kept(data, name, threads=THREADS, max_bytes=budget, effort=effort)
    runs = [(data, name, budget, seed, effort) for seed in range(seeds)]
    scores, sizes = zip(*side_by_side(score_and_size, runs), strict=True)
    title = f"{name}, {budget} bytes, effort {effort}"
    note = f"{fmean(sizes):.0f} bytes; by seed {', '.join(f'{score:.2f}' for score in scores)}"
    yield Result(title, fmean(scores), "%", aim, note=note)
    yield Result(f"{title}: time", seconds, "s", at_most=_MOST_SECONDS)
