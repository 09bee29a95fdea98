"""Alternating minimisation of |X - C D|^2 / 2 + cost(C) + cost(D).

Given the codes C, the loss depends on D only through A = C'C and B = C'X. Dictionary
learning, sparse PCA and NMF differ in how they find C, and in the `Rule` for D's rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.optimize import brentq

from .._core.aliases import Floats, Matrix
from .._core.deadline import Deadline
from .._core.progress import Progress
from .._core.threads import Team, checkpoint, slices
from ..penalties import Penalty, TotalVariation
from .compiled import _factors
from .entries import Entries

_WINDOW = 5  # Iterations over which a gain is judged.
_SWEEPS = 2  # A second costs little beside the products with X.
_WORK_A_TASK = 1 << 20

Prox: TypeAlias = Callable[[Floats, float], Floats]


@dataclass(frozen=True)
class Budget:
    max_iter: int
    tol: float
    deadline: Deadline
    progress: Progress


def shares(length: int, work: float, team: Team) -> list[slice]:
    """`range(length)` in parts that each repay a thread, and end within milliseconds."""
    n_parts = max(min(team.size, int(work / _WORK_A_TASK)), int(work / 2**30), 1)
    return slices(length, max(1, -(-length // n_parts)))


@dataclass(frozen=True)
class Rule:
    """Each row f of a factor pays l1 |f|_1 + l2 |f|^2 / 2."""

    l1: float = 0.0
    l2: float = 0.0
    positive: bool = False

    def cost(self, F: Floats) -> float:
        by_l1 = self.l1 * np.abs(F).sum() if self.l1 else 0
        return float(by_l1 + (self.l2 * np.vdot(F, F) / 2 if self.l2 else 0))

    def descend(
        self, F: Floats, A: Floats, B: Floats, n_sweeps: int, team: Team
    ) -> None:
        """Lower <F, A F> / 2 - <B, F> + cost(F), in place."""
        team.map(
            lambda part: self._sweep(F, A, B, part, n_sweeps, None),
            shares(F.shape[1], F.size * len(F) * n_sweeps, team),
        )

    def _sweep(
        self, F: Floats, A: Floats, B: Floats, part: slice, n: int, prox: Prox | None
    ) -> None:
        terms = self.l1, self.l2, self.positive, isinstance(self, Ball)
        _factors.sweep(F, A, B, part.start, part.stop, n, *terms, prox, checkpoint)


@dataclass(frozen=True)
class Ball(Rule):
    """Each row keeps l1 |f|_1 + l2 |f|^2 + variation sum_i |f_(i+1) - f_i| <= 1."""

    l2: float = 1.0
    variation: float = 0.0

    def cost(self, F: Floats) -> float:
        return 0.0

    def descend(
        self, F: Floats, A: Floats, B: Floats, n_sweeps: int, team: Team
    ) -> None:
        prox = self._fused_projection(F.shape[1]) if self.variation else None
        self._sweep(F, A, B, slice(0, F.shape[1]), n_sweeps, prox)

    def projected(self, F: Floats) -> Floats:
        F = np.array(F, float, order="C")
        for part in slices(len(F), 64):  # Without a loss, a sweep only projects.
            rows = F[part]
            self.descend(rows, np.zeros((len(rows),) * 2), rows, 1, Team(1))
        return F

    def _fused_projection(self, length: int) -> Prox:
        fused = TotalVariation().prepare((length,))

        def point(u: Floats, t: float) -> Floats:
            f, level = fused._rough_prox(u, t * self.variation, 0), t * self.l1
            f = f - np.minimum(f if self.positive else np.maximum(f, -level), level)
            return f / (1 + 2 * t * self.l2)

        def excess(t: float, u: Floats) -> float:
            f = point(u, t)
            steps = self.variation * np.abs(f[1:] - f[:-1]).sum()
            return float(self.l2 * (f @ f) + self.l1 * np.abs(f).sum() + steps - 1)

        def project(u: Floats, _: float) -> Floats:
            if excess(0, u) <= 0:
                return point(u, 0)
            # The multiplier is at most the cost of projecting on the origin instead.
            low, high, most = 0.0, 0.1, float(u @ u) / 2
            while high < most and excess(high, u) > 0:
                low, high = high, 8 * high
            return point(
                u, brentq(excess, low, high, (u,), xtol=1e-300, rtol=1e-11, disp=False)
            )

        return project


@dataclass(frozen=True)
class Restricted:
    """A penalty, prepared for some shape, and perhaps a constraint of positivity."""

    penalty: Penalty
    prepared: Penalty
    positive: bool

    def prox(self, u: Floats, step: float) -> Floats:
        """Clipping first is exact for a penalty that ignores signs; last, for variation."""
        if self.positive and not isinstance(self.penalty, TotalVariation):
            u = np.maximum(u, 0)
        w = np.asarray(self.prepared.prox(u, step), float)
        if w.shape != u.shape or not np.isfinite(w).all():
            raise ValueError(
                f"the penalty's prox must give finite values of shape {u.shape}"
            )
        return np.ascontiguousarray(np.maximum(w, 0) if self.positive else w)


@dataclass(frozen=True, kw_only=True)
class Penalized(Rule):
    """Each row f pays alpha * penalty(f)."""

    penalty: Restricted
    alpha: float

    def cost(self, F: Floats) -> float:
        return self.alpha * sum(map(self.penalty.prepared.value, F))

    def descend(
        self, F: Floats, A: Floats, B: Floats, n_sweeps: int, team: Team
    ) -> None:
        def prox(u: Floats, curvature: float) -> Floats:
            return (
                self.penalty.prox(u, self.alpha / curvature) if curvature > 0 else 0 * u
            )

        self._sweep(F, A, B, slice(0, F.shape[1]), n_sweeps, prox)


@dataclass(frozen=True)
class Statistics:
    """What some codes say about the dictionary that they were found for."""

    A: Floats
    B: Floats
    value: float  # The objective with that dictionary, less the dictionary's own cost.
    codes: Any = None


Code: TypeAlias = Callable[[Floats, Statistics | None], Statistics]
"""Finds codes for a dictionary, given the last ones. It may replace unused atoms."""


@dataclass(frozen=True)
class Factorization:
    D: Floats
    statistics: Statistics
    history: list[float]  # The objective after each iteration.
    converged: bool


def alternate(
    code: Code,
    D: Floats,
    rule: Rule,
    budget: Budget,
    team: Team,
    *,
    monotone: bool = True,
    at_zero: float | None = None,
    report: Callable[[Floats, list[float]], None] | None = None,
) -> Factorization:
    """Until five iterations gain less than `tol` times the objective.

    Or times its fall from `at_zero`, if that is given and is less.

    If each step is `monotone`, the codes are found for a dictionary ahead of the
    current one, by a momentum that grows while that pays. Ang and Gillis (2019).
    Otherwise the objective is that of the codes, before the dictionary moves.
    """
    ahead, kept, history, lows = D.copy(), None, list[float](), list[float]()
    momentum, ceiling, trusted = 0.5 * monotone, 1.0, True
    while True:
        checkpoint()
        found = code(ahead, kept)
        moved, value = ahead.copy(), found.value
        rule.descend(moved, found.A, found.B, _SWEEPS, team)
        if monotone:
            slope = found.A @ (moved + ahead) / 2 - found.B
            value = max(0.0, value + float(np.vdot(moved - ahead, slope)))
            value += rule.cost(moved)
        if trusted or value <= history[-1]:
            ahead, trusted = moved + momentum * (moved - D), not momentum
            if rule.positive:
                np.maximum(ahead, 0, out=ahead)
            D, kept = moved, found
            momentum, ceiling = min(ceiling, 1.1 * momentum), min(1.0, 1.02 * ceiling)
        else:
            ahead, value, trusted = D.copy(), history[-1], True
            momentum, ceiling = momentum / 1.5, momentum
        history.append(value)
        lows.append(min([value, *lows[-1:]]))
        budget.progress.advance(1, f"objective {value:.6g}")
        if report:
            report(D, history)
        gain = lows[-1 - _WINDOW] - lows[-1] if len(lows) > _WINDOW else np.inf
        scale = lows[-1]
        if at_zero is not None:
            scale = max(min(scale, at_zero - scale), 1e-6 * at_zero)
        converged = gain <= budget.tol * scale
        if converged or len(history) >= budget.max_iter or budget.deadline.passed:
            assert kept is not None
            return Factorization(D, kept, history, bool(converged))


class Table:
    """A dense or sparse X, for products with factors that have a row a component."""

    def __init__(self, X: Matrix, team: Team) -> None:
        self.X, self.team, self.shape = X, team, X.shape
        self._entries = Entries.of(X, team) if sp.issparse(X) else None
        values = X if self._entries is None else self._entries.values[None]
        self.energy = float(np.einsum("ij,ij->", values, values, dtype=float))

    def correlate(self, F: Floats, with_rows: bool) -> Floats:
        """F X' if `with_rows`, else F X."""
        if entries := self._entries:
            product = (entries if with_rows else entries.T).times(F.T)
            return np.ascontiguousarray(product.T)
        X, F = self.X.T if with_rows else self.X, F.astype(self.X.dtype, copy=False)
        out = np.empty((len(F), X.shape[1]), X.dtype)
        self.team.map(
            lambda part: np.matmul(F, X[:, part], out=out[:, part]),
            shares(X.shape[1], X.size * len(F) / 4, self.team),
        )
        return out.astype(float, copy=False)


@dataclass(frozen=True)
class DenseCodes:
    """Finds C' by the same sweeps as D, from where it was."""

    table: Table
    rule: Rule
    start: Floats

    def __call__(self, D: Floats, last: Statistics | None) -> Statistics:
        C = (self.start if last is None else last.codes).copy()
        gram, targets = D @ D.T, self.table.correlate(D, with_rows=True)
        self.rule.descend(C, gram, targets, _SWEEPS, self.table.team)
        A, B = C @ C.T, self.table.correlate(C, with_rows=False)
        loss = self.table.energy / 2 - np.vdot(B, D) + np.vdot(A, gram) / 2
        return Statistics(A, B, float(loss) + self.rule.cost(C), C)
