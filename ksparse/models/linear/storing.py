"""Solutions as a model stores them: in X's precision, with gaps that allow for that."""

from dataclasses import replace

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import slices
from ...solvers.linalg.design import Design
from ...solvers.sparse.path_driver import SparsePath
from ...solvers.stopping import Limits, Outcome, Stop
from ..common.convergence import Advice, warn_if_short

ROUNDING_ADVICE = {
    Stop.ROUNDING: "X is too ill-conditioned for float64 at so small an alpha"
}
_IN_FLOAT32 = "duality gap in float32"
_FLOAT32_ADVICE = {
    Stop.ROUNDING: "float32 is too coarse for this model's numbers: pass X as float64"
}
# Of y'y. Well-scaled coefficients lose this much in float32, at any `tol`.
_FLOAT32_FLOOR = 1e-11
_NEGLIGIBLE = 1e-9  # Of the objective. A smaller bound is not worth a pass over X.
_SOLUTIONS_AT_ONCE = 8  # Each has a prediction for every row.


def round_path(
    design: Design,
    path: SparsePath,
    limits: Limits,
    dtype: type,
    *,
    intercept_type: type | None = None,
    targets: tuple[Floats, Floats] | None = None,
) -> tuple[SparsePath, Floats]:
    """The path in `dtype` and in X's own units, and its intercepts, by default of that type too.

    Far from the origin, or where columns cancel, rounding to float32 moves the predictions.
    The objective is level at its minimum, so it rises by half the square of that move.
    `targets` are `Design.targets`, if there are several.
    """
    given = design.in_given_units(path.columns, path.W)
    stored: Floats = given.astype(dtype, copy=False)
    W = design.in_own_units(stored, path.columns)
    exact = design.intercepts(path.columns, W)
    if targets is not None:
        exact = exact - design.y_mean + targets[1]
    if dtype is not np.float32:
        return replace(path, W=given), exact
    intercepts: Floats = exact.astype(intercept_type or dtype)
    errors = W - path.W
    yy = design.yy if targets is None else float(np.vdot(targets[0], targets[0]))
    squares = (np.abs(errors) @ design.norms[path.columns]) ** 2
    if squares.max() > _NEGLIGIBLE * path.objectives.min() + _FLOAT32_FLOOR * yy:
        for part in slices(len(W), _SOLUTIONS_AT_ONCE):
            squares[part] = np.square(design.fitted(path.columns, errors[part])).sum(1)
    squares += design.total * (intercepts - exact) ** 2
    costs = squares.reshape(len(path.gaps), -1).sum(axis=1) / 2
    objectives, gaps, outcome = path.objectives + costs, path.gaps + costs, path.outcome
    i = int(costs.argmax())
    goal = max(limits.goal(yy / 2, path.objectives[i]), path.gaps[i])
    if outcome.converged and gaps[i] > goal + _FLOAT32_FLOOR * yy:
        outcome = Outcome(Stop.ROUNDING, outcome.n_steps, gaps[i], goal, _IN_FLOAT32)
    return replace(
        path, W=given, objectives=objectives, gaps=gaps, outcome=outcome
    ), intercepts


def warn_if_inexact(who: str, outcome: Outcome, advice: Advice | None = None) -> None:
    """`warn_if_short`, for an outcome of `round_path`."""
    ours = _FLOAT32_ADVICE if outcome.measure == _IN_FLOAT32 else ROUNDING_ADVICE
    warn_if_short(who, outcome, {**(advice or {}), **ours})
