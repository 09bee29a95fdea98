"""Two-class linear SVMs without an intercept, in the dual or the primal.

minimise |w|^2 / 2 + sum_i costs_i max(0, 1 - signs_i <z_i, w>)^p,  p = 1 or 2
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..._core.threads import Team, checkpoint
from ...losses import SquaredHinge
from ...penalties import L1
from ..linalg.design import Design
from ..proximal.fista import ProximalSolver
from ..proximal.risk import Risk
from ..stopping import Limits
from .compiled import _hinge
from .margin_newton import Local, MarginRisk, newton
from .margins import MarginFit, Stopping

_PROXIMAL_STEPS = 20  # That count as one iteration.


@dataclass(frozen=True)
class _SquaredHinge(MarginRisk):
    signs: Floats
    costs: Floats

    def at(self, z: Floats) -> Local:
        shortfall = np.maximum(1 - self.signs * z, 0)
        pull = self.costs * shortfall
        return Local(
            float(pull @ shortfall), -2 * self.signs * pull, 2 * self.costs * (pull > 0)
        )


def solve_primal(
    Z: Matrix, signs: Floats, costs: Floats, stopping: Stopping
) -> MarginFit:
    """For the squared hinge. LIBLINEAR's rule on the gradient applies beside the gap,
    since one column of large values can meet that rule alone."""
    share = float(costs @ (signs > 0) / costs.sum())
    gradient_tol = max(stopping.tol * min(share, 1 - share), 1e-13)
    return newton(Z, _SquaredHinge(signs, costs), stopping, None, gradient_tol)


def solve_sparse(
    Z: Matrix, signs: Floats, costs: Floats, stopping: Stopping
) -> MarginFit:
    """For the squared hinge, with |w|_1 as the penalty."""
    columns = Z.tocsc() if sp.issparse(Z) else Z
    design = Design(columns, np.zeros(len(signs)), None, False, Team(1))
    solver = ProximalSolver(
        design, Risk(SquaredHinge(), signs[:, None], costs[:, None], 1), L1()
    )
    limits = Limits(
        stopping.tol, _PROXIMAL_STEPS * stopping.max_iter, stopping.deadline
    )
    fit = solver.solve(1.0, limits)
    n_iter = math.ceil(fit.outcome.n_steps / _PROXIMAL_STEPS)
    return MarginFit(fit.W[:, 0], fit.objective, fit.gap, n_iter, fit.outcome.converged)


def solve_dual(
    Z: Matrix,
    norms: Floats,
    signs: Floats,
    costs: Floats,
    squared: bool,
    stopping: Stopping,
    seed: int,
) -> MarginFit:
    """`norms` are the squared norms of the rows."""
    limits = stopping.tol, stopping.max_iter, stopping.deadline.seconds_left
    w, alpha, span, passes = _hinge.dual_descent(
        Z, norms, signs, costs, squared, *limits, seed, checkpoint
    )
    slack = 1 - signs * (Z @ w)
    losses = costs * np.maximum(slack, 0) ** (1 + squared)
    gaps = losses - alpha * slack + squared * alpha**2 / (4 * costs)
    objective = float(w @ w / 2 + losses.sum())
    gap = min(max(0.0, float(gaps.sum())), objective)
    return MarginFit(w, objective, gap, math.ceil(passes), span <= stopping.tol)
