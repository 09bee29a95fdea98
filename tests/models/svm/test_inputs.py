"""Awkward scales and layouts, and bad input."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from ksparse import SVC, SVR, NuSVC, NuSVR, OneClassSVM

KINDS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def test_one_class_with_a_tiny_nu_is_still_accurate(small):
    model = OneClassSVM(nu=1e-6, gamma=0.25).fit(small.X)
    relative = model.decision_function(small.X) / model.offset_
    on_boundary = np.isin(np.arange(60), model.support_)
    assert on_boundary.sum() == 22
    assert np.abs(relative[on_boundary]).max() < 0.01
    assert np.all(model.predict(small.X)[~on_boundary] == 1)


@pytest.mark.parametrize("copies", [1, 200])
def test_huge_polynomial_values_keep_their_differences(copies):
    Z = np.c_[range(4), [5e4] * 4].repeat(copies, 0)
    Z[:, 0] += np.arange(len(Z)) * 1e-9
    model = SVC(kernel="poly", degree=2, gamma=1).fit(Z, np.repeat([0, 1], 2 * copies))
    assert_allclose(model.decision_function(Z[::copies]), [-3, -1, 1, 3], atol=0.01)


@pytest.mark.parametrize(
    ("kernel", "layout"),
    [
        ("rbf", np.asarray),
        ("rbf", sp.csr_array),
        ("linear", np.asarray),
        ("linear", sp.csr_array),
    ],
)
def test_a_shift_changes_nothing(small, kernel, layout):
    X, far = small.X, layout(small.X + 1e8)
    expected = SVC(kernel=kernel, gamma=0.25).fit(X, small.y).decision_function(X)
    found = SVC(kernel=kernel, gamma=0.25).fit(far, small.y).decision_function(far)
    assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_gamma_scale_undoes_any_scale(small, scale):
    expected = SVC().fit(small.X, small.y).decision_function(small.X)
    found = SVC().fit(small.X * scale, small.y).decision_function(small.X * scale)
    assert_allclose(found, expected, atol=0.01)


def wide_indices(X):
    Z = sp.csr_matrix(X)
    Z.indices, Z.indptr = Z.indices.astype(np.int64), Z.indptr.astype(np.int64)
    return Z


def unsorted_read_only(X):
    arrays = X[:, ::-1].ravel(), np.tile([3, 2, 1, 0], 60), np.arange(61) * 4
    Z = sp.csr_matrix(arrays)
    for array in (Z.data, Z.indices, Z.indptr):
        array.flags.writeable = False
    return Z


def repeated_cells(X):
    return sp.csr_matrix(
        (np.tile(X / 2, 2).ravel(), np.tile(np.arange(4), 120), np.arange(61) * 8)
    )


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


LAYOUTS = [
    *(
        wide_indices,
        unsorted_read_only,
        repeated_cells,
        unaligned,
        np.asfortranarray,
        pd.DataFrame,
    ),
    *(sp.csc_array, sp.coo_array, sp.lil_matrix, sp.dok_array, sp.bsr_array),
    np.ndarray.tolist,
    lambda X: X.repeat(2, 1)[:, ::2],
    lambda X: sp.csr_array(X.astype(np.int8)),
    *(
        lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ("f2", "f4", ">f8", "i2", "g", object)
    ),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_every_layout_gives_the_same_fit_and_is_left_untouched(small, layout, kernel):
    X = (2 * small.X).round() * (small.rng.random((60, 4)) < 0.6)
    expected = SVC(kernel=kernel, tol=1e-9).fit(X, small.y).decision_function(X)
    Z = layout(X)
    stored = [np.copy(getattr(Z, name, 0)) for name in ("indices", "indptr")]
    model = SVC(kernel=kernel, tol=1e-9).fit(Z, small.y)
    assert_allclose(model.decision_function(Z), expected, atol=1e-6)
    assert_allclose(model.decision_function(X), expected, atol=1e-6)
    assert_array_equal(Z.toarray() if sp.issparse(Z) else Z, X)
    for name, before in zip(("indices", "indptr"), stored, strict=True):
        assert_array_equal(getattr(Z, name, 0), before)


def test_a_memory_map_is_read_in_place(small, tmp_path):
    np.save(tmp_path / "X.npy", small.X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert (
        SVC().fit(mapped, small.y).objective_ == SVC().fit(small.X, small.y).objective_
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_five_billion_sparse_columns(small, kernel):
    columns = np.tile([7, 2**31, 2**32, 4_999_999_999], 60)
    Z = sp.csr_array((small.X.ravel(), columns, np.arange(61) * 4), (60, 5_000_000_000))
    wide, narrow = (
        SVC(kernel=kernel, gamma=0.25, tol=1e-9).fit(X, small.y) for X in (Z, small.X)
    )
    assert_allclose(
        wide.decision_function(Z), narrow.decision_function(small.X), atol=1e-6
    )
    if kernel == "linear":
        assert_allclose(wide.coef_.data, narrow.coef_[0], atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_no_support_vectors_predict_a_constant(small, kernel):
    Z = sp.csr_matrix(small.X)
    model = SVR(kernel=kernel, epsilon=100).fit(Z, small.t)
    assert len(model.support_) == 0
    assert np.ptp(model.predict(Z)) == 0
    assert np.abs(model.predict(Z) - small.t).max() < 100


@pytest.mark.parametrize("kind", [SVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize(
    "X", [np.ones((60, 3)), sp.csr_array((60, 3))], ids=["constant", "empty"]
)
def test_featureless_data_predicts_a_constant(small, kind, X):
    assert np.ptp(kind().fit(X, small.y).predict(X)) == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_input_is_named(small, kind, bad):
    for name in (
        ("X", "sample_weight") if kind is OneClassSVM else ("X", "y", "sample_weight")
    ):
        arguments = {
            "X": small.X.copy(),
            "y": 1.0 * small.y,
            "sample_weight": np.ones(60),
        }
        arguments[name].flat[3] = bad
        with pytest.raises(ValueError, match=f"^{name} contains (NaN|infinity)"):
            kind().fit(**arguments)
    with pytest.raises(ValueError, match="no samples"):
        kind().fit(small.X[:0], small.y[:0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            ("C", 0),
            ("C", np.nan),
            ("C", "1"),
            ("kernel", "gauss"),
            ("gamma", -1),
            ("degree", -1),
        ],
        *[
            ("coef0", np.inf),
            ("tol", 0),
            ("cache_size", 0),
            ("cache_size", "big"),
            ("max_iter", -2),
        ],
        *[("max_time", -1), ("n_jobs", 0), ("solver", "fast"), ("multi_class", "all")],
        *[("probability", "yes"), ("random_state", -1), ("class_weight", "equal")],
        *[
            ("class_weight", {0: -1}),
            ("class_weight", {"0": 2}),
            ("decision_function_shape", 1),
        ],
    ],
)
def test_a_bad_parameter_is_named(small, name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        SVC(**{name: value}).fit(small.X, small.y)


def test_other_bad_data_is_named(small):
    X, y = small.X, small.y
    corrupt = sp.csr_matrix(X)
    corrupt.indices[5] = 10**6
    for model, data, message in [
        (SVC(), (X, small.t), "y is continuous"),
        (SVC(), (X, y[1:]), "60 samples but y has 59"),
        (SVC(), (X, 0 * y), "1 class"),
        (SVC(), (X, np.array(["a", None] * 30)), "y mixes strings"),
        (SVC(), (X, ["a", "b", np.nan] * 20), "y mixes strings"),
        (SVC(), (X, y, -y), "sample_weight must not be negative"),
        (SVC(), (corrupt, y), "X is a corrupt sparse matrix"),
        (SVC(), (np.ma.masked_less(X, 0), y), "X has masked entries"),
        (SVC(), ([[1, 2], [3]], [0, 1]), "X must hold real numbers"),
        (SVC(kernel="precomputed"), (X, y), "square"),
        (SVC(kernel="precomputed"), (np.triu(X @ X.T), y), "symmetric"),
        (SVC(kernel="poly", gamma=1), (X * 1e80, y), "overflows"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*data)


def test_a_failed_refit_leaves_the_old_model(small):
    model = NuSVC().fit(small.X, small.y)
    before = model.decision_function(small.X)
    with pytest.raises(ValueError, match="infeasible"):
        model.fit(small.X[:, :2], np.where(np.arange(60) < 3, "a", "b"))
    assert_array_equal(model.decision_function(small.X), before)
    assert model.classes_.tolist() == [0, 1]
