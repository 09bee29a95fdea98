import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from support import blobs, dense

from ksparse import ConvergenceWarning, LogisticRegression


def kkt_error(model, X, y, weights=None):
    shares = np.ones(len(y)) if weights is None else weights
    slopes = (model.predict_proba(X) - (y[:, None] == model.classes_))[
        :, -len(model.coef_) :
    ]
    slopes, W, l1 = slopes.T * shares, model.coef_, model.l1_ratio / model.C
    c = -slopes @ dense(X) - (1 - model.l1_ratio) / model.C * W
    errors = np.where(W != 0, np.abs(c - l1 * np.sign(W)), np.abs(c) - l1)
    return (
        max(errors.max(), model.fit_intercept * np.abs(slopes.sum(axis=1)).max())
        / shares.sum()
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_objective_equals_cvxpy_and_a_rough_gap_bounds_it(n_classes, l1_ratio, layout):
    X, y, _ = blobs(60, n_classes, 8, spread=0.6)
    X, s = X * (X > -0.2) * (np.arange(8) + 1), 1.0 + np.arange(60) % 3
    rows = 1 if n_classes == 2 else n_classes
    W, b = cp.Variable((rows, 8)), cp.Variable((1, rows))
    Z = X @ W.T + np.ones((60, 1)) @ b
    Z = cp.hstack([np.zeros((60, 1)), Z]) if rows == 1 else Z
    loss = s @ (
        cp.log_sum_exp(Z, axis=1) - cp.sum(cp.multiply(Z, np.eye(n_classes)[y]), axis=1)
    )
    goal = (
        loss
        + (l1_ratio * cp.sum(cp.abs(W)) + (1 - l1_ratio) * cp.sum_squares(W) / 2) / 0.3
    ) / s.sum()
    optimum = cp.Problem(cp.Minimize(goal)).solve(cp.CLARABEL)
    for tol in (0.1, 1e-9):
        model = LogisticRegression(C=0.3, l1_ratio=l1_ratio, tol=tol).fit(
            layout(X), y, s
        )
        W.value, b.value = model.coef_, model.intercept_[None]
        assert_allclose(model.objective_, goal.value, rtol=1e-10)
        assert (
            model.objective_ - model.dual_gap_ - 1e-7
            <= optimum
            <= model.objective_ + 1e-7
        )
    assert model.dual_gap_ < 2e-9


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(6, 40),
    n_classes=st.integers(2, 4),
    l1_ratio=st.sampled_from([0, 0.3, 1]),
    C=st.sampled_from([0.01, 1, 100, 1e4]),
    intercept=st.booleans(),
)
def test_kkt_holds_with_repeated_constant_and_separating_columns(
    seed, n, n_classes, l1_ratio, C, intercept
):
    X, y, _ = blobs(n, n_classes, 3, seed)
    X = np.c_[X.round(), X[:, 0].round(), np.ones(n), np.zeros(n)]
    model = LogisticRegression(
        C=C, l1_ratio=l1_ratio, fit_intercept=intercept, tol=1e-10
    ).fit(X, y)
    assert kkt_error(model, X, y) < 1e-4


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    ("l1_ratio", "C"), [(0, 1), (0, 1e3), (1, 1), (1, 100), (0.5, 10)]
)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_kkt_holds_on_wide_data(n_classes, l1_ratio, C, layout):
    X, y, _ = blobs(300, n_classes, 600, spread=0.15)
    X = layout(X * (X > 1))
    assert (
        kkt_error(LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-8).fit(X, y), X, y)
        < 1e-5
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_no_penalty_is_maximum_likelihood_or_a_vanishing_loss(n_classes):
    X, y, _ = blobs(200, n_classes, 4, spread=0.5)
    assert kkt_error(LogisticRegression(C=np.inf).fit(X, y), X, y) < 1e-10
    separable = LogisticRegression(C=np.inf).fit(X + 30 * y[:, None], y)
    assert separable.objective_ <= separable.dual_gap_ < 2e-4


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_offsets_and_scales_need_no_preprocessing(l1_ratio):
    X, y, _ = blobs(200, 3, 4)
    X = X * [1e-2, 1, 1e2, 1e4]
    near, far = (
        LogisticRegression(l1_ratio=l1_ratio, tol=1e-9).fit(Z, y) for Z in (X, X + 1e8)
    )
    assert_allclose(far.predict_proba(X + 1e8), near.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    ("limit", "cause"), [({"max_iter": 1}, "max_iter"), ({"max_time": 0}, "max_time")]
)
def test_stopping_short_warns(limit, cause):
    with pytest.warns(ConvergenceWarning, match=cause):
        LogisticRegression(**limit).fit(*blobs(100)[:2])


def test_a_path_and_warm_starts_equal_separate_fits():
    X, y, _ = blobs(100, 3, 6)
    model = LogisticRegression(l1_ratio=0.8, tol=1e-11, warm_start=True)
    Cs, coefs, intercepts, gaps = model.path(X + 5, y, [1, 0.01, 10])
    assert gaps.max() < 2e-11
    for C, coef, intercept in zip(Cs, coefs, intercepts, strict=True):
        model.set_params(C=C).fit(X + 5, y)
        assert_allclose(
            model.decision_function(X + 5), (X + 5) @ coef.T + intercept, atol=1e-3
        )
    assert model.fit(X + 5, y).n_iter_[0] == 0
