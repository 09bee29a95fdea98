import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.linear_model
import sklearn.svm
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, needs_recent_sklearn

import ksparse
from ksparse import LinearSVC, SGDClassifier
from ksparse.solvers.hinge.compiled import _hinge

METHODS = [{"loss": "hinge"}, {"dual": True}, {"dual": False}, {"penalty": "l1"}]


def thinned(n, n_classes=2, d=5):
    X, y, _ = blobs(n, n_classes, d)
    return X * (np.random.default_rng(1).random(X.shape) < 0.5), y


@pytest.mark.parametrize("options", METHODS, ids=str)
@pytest.mark.parametrize("shape", [(80, 5), (30, 320)])
def test_linear_svc_brackets_the_optimum(options, shape):
    X, y = thinned(shape[0], 2, shape[1])
    X[0], s = 0, np.arange(1, len(y) + 1) % 3
    w = cp.Variable(X.shape[1] + 1)
    hinges = cp.pos(1 - cp.multiply(2 * y - 1, np.c_[X, np.full(len(y), 2)] @ w))
    penalty = cp.norm1(w) if "penalty" in options else cp.sum_squares(w) / 2
    losses = hinges if "loss" in options else hinges**2
    best = cp.Problem(cp.Minimize(penalty + 0.5 * s @ losses)).solve(solver="CLARABEL")
    for given_X, tol in ((X, 0.3), (X, 1e-10), (sp.csr_matrix(X), 1e-10)):
        model = LinearSVC(
            C=0.5, intercept_scaling=2, tol=tol, max_iter=10**5, **options
        )
        model.fit(given_X, y, s)
        assert (
            model.objective_ - model.dual_gap_ - 1e-7 <= best <= model.objective_ + 1e-7
        )
        if tol < 0.1:
            assert model.dual_gap_ < 1e-7
            assert_allclose(
                np.r_[model.coef_[0], model.intercept_ / 2], w.value, atol=1e-3
            )


@pytest.mark.parametrize(
    "options", [*METHODS, {"multi_class": "crammer_singer"}], ids=str
)
@pytest.mark.parametrize("n_classes", [2, 3])
@needs_recent_sklearn
def test_linear_svc_equals_scikit_learn(options, n_classes):
    X, y = thinned(90, n_classes)
    options = options | {"tol": 1e-9, "max_iter": 10**5, "class_weight": {0: 2, 1: 0.5}}
    if "multi_class" in options:  # LIBLINEAR's weights bound the wrong classes there.
        del options["class_weight"]
    ours = LinearSVC(**options).fit(X, y)
    theirs = sklearn.svm.LinearSVC(random_state=0, **options).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)


def test_one_huge_column_does_not_end_the_primal_early(small):
    X = small.X * [1e7, 1, 1, 1]
    model = LinearSVC().fit(X, small.y)
    assert (
        model.objective_
        < 1.001 * LinearSVC().fit(small.X * [1e2, 1, 1, 1], small.y).objective_
    )


def test_a_stalled_dual_is_finished_or_warns(small):
    X = small.X * 1e4
    best = LinearSVC(loss="hinge").fit(X, small.y)
    assert best.dual_gap_ < 1e-3 * best.objective_
    with pytest.warns(ksparse.ConvergenceWarning, match="raise max_iter"):
        model = LinearSVC(loss="hinge", max_iter=4).fit(X, small.y)
    assert model.objective_ - model.dual_gap_ < best.objective_ < model.objective_


