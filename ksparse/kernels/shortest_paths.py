"""The shortest-path kernel."""

from typing import Any, Self

import numpy as np

from .._core.aliases import Floats, Indices
from .._core.exceptions import warn
from .._core.parameters import KW_ONLY, public_fields
from .._core.threads import checkpoint
from .bins import distinct_rows
from .compiled import _structured
from .graph import Graph
from .labelled import Labelled, OnLabels
from .maps import FeatureMap, counted, require_entries
from .numbering import Numbered, Numbering

_PATHS_AT_ONCE = 1 << 16
"""They are listed and then counted by kind, while the list is in the cache."""

_LOW = 2**32 - 1  # The second of two numbers in one key.


def _name(kind: tuple[Any, ...]) -> str:
    first, length, last = kind
    return f"{':'.join(first)} -{length}- {':'.join(last[::-1])}"


def _count_paths(
    graphs: Labelled, leaving: Indices, arriving: Indices
) -> tuple[Indices, Floats]:
    """Rows of (graph and length, first and last end), in order of the graphs, and their counts."""
    searches = distinct_rows(np.c_[graphs.sources, leaving])[0]
    ends, arrivals = distinct_rows(np.c_[graphs.targets, arriving])
    finder = _structured.PathFinder(
        graphs, leaving, arriving, arrivals, len(ends), checkpoint
    )
    room = np.empty(
        (_PATHS_AT_ONCE + np.diff(graphs.starts[graphs.first]).max(), 2), np.int64
    )
    kinds, counts, done, n_kinds = [room[:0]], [np.zeros(0, np.intp)], 0, 0
    while done < len(searches):
        done, n_paths = finder.list_paths(searches, done, _PATHS_AT_ONCE, room)
        distinct, label = distinct_rows(room[:n_paths])
        if (n_kinds + len(distinct)).bit_length() > n_kinds.bit_length():
            require_entries(2 * (n_kinds + len(distinct)))
        n_kinds += len(distinct)
        kinds.append(distinct.copy())
        counts.append(np.bincount(label))
    return np.concatenate(kinds), np.concatenate(counts, dtype=float)


@public_fields("kernels")
class ShortestPath(OnLabels):
    """The number of pairs of shortest paths that have equal lengths and equal labels at their ends.

    Each ordered pair of distinct nodes counts once, if a path leads from one to the other. With
    edge labels, an end is a node's label with that of the path's edge there, and a pair of nodes
    counts once for each different pair of ends among its shortest paths.

    Parameters
    ----------
    edge_labels : bool, default=True
        Whether to use edge labels, if the graphs have them.

    Notes
    -----
    A length is a number of edges: weights are not used. A graph takes time in proportion to its
    nodes times its edges. Features are named like "C -3- O", or with edge labels "C:1 -3- 2:O".

    References
    ----------
    Borgwardt and Kriegel (2005), Shortest-path kernels on graphs, ICDM.

    Examples
    --------
    >>> from ksparse.kernels import Graph, ShortestPath
    >>> pair = [[0, 1], [1, 0]]
    >>> ShortestPath()([Graph(pair, "CO"), Graph(pair, "CC")])
    array([[2., 0.],
           [0., 4.]])
    """

    _: KW_ONLY
    edge_labels: bool = True

    def _fit(self, X: list[Graph], weights: Floats | None) -> Self:
        edge_weights = np.concatenate([graph._edge_weights for graph in X])
        if (edge_weights != edge_weights[:1]).any():
            warn(
                "ShortestPath counts edges, and ignores their weights. To use those as labels, "
                "pass them as edge_labels, with adjacency != 0"
            )
        return super()._fit(X, weights)

    def _features(self, X: list[Graph], numbering: Numbering) -> FeatureMap:
        graphs = Labelled(X, numbering, self.edge_labels)
        columns = [graphs.nodes[np.r_[graphs.sources, graphs.targets]]]
        if graphs.edges is not None:
            columns.append(graphs.edges[np.tile(np.arange(len(graphs.sources)), 2)])
        ends = numbering.tuples(columns)
        leaving, arriving = np.split(ends.codes + 1, 2)
        paths, counts = _count_paths(graphs, leaving, arriving)
        first, last = (
            Numbered(codes - 1, ends.size, ends.decode)
            for codes in (paths[:, 1] >> 32, paths[:, 1] & _LOW)
        )
        kinds = numbering.tuples([first, numbering.integers(paths[:, 0] & _LOW), last])
        return counted(
            kinds.read_by(_name),
            np.searchsorted(paths[:, 0] >> 32, np.arange(len(X) + 1)),
            counts,
        )
