"""Kernels on the rows of a dense or sparse matrix."""

from copy import copy
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix
from .._core.arguments import check_choice, check_integer, check_real
from .._core.columns import drop_unused_columns, is_nearly_full
from .._core.machine import require_memory
from .._core.parameters import public_fields
from .._core.sparse_arrays import csr
from .._core.stored import public
from .._core.threads import checkpoint, slices
from .._core.validation import check_matrix
from .base import Kernel, Rescalable
from .compiled import Source, _dot_products, _structured
from .maps import FeatureMap
from .monomials import monomials
from .numbering import Numbering

_SAMPLE = 256
"""Rows from which a centre or a density is judged: within about 5% of the truth."""

_SAMPLED_ENTRIES, _LEAST_SAMPLE = 1 << 16, 9
"""Long rows are sampled more thinly, since a median costs as much as hundreds of products."""

_FEWEST_ROWS, _FEWEST_COLUMNS, _FULLEST = 1024, 64, 0.2
"""A dense matrix is made sparse if it is this large and less full than this share.
Smaller ones do not repay the copy, and an indexed term costs several dense ones."""

_FEW_ROWS, _TERMS_TO_SET_UP = 6, 1e6
"""A source costs as much to set up as so many rows do without one, and that many more terms
of a dense product."""

_TERMS_AN_ENTRY, _SPARSE_TERM = 15, 4
"""In those terms: the function of one product, and one term of a sparse product."""


