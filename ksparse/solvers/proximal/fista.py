"""Accelerated proximal gradient descent, for any loss and any penalty.

    minimise risk(X W + b) + alpha * penalty(W)

FISTA (Beck and Teboulle, 2009) with a step that backtracks and grows again, and with
the momentum restart of O'Donoghue and Candes (2015). Scores are carried along with the
coefficients, so an iteration costs one product with X and one with its transpose;
and while the solution is sparse, only with the columns that can be non-zero.
Where the penalty splits into blocks, each takes a step that suits its columns' scale.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices
from ...penalties import Penalty
from ...penalties.base import check_prox
from ..linalg.design import Design
from ..stopping import Limits, Outcome, Stop
from .risk import FreeDirections, Risk

# Each check factors their Hessian. With more there is no gap.
_MOST_FREE_DIRECTIONS = 2000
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

_Steps = TypeVar("_Steps", float, Floats)


def momentum_after(n_steps: _Steps) -> _Steps:
    """Nesterov's momentum, so many steps after a restart."""
    return n_steps / (n_steps + 3)


@dataclass(frozen=True)
class Point:
    W: Floats  # A row for each feature, a column for each output.
    b: Floats
    Z: Floats  # The scores, (X - means) W + b.

    def beyond(self, previous: Point, momentum: float) -> Point:
        if not momentum:
            return self
        pairs = (self.W, previous.W), (self.b, previous.b), (self.Z, previous.Z)
        return Point(*(now + momentum * (now - before) for now, before in pairs))


@dataclass(frozen=True)
class ProximalFit:
    W: Floats
    intercepts: Floats
    objective: float
    gap: float  # Infinite if there is no bound.
    outcome: Outcome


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


