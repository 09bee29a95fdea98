"""What the solvers that visit rows share: their result and the rows' norms."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..stopping import Outcome


@dataclass(frozen=True)
class MarginFit:
    w: Floats
    objective: float
    gap: float
    outcome: Outcome


def squares(Z: Matrix) -> Matrix:
    if sp.issparse(Z):
        return sp.csr_matrix((Z.data**2, Z.indices, Z.indptr), Z.shape)
    return Z**2


def row_norms(Z: Matrix) -> Floats:
    """Return the squared norms, and refuse rows that a solver could not multiply."""
    dense = not sp.issparse(Z)
    with np.errstate(over="ignore"):
        norms = (
            np.einsum("ij,ij->i", Z, Z) if dense else squares(Z) @ np.ones(Z.shape[1])
        )
    if not norms.max() < 1e120:
        raise ValueError("X is too large to square: scale X")
    return norms
