import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import gaussian

from ksparse.kernels import Gaussian, Linear, Polynomial, Sigmoid
from ksparse.kernels.gram import Gram

FORMULAS = [
    (Linear(), lambda A, B: A @ B.T),
    (Gaussian(0.02), lambda A, B: gaussian(A, B, 0.02)),
    (Polynomial(5, 0.05, 1), lambda A, B: (0.05 * A @ B.T + 1) ** 5),
    (Polynomial(0, 1, 0), lambda A, B: np.ones((len(A), len(B)))),
    (Sigmoid(0.05, -0.1), lambda A, B: np.tanh(0.05 * A @ B.T - 0.1)),
]
LAYOUTS = [
    np.asarray,
    np.asfortranarray,
    lambda X: X.astype("f4"),
    sp.csr_array,
    sp.csc_matrix,
]


@given(
    case=st.sampled_from(FORMULAS),
    m=st.sampled_from([1, 7, 65, 530]),
    n=st.sampled_from([1, 31, 64, 515]),
    d=st.sampled_from([1, 9, 48, 49, 600]),
    density=st.sampled_from([0, 0.1, 1]),
    layouts=st.tuples(st.sampled_from(LAYOUTS), st.sampled_from(LAYOUTS)),
)
def test_gram_matrices_equal_their_formulas(case, m, n, d, density, layouts):
    kernel, formula = case
    rng = np.random.default_rng([m, n, d])
    A, B = (
        rng.integers(-8, 9, (k, d)) / 8 * (rng.random((k, d)) < density) for k in (m, n)
    )
    given_A, given_B = layouts[0](A), layouts[1](B)
    assert_allclose(kernel(given_A, given_B), formula(A, B), rtol=1e-12, atol=1e-14)
    K = kernel(given_A)
    assert_allclose(K, formula(A, A), rtol=1e-12, atol=1e-14)
    assert_array_equal(K, K.T)
    assert_allclose(kernel.diag(given_A), K.diagonal(), rtol=1e-12, atol=1e-14)


def test_exp_and_tanh_are_accurate_over_their_whole_range():
    x = np.sqrt(np.linspace(0, 690, 5001))[:, None]
    assert_allclose(Gaussian(1)([[0]], x)[0], np.exp(-(x[:, 0] ** 2)), rtol=3e-13)
    z = np.geomspace(1e-300, 1e3, 3000)[:, None] * [[-1]]
    assert_allclose(Sigmoid(1)([[1]], z)[0], np.tanh(z[:, 0]), rtol=1e-13)


@pytest.mark.parametrize("offset", [30, 1e4, 1e8, 1e200])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("d", [6, 80])
def test_gaussian_is_accurate_for_clusters_far_from_the_origin(offset, layout, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, d)) * (rng.random((90, d)) < 0.3)
    X[:, 0] += offset * np.repeat([-1, 0, 1], 30)
    expected, rows = gaussian(X, X, 1 / d), np.arange(90)
    assert_allclose(Gaussian(1 / d)(layout(X)), expected, atol=1e-11)
    gram = Gram(Gaussian(1 / d), Gaussian()._check(layout(X), "X"))
    assert_allclose(
        gram.combine(rows, np.ones(90), rows, single=True), expected.sum(0), rtol=2e-5
    )


def test_hashed_features_need_no_array_as_wide_as_the_matrix():
    X = sp.csr_array(
        ([1.0, 2, 3], [5, 4_999_999_999, 5], [0, 2, 3]), shape=(2, 5_000_000_000)
    )
    assert_allclose(Linear()(X), [[5, 3], [3, 9]])
    assert_allclose(Linear().diag(X), [5, 9])
    assert_allclose(Linear().on([1, 5])(X), [[1, 3], [3, 9]])
    assert_allclose(Gaussian(0.1)(X[[0]], X[[1]]), [[np.exp(-0.8)]])


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_gamma_scale_counts_a_weight_as_repeated_rows(small, layout):
    X, weights = np.maximum(small.X, 0), np.arange(60) % 4
    kernel = Gaussian()
    fitted = kernel.fit(layout(X), sample_weight=weights)
    assert_allclose(fitted.gamma, 1 / (4 * X.repeat(weights, 0).var()))
    assert kernel.gamma == "scale"
    assert Gaussian().fit(layout(np.full((7, 3), 0.1))).gamma == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Gaussian(-1)([[1]]), "gamma must be"),
        (lambda: Gaussian("wide")([[1]]), "gamma must be one of"),
        (lambda: Polynomial(2.5)([[1]]), "degree must be an integer"),
        (lambda: Polynomial(9, 1)([[1e99]]), "overflows"),
        (lambda: Gaussian()([[1e200], [-1e200]]), "too large or small"),
        (lambda: Linear()([[1]], [[np.nan]]), "B contains NaN"),
        (lambda: Linear()([[1]], [[1, 2]]), "A has 1 features but B has 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
