"""Sparse inverse covariance, by one Lasso for each variable.

The work is done on the correlations R, where the penalty differs by entry, so that the
variables' units do not matter to rounding.
"""

from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats
from ..._core.deadline import Deadline, abandoned_at
from ..._core.threads import Team, checkpoint, slices
from ..linalg.conjugate_gradients import conjugate_gradients
from ..linalg.definite import Cholesky
from ..linalg.eigen import dense_eigenpairs
from ..linalg.panels import product
from ..stopping import Limits, Outcome
from .compiled import _lasso

_MAX_EPOCHS = 1000
"""Sweeps of one Lasso. Exact steps end it far sooner, so it only guards against a stall."""

_COLUMNS_A_SOLVE = 128
"""Columns of an inverse: enough for BLAS, and few enough that Ctrl-C is heard."""

_EPSILON = float(np.finfo(float).eps)

_SINGULAR = 1e-14
"""The share of a variance below which only rounding leaves it unexplained."""

_SAFE_START = 1e-8
"""The share of each variance that a start must leave unexplained, for its Lassos to keep
half of their digits."""

_FIRST_RIDGE, _RIDGE_STEP = 0.1, 0.8
"""The least eigenvalue of a start that needs a ridge, and the share of it that the ridge
loses after a sweep. Nearer to 1, the rows would have no room left to move in."""

_MOST_RIDGES = 1000
"""Such sweeps. They seldom number a hundred, so it only guards against a stall."""

_NEWTON_PERIOD, _CG_STEPS = 10, 500
"""Sweeps between Newton steps, more than a well-conditioned fit needs; and the products
in such a step, which cost about as much as those sweeps."""

_PLAIN_ROUNDING = 1e-11
"""An error in the objective that is too small to count towards the gap."""

_FLOAT32_ERROR = 1e-5
"""How negative an eigenvalue of R may be, from rounding to float32 alone."""

_DEPENDENT = (
    "the covariance of X is singular, and alpha is too small beside its entries to make "
    "up for that: raise alpha, or drop a column that the others determine"
)
_UNBOUNDED = (
    "the objective has no minimum: the covariance X is not positive semi-definite, and "
    "no matrix within alpha={:g} of it is. Raise alpha"
)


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


def _least_eigenpair(A: Floats) -> tuple[float, Floats]:
    values, v = dense_eigenpairs(-A, 1, Team(1))
    return -float(values[0]), v


class _Correlations:
    """The problem for variables of variance 1, where entry ij has the penalty `bounds`."""

    def __init__(self, S: Floats, alpha: float) -> None:
        self.alpha, self.deviations = alpha, np.sqrt(S.diagonal())
        self.units = np.outer(self.deviations, self.deviations)
        self.R, self.bounds = S / self.units, alpha / self.units
        np.fill_diagonal(self.R, 1)
        np.fill_diagonal(self.bounds, 0)

    def regress(self, G: Floats, j: int, beta: Floats) -> tuple[Floats, float, float]:
        """Minimise beta'G beta / 2 - R[j] . beta + bounds[j] . |beta| in place.

        beta[j] stays 0. Returns G beta, the objective plus 1 / 2, and the gap.
        """
        checkpoint()
        r, norms = self.R[j], np.sqrt(G.diagonal())
        norms[j] = 0
        solver = _lasso.GramDescent(G, r, G[j, j], norms, self.bounds[j], False)
        zero, epochs = np.zeros(1), np.zeros(1, np.intp)
        objective, gap = solver.solve(
            beta[None], zero + 1, zero, zero, epochs, _MAX_EPOCHS, np.inf, checkpoint
        )[:, 0]
        return r - np.asarray(solver.c)[: len(r)], objective, gap

    def sweep(self, W: Floats, B: Floats) -> Floats:
        """Give each row of W in turn the largest determinant, and return a precision."""
        for j, (r, bound) in enumerate(zip(self.R, self.bounds, strict=True)):
            row = self.regress(W, j, B[j])[0].clip(r - bound, r + bound)
            row[j] = W[j, j]
            W[j] = W[:, j] = row
        rows = _precision(B, W)
        return (rows + rows.T) / 2

    def linear_part(self, P: Floats) -> float:
        """The objective without its determinant."""
        return float(np.vdot(self.R, P) + np.vdot(self.bounds, np.abs(P)))

    def objective(self, P: Floats) -> float:
        return self.linear_part(P) - log_determinant(P)

    def newton(self, W: Floats, P: Floats, deadline: Deadline) -> Floats:
        """Take a Newton step in W on the entries where P is zero, in place if it pays.

        Returns the step's precision, or P if that is better. Near a singular W, rows that
        were solved one by one disagree for many sweeps after W itself is accurate.
        """
        Q, free = _inverse(W), P == 0

        def times(move: Floats) -> Floats:
            checkpoint()
            response = product(product(Q, move), Q)
            return free * (response + response.T) / 2

        curvatures = np.outer(Q.diagonal(), Q.diagonal()) + Q * Q
        move = conjugate_gradients(
            times, free * Q, 1 / curvatures, _SINGULAR, _CG_STEPS, deadline
        )
        new = Q - product(product(Q, move), Q)
        new = np.where(free, 0, (new + new.T) / 2)
        moved = (W + move).clip(self.R - self.bounds, self.R + self.bounds)
        if log_determinant(moved) > log_determinant(W):
            W[:] = moved
        return min(P, new, key=self.objective)

    def shrunk(self) -> Floats | None:
        """R, moved towards the identity as far as alpha allows, if that is a safe start."""
        edges = self.R - np.eye(len(self.R))
        largest = np.abs(edges * self.units).max()
        W = self.R - edges * (self.alpha / largest if largest > self.alpha else 1)
        try:
            unexplained = Cholesky(W).lower.diagonal().min() ** 2
        except np.linalg.LinAlgError:
            return None
        return W if unexplained > _SAFE_START else None


