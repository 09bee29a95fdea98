"""SciPy's sparse arrays, which the package works on, and its sparse matrices, which users get.

SciPy is retiring `csr_matrix` and its kin. They stay in results, where `*` and indexing must
keep their meaning, and only this file names them.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .aliases import Matrix

ARRAYS = {"csr": sp.csr_array, "csc": sp.csc_array}
_MATRICES = {
    layout: getattr(sp, f"{layout}_matrix", ARRAYS[layout]) for layout in ARRAYS
}
LAYOUTS = {kinds[layout]: layout for kinds in (ARRAYS, _MATRICES) for layout in kinds}
"""Of SciPy's own compressed types, and not of their subclasses."""


def _narrow(X: Matrix) -> Matrix:
    """An array keeps the index type that it is given, and compiled loops read 32 bits."""
    if X.indices.dtype != np.int32 and max(X.nnz, *X.shape) < 2**31:
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def in_layout(layout: str, given: Any, shape: Any, **options: Any) -> Matrix:
    """`csr` or `csc`, by its name."""
    if isinstance(given, np.ndarray | list):
        given = np.atleast_2d(given)
    return _narrow(ARRAYS[layout](as_array(given), shape, **options))


def csr(given: Any, shape: Any = None, **options: Any) -> Matrix:
    """As `csr_array`, but always 2-D, and with 32-bit indices where they suffice."""
    return in_layout("csr", given, shape, **options)


def csc(given: Any, shape: Any = None, **options: Any) -> Matrix:
    """The same for `csc_array`."""
    return in_layout("csc", given, shape, **options)


def _recast(X: Matrix, kinds: dict[str, Any]) -> Matrix:
    # The two types hold the same state, and their constructors take longer than a small fit.
    twin = object.__new__(kinds[X.format])
    vars(twin).update(vars(X))
    return twin


def as_array(X: Any) -> Any:
    """A new sparse array on a CSR or CSC X's own data. Anything else stays as it is."""
    return _recast(X, ARRAYS) if type(X) in LAYOUTS else X


def as_matrix(X: Any) -> Any:
    """The same as a sparse matrix, for a user."""
    return _recast(_narrow(X), _MATRICES) if type(X) in LAYOUTS else X
