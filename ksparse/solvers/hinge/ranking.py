"""Losses on all the pairs within queries, which are never listed.

Samples i and j of one query form a pair if y_i > y_j. Its weight is s_i s_j, and its
shortfall from a margin m is max(0, m - z_i + z_j).
"""

import numpy as np

from ..._core.aliases import Floats, Indices
from .compiled import _hinge
from .margin_newton import Local, MarginRisk

_NARROWEST = 1e-7  # Of a margin. A narrower kink is a difference that rounding swamps.
_NARROWING = 4  # Of the kink at each stage. More means fewer stages, from worse starts.


class Pairs:
    """`queries` count up from 0, and each has some weight."""

    def __init__(self, y: Floats, queries: Indices, weights: Floats) -> None:
        self.queries, self.weights = queries, weights
        self.starts = np.r_[0, np.cumsum(np.bincount(queries))]
        self._totals = np.bincount(queries, weights)
        order = np.lexsort((y, queries))
        rises = np.cumsum(np.r_[0, y[order][1:] != y[order][:-1]])
        self.grades = np.empty(len(y), np.intp)
        self.grades[order] = rises - rises[self.starts[queries[order]]]
        self.total = self.weight_within(np.zeros(len(y)), 1.0)

    def order(self, z: Floats) -> Indices:
        """Sort the samples by query, and then by score."""
        by_score = np.argsort(z)
        keys = self.queries[by_score].astype(np.min_scalar_type(len(self.starts)))
        return by_score[np.argsort(keys, kind="stable")]

    def sums(self, order: Indices, z: Floats, margin: float, v: Floats) -> Floats:
        """The weighted sums of v over the partners below and above, short of `margin`."""
        arrays = order, self.starts, self.grades, z
        weighted = self.weights * v
        return self.weights * _hinge.sums_over_pairs(*arrays, margin, weighted)

    def weight_within(self, z: Floats, margin: float) -> float:
        return float(self.sums(self.order(z), z, margin, np.ones(len(z)))[0].sum())

    def accuracy(self, z: Floats) -> float:
        """The share of the pairs that z puts in order. A tie counts as a half."""
        ranks = np.unique(z, return_inverse=True)[1].astype(float)
        wrong = self.weight_within(ranks, -0.5) + self.weight_within(ranks, 0.5)
        return 1 - wrong / (2 * self.total)

    def centred(self, z: Floats) -> Floats:
        means = np.bincount(self.queries, self.weights * z) / self._totals
        return z - means[self.queries]


class _Shortfalls:
    """Half the weighted sum of the squared shortfalls, and its derivatives."""

    def __init__(self, pairs: Pairs, order: Indices, z: Floats, margin: float) -> None:
        self._pairs, self._place = pairs, (order, z, margin)
        below, above = pairs.sums(*self._place, np.ones(len(z)))
        self.diagonal = below + above
        self.gradient = self.times(z) - margin * (below - above)
        self.total = float(margin * below.sum() - (below - above) @ z)  # Not squared.
        self.value = float(margin * self.total + self.gradient @ z) / 2

    def times(self, v: Floats) -> Floats:
        return self.diagonal * v - self._pairs.sums(*self._place, v).sum(axis=0)


class PairRisk(MarginRisk):
    """C times the sum of the shortfalls from 1, or of their squares.

    A hinge that is rounded over a width h is the difference of two squared hinges, at
    margins 1 and 1 - h, over 2 h. Its slopes are a dual point of the true hinge.
    """

    def __init__(self, pairs: Pairs, C: float, squared: bool) -> None:
        self.pairs, self.C, self.squared, self.width = pairs, C, squared, 1.0

    def sharpen(self) -> bool:
        if self.width < _NARROWEST:
            return False
        self.width /= _NARROWING
        return True

    def at(self, z: Floats) -> Local:
        z = self.pairs.centred(z)
        order = self.pairs.order(z)
        outer = _Shortfalls(self.pairs, order, z, 1.0)
        factor = 2 * self.C if self.squared else self.C / self.width
        if self.squared:
            return Local(
                max(0.0, factor * outer.value),
                factor * outer.gradient,
                factor * outer.diagonal,
                lambda v: factor * outer.times(v),
            )
        inner = _Shortfalls(self.pairs, order, z, 1 - self.width)
        value = self.C * outer.total
        gradient = factor * (outer.gradient - inner.gradient)
        multipliers = factor * (outer.total - inner.total)
        return Local(
            max(0.0, value),
            gradient,
            factor * np.maximum(outer.diagonal - inner.diagonal, 0),
            lambda v: factor * (outer.times(v) - inner.times(v)),
            max(0.0, value - multipliers - float(gradient @ z)),
        )
