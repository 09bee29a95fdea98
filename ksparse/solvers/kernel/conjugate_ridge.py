"""Exact kernel ridge regression without its matrix, by conjugate gradients.

The preconditioner is a pivoted Cholesky factor (Diaz, Epperly, Frangella, Tropp and Webber,
2023). Each step computes the kernel again.
"""

import math

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.machine import available_memory, memory_budget
from ..._core.progress import Forecast
from ..._core.threads import Team, checkpoint, slices
from ...kernels.gram import Gram
from ..linalg.conjugate_gradients import conjugate_gradients
from ..linalg.definite import Cholesky
from ..linalg.incomplete_cholesky import incomplete_cholesky
from ..linalg.panels import FLOP_COST
from ..stopping import Limits, worst
from .ridge import DualRidge

_FACTOR_BYTES, _ROWS_A_PIVOT, _FEWEST_PIVOTS = 640 << 20, 20, 100
_FACTOR_TOL = 0.1  # Of alpha, for each row. A factor that leaves less is good enough.
_HARD_STEPS = 200  # The direct solver is kept unless it would cost so many.
_MOST_STEPS = 5000  # Where there is no room for that solver.
_SINGLE_SIDES = 2  # Right-hand sides. More share a product in float64 for less.
_LEAST_SINGLE_ALPHA = 1e-7  # Of the trace, as for a float32 factor.
_ROUGH_SHARE = 0.9  # Of the goal, so that the check in float64 seldom fails.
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
        self._limits, n = limits, gram.shape[0]
        rank = max(
            _FEWEST_PIVOTS,
            min(n // _ROWS_A_PIVOT, memory_budget(_FACTOR_BYTES) // (8 * n)),
        )
        tol = _FACTOR_TOL * least_alpha * self.size / (self.lengths @ self.lengths or 1)
        spread, rng = (
            np.bincount(rows, weights, n).astype(float),
            np.random.default_rng(0),
        )
        tries = Limits(min(0.5, tol / self.size**0.5), progress=limits.progress)
        factor = incomplete_cholesky(gram, spread, rank, rng, team, tries)
        self._G, self._left = factor.G, factor.error / self.size
        self._G *= np.sqrt(spread)[:, None]
        self._parts = slices(n, _ROWS_A_TASK)
        self._products = np.zeros((self._G.shape[1],) * 2)
        for wave in slices(len(self._parts), team.size):
            checkpoint()
            self._products += sum(
                team.map(lambda p: self._G[p].T @ self._G[p], self._parts[wave])
            )

    def _rough_times(self, V: Floats) -> Floats:
        columns = [
            self.gram.combine(self.rows, v, self.rows, self.team, single=True)
            for v in (self.u * V).T
        ]
        return self.u * np.transpose(columns)

    def _refined(self, alpha: float, B: Floats) -> Floats | None:
        G, n, limits = self._G, self.size, self._limits
        shift = (
            alpha + self._left
        )  # What the factor leaves out acts much as a penalty does.
        inner = Cholesky(self._products + shift * np.eye(G.shape[1]), forgiving=True)

        def precondition(R: Floats) -> Floats:
            wide = np.zeros((len(G), R.shape[1]))
            wide[self.rows] = R
            V = inner.solve(
                np.sum(self.team.map(lambda p: G[p].T @ wide[p], self._parts), axis=0)
            )
            return (
                R - np.vstack(self.team.map(lambda p: G[p] @ V, self._parts))[self.rows]
            ) / shift

        sizes = np.linalg.norm(B, axis=0)
        B, X = B / np.where(sizes > 0, sizes, 1), np.zeros(B.shape)
        trace, forecast, n_steps = self.lengths @ self.lengths, Forecast(), 0
        single = (
            B.shape[1] <= _SINGLE_SIDES and alpha > _LEAST_SINGLE_ALPHA * trace < 1e15
        )
        may_yield = _direct_fits(self.gram, n)
        most = (
            int(_direct_cost(n) / (n * n * self.gram.cost))
            if may_yield
            else _MOST_STEPS
        )

        def times(V: Floats) -> Floats:
            nonlocal n_steps
            n_steps += 1
            return alpha * V + (self._rough_times(V) if single else self._times(V))

        def excess(step: Floats, R: Floats) -> float:
            """The worst residual, in units of its goal. The gap is its square."""
            objectives = np.maximum(alpha * np.einsum("ij,ij->j", B, X + step), 0)
            goals = np.minimum(limits.tol, np.sqrt(limits.useful_gap(1) * objectives))
            found = float((np.linalg.norm(R, axis=0) / (goals + 1e-300)).max())
            limits.progress.advance(
                0, f"{n_steps} steps", forecast.seconds_left(found, 1)
            )
            return found

        R, error, before = B.copy(), math.inf, math.inf
        while (
            error > 1
            and n_steps < most
            and (single or error < before / 2 or error == math.inf)
        ):
            ends = (
                0.0,
                most - n_steps,
                limits.deadline,
                lambda *at: excess(*at) <= _ROUGH_SHARE,
            )
            X += conjugate_gradients(times, R, precondition, *ends)
            R, before, single = (
                B - self._times(X) - alpha * X,
                math.inf if single else error,
                False,
            )
            error = excess(0 * X, R)
        if error > 1 and may_yield:
            return super()._refined(alpha, B * sizes)
        residual = float(np.linalg.norm(R, axis=0).max())
        outcome = Limits(max_steps=most).outcome(
            n_steps, residual, residual / (error or 1), "residual"
        )
        self.outcome = worst([self.outcome, outcome])
        return X * sizes
