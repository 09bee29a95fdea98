"""LIBSVM's Python interface: `from ksparse.compat.svmutil import *`."""

from __future__ import annotations

import os
from ctypes import c_double
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix
from .._core.arguments import check_real
from .._core.command import Command
from .._core.estimator import Regressor
from .._core.exceptions import InputTypeError, warn
from .._core.targets import check_real_target
from .._core.validation import check_matrix
from ..io.files import FilePath, decode_text
from ..io.libsvm import to_file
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
from . import _prediction, _training
from ._svm_types import (
    dicts_of,
    gen_svm_nodearray,
    kernel_names,
    libsvm,
    print_null,
    rows_of,
    svm_forms,
    svm_model,
    svm_node,
    svm_parameter,
    svm_problem,
    toPyModel,
    words_of,
)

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
        lines = parse_lines(
            name, decode_text(text.encode() if isinstance(text, str) else text), 0
        )
    else:
        lines = read_data(data_source, 0)
    X, y = lines.X, single_labels(lines)
    if not return_scipy:
        return y.tolist(), dicts_of(X)
    base = int(X.indices.all())
    X.eliminate_zeros()
    return y, sp.csr_matrix(
        (X.data, X.indices - base, X.indptr),
        (len(y), int(X.indices.max(initial=base)) + 1 - base),
    )


def _training_kernel(X: Matrix) -> tuple[Floats, Any]:
    serials = X[:, :1].toarray().ravel()
    if ((serials < 1) | (serials >= X.shape[1]) | (serials % 1 != 0)).any():
        raise ValueError(
            f"a kernel's row must start with its serial number, from 1 to {X.shape[1] - 1}"
        )
    return X[:, serials.astype(np.intp)].toarray(), serials.astype(np.intp) - 1


def _one_class_only(param: svm_parameter, label: int, gamma: float) -> ModelFile:
    warn("the training data has only one class")
    kernel_type = KERNEL_TYPES[param.kernel_type]
    settings = vars(param) | {"gamma": gamma}
    header: dict[str, list[Any]] = {
        key: [settings[key]] for key in KERNEL_FIELDS.get(kernel_type, ())
    }
    header |= {
        "svm_type": [SVM_TYPES[param.svm_type]],
        "kernel_type": [kernel_type],
        "nr_class": [1],
    }
    header |= {"total_sv": [0], "rho": [], "label": [label], "nr_sv": [0]}
    return ModelFile(
        header,
        np.empty((0, 0)),
        np.empty((0, 1)) if param.kernel_type == PRECOMPUTED else sp.csr_matrix((0, 1)),
    )


def svm_train(arg1: Any, arg2: Any = None, arg3: Any = None) -> Any:
    """`svm_train(y, x, flags)`, or `svm_train(problem, flags or parameter)`.

    Returns a model; or, with `-v`, the accuracy in percent or the mean squared error.
    """
    given = arg2 if isinstance(arg1, svm_problem) else arg3
    param = given if isinstance(given, svm_parameter) else svm_parameter(given)
    problem = (
        arg1
        if isinstance(arg1, svm_problem)
        else svm_problem(arg1, arg2, param.kernel_type == PRECOMPUTED)
    )
    options, X, columns = param._options(), problem._X, None
    y: Any = problem._y
    if options["type"].endswith("svc"):
        if (odd := y[(y != np.floor(y)) | (np.abs(y) >= 2**31)]).size:
            raise ValueError(
                f"the class {odd[0]} is not a 32-bit integer. For regression use -s 3"
            )
        y = y.astype(np.intp)
    model = _training.estimator(options, y, problem.n)
    param.gamma = model.gamma
    if param.kernel_type == PRECOMPUTED:
        X, columns = _training_kernel(X)
    if param.cross_validation:
        return _training.cross_validate(options, model, X, y)
    if options["type"].endswith("svc") and np.ptp(y) == 0:
        return svm_model._of(_one_class_only(param, int(y[0]), model.gamma), param)
    machines = _training.fit(options, model, X, y)
    if not options["quiet"]:
        print("\n".join(_training.report(options, model, machines, y)))
    stored = to_file(model)
    if columns is not None:
        stored.vectors[:, 0] = columns[stored.rows] + 1
    return svm_model._of(stored, param)


def svm_predict(
    y: Any, x: Any, m: svm_model, options: Any = ""
) -> tuple[list[float], tuple[float, float, float], list[Any]]:
    """The labels, their `evaluations` against y, and decision values or probabilities."""
    if not isinstance(m, svm_model):
        raise InputTypeError(f"m must be an svm_model, got {type(m).__name__}")
    flags = Command("predict", "", _prediction.FLAGS, "").parse(words_of(options))
    if flags["probability"] and not m.is_probability_model():
        raise ValueError(
            "Model does not support probability estimates: train with -b 1"
        )
    labels, values = m._predict(
        rows_of(x, m.param.kernel_type == PRECOMPUTED), flags["probability"]
    )
    if flags["probability"] and isinstance(m._estimator, Regressor):
        values = values[:, :0]
    truth = check_real_target(y, len(labels)) if len(y) else np.zeros(len(labels))
    if not flags["quiet"]:
        print(
            *_prediction.notes(m._estimator, flags["probability"]),
            *_prediction.summary(m._estimator, truth, labels),
            sep="\n",
        )
    return labels.tolist(), evaluations(truth, labels), values.tolist()


def evaluations(ty: Any, pv: Any, useScipy: bool = True) -> tuple[float, float, float]:
    """The accuracy in percent, the mean squared error and the squared correlation."""
    predicted = check_real_target(pv, len(pv))
    truth = check_real_target(ty, len(pv))
    if not len(truth):
        raise ValueError("there are no samples to evaluate")
    return 100 * float(np.mean(truth == predicted)), *_prediction.regression_scores(
        truth, predicted
    )


def svm_save_model(model_file_name: FilePath, model: svm_model) -> None:
    write_model(
        os.fsdecode(model_file_name),
        ModelFile(model._header, model._coefficients, model._vectors),
        0,
    )


def svm_load_model(model_file_name: FilePath) -> svm_model | None:
    """The model; or None, after printing why not."""
    try:
        return svm_model._of(
            read_model(os.fsdecode(model_file_name), None, 0), svm_parameter()
        )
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
    coef = np.divide(
        upper - lower, high - low, out=np.zeros(len(low)), where=high > low
    )
    return {"coef": coef, "offset": (lower - low * coef) * (high > low)}


def csr_scale(x: Any, scale_param: dict[str, Floats]) -> Matrix:
    """Columns that x lacks count as zero, and those that `scale_param` lacks are an error."""
    X = sp.csr_matrix(check_matrix(x, "x"), copy=True)
    coef = scale_param["coef"]
    offset = scale_param["offset"]
    if X.shape[1] > len(coef):
        raise ValueError(
            f"x has {X.shape[1]} columns, and scale_param only {len(coef)}"
        )
    X.resize(X.shape[0], len(coef))
    return sp.csr_matrix(
        X @ sp.diags(coef) + sp.csr_matrix(offset)[np.zeros(X.shape[0], int)]
    )
