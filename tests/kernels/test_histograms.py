import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import chi2_kernel

from ksparse.kernels import ANOVA, ChiSquare, Intersection


def intersection(A, B):
    return np.array([np.minimum(a, B).sum(axis=1) for a in A])


def histograms(n, d, seed=0):
    """Bins of every density, and an empty row."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, d)) * (rng.random((n, d)) < rng.random(d) ** 8)
    X[n // 2] = 0
    return X


@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, sp.csr_array, sp.csc_matrix]
)
@pytest.mark.parametrize("shape", [(3, 1), (70, 300), (530, 9), (40, 9000)], ids=str)
def test_values_equal_the_definitions(layout, shape):
    A, B = histograms(*shape), histograms(shape[0] - 1, shape[1], 1)
    gamma = 3 / shape[1]
    for other in (None, B, B[:1]):
        dense = A if other is None else other
        assert_allclose(Intersection()(layout(A), other), intersection(A, dense))
        assert_allclose(
            ChiSquare(gamma)(layout(A), other), chi2_kernel(A, dense, gamma)
        )
    assert_allclose(Intersection().diag(layout(A)), A.sum(axis=1))


@given(
    arrays(np.float32, (6, 4), elements=st.sampled_from([0, -0.0, 2**-70, 1, 3, 2**70]))
)
def test_any_scales_are_exact(X):
    A = X.astype(float)
    assert_allclose(Intersection()(X), intersection(A, A))
    stored_zeros = sp.csr_matrix(
        (A.ravel(), np.tile(np.arange(4), 6), 4 * np.arange(7))
    )
    for data in (X, stored_zeros):
        assert_allclose(ChiSquare(0.3)(data), chi2_kernel(A, gamma=0.3), rtol=1e-9)


def test_chi_square_does_not_cancel_or_overflow():
    X = 1e12 + 1e6 * histograms(9, 20)
    assert_allclose(ChiSquare()(X), chi2_kernel(X), rtol=1e-9)
    X = histograms(9, 20)
    for scale in (1e-200, 1e200):
        assert_allclose(ChiSquare(1 / scale)(scale * X), chi2_kernel(X))


def test_hashed_bins_need_no_memory():
    X = sp.csr_matrix(([1.0, 2, 3], [5, 2**40, 2**40], [0, 2, 3]), (2, 2**41))
    assert_array_equal(Intersection()(X), [[3, 2], [2, 3]])
    assert_allclose(ChiSquare(1)(X)[0, 1], np.exp(-1.2))
    assert_allclose(ANOVA(1).normalized()(X)[0, 1], (0.5 + 0.5 / np.e) ** 2)


def test_scale_is_the_inverse_distance_to_the_weighted_mean():
    X, weights = histograms(20, 9), np.arange(20) % 3
    repeated = X.repeat(weights, axis=0)
    distance = -np.log(chi2_kernel(repeated, repeated.mean(axis=0)[None])).mean()
    assert_allclose(ChiSquare("scale").fit(X, weights).gamma, 1 / distance)
    assert ChiSquare("scale").fit(np.ones((3, 2))).gamma == 1


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_anova_sums_gaussians_over_all_subsets_of_features(layout):
    X = histograms(40, 5) - histograms(40, 5, 1)
    squares = (X[:7, None] - X) ** 2
    subsets = np.arange(32)[:, None] >> np.arange(5) & 1
    K = np.exp(-0.7 * squares @ subsets.T).sum(axis=2)
    assert_allclose(ANOVA(0.7)(layout(X[:7]), layout(X)), K)
    assert_allclose(ANOVA(0.7).normalized()(layout(X[:7]), X), K / 32)
    assert_array_equal(ANOVA().diag(layout(X)), 32)


def test_wide_anova_works_once_normalised():
    X = histograms(4, 3000)
    K = np.prod(0.5 + 0.5 * np.exp(-0.01 * (X[:, None] - X) ** 2), axis=2)
    assert_allclose(ANOVA(0.01).normalized()(X), K)
    with pytest.raises(ValueError, match="normalized"):
        ANOVA()(X)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", [Intersection(), ChiSquare()], ids=repr)
def test_bad_histograms_are_named(kernel, layout):
    with pytest.raises(ValueError, match=r"B\[2\] must be a histogram, but holds -1"):
        kernel([[1, 2]], layout([[1, 2], [0, 0], [0, -1]]))
    with pytest.raises(ValueError, match=r"A\[1\] contains NaN"):
        kernel(layout([[1, 2], [1, np.nan]]))
    with pytest.raises(ValueError, match="2 features but B has 1"):
        kernel([[1, 2]], layout([[1]]))
    with pytest.raises(ValueError, match="histogram 0 is too large"):
        kernel.normalized()(layout([[1e308, 1e308]]))


def test_repeated_entries_that_sum_to_infinity_are_refused():
    X = sp.csr_matrix(([1e308, 1e308], [0, 0], [0, 2]), (1, 2))
    with pytest.raises(ValueError, match="A contains infinity"):
        Intersection()(X)
