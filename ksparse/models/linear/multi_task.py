"""Several regressions that use the same few features."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Folds, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_real
from ..._core.parameters import KW_ONLY, public_fields, shared_fields
from ...solvers.stopping import Limits
from .base import LinearRegressor, RegressionData, spread
from .descent import DescentSearch, check_l1_ratio, descent_limits
from .elastic_net import enet_path, lasso_path
from .shared_descent import SharedDescent
from .storing import round_path, warn_if_inexact


@shared_fields
class TaskArguments:
    fit_intercept: bool = True
    standardize: bool = False
    tol: float = 1e-4
    max_iter: int = 1000
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False
    copy_X: bool = True
    selection: str = "cyclic"
    random_state: Seed = None


class _MultiTaskModel(LinearRegressor, TaskArguments):
    _traits = ("multi_output", "no_single_output")

    def _limits(self) -> Limits:
        return descent_limits(self.tol, self.max_iter, self.max_time, self.selection)

    def _check_tasks(
        self, X: Any, y: Any, sample_weight: Any, offset: Any
    ) -> RegressionData:
        options: dict[str, Any] = {"standardize": self.standardize, "offset": offset}
        data = RegressionData.check(
            X, y, sample_weight, self.fit_intercept, multi_output=True, **options
        )
        if data.y.ndim != 2:
            raise ValueError(
                "y must have a column for each task. For mono-task outputs, use Lasso or ElasticNet"
            )
        self._record_features(X, data.X)
        return data

    def _fit_alpha(
        self,
        descent: Any,
        alpha: float,
        limits: Limits,
        starts: Floats | None = None,
        verbose: bool | int = False,
    ) -> None:
        data, name = descent.data, type(self).__name__
        with self._team() as team, limits.reporting(name, 1, verbose) as limits:
            design = data.design(team)
            start = None if starts is None else design.in_own_units(starts)
            path = descent.solve(design, np.array([alpha]), limits, start)
            targets = design.targets(data.y)
            path, intercepts = round_path(
                design, path, limits, data.dtype, targets=targets
            )
        self.objective_ = float(path.objectives[0] / design.total)
        self.dual_gap_ = float(path.gaps[0] / design.total)
        self.eps_, self.n_iter_ = path.outcome.goal / design.total, int(path.epochs[0])
        warn_if_inexact(name, path.outcome.scaled(1 / design.total))
        self.coef_ = spread(path.columns, path.W, design.n_columns, data.dtype).T
        self.intercept_ = intercepts


@public_fields()
class MultiTaskElasticNet(_MultiTaskModel):
    """Minimise |Y - X W' - b|^2 / (2 n) + alpha sum_j (r |W_j| + (1 - r) |W_j|^2 / 2).

    r is `l1_ratio`, and W_j holds feature j's coefficients in all the tasks.

    Parameters
    ----------
    alpha : float
    l1_ratio : float
    warm_start, fit_intercept, standardize, tol, max_iter, n_jobs, verbose
        As in `ElasticNet`.
    max_time : float
        Seconds. The closing pass multiplies X by every task twice, for the gap.
    copy_X, selection, random_state
        As in `ElasticNet`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_tasks, n_features)
    intercept_ : ndarray of shape (n_tasks,)
    objective_, dual_gap_, eps_ : float
        The final objective, a bound on how far that is above its minimum, and the bound's
        goal.
    n_iter_ : int
    sparse_coef_

    References
    ----------
    Obozinski, Taskar and Jordan (2010), Joint covariate selection and joint subspace
    selection for multiple classification problems, Statistics and Computing 20(2).

    Examples
    --------
    >>> from ksparse import MultiTaskElasticNet
    >>> model = MultiTaskElasticNet(0.1).fit([[0, 1], [1, 1], [2, 1]], [[0, 0], [1, 2], [2, 4]])
    >>> model.coef_.round(1)
    array([[0.9, 0. ],
           [1.8, 0. ]])
    """

    path = staticmethod(enet_path)

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.5
    warm_start: bool = False

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """`offset` is a known part of y."""
        starts, limits = self._last_coefficients(), self._limits()
        alpha = check_real("alpha", self.alpha, at_least=0)
        data = self._check_tasks(X, y, sample_weight, offset)
        descent = SharedDescent(data, check_l1_ratio(self.l1_ratio))
        self._fit_alpha(descent, alpha, limits, data.fitting(starts), self.verbose)
        return self


@public_fields()
class MultiTaskLasso(MultiTaskElasticNet):
    """Least squares for several targets, which all use the same few features.

    Minimise |Y - X W' - b|^2 / (2 n) + alpha sum_j |W[:, j]|, for a 2-D Y. It is
    `MultiTaskElasticNet` with `l1_ratio=1`.

    The rest is as in `MultiTaskElasticNet`.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.MultiTaskLasso(0.1).fit(X, X[:, [0]] * [1, -2])
    >>> print(model.coef_.round(1) + 0)
    [[ 0.9  0.   0.   0. ]
     [-1.9  0.   0.   0. ]]
    """

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    alpha: float = 1.0
    _: KW_ONLY
    warm_start: bool = False


@public_fields()
class MultiTaskElasticNetCV(_MultiTaskModel, DescentSearch):
    """`MultiTaskElasticNet` with alpha, and `l1_ratio` among a list, chosen by cross-validation.

    Parameters
    ----------
    l1_ratio : float or list of float
    eps, alphas, cv, one_standard_error
        As in `ElasticNetCV`.
    max_time : float
        Seconds for the whole search. The closing pass reads X a few times.
    fit_intercept, standardize, tol, max_iter, n_jobs, verbose, copy_X, selection, random_state
        As in `MultiTaskElasticNet`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The choice.
    alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
    mse_path_ : ndarray of shape (n_alphas, n_folds) or (n_l1_ratios, n_alphas, n_folds)
        Each fold's squared error.
    coef_path_ : ndarray of shape (n_tasks, n_features, n_alphas)
        The coefficients on all the data, along the alphas.
    coef_, intercept_, objective_, dual_gap_, eps_, n_iter_
        Those of `MultiTaskElasticNet` at the choice.
    sparse_coef_

    References
    ----------
    Obozinski, Taskar and Jordan (2010), Joint covariate selection and joint subspace
    selection for multiple classification problems, Statistics and Computing 20(2).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import MultiTaskElasticNetCV
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> MultiTaskElasticNetCV(alphas=10).fit(X, X[:, :2]).coef_.round(1) + 0
    array([[1., 0., 0., 0.],
           [0., 1., 0., 0.]])
    """

    path = staticmethod(enet_path)

    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.5
    eps: float = 1e-3
    alphas: int | ArrayLike = 100
    cv: Folds = None
    one_standard_error: bool = False

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """`groups` goes to the splitter, and `offset` is a known part of y."""
        limits, data = self._limits(), self._check_tasks(X, y, sample_weight, offset)
        self._search_ratios(SharedDescent, data, limits, groups)
        return self


@public_fields()
class MultiTaskLassoCV(MultiTaskElasticNetCV):
    """`MultiTaskLasso` with alpha chosen by cross-validation.

    Parameters
    ----------
    eps, alphas, cv, one_standard_error
        As in `ElasticNetCV`.
    max_time : float
        Seconds for the whole search. The closing pass reads X a few times.
    fit_intercept, standardize, tol, max_iter, n_jobs, verbose, copy_X, selection, random_state
        As in `MultiTaskElasticNet`.

    Attributes
    ----------
    alpha_, alphas_, mse_path_, coef_path_, coef_, intercept_, objective_, dual_gap_, eps_, n_iter_
        As in `MultiTaskElasticNetCV`.
    sparse_coef_

    References
    ----------
    Obozinski, Taskar and Jordan (2010), Joint covariate selection and joint subspace
    selection for multiple classification problems, Statistics and Computing 20(2).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import MultiTaskLassoCV
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> MultiTaskLassoCV().fit(X, X[:, :2]).coef_.any(axis=0)
    array([ True,  True, False, False])
    """

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    _: KW_ONLY
    eps: float = 1e-3
    alphas: int | ArrayLike = 100
    cv: Folds = None
    one_standard_error: bool = False
