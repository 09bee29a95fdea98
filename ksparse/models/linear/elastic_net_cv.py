"""The Lasso and the elastic net, with the penalty chosen by cross-validation."""

from typing import Any, Self

from ..._core.parameters import KW_ONLY, public_fields
from ..common.grids import build_grid
from .base import RegressionData
from .descent import Descent, DescentSearch, descent_limits
from .elastic_net import ElasticNetArguments, enet_path, lasso_path


@public_fields()
class ElasticNetCV(DescentSearch, ElasticNetArguments):
    """`ElasticNet` with alpha, and `l1_ratio` among a list, chosen by cross-validation.

    Parameters
    ----------
    alphas, eps : as in `enet_path`.
    cv : a number of folds (5 if None), a scikit-learn splitter, or (train, test) pairs.
    one_standard_error : take the largest alpha whose error is within one standard
        error of the best, at the best `l1_ratio`.
    max_time : seconds for the whole search. The closing pass reads X a few times.

    Attributes
    ----------
    alpha_, l1_ratio_ : the choice.
    alphas_, mse_path_ : the grid, and each fold's error on it.
    coef_path_ : the coefficients on all the data, with a column for each alpha.

    The other parameters and attributes are those of `ElasticNet`.
    """

    path = staticmethod(enet_path)

    _: KW_ONLY
    l1_ratio: Any = 0.5
    eps: float = 1e-3
    alphas: Any = 100
    cv: Any = None
    one_standard_error: bool = False
    precompute: Any = "auto"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        offset: Any = None,
    ) -> Self:
        """`groups` goes to the splitter, and `offset` is a known part of y."""
        ratios = build_grid("l1_ratio", self.l1_ratio, at_least=0, at_most=1).tolist()
        limits = descent_limits(self.tol, self.max_iter, self.max_time, self.selection)
        data = RegressionData.check(
            X,
            y,
            sample_weight,
            self.fit_intercept,
            self.penalty_weights,
            self.positive,
            standardize=self.standardize,
            offset=offset,
        )
        self._record_features(X, data.X)
        best = self._search([Descent(data, ratio) for ratio in ratios], limits, groups)
        if "l1_ratio" in self._defaults():
            self.l1_ratio_ = best.l1_ratio
        return self


@public_fields()
class LassoCV(ElasticNetCV):
    """`Lasso` with alpha chosen by cross-validation: `ElasticNetCV` with `l1_ratio=1`.

    `max_time` covers the whole search, and its closing pass reads X a few times.
    """

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    _: KW_ONLY
    eps: float = 1e-3
    alphas: Any = 100
    cv: Any = None
    one_standard_error: bool = False
    precompute: Any = "auto"
