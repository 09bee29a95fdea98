"""Graphs, and collections of them packed into arrays."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Indices, Matrix
from .._core.exceptions import InputTypeError, warn
from .._core.stored import Stored, public
from .._core.validation import as_floats, check_finite, check_matrix, check_weights
from .packing import check_each, starts_of


def _is_networkx(graph: Any) -> bool:
    networkx = sys.modules.get("networkx")
    return networkx is not None and isinstance(graph, networkx.Graph)


def _by_node(graph: Any, values: Any, name: str) -> Any:
    """For a networkx graph, an attribute's name or a mapping as a list."""
    if isinstance(values, str):
        name, values = f"attribute {values!r}", dict(graph.nodes(data=values))
    if not isinstance(values, Mapping):
        return values
    for node in graph:
        if values.get(node) is None:
            raise ValueError(f"{name} is missing for node {node!r}")
    return [values[node] for node in graph]


def _from_networkx(
    graph: Any, labels: Any, weights: Any, order: Any
) -> tuple[Any, ...]:
    if labels is None and any("label" in data for _, data in graph.nodes(data=True)):
        labels = "label"
    if (order := _by_node(graph, order, "neighbor_order")) is not None:
        index = {node: i for i, node in enumerate(graph)}
        order = [[index.get(node, -1) for node in around] for around in order]
    networkx = sys.modules["networkx"]
    return (
        networkx.to_scipy_sparse_array(graph) if graph else np.empty((0, 0)),
        _by_node(graph, labels, "labels"),
        _by_node(graph, weights, "node_weights"),
        order,
    )


def _check_edges(adjacency: Any) -> tuple[Indices, Indices, Floats]:
    """The CSR arrays of a square, non-negative matrix, without zeros."""
    A: Matrix = adjacency
    A = A if sp.issparse(A) else as_floats(A, "adjacency")
    if A.ndim != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"adjacency must be a square matrix, got shape {A.shape}")
    if sp.issparse(A) and A.shape[0]:
        A = check_matrix(A, "adjacency")
        rows, columns = np.repeat(np.arange(A.shape[0]), np.diff(A.indptr)), A.indices
        rows, columns, weights = (each[A.data != 0] for each in (rows, columns, A.data))
    else:
        A = A.toarray() if sp.issparse(A) else A
        rows, columns = np.nonzero(A)
        weights = A[rows, columns].astype(float)
        check_finite(weights, "adjacency")
    if (weights < 0).any():
        at = np.argmax(weights < 0)
        raise ValueError(f"adjacency[{rows[at]}, {columns[at]}] is negative")
    starts = starts_of(np.bincount(rows, minlength=A.shape[0]))
    return starts, columns.astype(np.intp), weights


def _check_labels(
    labels: Any, n_owners: int, name: str = "labels", owners: str = "nodes"
) -> Array:
    if isinstance(labels, Mapping | set):
        raise InputTypeError(
            f"{name} must be in the {owners}' order, got a {type(labels).__name__}"
        )
    given = labels.to_numpy() if hasattr(labels, "to_numpy") else labels
    if isinstance(given, str) or getattr(given, "dtype", None) == "O":
        given = list(given)
    try:
        array = np.array(given)
    except ValueError:
        raise ValueError(f"{name} has vectors of different lengths") from None
    fits = array.ndim in (1, 2) and len(array) == n_owners
    if not fits or (n_owners and not array.size):
        raise ValueError(
            f"{name} must have one entry or one row for each of {n_owners} {owners}, got "
            f"shape {array.shape}"
        )
    if array.ndim == 1 and array.dtype.kind in "US":
        if not all(isinstance(label, str | bytes) for label in given):
            raise InputTypeError(f"{name} mixes strings with numbers or NaN")
        if array.dtype.kind == "S":  # As the string kernels read bytes.
            return np.char.decode(array, "latin-1")
        return array
    if array.ndim == 1 and array.dtype.kind in "biu":
        return array.astype(np.int64)
    if array.ndim == 1 and any(isinstance(x, int) and abs(x) > 2**53 for x in given):
        raise ValueError(
            f"{name} has integers that would be rounded: pass them as strings"
        )
    array = as_floats(array, name)
    check_finite(array, name)
    return array


def _labels_of_networkx_edges(graph: Any, labels: Any) -> Any:
    """An attribute's name, or a mapping from pairs of nodes, as a mapping from pairs of places."""
    if not isinstance(labels, str | Mapping):
        return labels
    index, found = {node: i for i, node in enumerate(graph)}, dict[Any, Any]()
    for r, s, data in graph.edges(data=True):
        label = (
            data.get(labels)
            if isinstance(labels, str)
            else labels.get((r, s), labels.get((s, r)))
        )
        if label is None:
            name = f"attribute {labels!r}" if isinstance(labels, str) else "edge_labels"
            raise ValueError(f"{name} is missing for edge {(r, s)!r}")
        if (
            not np.array_equal(found.setdefault((index[r], index[s]), label), label)
            and graph.number_of_edges(r, s) > 1
        ):
            raise ValueError(f"the parallel edges {(r, s)!r} have different labels")
    return found


