"""LIBSVM's Python interface: `from ksparse.compat.svmutil import *`."""

import os
from ctypes import c_double
from functools import lru_cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix
from .._core.arguments import check_real
from .._core.estimator import Regressor
from .._core.exceptions import InputTypeError, warn
from .._core.targets import check_real_target
from .._core.validation import check_matrix
from ..io.files import FilePath, decode_text
from ..io.libsvm_format import (
    KERNEL_FIELDS,
    KERNEL_TYPES,
    SVM_TYPES,
    ModelFile,
    read_model,
    write_model,
)
from ..io.lines import parse_lines
from ..io.svmlight import read_data, single_labels
from . import _prediction
from ._rows import dicts_of, gen_svm_nodearray, svm_node
from ._svm_types import (
    PRINT_STRING_FUN,
    kernel_names,
    libsvm,
    parse_flags,
    print_null,
    svm_forms,
    svm_model,
    svm_parameter,
    svm_problem,
    toPyModel,
)
from ._training import Training

C_SVC, NU_SVC, ONE_CLASS, EPSILON_SVR, NU_SVR = svm_forms
LINEAR, POLY, RBF, SIGMOID, PRECOMPUTED = kernel_names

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


def svm_read_problem(data_source: Any, return_scipy: bool = False) -> tuple[Any, Any]:
    """The labels and a dict for each row; or an array and a CSR matrix.

    The matrix's first column is index 1, unless the file has an index 0.
    """
    if hasattr(data_source, "read"):
        text, name = data_source.read(), str(getattr(data_source, "name", "the data"))
        text = decode_text(text.encode() if isinstance(text, str) else text)
        lines = parse_lines(name, text, base=0)
    else:
        lines = read_data(data_source, base=0)
    X, y = lines.X, single_labels(lines)
    if not return_scipy:
        return y.tolist(), dicts_of(X)
    base = int(X.indices.all())
    X.eliminate_zeros()
    width = int(X.indices.max(initial=base)) + 1 - base
    return y, sp.csr_matrix((X.data, X.indices - base, X.indptr), (len(y), width))


def _row_error(row: int, cause: str) -> ValueError:
    return ValueError(f"row {row}: {cause}")


def _constant_model(param: svm_parameter, label: int) -> ModelFile:
    kernel_type = KERNEL_TYPES[param.kernel_type]
    header: dict[str, list[Any]] = {
        "svm_type": [SVM_TYPES[param.svm_type]],
        "kernel_type": [kernel_type],
        **{key: [getattr(param, key)] for key in KERNEL_FIELDS.get(kernel_type, ())},
        "nr_class": [1],
        "total_sv": [0],
        "rho": [],
        "label": [label],
        "nr_sv": [0],
    }
    empty = np.empty if param.kernel_type == PRECOMPUTED else sp.csr_matrix
    return ModelFile(header, np.empty((0, 0)), empty((0, 1)))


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
    training = Training(param._options(), problem._X, problem._y, problem.n, _row_error)
    param.gamma = training.model.gamma
    if param.cross_validation:
        return training.cross_validate()
    if training.classifies and np.ptp(training.y) == 0:
        warn("the training data has only one class")
        return svm_model._of(_constant_model(param, int(training.y[0])), param)
    stored, report = training.fit()
    param._print(report)
    return svm_model._of(stored, param)


_flags = partial(parse_flags, "predict", _prediction.FLAGS)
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
            *_prediction.summary(m._estimator, truth, labels),
            sep="\n",
        )
    return labels.tolist(), _prediction.evaluations(truth, labels), values.tolist()


def evaluations(ty: Any, pv: Any, useScipy: bool = True) -> tuple[float, float, float]:
    """The accuracy in percent, the mean squared error and the squared correlation."""
    if len(ty) != len(pv):
        raise ValueError(f"ty has {len(ty)} values but pv has {len(pv)}")
    if not len(ty):
        raise ValueError("there are no samples to evaluate")
    truth, predicted = check_real_target(ty, len(ty)), check_real_target(pv, len(pv))
    return _prediction.evaluations(truth, predicted)


def svm_save_model(model_file_name: FilePath, model: svm_model) -> None:
    _check_model("model", model)
    stored = ModelFile(model._header, model._coefficients, model._vectors)
    write_model(os.fsdecode(model_file_name), stored, base=0)


def svm_load_model(model_file_name: FilePath) -> svm_model | None:
    """The model; or None, after printing why not."""
    try:
        stored = read_model(os.fsdecode(model_file_name), None, base=0)
        return svm_model._of(stored, svm_parameter())
    except (OSError, ValueError) as error:
        print(f"can't open model file {model_file_name}: {error}")
        return None


def csr_find_scale_param(
    x: Any, lower: float = -1, upper: float = 1
) -> dict[str, Floats]:
    """The `coef` and `offset` that map each column's range onto the limits."""
    check_real("upper", upper, above=check_real("lower", lower))
    X = sp.csr_matrix(check_matrix(x, "x"))
    low, high = (ends.toarray().ravel() for ends in (X.min(axis=0), X.max(axis=0)))
    varies = high > low
    coef = np.divide(upper - lower, high - low, out=np.zeros(len(low)), where=varies)
    return {"coef": coef, "offset": np.where(varies, lower - low * coef, 0.0)}


def csr_scale(x: Any, scale_param: dict[str, Floats]) -> Matrix:
    """Columns that x lacks count as zero, and those that `scale_param` lacks are an error."""
    X = sp.csr_matrix(check_matrix(x, "x"), copy=True)
    coef = scale_param["coef"]
    if X.shape[1] > len(coef):
        raise ValueError(
            f"x has {X.shape[1]} columns, and scale_param only {len(coef)}"
        )
    X.resize(X.shape[0], len(coef))
    offsets = sp.csr_matrix(scale_param["offset"])[np.zeros(X.shape[0], int)]
    return sp.csr_matrix(X @ sp.diags(coef) + offsets)
