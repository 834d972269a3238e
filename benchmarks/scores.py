"""Probabilities, rankings and alarms, and the shapes of table on which a linear model is hard to beat."""

import warnings
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas
from numpy.typing import NDArray
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common import THREADS, Result, accuracy, held_out, side_by_side, timed, trained
from dapgc import DAPGClassifier
from dapgc.lowering import size_of
from dapgc.options import TrainOptions
from dapgc.predictor import Predictor
from dapgc.table import table_from_arrays

SMALL_TABLES = (
    *("automobile", "sonar", "australian", "banana", "bupa", "car", "dermatology", "heart"),
    *("ionosphere", "led7digit", "pima", "ring", "spectfheart", "tic-tac-toe", "vowel"),
)
AUC_AIMS = {"credit-g": 78, "wdbc": 99, "bank-marketing": 92, "adult": 92, "magic": 93}
# The reader questions vowel's speaker number. The peers learn from it, so it is vouched for.
_NUMERIC = {"vowel": ["x1"]}
_LEAST_PROBABILITY = 0.001


def small(data: Path, full: bool) -> Iterator[Result]:
    """The tables of DATA/small with no options, as means over stratified 70/30 splits."""
    names, seeds = (SMALL_TABLES, 3) if full else (SMALL_TABLES[:2], 1)
    runs = side_by_side(_small_split, [(data, name, seed) for name in names for seed in range(seeds)])
    by_table = pandas.concat(runs).groupby(["table", "model"], sort=False).mean()
    for name in names:
        table = by_table.loc[name]
        ours = table.loc["dapgc"]
        auc = f"AUC {ours.auc:.1f}, " * bool(ours.auc > 0)
        gap = ours.accuracy - table.accuracy["linear"]
        note = f"{gap:+.2f} over linear; {auc}log loss {ours.loss:.3f}, {ours.bytes:.0f} bytes"
        note += f"; {_peers_in_words(table.accuracy)}" + "".join(
            f"; --numeric {column}" for column in _NUMERIC.get(name, ())
        )
        yield Result(name, ours.accuracy, "%", table.accuracy["linear"] - 2, note=note)
    means = by_table.groupby("model", sort=False).mean()
    for title, figure, unit, at_least, at_most in (
        ("accuracy", means.accuracy, "%", 86.1, None),
        ("AUC of two-class tables", means.auc, "%", 90.5, None),
        ("log loss", means.loss, "", None, 0.41),
    ):
        aims = (at_least, at_most) if full else (None, None)
        yield Result(f"mean {title}", figure["dapgc"], unit, *aims, note=_peers_in_words(figure))
    yield Result("mean size", means.bytes["dapgc"], "bytes", at_most=300)


def _peers_in_words(figures: Any) -> str:
    return ", ".join(f"{peer} {figure:.4g}" for peer, figure in figures.drop("dapgc").items())


def _small_split(data: Path, name: str, seed: int) -> Any:
    """A frame with a row for each model."""
    X = pandas.read_csv(data / "small" / f"{name}.csv.gz", dtype={"class": str})
    y = X.pop("class").to_numpy(str)
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, random_state=seed, stratify=y)
    ours = DAPGClassifier(numeric=_NUMERIC.get(name, ()), n_jobs=1)
    leaves = {"max_leaf_nodes": [2, 4, 8, 16, 32, 64, 128, 256]}
    models = {
        "dapgc": ours,
        "linear": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "tree": GridSearchCV(DecisionTreeClassifier(random_state=0), leaves),
        "MLP": make_pipeline(StandardScaler(), MLPClassifier((16,), max_iter=1000, random_state=0)),
        "forest": RandomForestClassifier(100, random_state=0),
    }
    one_hot, rows = pandas.get_dummies(X, dtype=float), []
    for family, model in models.items():
        given = X if model is ours else one_hot
        # Of rare classes, of slow convergence and of how columns were read.
        with warnings.catch_warnings(action="ignore"):
            model.fit(given.iloc[train], y[train])
        chances = model.predict_proba(given.iloc[test])
        figures = _figures(chances, np.searchsorted(model.classes_, y[test]))
        rows.append({"table": name, "model": family, **figures})
    rows[0]["bytes"] = size_of(ours.model_)
    return pandas.DataFrame(rows)


