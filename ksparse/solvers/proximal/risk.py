"""The data term of a penalised problem, as a function of the scores."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from ..._core.aliases import Array, Floats
from ..._core.caching import cached_property
from ..._core.threads import checkpoint
from ...losses import Loss
from ...losses.base import SLACK, balanced, laplacians

_EPSILON = float(np.finfo(float).eps)
# Of a line's first slope. Newton's next step does the rest for less.
_FLAT_ENOUGH = 0.1
_MOST_NEWTON_STEPS = 30  # A handful reach rounding, unless the minimum is at infinity.
_WIDEST_SCALE = 3  # Median deviations. A mean deviation beyond it is due to outliers.
# A nudge to the scores, for a curvature: as a share of the distance over which slopes change,
# and at least of the score.
_NUDGE, _LEAST_NUDGE = 1e-7, 1e-14
_PROJECTING_WIDTH = 1e200  # So wide that a dual step ignores the scores.
_LONGEST_LINE = 1e12  # Newton steps.


def median_size(values: Floats) -> float:
    """The lower median of the positive values; 0 if there are none."""
    positive = values[values > 0]
    middle = (len(positive) - 1) // 2
    return float(np.partition(positive, middle)[middle]) if len(positive) else 0.0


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
        if loss.target == "real" and not loss._log_link:
            shares = weights / weights.sum(axis=0)
            deviations = np.abs(y - (shares * y).sum(axis=0))
            middles = np.partition(y, len(y) // 2, axis=0)[len(y) // 2]
            usual = _WIDEST_SCALE * median_size(np.abs(y - middles) * (weights > 0))
            self.scale = min(self.total(deviations) / n_outputs, usual) or 1.0
        self.width = self.scale

    @property
    def has_dual(self) -> bool:
        return self.loss._has_dual

    def total(self, values: Floats) -> float:
        return float((self.weights * values.reshape(len(values), -1)).sum())

    @cached_property
    def floors(self) -> Floats:
        """The least that each loss can be, where its conjugate tells; else 0."""
        if not self.has_dual:
            return np.zeros((len(self.y), 1))
        with np.errstate(all="ignore"):
            floors = -self.loss.conjugate(self.y, np.zeros(self.anchor.shape))
        return np.where(np.isfinite(floors), floors, 0).reshape(len(floors), -1)

    @cached_property
    def least(self) -> float:
        """A bound below the risk: the dual objective at slopes of zero."""
        with np.errstate(all="ignore"):
            bound = -self.conjugate(np.zeros(self.anchor.shape))
        return bound if np.isfinite(bound) else -np.inf

    @cached_property
    def ignores_shifts(self) -> bool:
        """Whether only the differences of a row's scores count."""
        if self.loss.target != "class":
            return False
        probe = np.cos(np.arange(self.anchor.size)).reshape(self.anchor.shape)
        slopes = self.loss.derivative(self.y, probe)
        return bool(np.abs(slopes.sum(axis=1)).max() <= SLACK * np.abs(slopes).max())

    def losses(self, Z: Floats) -> Floats:
        return self.loss.value(self.y, Z).reshape(len(Z), -1)

    def value(self, Z: Floats) -> float:
        return self.total(self.loss.value(self.y, Z))

    def conjugate(self, slopes: Floats) -> float:
        return self.total(self.loss.conjugate(self.y, slopes))

    def slopes(self, Z: Floats) -> Floats:
        if self.loss.smooth:
            return self.loss.derivative(self.y, Z)
        return self.loss.dual_step(self.y, Z, self.anchor, self.width)

    def gradient(self, Z: Floats) -> Floats:
        return self.weights * self.slopes(Z)

    def moved_slopes(self, Z: Floats, slopes: Floats, change: Floats) -> Floats:
        """Their sum, put back in the conjugate's domain as far as the loss tells how."""
        if not self.loss.smooth:
            return self.loss.dual_step(self.y, Z, slopes + change, _PROJECTING_WIDTH)
        if self.ignores_shifts:
            return balanced(self.y, slopes + change)
        return slopes + change

    def hidden(self, Z: Floats, slopes: Floats) -> float:
        """A bound on the part of the duality gap that is due to rounding the kinks."""
        if self.loss.smooth:
            return 0.0
        moves = self.width * (slopes - self.anchor)
        return abs(self.total((self.loss.derivative(self.y, Z) - slopes) * moves))

    def curvature(self, Z: Floats, slopes: Floats) -> Floats:
        """Of each loss, by differences: a number for each score, or a square for each row."""
        if (exact := self.loss._hessians(self.y, slopes, self.width)) is not None:
            return exact
        reach = min(self.width, float(np.abs(Z).mean()) or 1)
        nudged = Z + np.maximum(_NUDGE * reach, _LEAST_NUDGE * np.abs(Z))
        if self.loss.target != "class":
            return np.maximum((self.slopes(nudged) - slopes) / (nudged - Z), 0)
        K = Z.shape[1]
        changes = [
            self.slopes(np.where(one, nudged, Z)) - slopes for one in np.eye(K) > 0
        ]
        H = np.stack(changes, axis=1) / (nudged - Z)[:, :, None]
        H = (H + H.swapaxes(1, 2)) / 2
        return laplacians(-H) if self.ignores_shifts else H

    def caution(self, Z: Floats, slopes: Floats) -> Floats:
        """A curvature that would stop each score at about the distance of its kink."""
        sizes = np.abs(slopes) + self.total(np.abs(slopes)) / self.total(1 + 0 * slopes)
        if self.loss._log_link:
            return sizes
        if self.loss.target != "class":
            return sizes / (np.abs(Z - self.y) + self.width)
        K = Z.shape[1]
        by_row = sizes.max(axis=1) / (np.ptp(Z, axis=1) + self.width)
        return by_row[:, None, None] * (np.eye(K) - self.ignores_shifts / K)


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
            length = _best_length(risk, Z, change, float(np.vdot(slope, step)))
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
        if risk.ignores_shifts:
            return step - step.mean(axis=1, keepdims=True)
        return step


def _best_length(risk: Risk, Z: Floats, change: Floats, first_slope: float) -> float:
    def slope_at(length: float) -> float:
        return float(np.vdot(risk.gradient(Z + length * change), change))

    return line_search(slope_at, first_slope, _FLAT_ENOUGH)


def line_search(
    slope_at: Callable[[float], float], first_slope: float, flat_enough: float
) -> float:
    """Where a convex function's slope has fallen to that share of its first."""
    known = {0.0: first_slope}

    def exact(length: float) -> float:
        if length not in known:
            checkpoint()
            slope = slope_at(length)  # Not finite if the loss has overflowed.
            known[length] = slope if np.isfinite(slope) else abs(first_slope)
        return known[length]

    def rounded(length: float) -> float:
        if abs(slope := exact(length)) > flat_enough * abs(first_slope):
            return slope
        # A gentle rise may have begun long ago, at a kink, and undone all the fall.
        return slope if slope > 0 and exact(length / 2) > -slope else 0.0

    low, high = 0.0, 1.0
    while (slope := rounded(high)) < 0 and high < _LONGEST_LINE:
        low, high = high, 8 * high
    if slope <= 0 or first_slope >= 0:
        return high
    return float(brentq(rounded, low, high, xtol=1e-300, maxiter=200, disp=False))