class ProximalSolver:
    """Keeps its solution between calls, so that a path starts warm."""

    def __init__(
        self, design: Design, risk: Risk, penalty: Penalty, accelerate: bool = True
    ) -> None:
        (n, K), p = risk.anchor.shape, design.n_columns
        design = design.without_row_weights()
        self.design, self.risk, self.accelerate = design, risk, accelerate
        self.shape = (p,) if K == 1 else (p, K)
        self.penalty = penalty.prepare(self.shape)
        self._ones = np.ones((n, int(design.centred)))
        self._free: dict[bool, tuple[Floats, FreeDirections] | None] = {}
        Z, b, _ = FreeDirections(self._ones).minimise(risk, np.zeros((n, K)))
        self.x = Point(np.zeros((p, K)), b.sum(axis=0), Z)
        self.objective_at_zero = risk.value(Z)
        # The intercept moves like the coefficient of a typical column.
        variance = float(design.curvatures.mean()) / design.total or 1.0
        self._intercept_rate = variance if design.centred else 0.0
        self.step = (1 if risk.loss.smooth else risk.width) / variance
        self._rates = _step_rates(design.curvatures, self.penalty._blocks(p))
        self._columns: Indices | None = None  # Those that `_part` holds; None for all.
        self._part = design
        self._prox_gap = np.inf  # What an iterative prox may leave, by the last step.

    def start_from(self, W: Floats, intercepts: Floats) -> None:
        design = self.design
        b = np.zeros(W.shape[1])
        if design.centred:
            b = intercepts + (design.means + design.shifts) @ W
        self.x = Point(W, b, design.times(W) + b)

    def _free_directions(self, alpha: float) -> tuple[Floats, FreeDirections] | None:
        """The unpenalised directions and their minimiser; None if they are too many."""
        vanishes, p = alpha == 0 and self.penalty._is_norm, self.design.n_columns
        if vanishes not in self._free:
            given: Any = sp.eye(p) if vanishes else self.penalty.unpenalized(p)
            given = np.empty((p, 0)) if given is None else given
            self._free[vanishes] = None
            if np.shape(given)[1] <= _MOST_FREE_DIRECTIONS:
                U = given.toarray() if sp.issparse(given) else np.asarray(given, float)
                scores = self.design.times(U * (self.design.norms > 0)[:, None])
                directions = FreeDirections(np.hstack([scores, self._ones]))
                self._free[vanishes] = U, directions
        return self._free[vanishes]

    def _polished(self, x: Point, alpha: float) -> tuple[Point, bool]:
        """x at its best along the unpenalised directions, and whether that was found."""
        if not (free := self._free_directions(alpha)):
            return x, False
        U, directions = free
        Z, amounts, found = directions.minimise(self.risk, x.Z)
        along_U, along_ones = amounts[: U.shape[1]], amounts[U.shape[1] :]
        return Point(x.W + U @ along_U, x.b + along_ones.sum(axis=0), Z), found

    def _correlations(self, gradient: Floats) -> Floats:
        return -self.design.transpose_times(gradient) * (self.design.norms > 0)[:, None]

    def largest_alpha(self) -> float:
        """For a norm, the least alpha that leaves only the unpenalised directions."""
        gradient = self.risk.gradient(self._polished(self.x, 1.0)[0].Z)
        return self.penalty.dual_norm(self._correlations(gradient).reshape(self.shape))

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
        raise ValueError("the loss or the penalty gave NaN or infinity: scale X and y")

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

    def _can_certify(self, alpha: float) -> bool:
        """Whether the problem has a dual point that bounds it."""
        penalty = self.penalty
        if not (self.risk.has_dual and penalty._has_dual):
            return False
        if self._free_directions(alpha) is None:
            return False
        # At alpha = 0 only a norm, which vanishes, or a constraint, which holds, has one.
        return bool(
            alpha > 0
            or penalty._is_norm
            or penalty.value(np.full(self.shape, 1e100)) == np.inf
        )

    def _lower_bound(self, slopes: Floats, c: Floats, alpha: float) -> float:
        """The dual objective at the loss's slopes, whose correlations with X are c."""
        if self.penalty._is_norm:
            norm = self.penalty._dual_bound(c) if alpha else 0
            return -self.risk.conjugate(slopes * (alpha / norm if norm > alpha else 1))
        strength = alpha or 1e-100
        by_penalty = strength * self.penalty.conjugate(c / strength)
        return -self.risk.conjugate(slopes) - by_penalty

    def _assess(
        self, previous: Point, alpha: float, certify: bool
    ) -> tuple[Point, float, float, Floats]:
        """The point to report, its objective, a lower bound, and the loss's slopes there."""
        cost = self.penalty.value(self.x.W.reshape(self.shape))
        x, feasible = self._polished(self.x, alpha)
        slopes, lower = self.risk.slopes(x.Z), -np.inf
        c = self._correlations(self.risk.weights * slopes)
        # A step on all the columns shows which may enter, and gives a subgradient.
        U = self.x.W + self.step * self._move(c)
        trial = self._prox(U, self.step * alpha, 0.1 * self._prox_gap)
        self._choose_columns(trial, self.x.W, previous.W)
        if certify and feasible:
            lower = self._lower_bound(slopes, c.reshape(self.shape), alpha)
        objective = self.risk.value(x.Z) + (alpha * cost if cost < np.inf else cost)
        return x, objective, lower, slopes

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
        """To a gap of `tol` times `scale`, which defaults to the objective at zero.

        With no bound, until W changes by less than `tol` times its norm.
        """
        goal = limits.goal(self.objective_at_zero if scale is None else scale)
        certify, convex = self._can_certify(alpha), self.penalty.convex
        previous = best = self.x
        objective, lower = np.inf, -np.inf
        n_iter = n_accelerated = n_stale = 0
        while True:
            x, value, bound, slopes = self._assess(previous, alpha, certify)
            moved = np.linalg.norm(x.W - best.W)
            still = moved <= limits.goal(float(np.linalg.norm(x.W)))
            n_stale = 0 if value < objective or bound > lower else n_stale + 1
            if value <= objective or not certify:
                best, objective = x, value
            lower = max(lower, bound)
            gap = max(0.0, objective - lower)
            converged = bool(
                objective - lower <= goal or (still and n_iter and not certify)
            )
            limits.progress.advance(0, f"{n_iter} iterations, gap {gap:.2g}")
            stuck = n_stale > _MOST_STALE_CHECKS
            outcome = limits.verdict(n_iter, gap, goal, reached=converged, stuck=stuck)
            # One step is cheap, and makes sure that a loose goal is not met idly.
            if outcome and (n_iter or not converged or not limits.max_steps):
                b = best.b - (self.design.means + self.design.shifts) @ best.W
                return ProximalFit(best.W, b, objective, gap, outcome)
            rounded = n_iter and not self.risk.loss.smooth
            if rounded and self._move_anchor(x, slopes, value - bound):
                n_accelerated = 0
            period = min(_FIRST_PERIOD + n_iter // _FIRST_PERIOD, _LONGEST_PERIOD)
            for _ in range(1 if converged else min(period, limits.max_steps - n_iter)):
                momentum = momentum_after(n_accelerated) if self.accelerate else 0
                y, previous = self.x.beyond(previous, momentum), self.x
                self.x = self._descend(
                    y, alpha, may_grow=convex or n_iter < _GROWING_STEPS
                )
                overshot = self._inner(y.W - self.x.W, self.x.W - previous.W) > 0
                n_accelerated = 0 if overshot else n_accelerated + 1
                n_iter += 1
                if limits.deadline.passed:
                    break

    def _move_anchor(self, x: Point, slopes: Floats, gap: float) -> bool:
        """Move on to the next rounded problem if the rounding is now most of the gap."""
        risk = self.risk
        if risk.has_dual and np.isfinite(gap):
            overlap = np.vdot(risk.weights * slopes, x.Z)
            rounding = risk.value(x.Z) + risk.conjugate(slopes) - overlap
            if rounding < _MOVES_ANCHOR * gap:
                return False
            if rounding > _NARROWS * gap:
                risk.width, self.step = _NARROWING * risk.width, _NARROWING * self.step
        risk.anchor = slopes
        return True
