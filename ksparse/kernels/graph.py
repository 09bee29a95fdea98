"""One graph, with its labels and weights."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

from .._core.aliases import Array, ArrayLike, Floats, Indices, Matrix, MatrixLike
from .._core.sparse_arrays import as_matrix, csr
from .._core.stored import Stored, public
from .._core.validation import check_weights
from .graph_inputs import (
    NetworkxGraph,
    check_edges,
    check_labels,
    check_order,
    from_networkx,
    is_networkx,
    read_edge_labels,
)


@public("kernels")
class Graph(Stored):
    """A directed or undirected graph, which does not change once made.

    Parameters
    ----------
    adjacency : dense or sparse square matrix, or networkx graph
        Entry (r, s) is the weight of the edge from r to s.
    labels : sequence
        A number, a string or a vector for each node.
    node_weights : sequence of float
        A weight for each node, 1 by default.
    neighbor_order : sequence of lists
        Each node's neighbours in cyclic order.
    edge_labels : square matrix, mapping or sequence
        A matrix is read where `adjacency` has an edge. A mapping's key (r, s) also serves
        the edge (s, r), unless that has its own. A sequence follows the edges row by row.

    Notes
    -----
    With networkx, each optional argument may also be an attribute's name, or a mapping from
    nodes or from edges. `labels` and `edge_labels` default to the attribute "label", and an
    edge's "weight" is used if it has one.

    Examples
    --------
    >>> from ksparse.kernels import Graph
    >>> graph = Graph([[0, 1], [1, 0]], labels=["C", "O"])
    >>> print(graph.n_nodes, graph.adjacency.nnz)
    2 2
    """

    def __init__(
        self,
        adjacency: MatrixLike | NetworkxGraph,
        labels: Iterable[Hashable] | None = None,
        node_weights: ArrayLike | None = None,
        neighbor_order: Iterable[Iterable[int]] | None = None,
        edge_labels: MatrixLike | Iterable[Hashable] | None = None,
    ) -> None:
        networkx = adjacency if is_networkx(adjacency) else None
        if networkx is not None:
            adjacency, labels, node_weights, neighbor_order = from_networkx(
                adjacency, labels, node_weights, neighbor_order
            )
        self._starts, self._neighbors, self._edge_weights = check_edges(adjacency)
        n = self.n_nodes
        self._labels = None if labels is None else check_labels(labels, n)
        self._node_weights = None
        if node_weights is not None:
            weights = check_weights(node_weights, "node_weights", n, "node")
            self._node_weights = weights.copy()
        self._edge_labels = read_edge_labels(
            edge_labels, networkx, self._starts, self._neighbors
        )
        self._ordered = neighbor_order is not None
        if self._ordered:
            edges = check_order(neighbor_order, self._starts, self._neighbors)
            self._neighbors = self._neighbors[edges]
            self._edge_weights = self._edge_weights[edges]
            if self._edge_labels is not None:
                self._edge_labels = self._edge_labels[edges]

    @property
    def n_nodes(self) -> int:
        return len(self._starts) - 1

    @property
    def adjacency(self) -> Matrix:
        """As a CSR matrix. This and the other properties return copies."""
        arrays = self._edge_weights, self._neighbors, self._starts
        return as_matrix(csr(arrays, (self.n_nodes, self.n_nodes)).sorted_indices())

    @property
    def labels(self) -> Array | None:
        return None if self._labels is None else self._labels.copy()

    @property
    def edge_labels(self) -> Array | None:
        """In the order of `adjacency.nonzero()`."""
        if self._edge_labels is None:
            return None
        sources = np.repeat(np.arange(self.n_nodes), np.diff(self._starts))
        return self._edge_labels[np.lexsort([self._neighbors, sources])]

    @property
    def node_weights(self) -> Floats | None:
        return None if self._node_weights is None else self._node_weights.copy()

    @property
    def neighbor_order(self) -> list[Indices] | None:
        if not self._ordered:
            return None
        return np.split(self._neighbors.copy(), self._starts[1:])[:-1]

    def __repr__(self) -> str:
        edges = "" if self._edge_labels is None else " and edge labels"
        return f"<Graph of {self.n_nodes} nodes with {label_kind(self._labels)}{edges}>"


def label_kind(labels: Array | None) -> str:
    """Labels of different kinds cannot be compared."""
    if labels is None:
        return "no labels"
    if labels.ndim == 2:
        return f"labels of {labels.shape[1]} dimensions"
    return "string labels" if labels.dtype.kind == "U" else "number labels"
