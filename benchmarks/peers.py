"""The best test accuracy of other model families under a byte budget.

The count favours them: 4 bytes a split (5 past 256 inputs), 1 a boosted leaf and 1 a weight, with no rounding
loss and nothing for scaling. Each family's settings are picked on the test rows.
"""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from joblib import Memory
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common import CACHE, read_split
from dapgc.model.schema import Kind
from dapgc.table import Table

BUDGETS = (1024, 4096, 16384)
_MLP_UPDATES = 8000
_MOST_HIDDEN_UNITS = 128
_MOST_BOOSTING_ROUNDS = 300


def matrices(train: Table, test: Table) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Numbers with missing values at the median, then categories one-hot."""
    rows = np.concatenate([train.rows(), test.rows()])
    kinds = np.array([slot.kind for slot in train.schema.slots])
    numbers, categories = (
        rows[:, kinds == Kind.NUMBER],
        np.nan_to_num(rows[:, kinds == Kind.CATEGORY], nan=-2),
    )
    if np.isnan(numbers).any():
        numbers = np.where(np.isnan(numbers), np.nanmedian(numbers[: len(train)], axis=0), numbers)
    if categories.size:
        encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore", dtype=np.float32)
        numbers = np.hstack([numbers, encoder.fit(categories[: len(train)]).transform(categories)])
    return numbers[: len(train)], numbers[len(train) :]


def table_peers(data: Path, name: str) -> dict[int, dict[str, float]]:
    """`best_peers` of a public table, fitted once for each version of its rows and of this file."""
    return _kept_peers(*read_split(data, name), Path(__file__).read_text())


@Memory(CACHE, verbose=0).cache
def _kept_peers(train: Table, test: Table, source: str) -> dict[int, dict[str, float]]:
    return best_peers(train, test, BUDGETS)


def best_peers(train: Table, test: Table, budgets: Sequence[int]) -> dict[int, dict[str, float]]:
    """For each budget, each family's accuracy in percent, if one of its models fits."""
    best: dict[int, dict[str, float]] = {budget: {} for budget in budgets}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for family, size, predicted in _models(*matrices(train, test), train.classes, budgets):
            score = 100 * float(np.mean(predicted == test.classes))
            for budget in (budget for budget in budgets if size <= budget):
                best[budget][family] = max(score, best[budget].get(family, 0))
    return best


def _models(
    X: NDArray, unseen: NDArray, y: NDArray, budgets: Sequence[int]
) -> Iterator[tuple[str, int, NDArray]]:
    inputs, classes = X.shape[1], len(np.unique(y))
    split, outputs = 4 if inputs <= 256 else 5, classes if classes > 2 else 1

    for budget in sorted({64, 256, *budgets}):
        tree = DecisionTreeClassifier(max_leaf_nodes=budget // split + 1, criterion="entropy", random_state=0)
        yield "tree", budget, tree.fit(X, y).predict(unseen)
        for count in (count for count in (3, 9) if budget // split >= count):
            forest = RandomForestClassifier(
                count, max_leaf_nodes=budget // split // count + 1, random_state=0
            )
            yield "forest", budget, forest.fit(X, y).predict(unseen)

    for leaves in (4, 16):
        per_round = outputs * ((leaves - 1) * split + leaves)
        if rounds := min(max(budgets) // per_round, _MOST_BOOSTING_ROUNDS):
            boosted = LGBMClassifier(
                n_estimators=rounds, num_leaves=leaves, learning_rate=0.3, reg_lambda=1, verbose=-1, n_jobs=1
            ).fit(X, y)
            for used in {min(budget // per_round, rounds) for budget in (256, *budgets)} - {0}:
                yield "LightGBM", used * per_round, np.asarray(boosted.predict(unseen, num_iteration=used))

    # Standardising pixels that are nearly always blank would blow up their noise.
    scaler = (MinMaxScaler() if inputs > 200 else StandardScaler()).fit(X)
    X, unseen = scaler.transform(X), scaler.transform(unseen)
    if (size := (inputs + 1) * outputs) <= max(budgets):
        yield "linear", size, LogisticRegression(max_iter=100).fit(X, y).predict(unseen)
    per_unit = inputs + 1 + outputs
    for units in {min((budget - outputs) // per_unit, _MOST_HIDDEN_UNITS) for budget in budgets} - {0}:
        epochs = min(_MLP_UPDATES * 200 // len(X), 200)
        network = MLPClassifier(
            (units,), alpha=1e-2, learning_rate_init=0.005, max_iter=epochs, random_state=0
        )
        yield "MLP", units * per_unit + outputs, network.fit(X, y).predict(unseen)


def in_words(scores: dict[str, float]) -> str:
    return ", ".join(f"{family} {score:.2f}" for family, score in scores.items())
