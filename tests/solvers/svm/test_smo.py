"""Optimality of the SMO, through every precision, layout and cache regime."""

import threading
import time

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, dense, gaussian
from svm_oracle import assert_optimal, audit

from ksparse import SVC, SVR, ConvergenceWarning, NuSVC, NuSVR, OneClassSVM
from ksparse.solvers.svm import smo


def target_for(kind, y, t):
    return t if kind in (SVR, NuSVR) else y


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(4, 50),
    kind=st.sampled_from([SVC, SVR, OneClassSVM]),
    kernel=st.sampled_from(["rbf", "linear", "poly"]),
    strength=st.sampled_from([0.01, 0.3, 1.0]),
    on_grid=st.booleans(),
)
def test_kkt_holds_on_small_problems_with_ties(
    seed, n, kind, kernel, strength, on_grid
):
    X, y, t = blobs(n, 3, 2, seed)
    if on_grid:  # Repeated and contradictory rows.
        X, t = X.round(), t.round()
    weights = np.r_[np.random.default_rng(seed).choice([0, 0.5, 1, 3], n)]
    weights[np.unique(y, return_index=True)[1]] = 1
    K = {
        "rbf": gaussian(X, X, 0.5),
        "linear": X @ X.T,
        "poly": (0.5 * X @ X.T + 1) ** 2,
    }[kernel]
    size = {"nu": strength} if kind is OneClassSVM else {"C": 10 * strength}
    model = kind(kernel=kernel, gamma=0.5, degree=2, coef0=1, tol=1e-6, **size)
    model.fit(X, target_for(kind, y, t), sample_weight=weights)
    assert_optimal(model, K, target_for(kind, y, t), weights)


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tol": 1e-8},
        {"cache_size": 0.2},
        {"cache_size": 1e-6},
        {"shrinking": False},
        {"n_jobs": 3},
    ],
    ids=str,
)
@pytest.mark.parametrize("layout", ["short", "long", "sparse"])
def test_kkt_holds_beyond_one_block(kind, options, layout):
    d = 4 if layout == "short" else 150
    X, y, t = blobs(1500, 2, d, spread=1.5 / np.sqrt(d))
    X = sp.csr_array(X * (np.abs(X) > 1.5)) if layout == "sparse" else X
    model = kind(gamma=1 / d, **options).fit(X, target_for(kind, y, t))
    assert_optimal(model, gaussian(X, X, 1 / d), target_for(kind, y, t), rtol=1e-5)


def test_kkt_holds_after_nested_shrinking():
    X, _, t = blobs(4000, 2, 3)
    model, plain = (SVR(C=20, gamma=1, shrinking=s).fit(X, t) for s in (True, False))
    assert model.n_iter_ != plain.n_iter_
    assert_optimal(model, gaussian(X, X, 1), t, rtol=1e-5)


@pytest.mark.parametrize("kind", [SVC, SVR, NuSVR])
def test_pauses_to_report_progress_change_nothing(kind, monkeypatch):
    X, y, t = blobs(4000, 2, 3)
    plain = kind(C=20, gamma=1).fit(X, target_for(kind, y, t))
    monkeypatch.setattr(smo, "_SECONDS_BETWEEN_REPORTS", 0)
    paused = kind(C=20, gamma=1).fit(X, target_for(kind, y, t))
    assert_array_equal(paused.dual_coef_, plain.dual_coef_)


def test_float32_is_abandoned_when_its_errors_pass_the_tolerance(monkeypatch):
    monkeypatch.setattr(smo, "_SINGLE_TOL", 0)
    monkeypatch.setattr(smo, "_SINGLE_ERROR", 0)
    X, y, _ = blobs(700, 2, 3)
    model = SVC(C=100, gamma=0.3, tol=1e-7).fit(X, y)
    assert_optimal(model, gaussian(X, X, 0.3), y)


@pytest.mark.parametrize("kind", [NuSVC, NuSVR])
@pytest.mark.parametrize("nu", [0.6, 0.85])
def test_nu_objectives_equal_cvxpy(kind, nu):
    X, y, t = blobs(50, 2, 3)
    weights = 1 + np.arange(50) % 3
    w, b, size = cp.Variable(3), cp.Variable(), cp.Variable()
    if kind is NuSVC:
        loss = (
            weights @ cp.pos(size - cp.multiply(2 * y - 1, X @ w + b))
            - nu * weights.sum() * size
        )
    else:
        loss = (
            weights @ cp.pos(cp.abs(t - X @ w - b) - size) + nu * weights.sum() * size
        )
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss)).solve(cp.CLARABEL)
    model = kind(nu=nu, kernel="linear", tol=1e-9).fit(
        X, target_for(kind, y, t), weights
    )
    assert_allclose(model.objective_, optimum, rtol=1e-6)
    assert_allclose(
        model.coef_[0], w.value / (size.value if kind is NuSVC else 1), atol=1e-4
    )


