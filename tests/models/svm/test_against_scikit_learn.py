"""Changing the import gives the same fitted attributes and outputs."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, dense, needs_recent_sklearn, peer_arguments

import ksparse

pytestmark = needs_recent_sklearn


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(
    ("name", "n_classes"),
    [
        ("SVC", 2),
        ("SVC", 4),
        ("NuSVC", 2),
        ("NuSVC", 3),
        ("SVR", 1),
        ("NuSVR", 1),
        ("OneClassSVM", 1),
    ],
)
def test_attributes_and_outputs(name, n_classes, kernel, layout):
    X, y, t = blobs(150, max(2, n_classes))
    X, y = layout(X + 0.8), (t if n_classes == 1 else 10 - 3 * y)
    ours, theirs = (
        getattr(module, name)(kernel=kernel, coef0=1, degree=2, tol=1e-9).fit(
            X[:100], y[:100]
        )
        for module in (ksparse, sklearn.svm)
    )
    assert peer_arguments(theirs) <= ours.get_params().keys()
    for attribute in dir(theirs):
        if (
            attribute.endswith("_")
            and attribute[0] != "_"
            and not attribute.startswith("prob")
            and hasattr(theirs, attribute)
        ):
            mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
            assert sp.issparse(mine) == sp.issparse(expected), attribute
            assert np.shape(mine) == np.shape(expected), attribute
            if attribute != "n_iter_":
                assert_allclose(
                    dense(mine), dense(expected), atol=2e-3, err_msg=attribute
                )
    assert_allclose(ours.predict(X[100:]), theirs.predict(X[100:]), atol=1e-4)
    for shape in ("ovr", "ovo") if hasattr(theirs, "decision_function") else ():
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert_allclose(
            ours.decision_function(X), theirs.decision_function(X), rtol=1e-5, atol=1e-4
        )


@pytest.mark.parametrize("break_ties", [False, True])
def test_tied_votes_are_settled_alike(break_ties):
    X, y, _ = blobs(200, 6, 2, spread=0.3)
    grid = np.random.default_rng(0).normal(size=(2000, 2))
    ours, theirs = (
        m.SVC(tol=1e-9, break_ties=break_ties).fit(X, y) for m in (ksparse, sklearn.svm)
    )
    votes = np.sort(ours.decision_function(grid).round(), axis=1)
    assert np.sum(votes[:, -1] == votes[:, -2]) > 20
    assert_array_equal(ours.predict(grid), theirs.predict(grid))
