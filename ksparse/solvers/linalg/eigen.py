"""The largest eigenvalues of a symmetric matrix, with eigenvectors as columns."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.linalg import eigh

from ..._core.aliases import Floats
from ..._core.threads import Team, call_aside, checkpoint, slices
from ..stopping import Limits, Outcome
from .compiled import _dense
from .panels import product

_DIRECT = 600  # Rows. Up to here, one call to LAPACK returns soon enough for Ctrl-C.
_LARGEST = 46_000  # Rows. LAPACK counts its work space with 32-bit integers.
_ROWS_A_BISECTED_PAIR = 8  # With fewer, finding all the pairs beats bisection for some.
_ENTRIES_A_REDUCTION = 5e8  # Read between checkpoints. A step reads the whole matrix.
_BLOCKS_HELD, _BLOCKS_KEPT = 10, 4
"""Blocks in Lanczos's basis before and after a restart. More of them save products with
the matrix, and cost memory and orthogonalisation."""


def _direct_eigenpairs(A: Floats, k: int) -> tuple[Floats, Floats]:
    """At least the k largest, in rising order."""
    n = len(A)
    if _ROWS_A_BISECTED_PAIR * k < n:  # A tie can make bisection fail or fall short.
        with suppress(np.linalg.LinAlgError):
            values, V = eigh(A.T, check_finite=False, subset_by_index=(n - k, n - 1))
            if len(values) == k:
                return values, V
    return eigh(A.T, overwrite_a=True, check_finite=False, driver="evd")


def dense_eigenpairs(A: Floats, k: int, team: Team) -> tuple[Floats, Floats]:
    """By reduction to tridiagonal form. Overwrites A, and needs two more of its size."""
    n = len(A)
    if n <= _DIRECT:
        values, V = _direct_eigenpairs(A, k)
        return values[::-1][:k].copy(), V[:, ::-1][:, :k].copy()
    if n > _LARGEST:
        raise ValueError(f"all eigenvectors are limited to {_LARGEST} rows: set rank=")
    below, tau = np.zeros((2, n))
    size = max(A.max(), -A.min()) or 1.0
    A /= size
    for part in slices(n, int(np.clip(_ENTRIES_A_REDUCTION / n**2, 2, 32))):
        checkpoint()
        _dense.reflect(A, part.start, part.stop - part.start, below, tau)
    values = A.diagonal().copy()
    rows = call_aside(_dense.tridiagonal_eigenvectors, values, below)[::-1][:k].copy()

    def restore(some: slice) -> None:
        for part in slices(n - 1, 128)[::-1]:
            checkpoint()
            _dense.reflect_back(A, part.start, part.stop - part.start, tau, rows[some])

    team.map(restore, slices(len(rows), 256))
    return size * values[::-1][:k], rows.T


def block_size(k: int) -> int:
    """Spare vectors widen the gap in the spectrum that sets the rate of convergence."""
    return k + 4 + k // 8


def krylov_bytes(n: int, k: int) -> int:
    return 8 * n * block_size(k) * (2 * _BLOCKS_HELD + 8)


def _all_eigenpairs(A: Floats) -> tuple[Floats, Floats]:
    """As NumPy's `eigh`, which reads the lower triangle, but in pieces if A is large."""
    if len(A) <= 2 * _DIRECT:
        return np.linalg.eigh(A)
    values, V = dense_eigenpairs(np.tril(A) + np.tril(A, -1).T, len(A), Team(1))
    return values[::-1], V[:, ::-1]


def _new_directions(R: Floats, basis: Floats) -> Floats:
    """Orthonormal rows for what the rows of R add to those of `basis`."""
    R = R / np.linalg.norm(R, axis=1, keepdims=True)
    for _ in range(2):
        R -= product(product(R, basis.T), basis)
        values, U = _all_eigenpairs(product(R, R.T))
        kept = values > 1e-13
        R = product((U[:, kept] / np.sqrt(values[kept])).T, R)
    return R


def leading_eigenpairs(
    times: Callable[[Floats], Floats],
    n: int,
    k: int,
    noise: float,
    limits: Limits,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Outcome]:
    """By block Lanczos with thick restarts, from products with blocks of columns.

    A block is wider than k, so no copy of a tied eigenvalue is missed. A pair has
    converged when its residual is within `tol` times its eigenvalue, plus `noise`.
    A step is one product.
    """
    width = min(n, block_size(k))
    capacity, m = _BLOCKS_HELD * width, 0
    (Q, AQ), T = np.empty((2, capacity, n)), np.empty((capacity, capacity))
    R = rng.standard_normal((width, n))
    n_steps = 0
    while n_steps < limits.max_steps:
        new = _new_directions(R, Q[:m])
        if not len(new):
            break
        n_steps += 1
        added, m = slice(m, m + len(new)), m + len(new)
        Q[added], AQ[added] = new, times(new.T).T
        T[added, :m] = product(AQ[added], Q[:m].T)
        values, U = _all_eigenpairs(T[:m, :m])
        values, U = values[::-1], U[:, ::-1].T
        V = product(U[:width], Q[:m])
        R = product(U[:width], AQ[:m]) - values[:width, None] * V
        goals = limits.tol * np.abs(values[:width]) + noise
        unsettled = np.linalg.norm(R, axis=1) > goals
        if not unsettled[:k].any() or limits.deadline.passed:
            break
        R = R[unsettled]
        if m + len(R) > capacity:
            kept = U[: _BLOCKS_KEPT * width]
            for basis in Q, AQ:
                basis[: len(kept)] = product(kept, basis[:m])
            m = len(kept)
            T[:m, :m] = np.diag(values[:m])
    outcome = limits.outcome(n_steps, reached=not unsettled[:k].any())
    return values[:k].copy(), V[:k].T.copy(), outcome
