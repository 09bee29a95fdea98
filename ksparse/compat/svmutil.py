"""LIBSVM's Python interface: `from ksparse.compat.svmutil import *`."""

from ctypes import c_double
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .._core.estimator import Regressor
from .._core.exceptions import InputTypeError
from .._core.targets import check_real_target
from ..io.files import FilePath
from . import _prediction, _scores
from ._flags import parse_flags
from .commonutil import csr_find_scale_param, csr_scale, evaluations, svm_read_problem
from .svm import (
    C_SVC,
    EPSILON_SVR,
    LINEAR,
    NU_SVC,
    NU_SVR,
    ONE_CLASS,
    POLY,
    PRECOMPUTED,
    PRINT_STRING_FUN,
    RBF,
    SIGMOID,
    _train,
    _training,
    gen_svm_nodearray,
    kernel_names,
    libsvm,
    print_null,
    svm_forms,
    svm_model,
    svm_node,
    svm_parameter,
    svm_problem,
    toPyModel,
)

__all__ = [
    "C_SVC",
    "EPSILON_SVR",
    "LINEAR",
    "NU_SVC",
    "NU_SVR",
    "ONE_CLASS",
    "POLY",
    "PRECOMPUTED",
    "PRINT_STRING_FUN",
    "RBF",
    "SIGMOID",
    "c_double",
    "csr_find_scale_param",
    "csr_scale",
    "evaluations",
    "gen_svm_nodearray",
    "kernel_names",
    "libsvm",
    "print_null",
    "svm_forms",
    "svm_load_model",
    "svm_model",
    "svm_node",
    "svm_parameter",
    "svm_predict",
    "svm_problem",
    "svm_read_problem",
    "svm_save_model",
    "svm_train",
    "toPyModel",
]


def _check_model(name: str, model: Any) -> None:
    if not isinstance(model, svm_model):
        raise InputTypeError(f"{name} must be an svm_model, got {type(model).__name__}")


def svm_train(arg1: Any, arg2: Any = None, arg3: Any = None) -> Any:
    """`svm_train(y, x, flags)`, or `svm_train(problem, flags or parameter)`.

    Returns a model; or, with `-v`, the accuracy in percent or the mean squared error.
    """
    given = arg2 if isinstance(arg1, svm_problem) else arg3
    param = given if isinstance(given, svm_parameter) else svm_parameter(given)
    problem = arg1
    if not isinstance(problem, svm_problem):
        problem = svm_problem(arg1, arg2, param.kernel_type == PRECOMPUTED)
    training = _training(problem, param)
    if not param.cross_validation:
        return _train(training, param)
    param.gamma = param.gamma or training.model.gamma
    return training.cross_validate()


_flags = partial(parse_flags, "predict", _scores.PREDICT_FLAGS)
_flags_of_text = lru_cache(8)(_flags)  # A server passes the same ones with each row.


def svm_predict(
    y: Any, x: Any, m: svm_model, options: Any = ""
) -> tuple[list[float], tuple[float, float, float], list[Any]]:
    """The labels, their `evaluations` against y, and decision values or probabilities."""
    _check_model("m", m)
    flags = _flags_of_text(options) if type(options) is str else _flags(options)
    if flags["probability"] and not m.is_probability_model():
        raise ValueError(
            "Model does not support probability estimates: train with -b 1"
        )
    labels, values = m._predict(x, flags["probability"])
    if flags["probability"] and isinstance(m._estimator, Regressor):
        values = values[:, :0]
    truth = check_real_target(y, len(labels)) if len(y) else np.zeros(len(labels))
    if not flags["quiet"]:
        print(
            *_prediction.notes(m._estimator, flags["probability"]),
            *_scores.summary(isinstance(m._estimator, Regressor), truth, labels),
            sep="\n",
        )
    return labels.tolist(), _scores.evaluations(truth, labels), values.tolist()


def svm_save_model(model_file_name: FilePath, model: svm_model) -> None:
    _check_model("model", model)
    libsvm.svm_save_model(model_file_name, model)


def svm_load_model(model_file_name: FilePath) -> svm_model | None:
    """The model; or None, after printing why not."""
    return libsvm.svm_load_model(model_file_name)
