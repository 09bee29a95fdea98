"""Newton's method for any convex loss and penalty, for data on which descent crawls.

It is the method of multipliers with semismooth Newton steps (Li, Sun and Toh, 2018). A round
minimises the problem with all its kinks rounded off, moves the anchors of the rounding to
the gradients that it found, and narrows the rounding. Newton's steps do not depend on the
scales of the columns or on their correlations.
"""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Matrix
from ...penalties import L1
from ...penalties.terms import Terms
from ..stopping import Limits
from .envelopes import Envelope, TermsEnvelope
from .hessian import MOST_ENTRIES, NewtonSystem, Solve, curvature_times
from .problem import Bracket, PenalizedProblem, Point
from .risk import line_search, median_size

LARGEST_SYSTEM = 3000  # Unknowns. Their matrix takes 72 MB.
# Seconds, of which only the ratios count: Python's work in a step of Newton's and of descent
# and in a call of a prox, a multiplication in a product of matrices, and a read of an entry.
_NEWTON_CALLS, _DESCENT_CALLS, _PROX_CALLS = 1e-3, 7e-5, 2e-5
_MULTIPLICATION, _READ = 1e-10, 5e-10
_PASSES_A_STEP = 10  # Over X, with the copies that the Hessian takes.
# Of each score, in a step of descent. Newton's search takes as many steps.
_SCORE_READS = 40
_USUAL_STEPS, _SMOOTH_STEPS = 60, 15  # Of a whole fit, and of one with no kinks.

_NARROWING = 0.2
_MOST_STEPS_A_ROUND = 60
# Rounds in a row that leave more than this share of the gap, and of its estimate.
_MOST_IDLE_ROUNDS, _PROGRESS = 12, 0.9
# A round ends when a step promises this share of what the rounding hid in the last.
_ROUND_ACCURACY = 1e-3
# The last rounds take a step or two each and settle the support, so they go on to this share
# of the goal, but only so many.
_FINISH, _MOST_FINISHING_ROUNDS = 1e-2, 3
# Levenberg and Marquardt's damping, as a share of the curvature that respects every kink.
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-2, 1e-14, 1
_TRUSTED_DAMPING = 1e-4
_MOST_SMALL_STEPS = 15
_SHORT_STEP, _FULL_STEP = 0.1, 0.5  # Lengths at which it rises and falls,
_STIFFENING, _RELAXING = 3, 0.1  # by these factors.
# Of a line's first slope. A coarser search would jump over the kinks.
_FLAT_ENOUGH = 0.02
_REFINEMENTS = 3  # Of a dual point.
_ORTHOGONAL = 1e-9  # The cosine that a dual point may have with the free directions.


@dataclass(frozen=True)
class NewtonPlan:
    """How Newton's method would solve a problem, and for how many steps of descent."""

    terms: Terms | None
    by_samples: bool
    price: float


def plan_newton(problem: PenalizedProblem, alpha: float) -> NewtonPlan | None:
    """None if the problem is too large."""
    (n, K), p, penalty = problem.zero.Z.shape, problem.shape[0], problem.penalty
    if min(n, p) * K > LARGEST_SYSTEM:
        return None
    if alpha == 0 and penalty._is_norm:
        penalty = L1(np.zeros(p))
    terms = penalty._terms(problem.shape)
    q = p if terms is None or terms.sources is None else len(terms.sources)
    m, coupled = q * K, problem.risk.loss.target == "class"
    products = n * m * m / (2 if coupled else 2 * K) + m**3 / 3
    fits, by_samples = m <= LARGEST_SYSTEM and n * K * K <= MOST_ENTRIES, False
    calls = _NEWTON_CALLS
    if terms is None:
        calls += _PROX_CALLS * m
        products += m**3
    elif not fits and n < q:
        filled = np.square(np.diff(terms.starts), dtype=float).sum()
        fits = by_samples = max(n * K * m, filled) <= MOST_ENTRIES
        products = n * K * (n * K * m + filled)
    if not fits:
        return None
    descent = _DESCENT_CALLS + _READ * (
        2 * problem.design.X.size + _SCORE_READS * n * K
    )
    reads = _PASSES_A_STEP * (n * q + _SCORE_READS * n * K)
    newton = calls + _MULTIPLICATION * products + _READ * reads
    is_smooth = problem.risk.loss.smooth and terms and not len(terms.weights)
    n_steps = _SMOOTH_STEPS if is_smooth else _USUAL_STEPS
    return NewtonPlan(terms, by_samples, n_steps * newton / descent)


@dataclass(frozen=True)
class _Model:
    """The second derivatives at a point, and the solver of their damped system."""

    curvature: Floats
    penalty: Matrix
    solve: Solve


