"""The losses of hierarchical kernel learning, each with its intercept minimised out.

Weights are positive and sum to 1. Scores have a row for each output.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit, softmax

from ..._core.aliases import Floats, Indices
from ...losses import Huber, Loss, Softmax

_MOST_STEPS = 100  # For an intercept.
_BALANCED = 1e-14  # Of the sum of the residuals' sizes, what their own sum may be.
_NUDGE = 1e-5  # Of a score, for a second derivative by differences.
_LEAST_BEND = 0.05  # Of the secant's, so that a Huber loss's Hessian sees every row.


@dataclass(frozen=True)
class LossPoint:
    """The loss at some scores."""

    intercept: Floats
    value: float
    errors: Floats  # Minus each sample's derivative.
    residual: Floats  # The weighted errors, which sum to 0.
    curvature: Floats  # Weighted too, with one entry for each sample.
    outlying: float = 0.0  # The part of the value that says nothing of the fit.


class HklLoss:
    is_quadratic, n_outputs = False, 1
    weights: Floats

    def at(self, f: Floats) -> LossPoint:
        raise NotImplementedError

    def dual(self, point: LossPoint, s: float) -> float:
        """Evaluate the dual objective at s times the residual."""
        raise NotImplementedError


class SquareLoss(HklLoss):
    is_quadratic = True

    def __init__(self, y: Floats, weights: Floats) -> None:
        # A fold without an outlier is far from the mean of all the targets.
        self._mean = float(weights @ y)
        self.y, self.weights = y - self._mean, weights

    def at(self, f: Floats) -> LossPoint:
        intercept = (self.y - f) @ self.weights
        errors = self.y - f - intercept
        residual = self.weights * errors
        value = float(np.vdot(residual, errors)) / 2
        return LossPoint(self._mean + intercept, value, errors, residual, self.weights)

    def dual(self, point: LossPoint, s: float) -> float:
        return s * float(point.residual[0] @ self.y) - s * s * point.value


class _Searched(HklLoss):
    """Its intercept is found by Newton's method, within a bracket."""

    _level: float  # The best intercept for scores of 0.

    def _slopes(self, z: Floats) -> tuple[Floats, Floats]:
        """The errors, and the curvatures without their weights."""
        raise NotImplementedError

    def _balance(
        self, f: Floats, low: float, high: float, b: float
    ) -> tuple[float, Floats, Floats]:
        for _ in range(_MOST_STEPS):
            intercept, (errors, bends) = float(b), self._slopes(f + b)
            excess = self.weights @ errors
            if abs(excess) <= _BALANCED * (self.weights @ np.abs(errors)):
                break
            low, high = (b, high) if excess > 0 else (low, b)
            b += float(excess / (self.weights @ bends))
            b = b if low < b < high else (low + high) / 2
            if b == intercept:
                break
        return intercept, errors, bends

    def _values(self, z: Floats) -> tuple[float, float]:
        """The loss, and its outlying part."""
        raise NotImplementedError

    def at(self, f: Floats) -> LossPoint:
        f, level, weights = f[0], self._level, self.weights
        with np.errstate(over="ignore", invalid="ignore"):
            # A long step is only refused.
            b, errors, bends = self._balance(
                f, level - f.max(), level - f.min(), level - weights @ f
            )
            value, outlying = self._values(f + b)
            return LossPoint(
                np.array([b]),
                value,
                errors[None],
                weights * errors[None],
                weights * bends,
                outlying,
            )


class LogisticLoss(_Searched):
    """The logistic loss, where y holds 0 and 1, and both occur."""

    def __init__(self, y: Floats, weights: Floats) -> None:
        self.signs, self.weights = 2 * y - 1, weights
        self._level = float(np.log(weights @ y) - np.log(weights @ (1 - y)))

    def _slopes(self, z: Floats) -> tuple[Floats, Floats]:
        wrong = expit(-self.signs * z)
        return self.signs * wrong, np.maximum(wrong * (1 - wrong), 1e-12)

    def _values(self, z: Floats) -> tuple[float, float]:
        return float(self.weights @ np.logaddexp(0, -self.signs * z)), 0.0

    def dual(self, point: LossPoint, s: float) -> float:
        wrong = s * np.abs(point.errors[0])
        return float(self.weights @ (entr(wrong) + entr(1 - wrong)))


class SharedLoss(_Searched):
    """Huber's loss, or one with a log link, for which y must not be all 0."""

    def __init__(self, loss: Loss, y: Floats, weights: Floats) -> None:
        self._loss, self.y, self.weights = loss, y, weights
        if loss._log_link:
            self._level = float(np.log(weights @ y))
        else:
            self._level = self._balance(
                np.zeros(len(y)), y.min(), y.max(), float(np.median(y))
            )[0]

    def _slopes(self, z: Floats) -> tuple[Floats, Floats]:
        slopes = self._loss.derivative(self.y, z)
        if isinstance(self._loss, Huber):
            delta, sizes = self._loss.delta, np.abs(z - self.y)
            return -slopes, np.where(
                sizes > delta, _LEAST_BEND * delta / np.maximum(sizes, delta), 1
            )
        return -slopes, np.maximum(
            self._loss.derivative(self.y, z + _NUDGE) - slopes, 1e-300
        ) / _NUDGE

    def _values(self, z: Floats) -> tuple[float, float]:
        values, outlying = self._loss.value(self.y, z), 0.0
        if isinstance(self._loss, Huber):
            outlying = float(self.weights @ np.maximum(values - self._loss.delta**2, 0))
        return float(self.weights @ values), outlying

    def dual(self, point: LossPoint, s: float) -> float:
        return -float(self.weights @ self._loss.conjugate(self.y, -s * point.errors[0]))


class JointLoss(HklLoss):
    """All the classes together. Each occurs."""

    def __init__(self, codes: Indices, weights: Floats) -> None:
        self.codes, self.weights, self._loss = codes, weights, Softmax()
        self._shares = np.bincount(codes, weights)
        self.n_outputs, self._last = len(self._shares), np.log(self._shares)

    def _value(self, z: Floats) -> float:
        return float(self.weights @ self._loss.value(self.codes, z.T))

    def probabilities(self, point: LossPoint) -> Floats:
        return (self.codes == np.arange(self.n_outputs)[:, None]) - point.errors

    def among_intercepts(self, P: Floats) -> Floats:
        """Their Hessian. Moving all alike changes nothing, so that direction is given curvature."""
        links = (P * self.weights) @ P.T
        np.fill_diagonal(links, 0)
        H = np.diag(links.sum(axis=1)) - links
        return H + H.trace() / H.size + 1e-14 * np.diag(self._shares)

    def at(self, f: Floats) -> LossPoint:
        b = self._last
        for _ in range(_MOST_STEPS):
            errors = -self._loss.derivative(self.codes, f.T + b).T
            P, excess = softmax(f + b[:, None], axis=0), errors @ self.weights
            if (
                np.abs(excess).sum()
                <= 100 * _BALANCED * (np.abs(errors) @ self.weights).sum()
            ):
                break
            step = np.linalg.solve(self.among_intercepts(P), excess)
            # Within this reach the curvature changes so little that the step gains.
            b = b + step * np.log1p(reach := np.ptp(step) + 1e-300) / reach
        self._last, value = b, self._value(f + b[:, None])
        bends = np.maximum((P * (1 - P)).mean(axis=0), 1e-12)
        return LossPoint(
            b - b.mean(), value, errors, errors * self.weights, self.weights * bends
        )

    def dual(self, point: LossPoint, s: float) -> float:
        return -float(
            self.weights @ self._loss.conjugate(self.codes, -s * point.errors.T)
        )
