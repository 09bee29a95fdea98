import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from lasso_oracle import correlated, path_kkt_error, random_options, tied_design
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.linear_model import lars_path as reference_lars_path

from ksparse import ConvergenceWarning, LassoLars, lars_path
from ksparse.solvers.linalg.design import Design
from ksparse.solvers.sparse.compiled import _pursuit


def error_at_and_between_knots(X, y, **options):
    alphas, _, coefs = lars_path(X, y, **options)
    assert np.all(np.diff(alphas) < 0)
    assert alphas[-1] == pytest.approx(options.pop("alpha_min", 0))
    alphas = np.r_[alphas, (alphas[1:] + alphas[:-1]) / 2]
    coefs = np.c_[coefs, (coefs[:, 1:] + coefs[:, :-1]) / 2]
    return path_kkt_error(X, y, alphas, coefs, **options)


@pytest.mark.parametrize("batch", range(8))
def test_kkt_holds_on_thousands_of_tied_designs(batch):
    for seed in range(500 * batch, 500 * (batch + 1)):
        rng = np.random.default_rng(seed)
        X, y = tied_design(rng, *((9, 12) if seed % 5 else (16, 40)))
        options = random_options(rng, *X.shape) | {"ridge": rng.choice([0, 0, 0, 0.5])}
        assert error_at_and_between_knots(X, y, **options) < 1e-9, seed


@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
def test_kkt_holds_on_tied_designs_through_working_sets(layout, monkeypatch):
    monkeypatch.setattr(Design, "suits_whole_gram", lambda *_: False)
    monkeypatch.setattr("ksparse.solvers.sparse.working_set._SMALLEST_BUDGET", 2)
    for seed in range(300):
        rng = np.random.default_rng(seed)
        X, y = tied_design(rng, 12, 30)
        options = random_options(rng, *X.shape) | {"ridge": rng.choice([0, 0, 0, 0.5])}
        assert error_at_and_between_knots(layout(X), y, **options) < 1e-9, seed


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize("shape", [(60, 900), (400, 150)])
@pytest.mark.parametrize("seed", range(3))
def test_kkt_holds_to_the_end_of_long_paths(layout, shape, seed):
    X, y = correlated(*shape, seed, density=0.4 if layout is sp.csr_array else 1)
    options = random_options(np.random.default_rng(seed), *shape)
    if "penalty_weights" in options:
        options["penalty_weights"][20:] += 1
    assert error_at_and_between_knots(layout(X), y, **options) < 1e-9


def test_knots_equal_scikit_learn_in_general_position():
    X, y = correlated(80, 25, seed=1, correlation=0.7)
    ours, theirs = (
        f(X, y, method="lasso", return_n_iter=True)
        for f in (lars_path, reference_lars_path)
    )
    assert_allclose(ours[0], theirs[0], atol=1e-10)
    assert_allclose(ours[2], theirs[2], atol=1e-8)
    assert (ours[1], ours[3]) == (theirs[1], theirs[3])


@pytest.mark.parametrize("shape", [(50, 20), (30, 400)])
def test_least_angle_keeps_equal_correlations_and_drops_nothing(shape):
    X, y = correlated(*shape)
    alphas, _, coefs = lars_path(X, y, method="lar")
    assert np.count_nonzero(coefs, axis=0).tolist() == list(range(min(shape) + 1))
    correlations = np.abs(X.T @ (y[:, None] - X @ coefs)) / len(y)
    assert_allclose(correlations.max(axis=0), alphas, atol=1e-9)
    assert_allclose(correlations * (coefs != 0), alphas * (coefs != 0), atol=1e-9)


@pytest.mark.parametrize(
    ("x_scale", "y_scale"),
    [(1, 1e-9), (1e-9, 1), (1e60, 1e-60), (1e-70, 1e-70), (1e60, 1e60)],
)
@pytest.mark.parametrize("p", [20, 300])
def test_the_path_scales_with_the_data(x_scale, y_scale, p):
    X, y = correlated(40, p)
    alphas, active, coefs = lars_path(X, y)
    scaled = lars_path(X * x_scale, y * y_scale)
    assert scaled[1] == active
    assert_allclose(scaled[0] / (x_scale * y_scale), alphas, rtol=1e-6)
    assert_allclose(scaled[2] * (x_scale / y_scale), coefs, atol=1e-8)


def test_ties_need_no_noise():
    model = LassoLars(0.1, fit_intercept=False).fit(np.eye(4), [2, 2, -2, 1])
    assert_allclose(model.coef_, [1.6, 1.6, -1.6, 0.6])
    assert_allclose(model.alphas_, [0.5, 0.25, 0.1])


def test_collinear_columns_end_at_least_squares(small):
    X, t = small.X, small.t
    Z = np.c_[X, X[:, 0], -X[:, 1], (X[:, 0] - X[:, 1]) / 2]
    assert error_at_and_between_knots(Z, t) < 1e-12
    assert_allclose(
        Z @ lars_path(Z, t)[2][:, -1], X @ np.linalg.lstsq(X, t, rcond=None)[0]
    )


