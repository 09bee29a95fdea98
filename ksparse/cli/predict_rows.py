"""`predict` for a LIBSVM model and LIBSVM's rows, as svm-predict does it."""

import sys
from typing import Any

import numpy as np

from .._core.aliases import Floats, Matrix
from .._core.command import Options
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
from ..compat._scores import prediction_lines, summary
from ..io.files import write_text
from ..io.ranges import read_ranges
from ..io.svmlight import labels_if_any, read_data
from .scaling import warn_if_misfit, warn_if_unscaled

_ROWS_A_STEP = 20_000  # Of the progress bar. Each step prepares the model anew.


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


def rows_for(
    model: Any, options: Options, knows_its_indices: bool = True
) -> tuple[Matrix, Floats | None]:
    """Column j holds index j. Its scale is checked if the model has the same indices."""
    lines = read_data(options["data"], base=0)
    X, y = lines.X, labels_if_any(lines)
    if not options["ranges"]:
        if knows_its_indices:
            warn_if_unscaled(model, X, options["model"])
        return X, y
    ranges = read_ranges(options["ranges"])
    if knows_its_indices:
        warn_if_misfit(model, X, ranges, options["ranges"])
    return ranges.scale(X), None if y is None else ranges.scale_labels(y)


def as_svm_predict(model: Any, options: Options) -> list[str]:
    """Returns the lines to print."""
    if options["probability"] and not has_probabilities(model):
        raise ValueError(
            f"{options['model']} has no probability model: train with -b 1"
        )
    X, y = rows_for(model, options)
    X, regresses = model_input(model, X), isinstance(model, Regressor)
    by_probability, n = options["probability"] and not regresses, X.shape[0]
    predicted, output = np.empty(n), [_heading(model)] if by_probability else []
    with Progress("rows", n, sys.stderr.isatty() and not options["quiet"]) as progress:
        for part in slices(n, _ROWS_A_STEP):
            predicted[part], text = _predict(model, X[part], by_probability)
            output += text
            progress.advance(len(text))
    with write_text(options["output"]) as file:
        file.write("\n".join([*output, ""]).encode())
    remarks = notes(model, options["probability"])
    return remarks if y is None else [*remarks, *summary(regresses, y, predicted)]
