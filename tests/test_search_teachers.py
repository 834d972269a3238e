"""The teacher's members beside scikit-learn's, their stacking, and the synthetic rows."""

import numpy as np
import pytest
from sklearn import kernel_ridge
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.svm import SVC

from dapgc.model.features import Equals, Window
from dapgc.model.ops import ONE
from dapgc.search.probabilities import softmax, stack
from dapgc.search.teacher.kernel_ridge import KernelRidge
from dapgc.search.teacher.network import Network
from dapgc.search.teacher.synthetic_rows import Synthesiser
from dapgc.search.teacher.trees import Trees
from dapgc.search.tuning import DEFAULT_TUNING
from tests.search_cases import problem_of, rows_of


def trained(kind, rows, classes, features=None, **tuning):
    member = kind(problem_of(rows, classes, features, **tuning))
    list(member.train(rows, np.random.default_rng(0)))
    return member


def rings(count, width, classes):
    by_row = np.random.default_rng(width).integers(256, size=(count, width), dtype=np.uint8)
    radii = np.hypot(by_row[:, 0] - 128.0, by_row[:, -1] - 128.0)
    return by_row, np.quantile(radii, np.arange(1, classes) / classes).searchsorted(radii)


@pytest.mark.parametrize(("width", "classes"), [(1, 16), (4, 3), (30, 2)])
def test_the_trees_keep_up_with_scikit_learns(width, classes):
    X, y = rings(3000, width, classes)
    trees = trained(Trees, rows_of(X[:2000], y[:2000]), classes, tree_bins=(128, 128))
    peer = HistGradientBoostingClassifier(max_iter=20).fit(X[:2000], y[:2000])
    assert np.mean(trees.logits(X[2000:]).argmax(axis=1) == y[2000:]) > peer.score(X[2000:], y[2000:]) - 0.05


def test_the_trees_take_only_as_many_classes_as_a_vector_holds():
    rows = rows_of(*rings(50, 2, 2))
    assert Trees.suit(problem_of(rows, 16)) and not Trees.suit(problem_of(rows, 17))


def test_exact_kernel_ridge_is_scikit_learns():
    (X, y), weights = rings(300, 3, 3), np.random.default_rng(0).uniform(0.2, 2, 200)
    member = trained(KernelRidge, rows_of(X[:200], y[:200], weights), 3, kernel_ridge=0.1, kernel_centres=200)
    inputs = member._inputs(X).astype(float)
    kernel, targets = np.exp(-(pairwise_distances(inputs, inputs[:200]) ** 1.5)), np.eye(3)[y[:200]]
    peer = kernel_ridge.KernelRidge(alpha=0.1, kernel="precomputed")
    peer.fit(kernel[:200], targets - np.average(targets, axis=0, weights=weights), weights)
    assert member.logits(X) == pytest.approx(peer.predict(kernel), abs=0.002)


def test_sampled_kernel_ridge_and_the_network_keep_up_with_a_support_vector_machine():
    X, y = rings(2000, 3, 3)
    rows, floor = rows_of(X[:1000], y[:1000]), SVC().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) - 0.05
    network = Network(problem_of(rows, 3))
    network.train(rows, 300, np.random.default_rng(0))
    for member in trained(KernelRidge, rows, 3, kernel_centres=200), network:
        assert np.mean(member.logits(X[1000:]).argmax(axis=1) == y[1000:]) > floor


