"""Codes on the simplex, and archetypal analysis."""

from typing import Any

import numpy as np

from ..._core.aliases import Floats, Matrix, MatrixLike
from ..._core.arguments import check_integer, check_random_state, check_real
from ..._core.docstrings import documented
from ..._core.machine import thread_count
from ..._core.sparse_arrays import as_matrix
from ..._core.validation import result_type
from ...models.matrices.base import check_scale
from ...solvers.matrices.archetypes import find_archetypes, first_archetypes
from ...solvers.sparse.simplex import encode_on_simplex
from ...solvers.stopping import Limits
from ._arguments import columns, signals_and_atoms

_SETTLED = (
    1e-10  # Of the objective. Five iterations that gain less end the analysis early.
)


@documented
def decompSimplex(
    X: MatrixLike, Z: MatrixLike, computeXtX: bool = False, numThreads: int = -1
) -> Matrix:
    """For each signal x, the a >= 0 with a sum of 1 that minimises |x - Z a|^2.

    Parameters
    ----------
    X : array of shape (m, n_signals)
        The signals, one in each column.
    Z : array of shape (m, n_atoms)
        The corners, one in each column.
    computeXtX : bool
        Accepted for SPAMS's sake. The Gram matrix is formed when that pays.

    Returns
    -------
    csc_matrix of shape (n_atoms, n_signals)

    References
    ----------
    Chen, Mairal and Harchaoui (2014), Fast and robust archetypal analysis for
    representation learning, CVPR.

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.decompSimplex([[1.0]], [[0.0, 4.0]]).toarray().ravel()
    array([0.75, 0.25])
    """
    signals, atoms = signals_and_atoms(X, Z, "Z")
    codes = encode_on_simplex(signals.T, atoms.T, thread_count(numThreads))
    return as_matrix(codes.T.astype(result_type(X), copy=False))


@documented
def archetypalAnalysis(
    X: MatrixLike,
    p: int = 10,
    Z0: MatrixLike | None = None,
    returnAB: bool = False,
    robust: bool = False,
    epsilon: float = 1e-3,
    computeXtX: bool = False,
    stepsFISTA: int = 3,
    stepsAS: int = 50,
    randominit: bool = False,
    numThreads: int = -1,
) -> Any:
    """Archetypes Z = X B for which Z A is near X, with A's and B's columns on the simplex.

    Parameters
    ----------
    X : array of shape (m, n_signals)
        The signals, one in each column.
    p : int
        The number of archetypes, unless `Z0` is given.
    Z0 : array of shape (m, p) or None
        The start. Otherwise it is a seeded draw of signals that lie far apart.
    returnAB : bool
        Whether to return A and B too.
    robust : bool
        Whether to sum Huber's function of the residuals' norms, in place of their squares.
    epsilon : float
        The norm at which that function turns from a square to a line.
    computeXtX, randominit : bool
        Accepted for SPAMS's sake.
    stepsFISTA, stepsAS : int
        Their sum is the most iterations.

    Returns
    -------
    Z : ndarray of shape (m, p)
    A : csc_matrix of shape (p, n_signals), if `returnAB`
    B : csc_matrix of shape (n_signals, p), if `returnAB`

    References
    ----------
    Chen, Mairal and Harchaoui (2014), Fast and robust archetypal analysis for
    representation learning, CVPR.

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> Z = spams.archetypalAnalysis([[1.0, 2.0, 3.0, 7.0]], p=2)
    >>> sorted(Z.ravel().round(3).tolist())
    [1.0, 7.0]
    """
    samples, dtype = columns(X, "X").T, result_type(X)
    check_scale(samples, None)
    if Z0 is None:
        start = first_archetypes(
            samples, check_integer("p", p, 1), check_random_state(0)
        )
    else:
        start = signals_and_atoms(samples.T, Z0, "Z0")[1].T
    width = check_real("epsilon", epsilon, above=0) if robust else None
    steps = check_integer("stepsFISTA", stepsFISTA, 0) + check_integer(
        "stepsAS", stepsAS, 0
    )
    limits, n_threads = Limits(_SETTLED, steps), thread_count(numThreads)
    found = find_archetypes(samples, start, width, limits, n_threads)
    Z: Floats = np.asfortranarray(found.Z.T, dtype)
    A, B = (as_matrix(each.T.astype(dtype)) for each in (found.A, found.B))
    return (Z, A, B) if returnAB else Z
