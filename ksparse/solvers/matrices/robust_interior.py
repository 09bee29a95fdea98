"""Principal component pursuit on a narrow table, by a primal-dual interior point method.

    maximise  <X, Y>  subject to  |Y|_inf <= alpha  and  Y'Y + Z = I, with Z semi-definite

With multipliers u, v and D for these, the optimum has X = Y D + u - v, and L is Y D.
Given the step in D, Newton's system splits by row, which leaves one dense system in the
p (p + 1) / 2 entries of D. The steps are Mehrotra's, with Nesterov and Todd's scaling.
Their number hardly depends on the columns' scales, which slow alternating directions.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import checkpoint, slices
from ..linalg.definite import Cholesky

_MOST_COLUMNS, _MOST_ENTRIES = 80, 3e7
"""Of X, and of its rows' p x p inverses. Either limit takes about 300 MB."""

_STEPS = 30
"""About as many as a solve takes."""

_TO_BOUNDARY = 0.95
"""The share of the way to the nearest bound that a step may go."""

_ROWS_AT_ONCE = 256
"""Enough for BLAS, and few enough that Ctrl-C is heard."""

_STEP_OVERHEAD, _ROW_OVERHEAD = 3e7, 5e4
"""What Python spends on a step, and LAPACK's caller on a row, in multiplications."""


def interior_cost(n: int, p: int) -> float:
    """The multiplications of a whole solve. Infinite if it needs too much memory."""
    if p > _MOST_COLUMNS or n * p * p > _MOST_ENTRIES:
        return np.inf
    m = p * (p + 1) / 2
    return _STEPS * (_STEP_OVERHEAD + n * (_ROW_OVERHEAD + m * m) + m**3 / 6)


@dataclass(frozen=True)
class _PursuitPoint:
    """The variables, or a step in them. `room` is alpha - Y, stacked on alpha + Y."""

    Y: Floats
    room: Floats
    uv: Floats
    Z: Floats
    D: Floats

    def moved(self, step: _PursuitPoint, t: float) -> _PursuitPoint:
        pairs = zip(vars(self).values(), vars(step).values(), strict=True)
        return _PursuitPoint(*(here + t * change for here, change in pairs))

    @property
    def mu(self) -> float:
        """The mean product of a slack and its multiplier."""
        total = np.vdot(self.room, self.uv) + np.vdot(self.Z, self.D)
        return float(total) / (self.uv.size + len(self.D))


class _NewtonSystem:
    """The optimality conditions near a point, factored.

    In the basis G, both D and Z are the diagonal matrix of `spectrum`: D = G diag G'.
    """

    def __init__(self, X: Floats, at: _PursuitPoint) -> None:
        self.X, self.at, (n, p) = X, at, X.shape
        of_D, of_Z = Cholesky(at.D).lower, Cholesky(at.Z).lower
        U, self.spectrum, Vt = np.linalg.svd(of_Z.T @ of_D)
        root = np.sqrt(self.spectrum)
        self.G, self.G_inverse = of_D @ Vt.T / root, (of_Z @ U / root).T
        self.upper = a, b = np.triu_indices(p)
        metric = (self.G_inverse.T @ self.G_inverse)[a, b]
        sums = np.outer(metric, metric / 2)
        self.inverses, stiffness = np.empty((n, p, p)), (at.uv / at.room).sum(axis=0)
        for rows in slices(n, _ROWS_AT_ONCE):
            checkpoint()
            blocks = at.D + stiffness[rows, :, None] * np.eye(p)
            self.inverses[rows] = inverses = np.linalg.inv(blocks)
            sums += (at.Y[rows, a] * at.Y[rows, b]).T @ inverses[:, a, b]
        place = np.empty((p, p), np.intp)
        place[a, b] = place[b, a] = np.arange(len(a))
        H = np.zeros_like(sums)
        for c, d in (a, b), (b, a):
            checkpoint()
            H += sums[place[a][:, c], place[b][:, d]]
            H += sums[place[b][:, c], place[a][:, d]]
        self.unit = 1 / np.sqrt(H.diagonal())
        self.factor = Cholesky(H * np.outer(self.unit, self.unit), forgiving=True)

    def _by_row(self, right: Floats) -> Floats:
        return (self.inverses @ right[:, :, None])[:, :, 0]

    def _scaled(self, step: _PursuitPoint) -> tuple[Floats, Floats]:
        """The steps in D and Z, in the basis G."""
        return self.G_inverse @ step.D @ self.G_inverse.T, self.G.T @ step.Z @ self.G

    def step(self, mu: float, guess: _PursuitPoint | None = None) -> _PursuitPoint:
        """Aim at products of `mu`, allowing for the second-order terms of a guessed step."""
        checkpoint()
        at, spectrum, p = self.at, self.spectrum, len(self.spectrum)
        wanted, products = np.diag(mu - spectrum**2), np.full(at.uv.shape, mu)
        excess = at.Y.T @ at.Y + at.Z - np.eye(p)
        if guess:
            cross = np.matmul(*self._scaled(guess))
            wanted -= (cross + cross.T) / 2
            products -= guess.room * guess.uv
        wanted /= (spectrum + spectrum[:, None]) / 2
        pushes = products / at.room
        slope = self.X - at.Y @ at.D - pushes[0] + pushes[1]
        cross = at.Y.T @ self._by_row(slope)
        right = self.G_inverse.T @ wanted @ self.G_inverse + excess + cross + cross.T
        D = np.zeros((p, p))
        D[self.upper] = self.unit * self.factor.solve(self.unit * right[self.upper])
        D += D.T
        Y = self._by_row(slope - at.Y @ D)
        room, cross = np.array([-Y, Y]), at.Y.T @ Y
        uv = pushes - at.uv - at.uv / at.room * room
        return _PursuitPoint(Y, room, uv, -excess - cross - cross.T, D)

    def reach(self, step: _PursuitPoint) -> float:
        """The multiple of the step at which a slack or a multiplier first meets its bound."""
        root = np.sqrt(np.outer(self.spectrum, self.spectrum))
        rates = [np.linalg.eigvalsh(each / root)[0] for each in self._scaled(step)]
        rates += [(step.room / self.at.room).min(), (step.uv / self.at.uv).min()]
        return -1 / min(rates) if min(rates) < 0 else np.inf


def interior_points(X: Floats, alpha: float) -> Iterator[tuple[Floats, Floats]]:
    """Yield L and Y after each step, until rounding allows no more.

    Y keeps within alpha, but its spectral norm may exceed 1 on the way.
    """
    size, identity = float(np.abs(X).max()), np.eye(X.shape[1])
    X, room = X / size, np.full((2, *X.shape), alpha)
    at = _PursuitPoint(
        np.zeros_like(X), room, np.ones_like(room), identity, alpha * identity
    )
    while at.mu > np.finfo(float).eps ** 2:
        try:
            system = _NewtonSystem(X, at)
        except np.linalg.LinAlgError:
            return
        guess = system.step(0)
        fall = at.moved(guess, min(1, system.reach(guess))).mu / at.mu
        step = system.step(at.mu * fall**2, guess)
        at = at.moved(step, min(1, _TO_BOUNDARY * system.reach(step)))
        yield size * at.Y @ at.D, at.Y.clip(-alpha, alpha)
