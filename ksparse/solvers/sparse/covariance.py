"""Sparse inverse covariance, by one Lasso for each variable."""

from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, checkpoint, slices
from ..linalg.definite import Cholesky
from ..linalg.eigen import dense_eigenpairs
from ..linalg.panels import product
from ..stopping import Limits, Outcome
from .compiled import _lasso

_MAX_EPOCHS = 1000
"""Sweeps of one Lasso. Exact steps end it far sooner, so it only guards against a stall."""

_COLUMNS_A_SOLVE = 128
"""Columns of an inverse: enough for BLAS, and few enough that Ctrl-C is heard."""


@dataclass(frozen=True)
class InverseCovariance:
    covariance: Floats
    precision: Floats
    history: list[tuple[float, float]]  # The objective and the gap after each sweep.
    outcome: Outcome


def log_determinant(A: Floats) -> float:
    """Return minus infinity unless A is positive definite."""
    try:
        return 2 * float(np.log(Cholesky(A).lower.diagonal()).sum())
    except np.linalg.LinAlgError:
        return -np.inf


def _inverse(A: Floats) -> Floats:
    """Invert a symmetric A. If it is singular, that gives its pseudo-inverse."""
    try:
        factor, inverse = Cholesky(A), np.eye(len(A))
    except np.linalg.LinAlgError:
        values, V = dense_eigenpairs(A.copy(), len(A), Team(1))
        kept = np.abs(values) > 1e-15 * np.abs(values).max()
        return product(V[:, kept] / values[kept], V[:, kept].T)
    for part in slices(len(A), _COLUMNS_A_SOLVE):
        checkpoint()
        inverse[part] = factor.solve(inverse[part].T).T
    return (inverse + inverse.T) / 2


def _regress(
    G: Floats, S: Floats, j: int, alpha: float, beta: Floats
) -> tuple[Floats, float, float]:
    """Minimise beta'G beta / 2 - S[j] . beta + alpha |beta|_1 in place, with beta[j] = 0.

    Returns G beta, the objective plus S[j, j] / 2, and the gap.
    """
    checkpoint()
    norms = np.sqrt(S.diagonal())
    norms[j] = 0
    solver = _lasso.GramDescent(G, S[j], S[j, j], norms, np.ones(len(S)), False)
    zero, epochs = np.zeros(1), np.zeros(1, np.intp)
    objective, gap = solver.solve(
        beta[None], zero + alpha, zero, zero, epochs, _MAX_EPOCHS, np.inf, checkpoint
    )[:, 0]
    return S[j] - np.asarray(solver.c)[: len(S)], objective, gap


def _precision(B: Floats, W: Floats) -> Floats:
    """Read the rows of an inverse from each variable's regression on the others."""
    unexplained = W.diagonal() - np.einsum("ij,ij->i", B, W)
    if not (unexplained > 1e-14 * W.diagonal()).all():
        raise ValueError("the covariance of X is singular: raise alpha")
    return (np.eye(len(B)) - B) / unexplained[:, None]


def _objective(S: Floats, alpha: float, P: Floats) -> float:
    penalty = alpha * (np.abs(P).sum() - P.trace())
    return float(np.vdot(S, P) + penalty) - log_determinant(P)


def solve_graphical_lasso(S: Floats, alpha: float, limits: Limits) -> InverseCovariance:
    """Minimise tr(S P) - log det P + alpha * the off-diagonal l1 norm of P.

    Block ascent on the dual, which maximises log det W within alpha of S, as in
    Friedman, Hastie and Tibshirani (2008). W starts feasible and definite, and
    each row is solved exactly, so it stays so. `limits.tol` bounds the gap, and a step
    is a sweep over the rows.
    """
    p, variances = len(S), np.diag(S.diagonal())
    shrinkage = min(1, alpha / (np.abs(S - variances).max() or np.inf))
    W, B = S - shrinkage * (S - variances), np.zeros((p, p))
    if log_determinant(W) == -np.inf:
        raise ValueError("the covariance of X is singular or indefinite: raise alpha")
    history: list[tuple[float, float]] = []

    def record(objective: float) -> float:
        gap = max(0.0, objective - log_determinant(W) - p)
        history.append((objective, gap))
        limits.progress.advance(1, f"gap {gap:.2g}")
        return gap

    P: Floats
    gap = np.inf
    with abandoned_at(limits.deadline):
        while not history or not limits.verdict(len(history), gap, limits.tol):
            for j in range(p):
                row = _regress(W, S, j, alpha, B[j])[0].clip(S[j] - alpha, S[j] + alpha)
                row[j] = S[j, j]
                W[j] = W[:, j] = row
            rows = _precision(B, W)
            latest = (rows + rows.T) / 2
            P, gap = latest, record(_objective(S, alpha, latest))
    n_sweeps = len(history)
    # No sweep may have ended, or its rows may disagree too much to be definite.
    if gap == np.inf:
        P, empty = _inverse(W), np.diag(1 / S.diagonal())
        objective, of_empty = _objective(S, alpha, P), p + np.log(S.diagonal()).sum()
        if of_empty <= objective:
            P, objective = empty, float(of_empty)
        del history[-1:]
        gap = record(objective)
    return InverseCovariance(W, P, history, limits.outcome(n_sweeps, gap, limits.tol))


def select_neighbourhoods(
    S: Floats, alpha: float, both_ends: bool, limits: Limits
) -> InverseCovariance:
    """Join two variables if both their Lassos, or either, choose the other.

    `limits.tol` bounds the total gap, relative to the total objective at zero.
    Meinshausen and Buhlmann (2006).
    """
    # A Lasso that there is no time for stays at zero, where its objective bounds its gap.
    B, results = np.zeros_like(S), np.c_[S.diagonal(), S.diagonal()] / 2
    with abandoned_at(limits.deadline):
        for j in range(len(S)):
            beta = np.zeros(len(S))
            results[j], B[j] = _regress(S, S, j, alpha, beta)[1:], beta
    rows = _precision(B, S)
    P = (rows + rows.T) / 2
    if both_ends:
        P[(rows == 0) | (rows.T == 0)] = 0
    objective, gap = results.sum(axis=0)
    outcome = limits.outcome(0, gap, limits.tol * S.trace() / 2)
    return InverseCovariance(_inverse(P), P, [(objective, gap)], outcome)
