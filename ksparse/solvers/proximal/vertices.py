"""Quantile regression under an l1 penalty, which is a linear programme.

The simplex method (`_vertices.pyx`) passes many kinks in one step, as Barrodale and Roberts's
(1973) does, and ignores the columns' scales. Its solution and its dual point then go to the
proximal solver, which proves the gap, or goes on from them if rounding has spoilt it.
"""

from dataclasses import replace

import numpy as np

from ..._core.aliases import Floats
from ..._core.caching import cached_property
from ..._core.deadline import abandoned_at
from ..._core.threads import checkpoint
from ...losses import Quantile
from ...penalties import Penalty
from ..linalg.design import Design
from ..stopping import Limits
from .compiled import _vertices
from .fista import ProximalFit, ProximalSolver
from .risk import Risk

_MOST_COLUMNS = 500  # A step costs their square, and there are some ten steps for each.
_MOST_FILLED = 1 << 23  # Entries of a sparse X that may be made dense: 64 MB.
_STEPS_A_COLUMN = 100  # More mean that rounding has caused a cycle.
_JITTER = (
    1e-10  # Of y's scale. It parts tied samples, among which the steps could cycle.
)


def is_one_quantile(risk: Risk) -> bool:
    return type(risk.loss) is Quantile and risk.anchor.shape[1] == 1


class VertexSolver(ProximalSolver):
    """For `is_one_quantile`. It is the proximal solver where the simplex method does not apply."""

    def __init__(self, design: Design, risk: Risk, penalty: Penalty) -> None:
        super().__init__(design, risk, penalty)
        self._split = penalty._split(design.n_columns)

    def _l1_bounds(self, alpha: float) -> Floats | None:
        """By column, if that is the whole penalty and the problem is of a suitable size."""
        (n, p), split = self.design.X.shape, self._split
        if (
            p > _MOST_COLUMNS
            or (self.design.sparse and n * p > _MOST_FILLED)
            or not split
        ):
            return None
        if alpha and (split.ridge or split.groups is not None):
            return None
        return alpha * split.l1 * split.weights

    @cached_property
    def _columns_in_units(self) -> tuple[Floats, Floats]:
        """As rows with a mean square of 1, with the intercept's last; and their units."""
        design = self.design
        used = np.flatnonzero(design.norms)
        units = np.r_[
            np.sqrt(design.curvatures[used] / design.total), [1.0] * design.centred
        ]
        A = np.ones((len(units), len(self.risk.y)))
        A[: len(used)] = design.centred_rows(slice(None)).T[used]
        A /= units[:, None]
        return A, units

    def _descend_edges(self, bounds: Floats, limits: Limits) -> int:
        """Move the point and the anchor. Returns the steps taken."""
        risk = self.risk
        used = self.design.norms > 0
        (A, units) = self._columns_in_units
        assert isinstance(risk.loss, Quantile)
        weights = risk.weights[:, 0]
        (least, most) = risk.loss._slopes
        n_used = used.sum()
        bounds = np.r_[bounds[used], 0][: len(units)] / units
        # The intercept is measured from that of the empty model, which spares y's digits.
        y = risk.y[:, 0] - self.zero.b
        y += _JITTER * risk.scale * np.random.default_rng(0).random(len(y))
        w = np.r_[self.x.W[used, 0], self.x.b - self.zero.b][: len(units)] * units
        descent = _vertices.EdgeDescent(
            A, y, np.r_[least * weights, -bounds], np.r_[most * weights, bounds], w
        )
        most_steps = min(limits.max_steps // 2, _STEPS_A_COLUMN * len(units))
        n_steps, slopes = descent.descend(
            most_steps, limits.deadline.seconds_left, checkpoint
        )
        if np.isfinite(w).all() and np.isfinite(slopes).all():
            W = np.zeros(self.x.W.shape)
            W[used, 0] = (w / units)[:n_used]
            self.x = self.point(W, self.zero.b + w[n_used:].sum())
            self._is_foreign = True
            slopes = slopes / np.where(weights > 0, weights, 1)
            risk.anchor = slopes.clip(least, most)[:, None]
        return n_steps

    def solve(
        self, alpha: float, limits: Limits, scale: float | None = None
    ) -> ProximalFit:
        bounds, n_steps = self._l1_bounds(alpha), 0
        if bounds is None or not self.design.norms.any():
            return super().solve(alpha, limits, scale)
        self._start(alpha)  # It drops a start that is worse than zero.
        with abandoned_at(limits.deadline):
            n_steps = self._descend_edges(bounds, limits)
        fit = super().solve(alpha, replace(limits, max_steps=0), scale)
        if not fit.outcome.converged:
            fit = super().solve(alpha, limits.after(n_steps), scale)
        return fit.after(n_steps)
