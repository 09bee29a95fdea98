"""The nodes in use, and products with their features.

The features are held if they are few. Otherwise each pass makes them again, a run of rows at a
time, so that memory does not grow with the rows times the columns.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np

from ..._core.aliases import Floats, Mask
from ..._core.machine import require_memory
from ..._core.threads import Team, checkpoint, slices
from .compiled import _dag_newton
from .dag_newton import TallHessian, WideHessian
from .features import ROOT, Features, Node

_MOST_HELD = 1 << 24  # Entries of the features, unless they are wide.
_HELD_RUN, _MADE_RUN, _FACTORS_RUN = 1024, 256, 4096
"""Rows. Those that are made stay in the cache, and their factors come in longer runs."""

_WIDE = 1.5
"""Columns per sample and node, above which a Newton system is solved among the samples.
That form is the smaller one from 1 on, but it needs more products."""


class WeightedDag(Protocol):
    """What a set asks of its `hierarchies.Hierarchy`."""

    features: Features

    def weight(self, node: Node) -> float: ...
    def ancestors(self, node: Node) -> list[Node]: ...


class NodeSet:
    """Nodes, closed under ancestors, with their part of a solution.

    w has `n_outputs` entries for each column of features, side by side.
    """

    def __init__(self, hierarchy: WeightedDag, team: Team, n_outputs: int = 1) -> None:
        self.hierarchy, self.team, self.n_outputs = hierarchy, team, n_outputs
        self.nodes: list[Node] = []
        self.index: dict[Node, int] = {}
        self.ancestry = np.zeros((0, 0), bool)
        self.w: Floats = np.zeros(0)
        self.xi: Floats = np.zeros((0, 0))  # By node and entry of w, over mu.
        self.n_rows, self.n_columns = len(hierarchy.features.root), 0
        self._gram: Floats = np.zeros((0, 0))  # Of the leading columns.
        self._room: Floats | None = np.empty((0, self.n_rows))
        self.add([ROOT])

    def _renumber(self, nodes: list[Node]) -> None:
        self.nodes, self.index = nodes, {node: k for k, node in enumerate(nodes)}
        self.widths = [self.hierarchy.features.width(node) for node in nodes]
        self.starts = np.cumsum([0, *self.widths])
        self.n_columns = int(self.starts[-1])
        self.node_of = np.repeat(
            np.arange(len(nodes)), self.n_outputs * np.array(self.widths)
        )
        self.d = np.array([self.hierarchy.weight(node) for node in nodes])

    def entries(self, k: int) -> slice:
        """Those of w that node k has."""
        return slice(
            self.n_outputs * self.starts[k], self.n_outputs * self.starts[k + 1]
        )

    def _hold(self, n_old: int) -> None:
        """Compute the features of the nodes after the first `n_old`, if they are to be held."""
        m, n = self.n_columns, self.n_rows
        can_stream = self.hierarchy.features.are_products and m < n
        if self._room is None or (m * n > _MOST_HELD and can_stream):
            self._room = None
            return
        if m > len(self._room):
            what = f"a working set of {m} features"
            require_memory(8 * m * (2 * n + 4 * min(m, n)), what, "lower max_nodes")
            old = self._room[: self.starts[n_old]]
            self._room = np.empty((max(2 * m, min(512, 2**22 // n)), n))
            self._room[: len(old)] = old
        for k in range(n_old, len(self.nodes)):
            checkpoint()
            self._room[self.starts[k] : self.starts[k + 1]] = (
                self.hierarchy.features.of(self.nodes[k])
            )

    def add(self, nodes: list[Node]) -> None:
        n_old, size = len(self.nodes), len(self.w)
        self._renumber(self.nodes + nodes)
        self.w = np.pad(self.w, (0, len(self.node_of) - size))
        self.xi = np.pad(self.xi, [(0, len(nodes)), (0, len(self.w) - size)])
        self.ancestry = np.pad(self.ancestry, (0, len(nodes)))
        for k, node in enumerate(nodes, n_old):
            self.ancestry[
                [self.index[v] for v in self.hierarchy.ancestors(node)], k
            ] = True
        self._hold(n_old)

    def used(self) -> Mask:
        """Mark the root, and the nodes with a non-zero at or below them."""
        return np.asarray(self.ancestry[:, np.r_[0, self.node_of[self.w != 0]]].any(1))

    def prune(self) -> bool:
        """Drop the unused nodes, and say whether there were any."""
        keep = self.used()
        if keep.all():
            return False
        columns, entries = np.flatnonzero(keep.repeat(self.widths)), keep[self.node_of]
        if self._room is not None:
            for new in np.flatnonzero(columns != np.arange(len(columns))):
                self._room[new] = self._room[columns[new]]
        known = columns[columns < len(self._gram)]
        self._gram = self._gram[np.ix_(known, known)]
        self.w, self.xi = self.w[entries], self.xi[keep][:, entries]
        self.ancestry = self.ancestry[keep][:, keep]
        self._renumber([self.nodes[k] for k in np.flatnonzero(keep)])
        return True

    def _made(self, share: slice) -> Iterator[tuple[slice, Floats]]:
        """A node is the one without its last variable, times that variable's block."""
        features, nodes = self.hierarchy.features, self.nodes[1:]
        lasts = list(dict.fromkeys(node[-1] for node in nodes))
        ends = np.cumsum([1, *(features.width((last,)) for last in lasts)]).tolist()
        spans = dict(zip(lasts, pairwise(ends), strict=True))
        stems = [self.index[node[:-1]] for node in nodes]
        recipe = np.c_[
            self.starts[stems],
            self.starts[1:][stems],
            np.reshape([spans[node[-1]] for node in nodes], (-1, 2)),
        ].astype(np.intp)
        room = np.empty(self.n_columns * _MADE_RUN)
        for first in range(share.start, share.stop, _FACTORS_RUN):
            rows = slice(first, min(first + _FACTORS_RUN, share.stop))
            factors = np.vstack(
                [features.root[rows], *(features.block(i, j, rows) for i, j in lasts)]
            )
            for run in slices(factors.shape[1], _MADE_RUN):
                Phi = room[: self.n_columns * (run.stop - run.start)].reshape(
                    self.n_columns, -1
                )
                _dag_newton.multiply_out(factors, run.start, recipe, Phi)
                yield slice(first + run.start, first + run.stop), Phi

    def total(self, function: Callable[[slice, Floats], Floats]) -> Floats:
        """The sum of a function of each run of rows and its features, which are not centred."""

        def add_up(share: slice) -> Floats:
            if self._room is None:
                runs = self._made(share)
            else:
                parts = (
                    slice(a, min(a + _HELD_RUN, share.stop))
                    for a in range(share.start, share.stop, _HELD_RUN)
                )
                runs = ((part, self._room[: self.n_columns, part]) for part in parts)
            total = function(*next(runs))
            for run in runs:
                checkpoint()
                total += function(*run)
            return total

        size = max(_HELD_RUN, -(-self.n_rows // self.team.size))
        first, *rest = self.team.map(add_up, slices(self.n_rows, size))
        return sum(rest, first)

    def scores(self, w: Floats) -> Floats:
        """A row for each output."""
        w = w.reshape(self.n_columns, -1).T
        if self._room is not None:
            return w @ self._room[: self.n_columns]
        scores = np.zeros((len(w), self.n_rows))

        def fill(rows: slice, Phi: Floats) -> Floats:
            scores[:, rows] = w @ Phi
            return np.zeros(0)

        if w.any():
            self.total(fill)
        return scores

    def correlations(self, R: Floats) -> Floats:
        """Of each column with each row of R, laid out as w."""
        if self._room is not None:
            return (self._room[: self.n_columns] @ R.T).ravel()
        return self.total(lambda rows, Phi: Phi @ R[:, rows].T).ravel()

    def is_wide(self) -> bool:
        return self._room is not None and self.n_columns > _WIDE * (
            self.n_rows + len(self.nodes)
        )

    def hessian(self, curvature: Floats, unchanged: bool) -> TallHessian | WideHessian:
        """The loss's Hessian, once the intercept is minimised out."""
        if not self.is_wide():
            return TallHessian(self.gram(curvature, unchanged))
        assert self._room is not None
        Phi = self._room[: self.n_columns]
        centred = Phi - (Phi @ (curvature / curvature.sum()))[:, None]
        return WideHessian(centred * np.sqrt(curvature), self.node_of)

    def gram(self, curvature: Floats, unchanged: bool) -> Floats:
        """Of the centred features. An `unchanged` curvature needs only the new columns."""
        m, known = self.n_columns, len(self._gram) if unchanged else 0
        if known == m:
            return self._gram
        root, means = (
            np.sqrt(curvature),
            self.correlations(curvature[None] / curvature.sum()),
        )

        def products(rows: slice, Phi: Floats) -> Floats:
            roots = root[rows]
            if 2 * np.count_nonzero(roots) < len(roots):
                Phi, roots = Phi.compress(roots > 0, axis=1), roots[roots > 0]
            new, out = Phi[known:] - means[known:, None], np.empty((m, m - known))
            new *= roots
            np.matmul(new, new.T, out=out[known:])
            if known:  # One centred side suffices.
                new *= roots
                np.matmul(Phi[:known], new.T, out=out[:known])
            return out

        G = np.empty((m, m))
        G[:known, :known], G[:, known:] = (
            self._gram[:known, :known],
            self.total(products),
        )
        G[known:, :known] = G[:known, known:].T
        self._gram = G
        return G
