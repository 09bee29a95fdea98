"""The kernel protocol, and the algebra that builds kernels from kernels."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from .._core.aliases import (
    ArrayLike,
    Floats,
    Indices,
    Items,
    Matrix,
    MatrixLike,
    SamplesLike,
)
from .._core.arguments import check_real
from .._core.columns import take_columns
from .._core.exceptions import InputTypeError
from .._core.machine import thread_count
from .._core.parameters import Parameterized
from .._core.sparse_arrays import as_matrix, csr
from .._core.stored import public
from .._core.threads import slices, team_of
from .._core.validation import (
    as_floats,
    check_finite,
    check_items,
    check_matrix,
    check_sample_weight,
    count,
    take,
)
from .compiled import Source, _blocks
from .gram import Gram, refuse_overflow
from .maps import FeatureMap, FeatureNames, every_product, side_by_side
from .numbering import Numbering


@public("kernels")
class Kernel(Parameterized):
    """A kernel. Combine kernels with `+`, `*` and non-negative factors.

    To write one, subclass this and define `__call__(A, B=None)`. Define `fit` too
    if it learns from the training data. Models call it on small subsets, from
    several threads.

    References
    ----------
    Shawe-Taylor and Cristianini (2004), Kernel Methods for Pattern Analysis, Cambridge
    University Press.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.kernels import Kernel, Linear
    >>> class Least(Kernel):
    ...     def __call__(self, A, B=None):
    ...         return np.minimum(A, np.transpose(A if B is None else B))
    >>> print((Least() + 2 * Linear())([[1.0], [2.0]]))
    [[ 3.  5.]
     [ 5. 10.]]
    """

    # Outside `vars`, so that it is neither stored nor copied.
    __slots__ = ("_columns",)
    __array_ufunc__ = None  # So that `np.float64(2) * k` reaches __rmul__.

    # Whether the columns of `features` come from training samples.
    _NEEDS_SAMPLES = False
    _samples: list[Any] | None = None  # Those, after `fit`.

    def __call__(self, A: SamplesLike, B: SamplesLike | None = None) -> Floats:
        """The Gram matrix between the samples of A and of B, which defaults to A."""
        A = self._check(A, "A")
        B = None if B is None else self._check(B, "B")
        gram = Gram(self._fit(A, None), A, B)
        with team_of(thread_count(None)) as team:
            return gram.toarray(team)

    def fit(self, X: SamplesLike, sample_weight: ArrayLike | None = None) -> Self:
        """A copy that holds whatever this kernel takes from training data."""
        X = self._check(X, "X")
        weights = check_sample_weight(sample_weight, count(X))
        fitted = self._fit(X, weights)
        # Their map may be huge, so it waits until it is asked for.
        if fitted._needs_samples():
            fitted._samples = take(X, np.flatnonzero(weights))
        return fitted

    def features(self, X: SamplesLike) -> Matrix:
        """The samples in the kernel's feature space, so that F @ F.T is the Gram matrix.

        On strings, graphs and point sets there is a column for each pattern that occurs in the
        samples given to `fit`. Patterns that those lack are left out, which changes no product
        with them. Without `fit`, and in a model's `kernel_`, the columns are those of X itself.

        Parameters
        ----------
        X : whatever the kernel reads

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_samples, n_features)
            Its attribute `feature_names` is a sequence with a name for each column, which an
            array or a mask can index too.

        Raises
        ------
        ValueError
            If the kernel has no finite map.

        Examples
        --------
        >>> from ksparse.kernels import Spectrum
        >>> F = Spectrum(2).fit(["abab"]).features(["abc", "baba"])
        >>> list(F.feature_names), F.toarray().tolist()
        (['ab', 'ba'], [[1.0, 0.0], [1.0, 2.0]])
        """
        kernel = as_compiled(self)
        X, samples = kernel._check(X, "X"), kernel._samples
        fitted = kernel._fit(X, None)
        if samples is None:
            found = fitted._features(X, Numbering())
        else:
            found = kernel._in_training_columns(fitted, samples, X)
        matrix = csr(found.matrix)
        matrix.sort_indices()
        refuse_overflow(matrix.data)
        matrix = as_matrix(matrix)
        matrix.feature_names = FeatureNames(found)
        return matrix

    def _in_training_columns(
        self, fitted: Self, samples: list[Any], X: Items
    ) -> FeatureMap:
        learned_for, record = getattr(self, "_columns", ("", []))
        if learned_for != repr(self):  # The arguments may have been set since.
            learning = Numbering()
            found, record = fitted._features(samples, learning), learning.record
            self._columns = repr(self), record
            if len(X) == len(samples) and all(map(operator.is_, X, samples)):
                return found
        return fitted._features(X, Numbering(record))

    def diag(self, A: SamplesLike) -> Floats:
        """k(a, a) for each sample of A."""
        kernel = as_compiled(self)
        A = kernel._check(A, "A")
        kernel = kernel._fit(A, None)
        return refuse_overflow(kernel._diagonal(kernel._prepare(A)))

    def normalized(self) -> Kernel:
        """k(a, b) / sqrt(k(a, a) k(b, b)), and 0 where either factor is 0."""
        return Normalized(self)

    def on(self, columns: ArrayLike | slice) -> Kernel:
        """This kernel on some columns: an index, indices, a mask or a slice."""
        return OnColumns(self, columns)

    def __add__(self, other: Any) -> Kernel:
        if isinstance(other, Kernel):
            return Sum(self, other)
        # `sum` starts from 0.
        return self if isinstance(other, Real) and other == 0 else NotImplemented

    def __mul__(self, other: Any) -> Kernel:
        if isinstance(other, Kernel):
            return Product(self, other)
        if isinstance(other, Real):
            return Scaled(self, check_real("a kernel's factor", other, at_least=0))
        return NotImplemented

    def __truediv__(self, divisor: float) -> Kernel:
        return self * (1 / check_real("a kernel's divisor", divisor, above=0))

    __radd__, __rmul__ = __add__, __mul__

    # What a compiled kernel provides. All but `_check` take checked input.

    def _check(self, X: Any, name: str) -> Items:
        return check_items(X, name)

    def _fit(self, X: Items, weights: Floats | None) -> Self:
        return copy(self)

    def _prepare(self, X: Items) -> Any:
        """The form that `_source` and `_diagonal` read, made once per sample."""
        return X

    def _source(self, a: Any, b: Any) -> Source:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def _diagonal(self, a: Any) -> Floats:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def _to_few(self, A: Items, X: Items) -> Floats | None:
        """k(X, A), if X is so small that there is a quicker way than through a source."""
        return None

    def _features(self, X: Items, numbering: Numbering) -> FeatureMap:
        raise ValueError(
            f"{type(self).__name__} has no feature map that can be listed. IncompleteCholesky "
            "gives an approximate one for any kernel"
        )

    def _needs_samples(self) -> bool:
        return self._NEEDS_SAMPLES

    def _features_pay(self, A: Items, n_new: int) -> bool:
        """Whether a combination of A is evaluated faster as weights on the features."""
        return False

    def _by_position(self, A: Items, weights: Floats, X: Items) -> Floats:
        """k(X, A) @ weights, by sample, position in that sample, and column of `weights`."""
        raise ValueError(
            "shares by position need Spectrum, GappedKmer or WeightedDegree, or sums and "
            f"normalised forms of them, and not {type(self).__name__}"
        )

    def _is_definite(self) -> bool | None:
        """Whether every Gram matrix is positive semi-definite; None if unknown."""
        return None

    def _in_range(self) -> Kernel:
        """A kernel with the same normalised form, whose values do not overflow."""
        return self


KernelLike: TypeAlias = str | Kernel | Callable[[Any, Any], MatrixLike]
"""A kernel, its name, or a function that gives the Gram matrix of two collections."""


class Rescalable(Kernel):
    """A kernel whose values may leave float64's range while their ratios do not."""

    _unit = False  # Whether each sample may be scaled by any positive factor.

    def _in_range(self) -> Self:
        twin = copy(self)
        twin._unit = True
        return twin


