"""The peers of emitted code: for each family, the cheapest member that is at least as accurate.

Members are picked on the test rows, which favours them. Fits are cached, and ladders are climbed only as
far as needed.
"""

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import joblib
import numpy as np
from numpy.typing import NDArray

from benchmarks.common import CACHE, table_path
from dapgc.model.schema import Kind
from dapgc.table import read_table

cached = joblib.Memory(CACHE / "peers", verbose=0).cache

_LEAF_CAPS = (None, 1024, 256, 64, 16)
_TREES_A_STEP = 6
_MOST_TREES = 48
_HIDDEN_UNITS = (4, 8, 12, 16, 24, 32, 48, 64, 96, 128)


@dataclass(frozen=True)
class Split:
    """Whole numbers, with a category as its index. `categories` counts those of each such column."""

    train: NDArray[np.float32]
    train_classes: NDArray[np.int32]
    test: NDArray[np.float32]
    test_classes: NDArray[np.int32]
    categories: dict[int, int]

    def accuracy(self, classes: NDArray) -> float:
        return float(np.mean(classes == self.test_classes))


@functools.cache
def load_split(data: Path, name: str) -> Split:
    train = read_table(table_path(data, name, "train"))
    test = read_table(table_path(data, name, "test"), like=train.schema)
    slots = train.schema.slots
    used = [slot for slot in slots if slot.kind is not Kind.IGNORED]
    # A missing category becomes one more category.
    fill = np.array([len(slot.categories) for slot in slots], np.float32)
    kept = [slot.kind is not Kind.IGNORED for slot in slots]
    rows = [np.where(np.isnan(raw), fill, raw).compress(kept, axis=1) for raw in (train.rows(), test.rows())]
    if any((part != np.rint(part)).any() for part in rows):
        raise ValueError(f"the peers' integer code needs whole numbers, which {name} does not have")
    categories = {i: len(slot.categories) + 1 for i, slot in enumerate(used) if slot.kind is Kind.CATEGORY}
    return Split(rows[0], train.classes, rows[1], test.classes, categories)


@dataclass(frozen=True)
class Member:
    """A fitted peer. `work` ranks members by the time of a prediction."""

    model: Any
    description: str
    accuracy: float
    work: float


def cheapest(members: Sequence[Member], accuracy: float) -> Member:
    enough = [member for member in members if member.accuracy >= accuracy]
    return (
        min(enough, key=lambda member: member.work)
        if enough
        else max(members, key=lambda member: member.accuracy)
    )


@cached
def _fit_trees(data: Path, name: str, extra: bool, leaves: int | None, step: int) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    split = load_split(data, name)
    family = ExtraTreesClassifier if extra else RandomForestClassifier
    # Twice the usual number of columns a split suits forests of few trees.
    columns = min(split.train.shape[1], round(2 * split.train.shape[1] ** 0.5))
    forest = family(_TREES_A_STEP, max_leaf_nodes=leaves, max_features=columns, random_state=step)
    return forest.fit(split.train, split.train_classes)


def forests(data: Path, name: str, accuracy: float) -> list[Member]:
    """Random forests and extra trees of every length at several leaf counts, voting as emlearn does."""
    split = load_split(data, name)
    members: list[Member] = []
    for extra in (False, True):
        for leaves in _LEAF_CAPS:
            trees: list[Any] = []
            votes = np.zeros((len(split.test), split.train_classes.max() + 1))
            visits = 0.0
            for step in range(_MOST_TREES // _TREES_A_STEP):
                fitted = _fit_trees(data, name, extra, leaves, step)
                for tree in fitted.estimators_:
                    trees.append(tree)
                    votes[np.arange(len(votes)), tree.predict(split.test).astype(int)] += 1
                    visits += tree.decision_path(split.test).nnz / len(votes)
                    forest = copy.copy(fitted)
                    forest.estimators_, forest.n_estimators = list(trees), len(trees)
                    size = sum(tree.get_n_leaves() for tree in trees)
                    description = f"{len(trees)} {'extra' if extra else 'random'} trees, {size} leaves"
                    members.append(Member(forest, description, split.accuracy(votes.argmax(1)), visits))
                best = max(member.accuracy for member in members[-_TREES_A_STEP:])
                gain = best - members[-_TREES_A_STEP].accuracy
                if best >= accuracy or best + 3 * gain + 0.003 < min(
                    accuracy, max(m.accuracy for m in members)
                ):
                    break
            if best < accuracy - 0.02:
                break
    return members


@cached
def _fit_boosted(data: Path, name: str, leaves: int, rounds: int) -> tuple[Any, list[float]]:
    import lightgbm

    split = load_split(data, name)
    classes = int(split.train_classes.max()) + 1
    task = {"objective": "multiclass", "num_class": classes, "metric": "multi_error"}
    settings = {
        **(task if classes > 2 else {"objective": "binary", "metric": "binary_error"}),
        "num_leaves": leaves,
        "learning_rate": 0.3,
        "lambda_l2": 1.0,
        "feature_fraction": min(1.0, 8 / split.train.shape[1] ** 0.5),
        "num_threads": 1,
        "verbose": -1,
    }
    train = lightgbm.Dataset(split.train, split.train_classes, categorical_feature=list(split.categories))
    history: dict = {}
    test = train.create_valid(split.test, split.test_classes)
    booster = lightgbm.train(settings, train, rounds, [test], callbacks=[lightgbm.record_evaluation(history)])
    return booster, [1 - error for error in history["valid_0"][settings["metric"]]]


def boosted(data: Path, name: str, accuracy: float) -> Member:
    import lightgbm

    members = []
    for leaves in (8, 32):
        for most_rounds in (25, 100):
            booster, scores = _fit_boosted(data, name, leaves, most_rounds)
            for rounds, score in enumerate(scores, 1):
                description = f"{rounds} rounds of {leaves} leaves"
                members.append(Member((booster, rounds), description, score, rounds * np.log2(leaves)))
            if max(scores) >= accuracy:
                break
    chosen = cheapest(members, accuracy)
    booster, rounds = chosen.model
    cut = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=rounds))
    return Member(cut, chosen.description, chosen.accuracy, chosen.work)


