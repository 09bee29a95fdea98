"""The fit that the models with any loss and any penalty share."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ... import losses, penalties
from ..._core.aliases import Array, Floats, Matrix
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.machine import require_memory
from ..._core.parameters import shared_fields
from ..._core.progress import Progress
from ..._core.threads import Team
from ..._core.validation import check_sample_weight, count
from ...losses import Loss
from ...penalties import Penalty
from ...solvers.linalg.design import Design
from ...solvers.proximal.fista import ProximalFit, ProximalSolver
from ...solvers.proximal.risk import Risk
from ...solvers.stopping import Limits, worst
from ..common.convergence import check_limits, warn_if_short
from ..common.linear_model import LinearModel
from ..kernel.base import ExpansionModel
from .base import check_design

_LOSSES: dict[str, type[Loss]] = {
    "square": losses.Square,
    "huber": losses.Huber,
    "epsilon_insensitive": losses.EpsilonInsensitive,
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
    "l0": penalties.L0,
    "total_variation": penalties.TotalVariation,
    "trace_norm": penalties.TraceNorm,
    "rank": penalties.Rank,
}


def check_loss(loss: Any) -> Loss:
    if isinstance(loss, Loss):
        return loss
    return _LOSSES[check_choice("loss", loss, _LOSSES)]()


def _check_penalty(penalty: Any) -> Penalty:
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
    is_vector: bool = False  # Of a regression, whose `coef_` is then a vector too.


@shared_fields
class PenalizedArguments:
    fit_intercept: bool = True
    kernel: Any = None
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    rank: int | None = None
    random_state: Any = None
    solver: str = "fista"
    tol: float = 1e-4
    max_iter: int = 20_000
    warm_start: bool = False
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


class PenalizedModel(ExpansionModel, LinearModel, PenalizedArguments):
    loss: Any
    penalty: Any
    alpha: float

    def _targets(self, y: Any, weights: Floats) -> Targets:
        raise NotImplementedError

    def _set_up(
        self, given: Any, y: Any, sample_weight: Any, team: Team
    ) -> tuple[ProximalSolver, Targets]:
        if self.rank is not None:
            raise ValueError("rank approximates a kernel, and kernel is None")
        X = check_design(given, keep_float32=False)
        self._record_features(given, X)
        targets = self._targets(y, check_sample_weight(sample_weight, X.shape[0]))
        return self._solver(X, targets, team), targets

    def _solver(self, X: Matrix, targets: Targets, team: Team) -> ProximalSolver:
        check_flags(fit_intercept=self.fit_intercept, warm_start=self.warm_start)
        accelerate = check_choice("solver", self.solver, ("fista", "ista")) == "fista"
        penalty = _check_penalty(self.penalty)
        n_bytes = 100 * targets.n_outputs * max(X.shape)
        require_memory(n_bytes, f"a fit to {targets.n_outputs} outputs", "use fewer")
        by_row = targets.weights.max(axis=1) / targets.weights.max()
        design = Design(X, 0 * by_row, by_row, bool(self.fit_intercept), team)
        risk = Risk(targets.loss, targets.y, targets.weights, targets.n_outputs)
        return ProximalSolver(design, risk, penalty, accelerate)

    def _solve(
        self, solver: ProximalSolver, alphas: Floats, limits: Limits
    ) -> list[ProximalFit]:
        name = type(self).__name__
        with limits.reporting(name, len(alphas), self.verbose) as limits:
            fits = solver.path(alphas, limits)
        warn_if_short(name, worst(fit.outcome for fit in fits))
        return fits

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        alpha = check_real("alpha", self.alpha, at_least=0)
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        train = self._fit_linear if self.kernel is None else self._fit_with_kernel
        with self._team() as team:
            fit = train(X, y, sample_weight, alpha, limits, team)
        self.objective_ = fit.objective
        self.dual_gap_ = fit.gap
        self.n_iter_ = fit.outcome.n_steps
        return self

    def _fit_linear(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        alpha: float,
        limits: Limits,
        team: Team,
    ) -> ProximalFit:
        has_weights = self._starts_warm() and self._form != "expansion"
        solver, targets = self._set_up(X, y, sample_weight, team)
        if (
            has_weights
            and (last := np.atleast_2d(self.coef_).T).shape == solver.x.W.shape
        ):
            solver.start_from(last.copy(), np.atleast_1d(self.intercept_))
        (fit,) = self._solve(solver, np.array([alpha]), limits)
        self._forget_functions()
        vars(self).pop("kernel_", None)
        self.coef_, self.intercept_ = fit.W.T.copy(), fit.intercepts
        if targets.is_vector:
            self.coef_, self.intercept_ = self.coef_[0], float(fit.intercepts[0])
        return fit

    def _fit_with_kernel(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        alpha: float,
        limits: Limits,
        team: Team,
    ) -> ProximalFit:
        """The linear fit on a Cholesky factor, where |w| is the function's norm."""
        if type(_check_penalty(self.penalty)) is not penalties.L2:
            raise ValueError(f"a kernel needs penalty='l2', got {self.penalty!r}")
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
        solver = self._solver(check_design(space.Z), targets, team)
        if self.warm_start:
            start = self._previous_weights(space, targets.n_outputs)
            if start is not None:
                solver.start_from(start, self._offsets)
        (fit,) = self._solve(solver, np.array([alpha]), limits)
        self._keep_weights(space, fit.W, fit.intercepts)
        self._publish(0 if targets.is_vector else slice(None))
        return replace(fit, gap=space.gap(fit.gap))

    def _scores(self, given: Any) -> Floats:
        if self._form is None:
            return LinearModel._scores(self, given)
        scores = super()._scores(given)
        return scores if np.ndim(self.intercept_) else scores[:, 0]
