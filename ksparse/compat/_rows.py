"""The forms of rows in LIBSVM's Python interface. Column j of a matrix holds index j."""

import ctypes
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, pairwise, takewhile
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Matrix
from .._core.docstrings import documented
from .._core.exceptions import InputTypeError
from .._core.sparse_arrays import csr
from .._core.validation import as_floats, check_finite, check_matrix
from ._aliases import Nodes, Row, Rows

_FEW_ENTRIES = 1 << 16


@documented
class svm_node(ctypes.Structure):
    """One entry of a row, for the low-level calls. LIBLINEAR's name is `feature_node`.

    Parameters
    ----------
    index : int
        The feature. -1 ends the row.
    value : float
        Its value.

    Examples
    --------
    >>> from ksparse.compat.svmutil import svm_node
    >>> print(svm_node(3, 0.5))
    3:0.5
    """

    _fields_ = (("index", ctypes.c_int), ("value", ctypes.c_double))

    def __init__(self, index: int = -1, value: float = 0) -> None:
        super().__init__(index, value)

    def __str__(self) -> str:
        return f"{self.index}:{self.value:g}"


def _node_array(indices: list[int], values: list[float]) -> Any:
    nodes = [*map(svm_node, indices, values), svm_node()]
    return (svm_node * len(nodes))(*nodes)


def row_of_nodes(nodes: Nodes) -> dict[int, float]:
    used = takewhile(lambda node: node.index != -1, nodes)
    return {node.index: node.value for node in used}


class NodeRows(Sequence[Any]):
    """A matrix's rows as arrays of nodes that end with index -1, each made when it is read."""

    def __init__(self, X: Matrix, first: int = 0) -> None:
        self._X, self._first = X, first

    def __len__(self) -> int:
        return int(self._X.shape[0])

    def __getitem__(self, place: Any) -> Any:
        X, i = self._X, range(len(self))[place]
        if isinstance(i, range):
            return [self[k] for k in i]
        if sp.issparse(X):
            own = slice(X.indptr[i], X.indptr[i + 1])
            indices, values = X.indices[own], X.data[own]
        else:
            indices, values = np.arange(X.shape[1]), X[i]
        kept = values != 0
        return _node_array(
            (indices[kept] + self._first).tolist(), values[kept].tolist()
        )


class Pointer(list[Any]):
    """A list that scripts may also read as C's pointer to its first item."""

    def __init__(self, items: Iterable[Any], kind: Any = ctypes.c_double) -> None:
        super().__init__(items)
        self._kind = kind

    @property
    def contents(self) -> Any:
        return self._kind(self[0])


def fill(out: Any, values: Any) -> None:
    """Write to a ctypes array or pointer, unless that is None."""
    for k, value in enumerate(np.asarray(values).tolist() if out is not None else ()):
        out[k] = value


def referent(out: Any) -> Any:
    """A ctypes number that was passed as itself, by `byref` or by `pointer`."""
    return getattr(out, "_obj", getattr(out, "contents", out))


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


def _compressed(x: Any, first: int) -> tuple[tuple[Floats, Array, Array], int]:
    """CSR's three arrays, and the width. A list's entries are not yet known to be finite."""
    if isinstance(x, np.ndarray) and x.dtype != object:
        x = check_matrix(x, "x", keep_float32=False)
        rows, columns = x.nonzero()
        starts = rows.searchsorted(np.arange(len(x) + 1))
        return (x[rows, columns], columns + first, starts), x.shape[1] + first
    if sp.issparse(x):
        X = check_matrix(x, "x", keep_float32=False)
        return (X.data, X.indices + first, X.indptr), X.shape[1] + first
    if not isinstance(x, list | tuple | np.ndarray):
        raise InputTypeError(
            f"x must be a list, an array or a sparse matrix, got {type(x).__name__}"
        )
    entries = [_entries(row, first) for row in x]
    keys = list(chain.from_iterable(keys for keys, _ in entries))
    indices = np.array(keys) if keys else np.empty(0, int)
    if indices.dtype.kind not in "iu" or min(keys, default=0) < 0:
        raise ValueError("x's indices must be whole numbers from 0 on")
    values = as_floats(list(chain.from_iterable(values for _, values in entries)), "x")
    if values.shape != indices.shape:
        raise ValueError("a row of x must hold one number for each index")
    starts = np.array([0, *accumulate(len(keys) for keys, _ in entries)])
    return (values, indices, starts), int(max(keys, default=0)) + 1


