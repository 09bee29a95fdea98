"""The fit that the models with any loss and any penalty share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ... import losses, penalties
from ..._core.aliases import (
    Array,
    ArrayLike,
    Floats,
    Matrix,
    SamplesLike,
    Seed,
    TargetsLike,
    WeightsLike,
)
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.machine import require_memory
from ..._core.parameters import shared_fields
from ..._core.progress import Progress
from ..._core.threads import Team
from ..._core.validation import check_sample_weight, count, feature_names
from ...losses import Loss
from ...penalties import Penalty
from ...solvers.sparse.row_losses import RowLosses
from ...solvers.stopping import Limits
from ..common.convergence import check_limits, warn_if_short
from ..common.linear_path import LinearPath
from ..common.task import Start, Task, TaskSolver
from ..kernel.base import ExpansionModel
from .base import check_design
from .named import check_offset, resolve_penalty
from .selecting import SelectingModel

if TYPE_CHECKING:
    from ...kernels.base import KernelLike

_LOSSES: dict[str, Callable[[], Loss]] = {
    "square": losses.Square,
    "huber": losses.Huber,
    "epsilon_insensitive": losses.EpsilonInsensitive,
    "quantile": losses.Quantile,
    "poisson": losses.Poisson,
    "tweedie": losses.Tweedie,
    "gamma": partial(losses.Tweedie, 2.0),
    "logistic": losses.Logistic,
    "hinge": losses.Hinge,
    "squared_hinge": losses.SquaredHinge,
    "softmax": losses.Softmax,
    "weston_watkins": losses.WestonWatkins,
    "crammer_singer": losses.CrammerSinger,
}
_PENALTIES: dict[str, type[Penalty]] = {
    "l1": penalties.L1,
    "l2": penalties.L2,
    "elastic_net": penalties.ElasticNet,
    "l0": penalties.L0,
    "total_variation": penalties.TotalVariation,
    "trace_norm": penalties.TraceNorm,
    "rank": penalties.Rank,
}


def check_loss(loss: Any) -> Loss:
    if isinstance(loss, Loss):
        return loss
    return _LOSSES[check_choice("loss", loss, _LOSSES)]()


def check_penalty(penalty: Any) -> Penalty:
    if isinstance(penalty, Penalty):
        return penalty
    return _PENALTIES[check_choice("penalty", penalty, _PENALTIES)]()


@dataclass(frozen=True)
class Targets:
    """What the loss compares the scores with. Row weights sum to 1."""

    loss: Loss
    y: Array
    weights: Floats
    n_outputs: int
    labels: Array  # y as it was given, once checked.
    is_vector: bool = False  # Of a regression, whose `coef_` is then a vector too.


@shared_fields
class PenalizedArguments:
    penalty_weights: WeightsLike | None = None
    fit_intercept: bool = True
    standardize: bool = False
    solver: str = "auto"
    tol: float = 1e-4
    max_iter: int = 20_000
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


@shared_fields
class SingleFitArguments:
    kernel: KernelLike | None = None
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    rank: int | None = None
    random_state: Seed = None
    warm_start: bool = False


class PenalizedBase(SelectingModel, PenalizedArguments):
    """Poses the problem, for one alpha or for a search."""

    loss: Any
    penalty: Any

    def _targets(self, y: Any, weights: Floats) -> Targets:
        raise NotImplementedError

    def _pose(
        self, given: Any, y: Any, sample_weight: Any, offset: Any
    ) -> tuple[Task, Targets]:
        X = check_design(given, keep_float32=False)
        self._record_features(given, X)
        targets = self._targets(y, check_sample_weight(sample_weight, X.shape[0]))
        return self._task(X, targets, offset, feature_names(given)), targets

    def _task(
        self, X: Matrix, targets: Targets, offset: Any, names: Array | None
    ) -> Task:
        check_flags(fit_intercept=self.fit_intercept, standardize=self.standardize)
        method = check_choice("solver", self.solver, ("auto", "fista", "ista"))
        (n, p), K = X.shape, targets.n_outputs
        penalty, excluded = resolve_penalty(
            check_penalty(self.penalty), self.penalty_weights, names, p
        )
        require_memory(140 * K * max(n, p), f"a fit to {K} outputs", "use fewer")
        y, offset = targets.y, check_offset(offset, n, K)
        if offset is not None and targets.loss._by_residual:
            y, offset = y - offset, None
        term = RowLosses(targets.loss, y, targets.weights, K, offset)
        flags = bool(self.fit_intercept), bool(self.standardize)
        return Task(X, term, 1.0, penalty, *flags, excluded, method)

    def _solve(
        self,
        solver: TaskSolver,
        alphas: Floats,
        limits: Limits,
        start: Start | None = None,
    ) -> LinearPath:
        name = type(self).__name__
        with limits.reporting(name, len(alphas), self.verbose) as limits:
            path = solver.solve(alphas, limits, start)
        warn_if_short(name, path.outcome)
        return path

    def _keep_proof(self, path: LinearPath, i: int) -> None:
        self.objective_, self.dual_gap_ = float(path.objectives[i]), float(path.gaps[i])
        self.n_iter_ = int(path.steps[i])

    def _keep_coefficients(self, path: LinearPath, i: int, is_vector: bool) -> None:
        self.coef_ = path.coefficients(self.n_features_in_, i)
        self.intercept_ = path.intercepts[i]
        if is_vector:
            self.coef_, self.intercept_ = self.coef_[0], float(self.intercept_[0])


class PenalizedModel(ExpansionModel, PenalizedBase, SingleFitArguments):
    alpha: float

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """`offset` is added to the scores: a value for each sample, or a row for each."""
        alphas = np.array([check_real("alpha", self.alpha, at_least=0)])
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        train = self._fit_linear if self.kernel is None else self._fit_with_kernel
        with self._team() as team:
            self._keep_proof(
                train((X, y, sample_weight, offset), alphas, limits, team), 0
            )
        return self

    def _pose_linear(self, given: tuple[Any, Any, Any, Any]) -> tuple[Task, Targets]:
        if self.rank is not None:
            raise ValueError("rank approximates a kernel, and kernel is None")
        return self._pose(*given)

    def _resampled(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Task, float, Limits]:
        """For `StabilitySelection`: the problem, its own alpha, and its limits."""
        if self.kernel is not None:
            raise ValueError("a model with a kernel selects no features")
        limits = check_limits(self.tol, self.max_iter, None)
        alpha = check_real("alpha", self.alpha, at_least=0)
        return self._pose_linear((X, y, sample_weight, None))[0], alpha, limits

    def _fit_linear(
        self,
        given: tuple[Any, Any, Any, Any],
        alphas: Floats,
        limits: Limits,
        team: Team,
    ) -> LinearPath:
        has_weights, start = self._starts_warm() and self._form != "expansion", None
        task, targets = self._pose_linear(given)
        if has_weights:
            last = np.array(self.coef_, float, ndmin=2)
            if last.shape == (targets.n_outputs, task.X.shape[1]):
                start = last, np.atleast_1d(self.intercept_)
        path = self._solve(task.solver(team), alphas, limits, start)
        self._forget_functions()
        vars(self).pop("kernel_", None)
        self._keep_coefficients(path, 0, targets.is_vector)
        return path

    def _fit_with_kernel(
        self,
        given: tuple[Any, Any, Any, Any],
        alphas: Floats,
        limits: Limits,
        team: Team,
    ) -> LinearPath:
        """The linear fit on a Cholesky factor, where |w| is the function's norm."""
        (X, y, sample_weight, offset), penalty = given, check_penalty(self.penalty)
        if type(penalty) is not penalties.L2:
            raise ValueError(f"a kernel needs penalty='l2', got {self.penalty!r}")
        check_flags(warm_start=self.warm_start)
        if self.standardize or not (self.penalty_weights is penalty.weights is None):
            raise ValueError("standardize and the penalty's weights need kernel=None")
        X = self._check_training_data(X)
        weights = check_sample_weight(sample_weight, count(X))
        targets = self._targets(y, weights)
        weights = weights * targets.weights.any(axis=1)
        with Progress("The kernel's factor", None, self.verbose) as progress:
            space = self._space(
                X,
                weights,
                team,
                progress,
                centre=False,
                explicit=True,
                deadline=limits.deadline,
            )
        task = self._task(check_design(space.Z), targets, offset, None)
        last = (
            self._previous_weights(space, targets.n_outputs)
            if self.warm_start
            else None
        )
        start = None if last is None else (last.T, self._offsets)
        path = self._solve(task.solver(team), alphas, limits, start)
        W = path.coefficients(task.X.shape[1], 0)
        self._keep_weights(space, W.T, path.intercepts[0])
        self._publish(0 if targets.is_vector else slice(None))
        return replace(path, gaps=np.array([space.gap(float(path.gaps[0]))]))

    def _scores(self, given: Any) -> Floats:
        if self._form is None:
            return SelectingModel._scores(self, given)
        scores = super()._scores(given)
        return self._add_offset(scores if np.ndim(self.intercept_) else scores[:, 0])
