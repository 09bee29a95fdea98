"""Logistic regression without an intercept, in the dual, by `logistic_descent.pxi`.

    minimise |w|^2 / 2 + sum_i costs_i log(1 + exp(-signs_i <z_i, w>))

On wide, sparse rows of modest length it needs a few passes, where Newton's method needs dozens.
"""

import numpy as np
from scipy.special import expit, log_expit

from ..._core.aliases import Floats, Matrix
from ..._core.threads import checkpoint
from ..stopping import Limits
from .compiled import _hinge
from .margins import MarginFit

_FIRST_LOGIT = -40.0  # Its multiplier is 0, but for rounding.
_LAG = 4  # The gap that a pass meets is about so many times that which it leaves.


def solve_logistic_dual(
    Z: Matrix, norms: Floats, signs: Floats, costs: Floats, limits: Limits
) -> MarginFit:
    """`tol` is relative to the objective at w = 0, and a step is a pass."""
    logits, w = np.full(len(signs), _FIRST_LOGIT), np.zeros(Z.shape[1])
    at_zero, n_passes = float(np.log(2) * costs.sum()), 0
    goal = limits.goal(at_zero)
    while True:
        met = _hinge.logistic_pass(
            Z, norms, signs, costs, logits, w, n_passes, checkpoint
        )
        n_passes += 1
        if not limits.verdict(n_passes, met / _LAG, goal):
            continue
        margins, shares = signs * (Z @ w), expit(logits)
        losses = -log_expit(margins)
        # Each sample's part of the gap is the divergence between its two probabilities.
        parts = losses + log_expit(-logits) + shares * (logits + margins)
        objective, gap = (
            float(w @ w / 2 + costs @ losses),
            max(0.0, float(costs @ parts)),
        )
        goal = limits.margin_goal(at_zero, objective)
        if outcome := limits.verdict(n_passes, gap, goal):
            return MarginFit(w, objective, gap, outcome)
