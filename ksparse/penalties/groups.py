"""Read and check `groups`, `edges` and `weights`."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._core.aliases import Array, Indices, Matrix
from .._core.arguments import check_integer
from .._core.caching import cached_property
from .._core.exceptions import InputTypeError
from .._core.sparse_arrays import csr
from .._core.validation import check_indices
from .compiled import _prox


def index_arrays(table: Matrix) -> tuple[Indices, Indices]:
    """A CSR matrix's starts and columns, as the compiled operators read them."""
    return table.indptr.astype(np.intp), table.indices.astype(np.intp)


@dataclass(frozen=True)
class Groups:
    """Group g holds `members[starts[g]:starts[g + 1]]`."""

    starts: Indices
    listed: Indices | None  # The members; None stands for every feature, in order.
    n_features: int

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def members(self) -> Indices:
        return np.arange(self.n_features) if self.listed is None else self.listed

    @cached_property
    def owners(self) -> Indices:
        """The group of each of `members`."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def overlap(self) -> bool:
        return self.listed is not None and np.bincount(self.listed).max(initial=0) > 1

    def widened(self, width: int) -> Groups:
        """The same groups of a matrix's rows, as groups of its flattened entries."""
        if width == 1:
            return self
        listed = self.listed
        if listed is not None:
            listed = (listed[:, None] * width + np.arange(width)).ravel()
        return Groups(self.starts * width, listed, self.n_features * width)

    def incidence(self) -> Matrix:
        arrays = np.ones(len(self.members)), self.members, self.starts
        return csr(arrays, (len(self), self.n_features), copy=True)


def _from_lists(lists: Any, name: str, n_features: int) -> Groups:
    if isinstance(lists, np.ndarray) and lists.ndim == 2:
        sizes, flat = np.full(len(lists), lists.shape[1]), lists.ravel()
    else:
        try:
            sizes = np.array([len(g) for g in lists])
            flat = np.array([j for g in lists for j in g])
        except (TypeError, ValueError):
            flat = np.empty((0, 0))
        if flat.ndim != 1:
            raise InputTypeError(f"{name} must be a list of lists of indices")
    members = check_indices(flat, name, n_features, "features")
    groups = Groups(np.r_[0, np.cumsum(sizes)], members, n_features)
    if groups.overlap:
        table = groups.incidence()
        table.sum_duplicates()
        if table.nnz < len(flat):
            group, feature = np.unravel_index(table.argmax(), table.shape)
            raise ValueError(f"{name}[{group}] lists feature {feature} twice")
    return groups


def _is_column_of_labels(groups: Any, n_features: int, lists_may_repeat: bool) -> bool:
    """One entry for each feature, unless they name every feature once, as lists would."""
    if hasattr(groups, "shape"):
        is_column = groups.shape == (n_features, 1)
    else:
        singles = (
            isinstance(g, list | tuple | np.ndarray) and len(g) == 1 for g in groups
        )
        # A mere pair of equal lists is likelier an overlap than two equal labels.
        is_column = (
            not lists_may_repeat and len(groups) == n_features > 2 and all(singles)
        )
    return is_column and set(np.ravel(groups).tolist()) != set(range(n_features))


def check_groups(
    groups: Any, n_features: int, name: str = "groups", labels_are_numbers: bool = False
) -> Groups:
    """A block size, a label for each feature, or a list of index lists.

    Labels give the groups in sorted order, unless `labels_are_numbers` of the groups.
    """
    if isinstance(groups, Integral):
        size = min(check_integer(name, groups, 1), n_features)
        starts = np.arange(0, n_features + size, size)
        starts[-1] = n_features
        return Groups(starts, None, n_features)
    listed = isinstance(groups, Sized) and getattr(groups, "shape", None) != ()
    if not listed or isinstance(groups, str | dict) or len(groups) == 0:
        raise InputTypeError(
            f"{name} must be a block size, labels or lists of indices, got {groups!r}"
        )
    if _is_column_of_labels(groups, n_features, labels_are_numbers):
        raise ValueError(
            f"{name} is a column, which reads as {n_features} lists of one index. For a "
            f"label for each feature, pass np.ravel({name})"
        )
    if np.iterable(first := next(iter(groups))) and not isinstance(first, str | bytes):
        return _from_lists(groups, name, n_features)
    try:
        labels = np.asarray(groups)
        codes = np.unique(labels, return_inverse=True)[1]
    except (TypeError, ValueError):
        raise InputTypeError(f"{name} mixes labels of different kinds") from None
    if labels.shape != (n_features,):
        raise ValueError(f"{name} has {labels.size} labels for {n_features} features")
    # NumPy has turned a NaN among strings into text, and only NaN differs from itself.
    as_given = np.asarray(groups, object) if labels.dtype.kind in "US" else labels
    if (as_given != as_given).any():
        raise ValueError(f"{name} contains NaN")
    if labels_are_numbers:
        codes = check_indices(labels, name, 2**27, "nodes")
    starts = np.r_[0, np.cumsum(np.bincount(codes))]
    return Groups(starts, np.argsort(codes, kind="stable"), n_features)


class GroupDag:
    """Edges from parents to children, without a cycle."""

    def __init__(self, edges: Indices, n_nodes: int) -> None:
        self.edges, self.n_nodes = edges, n_nodes
        self.parent = np.full(n_nodes, -1)  # In a forest; else any one parent.
        self.parent[edges[:, 1]] = edges[:, 0]
        self.is_forest = bool((self.parent[edges[:, 1]] == edges[:, 0]).all())
        self.sorted_order: Indices | None = None  # Parents first, unless numbered so.
        if not (edges[:, 0] < edges[:, 1]).all():
            self.sorted_order = _prox.topological_order(*self.children)
            if len(self.sorted_order) < n_nodes:
                raise ValueError(f"edges has a cycle through the nodes {self._cycle()}")

    @property
    def order(self) -> Indices:
        return (
            np.arange(self.n_nodes) if self.sorted_order is None else self.sorted_order
        )

    @cached_property
    def adjacency(self) -> Matrix:
        return csr((np.ones(len(self.edges)), tuple(self.edges.T)), (self.n_nodes,) * 2)

    @cached_property
    def children(self) -> tuple[Indices, Indices]:
        return index_arrays(self.adjacency)

    def _cycle(self) -> list[int]:
        labels = connected_components(self.adjacency, connection="strong")[1]
        within = labels[self.edges[:, 0]] == labels[self.edges[:, 1]]
        return np.flatnonzero(labels == labels[self.edges[within][0, 0]])[:10].tolist()


def _check_edges(edges: Any) -> Array:
    if isinstance(edges, Iterator):  # It would be empty when read again.
        raise InputTypeError("edges must be a list, got an iterator: use list(edges)")
    try:
        table = np.asarray(edges if isinstance(edges, np.ndarray) else list(edges))
    except (TypeError, ValueError):
        table = np.empty(1)
    if table.size and (table.ndim != 2 or table.shape[1] != 2):
        raise InputTypeError("edges must be a list of (parent, child) pairs")
    return table.reshape(-1, 2)


def check_dag(edges: Any, features: Any, n_features: int) -> tuple[Groups, GroupDag]:
    """What each node owns, and the edges between the nodes."""
    table = _check_edges(edges)
    features = 1 if features is None else features
    owned = check_groups(features, n_features, "features", labels_are_numbers=True)
    table = check_indices(table, "edges", len(owned), "nodes")
    return owned, GroupDag(table, len(owned))