class _Function(Kernel):
    """A Python callable `function(A, B)` behind the block interface."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    def _evaluate(self, A: Items, B: Items) -> Floats:
        values = self.function(as_matrix(A), as_matrix(B))
        values = values.toarray() if sp.issparse(values) else values
        values = as_floats(values, "the kernel's result")
        if values.shape != (count(A), count(B)):
            raise ValueError(
                f"kernel returned shape {values.shape} for {count(A)} and {count(B)} "
                "samples: it must return the Gram matrix of two collections"
            )
        check_finite(values, "the kernel's result")
        return values

    def _source(self, a: Items, b: Items) -> Source:
        return _blocks.FunctionSource(
            lambda rows, cols: self._evaluate(take(a, rows), take(b, cols))
        )

    def _diagonal(self, a: Items) -> Floats:
        parts = (a[part] for part in slices(count(a), 32))
        return np.concatenate([self._evaluate(A, A).diagonal() for A in parts])


def as_compiled(kernel: Any) -> Kernel:
    """A kernel or callable as a kernel that fills the block interface."""
    if isinstance(kernel, Kernel) and type(kernel).__call__ is Kernel.__call__:
        return kernel
    if not callable(kernel) or isinstance(kernel, type):
        raise InputTypeError(
            f"kernel must be a kernel object or callable, got {kernel!r}"
        )
    return _Function(kernel)


def fit_kernel(kernel: Any, X: Items, weights: Floats | None) -> Any:
    """`kernel.fit` without a second check of X. A plain callable is its own fit."""
    if not isinstance(kernel, Kernel):
        return kernel
    if type(kernel).fit is not Kernel.fit:
        return kernel.fit(X, weights)
    fitted = kernel._fit(X, weights)
    vars(fitted).pop("_samples", None)  # A model would store them all.
    return fitted


class _Composite(Kernel):
    """A kernel made of others, which are the parameters that `_PARTS` names."""

    _PARTS: tuple[str, ...] = ("kernel",)

    @property
    def _parts(self) -> list[Kernel]:
        return [as_compiled(getattr(self, name)) for name in self._PARTS]

    def _check(self, X: Any, name: str) -> Items:
        for part in self._parts:
            X = part._check(X, name)
        return X

    def _fit(self, X: Items, weights: Floats | None) -> Self:
        fitted = copy(self)
        for name in self._PARTS:
            setattr(fitted, name, fit_kernel(getattr(self, name), X, weights))
        return fitted

    def _needs_samples(self) -> bool:
        return any(part._needs_samples() for part in self._parts)

    def _features_pay(self, A: Items, n_new: int) -> bool:
        return all(part._features_pay(A, n_new) for part in self._parts)

    def _is_definite(self) -> bool | None:
        verdicts = {part._is_definite() for part in self._parts}
        return False if False in verdicts else None if None in verdicts else True


class _Pair(_Composite):
    _PARTS = ("left", "right")
    _OPERATION: np.ufunc

    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right

    def _prepare(self, X: Items) -> list[Any]:
        return [part._prepare(X) for part in self._parts]

    def _source(self, a: list[Any], b: list[Any]) -> Source:
        left, right = (part._source(a[k], b[k]) for k, part in enumerate(self._parts))
        return _blocks.CombinedSource(left, right, self._OPERATION is np.multiply)

    def _diagonal(self, a: list[Any]) -> Floats:
        left, right = (part._diagonal(a[k]) for k, part in enumerate(self._parts))
        return self._OPERATION(left, right)


@public("kernels")
class Sum(_Pair):
    """The sum of two kernels, as `left + right` gives.

    Parameters
    ----------
    left, right : Kernel
        The terms.

    Examples
    --------
    >>> from ksparse.kernels import Intersection, Linear
    >>> print((Linear() + Intersection())([[2]], [[3]]))
    [[8.]]
    """

    _OPERATION = np.add

    def _features(self, X: Items, numbering: Numbering) -> FeatureMap:
        return side_by_side(part._features(X, numbering) for part in self._parts)

    def _by_position(self, A: Items, weights: Floats, X: Items) -> Floats:
        return np.add(*(part._by_position(A, weights, X) for part in self._parts))


@public("kernels")
class Product(_Pair):
    """The product of two kernels, entry by entry, as `left * right` gives.

    Parameters
    ----------
    left, right : Kernel
        The factors.

    Examples
    --------
    >>> from ksparse.kernels import Intersection, Linear
    >>> print((Linear() * Intersection())([[2]], [[3]]))
    [[12.]]
    """

    _OPERATION = np.multiply

    def _features(self, X: Items, numbering: Numbering) -> FeatureMap:
        return every_product(*(part._features(X, numbering) for part in self._parts))

    def _features_pay(self, A: Items, n_new: int) -> bool:
        return False


class _Rescaled(_Composite):
    """s(a) k(a, b) s(b). A prepared input is the part's, and s for each sample."""

    def _source(self, a: tuple[Any, Floats], b: tuple[Any, Floats]) -> Source:
        return _blocks.ScaledSource(self._parts[0]._source(a[0], b[0]), a[1], b[1])

    def _diagonal(self, a: tuple[Any, Floats]) -> Floats:
        return self._parts[0]._diagonal(a[0]) * a[1] * a[1]

    def _by_position(self, A: Items, weights: Floats, X: Items) -> Floats:
        shares = self._parts[0]._by_position(
            A, weights * self._prepare(A)[1][:, None], X
        )
        return shares * self._prepare(X)[1][:, None, None]


