"""Kernels that compare the walks, or the tree-shaped walks, of two graphs."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from math import comb
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Indices, Items
from .._core.arguments import check_flags, check_integer, check_real
from .._core.exceptions import warn
from .._core.machine import require_memory
from .._core.parameters import KW_ONLY, public_fields
from .._core.threads import checkpoint
from .base import Kernel, Rescalable, as_compiled, fit_kernel
from .bins import distinct_rows
from .compiled import Source, _structured
from .gram import Gram
from .graph import Graph
from .graph_lists import (
    Packed,
    all_edge_labels,
    all_labels,
    check_graphs,
    edge_kind,
    kind_of,
    require_same_kind,
)
from .labelled import Labelled
from .maps import FeatureMap, counted, require_entries, side_by_side
from .numbering import Numbered, Numbering
from .series import check_convergence

_MOST_MOVES = 2_000_000  # Rows of `_subset_moves`' table, which Python builds: 48 MB.
_LONGEST_NAMED = 100  # Steps of a walk in a feature map. Names are built by recursion.


def _numbered_together(a: Array, b: Array) -> tuple[Indices, Indices]:
    """The numbers need no order, so rows are hashed whole."""
    labels = a if b is a else np.concatenate([a, b])
    if labels.dtype.kind == "U":
        numbers = np.unique(labels, return_inverse=True)[1]
    else:
        numbers = distinct_rows(labels.reshape(len(labels), -1).copy())[1]
    return numbers[: len(a)], numbers[-len(b) :]


class _EqualLabels(Kernel):
    def _source(self, a: Array, b: Array) -> Source:
        return _structured.EqualitySource(checkpoint, *_numbered_together(a, b))


@dataclass
class _Side:
    graphs: Packed
    kind: str | None  # None if there is no node at all.
    labels: Any  # Prepared by the node kernel.
    edge_kind: str | None = None  # None too if edge labels are not asked for.
    edge_labels: Array | None = None
    undirected: bool = False  # Found only for the series.
    own: Floats | None = None  # Each graph with itself, for the normalised form.


def _subset_moves(degree: int, arity: int) -> tuple[Indices, Indices, Indices]:
    """The tables of `Branching` in walk_steps.pxi."""
    if sum(a * comb(degree, a) for a in range(1, min(arity, degree) + 1)) > _MOST_MOVES:
        raise ValueError(
            f"a node with {degree} neighbours has too many subsets for arity={arity}: "
            "lower arity, or give the graphs a neighbor_order"
        )
    number: dict[tuple[int, ...], int] = {(): 0}
    growing: list[tuple[int, ...]] = [()]
    moves, counts = [], [(1, 0)]
    for j in range(degree):
        for subset in [(*smaller, j) for smaller in growing]:
            number[subset] = len(number)
            if len(subset) < arity:
                growing.append(subset)
            for k, member in enumerate(subset):
                rest = subset[:k] + subset[k + 1 :]
                moves.append((number[subset], number[rest], member))
        counts.append((len(number), len(moves)))
    sizes = np.array([len(subset) for subset in number], np.intp)
    return np.array(moves, np.intp).reshape(-1, 3), sizes, np.array(counts, np.intp)


def _label_sequences(
    graphs: Labelled, n_steps: int, numbering: Numbering
) -> Iterator[FeatureMap]:
    """For each length from 0, each graph's weight of walks with each sequence of labels."""
    kinds, starts, values = (
        graphs.nodes,
        np.arange(graphs.first[-1] + 1),
        graphs.node_weights,
    )
    for steps_left in range(n_steps, -1, -1):
        yield counted(kinds, starts[graphs.first], values)
        if not steps_left:
            return
        by_start = counted(kinds, starts, values).matrix.tocsr()
        require_entries(2 * np.diff(by_start.indptr)[graphs.targets].sum())
        onward = sp.coo_array(by_start[graphs.targets])
        edge, source = onward.row, graphs.sources[onward.row]
        steps = [graphs.nodes[source]] + (
            [] if graphs.edges is None else [graphs.edges[edge]]
        )
        kinds = numbering.tuples(
            [*steps, Numbered(onward.col.astype(np.intp), kinds.size, kinds.decode)]
        ).read_by("-".join)
        starts = np.searchsorted(source, np.arange(len(starts)))
        values = onward.data * graphs.edge_weights[edge] * graphs.node_weights[source]


