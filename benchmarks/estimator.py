"""DAPGClassifier.predict beside the smallest scikit-learn forest that is as accurate, on one thread."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import Result, best_seconds, table_path, trained
from dapgc import DAPGClassifier, api

ROWS = 100_000
TREES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100)
LEAF_LIMITS = (16, 64, 256, 1024, None)

Labelled = tuple[NDArray, NDArray]


def run(data: Path, full: bool) -> Iterator[Result]:
    for name in ("pendigits", "letter", "adult", "mnist") if full else ("pendigits",):
        yield from _compare(data, name)


def _compare(data: Path, name: str) -> Iterator[Result]:
    model = trained(data, name)
    with tempfile.TemporaryDirectory() as folder:
        api.save(model, Path(folder, "model"))
        ours = DAPGClassifier.load(Path(folder, "model"))
    tables = [api.read(table_path(data, name, part), like=model.schema) for part in ("train", "test")]
    # Both get the same float32 array, with categories as their codes.
    train, test = ((table.rows(), table.classes) for table in tables)
    spelled = np.array(tables[1].schema.labels)[test[1]]
    accuracy = float(np.mean(ours.predict(test[0]).astype(str) == spelled))
    forest, forest_accuracy = _smallest_forest(train, test, accuracy)
    note = (
        f"{accuracy:.2%} against {forest_accuracy:.2%} from {len(forest.estimators_)} trees "
        f"of {_node_count(forest):,} nodes in all"
    )
    many = test[0][np.random.default_rng(0).integers(len(test[0]), size=ROWS)]
    for rows, what, number, goal in (many, f"{ROWS:,} rows", 1, 5), (many[:1], "one row", 100, 1):
        seconds = [
            best_seconds(partial(each.predict, rows), 3, number) / len(rows) for each in (ours, forest)
        ]
        yield Result(f"{name}: predict on {what}", seconds[0] * 1e9, "ns/row")
        yield Result(f"{name}: forest's predict on {what}", seconds[1] * 1e9, "ns/row")
        yield Result(f"{name}: speed-up on {what}", seconds[1] / seconds[0], "x", at_least=goal, note=note)


def _node_count(forest: Any) -> int:
    return sum(tree.tree_.node_count for tree in forest.estimators_)


def _smallest_forest(train: Labelled, test: Labelled, accuracy: float) -> tuple[Any, float]:
    """By node count among those that reach `accuracy` on the test rows, or else the most accurate."""
    found: list[tuple[Any, float]] = []
    for leaves in reversed(LEAF_LIMITS):
        forest = RandomForestClassifier(max_leaf_nodes=leaves, warm_start=True, random_state=0, n_jobs=-1)
        tried = []
        for trees in TREES:
            tried.append((forest.set_params(n_estimators=trees).fit(*train).score(*test), trees))
            if tried[-1][0] >= accuracy:
                break
        score, trees = max(tried)
        forest.estimators_ = forest.estimators_[:trees]
        found.append((forest.set_params(n_estimators=trees, n_jobs=1), score))
        # On a noisy table smaller trees do better at first, so go on until they do worse.
        if score < min(accuracy, max(best for _, best in found)):
            break
    enough = [pair for pair in found if pair[1] >= accuracy]
    if not enough:
        return max(found, key=lambda pair: pair[1])
    return min(enough, key=lambda pair: _node_count(pair[0]))
