import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from lasso_oracle import (
    centred,
    correlated,
    objective,
    path_kkt_error,
    random_options,
    tied_design,
)
from numpy.testing import assert_allclose
from sklearn.base import clone

from ksparse import ConvergenceWarning, ElasticNet, Lasso, enet_path, lasso_path
from ksparse.solvers.linalg import sketch
from ksparse.solvers.linalg.design import Design
from ksparse.solvers.sparse import lasso


@pytest.fixture(params=["whole Gram", "working sets", "sketch", "residual only"])
def method(request, monkeypatch):
    monkeypatch.setattr(
        Design, "suits_whole_gram", lambda *_: request.param == "whole Gram"
    )
    if request.param == "residual only":
        monkeypatch.setattr(lasso, "_LARGEST_GRAM", 0)
    if request.param == "sketch":
        monkeypatch.setattr(sketch, "_SMALLEST", 0)
        monkeypatch.setattr(sketch, "_FEWEST_PENALTIES", 0)
        monkeypatch.setattr(sketch, "_MOST_IN_DOUBT", (2, 2))
    return request.param


@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
def test_kkt_holds_on_tied_designs(method, layout, monkeypatch):
    monkeypatch.setattr("ksparse.solvers.sparse.working_set._SMALLEST_BUDGET", 2)
    for seed in range(1000 if method == "whole Gram" else 150):
        rng = np.random.default_rng(seed)
        X, y = tied_design(rng, 12, 20)
        options = random_options(rng, *X.shape) | {
            "l1_ratio": rng.choice([1, 1, 0.5, 0])
        }
        grid = [0.5, 0.25, 0.1, 0.01] + [0] * (method != "residual only")
        alphas, coefs, _ = enet_path(
            layout(X), y, alphas=grid, tol=1e-12, max_iter=10**5, **options
        )
        assert path_kkt_error(X, y, alphas, coefs, **options) < 1e-5, seed


@pytest.mark.parametrize("layout", ["C", "F", "float32 C", "float32 F", "sparse"])
@pytest.mark.parametrize("shape", [(50, 701), (300, 140)])
@pytest.mark.parametrize("l1_ratio", [1, 0.6])
def test_the_gap_is_true_along_a_path(method, layout, shape, l1_ratio):
    X, y = correlated(*shape, density=0.3 if layout == "sparse" else 1, correlation=0.7)
    X = X.astype(np.float32)
    given = (
        sp.csr_array(X, dtype=float)
        if layout == "sparse"
        else X.astype("f4" if "32" in layout else "f8", order=layout[-1])
    )
    weights = np.arange(len(y)) % 3
    options = {
        "l1_ratio": l1_ratio,
        "fit_intercept": True,
        "sample_weight": weights,
        "eps": 0.01,
    }
    alphas, coefs, gaps = enet_path(
        given, y, alphas=30, tol=1e-5, max_iter=10**4, **options
    )
    assert coefs.dtype == given.dtype
    assert not coefs[:, 0].any()
    assert coefs[:, 1].any()
    Z, z = centred(X, y, weights, fit_intercept=True)
    assert gaps.max() <= 1e-5 * (z @ z) / 2
    tight = enet_path(
        X.astype(float), y, alphas=alphas, tol=1e-11, max_iter=10**5, **options
    )[1]
    assert path_kkt_error(X, y, alphas, tight, **options) < 1e-5
    for alpha, w, best, gap in zip(alphas, coefs.T, tight.T, gaps, strict=True):
        penalties = alpha * l1_ratio, alpha * (1 - l1_ratio)
        assert (
            objective(Z, z, w.astype(float), *penalties)
            - objective(Z, z, best, *penalties)
            <= gap + 1e-10
        )


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
def test_objective_equals_cvxpy(method, positive, l1_ratio):
    X, y = correlated(40, 70, correlation=0.6)
    d, s = np.r_[0, 0, np.linspace(0.5, 2, 68)], 1.0 + np.arange(40) % 4
    w, b = cp.Variable(70, nonneg=positive), cp.Variable()
    goal = s @ cp.square(y - X @ w - b) / (2 * s.sum()) + 0.1 * d @ (
        l1_ratio * cp.abs(w) + (1 - l1_ratio) * cp.square(w) / 2
    )
    optimum = cp.Problem(cp.Minimize(goal)).solve(cp.CLARABEL)
    model = ElasticNet(
        0.1,
        l1_ratio=l1_ratio,
        penalty_weights=d,
        positive=positive,
        tol=1e-9,
        max_iter=10**4,
    )
    model.fit(X, y, sample_weight=s)
    w.value, b.value = model.coef_, model.intercept_
    assert_allclose(model.objective_, goal.value, rtol=1e-12)
    assert_allclose(model.objective_, optimum, rtol=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
def test_strong_correlation_takes_few_epochs(layout):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(300, 1)) + 1e-3 * rng.normal(size=(300, 2000))) * (
        rng.random((300, 1)) < 0.3
    )
    y = X[:, :4] @ [300, -300, 200, -200] + 0.01 * rng.normal(size=300)
    model = Lasso(1e-6, tol=1e-8).fit(layout(X), y)
    assert (
        path_kkt_error(X, y, [1e-6], model.coef_[:, None], fit_intercept=True) < 1e-10
    )


