"""Archetypal analysis: X is near A Z, and Z is B X, with each row of A and B on the simplex.

Cutler and Breiman (1994), Technometrics 36(4). The robust form is that of Chen, Mairal and
Harchaoui (2014): it sums Huber's function of each residual's norm, by reweighting.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.threads import Team, team_of
from ..sparse.simplex import encode_on_simplex
from ..stopping import Limits
from .entries import Entries
from .factor_rules import Rule
from .factorization import Statistics, alternate

_CANDIDATES = 48  # Samples that an archetype may take in at each iteration.


@dataclass(frozen=True, kw_only=True)
class _Hull(Rule):
    """Each row stays in the convex hull of X's rows.

    Projecting on the whole hull would pass over X for each sample that enters. So a row is
    projected on the samples that it used last, and those that lie farthest in the direction
    of its descent. One product finds these for all the rows.
    """

    X: Floats
    points: Floats  # Where each row was left.
    supports: list[Indices]

    def descend(
        self, F: Floats, A: Floats, B: Floats, n_sweeps: int, team: Team
    ) -> None:
        X, use = self.X, A.diagonal()[:, None]
        steps = np.divide(1, use, out=np.zeros(use.shape), where=use > 0)
        pulls = F + steps * (B - A @ F) - self.points
        n_new = min(_CANDIDATES, len(X))
        farthest = np.argpartition(pulls @ X.T, -n_new, axis=1)[:, -n_new:]
        for j, support in enumerate(self.supports):
            target, rows = (
                F[j] + steps[j] * (B[j] - A[j] @ F),
                np.union1d(support, farthest[j]),
            )
            weights = encode_on_simplex(target[None], X[rows], 1)
            self.supports[j] = rows[weights.indices]
            F[j] = self.points[j] = weights.data @ X[self.supports[j]]


def _statistics(X: Floats, Z: Floats, width: float | None, team: Team) -> Statistics:
    """Under Huber's function of that width, they are those of a quadratic above it."""
    codes = Entries.of(encode_on_simplex(X, Z, team.size), team)
    residuals = X - codes.times(Z)
    errors = np.einsum("ij,ij->i", residuals, residuals)
    value = errors.sum() / 2
    if width is not None:
        sizes = np.maximum(np.sqrt(errors), width)
        value, roots = (errors / sizes + sizes).sum() / 2, sizes**-0.5
        codes.values[:] *= roots.repeat(np.diff(codes.starts))
        residuals *= roots[:, None]
    A, descent = np.zeros((len(Z), len(Z))), np.zeros(Z.shape)
    codes.accumulate(residuals, A, descent)
    # An archetype that no sample uses is moved to one that is fitted badly.
    if (unused := np.flatnonzero(A.diagonal() == 0)[: len(X)]).size:
        Z[unused] = X[np.argsort(-errors)[: len(unused)]]
    return Statistics(A, descent + A @ Z, float(value))


class Archetypes(NamedTuple):
    Z: Floats
    A: Matrix
    B: Matrix


def first_archetypes(X: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Samples, each drawn with a chance that grows as its distance from those before."""
    X = X - (centre := X.mean(axis=0))
    chosen, squares = [], np.einsum("ij,ij->i", X, X)
    nearest = squares.copy()
    for _ in range(k):
        chances = nearest / total if (total := nearest.sum()) > 0 else None
        chosen.append(i := rng.choice(len(X), p=chances))
        np.minimum(nearest, np.abs(squares - 2 * (X @ X[i]) + squares[i]), out=nearest)
    return X[chosen] + centre


def find_archetypes(
    X: Floats, start: Floats, width: float | None, limits: Limits, n_threads: int
) -> Archetypes:
    """From the archetypes `start`. A `width` asks for the robust form. See `alternate`."""
    centre = X.mean(axis=0)
    centred, Z = np.ascontiguousarray(X - centre), np.ascontiguousarray(start - centre)
    if limits.max_steps:
        nearest = (Z @ centred.T - (centred**2).sum(axis=1) / 2).argmax(axis=1)
        hull = _Hull(
            X=centred, points=centred[nearest], supports=list(nearest[:, None])
        )
        with team_of(n_threads) as team:
            Z = alternate(
                lambda D, _: _statistics(centred, D, width, team), Z, hull, limits, team
            ).D
    B = encode_on_simplex(Z, centred, n_threads)
    Z = B @ X
    return Archetypes(Z, encode_on_simplex(X, Z, n_threads), B)
