"""The elastic net on several targets that share their features."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ..._core.machine import require_memory, thread_count
from ..._core.threads import team_of
from ...losses import Square
from ...penalties import Group
from ...penalties.groups import check_groups
from ...penalties.modified import Modified
from ...solvers.linalg.design import Design
from ...solvers.proximal.fista import ProximalSolver
from ...solvers.proximal.risk import Risk
from ...solvers.sparse.group_lasso import solve_group_lasso
from ...solvers.sparse.group_problem import GroupProblem
from ...solvers.sparse.path_driver import SparsePath
from ...solvers.stopping import Limits
from .descent import Descent, proximal_path
from .storing import warn_if_inexact

_PROXIMAL_STEPS = 10  # That count as one of `max_iter`, being weaker than a sweep.


class SharedDescent(Descent):
    """A path's W has a row for each alpha and task. Block descent takes no ridge."""

    def _problem(self, design: Design) -> GroupProblem:
        p, Y = design.n_columns, design.targets(self.data.y)[0]
        return GroupProblem(design, Y, check_groups(1, p), np.ones(p))

    def _first_level(self, design: Design) -> float:
        return self._problem(design).largest_level()

    def solve(
        self,
        design: Design,
        alphas: Floats,
        limits: Limits,
        start: Floats | None = None,
    ) -> SparsePath:
        if self.l1_ratio == 1:
            return solve_group_lasso(
                self._problem(design), alphas * design.total, limits, start
            )
        p, Y = design.n_columns, self.data.y - design.targets(self.data.y)[1]
        risk = Risk(Square(), Y, design.weights[:, None] / design.total, Y.shape[1])
        penalty = Modified(Group(1, np.full(p, self.l1_ratio)), 1 - self.l1_ratio)
        solver = ProximalSolver(design, risk, penalty)
        if start is not None:
            solver.start_from(
                start.T.copy(), design.intercepts(np.arange(p), start) - design.y_mean
            )
        limits = replace(limits, max_steps=_PROXIMAL_STEPS * limits.max_steps)
        return proximal_path(solver, alphas, limits, design.total)

    def path(
        self,
        alphas: Any,
        eps: Any,
        limits: Limits,
        n_jobs: Any,
        verbose: bool | int,
        start: Floats | None = None,
    ) -> tuple[Floats, Floats, Floats, Floats, list[int]]:
        """As for one target, but the coefficients and the intercepts have a row for each task."""
        p, k = self.data.X.shape[1], self.data.y.shape[1]
        with team_of(thread_count(n_jobs)) as team:
            design = self.data.design(team)
            grid = self.grid(design, alphas, eps)
            what = f"a path of {k} x {p} x {len(grid)} coefficients"
            require_memory(16 * k * p * len(grid), what, "use fewer alphas")
            with limits.reporting("path", len(grid), verbose) as limits:
                start = None if start is None else design.in_own_units(start)
                path = self.linear_path(design, self.solve(design, grid, limits, start))
        warn_if_inexact("The path", path.outcome)
        coefs: Floats = path.coefficients(p).transpose(1, 2, 0).astype(self.data.dtype)
        return grid, coefs, path.intercepts.T, path.gaps, path.steps.tolist()