def test_screening_finishes_on_few_columns(monkeypatch):
    widths, subset = [], Design.subset
    monkeypatch.setattr(
        Design, "subset", lambda self, c: widths.append(len(c)) or subset(self, c)
    )
    monkeypatch.setattr(lasso, "_LARGEST_GRAM", 0)
    for seed in range(8):
        X, y = correlated(100, 3000, seed, correlation=0.5)
        alphas, coefs, _ = lasso_path(X, y, alphas=[0.15], tol=1e-10)
        assert path_kkt_error(X, y, alphas, coefs) < 1e-6
    assert 0 < max(widths) < 3000 / 8


@pytest.mark.parametrize(
    ("limit", "cause"), [({"max_iter": 1}, "max_iter"), ({"max_time": 0}, "max_time")]
)
def test_stopping_short_warns_and_the_gap_still_bounds(method, limit, cause):
    X, y = correlated(60, 300)
    optimum = Lasso(0.01, tol=1e-8, max_iter=10**5).fit(X, y).objective_
    with pytest.warns(ConvergenceWarning, match=cause):
        model = Lasso(0.01, **limit).fit(X, y)
    assert model.objective_ - model.dual_gap_ <= optimum < model.objective_


def test_threads_change_nothing():
    X, y = correlated(300, 5000)
    for given in (X, np.asfortranarray(X), sp.csc_array(np.tile(X * (X > 1), (3, 1)))):
        target = np.resize(y, given.shape[0])
        one, many = (
            lasso_path(given, target, alphas=20, eps=0.05, tol=1e-10, n_jobs=n)[1]
            for n in (1, 3)
        )
        assert_allclose(many, one, atol=1e-8)


@pytest.mark.parametrize("l1_ratio", [1, 0.4])
@pytest.mark.parametrize("positive", [False, True])
def test_many_targets_get_the_fits_that_they_would_get_alone(l1_ratio, positive):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(60, 12)) + 3, rng.uniform(0, 2, 60)
    Y = X[:, :6] * [1, 1e-3, 1e9, 0, 1, 1] + rng.normal(size=(60, 6)) * [
        1,
        1,
        1,
        0,
        0,
        9,
    ]
    model = ElasticNet(0.05, l1_ratio=l1_ratio, positive=positive, tol=1e-8)
    together = clone(model).fit(X, Y, weights)
    for k, y in enumerate(Y.T):
        model.fit(X, y, weights)
        assert_allclose(together.coef_[k], model.coef_, rtol=1e-6, atol=1e-5)
        assert together.intercept_[k] == pytest.approx(model.intercept_, abs=1e-4)
        excess = together.objective_[k] - model.objective_
        assert excess <= together.dual_gap_[k] + 1e-12 * model.objective_