def _lone_row(x: Any, width: int) -> Floats | None:
    """One list of numbers, as a server passes it, if it fits in that many columns."""
    if not (type(x) is list and len(x) == 1 and type(x[0]) is list):
        return None
    if (
        not len(x[0]) < width <= _FEW_ENTRIES
        or (values := as_floats(x[0], "x")).ndim > 1
    ):
        return None
    check_finite(values, "x")
    row = np.zeros((1, width))
    row[0, 1 : len(values) + 1] = values
    return row


def rows_of(x: Rows, is_kernel: bool, dense_width: int = 0) -> Matrix:
    """A dict gives its own indices. Others start at 1; or at 0, with a kernel's serial.

    The result is CSR. But a few rows that fit in `dense_width` columns are an array of that
    width, since making a sparse matrix takes longer than predicting them.
    """
    if (row := _lone_row(x, dense_width)) is not None:
        return row
    (values, indices, starts), width = _compressed(x, int(not is_kernel))
    n = len(starts) - 1
    if width <= dense_width and 0 < n * dense_width <= _FEW_ENTRIES:
        check_finite(values, "x")
        rows = np.arange(0, n * dense_width, dense_width).repeat(
            starts[1:] - starts[:-1]
        )
        entries = np.bincount(rows + indices.astype(np.intp), values, n * dense_width)
        return entries.reshape(n, dense_width)
    return check_matrix(csr((values, indices, starts), (n, width)), "x")


def from_index_one(X: Matrix) -> Matrix:
    """CSR rows without their column 0, which LIBLINEAR does not have."""
    if X.nnz and not X.indices.all():
        raise ValueError("x has an index 0, and LIBLINEAR's indices start at 1")
    shape = X.shape[0], max(1, X.shape[1] - 1)
    return csr((X.data, X.indices - 1, X.indptr), shape)


def dicts_of(X: Matrix) -> list[dict[int, float]]:
    """Each row as {index: value}, with every stored entry, zeros too."""
    indices, values = X.indices.tolist(), X.data.tolist()
    return [
        dict(zip(indices[a:b], values[a:b], strict=True))
        for a, b in pairwise(X.indptr.tolist())
    ]


@documented
def gen_svm_nodearray(
    xi: Row, feature_max: int | None = None, isKernel: bool = False
) -> tuple[Any, int]:
    """Make one row's nodes, for the calls of `libsvm`.

    Parameters
    ----------
    xi : dict, list, array, or tuple of arrays of indices and values
        The row.
    feature_max : int or None
        Larger indices are dropped.
    isKernel : bool
        Whether it is a row of a precomputed kernel, which starts at index 0.

    Returns
    -------
    nodes : array of svm_node
        The last has the index -1.
    largest_index : int

    Examples
    --------
    >>> from ksparse.compat.svmutil import gen_svm_nodearray
    >>> nodes, largest = gen_svm_nodearray([0.5, 0, 2])
    >>> [str(node) for node in nodes], largest
    (['1:0.5', '3:2', '-1:0'], 3)
    """
    row = rows_of([xi], isKernel)
    kept = ((row.data != 0) | isKernel) & (row.indices <= (feature_max or np.inf))
    indices = row.indices[kept].tolist()
    return _node_array(indices, row.data[kept].tolist()), max(indices, default=0)
