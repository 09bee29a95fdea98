"""Accelerated proximal gradient descent, for any loss and any penalty.

    minimise risk(X W + b) + alpha * penalty(W)

FISTA (Beck and Teboulle, 2009) with a step that backtracks and grows again, and with
the momentum restart of O'Donoghue and Candes (2015). Scores are carried along with the
coefficients, so an iteration costs one product with X and one with its transpose;
and while the solution is sparse, only with the columns that can be non-zero.
Where the penalty splits into blocks, each takes a step that suits its columns' scale.
A fit that still crawls is handed over to Newton's method (`multipliers.py`).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import abandoned_at
from ...penalties import Penalty
from ...penalties.base import check_prox
from ..linalg.design import Design
from ..stopping import Limits, Outcome, Stop
from .multipliers import MultiplierSolver, NewtonPlan, plan_newton
from .problem import Bracket, PenalizedProblem, Point
from .risk import Risk

_MOST_STALE_CHECKS = 50  # In a row, that improve neither the objective nor its bound.
# Steps between checks, which cost a few steps each. They thin out as a fit goes on.
_FIRST_PERIOD, _LONGEST_PERIOD = 10, 40
# Factors on the step size: after a step, after one somewhat too long, and after one that met
# so many times the curvature that it allows for. Slow growth keeps retries rare.
_GROWTH, _RETREAT, _ROUT, _FAR_TOO_LONG = 1.1, 0.6, 0.1, 10
# Without convexity the size then stays, so that the iterates settle.
_GROWING_STEPS = 50
_UNEVEN = 16  # The ratio of curvatures from which blocks get step sizes of their own.
# Of a step's squared length: the gap that an iterative prox may leave.
_PROX_SHARE = 0.01
# Entries of X. A product with fewer costs less than choosing.
_WORTH_RESTRICTING = 100_000
# Shares of the gap that are due to rounding a kink: from which the anchor moves, and from
# which the width also narrows, by the last factor.
_MOVES_ANCHOR, _NARROWS, _NARROWING = 0.5, 0.8, 0.7
# Descent takes at least so many steps, and this share of the price of Newton's method. That
# then takes over if descent, at its present rate, would cost more.
_LEAST_DESCENT, _TRIAL_SHARE = 100, 0.25
# Without a gap, the cosine between the slopes and any column, beyond what the penalty
# accounts for, must also come down to so many times `tol`.
_STATIONARY = 100
# Of the objective at zero. Below it, the drift of the scores that were carried along counts.
_NEARLY_EXACT = 1e-6

_Steps = TypeVar("_Steps", float, Floats)


def momentum_after(n_steps: _Steps) -> _Steps:
    """Nesterov's momentum, so many steps after a restart."""
    return n_steps / (n_steps + 3)


@dataclass(frozen=True)
class ProximalFit:
    W: Floats
    intercepts: Floats
    objective: float
    gap: float  # Infinite if there is no bound.
    outcome: Outcome

    def after(self, n_steps: int) -> ProximalFit:
        """With so many earlier steps counted."""
        n_steps += self.outcome.n_steps
        return replace(self, outcome=replace(self.outcome, n_steps=n_steps))


def _step_rates(curvatures: Floats, blocks: Indices | None) -> Floats | None:
    """A column of factors that even out the blocks' curvatures; None if they are alike."""
    if blocks is None or not curvatures.any():
        return None
    shares = curvatures / curvatures.mean()
    means = np.bincount(blocks, shares)[blocks] / np.bincount(blocks)[blocks]
    if means.max() < _UNEVEN * means[means > 0].min():
        return None
    # Powers of two change no digit.
    powers = np.rint(np.log2(np.where(means > 0, means, 1)))
    return np.exp2(-powers.clip(-200))[:, None]


