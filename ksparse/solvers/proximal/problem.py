"""A risk plus a penalty: its points, its duality gap, and the gap that is small enough.

minimise risk(X W + b) + alpha * penalty(W)
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats
from ..._core.sparse_arrays import as_array
from ...penalties import Penalty
from ..linalg.design import Design
from ..stopping import Limits
from .risk import FreeDirections, Risk, median_size

# Each check factors their Hessian. With more there is no gap.
_MOST_FREE_DIRECTIONS = 2000
# Times the median: a loss beyond the first is an outlier's, and a coefficient beyond the
# second is dominant. Gaussian noise reaches neither.
_OUTLYING, _DOMINANT = 100, 10
_LEAST_ORDINARY = 1e-3  # The share of the penalty that always counts.
# Of the losses' sizes. A difference of their sums resolves no less.
_RESOLUTION = 1e-13


@dataclass(frozen=True)
class Point:
    W: Floats  # A row for each feature, a column for each output.
    b: Floats
    Z: Floats  # The scores, (X - means) W + b.

    def beyond(self, previous: Point, momentum: float) -> Point:
        if not momentum:
            return self
        pairs = (self.W, previous.W), (self.b, previous.b), (self.Z, previous.Z)
        return Point(*(now + momentum * (now - before) for now, before in pairs))


@dataclass
class Bracket:
    """The best point so far, and a bound below the minimum."""

    best: Point
    objective: float
    charge: float  # The penalty's part of the objective.
    lower: float = -np.inf

    @property
    def gap(self) -> float:
        return max(0.0, self.objective - self.lower)

    def include(self, other: Bracket) -> bool:
        """Take what is better in the other. Says whether anything was."""
        gained = other.objective < self.objective or other.lower > self.lower
        if other.objective <= self.objective:
            self.best, self.charge = other.best, other.charge
            self.objective = other.objective
        self.lower = max(self.lower, other.lower)
        return gained


class PenalizedProblem:
    def __init__(self, design: Design, risk: Risk, penalty: Penalty) -> None:
        (n, K), p = risk.anchor.shape, design.n_columns
        self.design, self.risk = design.without_row_weights(), risk
        self.shape = (p,) if K == 1 else (p, K)
        self.penalty = penalty.prepare(self.shape)
        self._ones = np.ones((n, int(design.centred)))
        self._free: dict[bool, tuple[Floats, FreeDirections] | None] = {}
        with np.errstate(over="ignore", invalid="ignore"):
            Z, b, _ = FreeDirections(self._ones).minimise(risk, np.zeros((n, K)))
        self.zero = Point(np.zeros((p, K)), b.sum(axis=0), Z)
        losses = risk.losses(Z)
        self.objective_at_zero = risk.total(losses)
        self._resolution = _RESOLUTION * risk.total(np.abs(losses))
        self._usual_loss = median_size(losses - risk.floors)

    def point(self, W: Floats, b: Floats) -> Point:
        return Point(W, b, self.design.times(W) + b)

    def cost(self, W: Floats) -> float:
        return self.penalty.value(W.reshape(self.shape))

    def bracket(self, x: Point, cost: float, alpha: float) -> Bracket:
        """With no bound yet. `cost` is the penalty at x."""
        charge = alpha * cost if cost < np.inf else cost
        return Bracket(x, self.risk.value(x.Z) + charge, charge)

    def ordinary_objective(self, found: Bracket) -> float:
        """The objective without what would hide the rest of it.

        That is a constant in the loss, the losses of outliers, and the penalty on a few
        huge coefficients. A gap can be small beside these while the model is wrong.
        """
        risk, sizes = self.risk, np.abs(found.best.W)
        charge = abs(found.charge) if found.charge < np.inf else 0.0
        if charge and sizes.any():
            kept = np.minimum(sizes, _DOMINANT * median_size(sizes)).sum()
            charge *= max(float(kept / sizes.sum()), _LEAST_ORDINARY)
        losses = risk.losses(found.best.Z) - risk.floors
        if risk.loss.target == "real":
            usual = min(self._usual_loss, median_size(losses)) + charge
            losses = np.where(losses > _OUTLYING * usual, 0, losses)
        return abs(risk.total(losses)) + charge

    def goal(self, limits: Limits, scale: float, objective: float) -> float:
        return max(limits.goal(scale, objective), self._resolution)

    def free_directions(self, alpha: float) -> tuple[Floats, FreeDirections] | None:
        """The unpenalised directions and their minimiser; None if they are too many."""
        vanishes, p = alpha == 0 and self.penalty._is_norm, self.design.n_columns
        if vanishes not in self._free:
            given: Any = (
                sp.eye_array(p) if vanishes else as_array(self.penalty.unpenalized(p))
            )
            given = np.empty((p, 0)) if given is None else given
            free = None
            if np.shape(given)[1] <= _MOST_FREE_DIRECTIONS:
                U = given.toarray() if sp.issparse(given) else np.asarray(given, float)
                scores = self.design.times(U * (self.design.norms > 0)[:, None])
                free = U, FreeDirections(np.hstack([scores, self._ones]))
            self._free[vanishes] = free
        return self._free[vanishes]

    def polished(self, x: Point, alpha: float) -> tuple[Point, bool]:
        """x at its best along the unpenalised directions, and whether that was found."""
        if not (free := self.free_directions(alpha)):
            return x, False
        U, directions = free
        Z, amounts, found = directions.minimise(self.risk, x.Z)
        along_U, along_ones = amounts[: U.shape[1]], amounts[U.shape[1] :]
        return Point(x.W + U @ along_U, x.b + along_ones.sum(axis=0), Z), found

    def correlations(self, gradient: Floats) -> Floats:
        return -self.design.transpose_times(gradient) * (self.design.norms > 0)[:, None]

    def can_certify(self, alpha: float) -> bool:
        """Whether the problem has a dual point that bounds it."""
        penalty = self.penalty
        if not (self.risk.has_dual and penalty._has_dual):
            return False
        if self.free_directions(alpha) is None:
            return False
        # At alpha = 0 only a norm, which vanishes, or a constraint, which holds, has one.
        return bool(
            alpha > 0
            or penalty._is_norm
            or penalty.value(np.full(self.shape, 1e100)) == np.inf
        )

    def lower_bound(
        self,
        Z: Floats,
        slopes: Floats,
        c: Floats,
        alpha: float,
        subgradient: Floats | None = None,
    ) -> float:
        """The dual objective at some slopes of the loss near Z, whose correlations are c.

        They must be orthogonal to the free directions. A `subgradient` of alpha times a
        norm, if it is near c, shows that c is nearly feasible.
        """
        c, by_penalty = c.reshape(self.shape), 0.0
        if not self.penalty._is_norm:
            strength = alpha or 1e-100
            by_penalty = strength * self.penalty.conjugate(c / strength)
        elif alpha:
            norm = self.penalty._dual_bound(c)
            if subgradient is not None and norm > alpha:
                rest = c - subgradient.reshape(self.shape)
                norm = min(norm, alpha + self.penalty._dual_bound(rest))
            slopes = slopes * (alpha / norm) if norm > alpha else slopes
        free = self.free_directions(alpha)
        assert free is not None
        # What rounding left along those directions would count times the offset of y.
        basis = free[1].basis
        leak = np.vdot(basis.T @ (self.risk.weights * slopes), basis.T @ Z)
        bound = float(leak) - self.risk.conjugate(slopes) - by_penalty
        return bound if bound < np.inf else -np.inf
