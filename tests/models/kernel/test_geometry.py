import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster, neighbors, preprocessing
from support import blobs, gaussian

import ksparse
from ksparse import (
    KernelKMeans,
    KernelNearestMean,
    KernelNeighborsClassifier,
    KernelNeighborsRegressor,
)
from ksparse.kernels import (
    Gaussian,
    Linear,
    Polynomial,
    Sigmoid,
    center_gram,
    feature_distances,
)

SQUARE = Polynomial(2, 1.0)


def squared(X):
    """The features of SQUARE."""
    return np.einsum("ni,nj->nij", X, X).reshape(len(X), -1)


def test_distances_are_those_of_the_features(small):
    A, B = small.X[:40], small.X[35:]
    assert_allclose(feature_distances(SQUARE, A, B), cdist(squared(A), squared(B)))
    assert_allclose(feature_distances(Linear(), A + 1e8), cdist(A, A), atol=1e-6)
    assert_allclose(
        feature_distances(Gaussian(1), A, B, squared=True), 2 - 2 * gaussian(A, B, 1)
    )
    assert_allclose(feature_distances(Gaussian(0.5), A * 1e-10), 1e-10 * cdist(A, A))
    with pytest.raises(ValueError, match="indefinite"):
        feature_distances(Sigmoid(0.5), A)


def test_centring_uses_the_training_mean(small):
    A, B = small.X[:40], small.X[40:]
    K, s = A @ A.T, 1 + small.y[:40]
    assert_allclose(center_gram(K), preprocessing.KernelCenterer().fit_transform(K))
    mean = np.average(A, 0, s)
    assert_allclose(center_gram(B @ A.T, K, sample_weight=s), (B - mean) @ (A - mean).T)
    with pytest.raises(ValueError, match="a column for each"):
        center_gram(A @ B.T, K)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_equal_scikit_learns_on_the_features(weights):
    X, y, t = blobs(900, 3)
    train, test = slice(600), slice(590, None)  # Some are at distance 0.
    options = {"n_neighbors": 7, "weights": weights}
    ours = KernelNeighborsClassifier(kernel=SQUARE, **options).fit(X[train], y[train])
    theirs = neighbors.KNeighborsClassifier(algorithm="kd_tree", **options).fit(
        squared(X[train]), y[train]
    )
    assert_allclose(ours.kneighbors(X[test]), theirs.kneighbors(squared(X[test])))
    assert_allclose(ours.predict_proba(X[test]), theirs.predict_proba(squared(X[test])))
    Y = np.c_[t, y][train]
    ours = KernelNeighborsRegressor(kernel="linear", **options).fit(X[train] + 1e6, Y)
    theirs = neighbors.KNeighborsRegressor(**options).fit(X[train], Y)
    assert_allclose(ours.predict(X[test] + 1e6), theirs.predict(X[test]), atol=1e-7)


def test_gaussian_neighbours_are_euclidean_where_the_kernel_underflows(small):
    model = KernelNeighborsClassifier(gamma=1e6).fit(small.X, small.y)
    expected = np.argsort(cdist(small.X + 1, small.X), axis=1)[:, :5]
    assert_array_equal(model.kneighbors(small.X + 1, return_distance=False), expected)


def test_tied_neighbours_come_in_row_order():
    model = KernelNeighborsRegressor(3).fit(np.ones((600, 2)), np.arange(600))
    assert model.kneighbors([[0, 1]])[1].tolist() == [[0, 1, 2]]


def test_nearest_mean_is_nearest_centroid_and_parzen_compares_densities():
    X, y, _ = blobs(90, 3)
    means = np.array([squared(X)[y == k].mean(axis=0) for k in range(3)])
    scores = KernelNearestMean(kernel=SQUARE).fit(X, y).decision_function(X)
    assert_allclose(
        np.diff(scores), -np.diff(cdist(squared(X), means, "sqeuclidean")) / 2
    )
    far = KernelNearestMean(kernel="linear").fit(X + 1e8, y)
    assert_array_equal(
        far.predict(X + 1e8), neighbors.NearestCentroid().fit(X, y).predict(X)
    )
    densities = np.array([gaussian(X, X[y == k], 0.3).mean(axis=1) for k in range(3)]).T
    parzen = KernelNearestMean(gamma=0.3, rule="parzen").fit(X, y)
    assert_allclose(parzen.decision_function(X), densities)


@pytest.mark.parametrize(
    ("kernel", "features", "shift"), [("linear", np.asarray, 1e7), (SQUARE, squared, 0)]
)
def test_kmeans_takes_lloyds_steps(kernel, features, shift):
    X, y, _ = blobs(300, 4)
    seeds, Z = [3, 50, 7, 120], features(X)
    ours = KernelKMeans(4, kernel=kernel, init=seeds).fit(
        X + shift, sample_weight=1 + y
    )
    theirs = cluster.KMeans(4, init=Z[seeds], tol=0).fit(Z, sample_weight=1 + y)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(X + shift + 1), theirs.predict(features(X + 1)))
    assert_allclose(ours.inertia_, theirs.inertia_)
    if kernel == "linear":
        assert_allclose(
            ours.cluster_centers_ - shift, theirs.cluster_centers_, atol=1e-7
        )


@given(
    st.integers(0, 999),
    st.integers(1, 6),
    st.sampled_from(["k-means++", "random"]),
    st.sampled_from([None, 40]),
)
def test_kmeans_ends_at_a_fixed_point(seed, k, init, rank):
    X = np.r_[np.eye(6), np.random.default_rng(seed).integers(2, size=(30, 6))]
    model = KernelKMeans(
        k, gamma=0.3, init=init, rank=rank, n_init=2, random_state=seed
    )
    labels, K = model.fit_predict(sp.csr_matrix(X)), gaussian(X, X, 0.3)
    shares = np.eye(k)[labels] / np.bincount(labels, minlength=k)
    distances = 1 - 2 * K @ shares + (shares * (K @ shares)).sum(axis=0)
    assert_allclose(distances[np.arange(36), labels], distances.min(axis=1), atol=1e-9)
    assert_allclose(model.inertia_, distances.min(axis=1).sum())


def test_kmeans_ignores_the_scale_of_the_weights(small):
    labels = [
        KernelKMeans(3).fit_predict(small.X, sample_weight=s)
        for s in (1, 1e-200, 1e200)
    ]
    assert_array_equal(labels[1:], labels[:1] * 2)


def test_kmeans_warns_of_too_few_distinct_samples():
    with pytest.warns(ksparse.ConvergenceWarning, match="2 distinct"):
        model = KernelKMeans(3).fit([[0], [1], [0], [1]])
    assert model.labels_[0] == model.labels_[2] != model.labels_[1]
