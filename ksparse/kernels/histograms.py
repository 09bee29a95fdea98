"""Kernels on rows of non-negative counts or frequencies."""

from copy import copy
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix
from .._core.arguments import check_choice, check_real
from .._core.columns import drop_unused_columns
from .._core.sparse_arrays import csr
from .._core.stored import public
from .._core.threads import checkpoint
from .._core.validation import check_finite, check_matrix
from .base import Kernel
from .bins import split_bins
from .compiled import Source, _structured
from .packing import starts_of
from .vector import check_same_width


def _masses(X: Matrix) -> Floats:
    with np.errstate(over="ignore"):
        masses = np.asarray(X.sum(axis=1)).ravel()
    if masses.max() > 1e307:
        raise ValueError(f"histogram {masses.argmax()} is too large to add up: scale X")
    return masses


def _mean_distance(X: Matrix, weights: Floats | None) -> float:
    """The mean chi-square distance from a row to the mean row; 1 if they are equal."""
    (X,) = drop_unused_columns(X)
    shares = np.ones(X.shape[0]) if weights is None else weights
    shares = shares / shares.sum()
    mean = shares @ X
    both = X.data + mean[X.indices]
    X = X.copy()
    X.data *= mean[X.indices] / np.where(both > 0, both, 1)
    distance = 2 * mean.sum() - 4 * shares @ _masses(X)
    return float(distance) if distance > 1e-12 * mean.sum() else 1.0


def _narrow(a: Matrix, b: Matrix) -> tuple[Matrix, Matrix]:
    check_same_width(a, b)
    narrow = drop_unused_columns(*((a,) if b is a else (a, b)))
    return narrow[0], narrow[-1]


def _check_counts(X: Matrix, name: str) -> None:
    """Refuse a negative, infinite or NaN entry, and name its row."""
    values = X.data if sp.issparse(X) else X.ravel()
    if values.min(initial=0) >= 0 and values.max(initial=0) < np.inf:
        return
    at = int(np.argmin((values >= 0) & (values < np.inf)))
    row = X.indptr.searchsorted(at, "right") - 1 if sp.issparse(X) else at // X.shape[1]
    check_finite(values[at : at + 1], f"{name}[{row}]")
    raise ValueError(
        f"Negative values in data: {name}[{row}] must be a histogram, but "
        f"holds {values[at]:g}"
    )


class _OnHistograms(Kernel):
    def _check(self, X: Any, name: str) -> Matrix:
        try:
            X = check_matrix(X, name, finite=False)
        except ValueError as error:
            if sp.issparse(X) and "contains" in str(error):  # Again, to name the row.
                _check_counts(X.tocsr(), name)
            raise
        _check_counts(X, name)
        return X

    def _prepare(self, X: Matrix) -> Matrix:
        if sp.issparse(X):
            return X
        occupied = X != 0  # Several times faster than SciPy's conversion.
        bins = np.broadcast_to(np.arange(X.shape[1], dtype=np.int32), X.shape)[occupied]
        starts = starts_of(np.count_nonzero(occupied, axis=1))
        counts = X[occupied].astype(float, copy=False)
        return csr((counts, bins, starts), X.shape)

    def _is_definite(self) -> bool:
        return True


@public("kernels")
class Intersection(_OnHistograms):
    """The intersection kernel on histograms.

    k(a, b) = the sum over j of min(a_j, b_j).

    References
    ----------
    Swain and Ballard (1991), Color indexing, Int. J. Comput. Vis. 7(1).

    Examples
    --------
    >>> from ksparse.kernels import Intersection
    >>> print(Intersection()([[1, 5]], [[3, 2]]))
    [[3.]]
    """

    def _source(self, a: Matrix, b: Matrix) -> Source:
        return _structured.BinSource(checkpoint, "minimum", *split_bins(*_narrow(a, b)))

    def _diagonal(self, a: Matrix) -> Floats:
        return _masses(a)


@public("kernels")
class ChiSquare(_OnHistograms):
    """The chi-square kernel on histograms.

    k(a, b) = exp(-gamma * the sum over j of (a_j - b_j)^2 / (a_j + b_j)).

    Parameters
    ----------
    gamma
        "scale" is 1 / the mean of that sum between a training histogram and the mean
        histogram, and "auto" is 1 / n_features. `fit` turns either into a number.

    References
    ----------
    Zhang, Marszałek, Lazebnik and Schmid (2007), Local features and kernels for
    classification of texture and object categories, Int. J. Comput. Vis. 73(2).

    Examples
    --------
    >>> from ksparse.kernels import ChiSquare
    >>> print(ChiSquare()([[1, 0]], [[1, 0], [0, 1]]).round(3))
    [[1.    0.135]]
    """

    def __init__(self, gamma: float | str = 1.0) -> None:
        self.gamma = gamma

    def _fit(self, X: Matrix, weights: Floats | None) -> Self:
        fitted = copy(self)
        if isinstance(self.gamma, str):
            if check_choice("gamma", self.gamma, ("scale", "auto")) == "auto":
                fitted.gamma = 1 / X.shape[1]
            else:
                fitted.gamma = 1 / _mean_distance(self._prepare(X), weights)
        check_real("gamma", fitted.gamma, at_least=0)
        return fitted

    def _source(self, a: Matrix, b: Matrix) -> Source:
        A, B = _narrow(a, b)
        return _structured.ChiSquareSource(
            checkpoint, A, B, split_bins, _masses(a), _masses(b), float(self.gamma)
        )

    def _diagonal(self, a: Matrix) -> Floats:
        return np.ones(a.shape[0])
