"""One small design with many targets, each a problem of its own (`_targets.pyx`).

There, Python's work in a step of `fista.py` would be the whole cost. This loop takes the
same steps for the square and the logistic loss, and leaves to that solver what crawls.
"""

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..._core.threads import checkpoint, slices, team_of
from ...penalties.recipes import Recipe
from ..stopping import Limits
from .compiled import _targets

_MOST_ENTRIES = 1 << 17
"""Of X. A step on more takes longer than Python's share of it, and leaves the L2 cache."""

_MOST_STEPS = 1000
"""A target that needs more is ill-conditioned, and Newton's method will be sooner."""

_TARGETS_FOR_A_FACTOR = 4
"""So many repay a QR factor of a tall X, after which a step ignores the number of rows."""

_ENTRIES_A_THREAD = 50_000
"""Entries of X times targets, on which the steps take about as long as starting a thread."""


def suits_one_loop(X: Matrix, recipe: Recipe, alpha: float) -> bool:
    """Whether X is small, and the penalty convex with a bound for every penalised entry."""
    is_bounded = recipe.l1 or recipe.ridge or recipe.lightest or recipe.core == "ball"
    is_small = X.shape[0] * X.shape[1] <= _MOST_ENTRIES
    return bool(is_small and alpha and is_bounded and recipe.core != "count")


def solve_targets(
    X: Matrix,
    Y: Floats,
    weights: Floats,
    logistic: bool,
    recipe: Recipe,
    alpha: float,
    W: Floats,
    limits: Limits,
    n_threads: int,
) -> Floats:
    """Update each row of W for that row of Y, to a gap of `tol` times its objective.

    `weights` of the losses have one row, or one for each target. Returns a row for each
    target: its objective, its gap, and its steps.
    """
    X, constants = X.toarray() if sp.issparse(X) else X, np.zeros(len(Y))
    is_plain = not logistic and (weights == 1).all()
    if is_plain and len(Y) >= _TARGETS_FOR_A_FACTOR and len(X) > X.shape[1]:
        with team_of(1):
            Q, X = np.linalg.qr(X)
            inside = Y @ Q
            constants = np.square(Y - inside @ Q.T).sum(axis=1) / 2
        Y, weights = inside, weights[:1, : len(X)]
    columns, Y, weights = map(np.ascontiguousarray, (X.T, Y, weights))
    report, max_steps = np.empty((len(Y), 3)), min(limits.max_steps, _MOST_STEPS)

    def solve(part: slice) -> None:
        solver = _targets.TargetSolver(columns, logistic, recipe, alpha)
        problems = (
            Y[part],
            weights[part] if len(weights) > 1 else weights,
            constants[part],
        )
        solver.solve(
            *problems, W[part], limits.tol, max_steps, report[part], checkpoint
        )

    n_parts = min(n_threads, len(Y), columns.size * len(Y) // _ENTRIES_A_THREAD)
    if n_parts < 2:
        solve(slice(None))
    else:
        with team_of(n_parts) as team:
            team.map(solve, slices(len(Y), -(-len(Y) // n_parts)))
    return report
