"""Principal components, dense and sparse."""

from __future__ import annotations

import numpy as np

from .._core.aliases import Floats
from .._core.threads import Team, checkpoint
from .factorization import (
    Ball,
    Budget,
    DenseCodes,
    Factorization,
    Rule,
    Statistics,
    Table,
    alternate,
)

_N_STARTS = 16


def whitener(F: Floats, least: float = 1e-13) -> tuple[Floats, Floats]:
    """W such that F W is orthonormal, and F's singular values, largest first.

    Directions whose square is under `least` of the largest are left out.
    """
    squares, turn = np.linalg.eigh(F.T @ F)
    kept = np.flatnonzero(squares > least * squares.max(initial=0))[::-1]
    return turn[:, kept] / np.sqrt(squares[kept]), np.sqrt(squares[kept])


def leading_singular(
    table: Table, k: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """About the first k of U', s and V', by subspace iteration. Zeros pad a low rank."""
    short, wide = min(table.shape), table.shape[0] < table.shape[1]
    whole = short <= 4 * (k + 10)
    basis: Floats = np.eye(short) if whole else rng.normal(size=(k + 10, short))
    for _ in range(0 if whole else 5):
        for with_rows in (not wide, wide):
            checkpoint()
            basis = table.correlate(basis, with_rows)
            basis = whitener(basis.T)[0].T @ basis
    image = table.correlate(basis, not wide)
    turn, s = whitener(image.T)
    padding = 0, max(0, k - len(s))
    turn, s = np.pad((turn * s).T[:k], (padding, (0, 0))), np.pad(s[:k], padding)
    near, far = turn @ basis, turn @ image / np.where(s > 0, s, 1)[:, None]
    return (near, s, far) if wide else (far, s, near)


def compressed(X: Floats) -> Floats:
    """A table with the same X'X, and fewer rows if that is cheap."""
    if len(X) < 2 * X.shape[1] or X.shape[1] > 1000:
        return X
    squares, V = np.linalg.eigh(X.T @ X)
    return np.sqrt(squares.clip(0))[:, None] * V.T


def synthesise(
    X: Floats,
    rule: Rule,
    start: tuple[Floats, Floats],
    budget: Budget,
    team: Team,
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
        errors = np.einsum("ij,ij->j", X, X) + (V * (found.A @ V - 2 * found.B)).sum(
            axis=0
        )
        worst = np.argsort(-errors, kind="stable")[: len(unused)]
        residuals = X[:, worst].T - V[:, worst].T @ scores
        scores[unused] = residuals / (
            np.linalg.norm(residuals, axis=1)[:, None] + 1e-300
        )
        found.B[unused] = scores[unused] @ X
        return Statistics(scores @ scores.T, found.B, found.value, scores)

    return alternate(code_and_revive, V, rule, budget, team, at_zero=table.energy / 2)


def _truncated(V: Floats, size: int, positive: bool) -> Floats:
    """The nearest unit rows with `size` non-zeros."""
    V = np.maximum(V, 0) if positive else V.copy()
    np.put_along_axis(V, np.argpartition(-np.abs(V), size - 1)[:, size:], 0, axis=1)
    return V / (np.linalg.norm(V, axis=1, keepdims=True) + 1e-300)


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
