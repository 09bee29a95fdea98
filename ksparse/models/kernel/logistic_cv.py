"""Kernel logistic regression with C and gamma chosen by cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from ..._core.aliases import (
    ArrayLike,
    ClassWeight,
    Floats,
    Folds,
    SamplesLike,
    Scoring,
    Seed,
    TargetsLike,
)
from ..._core.estimator import Classifier
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_labels
from ..common.convergence import check_limits
from ..common.grids import centred_grid
from ..common.low_rank_search import PenaltySearch, gamma_settings, search_data
from ..common.scores import check_probability_scoring
from ..common.tuned import TunedModel, settings_of
from .logistic import KernelLogisticRegression

if TYPE_CHECKING:
    from ...kernels.base import KernelLike

_MIDDLE_C, _C_REACH = 10.0, 100


@public_fields()
class KernelLogisticRegressionCV(TunedModel, Classifier):
    """`KernelLogisticRegression` with C and gamma chosen by cross-validation, and refitted.

    Parameters
    ----------
    Cs : int or list of float, default=7
        The values of C, or how many from 0.1 to 1000.
    gammas : int or list of float, default=5
        The values of gamma, or how many from 1/16 to 16 times the kernel's own, which for a name
        is "scale". A kernel without a gamma needs none.
    cv : int, splitter or list of (train, test) pairs, default=None
        None is 5 folds. They are stratified; or, where the rows are streamed, drawn at random.
    kernel : str, kernel or callable, default="rbf"
    degree : int, default=3
    coef0 : float, default=0.0
        With `degree`, the parameters of a kernel that is given by name.
    rank : int, default=None
        The number of centres. None is the exact kernel, which takes 16 n^2 bytes.
    scoring : str or callable, default=None
        None for the log loss, a scikit-learn name, or `scorer(model, X, y)`.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", default=None
    tol : float, default=1e-4
        The duality gap of each fit, relative to its objective at f = 0.
    max_iter : int, default=100
        The most Newton steps of each fit.
    max_time : float, default=None
        Seconds for the search and the last fit together. The closing pass is that of one fold
        and of the last fit.
    random_state : int or Generator, default=None
        For the centres.
    n_jobs : int, default=None
        Threads. None is every core.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    best_estimator_ : KernelLogisticRegression
        Fitted on all the rows.
    best_params_ : dict
    best_score_ : float
    best_index_, n_splits_ : int
    cv_results_ : dict
        As in scikit-learn's `GridSearchCV`.
    classes_ : ndarray of shape (n_classes,)
    objective_, dual_gap_ : float
    n_iter_ : int
        Those three are the last fit's.

    References
    ----------
    Zhu and Hastie (2005), Kernel logistic regression and the import vector machine, J.
    Comput. Graph. Stat. 14(1).

    Examples
    --------
    >>> from ksparse import KernelLogisticRegressionCV, datasets
    >>> X, y = datasets.load_digits()
    >>> search = KernelLogisticRegressionCV([1, 100], 1, 3, rank=100).fit(X[::2], y[::2])
    >>> search.best_params_["C"], search.score(X[1::2], y[1::2]) > 0.95
    (100.0, True)
    """

    Cs: int | ArrayLike = 7
    gammas: int | ArrayLike = 5
    cv: Folds = None
    _: KW_ONLY
    kernel: KernelLike = "rbf"
    degree: int = 3
    coef0: float = 0.0
    rank: int | None = None
    scoring: Scoring = None
    fit_intercept: bool = True
    class_weight: ClassWeight = None
    tol: float = 1e-4
    max_iter: int = 100
    max_time: float | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`groups` goes to the splitter."""
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        options = self._arguments_for(KernelLogisticRegression)
        base, scorer = (
            KernelLogisticRegression(**options),
            check_probability_scoring(self.scoring),
        )
        Cs = centred_grid("Cs", self.Cs, lambda: _MIDDLE_C, _C_REACH)
        with self._team() as team:
            data = search_data(base, X, y, sample_weight, check_labels, team)
            self._record_features(X, data.whole)
            settings = settings_of(
                gamma_settings(base, self.gammas, data.X, data.weights)
            )
            search = PenaltySearch(base, "C", Cs, scorer, data)
            folds, name = data.folds(self.cv, groups, True), type(self).__name__
            self._choose(
                Cs,
                settings,
                search.run(settings, folds, limits, team.size, name, self.verbose),
            )
        best = KernelLogisticRegression(**options).set_params(**self.best_params_)
        best._fit(X, y, sample_weight, limits)
        self._keep_best(best)
        self.classes_ = best.classes_
        return self

    def decision_function(self, X: SamplesLike) -> Floats:
        """A score for each class; for two classes, the second's lead over the first."""
        return self._best().decision_function(X)

    def predict_proba(self, X: SamplesLike) -> Floats:
        """A probability for each of `classes_`."""
        return self._best().predict_proba(X)

    def predict_log_proba(self, X: SamplesLike) -> Floats:
        """The logarithm of `predict_proba(X)`."""
        return self._best().predict_log_proba(X)
