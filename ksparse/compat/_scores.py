"""What LIBSVM and LIBLINEAR both take, write and print about predictions."""

import numpy as np

from .._core.aliases import Floats
from .._core.command import Flag, switch

PREDICT_FLAGS = [
    Flag(
        "-b 0|1",
        "probability",
        "write probabilities, and the likeliest class (0)",
        switch,
        False,
    ),
    Flag("-q", "quiet", "print nothing"),
]


def regression_scores(y: Floats, predicted: Floats) -> tuple[float, float]:
    """The mean squared error, and the squared correlation, which may be NaN."""
    n, errors = len(y), y - predicted
    if n == 1:
        return float(errors @ errors), np.nan
    a, b = y - y.sum() / n, predicted - predicted.sum() / n
    spread = float(a @ a) * float(b @ b)
    correlation = float(a @ b) ** 2 / spread if spread else np.nan
    return float(errors @ errors) / n, correlation


def evaluations(y: Floats, predicted: Floats) -> tuple[float, float, float]:
    """The accuracy in percent, and the `regression_scores`."""
    accuracy = 100 * (int(np.count_nonzero(y == predicted)) / len(y))
    return accuracy, *regression_scores(y, predicted)


def summary(regresses: bool, y: Floats, predicted: Floats) -> list[str]:
    if regresses:
        error, correlation = regression_scores(y, predicted)
        return [
            f"Mean squared error = {error:g} (regression)",
            f"Squared correlation coefficient = {correlation:g} (regression)",
        ]
    right = np.count_nonzero(predicted == y)
    return [f"Accuracy = {100 * right / len(y):g}% ({right}/{len(y)}) (classification)"]


def report_folds(y: Floats, predicted: Floats, regresses: bool) -> float:
    """Prints and returns the accuracy in percent, or the mean squared error."""
    if regresses:
        error, correlation = regression_scores(y, predicted)
        print(f"Cross Validation Mean squared error = {error:g}")
        print(f"Cross Validation Squared correlation coefficient = {correlation:g}")
        return error
    accuracy = 100 * float(np.mean(predicted == y))
    print(f"Cross Validation Accuracy = {accuracy:g}%")
    return accuracy


def prediction_lines(labels: Floats, probabilities: Floats | None) -> list[str]:
    if probabilities is None:
        return [f"{label:.17g}" for label in labels.tolist()]
    return [
        " ".join([f"{label:.17g}", *(f"{p:g}" for p in row)])
        for label, row in zip(labels.tolist(), probabilities.tolist(), strict=True)
    ]
