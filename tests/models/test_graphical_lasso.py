from itertools import count

import cvxpy as cp
import numpy as np
import pytest
import sklearn.covariance
from lasso_oracle import correlated
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso

from ksparse import ConvergenceWarning, GraphicalLasso
from ksparse._core import deadline
from ksparse.solvers.sparse.covariance import _inverse


@pytest.mark.parametrize(("n", "alpha"), [(50, 0.1), (5, 0.05), (50, 0), (50, 10)])
def test_objective_equals_cvxpy_and_a_rough_gap_bounds_it(n, alpha):
    X = correlated(n, 8)[0]
    P = cp.Variable((8, 8), PSD=True)
    goal = (
        cp.trace(np.cov(X.T, bias=True) @ P)
        - cp.log_det(P)
        + alpha * cp.sum(cp.abs(cp.multiply(P, 1 - np.eye(8))))
    )
    optimum = cp.Problem(cp.Minimize(goal)).solve(cp.CLARABEL)
    for tol in (1, 1e-8):
        model = GraphicalLasso(alpha, tol=tol).fit(X)
        P.value = model.precision_
        assert_allclose(model.objective_, goal.value)
        assert (
            model.objective_ - model.dual_gap_ - 1e-5
            <= optimum
            <= model.objective_ + 1e-5
        )


@pytest.mark.parametrize("shape", [(200, 60), (15, 60)])
def test_kkt_holds_with_repeated_columns_and_mixed_scales(shape):
    X = correlated(*shape)[0] * np.geomspace(0.1, 10, 60)
    X[:, 1] = X[:, 0]
    P = GraphicalLasso(0.1, tol=1e-9, max_iter=1000).fit(X).precision_
    excess = np.linalg.inv(P) - np.cov(X.T, bias=True)
    edges = (P != 0) & ~np.eye(60, dtype=bool)
    assert 0 < edges.mean() < 0.7
    assert_allclose(excess[edges], 0.1 * np.sign(P[edges]), atol=1e-4)
    assert np.abs(excess).max() < 0.1 + 1e-4


def test_attributes_and_methods_equal_scikit_learn():
    X = correlated(80, 6, correlation=0.5)[0]
    ours, theirs = (
        kind(0.1, tol=1e-9, enet_tol=1e-12).fit(X)
        for kind in (GraphicalLasso, sklearn.covariance.GraphicalLasso)
    )
    assert theirs.get_params().keys() <= ours.get_params().keys()
    for name in ("location_", "covariance_", "precision_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    assert_allclose(ours.costs_[-1], theirs.costs_[-1], atol=1e-6)
    for name, argument in (
        ("score", X[:9]),
        ("mahalanobis", X[:9]),
        ("error_norm", np.eye(6)),
    ):
        assert_allclose(
            getattr(ours, name)(argument), getattr(theirs, name)(argument), rtol=1e-4
        )
    given = GraphicalLasso(0.1, tol=1e-9, covariance="precomputed").fit(
        np.cov(X.T, bias=True)
    )
    assert_allclose(given.precision_, ours.precision_, atol=1e-9)


@pytest.mark.parametrize("rule", ["or", "and"])
def test_neighbourhoods_are_one_lasso_a_variable(rule):
    X = correlated(40, 15)[0]
    chosen = np.array(
        [
            np.insert(
                Lasso(0.05, tol=1e-12, max_iter=10**5)
                .fit(np.delete(X, j, 1), X[:, j])
                .coef_
                != 0,
                j,
                False,
            )
            for j in range(15)
        ]
    )
    assert (chosen != chosen.T).any()
    model = GraphicalLasso(0.05, method="neighborhood", rule=rule).fit(X)
    assert_array_equal(
        model.adjacency_, chosen | chosen.T if rule == "or" else chosen & chosen.T
    )


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        GraphicalLasso(max_iter=1).fit(correlated(20, 30)[0])


def test_bad_input_is_named(small):
    for model, X, message in [
        (
            GraphicalLasso(),
            np.c_[small.X, np.full(60, 0.1)],
            "column 4 of X has no variance",
        ),
        (GraphicalLasso(0), small.X[:3], "singular"),
        (GraphicalLasso(covariance="precomputed"), [[1, 2], [2, 1]], "semi-definite"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X)


def test_error_norm_does_not_broadcast(small):
    with pytest.raises(ValueError, match="comp_cov has shape"):
        GraphicalLasso().fit(small.X).error_norm(np.ones(4))


def test_neighbourhood_selection_obeys_max_time(small):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        GraphicalLasso(method="neighborhood", max_time=0).fit(small.X)


@pytest.mark.parametrize("method", ["likelihood", "neighborhood"])
def test_a_fit_cut_within_a_sweep_is_usable_and_its_gap_is_true(method, monkeypatch):
    X, ticks = correlated(20, 30)[0], count()
    monkeypatch.setattr(deadline, "now", lambda: float(next(ticks)))
    best = GraphicalLasso(0.02, method=method).fit(X).objective_
    for max_time in 0, 12, 25, *([50, 80] if method == "likelihood" else []):
        with pytest.warns(ConvergenceWarning, match="max_time"):
            model = GraphicalLasso(0.02, method=method, max_time=max_time).fit(X)
        assert model.objective_ - model.dual_gap_ <= best < model.objective_ < np.inf
        if method == "likelihood":
            P = model.precision_
            value = np.vdot(np.cov(X.T, bias=True), P) - np.linalg.slogdet(P)[1]
            assert_allclose(model.objective_, value + 0.02 * (abs(P).sum() - P.trace()))
            assert np.linalg.eigvalsh(P)[0] > 0


@pytest.mark.parametrize("diagonal", [[3, 2, 1], [3, -2, 1], [3, -2, 0]])
def test_the_inverse_serves_indefinite_and_singular_precisions(diagonal):
    A = np.diag(diagonal) + np.array([[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]])
    assert_allclose(_inverse(A), np.linalg.pinv(A), atol=1e-12)
