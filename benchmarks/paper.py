"""The paper's three results, by `--method paper`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import Result, accuracy, gametes_split, read_split
from dapgc.options import TrainOptions
from dapgc.training import train_model


class Experiment(NamedTuple):
    """The paper's settings, and the test mean, its standard deviation and the nodes that it reports."""

    options: TrainOptions
    seeds: int
    mean: float
    deviation: float
    nodes: float


# Percent of GAMETES' training rows. Noise columns alone reach about 60, and the predictive pair about 76.
_FOUND_THE_PAIR = 65
_PAPER = TrainOptions(method="paper", threads=1)
EXPERIMENTS = {
    "gametes": Experiment(
        replace(_PAPER, length=7, iterations=1, steps=10**7, mutation="every"), 30, 73.32, 6.19, 1
    ),
    "pendigits": Experiment(_PAPER, 30, 93.54, 0.66, 44.4),
    "mnist": Experiment(replace(_PAPER, iterations=30), 3, 84.89, 1.34, 41.0),
}


def run(data: Path, full: bool) -> Iterator[Result]:
    for name, paper in EXPERIMENTS.items():
        if name == "mnist" and not full:
            continue
        seeds = paper.seeds if full else 2
        runs = np.array(Parallel(n_jobs=-1)(delayed(_run)(data, name, seed) for seed in range(seeds)))
        (test, train, nodes), (test_spread, _, node_spread) = runs.mean(axis=0), runs.std(axis=0, ddof=1)
        note = f"sd {test_spread:.2f}, train {train:.2f}; the paper has {paper.mean} +- {paper.deviation}"
        yield Result(f"{name}: test, {seeds} seeds", test, "%", paper.mean - paper.deviation, note=note)
        yield Result(f"{name}: nodes", nodes, "", note=f"sd {node_spread:.1f}; the paper has {paper.nodes}")
        if name == "gametes":
            found = runs[runs[:, 1] > _FOUND_THE_PAIR, 0]
            note = f"their test mean is {found.mean():.2f}" if len(found) else ""
            yield Result(f"{name}: seeds that find the pair", len(found), "", note=note)


def _run(data: Path, name: str, seed: int) -> tuple[float, float, int]:
    train, test = gametes_split(data, seed) if name == "gametes" else read_split(data, name)
    model = train_model(train, replace(EXPERIMENTS[name].options, seed=seed))
    return accuracy(model, test), 100 * model.point.score, len(model.graph.nodes)
