"""SVMs that choose C and their kernel's parameters by cross-validation."""

from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from itertools import product
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..._core.aliases import Array, Floats, Items
from ..._core.arguments import check_choice
from ..._core.deadline import Deadline
from ..._core.estimator import Classifier, Estimator, Regressor
from ..._core.exceptions import InputTypeError
from ..._core.machine import thread_count
from ..._core.parameters import KW_ONLY, public_fields, shared_fields
from ..._core.targets import check_labels, check_real_target
from ..._core.validation import check_sample_weight, count
from ...solvers.stopping import Limits
from ..common.folds import CrossValidation, Fold, make_folds
from ..common.grids import build_grid
from ..common.kernel_model import is_precomputed
from ..common.scores import check_scoring, results_table
from .base import ADVICE
from .classifiers import SVC
from .formulations import middle_and_spread
from .regressors import SVR
from .search import SVMSearch, score_fold, score_folds

_NEED_PROBABILITIES = ("neg_log_loss", "neg_brier_score", "roc_auc_ovr", "roc_auc_ovo")


def _grid(
    name: str, given: Any, centre: Callable[[], float], reach: float
) -> list[float]:
    """A list as it is; or that many values from `centre` / `reach` to `centre` * `reach`."""

    def spaced(steps: Floats) -> Floats:
        powers = np.linspace(-1, 1, len(steps)) if len(steps) > 1 else steps
        return centre() * reach**powers

    return build_grid(name, given, spaced, above=0).tolist()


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
    kernel: Any = "rbf"
    degree: int = 3
    coef0: float = 0.0
    param_grid: Any = None
    scoring: Any = None
    tol: float = 1e-3
    solver: str = "auto"
    cache_size: float | str = "auto"
    max_iter: int = -1
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


class _TunedSVM(Estimator, _SearchArguments):
    Cs: Any
    gammas: Any
    cv: Any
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
        limits = Limits(deadline=Deadline(self.max_time))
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
            if isinstance(base, SVR) and isinstance(base.epsilon, str):
                check_choice("epsilon", base.epsilon, ("auto",))
                base.epsilon = _natural_epsilon(y[weights > 0], deviation)
        grid = self._settings(base, X, weights)
        folds = make_folds(self.cv, X, y, groups, weights, classifies)
        scorer = check_scoring(self.scoring, "accuracy" if classifies else "r2")
        has_probabilities = isinstance(base, SVC) and base.probability
        if self.scoring in _NEED_PROBABILITIES and not has_probabilities:
            raise ValueError(f"scoring={self.scoring!r} needs probability=True")
        if classifies:
            _check_classes(y, weights, folds)
        elif self.scoring in (None, "r2") and max(len(test) for _, test in folds) < 2:
            raise ValueError(
                "R^2 means nothing on folds of 1 sample: "
                "use scoring='neg_mean_squared_error'"
            )

        keys = sorted(grid)
        combinations = product(*(grid[key] for key in keys))
        settings = [dict(zip(keys, values, strict=True)) for values in combinations]
        deepcopy(base).set_params(**settings[0])  # Refuses an unknown name.
        on_folds = copy(base)
        if classifies and self.scoring in (None, "accuracy", "roc_auc"):
            on_folds.set_params(probability=False)
        search = SVMSearch(on_folds, X, y, weights, np.sort(Cs), scorer)
        n_threads = thread_count(self.n_jobs)
        runner = CrossValidation(
            score_fold, search, limits, n_threads, score_together=score_folds
        )
        gammas = [each.get("gamma", each.get("kernel__gamma", 0)) for each in settings]
        order = np.argsort(gammas, kind="stable")
        rising = [settings[k] for k in order]
        tables = runner.run(rising, folds, type(self).__name__, self.verbose, ADVICE)
        tables = tables[np.argsort(order)][:, :, np.argsort(np.argsort(Cs))]
        by_candidate = tables.transpose(3, 2, 0, 1).reshape(3, -1, len(folds))
        candidates = [{"C": C} | setting for C in Cs for setting in settings]
        self._choose(candidates, *by_candidate)
        best = kind(**base.get_params(deep=False)).set_params(**self.best_params_)
        best._fit(given, y, sample_weight, limits.deadline)
        self.best_estimator_ = best
        for name in ("objective_", "dual_gap_", "n_iter_"):
            setattr(self, name, getattr(self.best_estimator_, name))

    def _choose(
        self, candidates: list[dict[str, Any]], scores: Floats, *seconds: Floats
    ) -> None:
        """Keep the results, from tables of scores, fit times and score times."""
        if np.isnan(seconds[1]).all():  # There was no time to score anything.
            results = results_table(candidates, np.zeros_like(scores), *seconds)
            for key in results:
                if key.endswith("_test_score") and key != "rank_test_score":
                    results[key] = np.full(len(candidates), np.nan)
        else:
            results = results_table(candidates, scores, *seconds)
        means, best = results["mean_test_score"], results["rank_test_score"].argmin()
        # With nothing to go by, the middle of the grid is the safest guess.
        self.best_index_ = len(means) // 2 if np.isnan(means[best]) else int(best)
        self.cv_results_, self.n_splits_ = results, scores.shape[1]
        self.best_params_ = candidates[self.best_index_]
        self.best_score_ = float(means[self.best_index_])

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


@public_fields()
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
    max_iter : a limit on each machine's steps.
    max_time : a limit on the seconds of the search and the last fit together. A
        candidate that is not finished scores NaN, and if none is, the middle one is
        fitted. The closing pass is that of this last `SVC`.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, cv_results_, n_splits_ : as
        in scikit-learn's `GridSearchCV`.

    The other parameters are those of `SVC`.
    """

    Cs: Any = 7
    gammas: Any = 5
    cv: Any = None
    _: KW_ONLY
    class_weight: Any = None
    probability: bool = False
    multi_class: str = "ovo"
    random_state: Any = None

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


@public_fields()
class SVRCV(_TunedSVM, Regressor):
    """`SVR`, tuned as in `SVCCV`.

    A count of Cs runs from 0.1 to 90 times the standard deviation of y. `epsilon="auto"`
    is 0.1, or a tenth of that deviation if it is below 1; outliers do not widen it.
    `best_estimator_.epsilon` has the number. Search the tube too with
    `param_grid={"epsilon": [...]}`. `max_time` covers the search and the last fit, but
    for the closing pass of that `SVR`.
    """

    Cs: Any = 7
    gammas: Any = 5
    cv: Any = None
    _: KW_ONLY
    epsilon: float | str = "auto"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """`groups` goes to the splitter."""
        self._search(SVR, X, y, sample_weight, groups)
        return self
