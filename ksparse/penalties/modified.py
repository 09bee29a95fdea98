"""A penalty with a ridge, a sign constraint, a free last row, or another shape."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix
from .base import Penalty, check_point
from .fused import TotalVariation


@dataclass
class Modified(Penalty):
    """inner(w) + ridge |w|^2 / 2, on all rows or on all but the last, and w >= 0 if asked.

    `inner` sees those rows in `shape`, by columns, if that is given. With `positive` it
    must ignore signs, or be total variation.
    """

    inner: Penalty
    ridge: float = 0.0
    positive: bool = False
    free_last: bool = False
    shape: tuple[int, ...] | None = None
    clips_last: bool = False  # Whether the sign constraint comes after the prox.
    has_free_part: bool = False  # Set by `prepare`.

    def __post_init__(self) -> None:
        self.convex, self._keeps_zeros = self.inner.convex, self.inner._keeps_zeros
        self.clips_last |= isinstance(self.inner, TotalVariation)

    def prepare(self, shape: tuple[int, ...]) -> Penalty:
        seen = self.shape or (shape[0] - self.free_last, *shape[1:])
        inner = self.inner.prepare(seen)
        return replace(
            self, inner=inner, has_free_part=inner.unpenalized(seen[0]) is not None
        )

    def _part(self, w: Any) -> Floats:
        part = np.asarray(w)[: len(w) - self.free_last]
        return part if self.shape is None else part.reshape(self.shape, order="F")

    def _clip(self, part: Floats, last: bool = False) -> Floats:
        return (
            np.maximum(part, 0) if self.positive and last == self.clips_last else part
        )

    def value(self, w: Any) -> float:
        part = self._part(w)
        if self.positive and part.min() < 0:
            return np.inf
        return self.inner.value(part) + self.ridge * float(np.vdot(part, part)) / 2

    def _inner_prox(self, part: Floats, step: float) -> Floats:
        return self._clip(self.inner.prox(self._clip(part), step), last=True)

    def prox(self, w: Any, step: float) -> Floats:
        out, factor = check_point(w).copy(), 1 / (1 + step * self.ridge)
        rows = out[: len(out) - self.free_last]
        rows[:] = self._inner_prox(factor * self._part(out), factor * step).reshape(
            rows.shape, order="F"
        )
        return out

    @property
    def _is_norm(self) -> bool:
        return self.inner._is_norm and not self.ridge

    @property
    def _has_dual(self) -> bool:
        if self.ridge:
            return self.convex
        # A sign constraint, or another shape, would change the free directions.
        awkward = self.has_free_part if self.positive or self.shape else False
        return self.inner._has_dual and not (
            awkward or (self.positive and self.clips_last)
        )

    def _dual_bound(self, v: Floats) -> float:
        return self.inner._dual_bound(np.ascontiguousarray(self._clip(self._part(v))))

    def conjugate(self, v: Any) -> float:
        if not self.ridge:
            return self.inner.conjugate(self._clip(self._part(v)))
        best = self._inner_prox(self._part(v) / self.ridge, 1 / self.ridge)
        return float(
            np.vdot(self._part(v), best) - self.ridge * np.vdot(best, best) / 2
        ) - self.inner.value(best)

    def unpenalized(self, n_features: int) -> Matrix | None:
        n = n_features - self.free_last
        inner = None if self.ridge or self.shape else self.inner.unpenalized(n)
        blocks = [
            sp.csc_matrix((n, 0) if inner is None else inner),
            sp.eye(int(self.free_last)),
        ]
        return (
            sp.block_diag(blocks, "csc")
            if inner is not None or self.free_last
            else None
        )
