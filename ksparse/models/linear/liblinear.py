"""LIBLINEAR's problems, each on the solver that suits it and the data's shape.

    minimise penalty(w) + C sum_i weight_i loss(y_i, <w, x_i>)

More than two classes get a machine each, against the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Array, Floats, Indices, Matrix
from ..._core.caching import cached_property
from ..._core.machine import thread_count
from ..._core.threads import Team, team_of
from ...penalties import L1, L2
from ...solvers.hinge.batch import named_loss
from ...solvers.hinge.joint_svm import JointProblem
from ...solvers.hinge.linear_svm import solve_dual, solve_primal, solve_tube
from ...solvers.hinge.logistic_dual import solve_logistic_dual
from ...solvers.hinge.margins import MarginFit, row_norms
from ...solvers.hinge.one_class import solve_one_class
from ...solvers.hinge.samples import Samples
from ...solvers.sparse.row_losses import RowLosses
from ...solvers.stopping import Limits, Outcome, worst
from ..common.margins import (
    against_rest,
    require_coefficients,
    share_machines,
    with_constant,
)
from ..common.task import Task
from .svc import FEW_FEATURES

TUBES = "epsilon_insensitive", "squared_epsilon_insensitive"
_FULL_ENOUGH = (
    0.5  # Of the entries. Such rows are then faster as an array, and little larger.
)
_MOST_DUAL_PASSES = 40  # For the logistic loss. Newton's method takes about as long.


@dataclass(frozen=True)
class LinearObjective:
    """`loss` is one of `named_loss`'s, "crammer_singer" or "one_class"."""

    loss: str
    is_l1: bool = False
    C: float = 1.0
    epsilon: float = 0.0
    nu: float = 0.5
    bias: float = -1.0  # The constant feature. Below 0, there is none.
    is_bias_free: bool = False  # Whether its weight has no penalty. It must then be 1.
    by_class: Floats | None = None  # Factors on C. None unless it classifies.

    @property
    def constant(self) -> float:
        """The factor on the last weight, which for one class is -rho."""
        return 1.0 if self.loss == "one_class" else max(0.0, self.bias)


def linear_scores(
    X: Matrix, W: Floats, constant: float, width: int | None = None
) -> Floats:
    """W has a row for each of `width` features, and may end with that of a constant one.

    X's further columns are ignored, and those that it lacks count as 0.
    """
    shared = X.shape[1] if width is None else min(width, X.shape[1])
    scores = (X if shared == X.shape[1] else X[:, :shared]) @ W[:shared]
    return scores + constant * W[-1] if constant else scores


def decide(scores: Floats, objective: LinearObjective) -> Array:
    """The classes from 0, the values, or else 1 inside and -1 outside."""
    if objective.loss == "one_class":
        return np.where(scores[:, 0] > 0, 1, -1)
    if objective.by_class is None:
        return scores[:, 0]
    if scores.shape[1] < len(objective.by_class):
        return (scores[:, 0] > 0).astype(np.intp)
    return scores.argmax(axis=1)


