import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from glm_oracle import PENALTIES, Norm, problem
from hypothesis import given, strategies as st
from penalty_oracle import minimum
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

import ksparse as ks


@pytest.mark.parametrize("layout", [np.array, sp.csr_matrix])
@pytest.mark.parametrize("epsilon", [0, 0.4])
@pytest.mark.parametrize(("power", "dual"), [(1, True), (2, True), (2, False)])
@pytest.mark.parametrize("shape", [(80, 5), (20, 50)])
def test_linear_svr_brackets_the_minimum_of_cvxpy(shape, power, dual, epsilon, layout):
    rng = np.random.default_rng(0)
    (X, y), weights = problem("huber", rng, *shape, 0.6), rng.integers(3, size=shape[0])
    loss = "squared_" * (power - 1) + "epsilon_insensitive"
    model = ks.LinearSVR(
        C=2, epsilon=epsilon, loss=loss, dual=dual, intercept_scaling=3
    )
    model.fit(layout(X), 10 * y + 5, weights)
    w = cp.Variable(shape[1] + 1)
    errors = cp.pos(cp.abs(X @ w[:-1] + 3 * w[-1] - 10 * y - 5) - epsilon)
    best = minimum(objective := cp.sum_squares(w) / 2 + 2 * weights @ errors**power)
    w.value = np.r_[model.coef_, model.intercept_ / 3]
    assert model.objective_ == pytest.approx(objective.value)
    assert model.objective_ - model.dual_gap_ <= best * (1 + 1e-8)
    assert model.dual_gap_ <= 1e-2 * best


@pytest.mark.parametrize("layout", [np.array, sp.csr_matrix])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(
    ("shape", "quantile"), [((80, 5), 0.5), ((30, 60), 0.2), ((4000, 6), 0.9)]
)
def test_a_quantile_fit_brackets_the_minimum_of_cvxpy(shape, quantile, penalty, layout):
    rng = np.random.default_rng(0)
    (X, y), norm = problem("huber", rng, *shape, 0.6), Norm(penalty, rng, shape[1])
    weights = rng.integers(3, size=shape[0])
    model = ks.PenalizedRegressor(ks.losses.Quantile(quantile), norm.penalty, 0.02)
    model.fit(layout(X), y, weights)
    W, b = cp.Variable((shape[1], 1)), cp.Variable()
    errors = y - X @ W[:, 0] - b
    losses = cp.maximum(quantile * errors, (quantile - 1) * errors)
    best = minimum(
        objective := weights @ losses / weights.sum() + 0.02 * norm.expression(W)
    )
    W.value, b.value = model.coef_[:, None], model.intercept_
    assert model.objective_ == pytest.approx(objective.value)
    assert model.objective_ - model.dual_gap_ <= best + 1e-8
    assert model.dual_gap_ <= 1e-3 * best


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, sp.csr_matrix])
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("kind", ["plain", "tied", "rare", "sorted"])
def test_bands_of_rows_give_the_fit_to_all_of_them(kind, centred, layout):
    rng = np.random.default_rng(0)
    (X, y), weights = (
        problem("huber", rng, 30_000, 5, 0.5),
        rng.integers(3, size=30_000),
    )
    if kind == "rare":
        X[:, 4] = np.arange(len(y)) % 3000 == 0
        y += 50 * X[:, 4]
    order = y.argsort() if kind == "sorted" else slice(None)
    X, y = X[order], (y.round() if kind == "tied" else y)[order]
    options = {"standardize": True, "fit_intercept": centred, "sample_weight": weights}
    options |= {"loss": ks.losses.Quantile(0.8), "alphas": [0.05, 0.02, 1e-4]}
    units, found = np.cov(X.T, aweights=weights, ddof=0).diagonal() ** 0.5, []
    for solver in "auto", "fista":
        alphas, W, b, gaps = ks.penalized_path(layout(X), y, solver=solver, **options)
        errors = y[:, None] - X @ W - b
        losses = np.average(np.maximum(0.8 * errors, -0.2 * errors), 0, weights)
        found.append((losses + alphas * (units @ np.abs(W)), gaps))
    (ours, gaps), (theirs, _) = found
    assert (ours - gaps <= theirs + 1e-12).all()
    assert (gaps <= 1e-3 * ours).all()


@given(st.integers(0, 10**6))
def test_the_simplex_method_is_exact_on_ties_and_dependent_columns(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(3, 60), rng.integers(2, 12)
    X, y = 1.0 * rng.integers(3, size=(n, p)), 1.0 * rng.integers(4, size=n)
    X[:, -1], quantile = 2 - X[:, 0], rng.choice([0.1, 0.5, 0.75])
    alpha, centred = rng.choice([0, 0.01, 0.1]), bool(rng.integers(2))
    model = ks.PenalizedRegressor(
        ks.losses.Quantile(quantile), alpha=alpha, fit_intercept=centred
    )
    peer = QuantileRegressor(quantile=quantile, alpha=alpha, fit_intercept=centred).fit(
        X, y
    )
    best = (
        mean_pinball_loss(y, peer.predict(X), alpha=quantile)
        + alpha * np.abs(peer.coef_).sum()
    )
    assert model.fit(X, y).objective_ == pytest.approx(best, abs=1e-8)
