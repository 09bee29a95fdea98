"""The DAGs that hierarchical kernel learning explores, and their optimality conditions.

W is a set of nodes that is closed under ancestors, r is the weighted residual of the
problem on W, and g_u = Phi_u r. A source is a node outside W whose parents are all in W.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.machine import require_memory
from ..._core.threads import Team, checkpoint, slices
from .dag_newton import TallHessian, WideHessian

Node = tuple[tuple[int, int], ...]
"""(variable, level) pairs, by variable. Levels start at 1, and the root has no pair."""

Ranking = Iterator[tuple[float, Node]]
"""Nodes, each with the mu below which it fails a condition, the largest first."""

ROOT: Node = ()
ROOT_WEIGHT = 0.1
"""The root's d_v, as in Bach's toolbox."""

_WIDE = 1.5
"""Columns per sample and node, above which a Newton system is solved among the samples.
That form is the smaller one from 1 on, but it needs more products."""


class Features:
    """A node's features are the root's times the tensor product of its blocks.

    `blocks[i][j - 1]` is level j of variable i. Every array has a column per sample.
    """

    def __init__(self, root: Floats, blocks: Sequence[Sequence[Floats]]) -> None:
        self.root, self.blocks = root, blocks
        self._all_single = all(len(block) == 1 for each in blocks for block in each)

    def width(self, node: Node) -> int:
        if self._all_single:
            return 1
        return prod(len(self.blocks[i][j - 1]) for i, j in node)

    def of(self, node: Node) -> Floats:
        rows = self.root[None]
        for i, j in node:
            rows = (rows[:, None] * self.blocks[i][j - 1]).reshape(-1, len(self.root))
        return rows


class Hierarchy:
    columns_per_node: float = np.inf  # On average, in a working set at its cap.
    cheap_to_certify = False

    def __init__(self, features: Features, beta: float) -> None:
        self.features, self.beta = features, beta

    def depth(self, node: Node) -> int:
        raise NotImplementedError

    def weight(self, node: Node) -> float:
        return self.beta ** self.depth(node) if node else ROOT_WEIGHT

    def ancestors(self, node: Node) -> list[Node]:
        """List them with parents before children, and so the node itself last."""
        raise NotImplementedError

    def necessary(self, W: NodeSet, r: Floats, floor: float, team: Team) -> Ranking:
        """Rank nodes u with |g_u| > floor times the weight of u's ancestors outside W."""
        raise NotImplementedError

    def sufficient(self, W: NodeSet, r: Floats, team: Team) -> Ranking:
        """Rank the sources. W holds the optimum at any mu that none of them exceeds."""
        raise NotImplementedError


