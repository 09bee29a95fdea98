"""Checks of arrays. None changes its input, and each copies only when it must.

Some messages hold phrases that scikit-learn's estimator checks look for.
"""

from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from .aliases import Array, Floats, Indices, Items, Matrix
from .compiled import _rows
from .exceptions import InputTypeError
from .sparse_arrays import LAYOUTS, as_array, in_layout
from .tables import is_table, name_columns, read_numbers

_FLOAT64, _DENSE = np.dtype(float), (np.ndarray, np.generic)
# Of a sparse matrix's starts, indices and values.
_USUAL_TYPES = np.dtype(np.int32), np.dtype(np.int32), _FLOAT64
_FEW_ENTRIES = 1 << 15  # So few are tested one by one sooner than NumPy can hush a sum.


def as_floats(values: Any, name: str, keep_float32: bool = False) -> Floats:
    """`values` as an aligned float array of any shape, not yet known to be finite."""
    if type(values) is np.ndarray and values.dtype == _FLOAT64 and values.flags.aligned:
        return values
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries, which count as NaN")
    if sp.issparse(values):
        raise InputTypeError(f"{name} must be dense, got a sparse matrix")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if array.dtype.kind == "V":
            raise ValueError(f"its dtype is {array.dtype}")
        if array.dtype.kind not in "biuf" or not (
            array is values or type(values) is list
        ):
            array = read_numbers(values, name, array)
        if not (keep_float32 and array.dtype == np.float32):
            array = array.astype(np.float64, copy=False)
    except InputTypeError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputTypeError(f"{name} must hold real numbers: {error}") from None
    return array if array.flags.aligned else array.copy()


