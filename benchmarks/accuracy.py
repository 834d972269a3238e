"""Test accuracy on public tables under byte budgets, beside other small models."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.common import (
    TABLES,
    Result,
    accuracy,
    gametes_split,
    held_out,
    score_and_size,
    side_by_side,
    timed,
    trained,
)
from benchmarks.peers import BUDGETS, in_words, table_peers
from dapgc.options import TrainOptions
from dapgc.predictor import Predictor

AIMS = {
    ("pendigits", 1024): 97.0,
    ("optdigits", 1024): 96.6,
    ("satimage", 1024): 88.5,
    ("shuttle", 1024): 99.97,
    ("magic", 1024): 87.0,
    ("adult", 1024): 86.3,
    ("usps", 4096): 92.0,
    ("letter", 4096): 94.3,
    ("connect-4", 4096): 80.0,
    ("mnist", 4096): 95.0,
    ("mnist", 16384): 96.2,
}
MEAN_AIM = 90.5


def _names(full: bool) -> tuple[str, ...]:
    return TABLES if full else TABLES[:5]


def defaults(data: Path, full: bool) -> Iterator[Result]:
    yield from _within(data, _names(full), None, full)
    errors = [_calibration_error(data, name) for name in _names(full)]
    yield Result("expected calibration error, mean", fmean(errors), "", at_most=0.04)


def kilobyte(data: Path, full: bool) -> Iterator[Result]:
    yield from _within(data, _names(full), 1024, full)


def larger(data: Path, full: bool) -> Iterator[Result]:
    if full:
        yield from _within(data, TABLES, 4096, full)
        yield from _within(data, ("mnist",), 16384, full)


def _within(data: Path, names: tuple[str, ...], budget: int | None, full: bool) -> Iterator[Result]:
    """A figure with an aim of its own is the mean of three seeds, and any other is from one."""
    aims = {name: aim for (name, most), aim in AIMS.items() if most == budget}
    runs = [(data, name, budget, seed) for name in names for seed in range(3 if full and name in aims else 1)]
    outcomes, setting = side_by_side(score_and_size, runs), f"{budget} bytes" if budget else "no options"
    scores = []
    for name in names:
        score, used = np.mean([each for run, each in zip(runs, outcomes, strict=True) if run[1] == name], 0)
        scores.append(score)
        yield Result(f"{name}, {setting}", score, "%", aims.get(name), note=f"{used:.0f} bytes")
    if names == TABLES:
        yield Result(f"mean, {setting}", fmean(scores), "%", MEAN_AIM if budget else None)


def peers(data: Path, full: bool) -> Iterator[Result]:
    names = _names(full)
    found = dict(zip(names, side_by_side(table_peers, [(data, name) for name in names]), strict=True))
    for budget in BUDGETS:
        best = {name: max(found[name][budget].values()) for name in names}
        for name in names:
            yield Result(
                f"{name}, {budget} bytes: best peer", best[name], "%", note=in_words(found[name][budget])
            )
        yield Result(f"mean, {budget} bytes: best peer", fmean(best.values()), "%")
    ours = side_by_side(score_and_size, [(data, name, None) for name in names])
    for name, (score, _) in zip(names, ours, strict=True):
        tree = found[name][max(BUDGETS)]["tree"]
        yield Result(
            f"{name}, no options, beside the best tree", score, "%", tree - 1, note=f"tree {tree:.2f}"
        )


def _calibration_error(data: Path, name: str) -> float:
    """Of the top class's probability, in ten bins of equal width."""
    model = trained(data, name)
    test = held_out(data, name, model)
    chances = Predictor(model).probabilities(test.rows())
    confidence, right = chances.max(axis=1), chances.argmax(axis=1) == test.classes
    gaps = np.bincount((confidence * 10).astype(int).clip(max=9), confidence - right)
    return float(np.abs(gaps).sum() / len(test))


def gametes(data: Path, full: bool) -> Iterator[Result]:
    splits = 10 if full else 2
    scores, instructions, seconds = zip(*(_gametes_split(data, seed) for seed in range(splits)), strict=True)
    yield Result(f"gametes, mean of {splits} splits", fmean(scores), "%", 76)
    yield Result("gametes, worst split", min(scores), "%", 72)
    yield Result("gametes, most instructions", max(instructions), "", at_most=7)
    yield Result("gametes, time a split", fmean(seconds), "s")


def _gametes_split(data: Path, seed: int) -> tuple[float, int, float]:
    train, test = gametes_split(data, seed)
    seconds, model = timed(train, TrainOptions())
    return accuracy(model, test), model.graph.instructions, seconds
