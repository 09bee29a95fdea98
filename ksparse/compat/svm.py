"""LIBSVM's low-level Python interface: `from ksparse.compat.svm import *`."""

import os
from ctypes import c_double
from typing import Any

import numpy as np

from .._core.docstrings import documented
from .._core.exceptions import warn
from .._core.sparse_arrays import csr
from ..io.files import FilePath
from ..io.libsvm_format import (
    KERNEL_FIELDS,
    KERNEL_TYPES,
    SVM_TYPES,
    ModelFile,
    read_model,
    write_model,
)
from ..models.svm.regressors import SVMRegressor
from ._aliases import Buffer, Nodes, PrintFunction
from ._flags import PRINT_STRING_FUN, print_null, toPyModel
from ._labels import row_error
from ._rows import fill, gen_svm_nodearray, row_of_nodes, svm_node
from ._svm_types import kernel_names, svm_forms, svm_model, svm_parameter, svm_problem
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
    "gen_svm_nodearray",
    "kernel_names",
    "libsvm",
    "print_null",
    "svm_forms",
    "svm_model",
    "svm_node",
    "svm_parameter",
    "svm_problem",
    "toPyModel",
]


def _training(prob: svm_problem, param: svm_parameter) -> Training:
    return Training(param._options(), prob._X, prob._y, prob.n, row_error)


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
    empty = np.empty if param.kernel_type == PRECOMPUTED else csr
    return ModelFile(header, np.empty((0, 0)), empty((0, 1)))


def _train(
    training: Training, param: svm_parameter, print_func: Any = None
) -> svm_model:
    param.gamma = param.gamma or training.model.gamma
    if training.classifies and np.ptp(training.y) == 0:
        warn("the training data has only one class")
        return svm_model._of(_constant_model(param, int(training.y[0])), param)
    stored, report = training.fit()
    param._print(report, print_func)
    return svm_model._of(stored, param)


def _predict(model: svm_model, nodes: Any, out: Any, probability: bool) -> float:
    labels, values = model._predict([row_of_nodes(nodes)], probability)
    fill(out, values[0])
    return float(labels[0])


@documented
class libsvm:
    """The C library's calls. Results that C writes through a pointer go to any ctypes array.

    Examples
    --------
    >>> from ksparse.compat.svm import *
    >>> prob = svm_problem([1, -1], [{1: 1}, {1: -1}])
    >>> m = libsvm.svm_train(prob, svm_parameter("-q"))
    >>> libsvm.svm_predict(m, gen_svm_nodearray([0.5])[0])
    1.0
    """

    _print_func: Any = None

    @staticmethod
    def svm_set_print_string_function(print_func: PrintFunction) -> None:
        """Send the reports of these calls to a function of bytes, or with None print them."""
        libsvm._print_func = print_func

    @staticmethod
    def svm_check_parameter(prob: svm_problem, param: svm_parameter) -> bytes | None:
        """Return what is wrong with the parameters, or None."""
        try:
            _training(prob, param).check()
        except ValueError as error:
            return str(error).encode()
        return None

    @staticmethod
    def svm_train(prob: svm_problem, param: svm_parameter) -> svm_model:
        """Train, and ignore -v."""
        return _train(_training(prob, param), param, libsvm._print_func)

    @staticmethod
    def svm_cross_validation(
        prob: svm_problem, param: svm_parameter, nr_fold: int, target: Buffer
    ) -> None:
        """Write each row's prediction, from a fit to the other folds."""
        fill(target, _training(prob, param).cross_predict(nr_fold))

    @staticmethod
    def svm_predict(model: svm_model, nodes: Nodes) -> float:
        """Return the prediction for one row of nodes."""
        return _predict(model, nodes, None, False)

    @staticmethod
    def svm_predict_values(model: svm_model, nodes: Nodes, dec_values: Buffer) -> float:
        """As `svm_predict`, and write the decision values."""
        return _predict(model, nodes, dec_values, False)

    @staticmethod
    def svm_predict_probability(
        model: svm_model, nodes: Nodes, prob_estimates: Buffer
    ) -> float:
        """As `svm_predict`, and write the class probabilities, if the model has them."""
        if (
            isinstance(model._estimator, SVMRegressor)
            or not model.is_probability_model()
        ):
            return libsvm.svm_predict(model, nodes)
        return _predict(model, nodes, prob_estimates, True)

    @staticmethod
    def svm_save_model(model_file_name: FilePath | bytes, model: svm_model) -> int:
        """Write a model file, and return 0."""
        stored = ModelFile(model._header, model._coefficients, model._vectors)
        write_model(os.fsdecode(model_file_name), stored, base=0)
        return 0

    @staticmethod
    def svm_load_model(model_file_name: FilePath | bytes) -> svm_model | None:
        """Return the model in a file; or None, after printing why not."""
        try:
            stored = read_model(os.fsdecode(model_file_name), None, base=0)
            return svm_model._of(stored, svm_parameter())
        except (OSError, ValueError) as error:
            print(f"can't open model file {os.fsdecode(model_file_name)}: {error}")
            return None

    svm_get_svm_type = staticmethod(svm_model.get_svm_type)
    svm_get_nr_class = staticmethod(svm_model.get_nr_class)
    svm_get_nr_sv = staticmethod(svm_model.get_nr_sv)
    svm_get_svr_probability = staticmethod(svm_model.get_svr_probability)
    svm_check_probability_model = staticmethod(svm_model.is_probability_model)

    @staticmethod
    def svm_get_labels(model: svm_model, label: Buffer) -> None:
        """Write the classes."""
        fill(label, model.label)

    @staticmethod
    def svm_get_sv_indices(model: svm_model, sv_indices: Buffer) -> None:
        """Write the training row of each support vector, from 1."""
        fill(sv_indices, model.sv_indices)
