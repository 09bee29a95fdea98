"""LIBLINEAR's low-level Python interface: `from ksparse.compat.liblinear import *`."""

import os
from typing import Any

from .._core.docstrings import documented
from .._core.targets import check_real_target
from ..io.files import FilePath
from ..io.liblinear_format import read_linear_model, solver_names, write_linear_model
from ._aliases import Buffer, Nodes, PrintFunction
from ._flags import print_null, toPyModel
from ._labels import row_error
from ._linear_training import LinearTraining, check_options, linear_predictions
from ._linear_types import features_of, gen_feature_nodearray, model, parameter, problem
from ._rows import fill, referent, row_of_nodes, svm_node as feature_node

__all__ = [
    "feature_node",
    "gen_feature_nodearray",
    "liblinear",
    "model",
    "parameter",
    "print_null",
    "problem",
    "solver_names",
    "toPyModel",
]


def _training(prob: problem, param: parameter, **changes: Any) -> LinearTraining:
    options = param._options() | {"bias": prob.bias} | changes
    y = check_real_target(prob.y[: prob.l], prob.l)
    return LinearTraining(options, prob._X, y, row_error)


def _predict(given: model, nodes: Any, out: Any, probability: bool) -> float:
    X = features_of([row_of_nodes(nodes)])
    labels, values = linear_predictions(given._file, X, probability)
    fill(out, values[0])
    return float(labels[0])


@documented
class liblinear:
    """The C library's calls. Results that C writes through a pointer go to any ctypes array.

    Examples
    --------
    >>> from ksparse.compat.liblinear import *
    >>> prob = problem([1, -1], [{1: 1}, {1: -1}])
    >>> m = liblinear.train(prob, parameter("-q"))
    >>> liblinear.predict(m, gen_feature_nodearray([0.5])[0])
    1.0
    """

    _print_func: Any = None

    @staticmethod
    def set_print_string_function(print_func: PrintFunction) -> None:
        """Send the reports of these calls to a function of bytes, or with None print them."""
        liblinear._print_func = print_func

    @staticmethod
    def check_parameter(prob: problem, param: parameter) -> bytes | None:
        """Return what is wrong with the parameters, or None."""
        try:
            check_options(param._options() | {"bias": prob.bias})
        except ValueError as error:
            return str(error).encode()
        return None

    @staticmethod
    def train(prob: problem, param: parameter) -> model:
        """Train with the problem's bias, and ignore -B, -v and -C."""
        stored, report = _training(prob, param, search=False).fit()
        param._print(report, liblinear._print_func)
        return model._of(stored, param)

    @staticmethod
    def cross_validation(
        prob: problem, param: parameter, nr_fold: int, target: Buffer
    ) -> None:
        """Write each row's prediction, from a fit to the other folds."""
        fill(target, _training(prob, param, search=False).cross_predict(nr_fold))

    @staticmethod
    def find_parameters(
        prob: problem,
        param: parameter,
        nr_fold: int,
        start_C: float,
        start_p: float,
        best_C: Any,
        best_p: Any,
        best_score: Any,
    ) -> None:
        """Search as -C does, and write the result to three `c_double`. A start may be -1."""
        starts = {"start_C": max(0, start_C), "start_p": start_p}
        training = _training(prob, param, search=True, folds=nr_fold, **starts)
        found = training.search(lambda line: param._print(line, liblinear._print_func))
        for out, value in zip((best_C, best_p, best_score), found, strict=True):
            referent(out).value = value

    @staticmethod
    def predict(model_: model, x: Nodes) -> float:
        """Return the prediction for one row of nodes."""
        return _predict(model_, x, None, False)

    @staticmethod
    def predict_values(model_: model, x: Nodes, dec_values: Buffer) -> float:
        """As `predict`, and write the scores."""
        return _predict(model_, x, dec_values, False)

    @staticmethod
    def predict_probability(model_: model, x: Nodes, prob_estimates: Buffer) -> float:
        """As `predict`, and write a logistic regression's probabilities."""
        return _predict(model_, x, prob_estimates, True)

    @staticmethod
    def save_model(model_file_name: FilePath | bytes, model_: model) -> int:
        """Write a model file, and return 0."""
        write_linear_model(os.fsdecode(model_file_name), model_._file)
        return 0

    @staticmethod
    def load_model(model_file_name: FilePath | bytes) -> model | None:
        """Return the model in a file; or None, after printing why not."""
        try:
            return model._of(
                read_linear_model(os.fsdecode(model_file_name)), parameter()
            )
        except (OSError, ValueError) as error:
            print(f"can't open model file {os.fsdecode(model_file_name)}: {error}")
            return None

    get_nr_feature = staticmethod(model.get_nr_feature)
    get_nr_class = staticmethod(model.get_nr_class)
    get_decfun_coef = staticmethod(model.get_decfun_coef)
    get_decfun_bias = staticmethod(model.get_decfun_bias)
    get_decfun_rho = staticmethod(model.get_decfun_rho)
    check_probability_model = staticmethod(model.is_probability_model)
    check_regression_model = staticmethod(model.is_regression_model)
    check_oneclass_model = staticmethod(model.is_oneclass_model)

    @staticmethod
    def get_labels(model_: model, label: Buffer) -> None:
        """Write the classes."""
        fill(label, model_.label)