@pytest.mark.parametrize("kind", [NuSVC, NuSVR])
def test_nu_solutions_beyond_one_block_solve_their_c_problem(kind):
    X, y, t = blobs(1500, 2, 4, spread=0.6)
    model = kind(nu=0.6, gamma=0.3, tol=1e-7).fit(X, target_for(kind, y, t))
    beta = dense(model.dual_coef_)[0]
    C = np.abs(beta).max()
    assert_allclose(np.abs(beta).sum() / C, 0.6 * len(X))
    if kind is NuSVC:
        twin = SVC(C=C)
    else:
        free = model.support_[np.abs(beta) < 0.99 * C]
        twin = SVR(C=C, epsilon=np.abs(t - model.predict(X))[free].mean())
    vars(twin).update({k: v for k, v in vars(model).items() if "_" in (k[0], k[-1])})
    assert audit(twin, gaussian(X, X, 0.3), target_for(kind, y, t))[0] < 1e-5


@pytest.mark.parametrize(
    ("limit", "cause"), [({"max_iter": 40}, "max_iter"), ({"max_time": 0}, "max_time")]
)
def test_stopping_short_warns_and_the_gap_still_bounds(limit, cause):
    X, y, _ = blobs(800)
    optimum = SVC(gamma=0.2, tol=1e-8).fit(X, y).objective_
    with pytest.warns(ConvergenceWarning, match=cause):
        model = SVC(gamma=0.2, **limit).fit(X, y)
    assert model.fit_status_ == 1
    assert model.objective_ - model.dual_gap_ < optimum < model.objective_
    assert_allclose(
        audit(model, gaussian(X, X, 0.2), y)[1], model.objective_, rtol=1e-6
    )


def test_a_tolerance_below_rounding_ends_with_a_warning(small):
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = SVC(gamma=0.25, tol=1e-300).fit(small.X, small.y)
    assert audit(model, gaussian(small.X, small.X, 0.25), small.y)[0] < 1e-12


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_a_warm_start_saves_steps_and_keeps_the_optimum(kind):
    X, y, t = blobs(600, 3)
    y = target_for(kind, y, t)
    model = kind(gamma=0.2, tol=1e-6, warm_start=True).fit(X, y)
    cold_steps = np.sum(model.n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) < cold_steps / 20
    for rows in (slice(100, 400), slice(None)):  # Other rows are only a worse guess.
        model.set_params(**{"nu" if hasattr(model, "nu") else "C": 0.6}).fit(
            X[rows], y[rows]
        )
        cold = kind(**model.get_params() | {"warm_start": False}).fit(X[rows], y[rows])
        assert_allclose(model.objective_, cold.objective_, rtol=1e-6)


def test_an_indefinite_kernel_has_no_gap(small):
    X, y = small.X, small.y
    assert SVC(kernel="sigmoid", gamma=2).fit(X, y).dual_gap_ == np.inf
    assert SVC(kernel="precomputed").fit(np.tanh(2 * X @ X.T), y).dual_gap_ == np.inf
    assert SVC(kernel="precomputed").fit(X @ X.T, y).dual_gap_ < 0.1


@pytest.mark.parametrize(
    ("options", "offset"),
    [
        ({"kernel": "linear", "C": 30}, 0),
        ({"C": 100, "gamma": 1e-4}, 0),
        ({"kernel": "poly", "degree": 2, "gamma": 1, "C": 1e-5}, 30),
    ],
    ids=str,
)
def test_the_gap_brackets_the_optimum_despite_float32(options, offset):
    X, y, _ = blobs(1500, 2, 4, spread=0.5)
    rough, exact = (SVC(tol=tol, **options).fit(X + offset, y) for tol in (1e-3, 1e-7))
    rounding = 1e-14 * exact.objective_  # Of the sum itself.
    assert rough.objective_ >= exact.objective_ - exact.dual_gap_ - rounding
    assert rough.objective_ - rough.dual_gap_ <= exact.objective_ + rounding


@pytest.mark.parametrize("d", [3, 49, 2100])
@pytest.mark.parametrize("tol", [1e-3, 1e-7], ids=["float32", "float64"])
def test_packed_points_give_one_answer_on_any_number_of_threads(d, tol):
    X, y, _ = blobs(600 if d > 100 else 4001, 2, d, spread=1.5 / np.sqrt(d))
    alone, *shared = (SVC(gamma=1 / d, tol=tol, n_jobs=n).fit(X, y) for n in (1, 2, 7))
    assert_optimal(shared[0], gaussian(X, X, 1 / d), y, rtol=1e-5)
    for model in shared:
        assert model.objective_ == pytest.approx(alone.objective_, rel=tol)


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_in_any_thread_of_a_solve_ends_it(in_caller):
    X, y, _ = blobs(2000, 2, 4, spread=0.5)
    caller, threads = threading.get_ident(), set()

    def kernel(A, B):
        threads.add(threading.get_ident())
        time.sleep(1e-3)  # Leaves the other thread a part, even on one core.
        if len(threads) > 1 and (threading.get_ident() == caller) == in_caller:
            raise KeyError("from the kernel")
        return A @ B.T

    before = threading.active_count()
    with pytest.raises(KeyError, match="from the kernel"):
        SVC(kernel=kernel, n_jobs=2).fit(X, y)
    assert threading.active_count() == before
