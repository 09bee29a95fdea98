"""Apply a model to a data file, as svm-predict does."""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix
from .._core.command import Command, Flag, Options
from .._core.estimator import Regressor
from .._core.progress import Progress
from .._core.threads import slices
from ..compat._prediction import (
    has_probabilities,
    model_input,
    notes,
    probabilities,
    votes,
)
from ..compat._scores import PREDICT_FLAGS, prediction_lines, summary
from ..io.archive import is_archive, load
from ..io.files import check_writable, write_text
from ..io.libsvm import load_libsvm
from ..io.ranges import read_ranges
from ..io.svmlight import read_data, single_labels
from ..models.linear.base import LinearRegressor
from .scaling import warn_if_misfit, warn_if_unscaled

COMMAND = Command(
    "predict",
    "DATA MODEL OUTPUT",
    [*PREDICT_FLAGS, Flag("-r FILE", "ranges", "scale DATA by this range file first")],
    "test.txt my.model predictions.txt",
)

_ROWS_A_STEP = 20_000  # Of the progress bar. Each step prepares the model anew.


def _load(path: str) -> Any:
    if not is_archive(path):
        return load_libsvm(path, zero_based=True)
    model = load(path)
    if (
        not isinstance(model, LinearRegressor)
        or np.ndim(getattr(model, "coef_", 0)) != 1
    ):
        raise ValueError(
            f"{path} holds a {type(model).__name__}, not an SVM file or a linear regression"
        )
    return model


def _on_the_models_columns(model: LinearRegressor, X: Matrix) -> Matrix:
    """Other columns have no coefficient, and missing ones are zero."""
    first = model._first_index
    X = sp.csr_matrix(X[:, first : first + len(model.coef_)])
    X.resize(X.shape[0], len(model.coef_))
    return X


def _heading(model: Any) -> str:
    """Names the columns of probabilities."""
    if not hasattr(model, "classes_"):
        return "label normal outlier"
    return " ".join(["labels", *map(str, model.classes_[model._order])])


def _predict(model: Any, X: Matrix, by_probability: bool) -> tuple[Floats, list[str]]:
    """The predictions, and their lines of output."""
    if not by_probability:
        labels = votes(model, X).astype(float)
        return labels, prediction_lines(labels, None)
    labels, table = probabilities(model, X)
    return labels, prediction_lines(labels, table)


def run(options: Options) -> None:
    check_writable(options["output"])
    model = _load(options["model"])
    if options["probability"] and not has_probabilities(model):
        raise ValueError(
            f"{options['model']} has no probability model: train with -b 1"
        )
    lines = read_data(options["data"], base=0)
    X, y = lines.X, single_labels(lines)
    if not options["ranges"]:
        warn_if_unscaled(model, X, options["model"])
    else:
        ranges = read_ranges(options["ranges"])
        warn_if_misfit(model, X, ranges, options["ranges"])
        X, y = ranges.scale(X), ranges.scale_labels(y)
    if isinstance(model, LinearRegressor):
        X = _on_the_models_columns(model, X)
    else:
        X = model_input(model, X)

    by_probability = options["probability"] and not isinstance(model, Regressor)
    predicted, output = np.empty(len(y)), [_heading(model)] if by_probability else []
    verbose = sys.stderr.isatty() and not options["quiet"]
    with Progress("rows", len(y), verbose) as progress:
        for part in slices(len(y), _ROWS_A_STEP):
            predicted[part], text = _predict(model, X[part], by_probability)
            output += text
            progress.advance(len(text))

    with write_text(options["output"]) as file:
        file.write("\n".join([*output, ""]).encode())
    if not options["quiet"]:
        remarks = notes(model, options["probability"])
        print(*remarks, *summary(isinstance(model, Regressor), y, predicted), sep="\n")
