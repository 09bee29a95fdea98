"""Labels, class weights and folds, as LIBSVM and LIBLINEAR both take them."""

from collections.abc import Callable

import numpy as np

from .._core.aliases import Array, Floats, Indices
from .._core.exceptions import warn

RowError = Callable[[int, str], ValueError]
"""Makes the error for a row and a cause, in the terms of where the rows came from."""


def row_error(row: int, cause: str) -> ValueError:
    """For rows that came from Python."""
    return ValueError(f"row {row}: {cause}")


def libsvm_order(classes: Array, y: Array) -> Indices:
    """By first appearance, except that +1 always comes before -1."""
    if classes.tolist() == [-1, 1]:
        return np.array([1, 0])
    return np.argsort([np.argmax(y == label) for label in classes])


def class_labels(y: Floats, error: RowError, regression_flag: str = "-s 3") -> Indices:
    bad = np.flatnonzero((y != np.floor(y)) | (np.abs(y) >= 2**31))
    if bad.size:
        cause = f"the class {y[bad[0]]} is not a 32-bit integer"
        raise error(int(bad[0]), f"{cause}. For regression use {regression_flag}")
    return y.astype(np.intp)


def class_factors(weights: list[tuple[int, float]], y: Array) -> dict[int, float]:
    """The product of each class's `-w` flags."""
    factors = dict.fromkeys(np.unique(y).tolist(), 1.0)
    for label, factor in weights:
        if label in factors:
            factors[label] *= factor
        else:
            warn(f"class label {label} specified in weight is not found")
    return factors


def check_folds(n_folds: int, y: Array) -> int:
    if n_folds < 2:
        raise ValueError(f"-v needs at least 2 folds, got {n_folds}")
    if n_folds > len(y):
        warn(f"{n_folds} folds for {len(y)} samples: leaving one out instead")
    return n_folds
