import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, gaussian
from svm_oracle import assert_optimal

from ksparse import SVC, NuSVC


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_one_vs_rest_is_one_machine_for_each_class(kernel):
    X, y, _ = blobs(150, 4)
    model = SVC(kernel=kernel, multi_class="ovr").fit(X, y)
    separate = [SVC(kernel=kernel).fit(X, y == c) for c in range(4)]
    scores = np.column_stack([m.decision_function(X) for m in separate])
    assert_allclose(model.decision_function(X), scores, atol=1e-9)
    assert_array_equal(model.predict(X), scores.argmax(axis=1))
    assert_allclose(model.objective_, sum(m.objective_ for m in separate))


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_several_labels_get_a_machine_each_even_if_constant(small, layout):
    X = small.X
    Y = np.column_stack([small.y, X[:, 2] > 0, np.zeros(60), np.ones(60)]).astype(int)
    model = SVC().fit(X, layout(Y))
    for k in (0, 1):
        assert_allclose(
            model.decision_function(X)[:, k], SVC().fit(X, Y[:, k]).decision_function(X)
        )
    assert_array_equal(model.predict(X)[:, 2:], Y[:, 2:])
    model = SVC(probability=True).fit(X, layout(Y))
    assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5)
    assert model.score(X, Y) > 0.7


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("n_rows", [4, 5, 8, 12, 60])
@pytest.mark.parametrize("seed", range(4))
def test_probability_rises_with_the_decision_value(small, kind, n_rows, seed):
    X, y = small.X, small.y.copy()
    y[:2] = 0, 1
    options = {"nu": 0.3} if kind is NuSVC else {}
    model = kind(probability=True, random_state=seed, **options).fit(
        X[:n_rows], y[:n_rows]
    )
    proba = model.predict_proba(X)
    assert_array_equal(proba.argmax(axis=1), model.predict(X))
    order = np.argsort(model.decision_function(X))
    rises = np.diff(model.decision_function(X)[order]) > 1e-9
    assert np.all(np.diff(proba[order, 1])[rises] > 0)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_probabilities_approach_the_true_posterior(multi_class):
    rng = np.random.default_rng(0)
    centres = np.array([[0, 0], [2, 0], [0, 2]])
    y = rng.choice(3, 1500, p=[0.5, 0.3, 0.2])
    X = rng.normal(size=(1500, 2)) + centres[y]
    posterior = gaussian(X, centres, 0.5) * [0.5, 0.3, 0.2]
    model = SVC(kernel="linear", probability=True, multi_class=multi_class).fit(X, y)
    proba = model.predict_proba(X)
    assert (
        np.abs(proba - posterior / posterior.sum(axis=1, keepdims=True)).mean() < 0.05
    )
    assert_allclose(proba.sum(axis=1), 1)
    assert_allclose(model.predict_log_proba(X), np.log(proba))
    assert_array_equal(model.predict(X), proba.argmax(axis=1))


def test_probabilities_exist_only_on_request(small):
    model = SVC().fit(small.X, small.y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(ValueError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(small.X)


@pytest.mark.parametrize(
    "case", ["contradictory", "nearly contradictory", "overlapping"]
)
def test_nu_classification_refuses_an_optimum_without_margin(small, case):
    X, y = small.X, small.y
    if case == "overlapping":
        model, data = NuSVC(nu=0.05, kernel="linear"), (X, y)
    else:
        model = NuSVC()
        data = (np.r_[X, X + 1e-13 * (case != "contradictory")], np.r_[y, 1 - y])
    with pytest.raises(ValueError, match="no margin"):
        model.fit(*data)


def test_a_margin_below_the_tolerance_is_resolved_not_magnified(small):
    tiny = (
        NuSVC(kernel="linear")
        .fit(small.X * 1e-5, small.y)
        .decision_function(small.X * 1e-5)
    )
    exact = (
        NuSVC(kernel="linear", tol=1e-9)
        .fit(small.X, small.y)
        .decision_function(small.X)
    )
    assert_allclose(tiny, exact, atol=0.1)


def test_an_infeasible_nu_gives_the_limit(small):
    with pytest.raises(ValueError, match=r"at most 0\.2,"):
        NuSVC(nu=0.3).fit(small.X, np.arange(60) < 6)


def test_infinite_c_is_a_hard_margin(small):
    X, y = np.r_[small.X, small.X], np.r_[small.y, small.y]
    hard = SVC(C=np.inf, gamma=1, tol=1e-8).fit(X, y)
    soft = SVC(C=1e4, gamma=1, tol=1e-8).fit(X, y)
    assert_optimal(soft, gaussian(X, X, 1), y)
    assert_allclose(hard.decision_function(X), soft.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    ("n_classes", "message"), [(50000, "50000 classes"), (5000, "5000 classes.*ovr")]
)
def test_too_many_classes_are_refused_at_once(n_classes, message):
    Z = np.arange(50000.0)[:, None]
    with pytest.raises(ValueError, match=message):
        SVC().fit(Z, Z[:, 0] % n_classes)


@pytest.mark.parametrize("seed", range(4))
def test_probabilities_on_noise_stay_near_the_class_shares(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(1100, 30)), rng.integers(2, size=1000)
    proba = SVC(probability=True).fit(X[:1000], y).predict_proba(X[1000:])
    assert np.median(proba.max(axis=1)) < 0.56


def test_class_weights_do_not_move_the_probabilities():
    X, _, t = blobs(1000)
    y = t > np.quantile(t, 0.9)
    proba = SVC(probability=True, class_weight="balanced").fit(X, y).predict_proba(X)
    assert_allclose(proba[:, 1].mean(), 0.1, atol=0.02)


def test_a_class_weight_may_name_a_label_that_no_row_has(small):
    Y = np.c_[small.y, 0 * small.y]
    assert not SVC(class_weight={1: 3}).fit(small.X, Y).predict(small.X)[:, 1].any()