def _sample_rows(X: Matrix) -> Matrix:
    n_rows = min(_SAMPLE, max(_LEAST_SAMPLE, _SAMPLED_ENTRIES // X.shape[1]))
    return X[:: max(1, X.shape[0] // n_rows)]


def _mostly_zero(X: Floats) -> bool:
    """Whether sparse products on this dense matrix would repay its conversion."""
    if len(X) < _FEWEST_ROWS or X.shape[1] < _FEWEST_COLUMNS:
        return False
    sample = _sample_rows(X)
    return bool(np.count_nonzero(sample) < _FULLEST * sample.size)


def _suits_dense_products(X: Matrix) -> bool:
    n, d = X.shape
    return is_nearly_full(X) or (d < _FEWEST_COLUMNS and X.nnz > _FULLEST * n * d)


def check_same_width(A: Matrix, B: Matrix) -> None:
    if A.shape[1] != B.shape[1]:
        raise ValueError(f"A has {A.shape[1]} features but B has {B.shape[1]}")


def _same_layout(A: Matrix, B: Matrix) -> tuple[Matrix, Matrix]:
    """Both dense or both sparse, by their density rather than by how they came."""
    check_same_width(A, B)
    matrices = (A,) if B is A else (A, B)
    sparse = [X for X in matrices if sp.issparse(X)]
    if sparse and all(map(_suits_dense_products, sparse)):
        matrices = tuple(X.toarray() if sp.issparse(X) else X for X in matrices)
    elif sparse or all(map(_mostly_zero, matrices)):
        as_sparse = (csr(X, dtype=np.float64) for X in matrices)
        matrices = drop_unused_columns(*as_sparse)
    return matrices[0], matrices[-1]


def _squared_norms(X: Matrix) -> Floats:
    (X,) = drop_unused_columns(X)
    return _dot_products.squared_norms(X, np.zeros(X.shape[1]), 1.0)


def _variance(X: Matrix, weights: Floats | None) -> float:
    """Of all the entries of X, with each row counted by its weight."""
    n, d = X.shape
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    origin = float(X[np.argmax(shares), 0])  # Constant data then gives exactly 0.
    if sp.issparse(X):
        zeros = shares @ (1 - np.diff(X.indptr) / d)

        def moment(centre: float, power: int) -> float:
            total = zeros * np.float64(-centre) ** power
            for part in slices(n, 1 + (n << 16) // (X.nnz + 1)):
                starts = X.indptr[part.start : part.stop + 1]
                values = (X.data[starts[0] : starts[-1]] - centre) ** power
                total += np.repeat(shares[part], np.diff(starts)) @ values / d
            return float(total)

        return moment(origin + moment(origin, 1), 2)
    parts = slices(n, 1 + (1 << 16) // d)
    sums = [np.subtract(X[part], origin, dtype=float).sum(axis=1) for part in parts]
    mean = origin + shares @ np.concatenate(sums) / d
    return float(shares @ _dot_products.squared_norms(X, np.full(d, mean), 1.0) / d)


class _DotProduct(Kernel):
    """A function of the inner products of rows."""

    _FORM: str

    def _check(self, X: Any, name: str) -> Matrix:
        return check_matrix(X, name)

    def _arguments(self) -> dict[str, Any]:
        """The checked parameters, as the compiled source takes them."""
        return {}

    def _origin(self, A: Floats) -> Floats:
        """The point from which dense rows are measured."""
        return np.zeros(A.shape[1])

    def _source(self, a: Matrix, b: Matrix) -> Source:
        A, B = _same_layout(a, b)
        origin = np.zeros(1) if sp.issparse(A) else self._origin(A)
        arguments = self._arguments()
        return _dot_products.DotProductSource(A, B, origin, self._FORM, **arguments)

    def _to_few(self, A: Matrix, X: Matrix) -> Floats | None:
        (n, d), is_dense = A.shape, isinstance(A, np.ndarray)
        if is_dense and not (X.shape[1] == d and A.flags.c_contiguous):
            return None
        terms = _TERMS_AN_ENTRY * n + (A.size if is_dense else _SPARSE_TERM * A.size)
        work = (X.shape[0] - _FEW_ROWS) * terms + max(d, X.shape[1])
        if work > _TERMS_TO_SET_UP or A.dtype != np.float64:
            return None
        return _dot_products.to_few_rows(A, X, self._FORM, **self._arguments())

    def _is_definite(self) -> bool:
        return True


def _centre(A: Floats) -> Floats:
    """A central point that outliers do not move, and that keeps integers whole."""
    sample = _sample_rows(A)
    middle = len(sample) // 2
    return np.partition(sample, middle, axis=0)[middle].astype(float)


@public("kernels")
class Linear(_DotProduct):
    """The linear kernel.

    k(a, b) = <a, b>.

    References
    ----------
    Schölkopf and Smola (2002), Learning with Kernels, MIT Press.

    Examples
    --------
    >>> from ksparse.kernels import Linear
    >>> print(Linear()([[1, 2]], [[3, 4]]))
    [[11.]]
    """

    _FORM = "linear"

    def _diagonal(self, a: Matrix) -> Floats:
        return _squared_norms(a)

    def _features(self, X: Matrix, numbering: Numbering) -> FeatureMap:
        return FeatureMap(csr(X, dtype=float, copy=True), "x{}".format)


class CentredLinear(Linear):
    """<a - c, b - c>, for problems that a shift of the data does not change.

    It stays accurate far from the origin.
    """

    def __init__(self, X: Floats) -> None:
        self.centre = _centre(X)

    def _source(self, a: Floats, b: Floats) -> Source:
        if not self.centre.any():
            return super()._source(a, b)
        return _dot_products.DotProductSource(a, b, self.centre, self._FORM)

    def _diagonal(self, a: Floats) -> Floats:
        return _dot_products.squared_norms(a, self.centre, 1.0)


class _WithGamma(_DotProduct):
    gamma: float | str

    def _scale_for(self, n_features: int, variance: float) -> float:
        return 1 / (n_features * variance)

    def _fit(self, X: Matrix, weights: Floats | None) -> Self:
        fitted = copy(self)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("scale", "auto"))
            with np.errstate(over="ignore", invalid="ignore"):
                if self.gamma == "auto":
                    fitted.gamma = 1 / X.shape[1]
                elif variance := _variance(X, weights):
                    fitted.gamma = self._scale_for(X.shape[1], variance)
                else:
                    fitted.gamma = 1.0
            if not 0 < fitted.gamma < np.inf:
                raise ValueError("X is too large or small for gamma='scale': scale X")
        fitted._arguments()
        return fitted

    def _arguments(self) -> dict[str, Any]:
        return {"gamma": check_real("gamma", self.gamma, at_least=0, at_most=1e307)}


class Radial(_WithGamma):
    """A function of the distance, which is 1 at 0."""

    def _origin(self, A: Floats) -> Floats:
        return _centre(A)

    def _diagonal(self, a: Matrix) -> Floats:
        return np.ones(a.shape[0])


@public_fields("kernels")
class Gaussian(Radial):
    """The Gaussian kernel, k(a, b) = exp(-gamma |a - b|^2).

    Parameters
    ----------
    gamma
        "auto" is 1 / n_features, and "scale" is that divided by the variance of the
        training entries. `fit` turns either into a number.

    References
    ----------
    Schölkopf and Smola (2002), Learning with Kernels, MIT Press.

    Examples
    --------
    >>> from ksparse.kernels import Gaussian
    >>> print(Gaussian(0.5)([[0, 0]], [[0, 0], [1, 1]]).round(3))
    [[1.    0.368]]
    """

    _FORM = "gaussian"

    gamma: float | str = "scale"


@public_fields("kernels")
class Polynomial(_WithGamma):
    """The polynomial kernel, k(a, b) = (gamma <a, b> + coef0)^degree.

    Parameters
    ----------
    degree
        The power.
    gamma
        As in `Gaussian`.
    coef0
        The constant.

    References
    ----------
    Schölkopf and Smola (2002), Learning with Kernels, MIT Press.

    Examples
    --------
    >>> from ksparse.kernels import Polynomial
    >>> print(Polynomial(2, gamma=1, coef0=1)([[1, 2]], [[3, 4]]))
    [[144.]]
    """

    _FORM = "polynomial"

    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {
            "coef0": check_real("coef0", self.coef0),
            "degree": check_integer("degree", self.degree, 0, 2**31 - 1),
        }

    def _diagonal(self, a: Matrix) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return (float(self.gamma) * _squared_norms(a) + self.coef0) ** self.degree

    def _is_definite(self) -> bool:
        return self.coef0 >= 0 or self.degree == 0

    def _features(self, X: Matrix, numbering: Numbering) -> FeatureMap:
        if self.coef0 < 0:
            raise ValueError("Polynomial has no feature map with a negative coef0")
        return monomials(X, **self._arguments())


@public_fields("kernels")
class Sigmoid(_WithGamma):
    """k(a, b) = tanh(gamma <a, b> + coef0), which is not positive definite.

    Parameters
    ----------
    gamma
        As in `Gaussian`.
    coef0
        The constant.

    References
    ----------
    Schölkopf and Smola (2002), Learning with Kernels, MIT Press.

    Examples
    --------
    >>> from ksparse.kernels import Sigmoid
    >>> print(Sigmoid(1)([[1]], [[1]]).round(3))
    [[0.762]]
    """

    _FORM = "sigmoid"

    gamma: float | str = "scale"
    coef0: float = 0.0

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"coef0": check_real("coef0", self.coef0)}

    def _diagonal(self, a: Matrix) -> Floats:
        return np.tanh(float(self.gamma) * _squared_norms(a) + self.coef0)

    def _is_definite(self) -> bool:
        return False


@public_fields("kernels")
class ANOVA(_WithGamma, Rescalable):
    """The ANOVA kernel, k(a, b) = the product over j of 1 + exp(-gamma (a_j - b_j)^2).

    That is the sum of the Gaussian kernels on all subsets of the features. k(a, a) is
    2^n_features, so most uses want `normalized()`.

    Parameters
    ----------
    gamma
        As in `Gaussian`.

    References
    ----------
    Shawe-Taylor and Cristianini (2004), Kernel Methods for Pattern Analysis, Cambridge
    University Press.

    Examples
    --------
    >>> from ksparse.kernels import ANOVA
    >>> print(ANOVA(1)([[0, 0]], [[0, 0], [0, 9]]).round(3))
    [[4. 2.]]
    """

    gamma: float | str = "scale"

    def _exponent(self, X: Matrix) -> int:
        if not self._unit and X.shape[1] > 1023:
            raise ValueError(
                f"ANOVA overflows on {X.shape[1]} features: use its normalized() form"
            )
        return 0 if self._unit else X.shape[1]

    def _source(self, a: Matrix, b: Matrix) -> Source:
        A, B = _same_layout(a, b)
        if sp.issparse(A):
            n_rows, same = A.shape[0] + B.shape[0], B is A
            require_memory(8 * n_rows * A.shape[1], "ANOVA", "use fewer features")
            A = A.toarray()
            B = A if same else B.toarray()
        gamma = self._arguments()["gamma"]
        return _structured.AnovaSource(checkpoint, A, B, gamma, self._exponent(a))

    def _diagonal(self, a: Matrix) -> Floats:
        return np.full(a.shape[0], 2.0 ** self._exponent(a))
