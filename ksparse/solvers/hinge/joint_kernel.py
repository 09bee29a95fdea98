"""The joint multi-class SVMs on a kernel, by blocks of samples.

If that crawls, the interior-point method finds the multipliers on a factor of the kernel.
The fit is always judged on the kernel itself.
"""

import math
from dataclasses import replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram, refuse_overflow
from ..linalg.incomplete_cholesky import incomplete_cholesky
from ..linalg.selection import highest
from ..stopping import Limits, Outcome, Stop
from .compiled import _hinge
from .handover import before_handover, descend_usefully, is_final, joined, patience
from .interior import interior_point
from .joint_svm import JointProblem
from .margins import MarginFit

_EPSILON = float(np.finfo(float).eps)
_BLOCK = 512  # Samples a round. Their 2 MB of kernel values stay in the cache.
_BLOCK_GOAL, _MOST_BLOCK_PASSES = 0.3, 100
"""A block is solved to this share of the worst violation, in at most so many passes.
More accuracy would be undone when the samples outside the block move."""

_FIRST_RANK, _RANK_GROWTH = 128, 3
"""The kernel's rank decides what a handover costs. So factors of growing rank are tried,
each once descent has run for as long as a handover at that rank would take."""

_MOST_FACTOR_ENTRIES = 3e7  # Or 240 MB.
_VISIT_COST = 500  # Nanoseconds for a sample's step, with its share of kernel rows.
_FINER = 1e-5
"""Of `tol`, for the interior-point method. Its spare multipliers must be small enough to
drop, and the kernel magnifies their errors."""


