import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern as Reference
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import laplacian_kernel

import ksparse
from ksparse.kernels import Laplacian, Matern
from ksparse.kernels.gram import Gram

PAIRS = [(Matern(nu, 0.3), Reference(1 / 0.3, nu=nu)) for nu in (0.5, 1.5, 2.5)]
PAIRS += [(Laplacian(0.3), lambda A, B: laplacian_kernel(A, B, 0.3))]


@given(
    st.sampled_from(PAIRS),
    st.integers(1, 70),
    st.integers(1, 70),
    st.integers(0, 99),
    st.booleans(),
)
def test_values_equal_scikit_learns_within_the_stated_rounding(
    pair, n, d, seed, sparse
):
    (kernel, reference), rng = pair, np.random.default_rng(seed)
    A = rng.normal(size=(n, d)) * (rng.random((n, d)) < (0.1 if sparse else 1))
    # At the kink, inner products would cancel.
    A = np.r_[A, A[:1] + 1e-9 * (A[:1] != 0)]
    given_as, expected = sp.csr_matrix(A) if sparse else A, reference(A, A)
    assert_allclose(kernel(given_as), expected, atol=1e-13)
    assert_allclose(kernel(given_as[:1], given_as), expected[:1], atol=1e-13)
    gram = Gram(kernel, kernel._check(given_as, "A"))
    rough = gram.combine(np.r_[0], np.ones(1), np.arange(n + 1), single=True)
    units = gram.rounding(True)
    assert (np.abs(rough - expected[0]) <= (units + units[0]) * 2.0**-24).all()


@pytest.mark.parametrize("kind", [Matern, Laplacian])
def test_the_default_scale_follows_the_data(kind):
    X = np.random.default_rng(0).normal(size=(30, 4))
    assert_allclose(kind()(1e6 + 1e3 * X), kind()(X), atol=1e-11)
    assert 0.15 < np.median(kind()(X)) < 0.6


def test_bad_arguments_and_far_rows():
    with pytest.raises(ValueError, match="nu must be one of"):
        Matern(2)([[0.0]])
    with pytest.raises(ValueError, match="overflows"):
        Matern(gamma=1e10)([[0], [1e300], [0]])
    assert_allclose(Matern(2.5, 1.0)([[0], [1e200]]), np.eye(2))


def test_models_take_them(small):
    X, t = small.X, small.t
    ours, theirs = (
        kind(kernel="laplacian").fit(X, t)
        for kind in (ksparse.KernelRidge, KernelRidge)
    )
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-9)
    X = np.random.default_rng(0).normal(size=(700, 3))
    y, kernel = X[:, 0] * X[:, 1] > 0, Matern(0.5, 1.0)
    stored = ksparse.SVC(kernel="precomputed", tol=1e-8).fit(kernel(X), y)
    model = ksparse.SVC(kernel=kernel).fit(X, y)
    assert (
        model.objective_ - model.dual_gap_
        <= stored.objective_
        <= model.objective_ + 1e-6
    )