class _OnGraphs(Rescalable):
    n_steps: Any
    decay: float | None
    node_kernel: Any
    edge_labels: bool | None

    def _arity(self) -> int:
        return 1

    def _steps(self) -> tuple[int, float]:
        """n_steps and decay, with -1 for None."""
        decay = -1.0
        if self.decay is not None:
            decay = check_real("decay", self.decay, at_least=0)
        if self.n_steps is not None or self._arity() > 1:
            return check_integer("n_steps", self.n_steps, 0), decay
        if self.decay is None:
            raise ValueError(
                "n_steps=None sums walks of every length, and needs a decay"
            )
        return -1, decay

    def _check(self, X: Any, name: str) -> list[Graph]:
        if self.edge_labels is not None:
            check_flags(edge_labels=self.edge_labels)
        return check_graphs(X, name, self._arity() > 1, bool(self.edge_labels))

    @property
    def _nodes(self) -> Kernel:
        if self.node_kernel is None:
            return _EqualLabels()
        return as_compiled(self.node_kernel)

    def _node_samples(self, X: list[Graph]) -> Items:
        """The labels of all the nodes, as the node kernel reads them."""
        labels = all_labels(X)
        if self.node_kernel is None:
            return np.zeros(sum(g.n_nodes for g in X)) if labels is None else labels
        if labels is None:
            raise ValueError("node_kernel needs labels, and the graphs have none")
        are_words = labels.dtype.kind == "U"
        samples = labels.tolist() if are_words else labels.reshape(len(labels), -1)
        try:
            return self._nodes._check(samples, "labels")
        except ValueError:
            if len(X) == 1:
                raise
            for i, graph in enumerate(X):  # Again, to name the graph.
                try:
                    if graph.n_nodes:
                        self._node_samples([graph])
                except ValueError as error:
                    raise type(error)(f"graph {i}: {error}") from None
            raise

    def _fit(self, X: list[Graph], weights: Floats | None) -> Self:
        fitted, sizes = copy(self), [g.n_nodes for g in X]
        self._steps()  # Only to check them.
        if self.edge_labels is None and any(g._edge_labels is not None for g in X):
            warn(
                f"{type(self).__name__} ignores the graphs' edge labels. Pass edge_labels=True "
                "to use them, or False to say that you mean this"
            )
        shares = np.repeat(np.ones(len(X)) if weights is None else weights, sizes)
        if self.node_kernel is not None and shares.any():
            samples = self._node_samples(X)
            fitted.node_kernel = fit_kernel(self.node_kernel, samples, shares)
        return fitted

    def _prepare(self, X: list[Graph]) -> _Side:
        graphs, (n_steps, decay) = Packed(X), self._steps()
        if graphs.first[-1] == 0:
            return _Side(graphs, None, None, own=np.zeros((len(X), 2)))
        samples = self._node_samples(X)
        kind = kind_of(X[graphs.sizes.argmax()], self._arity() > 1)
        side = _Side(graphs, kind, self._nodes._prepare(samples))
        if self.edge_labels:
            side.edge_kind, side.edge_labels = edge_kind(X), all_edge_labels(X)
        if n_steps < 0:
            self._require_memory(graphs, graphs)
            codes = (
                np.zeros(len(graphs.neighbors))
                if side.edge_labels is None
                else side.edge_labels
            )
            A, labels = (
                graphs.adjacency(),
                graphs.adjacency(Numbering().values(codes).codes + 1.0),
            )
            check_convergence(graphs, labels, Gram(self._nodes, samples).block, decay)
            side.undirected = (A != A.T).nnz == (labels != labels.T).nnz == 0
        if self._unit:
            side.own = self._counts(side, side).wide_diagonal()
        return side

    def _require_memory(self, a: Packed, b: Packed) -> None:
        n, m = int(a.sizes.max()), int(b.sizes.max())
        what = f"comparing graphs of {n} and {m} nodes"
        require_memory(64 * n * m, what, "use smaller graphs")

    def _counts(self, a: _Side, b: _Side) -> _structured.WalkSource:
        nodes: Source
        if a.kind is None or b.kind is None:  # It is never asked for a value.
            nodes = _EqualLabels()._source(np.zeros(1), np.zeros(1))
        else:
            require_same_kind(a.kind, b.kind)
            require_same_kind(a.edge_kind, b.edge_kind)
            nodes = self._nodes._source(a.labels, b.labels)
        self._require_memory(a.graphs, b.graphs)
        steps, undirected = self._steps(), a.undirected and b.undirected
        source = _structured.WalkSource(
            checkpoint, a.graphs, b.graphs, nodes, *steps, undirected
        )
        if a.edge_labels is not None and b.edge_labels is not None:
            source.label_edges(*_numbered_together(a.edge_labels, b.edge_labels))
        return source

    def _source(self, a: _Side, b: _Side) -> Source:
        source = self._counts(a, b)
        if self._unit and a.own is not None and b.own is not None:
            source.divide_by(a.own, b.own)
        return source

    def _diagonal(self, a: _Side) -> Floats:
        if a.own is not None:
            return np.sign(a.own[:, 0])
        return self._counts(a, a).diagonal(len(a.graphs.sizes))

    def _is_definite(self) -> bool | None:
        return self.node_kernel is None or self._nodes._is_definite()


