import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.decomposition
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.linalg.lapack import dpstrf
from sklearn.metrics.pairwise import chi2_kernel
from support import blobs, gaussian

import ksparse
from ksparse import IncompleteCholesky, KernelPCA
from ksparse._core.threads import team_of
from ksparse.solvers.linalg.eigen import dense_eigenpairs

PIVOTINGS = ["random", "greedy"]


@given(
    st.integers(0, 999),
    st.integers(1, 80),
    st.integers(1, 90),
    st.floats(-4, 2),
    st.sampled_from(PIVOTINGS),
)
def test_the_error_is_the_trace_of_a_definite_residual(seed, n, rank, scale, pivoting):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))[rng.integers(n, size=n)]  # With repeats.
    model = IncompleteCholesky(rank=rank, gamma=10**scale, pivoting=pivoting)
    G = model.fit_transform(X)
    E = gaussian(X, X, 10**scale) - G @ G.T
    assert model.rank_ == rank or np.abs(E).max() < 1e-9
    assert_allclose(np.trace(E), model.error_, atol=1e-9)
    assert np.linalg.norm(E) <= model.error_ + 1e-9
    assert np.linalg.eigvalsh(E).min() > -1e-9
    assert_allclose(model.transform(X), G, atol=1e-6)


def test_greedy_pivots_are_lapacks():
    X, _, _ = blobs(400, n_features=8)
    K = (X @ X.T + 1) ** 3
    model = IncompleteCholesky("precomputed", rank=120, pivoting="greedy").fit(K)
    assert model.pivots_.tolist() == (dpstrf(K)[1][:120] - 1).tolist()


@pytest.mark.parametrize("pivoting", PIVOTINGS)
def test_it_stops_at_the_first_rank_that_meets_tol(pivoting):
    X, _, _ = blobs(2500, n_features=3)
    G = IncompleteCholesky(tol=0.01, pivoting=pivoting).fit_transform(X)
    assert 2500 - np.sum(G**2) <= 25 < 2500 - np.sum(G[:, :-1] ** 2)


@pytest.mark.parametrize("pivoting", PIVOTINGS)
def test_it_finds_an_exact_low_rank(small, pivoting):
    model = IncompleteCholesky("poly", degree=2, gamma=1, pivoting=pivoting).fit(
        small.X
    )
    new = small.rng.normal(size=(5, 4))
    assert model.rank_ == 10
    assert_allclose(
        model.transform(new) @ model.transform(small.X).T,
        (new @ small.X.T) ** 2,
        atol=1e-9,
    )


def test_it_reads_little_more_than_the_pivots_rows():
    X, entries = blobs(4000)[0], []

    def kernel(A, B):
        entries.append(len(A) * len(B))
        return gaussian(A, B, 0.1)

    IncompleteCholesky(kernel, rank=100).fit(X)
    assert sum(entries) < 1.6 * 100 * 4000


def test_a_kernel_rounded_to_float32_is_factored_to_its_precision():
    X = blobs(500, n_features=2)[0]
    K = gaussian(X, X, 0.1).astype(np.float32)
    G = IncompleteCholesky("precomputed").fit_transform(K)
    assert np.abs(K - G @ G.T).max() < 1e-4


def test_an_indefinite_kernel_is_refused(small):
    with pytest.raises(ValueError, match="indefinite"):
        IncompleteCholesky("precomputed").fit(np.tanh(2 * small.X @ small.X.T))


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine"])
@pytest.mark.parametrize(
    ("n", "d", "k"), [(60, 4, None), (20, 30, 5), (60, 4, 6), (400, 6, 4)]
)
def test_pca_equals_scikit_learn(kernel, n, d, k):
    X = blobs(n + 9, n_features=d)[0]
    new, X = X[:9], X[9:]
    options = {"kernel": kernel, "fit_inverse_transform": True}
    ours = KernelPCA(k, **options).fit(X)
    theirs = sklearn.decomposition.KernelPCA(k, eigen_solver="dense", **options).fit(X)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, atol=1e-9)
    assert_allclose(ours.transform(new), Z := theirs.transform(new), atol=1e-6)
    assert_allclose(ours.fit_transform(X), theirs.transform(X), atol=1e-6)
    assert_allclose(ours.inverse_transform(Z), theirs.inverse_transform(Z), atol=1e-6)


def test_chi2_has_the_usual_default_gamma_and_no_inverse():
    X = abs(blobs(50)[0])
    K = chi2_kernel(X, gamma=1 / X.shape[1])
    theirs = sklearn.decomposition.KernelPCA(3, kernel="precomputed").fit_transform(K)
    assert_allclose(KernelPCA(3, kernel="chi2").fit_transform(X), theirs, atol=1e-8)
    with pytest.raises(ValueError, match="applies the kernel to the components"):
        KernelPCA(3, kernel="chi2", fit_inverse_transform=True).fit(X)