def _precision(B: Floats, W: Floats) -> Floats:
    """Read the rows of an inverse from each variable's regression on the others."""
    unexplained = W.diagonal() - np.einsum("ij,ij->i", B, W)
    if not (unexplained > _SINGULAR).all():
        raise ValueError(_DEPENDENT)
    return (np.eye(len(B)) - B) / unexplained[:, None]


def _definite_start(problem: _Correlations, B: Floats) -> Floats | None:
    """Find a definite W within the bounds of R, or raise a ValueError that none exists.

    A ridge makes R definite. Each sweep then raises the least eigenvalue, and the ridge
    gives up most of that. If it cannot reach 0, the precision grows along a direction in
    which the objective falls for ever, and that is the proof.
    """
    W = problem.R.copy()
    ridge = _FIRST_RIDGE - min(0.0, _least_eigenpair(W)[0])
    indefinite = ridge > _FIRST_RIDGE + _FLOAT32_ERROR
    for _ in range(_MOST_RIDGES):
        np.fill_diagonal(W, 1 + ridge)
        P = problem.sweep(W, B)
        least, v = _least_eigenpair(W)
        if (room := _RIDGE_STEP * least) >= ridge:
            np.fill_diagonal(W, 1)
            return W
        falls = problem.linear_part(v @ v.T) < 0 or (
            problem.linear_part(P) < 0 and log_determinant(P) > -np.inf
        )
        if indefinite and (falls or room < _SAFE_START * ridge):
            raise ValueError(_UNBOUNDED.format(problem.alpha))
        if falls or room < _SINGULAR:
            raise ValueError(_DEPENDENT)
        ridge -= room
    return None


def solve_graphical_lasso(S: Floats, alpha: float, limits: Limits) -> InverseCovariance:
    """Minimise tr(S P) - log det P + alpha * the off-diagonal l1 norm of P.

    Block ascent on the dual, which maximises log det W within alpha of S, as in
    Friedman, Hastie and Tibshirani (2008). W starts feasible and definite, and
    each row is solved exactly, so it stays so. `limits.tol` bounds the gap, and a step
    is a sweep over the rows. The objective moves by a constant with the units, so its size
    says nothing of how small the gap should be.
    """
    p, problem = len(S), _Correlations(S, alpha)
    W, B, offset = problem.shrunk(), np.zeros((p, p)), np.log(S.diagonal()).sum()
    history: list[tuple[float, float]] = []

    def record(P: Floats) -> tuple[float, bool]:
        """Return the gap, and whether rounding makes up most of it."""
        objective = problem.objective(P)
        dual = -np.inf if W is None else log_determinant(W) + p
        noise = max(0.0, _EPSILON * float(np.abs(P).sum()) - _PLAIN_ROUNDING)
        gap = max(0.0, objective - dual) + noise
        history.append((objective + float(offset), gap))
        limits.progress.advance(1, f"gap {gap:.2g}")
        return gap, limits.tol < noise > gap / 2

    P: Floats = np.eye(p)
    gap, stuck = np.inf, False
    with abandoned_at(limits.deadline):
        W = _definite_start(problem, B) if W is None else W
        while W is not None:
            latest = problem.sweep(W, B)
            if len(history) % _NEWTON_PERIOD == _NEWTON_PERIOD - 1:
                latest = problem.newton(W, latest, limits.deadline)
            P, (gap, stuck) = latest, record(latest)
            if limits.verdict(len(history), gap, limits.tol, stuck=stuck):
                break
    n_sweeps = len(history)
    # No sweep may have ended, or its rows may disagree too much to be definite.
    if gap == np.inf:
        P = np.eye(p) if W is None else _inverse(W)
        if problem.objective(P) >= p:
            P = np.eye(p)
        del history[-1:]
        gap = record(P)[0]
    covariance = (np.eye(p) if W is None else W) * problem.units
    np.fill_diagonal(covariance, S.diagonal())
    outcome = limits.outcome(n_sweeps, gap, limits.tol)
    return InverseCovariance(covariance, P / problem.units, history, outcome)


def select_neighbourhoods(
    S: Floats, alpha: float, both_ends: bool, limits: Limits
) -> InverseCovariance:
    """Join two variables if both their Lassos, or either, choose the other.

    `limits.tol` bounds the total gap, relative to the total objective at zero.
    Meinshausen and Buhlmann (2006).
    """
    p, problem = len(S), _Correlations(S, alpha)
    # A Lasso that there is no time for stays at zero, where its objective bounds its gap.
    B, results = np.zeros((p, p)), np.full((p, 2), 0.5)
    with abandoned_at(limits.deadline):
        for j in range(p):
            beta = np.zeros(p)
            results[j], B[j] = problem.regress(problem.R, j, beta)[1:], beta
    rows = _precision(B, problem.R)
    P = (rows + rows.T) / 2
    if both_ends:
        P[(rows == 0) | (rows.T == 0)] = 0
    objective, gap = S.diagonal() @ results
    outcome = limits.outcome(0, gap, limits.goal(S.trace() / 2, objective))
    covariance, history = _inverse(P) * problem.units, [(objective, gap)]
    return InverseCovariance(covariance, P / problem.units, history, outcome)


def is_semidefinite(S: Floats) -> bool:
    """Whether S, whose diagonal is positive, is a covariance but for rounding."""
    return log_determinant(S + _FLOAT32_ERROR * np.diag(S.diagonal())) > -np.inf
