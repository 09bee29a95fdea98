"""Type aliases: first for checked values, then for what users may pass."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike as ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

Matrix: TypeAlias = Any
"""A checked 2-D array or SciPy sparse matrix."""

Items: TypeAlias = Any
"""What a kernel reads: a Matrix, or a list of sets, strings or graphs."""


class SparseMatrix(Protocol):
    """A sparse array or matrix of SciPy's, in any layout."""

    def tocsr(self) -> Any: ...


class Splitter(Protocol):
    """A cross-validator, such as scikit-learn's `GroupKFold`."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[Any]: ...


class Predictor(Protocol):
    """A fitted model, of ours or of another library's."""

    def predict(self, X: Any, /) -> Any: ...


MatrixLike: TypeAlias = ArrayLike | SparseMatrix
SamplesLike: TypeAlias = MatrixLike | Sequence[object]
"""Rows of numbers, or the sets, strings or graphs that a kernel reads."""

TargetsLike: TypeAlias = MatrixLike | Sequence[object]
"""Numbers, labels, or several of either for each sample."""

GroupsLike: TypeAlias = (
    ArrayLike | Sequence[Iterable[Any]] | Mapping[Any, Iterable[Any]]
)
"""A size, a label for each feature, or the features of each group."""

WeightsLike: TypeAlias = ArrayLike | Mapping[Any, float]
"""One for each feature or group, or some of them by name."""

ClassWeight: TypeAlias = str | Mapping[Any, float] | None
Folds: TypeAlias = int | Splitter | Iterable[Sequence[ArrayLike]] | None
Scoring: TypeAlias = str | Callable[..., float] | None
# The text keeps `numpy.random` from being imported with this module.
Seed: TypeAlias = (
    "int | np.integer[Any] | np.random.Generator | np.random.RandomState | None"
)
