"""Weighted sums of many Gram matrices on one sample, within a memory budget."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.threads import Team, checkpoint, slices
from ...kernels.base import Kernel
from ...kernels.compiled import _blocks
from ...kernels.gram import Gram, refuse_overflow
from ...kernels.precomputed import Precomputed
from ..linalg.incomplete_cholesky import plain_factor

_FEWEST_TO_FACTOR = 400
"""Samples. With fewer, computing a matrix costs less than trying to factor it."""

_MOST_RANK = 256
"""Rows of a factor, which also has at most one for 20 samples. A higher rank saves
little over the matrix, and a failed attempt costs its square for each sample."""

_EXACT = 1e-12
"""The share of the trace that a factor may miss. It is near the rounding error."""

_STRIP = 128
"""Rows in a strip: enough for BLAS, and few enough to waste little below the diagonal."""

_FEWEST_TO_SHARE = 200
"""Rows. A product with fewer takes less time than handing it to a thread."""

_SPARSE_SUPPORT = 3
"""Samples per support vector, from which a product is too cheap to repay a new factor."""

_READS_PER_NANOSECOND = 8
"""Held entries, each of which serves twice. It weighs reading a whole matrix against
computing only the support's part of it."""

_ROUGH_NANOSECONDS, _ROUGH_SIZES = 2e8, (8, 512)
"""The time that a rough model's kernel rows may take, within half a second; and its
least and most samples, the latter so that its own solve takes milliseconds."""


