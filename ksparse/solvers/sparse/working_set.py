"""The few columns that a solver works on, and how the next ones are chosen."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.deadline import Deadline
from ..._core.threads import slices
from ..linalg.design import PRODUCTS_A_PIECE, Design
from ..linalg.selection import highest
from .compiled import _lasso

# Columns that a set may take in at once, however small it is. Solving on so few costs less
# than the pass over X that a missed one would.
_SMALLEST_BUDGET = 48
# The forecast can err, so one more block comes in for so many that are held.
_SPARE_SHARE = 8


@dataclass(frozen=True)
class Weighting:
    """How the penalty treats each coefficient."""

    weights: Floats
    positive: bool = False

    def subset(self, columns: Indices) -> Weighting:
        return Weighting(self.weights[columns], self.positive)

    def pull(self, c: Floats) -> Floats:
        """How hard each correlation draws its coefficient away from zero."""
        return c if self.positive else np.abs(c)


class Solutions:
    """Sparse solutions, gathered a few at a time."""

    def __init__(self) -> None:
        self._parts: list[tuple[Indices, Floats]] = []

    def append(self, columns: Indices, W: Floats) -> None:
        W = W.reshape(math.prod(W.shape[:-1]), len(columns))
        used = W.any(axis=0)
        self._parts.append((columns[used], W[:, used]))

    def compact(self) -> tuple[Indices, Floats]:
        """The columns that any solution uses, and a row on them for each solution."""
        union = np.unique(np.concatenate([columns for columns, _ in self._parts]))
        table, done = np.zeros((sum(len(W) for _, W in self._parts), len(union))), 0
        for columns, W in self._parts:
            table[done : done + len(W), np.searchsorted(union, columns)] = W
            done += len(W)
        return union, table


def enlist(wanted: Mask, now: Floats, soon: Floats, smallest_budget: int) -> bool:
    """Add to `wanted` the blocks under most pressure `now` and `soon`, which are used up.

    Their number at most triples. Says whether every present violator found a place.
    """
    kept = np.flatnonzero(wanted)
    budget = max(smallest_budget, len(kept))
    now[kept] = soon[kept] = -np.inf
    violators = np.flatnonzero(now > 0)
    wanted[violators[highest(now[violators], budget)]] = True
    n_spare = smallest_budget // 2 + len(kept) // _SPARE_SHARE
    wanted[highest(soon, min(budget, int(np.count_nonzero(soon > 0)) + n_spare))] = True
    return len(violators) <= budget


class WorkingSet:
    def __init__(self, design: Design, weighting: Weighting) -> None:
        self.design, self.weighting = design, weighting
        self.columns = np.arange(0)
        self.rows = np.empty((0, len(design.y)))  # The columns themselves, if dense.
        self._gram = np.empty((0, 0))  # Of the leading columns.
        usable = design.norms > 0
        self._per_norm = np.divide(
            1, design.norms, out=np.zeros(len(usable)), where=usable
        )
        self._unusable = np.flatnonzero(~usable)

    def pressure(self, c: Floats, level: float) -> Floats:
        """How far each column is beyond its bound, in units of the residual."""
        excess = self.weighting.pull(c) - level * self.weighting.weights
        excess *= self._per_norm
        excess[self._unusable] = -np.inf
        return excess

    def count_clear(self, C: Floats, levels: Floats, noise: Floats) -> int:
        """How many leading rows of C have no column outside the set beyond its bound."""
        norms = self.design.norms.copy()
        norms[self.columns] = 0
        weights, positive = self.weighting.weights, self.weighting.positive
        return _lasso.count_clear(C, levels, noise, weights, norms, positive)

    def renew(self, keep: Mask, now: Floats, soon: Floats) -> tuple[Mask, bool]:
        """Keep some columns, and `enlist` more.

        Returns which old columns stay, and whether every present violator found a place.
        """
        wanted = np.zeros(self.design.n_columns, bool)
        wanted[self.columns[keep]] = True
        complete = enlist(wanted, now, soon, _SMALLEST_BUDGET)
        stays = wanted[self.columns]
        wanted[self.columns] = False
        self.replace(stays, np.flatnonzero(wanted))
        return stays, complete

    def replace(self, stays: Mask, added: Indices) -> None:
        known = np.flatnonzero(stays[: len(self._gram)])
        self._gram = self._gram.take(known, axis=0).take(known, axis=1)
        self.columns = np.concatenate([self.columns[stays], added])
        if not self.design.sparse:
            self.rows = np.concatenate([self.rows[stays], self.design.take(added)])

    @property
    def n_entries(self) -> int:
        return self.design.n_entries(self.columns)

    @property
    def n_missing(self) -> int:
        """How many columns `gram` would have to multiply."""
        return len(self.columns) - len(self._gram)

    def form_gram(self, deadline: Deadline) -> bool:
        """Complete the Gram matrix of the columns, unless the time runs out."""
        m, known = len(self.columns), len(self._gram)
        if known == m:
            return True
        G = np.empty((m, m))
        G[:known, :known] = self._gram
        new, rows = G[known:], self.rows[known:]
        for part in slices(m - known, 1 + PRODUCTS_A_PIECE // (1 + self.n_entries)):
            if part.start and deadline.passed:
                return False
            if self.design.sparse:
                columns = self.columns[known:][part]
                new[part] = self.design.sparse_gram(columns, self.columns)
            else:
                np.matmul(rows[part], self.rows.T, out=new[part])
        G[:known, known:] = G[known:, :known].T
        self._gram = G
        return True

    def gram(self) -> Floats:
        self.form_gram(Deadline())
        return self._gram

    def fitted(self, W: Floats) -> Floats:
        return (
            self.design.fitted(self.columns, W) if self.design.sparse else W @ self.rows
        )

    def residuals(self, W: Floats) -> Floats:
        return self.design.y - self.fitted(W)


def carry_over(W: Floats, stays: Mask, m: int) -> Floats:
    """Solutions on a renewed set of m columns, whose new columns come last."""
    moved = np.zeros((*W.shape[:-1], m))
    moved[..., : np.count_nonzero(stays)] = W[..., stays]
    return moved
