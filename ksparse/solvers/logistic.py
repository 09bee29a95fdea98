"""Logistic and softmax regression by (proximal) Newton steps.

    minimise sum_i s_i loss(y_i, W x_i + b) + l1 |W|_1 + l2 |W|^2 / 2

W has one row for two classes, and otherwise one for each class. A small problem takes
exact steps. In a large one an l1 penalty makes each row's step a weighted Lasso, and
conjugate gradients supply the coupling between the classes.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.aliases import Floats, Indices, Matrix
from .._core.deadline import Deadline
from .._core.progress import Progress
from .._core.threads import Team, checkpoint
from ..losses import Logistic, Softmax
from .design import Design
from .lasso import Effort, solve_lasso
from .newton import Curvature, conjugate_gradient_step, exact_step, suits_exact_step
from .working_set import Weighting

_ROUNDING = 1e-13


@dataclass(frozen=True)
class LogisticFit:
    W: Floats
    b: Floats
    objective: float
    gap: float
    goal: float  # For the gap.
    n_steps: int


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
        self.targets = 1.0 * (
            codes[:, None] == (np.arange(n_classes) if n_classes > 2 else [1])
        )
        log_priors = np.log(
            np.maximum(np.bincount(codes, weights, n_classes) / weights.sum(), 1e-16)
        )
        self.b = intercept * (np.diff(log_priors) if self.binary else log_priors)
        self.W = np.zeros((len(self.b), X.shape[1]))
        self.Z = np.tile(self.b, (len(codes), 1))
        self.l1 = self.l2 = 0.0
        self.objective_at_zero = self.objective = self._value(self.Z, self.W)

    @property
    def _centre(self) -> Floats:
        return self.design.means + self.design.shifts

    def start_from(self, W: Floats, b: Floats) -> None:
        self.W, self.b = (
            W * (self.design.norms > 0),
            self.intercept * (b + W @ self._centre),
        )
        self.Z = self._scores(self.W) + self.b

    def _scores(self, W: Floats) -> Floats:
        return self.design.X @ W.T - W @ self.design.means

    def _value(self, Z: Floats, W: Floats) -> float:
        penalty = self.l1 * np.abs(W).sum() + self.l2 * np.vdot(W, W) / 2
        return float(self.weights @ self.loss.value(self.y, Z).ravel() + penalty)

    def _curvature(self) -> Curvature:
        return Curvature(
            self.loss.derivative(self.y, self.Z), self.targets, self.weights
        )

    def solve(
        self,
        l1: float,
        l2: float,
        tol: float,
        max_steps: int,
        deadline: Deadline,
        progress: Progress | None = None,
    ) -> LogisticFit:
        self.l1, self.l2, target = l1, l2, max(tol, 1e-14) * self.objective_at_zero
        self.objective = self._value(self.Z, self.W)
        n_steps, n_idle, best = 0, 0, np.full(3, np.inf)
        while True:
            checkpoint()
            self._fit_intercept()
            gap, pull = self._gap()
            # Without a penalty the gap closes all at once, so watch the gradient too.
            signs_of_life = np.array([self.objective, gap, pull])
            n_idle = 0 if (signs_of_life < best).any() else n_idle + 1
            best = np.minimum(best, signs_of_life)
            if progress:
                progress.advance(0, f"{n_steps} steps, gap {gap:.2g}")
            if gap <= target or n_steps >= max_steps or n_idle > 2 or deadline.passed:
                break
            self._step(gap, deadline)
            n_steps += 1
        b = self.b - self.W @ self._centre
        return LogisticFit(
            self.W,
            b if self.binary else b - b.mean(),
            self.objective,
            gap,
            target,
            n_steps,
        )

    def _gap(self) -> tuple[float, float]:
        """The gap, and the loss's largest partial derivative in W.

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
        return max(0.0, self.objective - max(map(dual, scales))), float(pull.max())

    def _move(self, dW: Floats | float, db: Floats, dZ: Floats) -> bool:
        """Backtrack along a step until the objective does not rise."""
        length = 1.0
        for _ in range(40):
            W, Z = self.W + length * dW, self.Z + length * dZ
            if self._accept(W, self.b + length * db, Z):
                return True
            length /= 2
        return False

    def _accept(self, W: Floats, b: Floats, Z: Floats) -> bool:
        value = self._value(Z, W)
        # The last steps gain less than rounding, and still lower the gap.
        if not value <= self.objective * (1 + _ROUNDING / 10):
            return False
        self.W, self.b, self.Z, self.objective = W, b, Z, value
        return True

    def _fit_intercept(self) -> None:
        for _ in range(50 if self.intercept else 0):
            local = self._curvature()
            gradient = local.gradient.sum(axis=0)
            if np.abs(gradient).max() <= _ROUNDING / 100 * self.weights.sum():
                return
            step = np.clip(
                -np.linalg.lstsq(local.summed(), gradient, rcond=1e-13)[0], -20, 20
            )
            if not self._move(0, step, step) or np.abs(step).max() < 1e-9:
                return

    def _step(self, gap: float, deadline: Deadline) -> None:
        columns = np.flatnonzero(self.design.norms)
        if self.l1 and not suits_exact_step(self.design, columns, len(self.W)):
            for k in range(len(self.W)):
                self._lasso_step(k, Effort(0.05 * gap / len(self.W), 50, deadline))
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
        accuracy = min(0.1, (gap / self.objective_at_zero) ** 0.25)
        dW, db = conjugate_gradient_step(
            self.design, columns, local, self.W, *penalty, accuracy, deadline
        )
        if not self.l1:
            self._move(dW, db, self._scores(dW) + db)
            return
        for length in 0.3 ** np.arange(
            5
        ):  # Coefficients stop at 0, so Z is not linear.
            W, b = self.W + length * dW, self.b + length * db
            W *= W * self.W > 0
            if self._accept(W, b, self._scores(W) + b):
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
        self._accept(self.W - common, self.b, self.Z - self._scores(common))

    def _lasso_step(self, k: int, effort: Effort) -> None:
        """A proximal Newton step on row k."""
        slope = self.loss.derivative(self.y, self.Z)[:, k]
        # The floor bounds the working response of a sample that is confidently wrong.
        rest = np.maximum(1 - np.abs(slope), 1e-3)
        weights, response = (
            self.weights * np.abs(slope) * rest,
            self.Z[:, k] - np.sign(slope) / rest,
        )
        if not weights.any():
            return
        model = Design(
            self.design.X, response, weights, self.intercept, self.design.team
        )
        weighting, penalty = (
            Weighting(np.ones(model.n_columns)),
            np.array([[self.l1], [self.l2]]),
        )
        path = solve_lasso(model, weighting, penalty[0], penalty[1], effort, self.W[k])
        dW, db, dZ = np.zeros_like(self.W), np.zeros_like(self.b), np.zeros_like(self.Z)
        dW[k, path.columns] = path.W[0]
        db[k] = (
            model.intercepts(path.columns, path.W)[0]
            + dW[k] @ self.design.means
            - self.b[k]
        )
        dW[k] -= self.W[k]
        dZ[:, k] = self._scores(dW[k : k + 1])[:, 0] + db[k]
        self._move(dW, db, dZ)
