"""Linear support vector regression without an intercept, in the dual or the primal.

minimise |w|^2 / 2 + sum_i costs_i max(0, |y_i - <z_i, w>| - epsilon)^p,  p = 1 or 2
"""

import math
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Matrix
from ..._core.threads import checkpoint
from ..stopping import Limits, Outcome
from .compiled import _hinge
from .handover import descend_or_hand_over
from .hinges import TubeHinges, stretched_fit
from .margin_newton import Local, MarginRisk, newton_or_hand_over
from .margins import MarginFit


@dataclass(frozen=True)
class Tube(MarginRisk):
    y: Floats
    epsilon: float
    costs: Floats
    squared: bool

    def at(self, z: Floats) -> Local:
        excess = z - self.y - np.clip(z - self.y, -self.epsilon, self.epsilon)
        pull = self.costs * excess
        is_outside = np.abs(z - self.y) >= self.epsilon
        return Local(float(pull @ excess), 2 * pull, 2 * self.costs * is_outside)

    @property
    def n_margins(self) -> float:
        return 2 * len(self.y)

    def listed(self) -> TubeHinges:
        return TubeHinges(self.y, self.epsilon, self.costs, self.squared)


def _solve_dual(
    Z: Matrix, norms: Floats, tube: Tube, limits: Limits, seed: int
) -> MarginFit:
    hinges, signs = tube.listed(), np.ones(Z.shape[0])
    alpha, w = np.zeros(Z.shape[0]), np.zeros(Z.shape[1])

    def descend(limits: Limits) -> MarginFit:
        ends = limits.tol, limits.max_steps, limits.deadline.seconds_left
        problem = Z, norms, signs, tube.costs, tube.squared
        span, passes = _hinge.dual_descent(
            *problem, alpha, w, *ends, seed, checkpoint, tube.y, tube.epsilon
        )
        outcome = limits.outcome(math.ceil(passes), span, limits.tol, "gradient span")
        lower = hinges.dual_value(
            np.r_[alpha * (signs > 0), alpha * (signs < 0)][None], w
        )
        return stretched_fit(hinges, w, Z @ w, lower, outcome)

    return descend_or_hand_over(descend, Z, hinges, limits)


def solve_tube(
    Z: Matrix, norms: Floats, tube: Tube, in_primal: bool, limits: Limits, seed: int
) -> MarginFit:
    """`norms` are the rows' squared norms. Only the squared loss can be solved `in_primal`."""
    unit = float(
        np.average(np.maximum(np.abs(tube.y) - tube.epsilon, 0), weights=tube.costs)
    )
    if not unit:
        return MarginFit(np.zeros(Z.shape[1]), 0.0, 0.0, Outcome())
    # In this unit the losses at w = 0 average about 1, as those of a classifier do.
    costs = tube.costs if tube.squared else tube.costs / unit
    tube = Tube(tube.y / unit, tube.epsilon / unit, costs, tube.squared)
    if in_primal:
        fit = newton_or_hand_over(Z, tube, limits)
    else:
        fit = _solve_dual(Z, norms, tube, limits, seed)
    outcome = fit.outcome.scaled(unit**2 if fit.outcome.measure == "duality gap" else 1)
    return MarginFit(unit * fit.w, unit**2 * fit.objective, unit**2 * fit.gap, outcome)
