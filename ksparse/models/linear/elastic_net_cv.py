"""The Lasso and the elastic net, with the penalty chosen by cross-validation."""

from __future__ import annotations

from typing import Self

from ..._core.aliases import ArrayLike, Folds, SamplesLike, TargetsLike
from ..._core.parameters import KW_ONLY, public_fields
from .base import RegressionData
from .descent import Descent, DescentSearch, descent_limits
from .elastic_net import ElasticNetArguments, enet_path, lasso_path


@public_fields()
class ElasticNetCV(DescentSearch, ElasticNetArguments):
    """`ElasticNet` with alpha, and `l1_ratio` among a list, chosen by cross-validation.

    The rest is as in `ElasticNet`.

    Parameters
    ----------
    one_standard_error
        Take the largest alpha whose error is within one standard error of the best, at the
        best `l1_ratio`.
    max_time
        Seconds for the whole search. The closing pass reads X a few times.
    l1_ratio : float or list of float
        The share of the l1 norm in the penalty, or several to try.

    Attributes
    ----------
    coef_path_ : ndarray of shape (n_features, n_alphas)
        The coefficients on all the data, with a column for each alpha.
    coef_, sparse_coef_, intercept_, objective_, dual_gap_, n_iter_
    alpha_
    l1_ratio_ : float
        The ratio that was chosen.
    alphas_ : ndarray of shape (n_alphas,) or (n_ratios, n_alphas)
        The strengths that were tried.
    mse_path_ : ndarray of shape (n_alphas, n_folds)
        Each fold's squared error. Several ratios add a first axis.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.ElasticNetCV(l1_ratio=[0.5, 1]).fit(X, 3 * X[:, 0] - 2 * X[:, 2])
    >>> print(model.coef_.round(1) + 0)
    [ 3.  0. -2.  0.]
    """

    path = staticmethod(enet_path)

    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.5
    eps: float = 1e-3
    alphas: int | ArrayLike = 100
    cv: Folds = None
    one_standard_error: bool = False
    precompute: bool | str | ArrayLike = "auto"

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
        self._search_ratios(Descent, data, limits, groups)
        return self


@public_fields()
class LassoCV(ElasticNetCV):
    """`Lasso` with alpha chosen by cross-validation.

    The rest is as in `ElasticNetCV`.

    Parameters
    ----------
    one_standard_error
        Take the largest alpha whose error is within one standard error of the best.

    Attributes
    ----------
    alpha_
    alphas_ : ndarray of shape (n_alphas,)
    mse_path_
        Each fold's squared error.
    coef_path_, coef_, sparse_coef_, intercept_, objective_, dual_gap_, n_iter_

    References
    ----------
    Tibshirani (1996), Regression shrinkage and selection via the Lasso, J. R. Stat. Soc. B
    58(1).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.LassoCV().fit(X, 3 * X[:, 0] - 2 * X[:, 2])
    >>> print(model.coef_.round(1) + 0)
    [ 3.  0. -2.  0.]
    """

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    _: KW_ONLY
    eps: float = 1e-3
    alphas: int | ArrayLike = 100
    cv: Folds = None
    one_standard_error: bool = False
    precompute: bool | str | ArrayLike = "auto"
