"""What the default search gives its users: teams, graded probabilities, effort and the time left."""

import itertools
import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from dapgc import DapgcError, DAPGClassifier, api
from dapgc.search import pace
from tests.commands import PENGUINS, refusal, run
from tests.emitted import load_script


def linear(count, classes, seed):
    """Labels drawn from a softmax of weighted sums, which a linear model fits best."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 8))
    logits = X @ np.random.default_rng(classes).normal(size=(8, classes))
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def waves(count, seed):
    X = np.random.default_rng(seed).uniform(-1, 1, (count, 3))
    return X, (np.sin(5 * X[:, 0]) * np.cos(3 * X[:, 1]) > X[:, 2]).astype(int)


@pytest.fixture(scope="module")
def team():
    return DAPGClassifier(n_jobs=1).fit(*linear(600, 6, 0))


@pytest.mark.parametrize("classes", [2, 6])
def test_probabilities_are_graded_and_agree_with_the_class(classes, team):
    fitted = team if classes == 6 else DAPGClassifier(n_jobs=1).fit(*linear(600, 2, 0))
    X, y = linear(5000, classes, 1)
    shares, peer = (
        fitted.predict_proba(X),
        LogisticRegression().fit(*linear(600, classes, 0)).predict_proba(X),
    )
    assert (shares.sum(axis=1) == 1).all() and shares.min() > 0
    assert np.array_equal(shares.argmax(axis=1), fitted.predict(X))
    assert len(np.unique(shares[:, 1])) > 100
    assert roc_auc_score(y == 1, shares[:, 1]) > roc_auc_score(y == 1, peer[:, 1]) - 0.02
    assert log_loss(y, shares) < log_loss(y, peer) + 0.06
    assert shares.max(axis=1).mean() == pytest.approx(fitted.score(X, y), abs=0.05)


def test_a_trained_team_saves_loads_emits_and_verifies(team, tmp_path):
    X, path = linear(200, 6, 1)[0].astype(np.float32), tmp_path / "model"
    assert team.model_.graph.teams
    team.save(path)
    assert api.load(path) == team.model_
    shares = team.predict_proba(X)
    assert np.array_equal(DAPGClassifier.load(path).predict_proba(X), shares)
    assert np.array_equal(load_script(api.load(path), "numpy").predict_proba(X), shares)
    assert "highest bid wins" in run("show", path).stdout
    run("emit", path, "--lang", "c", "-o", tmp_path / "c")
    run("verify", path, "--files", tmp_path / "c")


@pytest.mark.parametrize("limit", [5, 20])
def test_the_bids_of_a_team_count_towards_the_longest_path(limit):
    model = DAPGClassifier(max_instructions=limit, n_jobs=1).fit(*linear(200, 6, 0)).model_
    assert 0 < max(point.graph.longest_path for point in model.front) <= limit


def test_more_effort_gives_another_model_within_the_limit_that_is_no_worse():
    """By the mean of three seeds, since single runs are some points apart."""
    scores = np.zeros((3, 2))
    for seed, (place, effort) in itertools.product(range(3), enumerate([1, 4])):
        fitted = DAPGClassifier(max_bytes=100, effort=effort, random_state=seed, n_jobs=1).fit(
            *waves(3000, 0)
        )
        assert json.loads(fitted.show("json"))["bytes"] <= 100
        scores[seed, place] = fitted.score(*waves(10_000, 1))
    usual, patient = scores.mean(axis=0)
    assert patient != usual and patient > usual - 0.015, scores


def test_a_bad_effort_is_refused(tmp_path):
    command = "train", PENGUINS, "-o", tmp_path / "model", "--effort"
    assert "--effort" in run(*command, 0, status=2).stderr
    assert "takes no effort" in refusal(*command, 2, "--method", "paper")
    with pytest.raises(DapgcError, match="effort must be a whole number"):
        DAPGClassifier(effort=1.5).fit(*waves(20, 0))


def test_progress_never_goes_back_and_counts_down_the_last_steps(monkeypatch):
    """On a clock that moves by a second with each report."""
    reports = []
    monkeypatch.setattr(pace.time, "monotonic", lambda: float(len(reports)))
    api.train(api.read(*waves(3000, 0)), api.TrainOptions(max_bytes=60), progress=reports.append)
    assert all(0 <= one.done <= later.done <= 1 for one, later in itertools.pairwise(reports))
    left = [each.seconds_left for each in reports if each.stage == "finishing" and each.seconds_left]
    assert len(left) > 3
    assert left == pytest.approx(list(range(len(left), 0, -1)), abs=1)
