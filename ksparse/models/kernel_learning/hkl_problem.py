"""A hierarchical model's checked data, and its fit at one alpha."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Items
from ..._core.deadline import Deadline
from ..._core.threads import Team, map_tasks, team_of
from ..._core.validation import take
from ...losses import Logistic, Loss, Softmax, Square
from ...solvers.kernel_learning.grid import GridShape
from ...solvers.kernel_learning.hierarchies import Hierarchy
from ...solvers.kernel_learning.hkl import HklSolution, HklSolver
from ...solvers.kernel_learning.hkl_losses import (
    HklLoss,
    JointLoss,
    LogisticLoss,
    SharedLoss,
    SquareLoss,
)
from ...solvers.stopping import Limits, Stop
from ..common.margins import merge_cases
from .bases import Basis
from .basis import Expansion, Terms

_STEP = 10**0.2
"""The ratio of the alphas on the way down to the one that is wanted. Longer steps are
fewer, but each lets in more nodes that come to nothing."""

_MOST_STEPS = 40
"""Such steps, which span eight decades. A longer way is taken in longer steps."""


@dataclass(frozen=True)
class HklProblem:
    """The solver sees the targets (y - centre) / unit, and alpha / unit."""

    basis: Basis
    shape: GridShape
    max_nodes: int
    X: Items
    targets: Floats  # A row for each output.
    weights: Floats
    loss: Loss  # In the solver's units.
    centre: float = 0.0
    unit: float = 1.0

    @property
    def has_classes(self) -> bool:
        return self.loss.target != "real"

    @property
    def machines(self) -> range:
        """Each is solved alone, and has one output or them all."""
        return range(1 if isinstance(self.loss, Softmax) else len(self.targets))

    def on(self, weights: Floats) -> "HklProblem":
        """Keep the rows that have some of these weights, which then sum to 1.

        Equal rows are merged, so that a weight acts exactly as repeated rows.
        """
        # Several outputs are indicators of classes, so one number tells them apart.
        keys = np.arange(len(self.targets), 0, -1) @ self.targets
        codes = np.unique(keys, return_inverse=True)[1]
        rows, totals = merge_cases(self.X, codes, weights)
        X, targets = take(self.X, rows), self.targets[:, rows]
        return replace(self, X=X, targets=targets, weights=totals / totals.sum())

    def expand(self, deadline: Deadline) -> Expansion:
        return self.basis.fit(self.X, self.weights, self.shape, deadline)

    def mu(self, alpha: Any) -> Any:
        """Put alpha in the solver's units, within a range where its square is finite."""
        return np.clip(alpha / self.unit, 1e-100, 1e100)

    def _risk(self, machine: int) -> HklLoss:
        if isinstance(self.loss, Softmax):
            return JointLoss(self.targets.argmax(axis=0), self.weights)
        y = self.targets[machine]
        if isinstance(self.loss, Square | Logistic):
            return (LogisticLoss if self.has_classes else SquareLoss)(y, self.weights)
        if self.loss._log_link and not y.any():
            raise ValueError(
                "y is 0 in all the rows of a fit or a fold, so its logarithm has no mean"
            )
        return SharedLoss(self.loss, y, self.weights)

    def solver(
        self, dag: Hierarchy, machine: int, limits: Limits, team: Team
    ) -> HklSolver:
        return HklSolver(dag, self._risk(machine), self.max_nodes, limits, team)

    def solve(
        self,
        dag: Hierarchy,
        alpha: float,
        certify: bool,
        start: Terms | None,
        limits: Limits,
        n_threads: int,
    ) -> list[HklSolution]:
        """One for each machine. `start` is in the solver's units."""
        each = max(1, n_threads // len(self.machines))
        job = _Job(
            self,
            dag,
            float(self.mu(alpha)),
            certify or dag.cheap_to_certify,
            start,
            each,
            limits,
        )
        return map_tasks(_fit_machine, job, self.machines, n_threads, limits.progress)


@dataclass(frozen=True)
class _Job:
    problem: HklProblem
    hierarchy: Hierarchy
    mu: float
    certify: bool
    start: Terms | None
    n_threads: int
    limits: Limits


def _fit_machine(job: _Job, machine: int) -> HklSolution:
    with team_of(job.n_threads) as team:
        solver = job.problem.solver(job.hierarchy, machine, job.limits, team)
        if job.start is not None:
            own = slice(machine, machine + solver.loss.n_outputs)
            solver.start_from({v: coef[:, own] for v, coef in job.start.items()})
        else:
            ratio = np.clip(solver.first_mu() / job.mu, 1, 1e300)
            n_steps = min(_MOST_STEPS, int(np.log(ratio) / np.log(_STEP)))
            for mu in job.mu * np.geomspace(ratio, 1, n_steps + 1)[1:-1]:
                found = solver.approach(mu)
                job.limits.progress.advance(0, f"{len(found.coefficients)} nodes")
                if found.outcome.stop is Stop.TIME:
                    break
        return solver.solve(job.mu, job.certify)


def merge(solutions: list[HklSolution]) -> tuple[Terms, Floats]:
    """Put the outputs' coefficients side by side, and their intercepts."""
    intercepts = np.concatenate([solution.intercept for solution in solutions])
    terms: Terms = {}
    for machine, solution in enumerate(solutions):
        for node, w in solution.coefficients.items():
            coef = terms.setdefault(node, np.zeros((len(w), len(intercepts))))
            coef[:, machine : machine + w.shape[1]] = w
    return terms, intercepts
