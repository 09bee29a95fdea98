from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from lasso_oracle import centred, correlated, tied_design
from numpy.testing import assert_allclose
from sklearn.linear_model import orthogonal_mp

from ksparse import GreedyRegressor

METHODS = ["omp", "forward", "forward-backward"]


def rss(X, y, columns):
    X = X[:, list(columns)]
    return np.sum((y - X @ np.linalg.lstsq(X, y, rcond=None)[0]) ** 2)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("p", [20, 200])
@pytest.mark.parametrize("method", METHODS[1:])
def test_every_step_is_the_best_by_brute_force(layout, p, method):
    X, y = correlated(40, p, seed=3, density=0.5)
    X, weights = X * np.geomspace(1e-3, 1e3, p), 1 + np.arange(40) % 3
    model = GreedyRegressor(12, method=method).fit(layout(X), y, sample_weight=weights)
    Z, z = centred(X, y, weights, fit_intercept=True)
    supports = [set(np.flatnonzero(w)) for w in model.coef_path_.T]
    assert len(supports[-1]) == 12
    for before, after in pairwise(supports):
        moves = before if len(after) < len(before) else set(range(p)) - before
        assert_allclose(rss(Z, z, after), min(rss(Z, z, before ^ {j}) for j in moves))
    assert_allclose(
        model.residual_path_ / weights.sum(), [rss(Z, z, s) for s in supports]
    )
    assert_allclose(
        weights @ (y[:, None] - X @ model.coef_path_ - model.intercept_path_) ** 2,
        model.residual_path_,
    )


@pytest.mark.parametrize("p", [30, 300])
def test_omp_equals_scikit_learn_on_unit_columns(p):
    X, y = correlated(50, p)
    X /= np.linalg.norm(X, axis=0)
    model = GreedyRegressor(15, method="omp", fit_intercept=False).fit(X, y)
    assert_allclose(
        model.coef_path_[:, 1:],
        orthogonal_mp(X, y, n_nonzero_coefs=15, return_path=True),
        atol=1e-9,
    )


def test_backward_steps_undo_a_decoy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 20))
    y = X[:, 0] + X[:, 1] + 0.3 * X[:, 3]
    X[:, 2] = X[:, 0] + X[:, 1] + 0.5 * X[:, 2]
    assert GreedyRegressor(3).fit(X, y).active_[0] == 2
    assert sorted(GreedyRegressor(5, method="forward-backward").fit(X, y).active_) == [
        0,
        1,
        3,
    ]


@pytest.mark.parametrize("method", METHODS)
def test_tied_designs_end_at_least_squares_on_independent_columns(method):
    for seed in range(400):
        X, y = tied_design(np.random.default_rng(seed))
        model = GreedyRegressor(max_residual=0, method=method, fit_intercept=False).fit(
            X, y
        )
        assert_allclose(
            np.sum((y - model.predict(X)) ** 2), rss(X, y, range(X.shape[1])), atol=1e-9
        )
        assert not model.active_ or np.linalg.matrix_rank(X[:, model.active_]) == len(
            model.active_
        )


def test_max_residual_stops_at_the_first_fit_within_it():
    path = GreedyRegressor(max_residual=10).fit(*correlated(50, 80)).residual_path_
    assert path[-1] <= 10 < path[-2]


@pytest.mark.parametrize("value", ["", np.ones(2), -1])
def test_a_bad_max_residual_is_named(value):
    with pytest.raises(ValueError, match="max_residual must be"):
        GreedyRegressor(max_residual=value).fit(*correlated(50, 80))
