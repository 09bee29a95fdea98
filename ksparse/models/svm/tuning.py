"""SVMs that choose C and their kernel's parameters by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from itertools import product
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..._core.aliases import Array, Floats, Items
from ..._core.arguments import check_integer
from ..._core.estimator import Classifier, Estimator, Regressor, all_or_nothing
from ..._core.exceptions import InputTypeError
from ..._core.machine import thread_count
from ..._core.progress import Progress
from ..._core.stored import public
from ..._core.targets import check_labels, check_real_target
from ..._core.validation import as_floats, check_sample_weight, count
from ..common.folds import Fold, make_folds
from ..common.kernel_model import is_precomputed
from ..common.scores import check_scoring, results_table
from .classifiers import SVC
from .regressors import SVR
from .search import Search, score_grid

_NEED_PROBABILITIES = ("neg_log_loss", "neg_brier_score", "roc_auc_ovr", "roc_auc_ovo")


def _grid(
    name: str, given: Any, centre: Callable[[], float], reach: float
) -> list[float]:
    """A list as it is; or that many values from `centre` / `reach` to `centre` * `reach`."""
    if isinstance(given, Integral):
        n = check_integer(name, given, 1, 10_000)
        return (centre() * reach ** (np.linspace(-1, 1, n) * (n > 1))).tolist()
    values = as_floats(given, name)
    in_range = ((values > 0) & (values < np.inf)).all()
    if values.ndim != 1 or not values.size or not in_range:
        raise ValueError(
            f"{name} must be a count, or a list of positive numbers, got {given!r}"
        )
    return values.tolist()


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


class _TunedSVM(Estimator):
    Cs: Any
    gammas: Any
    cv: Any
    kernel: Any
    param_grid: Any
    scoring: Any
    n_jobs: int | None
    verbose: bool | int
    best_estimator_: Any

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
        if taken := {"C", "gamma", "kernel__gamma"} & extra.keys():
            raise ValueError(f"param_grid takes no {taken.pop()}: use Cs and gammas")
        named = isinstance(self.kernel, str)
        has_gamma = named and self.kernel in ("rbf", "poly", "sigmoid")
        lists = {name: list(values) for name, values in extra.items()}
        if not (has_gamma or hasattr(self.kernel, "gamma")):
            if not isinstance(self.gammas, Integral):
                raise ValueError(
                    f"gammas is given, and the kernel {self.kernel!r} has no gamma"
                )
            return lists

        def natural_gamma() -> float:
            fitted = copy(base)
            fitted._fit_kernel(X, weights)
            return fitted.kernel_.gamma

        gammas = _grid("gammas", self.gammas, natural_gamma, 16)
        return {"gamma" if named else "kernel__gamma": gammas} | lists

    def _search(
        self, kind: type[SVC | SVR], given: Any, y: Any, sample_weight: Any, groups: Any
    ) -> None:
        names = kind()._defaults().keys() & self._defaults().keys()
        base = kind(**{name: deepcopy(getattr(self, name)) for name in names})
        classifies = kind is SVC
        X = base._check_training_data(given)
        self._record_features(given, X)
        y = check_labels(y, count(X)) if classifies else check_real_target(y, count(X))
        weights = check_sample_weight(sample_weight, len(y))
        if classifies:
            Cs = _grid("Cs", self.Cs, lambda: 10.0, 100)
        else:
            deviation = float(np.cov(y, aweights=weights, ddof=0)) ** 0.5 or 1.0
            Cs = _grid("Cs", self.Cs, lambda: 3 * deviation, 30)
        grid = self._settings(base, X, weights)
        folds = make_folds(self.cv, X, y, groups, weights, classifies)
        scorer = check_scoring(self.scoring, "accuracy" if classifies else "r2")
        has_probabilities = getattr(self, "probability", False)
        if self.scoring in _NEED_PROBABILITIES and not has_probabilities:
            raise ValueError(f"scoring={self.scoring!r} needs probability=True")
        if classifies:
            _check_classes(y, weights, folds)
        elif self.scoring in (None, "r2") and max(len(test) for _, test in folds) < 2:
            raise ValueError(
                "R^2 means nothing on folds of 1 sample: "
                "use scoring='neg_mean_squared_error'"
            )

        names_in_order = sorted(grid)
        settings = [
            dict(zip(names_in_order, values, strict=True))
            for values in product(*map(grid.__getitem__, names_in_order))
        ]
        deepcopy(base).set_params(**settings[0])  # Refuses an unknown name.
        on_folds = copy(base)
        if classifies and self.scoring in (None, "accuracy", "roc_auc"):
            on_folds.set_params(probability=False)
        with Progress(
            type(self).__name__, len(settings) * len(folds), self.verbose
        ) as progress:
            search = Search(X, y, weights, folds, np.sort(Cs), scorer)
            tables = score_grid(
                search, on_folds, settings, thread_count(self.n_jobs), progress
            )

        candidates = [{"C": C} | setting for C in Cs for setting in settings]
        by_C = tables.transpose(0, 3, 1, 2)[:, np.argsort(np.argsort(Cs))]
        self.cv_results_ = results_table(
            candidates, *by_C.reshape(3, len(candidates), -1)
        )
        self.best_index_ = int(self.cv_results_["rank_test_score"].argmin())
        self.n_splits_ = len(folds)
        self.best_params_ = candidates[self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.best_estimator_ = base.set_params(**self.best_params_).fit(
            given, y, sample_weight
        )
        for name in ("objective_", "dual_gap_", "n_iter_"):
            setattr(self, name, getattr(self.best_estimator_, name))

    def _best(self) -> Any:
        self._check_fitted()
        return self.best_estimator_

    def predict(self, X: Any) -> Array:
        return self._best().predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


@public()
class SVCCV(_TunedSVM, Classifier):
    """`SVC` with C and gamma chosen by cross-validation, and refitted on all the rows.

    Parameters
    ----------
    Cs : a list, or how many from 0.1 to 1000.
    gammas : a list, or how many from 1/16 to 16 times the kernel's own gamma, which for
        a name is "scale". A kernel without a gamma needs none.
    cv : a number of stratified folds (5 if None), a splitter, or (train, test) pairs.
    param_grid : lists for other parameters, such as {"degree": [2, 3]} or
        {"kernel__k": [3, 5]}.
    scoring : None for the model's `score`, a scikit-learn name, or `f(model, X, y)`.
        Sample weights go to it too. A tie goes to the earlier candidate.
    max_iter, max_time : limits on each fit.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, cv_results_, n_splits_ : as
        in scikit-learn's `GridSearchCV`.

    The other parameters are those of `SVC`.
    """

    def __init__(
        self,
        Cs: Any = 7,
        gammas: Any = 5,
        cv: Any = None,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        param_grid: Any = None,
        scoring: Any = None,
        tol: float = 1e-3,
        class_weight: Any = None,
        probability: bool = False,
        multi_class: str = "ovo",
        random_state: Any = None,
        solver: str = "auto",
        cache_size: float | str = "auto",
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.param_grid = param_grid
        self.scoring = scoring
        self.tol = tol
        self.class_weight = class_weight
        self.probability = probability
        self.multi_class = multi_class
        self.random_state = random_state
        self.solver = solver
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """`groups` goes to the splitter."""
        self._search(SVC, X, y, sample_weight, groups)
        self.classes_ = self.best_estimator_.classes_
        return self

    def decision_function(self, X: Any) -> Floats:
        return self._best().decision_function(X)

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """`predict_proba(X)`: a probability for each class."""
        SVC(probability=self.probability)._require_probability()
        return self._predict_proba

    def _predict_proba(self, X: Any) -> Floats:
        return self._best().predict_proba(X)


@public()
class SVRCV(_TunedSVM, Regressor):
    """`SVR`, tuned as in `SVCCV`.

    A count of Cs runs from 0.1 to 90 times the standard deviation of y. Search the tube
    too with `param_grid={"epsilon": [...]}`.
    """

    def __init__(
        self,
        Cs: Any = 7,
        gammas: Any = 5,
        cv: Any = None,
        *,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        param_grid: Any = None,
        scoring: Any = None,
        tol: float = 1e-3,
        solver: str = "auto",
        cache_size: float | str = "auto",
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.epsilon = epsilon
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.param_grid = param_grid
        self.scoring = scoring
        self.tol = tol
        self.solver = solver
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """`groups` goes to the splitter."""
        self._search(SVR, X, y, sample_weight, groups)
        return self
