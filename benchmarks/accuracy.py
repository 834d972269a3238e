"""Test accuracy on public tables under byte budgets, beside other small models."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from joblib import Memory, Parallel, delayed

from benchmarks.common import CACHE, Result, accuracy, gametes_split, read_split, size, table_path, trained
from benchmarks.peers import best_peers, in_words
from dapgc.options import TrainOptions
from dapgc.predictor import Predictor
from dapgc.table import read_table
from dapgc.training import train_model

TABLES = (
    *("pendigits", "optdigits", "satimage", "shuttle", "wdbc"),
    *("magic", "adult", "usps", "letter", "connect-4", "mnist"),
    *("bank-marketing", "occupancy", "credit-g", "titanic"),
)
AIMS = {
    ("pendigits", 1024): 97.0,
    ("optdigits", 1024): 95.5,
    ("satimage", 1024): 88.5,
    ("shuttle", 1024): 99.97,
    ("magic", 1024): 87.0,
    ("adult", 1024): 86.3,
    ("usps", 4096): 92.0,
    ("letter", 4096): 92.5,
    ("connect-4", 4096): 80.0,
    ("mnist", 4096): 95.0,
    ("mnist", 16384): 96.2,
}
MEAN_AIMS = {1024: 89.1, 4096: 90.5}
_PEER_BUDGETS = (1024, 4096, 16384)


def run(data: Path, full: bool) -> Iterator[Result]:
    """A figure with an aim of its own is the mean of three seeds, and any other is from one."""
    names, budgets = (TABLES, (1024, 4096, None)) if full else (TABLES[:5], (1024,))
    cases = [(name, budget) for name in names for budget in budgets] + [("mnist", 16384)] * full
    runs = [(*case, seed) for case in cases for seed in range(3 if full and case in AIMS else 1)]
    workers = Parallel(n_jobs=-1, batch_size=1)
    peers = dict(zip(names, workers(delayed(cached_peers)(data, name) for name in names), strict=True))
    outcomes = dict(zip(runs, workers(delayed(score_and_size)(data, *each) for each in runs), strict=True))

    scores = {}
    for name, budget in cases:
        score, used = np.mean(
            [value for each, value in outcomes.items() if each[:2] == (name, budget)], axis=0
        )
        scores[name, budget] = score
        if budget is None:
            tree = peers[name][16384]["tree"]
            yield Result(
                f"{name}, no options", score, "%", tree - 1, note=f"{used:.0f} bytes; tree {tree:.2f}"
            )
        else:
            note = f"{used:.0f} bytes; {in_words(peers[name][budget])}"
            yield Result(f"{name}, {budget} bytes", score, "%", AIMS.get((name, budget)), note=note)
    if full:
        for budget, aim in MEAN_AIMS.items():
            best = fmean(max(peers[name][budget].values()) for name in names)
            note = f"the best peer of each table {best:.2f}"
            yield Result(
                f"mean, {budget} bytes", fmean(scores[name, budget] for name in names), "%", aim, note=note
            )
    errors = [_calibration_error(data, name, budgets[-1]) for name in names]
    yield Result("expected calibration error, mean", fmean(errors), "", at_most=0.04)
    yield from _gametes(data, 10 if full else 2)


def _peers(data: Path, name: str) -> dict[int, dict[str, float]]:
    return best_peers(*read_split(data, name), _PEER_BUDGETS)


cached_peers = Memory(CACHE, verbose=0).cache(_peers)


def score_and_size(data: Path, name: str, budget: int | None, seed: int) -> tuple[float, int]:
    model = trained(data, name, budget, seed, threads=1)
    return accuracy(model, read_table(table_path(data, name, "test"), like=model.schema)), size(model)


def _calibration_error(data: Path, name: str, budget: int | None) -> float:
    """Of the top class's probability, in ten bins of equal width."""
    model = trained(data, name, budget)
    test = read_table(table_path(data, name, "test"), like=model.schema)
    chances = Predictor(model).probabilities(test.rows())
    confidence, right = chances.max(axis=1), chances.argmax(axis=1) == test.classes
    gaps = np.bincount((confidence * 10).astype(int).clip(max=9), confidence - right)
    return float(np.abs(gaps).sum() / len(test))


def _gametes(data: Path, splits: int) -> Iterator[Result]:
    scores, instructions, seconds = zip(*(_gametes_split(data, seed) for seed in range(splits)), strict=True)
    yield Result(f"gametes, mean of {splits} splits", fmean(scores), "%", 76)
    yield Result("gametes, worst split", min(scores), "%", 72)
    yield Result("gametes, most instructions", max(instructions), "", at_most=7)
    yield Result("gametes, time a split", fmean(seconds), "s")


def _gametes_split(data: Path, seed: int) -> tuple[float, int, float]:
    train, test = gametes_split(data, seed)
    start = time.perf_counter()
    model = train_model(train, TrainOptions())
    seconds = time.perf_counter() - start
    return accuracy(model, test), model.graph.instructions, seconds