def _figures(chances: NDArray, classes: NDArray) -> dict[str, float]:
    return {
        "accuracy": 100 * np.mean(chances.argmax(axis=1) == classes),
        "auc": 100 * roc_auc_score(classes, chances[:, 1]) if chances.shape[1] == 2 else np.nan,
        "loss": -np.log(chances[np.arange(len(classes)), classes].clip(min=_LEAST_PROBABILITY)).mean(),
    }


def ranking(data: Path, full: bool) -> Iterator[Result]:
    for name in list(AUC_AIMS)[: None if full else 2]:
        model = trained(data, name)
        test = held_out(data, name, model)
        figures = _figures(Predictor(model).probabilities(test.rows()), test.classes)
        note = f"accuracy {figures['accuracy']:.2f}, log loss {figures['loss']:.3f}, {size_of(model)} bytes"
        yield Result(f"{name}: test AUC", figures["auc"], "%", AUC_AIMS[name], note=note)


def steadiness(data: Path, full: bool) -> Iterator[Result]:
    models = [trained(data, "credit-g", seed=seed) for seed in range(5 if full else 2)]
    rows = held_out(data, "credit-g", models[0]).rows()
    answers = [Predictor(model).classes(rows) for model in models]
    changed = 100 * fmean(np.mean(one != other) for one, other in combinations(answers, 2))
    note = f"mean over pairs of {len(models)} seeds"
    yield Result("credit-g: test rows that change label with the seed", changed, "%", at_most=10, note=note)


def alarm(data: Path, full: bool) -> Iterator[Result]:
    for budget in (None, 1024) if full else (1024,):
        model = trained(data, "bank-marketing", budget, min_recall={"yes": 0.9})
        test, yes = held_out(data, "bank-marketing", model), model.schema.labels.index("yes")
        raised, real = Predictor(model).classes(test.rows()) == yes, test.classes == yes
        title = "bank-marketing, min_recall 0.9" + f", {budget} bytes" * bool(budget)
        yield Result(f"{title}: recall", 100 * raised[real].mean(), "%", 89)
        yield Result(f"{title}: false alarms", 100 * raised[~real].mean(), "%", at_most=19)
        yield Result(f"{title}: size", size_of(model), "bytes", at_most=1024)


def shapes(data: Path, full: bool) -> Iterator[Result]:
    X, y = make_blobs(12_000, 12, centers=60, cluster_std=3.5, random_state=0)
    split = train_test_split(np.arange(len(y)), test_size=0.3, random_state=0, stratify=y)
    yield from _generated("60 blobs, 1024 bytes", X, y, *split, aim=96, max_bytes=1024)

    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 302 if full else 22))
    truth = (X[:, 3] > 0) ^ (X[:, 17] > 0)
    y, (train, test) = truth ^ (rng.random(len(X)) < 0.05), np.split(np.arange(len(X)), 2)
    ceiling = 100 * np.mean(truth[test] == y[test])
    title = f"exclusive-or among {X.shape[1] - 2} noise columns, ceiling {ceiling:.2f}"
    yield from _generated(title, X, y, train, test, aim=ceiling - 2)

    classes = 1000 if full else 50
    X, y = make_blobs(13 * classes, 16, centers=classes, cluster_std=0.5, random_state=0)
    split = train_test_split(np.arange(len(y)), test_size=3 * classes, random_state=0, stratify=y)
    yield from _generated(f"{classes:,} classes of 10 rows", X, y, *split, aim=95, most_seconds=60)


def _generated(
    title: str,
    X: NDArray,
    y: NDArray,
    train: NDArray,
    test: NDArray,
    *,
    aim: float,
    max_bytes: int | None = None,
    most_seconds: float | None = None,
) -> Iterator[Result]:
    table = table_from_arrays(X[train], y[train])
    seconds, model = timed(table, TrainOptions(max_bytes=max_bytes, threads=THREADS))
    score = accuracy(model, table_from_arrays(X[test], y[test], like=model.schema))
    yield Result(title, score, "%", aim, note=f"{size_of(model):,} bytes")
    yield Result(f"{title}: time", seconds, "s", at_most=most_seconds)
