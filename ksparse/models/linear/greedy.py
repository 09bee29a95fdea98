"""Least squares on a few greedily chosen features."""

from typing import Any, Self

from ..._core.aliases import Floats
from ..._core.arguments import check_choice, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.parameters import KW_ONLY, public_fields
from ...solvers.sparse.greedy import select_greedily
from ...solvers.stopping import Limits, Stop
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
    n_nonzero_coefs : the most features. None is a tenth of them, or no limit if
        `max_residual` is given.
    method : "forward" adds the feature that lowers the refitted residual most. "omp"
        adds the one most correlated with the residual. "forward-backward" is
        "forward", but drops a feature that costs at most half of the last gain.
    max_residual : stop once the weighted |y - X w - b|^2 is at most this.
    max_time : seconds. The closing pass is the step under way, which reads X once.

    Attributes
    ----------
    active_ : the chosen features, in order of entry.
    coef_path_, intercept_path_, residual_path_ : the fit after each step, from none.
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
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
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
