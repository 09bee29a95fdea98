"""Histograms over numbered bins, as the kernels of `bins.pxi` read them."""

from typing import Any

import numpy as np

from .._core.aliases import Array, Floats, Indices, Matrix
from .._core.sparse_arrays import csr
from .compiled import _structured

_COMMON = 1 / 16
"""A bin that this share of the samples occupy is laid out densely. Vector code then
reads its zeros faster than an index could skip them."""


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
    counts = csr((weights, bins, starts), shape=shape).tocsc()
    counts.sum_duplicates()
    return counts


def split_bins(A: Matrix, B: Matrix) -> list[tuple[Matrix, Matrix]]:
    """The common bins and the rare bins of two CSR matrices, as `BinSource` reads them."""
    n_occupants = np.bincount(B.indices, minlength=B.shape[1])
    common = n_occupants >= max(2, _COMMON * B.shape[0])
    if 2 * common.sum() > len(common):
        common[:] = True  # The rest would not repay a copy.
    kinds = np.flatnonzero(common), np.flatnonzero(~common)

    def split(X: Matrix) -> tuple[Matrix, Matrix]:
        if common.all() or not common.any():
            nothing = csr((X.shape[0], 1))
            return (X, nothing) if common.any() else (nothing, X)
        return X[:, kinds[0]], X[:, kinds[1]]

    parts = split(A)
    return [parts, parts if B is A else split(B)]