@pytest.mark.parametrize("gap", [1e-4, 1e-6, 1e-8, 1e-10, 1e-13])
def test_nearly_equal_columns_are_solved_to_their_precision(small, gap):
    Z = np.c_[small.X, small.X + gap * small.rng.normal(size=(60, 4))]
    assert error_at_and_between_knots(Z, small.t, alpha_min=1e-4) < 1e-7


def test_alpha_zero_is_least_squares_and_with_positive_is_nnls(small):
    Z, t = small.rng.normal(size=(12, 8)).cumsum(1), small.t[:12]
    assert_allclose(
        LassoLars(0, fit_intercept=False).fit(Z, t).coef_,
        np.linalg.lstsq(Z, t, rcond=None)[0],
    )
    model = LassoLars(0, fit_intercept=False, positive=True).fit(Z, t)
    assert_allclose(model.coef_, nnls(Z, t)[0], atol=1e-12)
    assert model.dual_gap_ < 1e-12


@pytest.mark.parametrize("p", [15, 200])
@pytest.mark.parametrize("form", ["alpha", "max_norm", "max_residual"])
def test_three_formulations_equal_cvxpy(form, p):
    X, y = correlated(30, p, seed=2)
    d, w, b = np.linspace(0.5, 2, p), cp.Variable(p), cp.Variable()
    rss, norm = cp.sum_squares(y - X @ w - b), d @ cp.abs(w)
    value, goal, constraints = {
        "alpha": (0.05, rss / 60 + 0.05 * norm, []),
        "max_norm": (2.5, rss, [norm <= 2.5]),
        "max_residual": (9.0, norm, [rss <= 9]),
    }[form]
    cp.Problem(cp.Minimize(goal), constraints).solve(cp.CLARABEL)
    model = LassoLars(penalty_weights=d, **{form: value}).fit(X, y)
    assert_allclose(model.coef_, w.value, atol=2e-4)
    w.value, b.value = model.coef_, model.intercept_
    assert_allclose(model.objective_, rss.value / 60 + model.alpha_ * norm.value)
    assert_allclose(
        {"alpha": model.alpha_, "max_norm": norm.value, "max_residual": rss.value}[
            form
        ],
        value,
    )


def test_the_residual_limit_leaves_out_the_ridge():
    X, y = correlated(30, 50)
    model = LassoLars(max_residual=20, ridge=0.05).fit(X, y)
    assert_allclose(np.sum((y - model.predict(X)) ** 2), 20)


@pytest.mark.parametrize("p", [100, 1000])
def test_basis_pursuit_recovers_a_sparse_signal_exactly(p):
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(60, p)), np.r_[rng.normal(size=6), np.zeros(p - 6)]
    model = LassoLars(max_residual=0, fit_intercept=False).fit(X, X @ w)
    assert sorted(model.active_) == list(range(6))
    assert_allclose(model.coef_, w, atol=1e-12)


def test_gram_input_gives_the_same_path():
    X, y = correlated(40, 60)
    options = {"penalty_weights": np.r_[0, np.inf, np.ones(58)], "alpha_min": 1e-4}
    expected = lars_path(X, y, **options)
    for known in ({"y": y}, {"y": None, "n_samples": 40}):
        found = lars_path(None, Xy=X.T @ y, Gram=X.T @ X, **known, **options)
        assert_allclose(found[0], expected[0])
        assert_allclose(found[2], expected[2], atol=1e-8)
    assert not expected[2][1].any()


@pytest.mark.parametrize("p", [30, 500])
def test_limits_end_the_path_early_and_say_so(p):
    X, y = correlated(40, p)
    assert_allclose(
        lars_path(X, y, max_iter=17)[2], lars_path(X, y)[2][:, :18], atol=1e-10
    )
    exact = LassoLars(1e-3).fit(X, y).objective_
    for limit, cause in (({"max_iter": 5}, "max_iter"), ({"max_time": 0}, "max_time")):
        with pytest.warns(ConvergenceWarning, match=cause):
            model = LassoLars(1e-3, **limit).fit(X, y)
        assert model.objective_ - model.dual_gap_ <= exact < model.objective_
    with pytest.warns(ConvergenceWarning, match="no solution has max_residual"):
        LassoLars(max_residual=0).fit(X[:, :5], y)


@pytest.mark.parametrize("sign", [1, -1], ids=["as on Arm", "as on x86"])
def test_the_first_knot_passes_over_a_nan(sign):
    ones, c = np.ones(3), np.array([1, np.copysign(np.nan, sign), 2])
    solver = _pursuit.Homotopy(_pursuit.GramMatrix(np.eye(3)), 3, ones, 0, True, True)
    solver.min_level = 1.5
    points, _ = solver.path(np.zeros(3), c, 5, -1, 5**0.5, ones, ones, 10, lambda: None)
    assert points[0].tolist() == [0.5]  # The third coefficient, 2 - 1.5.