def _check_edge_labels(labels: Any, starts: Indices, neighbors: Indices) -> Array:
    n = len(starts) - 1
    sources = np.repeat(np.arange(n), np.diff(starts))
    if isinstance(labels, Mapping):
        edges = list(zip(sources.tolist(), neighbors.tolist(), strict=True))
        labels = [labels.get((r, s), labels.get((s, r))) for r, s in edges]
        for edge, label in zip(edges, labels, strict=True):
            if label is None:
                raise ValueError(f"edge_labels is missing for edge {edge}")
    elif sp.issparse(labels):
        if labels.shape != (n, n):
            raise ValueError(
                f"edge_labels must have the shape of adjacency, got {labels.shape}"
            )
        labels = (
            np.ravel(sp.csr_matrix(labels)[sources, neighbors]) if len(sources) else []
        )
    else:
        table = np.asarray(labels, None if hasattr(labels, "shape") else object)
        labels = table[sources, neighbors] if table.shape == (n, n) else labels
    return _check_labels(labels, len(sources), "edge_labels", "edges")


def _check_order(order: Any, starts: Indices, neighbors: Indices) -> Indices:
    """The edges, with those of each node in the given order."""
    n_nodes, edges = len(starts) - 1, []
    if not hasattr(order, "__len__") or len(order) != n_nodes:
        raise ValueError(
            f"neighbor_order must have one list for each of {n_nodes} nodes"
        )
    for node, around in enumerate(order):
        own = neighbors[starts[node] : starts[node + 1]].tolist()
        edge_to = {other: starts[node] + k for k, other in enumerate(own)}
        given = np.ravel(around).tolist()
        if len(given) != len(own) or set(given) != edge_to.keys():
            raise ValueError(
                f"neighbor_order[{node}] must list each of that node's neighbours once: "
                f"{own!r:.80}, got {given!r:.80}"
            )
        edges += [edge_to[other] for other in given]
    return np.array(edges, np.intp)


@public("kernels")
class Graph(Stored):
    """A directed or undirected graph, which does not change once made.

    Parameters
    ----------
    adjacency : dense or sparse square matrix, or networkx graph
        Entry (r, s) is the weight of the edge from r to s.
    labels : sequence, optional
        A number, a string or a vector for each node.
    node_weights : sequence of float, optional
    neighbor_order : sequence of lists, optional
        Each node's neighbours in cyclic order.
    edge_labels : square matrix, mapping or sequence, optional
        A matrix is read where `adjacency` has an edge. A mapping's key (r, s) also serves the
        edge (s, r), unless that has its own. A sequence follows the edges row by row.

    Notes
    -----
    With networkx, each optional argument may also be an attribute's name, or a mapping from
    nodes or from edges. `labels` and `edge_labels` default to the attribute "label".
    """

    def __init__(
        self,
        adjacency: Any,
        labels: Any = None,
        node_weights: Any = None,
        neighbor_order: Any = None,
        edge_labels: Any = None,
    ) -> None:
        networkx = adjacency if _is_networkx(adjacency) else None
        if networkx is not None:
            adjacency, labels, node_weights, neighbor_order = _from_networkx(
                adjacency, labels, node_weights, neighbor_order
            )
        self._starts, self._neighbors, self._edge_weights = _check_edges(adjacency)
        n = self.n_nodes
        self._labels = None if labels is None else _check_labels(labels, n)
        self._node_weights = None
        if node_weights is not None:
            weights = check_weights(node_weights, "node_weights", n, "node")
            self._node_weights = weights.copy()
        self._edge_labels = self._read_edge_labels(edge_labels, networkx)
        self._ordered = neighbor_order is not None
        if self._ordered:
            edges = _check_order(neighbor_order, self._starts, self._neighbors)
            self._neighbors = self._neighbors[edges]
            self._edge_weights = self._edge_weights[edges]
            if self._edge_labels is not None:
                self._edge_labels = self._edge_labels[edges]

    def _read_edge_labels(self, labels: Any, networkx: Any) -> Array | None:
        if networkx is not None and labels is not None:
            labels = _labels_of_networkx_edges(networkx, labels)
        elif networkx is not None and any(
            "label" in data for *_, data in networkx.edges(data=True)
        ):
            try:
                return self._read_edge_labels("label", networkx)
            except (
                ValueError
            ) as error:  # Nobody asked for them, so the graph still serves.
                warn(f"the labels of a graph's edges are left out: {error}")
        return (
            None
            if labels is None
            else _check_edge_labels(labels, self._starts, self._neighbors)
        )

    @property
    def n_nodes(self) -> int:
        return len(self._starts) - 1

    @property
    def adjacency(self) -> Matrix:
        """As a CSR matrix. This and the other properties return copies."""
        arrays = self._edge_weights, self._neighbors, self._starts
        return sp.csr_matrix(arrays, (self.n_nodes, self.n_nodes)).sorted_indices()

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
        return (
            f"<Graph of {self.n_nodes} nodes with {_label_kind(self._labels)}{edges}>"
        )


