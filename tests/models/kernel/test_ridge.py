import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.kernel_ridge
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from support import blobs, gaussian

from ksparse import IncompleteCholesky, KernelRidge, KernelRidgeCV
from ksparse.kernels import Gaussian
from ksparse.solvers.kernel import ridge


def closed_form(K, Y, s, alpha, intercept):
    """Coefficients and intercepts, from the bordered system."""
    n = len(K)
    A = np.block(
        [
            [s[:, None] * K + alpha * np.eye(n), s[:, None] * intercept],
            [np.full((1, n), 1.0 * intercept), 1.0 - intercept],
        ]
    )
    solution = np.linalg.solve(A, np.vstack([s[:, None] * Y, np.zeros(Y.shape[1])]))
    return solution[:-1], solution[-1]


PROBLEMS = given(
    st.integers(0, 999),
    st.integers(3, 25),
    st.integers(1, 30),
    st.sampled_from(["linear", "rbf"]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([None, 99]),
)


def problem(seed, n, d, kernel):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, d)) + 1) * (rng.random((n, d)) < 0.5)
    s = np.r_[1, 2, rng.integers(0, 3, n - 2) * rng.random()]
    return (
        X,
        rng.normal(size=(n, 2)) + 3,
        s,
        X @ X.T if kernel == "linear" else gaussian(X, X, 1 / d),
    )


@PROBLEMS
def test_every_form_gives_the_closed_form(seed, n, d, kernel, intercept, sparse, rank):
    X, Y, s, K = problem(seed, n, d, kernel)
    model = KernelRidge(0.3, kernel=kernel, fit_intercept=intercept, rank=rank)
    model.fit(sp.csr_matrix(X) if sparse else X, Y, s)
    C, b = closed_form(K, Y, s, 0.3, intercept)
    assert_allclose(model.predict(X), K @ C + b, atol=1e-5 if rank else 1e-9)
    assert_allclose(
        model.objective_,
        (s @ (Y - K @ C - b) ** 2).sum() + 0.3 * np.vdot(C, K @ C),
        rtol=1e-8,
    )
    assert 0 <= model.dual_gap_ < 1e-15
    if rank is None:
        assert_allclose(model.dual_coef_, C, atol=1e-9)
        assert_allclose(model.intercept_, b, atol=1e-9)


@PROBLEMS
def test_leave_one_out_equals_refitting(seed, n, d, kernel, intercept, sparse, rank):
    X, Y, s, K = problem(seed, n, d, kernel)
    alphas, expected = [0.01, 3.0], np.zeros((2, 2))
    for a, alpha in enumerate(alphas):
        for i in range(n):
            C, b = closed_form(K, Y, s * (np.arange(n) != i), alpha, intercept)
            expected[a] += s[i] * (Y[i] - K[i] @ C - b) ** 2 / s.sum()
    model = KernelRidgeCV(alphas, kernel=kernel, fit_intercept=intercept, rank=rank)
    model.fit(sp.csr_matrix(X) if sparse else X, Y, s)
    assert_allclose(model.mse_path_, expected, rtol=1e-6)
    assert_allclose(-model.best_score_, expected.mean(axis=1).min(), rtol=1e-6)
    C, b = closed_form(K, Y, s, model.alpha_, intercept)
    assert_allclose(model.predict(X), K @ C + b, atol=1e-4 if rank else 1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n_alphas", [3, 25])
def test_folds_of_one_row_are_leave_one_out(kernel, n_alphas):
    X, y, t = blobs(15)
    options = {"kernel": kernel, "fit_intercept": True, "alpha_per_target": True}
    alphas, Y = np.geomspace(0.01, 100, n_alphas), np.c_[t, np.arange(15) % 2]
    loo = KernelRidgeCV(alphas, **options).fit(X, Y, 1 + y)
    folds = KernelRidgeCV(alphas, cv=15, **options).fit(X, Y, 1 + y)
    assert_allclose(folds.mse_path_, loo.mse_path_)
    assert loo.alpha_[0] < loo.alpha_[1]


@pytest.mark.parametrize(
    "kernel", ["linear", "rbf", "poly", "polynomial", "cosine", "chi2"]
)
def test_it_equals_scikit_learn(kernel):
    X, y, t = blobs(450)  # Two panels.
    options = {"alpha": [0.5, 2], "kernel": kernel}
    if kernel == "chi2":
        X, options["gamma"] = abs(X), 0.3
    data = X, np.c_[t, y], 1 + y
    ours = KernelRidge(**options).fit(*data)
    theirs = sklearn.kernel_ridge.KernelRidge(**options).fit(*data)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8)
    assert_allclose(ours.predict(X + 1), theirs.predict(X + 1), atol=1e-8)


