"""DAPGClassifier on windows that are already cut."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from dapgc import DapgcError, DAPGClassifier, api
from dapgc.model.interpreter import trace
from tests.streams import log, read_log, slow_measures


def cut(recordings, seed):
    frame = log(recordings, 32, seed)
    return frame["wave", "hiss", "drift"].to_numpy().reshape(-1, 32, 3), frame["class"].to_numpy()[::32]


@pytest.fixture(scope="module")
def fitted():
    return DAPGClassifier(hop=8, n_jobs=1).fit(*cut(20, 0))


def test_few_or_many_windows_get_the_answers_of_one_sample_at_a_time(fitted):
    (X, y), model = cut(8, 1), fitted.model_
    assert fitted.score(X, y) > 0.9 and (model.stream.window, model.stream.hop) == (32, 8)
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    measured = slow_measures(model.stream, X.reshape(-1, 3).astype(np.float32), range(0, X.size, 32))
    leaves = (trace(model.graph, model.features, model.schema, row).leaf for row, _ in measured)
    labels = [model.schema.labels[leaf.label] for leaf in leaves]
    assert fitted.predict(X).tolist() == labels == [fitted.predict([each])[0] for each in X.tolist()]
    assert fitted.classes_[fitted.predict_proba(X).argmax(axis=1)].tolist() == labels
    assert fitted.predict(np.ma.masked_invalid(X)).tolist() == labels
    assert fitted.explain(X, 5).prediction == labels[5]


def test_it_is_saved_loaded_and_pickled(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded, (X, _) = DAPGClassifier.load(tmp_path / "model"), cut(3, 2)
    assert (loaded.window, loaded.hop, loaded.n_features_in_) == (32, 8, 3)
    for other in loaded, pickle.loads(pickle.dumps(fitted)):
        assert np.array_equal(other.predict_proba(X), fitted.predict_proba(X))


def test_a_model_of_a_log_takes_windows_of_its_channels_and_can_be_trained_again(tmp_path):
    api.save(api.train(read_log(log(4, 96)), api.TrainOptions(window=32, hop=9, threads=1)), tmp_path / "m")
    loaded = DAPGClassifier.load(tmp_path / "m")
    assert loaded.score(*cut(8, 3)) > 0.9
    again = DAPGClassifier(n_jobs=1).fit(*cut(10, 4), like=loaded)
    assert again.model_.interface_hash == loaded.model_.interface_hash


def test_labels_weights_and_groups_belong_to_windows():
    X, y = cut(20, 0)
    numbers = np.unique(y, return_inverse=True)[1].astype(float)
    numbers[3] = np.nan
    with pytest.warns(UserWarning, match="left out 1 window"):
        model = DAPGClassifier(n_jobs=1, drop="x1").fit(X, numbers, y != "fast", groups=np.arange(60) // 12)
    assert "in 5 whole groups" in model.model_.training.estimate and model.readings_["x1"] == "ignored"
    assert model.predict(X)[y == "slow"].tolist() == [2] * 20 and 1 not in model.predict(X)


def test_validation_and_scikit_learns_folds_take_windows():
    model = DAPGClassifier(window=32, n_jobs=1)
    assert cross_val_score(model, *cut(16, 0), cv=2).mean() > 0.8
    assert "validation" in model.fit(*cut(10, 0), validation=cut(5, 1)).model_.training.estimate


def test_other_shapes_are_refused_by_their_cause(fitted):
    X, y = cut(2, 0)
    for call, words in (
        (lambda: DAPGClassifier(window=32).fit(X.reshape(-1, 3), y.repeat(32)), "use dapgc.api"),
        (lambda: DAPGClassifier(window=16).fit(X, y), "the window has 16 samples"),
        (lambda: DAPGClassifier(drop=["ax"]).fit(X, y), "no channel 'ax'"),
        (lambda: fitted.predict(X[0]), "windows, samples, channels"),
        (lambda: fitted.predict(X.swapaxes(1, 2)), r"shape is \(6, 3, 32\)"),
        (lambda: fitted.predict(X[:, :, :2]), "have 2 channels, but the model takes 3"),
        (lambda: fitted.predict([X[0], X[1][:9]]), "one shape"),
        (lambda: fitted.predict(X.astype(str)), "must hold numbers"),
    ):
        with pytest.raises(DapgcError, match=words):
            call()


def test_messages_about_cut_windows_count_windows():
    X, y = cut(3, 0)
    labels = np.array([None, *y[1:]], object)
    assert api.read(X, labels).notes == ("left out 1 window with an empty label, first at window index 0",)
    with pytest.raises(DapgcError, match=f"one value for each of {len(X)} windows"):
        api.read(X, y, groups=[1, 2])