@pytest.mark.parametrize("n", [40, 200, 400])
def test_tied_eigenvalues_are_all_found(n):
    angles = 2 * np.pi * np.arange(n) / n  # On a circle they come in pairs.
    X = np.c_[np.cos(angles), np.sin(angles)]
    K = ksparse.kernels.center_gram(gaussian(X, X, 3))
    model = KernelPCA(5, kernel="rbf", gamma=3).fit(X)
    V, values = model.eigenvectors_, model.eigenvalues_
    assert_allclose(values, np.linalg.eigvalsh(K)[::-1][:5])
    assert_allclose(K @ V, V * values, atol=1e-7)
    assert_allclose(V.T @ V, np.eye(5), atol=1e-12)
    identity = KernelPCA(5, kernel="precomputed").fit(np.eye(n))
    assert_allclose(identity.eigenvalues_, np.ones(5))


def test_a_flat_spectrum_ends_in_the_dense_solver_or_a_warning():
    X = np.random.default_rng(0).normal(size=(300, 30))
    K = ksparse.kernels.center_gram(gaussian(X, X, 0.5))
    model = KernelPCA(8, kernel="rbf", gamma=0.5)
    assert_allclose(
        model.fit(X).eigenvalues_, np.linalg.eigvalsh(K)[::-1][:8], rtol=1e-12
    )
    with pytest.warns(ksparse.ConvergenceWarning):
        model.set_params(max_iter=2).fit(X)


def test_the_reduction_in_pieces_gives_eigenpairs():
    A = np.random.default_rng(0).normal(size=(650, 650))
    A += A.T
    with team_of(2) as team:
        values, V = dense_eigenpairs(A.copy(), 300, team)
    assert_allclose(values, np.linalg.eigvalsh(A)[::-1][:300], atol=1e-10)
    assert_allclose(A @ V, V * values, atol=1e-10)
    assert_allclose(V.T @ V, np.eye(300), atol=1e-12)


@pytest.mark.parametrize(("kernel", "d"), [("rbf", 4), ("linear", 4), ("linear", 90)])
def test_pca_ignores_a_far_shift(kernel, d):
    X, model = blobs(60, n_features=d)[0], KernelPCA(3, kernel=kernel)
    assert_allclose(
        model.fit(X + 1e8).transform(X + 1e8), model.fit(X).transform(X), atol=1e-5
    )


def test_an_indefinite_kernel_keeps_its_positive_eigenvalues(small):
    model = KernelPCA(kernel="sigmoid", gamma=2)
    with pytest.warns(UserWarning, match="indefinite"):
        Z = model.fit_transform(small.X)
    values = np.linalg.eigvalsh(
        ksparse.kernels.center_gram(np.tanh(2 * small.X @ small.X.T + 1))
    )
    assert_allclose((Z**2).sum(axis=0), values[values > 1e-10][::-1])


def test_pca_with_rank_is_pca_of_the_factor():
    X = blobs(200)[0]
    G = IncompleteCholesky(rank=30, gamma=0.2).fit_transform(X)
    model = KernelPCA(3, kernel="rbf", gamma=0.2, rank=30).fit(X)
    assert_allclose(
        abs(model.transform(X)),
        abs(sklearn.decomposition.PCA(3).fit_transform(G)),
        atol=1e-9,
    )


@pytest.mark.parametrize("shape", [(40, 6), (10, 30), (300, 1100)])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_linear_denoising_is_the_projection(shape, container):
    rng = np.random.default_rng(0)
    X = rng.random(shape) * (rng.random(shape) < 0.3) * 0.9 ** np.arange(shape[1])
    pca = sklearn.decomposition.PCA(2, svd_solver="full").fit(X)
    assert_allclose(
        KernelPCA(2).fit(container(X)).denoise(X[:5] + 1),
        pca.inverse_transform(pca.transform(X[:5] + 1)),
        atol=1e-7,
    )


@pytest.mark.parametrize("rank", [None, 60])
def test_a_gaussian_preimage_is_locally_nearest_to_the_projection(rank):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 200)
    X = np.c_[np.cos(angles), np.sin(angles)]
    noisy = np.r_[X[:30] + 0.15 * rng.normal(size=(30, 2)), [[1e3, 1e3]]]
    model = KernelPCA(8, kernel="rbf", gamma=2, rank=rank).fit(X)
    Z = model.denoise(noisy)
    assert np.abs(np.linalg.norm(Z[:30], axis=1) - 1).max() < 0.05
    assert np.linalg.norm(Z[30]) < 1.5
    C = (
        model.transform(noisy) @ (model.eigenvectors_ / model.eigenvalues_**0.5).T
        + 1 / 200
    )

    def height(points):
        return (C * gaussian(points, X, 2)).sum(axis=1)[:30]

    for step in 1e-3 * np.r_[np.eye(2), -np.eye(2)]:
        assert (height(Z + step) < height(Z)).all()
