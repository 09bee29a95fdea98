"""Sparse inverse covariance, by one Lasso for each variable."""

from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats
from ..._core.deadline import Deadline
from ..._core.progress import Progress
from ..._core.threads import checkpoint
from .compiled import _lasso

_MAX_EPOCHS = 1000


@dataclass(frozen=True)
class InverseCovariance:
    covariance: Floats
    precision: Floats
    history: list[tuple[float, float]]  # The objective and the gap after each sweep.


def log_determinant(A: Floats) -> float:
    """Minus infinity unless A is positive definite."""
    try:
        return 2 * float(np.log(np.linalg.cholesky(A).diagonal()).sum())
    except np.linalg.LinAlgError:
        return -np.inf


def _regress(
    G: Floats, S: Floats, j: int, alpha: float, beta: Floats, seconds: float = np.inf
) -> tuple[Floats, float, float]:
    """Minimise beta'G beta / 2 - S[j] . beta + alpha |beta|_1 in place, with beta[j] = 0.

    Returns G beta, the objective plus S[j, j] / 2, and the gap.
    """
    norms = np.sqrt(S.diagonal())
    norms[j] = 0
    solver = _lasso.GramDescent(G, S[j], S[j, j], norms, np.ones(len(S)), False)
    zero, epochs = np.zeros(1), np.zeros(1, np.intp)
    objective, gap = solver.solve(
        beta[None], zero + alpha, zero, zero, epochs, _MAX_EPOCHS, seconds, checkpoint
    )[:, 0]
    return S[j] - np.asarray(solver.c)[: len(S)], objective, gap


def _precision(B: Floats, W: Floats) -> Floats:
    """The rows of an inverse, from each variable's regression on the others."""
    unexplained = W.diagonal() - np.einsum("ij,ij->i", B, W)
    if not (unexplained > 1e-14 * W.diagonal()).all():
        raise ValueError("the covariance of X is singular: raise alpha")
    return (np.eye(len(B)) - B) / unexplained[:, None]


def solve_graphical_lasso(
    S: Floats,
    alpha: float,
    tol: float,
    max_sweeps: int,
    deadline: Deadline,
    progress: Progress,
) -> InverseCovariance:
    """Minimise tr(S P) - log det P + alpha * the off-diagonal l1 norm of P.

    Block ascent on the dual, which maximises log det W within alpha of S, as in
    Friedman, Hastie and Tibshirani (2008). W starts feasible and definite, and
    each row is solved exactly, so it stays so.
    """
    p, variances = len(S), np.diag(S.diagonal())
    shrinkage = min(1, alpha / (np.abs(S - variances).max() or np.inf))
    W, B, history = S - shrinkage * (S - variances), np.zeros((p, p)), []
    if log_determinant(W) == -np.inf:
        raise ValueError("the covariance of X is singular or indefinite: raise alpha")
    while True:
        for j in range(p):
            checkpoint()
            row = np.clip(_regress(W, S, j, alpha, B[j])[0], S[j] - alpha, S[j] + alpha)
            row[j] = S[j, j]
            W[j] = W[:, j] = row
        rows = _precision(B, W)
        P = (rows + rows.T) / 2
        penalty = alpha * (np.abs(P).sum() - P.trace())
        objective = float(np.vdot(S, P) + penalty) - log_determinant(P)
        history.append((objective, max(0.0, objective - log_determinant(W) - p)))
        progress.advance(1, f"gap {history[-1][1]:.2g}")
        if history[-1][1] <= tol or len(history) >= max_sweeps or deadline.passed:
            return InverseCovariance(W, P, history)


def select_neighbourhoods(
    S: Floats, alpha: float, both_ends: bool, deadline: Deadline
) -> InverseCovariance:
    """Meinshausen and Buhlmann (2006): an edge is one that both ends, or either, choose."""
    B, totals = np.zeros_like(S), np.zeros(2)
    for j in range(len(S)):
        totals += _regress(S, S, j, alpha, B[j], deadline.seconds_left)[1:]
    rows = _precision(B, S)
    P = (rows + rows.T) / 2
    if both_ends:
        P *= (rows != 0) & (rows.T != 0)
    return InverseCovariance(
        np.linalg.pinv(P, hermitian=True), P, [(totals[0], totals[1])]
    )