class MultiplierSolver:
    """Improves a bracket. The variables are the envelope's, and then the intercepts."""

    def __init__(
        self, problem: PenalizedProblem, alpha: float, plan: NewtonPlan, found: Bracket
    ) -> None:
        self.problem, self.alpha, self.found = problem, alpha, found
        self.certify, self.n_steps = problem.can_certify(alpha), 0
        self.risk = copy(problem.risk)
        self.risk.anchor, self.risk.width = 0 * self.risk.anchor, self.risk.scale
        self.by_samples = plan.by_samples
        self.hidden = problem.ordinary_objective(found)
        self.envelope = self._envelope(plan.terms)
        sources, (p, K) = self.envelope.sources, found.best.W.shape
        self.gather = sp.eye_array(p, format="csc")[:, sources].tocsr()
        self.size, self.damping = len(sources) * K, _FIRST_DAMPING
        parts = found.best.W[sources] / np.bincount(sources)[sources, None]
        self.x = np.r_[parts.ravel(), found.best.b[: K * problem.design.centred]]
        self.Z, self.fixed = found.best.Z, self._redundant_variables()

    def _envelope(self, terms: Terms | None) -> Envelope:
        """At first so wide that it may hide about the whole objective."""
        problem, alpha = self.problem, self.alpha
        size = self.hidden or 1.0
        if terms is not None:
            n_kinks = min(max(len(terms.weights), 1), problem.zero.Z.size)
            return TermsEnvelope(
                problem, alpha, size / n_kinks / (alpha or 1) ** 2, terms
            )
        if problem.penalty._is_norm:
            probe = np.cos(np.arange(problem.zero.W.size) ** 2)
            slope = alpha * problem.cost(probe) / np.linalg.norm(probe)
            return Envelope(problem, alpha, float(size / (slope or 1) ** 2))
        variance = median_size(problem.design.curvatures) / problem.design.total or 1
        return Envelope(problem, alpha, self.risk.scale**2 / (size * variance))

    def _redundant_variables(self) -> Indices:
        """One for each free direction, if the loss ignores a shift that all classes share."""
        sources, K = self.envelope.sources, self.problem.zero.Z.shape[1]
        if not self.risk.ignores_shifts:
            return np.empty(0, np.intp)
        free = self.problem.free_directions(self.alpha)
        features = np.abs(free[0]).argmax(axis=0) if free else []
        rows = np.r_[np.isin(sources, features), self.problem.design.centred]
        return K * np.flatnonzero(rows)

    def _point(self, x: Floats) -> Point:
        K = self.Z.shape[1]
        b = x[self.size :] if self.problem.design.centred else np.zeros(K)
        W = self.gather @ x[: self.size].reshape(-1, K)
        design = self.problem.design
        return Point(W, b, design.times(W * (design.norms > 0)[:, None]) + b)

    def _gradient(self, by_score: Floats, by_variable: Floats) -> Floats:
        """From the risk's gradient in the scores, and the envelope's."""
        pull = self.problem.correlations(by_score)[self.envelope.sources]
        by_intercept = by_score.sum(axis=0)[: len(self.x) - self.size]
        return np.r_[by_variable - pull.ravel(), by_intercept]

    def _model(self, slopes: Floats, damping: float) -> _Model:
        risk, sources = self.risk, self.envelope.sources
        curvature = risk.curvature(self.Z, slopes)
        penalty = self.envelope.hessian(self.x[: self.size])
        damped = curvature + damping * risk.caution(self.Z, slopes)
        weights = risk.weights if damped.ndim == 2 else risk.weights[:, :, None]
        system = NewtonSystem(
            self.problem.design, sources, weights * damped, penalty, damping, self.fixed
        )
        solve = system.by_samples() if self.by_samples else system.by_variables()
        return _Model(curvature, penalty.matrix, solve)

    def _step(self) -> tuple[float, float]:
        """Returns what the step promised to gain, and its length."""
        risk, envelope, v = self.risk, self.envelope, self.x[: self.size]
        slopes = risk.slopes(self.Z)
        model = self._model(slopes, self.damping)
        gradient = self._gradient(risk.weights * slopes, envelope.gradient(v))
        step = -model.solve(gradient)
        dv, dZ, first = step[: self.size], self._point(step).Z, float(gradient @ step)
        self.n_steps += 1
        if not -np.inf < first < 0:
            return 0.0, 1.0

        def slope_at(length: float) -> float:
            by_risk = np.vdot(risk.gradient(self.Z + length * dZ), dZ)
            return float(by_risk + envelope.gradient(v + length * dv) @ dv)

        length = line_search(slope_at, first, _FLAT_ENOUGH)
        self.x, self.Z = self.x + length * step, self.Z + length * dZ
        return -first * max(length, 1), length

    def _minimise(self, accuracy: float, limits: Limits) -> bool:
        """Solve the rounded problem. Says whether that worked."""
        n_small = 0
        for _ in range(min(_MOST_STEPS_A_ROUND, limits.max_steps - self.n_steps)):
            promised, length = self._step()
            small, full = promised <= accuracy, length > _FULL_STEP
            n_small += small
            # A damped step promises little however far the minimum is.
            if small and full and self.damping <= _TRUSTED_DAMPING:
                return True
            if n_small > _MOST_SMALL_STEPS:
                return True
            if small or full:
                self.damping = max(_RELAXING * self.damping, _LEAST_DAMPING)
            elif length < _SHORT_STEP:
                self.damping = min(_STIFFENING * self.damping, _MOST_DAMPING)
        return False

    def _lower_bound(self, slopes: Floats) -> float:
        """From the slopes that the Newton step foresees.

        Those at any point that float64 holds can be far from feasible on a huge column.
        The foreseen ones solve a linear system, and so err only by their own rounding.
        """
        problem, weights, v = self.problem, self.risk.weights, self.x[: self.size]
        model, pull = self._model(slopes, _LEAST_DAMPING), self.envelope.gradient(v)
        free, lower = problem.free_directions(self.alpha), -np.inf
        assert free is not None
        subgradient = self.envelope.subgradient(v)
        for _ in range(_REFINEMENTS):
            step = -model.solve(self._gradient(weights * slopes, pull))
            change = curvature_times(model.curvature, self._point(step).Z)
            slopes = self.risk.moved_slopes(self.Z, slopes, change)
            pull = pull + model.penalty @ step[: self.size]
            gradient = weights * slopes
            leak = np.linalg.norm(free[1].basis.T @ gradient)
            if leak <= _ORTHOGONAL * np.linalg.norm(gradient) < np.inf:
                c = problem.correlations(gradient)
                bound = problem.lower_bound(self.Z, slopes, c, self.alpha, subgradient)
                lower = max(lower, bound)
        return lower

    def _sharpened(self, allowance: float) -> tuple[Bracket, float]:
        """The first point with exact zeros that costs at most that more than the best of
        them, and what it costs more than this point with the penalty's tangent."""
        problem, v = self.problem, self.x[: self.size]
        pull, b, found = self.envelope.gradient(v), self.x[self.size :], []
        for w, cost in self.envelope.sharpened(v, pull):
            x = self._point(np.r_[w, b])
            damage = (
                problem.risk.value(x.Z) - problem.risk.value(self.Z) + pull @ (w - v)
            )
            found.append((problem.bracket(x, cost, self.alpha), abs(float(damage))))
        least = min(each.objective for each, _ in found)
        return next((e for e in found if e[0].objective <= least + allowance), found[0])

    def _round(self, aim: float, limits: Limits) -> float:
        """Returns an estimate of how far the objective is from its minimum."""
        risk, envelope = self.risk, self.envelope
        solved = self._minimise(_ROUND_ACCURACY * self.hidden, limits)
        slopes = risk.slopes(self.Z)
        sharp, damage = self._sharpened(aim)
        self.found.include(sharp)
        if self.certify:
            self.found.lower = max(self.found.lower, self._lower_bound(slopes))
        if not solved:
            return np.inf
        by_loss = risk.hidden(self.Z, slopes)
        by_penalty = envelope.move_anchor(self.x[: self.size])
        risk.anchor = slopes
        self.hidden = max(by_loss + by_penalty, _ROUND_ACCURACY * aim)
        # Narrower kinks cost digits, so each narrows only while it matters.
        if by_loss > _NARROWING * max(aim, by_penalty):
            risk.width *= _NARROWING
        if by_penalty > _NARROWING * max(aim, by_loss) or _NARROWING * damage > aim:
            envelope.width *= _NARROWING
        return by_loss + by_penalty + damage

    def solve(self, limits: Limits, scale: float) -> bool:
        """Says whether it reached the goal, or the promised gap where rounding allows no more."""
        problem, found, n_idle, n_finishing = self.problem, self.found, 0, 0
        estimate, best = np.inf, np.full(2, np.inf)
        while True:
            goal = problem.goal(limits, scale, problem.ordinary_objective(found))
            error = found.gap if self.certify else estimate
            errors = np.array([error, estimate if estimate > goal else np.inf])
            n_idle = 0 if (errors < _PROGRESS * best).any() else n_idle + 1
            n_finishing, best = n_finishing + (error <= goal), np.minimum(best, errors)
            if error <= _FINISH * goal or n_finishing > _MOST_FINISHING_ROUNDS:
                return True
            if n_idle > _MOST_IDLE_ROUNDS:
                promised = problem.goal(limits, scale, found.objective)
                return error <= promised and estimate <= goal
            if limits.verdict(self.n_steps, reached=False):
                return error <= goal
            estimate = self._round(_FINISH * goal, limits)
            limits.progress.advance(
                0, f"{self.n_steps} Newton steps, gap {found.gap:.2g}"
            )
