import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from dapgc import DAPGClassifier, api
from tests.commands import PENGUINS, QUICK, QUICK_OPTIONS, ctrl_c_halfway, records, run

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "The search holds out and samples rows at random, so a weight of 2 draws differently from two rows."
    ),
}
FRAME = pd.read_csv(PENGUINS)
X, Y = FRAME.drop(columns="species"), FRAME["species"]
NUMBERS = X.select_dtypes("number").to_numpy()


@pytest.fixture(scope="module")
def fitted():
    return DAPGClassifier().fit(X, Y)


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@parametrize_with_checks([DAPGClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_checks(estimator, check):
    # The checks fit over a hundred times. A short paper search does so quickest, but it takes no weights.
    if "weight" not in check.func.__name__:
        estimator = clone(estimator).set_params(**QUICK_OPTIONS | {"iterations": 4, "n_jobs": 1})
    check(estimator)


def test_the_command_and_each_kind_of_frame_give_the_same_file(tmp_path):
    run("train", PENGUINS, "-o", tmp_path / "command", "--seed", 3, *QUICK)
    polars = pl.read_csv(PENGUINS, null_values="NA")
    for data in (X, Y), (FRAME, "species"), (polars, "species"), (polars.drop("species"), polars["species"]):
        DAPGClassifier(random_state=3, **QUICK_OPTIONS).fit(*data).save(tmp_path / "python")
        assert (tmp_path / "python").read_bytes() == (tmp_path / "command").read_bytes()


def test_the_default_search_gives_the_commands_model(fitted, tmp_path):
    run("train", PENGUINS, "-o", tmp_path / "command")
    assert api.load(tmp_path / "command") == fitted.model_


def test_predictions_are_the_commands(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    rows = records(run("predict", tmp_path / "model", PENGUINS, "--proba").stdout)
    assert fitted.predict(X).tolist() == [row["prediction"] for row in rows]
    expected = [[float(row[f"probability_{label}"]) for label in fitted.classes_] for row in rows]
    assert fitted.predict_proba(X).tolist() == expected
    assert fitted.score(X, Y) > 0.9


def test_columns_go_by_name_or_else_by_position(fitted):
    assert fitted.feature_names_in_.tolist() == list(X)
    expected = fitted.predict(X).tolist()
    for other in FRAME.iloc[:, ::-1], pl.from_pandas(X), X.to_numpy(), X.to_numpy().tolist():
        assert fitted.predict(other).tolist() == expected
    unnamed = DAPGClassifier(**QUICK_OPTIONS).fit(NUMBERS, Y)
    assert not hasattr(unnamed, "feature_names_in_")
    assert unnamed.predict(X.select_dtypes("number")).tolist() == unnamed.predict(NUMBERS).tolist()


@pytest.mark.parametrize(
    "labels",
    [[10, 2, -1], [3.0, 1.0, 2.0], [True, False, True], ["01", "1", "NA"], ["b", "None", "a"]],
    ids=str,
)
def test_labels_come_back_as_given_also_from_a_file(labels, tmp_path):
    y = np.array(labels)[pd.factorize(Y)[0]]
    model = DAPGClassifier(**QUICK_OPTIONS).fit(NUMBERS, y)
    model.save(tmp_path / "model")
    for each in model, DAPGClassifier.load(tmp_path / "model"):
        assert list(map(repr, each.classes_.tolist())) == list(map(repr, sorted(set(labels))))
        assert each.score(NUMBERS, y) > 0.7
        assert (each.classes_[each.predict_proba(NUMBERS).argmax(axis=1)] == each.predict(NUMBERS)).all()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_rows_without_a_label_are_left_out_with_a_warning(dtype):
    y = Y.astype(dtype).mask(Y.index < 160)
    with pytest.warns(UserWarning, match="160"):
        model = DAPGClassifier(**QUICK_OPTIONS).fit(X, y)
    assert model.classes_.tolist() == ["Chinstrap", "Gentoo"]
    assert model.score(X[160:], Y[160:]) > 0.8


def test_like_keeps_a_class_that_the_new_rows_lack():
    codes = pd.factorize(Y)[0] * 10
    old = DAPGClassifier(**QUICK_OPTIONS).fit(X, codes)
    new = DAPGClassifier(**QUICK_OPTIONS).fit(X[codes > 0], codes[codes > 0], like=old)
    assert new.model_.interface_hash == old.model_.interface_hash
    assert new.classes_.tolist() == [0, 10, 20]


def test_class_weights_go_by_the_labels_own_values():
    rng = np.random.default_rng(0)
    noise, y = rng.random((60, 2)), rng.choice([-1.0, 1.0], 60)
    assert (DAPGClassifier(class_weight={-1: 50}).fit(noise, y).predict(noise) == -1).mean() > 0.8


def test_sample_weights_move_the_answers():
    rng = np.random.default_rng(0)
    noise, y = rng.random((60, 2)), rng.integers(2, size=60)
    for favoured in 0, 1:
        model = DAPGClassifier().fit(noise, y, sample_weight=np.where(y == favoured, 50, 1))
        assert (model.predict(noise) == favoured).mean() > 0.8


def test_pipeline_grid_search_clone_and_pickle():
    pipeline = make_pipeline(StandardScaler(), DAPGClassifier(n_jobs=-1, **QUICK_OPTIONS))
    search = GridSearchCV(pipeline, {"dapgclassifier__length": np.array([1, 5])}, cv=2).fit(NUMBERS, Y)
    assert search.best_score_ > 0.7
    expected = search.predict(NUMBERS).tolist()
    assert pickle.loads(pickle.dumps(search)).predict(NUMBERS).tolist() == expected
    assert clone(search.best_estimator_).fit(NUMBERS, Y).predict(NUMBERS).tolist() == expected


def test_emitted_files_verify(fitted, tmp_path):
    assert {path.name for path in fitted.emit("c", tmp_path, name="bird")} == {"bird.c", "bird.h"}
    assert fitted.verify(X, files=tmp_path).ok
    assert not fitted.at_point(0 if fitted.model_.chosen else 1).verify(files=tmp_path).ok


def test_another_point_leaves_the_original_alone(fitted):
    before = fitted.predict(X).tolist()
    smallest = fitted.at_point(0)
    assert smallest.predict(X).tolist() == api.predict(fitted.model_.at_point(0), PENGUINS)
    assert fitted.predict(X).tolist() == before


def test_it_draws_itself_once_fitted():
    model = DAPGClassifier(**QUICK_OPTIONS, drop=["<script>"])
    assert "<svg" not in model._repr_html_()
    with pytest.raises(NotFittedError):
        model.show()
    page = model.fit(X.rename(columns={"sex": "<script>"}), Y)._repr_mimebundle_()["text/html"]
    assert "<svg" in page and "<script>" not in page


def test_ctrl_c_leaves_the_best_model_so_far():
    model = DAPGClassifier(**QUICK_OPTIONS)
    with ctrl_c_halfway(), pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert model.score(X, Y) > 0.5
