import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.linear_model
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from support import blobs

import ksparse
from ksparse import GroupLasso, GroupLassoCV, MultiTaskLasso, PenalizedRegressor
from ksparse.penalties import Group
from ksparse.solvers.linalg.design import Design


def assert_optimal(X, R, W, shares, labels, thresholds, slack):
    pulls = X.T @ (shares * R.T).T
    for label, threshold in zip(np.unique(labels), thresholds, strict=True):
        w, pull = W[labels == label], pulls[labels == label]
        if w.any():
            assert_allclose(pull, threshold * w / np.linalg.norm(w), atol=slack)
        else:
            assert np.linalg.norm(pull) <= threshold + slack


@given(
    st.integers(0, 10**6),
    st.integers(2, 60),
    st.integers(1, 120),
    st.booleans(),
    st.booleans(),
)
def test_kkt_conditions_hold_for_any_grouping(seed, n, p, sparse, intercept):
    rng = np.random.default_rng(seed)
    X = (
        1.0 * (rng.random((n, p)) < 0.2)
        if sparse
        else rng.normal(size=(n, p)).cumsum(axis=1) / p**0.5
    )
    X[:, -1], y, labels = X[:, 0], rng.normal(size=n), rng.integers(1 + p // 3, size=p)
    weights = rng.choice([0, *[1] * 8, 3], len(set(labels)))
    counts = rng.integers(1, 4, n)
    alpha = rng.choice([0.01, 0.05, 0.3])
    model = GroupLasso(
        labels,
        alpha,
        weights=weights,
        fit_intercept=intercept,
        tol=1e-10,
        max_iter=10**6,
    )
    residual = y - model.fit(sp.csr_array(X) if sparse else X, y, counts).predict(X)
    assert_optimal(
        X, residual, model.coef_, counts / counts.sum(), labels, alpha * weights, 1e-4
    )
    assert not intercept or abs(counts @ residual) < 1e-6


@pytest.mark.parametrize("shape", [(50, 900), (2000, 60), (2000, 300)])
def test_a_path_is_optimal_all_along(shape):
    X, _, t = blobs(shape[0], n_features=shape[1])
    alphas, coefs, intercepts, gaps = GroupLasso(6, tol=1e-10).path(X, t, 30, 1e-2)
    assert not coefs[:, 0].any()
    assert coefs[:, 1].any()
    assert gaps.max() <= 1e-10 * t.var() / 2
    for alpha, w, b in zip(alphas, coefs.T, intercepts, strict=True):
        assert_optimal(
            X,
            t - X @ w - b,
            w,
            1 / len(t),
            np.arange(len(w)) // 6,
            [alpha] * (len(w) // 6),
            1e-5,
        )


def test_an_empty_group_is_exactly_zero(small):
    model = GroupLasso(2, 0.1, tol=1e-12).fit(
        np.c_[small.X, np.zeros((60, 2))], small.t
    )
    assert model.coef_[4:].tolist() == [0, 0]
    assert_allclose(
        model.coef_[:4],
        GroupLasso(2, 0.1, tol=1e-12).fit(small.X, small.t).coef_,
        atol=1e-6,
    )


@pytest.mark.parametrize(
    "options", [{"groups": 2, "weights": [1, 0]}, {"groups": [[0, 1]]}]
)
def test_a_group_of_weight_zero_is_unpenalised(small, options):
    model = GroupLasso(alpha=50, fit_intercept=False, **options).fit(small.X, small.t)
    assert_allclose(model.coef_, [0, 0, 0.3965, -0.5545], atol=1e-4)


def test_overlapping_groups_give_the_same_norm(small):
    groups, weights = [[0, 1], [1, 2], [2, 3]], 1 + small.y
    model = GroupLasso(groups, 0.1, tol=1e-9).fit(small.X, small.t, weights)
    general = PenalizedRegressor(penalty=Group(groups), alpha=0.1, tol=1e-9).fit(
        small.X, small.t, weights
    )
    assert_allclose(model.predict(small.X), general.predict(small.X), atol=1e-4)
    assert model.objective_ == pytest.approx(general.objective_)


@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
@pytest.mark.parametrize("shape", [(40, 300), (500, 12)])
def test_the_multi_task_lasso_equals_scikit_learns(layout, shape):
    X, y, t = blobs(shape[0], 3, shape[1])
    X, Y = X * (X > 0.5), np.c_[t, y, t * y]
    model = MultiTaskLasso(0.05, tol=1e-12, max_iter=10**5).fit(layout(X), Y)
    theirs = sklearn.linear_model.MultiTaskLasso(0.05, tol=1e-12, max_iter=10**5).fit(
        X, Y
    )
    assert_allclose(model.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(model.intercept_, theirs.intercept_, atol=1e-5)


def test_cross_validation_equals_a_grid_search():
    X, _, t = blobs(80, n_features=30)
    model = GroupLassoCV(3, alphas=12, tol=1e-10).fit(X, t)
    search = GridSearchCV(
        GroupLasso(3, tol=1e-10),
        {"alpha": model.alphas_},
        scoring="neg_mean_squared_error",
    ).fit(X, t)
    assert_allclose(
        model.mse_path_.mean(axis=1), -search.cv_results_["mean_test_score"], rtol=1e-4
    )
    assert_allclose(model.coef_, search.best_estimator_.coef_, atol=1e-5)


def test_stopping_short_warns_and_keeps_a_true_gap(small):
    X = np.tile(small.X, 5) + 0.1 * small.rng.normal(size=(60, 20))
    with pytest.warns(ksparse.ConvergenceWarning):
        short = GroupLasso(2, 0.001, max_iter=2).fit(X, small.t)
    best = GroupLasso(2, 0.001, tol=1e-9).fit(X, small.t).objective_
    assert short.objective_ - short.dual_gap_ <= best < short.objective_


@pytest.mark.parametrize("groups", [4, np.arange(30) % 7])
def test_the_gram_matrix_and_working_sets_agree(groups, monkeypatch):
    X, _, t = blobs(600, n_features=30)
    X[:, 5], X[:, 9] = 3, X[:, 8]
    model = GroupLasso(groups, tol=1e-11)
    _, coefs, intercepts, gaps = model.path(X, t, 12)
    monkeypatch.setattr(Design, "suits_whole_gram", lambda *_: False)
    _, other_coefs, other_intercepts, other_gaps = model.path(X, t, 12)
    assert_allclose(
        X @ coefs + intercepts, X @ other_coefs + other_intercepts, atol=1e-4
    )
    assert max(*gaps, *other_gaps) <= 1e-11 * t.var() / 2
    assert not coefs[5].any()


def test_constant_columns_leave_only_the_intercept(small):
    X, Y = np.ones((60, 3)), np.c_[small.t, small.y]
    model = MultiTaskLasso(0.1).fit(X, Y)
    assert not model.coef_.any()
    assert_allclose(model.intercept_, Y.mean(axis=0))
    assert not GroupLasso(2).path(X, small.t, 3)[1].any()
