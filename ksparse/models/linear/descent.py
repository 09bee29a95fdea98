"""What the models fitted by descent share: limits, the grid of alphas, and one fit."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ..._core.arguments import check_choice, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.machine import thread_count
from ..._core.progress import Progress
from ..._core.threads import team_of
from ..._core.validation import as_floats, check_weights
from ...solvers.linalg.design import Design
from ...solvers.sparse.homotopy import first_knot
from ...solvers.sparse.lasso import Effort, LassoPath, solve_lasso
from ...solvers.sparse.working_set import Weighting
from .base import LinearRegressor, RegressionData, spread, warn_short

_SMALLEST_TOL = 1e-14  # A gap is not computed more finely.


class Descent:
    """Checked settings, and the translation of alphas into the solver's penalties."""

    def __init__(
        self, tol: Any, max_iter: Any, max_time: Any, selection: Any = "cyclic"
    ) -> None:
        check_choice("selection", selection, ("cyclic", "random"))
        self.tol = max(check_real("tol", tol, at_least=0), _SMALLEST_TOL)
        self.max_iter = check_integer("max_iter", max_iter, 1)
        self.deadline = Deadline(max_time)

    def goal(self, design: Design) -> float:
        return self.tol * design.yy / 2

    def effort(self, goal: float, progress: Progress | None = None) -> Effort:
        return Effort(goal, self.max_iter, self.deadline, progress)

    def solve(
        self,
        design: Design,
        weighting: Weighting,
        alphas: Floats,
        l1_ratio: float,
        start: Floats | None = None,
        progress: Progress | None = None,
    ) -> LassoPath:
        effort = self.effort(self.goal(design), progress)
        l1, l2 = np.outer([l1_ratio, 1 - l1_ratio], alphas * design.total)
        return solve_lasso(design, weighting, l1, l2, effort, start)

    def largest_alpha(
        self, design: Design, weighting: Weighting, l1_ratio: float
    ) -> float:
        if l1_ratio == 0:
            raise ValueError("l1_ratio=0 has no largest alpha: pass a list as alphas")
        return first_knot(design, weighting)[3] / (design.total * l1_ratio)

    def grid(
        self,
        alphas: Any,
        eps: Any,
        design: Design,
        weighting: Weighting,
        l1_ratio: float,
    ) -> Floats:
        return alpha_grid(
            alphas, eps, lambda: self.largest_alpha(design, weighting, l1_ratio)
        )

    def shortfall(self, design: Design, path: LassoPath) -> tuple[float, float] | None:
        """The worst gap and its goal, if it missed that."""
        gap, goal = float(path.gaps.max()), self.goal(design)
        return (gap / design.total, goal / design.total) if gap > goal else None

    def warn_if_short(self, name: str, shortfall: tuple[float, float] | None) -> None:
        if shortfall:
            warn_short(name, *shortfall, self.deadline)


def check_l1_ratio(value: Any) -> float:
    return check_real("l1_ratio", value, at_least=0, at_most=1)


def alpha_grid(alphas: Any, eps: Any, largest_alpha: Callable[[], float]) -> Floats:
    """Falling alphas: those given, or so many from where the path starts."""
    if isinstance(alphas, Integral):
        steps = np.linspace(0, 1, check_integer("alphas", alphas, 1))
        falls = check_real("eps", eps, above=0, at_most=1) ** steps
        return (largest_alpha() or 1e-15) * falls
    given = as_floats(alphas, "alphas")
    if given.ndim != 1 or given.size == 0:
        raise ValueError(f"alphas must be a count or a list of numbers, got {alphas!r}")
    return np.sort(check_weights(given, "alphas", len(given), "alpha"))[::-1].copy()


class DescentModel(LinearRegressor):
    """Fits one alpha, for `ElasticNet` and for the end of cross-validation."""

    n_jobs: int | None
    objective_: Any
    dual_gap_: Any
    n_iter_: Any

    def _fit_alpha(
        self,
        data: RegressionData,
        descent: Descent,
        alpha: float,
        l1_ratio: float,
        starts: Floats | None = None,
        verbose: bool | int = False,
    ) -> None:
        name, p = type(self).__name__, data.X.shape[1]
        fits: dict[str, list[Any]] = {
            k: [] for k in ("coef_", "intercept_", "objective_", "dual_gap_", "n_iter_")
        }
        with (
            team_of(thread_count(self.n_jobs)) as team,
            Progress(name, data.y[0].size, verbose) as progress,
        ):
            for k, design in enumerate(data.designs(team)):
                start = None if starts is None else starts[k]
                path = descent.solve(
                    design, data.weighting, np.array([alpha]), l1_ratio, start, progress
                )
                descent.warn_if_short(name, descent.shortfall(design, path))
                fits["coef_"].append(spread(path.columns, path.W, p, np.float64)[:, 0])
                fits["intercept_"].append(design.intercepts(path.columns, path.W)[0])
                fits["objective_"].append(float(path.objectives[0] / design.total))
                fits["dual_gap_"].append(float(path.gaps[0] / design.total))
                fits["n_iter_"].append(int(path.epochs[0]))
        self._set_by_target(data, **fits)