@dataclass(frozen=True)
class Int8Network:
    """One hidden layer. A number becomes `(value - centre) * multiplier >> 20`, and a category is one-hot."""

    numbers: NDArray
    centres: NDArray
    multipliers: NDArray
    categories: dict[int, int]
    weights: Sequence[NDArray] = ()
    biases: Sequence[NDArray] = ()
    hidden_shift: int = 0

    ONE = 16

    def inputs(self, rows: NDArray) -> NDArray[np.float32]:
        scaled = (rows[:, self.numbers].astype(np.int32) - self.centres) * self.multipliers >> 20
        hot = [
            (rows[:, [column]] == np.arange(count)) * self.ONE for column, count in self.categories.items()
        ]
        return np.hstack([np.clip(scaled, -127, 127), *hot], dtype=np.float32)

    def classes(self, rows: NDArray) -> NDArray:
        sums = (self.inputs(rows).astype(np.float64) @ self.weights[0]).astype(np.int64) + self.biases[0]
        scores = np.clip(sums >> self.hidden_shift, 0, 127) @ self.weights[1] + self.biases[1]
        return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)


@cached
def _fit_network(data: Path, name: str, units: int) -> Int8Network:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    split = load_split(data, name)
    ranges = np.ptp(split.train, axis=0)
    numbers = np.array([i for i in np.flatnonzero(ranges) if i not in split.categories], np.intp)
    columns = split.train[:, numbers]
    spreads = np.maximum(columns.std(axis=0), ranges[numbers] / 8)
    multipliers = np.rint(Int8Network.ONE * 2**20 / spreads).astype(np.int32)
    network = Int8Network(
        numbers, np.rint(columns.mean(axis=0)).astype(np.int32), multipliers, split.categories
    )
    inputs = network.inputs(split.train) / Int8Network.ONE
    epochs = int(np.clip(1.5e6 / len(inputs) / max(1, inputs.shape[1] / 400), 10, 200))
    floats = MLPClassifier((units,), learning_rate_init=0.004, alpha=1e-3, max_iter=epochs, random_state=0)
    with catch_warnings(action="ignore", category=ConvergenceWarning):
        floats.fit(inputs, split.train_classes)

    first, second = (127 / np.abs(layer).max() for layer in floats.coefs_)
    sum_scale = first * Int8Network.ONE
    largest = np.quantile(inputs @ floats.coefs_[0] + floats.intercepts_[0], 0.9999) * sum_scale
    shift = max(1, int(np.ceil(np.log2(largest / 127))))
    weights = [floats.coefs_[0] * first, floats.coefs_[1] * second]
    biases = [
        floats.intercepts_[0] * sum_scale + 2 ** (shift - 1),
        floats.intercepts_[1] * second * sum_scale / 2**shift,
    ]
    whole = [[np.rint(array).astype(np.int64) for array in arrays] for arrays in (weights, biases)]
    return replace(network, weights=whole[0], biases=whole[1], hidden_shift=shift)


def network(data: Path, name: str, accuracy: float) -> Member:
    split = load_split(data, name)
    members = []
    for units in _HIDDEN_UNITS:
        fitted = _fit_network(data, name, units)
        members.append(
            Member(fitted, f"{units} hidden units", split.accuracy(fitted.classes(split.test)), units)
        )
        if members[-1].accuracy >= accuracy:
            break
    return cheapest(members, accuracy)
