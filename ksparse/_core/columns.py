"""The shape of sparse matrices: give it to their arrays, and add and remove empty columns."""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from .aliases import Array, Matrix
from .sparse_arrays import ARRAYS, as_array, csr, in_layout

_ALWAYS_AFFORDABLE = 1 << 17  # Columns. A vector of so many is a megabyte.
_NEARLY_FULL = 0.65  # Of the entries. A sparse one takes 12 bytes, and a dense one 8.
# Rows or columns, and entries, that SciPy takes longer to check than to copy.
_SMALL = 1 << 13


@lru_cache(16)
def _blank(layout: str, shape: tuple[int, int]) -> dict[str, Any]:
    return dict(vars(ARRAYS[layout](shape)))


def compressed(
    layout: str, values: Array, indices: Array, starts: Array, shape: tuple[int, int]
) -> Matrix:
    """A "csr" or "csc" array, of arrays that are known to be in order."""
    if max(len(values), *shape) > _SMALL:
        return in_layout(layout, (values, indices, starts), shape)
    X = object.__new__(ARRAYS[layout])
    vars(X).update(_blank(layout, shape))
    X.data, X.indices, X.indptr = (
        values,
        indices.astype(np.int32),
        starts.astype(np.int32),
    )
    return X


def to_same_width(*matrices: Matrix) -> list[Matrix]:
    """The matrices, with empty columns added to all but the widest."""
    width = max(X.shape[1] for X in matrices)

    def widen(X: Matrix) -> Matrix:
        X = csr(X, dtype=np.float64)
        return csr((X.data, X.indices, X.indptr), shape=(X.shape[0], width))

    return [X if X.shape[1] == width else widen(X) for X in matrices]


def is_nearly_full(X: Matrix) -> bool:
    """Whether X is sparse in format only, and would be no larger as an array."""
    return bool(sp.issparse(X) and X.nnz > _NEARLY_FULL * X.shape[0] * X.shape[1])


def drop_unused_columns(*matrices: Matrix) -> tuple[Matrix, ...]:
    """CSR matrices without the columns that all leave empty, if those dominate.

    Work arrays with an entry a column then cost no more than the data, even for
    hashed features.
    """
    if not _too_wide(matrices):
        return matrices
    return _compact(matrices)[1]


def combine_rows(factors: Matrix, X: Matrix) -> Matrix:
    """factors @ X, where a CSR X may be too wide for SciPy's work arrays."""
    if not _too_wide((X,)):
        return factors @ X
    used, (narrow,) = _compact((X,))
    Z = factors @ narrow
    Z.sort_indices()
    return csr((Z.data, used[Z.indices], Z.indptr), (Z.shape[0], X.shape[1]))


def take_columns(X: Matrix, columns: Array) -> Matrix:
    """X[:, columns], with the same care."""
    if not _too_wide((X,)):
        return as_array(X)[:, columns]
    marks = csr((np.ones(len(columns)), columns, [0, len(columns)]), (1, X.shape[1]))
    narrow, renamed = _compact((X, marks))[1]
    return narrow[:, renamed.indices]


def _too_wide(matrices: tuple[Matrix, ...]) -> bool:
    if not sp.issparse(matrices[0]):
        return False
    return matrices[0].shape[1] > max(_ALWAYS_AFFORDABLE, sum(X.nnz for X in matrices))


def _compact(matrices: tuple[Matrix, ...]) -> tuple[Array, tuple[Matrix, ...]]:
    indices = np.concatenate([X.indices for X in matrices])
    used, renamed = np.unique(indices, return_inverse=True)
    pieces = np.split(renamed, np.cumsum([X.nnz for X in matrices[:-1]], dtype=np.intp))
    return used, tuple(
        csr((X.data, piece, X.indptr), shape=(X.shape[0], max(1, len(used))))
        for X, piece in zip(matrices, pieces, strict=True)
    )
