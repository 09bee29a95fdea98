import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from penalty_oracle import CONVEX, loss_by_row, make_penalty, minimum
from support import blobs

import ksparse
from ksparse import (
    PenalizedClassifier,
    PenalizedRegressor,
    losses,
    penalized_path,
    penalties,
)

LOSSES = [
    *(losses.Square(), losses.Huber(0.5), losses.EpsilonInsensitive(0.2)),
    *(losses.Logistic(), losses.Hinge(), losses.SquaredHinge()),
    *(losses.Softmax(), losses.WestonWatkins(), losses.CrammerSinger()),
]


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: type(loss).__name__)
@pytest.mark.parametrize("name", CONVEX)
def test_every_loss_and_penalty_brackets_the_optimum(loss, name):
    seed = 9 * CONVEX.index(name) + LOSSES.index(loss)
    rng, intercept, sparse = np.random.default_rng(seed), bool(seed % 4), seed % 5 == 0
    X, y, t = blobs(60, 3 if loss.target == "class" or seed % 2 else 2, 7, seed, 0.4)
    X, weights = (X + 1) * (rng.random(X.shape) < 0.7), rng.integers(4, size=60)
    penalty, expression = make_penalty(name, rng, 7)
    if loss.target == "real":
        kind, y = PenalizedRegressor, np.c_[t, y][:, : 1 + seed % 2]
        targets = y
    else:
        signs = 2 * np.eye(y.max() + 1)[y][:, int(y.max() == 1) :] - 1
        kind, targets = PenalizedClassifier, y if loss.target == "class" else signs
    model = kind(loss, penalty, 0.03, fit_intercept=intercept, tol=1e-5)
    model.fit(sp.csr_array(X) if sparse else X, y, weights)

    W, b = cp.Variable(model.coef_.T.shape), cp.Variable((1, len(model.coef_)))
    cost, constraints = expression(W)
    risk = (
        weights
        @ loss_by_row(loss, targets, X @ W + intercept * np.ones((60, 1)) @ b)
        / weights.sum()
    )
    best = minimum(risk + 0.03 * cost, constraints)
    W.value, b.value = model.coef_.T, model.intercept_[None]
    assert model.objective_ == pytest.approx(risk.value + 0.03 * penalty.value(W.value))
    assert model.objective_ - model.dual_gap_ - 1e-7 <= best <= model.objective_ + 1e-7
    assert model.dual_gap_ < 1e-4


@pytest.mark.parametrize("name", ["l1", "variation", "dag_l2", "overlap_linf", "ball"])
@pytest.mark.parametrize("loss", ["huber", "epsilon_insensitive"])
def test_the_gap_is_a_bound_long_before_convergence(name, loss):
    X, _, t = blobs(40, n_features=30)
    X = X.cumsum(axis=1)
    model = PenalizedRegressor(
        loss,
        make_penalty(name, np.random.default_rng(0), 30)[0],
        0.01,
        tol=1e-3,
        solver="fista",
    )
    best = model.fit(X, t).objective_
    with pytest.warns(ksparse.ConvergenceWarning, match="gap"):
        model.set_params(max_iter=3).fit(X, t)
    assert model.objective_ - model.dual_gap_ <= best < model.objective_


@pytest.mark.parametrize("solver", ["fista", "ista"])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sp.csc_array])
def test_wide_problems_equal_the_lasso(solver, layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3000)) * (rng.random((100, 3000)) < 0.4)
    t = X[:, :5].sum(axis=1) + rng.normal(size=100)
    model = PenalizedRegressor(alpha=0.15, solver=solver, tol=1e-10).fit(layout(X), t)
    exact = ksparse.Lasso(0.15, tol=1e-12).fit(X, t)
    assert_allclose(model.coef_, exact.coef_, atol=1e-6)
    assert np.array_equal(model.coef_ == 0, exact.coef_ == 0)
    assert model.set_params(warm_start=True, tol=1e-8).fit(layout(X), t).n_iter_ == 1


def test_missing_targets_leave_each_task_its_own_rows(small):
    Y = np.c_[small.t, small.y]
    Y[:20, 0] = Y[50:, 1] = np.nan
    model = PenalizedRegressor(alpha=0.05, tol=1e-12).fit(small.X, Y)
    for k, seen in enumerate(~np.isnan(Y.T)):
        alone = ksparse.Lasso(0.05 / seen.mean(), tol=1e-12).fit(
            small.X[seen], Y[seen, k]
        )
        assert_allclose(model.predict(small.X)[:, k], alone.predict(small.X), atol=1e-5)


def test_class_weights_are_sample_weights(small):
    by_class = PenalizedClassifier("hinge", class_weight={1: 3}).fit(small.X, small.y)
    by_row = PenalizedClassifier("hinge").fit(small.X, small.y, 1 + 2 * small.y)
    assert_allclose(by_class.coef_, by_row.coef_)
    assert not hasattr(by_class, "predict_proba")


def test_row_groups_select_features_for_all_classes():
    X, y, _ = blobs(200, 4, 3)
    X = np.c_[X, np.random.default_rng(1).normal(size=(200, 20))]
    model = PenalizedClassifier(penalty=penalties.Group(1), alpha=0.1).fit(X, y)
    assert np.array_equal(model.coef_.any(axis=0), model.coef_.all(axis=0))
    assert not model.coef_[:, 3:].any()
    assert np.array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


class NonNegative(penalties.Penalty):
    def value(self, w):
        return 0.0 if np.min(w) >= 0 else np.inf

    def prox(self, w, step):
        return np.maximum(w, 0)


