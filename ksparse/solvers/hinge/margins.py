"""What the solvers that visit rows share: their result, and sums over the rows."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..._core.sparse_arrays import csr
from ..._core.threads import checkpoint, slices
from ..stopping import Outcome
from .compiled import _hinge

_EPSILON = float(np.finfo(float).eps)
_TRIFLING_BLUR = 1e-12  # Of a margin. A closer bound is not worth a pass over the rows.
_ROWS_A_PRODUCT = 1024  # Few enough for their copy to stay in the cache.


@dataclass(frozen=True)
class MarginFit:
    w: Floats
    objective: float
    gap: float
    outcome: Outcome

    @property
    def lower(self) -> float:
        """A bound on the minimum, less what rounding this difference could add."""
        return (1 - 1e-15) * self.objective - self.gap


def squares(Z: Matrix) -> Matrix:
    if sp.issparse(Z):
        return csr((Z.data**2, Z.indices, Z.indptr), Z.shape)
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


def allow_for_rounding(fit: MarginFit, Z: Matrix, norms: Floats) -> MarginFit:
    """Widen the gap by what the rounding of the scores can hide, as under large offsets.

    `norms` are the rows' squared norms. The multipliers sum to twice the objective at most.
    """
    blur = _EPSILON * math.sqrt(norms.max() * (fit.w @ fit.w))
    if blur > _TRIFLING_BLUR:
        blur = _EPSILON * float((abs(Z) @ np.abs(fit.w)).max())
    gap = min(fit.gap + 4 * blur * fit.objective, fit.objective)
    return MarginFit(fit.w, fit.objective, gap, fit.outcome)


def normal_matrix(Z: Matrix, weights: Floats) -> Floats:
    """Z' diag(weights) Z, from the rows whose weight is not 0."""
    if sp.issparse(Z):
        return _hinge.sparse_normal_matrix(Z, weights, checkpoint)
    H, used = np.zeros((Z.shape[1], Z.shape[1])), weights.nonzero()[0]
    for part in slices(len(used), _ROWS_A_PRODUCT):
        checkpoint()
        rows = Z[used[part]]
        H += (rows.T * weights[used[part]]) @ rows
    return H
