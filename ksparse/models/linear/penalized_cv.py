"""Linear models with any loss and any penalty, whose alpha is chosen by cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from ..._core.aliases import ArrayLike, ClassWeight, SamplesLike, TargetsLike
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.validation import check_sample_weight
from ..common.convergence import check_limits
from ..common.linear_path import LinearPath
from .named import check_offset
from .penalized import ClassifierLosses, RegressorLosses
from .penalized_base import PenalizedBase
from .task_search import SearchData, TaskSearch

if TYPE_CHECKING:
    from ...losses.base import Loss
    from ...penalties.base import Penalty


class _PenalizedSearch(TaskSearch, PenalizedBase):
    _is_vector: bool

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """`groups` goes to the splitter, and `offset` is added to the scores."""
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        task, targets = self._pose(X, y, sample_weight, offset)
        n, self._is_vector = task.X.shape[0], targets.is_vector
        is_stratified = self._kind == "classifier" and targets.labels.ndim == 1
        data = SearchData(
            task,
            targets.labels,
            check_sample_weight(sample_weight, n),
            check_offset(offset, n, targets.n_outputs),
            targets.labels if is_stratified else None,
        )
        self._search(data, groups, limits)
        return self

    def _keep_fit(self, path: LinearPath, i: int) -> None:
        self._keep_coefficients(path, i, self._is_vector)
        self._keep_proof(path, i)


@public_fields()
class PenalizedRegressorCV(_PenalizedSearch, RegressorLosses):
    """`PenalizedRegressor` with alpha chosen by cross-validation.

    Each fold follows the whole path, and the folds run side by side.

    Parameters
    ----------
    loss : str or Loss
        As in `PenalizedRegressor`.
    penalty : str or Penalty
        As in `PenalizedRegressor`.
    alphas : int or list of float
        The grid, or how many to space geometrically from the least alpha that leaves every
        penalised coefficient at zero.
    eps : float
        The last of those alphas over the first: 1e-4 on more rows than columns, and else
        1e-2.
    cv : int, splitter or list of (train, test)
        5 folds by default. A number of folds is dealt at random, with a fixed seed.
    scoring : str or callable
        A name of scikit-learn's, or `scorer(model, X, y)`. By default, minus the mean loss.
    one_standard_error : bool
        Take the largest alpha whose score is within one standard error of the best.
    penalty_weights, fit_intercept, solver, tol, max_iter, n_jobs, verbose
        As in `PenalizedRegressor`.
    standardize
        As in `PenalizedRegressor`. Each fold is standardised by its own training rows.
    max_time : float
        Seconds for the whole search. The closing pass reads X a few times.

    Attributes
    ----------
    alpha_ : float
        The choice.
    alphas_ : ndarray of shape (n_alphas,)
        The grid, in falling order.
    scores_ : ndarray of shape (n_alphas, n_folds)
        On each fold's held-out rows. Higher is better.
    coef_path_ : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
        On all the data.
    coef_, intercept_, objective_, dual_gap_, n_iter_
        Those of `PenalizedRegressor` at `alpha_`.
    sparse_coef_

    References
    ----------
    Friedman, Hastie and Tibshirani (2010), Regularization paths for generalized linear
    models via coordinate descent, J. Stat. Softw. 33(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import PenalizedRegressorCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 10))
    >>> counts = rng.poisson(np.exp(X[:, 3]))
    >>> model = PenalizedRegressorCV("poisson", one_standard_error=True).fit(X, counts)
    >>> np.flatnonzero(model.coef_)
    array([3])
    """

    loss: str | Loss = "square"
    penalty: str | Penalty = "l1"

    _own_score = "r2"


@public_fields()
class PenalizedClassifierCV(_PenalizedSearch, ClassifierLosses):
    """`PenalizedClassifier` with alpha chosen by cross-validation.

    Parameters
    ----------
    loss : str or Loss
        As in `PenalizedClassifier`.
    penalty : str or Penalty
        As in `PenalizedClassifier`.
    class_weight : dict or "balanced"
        Factors on the samples' weights, in the fits and in the default score.
    cv : int, splitter or list of (train, test)
        5 folds by default. A number of folds is stratified, and dealt with a fixed seed.
    alphas, eps, scoring, one_standard_error
        As in `PenalizedRegressorCV`.
    penalty_weights, fit_intercept, standardize, solver, tol, max_iter, n_jobs, verbose
        As in `PenalizedRegressorCV`.
    max_time : float
        Seconds for the whole search. The closing pass reads X a few times.

    Attributes
    ----------
    alpha_, alphas_, scores_
        As in `PenalizedRegressorCV`.
    coef_path_ : ndarray of shape (n_outputs, n_features, n_alphas)
        On all the data.
    classes_, loss_, coef_, intercept_, objective_, dual_gap_, n_iter_
        Those of `PenalizedClassifier` at `alpha_`.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010), Regularization paths for generalized linear
    models via coordinate descent, J. Stat. Softw. 33(1).

    Examples
    --------
    >>> from ksparse import PenalizedClassifierCV, datasets
    >>> X, y = datasets.load_digits()
    >>> PenalizedClassifierCV(alphas=10).fit(X, y == 0).score(X, y == 0) > 0.99
    True
    """

    loss: str | Loss | None = None
    penalty: str | Penalty = "l1"
    _: KW_ONLY
    class_weight: ClassWeight = None

    _own_score = "accuracy"