@pytest.mark.parametrize("alpha", [1, 1e-3, 1e-7])
@pytest.mark.parametrize("kernel", [Gaussian(0.1), lambda A, B: gaussian(A, B, 0.1)])
def test_a_float32_factor_gives_the_float64_answer(alpha, kernel, monkeypatch):
    monkeypatch.setattr(ridge, "_LEAST_FOR_FLOAT32", 0)
    X, y, t = blobs(800)
    model = KernelRidge(alpha, kernel=kernel, fit_intercept=True).fit(X, t, 1 + y)
    C, _ = closed_form(gaussian(X, X, 0.1), t[:, None], 1.0 + y, alpha, True)
    assert np.abs(model.dual_coef_ - C[:, 0]).max() < 1e-12 / alpha * np.abs(C).max()


@pytest.mark.parametrize(("kernel", "d"), [("rbf", 4), ("linear", 4), ("linear", 90)])
@pytest.mark.parametrize("Model", [KernelRidge, KernelRidgeCV])
def test_a_shift_far_from_the_origin_changes_nothing(Model, kernel, d):
    X, _, t = blobs(60, n_features=d)
    model = Model(kernel=kernel, fit_intercept=True)
    assert_allclose(
        model.fit(X + 1e8, t + 1e6).predict(X + 1e8) - 1e6,
        model.fit(X, t).predict(X),
        atol=1e-5,
    )


@pytest.mark.parametrize("intercept", [False, True])
def test_leave_one_out_survives_a_huge_column(small, intercept):
    X, model = small.X * [1, 1, 1, 1e9], KernelRidgeCV(fit_intercept=intercept)
    loo = model.fit(X, small.t).mse_path_
    assert model.dual_gap_ < 1e-9
    assert_allclose(loo, model.fit(small.X * [1, 1, 1, 1e4], small.t).mse_path_)
    assert_allclose(loo, model.set_params(cv=60).fit(X, small.t).mse_path_)


@pytest.mark.parametrize("intercept", [False, True])
def test_leave_one_out_is_right_where_alpha_is_lost_in_rounding(small, intercept):
    X = np.r_[small.X[1:], np.zeros((1, 4))]
    model = KernelRidgeCV([1e-9], fit_intercept=intercept)
    expected = model.fit(X, small.t).mse_path_
    model.set_params(kernel="precomputed")
    with pytest.warns(UserWarning, match="singular"):
        assert_allclose(model.fit(1e9 * X @ X.T, small.t).mse_path_, expected)


def test_far_data_without_an_intercept_keeps_its_digits(small):
    X = small.X + 1e8
    w = np.linalg.lstsq(np.r_[X, np.eye(4)], np.r_[small.t, np.zeros(4)], rcond=None)[0]
    assert_allclose(KernelRidge().fit(X, small.t).predict(X), X @ w, atol=1e-5)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("n_copies", [2, 30], ids=["primal", "dual"])
def test_a_singular_system_gets_least_squares(small, intercept, n_copies):
    X = np.c_[np.tile(small.X, n_copies), np.ones(60)]
    with pytest.warns(UserWarning, match="singular"):
        model = KernelRidge(0, fit_intercept=intercept).fit(X, small.t)
    expected = X @ np.linalg.lstsq(X, small.t, rcond=None)[0]
    assert_allclose(model.predict(X), expected, atol=1e-8)
    assert_allclose(X @ X.T @ model.dual_coef_ + model.intercept_, expected, atol=1e-8)


def test_an_indefinite_kernel_is_solved_without_a_bound(small):
    model = KernelRidge(0.01, kernel="sigmoid", gamma=2).fit(small.X, small.t)
    K = np.tanh(2 * small.X @ small.X.T + 1)
    assert_allclose((K + 0.01 * np.eye(60)) @ model.dual_coef_, small.t, atol=1e-8)
    assert model.dual_gap_ == np.inf


@pytest.mark.parametrize("intercept", [False, True])
def test_dual_coefficients_give_the_function_under_a_linear_rank(small, intercept):
    X = small.X + 1
    model = KernelRidge(rank=2, fit_intercept=intercept).fit(X, small.t, 1 + small.y)
    expansion = X @ model.X_fit_.T @ model.dual_coef_ + model.intercept_
    assert_allclose(expansion, model.predict(X), atol=1e-10)


@pytest.mark.parametrize("intercept", [False, True])
def test_rank_is_ridge_on_the_incomplete_factor(intercept):
    X, _, t = blobs(300)
    G = IncompleteCholesky(rank=20, gamma=0.1).fit_transform(X)
    model = KernelRidge(kernel="rbf", gamma=0.1, rank=20, fit_intercept=intercept).fit(
        X, t
    )
    C, b = closed_form(G @ G.T, t[:, None], np.ones(300), 1, intercept)
    assert model.X_fit_.shape == (20, 5)
    assert_allclose(model.predict(X), G @ G.T @ C[:, 0] + b, atol=1e-9)