def _label_kind(labels: Array | None) -> str:
    """Labels of different kinds cannot be compared."""
    if labels is None:
        return "no labels"
    if labels.ndim == 2:
        return f"labels of {labels.shape[1]} dimensions"
    return "string labels" if labels.dtype.kind == "U" else "number labels"


def _check_graph(item: Any, name: str) -> Graph:
    try:
        return item if isinstance(item, Graph) else Graph(item)
    except ValueError as error:
        raise type(error)(f"{name}: {error}") from None


def check_graphs(
    X: Any, name: str, same_order: bool = False, with_edges: bool = False
) -> list[Graph]:
    """Graphs with one kind of label, and if `with_edges` one kind of edge label.

    If `same_order`, all have an order or none has.
    """
    if _is_networkx(X) or isinstance(X, Graph):
        raise InputTypeError(f"{name} must be a list of graphs, got one graph")
    graphs = check_each(X, name, _check_graph, "graphs")
    _require_one_kind(
        [(i, kind_of(g, same_order)) for i, g in enumerate(graphs) if g.n_nodes], name
    )
    if with_edges and any(g._edge_labels is not None for g in graphs):
        _require_one_kind(
            [(i, _edge_kind_of(g)) for i, g in enumerate(graphs) if len(g._neighbors)],
            name,
        )
    return graphs


def _require_one_kind(kinds: list[tuple[int, str]], name: str) -> None:
    for i, kind in kinds:
        if kind != kinds[0][1]:
            raise ValueError(
                f"{name}[{i}] has {kind}, but {name}[{kinds[0][0]}] has {kinds[0][1]}"
            )


def require_same_kind(known: str | None, new: str | None) -> None:
    """None is for graphs without nodes, or without edges, which suit any others."""
    if known and new and known != new:
        raise ValueError(
            f"cannot compare graphs that have {new} with ones that have {known}"
        )


def _edge_kind_of(graph: Graph) -> str:
    return f"{_label_kind(graph._edge_labels)} on the edges"


def edge_kind(graphs: list[Graph]) -> str | None:
    return next((_edge_kind_of(g) for g in graphs if len(g._neighbors)), None)


def all_edge_labels(graphs: list[Graph]) -> Array | None:
    labels = [
        g._edge_labels
        for g in graphs
        if g._edge_labels is not None and len(g._neighbors)
    ]
    if not labels:
        return None
    if sum(map(len, labels)) != sum(len(g._neighbors) for g in graphs):
        raise ValueError("a graph is damaged: its edge labels do not fit its edges")
    return np.concatenate(labels)


def kind_of(graph: Graph, with_order: bool) -> str:
    """What two graphs must share to be compared, in the words of an error."""
    order = " and a neighbor_order" if graph._ordered else " and no neighbor_order"
    return _label_kind(graph._labels) + (order if with_order else "")


def all_labels(graphs: list[Graph]) -> Array | None:
    labels = [g._labels for g in graphs if g._labels is not None and len(g._labels)]
    return np.concatenate(labels) if labels else None


class Packed:
    """Graph i has the nodes from `first[i]`, and node r the edges from `starts[r]`.

    `neighbors` are numbered within their own graph.
    """

    def __init__(self, graphs: list[Graph]) -> None:
        self.sizes = np.array([len(g._starts) for g in graphs]) - 1
        self.first = starts_of(self.sizes)
        steps = np.diff(np.concatenate([g._starts for g in graphs]))
        self.degrees = np.delete(steps, self.first[1:-1] + np.arange(len(graphs) - 1))
        self.starts = starts_of(self.degrees)
        self.neighbors = np.concatenate([g._neighbors for g in graphs], dtype=np.intp)
        self.edge_weights = np.concatenate([g._edge_weights for g in graphs])
        self.node_weights = np.ones(self.first[-1])
        if any(g._node_weights is not None for g in graphs):
            self.node_weights = np.concatenate(
                [
                    np.ones(g.n_nodes) if g._node_weights is None else g._node_weights
                    for g in graphs
                ]
            )
        self.ordered = any(g._ordered and g.n_nodes for g in graphs)
        # Compiled loops trust these arrays, and they may come from a stored model.
        limits = np.repeat(np.repeat(self.sizes, self.sizes), self.degrees)
        if (
            not len(limits) == len(self.neighbors) == len(self.edge_weights)
            or len(self.node_weights) != self.first[-1]
            or ((self.neighbors < 0) | (self.neighbors >= limits)).any()
        ):
            raise ValueError("a graph is damaged: its edges do not fit its nodes")

    def ends(self) -> tuple[Indices, Indices]:
        """The nodes that each edge goes from and to, numbered across all the graphs."""
        sources = np.repeat(np.arange(self.first[-1]), self.degrees)
        return sources, self.neighbors + np.repeat(self.first[:-1], self.sizes)[sources]

    def adjacency(self, weights: Floats | None = None) -> Matrix:
        """Of all the graphs, along the diagonal, with their own weights or with others."""
        arrays = (
            np.array(self.edge_weights if weights is None else weights, float),
            self.ends()[1],
            self.starts,
        )
        return sp.csr_matrix(arrays, (self.first[-1], self.first[-1]))
