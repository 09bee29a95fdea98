"""Checked data, a loss and a penalty, and their solutions by whichever solver suits them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._core.aliases import Array, Floats, Mask, Matrix
from ..._core.threads import Team
from ...penalties import ElasticNet, Penalty
from ...solvers.linalg.design import Design
from ...solvers.proximal.bands import BandSolver, suits_bands
from ...solvers.proximal.fista import ProximalSolver
from ...solvers.proximal.vertices import VertexSolver, is_one_quantile
from ...solvers.sparse.newton_path import NewtonPaths
from ...solvers.sparse.row_losses import RowLosses
from ...solvers.sparse.row_space import row_space_start
from ...solvers.sparse.smooth_problem import DataTerm, SmoothProblem
from ...solvers.stopping import Limits, worst
from .linear_path import LinearPath

_RIDGE_AS_L1 = 1e-3
"""A ridge zeroes nothing. Its grid starts where that of this `l1_ratio` would, as in glmnet."""

Start = tuple[Floats, Floats]
"""A row of coefficients for each output, and the intercepts."""


@dataclass(frozen=True)
class Task:
    """Minimise term(X W' + b) / total + alpha * penalty(W).

    `method` is "auto", "fista" or "ista".
    """

    X: Matrix
    term: DataTerm
    total: float
    penalty: Penalty
    has_intercept: bool
    standardize: bool = False
    excluded: Mask | None = None
    method: str = "auto"

    @property
    def is_compiled(self) -> bool:
        """Whether Newton's compiled solver takes it."""
        is_known = not isinstance(self.term, RowLosses) or self.term.loss._compiled()
        splits = self.penalty._split(self.X.shape[1])
        return bool(self.method == "auto" and is_known and splits)

    def reweighted(self, factors: Array) -> Self:
        """With a factor on each sample's weight, as for a fold."""
        weights = self.term.row_weights
        total = self.total * float(factors @ weights / weights.sum())
        return replace(self, term=self.term.reweighted(factors), total=total)

    def solver(self, team: Team) -> "TaskSolver":
        return _ByNewton(self, team) if self.is_compiled else _ByFista(self, team)

    def largest_on(self, team: Team) -> float:
        return self.solver(team).largest_alpha()

    def path_on(
        self, factors: Array, alphas: Floats, limits: Limits, team: Team
    ) -> LinearPath:
        return self.reweighted(factors).solver(team).solve(alphas, limits)


class TaskSolver:
    def __init__(self, task: Task, team: Team) -> None:
        self.task, weights = task, task.term.row_weights
        # Cox's likelihood has no intercept, since it ignores one.
        centre = task.has_intercept or not isinstance(task.term, RowLosses)
        self.design = Design(
            task.X, 0 * weights, weights / weights.max(), centre, team, task.standardize
        )
        if task.excluded is not None:
            self.design.exclude(task.excluded)

    def largest_alpha(self) -> float:
        """The least at which every penalised coefficient is zero."""
        raise NotImplementedError

    def solve(
        self, alphas: Floats, limits: Limits, start: Start | None = None
    ) -> LinearPath:
        """For falling alphas. Once the time is up, the last solution is repeated with no bound."""
        raise NotImplementedError


class _ByNewton(TaskSolver):
    def __init__(self, task: Task, team: Team) -> None:
        super().__init__(task, team)
        unit = float(task.term.row_weights.max())
        term, self._total = task.term.reweighted(1 / unit), task.total / unit
        self._origin: Floats = np.zeros(term.n_outputs)
        if (
            isinstance(term, RowLosses)
            and term.loss._by_residual
            and task.has_intercept
        ):
            # A large one would cost the scores digits.
            self._origin = term.first_intercepts()
            term = replace(term, y=term.y - self._origin)
        problem = SmoothProblem(self.design, term, task.penalty, task.has_intercept)
        self._paths = NewtonPaths(problem)

    def largest_alpha(self) -> float:
        return self._paths.largest_level(_RIDGE_AS_L1) / self._total

    def solve(
        self, alphas: Floats, limits: Limits, start: Start | None = None
    ) -> LinearPath:
        design, total, K = self.design, self._total, len(self._origin)
        centre = (design.means + design.shifts) * self.task.has_intercept
        if start is not None:
            W = design.in_own_units(start[0])
            start = W, (start[1] - self._origin + W @ centre) * self.task.has_intercept
        start = start or row_space_start(self._paths.problem, alphas * total, limits)
        found = self._paths.solve(alphas * total, limits, start)
        path, columns = found.path, found.path.columns
        W = path.W.reshape(len(alphas), K, len(columns))
        intercepts = found.intercepts + self._origin - W @ centre[columns]
        if self._paths.problem.loss.links_outputs:  # Only their differences count.
            intercepts -= intercepts.mean(axis=1, keepdims=True)
        proof = path.objectives / total, path.gaps / total
        W, outcome = design.in_given_units(columns, W), path.outcome.scaled(1 / total)
        return LinearPath(columns, W, intercepts, *proof, path.epochs, outcome)


class _ByFista(TaskSolver):
    def __init__(self, task: Task, team: Team) -> None:
        super().__init__(task, team)
        assert isinstance(task.term, RowLosses)
        self._risk = task.term.reweighted(1 / task.total).risk()
        problem = self.design, self._risk, task.penalty
        self._solver: ProximalSolver
        if task.method == "auto" and is_one_quantile(self._risk):
            kind = (
                BandSolver if suits_bands(self.design, task.penalty) else VertexSolver
            )
            self._solver = kind(*problem)
        else:
            self._solver = ProximalSolver(*problem, task.method != "ista")

    def largest_alpha(self) -> float:
        solver, penalty = self._solver, self.task.penalty
        if isinstance(penalty, ElasticNet) and penalty._inherits(ElasticNet):
            as_l1 = ProximalSolver(
                self.design, self._risk, ElasticNet(1, penalty.weights)
            )
            return as_l1.largest_alpha() / (penalty._ratio or _RIDGE_AS_L1)
        if not (solver.penalty.convex and solver.penalty._is_norm):
            raise ValueError("alphas must be a list, since the penalty is not a norm")
        return solver.largest_alpha()

    def solve(
        self, alphas: Floats, limits: Limits, start: Start | None = None
    ) -> LinearPath:
        if start is not None:
            self._solver.start_from(
                self.design.in_own_units(start[0]).T.copy(), start[1]
            )
        fits = self._solver.path(alphas, limits)
        columns = np.arange(self.design.n_columns)
        return LinearPath(
            columns,
            self.design.in_given_units(columns, np.array([fit.W.T for fit in fits])),
            np.array([fit.intercepts for fit in fits]),
            np.array([fit.objective for fit in fits]),
            np.array([fit.gap for fit in fits]),
            np.array([fit.outcome.n_steps for fit in fits]),
            worst(fit.outcome for fit in fits),
        )
