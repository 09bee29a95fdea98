"""Notice when data is not scaled as a model's training data was.

A LIBSVM model file cannot say that it needs a range file. But its support vectors are
training rows, so they show what the data should look like.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Matrix
from .._core.columns import take_columns, to_same_width
from .._core.exceptions import warn
from .._core.sparse_arrays import csr
from ..io.ranges import Ranges, read_ranges

_N_ROWS = 200  # Enough for each column's mean and size.
_CLEARLY = 2.0  # A ratio of distances that the scatter of test data does not explain.
_FAR_OUTSIDE = (
    5.0  # Of [-1, 1]. Rows that were scaled as the training rows seldom get there.
)


def range_file_of(model_file: str) -> str:
    """Where `tune` writes it by default."""
    return f"{model_file.removesuffix('.model')}.range"


def _sample(X: Matrix) -> Matrix:
    return X[:: 1 + X.shape[0] // _N_ROWS]


def _support_vectors(model: Any) -> Matrix | None:
    vectors: Matrix = getattr(model, "support_vectors_", None)
    return vectors if sp.issparse(vectors) and vectors.nnz else None


def _on(X: Matrix, columns: Array) -> Matrix:
    """A file may end before the last of these columns."""
    wide_enough = csr((1, columns.max(initial=0) + 1))
    return take_columns(to_same_width(X, wide_enough)[0], columns)


def _moments(X: Matrix, columns: Array) -> Floats:
    """Each column's mean, and its mean size."""
    part = _on(X, columns)
    return np.ravel([part.mean(axis=0), abs(part).mean(axis=0)])


def _distances(vectors: Matrix, X: Matrix, ranges: Ranges) -> tuple[float, float]:
    """From the support vectors to X as it is, and to X once scaled."""
    X, columns = _sample(X), ranges.features
    wanted = _moments(vectors, columns)
    given, scaled = (_moments(Z, columns) - wanted for Z in (X, ranges.scale(X)))
    return float(np.abs(given).sum()), float(np.abs(scaled).sum())


def _scaling_helps(vectors: Matrix, X: Matrix, path: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            given, scaled = _distances(vectors, X, read_ranges(path))
    except (OSError, ValueError):  # The user did not ask for this file.
        return False
    return given > _CLEARLY * scaled


def warn_if_unscaled(model: Any, X: Matrix, model_file: str) -> None:
    """For a prediction without a range file."""
    if (vectors := _support_vectors(model)) is None:
        return
    beside = range_file_of(model_file)
    if Path(beside).is_file() and _scaling_helps(vectors, X, beside):
        warn(f"{model_file} was trained on data scaled by {beside}: pass -r {beside}")
    elif np.abs(vectors.data).max() <= 1:
        used = _on(_sample(X), np.unique(vectors.indices))
        if np.median(abs(used).max(axis=1).toarray()) > _FAR_OUTSIDE:
            warn(
                f"{model_file} was trained on values from -1 to 1, and the data lies far "
                "outside them: pass its range file with -r"
            )


def warn_if_misfit(model: Any, X: Matrix, ranges: Ranges, range_file: str) -> None:
    """For a prediction with a range file."""
    vectors = _support_vectors(model)
    if vectors is not None:
        used = np.unique(vectors.indices)
    elif hasattr(model, "_first_index"):
        used = np.flatnonzero(model.coef_) + model._first_index
    else:
        return
    if (lacking := np.setdiff1d(used, ranges.features)).size:
        warn(
            f"{range_file} lacks {lacking.size} of the model's features, from index "
            f"{lacking[0]} on, and they count as 0: it is cut short, or another model's"
        )
    elif vectors is not None:
        given, scaled = _distances(vectors, X, ranges)
        if scaled > _CLEARLY * given:
            warn(
                f"{range_file} takes the data away from the model's support vectors: the "
                "data is scaled already, or the file is another model's"
            )
