"""Raw inputs on which the hinge solvers, SGD and ridge regression once failed."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_wine

import ksparse as ks

R = np.random.default_rng
r = R(0)
X = r.normal(size=(100, 9))
t = X[:, :3] @ [2, -1, 1] + r.normal(size=100)
y = 1 * (t > 0)
B, b = load_breast_cancer(return_X_y=True)
LAYOUTS = pytest.mark.parametrize("layout", [np.array, sp.csr_matrix])
QUADRATIC = ["squared_hinge", "squared_error", "squared_epsilon_insensitive"]


@LAYOUTS
@pytest.mark.parametrize("dual", [True, False])
def test_linear_svc_solves_spectra_with_an_offset(layout, dual):
    W = 1000 + R(1).normal(size=(100, 300)).cumsum(1)
    W[:, 100:110] += 3 * y[:, None]
    model = ks.LinearSVC(dual=dual).fit(layout(W), y)
    assert model.objective_ == pytest.approx(0.0798, rel=1e-3)


@LAYOUTS
def test_the_hinge_is_solved_on_raw_measurements(layout):
    model = ks.LinearSVC(loss="hinge").fit(layout(B), b)
    assert model.objective_ == pytest.approx(49.959, abs=1e-3)


@LAYOUTS
def test_crammer_singer_is_solved_on_raw_measurements(layout):
    import cvxpy as cp

    A, a = load_wine(return_X_y=True)
    W, own = cp.Variable((14, 3)), np.eye(3)[a]
    scores = np.c_[A, np.ones(len(a))] @ W
    losses = cp.sum(cp.max(scores + 1 - own, axis=1)) - cp.sum(cp.multiply(own, scores))
    best = cp.Problem(cp.Minimize(cp.sum_squares(W) / 2 + losses)).solve("CLARABEL")
    for model in (
        ks.LinearSVC(multi_class="crammer_singer"),
        ks.JointSVC(kernel="linear"),
    ):
        assert model.fit(layout(A), a).objective_ == pytest.approx(best, rel=1e-4)


def test_a_text_with_a_raw_column_is_solved_without_a_whole_factor():
    words = sp.random(
        1500, 6000, 0.003, format="csr", random_state=np.random.default_rng(0)
    )
    labels = words @ R(0).normal(size=6000) > 0
    years = 2000 + R(1).integers(0, 20, (1500, 1))
    Z = sp.hstack([sp.vstack([words] * 3), np.tile(years, (3, 1))], format="csr")
    model = ks.LinearSVC(C=1 / 3, dual=True).fit(Z, np.tile(labels, 3))
    once = ks.LinearSVC(dual=False, tol=1e-8).fit(Z[:1500], labels)
    assert model.objective_ == pytest.approx(once.objective_, rel=1e-3)


@LAYOUTS
@pytest.mark.parametrize("loss", QUADRATIC)
def test_sgd_solves_the_quadratic_losses(layout, loss):
    model = ks.SGDClassifier(loss, random_state=0).fit(layout(X), y)
    assert model.score(X, y) >= 0.88
    assert model.dual_gap_ < 0.01 * model.objective_


@LAYOUTS
@pytest.mark.parametrize("loss", QUADRATIC)
@pytest.mark.parametrize("size", [1, 100])
def test_a_stream_cuts_the_steps_that_diverge(layout, loss, size):
    model = ks.SGDClassifier(loss, random_state=0)
    for start in range(0, 200, size):
        rows = slice(start % 100, start % 100 + size)
        model.partial_fit(layout(X[rows]), y[rows], classes=[0, 1])
    assert model.score(X, y) >= 0.8
    fixed = ks.SGDClassifier(loss, tol=None, max_iter=5, random_state=0)
    assert fixed.fit(layout(X), y).score(X, y) >= 0.85
    assert fixed.n_iter_ == 5


@pytest.mark.parametrize("loss", ["hinge", "log_loss", "modified_huber", "huber"])
def test_sgd_solves_raw_measurements(loss):
    model = ks.SGDClassifier(loss, random_state=0).fit(B, b)
    assert model.score(B, b) > 0.93
    assert model.dual_gap_ < 0.02 * model.objective_


@pytest.mark.parametrize("average", [False, True])
def test_a_stream_goes_on_from_assigned_coefficients(average):
    model = ks.SGDClassifier(learning_rate="constant", eta0=1e-3, average=average)
    model.partial_fit(X[:5], y[:5], classes=[0, 1])
    model.coef_ = np.ones((1, 9))
    assert_allclose(model.partial_fit(X[:5], y[:5]).coef_, 1, atol=0.02)
    model.coef_[0, 3], model.intercept_ = -5, [2]
    model.partial_fit(X[:5], y[:5])
    assert_allclose([model.coef_[0, 3], *model.intercept_], [-5, 2], atol=0.02)
    model.coef_ = np.ones((1, 8))
    with pytest.raises(ValueError, match="coef_"):
        model.partial_fit(X[:5], y[:5])


def test_coefficients_that_are_assigned_before_any_fit_are_the_start():
    options = {"learning_rate": "constant", "eta0": 1e-3, "shuffle": False, "tol": None}
    options |= {"max_iter": 1}
    expected = ks.SGDClassifier(**options).fit(X, y, coef_init=np.ones(9)).coef_
    stream, warm = (ks.SGDClassifier(warm_start=True, **options) for _ in range(2))
    stream.coef_, warm.coef_ = np.ones((2, 1, 9))
    assert_array_equal(stream.partial_fit(X, y, classes=[0, 1]).coef_, expected)
    assert_array_equal(warm.fit(X, y).coef_, expected)


def test_ridge_without_a_penalty_fits_powers_of_years():
    g = R(0)
    v = g.uniform(1990, 2020, 300)
    z = ((v - 2005) / 15) ** 4 + 0.01 * g.normal(size=300)
    V = v[:, None] ** [1, 2, 3, 4]
    model = ks.KernelRidge(0, fit_intercept=True).fit(V, z)
    assert model.objective_ / 600 == pytest.approx(4.687e-5, rel=1e-3)
    assert np.sum((model.predict(V) - z) ** 2) / 600 == pytest.approx(
        4.687e-5, rel=1e-3
    )


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(20, 4), (12, 30)], ids=["tall", "wide"])
def test_leave_one_out_is_right_for_rows_that_decide_their_own_fit(shape, intercept):
    Z, z = 1e6 * R(0).normal(size=shape) + 1e8, t[: shape[0]]
    Z[0, 0] = 1e14
    model = ks.KernelRidgeCV(fit_intercept=intercept)
    direct = model.fit(Z, z).mse_path_
    assert_allclose(direct, model.set_params(cv=len(z)).fit(Z, z).mse_path_, rtol=1e-5)
