"""Check what a `Graph` is made from: matrices, labels, or a networkx graph."""

import sys
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Indices, Matrix
from .._core.exceptions import InputTypeError, warn
from .._core.sparse_arrays import csr
from .._core.validation import as_floats, check_finite, check_matrix
from .packing import starts_of


class NetworkxGraph(Protocol):
    """A graph of networkx's, which ksparse does not import."""

    def is_multigraph(self) -> bool: ...


def is_networkx(graph: Any) -> bool:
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


def from_networkx(graph: Any, labels: Any, weights: Any, order: Any) -> tuple[Any, ...]:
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


def check_edges(adjacency: Any) -> tuple[Indices, Indices, Floats]:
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


def check_labels(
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
        labels = np.ravel(csr(labels)[sources, neighbors]) if len(sources) else []
    else:
        table = np.asarray(labels, None if hasattr(labels, "shape") else object)
        labels = table[sources, neighbors] if table.shape == (n, n) else labels
    return check_labels(labels, len(sources), "edge_labels", "edges")


def check_order(order: Any, starts: Indices, neighbors: Indices) -> Indices:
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


def read_edge_labels(
    labels: Any, networkx: Any, starts: Indices, neighbors: Indices
) -> Array | None:
    """In the order of `neighbors`. `networkx` is the graph, if it came as one of those."""
    if labels is not None:
        if networkx is not None:
            labels = _labels_of_networkx_edges(networkx, labels)
        return _check_edge_labels(labels, starts, neighbors)
    if networkx and any("label" in data for *_, data in networkx.edges(data=True)):
        try:
            return read_edge_labels("label", networkx, starts, neighbors)
        except ValueError as error:
            # Nobody asked for them, so the graph still serves.
            warn(f"the labels of a graph's edges are left out: {error}")
    return None
