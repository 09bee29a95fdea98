"""Raw inputs on which the Lasso family was once wrong, and others of their kinds."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from lasso_oracle import centred, correlated
from numpy.testing import assert_allclose, assert_array_equal
from raw_data import Sample
from raw_promise import fit_and_listen
from sklearn.base import clone
from sklearn.linear_model import lars_path as their_lars_path

import ksparse as ks

LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
UNPENALISED = [
    ks.Lasso(0),
    ks.ElasticNet(0),
    ks.Lasso(1, penalty_weights=0),
    ks.LassoLars(0),
    ks.GroupLasso(2, 0),
    ks.MultiTaskLasso(0),
]


def suited(model, y):
    return y[:, None] if isinstance(model, ks.MultiTaskLasso) else y


def half_mse(model, X, y):
    return np.mean((model.predict(X).ravel() - y) ** 2) / 2


def powers_of_years(degree):
    """The raw powers, a target, and the least squares found in a well-conditioned basis."""
    rng = np.random.default_rng(0)
    years = rng.uniform(1990, 2020, 300)
    z = ((years - 2005) / 15) ** 4 + 0.01 * rng.normal(size=300)
    least = np.mean((np.polynomial.Legendre.fit(years, z, degree)(years) - z) ** 2) / 2
    return years[:, None] ** np.arange(1, degree + 1), z, least


@pytest.mark.parametrize("model", UNPENALISED, ids=repr)
@pytest.mark.parametrize("degree", [4, 5])
@LAYOUTS
def test_powers_of_a_year_are_told_apart(model, degree, layout):
    X, z, least = powers_of_years(degree)
    model = clone(model).fit(layout(X), suited(model, z))
    assert least == pytest.approx(4.687e-5, rel=1e-3)
    assert model.objective_ == pytest.approx(least, rel=1e-4)
    assert half_mse(model, X, z) == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("model", UNPENALISED, ids=repr)
@pytest.mark.parametrize("degree", [6, 9])
def test_powers_beyond_float64_get_a_warning_and_a_gap_that_covers(model, degree):
    X, z, least = powers_of_years(degree)
    with pytest.warns(ks.ConvergenceWarning, match="ill-conditioned"):
        model = clone(model).fit(X, suited(model, z))
    assert model.objective_ - model.dual_gap_ <= least


def test_powers_of_a_year_among_many_columns():
    """Working sets must not pass over a column because its correlation is tiny."""
    X, z, _ = powers_of_years(4)
    noise = np.random.default_rng(1).normal(size=(300, 500))
    weights = np.r_[np.zeros(4), np.ones(500)]
    for model in (
        ks.Lasso(1, penalty_weights=weights),
        ks.LassoLars(1, penalty_weights=weights),
        ks.GroupLasso(1, 1, weights=weights),
    ):
        model.fit(np.c_[X, noise], z)
        assert model.objective_ == pytest.approx(4.687e-5, rel=1e-3)


@pytest.mark.parametrize("method", ["forward", "omp", "forward-backward"])
def test_greedy_selection_tells_the_powers_apart(method):
    X, z, least = powers_of_years(5)
    model = ks.GreedyRegressor(5, method=method).fit(X, z)
    assert half_mse(model, X, z) == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize("algorithm", ["omp", "forward", "lasso_lars"])
def test_sparse_codes_tell_the_powers_apart(algorithm):
    X, z, least = powers_of_years(4)
    D = np.r_[np.ones((1, 300)), X.T]
    D /= np.linalg.norm(D, axis=1, keepdims=True)
    signals = np.array([z, D[0], -2 * z])
    codes = ks.sparse_encode(
        signals, D, algorithm=algorithm, alpha=0, n_nonzero_coefs=5
    )
    errors = np.mean((signals - codes @ D) ** 2, axis=1) / 2
    assert_allclose(errors, [least, 0, 4 * least], rtol=1e-3, atol=1e-20)


def test_the_exact_path_ends_at_least_squares():
    X, z, least = powers_of_years(4)
    X, z = X - X.mean(axis=0), z - z.mean()
    w = ks.lars_path(X, z)[2][:, -1]
    assert np.mean((z - X @ w) ** 2) / 2 == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize(
    "kind", [ks.Lasso, partial(ks.GroupLasso, 1), ks.MultiTaskLasso]
)
@pytest.mark.parametrize("n_empty", [0, 300], ids=["Gram", "working sets"])
@LAYOUTS
def test_a_dominant_feature_does_not_hide_the_others(kind, n_empty, layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 9))
    t = X[:, :3] @ [2, -1, 1] + rng.normal(size=100)
    V, model = X + X[:, 8:], kind(0.1)
    padded = layout(np.c_[V, np.zeros((100, n_empty))])
    w = model.fit(padded, suited(model, t + 3000 * V[:, 3])).coef_.ravel()[:9]
    expected = np.array([1.81, -0.94, 0.90, 2999.83, 0, 0, -0.16, 0, -0.74])
    assert_allclose(w, expected, atol=0.006)
    assert_array_equal(w != 0, expected != 0)


@pytest.mark.parametrize("shape", [(60, 1500), (400, 100)], ids=["wide", "tall"])
@pytest.mark.parametrize("spread", [0, 2], ids=["standard", "raw"])
def test_a_default_path_moves_at_every_step_and_has_the_exact_supports(shape, spread):
    X, y = correlated(*shape)
    X, y = centred(X * np.logspace(0, spread, shape[1]), y, fit_intercept=True)
    alphas, coefs, _ = ks.lasso_path(X * len(y), y * len(y))
    knots, _, at_knots = their_lars_path(X * len(y), y * len(y), method="lasso")
    exact = np.array([np.interp(-alphas, -knots, row) for row in at_knots])
    assert np.diff(coefs).any(axis=0).all()
    assert_array_equal(coefs[:, 1:] != 0, np.abs(exact[:, 1:]) > 1e-12)


def test_raw_leukemia_gets_the_exact_supports(public_data):
    with np.load(public_data / "leukemia.npz") as table:
        X, y = table["X"].astype(float), table["y"].astype(float)
    model = ks.LassoCV().fit(X, y)
    assert_array_equal(
        model.coef_ != 0, ks.LassoLars(model.alpha_).fit(X, y).coef_ != 0
    )


@LAYOUTS
def test_a_wide_multi_task_fit_starts_warm(layout):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(50, 200))
    Y = Z[:, :10] @ rng.normal(size=(10, 2))
    model = ks.MultiTaskLasso(0.1, warm_start=True)
    first = model.fit(layout(Z), Y).coef_.copy()
    assert_allclose(model.fit(layout(Z), Y).coef_, first, atol=1e-3)
    assert_array_equal(model.coef_ != 0, first != 0)


@pytest.mark.parametrize(
    "kind", [ks.Lasso, partial(ks.GroupLasso, 2), ks.MultiTaskLasso]
)
def test_a_start_from_other_units_costs_nothing(kind):
    X, y = correlated(50, 200)
    cold = kind(0.1)
    y = suited(cold, y)
    warm = kind(1e-9, warm_start=True).fit(X * 1e-8, y).set_params(alpha=0.1)
    assert warm.fit(X, y).n_iter_ == cold.fit(X, y).n_iter_
    assert_array_equal(warm.coef_, cold.coef_)


@pytest.mark.parametrize("alpha", [0.1, 1e-3])
@pytest.mark.parametrize("size", [1, 5], ids=["tasks", "groups"])
def test_groups_converge_on_wide_spectra(size, alpha):
    rng = np.random.default_rng(1)
    X = 1000 + rng.normal(size=(60, 300)).cumsum(axis=1)
    Y = X[:, 20::40] @ rng.normal(size=(7, 3)) + rng.normal(size=(60, 3))
    model, Y = (
        (ks.MultiTaskLasso(alpha), Y)
        if size == 1
        else (ks.GroupLasso(5, alpha), Y[:, 0])
    )
    R = (Y - model.fit(X, Y).predict(X)).reshape(60, -1)
    pulls = np.linalg.norm(
        ((X - X.mean(axis=0)).T @ R).reshape(300 // size, -1), axis=1
    )
    used = model.coef_.T.reshape(300 // size, -1).any(axis=1)
    assert_allclose(pulls[used] / 60, alpha, rtol=2e-3)
    assert pulls[~used].max() / 60 <= alpha * (1 + 2e-3)


@pytest.mark.parametrize("model", [*UNPENALISED, ks.Lasso(0.01)], ids=repr)
@pytest.mark.parametrize(("offset", "is_too_far"), [(1e3, False), (1e7, True)])
def test_the_gap_is_that_of_the_float32_model(small, model, offset, is_too_far):
    X, model = (small.X + offset).astype(np.float32), clone(model)
    complaints = fit_and_listen(model, Sample(X, small.t, suited(model, small.t)))
    assert ["pass X as float64" in each for each in complaints] == [True] * is_too_far
    assert model.coef_.dtype == np.float32
    penalty = model.alpha * np.abs(model.coef_).sum() * (model.alpha < 1)
    value = half_mse(model, X.astype(float), small.t) + penalty
    assert value == pytest.approx(model.objective_, rel=1e-6)
    best = clone(model).fit(X.astype(float), suited(model, small.t)).objective_
    assert model.objective_ - model.dual_gap_ <= best * (1 + 1e-12)
