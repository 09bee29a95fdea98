"""Least squares on a few greedily chosen features."""

from __future__ import annotations

from typing import Any, Self

from ..._core.aliases import ArrayLike, Floats, SamplesLike, TargetsLike
from ..._core.arguments import check_choice, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.parameters import KW_ONLY, public_fields
from ...solvers.sparse.greedy import select_greedily
from ...solvers.stopping import Limits, Stop, worst
from ..common.convergence import warn_if_short
from .base import LinearRegressor, RegressionData, spread

_ADVICE = {
    Stop.ROUNDING: "X is too ill-conditioned for float64 to choose so many features"
}


@public_fields()
class GreedyRegressor(LinearRegressor):
    """Least squares on features that are added one at a time.

    The choice does not depend on the features' scales. It ends early when no feature
    lowers the residual.

    Parameters
    ----------
    n_nonzero_coefs : int or None
        The most features. None is a tenth of them, or no limit if `max_residual` is given.
    method : "forward", "omp" or "forward-backward"
        "forward" adds the feature that lowers the refitted residual most. "omp" adds the
        one most correlated with the residual. "forward-backward" is "forward", but drops a
        feature that costs at most half of the last gain.
    max_residual : float or None
        Stop once the weighted |y - X w - b|^2 is at most this.
    max_time
        Seconds. The closing pass is the step under way, which reads X once.

    Attributes
    ----------
    active_ : list of int
        The chosen features, in order of entry.
    coef_, sparse_coef_, intercept_
    coef_path_ : ndarray of shape (n_features, n_iter + 1)
        The fit after each step, from none.
    intercept_path_, residual_path_ : ndarray of shape (n_iter + 1,)
        Its intercept, and its weighted sum of squared errors.
    n_iter_
        The steps.

    References
    ----------
    Pati, Rezaiifar and Krishnaprasad (1993), Orthogonal matching pursuit, Asilomar
    Conference on Signals, Systems and Computers.

    Zhang (2011), Adaptive forward-backward greedy algorithm for learning sparse
    representations, IEEE Trans. Inf. Theory 57(7).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.GreedyRegressor(n_nonzero_coefs=2).fit(X, 3 * X[:, 0] - 2 * X[:, 2])
    >>> print(model.coef_.round(1) + 0)
    [ 3.  0. -2.  0.]
    """

    n_nonzero_coefs: int | None = None
    _: KW_ONLY
    method: str = "forward"
    max_residual: float | None = None
    fit_intercept: bool = True
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        limits = Limits(deadline=Deadline(self.max_time))
        method = check_choice(
            "method", self.method, ("forward", "omp", "forward-backward")
        )
        data = RegressionData.check(
            X, y, sample_weight, self.fit_intercept, offset=offset
        )
        self._record_features(X, data.X)
        p = data.X.shape[1]
        size, max_rss = max(1, p // 10), 0.0
        if self.max_residual is not None:
            size, max_rss = p, check_real("max_residual", self.max_residual, at_least=0)
        if self.n_nonzero_coefs is not None:
            size = check_integer("n_nonzero_coefs", self.n_nonzero_coefs, 1)
        with (
            self._team() as team,
            limits.reporting("columns", None, self.verbose) as limits,
        ):
            design = data.design(team)
            points = select_greedily(design, method, size, max_rss, limits)
        warn_if_short(type(self).__name__, points.outcome, _ADVICE)
        self.coef_path_ = spread(points.columns, points.W, p, data.dtype)
        stored: Floats = points.W.astype(data.dtype, copy=False)
        self.intercept_path_ = design.intercepts(points.columns, stored)
        self.residual_path_ = points.rss
        self.active_, self.n_iter_ = points.entry_order().tolist(), len(points.W) - 1
        fit = {
            "coef_": [self.coef_path_[:, -1].copy()],
            "intercept_": self.intercept_path_[-1:],
        }
        self._set_by_target(data, fit)
        return self


@public_fields()
class OrthogonalMatchingPursuit(LinearRegressor):
    """Least squares on features that are added by their largest product with the residual.

    As in scikit-learn, a feature with a larger norm is favoured. `GreedyRegressor` is free of
    that, and chooses better.

    Parameters
    ----------
    n_nonzero_coefs : int
        The most features, or else a tenth of them.
    tol : float
        In place of that, stop once |y - X w - b|^2 is at most this.
    fit_intercept : bool
    max_time : float
        Seconds. The closing pass reads X once for each target.
    n_jobs : int
    verbose : bool

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    n_iter_ : int or ndarray of shape (n_targets,)
    n_nonzero_coefs_ : int, or None with `tol`
        The limit on the features that was used.
    sparse_coef_

    References
    ----------
    Pati, Rezaiifar and Krishnaprasad (1993), Orthogonal matching pursuit, Asilomar
    Conference on Signals, Systems and Computers.

    Examples
    --------
    >>> from ksparse import OrthogonalMatchingPursuit
    >>> OrthogonalMatchingPursuit().fit([[1, 0], [0, 1], [0, 0]], [0, 3, 0]).coef_
    array([0., 3.])
    """

    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    tol: float | None = None
    fit_intercept: bool = True
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False
    precompute: bool | str | ArrayLike = "auto"

    _traits = ("multi_output",)

    def fit(self, X: SamplesLike, y: TargetsLike) -> Self:
        limits = Limits(deadline=Deadline(self.max_time))
        data = RegressionData.check(X, y, None, self.fit_intercept, multi_output=True)
        self._record_features(X, data.X)
        p, most = data.X.shape[1], self.n_nonzero_coefs
        size = (
            max(1, p // 10)
            if most is None
            else check_integer("n_nonzero_coefs", most, 1)
        )
        max_rss = 0.0 if self.tol is None else check_real("tol", self.tol, at_least=0)
        self.n_nonzero_coefs_ = size if self.tol is None else None
        fits: dict[str, list[Any]] = {"coef_": [], "intercept_": [], "n_iter_": []}
        outcomes = []
        with (
            self._team() as team,
            limits.reporting("columns", None, self.verbose) as limits,
        ):
            for design in data.designs(team):
                ends = self.n_nonzero_coefs_ or p, max_rss, limits
                points = select_greedily(design, "product", *ends)
                fits["coef_"].append(
                    spread(points.columns, points.W[-1:], p, float)[:, 0]
                )
                fits["intercept_"].append(
                    design.intercepts(points.columns, points.W[-1:])[0]
                )
                fits["n_iter_"].append(len(points.W) - 1)
                outcomes.append(points.outcome)
        warn_if_short(type(self).__name__, worst(outcomes), _ADVICE)
        self._set_by_target(data, fits)
        return self
