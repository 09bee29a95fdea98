"""Exact kernel ridge regression without its matrix, by conjugate gradients.

The preconditioner is a pivoted Cholesky factor (Diaz, Epperly, Frangella, Tropp and Webber,
2023). Each step computes the kernel again.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.machine import available_memory
from ..._core.progress import Forecast, Progress
from ..._core.threads import Team, checkpoint, slices
from ...kernels.gram import FLOP_COST, Gram
from ..linalg.conjugate_gradients import conjugate_gradients
from ..linalg.definite import Cholesky
from ..linalg.incomplete_cholesky import incomplete_cholesky
from ..stopping import Limits, Outcome, worst
from .ridge import DualRidge

_FACTOR_BYTES, _ROWS_A_PIVOT, _FEWEST_PIVOTS = 640 << 20, 20, 100
_FACTOR_ERROR = 10  # Alphas. A factor that leaves no more of the trace is good enough.
_HARD_STEPS = 200  # The direct solver is kept unless it would cost so many.
_MOST_STEPS = 5000  # Where there is no room for that solver.
_SINGLE_SIDES = 2  # Right-hand sides. More share a product in float64 for less.
_LEAST_SINGLE_ALPHA = 1e-7  # Of the trace, as for a float32 factor.
_ROUGH_SHARE = 0.9  # Of the goal, so that the check in float64 seldom fails.
_FINEST = 1e-14  # A relative residual that rounding leaves.
_ROWS_A_TASK = 2048


def _direct_cost(n: int) -> float:
    return FLOP_COST * n**3 / 3


def _direct_fits(gram: Gram, n: int) -> bool:
    return (8 if gram.cost > DualRidge.CHEAP else 4) * n * n < available_memory()


def suits_iteration(gram: Gram, n: int, n_sides: int) -> bool:
    """Whether conjugate gradients are likely to be faster, or the matrix would not fit."""
    step = n * n * (gram.cost + 4 * FLOP_COST * (n_sides - 1))
    return _HARD_STEPS * step < _direct_cost(n) or (
        n > 2000 and not _direct_fits(gram, n)
    )


class _Preconditioner:
    """Inverts G G' + shift I, where G G' is close to the weighted kernel on some rows."""

    def __init__(
        self, system: DualRidge, least_alpha: float, progress: Progress
    ) -> None:
        self._rows, self._team, n = system.rows, system.team, system.gram.shape[0]
        room = min(_FACTOR_BYTES, available_memory() // 4) // (8 * n)
        rank = max(_FEWEST_PIVOTS, min(n // _ROWS_A_PIVOT, room))
        trace = float(system.lengths @ system.lengths)
        limits = Limits(
            min(0.5, _FACTOR_ERROR * least_alpha / (trace or 1)), progress=progress
        )
        weights, rng = np.zeros(n), np.random.default_rng(0)
        weights[self._rows] = system.u[:, 0] ** 2
        factor = incomplete_cholesky(
            system.gram, weights, rank, rng, self._team, limits
        )
        self._G, self._left = factor.G, factor.error / system.size
        self._G *= np.sqrt(weights)[:, None]
        self._parts, self._products = (
            slices(n, _ROWS_A_TASK),
            np.zeros((len(factor.L),) * 2),
        )
        for wave in slices(len(self._parts), self._team.size):
            checkpoint()
            blocks = [self._G[part] for part in self._parts[wave]]
            self._products += sum(self._team.map(lambda G: G.T @ G, blocks))

    def at(self, alpha: float) -> Callable[[Floats], Floats]:
        G, team, parts = self._G, self._team, self._parts
        # What the factor leaves out acts much as a penalty does.
        shift = alpha + self._left
        inner = Cholesky(self._products + shift * np.eye(G.shape[1]), forgiving=True)

        def inverse(R: Floats) -> Floats:
            wide = np.zeros((len(G), R.shape[1]))
            wide[self._rows] = R
            V = inner.solve(np.sum(team.map(lambda p: G[p].T @ wide[p], parts), axis=0))
            return (
                R - np.vstack(team.map(lambda p: G[p] @ V, parts))[self._rows]
            ) / shift

        return inverse


class ConjugateRidge(DualRidge):
    """It stops at a residual of `tol` times the targets', and a gap that is of use.

    Steps that have cost as much as the direct solver give way to it, if there is room.
    """

    CHEAP = math.inf

    def __init__(
        self,
        gram: Gram,
        rows: Indices,
        weights: Floats,
        intercept: bool,
        team: Team,
        limits: Limits,
        least_alpha: float,
    ) -> None:
        super().__init__(gram, rows, weights, intercept, team)
        self._limits, self._n_steps = limits, 0
        self._preconditioner = _Preconditioner(self, least_alpha, limits.progress)

    def _step(self, alpha: float, single: bool, V: Floats) -> Floats:
        self._n_steps += 1
        if not single:
            return alpha * V + self._times(V)
        combine = partial(
            self.gram.combine, self.rows, cols=self.rows, team=self.team, single=True
        )
        return alpha * V + self.u * np.transpose([combine(v) for v in (self.u * V).T])

    def _iterate(self, alpha: float, B: Floats, most: int) -> tuple[Floats, Outcome]:
        """For columns of unit length. Each run of steps starts from a residual in float64."""
        limits, forecast, X = self._limits, Forecast(), np.zeros(B.shape)
        inverse, trace = self._preconditioner.at(alpha), self.lengths @ self.lengths
        single = (
            B.shape[1] <= _SINGLE_SIDES and _LEAST_SINGLE_ALPHA * trace < alpha < trace
        )

        def excess(solution: Floats, R: Floats) -> float:
            """The worst residual, in units of its goal. The gap is the residual's square."""
            objectives = np.maximum(alpha * np.einsum("ij,ij->j", B, solution), 0)
            goals = np.minimum(limits.tol, np.sqrt(limits.useful_gap(1) * objectives))
            found = float(
                (np.linalg.norm(R, axis=0) / np.maximum(goals, _FINEST)).max()
            )
            limits.progress.advance(
                0, f"{self._n_steps} steps", forecast.seconds_left(found, 1)
            )
            return found

        def is_enough(step: Floats, R: Floats) -> bool:
            return excess(X + step, R) <= _ROUGH_SHARE

        R, self._n_steps, before = B.copy(), 0, math.inf
        while True:
            ends = 0.0, most - self._n_steps, limits.deadline, is_enough
            X += conjugate_gradients(
                partial(self._step, alpha, bool(single)), R, inverse, *ends
            )
            R = B - self._times(X) - alpha * X
            error, residual = excess(X, R), float(np.linalg.norm(R, axis=0).max())
            test = residual, residual / (error or 1), "relative residual"
            verdict = Limits(max_steps=most).verdict
            if outcome := verdict(
                self._n_steps, *test, reached=error <= 1, stuck=error > before / 2
            ):
                return X, outcome
            before, single = math.inf if single else error, False

    def _refined(self, alpha: float, B: Floats) -> Floats | None:
        n, sizes = self.size, np.linalg.norm(B, axis=0)
        may_yield = _direct_fits(self.gram, n)
        most = (
            1 + int(_direct_cost(n) / (n * n * self.gram.cost))
            if may_yield
            else _MOST_STEPS
        )
        X, outcome = self._iterate(alpha, B / np.where(sizes > 0, sizes, 1), most)
        if may_yield and not outcome.converged:
            return super()._refined(alpha, B)
        self.outcome = worst([self.outcome, outcome])
        return X * sizes