@dataclass
class _Run:
    """The state of one solve."""

    alpha: float
    limits: Limits
    scale: float  # What `tol` is relative to.
    certify: bool
    found: Bracket
    previous: Point
    goal: float = math.nan
    converged: bool = False
    n_iter: int = 0
    n_accelerated: int = 0  # Steps since the momentum was last dropped.
    n_stale: int = 0
    check_time: float = 0.0  # Seconds that the last check took, under a deadline.
    # At each check, the steps taken and the factor by which the goal was missed.
    history: list[tuple[int, float]] = field(default_factory=list)
    tried_newton: bool = False

    def steps_to_go(self) -> float:
        """At the rate of the latter half of the checks."""
        (then, before) = self.history[len(self.history) // 2]
        (now, miss) = self.history[-1]
        if not 0 < miss < before < math.inf:
            return math.inf
        return (now - then) * math.log(miss) / math.log(before / miss)


class ProximalSolver(PenalizedProblem):
    """Keeps its solution between calls, so that a path starts warm."""

    def __init__(
        self, design: Design, risk: Risk, penalty: Penalty, accelerate: bool = True
    ) -> None:
        super().__init__(design, risk, penalty)
        design, p = self.design, design.n_columns
        self.x, self.accelerate, self._is_foreign = self.zero, accelerate, False
        self._plans: dict[bool, NewtonPlan | None] = {}
        # The intercept moves like the coefficient of a typical column.
        variance = float(design.curvatures.mean()) / design.total or 1.0
        self._intercept_rate = variance if design.centred else 0.0
        self.step = (1 if risk.loss.smooth else risk.width) / variance
        self._rates = _step_rates(design.curvatures, self.penalty._blocks(p))
        self._columns: Indices | None = None  # Those that `_part` holds; None for all.
        self._part = design
        self._prox_gap = np.inf  # What an iterative prox may leave, by the last step.

    def start_from(self, W: Floats, intercepts: Floats, insist: bool = False) -> None:
        """A start that is worse than zero is dropped, unless the caller insists."""
        design = self.design
        b = np.zeros(W.shape[1])
        if design.centred:
            b = intercepts + (design.means + design.shifts) @ W
        self.x, self._is_foreign = self.point(W, b), not insist

    def largest_alpha(self) -> float:
        """For a norm, the least alpha that leaves only the unpenalised directions."""
        gradient = self.risk.gradient(self.polished(self.x, 1.0)[0].Z)
        return self.penalty.dual_norm(self.correlations(gradient).reshape(self.shape))

    def _prox(self, U: Floats, step: float, gap: float) -> Floats:
        if self._rates is not None:
            rates = self._rates if U.shape == self.shape else self._rates[:, 0]
            W = self.penalty._prox_by_block(U.reshape(self.shape), step, rates)
            return W.reshape(U.shape)
        W = self.penalty._rough_prox(U.reshape(self.shape), step, gap)
        return check_prox(W, self.shape).reshape(U.shape)

    def _move(self, slope: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """The change in those rows of W for a unit step."""
        return slope if self._rates is None else self._rates[rows] * slope

    def _inner(self, A: Floats, B: Floats) -> float:
        """In the metric that the steps follow."""
        return float(np.vdot(A, B if self._rates is None else B / self._rates))

    def _descend(self, y: Point, alpha: float, may_grow: bool) -> Point:
        """One proximal gradient step from y."""
        gradient = self.risk.gradient(y.Z)
        rows = slice(None) if self._columns is None else self._columns
        slope = self._part.transpose_times(gradient) * (self._part.norms > 0)[:, None]
        step = self.step * _GROWTH if may_grow else self.step
        while step > 1e-300:
            U = y.W.copy()
            U[rows] -= step * self._move(slope, rows)
            W = self._prox(U, step * alpha, self._prox_gap)
            b = y.b - step * self._intercept_rate * gradient.sum(axis=0)
            x, dW, db = Point(W, b, self._part.times(W[rows]) + b), W - y.W, b - y.b
            length = self._inner(dW, dW) + float(db @ db) / (self._intercept_rate or 1)
            dZ = x.Z - y.Z
            # The curvature met, from derivatives: values would cancel near the optimum.
            curvature = float(np.vdot(self.risk.gradient(x.Z) - gradient, dZ))
            lost = np.abs(dZ).max() <= 1e-14 * np.abs(x.Z).max()
            if curvature * step <= length or lost:
                self.step = self.step if lost else step
                self._prox_gap = _PROX_SHARE * length
                return x
            step *= _RETREAT if curvature * step < _FAR_TOO_LONG * length else _ROUT
        raise ValueError("the loss or the penalty gave NaN or infinity")

    def _choose_columns(self, *candidates: Floats) -> None:
        """Work on the rows that these use, if they are few and the rest will stay zero."""
        if not self.penalty._keeps_zeros or self.design.X.size < _WORTH_RESTRICTING:
            return
        used = np.logical_or.reduce([W.any(axis=1) for W in candidates])
        n_used = int(np.count_nonzero(used))
        if self._columns is not None and 2 * n_used > len(self._columns):
            if np.count_nonzero(used[self._columns]) == n_used:
                return
            used[self._columns] = True
        columns = np.flatnonzero(used)
        if 0 < self.design.n_entries(columns) < self.design.X.size / 2:
            self._columns, self._part = columns, self.design.subset(columns)
        else:
            self._columns, self._part = None, self.design

    def path(self, alphas: Floats, limits: Limits) -> list[ProximalFit]:
        """Once the time is up, later alphas repeat the last solution, with no bound."""
        fits: list[ProximalFit] = []
        for alpha in alphas.tolist():
            if fits and limits.deadline.passed:
                fits.append(replace(fits[-1], gap=np.inf, outcome=Outcome(Stop.TIME)))
            else:
                fits.append(self.solve(alpha, limits))
            limits.progress.advance()
        return fits

    def solve(
        self, alpha: float, limits: Limits, scale: float | None = None
    ) -> ProximalFit:
        """To a useful gap, of at most `tol` times `scale` or else the objective at zero.

        With no bound, until W changes by less than `tol` times its norm.
        """
        scale = self.objective_at_zero if scale is None else scale
        # A trial step may overflow a loss, and is then taken back.
        with np.errstate(over="ignore", invalid="ignore"):
            cost, found = self._start(alpha)
            run = _Run(alpha, limits, scale, self.can_certify(alpha), found, self.x)
            outcome = None
            with abandoned_at(limits.deadline.with_grace):
                outcome = self._iterate(run, cost)
        found = run.found
        if outcome is None:
            goal = self.goal(limits, scale, self.ordinary_objective(found))
            outcome = limits.outcome(run.n_iter, found.gap, goal)
        if abs(found.objective) < _NEARLY_EXACT * abs(self.objective_at_zero):
            found.objective = found.charge + self.risk.value(
                self.point(found.best.W, found.best.b).Z
            )
        b = found.best.b - (self.design.means + self.design.shifts) @ found.best.W
        return ProximalFit(found.best.W, b, found.objective, found.gap, outcome)

    def _start(self, alpha: float) -> tuple[float, Bracket]:
        """The penalty at the first point, and that point's bracket."""
        cost = self.cost(self.x.W)
        found = self.bracket(self.x, cost, alpha)
        if self._is_foreign:
            self._is_foreign, cost_at_zero = False, self.cost(self.zero.W)
            cold = self.bracket(self.zero, cost_at_zero, alpha)
            if not found.objective <= cold.objective and found.charge != np.inf:
                self.x, cost, found = self.zero, cost_at_zero, cold
        if self.penalty._is_norm and self.can_certify(alpha):
            found.lower = self.risk.least
        return cost, found

    def _iterate(self, run: _Run, cost: float) -> Outcome:
        limits = run.limits
        while True:
            seconds = limits.deadline.seconds_left
            checked, slopes = self._check(run, cost)
            if seconds < math.inf:
                run.check_time = seconds - limits.deadline.seconds_left
            if plan := self._plan_if_crawling(run):
                self._hand_over(run, plan)
            gap, stuck = run.found.gap, run.n_stale > _MOST_STALE_CHECKS
            limits.progress.advance(0, f"{run.n_iter} iterations, gap {gap:.2g}")
            # The ordinary objective asks for more than is promised, if rounding allows.
            promised = self.goal(limits, run.scale, run.found.objective)
            reached = run.converged or (stuck and gap <= promised)
            outcome = limits.verdict(
                run.n_iter, gap, run.goal, reached=reached, stuck=stuck
            )
            # One step is cheap, and makes sure that a loose goal is not met idly.
            if outcome and (run.n_iter or not reached or not limits.max_steps):
                return outcome
            rounded = run.n_iter and not self.risk.loss.smooth
            if rounded and self._move_anchor(checked, slopes):
                run.n_accelerated = 0
            self._advance(run)
            cost = self.cost(self.x.W)

    def _check(self, run: _Run, cost: float) -> tuple[Bracket, Floats]:
        """Add the present point to the run. Returns its own bracket, and the loss's slopes."""
        alpha, limits, found = run.alpha, run.limits, run.found
        x, feasible = self.polished(self.x, alpha)
        checked, slopes = self.bracket(x, cost, alpha), self.risk.slopes(x.Z)
        moved = float(np.linalg.norm(x.W - found.best.W))
        gained = found.include(checked)  # At once, in case the time runs out below.
        c = self.correlations(self.risk.weights * slopes)
        # A step on all the columns shows which may enter, and gives a subgradient.
        U = self.x.W + self.step * self._move(c)
        trial = self._prox(U, self.step * alpha, 0.1 * self._prox_gap)
        self._choose_columns(trial, self.x.W, run.previous.W)
        if run.certify and feasible:
            checked.lower = self.lower_bound(x.Z, slopes, c, alpha)
        run.n_stale = 0 if found.include(checked) or gained else run.n_stale + 1
        run.goal = self.goal(limits, run.scale, found.objective)
        if run.certify:
            if found.gap <= run.goal:
                run.goal = self.goal(limits, run.scale, self.ordinary_objective(found))
            miss = found.gap / run.goal if run.goal else math.inf if found.gap else 0
        else:
            run.found = checked
            allowed = limits.goal(float(np.linalg.norm(x.W)))
            miss = moved / allowed if allowed else math.inf if moved else 0
            if self.penalty.convex and self.accelerate:
                miss = max(miss, self._unrest(trial, limits))
        run.converged = miss <= 1 and bool(run.certify or run.n_iter)
        run.history.append((run.n_iter, miss))
        return checked, slopes

    def _unrest(self, trial: Floats, limits: Limits) -> float:
        """By what factor a step to `trial` is too long for a stationary point.

        The coefficients of small columns move so slowly that they would seem to be still.
        """
        design, risk = self.design, self.risk
        pulls = np.abs(trial - self.x.W) / (
            self.step * self._move(np.ones(trial.shape))
        )
        spreads = np.sqrt(design.curvatures / design.total)
        worst = (pulls.max(axis=1) / np.where(spreads > 0, spreads, np.inf)).max()
        slopes = risk.loss.derivative(risk.y, self.zero.Z)
        allowed = _STATIONARY * limits.goal(math.sqrt(risk.total(slopes**2)))
        return float(worst / allowed) if allowed else 0.0

    def _advance(self, run: _Run) -> None:
        """Take the steps up to the next check."""
        limits, convex = run.limits, self.penalty.convex
        period = min(_FIRST_PERIOD + run.n_iter // _FIRST_PERIOD, _LONGEST_PERIOD)
        for _ in range(
            1 if run.converged else min(period, limits.max_steps - run.n_iter)
        ):
            momentum = momentum_after(run.n_accelerated) if self.accelerate else 0
            y, run.previous = self.x.beyond(run.previous, momentum), self.x
            may_grow = convex or run.n_iter < _GROWING_STEPS
            self.x = self._descend(y, run.alpha, may_grow)
            overshot = self._inner(y.W - self.x.W, self.x.W - run.previous.W) > 0
            run.n_accelerated = 0 if overshot else run.n_accelerated + 1
            run.n_iter += 1
            # Steps count only once they are checked, so leave time for that.
            if limits.deadline.seconds_left <= run.check_time:
                break

    def _plan_if_crawling(self, run: _Run) -> NewtonPlan | None:
        allowed = self.accelerate and self.penalty.convex and not run.tried_newton
        in_time = _LEAST_DESCENT <= run.n_iter < run.limits.max_steps
        if run.converged or not (allowed and in_time):
            return None
        if (free := run.alpha == 0) not in self._plans:
            self._plans[free] = plan_newton(self, run.alpha)
        if (plan := self._plans[free]) is None:
            return None
        if run.n_stale > _MOST_STALE_CHECKS:
            return plan
        if run.n_iter < _TRIAL_SHARE * plan.price:
            return None
        left = run.limits.max_steps - run.n_iter
        return plan if run.steps_to_go() > min(plan.price, left) else None

    def _hand_over(self, run: _Run, plan: NewtonPlan) -> None:
        """If Newton's method fails too, descent goes on from where it was."""
        newton = MultiplierSolver(self, run.alpha, plan, run.found)
        run.tried_newton = True
        try:
            run.converged = newton.solve(run.limits.after(run.n_iter), run.scale)
        finally:
            run.n_iter += newton.n_steps
        if run.converged:
            self.x, self.risk.anchor = run.found.best, newton.risk.anchor

    def _move_anchor(self, checked: Bracket, slopes: Floats) -> bool:
        """Move on to the next rounded problem if the rounding is now most of the gap."""
        risk, x, gap = self.risk, checked.best, checked.gap
        if risk.has_dual and np.isfinite(gap):
            overlap = np.vdot(risk.weights * slopes, x.Z)
            rounding = risk.value(x.Z) + risk.conjugate(slopes) - overlap
            if rounding < _MOVES_ANCHOR * gap:
                return False
            if rounding > _NARROWS * gap:
                risk.width, self.step = _NARROWING * risk.width, _NARROWING * self.step
        risk.anchor = slopes
        return True