@public("kernels")
class Scaled(_Rescaled):
    """A multiple of a kernel, as `factor * kernel` gives.

    Parameters
    ----------
    kernel : Kernel
        The one to scale.
    factor : float
        At least 0.

    Examples
    --------
    >>> from ksparse.kernels import Linear
    >>> print((10 * Linear())([[2]], [[3]]))
    [[60.]]
    """

    def __init__(self, kernel: Kernel, factor: float) -> None:
        self.kernel = kernel
        self.factor = factor

    def _prepare(self, X: Items) -> tuple[Any, Floats]:
        return self._parts[0]._prepare(X), np.full(count(X), self._root())

    def _root(self) -> float:
        return check_real("factor", self.factor, at_least=0) ** 0.5

    def _features(self, X: Items, numbering: Numbering) -> FeatureMap:
        return self._parts[0]._features(X, numbering).times(self._root())


def _inverse_roots(diagonal: Floats) -> Floats:
    return 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))


@public("kernels")
class Normalized(_Rescaled):
    """A kernel with a unit diagonal, as `kernel.normalized()` gives.

    Parameters
    ----------
    kernel : Kernel
        The one to normalise.

    Examples
    --------
    >>> from ksparse.kernels import Linear
    >>> print(Linear().normalized()([[3, 4]], [[2, 0]]).round(3))
    [[0.6]]
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def _parts(self) -> list[Kernel]:
        return [as_compiled(self.kernel)._in_range()]

    def _prepare(self, X: Items) -> tuple[Any, Floats]:
        prepared = self._parts[0]._prepare(X)
        diagonal = refuse_overflow(self._parts[0]._diagonal(prepared))
        if (diagonal < 0).any():
            raise ValueError(
                f"cannot normalise {self.kernel!r}: k(x, x) is negative for sample "
                f"{np.argmax(diagonal < 0)}"
            )
        return prepared, _inverse_roots(diagonal)

    def _features(self, X: Items, numbering: Numbering) -> FeatureMap:
        kernel = as_compiled(self.kernel)
        found = kernel._features(X, numbering)
        # A new sample's length includes the patterns that have no column.
        diagonal = (
            found.squared_norms
            if numbering.is_learning
            else kernel._diagonal(kernel._prepare(X))
        )
        return found.times(_inverse_roots(refuse_overflow(diagonal)))


@public("kernels")
class OnColumns(_Composite):
    """A kernel on some of the columns, as `kernel.on(columns)` gives.

    Parameters
    ----------
    kernel : Kernel
        The one that reads them.
    columns : int, array-like or slice
        An index, indices, a mask or a slice.

    Examples
    --------
    >>> from ksparse.kernels import Linear
    >>> print(Linear().on(1)([[1, 2]], [[3, 4]]))
    [[8.]]
    """

    def __init__(self, kernel: Kernel, columns: ArrayLike | slice) -> None:
        self.kernel = kernel
        self.columns = columns

    def _indices(self, n_features: int) -> Indices:
        chosen: Any
        try:  # A range, since sparse X may be too wide for an array of its columns.
            if isinstance(self.columns, slice):
                chosen = range(n_features)[self.columns]
            elif np.asarray(self.columns).dtype == bool:
                chosen = np.flatnonzero(np.reshape(self.columns, n_features))
            else:
                chosen = [range(n_features)[k] for k in np.ravel(self.columns)]
        except (IndexError, TypeError, ValueError):
            chosen = []
        indices = np.array(chosen, np.intp)
        if indices.size == 0:
            raise ValueError(
                f"columns must select by position among X's {n_features} columns, "
                f"got {self.columns!r}"
            )
        return indices

    def _select(self, X: Items) -> Items:
        return self._parts[0]._check(take_columns(X, self._indices(X.shape[1])), "X")

    def _check(self, X: Any, name: str) -> Items:
        return check_matrix(X, name)

    def _fit(self, X: Items, weights: Floats | None) -> Self:
        return super()._fit(self._select(X), weights)

    def _prepare(self, X: Items) -> Any:
        return self._parts[0]._prepare(self._select(X))

    def _source(self, a: Any, b: Any) -> Source:
        return self._parts[0]._source(a, b)

    def _diagonal(self, a: Any) -> Floats:
        return self._parts[0]._diagonal(a)

    def _features(self, X: Items, numbering: Numbering) -> FeatureMap:
        found = self._parts[0]._features(self._select(X), numbering)
        columns, name = self._indices(X.shape[1]), found.name

        def renamed(column: int) -> str:
            return re.sub(
                r"x(\d+)", lambda found: f"x{columns[int(found[1])]}", name(column)
            )

        return replace(found, name=renamed)
