import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from support import blobs, gaussian
from svm_oracle import assert_optimal

from ksparse import SVC
from ksparse.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from ksparse.kernels.gram import Gram


class SharedLetters(Kernel):
    def __call__(self, A, B=None):
        return [[len(set(a) & set(b)) for b in (A if B is None else B)] for a in A]


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_algebra_equals_the_algebra_of_matrices(layout):
    X, y, _ = blobs(600)
    kernel = np.float64(2) * Gaussian(0.3).on([0, 2]) * Linear().on(slice(1, 4)) + sum(
        [Polynomial(2, 1, 1).normalized(), Linear().on(-1) / 4]
    )
    P = (X @ X.T + 1) ** 2
    K = 2 * gaussian(X[:, [0, 2]], X[:, [0, 2]], 0.3) * (X[:, 1:4] @ X[:, 1:4].T)
    K += (
        P / np.sqrt(np.outer(P.diagonal(), P.diagonal()))
        + np.outer(X[:, -1], X[:, -1]) / 4
    )
    assert_allclose(kernel(layout(X[:50]), layout(X)), K[:50], atol=1e-12)
    assert_allclose(kernel.diag(layout(X)), K.diagonal())
    assert_optimal(SVC(kernel=kernel).fit(layout(X), y), K, y, rtol=1e-5)


def test_parts_are_fitted_on_their_own_columns_of_the_training_data(small):
    model = SVC(kernel=Gaussian().on([0]) + Linear()).fit(small.X, small.y)
    assert_allclose(model.kernel_.left.kernel.gamma, 1 / small.X[:, 0].var())
    assert_allclose(
        model.decision_function(small.X[:1]), model.decision_function(small.X)[:1]
    )


def test_a_gram_takes_indices_of_any_stride_and_width(small):
    gram, K = Gram(Linear(), small.X), small.X @ small.X.T
    rows, cols = np.arange(60)[::-3], np.arange(60, dtype=np.int32)[::2]
    assert_allclose(gram.block(rows, cols), K[::-3, ::2])
    assert_allclose(gram.combine(rows, np.ones(20), cols), K[::-3, ::2].sum(axis=0))


def test_a_zero_vector_normalises_to_zero():
    assert_allclose(Linear().normalized()([[0, 0], [3, 4]]), [[0, 0], [0, 1]])


def test_a_subclass_reads_any_objects_and_joins_the_algebra():
    words, y = ["abc", "abd", "acd", "xyz", "xyw", "wza"], np.repeat([0, 1], 3)
    K = np.array(SharedLetters()(words), float)
    assert_allclose((2 * SharedLetters().normalized())(words), 2 * K / 3)
    assert_allclose(SharedLetters().diag(words), 3)
    model = SVC(kernel=SharedLetters(), tol=1e-8).fit(words, y)
    assert_optimal(model, K, y)
    assert model.predict(["bcd", "zy"]).tolist() == [0, 1]


def test_a_subclass_of_a_compiled_kernel_is_obeyed(small):
    class Doubled(Linear):
        def __call__(self, A, B=None):
            return 2 * super().__call__(A, B)

    assert_optimal(
        SVC(kernel=Doubled()).fit(small.X, small.y), 2 * small.X @ small.X.T, small.y
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: -1 * Linear(), "factor must be"),
        (lambda: Linear().on([5])([[1, 2]]), "among X's 2 columns"),
        (lambda: Linear().on([])([[1, 2]]), "columns must select"),
        (lambda: Sigmoid(1, -5).normalized()([[1]]), "negative for sample 0"),
        (
            lambda: SVC(kernel=lambda A, B: 1.0).fit([[0], [1]], [0, 1]),
            "kernel returned shape",
        ),
        (
            lambda: SVC(kernel=Gaussian).fit([[0], [1]], [0, 1]),
            "kernel must be a kernel object",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_error_in_a_callable_reaches_the_caller_from_any_thread():
    def fails_on_large_blocks(A, B):
        if len(B) > 100:
            raise KeyError("mine")
        return A @ B.T

    with pytest.raises(KeyError, match="mine"):
        SVC(kernel=fails_on_large_blocks, n_jobs=2).fit(*blobs(900, 3)[:2])


def test_a_kernel_of_unknown_definiteness_may_have_many_support_vectors():
    X, y, _ = blobs(600, spread=0)
    K = gaussian(X, X, 1)
    model = SVC(kernel="precomputed").fit(K, y)
    assert len(model.support_) > 512
    assert_optimal(model, K, y, rtol=1e-5)
