"""The dual that every SVM shares, and its certificate of optimality.

With signed variables beta, and K the kernel between their points:

    maximise    D = target . beta - beta' K beta / 2
    subject to  lower <= beta <= upper, and a fixed sum in each group.

Each variable has 0 as one bound. There is one group, or two in nu problems. Several
variables may share a point, as the two sides of a regression tube do, so scores
f = K beta are kept by point.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.threads import Team
from ...kernels.gram import Gram
from ..stopping import Outcome, Stop
from .compiled import _smo

EPSILON = float(np.finfo(np.float64).eps)

_ESTIMATE_VARIABLES = 16
"""In each group, for an intercept without a certificate. Free variables' slopes agree
at the optimum, so a few are enough."""

_ESTIMATE_NANOSECONDS = 5e7
"""Fewer variables are used if their scores would take longer than this."""


@dataclass(frozen=True)
class Dual:
    points: Indices  # Rows of the Gram matrix.
    column: Indices  # Each variable's position in `points`.
    target: Floats
    lower: Floats
    upper: Floats
    split: int  # Variables before this form one group, and any others the second.
    # Whether the multiplier lies above the slope of every variable that may rise, so
    # that only those at their upper bound can be on the wrong side of it.
    lenient: bool = False

    @property
    def groups(self) -> list[slice]:
        n = len(self.target)
        if self.split == n:
            return [slice(0, n)]
        return [slice(0, self.split), slice(self.split, n)]

    def by_point(self, values: Floats) -> Floats:
        """The sum of the variables' values at each point."""
        sums = np.bincount(self.column, values, len(self.points))
        return sums.astype(float, copy=False)

    def scores(
        self,
        gram: Gram,
        beta: Floats,
        team: Team | None = None,
        at: Indices | None = None,
        single: bool = False,
    ) -> Floats:
        """K beta at the problem's points, or `at` other rows of the Gram matrix."""
        coefficients = self.by_point(beta)
        support, at = coefficients.nonzero()[0], self.points if at is None else at
        rows = self.points[support]
        return gram.combine(rows, coefficients[support], at, team, single)

    def interior(self, beta: Floats) -> Mask:
        return (self.lower < beta) & (beta < self.upper)

    def restricted(self, keep: Mask) -> tuple[Dual, Mask]:
        """The problem with the other variables frozen, and the points it keeps."""
        column = self.column[keep]
        kept = np.zeros(len(self.points), bool)
        kept[column] = True
        arrays = self.target[keep], self.lower[keep], self.upper[keep]
        split = int(np.count_nonzero(keep[: self.split]))
        column = (np.cumsum(kept) - 1)[column]
        return Dual(self.points[kept], column, *arrays, split, self.lenient), kept


@dataclass(frozen=True)
class Certificate:
    """How near beta is to the optimum."""

    multipliers: tuple[float, ...]  # Of each group's sum: the intercept, if one group.
    violation: float  # The largest slope along a feasible pair of variables.
    dual: float  # At most the optimum.
    gap: float  # The primal objective at these multipliers is at most `dual` plus this.


@dataclass(frozen=True)
class DualOptions:
    """How to solve the dual. The solvers take `Limits` too, whose `tol` bounds the
    violation, as in LIBSVM."""

    cache_bytes: int
    shrinking: bool = True
    solver: str = "auto"
    # The share of the objective that the gap must come down to as well, if any.
    gap_share: float | None = None
    # The size of the targets, if below 1. SMO tries for that multiple of `tol`.
    unit: float = 1.0


@dataclass(frozen=True)
class DualSolution:
    beta: Floats
    certificate: Certificate
    outcome: Outcome
    noise: float = 0.0  # The size of the rounding error in a slope.


def certify(
    problem: Dual,
    beta: Floats,
    f: Floats,
    doubt: Floats | None = None,
    multipliers: tuple[float, ...] = (),
) -> Certificate:
    """The certificate of beta, at the `multipliers` if they are given.

    Its dual and gap allow each score to be off by its `doubt`.
    """
    given = np.array(multipliers) if multipliers else None
    return Certificate(*_smo.certificate(problem, beta, f, doubt, given))


def uncertified(gram: Gram, problem: Dual, beta: Floats, n_steps: int) -> DualSolution:
    """The solution when time ran out within a pass, so that beta's scores are unknown.

    The multipliers come from a few variables, and the gap is infinite.
    """
    affordable = int(_ESTIMATE_NANOSECONDS / (gram.cost * np.count_nonzero(beta) + 1))
    size = min(_ESTIMATE_VARIABLES, 1 + affordable)
    chosen, free = np.zeros(len(beta), bool), problem.interior(beta)
    for group in problem.groups:
        pool = np.flatnonzero(free[group])
        if not pool.size:
            pool = np.arange(group.stop - group.start)
        chosen[group.start + pool[:: -(-len(pool) // size)]] = True
    few = problem.restricted(chosen)[0]
    proof = certify(few, beta[chosen], problem.scores(gram, beta, at=few.points))
    unproved = replace(proof, dual=0.0, gap=np.inf)
    return DualSolution(beta, unproved, Outcome(Stop.TIME, n_steps))


def nearest_feasible(problem: Dual, guess: Floats, sums: list[float]) -> Floats:
    """`guess` within its bounds, changed in few places to give each group its sum."""
    beta = np.array(guess, float)
    _smo.project(problem, beta, np.array(sums, float))
    return beta
