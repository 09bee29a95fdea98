"""Apply a model to a data file, as svm-predict does."""

import sys
import zipfile
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Matrix
from .._core.command import Command, Flag, Options
from .._core.estimator import Regressor
from .._core.progress import Progress
from .._core.threads import slices
from ..compat._prediction import (
    FLAGS,
    has_probabilities,
    notes,
    probabilities,
    summary,
    votes,
)
from ..io.archive import load
from ..io.files import check_writable, write_text
from ..io.libsvm import load_libsvm
from ..io.ranges import read_ranges
from ..io.svmlight import read_data, single_labels
from ..models.linear.base import LinearRegressor
from .svm_data import kernel_values

COMMAND = Command(
    "predict",
    "DATA MODEL OUTPUT",
    [*FLAGS, Flag("-r FILE", "ranges", "scale DATA by this range file first")],
    "test.txt my.model predictions.txt",
)

_ROWS_A_STEP = 20_000


def _load(path: str) -> Any:
    if not zipfile.is_zipfile(path):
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
    first = getattr(model, "_first_index", 1)
    X = sp.csr_matrix(X[:, first : first + len(model.coef_)])
    X.resize(X.shape[0], len(model.coef_))
    return X


def run(options: Options) -> None:
    check_writable(options["output"])
    model = _load(options["model"])
    if options["probability"] and not has_probabilities(model):
        raise ValueError(
            f"{options['model']} has no probability model: train with -b 1"
        )
    lines = read_data(options["data"], base=0)
    X, y = lines.X, single_labels(lines)
    if options["ranges"]:
        ranges = read_ranges(options["ranges"])
        X, y = ranges.scale(X), ranges.scale_labels(y)
    if isinstance(model, LinearRegressor):
        X = _on_the_models_columns(model, X)
    elif model.kernel == "precomputed":
        X, needed = kernel_values(lines), model.support_.max(initial=0) + 1
        if X.shape[1] < needed:
            raise ValueError(
                f"{options['data']}: the model needs kernel values up to index {needed}"
            )

    by_probability = options["probability"] and not isinstance(model, Regressor)
    predicted = np.empty(len(y))
    output = []
    if by_probability:
        labels = model.classes_[model._order] if hasattr(model, "classes_") else None
        output.append(
            "label normal outlier"
            if labels is None
            else " ".join(["labels", *map(str, labels)])
        )
    with Progress(
        "rows", len(y), sys.stderr.isatty() and not options["quiet"]
    ) as progress:
        for part in slices(len(y), _ROWS_A_STEP):
            if by_probability:
                predicted[part], table = probabilities(model, X[part])
                tails = ["".join(f" {p:g}" for p in row) for row in table.tolist()]
            else:
                predicted[part] = votes(model, X[part])
                tails = [""] * (part.stop - part.start)
            output += [
                f"{value:.17g}{tail}"
                for value, tail in zip(predicted[part].tolist(), tails, strict=True)
            ]
            progress.advance(len(tails))

    with write_text(options["output"]) as file:
        file.write("\n".join([*output, ""]).encode())
    if not options["quiet"]:
        print(
            "\n".join(
                notes(model, options["probability"]) + summary(model, y, predicted)
            )
        )
