"""Sparse principal components, by synthesis and by analysis."""

from __future__ import annotations

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import Team, checkpoint
from .factor_rules import Ball, Rule
from .factorization import Budget, DenseCodes, Factorization, Statistics, alternate
from .table import Table, leading_singular, unit_rows

_N_STARTS = 16


def compressed(X: Floats) -> Floats:
    """A table with the same X'X, and fewer rows if that is cheap."""
    if len(X) < 2 * X.shape[1] or X.shape[1] > 1000:
        return X
    squares, V = np.linalg.eigh(X.T @ X)
    return np.sqrt(squares.clip(0))[:, None] * V.T


def synthesise(
    X: Floats, rule: Rule, start: tuple[Floats, Floats], budget: Budget, team: Team
) -> Factorization:
    """Minimise |X - U V|^2 / 2 + rule.cost(V) with U's columns in the unit ball.

    `start` is U' and V.
    """
    table, (scores, V) = Table(X, team), start
    rule.descend(V, scores @ scores.T, table.correlate(scores, False), 3, team)
    code, n_tried = DenseCodes(table, Ball(), scores), 0

    def code_and_revive(V: Floats, last: Statistics | None) -> Statistics:
        """A component that is zero gets, as its scores, a column that is fitted worst."""
        nonlocal n_tried
        found, unused = code(V, last), np.flatnonzero(~V.any(axis=1))[: X.shape[1]]
        if not len(unused) or n_tried >= 2 * len(V):
            return found
        scores, n_tried = found.codes, n_tried + 1
        errors = np.einsum("ij,ij->j", X, X)
        errors += (V * (found.A @ V - 2 * found.B)).sum(axis=0)
        worst = np.argsort(-errors, kind="stable")[: len(unused)]
        scores[unused] = unit_rows(X[:, worst].T - V[:, worst].T @ scores)
        found.B[unused] = scores[unused] @ X
        return Statistics(scores @ scores.T, found.B, found.value, scores)

    return alternate(code_and_revive, V, rule, budget, team, at_zero=table.energy / 2)


def _truncated(V: Floats, size: int, positive: bool) -> Floats:
    """The nearest unit rows with `size` non-zeros."""
    V = np.maximum(V, 0) if positive else V.copy()
    np.put_along_axis(V, np.argpartition(-np.abs(V), size - 1)[:, size:], 0, axis=1)
    return unit_rows(V)


def _best_direction(
    table: Table, size: int, positive: bool, budget: Budget, rng: np.random.Generator
) -> tuple[Floats, int, bool]:
    """A unit v of `size` non-zeros with a large |X v|; the steps; whether they settled.

    The truncated power method (Yuan and Zhang, 2013), from the principal direction
    and from the columns of greatest variance and greatest loading, all at once.
    """
    X = table.X
    principal = leading_singular(table, 1, rng)[2]
    merits = np.einsum("ij,ij->j", X, X), np.abs(principal[0])
    seeds = np.unique([np.argsort(-m, kind="stable")[: _N_STARTS // 2] for m in merits])
    V = np.vstack([principal, -principal, np.zeros((len(seeds), X.shape[1]))])
    V[2 + np.arange(len(seeds)), seeds] = 1
    V, variances = _truncated(V, size, positive), np.zeros(len(V))
    moving, n_steps = np.arange(len(V)), 0
    while len(moving) and n_steps < budget.max_iter:
        checkpoint()
        scores = table.correlate(V[moving], with_rows=True)
        new = np.einsum("ij,ij->i", scores, scores)
        V[moving] = _truncated(table.correlate(scores, with_rows=False), size, positive)
        gains, variances[moving] = new - variances[moving], new
        # One that could not catch up in many more steps like this one is dropped.
        hopeful = new + 50 * gains >= variances.max()
        moving, n_steps = moving[hopeful & (gains > budget.tol * new)], n_steps + 1
        if budget.deadline.passed:
            break
    return V[variances.argmax()], n_steps, not len(moving)


def orthogonal_part(v: Floats, basis: Floats) -> Floats:
    """The unit vector that v adds to some orthonormal rows; 0 if it adds none."""
    rest = v - (basis @ v) @ basis
    rest -= (basis @ rest) @ basis
    length = np.linalg.norm(rest)
    return rest / length if length > 1e-7 * np.linalg.norm(v) else 0 * rest


def analyse(
    X: Floats,
    sizes: list[int],
    positive: bool,
    budget: Budget,
    team: Team,
    rng: np.random.Generator,
) -> tuple[Floats, int, bool]:
    """Sparse directions in turn, each for X less its part in the span of those before.

    That is the orthogonalised projection deflation of Mackey (2009). Returns them,
    the most steps that one took, and whether all settled.
    """
    V, basis = np.zeros((2, len(sizes), X.shape[1]))
    table = Table(X.copy(), team)
    most_steps, settled = 1, True
    for j, size in enumerate(sizes):
        if np.vdot(table.X, table.X) <= 1e-14 * table.energy:
            break
        V[j], n_steps, finished = _best_direction(table, size, positive, budget, rng)
        most_steps, settled = max(most_steps, n_steps), settled and finished
        basis[j] = orthogonal_part(V[j], basis[:j])
        table.X -= np.outer(table.X @ basis[j], basis[j])
        budget.progress.advance()
    return V, most_steps, settled
