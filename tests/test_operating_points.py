"""Training for a recall or a rate of false alarms, judged on fresh rows."""

import json

import numpy as np
import polars as pl
import pytest

from dapgc import DapgcError, DAPGClassifier, api
from dapgc.lowering import size_of
from tests.commands import PENGUINS, refusal, run

AIMS = [("min_recall", 0.9), ("max_false_alarms", 0.02)]


def overlapping(count, classes, seed):
    """So far that a model with no operating point misses either aim."""
    rng = np.random.default_rng(seed)
    y = rng.choice([0, 0, 1, 2 % classes], count)
    return rng.normal(size=(count, 3)) + 1.4 * np.eye(3)[y] * (y > 0)[:, None], y


def rates(alarms, y):
    return alarms[y == 1].mean(), alarms[y != 1].mean()


@pytest.mark.parametrize(("name", "aim"), AIMS)
@pytest.mark.parametrize(
    ("classes", "count", "estimate", "max_bytes"),
    [
        (2, 800, "cross-validation", None),
        (3, 800, "cross-validation", 60),
        (2, 6000, "held out", 24),
        (3, 6000, "held out", None),
        (3, 600, "validation table", None),
    ],
)
def test_fresh_rows_meet_the_aim_within_its_uncertainty(name, aim, classes, count, estimate, max_bytes):
    validation = overlapping(1500, classes, 1) if estimate == "validation table" else None
    fitted = DAPGClassifier(**{name: {1: aim}}, max_bytes=max_bytes, n_jobs=1)
    model = fitted.fit(*overlapping(count, classes, 0), validation=validation).model_
    assert estimate in model.training.estimate and "operating point" in model.training.estimate
    assert size_of(model) <= (max_bytes or np.inf)

    X, y = overlapping(20_000, classes, 2)
    recall, false_alarms = rates(fitted.predict(X) == 1, y)
    told = json.loads(fitted.show("json"))["operating_point"]
    measure, found = ("recall", recall) if name == "min_recall" else ("false_alarms", false_alarms)
    assert told[name] == aim
    assert told[measure]["share"] >= aim if name == "min_recall" else told[measure]["share"] <= aim
    assert found == pytest.approx(aim, abs=3 * (aim * (1 - aim) / told[measure]["rows"]) ** 0.5)
    # The true odds of class 1, cut at the same false alarms, find the most that any model can.
    odds = np.exp(1.4 * X[:, 1]) / (2 + np.exp(1.4 * X[:, 2] - 0.98) if classes > 2 else 1)
    assert recall > rates(odds > np.quantile(odds[y != 1], 1 - false_alarms), y)[0] - 0.08
    assert np.array_equal(fitted.predict_proba(X).argmax(axis=1), fitted.predict(X))


@pytest.mark.parametrize("seed", [0, 1, 3, 4])
@pytest.mark.parametrize(("classes", "kept"), [(3, 1), (2, 0.15)], ids=["common", "rare"])
def test_a_strict_limit_on_false_alarms_still_leaves_an_alarm(classes, kept, seed):
    X, y = overlapping(6000, classes, seed)
    rows = (y != 1) | (np.arange(len(y)) < kept * len(y))
    fitted = DAPGClassifier(max_false_alarms={1: 0.005}, n_jobs=1).fit(X[rows], y[rows])
    X, y = overlapping(20_000, classes, 2)
    recall, false_alarms = rates(fitted.predict(X) == 1, y)
    # The true odds find about 12% at this limit.
    assert recall > 0.04 and false_alarms < 0.013


@pytest.mark.parametrize("columns", [np.ones((300, 1)), np.random.default_rng(0).normal(size=(300, 3))])
@pytest.mark.parametrize(("name", "aim", "label"), [("min_recall", 0.9, 1), ("max_false_alarms", 0.1, 0)])
def test_the_aim_is_met_where_nothing_can_be_learned(columns, name, aim, label):
    y = (np.random.default_rng(1).random(300) < 0.3).astype(int)
    assert DAPGClassifier(**{name: {label: aim}}).fit(columns, y).predict(columns).mean() > 0.8


def test_the_command_trains_for_the_point_and_reports_it(tmp_path):
    X, y = overlapping(400, 2, 0)
    data, model = tmp_path / "data.csv", tmp_path / "model"
    pl.DataFrame(X).with_columns(fault=np.array(["no", "a=b"])[y]).write_csv(data)
    told = run("train", data, "-o", model, "--min-recall", "a=b=0.9").stdout
    assert "a recall of at least 90%" in told and "95% interval" in told
    assert json.loads(run("eval", model, data, "--json").stdout)["operating_point"]["recall"]["share"] > 0.85


@pytest.mark.parametrize(
    "arguments",
    [
        ("--min-recall", "0.9"),
        ("--min-recall", "Adelie=90"),
        ("--min-recall", "Adelie=nan"),
        ("--max-false-alarms", "Adelie=-0.1"),
        ("--min-recall", "Adelie=0.9", "--min-recall", "Gentoo=0.9"),
    ],
)
def test_a_malformed_aim_is_bad_usage(arguments, tmp_path):
    assert arguments[0] in run("train", PENGUINS, "-o", tmp_path / "model", *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--max-false-alarms", "Adelie=0.1"), "not both"),
        (("--method", "paper"), "takes no operating point"),
        (("--class-weight", "Adelie=0"), "needs rows of 'Adelie'"),
    ],
)
def test_an_aim_that_conflicts_with_another_option_is_refused(arguments, words, tmp_path):
    assert words in refusal("train", PENGUINS, "-o", tmp_path / "m", "--min-recall", "Adelie=0.9", *arguments)


@pytest.mark.parametrize(
    ("aim", "words"),
    [
        (0.9, "one label and its share"),
        ({"Adelie": 0.9, "Gentoo": 0.9}, "one label and its share"),
        ({"Adelei": 0.9}, "not among the labels"),
        ({"Adelie": "0.9"}, "from 0 to 1"),
        ({"Adelie": float("nan")}, "from 0 to 1"),
    ],
)
def test_the_api_names_what_is_wrong_with_an_aim(aim, words):
    with pytest.raises(DapgcError, match=f"min_recall.*{words}"):
        api.train(api.read(PENGUINS), api.TrainOptions(min_recall=aim))


def test_a_validation_table_that_cannot_show_the_recall_is_refused():
    X, y = overlapping(200, 2, 1)
    with pytest.raises(DapgcError, match="validation"):
        DAPGClassifier(min_recall={1: 0.9}).fit(*overlapping(100, 2, 0), validation=(X[y == 0], y[y == 0]))
