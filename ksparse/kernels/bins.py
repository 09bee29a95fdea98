"""What the kernels on histograms, point sets, strings and graphs share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Indices, Matrix
from .._core.exceptions import InputTypeError
from .compiled import _structured

_T = TypeVar("_T")
_COMMON = 1 / 16  # A bin that this share of the samples occupy is laid out densely.


def check_each(
    X: Any, name: str, check: Callable[[Any, str], _T], kind: str
) -> list[_T]:
    """`check(item, its name)` for each item of a collection."""
    if (
        isinstance(X, str | bytes | dict | set)
        or sp.issparse(X)
        or hasattr(X, "columns")
        or getattr(X, "ndim", 1) == 0
        or not hasattr(X, "__len__")
    ):
        raise InputTypeError(f"{name} must be a list of {kind}, got {type(X).__name__}")
    if len(X) == 0:
        raise ValueError(f"{name} has no samples")
    return [check(item, f"{name}[{i}]") for i, item in enumerate(X)]


def starts_of(sizes: Any) -> Indices:
    """Where each of some consecutive runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp)


def distinct_rows(keys: Array) -> tuple[Array, Indices]:
    """(distinct, label): row i was `distinct[label[i]]`.

    `keys` is a C-ordered table of 64-bit numbers, and is overwritten.
    """
    if keys.dtype.kind == "f":
        keys += 0.0  # -0 becomes +0.
    n_distinct, label = _structured.number_rows(keys.view(np.uint64))
    return keys[:n_distinct], label


def count_bins(bins: Indices, n_bins: int, starts: Any, weights: Floats) -> Matrix:
    """CSC histograms, where sample i has the entries from `starts[i]`. Nothing is sorted."""
    shape = (len(starts) - 1, max(1, n_bins))
    counts = sp.csr_matrix((weights, bins, starts), shape=shape).tocsc()
    counts.sum_duplicates()
    return counts


def split_bins(A: Matrix, B: Matrix) -> list[tuple[Matrix, Matrix]]:
    """The common bins and the rare bins of two CSR matrices, as `BinSource` reads them."""
    common = np.bincount(B.indices, minlength=B.shape[1]) >= max(
        2, _COMMON * B.shape[0]
    )
    if common.mean() > 0.5:
        common[:] = True  # The rest would not repay a copy.
    kinds = np.flatnonzero(common), np.flatnonzero(~common)

    def split(X: Matrix) -> tuple[Matrix, Matrix]:
        if common.all() or not common.any():
            nothing = sp.csr_matrix((X.shape[0], 1))
            return (X, nothing) if common[0] else (nothing, X)
        return X[:, kinds[0]], X[:, kinds[1]]

    parts = split(A)
    return [parts, parts if B is A else split(B)]


def two_sides(X: Matrix, n_a: int, n_b: int) -> tuple[Matrix, Matrix]:
    """The first n_a and the last n_b rows, which are one matrix if X has no more."""
    return (X, X) if X.shape[0] == n_a else (X[:n_a], X[-n_b:])