class JointKernelSolver:
    """Solves for the kernel plus `constant`. A fit has a row for each of `points`."""

    def __init__(
        self,
        problem: JointProblem,
        gram: Gram,
        points: Indices,
        constant: float,
        team: Team,
    ) -> None:
        self.problem, self.gram, self.points = problem, gram, points
        self.constant, self.team = constant, team
        self.beta: Floats = np.zeros((len(points), problem.n_classes))
        self.scores: Floats = np.zeros_like(self.beta)

    def _scores_of(self, rows: Indices, A: Floats) -> Floats:
        sums = self.gram.combine(self.points[rows], A, self.points, self.team)
        return sums + self.constant * A.sum(axis=0)

    def _fit(self, beta: Floats, scores: Floats, outcome: Outcome) -> MarginFit:
        hinges, A = self.problem.hinges, self.problem.coefficients(beta)
        margins, norm = hinges.margins(scores), float(np.vdot(A, scores))
        objective = norm / 2 + hinges.risk(margins)
        if not math.isfinite(objective):
            raise ValueError("the solver overflowed: scale X, or lower C")
        # No kernel value exceeds the product of two of these lengths.
        lengths = np.sqrt(np.abs(self.gram.diagonal[self.points]) + self.constant)
        errors = _EPSILON * np.outer(lengths, lengths @ np.abs(A))
        upper = norm / 2 + hinges.risk(margins - hinges.blur(errors))
        gap = max(0.0, upper - (float(beta.sum()) - norm / 2))
        return MarginFit(A, objective, gap + float(np.vdot(np.abs(A), errors)), outcome)

    def _descend(self, limits: Limits) -> MarginFit:
        """A round solves a block of the worst violators and of the last round's movers,
        and then computes kernel rows only for the samples that moved."""
        problem, points = self.problem, self.points
        beta, scores = self.beta, self.scores
        y, costs, max_form = problem.y, problem.costs, problem.max_form
        n, visits, moved = len(points), 0.0, np.empty(0, np.intp)
        while True:
            violations = _hinge.joint_violations(scores, y, beta, costs, max_form)
            worst, done = float(violations.max()), visits / n
            limits.progress.advance(0, f"{done:.0f} passes, violation {worst:.2g}")
            outcome = limits.verdict(
                int(done), worst, limits.tol, "violation", stuck=math.isnan(worst)
            )
            if outcome:
                n_steps = min(math.ceil(done), limits.max_steps)
                return self._fit(beta, scores, replace(outcome, n_steps=n_steps))
            block, goal = np.arange(n), limits.tol / 2
            if n > _BLOCK:
                violations[moved[: _BLOCK // 2]] = np.inf
                block = np.sort(highest(violations, _BLOCK))
                goal = max(goal, _BLOCK_GOAL * worst)
            most = min(_MOST_BLOCK_PASSES, (limits.max_steps - done) * n / len(block))
            with abandoned_at(limits.deadline):
                K = refuse_overflow(self.gram.block(points[block], points[block]))
                K = K + self.constant
                data = K, True, K.diagonal().copy(), y[block], costs[block], max_form
                state = (new := beta[block]), scores[block].T.copy()
                ends, seed = (goal, most, math.inf), int(visits)
                _, passes = _hinge.joint_descent(*data, *state, *ends, seed, checkpoint)
                change = problem.coefficients(new - beta[block], block)
                sizes = np.abs(change).max(axis=1)
                order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
                moved = block[order]
                scores += self._scores_of(moved, change[order])
                # No checkpoint follows, so beta and the scores change together.
                beta[block], visits = new, visits + passes * len(block)

    def _features(self, rank: int, limits: Limits) -> Floats | None:
        """Rows whose products are the kernel, or None if that takes a higher rank."""
        weights = np.zeros(self.gram.shape[0])
        weights[self.points] = 1
        rng, limits = np.random.default_rng(0), Limits(deadline=limits.deadline)
        factor = incomplete_cholesky(self.gram, weights, rank, rng, self.team, limits)
        if len(factor.L) == rank < len(self.points) or not factor.outcome.converged:
            return None
        constants = np.full(len(self.points), math.sqrt(self.constant))
        return np.c_[factor.G[self.points], constants]

    def _hand_over(self, fit: MarginFit, Z: Floats, limits: Limits) -> MarginFit:
        """Improve on `fit`, and keep the multipliers if they are nearer the optimum."""
        problem, hinges = self.problem, self.problem.hinges
        limits = limits.after(fit.outcome.n_steps)
        found = interior_point(Z, hinges, replace(limits, tol=_FINER * limits.tol))
        if found is None:
            return fit
        inner, multipliers = found
        margins = hinges.margins(Z @ inner.w)
        spare = margins > np.minimum(margins.min(axis=0), 1) + limits.tol
        n_steps, best = inner.outcome.n_steps, fit
        with abandoned_at(limits.deadline):
            for kept in np.where(spare, 0, multipliers), multipliers:
                beta = np.maximum(-hinges.pulls(kept), 0).astype(float)
                rows = np.flatnonzero(beta.any(axis=1))
                scores = self._scores_of(rows, problem.coefficients(beta[rows], rows))
                new = self._fit(beta, scores, inner.outcome)
                if new.gap < best.gap:
                    best, self.beta, self.scores = new, beta, scores
                if best.gap <= limits.goal(best.objective):
                    break
        goal = limits.margin_goal(float(hinges.costs.sum()), best.objective)
        outcome = limits.outcome(n_steps, best.gap, goal)
        return joined(fit, replace(best, outcome=outcome))

    def solve(self, limits: Limits, definite: bool) -> MarginFit:
        """Only a `definite` kernel has a gap, or a factor."""
        if not definite:
            return self._descend(limits)
        (n, k), rank = self.beta.shape, _FIRST_RANK
        fit = self._fit(self.beta, self.scores, Outcome(Stop.STEPS))
        while rank * self.gram.shape[0] <= _MOST_FACTOR_ENTRIES:
            like_factor = np.broadcast_to(0.0, (n, min(rank, n)))
            n_passes = patience(like_factor, k, n * k) / (_VISIT_COST * n)
            first = before_handover(limits, n_passes)
            first = first.after(min(fit.outcome.n_steps, first.max_steps))
            fit = joined(fit, descend_usefully(self._descend, first))
            if is_final(fit, limits):
                return fit
            if (Z := self._features(rank, limits)) is not None:
                fit = self._hand_over(fit, Z, limits)
                break
            rank *= _RANK_GROWTH
        if is_final(fit, limits):
            return fit
        rest = limits.after(fit.outcome.n_steps)
        return joined(fit, descend_usefully(self._descend, rest))
