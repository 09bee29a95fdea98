"""Positive definite systems, factored in pieces so that Ctrl-C is heard."""

import numpy as np
from scipy.linalg import lapack

from ..._core.aliases import Floats
from ..._core.threads import Team
from .panels import Panels

WHOLE = 2560  # Rows. One call to LAPACK, of 6e9 operations, ends in time for Ctrl-C.


def _lower_factor(A: Floats) -> Floats:
    # NumPy's factorisation lets other threads run, and SciPy's does not.
    if len(A) <= WHOLE:
        return np.linalg.cholesky(A.T)
    panels = Panels(len(A), lambda part: A[: part.stop, part].T.copy(), Team(1))
    if not panels.factor():
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    L = np.zeros(A.shape)
    for part, panel in zip(panels.parts, panels.panels, strict=True):
        L[part, : part.stop] = np.tril(panel, part.start)
    return L


class Cholesky:
    """Solves with a symmetric A, of which it reads the upper triangle.

    If A is not numerically definite, that is a LinAlgError; or, if `forgiving`, its
    diagonal is raised until it is, which suits the matrix of a Newton step.
    """

    def __init__(self, A: Floats, forgiving: bool = False) -> None:
        ridge = 0.0
        while True:
            try:
                self.lower = _lower_factor(A + ridge * np.eye(len(A)) if ridge else A)
                return
            except np.linalg.LinAlgError:
                ridge = 100 * ridge or 1e-13 * (np.abs(A).max() or 1.0)
                if not (forgiving and ridge < np.inf):
                    raise

    def solve(self, B: Floats) -> Floats:
        return lapack.dpotrs(self.lower.T, B)[0]
