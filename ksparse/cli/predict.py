"""Apply a model to a data file, as svm-predict does."""

from typing import Any

import numpy as np

from .._core.aliases import Floats, Matrix
from ..io.files import check_writable, write_text
from ..io.libsvm import load_libsvm
from ..io.ranges import read_ranges
from ..io.svmlight import read_data, single_labels
from ..models.svm.libsvm_extras import normal_probability
from ..models.svm.one_class import OneClassSVM
from ..models.svm.regressors import SVMRegressor
from .command import Command, Flag, Options, switch
from .svm_data import kernel_values, regression_scores

COMMAND = Command(
    "predict",
    "DATA MODEL OUTPUT",
    [
        Flag(
            "-b 0|1",
            "probability",
            "write probabilities, and the likeliest class (0)",
            switch,
            False,
        ),
        Flag("-r FILE", "ranges", "scale DATA by this range file first"),
        Flag("-q", "quiet", "print nothing"),
    ],
    "test.txt my.model predictions.txt",
)


def _has_probabilities(model: Any) -> bool:
    if isinstance(model, SVMRegressor):
        return model._noise_scale is not None
    if isinstance(model, OneClassSVM):
        return model._density_marks is not None
    return model.probability


def _probabilities(model: Any, X: Matrix) -> tuple[str, Floats, Floats]:
    """The output's first line, the predictions, and their probabilities."""
    if isinstance(model, OneClassSVM) and model._density_marks is not None:
        scores = model.decision_function(X)
        normal = normal_probability(model._density_marks, scores)
        return (
            "label normal outlier",
            np.where(scores > 0, 1.0, -1.0),
            np.c_[normal, 1 - normal],
        )
    labels, table = (
        model.classes_[model._order],
        model.predict_proba(X)[:, model._order],
    )
    return " ".join(["labels", *map(str, labels)]), labels[table.argmax(axis=1)], table


def summary(model: Any, y: Floats, predicted: Floats) -> list[str]:
    if isinstance(model, SVMRegressor):
        error, correlation = regression_scores(y, predicted)
        return [
            f"Mean squared error = {error:g} (regression)",
            f"Squared correlation coefficient = {correlation:g} (regression)",
        ]
    right = np.count_nonzero(predicted == y)
    return [f"Accuracy = {100 * right / len(y):g}% ({right}/{len(y)}) (classification)"]


def run(options: Options) -> None:
    check_writable(options["output"])
    model, notes = load_libsvm(options["model"], zero_based=True), []
    if options["probability"] and not _has_probabilities(model):
        raise ValueError(
            f"{options['model']} has no probability model: train with -b 1"
        )
    lines = read_data(options["data"], base=0)
    X, y = lines.X, single_labels(lines)
    if options["ranges"]:
        ranges = read_ranges(options["ranges"])
        X, y = ranges.scale(X), ranges.scale_labels(y)
    if model.kernel == "precomputed":
        X, needed = kernel_values(lines), model.support_.max(initial=0) + 1
        if X.shape[1] < needed:
            raise ValueError(
                f"{options['data']}: the model needs kernel values up to index {needed}"
            )

    if options["probability"] and not isinstance(model, SVMRegressor):
        title, predicted, table = _probabilities(model, X)
        rows = zip(predicted.tolist(), table.tolist(), strict=True)
        output = [title] + [
            " ".join([f"{label:.17g}", *(f"{p:g}" for p in row)]) for label, row in rows
        ]
    else:
        if options["probability"]:
            notes += [
                "Prob. model for test data: target value = predicted value + z,",
                f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={model._noise_scale:g}",
            ]
        elif _has_probabilities(model):
            notes += [
                "Model supports probability estimates, but disabled in prediction."
            ]
            model.probability = False
        predicted = model.predict(X)
        output = [f"{value:.17g}" for value in predicted.tolist()]

    with write_text(options["output"]) as file:
        file.write("\n".join([*output, ""]).encode())
    if not options["quiet"]:
        print("\n".join(notes + summary(model, y, predicted)))
