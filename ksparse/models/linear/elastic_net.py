"""The Lasso and the elastic net, by coordinate descent with an exact finish."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..._core.aliases import Floats
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.estimator import all_or_nothing
from ..._core.machine import require_memory, thread_count
from ..._core.progress import Progress
from ..._core.stored import public
from ..._core.threads import team_of
from ..._core.validation import as_floats, check_vector, check_weights
from ...solvers.design import Design
from ...solvers.homotopy import first_knot
from ...solvers.lasso import Effort, LassoPath, solve_lasso
from ...solvers.working_set import Weighting
from .base import LinearRegressor, Regression, spread, warn_short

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
        strengths = alphas * design.total
        return solve_lasso(
            design,
            weighting,
            strengths * l1_ratio,
            strengths * (1 - l1_ratio),
            effort,
            start,
        )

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
    if not isinstance(alphas, Integral):
        given = as_floats(alphas, "alphas")
        if given.ndim != 1 or given.size == 0:
            raise ValueError(
                f"alphas must be a count or a list of numbers, got {alphas!r}"
            )
        return np.sort(check_weights(given, "alphas", len(given), "alpha"))[::-1].copy()
    steps = np.linspace(0, 1, check_integer("alphas", alphas, 1))
    return (largest_alpha() or 1e-15) * check_real(
        "eps", eps, above=0, at_most=1
    ) ** steps


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = 100,
    n_alphas: int | None = None,
    positive: bool = False,
    penalty_weights: Any = None,
    sample_weight: Any = None,
    fit_intercept: bool = False,
    coef_init: Any = None,
    tol: float = 1e-4,
    max_iter: int = 1000,
    max_time: float | None = None,
    return_n_iter: bool = False,
    n_jobs: int | None = None,
    verbose: bool | int = False,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    check_input: bool = True,
    selection: str = "cyclic",
    random_state: Any = None,
) -> tuple[Any, ...]:
    """`ElasticNet`'s solutions for falling alphas.

    `alphas` is a list, or how many to space geometrically from the smallest that
    keeps every penalised coefficient at zero down to `eps` times that. With
    `fit_intercept`, X and y count as centred, and sparse X stays sparse.

    Returns the alphas, the coefficients with a column for each alpha, the duality
    gaps and, on request, the epochs. The parameters from `precompute` on are
    scikit-learn's hints, and change nothing.
    """
    descent = Descent(tol, max_iter, max_time, selection)
    l1_ratio = check_l1_ratio(l1_ratio)
    data = Regression.check(
        X, y, sample_weight, fit_intercept, penalty_weights, positive
    )
    p = data.X.shape[1]
    start = (
        None
        if coef_init is None
        else check_vector(coef_init, "coef_init", p, "feature")
    )
    if alphas is None or (n_alphas is not None and isinstance(alphas, Integral)):
        alphas = 100 if n_alphas is None else n_alphas
    with team_of(thread_count(n_jobs)) as team:
        design = data.design(team)
        grid = descent.grid(alphas, eps, design, data.weighting, l1_ratio)
        require_memory(
            8 * p * len(grid),
            f"a path of {p} x {len(grid)} coefficients",
            "use fewer alphas",
        )
        with Progress("path", len(grid), verbose) as progress:
            path = descent.solve(
                design, data.weighting, grid, l1_ratio, start, progress
            )
    descent.warn_if_short("The path", descent.shortfall(design, path))
    results = (
        grid,
        spread(path.columns, path.W, p, data.dtype),
        path.gaps / design.total,
    )
    return (*results, path.epochs.tolist()) if return_n_iter else results


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """`Lasso`'s solutions for falling alphas: `enet_path` with `l1_ratio=1`."""
    return enet_path(X, y, l1_ratio=1.0, **options)


class DescentModel(LinearRegressor):
    """Fits one alpha, for `ElasticNet` and for the end of cross-validation."""

    n_jobs: int | None
    objective_: Any
    dual_gap_: Any
    n_iter_: Any

    def _fit_alpha(
        self,
        data: Regression,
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


@public()
class ElasticNet(DescentModel):
    """Minimise |y - X w - b|^2 / (2 n) + alpha sum_j d_j (r |w_j| + (1 - r) w_j^2 / 2).

    r is `l1_ratio`. With sample weights the first term is a weighted mean. Each
    column of a 2-D y is fitted on its own.

    Parameters
    ----------
    penalty_weights : d, one for each feature. 0 leaves it unpenalised, and infinity
        leaves it out, so `1 / abs(first_fit)` gives the adaptive Lasso.
    positive : keep every coefficient non-negative.
    tol : the duality gap to reach, relative to the objective at w = 0.
    max_iter, max_time : limits on the sweeps over the working set, and on seconds.
    warm_start : start from the last `coef_`.
    n_jobs : threads; None is every core.
    precompute, copy_X, selection, random_state : scikit-learn's hints. The method is
        chosen from the data, X is never changed, and nothing is random.

    Attributes
    ----------
    objective_ : the objective above.
    dual_gap_ : a bound on how far that is above its minimum.
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        penalty_weights: Any = None,
        positive: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
        warm_start: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        precompute: Any = False,
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.penalty_weights = penalty_weights
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.precompute = precompute
        self.copy_X = copy_X
        self.selection = selection
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True
    ) -> Self:
        """Input is always checked; `check_input` is scikit-learn's hint."""
        check_flags(warm_start=self.warm_start)
        alpha = check_real("alpha", self.alpha, at_least=0)
        l1_ratio = check_l1_ratio(self.l1_ratio)
        descent = Descent(self.tol, self.max_iter, self.max_time, self.selection)
        data = Regression.check(
            X,
            y,
            sample_weight,
            self.fit_intercept,
            self.penalty_weights,
            self.positive,
            multi_output=True,
        )
        self._record_features(X, data.X)
        starts = self._previous_coefficients(data) if self.warm_start else None
        self._fit_alpha(data, descent, alpha, l1_ratio, starts, self.verbose)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@public()
class Lasso(ElasticNet):
    """Minimise |y - X w - b|^2 / (2 n) + alpha sum_j d_j |w_j|.

    It is `ElasticNet` with `l1_ratio=1`, and has its parameters and attributes.
    """

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        penalty_weights: Any = None,
        positive: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
        warm_start: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        precompute: Any = False,
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.penalty_weights = penalty_weights
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.precompute = precompute
        self.copy_X = copy_X
        self.selection = selection
        self.random_state = random_state
