"""Every smooth loss with every penalty that splits: optimality, cvxpy, and the gaps."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from glm_oracle import (
    FOR_CLASSES,
    LOSSES,
    PENALTIES,
    Norm,
    loss_expression,
    mean_loss,
    model_for,
    problem,
)
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from penalty_oracle import minimum

import ksparse as ks

COX = "breslow", "efron"
LAYOUTS = np.ascontiguousarray, np.asfortranarray, sp.csr_matrix, sp.csc_matrix


def scores(model, X):
    return X @ np.atleast_2d(model.coef_).T + model.intercept_


@given(
    st.sampled_from(LOSSES),
    st.sampled_from(PENALTIES),
    st.sampled_from([(40, 5), (30, 150), (600, 80)]),
    st.integers(0, 10**6),
)
def test_the_conditions_of_optimality_hold(loss, penalty, shape, seed):
    rng = np.random.default_rng(seed)
    X, y = problem(loss, rng, *shape, density=rng.choice([0.3, 1]))
    n, norm = shape[0], Norm(penalty, rng, shape[1])
    alpha, (centres, scales, shifts) = (
        10 ** rng.uniform(-2.3, -0.5),
        rng.random(3) < [0.8, 0.5, 0.5],
    )
    weights = rng.choice([0, 0.5, 1, 3], n) if rng.random() < 0.5 else np.ones(n)
    weights[:3] = 1
    offset = shifts * rng.normal(size=(n, 3 if loss == "softmax" else 1)) / 2
    model = model_for(
        loss, norm.penalty, alpha=alpha, tol=1e-12, standardize=bool(scales)
    )
    options, strata = {"offset": offset if shifts else None}, None
    if loss in COX:
        strata = options["strata"] = rng.integers(2, size=n) if centres else None
    else:
        model.set_params(fit_intercept=bool(centres))
    model.fit(LAYOUTS[seed % 4](X), y, weights, **options)

    variances = np.cov(X.T, aweights=weights, ddof=0).diagonal()[:, None]
    units = np.sqrt(np.where(variances > 0, variances, 1)) if scales else 1
    W = np.atleast_2d(model.coef_).T * units
    value, slopes = mean_loss(loss, y, scores(model, X) + offset, weights, strata)
    assert_allclose(model.objective_, value + alpha * norm.value(W), rtol=1e-9)
    assert_allclose(norm.prox(W - X.T @ slopes / units, alpha), W, atol=2e-5)
    if centres:
        assert_allclose(slopes.sum(axis=0), 0, atol=1e-5)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_the_gap_brackets_the_minimum_of_cvxpy(loss, penalty):
    rng = np.random.default_rng([LOSSES.index(loss), PENALTIES.index(penalty)])
    (X, y), norm, weights = (
        problem(loss, rng, 40),
        Norm(penalty, rng, 8),
        rng.uniform(0.5, 2, 40),
    )
    W, b = cp.Variable((8, K := 3 if loss == "softmax" else 1)), cp.Variable((1, K))
    Z = X @ W + np.full((40, 1), loss not in COX) @ b
    minimum(loss_expression(loss, y, Z, weights) + 0.03 * norm.expression(W))
    best = mean_loss(loss, y, Z.value, weights)[0] + 0.03 * norm.value(W.value)
    model = model_for(loss, norm.penalty, alpha=0.03).fit(X, y, weights)
    assert model.objective_ - model.dual_gap_ - 1e-9 <= best <= model.objective_ + 1e-6
    assert model.objective_ == pytest.approx(best, rel=1e-3)
    # The bound must hold far from the optimum too, where it is not small.
    with warnings.catch_warnings(action="ignore", category=ks.ConvergenceWarning):
        model.set_params(max_iter=1, tol=0).fit(X, y, weights)
    assert model.objective_ - model.dual_gap_ - 1e-9 <= best


def path_of(loss, penalty, X, y, **options):
    """The alphas, the coefficients and the gaps."""
    if loss in COX:
        return ks.CoxRegressor(penalty, ties=loss).path(X, y, **options)
    alphas, coefs, _, gaps = ks.penalized_path(
        X, y, loss=loss, penalty=penalty, **options
    )
    return alphas, coefs, gaps


@pytest.mark.parametrize("penalty", ["l1", "elastic_net", "group", "sparse_group"])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_path_starts_where_features_enter_and_equals_single_fits(loss, penalty):
    rng = np.random.default_rng([LOSSES.index(loss), PENALTIES.index(penalty)])
    (X, y), norm = problem(loss, rng, 50, 120, 0.5), Norm(penalty, rng, 120)
    X = LAYOUTS[rng.integers(4)](X)
    alphas, coefs, _ = path_of(loss, norm.penalty, X, y, alphas=20, eps=0.05)
    assert_allclose(coefs[..., norm.weights > 0, 0], 0, atol=1e-7)
    below = model_for(loss, norm.penalty, alpha=0.99 * alphas[0], tol=1e-10).fit(X, y)
    assert below.coef_[..., norm.weights > 0].any()
    for i in 7, 19:
        single = model_for(loss, norm.penalty, alpha=alphas[i], tol=1e-10).fit(X, y)
        assert_allclose(
            coefs[..., i], single.coef_, atol=0.02 * np.abs(single.coef_).max()
        )


@pytest.mark.parametrize("loss", [*FOR_CLASSES, "poisson", *COX])
@pytest.mark.parametrize("penalty", ["l1", ks.penalties.Group(4)])
@pytest.mark.filterwarnings("ignore::ksparse.ConvergenceWarning")
def test_a_path_into_separation_or_saturation_ends_with_a_gap(loss, penalty):
    X, y = problem(loss, np.random.default_rng(0), 25, 100)
    _, coefs, gaps = path_of(loss, penalty, X, y, alphas=30, eps=1e-9)
    assert np.isfinite(coefs).all()
    assert ((gaps >= 0) & (gaps < 1e-3)).all()


@pytest.mark.parametrize("loss", ["logistic", "softmax", "poisson", "efron"])
def test_threads_do_not_change_the_solution(loss):
    X, y = problem(loss, np.random.default_rng(0), 20_000, 60)
    one, two = (
        model_for(loss, "l1", alpha=0.002, tol=1e-9, n_jobs=n_jobs).fit(X, y)
        for n_jobs in (1, 2)
    )
    assert_allclose(one.coef_, two.coef_, atol=1e-5)
