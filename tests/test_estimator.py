import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from dapgc import DapgcError, DAPGClassifier, api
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
@parametrize_with_checks([DAPGClassifier(n_jobs=1)], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_checks(estimator, check):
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
    model = DAPGClassifier().fit(NUMBERS, y)
    model.save(tmp_path / "model")
    for each in model, DAPGClassifier.load(tmp_path / "model"):
        assert list(map(repr, each.classes_.tolist())) == list(map(repr, sorted(set(labels))))
        assert each.score(NUMBERS, y) > 0.95
        assert (each.classes_[each.predict_proba(NUMBERS).argmax(axis=1)] == each.predict(NUMBERS)).all()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_rows_without_a_label_are_left_out_with_a_warning(dtype):
    y = Y.astype(dtype).mask(Y.index < 160)
    with pytest.warns(UserWarning, match="160"):
        model = DAPGClassifier(drop=["island"]).fit(X, y)
    assert model.classes_.tolist() == ["Chinstrap", "Gentoo"]
    assert model.score(X[160:], Y[160:]) > 0.97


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
    pipeline = make_pipeline(StandardScaler(), DAPGClassifier(n_jobs=-1))
    search = GridSearchCV(pipeline, {"dapgclassifier__max_bytes": np.array([12, 64])}, cv=2).fit(NUMBERS, Y)
    assert search.best_score_ > 0.93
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


@pytest.mark.parametrize("weights", [{0: 1, 1: 50}, {0: np.int64(1), 1: np.int8(50)}])
def test_class_weights_may_be_whole_numbers(weights):
    rng = np.random.default_rng(0)
    noise, y = rng.random((60, 2)), rng.integers(2, size=60)
    assert DAPGClassifier(class_weight=weights).fit(noise, y).predict(noise).mean() > 0.8


def test_restarts_work_on_a_backend_that_gives_no_generator():
    model = DAPGClassifier(restarts=2, **QUICK_OPTIONS)
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        forked = clone(model).fit(X, Y)
    assert forked.model_ == model.fit(X, Y).model_


@pytest.mark.filterwarnings("ignore:in column")
def test_merged_labels_can_be_scored():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 2))
    y = np.where(values[:, 0] + rng.normal(0, 0.3, 300) > 0, rng.choice(["Yes", "Yes", "yes"], 300), "No")
    model = DAPGClassifier().fit(values, y)
    assert model.classes_.tolist() == ["No", "Yes", "yes"]
    probabilities = model.predict_proba(values)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(values)).all()
    assert model.score(values, y) == np.mean(np.char.lower(model.predict(values)) == np.char.lower(y)) > 0.88
    # Guessing by the three spellings' shares would lose 1.01.
    assert cross_val_score(model, values, y, cv=2, scoring="neg_log_loss").mean() > -0.75


@pytest.mark.parametrize("names", [[450, 650, 850], [0, 1, 2], [2, 0, 1], ["a", "b", "c"]], ids=str)
def test_any_frame_in_another_order_is_matched_by_name(names):
    frame = pd.DataFrame(NUMBERS[:, :3], columns=names)
    model = DAPGClassifier(**QUICK_OPTIONS).fit(frame, Y)
    expected = model.predict(frame).tolist()
    assert len(set(expected)) > 1
    for order in names[::-1], sorted(names):
        assert model.predict(frame[order]).tolist() == expected
        assert model.predict(pa.Table.from_pandas(frame[order])).tolist() == expected
    arrow = pa.Table.from_pandas(frame)
    assert clone(model).fit(arrow, Y).predict(arrow.select([2, 1, 0])).tolist() == expected


def test_a_frame_is_warned_about_and_an_array_is_taken_as_it_is():
    frame = pd.DataFrame({"id": np.arange(len(Y)), "bill": X["bill_length_mm"]})
    with pytest.warns(UserWarning, match=r"'id' is ignored \(id\)"):
        DAPGClassifier(**QUICK_OPTIONS).fit(frame, Y)
    with pytest.raises(DapgcError, match=r"'n'.*numeric=\['n'\].*drop=\['n'\]"):
        DAPGClassifier(**QUICK_OPTIONS).fit(frame.rename(columns={"id": "n"}), Y)
    with warnings.catch_warnings(action="error"):
        model = DAPGClassifier(**QUICK_OPTIONS).fit(frame.to_numpy(), Y)
    assert model.readings_ == {"x0": "number", "x1": "number, 2 missing"}


def test_like_warns_of_a_new_category():
    old = DAPGClassifier(**QUICK_OPTIONS).fit(X[X.island != "Dream"], Y[X.island != "Dream"])
    with pytest.warns(UserWarning) as caught:
        DAPGClassifier(**QUICK_OPTIONS).fit(X, Y, like=old)
    assert ["'Chinstrap'" in str(caught[0].message), "'Dream'" in str(caught[1].message)] == [True, True]


def test_a_search_that_time_cut_short_warns():
    rng = np.random.default_rng(0)
    with pytest.warns(ConvergenceWarning, match="time limit"):
        DAPGClassifier(method="paper", iterations=2000, time=0.3).fit(
            rng.random((500, 3)), rng.random(500) < 0.5
        )


def test_save_spares_a_file_that_is_no_model(fitted, tmp_path):
    (tmp_path / "test.csv").write_text("a,b\n")
    with pytest.raises(DapgcError, match="not a dapgc model"):
        fitted.save(tmp_path / "test.csv")
    fitted.save(tmp_path / "test.csv", force=True)
    assert api.load(tmp_path / "test.csv") == fitted.model_
