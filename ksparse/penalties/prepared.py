"""Norms that build something before they can work, and whose dual has no formula."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.aliases import ArrayLike, Floats, Indices, Matrix
from .._core.exceptions import warn_stopped_short
from .._core.validation import as_floats, check_finite
from .base import Penalty, check_shape, check_step
from .compiled import _prox
from .entrywise import shrink
from .recipes import Recipe
from .terms import Terms

_FINE_GAP = 1e-13  # Of a prox, relative to |u|^2 / 2.
# A user's prox must be accurate. A solver's starts from its last, so it can stop early.
_FINE_SWEEPS, _ROUGH_SWEEPS = 100_000, 100
# Of Dinkelbach's iteration. It is superlinear, so this only bounds it.
_DUAL_STEPS = 100
_LARGEST_STEP = 1e150  # Its square is finite.


class Operator:
    """A norm on flat arrays of one length."""

    keeps_zeros = True
    has_exact_dual = False  # Whether `dual_bound` is the dual norm itself.

    def value(self, w: Floats) -> float:
        raise NotImplementedError

    def prox(self, u: Floats, step: float, gap: float | None) -> tuple[Floats, Floats]:
        """The prox, to a duality gap of `gap` or else finely; and u less a point whose
        dual norm is at most `step`. The two are equal when the prox is exact."""
        raise NotImplementedError

    def dual_bound(self, v: Floats) -> float:
        """An upper bound on the dual norm, within a constant factor of it."""
        raise NotImplementedError

    def unpenalized(self) -> Matrix | None:
        return None

    def penalised_part(self, v: Floats) -> Floats:
        return v

    def blocks(self) -> Indices | None:
        """A label for each feature, as in `Penalty._blocks`."""
        return None

    def terms(self) -> Terms | None:
        """None if there are too many."""
        raise NotImplementedError

    def recipe(self) -> Recipe | None:
        return None

    def row_weights(self) -> Floats | None:
        """The weights, if this is a weighted sum of the lengths of a matrix's rows."""
        return None


def effort_for(u: Floats, gap: float | None) -> tuple[float, int]:
    """The gap and the most sweeps of an iterative prox."""
    fine = _FINE_GAP * float(u @ u) / 2
    if gap is None:
        return fine, _FINE_SWEEPS
    return max(gap, 1e-3 * fine), _ROUGH_SWEEPS


def warn_if_unfinished(gap: float, goal: float, max_sweeps: int) -> None:
    if max_sweeps == _FINE_SWEEPS and gap > 1000 * goal:
        state = f"with a duality gap of {gap:.2g}"
        warn_stopped_short("The prox", state, f"it ran out of its {max_sweeps} sweeps")


class WithL1(Operator):
    """l1 |w|_1 + factor * inner(w), for a norm whose prox commutes with thresholding.

    That is so for groups if the thresholding comes first, and for total variation
    if it comes last.
    """

    def __init__(
        self, inner: Operator, l1: float, factor: float, l1_first: bool
    ) -> None:
        self.inner, self.l1, self.factor, self.l1_first = inner, l1, factor, l1_first
        self.keeps_zeros = inner.keeps_zeros

    def value(self, w: Floats) -> float:
        return self.l1 * float(np.abs(w).sum()) + self.factor * self.inner.value(w)

    def prox(self, u: Floats, step: float, gap: float | None) -> tuple[Floats, Floats]:
        if self.l1_first:
            return self.inner.prox(shrink(u, step * self.l1), step * self.factor, gap)
        w = shrink(self.inner.prox(u, step * self.factor, gap)[0], step * self.l1)
        return w, w

    def dual_bound(self, v: Floats) -> float:
        by_l1 = float(np.abs(v).max()) / self.l1
        if not self.factor:
            return by_l1
        covered = self.inner.penalised_part(v)
        rest = float(np.abs(v - covered).max()) / self.l1
        return min(by_l1, max(rest, self.inner.dual_bound(covered) / self.factor))

    def blocks(self) -> Indices | None:
        return self.inner.blocks()

    def terms(self) -> Terms | None:
        inner = self.inner.terms()
        return inner and inner.with_l1(self.l1, self.factor)

    def recipe(self) -> Recipe | None:
        inner = self.inner.recipe()
        return inner and replace(inner, l1=self.l1, factor=self.factor)


