"""The linear one-class SVM, on LIBLINEAR's scale, by `one_class.pxi`.

minimise |w|^2 / 2 - nu n rho + sum_i max(0, rho - <w, x_i>)
"""

import math

import numpy as np

from ..._core.aliases import Floats, Matrix
from ..._core.threads import checkpoint
from ..stopping import Limits
from .compiled import _hinge
from .margins import MarginFit, row_norms

_RESOLVED = (
    1e-13  # Of the largest score that there could be. Sums of rows resolve no less.
)


def _cheapest(scores: Floats, mass: float) -> tuple[Floats, float]:
    """The multipliers with that sum that weigh the scores least, and the best rho."""
    last = min(int(mass), len(scores) - 1)
    before = max(0, last - 1)
    order, alpha = np.argpartition(scores, [before, last]), np.zeros(len(scores))
    alpha[order[:last]], alpha[order[last]] = 1, mass - last
    return alpha, float(scores[order[[before if mass == last else last, last]]].mean())


def solve_one_class(Z: Matrix, nu: float, limits: Limits) -> MarginFit:
    """The fit's weights end with -rho. `tol` is LIBLINEAR's, and a step is a pass."""
    norms, mass = row_norms(Z), nu * Z.shape[0]
    alpha, _ = _cheapest(Z @ (np.ones(Z.shape[0]) @ Z), mass)
    w, tol = alpha @ Z, max(limits.tol, _RESOLVED * mass * norms.max())
    excess, passes = _hinge.pair_descent(
        Z, norms, alpha, w, tol, limits.max_steps, checkpoint
    )
    scores = Z @ w
    cheapest, rho = _cheapest(scores, mass)
    objective, gap = (
        w @ w / 2 - cheapest @ scores,
        max(0.0, (alpha - cheapest) @ scores),
    )
    outcome = limits.outcome(math.ceil(passes), excess, tol, "gradient span")
    return MarginFit(np.append(w, -rho), float(objective), float(gap), outcome)
