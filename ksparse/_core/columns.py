"""Add and remove empty columns of sparse matrices."""

import numpy as np
import scipy.sparse as sp

from .aliases import Matrix

_ALWAYS_AFFORDABLE = 1 << 17


def to_same_width(*matrices: Matrix) -> list[Matrix]:
    """The matrices, with empty columns added to all but the widest."""
    width = max(X.shape[1] for X in matrices)

    def widen(X: Matrix) -> Matrix:
        X = sp.csr_matrix(X, dtype=np.float64)
        return sp.csr_matrix((X.data, X.indices, X.indptr), shape=(X.shape[0], width))

    return [X if X.shape[1] == width else widen(X) for X in matrices]


def drop_unused_columns(*matrices: Matrix) -> tuple[Matrix, ...]:
    """CSR matrices without the columns that all leave empty, if those dominate.

    Work arrays with an entry a column then cost no more than the data, even for
    hashed features.
    """
    if not sp.issparse(matrices[0]):
        return matrices
    if matrices[0].shape[1] <= max(_ALWAYS_AFFORDABLE, sum(X.nnz for X in matrices)):
        return matrices
    indices = np.concatenate([X.indices for X in matrices])
    used, renamed = np.unique(indices, return_inverse=True)
    pieces = np.split(renamed, np.cumsum([X.nnz for X in matrices[:-1]], dtype=np.intp))
    return tuple(
        sp.csr_matrix((X.data, piece, X.indptr), shape=(X.shape[0], max(1, len(used))))
        for X, piece in zip(matrices, pieces, strict=True)
    )
