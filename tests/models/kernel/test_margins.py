"""The classifiers and the ranker, against cvxpy on explicit features."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.metrics
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from support import blobs, gaussian

import ksparse
from ksparse import JointSVC, KernelLogisticRegression, RankSVM
from ksparse.losses import CrammerSinger, WestonWatkins
from ksparse.solvers.hinge.ranking import PairRisk, Pairs


def features(X, kernel):
    if kernel == "linear":
        return X
    values, V = np.linalg.eigh(gaussian(X, X, 0.2))
    return V * np.sqrt(np.maximum(values, 0))


def minimum(objective):
    return cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")


def assert_brackets(model, best, width):
    assert model.objective_ - model.dual_gap_ <= best * (1 + 1e-7)
    assert best <= model.objective_ * (1 + 1e-7)
    assert model.dual_gap_ <= width * best


@pytest.mark.parametrize("loss", ["crammer_singer", "weston_watkins"])
@pytest.mark.parametrize(
    ("kernel", "rank"), [("linear", None), ("rbf", None), ("rbf", 50)]
)
@pytest.mark.parametrize("intercept", [False, True])
def test_joint_svc_reaches_the_optimum(loss, kernel, rank, intercept):
    X, y, _ = blobs(40, 4)
    X[0], s = 0, np.arange(1, 41) % 3
    Z, marks = np.c_[features(X, kernel), np.full(40, intercept)], np.eye(4)[y]
    W = cp.Variable((Z.shape[1], 4))
    own = cp.sum(cp.multiply(Z @ W, marks), axis=1, keepdims=True)
    hinges = cp.pos(1 - marks + Z @ W - own)
    losses = (cp.max if loss == "crammer_singer" else cp.sum)(hinges, axis=1)
    best = minimum(cp.sum_squares(W) / 2 + 2 * s @ losses)
    model = JointSVC(
        C=2, loss=loss, kernel=kernel, gamma=0.2, rank=rank, fit_intercept=intercept
    )
    assert_brackets(model.set_params(tol=0.3).fit(X, y, s), best, 1)
    assert_brackets(model.set_params(tol=1e-7).fit(X, y, s), best, 1e-6)
    assert_allclose(model.decision_function(X), Z @ W.value, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "loss"),
    [("crammer_singer", CrammerSinger()), ("weston_watkins", WestonWatkins())],
)
def test_joint_svc_closes_the_gap_over_several_blocks(name, loss):
    X, y, _ = blobs(900, 3)
    model = JointSVC(loss=name, gamma=0.2, tol=1e-5).fit(X, y)
    A, rows = model.dual_coef_.T, model.support_
    scores = (gaussian(X, X[rows], 0.2) + 1) @ A
    own = A[np.arange(len(A)), y[rows]]
    assert np.isfinite(loss.conjugate(y[rows], -A)).all()  # Feasible.
    primal = np.vdot(A, scores[rows]) / 2 + loss.value(y, scores).sum()
    assert_allclose(own.sum() - np.vdot(A, scores[rows]) / 2, primal, rtol=1e-5)
    assert_allclose(model.objective_, primal)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n", [50, 450], ids=["exact", "truncated"])
def test_logistic_regression_is_stationary_in_the_feature_space(n, n_classes):
    X, y, _ = blobs(n, n_classes)
    s = 1.0 + np.arange(n) % 3
    model = KernelLogisticRegression(C=3, gamma=0.2, tol=1e-13).fit(X, y, s)
    K, A = gaussian(X, X, 0.2), np.zeros((n, len(model.intercept_)))
    A[model.support_] = model.dual_coef_.T
    scores = K @ A + model.intercept_
    logs = log_softmax(np.c_[0 * scores, scores] if n_classes == 2 else scores, axis=1)
    pull = 3 * s[:, None] * (np.eye(n_classes)[y] - np.exp(logs))[:, -A.shape[1] :]
    assert_allclose(K @ A, K @ pull, atol=1e-3)
    assert_allclose(pull.sum(axis=0) / s.sum(), 0, atol=1e-8)
    assert_allclose(model.predict_log_proba(X), logs, atol=1e-8)
    objective = np.vdot(A, K @ A) / 6 - s @ logs[np.arange(n), y]
    assert_allclose(model.objective_, objective / s.sum())


@pytest.mark.parametrize("Model", [KernelLogisticRegression, RankSVM])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_warm_start_from_the_solution_takes_no_step(small, Model, kernel):
    options = {"loss": "squared_hinge"} if Model is RankSVM else {}
    model = Model(kernel=kernel, warm_start=True, **options).fit(small.X, small.y)
    assert model.n_iter_ > 0
    assert model.fit(small.X, small.y).n_iter_ == 0


@pytest.mark.parametrize(
    ("Model", "loss", "formula"),
    [
        (ksparse.PenalizedRegressor, "huber", lambda y, f: cp.huber(f - y) / 2),
        (
            ksparse.PenalizedRegressor,
            "epsilon_insensitive",
            lambda y, f: cp.pos(cp.abs(f - y) - 0.1),
        ),
        (
            ksparse.PenalizedClassifier,
            "hinge",
            lambda y, f: cp.pos(1 - cp.multiply(y, f)),
        ),
        (
            ksparse.PenalizedClassifier,
            "squared_hinge",
            lambda y, f: cp.pos(1 - cp.multiply(y, f)) ** 2,
        ),
    ],
)
def test_any_loss_takes_a_kernel(Model, loss, formula):
    X, y, t = blobs(40)
    y = 3 * t if Model is ksparse.PenalizedRegressor else 2 * y - 1
    s = np.arange(40) % 3
    w, b = cp.Variable(40), cp.Variable()
    f = features(X, "rbf") @ w + b
    best = minimum(s @ formula(y, f) / s.sum() + 0.01 * cp.sum_squares(w) / 2)
    model = Model(loss, "l2", 0.01, kernel="rbf", gamma=0.2, tol=1e-9).fit(X, y, s)
    assert_brackets(model, best, 1e-7)
    assert_allclose(
        getattr(model, "decision_function", model.predict)(X), f.value, atol=2e-3
    )
    linear = Model(loss, "l2", 0.01).fit(X, y)
    model.set_params(kernel=None, tol=1e-4).fit(X, y)
    assert_allclose(model.predict(X), linear.predict(X))
    with pytest.raises(ValueError, match="needs penalty='l2'"):
        Model(loss, kernel="rbf").fit(X, y)


def listed_pairs(y, queries):
    return np.nonzero((y[:, None] > y) & (queries[:, None] == queries))


@given(st.integers(0, 999), st.integers(2, 30), st.integers(2, 40), st.booleans())
def test_sums_over_pairs_equal_the_listed_pairs(seed, n, n_grades, squared):
    rng = np.random.default_rng(seed)
    y, z = rng.integers(n_grades, size=n), rng.integers(8, size=n) / 4  # With ties.
    queries = np.unique(rng.integers(3, size=n), return_inverse=True)[1]
    s = rng.random(n) + 0.1
    pairs, (i, j) = Pairs(y, queries, s), listed_pairs(y, queries)
    local = PairRisk(pairs, 2, squared).at(z)
    shortfall, w = np.maximum(1 - z[i] + z[j], 0), s[i] * s[j]
    pull = 2 * w * (2 * shortfall if squared else np.minimum(shortfall, 1))
    assert_allclose(local.value, 2 * w @ shortfall ** (1 + squared), atol=1e-11)
    assert_allclose(
        local.gradient, np.bincount(j, pull, n) - np.bincount(i, pull, n), atol=1e-11
    )
    if len(i):
        assert_allclose(
            pairs.accuracy(z), w @ (1 + np.sign(z[i] - z[j])) / 2 / w.sum(), atol=1e-12
        )


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(
    ("kernel", "n", "d"), [("linear", 50, 5), ("rbf", 40, 5), ("linear", 30, 400)]
)
def test_rank_svm_reaches_the_optimum(loss, kernel, n, d):
    X, queries, t = blobs(n, 4, d)
    y, s = np.round(2 * t), np.arange(n) % 3
    Z, (i, j) = features(X, kernel), listed_pairs(y, queries)
    w = cp.Variable(Z.shape[1])
    hinges = cp.pos(1 - (Z[i] - Z[j]) @ w)
    best = minimum(
        cp.sum_squares(w) / 2 + s[i] * s[j] @ (hinges if loss == "hinge" else hinges**2)
    )
    model = RankSVM(loss=loss, kernel=kernel, gamma=0.2, tol=0.03)
    assert_brackets(model.fit(X, y, queries, s), best, 1e3)
    assert_brackets(
        model.set_params(tol=1e-8).fit(sp.csr_matrix(X), y, queries, s), best, 1e-3
    )
    assert_allclose(np.diff(model.predict(X)), np.diff(Z @ w.value), atol=3e-3)


def test_rank_svm_takes_billions_of_pairs_far_from_the_origin():
    X, _, t = blobs(70_000, n_features=3)
    model = RankSVM(loss="squared_hinge", C=1e-6).fit(X + 1e8, t)
    assert model.dual_gap_ < 1e-3 * model.objective_
    assert model.score(X, t) > 0.8


@given(st.integers(0, 999), st.integers(2, 9), st.none() | st.integers(1, 9))
def test_ndcg_equals_scikit_learn(seed, n, k):
    rng = np.random.default_rng(seed)
    y, scores = rng.integers(3, size=(2, 4, n))
    order, ids = rng.permutation(4 * n), np.repeat(list("dacb"), n)
    flat = y.ravel()[order], scores.ravel()[order], ids[order]
    assert_allclose(
        ksparse.metrics.ndcg(y, scores, k=k), sklearn.metrics.ndcg_score(y, scores, k=k)
    )
    assert_allclose(
        ksparse.metrics.ndcg(*flat, k=k, gain="exponential"),
        sklearn.metrics.ndcg_score(2**y - 1, scores, k=k),
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, -1], [0, 1]), "negative"),
        (([1, 0], [0, np.nan]), "y_score contains NaN"),
        (([1, 0], [0]), "one shape"),
        (([1, 0], [0, 1], [np.nan, 1]), "query_id contains NaN"),
        (([1, 0], [0, 1], [1]), "one entry per sample"),
    ],
)
def test_ndcg_refuses_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        ksparse.metrics.ndcg(*arguments)
