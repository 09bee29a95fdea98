"""Sparse principal components, by synthesis and by analysis."""

import numpy as np

from ..._core.aliases import Floats
from ..._core.deadline import Deadline
from ..._core.threads import Team
from ...penalties.decomposition import pieces
from ..stopping import Limits, Outcome, Stop, worst
from .factor_rules import Ball, Rule
from .factorization import DenseCodes, Factorization, Statistics, alternate
from .table import DIRECT_SIDE, Table, gram, leading_singular, unit_rows

_N_STARTS = 16  # Columns that the power method starts from. They share its products.
_CATCH_UP = 50  # Steps like its last, in which a start must be able to reach the best.


def compressed(X: Floats, deadline: Deadline) -> Floats:
    """A table with the same X'X, and fewer rows if that is cheap and there is time."""
    n, p = X.shape
    if n < 2 * p or p > DIRECT_SIDE:
        return X
    G = np.zeros((p, p))
    for rows in pieces(n, p * p // 2):
        if rows.start and deadline.passed:
            return X
        G += gram(X[rows])
    squares, V = np.linalg.eigh(G)
    return np.sqrt(squares.clip(0))[:, None] * V.T


def one_column_each(X: Floats) -> tuple[Floats, Floats]:
    """U' and V with a component for each column, the longest first.

    No U in the unit ball gives a column for less l1 norm than its length. So this U is
    optimal, and descent would near it only as fast as alpha is large beside the columns.
    """
    lengths = np.linalg.norm(X, axis=0)
    order = np.argsort(-lengths, kind="stable")
    return unit_rows(X.T[order]), np.diag(lengths)[order]


def synthesise(
    X: Floats, rule: Rule, start: tuple[Floats, Floats], limits: Limits, team: Team
) -> Factorization:
    """Minimise |X - U V|^2 / 2 + rule.cost(V) with U's columns in the unit ball.

    `start` is U' and V.
    """
    table, (scores, V) = Table(X, team), start
    if not limits.deadline.passed:
        rule.descend(V, gram(scores.T), table.correlate(scores, False), 3, team)
    code, n_tried = DenseCodes(table, Ball(), scores, limits.deadline), 0

    def code_and_revive(V: Floats, last: Statistics) -> Statistics:
        """A component that is zero gets, as its scores, a column that is fitted worst."""
        nonlocal n_tried
        found, unused = code(V, last), np.flatnonzero(~V.any(axis=1))[: X.shape[1]]
        if not len(unused) or n_tried >= 2 * len(V):
            return found
        scores, n_tried = found.codes, n_tried + 1
        errors = np.einsum("ij,ij->j", X, X)
        errors += (V * (found.A @ V - 2 * found.B)).sum(axis=0)
        poorest = np.argsort(-errors, kind="stable")[: len(unused)]
        scores[unused] = unit_rows(X[:, poorest].T - V[:, poorest].T @ scores)
        found.B[unused] = scores[unused] @ X
        return Statistics(gram(scores.T), found.B, found.value, scores)

    return alternate(code_and_revive, V, rule, limits, team, at_zero=table.energy / 2)


def _truncated(V: Floats, size: int, positive: bool) -> Floats:
    """The nearest unit rows with `size` non-zeros."""
    V = np.maximum(V, 0) if positive else V.copy()
    np.put_along_axis(V, np.argpartition(-np.abs(V), size - 1)[:, size:], 0, axis=1)
    return unit_rows(V)


def _best_direction(
    table: Table, size: int, positive: bool, limits: Limits, rng: np.random.Generator
) -> tuple[Floats, Outcome]:
    """A unit v of `size` non-zeros with a large |X v|.

    The truncated power method (Yuan and Zhang, 2013), from the principal direction
    and from the columns of greatest variance and greatest loading, all at once.
    """
    X = table.X
    principal = leading_singular(table, 1, limits.deadline, rng)[2]
    merits = np.einsum("ij,ij->j", X, X), np.abs(principal[0])
    seeds = np.unique([np.argsort(-m, kind="stable")[: _N_STARTS // 2] for m in merits])
    V = np.vstack([principal, -principal, np.zeros((len(seeds), X.shape[1]))])
    V[2 + np.arange(len(seeds)), seeds] = 1
    V, variances = _truncated(V, size, positive), np.zeros(len(V))
    moving, n_steps = np.arange(len(V)), 0
    while True:
        scores = table.correlate(V[moving], with_rows=True)
        new = np.einsum("ij,ij->i", scores, scores)
        V[moving] = _truncated(table.correlate(scores, with_rows=False), size, positive)
        gains, variances[moving] = new - variances[moving], new
        hopeful = new + _CATCH_UP * gains >= variances.max()
        moving, n_steps = moving[hopeful & (gains > limits.tol * new)], n_steps + 1
        if outcome := limits.verdict(n_steps, reached=not len(moving)):
            return V[variances.argmax()], outcome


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
    limits: Limits,
    team: Team,
    rng: np.random.Generator,
) -> tuple[Floats, Outcome]:
    """Sparse directions in turn, each for X less its part in the span of those before.

    That is the orthogonalised projection deflation of Mackey (2009). The outcome
    counts the most steps that one took. Those for which no time is left stay zero.
    """
    V, basis = np.zeros((2, len(sizes), X.shape[1]))
    table = Table(X.copy(), team)
    outcomes = [Outcome(n_steps=1)]
    for j, size in enumerate(sizes):
        if np.vdot(table.X, table.X) <= 1e-14 * table.energy:
            break
        if j and limits.deadline.passed:
            outcomes.append(Outcome(Stop.TIME))
            break
        V[j], outcome = _best_direction(table, size, positive, limits, rng)
        outcomes.append(outcome)
        basis[j] = orthogonal_part(V[j], basis[:j])
        table.X -= np.outer(table.X @ basis[j], basis[j])
        limits.progress.advance()
    return V, Outcome(worst(outcomes).stop, max(each.n_steps for each in outcomes))
