import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs

from ksparse import SVC, SVR, NuSVC, NuSVR, OneClassSVM


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def test_zero_weights_remove_rows_of_a_precomputed_kernel(small):
    K, y = small.X @ small.X.T, small.y
    model = SVC(kernel="precomputed").fit(
        K, y, sample_weight=1.0 * (np.arange(60) >= 10)
    )
    without = SVC(kernel="precomputed").fit(K[10:, 10:], y[10:])
    assert_array_equal(model.support_, without.support_ + 10)
    assert_allclose(model.decision_function(K), without.decision_function(K[:, 10:]))


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_a_weight_acts_as_repeated_rows(small, kind):
    X, y = small.X, small.t if "SVR" in kind.__name__ else small.y
    w = 1 + 3 * (abs(X[:, 0]) > 1)
    order = small.rng.permutation(w.sum())
    weighted = kind().fit(X, y, sample_weight=w)
    repeated = kind().fit(X.repeat(w, 0)[order], y.repeat(w)[order])
    assert_allclose(values(weighted, X), values(repeated, X), atol=1e-9)
    assert_allclose(weighted.objective_, repeated.objective_)


def test_class_weights_act_in_nu_classification(small):
    X, y = small.X, small.y
    by_class = NuSVC(nu=0.3, gamma=0.25, class_weight={0: 1, 1: 3}).fit(X, y)
    by_row = NuSVC(nu=0.3, gamma=0.25).fit(X, y, sample_weight=1 + 2 * y)
    assert_allclose(by_class.decision_function(X), by_row.decision_function(X))
    plain = NuSVC(nu=0.3, gamma=0.25).fit(X, y)
    assert (
        np.abs(by_class.decision_function(X) - plain.decision_function(X)).max() > 0.1
    )


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_balanced_gives_both_sides_the_same_total_cost(multi_class):
    X, y, _ = blobs(120, 6)
    y = np.minimum(y, 2)  # Classes of 20, 20 and 80.
    model = SVC(
        C=1e-6, class_weight="balanced", multi_class=multi_class, tol=1e-12
    ).fit(X, y)
    # With so small a C every row is at its bound, if the two sides can cancel.
    bounds = np.abs(model.dual_coef_[0]) / 1e-6
    assert len(bounds) == 120
    assert_allclose(bounds[:20].sum(), 40 if multi_class == "ovo" else 60)


def test_a_class_without_weight_disappears():
    X, y, _ = blobs(90, 3)
    model = SVC().fit(X, y, sample_weight=y != 1)
    assert model.classes_.tolist() == [0, 2]
    assert_allclose(
        model.decision_function(X), SVC().fit(X[y != 1], y[y != 1]).decision_function(X)
    )