@public_fields("kernels")
class Walk(_OnGraphs):
    """The sum, over pairs of walks of `n_steps` edges, of the node kernel along them.

    A pair counts for the product of `node_kernel` over its n_steps + 1 pairs of nodes,
    times the weights of all its nodes and edges.

    `features` needs a finite `n_steps` and the default node kernel, and names a walk like
    "C-C-O", or with edge labels "C-1-C-2-O".

    Parameters
    ----------
    n_steps : int or None
        The walks' length. With `decay`, None sums the whole series.
    decay : float or None
        If given, shorter walks count too, from 0 steps up, and one of j steps is weighted
        by decay^j.
    node_kernel : Kernel or None
        None is 1 for equal labels, or without labels, and otherwise 0.
    edge_labels : bool or None
        Whether the edges' labels must be equal too. None ignores them, with a warning.

    References
    ----------
    Gärtner, Flach and Wrobel (2003), On graph kernels: hardness results and efficient
    alternatives, COLT.

    Examples
    --------
    >>> from ksparse.kernels import Graph, Walk
    >>> print(Walk(1)([Graph([[0, 1], [1, 0]], labels=["C", "O"])]))
    [[2.]]
    """

    _NEEDS_SAMPLES = True

    n_steps: int | None = 3
    decay: float | None = None
    node_kernel: Kernel | None = None
    _: KW_ONLY
    edge_labels: bool | None = None

    def _features(self, X: list[Graph], numbering: Numbering) -> FeatureMap:
        n_steps, decay = self._steps()
        if not 0 <= n_steps <= _LONGEST_NAMED or self.node_kernel is not None:
            raise ValueError(
                f"Walk has a feature map only for n_steps up to {_LONGEST_NAMED}, and "
                "without a node_kernel"
            )
        walks = enumerate(
            _label_sequences(
                Labelled(X, numbering, bool(self.edge_labels)), n_steps, numbering
            )
        )
        return side_by_side(
            each.times(abs(decay) ** (j / 2))
            for j, each in walks
            if decay >= 0 or j == n_steps
        )


@public_fields("kernels")
class TreeWalk(_OnGraphs):
    """As `Walk`, but each step may go on to several distinct neighbours.

    Without a `neighbor_order`, any neighbours of one node are matched in every way with as
    many of the other's. With one, a run of consecutive neighbours is matched, in order,
    with a run of the other's.

    The rest is as in `Walk`.

    Parameters
    ----------
    n_steps
        The depth of every leaf.
    arity : int
        The most children of a node.
    branch_weight : float
        The factor for each child after a node's first.

    References
    ----------
    Harchaoui and Bach (2007), Image classification with segmentation graph kernels, CVPR.

    Examples
    --------
    >>> from ksparse.kernels import Graph, TreeWalk
    >>> print(TreeWalk(1)([Graph([[0, 1, 1], [1, 0, 0], [1, 0, 0]])]))
    [[18.]]
    """

    n_steps: int = 3
    arity: int = 2
    _: KW_ONLY
    decay: float | None = None
    node_kernel: Kernel | None = None
    branch_weight: float = 1.0
    edge_labels: bool | None = None

    def _arity(self) -> int:
        return check_integer("arity", self.arity, 1)

    def _counts(self, a: _Side, b: _Side) -> _structured.WalkSource:
        source, arity = super()._counts(a, b), self._arity()
        weight = check_real("branch_weight", self.branch_weight, at_least=0)
        if arity > 1:
            p, q = (int(side.graphs.degrees.max(initial=0)) for side in (a, b))
            cyclic = a.graphs.ordered
            degree = 0 if cyclic or arity == 2 else min(p, q)  # Those need no subsets.
            moves, sizes, counts = _subset_moves(degree, arity)
            n_spare = p * q + q + len(sizes)
            source.branch(arity, weight, cyclic, n_spare, moves, sizes, counts)
        return source
