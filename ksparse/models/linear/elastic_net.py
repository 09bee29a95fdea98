"""The Lasso and the elastic net, by coordinate descent with an exact finish."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, SamplesLike, Seed, TargetsLike, WeightsLike
from ..._core.arguments import check_real
from ..._core.docstrings import documented
from ..._core.parameters import KW_ONLY, public_fields, shared_fields
from ..._core.validation import check_vector
from ...solvers.stopping import Limits
from .base import RegressionData
from .descent import Descent, DescentModel, check_l1_ratio, descent_limits
from .shared_descent import SharedDescent


def enet_path(
    X: SamplesLike,
    y: ArrayLike,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: int | ArrayLike = 100,
    n_alphas: int | None = None,
    positive: bool = False,
    penalty_weights: WeightsLike | None = None,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = False,
    standardize: bool = False,
    offset: ArrayLike | None = None,
    coef_init: ArrayLike | None = None,
    tol: float = 1e-4,
    max_iter: int = 1000,
    max_time: float | None = None,
    return_n_iter: bool = False,
    n_jobs: int | None = None,
    verbose: bool | int = False,
    precompute: bool | str | ArrayLike = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    check_input: bool = True,
    selection: str = "cyclic",
    random_state: Seed = None,
) -> tuple[Any, ...]:
    """`ElasticNet`'s solutions for falling alphas.

    With `fit_intercept`, X and y count as centred, and sparse X stays sparse. Several
    targets get the path of `MultiTaskElasticNet`.

    The rest is as in `ElasticNet`.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
    n_alphas : int or None
        The older spelling of a number of `alphas`.
    coef_init : array-like of shape (n_features,) or None
        Where to start.
    max_time
        Seconds for the path. Alphas that it leaves unsolved repeat the last solution, and
        their gaps say so.
    return_n_iter : bool
        Whether to return the sweeps too.
    Xy : array-like or None
        Accepted for scikit-learn's sake.
    check_input : bool
        Accepted for scikit-learn's sake.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
    coefs : ndarray of shape (n_features, n_alphas)
        Several targets add a first axis.
    dual_gaps : ndarray of shape (n_alphas,)
    n_iters : list of int
        Only with `return_n_iter`.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> alphas, coefs, gaps = ksparse.enet_path(X, 3 * X[:, 0] - X[:, 2], alphas=[5, 3, 0.1])
    >>> print((coefs != 0).sum(axis=0))
    [1 1 2]
    """
    limits = descent_limits(tol, max_iter, max_time, selection)
    l1_ratio = check_l1_ratio(l1_ratio)
    data = RegressionData.check_or_summarise(
        X,
        y,
        sample_weight,
        fit_intercept,
        penalty_weights,
        positive,
        np.ndim(y) == 2 and np.shape(y)[1] > 1,
        standardize,
        offset=offset,
    )
    shape, is_joint = (*data.y.shape[1:], data.X.shape[1]), data.y.ndim == 2
    if is_joint and (positive or penalty_weights is not None):
        raise ValueError("positive and penalty_weights need a 1-D y")
    if coef_init is not None:
        flat = np.ravel(coef_init) if is_joint else coef_init
        coef_init = check_vector(
            flat, "coef_init", math.prod(shape), "feature"
        ).reshape(shape)
    if alphas is None or (n_alphas is not None and isinstance(alphas, Integral)):
        alphas = 100 if n_alphas is None else n_alphas
    grid, coefs, _, gaps, epochs = (SharedDescent if is_joint else Descent)(
        data, l1_ratio
    ).path(alphas, eps, limits, n_jobs, verbose, coef_init)
    return (grid, coefs, gaps, epochs) if return_n_iter else (grid, coefs, gaps)


@documented
def lasso_path(X: SamplesLike, y: ArrayLike, **options: Any) -> tuple[Any, ...]:
    """`Lasso`'s solutions for falling alphas: `enet_path` with `l1_ratio=1`.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
    options : dict
        Those of `enet_path`.

    Returns
    -------
    alphas, coefs, dual_gaps : ndarray
        As `enet_path` returns them.

    References
    ----------
    Tibshirani (1996), Regression shrinkage and selection via the Lasso, J. R. Stat. Soc. B
    58(1).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> alphas, coefs, gaps = ksparse.lasso_path(X, 3 * X[:, 0] - X[:, 2], alphas=[5, 2, 0.1])
    >>> print((coefs != 0).sum(axis=0))
    [0 1 2]
    """
    return enet_path(X, y, l1_ratio=1.0, **options)


@shared_fields
class ElasticNetArguments:
    penalty_weights: WeightsLike | None = None
    positive: bool = False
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


@public_fields()
class ElasticNet(DescentModel, ElasticNetArguments):
    """Least squares with an l1 and a squared l2 penalty.

    Minimise |y - X w - b|^2 / (2 n) + alpha sum_j d_j (r |w_j| + (1 - r) w_j^2 / 2).

    r is `l1_ratio`. With sample weights the first term is a weighted mean. Each
    column of a 2-D y is fitted on its own.

    Parameters
    ----------
    penalty_weights
        The factors d, one for each feature. 0 leaves it unpenalised, and infinity leaves it
        out, so `1 / abs(first_fit)` gives the adaptive Lasso. A dict gives some by column
        name.
    tol
        The duality gap to reach, relative to the objective at w = 0.
    max_iter
        The most sweeps over the working set.
    max_time
        Seconds. The closing pass reads X once or twice, for the gap.
    warm_start
        Start from the last `coef_`.
    selection : "cyclic" or "random"
        Accepted for scikit-learn's sake.
    random_state
        Accepted for scikit-learn's sake. Nothing is random.

    Attributes
    ----------
    coef_, sparse_coef_, intercept_, objective_, dual_gap_
    n_iter_ : int, or a list for several targets
        The sweeps that were run.

    References
    ----------
    Zou and Hastie (2005), Regularization and variable selection via the elastic net, J. R.
    Stat. Soc. B 67(2).

    Friedman, Hastie and Tibshirani (2010), Regularization paths for generalized linear
    models via coordinate descent, J. Stat. Softw. 33(1).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.ElasticNet(alpha=0.1).fit(X, 3 * X[:, 0] - 2 * X[:, 2])
    >>> print(model.coef_.round(1) + 0)
    [ 2.8  0.  -1.8  0. ]
    """

    path = staticmethod(enet_path)

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.5
    warm_start: bool = False
    precompute: bool | str | ArrayLike = False

    _traits = ("multi_output",)
    _reads_blocks = True

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """`offset` is a known part of y. `check_input` is scikit-learn's hint."""
        starts = self._last_coefficients()
        alpha = check_real("alpha", self.alpha, at_least=0)
        l1_ratio = check_l1_ratio(self.l1_ratio)
        limits = descent_limits(self.tol, self.max_iter, self.max_time, self.selection)
        data = RegressionData.check_or_summarise(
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
        descent = Descent(data, l1_ratio)
        self._fit_alpha(descent, alpha, limits, data.fitting(starts), self.verbose)
        return self

    def _resampled(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Descent, float, Limits]:
        """For `StabilitySelection`: the problem, its own alpha, and its limits."""
        options = self.fit_intercept, self.penalty_weights, self.positive
        data = RegressionData.check(
            X, y, sample_weight, *options, standardize=self.standardize
        )
        limits = descent_limits(self.tol, self.max_iter, None, self.selection)
        alpha = check_real("alpha", self.alpha, at_least=0)
        return Descent(data, check_l1_ratio(self.l1_ratio)), alpha, limits


@public_fields()
class Lasso(ElasticNet):
    """Least squares with an l1 penalty, which selects features.

    Minimise |y - X w - b|^2 / (2 n) + alpha sum_j d_j |w_j|. It is `ElasticNet` with
    `l1_ratio=1`.

    The rest is as in `ElasticNet`.

    References
    ----------
    Tibshirani (1996), Regression shrinkage and selection via the Lasso, J. R. Stat. Soc. B
    58(1).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.Lasso(alpha=0.1).fit(X, 3 * X[:, 0] - 2 * X[:, 2])
    >>> print(model.coef_.round(1) + 0)
    [ 2.9  0.  -1.9  0. ]
    """

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    alpha: float = 1.0
    _: KW_ONLY
    warm_start: bool = False
    precompute: bool | str | ArrayLike = False


documented(enet_path)  # It borrows from a class above.
