"""svm-predict's outputs and its report, for the command and for `svmutil`."""

from copy import copy
from typing import Any

import numpy as np

from .._core.aliases import Floats, Indices, Matrix
from .._core.columns import take_columns
from .._core.machine import require_memory
from .._core.threads import slices
from ..models.svm.classifier_base import SVMClassifier
from ..models.svm.libsvm_extras import normal_probability
from ..models.svm.one_class import OneClassSVM
from ..models.svm.regressors import SVMRegressor
from ..models.svm.voting import reorder_pairs, vote

_VALUES_AT_ONCE = 1 << 16  # Many classes have too many values to copy them all.
NOISE_MODEL = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)


def kernel_values(X: Matrix, serials: Indices) -> Floats:
    """The columns of a precomputed kernel that belong to those serial numbers."""
    n_bytes = 16 * X.shape[0] * len(serials)
    require_memory(n_bytes, "the kernel matrix", "is -t 4 right?")
    return take_columns(X, serials).toarray()


def model_input(model: Any, X: Matrix) -> Matrix:
    """CSR rows whose column j holds index j, as this SVM reads them."""
    if model.kernel != "precomputed":
        return X
    last = model.support_.max(initial=0) + 1
    if X.shape[1] <= last:
        raise ValueError(
            f"the model needs kernel values up to index {last}, and the data ends at "
            f"{X.shape[1] - 1}"
        )
    return kernel_values(X, np.arange(1, last + 1))


def has_probabilities(model: Any) -> bool:
    if isinstance(model, OneClassSVM):
        return model._density_marks is not None
    if isinstance(model, SVMRegressor):
        return model._noise_scale is not None
    return isinstance(model, SVMClassifier) and bool(model.probability)


def probabilities(model: Any, X: Matrix) -> tuple[Floats, Floats]:
    """The likeliest labels, and a column for each class in the model file's order."""
    if isinstance(model, OneClassSVM) and model._density_marks is not None:
        scores = model.decision_function(X)
        normal = normal_probability(model._density_marks, scores)
        return np.where(scores > 0, 1.0, -1.0), np.c_[normal, 1 - normal]
    table = model.predict_proba(X)[:, model._order]
    return model.classes_[model._order][table.argmax(axis=1)], table


def votes(model: Any, X: Matrix) -> Floats:
    """The predictions, with any probability model set aside."""
    if isinstance(model, SVMClassifier) and model.probability:
        model = copy(model).set_params(probability=False)
    return model.predict(X)


def decision_values(model: Any, X: Matrix) -> tuple[Floats, Floats]:
    """The votes, and a column for each machine, ordered and signed as in the model file."""
    values = model._evaluate(X)
    if isinstance(model, SVMRegressor):
        return values[:, 0], values
    if isinstance(model, OneClassSVM):
        return np.where(values[:, 0] > 0, 1.0, -1.0), values
    pair, sign = reorder_pairs(model._order)
    labels = model.classes_[vote(model._order, values)]
    if model._is_binary:
        return labels, -sign[0] * values
    for part in slices(len(values), 1 + _VALUES_AT_ONCE // len(pair)):
        np.multiply(values[part].take(pair, axis=1), sign, out=values[part])
    return labels, values


def notes(model: Any, wants_probabilities: bool) -> list[str]:
    if has_probabilities(model) and not wants_probabilities:
        return ["Model supports probability estimates, but disabled in prediction."]
    if wants_probabilities and isinstance(model, SVMRegressor):
        return [f"{NOISE_MODEL}{model._noise_scale:g}"]
    return []
