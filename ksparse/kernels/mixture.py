"""Weighted sums of many Gram matrices on one sample, within a memory budget."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.aliases import Floats, Indices
from .._core.threads import Team
from .base import Kernel
from .compiled import _blocks
from .gram import Gram
from .precomputed import Precomputed

if TYPE_CHECKING:
    from ._blocks import Source

_NANOSECONDS_WORTH_HOLDING = 6  # Cheaper entries are computed as fast as they are read.


class _WeightedSum(Kernel):
    """The sum of weight * gram, plus a diagonal. A sample is its row number."""

    def __init__(
        self, terms: Sequence[tuple[float, Gram]], ridge: Floats | None = None
    ) -> None:
        self.terms, self.ridge = terms, ridge

    def _source(self, a: Indices, b: Indices) -> Source:
        sources: list[Any] = [
            _blocks.ScaledSource(gram.source, np.full(len(a), weight), np.ones(len(b)))
            for weight, gram in self.terms
        ]
        if (ridge := self.ridge) is not None:
            sources.append(
                _blocks.FunctionSource(lambda i, j: (i[:, None] == j) * ridge[j])
            )
        while len(sources) > 1:  # A balanced tree keeps the recursion shallow.
            pairs = zip(sources[::2], sources[1::2], strict=False)
            odd = sources[len(sources) // 2 * 2 :]
            sources = [_blocks.CombinedSource(*pair, False) for pair in pairs] + odd
        return sources[0]

    def _diagonal(self, a: Indices) -> Floats:
        total = np.sum([weight * gram.diagonal for weight, gram in self.terms], axis=0)
        return total if self.ridge is None else total + self.ridge


class Mixture:
    """The kernels `scales[j] * grams[j]`, and one combination of them at a time.

    The combination is held if the budget allows, and then as many costly kernels as
    fit. All else is computed when it is needed. `cache_bytes` is the solver's share.
    """

    def __init__(
        self, grams: Sequence[Gram], scales: Floats, budget: int, team: Team
    ) -> None:
        self.grams, self.scales, self.team = grams, scales, team
        self._rows = np.arange(grams[0].shape[0])
        size = 8 * len(self._rows) ** 2
        self.cache_bytes = min(budget - size, size) if budget >= size else budget
        self._room = (budget - self.cache_bytes) // size  # In matrices.
        self._held: dict[int, Gram] = {}
        self._terms: list[tuple[float, Gram]] = []
        self._sum: Floats | None = None

    def __len__(self) -> int:
        return len(self.grams)

    def _gram(self, j: int) -> Gram:
        return self._held.get(j, self.grams[j])

    def _hold(self, used: list[int]) -> None:
        costly = [j for j in used if self._gram(j).cost > _NANOSECONDS_WORTH_HOLDING]
        idle = [j for j in self._held if j not in used]
        for j in sorted(costly, key=lambda j: -self.grams[j].cost):
            if len(self._held) + 1 >= self._room:
                if not idle:
                    return
                del self._held[idle.pop()]
            K = self.grams[j].toarray(self.team)
            self._held[j] = Gram(Precomputed(K), self._rows)

    def mix(self, weights: Floats) -> None:
        used = np.flatnonzero(weights).tolist()
        self._terms, self._sum = [], None
        self._hold(used)
        self._terms = [(weights[j] * self.scales[j], self._gram(j)) for j in used]
        if self._room:
            self._sum = Gram(_WeightedSum(self._terms), self._rows).toarray(self.team)
            self._diagonal = self._sum.diagonal().copy()

    def with_ridge(self, ridge: Floats) -> Gram:
        """The combination plus a diagonal, valid until the next call."""
        if self._sum is None:
            return Gram(_WeightedSum(self._terms, ridge), self._rows)
        np.fill_diagonal(self._sum, self._diagonal + ridge)
        return Gram(Precomputed(self._sum), self._rows)

    def products(self, chosen: Indices, rows: Indices, beta: Floats) -> Floats:
        """K_j[rows, rows] beta, in a row for each of the chosen kernels."""

        def product(j: int) -> Floats:
            return self.scales[j] * self._gram(j).combine(rows, beta, rows)

        if len(rows) < 200:  # Too brief to share.
            return np.array([product(j) for j in chosen.tolist()])
        return np.array(self.team.map(product, chosen.tolist()))
