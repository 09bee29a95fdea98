"""Hierarchical kernel learning: an active set of nodes that grows from the root.

    minimise  loss(b + sum of w_v . Phi_v) + mu sum over nodes v of d_v |w_D(v)|

D(v) is v with its descendants, so a node is used only if all its ancestors are.

Bach (2008), Exploring large feature spaces with hierarchical multiple kernel learning.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Mask
from ..._core.deadline import Deadline
from ..._core.machine import require_memory
from ..._core.threads import Team, checkpoint, slices
from .dag_newton import (
    Descendants,
    Hessian,
    Quadratic,
    TallHessian,
    WideHessian,
    minimize,
)
from .hierarchies import ROOT, Hierarchy, Node, Ranking
from .hkl_losses import HklLoss, LossPoint

_MOST_MODELS = 60  # Quadratic models of the loss, on one working set.
_MOST_SWAPS = 2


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
        """The root, and the nodes with a non-zero at or below them."""
        return np.asarray(self.ancestry[:, np.r_[0, self.node_of[self.w != 0]]].any(1))

    def prune(self) -> bool:
        """Drop the unused nodes, if there are any."""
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

    def hessian(self, curvature: Floats, unchanged: bool) -> Hessian:
        """Of the loss, once the intercept is minimised out."""
        Phi, root = self.Phi, np.sqrt(curvature)
        (m, n), mass = Phi.shape, curvature / curvature.sum()
        if m > 1.5 * (n + len(self.nodes)):
            return WideHessian((Phi - (Phi @ mass)[:, None]) * root, self.node_of)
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


@dataclass(frozen=True)
class Limits:
    tol: float  # On the gap, relative to the objective.
    max_nodes: int
    deadline: Deadline


@dataclass(frozen=True)
class HklSolution:
    coefficients: dict[Node, Floats]  # Of the root and the selected nodes.
    intercept: float
    objective: float
    restricted_gap: float
    gap: float  # Over the whole DAG.
    outcome: str  # "converged", or what ran out: "nodes", "time" or "rounding".


class HklSolver:
    """Solves for one mu after another, each from the last solution."""

    def __init__(
        self, hierarchy: Hierarchy, loss: HklLoss, limits: Limits, team: Team
    ) -> None:
        self.hierarchy = hierarchy
        self.loss = loss
        self.limits = limits
        self.team = team
        self.W = NodeSet(hierarchy)
        self._point = loss.at(np.zeros(len(loss.weights)))
        self._objective = self._point.value
        self._bound = 0.0  # On the dual norm of the gradient, within W.

    def first_mu(self) -> float:
        """About where the solution leaves zero."""
        r = self._point.residual
        ranking = self.hierarchy.necessary(self.W, r, 0, self.team)
        at_root = abs(float(self.W.Phi[0] @ r)) / self.W.d[0]
        return max(next(ranking, (0.0,))[0], at_root)

    def start_from(self, coefficients: Mapping[Node, Floats]) -> None:
        """Take up an earlier solution, as far as it fits this hierarchy."""
        blocks, W = self.hierarchy.features.blocks, self.W
        valid = [
            (np.inf, node)
            for node in coefficients
            if all(i < len(blocks) and j <= len(blocks[i]) for i, j in node)
        ]
        self._grow(iter(valid), 0, self.limits.max_nodes)
        for k, node in enumerate(W.nodes):
            if len(coefficients.get(node, ())) == len(W.w[W.columns(k)]):
                W.w[W.columns(k)] = coefficients[node]

    def solve(self, mu: float, certify: bool = False) -> HklSolution:
        W, deadline = self.W, self.limits.deadline
        W.prune()
        outcome, outside = self._explore(mu), np.inf
        while certify:
            r = self._point.residual
            ranking = list(self.hierarchy.sufficient(W, r, self.team, deadline))
            outside = ranking[0][0] if ranking else 0.0
            if self._is_close(mu, max(self._bound, outside)):
                outcome = "converged"
            elif deadline.passed:
                outcome = "time"
            elif outside > mu:
                outcome = "nodes"
                if self._grow(iter(ranking), mu, self.limits.max_nodes)[0]:
                    self._solve_restricted(mu)
                    continue
            else:
                outcome = "rounding"
            break
        used = np.flatnonzero(W.used()).tolist()
        return HklSolution(
            {W.nodes[k]: W.w[W.columns(k)].copy() for k in used},
            self._point.intercept,
            self._objective,
            self._gap(mu, self._bound),
            self._gap(mu, max(self._bound, outside)) if certify else np.inf,
            outcome,
        )

    def _gap(self, mu: float, bound: float) -> float:
        dual = self.loss.dual(self._point, mu / max(mu, bound))
        return max(0.0, self._objective - dual)

    def _is_close(self, mu: float, bound: float) -> bool:
        return self._gap(mu, bound) <= self.limits.tol * self._objective

    def _explore(self, mu: float) -> str:
        """Solve, and add the nodes that fail the necessary condition, until none does."""
        W, swaps = self.W, 0
        while True:
            self._solve_restricted(mu)
            if self.limits.deadline.passed:
                return "time"
            ranking = self.hierarchy.necessary(W, self._point.residual, mu, self.team)
            grown, blocked = self._grow(ranking, mu, max(50, len(W.nodes) // 2))
            if grown:
                continue
            if not blocked:
                return "converged" if self._is_close(mu, self._bound) else "rounding"
            # Nodes that came to nothing make room, but not for ever: they may return.
            if swaps == _MOST_SWAPS or not W.prune():
                return "nodes"
            swaps += 1

    def _grow(self, ranking: Ranking, mu: float, enough: int) -> tuple[bool, bool]:
        """Add the worst nodes, with ancestors. Whether any fitted, and any did not."""
        W, cap, width = self.W, self.limits.max_nodes, self.hierarchy.features.width
        spare_columns = cap * self.hierarchy.columns_per_node - len(W.w)
        new: dict[Node, None] = {}
        blocked = False
        for score, node in ranking:
            if score <= mu or len(new) >= enough:
                break
            above = self.hierarchy.ancestors(node)
            missing = [v for v in above if v not in W.index and v not in new]
            spare_columns -= sum(map(width, missing))
            if len(W.nodes) + len(new) + len(missing) > cap or spare_columns < 0:
                blocked = True
                break
            new |= dict.fromkeys(missing)
        if new:
            W.add(list(new))
        return bool(new), blocked

    def _evaluate(
        self, w: Floats, groups: Descendants, mu: float
    ) -> tuple[LossPoint, float]:
        point = self.loss.at(w @ self.W.Phi)
        return point, point.value + mu * groups.value(w)

    def _solve_restricted(self, mu: float) -> None:
        """Proximal Newton steps on W. One is enough for the square loss."""
        W, tol, deadline = self.W, self.limits.tol, self.limits.deadline
        groups, exact = Descendants(W.ancestry, W.node_of, W.d), self.loss.is_quadratic
        xi, accuracy = mu * W.xi[groups.owner, groups.column], np.inf
        self._point, self._objective = self._evaluate(W.w, groups, mu)
        for models_left in range(2 if exact else _MOST_MODELS, -1, -1):
            g = W.Phi @ self._point.residual
            self._bound = groups.dual_bound(g, xi)
            if self._is_close(mu, self._bound) or deadline.passed or not models_left:
                break
            if accuracy < 1e-4 * tol:  # Steps have failed again and again.
                break
            gap = 0 if exact else self._gap(mu, self._bound) / self._objective
            accuracy = min(accuracy / 2, max(tol / 2, gap / 100))
            hessian = W.hessian(self._point.curvature, unchanged=exact)
            model = Quadratic(hessian, W.w, self._point.value, g)
            goal, xi = minimize(model, groups, mu, xi, accuracy, deadline)
            for t in 0.5 ** np.arange(12):
                w = goal if t == 1 else W.w + t * (goal - W.w)
                point, objective = self._evaluate(w, groups, mu)
                # The model's solution may be worse than the start, by its accuracy.
                if objective <= self._objective * (1 + accuracy * (t == 1)):
                    W.w, self._point, self._objective = w, point, objective
                    break
        W.xi[groups.owner, groups.column] = xi / mu
