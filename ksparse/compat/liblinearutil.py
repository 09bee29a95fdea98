"""LIBLINEAR's Python interface: `from ksparse.compat.liblinearutil import *`."""

from typing import Any, cast

import numpy as np

from .._core.docstrings import documented
from .._core.exceptions import InputTypeError
from .._core.targets import check_real_target
from ..io.files import FilePath
from . import _scores
from ._aliases import Labels, Rows, Words
from ._flags import parse_flags
from ._linear_training import linear_predictions
from ._linear_types import features_of
from .commonutil import csr_find_scale_param, csr_scale, evaluations, svm_read_problem
from .liblinear import (
    _training,
    feature_node,
    gen_feature_nodearray,
    liblinear,
    model,
    parameter,
    print_null,
    problem,
    solver_names,
    toPyModel,
)

__all__ = [
    "csr_find_scale_param",
    "csr_scale",
    "evaluations",
    "feature_node",
    "gen_feature_nodearray",
    "liblinear",
    "load_model",
    "model",
    "parameter",
    "predict",
    "print_null",
    "problem",
    "save_model",
    "solver_names",
    "svm_read_problem",
    "toPyModel",
    "train",
]


def _check_model(given: Any) -> model:
    if not isinstance(given, model):
        raise InputTypeError(f"m must be a model, got {type(given).__name__}")
    return given


@documented
def train(
    arg1: Labels | problem,
    arg2: Rows | Words | parameter = None,
    arg3: Words | parameter = None,
) -> Any:
    """Train a linear model: ``train(y, x, flags)``, or ``train(problem, flags)``.

    Parameters
    ----------
    arg1 : list, array or problem
        The labels, or the whole problem.
    arg2 : rows, str or parameter
        After labels, the rows, as for `problem`. After a problem, the flags.
    arg3 : str, parameter or None
        After rows, the flags, as for ``ksparse linear-train``.

    Returns
    -------
    model, float or tuple
        With ``-v``, the accuracy in percent or the mean squared error. With ``-C``, the best
        C, the best p or -1, and their accuracy from 0 to 1 or mean squared error.

    References
    ----------
    Fan, Chang, Hsieh, Wang and Lin (2008), LIBLINEAR: a library for large linear
    classification, J. Mach. Learn. Res. 9.

    Examples
    --------
    >>> from ksparse.compat.liblinearutil import train
    >>> train([1, -1], [{1: 1}, {1: -1}], "-s 0 -c 4 -q").get_labels()
    [1, -1]
    """
    given: Any = arg2 if isinstance(arg1, problem) else arg3
    param = given if isinstance(given, parameter) else parameter(given)
    prob = arg1 if isinstance(arg1, problem) else problem(arg1, cast(Rows, arg2))
    prob.set_bias(param.bias)
    training = _training(prob, param)
    if param.flag_find_parameters:
        return training.report_search(param._print)
    if param.flag_cross_validation:
        return training.cross_validate()
    stored, report = training.fit()
    param._print(report)
    return model._of(stored, param)


@documented
def predict(
    y: Labels, x: Rows, m: model, options: Words = ""
) -> tuple[list[float], tuple[float, float, float], list[Any]]:
    """Apply a model.

    Parameters
    ----------
    y : list or array
        The true labels, or [].
    x : list of dicts or of lists, array or sparse matrix
        The rows, as for `problem`.
    m : model
        A trained model.
    options : str
        ``-b 1`` gives a logistic regression's probabilities, and ``-q`` prints nothing.

    Returns
    -------
    labels : list of float
    evaluations : tuple
        The accuracy in percent, the mean squared error and the squared correlation.
    values : list of lists
        Each row's scores or probabilities, in the order of ``m.get_labels()``.

    Examples
    --------
    >>> from ksparse.compat.liblinearutil import predict, train
    >>> m = train([1, -1], [{1: 1}, {1: -1}], "-q")
    >>> predict([], [[0.5], [-2]], m, "-q")[0]
    [1.0, -1.0]
    """
    flags = parse_flags("linear-predict", _scores.PREDICT_FLAGS, options)
    stored = _check_model(m)._file
    labels, values = linear_predictions(stored, features_of(x), flags["probability"])
    truth = check_real_target(y, len(labels)) if len(y) else np.zeros(len(labels))
    if not flags["quiet"]:
        print(*_scores.summary(m.is_regression_model(), truth, labels), sep="\n")
    if m.nr_class == 2 and not flags["probability"]:
        values = values[:, :1]
    return labels.tolist(), _scores.evaluations(truth, labels), values.tolist()


@documented
def save_model(model_file_name: FilePath, m: model) -> None:
    """Write a model file that LIBLINEAR reads.

    Parameters
    ----------
    m : model
        A trained model.

    Examples
    --------
    >>> from ksparse.compat.liblinearutil import save_model, train
    >>> m = train([1, -1], [{1: 1}, {1: -1}], "-q")
    >>> save_model("signs.model", m)
    """
    liblinear.save_model(model_file_name, _check_model(m))


@documented
def load_model(model_file_name: FilePath) -> model | None:
    """Read a model file of LIBLINEAR's or of ours.

    Returns
    -------
    model or None
        None, after printing the cause, if the file cannot be read.

    Examples
    --------
    >>> from ksparse.compat.liblinearutil import load_model, save_model, train
    >>> m = train([1, -1], [{1: 1}, {1: -1}], "-q")
    >>> save_model("signs.model", m)
    >>> load_model("signs.model").get_labels()
    [1, -1]
    """
    return liblinear.load_model(model_file_name)