@given(
    st.sampled_from(_hinge.SGD_LOSSES),
    st.sampled_from(["l2", "l1", "elasticnet", None]),
    st.sampled_from(["optimal", "constant", "invscaling"]),
    st.sampled_from([2, 3]),
)
@needs_recent_sklearn
def test_sgd_takes_scikit_learns_steps(loss, penalty, schedule, n_classes):
    X, y, _ = blobs(40, n_classes)
    options = {
        "penalty": penalty,
        "learning_rate": schedule,
        "alpha": 0.3,
        "max_iter": 3,
    }
    options |= {"tol": None, "shuffle": False, "class_weight": {0: 0.5}}
    ours = SGDClassifier(loss, **options).fit(X / 4, y, sample_weight=1 + y / 4)
    theirs = sklearn.linear_model.SGDClassifier(loss, **options).fit(
        X / 4, y, sample_weight=1 + y / 4
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)
    assert ours.t_ == theirs.t_
    if hasattr(theirs, "predict_proba"):
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("penalty", ["l2", "elasticnet"])
def test_the_average_is_the_mean_of_the_iterates(penalty):
    X, y = thinned(60)
    options = {
        "penalty": penalty,
        "alpha": 0.1,
        "shuffle": False,
        "fit_intercept": False,
    }
    plain = SGDClassifier(**options)
    iterates = [plain.partial_fit(X[[i]], y[[i]], [0, 1]).coef_ for i in range(60)]
    for given_X in (X, sp.csr_matrix(X)):
        averaged = SGDClassifier(average=11, **options)
        averaged.partial_fit(given_X[:25], y[:25], [0, 1]).partial_fit(
            given_X[25:], y[25:]
        )
        assert_allclose(averaged.coef_, np.mean(iterates[10:], axis=0), atol=1e-12)
        assert averaged.dual_gap_ == np.inf


@pytest.mark.parametrize("loss", ["hinge", "log_loss"])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_sgd_nears_the_optimum_and_its_gap_is_a_bound(loss, penalty):
    X, y = thinned(100)
    w, b = cp.Variable(5), cp.Variable()
    margins = cp.multiply(2 * y - 1, X @ w + b)
    losses = cp.pos(1 - margins) if loss == "hinge" else cp.logistic(-margins)
    size = cp.sum_squares(w) / 2 if penalty == "l2" else cp.norm1(w)
    best = cp.Problem(cp.Minimize(cp.sum(losses) / 100 + 0.05 * size)).solve(
        solver="CLARABEL"
    )
    for n_passes in (1, 300):
        model = SGDClassifier(
            loss, penalty=penalty, alpha=0.05, average=True, tol=None, max_iter=n_passes
        ).fit(X, y)
        assert (
            model.objective_ - model.dual_gap_ - 1e-8 <= best <= model.objective_ + 1e-8
        )
    assert model.dual_gap_ < 0.05 * best


def test_a_stream_survives_saving_and_bad_batches(tmp_path):
    X, y = thinned(90, 3)
    model = SGDClassifier(average=True).partial_fit(X[:2], y[:2], classes=[0, 1, 2])
    ksparse.io.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="not in classes"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="overflowed"):
        model.partial_fit(X * 1e200, y)
    restored = ksparse.io.load(tmp_path / "model")
    assert_array_equal(restored.partial_fit(X, y).coef_, model.partial_fit(X, y).coef_)


@pytest.mark.parametrize(
    "options", [{"early_stopping": True}, {"learning_rate": "adaptive"}]
)
def test_the_stopping_rules_end_near_the_best_accuracy(options):
    X, y, _ = blobs(500)
    model = SGDClassifier(alpha=0.01, **options).fit(X, y)
    assert 5 < model.n_iter_ < 100
    assert model.score(X, y) > LinearSVC().fit(X, y).score(X, y) - 0.03


def test_each_small_batch_of_a_stream_gets_its_own_order(small, monkeypatch):
    orders, sgd_pass = set(), _hinge.sgd_pass

    def recording(X, order, *rest):
        orders.add(tuple(order))
        sgd_pass(X, order, *rest)

    monkeypatch.setattr(_hinge, "sgd_pass", recording)
    model = SGDClassifier()
    for _ in range(4):
        model.partial_fit(small.X, small.y > 0, classes=[False, True])
    assert len(orders) == 4
