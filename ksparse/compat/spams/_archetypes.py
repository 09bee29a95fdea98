"""Codes on the simplex, and archetypal analysis."""

from typing import Any

import numpy as np

from ..._core.aliases import Floats, Matrix
from ..._core.arguments import check_integer, check_random_state, check_real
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


def decompSimplex(
    X: Any, Z: Any, computeXtX: bool = False, numThreads: int = -1
) -> Matrix:
    """For each signal x, the a >= 0 with a sum of 1 that minimises |x - Z a|^2.

    Parameters
    ----------
    X : array of shape (m, n_signals)
    Z : array of shape (m, n_atoms)
    computeXtX : bool, default=False
        Has no effect: the Gram matrix is formed when that pays.
    numThreads : int, default=-1

    Returns
    -------
    csc_matrix of shape (n_atoms, n_signals)
    """
    signals, atoms = signals_and_atoms(X, Z, "Z")
    codes = encode_on_simplex(signals.T, atoms.T, thread_count(numThreads))
    return as_matrix(codes.T.astype(result_type(X), copy=False))


def archetypalAnalysis(
    X: Any,
    p: int = 10,
    Z0: Any = None,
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
    p : int, default=10
        The number of archetypes, unless `Z0` is given.
    Z0 : array of shape (m, p), default=None
        The start. Otherwise it is a seeded draw of signals that lie far apart.
    returnAB : bool, default=False
    robust : bool, default=False
        Whether to sum Huber's function of the residuals' norms, in place of their squares.
    epsilon : float, default=1e-3
        The norm at which that function turns from a square to a line.
    computeXtX, randominit : bool
        These have no effect.
    stepsFISTA, stepsAS : int, default=3 and 50
        Their sum is the most iterations.
    numThreads : int, default=-1

    Returns
    -------
    Z : ndarray of shape (m, p)
    A : csc_matrix of shape (p, n_signals), if `returnAB`
    B : csc_matrix of shape (n_signals, p), if `returnAB`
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
