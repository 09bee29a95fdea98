"""The losses of hierarchical kernel learning, each with its intercept minimised out.

Weights are positive and sum to 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit

from ..._core.aliases import Floats


@dataclass(frozen=True)
class LossPoint:
    """The loss at some scores."""

    intercept: float
    value: float
    errors: Floats  # Minus each sample's derivative.
    residual: Floats  # The weighted errors, which sum to 0.
    curvature: Floats  # Weighted too.


class SquareLoss:
    is_quadratic = True

    def __init__(self, y: Floats, weights: Floats) -> None:
        # A fold without an outlier is far from the mean of all the targets.
        self._mean = float(weights @ y)
        self.y, self.weights = y - self._mean, weights

    def at(self, f: Floats) -> LossPoint:
        intercept = float(self.weights @ (self.y - f))
        errors = self.y - f - intercept
        residual = self.weights * errors
        value = float(residual @ errors) / 2
        return LossPoint(self._mean + intercept, value, errors, residual, self.weights)

    def dual(self, point: LossPoint, s: float) -> float:
        """Evaluate the dual objective at s times the residual."""
        return s * float(point.residual @ self.y) - s * s * point.value


class LogisticLoss:
    """The logistic loss, where y holds 0 and 1, and both occur."""

    is_quadratic = False

    def __init__(self, y: Floats, weights: Floats) -> None:
        self.signs, self.weights = 2 * y - 1, weights
        self._odds = float(np.log(weights @ y) - np.log(weights @ (1 - y)))

    def at(self, f: Floats) -> LossPoint:
        # Newton's method for the intercept, kept within a bracket.
        low, high = self._odds - f.max(), self._odds - f.min()
        b = self._odds - self.weights @ f
        for _ in range(100):
            intercept, margins = float(b), self.signs * (f + b)
            wrong = expit(-margins)
            residual = self.weights * self.signs * wrong
            curvature = self.weights * np.maximum(wrong * (1 - wrong), 1e-12)
            excess = residual.sum()
            if abs(excess) <= 1e-14 * (self.weights @ wrong):
                break
            low, high = (b, high) if excess > 0 else (low, b)
            b += excess / curvature.sum()
            b = b if low < b < high else (low + high) / 2
            if b == intercept:
                break
        value = float(self.weights @ np.logaddexp(0, -margins))
        return LossPoint(intercept, value, self.signs * wrong, residual, curvature)

    def dual(self, point: LossPoint, s: float) -> float:
        wrong = s * np.abs(point.errors)
        return float(self.weights @ (entr(wrong) + entr(1 - wrong)))


HklLoss = SquareLoss | LogisticLoss
