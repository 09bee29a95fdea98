"""SVMs that choose C and their kernel's parameters by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core.aliases import (
    Array,
    ArrayLike,
    ClassWeight,
    Floats,
    Folds,
    Items,
    SamplesLike,
    Scoring,
    Seed,
    TargetsLike,
)
from ..._core.arguments import check_choice
from ..._core.deadline import Deadline
from ..._core.estimator import Classifier, Regressor
from ..._core.exceptions import InputTypeError
from ..._core.machine import thread_count
from ..._core.parameters import KW_ONLY, public_fields, shared_fields
from ..._core.targets import check_labels, check_real_target
from ...solvers.stopping import Limits
from ..common.folds import CrossValidation, Fold
from ..common.grids import centred_grid
from ..common.low_rank_search import (
    PenaltySearch,
    SearchedRows,
    gamma_settings,
    search_data,
)
from ..common.scores import check_scoring
from ..common.tuned import TunedModel, settings_of
from .base import ADVICE
from .classifiers import SVC
from .formulations import middle_and_spread
from .regressors import SVR
from .search import SVMSearch, score_fold, score_folds

if TYPE_CHECKING:
    from ...kernels.base import KernelLike

_NEED_PROBABILITIES = ("neg_log_loss", "neg_brier_score", "roc_auc_ovr", "roc_auc_ovo")


def _natural_epsilon(y: Floats, deviation: float) -> float:
    """`SVR`'s default, in the targets' own unit if that is below 1."""
    # A normal sample's spread is 3.3 deviations, so only outliers make it the smaller.
    robust = middle_and_spread(y)[1] / 2 or 1.0
    return SVR().epsilon * min(1.0, deviation, robust)


def _check_classes(y: Array, weights: Floats, folds: list[Fold]) -> None:
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) > max(20, len(y) / 2):
        raise ValueError(
            f"y has {len(classes)} classes in {len(y)} samples, too many to "
            "cross-validate. For regression use SVRCV, or `tune -s 3`"
        )
    for k, (train, _) in enumerate(folds):
        seen = np.unique(codes[train][weights[train] > 0])
        if len(seen) == 1 < len(classes):
            raise ValueError(
                f"fold {k} would train on 1 class, {classes.tolist()[seen[0]]!r}: "
                "another needs more samples, or cv must stratify"
            )


@shared_fields
class _SearchArguments:
    kernel: KernelLike = "rbf"
    degree: int = 3
    coef0: float = 0.0
    rank: int | None = None
    param_grid: Mapping[str, Any] | None = None
    scoring: Scoring = None
    tol: float = 1e-3
    solver: str = "auto"
    cache_size: float | str = "auto"
    max_iter: int = -1
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


class _TunedSVM(TunedModel, _SearchArguments):
    Cs: Any
    gammas: Any
    cv: Any

    def _settings(
        self, base: SVC | SVR, X: Items, weights: Floats
    ) -> dict[str, list[Any]]:
        """The values to try for each parameter but C."""
        extra = {} if self.param_grid is None else self.param_grid
        if not isinstance(extra, Mapping) or not all(
            hasattr(v, "__len__") and not isinstance(v, str) and len(v)
            for v in extra.values()
        ):
            raise InputTypeError("param_grid must be a dict of non-empty lists")
        if "rank" in extra and self.rank is None:
            raise ValueError("to search over rank, set rank= too")
        if taken := {"C", "gamma", "kernel__gamma"} & extra.keys():
            raise ValueError(f"param_grid takes no {taken.pop()}: use Cs and gammas")
        lists = {name: list(values) for name, values in extra.items()}
        return gamma_settings(base, self.gammas, X, weights) | lists

    def _search(
        self, kind: type[SVC | SVR], given: Any, y: Any, sample_weight: Any, groups: Any
    ) -> None:
        limits = Limits(deadline=Deadline(self.max_time))
        base = kind(**self._arguments_for(kind))
        with self._team() as team:
            check = check_labels if kind is SVC else check_real_target
            data = search_data(base, given, y, sample_weight, check, team)
            self._record_features(given, data.whole)
            Cs, grid = (
                self._costs(base, data),
                self._settings(base, data.X, data.weights),
            )
            settings, folds = settings_of(grid), self._folds(base, data, groups)
            deepcopy(base).set_params(**settings[0])  # Refuses an unknown name.
            self._choose(
                Cs, settings, self._score(base, data, Cs, settings, folds, limits)
            )
        best = kind(**base.get_params(deep=False)).set_params(**self.best_params_)
        best._fit(given, y, sample_weight, limits.deadline)
        self._keep_best(best)

    def _costs(self, base: SVC | SVR, data: SearchedRows) -> list[float]:
        """It also settles an `epsilon` of "auto"."""
        if isinstance(base, SVC):
            return centred_grid("Cs", self.Cs, lambda: 10.0, 100)
        deviation = float(np.cov(data.y, aweights=data.weights, ddof=0)) ** 0.5 or 1.0
        if isinstance(base.epsilon, str):
            check_choice("epsilon", base.epsilon, ("auto",))
            base.epsilon = _natural_epsilon(data.y[data.weights > 0], deviation)
        return centred_grid("Cs", self.Cs, lambda: 3 * deviation, 30)

    def _folds(self, base: SVC | SVR, data: SearchedRows, groups: Any) -> list[Any]:
        folds = data.folds(self.cv, groups, isinstance(base, SVC))
        if data.rows is not None:
            return folds
        if isinstance(base, SVC):
            _check_classes(data.y, data.weights, folds)
        elif self.scoring in (None, "r2") and max(len(test) for _, test in folds) < 2:
            raise ValueError(
                "R^2 means nothing on folds of 1 sample: "
                "use scoring='neg_mean_squared_error'"
            )
        return folds

    def _score(
        self,
        base: SVC | SVR,
        data: SearchedRows,
        Cs: list[float],
        settings: list[dict[str, Any]],
        folds: list[Any],
        limits: Limits,
    ) -> Floats:
        """The tables for `_choose`."""
        classifies, name = isinstance(base, SVC), type(self).__name__
        scorer = check_scoring(self.scoring, "accuracy" if classifies else "r2")
        has_probabilities = isinstance(base, SVC) and base.probability
        if self.scoring in _NEED_PROBABILITIES and not has_probabilities:
            raise ValueError(f"scoring={self.scoring!r} needs probability=True")
        on_folds, n_threads = copy(base), thread_count(self.n_jobs)
        if classifies and self.scoring in (None, "accuracy", "roc_auc"):
            on_folds.set_params(probability=False)
        if self.rank is not None:
            low_rank = PenaltySearch(on_folds, "C", Cs, scorer, data)
            return low_rank.run(
                settings, folds, limits, n_threads, name, self.verbose, ADVICE
            )
        search = SVMSearch(on_folds, data.X, data.y, data.weights, np.sort(Cs), scorer)
        runner = CrossValidation(
            score_fold, search, limits, n_threads, score_together=score_folds
        )
        gammas = [each.get("gamma", each.get("kernel__gamma", 0)) for each in settings]
        order = np.argsort(gammas, kind="stable")
        tables = runner.run(
            [settings[k] for k in order], folds, name, self.verbose, ADVICE
        )
        return tables[np.argsort(order)][:, :, np.argsort(np.argsort(Cs))]

    def contributions(self, X: SamplesLike) -> Floats:
        """Each position's share of the decision value, as in `SVC.contributions`."""
        return self._best().contributions(X)


