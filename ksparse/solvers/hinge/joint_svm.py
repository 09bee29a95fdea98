"""The multi-class SVMs that score all classes jointly, through their duals.

    minimise sum_k |f_k|^2 / 2 + sum_i costs_i loss(y_i, f(x_i))

The loss is the sum, or the largest, of max(0, 1 + f_k - f_y) over the wrong classes.
`joint_descent.pxi` describes the multipliers beta.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.progress import Progress
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram, refuse_overflow
from ...losses import CrammerSinger, WestonWatkins
from ..linalg.selection import highest
from .compiled import _hinge
from .margins import MarginFit, Stopping, row_norms

_BLOCK = 512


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
        self, w: Floats, beta: Floats, scores: Floats, passes: float, converged: bool
    ) -> MarginFit:
        loss = CrammerSinger() if self.max_form else WestonWatkins()
        norm = float(np.vdot(self._coefficients(beta, slice(None)), scores))
        objective = norm / 2 + float(self.costs @ loss.value(self.y, scores))
        gap = max(0.0, objective - (float(beta.sum()) - norm / 2))
        if not math.isfinite(objective):
            raise ValueError("the solver overflowed: scale X, or lower C")
        return MarginFit(w, objective, gap, math.ceil(passes), converged)

    def solve_linear(self, Z: Matrix, stopping: Stopping, seed: int) -> MarginFit:
        """On explicit features. The fit has a column of weights for each class."""
        n, d = Z.shape
        beta, W = np.zeros((n, self.n_classes)), np.zeros((self.n_classes, d))
        data = Z, False, row_norms(Z), self.y, self.costs, self.max_form
        limits = stopping.tol, stopping.max_iter, stopping.deadline.seconds_left
        violation, passes = _hinge.joint_descent(
            *data, beta, W, *limits, seed, checkpoint
        )
        return self._fit(W.T, beta, Z @ W.T, passes, violation <= stopping.tol)

    def solve_kernel(
        self,
        gram: Gram,
        points: Indices,
        constant: float,
        stopping: Stopping,
        team: Team,
        progress: Progress,
    ) -> MarginFit:
        """For the kernel plus `constant`. The fit has a row of coefficients a point.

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
            worst = float(violations.max())
            progress.advance(0, f"{visits / n:.0f} passes, violation {worst:.2g}")
            passes_left = stopping.max_iter - visits / n
            if not worst > stopping.tol or passes_left <= 0 or stopping.deadline.passed:
                A = self._coefficients(beta, slice(None))
                return self._fit(A, beta, scores, visits / n, worst <= stopping.tol)
            violations[moved[: _BLOCK // 2]] = np.inf
            block = np.sort(highest(violations, _BLOCK)) if n > _BLOCK else np.arange(n)
            K = refuse_overflow(gram.block(points[block], points[block])) + constant
            data = K, True, K.diagonal().copy(), self.y[block], self.costs[block]
            new, goal = beta[block], max(0.5 * stopping.tol, 0.3 * worst * (n > _BLOCK))
            state = new, scores[block].T.copy()
            most = min(100, passes_left * n / len(block))
            limits = goal, most, stopping.deadline.seconds_left
            _, passes = _hinge.joint_descent(
                *data, self.max_form, *state, *limits, int(visits), checkpoint
            )
            change = self._coefficients(new - beta[block], block)
            sizes = np.abs(change).max(axis=1)
            order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
            moved, beta[block] = block[order], new
            scores += gram.combine(points[moved], change[order], points, team)
            scores += constant * change.sum(axis=0)
            visits += passes * len(block)