@dataclass
class LinearMachines:
    """The objective's C and epsilon may be changed between fits."""

    X: Matrix
    y: Array  # Classes from 0, or targets.
    objective: LinearObjective
    fits: Sequence[MarginFit] = ()  # Those of the last `fit`.

    @cached_property
    def _Z(self) -> Matrix:
        X, objective = self.X, self.objective
        if sp.issparse(X) and X.nnz > _FULL_ENOUGH * X.shape[0] * X.shape[1]:
            X = X.toarray()
        constant = 0.0 if objective.is_bias_free else max(0.0, objective.bias)
        return with_constant(X, np.arange(X.shape[0]), constant) if constant else X

    @cached_property
    def _columns(self) -> Matrix:
        return self._Z.tocsc() if sp.issparse(self._Z) else self._Z

    @cached_property
    def _norms(self) -> Floats:
        return row_norms(self._Z)

    def _by_column(
        self, y: Floats, costs: Floats, limits: Limits, team: Team
    ) -> MarginFit:
        objective, Z = self.objective, self._columns
        loss = named_loss(objective.loss, objective.epsilon)
        term = RowLosses(loss, y[:, None], costs[:, None], 1)
        task = Task(
            Z, term, 1.0, L1() if objective.is_l1 else L2(), objective.is_bias_free
        )
        path = task.solver(team).solve(np.ones(1), limits)
        w = path.coefficients(Z.shape[1], 0)[0]
        w = np.append(w, path.intercepts[0]) if objective.is_bias_free else w
        return MarginFit(
            w, float(path.objectives[0]), float(path.gaps[0]), path.outcome
        )

    def _finer_if_flat(self, y: Floats, costs: Floats, limits: Limits) -> Limits:
        """At a tiny C, no w lowers the objective by `tol`, and yet its direction predicts.

        So `tol` becomes relative to the most that could be gained, where that is less.
        """
        objective = self.objective
        has_rule_on_gradient = (
            objective.loss.endswith("hinge") and not objective.is_bias_free
        )
        if has_rule_on_gradient or objective.is_l1 or objective.loss == TUBES[0]:
            return limits
        loss, zeros = named_loss(objective.loss, objective.epsilon), np.zeros(len(y))
        gradient = (costs * loss.derivative(y, zeros)) @ self._Z
        share = gradient @ gradient / 2 / (costs @ loss.value(y, zeros) or 1)
        return replace(limits, tol=limits.tol * min(1.0, share))

    def _machine(self, job: tuple[int, int], limits: Limits) -> MarginFit:
        (k, n_threads), objective, Z = job, self.objective, self._Z
        y, costs = self.y, np.full(len(self.y), objective.C)
        if objective.by_class is not None:
            y, costs = against_rest(y, k, costs, objective.by_class)
        is_wide, is_plain = (
            Z.shape[1] > max(len(y), FEW_FEATURES),
            not objective.is_bias_free,
        )
        limits = self._finer_if_flat(y, costs, limits)
        if (
            objective.loss == "log_loss"
            and is_wide
            and is_plain
            and not objective.is_l1
        ):
            trial = replace(limits, max_steps=_MOST_DUAL_PASSES)
            if (
                fit := solve_logistic_dual(Z, self._norms, y, costs, trial)
            ).outcome.converged:
                return fit
        if objective.loss == "log_loss" or objective.is_l1 or not is_plain:
            with team_of(n_threads) as team:
                return self._by_column(y, costs, limits, team)
        squared = objective.loss.startswith("squared")
        in_primal = squared and not is_wide
        if objective.loss in TUBES:
            tube = Samples(Z, y, costs, squared, objective.epsilon)
            return solve_tube(tube, self._norms, in_primal, limits, 0)
        samples = Samples(Z, y, costs, squared)
        if in_primal:
            return solve_primal(samples, limits)
        return solve_dual(samples, self._norms, limits, 0)

    def fit(
        self, limits: Limits, n_jobs: int | None, verbose: bool = False
    ) -> tuple[Floats, Outcome]:
        """W, as `linear_scores` takes it. Of two classes, the second scores above 0."""
        objective, by_class = self.objective, self.objective.by_class
        k, n_threads = 1 if by_class is None else len(by_class), thread_count(n_jobs)
        require_coefficients(self.X, k)
        Z = self._Z
        with team_of(1):
            if by_class is not None and k == 1:
                width = self.X.shape[1] + (objective.bias > 0)
                fits = [MarginFit(np.zeros(width), 0.0, 0.0, Outcome())]
            elif objective.loss == "one_class":
                fits = [solve_one_class(Z, objective.nu, limits)]
            elif objective.loss == "crammer_singer":
                assert by_class is not None
                problem = JointProblem(self.y, k, objective.C * by_class[self.y], True)
                fits = [problem.solve_linear(Z, limits, 0)]
            elif k <= 2:
                fits = [self._machine((k - 1, n_threads), limits)]
            else:
                jobs = [(each, 1) for each in range(k)]
                fits = share_machines(
                    self._machine, jobs, Z, limits, n_threads, "classes", verbose
                )
        W = np.column_stack([fit.w for fit in fits])
        if objective.bias == 0:  # That feature has a weight too.
            W = np.vstack([W, 0 * W[:1]])
        self.fits = fits
        return W, worst(fit.outcome for fit in fits)

    def on(self, rows: Indices) -> "LinearMachines":
        return replace(self, X=self.X[rows], y=self.y[rows])
