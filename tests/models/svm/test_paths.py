import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs
from svm_oracle import awkward_problem, hinge_machine

import ksparse
from ksparse import SVC, asymmetry_path, io, metrics, svm_path


def assert_exact(path, K, y, bound_at, every=1, slack=1e-7):
    """At knots, and where their solutions are interpolated: before any solver's polish."""
    knots, sign = path.knots, 2 * y - 1
    for k in range(0, len(knots), every):
        low, high = knots[k - 1] if k else 0, knots[k]
        ends = path._solution(low) if low else np.zeros(len(y)), path._solution(high)
        for share in (0.4, 1):
            beta = (1 - share) * ends[0] + share * ends[1]
            bound = bound_at((1 - share) * low + share * high)
            # The path puts a repeated row's whole coefficient on one of its copies.
            same = (K.diagonal()[:, None] + K.diagonal() - 2 * K < 1e-13) & (
                y[:, None] == y
            )
            beta = bound * (same @ beta) / (same @ bound)
            assert hinge_machine(K, sign, bound, beta, 0)[0] <= slack


@given(st.integers(0, 10**6))
def test_kkt_conditions_hold_at_and_between_knots_in_c(seed):
    X, y, weights, kernel = awkward_problem(seed)
    path = svm_path(X, y, kernel, C_max=50, sample_weight=weights)
    assert path.knots[-1] == 50
    assert_exact(path, kernel(X), y, lambda C: C * weights, 1 + len(path.knots) // 12)


@given(st.integers(0, 10**6), st.sampled_from([0.1, 2, 40]))
def test_kkt_conditions_hold_as_the_costs_move(seed, total):
    X, y, weights, kernel = awkward_problem(seed)
    path = asymmetry_path(X, y, kernel, C_sum=total, sample_weight=weights)
    assert_exact(
        path,
        kernel(X),
        y,
        lambda s: total * weights * np.where(y, s, 1 - s),
        1 + len(path.knots) // 12,
    )
    direct = SVC(
        C=total, kernel=kernel, class_weight={0: 0.7, 1: 0.3}, solver="simplesvm"
    ).fit(X, y, weights)
    assert path.at(0.3).objective_ == pytest.approx(direct.objective_, rel=1e-8)


@pytest.mark.parametrize(
    ("kernel", "gamma"), [("rbf", 0.5), ("rbf", 0.02), ("linear", 1)]
)
def test_a_long_path_does_not_drift_and_is_stored_compactly(kernel, gamma):
    X, y, _ = blobs(1000, 3, 4, spread=0.7)
    y = 1 * (y == 0)
    path = svm_path(X, y, kernel, gamma, 1000, cache_size=1 if gamma == 0.5 else "auto")
    assert len(path.knots) > 200
    assert_exact(
        path, path.at(1).kernel_(X), y, lambda C: np.full(1000, C), len(path.knots) // 8
    )
    assert len(pickle.dumps(path)) < 8 * len(path.knots) * 1000 / 10


@pytest.mark.parametrize("C", [1e-4, 0.07, 1, 100])
def test_doubled_rows_are_a_doubled_cost(small, C):
    X, y = small.X, small.y
    model = svm_path(np.r_[X, X], np.r_[y, y], gamma=0.25).at(C)
    direct = SVC(C=2 * C, gamma=0.25, tol=1e-10).fit(X, y)
    assert_allclose(model.decision_function(X), direct.decision_function(X), atol=1e-7)
    assert model.n_iter_[0] <= 1


@pytest.mark.parametrize("make", [svm_path, asymmetry_path])
@pytest.mark.parametrize("form", ["rbf", "far", "sparse", "precomputed"])
def test_scores_and_errors_at_every_knot_are_those_of_its_model(make, form):
    X, y, _ = blobs(340, 2, 3, spread=0.6)
    y, weights = np.array(["no", "yes"])[y], np.arange(100) % 3
    data = {
        "rbf": X,
        "far": X + 1e6,
        "sparse": sp.csr_array(X * (X > 0.3)),
        "precomputed": X @ X[:240].T,
    }[form]
    kernel = {"far": "linear", "sparse": "poly"}.get(form, form)
    path, held = make(data[:240], y[:240], kernel, class_weight="balanced"), data[240:]
    scores = path.decision_function(held)
    errors = path.validation_error(held, y[240:], weights)
    assert_allclose(
        errors, ((scores > 0) != (y[240:] == "yes")) @ weights / weights.sum()
    )
    for k in np.linspace(0, len(path.knots) - 1, 12).astype(int):
        assert_allclose(
            scores[k], path.at(path.knots[k]).decision_function(held), atol=1e-6
        )


def test_both_roc_curves(small):
    X, y = small.X, small.y
    path = asymmetry_path(X[:40], y[:40], "linear")
    fpr, tpr, shares = path.roc_curve(X[40:], y[40:])
    for k in range(1, len(shares) - 1, 5):
        called = path.at(shares[k]).predict(X[40:])
        assert (fpr[k], tpr[k]) == pytest.approx(
            [called[y[40:] == c].mean() for c in (0, 1)]
        )
    assert (fpr[0], tpr[0], fpr[-1], tpr[-1]) == (0, 0, 1, 1)
    plain = metrics.roc_curve(
        y, SVC(kernel="linear", tol=1e-9).fit(X[:40], y[:40]).decision_function(X)
    )
    assert_allclose(path.intercept_roc_curve(X, y), plain, atol=1e-6)


@pytest.mark.parametrize("make", [svm_path, asymmetry_path])
def test_a_path_is_stored_whole_and_owns_its_data(small, make, tmp_path):
    X = small.X.copy()
    path = make(pd.DataFrame(X, columns=list("abcd"), copy=False), small.y)
    frame = pd.DataFrame(small.X, columns=list("abcd"))
    expected = path.at(0.4).decision_function(frame)
    X[:] = 0
    io.save(path, tmp_path / "path")
    for twin in (io.load(tmp_path / "path"), pickle.loads(pickle.dumps(path))):
        assert_array_equal(twin.at(0.4).decision_function(frame), expected)
        assert twin.at(0.4).feature_names_in_.tolist() == list("abcd")


def test_max_time_ends_the_path_early_with_a_warning():
    X, y, _ = blobs(600)
    with pytest.warns(ksparse.ConvergenceWarning, match="max_time"):
        path = svm_path(X, y, max_time=0)
    assert path.at(path.knots[-1]).C < 100


def test_bad_requests_are_named(small):
    X, y = small.X, small.y
    for call, message in [
        (lambda: svm_path(X, np.arange(60) % 3), "two classes"),
        (lambda: svm_path(X, y, "sigmoid"), "indefinite"),
        (lambda: svm_path(X, y, C_max=np.inf), "C_max"),
        (lambda: svm_path(X, y, C=3), "takes no C"),
        (lambda: svm_path(X, y).at(101), "ends before 101"),
        (lambda: svm_path(X, y).validation_error(X, y + 1), "label 2"),
        (lambda: asymmetry_path(X, y).at(0), "share"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("make", [svm_path, asymmetry_path])
def test_scores_are_exact_on_features_of_mixed_scales(make):
    X, y, _ = blobs(200, 2, 6, spread=0.4)
    path = make(X := X * np.geomspace(0.1, 1000, 6), y, "linear")
    scores = path.decision_function(X)
    for k in np.linspace(0, len(path.knots) - 1, 12).astype(int):
        direct = path.at(path.knots[k]).decision_function(X)
        assert np.ptp(scores[k] - direct) < 1e-3
    with pytest.warns(ksparse.ConvergenceWarning, match="rounding error in the path"):
        make(X * 1000, y, "linear")
