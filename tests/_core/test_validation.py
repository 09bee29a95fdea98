"""The short paths of validation agree with the long ones."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st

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
