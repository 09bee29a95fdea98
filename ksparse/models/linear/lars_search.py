"""The Lasso by homotopy, with alpha chosen among the knots of its paths."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Folds, SamplesLike, TargetsLike
from ..._core.arguments import check_choice, check_integer, check_real
from ..._core.machine import thread_count
from ..._core.parameters import KW_ONLY, public_fields, shared_fields
from ..._core.progress import Progress
from ..._core.threads import Team, map_tasks, slices
from ...solvers.sparse.homotopy import Course, Points, follow_path
from ...solvers.stopping import Limits, Outcome, Stop, worst
from ..common.convergence import warn_if_short
from ..common.folds import Fold, make_folds, weights_on
from ..common.scores import choose
from .base import LinearRegressor, RegressionData
from .lars import LassoLars, lars_limits

_ROWS_AT_ONCE = 4096  # Of a test fold, whose residuals have a column for each knot.
_FOLDS_SHARE, _PATH_SHARE = 0.8, 0.5  # Of `max_time`. The last fit has the rest.


@shared_fields
class KnotArguments:
    positive: bool = False
    fit_intercept: bool = True
    standardize: bool = False
    max_iter: int | None = 500
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False
    precompute: bool | str | ArrayLike = "auto"
    eps: float = 2.220446049250313e-16
    copy_X: bool = True


class _KnotSearch(LinearRegressor, KnotArguments):
    def _check(self, X: Any, y: Any) -> RegressionData:
        options: dict[str, Any] = {
            "positive": self.positive,
            "standardize": self.standardize,
        }
        data = RegressionData.check(X, y, None, self.fit_intercept, **options)
        self._record_features(X, data.X)
        return data

    def _warn(self, outcome: Outcome) -> None:
        if outcome.stop is not Stop.STEPS:
            # A path of `max_iter` knots is what was asked for.
            warn_if_short(type(self).__name__, outcome)

    def _refit(self, data: RegressionData, alpha: float, limits: Limits) -> LassoLars:
        shared = {
            name: getattr(self, name)
            for name in ("positive", "fit_intercept", "standardize")
        }
        fit = LassoLars(alpha, max_iter=None, n_jobs=self.n_jobs, **shared)
        fit._fit_checked(data, Limits(limits.tol, deadline=limits.deadline))
        self.alpha_ = alpha
        for name in ("coef_", "intercept_", "objective_", "dual_gap_"):
            setattr(self, name, getattr(fit, name))
        return fit


def _fold_errors(
    shared: tuple[RegressionData, Limits], fold: Fold
) -> tuple[Floats, Outcome]:
    """Rows of the knots, the mean squared residual at each, and its product with the last's."""
    (data, limits), (train, test) = shared, fold
    design = data.design(Team(1), weights_on(train, data.weights))
    points = follow_path(design, data.weighting, Course(limits=limits))
    W = design.in_given_units(points.columns, points.W)
    intercepts, table = (
        design.intercepts(points.columns, points.W),
        np.zeros((3, len(W))),
    )
    for rows in (test[part] for part in slices(len(test), _ROWS_AT_ONCE)):
        R = data.X[np.ix_(rows, points.columns)] @ W.T + intercepts - data.y[rows, None]
        table[1] += np.einsum("ij,ij->j", R, R) / len(test)
        table[2] += np.einsum("ij,ij->j", R, np.roll(R, 1, axis=1)) / len(test)
    table[0] = points.levels / design.total
    return table, points.outcome


def _errors_at(alphas: Floats, table: Floats) -> Floats:
    """The residuals are linear between knots, and are held beyond the ends."""
    knots, squares, products = table
    places = np.interp(-alphas, -knots, np.arange(len(knots)))
    after = np.ceil(places).astype(int)
    back = after - places
    between = 2 * back * (1 - back) * products[after]
    return back**2 * squares[after - 1] + between + (1 - back) ** 2 * squares[after]


