"""Cholesky's factor of a Gram matrix, from only the rows that it pivots on."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._core.aliases import Floats, Indices
from .._core.threads import checkpoint


def pivoted_factor(
    rows_of: Callable[[Indices], Floats], diagonal: Floats, tol: float, max_rank: int
) -> tuple[Indices, Floats, Floats]:
    """Pivots, L and the diagonal of K - L'L, which is at most `tol` times K's largest.

    `rows_of(i)` is K[i]. The features of a new x are inv(L[:, pivots]') k(pivots, x).
    """
    left, floor = diagonal.copy(), tol * diagonal.max()
    L = np.empty((min(max_rank, len(left)), len(left)))
    pivots, batch = np.arange(0), 1
    while (rank := len(pivots)) < len(L) and left.max() > floor:
        checkpoint()
        # The best pivot, and a sample in proportion to `left`: the next best are alike.
        sums, size = np.cumsum(np.maximum(left, 0)), min(batch, len(L) - rank)
        marks = np.searchsorted(sums, np.arange(1, size) * (sums[-1] / size))
        tried = np.unique(np.append(marks, left.argmax()))
        rows = rows_of(tried) - L[:rank, tried].T @ L[:rank]
        # Within a batch, only pivots that are nearly as good as the best are stable.
        R, order, found, _ = lapack.dpstrf(rows[:, tried], max(floor, left.max() / 30))
        if found == 0:
            break
        order = order[:found] - 1
        new = L[rank : rank + found]
        new[:] = solve_triangular(
            R[:found, :found], rows[order], trans="T", check_finite=False
        )
        left -= np.einsum("ij,ij->j", new, new)
        pivots, batch = np.append(pivots, tried[order]), min(2 * found + 2, 128)
        left[pivots] = 0
    return pivots, L[: len(pivots)], left
