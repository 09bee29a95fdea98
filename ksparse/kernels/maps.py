"""Explicit feature maps: sparse matrices whose columns have names."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Indices, Matrix
from .._core.machine import memory_budget, require_memory
from .._core.sparse_arrays import csr
from .bins import count_bins
from .numbering import Numbered, Numbering
from .packing import places_in, starts_of

BYTES_AN_ENTRY, NANOSECONDS_AN_ENTRY = 48, 40
"""At the peak while a map is built, and the rough time to build it."""

MOST_COLUMNS = 2**31 - 1


@dataclass(frozen=True)
class FeatureMap:
    matrix: Matrix  # Sparse, with a row for each sample.
    name: Callable[[int], str]

    @property
    def squared_norms(self) -> Floats:
        return self.matrix.power(2) @ np.ones(self.matrix.shape[1])

    def times(self, factors: Floats | float) -> "FeatureMap":
        """With a factor for each row, or one for all."""
        X = self.matrix.tocsr()
        data = X.data * np.repeat(factors * np.ones(X.shape[0]), np.diff(X.indptr))
        return replace(self, matrix=csr((data, X.indices, X.indptr), X.shape))


class FeatureNames(Sequence[str]):
    """The names of a map's columns, each made when it is read, since there may be millions.

    An array of positions or a mask selects several. It pickles as a list.
    """

    def __init__(self, features: FeatureMap) -> None:
        self._name, self._columns = features.name, range(features.matrix.shape[1])

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return list(map(self._name, self._columns[key]))
        if np.ndim(key) == 0:
            return self._name(self._columns[key])
        if np.asarray(key).dtype == bool:
            key = np.flatnonzero(np.reshape(key, len(self)))
        return [self[column] for column in np.ravel(key)]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)

    def __repr__(self) -> str:
        return f"<{len(self)} feature names: {', '.join(self[:5])}{', ...' * (len(self) > 5)}>"


def require_entries(n_entries: float) -> None:
    require_memory(
        BYTES_AN_ENTRY * n_entries,
        "the kernel's feature map",
        "pass fewer samples at a time, or choose a kernel with fewer features",
    )


def map_pays(
    n_words: float, nanoseconds: float, n_entries: Callable[[], float]
) -> bool:
    """Whether so many words are counted in less time than that, and their map fits in memory."""
    if NANOSECONDS_AN_ENTRY * n_words >= nanoseconds:
        return False
    n_bytes = int(BYTES_AN_ENTRY * n_entries())
    return memory_budget(n_bytes) == n_bytes


def require_columns(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise ValueError(
            f"the kernel's feature map would have over {MOST_COLUMNS} columns"
        )


def counted(
    kinds: Numbered, starts: Indices, values: Floats | float = 1.0
) -> FeatureMap:
    """Each kind's total value, where sample i has the things from `starts[i]`."""
    codes, values = kinds.codes, np.full(len(kinds.codes), values, float)
    if codes.min(initial=0) < 0:
        known = np.flatnonzero(codes >= 0)
        codes, values, starts = (
            codes[known],
            values[known],
            np.searchsorted(known, starts),
        )
    counts = count_bins(codes, kinds.size, starts, values)
    return FeatureMap(counts if kinds.size else counts[:, :0], kinds.decode)


def in_unary(counts: FeatureMap, numbering: Numbering) -> FeatureMap:
    """A column for "at least j" of each count, so that products of rows sum the minima."""
    X = counts.matrix.tocsr()
    entry, rank = places_in(X.data.astype(np.intp))
    columns = Numbered(X.indices[entry], X.shape[1], counts.name)
    kinds = numbering.tuples([columns, numbering.integers(rank)])
    named = kinds.read_by(lambda kind: f"{kind[0]} >= {kind[1] + 1}")
    return counted(named, np.searchsorted(entry, X.indptr))


def side_by_side(maps: Iterable[FeatureMap]) -> FeatureMap:
    """The map of a sum of kernels."""
    matrices, names = zip(*((each.matrix, each.name) for each in maps), strict=True)
    starts = starts_of([X.shape[1] for X in matrices]).tolist()

    def name(column: int) -> str:
        part = bisect_right(starts, column) - 1
        return names[part](column - starts[part])

    return FeatureMap(sp.hstack(matrices, format=matrices[0].format).tocsr(), name)


def every_product(left: FeatureMap, right: FeatureMap) -> FeatureMap:
    """The map of a product of kernels."""
    A, B, names = left.matrix.tocsr(), right.matrix.tocsr(), (left.name, right.name)
    n_a, n_b, width = np.diff(A.indptr).astype(np.intp), np.diff(B.indptr), B.shape[1]
    require_columns(A.shape[1] * width)
    require_entries(n_a @ n_b)
    row, place = places_in(n_a * n_b)
    i, j = np.divmod(place, n_b[row])
    i, j = i + A.indptr[row], j + B.indptr[row]
    arrays = (
        A.data[i] * B.data[j],
        A.indices[i] * width + B.indices[j],
        starts_of(n_a * n_b),
    )
    return FeatureMap(
        csr(arrays, (A.shape[0], A.shape[1] * width)),
        lambda column: f"{names[0](column // width)} * {names[1](column % width)}",
    )
