"""What the solvers that visit rows share: their limits, result and the rows' norms."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..._core.deadline import Deadline


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_iter: int
    deadline: Deadline


@dataclass(frozen=True)
class MarginFit:
    w: Floats
    objective: float
    gap: float
    n_iter: int
    converged: bool


def squares(Z: Matrix) -> Matrix:
    if sp.issparse(Z):
        return sp.csr_matrix((Z.data**2, Z.indices, Z.indptr), Z.shape)
    return Z**2


def row_norms(Z: Matrix) -> Floats:
    """Squared. Refuses rows that a solver could not multiply."""
    dense = not sp.issparse(Z)
    with np.errstate(over="ignore"):
        norms = (
            np.einsum("ij,ij->i", Z, Z) if dense else squares(Z) @ np.ones(Z.shape[1])
        )
    if not norms.max() < 1e120:
        raise ValueError("X is too large to square: scale X")
    return norms
