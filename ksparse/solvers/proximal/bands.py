"""Quantile regression on many rows, from the band of them that lies near the fit.

The loss is linear on each side of the fit. So the rows far above it count as one row, their
mean, and so do those far below (Portnoy and Koenker, 1997). By convexity that never raises
the objective. The small problem's lower bound is then the large one's too, and the two
objectives are equal once no pooled row has changed sides.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Mask, Matrix
from ..._core.caching import cached_property
from ..._core.threads import checkpoint, slices
from ...penalties import Penalty
from ..linalg.design import Design
from ..stopping import Limits
from .fista import ProximalFit
from .problem import Bracket
from .risk import Risk
from .vertices import VertexSolver

_LEAST_BAND, _ROWS_A_COLUMN = 1500, 40
_WIDEST_BAND = 0.25  # Of the rows. A wider one saves too little.
_ROUGH_WIDTH = (
    0.3  # Times (rows * columns)^(2/3): the band around a fit to so many rows.
)
_FEW_STRAYS = 0.5  # Of the band. So many join it; more mean that it was too narrow.
_ROUGH_TOL = 1e-3  # For that fit, whose sample errs by more.
_ENTRIES_AT_ONCE = 1 << 18


def _least_band(design: Design) -> int:
    return max(_LEAST_BAND, _ROWS_A_COLUMN * design.n_columns)


def suits_bands(design: Design, penalty: Penalty) -> bool:
    return penalty.convex and 2 * _least_band(design) <= _WIDEST_BAND * len(design.y)


class BandSolver(VertexSolver):
    """Where a band does not settle, or there is no gap, it takes all the rows after all."""

    def __init__(self, design: Design, risk: Risk, penalty: Penalty) -> None:
        super().__init__(design, risk, penalty)
        self._given_penalty, self._counted = penalty, risk.weights[:, 0] > 0
        self._width = _least_band(design)
        self._is_near = False  # Whether `x` solves a neighbouring problem.

    @cached_property
    def _reach(self) -> Floats:
        """About how far each row's score moves with the coefficients: a rare category's, far."""
        design, n = self.design, len(self._counted)
        rates = design.total / np.where(design.norms > 0, design.curvatures, np.inf)
        if design.sparse:
            return np.sqrt(1 + design.X.multiply(design.X) @ rates)
        parts = slices(n, 1 + _ENTRIES_AT_ONCE // design.n_columns)
        return np.sqrt(
            1 + np.concatenate([design.centred_rows(r) ** 2 @ rates for r in parts])
        )

    def _pooled(self, band: Mask, residuals: Floats) -> tuple[Matrix, Floats, Floats]:
        """X, y and the weights of the band's rows, and of one row for each side of it."""
        design, risk = self.design, self.risk
        shares = np.array([residuals > 0, residuals < 0]) * ~band * risk.weights[:, 0]
        totals = shares.sum(axis=1, keepdims=True)
        used = totals[:, 0] > 0
        shares /= np.where(totals > 0, totals, 1)
        means = (design.transpose_times(shares.T).T + design.means)[used]
        X = self._rows(band)
        X = sp.vstack([X, means], "csc") if design.sparse else np.r_[X, means]
        y = np.r_[risk.y[band], (shares @ risk.y)[used]]
        return X, y, np.r_[risk.weights[band], totals[used]]

    def _sampled(self, size: int) -> tuple[Matrix, Floats, Floats]:
        """The same for about so many rows that stand for all. Unusual ones are likelier."""
        weights = self.risk.weights
        odds = weights[:, 0] * self._reach**2
        chances = np.minimum(size * odds / odds.sum(), 1)
        drawn = np.random.default_rng(0).random(len(odds)) < chances
        return (
            self._rows(drawn),
            self.risk.y[drawn],
            weights[drawn] / chances[drawn, None],
        )

    def _rows(self, chosen: Mask) -> Matrix:
        X = self.design.X[np.flatnonzero(chosen)]
        return X if self.design.sparse else X * self.design.column_scales

    def _solve_on(
        self,
        data: tuple[Matrix, Floats, Floats],
        alpha: float,
        limits: Limits,
        scale: float,
    ) -> ProximalFit:
        """The intercept is that of the centred columns."""
        design, risk, (X, y, weights) = self.design, self.risk, data
        # The pools' weights would hide how the band's columns vary.
        small = Design(X, 0 * y[:, 0], None, design.centred, design.team)
        small.exclude(design.norms == 0)
        solver = VertexSolver(
            small, Risk(risk.loss, y, weights, 1), self._given_penalty
        )
        solver.start_from(self.x.W, self.x.b - design.means @ self.x.W)
        fit = solver.solve(alpha, limits, scale)
        return replace(fit, intercepts=fit.intercepts + design.means @ fit.W)

    def _bracket_of(self, fit: ProximalFit, alpha: float) -> Bracket:
        return self.bracket(self.point(fit.W, fit.intercepts), self.cost(fit.W), alpha)

    def _band(self, residuals: Floats, width: int) -> Mask:
        distances = np.where(self._counted, np.abs(residuals) / self._reach, np.inf)
        return (distances <= np.partition(distances, width)[width]) & self._counted

    def solve(
        self, alpha: float, limits: Limits, scale: float | None = None
    ) -> ProximalFit:
        scale = self.objective_at_zero if scale is None else scale
        n, width, n_steps = int(self._counted.sum()), self._width, 0
        found = self.bracket(self.x, self.cost(self.x.W), alpha)
        if not self._is_near and 2 * width <= _WIDEST_BAND * n:
            rough = int(_ROUGH_WIDTH * (n * self.design.n_columns) ** (2 / 3))
            width = min(max(width, rough), int(_WIDEST_BAND * n / 2))
            rough_limits = replace(limits, tol=_ROUGH_TOL)
            fit = self._solve_on(self._sampled(width), alpha, rough_limits, scale)
            found.include(self._bracket_of(fit, alpha))
            n_steps = fit.outcome.n_steps
        band = None
        while width <= _WIDEST_BAND * n:
            checkpoint()
            if band is None:
                self.x, residuals = found.best, (self.risk.y - found.best.Z)[:, 0]
                band = self._band(residuals, width)
            if band.sum() > _WIDEST_BAND * n:  # It may hold many ties.
                break
            fit = self._solve_on(
                self._pooled(band, residuals), alpha, limits.after(n_steps), scale
            )
            n_steps += fit.outcome.n_steps
            whole = self._bracket_of(fit, alpha)
            whole.lower = fit.objective - fit.gap
            found.include(whole)
            goal = self.goal(limits, scale, self.ordinary_objective(found))
            if outcome := limits.verdict(n_steps, found.gap, goal):
                b = (
                    found.best.b
                    - (self.design.means + self.design.shifts) @ found.best.W
                )
                self.x, self._is_near = found.best, True
                return ProximalFit(found.best.W, b, found.objective, found.gap, outcome)
            strays = (
                self._counted
                & ~band
                & (residuals * (self.risk.y - whole.best.Z)[:, 0] < 0)
            )
            if not (strays.any() and fit.outcome.converged and fit.gap < np.inf):
                break
            if strays.sum() <= _FEW_STRAYS * width:
                band = band | strays
            else:
                band, width = None, 2 * width
                self._width = width if self._is_near else self._width
        self.x = found.best
        fit = super().solve(alpha, limits.after(n_steps), scale)
        self._is_near = True
        return fit.after(n_steps)
