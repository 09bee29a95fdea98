"""Hierarchical kernel learning: an active set of nodes that grows from the root.

    minimise  loss(b + sum of w_v . Phi_v) + mu sum over nodes v of d_v |w_D(v)|

D(v) is v with its descendants, so a node is used only if all its ancestors are.

Bach (2008), Exploring large feature spaces with hierarchical multiple kernel learning.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, checkpoint
from ..stopping import Limits, Outcome, Stop
from .dag_newton import Descendants, Hessian, LagrangianSolver, Quadratic
from .features import Node
from .hierarchies import Hierarchy, Ranking
from .hkl_losses import HklLoss, JointLoss, LossPoint
from .node_set import NodeSet
from .softmax_hessian import SoftmaxHessian

_MOST_MODELS = 60
"""Quadratic models of a loss on one working set. It only guards against a stall."""

_STEP_LENGTHS = 0.5 ** np.arange(40)
"""Tried in turn. Under a rare class the loss is so flat at first that a step overshoots
about as many times as the class is rare."""

_MOST_SWAPS = 2
"""Times that a full set drops its unused nodes for others, which could go on for ever."""

_ROUGH_TOL, _ROUGH_SCANS = 1e-2, 1
_FLAT = (
    0.01  # Of the mean curvature. A rough solve leaves flatter rows out of its Hessian.
)

_LEAST_GROWTH = 50
"""Nodes that one scan may add, or half the set if that is more. A larger batch saves
scans, and spends Newton steps on nodes that come to nothing."""


@dataclass(frozen=True)
class HklSolution:
    # Of the root and the selected nodes, with a column for each output.
    coefficients: dict[Node, Floats]
    intercept: Floats
    objective: float
    restricted_gap: float
    gap: float  # Over the whole DAG.
    outcome: Outcome


class HklSolver:
    """Solves for one mu after another, each from the last solution.

    `limits.tol` bounds the gap relative to the objective. Steps are not limited.
    """

    def __init__(
        self, dag: Hierarchy, loss: HklLoss, max_nodes: int, limits: Limits, team: Team
    ) -> None:
        self.hierarchy = dag
        self.loss = loss
        self.max_nodes = max_nodes
        self.limits, self._tol = limits, limits.tol
        self.team = team
        self.W = NodeSet(dag, team, loss.n_outputs)
        self._point = loss.at(self.W.scores(self.W.w))
        self._objective = self._point.value
        self._finest_gap = limits.goal(self._objective, 0)
        self._bound = 0.0  # On the dual norm of the gradient, within W.

    def first_mu(self) -> float:
        """Estimate where the solution leaves zero; too low, if the time is up."""
        mu = (
            float(np.linalg.norm(self.W.correlations(self._point.residual)))
            / self.W.d[0]
        )
        with abandoned_at(self.limits.deadline):
            mu = max(next(self._violators(0), (0.0,))[0], mu)
        return mu

    def start_from(self, coefficients: Mapping[Node, Floats]) -> None:
        """Take up an earlier solution, as far as it fits this hierarchy."""
        W = self.W
        valid = [(np.inf, node) for node in coefficients if self.hierarchy.has(node)]
        self._grow(iter(valid), 0, self.max_nodes)
        for k, node in enumerate(W.nodes):
            if len(coefficients.get(node, ())) == W.widths[k]:
                W.w[W.entries(k)] = coefficients[node].ravel()
        self._point = self.loss.at(W.scores(W.w))

    def solve(self, mu: float, certify: bool = False) -> HklSolution:
        """Solve at mu. A step that is under way at the deadline is abandoned."""
        outcome, self._tol = Outcome(Stop.TIME, error=np.inf), self.limits.tol
        with abandoned_at(self.limits.deadline):
            explored = self._explore(mu, math.inf)
            outcome = self._certify(mu) if certify else explored
        return self._solution(mu, outcome, outcome.error if certify else np.inf)

    def approach(self, mu: float) -> HklSolution:
        """A rough solution on the way down a path, whose next scan finds what this one missed."""
        outcome, self._tol = Outcome(Stop.TIME), max(self.limits.tol, _ROUGH_TOL)
        with abandoned_at(self.limits.deadline):
            outcome = self._explore(mu, _ROUGH_SCANS)
        return self._solution(mu, outcome, np.inf)

    def _solution(self, mu: float, outcome: Outcome, gap: float) -> HklSolution:
        W = self.W
        used = np.flatnonzero(W.used()).tolist()
        return HklSolution(
            {
                W.nodes[k]: W.w[W.entries(k)].reshape(-1, W.n_outputs).copy()
                for k in used
            },
            self._point.intercept,
            self._objective,
            self._gap(mu, self._bound),
            gap,
            outcome,
        )

    @property
    def _size(self) -> float:
        """What `tol` is relative to."""
        return self._objective - self._point.outlying

    def _gap(self, mu: float, bound: float) -> float:
        dual = self.loss.dual(self._point, mu / max(mu, bound))
        return max(0.0, self._objective - dual)

    def _violators(self, mu: float) -> Ranking:
        checkpoint()
        return self.hierarchy.necessary(self.W, self._point.residual, mu, self.team)

    def _outcome(self, mu: float, bound: float) -> Outcome:
        goal = max(self._tol * self._size, self._finest_gap)
        return self.limits.outcome(0, self._gap(mu, bound), goal)

    def _explore(self, mu: float, most_scans: float) -> Outcome:
        """Solve, and add the nodes that fail the necessary condition, until none does."""
        swaps, n_scans, blocked = 0, 0, False
        self.W.prune()
        while True:
            self._solve_restricted(mu)
            if (n_scans := n_scans + 1) > most_scans and not blocked:
                return self._outcome(mu, self._bound)
            enough = max(_LEAST_GROWTH, len(self.W.nodes) // 2)
            grown, blocked = self._grow(self._violators(mu), mu, enough)
            if grown:
                continue
            if not blocked:
                return self._outcome(mu, self._bound)
            if swaps == _MOST_SWAPS or not self.W.prune():
                return Outcome(Stop.ROOM)
            swaps += 1

    def _certify(self, mu: float) -> Outcome:
        """Add the nodes that fail the sufficient condition, until the whole gap closes."""
        while True:
            r = self._point.residual
            ranking = list(self.hierarchy.sufficient(self.W, r, self.team))
            outside = ranking[0][0] if ranking else 0.0
            outcome = self._outcome(mu, max(self._bound, outside))
            if outcome.converged or outside <= mu:
                return outcome
            if not self._grow(iter(ranking), mu, self.max_nodes)[0]:
                return replace(outcome, stop=Stop.ROOM)
            self._solve_restricted(mu)

    def _grow(self, ranking: Ranking, mu: float, enough: int) -> tuple[bool, bool]:
        """Add about `enough` of the worst nodes, with their ancestors.

        Returns whether any were added, and whether one found no room.
        """
        W, cap, width = self.W, self.max_nodes, self.hierarchy.features.width
        spare_columns = cap * self.hierarchy.columns_per_node - W.n_columns
        new: dict[Node, None] = {}
        blocked = False
        for score, node in ranking:
            if score <= mu or len(new) >= enough:
                break
            checkpoint()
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

    def _evaluate(self, w: Floats, penalty: float) -> tuple[LossPoint, float]:
        point = self.loss.at(self.W.scores(w))
        return point, point.value + penalty

    def _hessian(self) -> Hessian:
        if isinstance(self.loss, JointLoss):
            return SoftmaxHessian(self.W, self.loss, self._point)
        curvature = self._point.curvature
        is_rough = self._tol >= _ROUGH_TOL and not self.loss.is_quadratic
        # A rare pattern may lie in flat rows alone, and would lose all its curvature.
        if is_rough and self.hierarchy.features.are_products:
            curvature = curvature * (curvature > _FLAT * curvature.mean())
        return self.W.hessian(curvature, self.loss.is_quadratic)

    def _solve_restricted(self, mu: float) -> None:
        """Take proximal Newton steps on W. One is enough for the square loss."""
        W, tol = self.W, self._tol
        groups, exact = Descendants(W.ancestry, W.node_of, W.d), self.loss.is_quadratic
        xi, accuracy = mu * W.xi[groups.owner, groups.column], np.inf
        self._objective = self._point.value + mu * groups.value(W.w)
        # An exact model gets a second try, in case rounding spoiled the first.
        for models_left in range(2 if exact else _MOST_MODELS, -1, -1):
            g = W.correlations(self._point.residual)
            self._bound = groups.dual_bound(g, xi)
            gap = self._gap(mu, self._bound)
            if gap <= tol * self._size or not models_left:
                break
            if accuracy < 1e-4 * tol:  # Steps have failed again and again.
                break
            # Far from the optimum, an inexact model is not worth solving closely.
            needed = 0 if exact else gap / self._size / 100
            accuracy = min(accuracy / 2, max(tol / 2, needed))
            outlying = self._point.outlying
            model = Quadratic(
                self._hessian(), W.w, self._point.value - outlying, g, outlying
            )
            is_graded = not self.hierarchy.features.are_products
            goal, xi = LagrangianSolver(model, groups, mu, is_graded).minimize(
                xi, accuracy
            )
            for t in _STEP_LENGTHS:
                w = goal if t == 1 else W.w + t * (goal - W.w)
                point, objective = self._evaluate(w, mu * groups.value(w))
                # The model's solution may be worse than the start, by its accuracy.
                slack = accuracy if t == 1 else 0
                if objective <= self._objective + slack * self._size:
                    W.w, self._point, self._objective = w, point, objective
                    break
        W.xi[groups.owner, groups.column] = xi / mu
