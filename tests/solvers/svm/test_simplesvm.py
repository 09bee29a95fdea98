import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from support import blobs, gaussian
from svm_oracle import audit, awkward_problem

import ksparse
from ksparse import SVC, SVR, NuSVC, NuSVR, OneClassSVM


@given(
    st.integers(0, 10**6),
    st.sampled_from([SVC, SVR, OneClassSVM]),
    st.sampled_from([0.01, 1, 1000]),
)
def test_it_is_exact_on_ties_duplicates_and_low_rank(seed, kind, C):
    X, y, weights, kernel = awkward_problem(seed)
    options = {"nu": 0.3} if kind is OneClassSVM else {"C": C}
    model = kind(kernel=kernel, solver="simplesvm", **options).fit(X, y, weights)
    violation, primal, dual = audit(model, kernel(X), y, weights)
    assert violation <= 1e-11 * max(1, C) * max(1, kernel(X).max())
    assert primal - dual <= 1e-8 * max(1, abs(primal))
    assert model.objective_ == pytest.approx(primal, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_it_equals_tight_smo_over_several_blocks(kind, kernel):
    X, y, t = blobs(900, 2, spread=0.8)
    X, y = X + 2, t if kind in (SVR, NuSVR) else y
    exact, tight = (
        kind(kernel=kernel, solver=s, tol=1e-8).fit(X, y) for s in ("simplesvm", "smo")
    )
    scores = [getattr(m, "decision_function", m.predict)(X) for m in (exact, tight)]
    assert_allclose(*scores, atol=1e-5)
    assert exact.dual_gap_ <= 1e-11 * abs(exact.objective_)


def test_a_margin_larger_than_the_block_still_converges():
    X, y, _ = blobs(1300, 2, 8)
    model = SVC(C=10, gamma=2, solver="simplesvm", cache_size=1).fit(X, y)
    assert len(model.support_) > 1100
    assert audit(model, gaussian(X, X, 2), y)[0] < 1e-9


@pytest.mark.parametrize("solver", ["auto", "simplesvm"])
def test_unscaled_data_is_solved(small, solver):
    X = small.X * 1e4
    model = SVC(kernel="linear", solver=solver).fit(X, small.y)
    assert audit(model, X @ X.T, small.y)[1] == pytest.approx(17.93, abs=0.01)


@pytest.mark.parametrize(("kernel", "C"), [("linear", 1e5), ("rbf", 1e6)])
def test_auto_hands_over_when_smo_stalls(kernel, C):
    X, y, _ = blobs(1500, 2, 3, spread=0.5)
    model = SVC(kernel=kernel, C=C, gamma=0.1).fit(X, y)
    assert audit(model, model.kernel_(X), y)[0] < 1e-5
    with pytest.warns(ksparse.ConvergenceWarning):
        model.set_params(solver="smo", max_iter=3 * int(model.n_iter_[0])).fit(X, y)


def test_a_hard_margin_is_found_or_refused(small):
    separable = small.X[:, 0] > 0
    model = SVC(kernel="linear", C=np.inf, solver="simplesvm").fit(small.X, separable)
    assert (
        model.decision_function(small.X) * (2 * separable - 1)
    ).min() == pytest.approx(1)
    with pytest.raises(ValueError, match="no hard margin"):
        SVC(kernel="linear", C=np.inf).fit(small.X, small.y)


def test_an_indefinite_kernel_ends_at_a_stationary_point(small):
    model = SVC(kernel="sigmoid", gamma=2, solver="simplesvm").fit(small.X, small.y)
    assert audit(model, np.tanh(2 * small.X @ small.X.T), small.y)[0] < 1e-10
    assert model.dual_gap_ == np.inf


@pytest.mark.parametrize("limit", [{"max_iter": 5}, {"max_time": 0}])
def test_stopping_short_warns_and_keeps_a_true_gap(small, limit):
    with pytest.warns(ksparse.ConvergenceWarning, match=next(iter(limit))):
        short = SVC(solver="simplesvm", **limit).fit(small.X, small.y)
    assert (
        short.objective_ - short.dual_gap_
        <= SVC().fit(small.X, small.y).objective_
        < short.objective_
    )
