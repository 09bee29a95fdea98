"""LIBSVM's Python interface: `from ksparse.compat.svmutil import *`."""

from ctypes import c_double
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np

from .._core.docstrings import documented
from .._core.estimator import Regressor
from .._core.exceptions import InputTypeError
from .._core.targets import check_real_target
from ..io.files import FilePath
from . import _prediction, _scores
from ._aliases import Labels, Rows, Words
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


@documented
def svm_train(
    arg1: Labels | svm_problem,
    arg2: Rows | Words | svm_parameter = None,
    arg3: Words | svm_parameter = None,
) -> Any:
    """Train an SVM: ``svm_train(y, x, flags)``, or ``svm_train(problem, flags)``.

    Parameters
    ----------
    arg1 : list, array or svm_problem
        The labels, or the whole problem.
    arg2 : rows, str or svm_parameter
        After labels, the rows, as for `svm_problem`. After a problem, the flags.
    arg3 : str, svm_parameter or None
        After rows, the flags, as for ``ksparse train``.

    Returns
    -------
    svm_model or float
        With ``-v``, the accuracy in percent or the mean squared error.

    References
    ----------
    Chang and Lin (2011), LIBSVM: a library for support vector machines, ACM Trans.
    Intell. Syst. Technol. 2(3).

    Examples
    --------
    >>> from ksparse.compat.svmutil import svm_train
    >>> svm_train([1, -1], [{1: 1}, {1: -1}], "-c 4 -q").get_nr_sv()
    2
    """
    given: Any = arg2 if isinstance(arg1, svm_problem) else arg3
    param = given if isinstance(given, svm_parameter) else svm_parameter(given)
    if not isinstance(arg1, svm_problem):
        arg1 = svm_problem(arg1, cast(Rows, arg2), param.kernel_type == PRECOMPUTED)
    training = _training(arg1, param)
    if not param.cross_validation:
        return _train(training, param)
    param.gamma = param.gamma or training.model.gamma
    return training.cross_validate()


_flags = partial(parse_flags, "predict", _scores.PREDICT_FLAGS)
_flags_of_text = lru_cache(8)(_flags)  # A server passes the same ones with each row.


@documented
def svm_predict(
    y: Labels, x: Rows, m: svm_model, options: Words = ""
) -> tuple[list[float], tuple[float, float, float], list[Any]]:
    """Apply a model.

    Parameters
    ----------
    y : list or array
        The true labels, or [].
    x : list of dicts or of lists, array or sparse matrix
        The rows, as for `svm_problem`.
    m : svm_model
        A trained model.
    options : str
        ``-b 1`` gives probabilities, if it was trained with that flag, and ``-q`` prints nothing.

    Returns
    -------
    labels : list of float
    evaluations : tuple
        The accuracy in percent, the mean squared error and the squared correlation.
    values : list of lists
        Each row's decision values, one for each pair of classes; or its probabilities. The
        classes are in the order of ``m.get_labels()``.

    Examples
    --------
    >>> from ksparse.compat.svmutil import svm_predict, svm_train
    >>> m = svm_train([1, -1], [{1: 1}, {1: -1}], "-q")
    >>> svm_predict([], [[0.5], [-2]], m, "-q")[0]
    [1.0, -1.0]
    """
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


@documented
def svm_save_model(model_file_name: FilePath, model: svm_model) -> None:
    """Write a model file that LIBSVM reads.

    Parameters
    ----------
    model : svm_model
        A trained model.

    Examples
    --------
    >>> from ksparse.compat.svmutil import svm_save_model, svm_train
    >>> m = svm_train([1, -1], [{1: 1}, {1: -1}], "-q")
    >>> svm_save_model("signs.model", m)
    """
    _check_model("model", model)
    libsvm.svm_save_model(model_file_name, model)


@documented
def svm_load_model(model_file_name: FilePath) -> svm_model | None:
    """Read a model file of LIBSVM's or of ours.

    Returns
    -------
    svm_model or None
        None, after printing the cause, if the file cannot be read.

    Examples
    --------
    >>> from ksparse.compat.svmutil import svm_load_model, svm_save_model, svm_train
    >>> m = svm_train([1, -1], [{1: 1}, {1: -1}], "-q")
    >>> svm_save_model("signs.model", m)
    >>> svm_load_model("signs.model").get_labels()
    [1, -1]
    """
    return libsvm.svm_load_model(model_file_name)
