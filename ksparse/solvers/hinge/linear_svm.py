"""Two-class linear SVMs without an intercept, in the dual or the primal.

minimise |w|^2 / 2 + sum_i costs_i max(0, 1 - signs_i <z_i, w>)^p,  p = 1 or 2
"""

import math
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Matrix
from ..._core.threads import checkpoint
from ..stopping import Limits
from .compiled import _hinge
from .handover import descend_or_hand_over
from .hinges import SampleHinges, stretched_fit
from .margin_newton import Local, MarginRisk, newton_or_hand_over
from .margins import MarginFit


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

    @property
    def n_margins(self) -> float:
        return len(self.signs)

    def listed(self) -> SampleHinges:
        return SampleHinges(self.signs, self.costs, True)


def solve_primal(Z: Matrix, signs: Floats, costs: Floats, limits: Limits) -> MarginFit:
    """Solve for the squared hinge, by Newton's method.

    The gap applies beside LIBLINEAR's rule on the gradient, since one column of large
    values can meet that rule alone.
    """
    share = float(costs @ (signs > 0) / costs.sum())
    gradient_tol = max(limits.tol * min(share, 1 - share), 1e-13)
    return newton_or_hand_over(
        Z, _SquaredHinge(signs, costs), limits, None, gradient_tol
    )


def solve_dual(
    Z: Matrix,
    norms: Floats,
    signs: Floats,
    costs: Floats,
    squared: bool,
    limits: Limits,
    seed: int,
) -> MarginFit:
    """Solve by coordinate descent. `norms` are the squared norms of the rows."""
    hinges = SampleHinges(signs, costs, squared)
    alpha, w = np.zeros(Z.shape[0]), np.zeros(Z.shape[1])

    def descend(limits: Limits) -> MarginFit:
        ends = limits.tol, limits.max_steps, limits.deadline.seconds_left
        span, passes = _hinge.dual_descent(
            Z, norms, signs, costs, squared, alpha, w, *ends, seed, checkpoint
        )
        outcome = limits.outcome(math.ceil(passes), span, limits.tol, "gradient span")
        lower = hinges.dual_value(alpha[None], w)
        return stretched_fit(hinges, w, Z @ w, lower, outcome)

    return descend_or_hand_over(descend, Z, hinges, limits)
