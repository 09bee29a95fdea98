"""The multi-class SVMs that score all classes jointly, through their duals.

    minimise sum_k |f_k|^2 / 2 + sum_i costs_i loss(y_i, f(x_i))

The loss is the sum, or the largest, of max(0, 1 + f_k - f_y) over the wrong classes.
`joint_descent.pxi` describes the multipliers beta.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram, refuse_overflow
from ...losses import CrammerSinger, WestonWatkins
from ..linalg.panels import product
from ..linalg.selection import highest
from ..stopping import Limits, Outcome
from .compiled import _hinge
from .margins import MarginFit, row_norms

_BLOCK = 512  # Samples a round. Their 2 MB of kernel values stay in the cache.
_BLOCK_GOAL, _MOST_BLOCK_PASSES = 0.3, 100
"""A block is solved to this share of the worst violation, in at most so many passes.
More accuracy would be undone when the samples outside the block move."""


@dataclass(frozen=True)
class JointProblem:
    y: Indices
    n_classes: int
    costs: Floats
    max_form: bool

    def _coefficients(self, beta: Floats, rows: Indices | slice) -> Floats:
        A = -beta
        A[np.arange(len(A)), self.y[rows]] = beta.sum(axis=1)
        return A

    def _fit(
        self, w: Floats, beta: Floats, scores: Floats, outcome: Outcome
    ) -> MarginFit:
        loss = CrammerSinger() if self.max_form else WestonWatkins()
        norm = float(np.vdot(self._coefficients(beta, slice(None)), scores))
        objective = norm / 2 + float(self.costs @ loss.value(self.y, scores))
        gap = max(0.0, objective - (float(beta.sum()) - norm / 2))
        if not math.isfinite(objective):
            raise ValueError("the solver overflowed: scale X, or lower C")
        return MarginFit(w, objective, gap, outcome)

    def solve_linear(self, Z: Matrix, limits: Limits, seed: int) -> MarginFit:
        """Solve on explicit features. The fit has a column of weights for each class."""
        n, d = Z.shape
        beta, W = np.zeros((n, self.n_classes)), np.zeros((self.n_classes, d))
        data = Z, False, row_norms(Z), self.y, self.costs, self.max_form
        ends = limits.tol, limits.max_steps, limits.deadline.seconds_left
        violation, passes = _hinge.joint_descent(
            *data, beta, W, *ends, seed, checkpoint
        )
        outcome = limits.outcome(math.ceil(passes), violation, limits.tol, "violation")
        scores = product(Z, W.T) if passes else np.zeros(beta.shape)
        return self._fit(W.T, beta, scores, outcome)

    def solve_kernel(
        self, gram: Gram, points: Indices, constant: float, limits: Limits, team: Team
    ) -> MarginFit:
        """Solve for the kernel plus `constant`. The fit has a row for each point.

        A round solves a block of the worst violators and of the last round's movers,
        and then computes kernel rows only for the samples that moved.
        """
        n, visits = len(points), 0.0
        beta, scores = np.zeros((2, n, self.n_classes))
        moved = np.empty(0, np.intp)
        while True:
            violations = _hinge.joint_violations(
                scores, self.y, beta, self.costs, self.max_form
            )
            worst, done = float(violations.max()), visits / n
            limits.progress.advance(0, f"{done:.0f} passes, violation {worst:.2g}")
            outcome = limits.verdict(
                int(done), worst, limits.tol, "violation", stuck=math.isnan(worst)
            )
            if outcome:
                A = self._coefficients(beta, slice(None))
                outcome = replace(outcome, n_steps=math.ceil(done))
                return self._fit(A, beta, scores, outcome)
            block, goal = np.arange(n), limits.tol / 2
            if n > _BLOCK:
                violations[moved[: _BLOCK // 2]] = np.inf
                block = np.sort(highest(violations, _BLOCK))
                goal = max(goal, _BLOCK_GOAL * worst)
            most = min(_MOST_BLOCK_PASSES, (limits.max_steps - done) * n / len(block))
            with abandoned_at(limits.deadline):
                K = refuse_overflow(gram.block(points[block], points[block])) + constant
                data = K, True, K.diagonal().copy(), self.y[block], self.costs[block]
                state = (new := beta[block]), scores[block].T.copy()
                ends, seed = (goal, most, math.inf), int(visits)
                _, passes = _hinge.joint_descent(
                    *data, self.max_form, *state, *ends, seed, checkpoint
                )
                change = self._coefficients(new - beta[block], block)
                sizes = np.abs(change).max(axis=1)
                order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
                moved = block[order]
                scores += gram.combine(points[moved], change[order], points, team)
                # No checkpoint follows, so beta and the scores change together.
                scores += constant * change.sum(axis=0)
                beta[block], visits = new, visits + passes * len(block)