class Prepared(Penalty):
    """An operator behind the penalty protocol."""

    def __init__(
        self, operator: Operator, shape: tuple[int, ...], convex: bool
    ) -> None:
        self.operator, self.shape, self.convex = operator, shape, convex
        self._keeps_zeros = operator.keeps_zeros
        self._last: tuple[Floats, Floats, float] | None = None

    def _flat(self, w: Any, name: str = "w") -> tuple[Floats, float]:
        """w in a unit where its squares neither overflow nor vanish, and that unit."""
        w = as_floats(w, name)
        if w.shape != self.shape:
            raise ValueError(
                f"{name} has shape {w.shape}, not the prepared {self.shape}"
            )
        flat = np.ascontiguousarray(w).ravel()
        if 1e-100 < _prox.sum_of_squares(flat) < 1e100:
            return flat, 1.0
        check_finite(flat, name)
        if not (self.convex and flat.any()):  # Only a norm scales with its argument.
            return flat, 1.0
        unit = float(np.abs(flat).max())
        return flat / unit, unit

    def value(self, w: Any) -> float:
        flat, unit = self._flat(w)
        return unit * self.operator.value(flat)

    def prox(self, w: Any, step: float) -> Floats:
        flat, unit = self._flat(w)
        x = self._prox(flat, min(check_step(step) / unit, _LARGEST_STEP), None)
        return x if unit == 1 else x * unit

    def _prox_as_laid_out(self, W: Floats, step: float) -> Floats | None:
        weights = self.operator.row_weights()
        if weights is None:
            return None
        squares = np.einsum("ij,ij->i", W, W)
        if not (step * weights.min() > 1e-100 and squares.max() < 1e100):
            return None
        thresholds = np.minimum(step * weights, _LARGEST_STEP)
        return W * (1 - thresholds / np.maximum(np.sqrt(squares), thresholds))[:, None]

    def _rough_prox(self, w: Floats, step: float, gap: float) -> Floats:
        return self._prox(w.ravel(), step, gap)

    def _prox(self, u: Floats, step: float, gap: float | None) -> Floats:
        if not step:
            return u.reshape(self.shape).copy()
        w, rest = self.operator.prox(u, step, gap)
        self._last = u, rest, step
        return w.reshape(self.shape)

    def _dual_bound(self, v: Floats) -> float:
        """Bound the dual norm by the triangle inequality, from the last subgradient."""
        v = self.operator.penalised_part(v.ravel())
        direct = self.operator.dual_bound(v)
        if self._last is None or self.operator.has_exact_dual:
            return direct
        u, rest, step = self._last
        slope = (u - rest) / step  # Its dual norm is at most 1.
        size = max(0.0, float(slope @ v) / (float(slope @ slope) or 1))
        return min(direct, size + self.operator.dual_bound(v - size * slope))

    def dual_norm(self, v: Any) -> float:
        """The least step whose prox takes v to zero, by Dinkelbach's iteration."""
        if not self.convex:
            return super().dual_norm(v)
        v, unit = self._flat(v, "v")
        v = self.operator.penalised_part(v)
        lower, upper, w = 0.0, self.operator.dual_bound(v), v
        if self.operator.has_exact_dual:
            return unit * upper
        for _ in range(_DUAL_STEPS):
            size = self.operator.value(w)
            lower = max(lower, float(v @ w) / size if size else 0)
            if upper <= lower * (1 + 1e-10):
                break
            w, rest = self.operator.prox(v, lower, 0.0)
            upper = min(upper, lower + self.operator.dual_bound(rest))
        return unit * upper

    def unpenalized(self, n_features: int) -> Matrix | None:
        return self.operator.unpenalized()

    def _blocks(self, n_features: int) -> Indices | None:
        return self.operator.blocks() if self.convex else None

    def _terms(self, shape: tuple[int, ...]) -> Terms | None:
        return self.operator.terms() if self.convex else None

    def _recipe(self) -> Recipe | None:
        return self.operator.recipe() if len(self.shape) == 1 else None


class BuiltPenalty(Penalty):
    """A penalty that builds an operator for each shape. `prepare` keeps one."""

    def _operator(self, n_rows: int, width: int) -> Operator:
        """Build the norm for a matrix of this shape, flattened by rows."""
        raise NotImplementedError

    def _built(self, shape: tuple[int, ...]) -> Prepared:
        check_shape(shape := tuple(shape))
        n_rows, width = shape if len(shape) == 2 else (shape[0], 1)
        return Prepared(self._operator(n_rows, width), shape, self.convex)

    def prepare(self, shape: tuple[int, ...]) -> Penalty:
        overridden = (
            getattr(type(self), name) is not getattr(BuiltPenalty, name)
            for name in ("value", "prox")
        )
        return self if any(overridden) else self._built(shape)

    def value(self, w: ArrayLike) -> float:
        return self._built(np.shape(w)).value(w)

    def prox(self, w: ArrayLike, step: float) -> Floats:
        return self._built(np.shape(w)).prox(w, step)

    def dual_norm(self, v: ArrayLike) -> float:
        if not self.convex:
            return super().dual_norm(v)
        return self._built(np.shape(v)).dual_norm(v)

    def unpenalized(self, n_features: int) -> Matrix | None:
        return self._operator(n_features, 1).unpenalized()