class Euclidean(penalties.Penalty):
    def value(self, w):
        return np.linalg.norm(w)

    def prox(self, w, step):
        return w * max(0, 1 - step / (np.linalg.norm(w) or 1))

    def dual_norm(self, v):
        return np.linalg.norm(v)


class Poisson(losses.Loss):
    def value(self, y, z):
        return np.exp(z) - y * z

    def derivative(self, y, z):
        return np.exp(z) - y


def test_subclasses_work_and_have_a_gap_if_they_define_a_dual(small):
    X, t = small.X, small.t
    model = PenalizedRegressor(penalty=NonNegative(), tol=1e-9).fit(X, t)
    assert_allclose(
        model.coef_, ksparse.LassoLars(0, positive=True).fit(X, t).coef_, atol=1e-6
    )
    assert model.dual_gap_ == np.inf

    model = PenalizedRegressor(penalty=Euclidean(), tol=1e-12).fit(X, t)
    assert_allclose(
        model.coef_, ksparse.GroupLasso(4, tol=1e-12).fit(X, t).coef_, atol=1e-5
    )
    assert model.dual_gap_ < 1e-10

    counts = small.rng.poisson(np.exp(X[:, 0]))
    model = PenalizedRegressor(Poisson(), "l2", 0.1, tol=1e-9).fit(X, counts)
    assert_allclose(
        X.T @ (counts - np.exp(model.predict(X))) / 60, 0.1 * model.coef_, atol=1e-6
    )


def test_non_convex_penalties_reach_a_fixed_point_and_claim_no_gap(small):
    model = PenalizedRegressor(penalty="l0", alpha=0.2, tol=1e-10).fit(small.X, small.t)
    assert_allclose(
        model.coef_,
        np.r_[ksparse.LassoLars(0).fit(small.X[:, :2], small.t).coef_, 0, 0],
        atol=1e-6,
    )
    assert model.dual_gap_ == np.inf
    Y = np.outer(small.t, [1, 2, 3]) + 0.1 * small.rng.normal(size=(60, 3))
    assert (
        np.linalg.matrix_rank(
            PenalizedRegressor(penalty="rank", alpha=0.2).fit(small.X, Y).coef_
        )
        == 1
    )


@pytest.mark.parametrize("loss", ["square", "logistic", "hinge"])
def test_a_path_starts_where_w_leaves_zero_and_equals_single_fits(small, loss):
    penalty = penalties.DAG([(0, 1), (0, 2), (1, 3), (2, 3)])
    y = small.t if loss == "square" else small.y
    alphas, coefs, intercepts, gaps = penalized_path(
        small.X, y, loss=loss, penalty=penalty, alphas=8, tol=1e-7
    )
    assert np.abs(coefs[..., 0]).max() < 1e-6 < np.abs(coefs[..., 1]).max()
    kind = PenalizedRegressor if loss == "square" else PenalizedClassifier
    single = kind(loss, penalty, alphas[5], tol=1e-7).fit(small.X, y)
    assert_allclose(coefs[..., 5], single.coef_, atol=5e-3)
    assert_allclose(intercepts[..., 5], single.intercept_, atol=5e-3)
    assert gaps.max() < 1e-6


@pytest.mark.parametrize("loss", ["square", "epsilon_insensitive"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-40, 0), (1e40, 0), (1, 1e8)])
def test_scales_and_shifts_of_x_change_nothing(small, loss, scale, shift):
    plain = PenalizedRegressor(loss, penalties.Group(2), 0.1, tol=1e-6).fit(
        small.X, small.t
    )
    moved = PenalizedRegressor(loss, penalties.Group(2), 0.1 * scale, tol=1e-6).fit(
        small.X * scale + shift, small.t
    )
    assert moved.objective_ == pytest.approx(plain.objective_, rel=1e-5)


def test_alpha_zero_is_least_squares(small):
    model = PenalizedRegressor(alpha=0, tol=1e-10).fit(small.X, small.t)
    assert_allclose(
        model.coef_,
        np.linalg.lstsq(np.c_[small.X, np.ones(60)], small.t, rcond=None)[0][:4],
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PenalizedRegressor("hinge"), "use PenalizedClassifier"),
        (PenalizedRegressor("sqare"), "loss must be"),
        (PenalizedRegressor(penalty="graph+ridge"), "penalty must be"),
        (PenalizedRegressor(alpha=-1), "alpha"),
        (PenalizedClassifier(penalty=penalties.DAG([(0, 9)])), "index 9"),
    ],
)
def test_bad_parameters_are_named(small, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(small.X, small.y)


def test_a_path_refuses_a_single_alpha(small):
    with pytest.raises(TypeError, match="alphas, not alpha"):
        penalized_path(small.X, small.t, alpha=0.1)


@pytest.mark.parametrize("name", ["l1", "l2", "elastic_net", "blocks_l2"])
@pytest.mark.parametrize("n_tasks", [1, 2])
def test_features_of_mixed_scales_take_few_iterations(name, n_tasks):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 9))
    Y = X @ rng.normal(size=(9, n_tasks)) + rng.normal(size=(60, n_tasks))
    X *= np.repeat([0.1, 10, 1e4], 3)
    penalty, expression = make_penalty(name, rng, 9)
    model = PenalizedRegressor("square", penalty, 0.01, tol=1e-7, max_iter=300)
    model.fit(X, Y)
    W, b = cp.Variable((9, n_tasks)), cp.Variable((1, n_tasks))
    risk = cp.sum_squares(X @ W + np.ones((60, 1)) @ b - Y) / 120
    best = minimum(risk + 0.01 * expression(W)[0])
    assert model.objective_ == pytest.approx(best, abs=1e-5)
