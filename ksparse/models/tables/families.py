"""Each family of models, tuned on a table with no further choices."""

from typing import Any

import numpy as np

from ..kernel_learning.hkl_cv import HKLClassifierCV, HKLRegressorCV
from ..kernel_learning.learned import LearnedKernelClassifier, LearnedKernelRegressor
from ..linear.penalized_cv import PenalizedClassifierCV, PenalizedRegressorCV
from ..svm.tuning import SVCCV, SVRCV
from .features import features_of, learn_features
from .model import TableModel, as_frame
from .problem import TableProblem

FAMILIES = "lasso", "svm", "learned-kernel", "hkl"
_INNER_FOLDS, _N_ALPHAS = 3, 30
_MOST_TUNED_ROWS = (
    2000  # An SVM's grid is searched on so many, since its cost is quadratic.
)
_SVM_COSTS, _N_GAMMAS = np.array([0.3, 1, 3, 10, 30, 100]), 5
_MOST_EXACT_ROWS, _SVM_RANK = 50_000, 2000


def _tuned_svm(problem: TableProblem, features: dict[str, Any], verbose: bool) -> Any:
    few = problem.sample(_MOST_TUNED_ROWS)
    search: Any
    if problem.classifies:
        search = SVCCV(_SVM_COSTS, _N_GAMMAS, few.folds(_INNER_FOLDS))
    else:
        search = SVRCV(
            _SVM_COSTS * (few.y.std() or 1), _N_GAMMAS, few.folds(_INNER_FOLDS)
        )
        search.epsilon = 0.1 * few.y.std()
    model = search.fit(features_of(few.cells, features), few.y).best_estimator_
    model.set_params(
        verbose=verbose, **{"probability": True} if problem.classifies else {}
    )
    return model.set_params(
        rank=_SVM_RANK if len(problem.y) > _MOST_EXACT_ROWS else None
    )


def fit_family(family: str, problem: TableProblem, verbose: bool = False) -> TableModel:
    """Everything that is tuned or scaled is taken from these rows alone."""
    model: Any
    features, is_classifier = None, problem.classifies
    if family in ("lasso", "svm"):
        features = learn_features(problem.cells, problem.levels)
        X = features_of(problem.cells, features)
    else:
        X = as_frame(problem.cells, problem.levels, problem.names)
    if family == "svm":
        assert features is not None
        model = _tuned_svm(problem, features, verbose)
    elif family == "lasso":
        kind = PenalizedClassifierCV if is_classifier else PenalizedRegressorCV
        model = kind(alphas=_N_ALPHAS, eps=1e-3, cv=_INNER_FOLDS, verbose=verbose)
    elif family == "hkl":
        model = (HKLClassifierCV if is_classifier else HKLRegressorCV)(verbose=verbose)
    else:
        model = (LearnedKernelClassifier if is_classifier else LearnedKernelRegressor)(
            verbose=verbose
        )
    model.fit(X, problem.y).set_params(verbose=False)
    return problem.wrap(model, features)
