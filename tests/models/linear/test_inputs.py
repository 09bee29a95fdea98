"""Layouts, scales and bad input, across the linear models."""

import numpy as np
import pytest
import scipy.sparse as sp
from lasso_oracle import correlated
from numpy.testing import assert_allclose, assert_array_equal

from ksparse import (
    ElasticNet,
    GreedyRegressor,
    Lasso,
    LassoCV,
    LassoLars,
    LogisticRegression,
    LogisticRegressionCV,
    enet_path,
    lars_path,
    lasso_path,
)

REGRESSORS = [
    Lasso(0.05, tol=1e-12),
    ElasticNet(0.05, tol=1e-12),
    LassoLars(0.05),
    GreedyRegressor(3),
    LassoCV(alphas=5, eps=0.05, tol=1e-12),
]


@pytest.mark.parametrize("kind", [Lasso, LassoLars])
def test_a_zero_penalty_weight_is_least_squares_and_infinity_leaves_out(small, kind):
    model = kind(5, penalty_weights=[1, 1, 0, 0], fit_intercept=False).fit(
        small.X, small.t
    )
    assert_allclose(model.coef_, [0, 0, 0.3965, -0.5545], atol=5e-5)
    assert model.dual_gap_ < 1e-12
    model = kind(0, penalty_weights=[np.inf, 1, 1, np.inf], fit_intercept=False).fit(
        small.X, small.t
    )
    assert_allclose(
        model.coef_, [0, *np.linalg.lstsq(small.X[:, 1:3], small.t, rcond=None)[0], 0]
    )


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
@pytest.mark.parametrize("p", [6, 300])
def test_layouts_agree_and_stay_untouched(model, p):
    X, y = correlated(50, p, density=0.4)
    X = (X * 10).astype(int)
    expected = model.fit(X.astype(float), y).predict(X)
    frozen = X.astype(float)
    frozen.flags.writeable = False
    for Z in (
        X,
        np.asfortranarray(X),
        frozen,
        X.repeat(2, 1)[:, ::2],
        sp.csr_array(X),
        sp.coo_matrix(X),
        X.astype("f4"),
    ):
        assert_allclose(
            model.fit(Z, y).predict(Z), expected, atol=1e-4 if Z.dtype == "f4" else 1e-7
        )
        assert_array_equal(Z.toarray() if sp.issparse(Z) else Z, X)


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
@pytest.mark.parametrize("p", [6, 300])
@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
def test_far_and_constant_columns_change_only_the_intercept(model, p, layout):
    X, y = correlated(50, p, density=0.3)
    X[:, :2], y = np.c_[y + X[:, 2], np.zeros(50)], y.round(3)
    expected = model.fit(X, y).coef_
    offset = np.r_[1e8, 0.1, np.zeros(p - 2)]
    model.fit(layout(X + offset), y + 1e6)
    assert_allclose(model.coef_, expected, atol=1e-6)
    assert model.coef_[1] == 0
    assert_allclose(model.predict(X + offset).mean(), y.mean() + 1e6, rtol=0, atol=1e-6)


@pytest.mark.parametrize("model", REGRESSORS[:4], ids=repr)
@pytest.mark.parametrize("p", [3, 300])
def test_nothing_to_explain_gives_a_constant(model, p):
    X, y = correlated(20, p)
    for data in (
        (X, np.full(20, 0.1)),
        (0 * X + 0.3, y),
        (sp.csr_array(X.shape), y),
        (X[:1], y[:1]),
    ):
        assert not model.fit(*data).coef_.any()
        assert_allclose(model.intercept_, data[1].mean())


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_descent_ignores_the_scale_of_the_data(scale):
    X, y = correlated(40, 300)
    expected = lasso_path(X, y, alphas=10, tol=1e-12)[1]
    assert_allclose(
        lasso_path(X * scale, y, alphas=10, tol=1e-12)[1] * scale, expected, atol=1e-7
    )
    assert_allclose(
        lasso_path(X, y * scale, alphas=10, tol=1e-12)[1] / scale, expected, atol=1e-7
    )


def test_a_sparse_fit_with_an_intercept_never_fills_x_in():
    rng = np.random.default_rng(0)
    n, p = 100_000, 300_000  # 240 GB as an array.
    X = sp.csr_array(
        (rng.random(3 * n) + 1, (np.arange(3 * n) // 3, rng.zipf(1.3, 3 * n) % p)),
        (n, p),
    )
    y = X[:, [1, 2]] @ [1, -2] + 5
    for model in (Lasso(1e-3), LassoLars(1e-3), GreedyRegressor(2)):
        assert np.flatnonzero(model.fit(X, y).coef_).tolist() == [1, 2]
        assert_allclose(model.intercept_, 5, atol=0.01)


def test_a_warm_start_saves_epochs():
    X, y = correlated(100, 500)
    model = Lasso(0.01, warm_start=True, tol=1e-8).fit(X, y)
    cold, objective = model.n_iter_, model.objective_
    assert model.fit(X, y).n_iter_ < cold / 3
    assert_allclose(model.objective_, objective)


@pytest.mark.parametrize(
    "model", [*REGRESSORS, LogisticRegression(), LogisticRegressionCV()], ids=repr
)
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sp.csr_array])
def test_bad_data_is_named(small, model, layout):
    for value, message in (
        (np.nan, "X contains NaN"),
        (np.inf, "X contains infinity"),
        (1e200, "X is too large"),
    ):
        X = small.X.copy()
        X[7, 2] = value
        with pytest.raises(ValueError, match=message):
            model.fit(layout(X), small.y)
    with pytest.raises(ValueError, match="X is too small"):
        model.fit(layout(small.X * 1e-200), small.y)
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(layout(small.X), small.y * np.nan)
    with pytest.raises(ValueError, match="no samples"):
        model.fit(layout(small.X[:0]), small.y[:0])


@pytest.mark.parametrize(
    ("function", "options"),
    [
        *[
            (enet_path, o)
            for o in (
                {"alphas": [-1]},
                {"alphas": 0},
                {"alphas": []},
                {"eps": 0},
                {"l1_ratio": 2},
            )
        ],
        *[
            (enet_path, o)
            for o in ({"l1_ratio": 0}, {"tol": -1}, {"max_iter": 0}, {"coef_init": [1]})
        ],
        *[
            (lasso_path, {"penalty_weights": w})
            for w in ([1, 1], [1, 1, 1, -1], [1, 1, 1, np.nan])
        ],
        *[
            (lars_path, o)
            for o in (
                {"method": "x"},
                {"alpha_min": -1},
                {"max_norm": -1},
                {"ridge": np.nan},
            )
        ],
    ],
)
def test_a_bad_option_is_named(small, function, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        function(small.X, small.t, **options)