def check_finite(values: Matrix, name: str, given: Any = None) -> None:
    """`given` is what `values` was made from, and may have names for its columns."""
    entries = values if isinstance(values, _DENSE) else values.data
    if entries.size <= _FEW_ENTRIES:
        if np.count_nonzero(np.isfinite(entries)) == entries.size:
            return
    else:  # A sum needs no temporary. It can overflow, so look again before refusing.
        with np.errstate(over="ignore", invalid="ignore"):
            if np.isfinite(entries.sum()):
                return
    for fault, is_faulty, advice in (
        ("NaN", np.isnan, "impute what is missing, or leave it out"),
        ("infinity", np.isinf, "clip it, or leave it out"),
    ):
        if not (faulty := is_faulty(entries)).any():
            continue
        columns: list[int] = []
        if sp.issparse(values):
            columns = np.unique(values.tocoo().col[faulty]).tolist()
        elif values.ndim == 2:
            columns = np.flatnonzero(faulty.any(axis=0)).tolist()
        where = f" in {name_columns(given, columns)}" if columns else ""
        raise ValueError(f"{name} contains {fault}{where}: {advice}")


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if shape[:1] == (0,):
        raise ValueError(f"{name} has no samples (shape={shape})")
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be 2-D, got shape {shape}. Reshape your data to one row "
            "per sample and one column per feature"
        )
    if shape[1] == 0:
        raise ValueError(
            f"{name} has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )


def check_compressed(X: Matrix, name: str) -> None:
    """SciPy does not check the arrays that it is given, and its loops trust them."""
    n_major, n_minor = X.shape if X.format == "csr" else X.shape[::-1]
    starts, indices = X.indptr, X.indices
    if (
        len(starts) != n_major + 1
        or starts[0] != 0
        or starts[-1] > min(len(indices), len(X.data))
        or (starts[1:] < starts[:-1]).any()
    ):
        raise ValueError(f"{name} is a corrupt sparse matrix: indptr is inconsistent")
    used = indices[: starts[-1]]
    if used.size and (used.min() < 0 or used.max() >= n_minor):
        raise ValueError(f"{name} is a corrupt sparse matrix: an index is out of range")


def _plain_arrays(X: Matrix, layout: str) -> tuple[Array, Array, Floats] | None:
    """The starts, indices and values, if compiled loops can read them as they are."""
    if LAYOUTS.get(type(X)) != layout:
        return None
    arrays = X.indptr, X.indices, X.data
    is_plain = all(each.flags.c_contiguous and each.flags.aligned for each in arrays)
    if not (is_plain and (X.indptr.dtype, X.indices.dtype, X.dtype) == _USUAL_TYPES):
        return None
    return arrays if len(X.indptr) == X.shape[layout == "csc"] + 1 else None


def _is_canonical(X: Matrix, layout: str) -> bool:
    """Whether X is as `_canonical_sparse` would make it, and finite, by one compiled pass."""
    arrays = _plain_arrays(X, layout)
    return arrays is not None and _rows.is_canonical(*arrays, X.shape[layout == "csr"])


def checked_product(X: Any, w: Any) -> Floats | None:
    """X w in the pass that checks a usual CSR matrix. None leaves both to the usual way."""
    arrays = _plain_arrays(X, "csr")
    if arrays is None or not X.shape[0] or np.shape(w) != X.shape[1:]:
        return None
    return _rows.checked_product(*arrays, np.require(w, float, ["C", "A"]))


def _canonical_sparse(X: Matrix, name: str, layout: str) -> Matrix:
    if X.format not in ("csr", "csc"):
        X = X.asformat(layout)
    check_compressed(X, name)
    # A new object, since the caller's may carry stale flags about its order.
    nnz = X.indptr[-1]
    arrays = (as_floats(X.data[:nnz], name), X.indices[:nnz], X.indptr)
    X = in_layout(X.format, tuple(map(np.ascontiguousarray, arrays)), X.shape)
    X = X.asformat(layout)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_matrix(
    X: Any,
    name: str = "X",
    *,
    sparse: Literal["csr", "csc"] | None = "csr",
    order: Literal["C", "F", "A"] = "C",
    keep_float32: bool = True,
    finite: bool | Literal["later"] = True,
) -> Matrix:
    """A finite, non-empty 2-D float array, or a canonical float64 sparse matrix.

    `order="A"` keeps either contiguous order; `sparse=None` refuses sparse input.
    `finite="later"` leaves that check of an array to a caller that reads it all anyway.
    """
    if sparse and type(X) is not np.ndarray and sp.issparse(X):
        check_shape(X.shape, name)
        if _is_canonical(X, sparse):
            X = as_array(X)  # The caller's may carry stale flags about its order.
            X.has_canonical_format = True
            return X
        X = _canonical_sparse(X, name, sparse)
        check_finite(X, name)
        return X
    given, X = X, as_floats(X, name, keep_float32)
    check_shape(X.shape, name)
    # A later check would no longer know a table's names.
    if finite == "later" and is_table(given):
        finite = True
    if finite is True:
        check_finite(X, name, given)
    if order == "F" or (order == "A" and X.flags.f_contiguous):
        return np.asfortranarray(X)
    return np.ascontiguousarray(X)


def check_vector(values: Any, name: str, length: int, per: str = "sample") -> Floats:
    """A finite float64 vector with one entry `per` sample or feature."""
    vector = as_floats(values, name)
    if vector.shape != (length,):
        raise ValueError(
            f"{name} must have one entry per {per}, shape ({length},), "
            f"got shape {vector.shape}"
        )
    check_finite(vector, name)
    return np.ascontiguousarray(vector)


def check_weights(weights: Any, name: str, length: int, per: str) -> Floats:
    """Non-negative weights. None gives ones, and a number is repeated."""
    if weights is None:
        return np.ones(length)
    if np.isscalar(weights):
        weights = np.full(length, weights)
    vector = check_vector(weights, name, length, per)
    if (vector < 0).any():
        first = int(np.argmax(vector < 0))
        raise ValueError(
            f"{name} must not be negative: entry {first} is {vector[first]}"
        )
    return vector


def check_sample_weight(sample_weight: Any, n_samples: int) -> Floats:
    weights = check_weights(sample_weight, "sample_weight", n_samples, "sample")
    if not weights.any():
        raise ValueError("sample_weight is zero for every sample")
    return weights


def check_indices(values: Array, name: str, limit: int, of: str) -> Indices:
    """Positions among `limit` things, which `of` names."""
    if values.size and values.dtype.kind not in "iu":
        raise InputTypeError(f"{name} must hold integers, got {values.dtype}")
    if values.size and not 0 <= values.min() <= values.max() < limit:
        bad = values[(values < 0) | (values >= limit)][0]
        raise ValueError(f"{name} has the index {bad}, out of range for {limit} {of}")
    return values.astype(np.intp, copy=False)


def check_items(X: Any, name: str = "X") -> Items:
    """A numeric table as a checked matrix, and any other collection as a list."""
    if sp.issparse(X):
        return check_matrix(X, name)
    if getattr(X, "ndim", None) == 2:
        given, X = X, np.asarray(X)
        if X.dtype.kind in "biufc":
            return check_matrix(given, name)
    if isinstance(X, str | bytes | dict | set) or not hasattr(X, "__len__"):
        raise InputTypeError(
            f"{name} must be an array or a list, got {type(X).__name__}"
        )
    if len(X) == 0:
        raise ValueError(f"{name} has no samples")
    return X if isinstance(X, np.ndarray) else list(X)


def count(X: Items) -> int:
    """The number of samples."""
    return len(X) if isinstance(X, list) else int(X.shape[0])


def take(X: Items, rows: Indices) -> Items:
    """The samples at `rows`, in a container like X."""
    return [X[i] for i in rows] if isinstance(X, list) else as_array(X)[rows]


def feature_names(X: Any) -> Array | None:
    """A DataFrame's column names, if they are all strings."""
    if type(X) is np.ndarray:
        return None
    names = list(getattr(X, "columns", ()))
    if names and all(isinstance(name, str) for name in names):
        return np.array(names, dtype=object)
    return None


def check_same_names(X: Any, fitted: Array | None) -> None:
    """Where both X and the training data have names for their columns."""
    names = feature_names(X)
    if names is not None and fitted is not None and list(names) != list(fitted):
        differing = sorted(set(names) ^ set(fitted))
        cause = f"{differing[:5]} differ" if differing else "their order differs"
        raise ValueError(
            f"X's feature names should match those passed during fit: {cause}"
        )


def result_type(given: Any) -> type:
    """float32 data gets float32 coefficients, though they are computed in float64."""
    return np.float32 if getattr(given, "dtype", None) == np.float32 else np.float64
