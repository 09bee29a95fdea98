"""What the Python interfaces of LIBSVM and LIBLINEAR share."""

from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix, MatrixLike
from .._core.arguments import check_real
from .._core.docstrings import documented
from .._core.sparse_arrays import as_matrix, csr
from .._core.targets import check_real_target
from .._core.validation import check_matrix
from ..io.files import FilePath, as_utf8, decode
from ..io.lines import parse_lines
from ..io.svmlight import read_data, single_labels
from . import _scores
from ._aliases import Labels
from ._rows import dicts_of

__all__ = ["csr_find_scale_param", "csr_scale", "evaluations", "svm_read_problem"]


@documented
def svm_read_problem(
    data_source: FilePath | IO[str] | IO[bytes], return_scipy: bool = False
) -> tuple[Any, Any]:
    """Read a file in LIBSVM's format.

    Parameters
    ----------
    data_source : str, path-like or open file
        Lines like ``1 3:0.5 7:2``.
    return_scipy : bool
        Whether to return an array and a CSR matrix. Its first column is index 1, unless the
        file has an index 0.

    Returns
    -------
    y : list of float, or ndarray
    x : list of dicts, or csr_matrix

    Examples
    --------
    >>> from ksparse.compat.commonutil import svm_read_problem
    >>> from io import StringIO
    >>> svm_read_problem(StringIO("1 3:0.5 7:2"))
    ([1.0], [{3: 0.5, 7: 2.0}])
    """
    if hasattr(data_source, "read"):
        text, name = data_source.read(), str(getattr(data_source, "name", "the data"))
        data = as_utf8(text) if isinstance(text, str) else text
        lines = parse_lines(name, as_utf8(decode(data)), base=0)
    else:
        lines = read_data(data_source, base=0)
    X, y = lines.X, single_labels(lines)
    if not return_scipy:
        return y.tolist(), dicts_of(X)
    base = int(X.indices.all())
    X.eliminate_zeros()
    width = int(X.indices.max(initial=base)) + 1 - base
    return y, as_matrix(csr((X.data, X.indices - base, X.indptr), (len(y), width)))


@documented
def evaluations(
    ty: Labels, pv: Labels, useScipy: bool = True
) -> tuple[float, float, float]:
    """Compare predictions with the truth.

    Parameters
    ----------
    ty, pv : list or array
        The true values, and the predicted ones.
    useScipy : bool
        Accepted for LIBSVM's sake.

    Returns
    -------
    accuracy : float
        In percent.
    mean_squared_error : float
    squared_correlation : float

    Examples
    --------
    >>> from ksparse.compat.commonutil import evaluations
    >>> evaluations([1, 1, 2, 2], [1, 1, 2, 1])[:2]
    (75.0, 0.25)
    """
    if len(ty) != len(pv):
        raise ValueError(f"ty has {len(ty)} values but pv has {len(pv)}")
    if not len(ty):
        raise ValueError("there are no samples to evaluate")
    truth, predicted = check_real_target(ty, len(ty)), check_real_target(pv, len(pv))
    return _scores.evaluations(truth, predicted)


@documented
def csr_find_scale_param(
    x: MatrixLike, lower: float = -1, upper: float = 1
) -> dict[str, Floats]:
    """Find the map of each column's range onto the limits, for `csr_scale`.

    Parameters
    ----------
    x : sparse matrix or array
        The rows.
    lower, upper : float
        The limits. A `lower` of 0 keeps non-negative rows sparse.

    Returns
    -------
    dict
        `coef` and `offset`, with a number for each column.

    Examples
    --------
    >>> from ksparse.compat.commonutil import csr_find_scale_param
    >>> csr_find_scale_param([[0.0], [4.0]], lower=0)["coef"]
    array([0.25])
    """
    check_real("upper", upper, above=check_real("lower", lower))
    X = csr(check_matrix(x, "x"))
    low, high = (ends.toarray().ravel() for ends in (X.min(axis=0), X.max(axis=0)))
    varies = high > low
    coef = np.divide(upper - lower, high - low, out=np.zeros(len(low)), where=varies)
    return {"coef": coef, "offset": np.where(varies, lower - low * coef, 0.0)}


@documented
def csr_scale(x: MatrixLike, scale_param: dict[str, Floats]) -> Matrix:
    """Scale the columns of x.

    Parameters
    ----------
    x : sparse matrix or array
        The rows. Columns that they lack count as zero.
    scale_param : dict
        As from `csr_find_scale_param`, for at least as many columns.

    Returns
    -------
    csr_matrix

    Examples
    --------
    >>> from ksparse.compat.commonutil import csr_find_scale_param, csr_scale
    >>> csr_scale([[3.0]], csr_find_scale_param([[0.0], [4.0]])).toarray()
    array([[0.5]])
    """
    X = csr(check_matrix(x, "x"), copy=True)
    coef = scale_param["coef"]
    if X.shape[1] > len(coef):
        raise ValueError(
            f"x has {X.shape[1]} columns, and scale_param only {len(coef)}"
        )
    X.resize(X.shape[0], len(coef))
    offsets = csr(scale_param["offset"])[np.zeros(X.shape[0], int)]
    return as_matrix(csr(X @ sp.diags_array(coef) + offsets))
