"""Small inputs on which other tools crash, hang or are silently wrong, with their answers.

Each is tested as a kind of input beside its solver. Ctrl-C, fork and leaks are in
`_core/test_threads.py`, and `.ci/run` installs into a clean environment.
"""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import ksparse
from ksparse import SVC, LassoLars, NuSVC, io, lars_path
from ksparse.kernels import Graph, Walk


@pytest.fixture
def data(small):
    return small.X, small.t, small.y


def assert_same(first, second, X, atol=0.01):
    assert_allclose(first.decision_function(X), second.decision_function(X), atol=atol)


def test_contradictory_rows_have_no_margin(data):
    X, _, y = data
    with pytest.raises(ValueError, match="no margin"):
        NuSVC().fit(np.r_[X, X], np.r_[y, 1 - y])


def test_weights(data):
    X, t, y = data
    K, weights = X @ X.T, 1 + 3 * (abs(X[:, 0]) > 1)
    part = SVC(kernel="precomputed").fit(K, y, 1.0 * (np.arange(60) >= 10))
    assert part.support_.min() >= 10
    assert_allclose(
        part.decision_function(K),
        SVC(kernel="linear").fit(X[10:], y[10:]).decision_function(X),
        atol=0.01,
    )
    assert_same(
        SVC().fit(X, y, weights), SVC().fit(X.repeat(weights, 0), y.repeat(weights)), X
    )
    assert_same(
        NuSVC(nu=0.3, gamma=0.25, class_weight={0: 1, 1: 3}).fit(X, y),
        NuSVC(nu=0.3, gamma=0.25).fit(X, y, 1 + 2 * y),
        X,
    )
    free = ksparse.Lasso(5, penalty_weights=[1, 1, 0, 0], fit_intercept=False).fit(X, t)
    assert_allclose(free.coef_, [0, 0, 0.3965, -0.5545], atol=1e-4)


def test_probabilities_from_twelve_rows_and_a_tiny_nu(data):
    X, _, y = data
    model = SVC(probability=True, random_state=0).fit(X[:12], y[:12])
    assert np.array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
    # Rows on the margin share one decision value, up to rounding.
    order = np.unique(model.decision_function(X).round(12), return_index=True)[1]
    assert np.all(np.diff(model.predict_proba(X)[order, 1]) > 0)
    novelty = ksparse.OneClassSVM(nu=1e-6, gamma=0.25).fit(X)
    assert len(novelty.support_) == 22
    assert np.all(np.delete(novelty.predict(X), novelty.support_) == 1)


@pytest.mark.filterwarnings("ignore::ksparse.ConvergenceWarning")
def test_huge_and_tiny_scales(data):
    X, t, y = data
    Z = np.c_[range(4), [5e4] * 4]
    assert_allclose(
        SVC(kernel="poly", degree=2, gamma=1).fit(Z, [0, 0, 1, 1]).decision_function(Z),
        [-3, -1, 1, 3],
        atol=0.01,
    )
    assert_allclose(
        *(SVC(gamma=0.25).fit(A, y).decision_function(A) for A in (X + 1e8, X)),
        atol=0.01,
    )
    assert_allclose(lars_path(X, t * 1e-9)[2], lars_path(X, t)[2] * 1e-9)
    signal = np.array([[3, 0, 2, 0]]) * 1e-9
    assert_allclose(
        ksparse.sparse_encode(signal, np.eye(4), algorithm="omp", n_nonzero_coefs=2),
        signal,
    )


def test_ties_and_collinear_columns(data, small):
    X, t, _ = data
    assert_allclose(
        LassoLars(0.1, fit_intercept=False).fit(np.eye(4), [2, 2, -2, 1]).coef_,
        [1.6, 1.6, -1.6, 0.6],
    )
    Z = np.c_[X, X[:, 0], -X[:, 1], (X[:, 0] - X[:, 1]) / 2]
    alphas, _, coefs = lars_path(Z, t)
    assert_allclose(
        np.abs(Z.T @ (t[:, None] - Z @ coefs)).max(axis=0) / 60, alphas, atol=1e-12
    )
    assert alphas[-1] == 0
    Z = small.rng.normal(size=(12, 8)).cumsum(1)
    assert_allclose(
        LassoLars(0, fit_intercept=False).fit(Z, t[:12]).coef_,
        np.linalg.lstsq(Z, t[:12], rcond=None)[0],
    )


def test_sparse_layouts(data):
    X, t, y = data
    wide, starts = sp.csr_matrix(X), np.arange(61) * 4
    wide.indices, wide.indptr = (
        wide.indices.astype(np.int64),
        wide.indptr.astype(np.int64),
    )
    backwards = sp.csr_matrix((X[:, ::-1].ravel(), np.tile([3, 2, 1, 0], 60), starts))
    for array in (backwards.data, backwards.indices, backwards.indptr):
        array.flags.writeable = False
    for Z in (
        wide,
        backwards,
        sp.csr_matrix((X.ravel(), np.tile([0, 0, 1, 2], 60), starts)),
    ):
        assert_same(SVC(gamma=0.25).fit(Z, y), SVC(gamma=0.25).fit(Z.toarray(), y), Z)
    constant = ksparse.SVR(epsilon=100).fit(wide, t)
    assert (len(constant.support_), np.ptp(constant.predict(X))) == (0, 0)
    whole = (X * 10).astype(int)
    assert_allclose(
        ksparse.Lasso().fit(np.asfortranarray(whole), t).coef_,
        ksparse.Lasso().fit(1.0 * whole, t).coef_,
    )


def test_awkward_classes_and_kernels(data):
    X, t, _ = data
    with pytest.raises(ValueError, match="50000 classes"):
        SVC().fit(np.arange(50000.0)[:, None], np.arange(50000.0))
    with pytest.warns(UserWarning, match="indefinite"):
        assert np.isfinite(
            ksparse.KernelPCA(kernel="sigmoid", gamma=2).fit_transform(X)
        ).all()
    K, labels = X @ X.T, np.digitize(t, [-1, 1])
    model = ksparse.MKLClassifier("precomputed", normalize=None).fit(
        [K, K, 0 * K], labels
    )
    assert (model.kernel_weights_.sum(), model.kernel_weights_[2]) == (
        pytest.approx(1),
        0,
    )
    assert np.array_equal(
        model.predict([K, K, 0 * K]),
        SVC(kernel="precomputed").fit(K, labels).predict(K),
    )


def test_files(data, tmp_path):
    io.save(SVC().fit(*data[::2]), path := tmp_path / "file")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="incomplete"):
        io.load(path)
    path.write_text("1 2:1 5000000000:2")
    X = io.load_svmlight(path)[0]
    assert (X.shape, X.nnz) == ((1, 5_000_000_000), 2)


def test_walks():
    clique, line = [Graph(1 - np.eye(6))], [Graph(np.eye(3, k=1))]
    assert_allclose(Walk(None, 0.02)(clique), 72)
    with pytest.raises(ValueError, match=r"0\.04"):
        Walk(None, 0.1)(clique)
    assert_allclose([Walk(None, 0.5)(line), Walk(2, 0.5)(line)], 11.25)