class _WeightedSum(Kernel):
    """The sum of weight * gram, plus a diagonal. A sample is its row number."""

    def __init__(self, terms: Sequence[tuple[float, Gram]], ridge: Floats) -> None:
        self.terms, self.ridge = terms, ridge

    def _source(self, a: Indices, b: Indices) -> Any:
        sources: list[Any] = [
            _blocks.ScaledSource(gram.source, np.full(len(a), weight), np.ones(len(b)))
            for weight, gram in self.terms
        ]
        ridge = _blocks.FunctionSource(lambda i, j: (i[:, None] == j) * self.ridge[j])
        sources.append(ridge)
        while len(sources) > 1:  # A balanced tree keeps the recursion shallow.
            pairs = zip(sources[::2], sources[1::2], strict=False)
            odd = sources[len(sources) // 2 * 2 :]
            sources = [_blocks.CombinedSource(*pair, False) for pair in pairs] + odd
        return sources[0]

    def _diagonal(self, a: Indices) -> Floats:
        total = np.sum([weight * gram.diagonal for weight, gram in self.terms], axis=0)
        return total + self.ridge


def _exact_factor(gram: Gram) -> Floats | None:
    """Find L with L'L = K but for rounding, if the rank is low, as on one or two columns."""
    if not gram.kernel._is_definite():
        return None
    factor = plain_factor(gram, min(gram.shape[0] // 20, _MOST_RANK), _EXACT)
    return factor.G.T if factor.error <= _EXACT * gram.diagonal.sum() else None


class Mixture:
    """The kernels `scales[j] * grams[j]`, and one combination of them at a time.

    The budget goes first to the combination and to `cache_bytes` for the solver. Then a
    kernel is held once it is needed in full: as a factor if its rank is low, and else as
    the strips of its upper triangle. What does not fit is computed each time.
    """

    def __init__(
        self, grams: Sequence[Gram], scales: Floats, budget: int, team: Team
    ) -> None:
        self.grams, self.scales, self.team = grams, scales, team
        n = grams[0].shape[0]
        self._rows, size = np.arange(n), 8 * n * n
        self._sum: Floats | None = None
        if budget >= size:
            self._sum, budget = np.empty((n, n)), budget - size
        self.cache_bytes = min(budget // 2, size)
        self._spare = budget - self.cache_bytes
        self._strips = [(part, slice(part.start, n)) for part in slices(n, _STRIP)]
        self._factors: dict[int, Floats | None] = {}
        self._held: dict[int, list[Any]] = {}
        self._given = {
            j: [gram.kernel.K[strip] for strip in self._strips]
            for j, gram in enumerate(grams)
            if isinstance(gram.kernel, Precomputed)
        }
        self._weights = np.zeros(len(grams))

    def _factor(self, wanted: list[int]) -> None:
        untried = [j for j in wanted if j not in self._factors]
        self._factors |= dict.fromkeys(untried)
        if len(self._rows) < _FEWEST_TO_FACTOR:
            return
        for batch in slices(len(untried), 4 * self.team.size):
            grams = [self.grams[j] for j in untried[batch]]
            found = self.team.map(_exact_factor, grams)
            for j, L in zip(untried[batch], found, strict=True):
                if L is not None and L.nbytes <= self._spare:
                    self._factors[j] = L
                    self._spare -= L.nbytes

    def _make_room(self, used: list[int]) -> None:
        size = 4 * len(self._rows) * (len(self._rows) + _STRIP)
        idle = [j for j in self._held if j not in used]
        for j in sorted(used, key=lambda j: -self.grams[j].cost):
            if j in self._held or j in self._given:
                continue
            if self._spare >= size:
                self._spare -= size
            elif idle:
                del self._held[idle.pop()]
            else:
                return
            self._held[j] = [None] * len(self._strips)

    def mix(self, weights: Floats) -> None:
        self._weights = weights = weights * self.scales
        if (total := self._sum) is None:
            return
        used = np.flatnonzero(weights).tolist()
        self._factor(used)
        others = [j for j in used if self._factors[j] is None]
        self._make_room(others)
        found = [(self._factors[j], np.sqrt(weights[j])) for j in used]
        factors = [F * root for F, root in found if F is not None]
        L = np.concatenate([np.zeros((0, len(total))), *factors])

        def fill(k: int) -> None:
            checkpoint()
            rows, cols = self._strips[k]
            part = L[:, rows].T @ L[:, cols]
            term = np.empty_like(part)
            for j in others:
                checkpoint()
                strips = self._given.get(j) or self._held.get(j) or [None] * (k + 1)
                if strips[k] is None:
                    strips[k] = self.grams[j].block(self._rows[rows], self._rows[cols])
                part += np.multiply(strips[k], weights[j], out=term)
            total[cols, rows], total[rows, cols] = refuse_overflow(part).T, part

        self.team.map(fill, range(len(self._strips)))
        self._diagonal = total.diagonal().copy()

    def mix_roughly(self, weights: Floats) -> int:
        """Mix without holding the sum, for good. Returns a stride for sampling the rows."""
        self._sum, n = None, len(self._rows)
        self.mix(weights)
        row_cost = n * sum(gram.cost for gram in compress(self.grams, weights))
        n_rows = np.clip(_ROUGH_NANOSECONDS / (1 + row_cost), *_ROUGH_SIZES)
        return math.ceil(n / n_rows)

    def with_ridge(self, ridge: Floats) -> Gram:
        """Return the combination plus a diagonal, valid until the next call."""
        if self._sum is None:
            terms = compress(zip(self._weights, self.grams, strict=True), self._weights)
            return Gram(_WeightedSum(list(terms), ridge), self._rows)
        np.fill_diagonal(self._sum, self._diagonal + ridge)
        return Gram(Precomputed(self._sum), self._rows)

    def products(self, chosen: Indices, rows: Indices, beta: Floats) -> Floats:
        """Compute K_j[rows, rows] beta, in a row for each of the chosen kernels."""
        n, wanted = len(self._rows), chosen.tolist()
        spread = np.bincount(rows, beta, n)
        if _SPARSE_SUPPORT * len(rows) > n:
            self._factor(wanted)

        def product(j: int) -> Floats:
            checkpoint()
            if (L := self._factors.get(j)) is not None:
                return (L @ spread @ L)[rows]
            gram, strips = self.grams[j], self._given.get(j) or self._held.get(j)
            reads = _READS_PER_NANOSECOND * gram.cost * len(rows) ** 2
            if strips is None or reads < n * n:
                return gram.combine(rows, beta, rows)
            out = np.zeros(n)
            for (part, cols), K in zip(self._strips, strips, strict=True):
                out[part] += K @ spread[cols]
                out[part.stop :] += spread[part] @ K[:, len(K) :]
            return out[rows]

        team = self.team if len(rows) > _FEWEST_TO_SHARE else Team(1)
        return self.scales[chosen, None] * team.map(product, wanted)
