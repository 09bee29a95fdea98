"""The data term of a penalised problem, as a function of the scores."""

import numpy as np
from scipy.optimize import brentq

from ..._core.aliases import Array, Floats
from ..._core.threads import checkpoint
from ...losses import Loss

_EPSILON = float(np.finfo(float).eps)
# Of a line's first slope. Newton's next step does the rest for less.
_FLAT_ENOUGH = 0.1
_MOST_NEWTON_STEPS = 30  # A handful reach rounding, unless the minimum is at infinity.


class Risk:
    """The sum of weights * loss(y, Z), where Z has a column for each output.

    A loss with kinks is rounded off around a dual point. Moving that point to each
    rounded problem's solution is the method of multipliers, which converges without
    the width having to vanish.
    """

    def __init__(self, loss: Loss, y: Array, weights: Floats, n_outputs: int) -> None:
        """`weights` has a column, or one for each output."""
        self.loss, self.y, self.weights = loss, y, weights
        self.anchor: Floats = np.zeros((len(y), n_outputs))
        self.scale = 1.0  # Of the scores.
        if loss.target == "real":
            shares = weights / weights.sum(axis=0)
            deviations = np.abs(y - (shares * y).sum(axis=0))
            self.scale = self._total(deviations) / n_outputs or 1.0
        self.width = self.scale

    @property
    def has_dual(self) -> bool:
        return type(self.loss).conjugate is not Loss.conjugate

    def _total(self, values: Floats) -> float:
        return float((self.weights * values.reshape(len(values), -1)).sum())

    def value(self, Z: Floats) -> float:
        return self._total(self.loss.value(self.y, Z))

    def conjugate(self, slopes: Floats) -> float:
        return self._total(self.loss.conjugate(self.y, slopes))

    def slopes(self, Z: Floats) -> Floats:
        if self.loss.smooth:
            return self.loss.derivative(self.y, Z)
        return self.loss.dual_step(self.y, Z, self.anchor, self.width)

    def gradient(self, Z: Floats) -> Floats:
        return self.weights * self.slopes(Z)


class FreeDirections:
    """Minimises a risk over the scores that cost no penalty.

    There its gradient is orthogonal to them, as a dual point has to be.
    """

    def __init__(self, scores: Floats) -> None:
        """Each column of `scores` is one such direction, for every output."""
        norms = np.linalg.norm(scores, axis=0)
        norms[norms == 0] = 1
        U, values, Vt = np.linalg.svd(scores / norms, full_matrices=False)
        kept = values > 1e-12 * values.max(initial=0)
        self.basis = U[:, kept]
        self._to_given = Vt[kept].T / values[kept] / norms[:, None]

    def minimise(self, risk: Risk, Z: Floats) -> tuple[Floats, Floats, bool]:
        """The best scores, the amounts added of each direction, and whether that worked."""
        total, done = np.zeros((self.basis.shape[1], Z.shape[1])), False
        if not self.basis.size:
            return Z, self._to_given @ total, True
        for _ in range(_MOST_NEWTON_STEPS):
            checkpoint()
            gradient = risk.gradient(Z)
            slope, nudge = self.basis.T @ gradient, 1e-6 * min(risk.scale, risk.width)
            nudge = max(nudge, 1e-10 * float(np.abs(Z).max()))
            # What rounding in Z alone can do to the gradient.
            blur = np.linalg.norm(risk.gradient(Z * (1 + 16 * _EPSILON)) - gradient)
            enough = 1e-12 * np.linalg.norm(gradient) + blur
            if done := bool(np.linalg.norm(slope) <= enough):
                break
            step = self._newton_step(risk, Z, gradient, slope, nudge)
            change = self.basis @ step
            length = _line_search(risk, Z, change, float(np.vdot(slope, step)))
            Z, total = Z + length * change, total + length * step
        return Z, self._to_given @ total, done

    def _newton_step(
        self, risk: Risk, Z: Floats, gradient: Floats, slope: Floats, nudge: float
    ) -> Floats:
        """With the curvature by differences, which any loss can give."""
        A, (m, K) = self.basis, slope.shape
        floor = 1e-9 * float(risk.weights.mean()) / risk.scale
        if risk.loss.target != "class":
            curvature = (risk.gradient(Z + nudge) - gradient) / nudge + floor
            outputs = zip(curvature.T, slope.T, strict=True)
            steps = [np.linalg.solve((A.T * h) @ A, s) for h, s in outputs]
            return -np.column_stack(steps)
        H = np.empty((K, m, K, m))
        for k in range(K):
            nudged = risk.gradient(Z + nudge * (np.arange(K) == k))
            curvature = (nudged - gradient) / nudge
            H[k] = np.einsum("ia,il,ib->alb", A, curvature, A, optimize=m > 1)
        square = H.reshape(K * m, -1)
        values, vectors = np.linalg.eigh(square + square.T)
        values = np.abs(values) / 2 + floor + 1e-6 * values.max()
        step = -(vectors @ (vectors.T @ slope.T.ravel() / values)).reshape(K, m).T
        # If only differences of scores count, rounding must not move their sum.
        if np.abs(gradient.sum(axis=1)).max() <= 1e-12 * np.abs(gradient).max():
            return step - step.mean(axis=1, keepdims=True)
        return step


def _line_search(risk: Risk, Z: Floats, change: Floats, first_slope: float) -> float:
    """Roughly where the derivative along `change` vanishes."""

    def slope_at(length: float) -> float:
        slope = first_slope
        if length:
            slope = float(np.vdot(risk.gradient(Z + length * change), change))
        return slope if abs(slope) > _FLAT_ENOUGH * abs(first_slope) else 0.0

    low, high = 0.0, 1.0
    while (slope := slope_at(high)) < 0 and high < 1e12:
        low, high = high, 8 * high
    if slope <= 0 or first_slope >= 0:
        return high
    return float(brentq(slope_at, low, high, xtol=1e-300, maxiter=200, disp=False))
