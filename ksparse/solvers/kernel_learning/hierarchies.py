"""The DAGs that hierarchical kernel learning explores, and their optimality conditions.

W is a set of nodes that is closed under ancestors, r is the weighted residual of the
problem on W, with a row for each output, and g_u = Phi_u r. A source is a node outside W
whose parents are all in W.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.threads import Team
from .features import ROOT, Features, Node
from .node_set import NodeSet

Ranking = Iterator[tuple[float, Node]]
"""Nodes, each with the mu below which it fails a condition, the largest first."""

ROOT_WEIGHT = 0.1
"""The root's d_v, as in Bach's toolbox."""


class Hierarchy:
    columns_per_node: float = np.inf  # On average, in a working set at its cap.
    cheap_to_certify = False

    def __init__(self, features: Features, beta: float) -> None:
        self.features, self.beta = features, beta

    def depth(self, node: Node) -> int:
        raise NotImplementedError

    def has(self, node: Node) -> bool:
        """Whether a node of an earlier fit is one of this DAG."""
        blocks = self.features.blocks
        return all(i < len(blocks) and j <= len(blocks[i]) for i, j in node)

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
        sizes = np.array([np.linalg.norm(K[0] @ r.T) for K in self.features.blocks])
        return sizes / np.where(outside, missing, np.inf), outside

    def necessary(self, W: NodeSet, r: Floats, floor: float, team: Team) -> Ranking:
        return ranked(self._ratios(W, r)[0], self._nodes, floor)

    def sufficient(self, W: NodeSet, r: Floats, team: Team) -> Ranking:
        ratios, outside = self._ratios(W, r)
        is_source = outside & (self._ancestry[outside].sum(axis=0) == 1)
        bounds = np.sqrt(self._ancestry @ ratios**2)
        return ranked(np.where(is_source, bounds, -1), self._nodes)
