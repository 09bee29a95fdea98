"""Codes whose atoms are shared within groups of signals."""

from typing import Any

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Indices, Matrix, MatrixLike
from ..._core.arguments import check_integer, check_real
from ..._core.docstrings import documented
from ..._core.machine import thread_count
from ..._core.sparse_arrays import as_matrix
from ..._core.validation import result_type
from ...models.common.convergence import warn_if_short
from ...solvers.sparse.simultaneous import select_together, shrink_together
from ...solvers.stopping import Limits, Stop
from ._arguments import check_shape, columns, signals_and_atoms
from .spams_wrap import L2ERROR, PENALTY


def _starts(list_groups: Any, n: int) -> Indices:
    firsts = np.ravel(list_groups)
    starts = np.concatenate([firsts, [n]])
    if firsts.dtype.kind not in "iu" or starts[0] or np.diff(starts).min() < 1:
        raise ValueError(
            f"list_groups must be integers that rise from 0, and stay below the {n} signals"
        )
    return starts.astype(np.intp)


@documented
def somp(
    X: MatrixLike,
    D: MatrixLike,
    list_groups: ArrayLike,
    L: int | None = None,
    eps: float = 0.0,
    numThreads: int = -1,
) -> Matrix:
    """Forward selection of one set of atoms for each group of signals.

    Each step takes the atom that most lowers the group's refitted residual.

    Parameters
    ----------
    X : array of shape (m, n_signals)
        The signals, one in each column.
    list_groups : array of int
        The first signal of each group.
    L : int or None
        The most atoms.
    eps : float
        Stop at this squared residual, as a mean over the group's signals.

    Returns
    -------
    csc_matrix of shape (n_atoms, n_signals)

    References
    ----------
    Tropp, Gilbert and Strauss (2006), Algorithms for simultaneous sparse approximation.
    Part I: Greedy pursuit, Signal Process. 86(3).

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> import numpy as np
    >>> X = np.array([[3.0, 4.0], [0.0, 1.0]])
    >>> spams.somp(X, np.eye(2), [0], L=1).toarray().tolist()
    [[3.0, 4.0], [0.0, 0.0]]
    """
    if L is None and not eps:
        raise ValueError("somp needs L or eps")
    signals, atoms = signals_and_atoms(X, D, empty=False)
    starts, most = _starts(list_groups, signals.shape[1]), atoms.shape[1]
    size = most if L is None else min(most, check_integer("L", L, 0))
    limits = size, check_real("eps", eps, at_least=0), thread_count(numThreads)
    codes = select_together(signals.T, atoms.T, starts, *limits)
    return as_matrix(codes.T.astype(result_type(X), copy=False))


@documented
def l1L2BCD(
    X: MatrixLike,
    D: MatrixLike,
    alpha0: MatrixLike,
    list_groups: ArrayLike,
    lambda1: float | None = None,
    mode: int = PENALTY,
    itermax: int = 100,
    tol: float = 1e-3,
    numThreads: int = -1,
) -> Floats:
    """The group Lasso on the rows of each group's codes A, by block descent.

    With N(A) the sum of the rows' norms, r = |X - D A|^2 and n signals in the group, mode 2
    is min r + lambda1 sqrt(n) N(A), and mode 1 is min N(A) with r <= n lambda1.

    Parameters
    ----------
    X : array of shape (m, n_signals)
        The signals, one in each column.
    alpha0 : array of shape (n_atoms, n_signals)
        The start.
    list_groups : array of int
        The first signal of each group.
    lambda1 : float
        The bound or the strength. It must be given.
    mode : {1, 2}
        The problem.
    itermax : int
        The most passes over the atoms. To end there gives a warning.
    tol : float
        The duality gap, relative to the objective.

    Returns
    -------
    ndarray of shape (n_atoms, n_signals)

    References
    ----------
    Tropp (2006), Algorithms for simultaneous sparse approximation. Part II: Convex
    relaxation, Signal Process. 86(3).

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> import numpy as np
    >>> X = np.array([[3.0, 4.0], [0.0, 1.0]])
    >>> codes = spams.l1L2BCD(X, np.eye(2), np.zeros((2, 2)), [0], lambda1=2)
    >>> codes.any(axis=1)
    array([ True, False])
    """
    signals, atoms = signals_and_atoms(X, D, empty=False)
    start, starts = columns(alpha0, "alpha0"), _starts(list_groups, signals.shape[1])
    check_shape("alpha0", start.shape, (atoms.shape[1], signals.shape[1]))
    by_residual, sizes = check_integer("mode", mode, 1, 2) == L2ERROR, np.diff(starts)
    scales = sizes if by_residual else np.sqrt(sizes) / 2
    bounds = check_real("lambda1", lambda1, above=0) * scales
    limits = Limits(
        check_real("tol", tol, at_least=0), check_integer("itermax", itermax, 1)
    )
    problem = signals.T, atoms.T, starts, start.T, bounds, by_residual
    codes, outcome = shrink_together(*problem, limits, thread_count(numThreads))
    warn_if_short("l1L2BCD", outcome, {Stop.STEPS: "raise itermax or tol"})
    return np.asfortranarray(codes.T, result_type(X))
