"""Default settings on bundled and generated tables of many shapes, beside the best peer."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets

from benchmarks.common import Result, accuracy, side_by_side, timed
from benchmarks.peers import best_peers, in_words
from dapgc.lowering import size_of
from dapgc.options import TrainOptions
from dapgc.table import table_from_arrays

Data = tuple[NDArray, NDArray]
_BUDGET = 1024


def _clusters(rows: int, columns: int, informative: int, classes: int = 2, noise: float = 0.0) -> Data:
    return datasets.make_classification(
        rows, columns, n_informative=informative, n_classes=classes, flip_y=noise, random_state=0
    )


def _heavy_tails() -> Data:
    X, y = _clusters(8000, 12, 8, 3)
    return np.exp(2 * X), y


def _rules() -> Data:
    """Overlapping if-then rules on thresholds, which suit trees best."""
    X = np.random.default_rng(0).random((10_000, 20))
    return X, ((X[:, 0] > 0.7) & (X[:, 1] < 0.6) | (X[:, 2] > 0.9)) + 2 * ((X[:, 3] < 0.3) & (X[:, 4] > 0.2))


def _checkerboard() -> Data:
    X = np.random.default_rng(0).random((8000, 6))
    return X, (X[:, :2] * 4).astype(int).sum(axis=1) % 2


TABLES: dict[str, Callable[[], Data]] = {
    "digits": lambda: datasets.load_digits(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "label noise": lambda: _clusters(8000, 15, 10, 3, noise=0.3),
    "heavy tails": _heavy_tails,
    "rules": _rules,
    "checkerboard": _checkerboard,
    "irrelevant columns": lambda: _clusters(4000, 200, 6),
    "wide": lambda: _clusters(600, 2000, 10),
    "tall": lambda: _clusters(300_000, 10, 8, 4),
    "many classes": lambda: datasets.make_blobs(12_000, 12, centers=60, cluster_std=3.5, random_state=0),
    "shells": lambda: datasets.make_gaussian_quantiles(n_samples=8000, n_features=6, random_state=0),
}


def run(data: Path, full: bool) -> Iterator[Result]:
    for results in side_by_side(_compare, [(name,) for name in TABLES][: None if full else 4]):
        yield from results


def _compare(name: str) -> list[Result]:
    table = table_from_arrays(*TABLES[name]())
    rows = np.random.default_rng(0).permutation(len(table))
    train, test = (table.take(part) for part in np.split(rows, [len(rows) * 7 // 10]))
    peers = best_peers(train, test, [_BUDGET])[_BUDGET]
    seconds, model = timed(train, TrainOptions(max_bytes=_BUDGET, threads=1))
    note = f"{size_of(model)} bytes, {seconds:.0f} s on one thread; {in_words(peers)}"
    return [Result(f"{name}, {_BUDGET} bytes", accuracy(model, test), "%", max(peers.values()), note=note)]
