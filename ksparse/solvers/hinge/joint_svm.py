"""The multi-class SVMs that score all classes jointly, through their duals.

    minimise sum_k |f_k|^2 / 2 + sum_i costs_i loss(y_i, f(x_i))

The loss is the sum, or the largest, of max(0, 1 + f_k - f_y) over the wrong classes.
`joint_descent.pxi` describes the multipliers beta.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.caching import cached_property
from ..._core.threads import checkpoint
from ..linalg.panels import product
from ..stopping import Limits
from .compiled import _hinge
from .handover import descend_or_hand_over
from .hinges import ClassHinges, stretched_fit
from .margins import MarginFit, row_norms


@dataclass(frozen=True)
class JointProblem:
    y: Indices
    n_classes: int
    costs: Floats
    max_form: bool

    @cached_property
    def hinges(self) -> ClassHinges:
        return ClassHinges(self.y, self.n_classes, self.costs, self.max_form)

    def coefficients(self, beta: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """The factors on those samples in each class's function."""
        A = -beta
        A[np.arange(len(A)), self.y[rows]] = beta.sum(axis=1)
        return A

    def solve_linear(self, Z: Matrix, limits: Limits, seed: int) -> MarginFit:
        """Solve on explicit features. The fit has a column of weights for each class."""
        n, d = Z.shape
        beta, W = np.zeros((n, self.n_classes)), np.zeros((self.n_classes, d))
        data = Z, False, row_norms(Z), self.y, self.costs, self.max_form

        def descend(limits: Limits) -> MarginFit:
            ends = limits.tol, limits.max_steps, limits.deadline.seconds_left
            worst, passes = _hinge.joint_descent(
                *data, beta, W, *ends, seed, checkpoint
            )
            outcome = limits.outcome(math.ceil(passes), worst, limits.tol, "violation")
            scores = product(Z, W.T) if passes or W.any() else np.zeros(beta.shape)
            lower = self.hinges.dual_value(beta, W)
            return stretched_fit(self.hinges, W.T, scores, lower, outcome)

        return descend_or_hand_over(descend, Z, self.hinges, limits)