@public_fields()
class SVCCV(_TunedSVM, Classifier):
    """`SVC` with C and gamma chosen by cross-validation, and refitted on all the rows.

    The rest is as in `SVC`.

    Parameters
    ----------
    Cs : int or list of float
        A list, or how many from 0.1 to 1000.
    gammas : int or list of float
        A list, or how many from 1/16 to 16 times the kernel's own gamma, which for a name
        is "scale". A kernel without a gamma needs none.
    cv
        A number of stratified folds (5 if None), a splitter, or (train, test) pairs.
    rank
        As in `SVC`. Where the rows are streamed, a number of folds are drawn at random, and
        each is scored on up to 100,000 of its rows.
    param_grid : dict or None
        Lists for other parameters, such as {"degree": [2, 3]} or {"kernel__k": [3, 5]}.
    scoring
        None for the model's `score`, a scikit-learn name, or `f(model, X, y)`. Sample
        weights go to it too. A tie goes to the earlier candidate.
    max_iter
        A limit on each machine's steps.
    max_time
        A limit on the seconds of the search and the last fit together. A candidate that is
        not finished scores NaN, and if none is, the middle one is fitted. The closing pass
        is that of this last `SVC`.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, cv_results_, n_splits_
    classes_, objective_, dual_gap_, n_iter_
        Those of `SVC` at the choice.

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> search = ksparse.SVCCV(Cs=[0.01, 10], gammas=[0.001]).fit(X, y)
    >>> print(search.best_params_["C"], round(search.best_score_, 1))
    10.0 1.0
    """

    Cs: int | ArrayLike = 7
    gammas: int | ArrayLike = 5
    cv: Folds = None
    _: KW_ONLY
    class_weight: ClassWeight = None
    probability: bool = False
    multi_class: str = "ovo"
    random_state: Seed = None

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`groups` goes to the splitter."""
        self._search(SVC, X, y, sample_weight, groups)
        self.classes_ = self.best_estimator_.classes_
        return self

    def decision_function(self, X: SamplesLike) -> Floats:
        return self._best().decision_function(X)

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """`predict_proba(X)`: a probability for each class."""
        SVC(probability=self.probability)._require_probability()
        return self._predict_proba

    @property
    def predict_log_proba(self) -> Callable[[Any], Floats]:
        """`predict_log_proba(X)`: the logarithm of `predict_proba(X)`."""
        SVC(probability=self.probability)._require_probability()
        return self._predict_log_proba

    def _predict_log_proba(self, X: Any) -> Floats:
        return self._best().predict_log_proba(X)

    def _predict_proba(self, X: Any) -> Floats:
        return self._best().predict_proba(X)


@public_fields()
class SVRCV(_TunedSVM, Regressor):
    """`SVR` with C and gamma chosen by cross-validation, and refitted on all the rows.

    The rest is as in `SVCCV`.

    Parameters
    ----------
    Cs
        A list, or how many from 0.1 to 90 times the standard deviation of y.
    cv
        The folds, or how many; None is 5.
    epsilon : float or "auto"
        The tube's half-width. "auto" is 0.1, or a tenth of y's deviation if that is below
        1; outliers do not widen it. Search it too with `param_grid={"epsilon": [...]}`.
    random_state
        As in `SVR`.
    max_time
        Seconds for the search and the last fit together. A candidate that is not finished
        scores NaN. The closing pass is that of the last `SVR`.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, cv_results_, n_splits_
    objective_, dual_gap_, n_iter_
        Those of `SVR` at the choice.

    References
    ----------
    Smola and Schölkopf (2004), A tutorial on support vector regression, Statistics and
    Computing 14(3).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> model = ksparse.SVRCV(epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> print(model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1))
    [ 1. -1.]
    """

    Cs: int | ArrayLike = 7
    gammas: int | ArrayLike = 5
    cv: Folds = None
    _: KW_ONLY
    epsilon: float | str = "auto"
    random_state: Seed = None

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`groups` goes to the splitter."""
        self._search(SVR, X, y, sample_weight, groups)
        return self