@public_fields()
class LassoLarsCV(_KnotSearch):
    """`LassoLars` with alpha chosen by cross-validation, among the knots of the folds' paths.

    Parameters
    ----------
    cv : int, splitter or list of (train, test)
        5 folds by default.
    max_n_alphas : int
        With at least twice as many knots, only every few are tried.
    max_iter : int or None
        The most knots of each fold.
    max_time : float
        Seconds for the whole search. The closing pass reads X a few times for each fold.
    positive, fit_intercept, standardize, n_jobs, verbose, precompute, eps, copy_X
        As in `LassoLars`.

    Attributes
    ----------
    alpha_ : float
        The choice.
    cv_alphas_ : ndarray of shape (n_alphas,)
        Those tried, in rising order.
    mse_path_ : ndarray of shape (n_alphas, n_folds)
        Each fold's squared error.
    coef_, intercept_, alphas_, coef_path_, active_, n_iter_, objective_, dual_gap_
        Those of `LassoLars` at the choice.
    sparse_coef_

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani (2004), Least angle regression, Ann. Stat.
    32(2).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import LassoLarsCV
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> LassoLarsCV().fit(X, 2 * X[:, 1]).coef_.round(2)
    array([0., 2., 0., 0.])
    """

    _: KW_ONLY
    cv: Folds = None
    max_n_alphas: int = 1000

    def fit(
        self, X: SamplesLike, y: TargetsLike, groups: ArrayLike | None = None
    ) -> Self:
        """`groups` goes to the splitter."""
        limits, data = lars_limits(self.max_iter, self.max_time), self._check(X, y)
        most = check_integer("max_n_alphas", self.max_n_alphas, 1)
        folds = make_folds(
            self.cv, data.X, data.y, groups, data.weights, stratify=False
        )
        # The folds' knots are not known beforehand, so they share no grid for `CrossValidation`.
        searching = Limits(
            limits.tol, limits.max_steps, limits.deadline.share(_FOLDS_SHARE)
        )
        with Progress(type(self).__name__, len(folds), self.verbose) as progress:
            job, n_threads = (data, searching), thread_count(self.n_jobs)
            results = map_tasks(_fold_errors, job, folds, n_threads, progress)
        self._warn(worst(outcome for _, outcome in results))
        knots = np.unique(np.concatenate([table[0] for table, _ in results]))
        self.cv_alphas_ = alphas = knots[:: max(1, len(knots) // most)]
        self.mse_path_ = np.column_stack(
            [_errors_at(alphas, table) for table, _ in results]
        )
        fit = self._refit(
            data, float(alphas[choose(self.mse_path_, alphas, False)]), limits
        )
        for name in ("alphas_", "coef_path_", "active_", "n_iter_"):
            setattr(self, name, getattr(fit, name))
        return self


@public_fields()
class LassoLarsIC(_KnotSearch):
    """`LassoLars` at the knot with the least n log(2 pi s) + |y - X w - b|^2 / s + c |w|_0.

    s is the variance of the noise, and c is 2 or log n.

    Parameters
    ----------
    criterion : {"aic", "bic"}
        Akaike's criterion, or the Bayesian one, which keeps fewer features.
    noise_variance : float
        By default it comes from least squares, which needs more samples than coefficients.
    max_iter : int or None
        The most knots.
    max_time : float
        Seconds. The closing pass reads X a few times.
    positive, fit_intercept, standardize, n_jobs, verbose, precompute, eps, copy_X
        As in `LassoLars`.

    Attributes
    ----------
    alpha_ : float
        The choice.
    alphas_, criterion_ : ndarray of shape (n_knots,)
        The knots, and the criterion at each.
    noise_variance_ : float
        The variance that the criterion used.
    n_iter_ : int
    coef_, intercept_, objective_, dual_gap_
        Those of `LassoLars` at the choice.
    sparse_coef_

    References
    ----------
    Zou, Hastie and Tibshirani (2007), On the "degrees of freedom" of the lasso, Ann. Stat. 35(5).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import LassoLarsIC
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> LassoLarsIC("bic").fit(X[:, :4], 2 * X[:, 1] + X[:, 4]).coef_ != 0
    array([False,  True, False, False])
    """

    criterion: str = "aic"
    _: KW_ONLY
    noise_variance: float | None = None

    def _points(self, data: RegressionData, limits: Limits) -> tuple[Points, float]:
        """The knots, and the variance of the noise."""
        (n, p), noise = data.X.shape, self.noise_variance
        if noise is not None:
            noise = check_real("noise_variance", noise, above=0)
        elif n <= p + data.centre:
            raise ValueError(
                f"X has {n} sample(s), too few to estimate the noise beside {p} features: "
                "pass noise_variance, or use LassoLarsCV"
            )
        with (
            self._team() as team,
            limits.reporting("knots", None, self.verbose) as limits,
        ):
            design = data.design(team)
            whole = limits if noise else Limits(limits.tol, deadline=limits.deadline)
            points = follow_path(design, data.weighting, Course(limits=whole))
        self._warn(points.outcome)
        # An exact fit leaves only rounding error, which may be zero.
        least = np.finfo(float).eps * design.yy + np.finfo(float).tiny
        return points, noise or max(float(points.rss[-1]), least) / (
            n - p - data.centre
        )

    def fit(self, X: SamplesLike, y: TargetsLike, copy_X: bool | None = None) -> Self:
        """`copy_X` is scikit-learn's hint."""
        limits, data = lars_limits(self.max_iter, self.max_time), self._check(X, y)
        n, is_aic = (
            len(data.y),
            check_choice("criterion", self.criterion, ("aic", "bic")) == "aic",
        )
        searching = Limits(
            limits.tol, limits.max_steps, limits.deadline.share(_PATH_SHARE)
        )
        points, noise = self._points(data, searching)
        kept = slice(limits.max_steps + 1)
        costs = (2 if is_aic else math.log(n)) * np.count_nonzero(
            points.W[kept], axis=1
        )
        self.criterion_ = (
            n * math.log(2 * math.pi * noise) + points.rss[kept] / noise + costs
        )
        self.alphas_, self.noise_variance_ = points.levels[kept] / n, noise
        self.n_iter_ = len(self.alphas_) - 1
        self._refit(data, float(self.alphas_[self.criterion_.argmin()]), limits)
        return self
