"""A hinge or a tube for each sample, and Newton's method for them (`sample_newton.pxi`)."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..._core.caching import cached_property
from ..._core.deadline import abandoned_at
from ..._core.threads import checkpoint
from ..stopping import Limits, Outcome, Stop
from .compiled import _hinge
from .handover import GradientTest
from .hinges import Hinges, SampleHinges, TubeHinges, stretched_fit
from .margins import MarginFit

_WORK_COST = (
    0.3  # Nanoseconds for a multiplication, as the compiled solver counts them.
)
_WORK_A_REPORT = 2e8
_PRODUCTS_A_HESSIAN, _TRIFLING_WORK = 30, 1e5
"""Products with the Hessian that forming and factoring it may cost, and some more work.
Conjugate gradients would take some dozens, and give a rougher step."""

_MOST_EXACT_COLUMNS = 2000  # Their factor takes about 0.1 s, which Ctrl-C must await.
_TYPICAL_STEPS, _TYPICAL_HESSIANS, _TYPICAL_PRODUCTS = 30, 2, 5000
"""Of the method of multipliers. The last is for rough steps."""

_FIRST_STIFFNESS, _STIFFENING, _MOST_STIFFNESS = 2.0, 4, 1e7
"""A hinge is rounded over one part in the stiffness. To raise that faster saves rounds, and
starts each from further away."""

_DRIFT_SHARE = 0.5  # Of the multipliers' move, which the error of a round may be worth.
_MOST_IDLE_ROUNDS = 5  # That leave the multipliers no nearer to rest.


@dataclass(frozen=True)
class Samples:
    """minimise |w|^2 / 2 + sum_i costs_i loss_i^p, where p is 2 if `squared`.

    The loss is max(0, 1 - targets_i <z_i, w>), or max(0, |targets_i - <z_i, w>| - epsilon).
    """

    Z: Matrix
    targets: Floats
    costs: Floats
    squared: bool
    epsilon: float | None = None  # None for two classes.

    @cached_property
    def hinges(self) -> Hinges:
        if self.epsilon is None:
            return SampleHinges(self.targets, self.costs, self.squared)
        return TubeHinges(self.targets, self.epsilon, self.costs, self.squared)

    def fit(
        self, w: Floats, pulls: Floats, total: Floats, outcome: Outcome
    ) -> MarginFit:
        """Certify w by signed multipliers, which weight the rows in the sum `total`."""
        beta = np.abs(pulls)
        if self.epsilon is not None:
            beta = np.maximum(np.concatenate([pulls, -pulls]), 0)
        lower = self.hinges.dual_value(beta[None], total)
        return stretched_fit(self.hinges, w, self.Z @ w, lower, outcome)

    @cached_property
    def _work(self) -> tuple[float, float, float]:
        """Of a product with the Hessian, of forming it, and of its factor."""
        (n, d), blas = self.Z.shape, _hinge.WORK_BY_BLAS
        forming = blas * n * d * d / 2
        if sp.issparse(self.Z):
            forming = float(np.square(np.diff(self.Z.indptr), dtype=float).sum())
        factoring = blas * d**3 / 3 if d <= _MOST_EXACT_COLUMNS else math.inf
        return 2 * (self.Z.size + _hinge.WORK_A_VISIT * n), forming, factoring

    def multipliers_cost(self, exact: bool) -> float:
        """Roughly the nanoseconds that `Multipliers` take, with exact steps or rough ones."""
        product, forming, factoring = self._work
        if not exact:
            return _WORK_COST * _TYPICAL_PRODUCTS * product
        steps = _TYPICAL_STEPS * (product + factoring)
        return _WORK_COST * (steps + _TYPICAL_HESSIANS * forming)

    def solver(self, exact: bool) -> "_hinge.SampleNewton":
        kind = self.epsilon is not None, self.squared, exact
        return _hinge.SampleNewton(self.Z, self.targets, self.costs, *kind)

    def by_newton(
        self, limits: Limits, test: GradientTest, start: Floats | None, effort: float
    ) -> MarginFit:
        """For the squared losses. It takes steps for about `effort` nanoseconds."""
        product, forming, factoring = self._work
        allowed = _PRODUCTS_A_HESSIAN * product + _TRIFLING_WORK
        solver = self.solver(forming + factoring <= allowed)
        shape = 2.0, self.epsilon or 0.0
        solver.pose(*shape, False, checkpoint)
        test.begin(solver.drift, solver.gradient_size)
        if start is not None:
            solver.w[:] = start
            solver.pose(*shape, True, checkpoint)
        n_steps, most_work = 0, effort / _WORK_COST
        while True:
            objective = float(solver.w @ solver.w) / 2 + solver.drift
            spent = solver.work > most_work
            if ending := test.ending(
                limits, n_steps, objective, solver.gradient_size, spent
            ):
                return MarginFit(solver.w, objective, *ending)
            # Once steps gain nothing, each one is counted.
            most_steps = 1 if test.n_idle else limits.max_steps - n_steps
            work = min(_WORK_A_REPORT, most_work - solver.work)
            with abandoned_at(limits.deadline):
                n_steps += solver.descend(test.aim, 0, most_steps, work, checkpoint)


class Multipliers:
    """The method of multipliers for the plain losses, from a point of the dual.

    Each round minimises the augmented Lagrangian. After an exact step, the multipliers' move
    bounds the span of the dual's projected gradients, which `tol` is for. Without
    `exact` steps, `tol` bounds the gap over the objective.
    """

    def __init__(
        self, samples: Samples, w: Floats, pulls: Floats, exact: bool, effort: float
    ) -> None:
        self._samples, self._solver, self._exact = samples, samples.solver(exact), exact
        self._solver.w[:] = w
        self._solver.shares[:] = np.clip(pulls / samples.costs, -1, 1)
        self._stiffness, self._most_work = _FIRST_STIFFNESS, effort / _WORK_COST
        self._least_move, self._n_idle = math.inf, 0

    def _round(self, limits: Limits) -> tuple[int, float]:
        """The steps that it took, and the span if that is known."""
        solver, stiffness = self._solver, self._stiffness
        solver.centres[:] = solver.shares
        solver.pose(
            stiffness, self._samples.epsilon or 0.0, not solver.work, checkpoint
        )
        # Near the end, only an exact step is of use.
        share = 0 if self._exact and self._least_move <= limits.tol else _DRIFT_SHARE
        ends = limits.max_steps, self._most_work - solver.work
        n_steps = solver.descend(0, share, *ends, checkpoint)
        move = 2 * float(np.abs(solver.shares - solver.centres).max()) / stiffness
        self._n_idle = 0 if move < self._least_move else self._n_idle + 1
        self._least_move = min(self._least_move, move)
        self._stiffness = min(_STIFFENING * stiffness, _MOST_STIFFNESS)
        return n_steps, move if solver.is_settled else math.inf

    def _fit(self, outcome: Outcome) -> MarginFit:
        pulls = self._samples.costs * self._solver.shares
        return self._samples.fit(
            self._solver.w, pulls, pulls @ self._samples.Z, outcome
        )

    def descend(self, limits: Limits) -> MarginFit:
        """Go on from the last call."""
        n_steps, span = 0, math.inf
        while True:
            is_spent = self._solver.work > self._most_work
            stuck = self._n_idle >= _MOST_IDLE_ROUNDS or is_spent
            test = span, limits.tol, "gradient span"
            if not self._exact:
                fit = self._fit(Outcome(Stop.STEPS))
                test = fit.gap / fit.objective, limits.tol, "relative gap"
            if outcome := limits.verdict(n_steps, *test, stuck=stuck):
                return self._fit(outcome)
            with abandoned_at(limits.deadline):
                more, span = self._round(limits.after(n_steps))
                n_steps += more
            limits.progress.advance(0, f"{n_steps} steps, span {self._least_move:.2g}")
