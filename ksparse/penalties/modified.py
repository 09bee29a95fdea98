"""A penalty with a ridge, a sign constraint, a free last row, another shape, or by column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix
from .._core.caching import cached_property
from .._core.sparse_arrays import as_matrix, csc
from .._core.threads import checkpoint
from .base import Penalty, check_point, check_prox
from .compiled import _prox
from .fused import TotalVariation
from .recipes import Recipe


def _positive_prox(penalty: Penalty, u: Floats, step: float, fused: bool) -> Floats:
    """The prox with w >= 0.

    Clipping first is exact for a penalty that ignores signs, and clipping last for
    total variation, which `fused` marks.
    """
    return np.maximum(penalty.prox(u if fused else np.maximum(u, 0), step), 0)


class Restricted:
    """A prepared penalty for loops that trust its prox, with w >= 0 if `positive`."""

    def __init__(self, penalty: Penalty, length: int, positive: bool) -> None:
        self._prepared, self._positive = penalty.prepare((length,)), positive
        self._fused, self._length = isinstance(penalty, TotalVariation), length

    @cached_property
    def _compiled(self) -> _prox.CompiledRecipe | None:
        recipe = self._prepared._recipe()
        if recipe is None:
            return None
        return replace(recipe, positive=self._positive).compiled(self._length)

    def prox_rows(self, U: Floats, step: float) -> Floats:
        W = np.empty(U.shape)
        if self._compiled and self._compiled.rows(U, step, W, checkpoint):
            return W
        return np.array([self.prox(u, step) for u in U])

    def value(self, w: Floats) -> float:
        return self._prepared.value(w)

    def prox(self, u: Floats, step: float) -> Floats:
        if self._positive:
            w = _positive_prox(self._prepared, u, step, self._fused)
        else:
            w = self._prepared.prox(u, step)
        w = check_prox(w, u.shape)
        if not np.isfinite(w).all():
            raise ValueError("the penalty's prox gave NaN or infinity")
        return np.ascontiguousarray(w)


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
    fused: bool = False  # Whether `inner` is total variation, prepared or not.
    n_seen: int = 0  # The rows that `inner` sees. Set by `prepare`.

    def __post_init__(self) -> None:
        self.convex, self._keeps_zeros = self.inner.convex, self.inner._keeps_zeros
        self.fused |= isinstance(self.inner, TotalVariation)

    def _n_penalised(self, n_rows: int) -> int:
        return n_rows - 1 if self.free_last else n_rows

    def prepare(self, shape: tuple[int, ...]) -> Penalty:
        seen = self.shape or (self._n_penalised(shape[0]), *shape[1:])
        return replace(self, inner=self.inner.prepare(seen), n_seen=seen[0])

    def _recipe(self) -> Recipe | None:
        inner = None if self.shape else self.inner._recipe()
        return inner and replace(
            inner,
            ridge=inner.ridge + self.ridge,
            positive=self.positive,
            free_last=self.free_last,
        )

    def _part(self, w: Any) -> Floats:
        part = np.asarray(w)[: self._n_penalised(len(w))]
        return part if self.shape is None else part.reshape(self.shape, order="F")

    def _dual_part(self, v: Any) -> Floats:
        """What `inner` has to bound: a sign constraint takes the negative entries."""
        part = self._part(v)
        return np.maximum(part, 0) if self.positive and not self.fused else part

    def value(self, w: Any) -> float:
        part = self._part(w)
        if self.positive and part.min() < 0:
            return np.inf
        return self.inner.value(part) + self.ridge * float(np.vdot(part, part)) / 2

    def _inner_prox(self, part: Floats, step: float) -> Floats:
        if self.positive:
            return _positive_prox(self.inner, part, step, self.fused)
        return self.inner.prox(part, step)

    @property
    def _changes_nothing(self) -> bool:
        return not (self.ridge or self.positive or self.free_last or self.shape)

    def _prox_as_laid_out(self, W: Floats, step: float) -> Floats | None:
        return self.inner._prox_as_laid_out(W, step) if self._changes_nothing else None

    def prox(self, w: Any, step: float) -> Floats:
        if self._changes_nothing:
            return self.inner.prox(w, step)
        out, factor = check_point(w).copy(), 1 / (1 + step * self.ridge)
        rows = out[: self._n_penalised(len(out))]
        part = self._inner_prox(factor * self._part(out), factor * step)
        rows[:] = part.reshape(rows.shape, order="F")
        return out

    @property
    def _is_norm(self) -> bool:
        return self.inner._is_norm and not self.ridge

    @property
    def _has_dual(self) -> bool:
        if self.ridge:
            return self.convex
        # A sign constraint, or another shape, would change the free directions.
        changes = self.positive or self.shape
        if changes and self.inner.unpenalized(self.n_seen) is not None:
            return False
        return self.inner._has_dual and not (self.positive and self.fused)

    def _dual_bound(self, v: Floats) -> float:
        return self.inner._dual_bound(np.ascontiguousarray(self._dual_part(v)))

    def conjugate(self, v: Any) -> float:
        if not self.ridge:
            return self.inner.conjugate(self._dual_part(v))
        part = self._part(v)
        best = self._inner_prox(part / self.ridge, 1 / self.ridge)
        gain = np.vdot(part, best) - self.ridge * np.vdot(best, best) / 2
        return float(gain) - self.inner.value(best)

    def unpenalized(self, n_features: int) -> Matrix | None:
        n = self._n_penalised(n_features)
        inner = None if self.ridge or self.shape else self.inner.unpenalized(n)
        if inner is None and not self.free_last:
            return None
        first = csc((n, 0) if inner is None else inner)
        return as_matrix(sp.block_diag([first, sp.eye_array(n_features - n)], "csc"))


@dataclass
class EachColumn(Penalty):
    """The sum of a penalty on vectors over the columns of a matrix."""

    inner: Penalty
    copies: tuple[
        Penalty, ...
    ] = ()  # Set by `prepare`, so that each starts from its last prox.

    def __post_init__(self) -> None:
        self.convex, self._keeps_zeros = self.inner.convex, self.inner._keeps_zeros

    def prepare(self, shape: tuple[int, ...]) -> Penalty:
        copies = tuple(self.inner.prepare(shape[:1]) for _ in range(shape[1]))
        return replace(self, copies=copies)

    def _pairs(self, W: Any) -> Iterator[tuple[Penalty, Floats]]:
        return zip(self.copies, np.ascontiguousarray(np.transpose(W)), strict=True)

    def value(self, w: Any) -> float:
        return sum(each.value(column) for each, column in self._pairs(w))

    def prox(self, w: Any, step: float) -> Floats:
        return np.column_stack([each.prox(u, step) for each, u in self._pairs(w)])

    @property
    def _is_norm(self) -> bool:
        return self.inner._is_norm

    @property
    def _has_dual(self) -> bool:
        return self.copies[0]._has_dual

    def _dual_bound(self, v: Floats) -> float:
        return max(each._dual_bound(column) for each, column in self._pairs(v))

    def conjugate(self, v: Any) -> float:
        return sum(each.conjugate(column) for each, column in self._pairs(v))

    def unpenalized(self, n_features: int) -> Matrix | None:
        return self.copies[0].unpenalized(n_features)
