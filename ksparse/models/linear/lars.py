"""The Lasso by homotopy: exact, with every knot of its path."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, SamplesLike, Seed, TargetsLike, WeightsLike
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.docstrings import documented
from ..._core.exceptions import warn_stopped_short
from ..._core.machine import require_memory, thread_count
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.threads import team_of
from ..._core.validation import check_vector
from ...kernels.precomputed import check_square, check_symmetric
from ...solvers.linalg.design import Design, GramDesign
from ...solvers.sparse.homotopy import Course, Points, follow_path
from ...solvers.sparse.lasso import certify
from ...solvers.sparse.path_driver import SparsePath
from ...solvers.sparse.working_set import Weighting
from ...solvers.stopping import UNLIMITED, Limits, Outcome, Stop, worst
from ..common.convergence import warn_if_short
from .base import LinearRegressor, RegressionData, check_weighting, spread
from .storing import ROUNDING_ADVICE, round_path, warn_if_inexact

_EXACT = 1e-6  # A larger relative gap means that rounding spoiled the path.
# Where float64 cannot prove that much, a fit is held to the `tol` that `Lasso` has.
_USUAL = Limits(1e-4)
_ADVICE = {**ROUNDING_ADVICE, Stop.STEPS: "raise max_iter"}


def lars_limits(max_iter: Any, max_time: Any) -> Limits:
    most = UNLIMITED if max_iter is None else check_integer("max_iter", max_iter, 0)
    return Limits(_EXACT, most, Deadline(max_time))


def _course(
    total: float,
    alpha_min: float,
    ridge: Any,
    max_norm: Any,
    max_residual: Any,
    limits: Limits,
) -> Course:
    """`total` is the number of samples, or their total weight."""
    course = Course(
        ridge=total * check_real("ridge", ridge, at_least=0),
        min_level=total * alpha_min,
        limits=limits,
    )
    if max_norm is not None:
        limit = check_real("max_norm", max_norm, at_least=0, at_most=math.inf)
        course = replace(course, max_norm=limit)
    if max_residual is not None:
        limit = check_real("max_residual", max_residual, at_least=0)
        course = replace(course, max_rss=limit)
    return course


def _warn_if_unreached(
    points: Points, wanted: float | None, design: GramDesign
) -> None:
    rss, at_end = points.rss[-1], points.levels[-1] == 0
    if wanted is not None and at_end and rss > wanted + 1e-10 * design.yy:
        cause = f"no solution has max_residual={wanted:g}"
        warn_stopped_short("The path", f"at a residual of {rss:g}", cause)


def _from_gram(
    Gram: Any, Xy: Any, y: Any, n_samples: Any, needs_y: bool
) -> tuple[GramDesign, int]:
    no_gram = Gram is None or isinstance(Gram, str | bool)
    if no_gram or Xy is None or (y is None and n_samples is None):
        raise ValueError(
            "without X, lars_path needs Gram, Xy, and either y or n_samples"
        )
    if y is None and needs_y:
        raise ValueError("max_residual needs y")
    G = check_symmetric(check_square(Gram, "Gram").astype(float, copy=False), "Gram")
    xy, diagonal = check_vector(Xy, "Xy", len(G), "feature"), G.diagonal()
    if (diagonal < 0).any() or ((1 + 1e-5) * np.outer(diagonal, diagonal) < G**2).any():
        raise ValueError("Gram must be positive semi-definite")
    if y is None:
        n = check_integer("n_samples", n_samples, 1)
        # A lower bound on y'y, which here only sets the scale of rounding errors.
        yy = np.max(xy[diagonal > 0] ** 2 / diagonal[diagonal > 0], initial=0)
    else:
        y = check_vector(y, "y", n := np.size(y))
        yy = y @ y
    return GramDesign(G, xy, float(yy), len(G)), n


def lars_path(
    X: SamplesLike,
    y: TargetsLike,
    Xy: ArrayLike | None = None,
    *,
    Gram: ArrayLike | None = None,
    n_samples: int | None = None,
    method: str = "lasso",
    alpha_min: float = 0,
    max_norm: float | None = None,
    max_residual: float | None = None,
    ridge: float = 0.0,
    positive: bool = False,
    penalty_weights: WeightsLike | None = None,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = False,
    standardize: bool = False,
    offset: ArrayLike | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    return_path: bool = True,
    return_n_iter: bool = False,
    n_jobs: int | None = None,
    verbose: bool | int = False,
    eps: float = 2.220446049250313e-16,
    copy_X: bool = True,
    copy_Gram: bool = True,
) -> tuple[Any, ...]:
    """Every knot of `LassoLars`'s path, which is linear between them.

    The path ends at the first of `alpha_min`, `max_norm`, `max_residual` and `max_iter`
    knots.

    The rest is as in `LassoLars`.

    Parameters
    ----------
    Xy : array-like of shape (n_features,) or None
        X'y. With `Gram`, and y or `n_samples`, it lets X be None.
    Gram : array-like of shape (n_features, n_features) or None
        X'X. Beside X, this and `Xy` change nothing.
    n_samples : int or None
        The rows behind `Gram`.
    method : "lasso" or "lar"
        "lar" never lets a variable leave.
    alpha_min : float
        The least penalty.
    return_path : bool
        If False, only the last alpha and coefficients are returned.
    return_n_iter : bool
        Whether to return the number of steps too.
    copy_Gram : bool
        Accepted for scikit-learn's sake.

    Returns
    -------
    alphas : ndarray of shape (n_knots,)
    active : list of int
        The last solution's features, in order of entry.
    coefs : ndarray of shape (n_features, n_knots)
    n_iter : int
        Only with `return_n_iter`.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> alphas, active, coefs = ksparse.lars_path(X, X[:, 0] + 3 * X[:, 2])
    >>> print(*active)
    2 0
    """
    check_flags(return_path=return_path, return_n_iter=return_n_iter)
    lar = check_choice("method", method, ("lasso", "lar")) == "lar"
    if lar and (positive or max_norm is not None):
        raise ValueError("positive and max_norm need method='lasso'")
    alpha_min = check_real("alpha_min", alpha_min, at_least=0)
    limits = lars_limits(max_iter, max_time)
    with (
        team_of(thread_count(n_jobs)) as team,
        limits.reporting("knots", max_iter, verbose) as limits,
    ):
        design: GramDesign
        total: float
        dtype: type
        if X is None:
            if fit_intercept or sample_weight is not None:
                raise ValueError("fit_intercept and sample_weight need X")
            if standardize or offset is not None:
                raise ValueError("standardize and offset need X")
            design, total = _from_gram(Gram, Xy, y, n_samples, max_residual is not None)
            dtype = np.float64
            weighting, excluded = check_weighting(
                penalty_weights, positive, design.n_columns
            )
            design.exclude(excluded)
        else:
            data = RegressionData.check(
                X,
                y,
                sample_weight,
                fit_intercept,
                penalty_weights,
                positive,
                False,
                standardize,
                offset,
            )
            design = data.design(team)
            total = data.weights.sum()
            weighting = data.weighting
            dtype = data.dtype
        course = _course(total, alpha_min, ridge, max_norm, max_residual, limits)
        points = follow_path(design, weighting, replace(course, may_leave=not lar))
    _warn_if_unreached(points, max_residual, design)
    # A path of `max_iter` knots is what was asked for.
    if points.outcome.stop is not Stop.STEPS:
        where = f"at alpha={points.levels[-1] / total:g}"
        warn_if_short("lars_path", points.outcome, _ADVICE, where)
    shown, p = slice(None) if return_path else slice(-1, None), design.n_columns
    require_memory(
        8 * p * len(points.W[shown]), "the path's coefficients", "use return_path=False"
    )
    coefficients = spread(
        points.columns, design.in_given_units(points.columns, points.W[shown]), p, dtype
    )
    coefficients = coefficients if return_path else coefficients[:, 0]
    results = points.levels[shown] / total, points.entry_order().tolist(), coefficients
    return (*results, len(points.W) - 1) if return_n_iter else results


def _certify_end(
    design: Design, weighting: Weighting, course: Course, points: Points, level: float
) -> tuple[Points, SparsePath]:
    """Prove the last point, and solve it again if it falls short and was not cut short."""
    w = spread(points.columns, points.W[-1:], design.n_columns, np.float64)[:, 0]
    stop = points.outcome.stop
    arrived = stop in (Stop.CONVERGED, Stop.ROUNDING)
    limits = replace(course.limits, max_steps=int(arrived))
    end = certify(design, weighting, w, level, course.ridge, limits)
    if end.epochs[0]:
        points = points.ending_at(end.columns, end.W[0])
    gap = end.gaps[0]
    goal = min(
        limits.goal(design.yy / 2), _USUAL.goal(design.yy / 2, end.objectives[0])
    )
    if arrived and gap <= goal:
        stop = Stop.CONVERGED
    elif arrived:
        stop = Stop.TIME if limits.deadline.passed else Stop.ROUNDING
    return points, replace(
        end, outcome=Outcome(stop, points.outcome.n_steps, gap, goal)
    )


@public_fields()
class LassoLars(LinearRegressor):
    """The Lasso, by following its path from knot to knot.

    Minimise |y - X w - b|^2 / (2 n) + sum_j d_j (alpha |w_j| + ridge w_j^2 / 2), exactly.

    Ties, repeated and collinear columns need no added noise.

    Parameters
    ----------
    max_norm : float or None
        In place of alpha, the best fit with sum_j d_j |w_j| at most this.
    max_residual : float or None
        In place of alpha, the smallest such norm with |y - X w - b|^2 at most this. 0 is
        basis pursuit.
    max_iter : int or None
        The most knots, or None.
    max_time
        Seconds. The closing pass reads X a few times for each target.
    fit_path : bool
        Keep `coef_path_` and all of `alphas_`.
    ridge : float
        The strength of the squared l2 penalty.
    positive
        Keep every coefficient non-negative. With `alpha=0`, that is non-negative least
        squares.
    eps, jitter : float
        Accepted for scikit-learn's sake.
    random_state
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    alpha_
        The penalty at which the path ended.
    alphas_ : ndarray of shape (n_knots,)
        The knots. For several targets, this and the next two are lists.
    coef_path_ : ndarray of shape (n_features, n_knots)
        The solution at each.
    active_ : list of int
        The features in use, in order of entry.
    coef_, sparse_coef_, intercept_
    objective_
        Of the penalised problem at alpha, or at `alpha_` if a constraint replaced it.
    dual_gap_
    n_iter_
        The steps along the path.

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani (2004), Least angle regression, Ann. Stat.
    32(2).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.LassoLars(alpha=0.1).fit(X, 3 * X[:, 0] - 2 * X[:, 2])
    >>> print(model.coef_.round(1) + 0)
    [ 2.9  0.  -1.9  0. ]
    """

    alpha: float = 1.0
    _: KW_ONLY
    max_norm: float | None = None
    max_residual: float | None = None
    ridge: float = 0.0
    penalty_weights: WeightsLike | None = None
    positive: bool = False
    fit_intercept: bool = True
    standardize: bool = False
    fit_path: bool = True
    max_iter: int | None = 500
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False
    precompute: bool | str | ArrayLike = "auto"
    eps: float = 2.220446049250313e-16
    copy_X: bool = True
    jitter: float | None = None
    random_state: Seed = None

    _traits = ("multi_output",)

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        Xy: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """`offset` is a known part of y. `Xy` is scikit-learn's hint."""
        check_flags(fit_path=self.fit_path)
        limits = lars_limits(self.max_iter, self.max_time)
        data = RegressionData.check(
            X,
            y,
            sample_weight,
            self.fit_intercept,
            self.penalty_weights,
            self.positive,
            multi_output=True,
            standardize=self.standardize,
            offset=offset,
        )
        self._record_features(X, data.X)
        return self._fit_checked(data, limits)

    def _fit_checked(self, data: RegressionData, limits: Limits) -> Self:
        alpha = check_real("alpha", self.alpha, at_least=0)
        ends = 0 if self._is_constrained else alpha, self.ridge, self.max_norm
        with (
            self._team() as team,
            limits.reporting("knots", self.max_iter, self.verbose) as limits,
        ):
            course = _course(data.weights.sum(), *ends, self.max_residual, limits)
            fits = [self._fit_target(each, data, course) for each in data.designs(team)]
        warn_if_inexact(
            type(self).__name__, worst(fit.pop("outcome") for fit in fits), _ADVICE
        )
        vars(self).pop("coef_path_", None)
        # These differ in length from one target to the next, so they stay lists.
        for name in {"alphas_", "active_", "coef_path_"} & fits[0].keys():
            values = [fit.pop(name) for fit in fits]
            setattr(self, name, values[0] if len(values) == 1 else values)
        self._set_by_target(
            data, {name: [fit[name] for fit in fits] for name in fits[0]}
        )
        return self

    @property
    def _is_constrained(self) -> bool:
        return self.max_norm is not None or self.max_residual is not None

    def _fit_target(
        self, design: Design, data: RegressionData, course: Course
    ) -> dict[str, Any]:
        weighting = data.weighting
        points, p = follow_path(design, weighting, course), design.n_columns
        level = course.min_level
        if self._is_constrained and points.outcome.converged:
            level = points.levels[-1]
        points, end = _certify_end(design, weighting, course, points, level)
        end, intercepts = round_path(design, end, _USUAL, data.dtype)
        _warn_if_unreached(points, self.max_residual, design)
        objective, gap = end.objectives[0] / design.total, end.gaps[0] / design.total
        fit = {
            "outcome": end.outcome.scaled(1 / design.total),
            "coef_": spread(end.columns, end.W, p, np.float64)[:, 0],
            "intercept_": intercepts[0],
            "alpha_": points.levels[-1] / design.total,
            "alphas_": points.levels[0 if self.fit_path else -1 :] / design.total,
            "active_": points.entry_order().tolist(),
            "n_iter_": len(points.W) - 1,
            "objective_": objective,
            "dual_gap_": gap,
        }
        if self.fit_path:
            W = design.in_given_units(points.columns, points.W)
            fit["coef_path_"] = spread(points.columns, W, p, data.dtype)
        return fit


documented(lars_path)  # It borrows from a class above.