@pytest.mark.parametrize(("width", "classes"), [(3, 2), (16, 16), (17, 20)])
def test_the_networks_gradient_is_that_of_the_log_loss(width, classes):
    """After one batch, Adam has moved each weight against its gradient, by a tenth of the rate."""
    X, y = rings(256, width, classes)
    rows, rng = rows_of(X, y), np.random.default_rng(0)
    network = Network(problem_of(rows, classes, input_noise=0, weight_decay=0))
    vars(rows)["draw"] = lambda count, _: np.arange(count) % len(rows)
    network._layers = network._first_layers(rng)
    network._drop_dead_units = lambda is_used: None
    before = [layer.astype(float) for layer in network._layers]
    signals = [np.pad(X, [(0, 0), (0, -width % 16)]) * network._scale + network._offset]
    for layer in before:
        signals.append(
            (signals[-1].clip(min=0) if len(signals) > 1 else signals[-1]) @ layer[:-1] + layer[-1]
        )
    assert network.logits(X) == pytest.approx(signals[-1][:, :classes], abs=1e-4)

    network.train(rows, 1, rng)
    error = softmax(signals[-1].T).T - np.eye(signals[-1].shape[1])[y]
    for depth in reversed(range(len(before))):
        inputs = signals[depth].clip(min=0) if depth else signals[0]
        gradient = np.column_stack([inputs, np.ones(len(X))]).T @ error
        error, is_clear = (error @ before[depth][:-1].T) * (inputs > 0), np.abs(gradient) > 0.02
        moved = (network._layers[depth] - before[depth])[is_clear] / DEFAULT_TUNING.peak_rate
        assert is_clear.any() and moved == pytest.approx(-np.sign(gradient[is_clear]) * 0.1, abs=0.001)


def test_stacking_two_classes_is_logistic_regression_within_its_bounds():
    rng = np.random.default_rng(0)
    leads, weights = rng.normal(size=(3, 2000)), rng.uniform(0.2, 2, 2000)
    classes = ([1.5, 0.5, -0.7] @ leads > rng.logistic(size=2000)).astype(np.int32)
    logits = np.stack([np.zeros_like(leads), leads], axis=1).astype(np.float32)

    def peer(count):
        model = LogisticRegression(C=1 / 20, fit_intercept=False)
        return model.fit(leads[:count].T, classes, weights).coef_[0].tolist()

    assert stack(logits, classes, weights, np.zeros(3), 20, -np.inf) == pytest.approx(peer(3), abs=0.02)
    assert stack(logits, classes, weights, np.zeros(3), 20, 0) == pytest.approx([*peer(2), 0], abs=0.02)


# A column of 0 to 5, with a window and a test for each value.
FEW_VALUED = [Window(0, 0, 5, 50, 0, 0), *(Equals(0, value) for value in range(6))]


def few_valued(values):
    return np.column_stack([values * 50, np.eye(6)[values] * ONE]).astype(np.uint8)


def test_the_trees_keep_the_order_of_a_number_that_has_equality_tests():
    """The values 1 and 4 are missing from the fitted rows, so only their neighbours can speak for them."""
    values = np.repeat([0, 2, 3, 5], 100)
    trees = trained(Trees, rows_of(few_valued(values), values > 2), 2, FEW_VALUED)
    assert trees.logits(few_valued(np.arange(6))).argmax(axis=1).tolist() == [0, 0, 0, 1, 1, 1]


def synthetic(by_row, features):
    rows, rng = rows_of(by_row, np.zeros(len(by_row))), np.random.default_rng(0)
    problem = problem_of(rows, 2, features)
    pool, kin = rng.choice(len(rows), 8 * problem.tuning.neighbours), rng.choice(len(rows), (2, len(rows)))
    made = Synthesiser(problem.scales, rows, problem.tuning).near(np.arange(len(rows)), pool, kin, rng)
    assert (made != by_row).any()
    return made


def test_synthetic_rows_keep_a_window_and_its_equality_tests_consistent():
    by_row = few_valued(np.arange(600) % 6)
    assert np.array_equal(np.unique(synthetic(by_row, FEW_VALUED), axis=0), np.unique(by_row, axis=0))


def test_synthetic_rows_stay_near_and_in_range_and_fill_a_columns_windows_in_order():
    values, others = np.random.default_rng(0).integers([401, 101], size=(2000, 2)).T
    features = [Window(0, 0, 200, 1, 0, 0), Window(0, 200, 400, 1, 0, 0), Window(1, 0, 100, 1, 0, 0)]
    by_row = np.column_stack([values.clip(max=200), (values - 200).clip(min=0), others]).astype(np.uint8)
    made = synthetic(by_row, features).astype(int)
    assert (made <= [200, 200, 100]).all()
    assert (made[made[:, 1] > 1, 0] == 200).all()
    assert np.corrcoef(made[:, :2].sum(axis=1), values)[0, 1] > 0.7
