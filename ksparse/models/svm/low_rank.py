"""SVMs on `rank` centres: streamed, or as a linear SVM on a stored factor of the kernel."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._core.aliases import Floats, Indices, Items
from ..._core.arguments import check_integer
from ..._core.deadline import Deadline
from ..._core.threads import Team
from ..._core.validation import check_sample_weight, count
from ...kernels.gram import FLOP_COST
from ...solvers.linalg.incomplete_cholesky import KernelFactor, incomplete_cholesky
from ...solvers.stopping import Limits, Outcome, worst
from ..common.convergence import warn_if_short
from ..common.kernel_model import require_definite
from ..common.streaming import StreamedModel

if TYPE_CHECKING:
    from ..._core.blocks import RowBlock
    from ...solvers.kernel.centres import Centres
    from ...solvers.kernel.quasi_newton import StreamedFit, StreamedProblem
    from ..common.training_rows import TrainingRows

_FACTOR_SHARE = 0.5  # Of the time left.
_MOST_STEPS = 2000  # That `max_iter=-1` allows a streamed machine.
_SMO_COST, _FACTORS_A_MACHINE = 0.03, 60
"""SMO's nanoseconds for each pair of a machine's rows and each feature, and what a streamed
machine's preconditioners cost in all, in Cholesky factors of the centres."""


class OnCentres(NamedTuple):
    """Fitted machines, with a row of coefficients on the centres for each."""

    rows: Indices
    samples: Items
    codes: Indices | None  # The centres' classes.
    coefficients: Floats
    intercepts: Floats
    objective: float
    gap: float
    n_steps: Indices
    outcome: Outcome


class LowRankSVM(StreamedModel):
    """`NuSVC` and `NuSVR` have no `rank`."""

    tol: float
    max_iter: int
    _TYPICAL_PASSES = 30

    def _limits(self, n_samples: int, deadline: Deadline) -> Limits:
        raise NotImplementedError

    def _keep_centres(self, found: OnCentres, shape: tuple[int, ...]) -> None:
        raise NotImplementedError

    def _take_over(self, linear: Any, y: Any, pivots: Indices) -> Indices | None:
        """Copy what else that fit on the factor has. Returns the pivots' classes, if any."""
        return None

    def _n_machines(self, y: Any) -> tuple[float, float]:
        """Roughly their number, and the share of the rows that each has."""
        return 1, 1

    def _extra_costs(self, n_rows: int, rank: int, y: Any) -> tuple[float, float]:
        n_machines, share = self._n_machines(y)
        stored = _SMO_COST * rank * (share * n_rows) ** 2
        return (
            n_machines * stored,
            n_machines * _FACTORS_A_MACHINE * FLOP_COST * rank**3,
        )

    def _own_limits(self, limits: Limits) -> Limits:
        own = self._limits(0, limits.deadline)
        most = _MOST_STEPS if self.max_iter < 0 else own.max_steps
        return replace(limits, tol=own.tol, max_steps=most)

    def _problems(
        self, rows: TrainingRows, sample: RowBlock, rank: int
    ) -> list[StreamedProblem]:
        from .streamed_machines import pose

        return pose(self, rows, sample, rank)

    def _keep_streamed(
        self, rows: TrainingRows, centres: Centres, A: Floats, fits: list[StreamedFit]
    ) -> None:
        block, X = centres.block, rows.blocks.X
        found = OnCentres(
            block.numbers,
            self._centre_samples(centres),
            None if rows.classes is None else block.y[:, 0].astype(np.intp),
            A,
            np.array([fit.point[0, 0] for fit in fits]),
            sum(fit.objective for fit in fits),
            sum(fit.gap for fit in fits),
            np.array([fit.outcome.n_steps for fit in fits]),
            worst(fit.outcome for fit in fits),
        )
        self._keep_centres(found, getattr(X, "shape", (count(X),)))

    def _factor(
        self, X: Items, weights: Floats, limits: Limits, team: Team
    ) -> KernelFactor:
        self._fit_kernel(X, weights)
        gram, rank = self._training_gram(X), check_integer("rank", self.rank, 1)
        require_definite(gram, np.flatnonzero(weights), "rank=")
        share = Limits(
            deadline=limits.deadline.share(_FACTOR_SHARE), progress=limits.progress
        )
        factor = incomplete_cholesky(gram, weights, rank, self._rng(), team, share)
        where = f"at rank {len(factor.L)} of the kernel"
        warn_if_short(type(self).__name__, factor.outcome, where=where)
        return factor

    def _fit_along(
        self,
        models: Sequence[Any],
        X: Items,
        y: Any,
        weights: Floats,
        limits: Limits,
        team: Team,
    ) -> Outcome:
        """Fit models that differ from this one only in their penalties, on one factor."""
        factor, outcomes = self._factor(X, weights, limits, team), []
        G, pivots = np.ascontiguousarray(factor.G), factor.pivots
        for k, model in enumerate(models):
            linear = copy(model).set_params(
                kernel="linear", rank=None, warm_start=False
            )
            deadline = limits.deadline.share(1 / (len(models) - k))
            outcome = linear._solve(G, y, weights, deadline).outcome
            model.kernel_ = self.kernel_
            found = OnCentres(
                pivots,
                self._samples_to_keep(X, pivots),
                model._take_over(linear, y, pivots),
                factor.coefficients(linear.coef_.T).T,
                linear.intercept_,
                linear.objective_,
                linear.dual_gap_ if factor.outcome.converged else np.inf,
                np.atleast_1d(linear.n_iter_),
                outcome,
            )
            model._keep_centres(found, getattr(X, "shape", (count(X),)))
            outcomes.append(outcome)
        return worst(outcomes)

    def _fit_low_rank(
        self, given: Any, y: Any, sample_weight: Any, deadline: Deadline
    ) -> Outcome:
        limits = Limits(deadline=deadline)
        if self._streams(given, y):
            return self._fit_streamed(given, y, sample_weight, limits)
        X = self._check_training_data(given)
        weights = check_sample_weight(sample_weight, count(X))
        with self._team() as team:
            return self._fit_along([self], X, y, weights, limits, team)
