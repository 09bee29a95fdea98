"""Losses on all the pairs within queries, which Newton's method never lists.

Samples i and j of one query form a pair if y_i > y_j. Its weight is s_i s_j, and its
shortfall from a margin m is max(0, m - z_i + z_j).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.sparse_arrays import csr
from .compiled import _hinge
from .hinges import PairHinges
from .margins import MarginFit

_NARROWEST = 1e-7  # Of a margin. A narrower kink is a difference that rounding swamps.
_NARROWING = 4  # Of the kink at each stage. More means fewer stages, from worse starts.
_MOST_LISTED = 2e6  # Pairs. The interior-point method takes some 300 bytes for each.
_ROUNDING = 4 * float(np.finfo(float).eps)  # Of a sum over pairs, beside its terms.


@dataclass(frozen=True)
class Local:
    """A risk near the scores z. Minus `gradient` is a dual point."""

    value: float
    gradient: Floats
    diagonal: Floats  # Of the Hessian.
    times: Callable[[Floats], Floats]  # The product with the Hessian.
    slack: float = 0.0  # The part of the duality gap that rounding a kink adds.
    rounding: float = 0.0  # The error that cancellation may have left in `value`.


class Pairs:
    """`queries` count up from 0, and each has some weight."""

    def __init__(self, y: Floats, queries: Indices, weights: Floats) -> None:
        self.queries, self.weights = queries, weights
        self.starts = np.r_[0, np.cumsum(np.bincount(queries))]
        totals = np.bincount(queries, weights)
        self._halfway = np.cumsum(totals) - totals / 2
        order = np.lexsort((y, queries))
        rises = np.cumsum(np.r_[0, y[order][1:] != y[order][:-1]])
        self.grades = np.empty(len(y), np.intp)
        self.grades[order] = rises - rises[self.starts[queries[order]]]
        # In that order, a sample's partners below run from the start of its query.
        self._by_grade, grades = order, self.grades[order]
        self._firsts = self.starts[queries[order]]
        places = np.arange(len(y))
        new = (places == self._firsts) | (grades != np.roll(grades, 1))
        self._n_below = np.maximum.accumulate(places * new) - self._firsts
        self.count = int(self._n_below.sum())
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

    def centred(self, order: Indices, z: Floats) -> Floats:
        """Subtract each query's weighted median, which no outlier can drag away."""
        middles = np.cumsum(self.weights[order]).searchsorted(self._halfway)
        middles = middles.clip(self.starts[:-1], self.starts[1:] - 1)
        return z - z[order[middles]][self.queries]

    def listed(self) -> Matrix:
        """A CSR matrix of the pairs' weights, with a row for the higher grade."""
        place = np.argsort(self._by_grade)
        counts, n = self._n_below[place], len(place)
        starts = np.r_[0, np.cumsum(counts)]
        offsets = np.repeat(self._firsts[place] - starts[:-1], counts)
        below = self._by_grade[offsets + np.arange(self.count)]
        weights = np.repeat(self.weights, counts) * self.weights[below]
        return csr((weights, below, starts), (n, n))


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


class PairRisk:
    """C times the sum of the shortfalls from 1, or of their squares.

    A hinge that is rounded over a width h is the difference of two squared hinges, at
    margins 1 and 1 - h, over 2 h. Its slopes are a dual point of the true hinge.
    """

    def __init__(self, pairs: Pairs, C: float, squared: bool) -> None:
        self.pairs, self.C, self.squared, self.width = pairs, C, squared, 1.0

    @property
    def n_margins(self) -> float:
        """The hinges in `listed`, or infinity if they are too many to list."""
        return self.pairs.count if self.pairs.count <= _MOST_LISTED else math.inf

    def listed(self) -> PairHinges:
        return PairHinges(self.C * self.pairs.listed(), self.squared)

    def judged(
        self, fit: MarginFit, z: Floats, penalty: float, blur: float
    ) -> MarginFit:
        """The fit, for a model whose scores came out as z, with errors up to `blur`."""
        local = self.at(z)
        # A margin of 1 + 2 blur bounds the loss of any scores that near.
        longer = 1 + 2 * blur
        upper = longer ** (1 + self.squared) * self.at(z / longer).value
        objective = penalty + local.value
        gap = max(0.0, penalty + upper - fit.lower) + 4 * blur * objective
        return replace(fit, objective=objective, gap=min(gap, penalty + upper))

    def sharpen(self) -> bool:
        """Round the kinks less, if that is possible."""
        if self.width < _NARROWEST:
            return False
        self.width /= _NARROWING
        return True

    def at(self, z: Floats) -> Local:
        order = self.pairs.order(z)
        z = self.pairs.centred(order, z)
        outer = _Shortfalls(self.pairs, order, z, 1.0)
        factor = 2 * self.C if self.squared else self.C / self.width
        if self.squared:
            return Local(
                max(0.0, factor * outer.value),
                factor * outer.gradient,
                factor * outer.diagonal,
                lambda v: factor * outer.times(v),
                rounding=_ROUNDING * factor * float(outer.diagonal @ (1 + z * z)),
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
            _ROUNDING * factor * float(outer.diagonal @ (1 + np.abs(z))),
        )
