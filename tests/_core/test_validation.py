"""The short paths of validation agree with the long ones."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st

import ksparse
from ksparse._core.columns import compressed
from ksparse._core.validation import _is_canonical, check_finite


@given(
    rows=st.lists(st.lists(st.integers(-1, 5), max_size=3), min_size=1, max_size=4),
    last=st.sampled_from([1.0, np.nan, -np.inf]),
)
def test_only_a_sound_and_sorted_sparse_matrix_is_taken_as_it_is(rows, last):
    X = sp.csr_matrix((len(rows), 5))
    X.indices = np.array([j for row in rows for j in row], np.int32)
    X.indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    X.data = np.ones(len(X.indices))
    X.data[-1:] = last
    is_sorted = all(row == sorted(set(row) - {-1, 5}) for row in rows)
    assert _is_canonical(X, "csr") == (is_sorted and last == 1 and any(rows))


@pytest.mark.parametrize("n", [3, 100_000])
def test_huge_numbers_are_finite_and_one_nan_is_not(n):
    values = np.full(n, 1e308)
    check_finite(values, "X")
    values[-1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        check_finite(values, "X")


@pytest.mark.parametrize("Model", [ksparse.Lasso, ksparse.LinearSVC])
@pytest.mark.parametrize("place", range(6))
@pytest.mark.parametrize(
    ("array", "value", "cause"),
    [
        ("data", np.nan, "NaN"),
        ("data", np.inf, "infinity"),
        ("indices", 4, "out of range"),
        ("indices", -1, "out of range"),
        ("indptr", 7, "inconsistent"),
        ("indptr", -1, "inconsistent"),
    ],
)
def test_a_sparse_product_checks_what_it_reads(Model, place, array, value, cause):
    model = Model().fit(np.eye(4), [0, 1, 0, 1])
    model.coef_[...] = [0, 2, -3, 5]
    scores = getattr(model, "decision_function", model.predict)
    # Out of order, with a repeat, an empty row and rows of odd lengths.
    X = sp.csr_matrix(
        (np.arange(1.0, 7), [3, 0, 3, 1, 2, 1], [0, 3, 3, 5, 6, 6]), (5, 4)
    )
    np.testing.assert_allclose(scores(X), scores(X.toarray()))
    getattr(X, array)[place] = value
    with pytest.raises(ValueError, match=cause):
        scores(X)


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
def test_a_matrix_made_of_its_arrays_is_like_any_other(kind):
    X = kind(np.arange(12.0).reshape(3, 4) % 3)
    arrays = X.data, X.indices.astype(np.intp), X.indptr.astype(np.intp)
    first, second = (
        compressed(X.format, *map(np.copy, arrays), X.shape) for _ in range(2)
    )
    first.resize(2, 2)
    second.check_format()
    assert type(second) is kind
    assert (pickle.loads(pickle.dumps(second)) != X).nnz == 0
    np.testing.assert_array_equal((second @ second.T).toarray(), (X @ X.T).toarray())
