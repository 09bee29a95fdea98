"""Logistic and softmax regression by (proximal) Newton steps.

    minimise sum_i s_i loss(y_i, W x_i + b) + l1 |W|_1 + l2 |W|^2 / 2

W has one row for two classes, and otherwise one for each class. A small problem takes
exact steps. In a large one an l1 penalty makes each row's step a weighted Lasso, and
conjugate gradients supply the coupling between the classes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.deadline import Deadline
from ..._core.threads import Team, checkpoint
from ...losses import Logistic, Softmax
from ..linalg.design import Design
from ..linalg.selection import highest
from ..stopping import Limits, Outcome
from .lasso import improve_lasso
from .newton import Curvature, conjugate_gradient_step, exact_step, suits_exact_step

_ROUNDING = 1e-13  # Of a sum over the samples, relative to its terms.
_MOST_IDLE_STEPS = 2  # In a row, that improve nothing. Newton's method then never will.
_MOST_INTERCEPT_STEPS = 50
# In the scores. Beyond it, a probability rounds to 0 or 1.
_LONGEST_INTERCEPT_STEP = 20
# Of curvature, which is at most 1/4. It then follows what is met.
_FIRST_DAMPING = 0.02
# A row's Lasso is solved to this share of the present gap. Early models are poor, so its
# sweeps start at 2, and grow by this factor for so many Newton steps.
_INNER_SHARE, _SWEEP_GROWTH, _GROWING_STEPS = 0.05, 1.5, 15
# Violators that a row takes in at once, however small its support.
_LEAST_BUDGET = 1000
_COARSEST_STEP = 0.1  # The most that conjugate gradients leave of the gradient's norm.
_TRIAL_LENGTHS = 0.3 ** np.arange(
    5
)  # Of a step that is projected, so each costs a pass.
_SAFE_STEP = 0.25  # In the scores. The curvature changes too little to need a search.


class _Iterate(NamedTuple):
    W: Floats
    b: Floats
    Z: Floats
    value: float


@dataclass(frozen=True)
class LogisticFit:
    W: Floats
    b: Floats
    objective: float
    gap: float
    outcome: Outcome


class LogisticSolver:
    """Keeps its solution between calls, so that a path starts warm.

    Inside, scores are Z = (X - means) W' + b, with one column for each row of W.
    """

    def __init__(
        self,
        X: Matrix,
        codes: Indices,
        n_classes: int,
        weights: Floats,
        intercept: bool,
        team: Team,
    ) -> None:
        self.design = Design(X, np.zeros(len(codes)), None, intercept, team)
        self.weights, self.intercept, self.binary = weights, intercept, n_classes == 2
        self.loss = Logistic() if self.binary else Softmax()
        self.y = 2.0 * codes[:, None] - 1 if self.binary else codes
        modelled = [1] if self.binary else np.arange(n_classes)
        self.targets = 1.0 * (codes[:, None] == modelled)
        priors = np.bincount(codes, weights, n_classes) / weights.sum()
        log_priors = np.log(np.maximum(priors, 1e-16))
        odds = np.diff(log_priors) if self.binary else log_priors
        self.b = odds if intercept else np.zeros(len(odds))
        self.W = np.zeros((len(self.b), X.shape[1]))
        self.Z = np.tile(self.b, (len(codes), 1))
        self.l1 = self.l2 = 0.0
        # Added to each sample's curvature.
        self.damping = np.full(self.Z.T.shape, _FIRST_DAMPING)
        self.objective_at_zero = self.objective = self._value(self.Z, self.W)

    @property
    def _centre(self) -> Floats:
        return self.design.means + self.design.shifts

    def start_from(self, W: Floats, b: Floats) -> None:
        self.W = W * (self.design.norms > 0)
        self.b = b + W @ self._centre if self.intercept else np.zeros(len(W))
        self.Z = self._scores(self.W) + self.b

    def _scores(self, W: Floats) -> Floats:
        return self.design.times(W.T)

    def _value(self, Z: Floats, W: Floats) -> float:
        penalty = self.l2 * np.vdot(W, W) / 2
        if self.l1:
            penalty += self.l1 * np.abs(W).sum()
        return float(self.weights @ self.loss.value(self.y, Z).ravel() + penalty)

    def _curvature(self) -> Curvature:
        return Curvature(
            self.loss.derivative(self.y, self.Z), self.targets, self.weights
        )

    def solve(self, l1: float, l2: float, limits: Limits) -> LogisticFit:
        """`tol` bounds the gap relative to the objective at zero."""
        self.l1, self.l2, goal = l1, l2, limits.goal(self.objective_at_zero)
        self.objective = self._value(self.Z, self.W)
        n_steps, n_idle, best = 0, 0, np.full(3, np.inf)
        while True:
            checkpoint()
            if self.intercept:
                self._fit_intercept()
            gap, pull = self._gap()
            # Without a penalty the gap closes all at once, so watch the gradient too.
            signs_of_life = np.array([self.objective, gap, pull.max()])
            n_idle = 0 if (signs_of_life < best).any() else n_idle + 1
            best = np.minimum(best, signs_of_life)
            limits.progress.advance(0, f"{n_steps} steps, gap {gap:.2g}")
            stuck = n_idle > _MOST_IDLE_STEPS
            if outcome := limits.verdict(n_steps, gap, goal, stuck=stuck):
                break
            self._step(gap, pull, n_steps, limits.deadline)
            n_steps += 1
        b = self.b - self.W @ self._centre
        b = b if self.binary else b - b.mean()
        return LogisticFit(self.W, b, self.objective, gap, outcome)

    def _gap(self) -> tuple[float, Floats]:
        """The gap, and the sizes of the loss's partial derivatives in W.

        The dual point is the derivative in Z, which sums to 0 under an intercept.
        """
        slopes = self.loss.derivative(self.y, self.Z)
        pull = np.abs(
            self.design.correlate(np.ascontiguousarray(slopes.T * self.weights))
        )
        # As in the Lasso's gap, rounding may not deny an unpenalised fit its dual point.
        pull -= _ROUNDING * np.linalg.norm(self.weights) * self.design.norms
        pull *= self.design.norms > 0

        def dual(scale: float) -> float:
            excess = np.maximum(scale * pull - self.l1, 0)
            conjugate = np.vdot(excess, excess) / (2 * self.l2) if self.l2 else 0
            return -float(
                self.weights @ self.loss.conjugate(self.y, scale * slopes).ravel()
                + conjugate
            )

        feasible = self.l1 / pull.max() if pull.max() > self.l1 else 1.0
        scales = {feasible, 1.0} if self.l2 else {feasible}
        return max(0.0, self.objective - max(map(dual, scales))), pull

    def _move(self, dW: Floats | float, db: Floats, dZ: Floats) -> bool:
        """Halve a step while that helps, and take it if it does not go uphill."""

        def point_at(length: float) -> _Iterate:
            W, Z = self.W + length * dW, self.Z + length * dZ
            return self._point(W, self.b + length * db, Z)

        length, best = 1.0, point_at(1.0)
        while length > 1e-12:
            length /= 2
            shorter = point_at(length)
            if shorter.value >= best.value * (1 - _ROUNDING):
                break
            best = shorter
        return self._accept(best)

    def _point(self, W: Floats, b: Floats, Z: Floats) -> _Iterate:
        return _Iterate(W, b, Z, self._value(Z, W))

    def _accept(self, point: _Iterate) -> bool:
        # The last steps gain less than rounding, and still lower the gap.
        if not point.value <= self.objective * (1 + _ROUNDING / 10):
            return False
        self.W, self.b, self.Z, self.objective = point
        return True

    def _fit_intercept(self) -> None:
        for _ in range(_MOST_INTERCEPT_STEPS):
            local = self._curvature()
            gradient = local.gradient.sum(axis=0)
            if np.abs(gradient).max() <= _ROUNDING / 100 * self.weights.sum():
                return
            step = -local.solve_summed(gradient)
            size = np.abs(step).max()
            if size < _SAFE_STEP:
                moved = self._accept(self._point(self.W, self.b + step, self.Z + step))
            else:
                step = np.clip(step, -_LONGEST_INTERCEPT_STEP, _LONGEST_INTERCEPT_STEP)
                moved = self._move(0, step, step)
            if not moved or size < 1e-9:
                return

    def _step(self, gap: float, pull: Floats, n_steps: int, deadline: Deadline) -> None:
        columns = np.flatnonzero(self.design.norms)
        if self.l1 and not suits_exact_step(self.design, columns, len(self.W)):
            n_sweeps = int(2 * _SWEEP_GROWTH ** min(n_steps, _GROWING_STEPS))
            limits = Limits(max_steps=n_sweeps, deadline=deadline)
            for k in range(len(self.W)):
                self._lasso_step(k, pull[k], _INNER_SHARE * gap / len(self.W), limits)
                if deadline.passed:
                    return
            if self.binary or not self.W.any():
                return
            self._level_classes()
            columns = np.flatnonzero(self.W.any(axis=0))
        local, penalty = self._curvature(), (self.l1, self.l2)
        if suits_exact_step(self.design, columns, len(self.W)):
            dW, db = exact_step(
                self.design, columns, local, self.W, *penalty, self.objective
            )
            self._move(dW, db, self._scores(dW) + db)
            return
        accuracy = min(_COARSEST_STEP, (gap / self.objective_at_zero) ** 0.25)
        dW, db = conjugate_gradient_step(
            self.design, columns, local, self.W, *penalty, accuracy, deadline
        )
        if not self.l1:
            self._move(dW, db, self._scores(dW) + db)
            return
        # Coefficients stop at 0, so Z is not linear.
        for length in _TRIAL_LENGTHS:
            W, b = self.W + length * dW, self.b + length * db
            W *= W * self.W > 0
            if self._accept(self._point(W, b, self._scores(W) + b)):
                return

    def _level_classes(self) -> None:
        """Take from all classes the common part that only the penalty sees.

        No other step moves far that way. The best amount is a median (Li and Osher, 2009).
        """
        K, used = len(self.W), np.flatnonzero(self.W.any(axis=0))
        W, common = self.W[:, used], np.zeros((1, self.W.shape[1]))
        reach = self.l1 / self.l2 if self.l2 else 1e300
        pivots = W.mean(axis=0) + reach * (np.arange(K, -K - 1, -2) / K)[:, None]
        common[0, used] = np.median(np.vstack([W, pivots]), axis=0)
        Z = self.Z - self._scores(common)
        self._accept(self._point(self.W - common, self.b, Z))

    def _lasso_step(self, k: int, pull: Floats, goal: float, limits: Limits) -> None:
        """A proximal Newton step on row k's support and its worst violators."""
        design, support = self.design, np.flatnonzero(self.W[k])
        violators = np.flatnonzero((pull > self.l1) & (self.W[k] == 0))
        excess = (pull[violators] - self.l1) / design.norms[violators]
        columns = np.union1d(
            support, violators[highest(excess, max(_LEAST_BUDGET, len(support)))]
        )
        if not columns.size:
            return
        slope = self.loss.derivative(self.y, self.Z)[:, k]
        size = np.abs(slope)
        # The floor bounds the working response of a sample that is confidently wrong.
        curvature = size * np.maximum(1 - size, 1e-3) + self.damping[k] + 1e-300
        weights, response = self.weights * curvature, self.Z[:, k] - slope / curvature
        X = design.raw_columns(columns)
        means = design.means[columns]
        old = self.W[k, columns]
        model = Design(X, response, weights, self.intercept, design.team)
        new = improve_lasso(model, self.l1, self.l2, goal, limits, old)
        dW, db, dZ = np.zeros_like(self.W), np.zeros_like(self.b), np.zeros_like(self.Z)
        dW[k, columns] = new - old
        db[k] = model.intercepts(np.arange(len(new)), new) + new @ means - self.b[k]
        dZ[:, k] = X @ (new - old) - means @ (new - old) + db[k]
        self._damp(k, slope, curvature - self.damping[k], dZ)
        self._move(dW, db, dZ)

    def _damp(self, k: int, slope: Floats, curvature: Floats, dZ: Floats) -> None:
        """Stiffen the samples whose loss rose along dZ far more than the model said.

        A sample with an extreme score has almost no curvature, so the model would
        think it free to move that score across the boundary.
        """
        shift = dZ[:, k]
        rise = (
            self.loss.value(self.y, self.Z + dZ) - self.loss.value(self.y, self.Z)
        ).ravel()
        secant = 2 * (rise - slope * shift) / np.maximum(shift**2, 1)
        self.damping[k] = np.maximum(self.damping[k] / 4, secant - 2 * curvature)
