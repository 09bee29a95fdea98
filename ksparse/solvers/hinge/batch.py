"""Two-class problems that the proximal solver takes, on all the rows at once.

They are SGD's, where its steps fail.
"""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ... import losses
from ..._core.aliases import Array, Floats, Matrix
from ..._core.threads import Team
from ...losses.base import within
from ...penalties import L1, ElasticNet
from ..linalg.design import Design
from ..linalg.rotation import Rotation
from ..proximal.fista import ProximalSolver
from ..proximal.risk import Risk
from ..stopping import Limits
from .margins import MarginFit

_PROXIMAL_STEPS = 20  # That count as one of `max_iter`, being far weaker than Newton's.


class _ModifiedHuber(losses.Loss):
    """The squared hinge, continued as a line from a margin of -1."""

    target = "sign"

    def value(self, y: Array, z: Floats) -> Floats:
        pull = -y * self.derivative(y, z)
        return pull * (1 - y * z - pull / 4)

    def derivative(self, y: Array, z: Floats) -> Floats:
        return -2 * y * np.clip(1 - y * z, 0, 2)

    def conjugate(self, y: Array, u: Floats) -> Floats:
        return np.where(within(-y * u, 0, 4), y * u + u**2 / 4, np.inf)


class _SquaredInsensitive(losses.Loss):
    """max(0, |y - z| - epsilon)^2."""

    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon

    def value(self, y: Array, z: Floats) -> Floats:
        return self.derivative(y, z) ** 2 / 4

    def derivative(self, y: Array, z: Floats) -> Floats:
        return 2 * (z - y - np.clip(z - y, -self.epsilon, self.epsilon))

    def conjugate(self, y: Array, u: Floats) -> Floats:
        return y * u + self.epsilon * np.abs(u) + u**2 / 4


def named_loss(name: str, epsilon: float) -> losses.Loss:
    """Any of SGD's but the perceptron's, whose minimum is at w = 0."""
    return {
        "hinge": losses.Hinge(),
        "log_loss": losses.Logistic(),
        "squared_hinge": losses.SquaredHinge(),
        "modified_huber": _ModifiedHuber(),
        "squared_error": losses.Square(),
        "huber": losses.Huber(epsilon),
        "epsilon_insensitive": losses.EpsilonInsensitive(epsilon),
        "squared_epsilon_insensitive": _SquaredInsensitive(epsilon),
    }[name]


def solve_batch(
    X: Matrix,
    signs: Floats,
    weights: Floats,
    loss: losses.Loss,
    l1: float,
    l2: float,
    intercept: bool,
    limits: Limits,
) -> MarginFit:
    """Minimise the weighted sum of the losses + l1 |w|_1 + l2 |w|^2 / 2.

    The fit's weights end with the intercept, which is free, or else 0.
    """
    if not l1 and not sp.issparse(X) and X.shape[1] > len(X):
        # The solution is in the span of the rows, where Newton's steps keep more digits.
        axes = Rotation(X, whole=True)
        low = solve_batch(axes.turned, signs, weights, loss, l1, l2, intercept, limits)
        return replace(low, w=np.r_[axes.back(low.w[:-1]), low.w[-1]])
    penalty = ElasticNet(l1 / (l1 + l2)) if l2 else L1()
    columns = X.tocsc() if sp.issparse(X) else X
    design = Design(columns, 0 * weights, weights / weights.max(), intercept, Team(1))
    risk = Risk(loss, signs[:, None], weights[:, None], 1)
    limits = replace(limits, max_steps=_PROXIMAL_STEPS * limits.max_steps)
    fit = ProximalSolver(design, risk, penalty).solve(l1 + l2, limits)
    n_steps = math.ceil(fit.outcome.n_steps / _PROXIMAL_STEPS)
    outcome = replace(fit.outcome, n_steps=n_steps)
    gap = min(fit.gap, fit.objective)  # No loss is negative.
    return MarginFit(np.r_[fit.W[:, 0], fit.intercepts], fit.objective, gap, outcome)