class NodeSet:
    """Nodes, closed under ancestors, with their features and their part of a solution."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self.nodes: list[Node] = []
        self.index: dict[Node, int] = {}
        self.ancestry = np.zeros((0, 0), bool)
        self.w: Floats = np.zeros(0)
        self.xi: Floats = np.zeros((0, 0))  # By node and column, over mu.
        self._gram: Floats = np.zeros((0, 0))  # Of the leading columns.
        self._room = np.empty((0, len(hierarchy.features.root)))
        self.add([ROOT])

    def _renumber(self, nodes: list[Node]) -> None:
        self.nodes, self.index = nodes, {node: k for k, node in enumerate(nodes)}
        widths = [self.hierarchy.features.width(node) for node in nodes]
        self.starts = np.cumsum([0, *widths])
        self.node_of = np.repeat(np.arange(len(nodes)), widths)
        self.d = np.array([self.hierarchy.weight(node) for node in nodes])

    @property
    def Phi(self) -> Floats:
        """The features, a row for each, not centred."""
        return self._room[: len(self.w)]

    def columns(self, k: int) -> slice:
        return slice(self.starts[k], self.starts[k + 1])

    def add(self, nodes: list[Node]) -> None:
        n_old, m_old = len(self.nodes), len(self.w)
        self._renumber(self.nodes + nodes)
        m, n = len(self.node_of), self._room.shape[1]
        if m > len(self._room):
            what = f"a working set of {m} features"
            require_memory(8 * m * (2 * n + 4 * min(m, n)), what, "lower max_nodes")
            old, self._room = self.Phi, np.empty((max(2 * m, min(512, 2**22 // n)), n))
            self._room[:m_old] = old
        self.w = np.pad(self.w, (0, m - m_old))
        self.xi = np.pad(self.xi, [(0, len(nodes)), (0, m - m_old)])
        self.ancestry = np.pad(self.ancestry, (0, len(nodes)))
        for k, node in enumerate(nodes, n_old):
            checkpoint()
            self._room[self.columns(k)] = self.hierarchy.features.of(node)
            above = [self.index[v] for v in self.hierarchy.ancestors(node)]
            self.ancestry[above, k] = True

    def used(self) -> Mask:
        """Mark the root, and the nodes with a non-zero at or below them."""
        return np.asarray(self.ancestry[:, np.r_[0, self.node_of[self.w != 0]]].any(1))

    def prune(self) -> bool:
        """Drop the unused nodes, and say whether there were any."""
        keep = self.used()
        if keep.all():
            return False
        columns = np.flatnonzero(keep[self.node_of])
        for new in np.flatnonzero(columns != np.arange(len(columns))):
            self._room[new] = self._room[columns[new]]
        known = columns[columns < len(self._gram)]
        self._gram = self._gram[known][:, known]
        self.w, self.xi = self.w[columns], self.xi[keep][:, columns]
        self.ancestry = self.ancestry[keep][:, keep]
        self._renumber([self.nodes[k] for k in np.flatnonzero(keep)])
        return True

    def hessian(self, curvature: Floats, unchanged: bool) -> TallHessian | WideHessian:
        """The loss's Hessian, once the intercept is minimised out.

        If the curvature is `unchanged`, only the new columns are computed.
        """
        Phi, root = self.Phi, np.sqrt(curvature)
        (m, n), mass = Phi.shape, curvature / curvature.sum()
        if m > _WIDE * (n + len(self.nodes)):
            centred = Phi - (Phi @ mass)[:, None]
            return WideHessian(centred * root, self.node_of)
        known = len(self._gram) if unchanged else 0
        G, means = np.zeros((m, m)), Phi[known:] @ mass
        G[:known, :known] = self._gram[:known, :known]
        for part in slices(n, 1024):
            checkpoint()
            new = Phi[known:, part] - means[:, None]
            new *= root[part]
            G[known:, known:] += new @ new.T
            new *= root[part]
            G[known:, :known] += new @ Phi[:known, part].T  # One centred side suffices.
        G[:known, known:] = G[known:, :known].T
        self._gram = G
        return TallHessian(G)


def ranked(scores: Floats, nodes: Sequence[Node], floor: float = -1.0) -> Ranking:
    order = np.argsort(-scores, kind="stable")
    return ((float(scores[k]), nodes[k]) for k in order if scores[k] > floor)


class Listed(Hierarchy):
    """A DAG in full, below the root. Its k-th node is level 1 of variable k."""

    cheap_to_certify = True

    def __init__(
        self, features: Features, beta: float, ancestry: Mask, depths: Indices
    ) -> None:
        super().__init__(features, beta)
        self._ancestry, self._depths = ancestry, depths
        self._nodes: list[Node] = [((k, 1),) for k in range(len(depths))]

    def depth(self, node: Node) -> int:
        return int(self._depths[node[0][0]])

    def ancestors(self, node: Node) -> list[Node]:
        above = np.flatnonzero(self._ancestry[:, node[0][0]] if node else [])
        return [ROOT, *sorted((self._nodes[k] for k in above), key=self.depth)]

    def _ratios(self, W: NodeSet, r: Floats) -> tuple[Floats, Mask]:
        outside = np.array([node not in W.index for node in self._nodes])
        missing = (outside * self.beta**self._depths) @ self._ancestry
        sizes = np.array([np.linalg.norm(K[0] @ r) for K in self.features.blocks])
        return sizes / np.where(outside, missing, np.inf), outside

    def necessary(self, W: NodeSet, r: Floats, floor: float, team: Team) -> Ranking:
        return ranked(self._ratios(W, r)[0], self._nodes, floor)

    def sufficient(self, W: NodeSet, r: Floats, team: Team) -> Ranking:
        ratios, outside = self._ratios(W, r)
        is_source = outside & (self._ancestry[outside].sum(axis=0) == 1)
        bounds = np.sqrt(self._ancestry @ ratios**2)
        return ranked(np.where(is_source, bounds, -1), self._nodes)
