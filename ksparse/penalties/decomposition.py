"""Singular values and products of large matrices, in pieces that Ctrl-C can interrupt."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dormqr, dtpqrt

from .._core.aliases import Floats
from .._core.threads import call_aside, checkpoint, slices
from .compiled import _prox

# Multiplications in one call of BLAS: a fifth of a second at 20 billion a second.
_WORK_A_CALL = 1 << 32
# An n x p matrix with n p^2 up to this goes to LAPACK whole, since the pieces cost a
# little more. Its decomposition takes a few calls' work, and half that without vectors.
_DIRECT_WORK = _WORK_A_CALL // 4
_PANEL = 32  # Reflectors that are found together, which is LAPACK's usual block.
# With this many rows for each column, it is cheaper to decompose the R of a QR
# factorisation: the two counts of operations cross at 5/3 (Chan, 1982).
_TALL = 5 / 3
_FEW_ROWS = 200  # Up to here, a second call costs more than that saves.


def pieces(n_rows: int, work_a_row: int) -> Iterator[slice]:
    """Runs of rows that are one call's work each, with a checkpoint before each."""
    for rows in slices(n_rows, max(_PANEL, _WORK_A_CALL // max(1, work_a_row))):
        checkpoint()
        yield rows


def product(A: Floats, B: Floats, out: Floats | None = None) -> Floats:
    """A @ B, for two matrices."""
    if len(A) * B.size <= _WORK_A_CALL:
        return np.matmul(A, B, out=out)
    out = np.empty((len(A), B.shape[1])) if out is None else out
    for rows in pieces(len(A), B.size):
        np.matmul(A[rows], B, out=out[rows])
    return out


def _triangle(M: Floats) -> Floats:
    """The R of M's QR factorisation."""
    n, p = M.shape
    if n * p * p <= _DIRECT_WORK:
        return np.asarray(np.linalg.qr(M, "r"))
    R = np.zeros((p, p), order="F")
    for rows in pieces(n, 4 * p * p):  # Reflectors are slower than a plain product.
        R = dtpqrt(0, min(p, _PANEL), R, M[rows], overwrite_a=True)[0]
    return R


def _decompose(M: Floats, with_vectors: bool) -> tuple[Floats, Floats]:
    """The singular values, and V' if `with_vectors`. This is LAPACK's own method."""
    if len(M) > max(_FEW_ROWS, _TALL * M.shape[1]):
        M = _triangle(M)
    n, p = M.shape
    if with_vectors and n * p * p <= _DIRECT_WORK:
        return np.linalg.svd(M, full_matrices=False)[1:]
    if not with_vectors and n * p * p <= 2 * _DIRECT_WORK:
        return np.linalg.svd(M, compute_uv=False), np.empty((0, p))
    size = max(M.max(), -M.min())
    if not size:
        return np.zeros(p), np.eye(p)
    A, terms = np.divide(M.T, size, order="C"), np.zeros((4, p))
    for part in slices(p, _PANEL):
        checkpoint()
        _prox.reflect_panel(A, part.start, part.stop - part.start, terms)
    values, above, _, scales = terms
    V = call_aside(_prox.bidiagonal_svd, values, above, with_vectors).T
    if with_vectors:
        n_work = 4 * _PANEL * (p + 4 * _PANEL)
        for part in slices(p - 1, 4 * _PANEL)[::-1]:
            checkpoint()
            rest = slice(part.start + 1, p)
            V[:, rest] = dormqr(
                "R", "T", A[rest, part], scales[part], V[:, rest], n_work, True
            )[0]
    return size * values, V


def singular_values(M: Floats) -> Floats:
    """Those of any matrix, largest first."""
    return _decompose(M.T if len(M) < M.shape[1] else M, with_vectors=False)[0]


def right_singular(M: Floats) -> tuple[Floats, Floats]:
    """The s and V' of M = U diag(s) V', where M has no more columns than rows."""
    return _decompose(M, with_vectors=True)
