"""The losses that the streamed solver knows, and the duality gap that one pass proves.

A machine minimises  strength |f|^2 / 2 + sum_i cost_i loss_i(f(x_i) + b).  A row's pull is
minus the derivative of its term in its score. A hinge is rounded over one part in its
stiffness, and its pulls are then a dual point of the true hinge.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..._core.aliases import Floats

_NO_FLOW = 1e-200


class Kind(IntEnum):
    SQUARE = 0  # Of the residual.
    HINGE = 1
    TUBE = 2  # A hinge `epsilon` away on each side.
    LOGISTIC = 3
    SOFTMAX = 4


class Term(NamedTuple):
    """A loss of the values in one `column` of the targets, or of 0 if that is negative.

    With a `positive` class, the loss is of the margin, against the `negative` class or else
    all others. Without, a hinge is of the residual. The intercept makes the pulls average `pivot`.
    """

    kind: Kind = Kind.SQUARE
    width: int = 1  # The number of scores.
    column: int = 0
    positive: float = math.nan
    negative: float = math.nan
    positive_cost: float = 1.0  # Also that of a row without a class.
    negative_cost: float = 1.0
    stiffness: float = 1.0
    epsilon: float = 0.0
    pivot: float = 0.0

    @property
    def is_quadratic(self) -> bool:
        return self.kind is Kind.SQUARE

    @property
    def is_kinked(self) -> bool:
        return self.kind in (Kind.HINGE, Kind.TUBE)


class Totals(NamedTuple):
    """Sums over the rows."""

    risk: float  # With hinges rounded.
    unrounded: float
    slack: float  # The part of the gap that the rounding adds.
    height: float  # The true risk, tilted by the pivot so that no term is negative.
    up: float  # The pulls above the pivot,
    down: float  # and those below it.
    reach: float  # Their sizes, times the rows' lengths in the feature space.
    curvature: float
    squares: float  # Of the rows' curvatures.

    @property
    def n_bent(self) -> float:
        """So many rows of equal curvature would have the same two sums."""
        return self.curvature * self.curvature / (self.squares or 1)


def _balancing_factors(flows: Floats) -> Floats:
    """For each class, a factor on its rows' pulls, after which as much flows out as in.

    That is a stationary distribution. Grassmann, Taksar and Heyman (1985) find it without a
    subtraction, so classes that barely touch keep their digits.
    """
    F = flows.copy()
    for k in range(len(F) - 1, 0, -1):
        F[:k, k] /= F[k, :k].sum()
        F[:k, :k] += np.outer(F[:k, k], F[k, :k])
    factors = np.ones(len(F))
    for k in range(1, len(F)):
        factors[k] = factors[:k] @ F[:k, k]
    return factors / factors.max()


def imbalance(totals: Totals, flows: Floats) -> float:
    """The largest share by which some pulls must shrink, to suit a free intercept."""
    if not flows.size:
        return abs(totals.up - totals.down) / (max(totals.up, totals.down) or 1)
    # A class without rows must be kept at a probability of 0.
    present = flows.any(axis=1)
    if flows[:, ~present].sum() > _NO_FLOW * flows.sum():
        return 1.0
    with np.errstate(all="ignore"):
        share = 1 - float(_balancing_factors(flows[np.ix_(present, present)]).min())
    return share if share >= 0 else 1.0


def duality_gap(
    totals: Totals, shrinking: float, slope: float, strength: float
) -> float:
    """Once pulls have shrunk by that share, which leaves a gradient of norm `slope` at most.

    Each term of the gap is convex in its pull, and is the row's height at the pivot.
    """
    return totals.slack + shrinking * totals.height + slope * slope / (2 * strength)
