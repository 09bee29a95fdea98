"""A start for a ridge fit of many outputs to wide data, from the span of the rows.

The solution lies in that span. On its principal axes there are fewer columns, and they are
orthogonal, so conjugate gradients need few products. The axes come from X X', which loses
digits. So this is only a start, and the fit is finished and proved on X itself.
"""

from dataclasses import replace

import numpy as np

from ..._core.aliases import Floats
from ..._core.progress import Progress
from ...penalties import L2
from ..linalg.design import Design
from ..stopping import Limits
from .newton_path import NewtonPaths, Start
from .smooth_problem import SmoothProblem

_LEAST_ENTRIES = 100_000  # Of X. With fewer, a fit is quick anyway.
# With more rows for each output, or in all, the axes cost more than they save.
_ROWS_AN_OUTPUT, _MOST_ROWS = 25, 1500
_LEAST_VALUE = 1e-12  # Of the largest eigenvalue. A smaller one is rounding.


def row_space_start(
    problem: SmoothProblem, levels: Floats, limits: Limits
) -> Start | None:
    """None unless there is one level, an even ridge, and data of that shape."""
    design, blocks, (n, p) = problem.design, problem.blocks, problem.design.X.shape
    most_rows = min(p // 2, _ROWS_AN_OUTPUT * problem.term.n_outputs, _MOST_ROWS)
    if (
        design.sparse
        or n > most_rows
        or n * p < _LEAST_ENTRIES
        or limits.deadline.passed
    ):
        return None
    ridges = levels[0] * blocks.ridge * blocks.weights[blocks.members]
    if len(levels) > 1 or blocks.l1 or not (ridges.any() and np.ptp(ridges) == 0):
        return None
    X = design.centred_rows(slice(None))
    X *= design.norms > 0
    values, axes = np.linalg.eigh(X @ X.T)
    kept = values > _LEAST_VALUE * values[-1]
    lengths, axes = np.sqrt(values[kept]), axes[:, kept]
    turned = Design(
        axes * lengths, np.zeros(n), design.weights, design.centred, design.team
    )
    paths = NewtonPaths(
        SmoothProblem(turned, problem.term, L2(), problem.has_intercept)
    )
    found = paths.solve(ridges[:1], replace(limits, progress=Progress()))
    used = found.path.columns
    return (found.path.W / lengths[used]) @ axes[:, used].T @ X, found.intercepts[0]
