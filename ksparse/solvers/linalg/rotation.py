"""A turn of the axes that leaves the columns far from parallel.

A Cholesky factor ignores the columns' scales, but loses twice the digits that nearly
parallel columns share, as large offsets make them. A turn keeps |w|, so a problem with
that penalty keeps its form. This is Stewart's QLP decomposition, with sorting for pivots.
"""

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.sparse_arrays import csr
from ..._core.threads import call_aside, checkpoint, slices
from .panels import product

_ROWS_A_BLOCK = 2048  # Enough for LAPACK to run at speed, and few enough for the cache.
_QUICK_QR = 1e9  # Multiplications in a call to LAPACK that Ctrl-C can await.


def dense(A: Matrix) -> Floats:
    return A.toarray() if sp.issparse(A) else A


def _qr(A: Floats, mode: str) -> Floats:
    """Q if `mode` is "reduced", and R if it is "r"."""
    checkpoint()
    if A.size * min(A.shape) < _QUICK_QR:
        found = np.linalg.qr(A, mode)  # type: ignore[call-overload]
    else:
        found = call_aside(np.linalg.qr, A, mode)
    return found if mode == "r" else found[0]


def _largest_first(A: Floats, axis: int) -> Indices:
    return np.argsort(-np.maximum(A.max(axis), -A.min(axis)), kind="stable")


def _axes(A: Floats) -> Floats:
    """Orthonormal columns that span the rows of A, with the longest directions first.

    Householder's method keeps the digits of small features if the large ones come first.
    """
    n, d = A.shape
    features = _largest_first(A, 0)
    if n <= d:
        rows = A[:, features]
    else:
        rows = np.empty((0, d))
        for part in slices(n, max(_ROWS_A_BLOCK, 2 * d)):
            rows = _qr(np.vstack([rows, A[part, features]]), "r")
    V = np.empty((d, len(rows)))
    V[features] = _qr(rows[_largest_first(rows, 1)].T, "reduced")
    return V


class Rotation:
    """`turned` is Z on new axes, of which there are no more than Z has rows.

    Unless `whole`, a sparse Z stays sparse: only the columns that are mostly filled are
    turned, since no other can have a large offset. Empty columns are dropped. The axes
    suit the rows as they are once multiplied by `lengths`.
    """

    def __init__(self, Z: Matrix, whole: bool, lengths: Floats | None = None) -> None:
        n, self._width = Z.shape
        counts = np.full(self._width, n)
        if sp.issparse(Z):
            counts = np.bincount(Z.indices, minlength=self._width)
        chosen = counts > (0 if whole else n / 2)
        self._chosen = np.flatnonzero(chosen)
        self._kept = np.flatnonzero(~chosen & (counts > 0))
        block = dense(Z if chosen.all() else Z[:, self._chosen])
        shown = block if lengths is None else lengths[:, None] * block
        self._V = _axes(shown) if block.size else np.empty((0, 1))
        self.turned: Matrix = product(block, self._V)
        if len(self._kept):
            parts = [csr(self.turned), Z[:, self._kept]]
            self.turned = sp.hstack(parts, format="csr")
            self.turned.sort_indices()

    def forth(self, W: Floats) -> Floats:
        """The weights on the new axes that give the same scores as W."""
        return np.concatenate([self._V.T @ W[self._chosen], W[self._kept]])

    def back(self, W: Floats) -> Floats:
        """The weights on the given columns that give the same scores as W."""
        rank = self._V.shape[1]
        given = np.zeros((self._width, *W.shape[1:]))
        given[self._chosen], given[self._kept] = self._V @ W[:rank], W[rank:]
        return given
