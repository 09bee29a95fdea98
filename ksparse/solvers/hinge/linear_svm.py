"""Linear SVMs without an intercept, for two classes or regression, in the dual or the primal."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import checkpoint
from ..stopping import Limits, Outcome
from .compiled import _hinge
from .handover import Shortcut, descend_or_hand_over, newton_or_hand_over
from .margins import MarginFit
from .samples import Multipliers, Samples


def solve_primal(samples: Samples, limits: Limits) -> MarginFit:
    """Solve for a squared loss, by Newton's method.

    For classes, the gap applies beside LIBLINEAR's rule on the gradient, since one column
    of large values can meet that rule alone.
    """
    costs, gradient_tol, n_margins = samples.costs, 0.0, 2 * len(samples.costs)
    if samples.epsilon is None:
        share, n_margins = (
            float(costs @ (samples.targets > 0) / costs.sum()),
            len(costs),
        )
        gradient_tol = max(limits.tol * min(share, 1 - share), 1e-13)
    problem = samples.Z, n_margins, lambda: samples.hinges
    return newton_or_hand_over(samples.by_newton, *problem, limits, None, gradient_tol)


def solve_dual(samples: Samples, norms: Floats, limits: Limits, seed: int) -> MarginFit:
    """Solve by coordinate descent. `norms` are the squared norms of the rows."""
    Z, epsilon = samples.Z, samples.epsilon
    alpha, w = np.zeros(Z.shape[0]), np.zeros(Z.shape[1])
    signs = samples.targets if epsilon is None else np.ones(len(alpha))
    problem = Z, norms, signs, samples.costs, samples.squared, alpha, w
    tube = () if epsilon is None else (samples.targets, epsilon)

    def descend(limits: Limits) -> MarginFit:
        ends = limits.tol, limits.max_steps, limits.deadline.seconds_left
        span, passes = _hinge.dual_descent(*problem, *ends, seed, checkpoint, *tube)
        outcome = limits.outcome(math.ceil(passes), span, limits.tol, "gradient span")
        return samples.fit(w, signs * alpha, w, outcome)

    def by_multipliers(exact: bool, effort: float) -> Callable[[Limits], MarginFit]:
        return Multipliers(samples, w, signs * alpha, exact, effort).descend

    shortcut = None
    if not samples.squared:
        cost, exact = min(
            (samples.multipliers_cost(each), each) for each in (True, False)
        )
        shortcut = Shortcut(cost, partial(by_multipliers, exact))
    return descend_or_hand_over(descend, Z, samples.hinges, limits, shortcut)


def solve_tube(
    tube: Samples, norms: Floats, in_primal: bool, limits: Limits, seed: int
) -> MarginFit:
    """Regression, where `tol` is relative to the size of y beyond the tube."""
    assert tube.epsilon is not None
    excess = np.maximum(np.abs(tube.targets) - tube.epsilon, 0)
    if not (unit := float(np.average(excess, weights=tube.costs))):
        return MarginFit(np.zeros(tube.Z.shape[1]), 0.0, 0.0, Outcome())
    # In this unit the losses at w = 0 average about 1, as those of a classifier do.
    tube = replace(
        tube,
        targets=tube.targets / unit,
        costs=tube.costs if tube.squared else tube.costs / unit,
        epsilon=tube.epsilon / unit,
    )
    fit = (
        solve_primal(tube, limits)
        if in_primal
        else solve_dual(tube, norms, limits, seed)
    )
    outcome = fit.outcome.scaled(unit**2 if fit.outcome.measure == "duality gap" else 1)
    return MarginFit(unit * fit.w, unit**2 * fit.objective, unit**2 * fit.gap, outcome)
