"""Logistic and softmax regression by (proximal) Newton steps.

    minimise sum_i s_i loss(y_i, W x_i + b) + l1 |W|_1 + l2 |W|^2 / 2

W has one row for two classes, and otherwise one for each class. A small problem takes
exact steps. In a large one an l1 penalty makes each row's step a weighted Lasso, and
conjugate gradients supply the coupling between the classes. A fit that stalls or crawls
is handed to the method of multipliers, which is slower but copes with any conditioning.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._core.aliases import Floats, Indices, Mask, Matrix
from ..._core.deadline import Deadline, abandoned_at
from ..._core.threads import Team, checkpoint
from ...losses import Logistic, Softmax
from ...penalties import ElasticNet
from ..linalg.design import Design
from ..linalg.selection import highest
from ..proximal.multipliers import MultiplierSolver, plan_newton
from ..proximal.problem import PenalizedProblem, Point
from ..proximal.risk import Risk
from ..stopping import UNLIMITED, Limits, Outcome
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
# Of a step that is projected, so each costs a pass.
_TRIAL_LENGTHS = 0.3 ** np.arange(5)
# Of the objective. With so small a gap, a point needs no step to confirm it.
_NEGLIGIBLE_GAP = 1e-9
_NEAR = 0.1  # Of the objective: a gap at which the quadratic model can be trusted.
_MOST_FINISHING_STEPS = 10  # On the support, once the gap is small. Two or three do.
# A fit crawls after so many steps, which is twice what a hard one takes. So it does once its
# conjugate gradients have taken so many products, if those cost more than handing over.
_CRAWLING_STEPS, _CRAWLING_PRODUCTS = 50, 300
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
        self._n_products = 0  # With a Hessian, in the present solve.
        self._zero = self._point(self.W, self.b, self.Z)
        self.objective_at_zero = self.objective = self._zero.value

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
        """To the gap of `Limits.goal`, and on until the support is settled."""
        self.l1, self.l2 = l1, l2
        self.objective = self._value(self.Z, self.W)
        # A start from other data can be so wrong that no sample has any curvature.
        if not self.objective <= self.objective_at_zero:
            self.W, self.b, self.Z, self.objective = self._zero
            self.W = self.W.copy()
        self._n_products = 0
        gap, outcome = self._iterate(limits)
        b = self.b - self.W @ self._centre
        b = b if self.binary else b - b.mean()
        return LogisticFit(self.W, b, self.objective, gap, outcome)

    def _iterate(self, limits: Limits) -> tuple[float, Outcome]:
        n_steps, n_idle, n_finishing, best = 0, 0, 0, np.full(3, np.inf)
        signs, may_hand_over = None, True
        while True:
            checkpoint()
            if self.intercept:
                self._fit_intercept()
            (gap, pull), goal = self._gap(), self._goal(limits)
            # Without a penalty the gap closes all at once, so watch the gradient too.
            signs_of_life = np.array([self.objective, gap, pull.max()])
            n_idle = 0 if (signs_of_life < best).any() else n_idle + 1
            best = np.minimum(best, signs_of_life)
            limits.progress.advance(0, f"{n_steps} steps, gap {gap:.2g}")
            stuck = n_idle > _MOST_IDLE_STEPS
            if may_hand_over and not limits.verdict(n_steps, gap, goal):
                at_any_price = stuck or n_steps >= _CRAWLING_STEPS
                if handed := self._hand_over(gap, limits, at_any_price):
                    # Its many small steps count as one.
                    may_hand_over, n_steps, (gap, reached) = False, n_steps + 1, handed
                    goal = self._goal(limits)
                    if outcome := limits.verdict(n_steps, gap, goal, reached=reached):
                        return gap, outcome
                    continue
            if outcome := limits.verdict(n_steps, gap, goal, stuck=stuck):
                n_finishing += 1
                if (
                    self._is_settled(gap, pull, signs, limits)
                    or n_finishing > _MOST_FINISHING_STEPS
                    or limits.verdict(n_steps, reached=False, stuck=stuck)
                ):
                    return gap, outcome
            signs = np.sign(self.W) if self.l1 else np.empty(0)
            self._step(gap, pull, n_steps, limits.deadline)
            n_steps += 1

    def _is_settled(
        self, gap: float, pull: Floats, signs: Floats | None, limits: Limits
    ) -> bool:
        """Whether a point that meets the goal is also of use.

        `signs` are those before the last step, if there was one. A start can meet the goal
        idly: zero does under a strong penalty, and so does the last point of a fine path.
        """
        if gap <= _NEGLIGIBLE_GAP * self.objective:
            return True
        if signs is None:
            ridge = self.l2 * float(np.vdot(self.W, self.W)) / 2
            return not self.l1 and gap <= limits.useful_gap(ridge)
        if not self.l1:
            return True
        return (
            np.array_equal(signs, np.sign(self.W)) and not self._violators(pull).any()
        )

    def _hand_over(
        self, gap: float, limits: Limits, at_any_price: bool
    ) -> tuple[float, bool] | None:
        """The gap that is then left, and whether that is enough. None if it costs too much."""
        if not at_any_price and self._n_products < _CRAWLING_PRODUCTS:
            return None
        alpha = self.l1 + self.l2
        risk = Risk(self.loss, self.y, self.weights[:, None], len(self.W))
        penalty = ElasticNet(self.l1 / alpha if alpha else 1)
        problem = PenalizedProblem(self.design, risk, penalty)
        plan = plan_newton(problem, alpha)
        if plan is None or not (at_any_price or plan.price < self._n_products):
            return None
        x = Point(self.W.T.copy(), self.b, self.Z)
        found, reached = problem.bracket(x, problem.cost(x.W), alpha), False
        found.lower = self.objective - gap
        with (
            abandoned_at(limits.deadline),
            np.errstate(over="ignore", invalid="ignore"),
        ):
            reached = MultiplierSolver(problem, alpha, plan, found).solve(
                replace(limits, max_steps=UNLIMITED), self.objective_at_zero
            )
        self.W, self.b, self.Z = found.best.W.T.copy(), found.best.b, found.best.Z
        self.objective = found.objective
        return found.gap, reached

    def _goal(self, limits: Limits) -> float:
        if not (self.l1 or self.l2):
            # Once the classes are separated the infimum is 0, which no gap is small beside.
            losses = self.loss.value(self.y, self.Z).ravel()
            if losses[self.weights > 0].max() < np.log(2):
                return limits.goal(self.objective_at_zero)
        return limits.margin_goal(self.objective_at_zero, self.objective)

    def _violators(self, pull: Floats) -> Mask:
        """The coefficients that are zero under an l1 penalty, and should not be."""
        return (pull > (self.l1 or np.inf)) & (self.W == 0)

    def _gap(self) -> tuple[float, Floats]:
        """The gap, and the sizes of the loss's partial derivatives in W.

        The dual point is the derivative in Z, which sums to 0 under an intercept.
        """
        slopes = self.loss.derivative(self.y, self.Z)
        gradient = np.ascontiguousarray(slopes.T * self.weights)
        pull = np.abs(self.design.correlate(gradient))
        # As in the Lasso's gap, rounding may not deny an unpenalised fit its dual point.
        pull -= _ROUNDING * np.linalg.norm(gradient) * self.design.norms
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
        # What is left of that sum moves the bound in proportion to the intercept.
        lower = max(map(dual, scales)) - np.abs(self.b) @ np.abs(gradient.sum(axis=1))
        return max(0.0, self.objective - float(lower if lower > 0 else 0)), pull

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
            if np.abs(gradient).max() <= _ROUNDING / 10 * np.abs(local.gradient).sum():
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
            # Near the end few columns are in play, and an exact step selects among them.
            in_play = np.flatnonzero(
                (self._violators(pull) | (self.W != 0)).any(axis=0)
            )
            near = gap < _NEAR * self.objective
            if near and suits_exact_step(self.design, in_play, len(self.W)):
                self._exact_step(in_play, deadline)
                return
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
        if suits_exact_step(self.design, columns, len(self.W)):
            self._exact_step(columns, deadline)
            return
        local, penalty = self._curvature(), (self.l1, self.l2)
        accuracy = min(_COARSEST_STEP, (gap / self.objective_at_zero) ** 0.25)
        dW, db, n_products = conjugate_gradient_step(
            self.design, columns, local, self.W, *penalty, accuracy, deadline
        )
        self._n_products += n_products
        if not self.l1:
            self._move(dW, db, self._scores(dW) + db)
            return
        # Coefficients stop at 0, so Z is not linear.
        for length in _TRIAL_LENGTHS:
            W, b = self.W + length * dW, self.b + length * db
            W *= W * self.W > 0
            if self._accept(self._point(W, b, self._scores(W) + b)):
                return

    def _exact_step(self, columns: Indices, deadline: Deadline) -> None:
        """On those columns, which must hold the support."""
        local, penalty = self._curvature(), (self.l1, self.l2)
        dW, db = exact_step(
            self.design, columns, local, self.W, *penalty, self.objective, deadline
        )
        if np.isfinite(dW).all() and np.isfinite(db).all():
            self._move(dW, db, self._scores(dW) + db)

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
