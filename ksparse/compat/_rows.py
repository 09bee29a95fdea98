"""The forms of rows in LIBSVM's Python interface. Column j of a matrix holds index j."""

import ctypes
from collections.abc import Mapping
from itertools import chain, pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Matrix
from .._core.exceptions import InputTypeError
from .._core.validation import as_floats, check_matrix


class svm_node(ctypes.Structure):
    _fields_ = (("index", ctypes.c_int), ("value", ctypes.c_double))

    def __init__(self, index: int = -1, value: float = 0) -> None:
        super().__init__(index, value)


def _entries(row: Any, first: int) -> tuple[Any, Any]:
    """A row's indices and values."""
    if isinstance(row, Mapping):
        return row.keys(), row.values()
    match row:
        case tuple((np.ndarray() as indices, np.ndarray() as values)):
            return (indices + first).tolist(), values.tolist()
        case list() | tuple() | np.ndarray():
            return range(first, first + len(row)), row
    raise InputTypeError(f"a row of x must be a dict, a list or an array, got {row!r}")


def rows_of(x: Any, is_kernel: bool) -> Matrix:
    """A dict gives its own indices. Others start at 1; or at 0, with a kernel's serial."""
    first = int(not is_kernel)
    if sp.issparse(x) or (isinstance(x, np.ndarray) and x.dtype != object):
        X = sp.csr_matrix(check_matrix(x, "x", keep_float32=False))
        shape = X.shape[0], X.shape[1] + first
        return sp.csr_matrix((X.data, X.indices + first, X.indptr), shape)
    if not isinstance(x, list | tuple | np.ndarray):
        raise InputTypeError(
            f"x must be a list, an array or a sparse matrix, got {type(x).__name__}"
        )
    rows = [_entries(row, first) for row in x]
    keys = list(chain.from_iterable(keys for keys, _ in rows))
    indices = np.array(keys) if keys else np.empty(0, int)
    if indices.dtype.kind not in "iu" or indices.min(initial=0) < 0:
        raise ValueError("x's indices must be whole numbers from 0 on")
    values = as_floats(list(chain.from_iterable(values for _, values in rows)), "x")
    if values.shape != indices.shape:
        raise ValueError("a row of x must hold one number for each index")
    starts = np.cumsum([0] + [len(keys) for keys, _ in rows])
    shape = len(rows), int(indices.max(initial=0)) + 1
    return check_matrix(sp.csr_matrix((values, indices, starts), shape), "x")


def dicts_of(X: sp.csr_matrix) -> list[dict[int, float]]:
    """Each row as {index: value}, with every stored entry, zeros too."""
    indices, values = X.indices.tolist(), X.data.tolist()
    return [
        dict(zip(indices[a:b], values[a:b], strict=True))
        for a, b in pairwise(X.indptr.tolist())
    ]


def gen_svm_nodearray(
    xi: Any, feature_max: int | None = None, isKernel: bool = False
) -> tuple[Any, int]:
    """One row as nodes that end with index -1, and its largest index."""
    row = rows_of([xi], isKernel)
    kept = ((row.data != 0) | isKernel) & (row.indices <= (feature_max or np.inf))
    indices = row.indices[kept].tolist()
    nodes = [*map(svm_node, indices, row.data[kept].tolist()), svm_node()]
    return (svm_node * len(nodes))(*nodes), max(indices, default=0)
