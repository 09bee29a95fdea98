"""The linear system of an interior-point step, and what it costs.

It is factored whole if W is small enough. Otherwise it is solved by conjugate gradients,
which a factor for the longest columns and the diagonal for the rest precondition.
"""

import math

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..._core.deadline import Deadline
from ..linalg.conjugate_gradients import conjugate_gradients
from ..linalg.definite import Cholesky
from ..linalg.panels import product
from .hinges import Hinges
from .margins import squares

_MOST_UNKNOWNS = 4000  # In a whole factor, which then takes 128 MB and about a second.
_MOST_FACTORED = 500  # Unknowns in the factored part of a preconditioner.
_MOST_DENSE_ENTRIES = 3e7  # In a dense copy of sparse rows, or 240 MB.
_DENSE_ENOUGH = 0.2  # The share of non-zeros from which BLAS is faster on a dense copy.
_MOST_CG_STEPS = 1000
_CG_ERROR = 1e-4  # The share of the gap that the error of a rough step may be worth.
_AMBITION = 0.01
"""The share of the goal that exact steps aim for. Those digits take a step or two, and
bring the margins about as near as descent's `tol` would."""

_TYPICAL_STEPS, _TYPICAL_CG_STEPS = 25, 400
# Nanoseconds in a step: Python's, for each margin, and for a multiplication in BLAS.
_FIXED_COST, _MARGIN_COST, _BLAS_COST = 2e5, 150, 0.06


def suits_dense_rows(Z: Matrix, n_outputs: int) -> bool:
    """Whether a dense copy of Z is affordable, and makes the steps cheaper."""
    n, d = Z.shape
    if not sp.issparse(Z):
        return True
    if n * min(d, Z.nnz) > _MOST_DENSE_ENTRIES:
        return False
    return bool(Z.nnz > _DENSE_ENOUGH * n * d or n < min(d, _MOST_UNKNOWNS / n_outputs))


def _n_unknowns(Z: Matrix, n_outputs: int) -> int:
    return int(
        n_outputs * (min(Z.shape) if suits_dense_rows(Z, n_outputs) else Z.shape[1])
    )


def ambition(Z: Matrix, n_outputs: int) -> float:
    """The share of the goal for the gap that the interior-point method would aim for."""
    return _AMBITION if _n_unknowns(Z, n_outputs) <= _MOST_UNKNOWNS else 1.0


def interior_cost(Z: Matrix, n_outputs: int, n_margins: float) -> float:
    """Roughly the nanoseconds that the interior-point method would take."""
    (n, d), entries = Z.shape, Z.size
    whole, size = suits_dense_rows(Z, n_outputs), _n_unknowns(Z, n_outputs)
    if size > _MOST_UNKNOWNS:
        solves = _TYPICAL_CG_STEPS * 2 * (entries * n_outputs + 10 * n_margins)
    elif whole or n_outputs > 1:
        solves = _BLAS_COST * size**2 * (n + size / 3)
    else:
        solves = entries**2 / n + _BLAS_COST * size**3 / 3
    step = _FIXED_COST + _MARGIN_COST * n_margins + 8 * entries + solves
    turn = 8 * _BLAS_COST * n * d * min(n, d) if whole else 0
    return float(_TYPICAL_STEPS * step + turn)


class StepSystem:
    """Solves with the identity plus the hinges' curvature in W."""

    def __init__(self, Z: Matrix, hinges: Hinges) -> None:
        self.Z, self.hinges = Z, hinges
        n_outputs = math.prod(hinges.outputs)
        self._exact = n_outputs * Z.shape[1] <= _MOST_UNKNOWNS
        self.ambition = _AMBITION if self._exact else 1.0
        self._block = Z
        if not self._exact:
            self._squares = squares(Z)
            lengths = np.ones(Z.shape[0]) @ self._squares
            longest = np.argsort(-lengths)[: max(1, _MOST_FACTORED // n_outputs)]
            self._columns = np.sort(longest)
            self._block = Z[:, self._columns]

    def factor(self, stiffness: Floats) -> None:
        self.stiffness, self.total = stiffness, stiffness.sum(axis=0)
        self._shares = stiffness / self.total
        H = self.hinges.hessian(self._block, stiffness)
        self._scales = (1 + np.abs(H.diagonal())) ** -0.5
        H *= self._scales
        H *= self._scales[:, None]
        np.fill_diagonal(H, 1)
        self._factor = Cholesky(np.nan_to_num(H, copy=False), forgiving=True)
        self.least_pivot = float(self._factor.lower.diagonal().min())
        if not self._exact:
            self._diagonal = 1 + self._squares.T @ self.hinges.diagonal(stiffness)

    def opening(self, dW: Floats) -> Floats:
        """The room that this change gives each piece, once its hinge has settled."""
        opening = np.zeros(self.stiffness.shape)
        opening[1:] = self.hinges.margins(product(self.Z, dW))
        for _ in range(2):  # The first pass cancels in the stiffest piece.
            opening -= np.einsum("ji,ji->i", self._shares, opening)
        return opening

    def _times(self, dW: Floats) -> Floats:
        resistance = (self.stiffness * self.opening(dW))[1:]
        return dW + product(self.Z.T, self.hinges.pulls(resistance))

    def _solve_block(self, B: Floats) -> Floats:
        flat = self._scales * self._factor.solve(self._scales * B.ravel())
        return flat.reshape(B.shape)

    def _precondition(self, B: Floats) -> Floats:
        X = B / self._diagonal
        X[self._columns] = self._solve_block(B[self._columns])
        return X

    def solve(self, B: Floats, gap: float) -> Floats:
        """Solve exactly, or else as accurately as the present `gap` calls for."""
        if self._exact:
            return self._solve_block(B)
        size = float(np.vdot(B, self._precondition(B)))
        accuracy = min(0.1, math.sqrt(_CG_ERROR * gap / size)) if size > 0 else 1
        ends = accuracy, _MOST_CG_STEPS, Deadline()
        return conjugate_gradients(self._times, B, self._precondition, *ends)
