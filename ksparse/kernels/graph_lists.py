"""Collections of graphs: their checks, and their layout end to end."""

from typing import Any

import numpy as np

from .._core.aliases import Array, Floats, Indices, Matrix
from .._core.exceptions import InputTypeError
from .._core.sparse_arrays import csr
from .graph import Graph, label_kind
from .graph_inputs import is_networkx
from .packing import check_each, starts_of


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
    if is_networkx(X) or isinstance(X, Graph):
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
    return f"{label_kind(graph._edge_labels)} on the edges"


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
    return label_kind(graph._labels) + (order if with_order else "")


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
        return csr(arrays, (self.first[-1], self.first[-1]))
