"""Penalties on a matrix's singular values. A vector counts as one column."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.aliases import ArrayLike, Floats
from .._core.stored import public
from .base import Penalty, check_point
from .decomposition import product, right_singular, singular_values
from .entrywise import L0, L1

_TALL, _MOST_GRAM_WORK = 4, 1 << 30
"""With that many rows for each column, the Gram matrix saves most of a decomposition. It is
formed in one call, so its multiplications are capped."""

_WIDEST_SPREAD = 100
"""The largest singular value over the least that outlasts the threshold. The Gram matrix
loses that factor of the prox's accuracy."""


def _shrunk_by_gram(M: Floats, step: float) -> Floats | None:
    """The trace norm's prox of a tall matrix in either order, or None if it would be rough."""
    n, p = M.shape
    if n < _TALL * p or n * p * p > _MOST_GRAM_WORK:
        return None
    with np.errstate(all="ignore"):
        G = M.T @ M
    if not (1e-100 < G.trace() < 1e100 and step < 1e100):
        return None
    squares, V = np.linalg.eigh(G)
    sizes = np.sqrt(np.maximum(squares, step * step))
    if sizes[-1] > _WIDEST_SPREAD * sizes[0]:
        return None
    shrinking = (V * np.where(squares > step * step, 1 - step / sizes, 0)) @ V.T
    return np.matmul(M, shrinking, out=np.empty_like(M))


def _singular_values(w: Any, name: str = "w") -> Floats:
    w = check_point(w, name)
    return singular_values(w.reshape(len(w), -1))


def _on_singular_values(penalty: Penalty, w: Any, step: float) -> Floats:
    w = check_point(w)
    M = w.reshape(len(w), -1)
    wide = len(M) < M.shape[1]
    tall = M.T if wide else M
    values, V = right_singular(tall)
    shrunk = penalty.prox(values, step)
    rank = np.count_nonzero(shrunk)
    # The left vectors are tall @ V' / values, so they need not be found.
    left, V = product(tall, V[:rank].T * (shrunk[:rank] / values[:rank])), V[:rank]
    return (product(V.T, left.T) if wide else product(left, V)).reshape(w.shape)


def _clipping_jacobian(M: Floats, level: float) -> Floats:
    """The derivative of a tall matrix with its singular values clipped at that level.

    In the singular bases it scales the symmetric and the skew part of a change by divided
    differences, and the part outside the range by ratios (Candes and others, 2013).
    """
    U, s, Vt = np.linalg.svd(M, full_matrices=False)
    clipped, below = np.minimum(s, level), 1.0 * (s < level)

    def ratios(top: Floats, bottom: Floats) -> Floats:
        limit = np.broadcast_to(below, top.shape).copy()
        return np.divide(top, bottom, out=limit, where=bottom != 0)

    symmetric = ratios(clipped - clipped[:, None], s - s[:, None])
    skew = ratios(clipped + clipped[:, None], s + s[:, None])
    basis = np.einsum("ia,bk->ikab", U, Vt)
    images = basis * (symmetric + skew) + basis.swapaxes(2, 3) * (symmetric - skew)
    inside = product(images.reshape(M.size, -1), basis.reshape(M.size, -1).T) / 2
    outside = np.kron(np.eye(len(M)) - U @ U.T, (Vt.T * ratios(clipped, s)) @ Vt)
    return (inside + outside).reshape(*M.shape, *M.shape)


@public("penalties")
class TraceNorm(Penalty):
    """The trace norm: the sum of the singular values.

    References
    ----------
    Bach (2008), Consistency of trace norm minimization, J. Mach. Learn. Res. 9.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import TraceNorm
    >>> print(TraceNorm().prox(np.diag([2.0, 0.5]), 1).diagonal().round(3) + 0)
    [1. 0.]
    """

    def value(self, w: ArrayLike) -> float:
        return float(_singular_values(w).sum())

    def prox(self, w: ArrayLike, step: float) -> Floats:
        return _on_singular_values(L1(), w, step)

    def _prox_as_laid_out(self, W: Floats, step: float) -> Floats | None:
        if len(W) >= W.shape[1]:
            return _shrunk_by_gram(W, step)
        return None if (shrunk := _shrunk_by_gram(W.T, step)) is None else shrunk.T

    def dual_norm(self, v: ArrayLike) -> float:
        return float(_singular_values(v, "v")[0])

    def _residual_jacobian(self, u: Floats, step: float) -> Floats:
        if not self._inherits(TraceNorm):
            return super()._residual_jacobian(u, step)
        M = u.reshape(len(u), -1)
        if len(M) >= M.shape[1]:
            return _clipping_jacobian(M, step).reshape(u.size, -1)
        return _clipping_jacobian(M.T, step).transpose(1, 0, 3, 2).reshape(u.size, -1)


@public("penalties")
class Rank(Penalty):
    """The number of singular values above rounding. It is not convex.

    References
    ----------
    Bach, Jenatton, Mairal and Obozinski (2012), Optimization with sparsity-inducing
    penalties, Found. Trends Mach. Learn. 4(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import Rank
    >>> print(Rank().prox(np.diag([2.0, 0.5]), 1).diagonal().round(3) + 0)
    [2. 0.]
    """

    convex = False

    def value(self, w: ArrayLike) -> float:
        values = _singular_values(w)
        rounding = values[0] * max(np.shape(w)) * 4 * np.finfo(float).eps
        return float(np.count_nonzero(values > rounding))

    def prox(self, w: ArrayLike, step: float) -> Floats:
        return _on_singular_values(L0(), w, step)
