"""Trace-norm completion with offsets for the rows and the columns.

    minimise |X - a 1' - 1 b' - Z|^2 / 2 + alpha |Z|_* + ridge (|a|^2 + |b|^2) / 2

The error E counts the observed entries alone. Z is held as L R', since |Z|_* is the
least (|L|^2 + |R|^2) / 2 (Srebro, Rennie and Jaakkola, 2005), and alternating ridge
regressions improve the factors. Z is optimal once no singular value of E exceeds alpha;
until then, those that do give Z new directions.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, cg, eigsh

from .._core.aliases import Floats
from .._core.threads import checkpoint, slices
from .components import whitener
from .entries import Entries
from .factorization import Budget

_KRYLOV_DEPTH = 4
_SHORT_SIDE = 300  # Up to here E'E is formed, for its exact norm.


@dataclass(frozen=True)
class LowRank:
    """Z = L R', where L'L = R'R = diag(s); and the offsets."""

    L: Floats
    s: Floats
    R: Floats
    a: Floats
    b: Floats

    @classmethod
    def zero(cls, n: int, p: int) -> LowRank:
        return cls(np.zeros((n, 0)), np.zeros(0), np.zeros((p, 0)), np.zeros(n), np.zeros(p))

    @property
    def T(self) -> LowRank:
        return LowRank(self.R, self.s, self.L, self.b, self.a)

    def at(self, cells: Entries) -> Floats:
        values = cells.sample(self.L, self.R)
        values += self.a.repeat(cells.counts)
        values += self.b[cells.columns]
        return values


def balanced(L: Floats, R: Floats, a: Floats, b: Floats) -> LowRank:
    """The factors of L R' that have the least norm."""
    (left, left_lengths), (right, right_lengths) = whitener(L), whitener(R)
    core = (left * left_lengths**2).T @ (right * right_lengths**2)
    P, s, Qt = np.linalg.svd(core, full_matrices=False)
    rank = np.count_nonzero(s > 1e-11 * s.max(initial=0))
    root = np.sqrt(s[:rank])
    return LowRank(L @ (left @ P[:, :rank] * root), s[:rank], R @ (right @ Qt[:rank].T * root), a, b)


def fit_rows(
    X: Entries, Z: LowRank, alpha: float, ridge: float | None, n_steps: int
) -> LowRank:
    """Z with better L and a, and out of balance. A `ridge` of None means no offsets."""
    rank, with_offsets = len(Z.s), ridge is not None
    L = np.column_stack([Z.L] + [Z.a] * with_offsets)
    R = np.column_stack([Z.R] + [np.ones(len(Z.R))] * with_offsets)
    if L.size:
        X.regress(L, R, Z.b, np.array([alpha] * rank + [ridge] * with_offsets), n_steps)
    return replace(Z, L=L[:, :rank], a=L[:, rank].copy() if with_offsets else Z.a)


def spectral_norm(E: Entries, accuracy: float, rng: np.random.Generator) -> tuple[float, Floats]:
    """|E|_2 and its right vector. Lanczos's estimate is raised by its own residual."""
    p = E.shape[1]

    def square(V: Floats) -> Floats:
        checkpoint()
        return E.T.times(E.times(V.reshape(p, -1)))

    if p <= _SHORT_SIDE:
        gram = np.hstack([square(np.eye(p)[:, part]) for part in slices(p, 32)])
        squares, V = np.linalg.eigh(gram)
        return float(np.sqrt(max(0, squares[-1]))), V[:, -1:]
    start, operator = rng.normal(size=(p, 1)), LinearOperator((p, p), square, dtype=float)
    if not square(start).any():
        return 0.0, start
    try:
        top, v = eigsh(operator, 1, v0=start[:, 0], ncv=60, tol=accuracy, maxiter=100)
    except ArpackError:
        return float(np.linalg.norm(E.values)), start
    return float(np.sqrt(top[0] + np.linalg.norm(square(v) - top[0] * v))), v


@dataclass(frozen=True)
class Completion:
    Z: LowRank
    objective: float
    gap: float
    n_iter: int
    converged: bool
    capped: bool  # It stopped because the rank may not grow.


class Completer:
    """Keeps its solution between calls, so that a path starts warm. X should be tall."""

    def __init__(
        self, X: Entries, ridge: float | None, max_rank: int, rng: np.random.Generator
    ) -> None:
        self.X, self.ridge, self.max_rank, self.rng = X, ridge, max_rank, rng
        self._ones = X.holding(np.ones(len(X.values)))
        self._probes = np.zeros((X.shape[1], 0))
        self.Z = LowRank.zero(*X.shape)
        self._settle_offsets()
        self.objective_at_zero = self._objective(self.Z, self._errors(self.Z), 0)
        self.negligible = 1e-20 * float(X.values @ X.values)

    def start_from(self, Z: LowRank) -> None:
        rank, offsets = slice(self.max_rank), self.ridge is not None
        self.Z = LowRank(Z.L[:, rank], Z.s[rank], Z.R[:, rank], Z.a * offsets, Z.b * offsets)

    def _errors(self, Z: LowRank) -> Entries:
        values = Z.at(self.X)
        return self.X.holding(np.subtract(self.X.values, values, out=values))

    def _objective(self, Z: LowRank, E: Entries, alpha: float) -> float:
        offsets = (self.ridge or 0) * (Z.a @ Z.a + Z.b @ Z.b)
        return float((E.values @ E.values + offsets) / 2 + alpha * Z.s.sum())

    def largest_alpha(self) -> float:
        """Before any `solve`, the least alpha at which Z is zero."""
        return spectral_norm(self._errors(self.Z), 1e-3, self.rng)[0]

    def _settle_offsets(self) -> bool:
        """Make the offsets optimal, as a dual point needs. Says whether they are."""
        if (ridge := self.ridge) is None:
            return True
        Z, ones, (n, p) = self.Z, self._ones, self.X.shape
        E, diagonal = self._errors(Z), np.r_[ones.counts, ones.T.counts] + ridge
        sums = np.r_[E.times(np.ones((p, 1)))[:, 0], np.bincount(E.columns, E.values, p)]
        scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))

        def curvature(x: Floats) -> Floats:
            checkpoint()
            y = (scale * x)[:, None]
            return x + scale * np.r_[ones.times(y[n:]), ones.T.times(y[:n])][:, 0]

        step, failed = cg(
            LinearOperator((n + p, n + p), curvature, dtype=float),
            scale * (sums - ridge * np.r_[Z.a, Z.b]),
            rtol=0,
            atol=1e-11 * np.linalg.norm(self.X.values) + 1e-300,
            maxiter=min(2 * (n + p), 5000) + 20,
        )
        step *= scale
        self.Z = self._recentred(replace(Z, a=Z.a + step[:n], b=Z.b + step[n:]), 0)
        return not failed

    def _recentred(self, Z: LowRank, alpha: float) -> LowRank:
        """The same predictions at the least cost, by moving constants to the offsets.

        The regressions would take many sweeps over this. At alpha 0, the factors stay.
        """
        if (ridge := self.ridge) is None:
            return Z
        rows, columns = self.X.counts > 0, self.X.T.counts > 0
        for seen in (rows, columns) if alpha and Z.L.size else ():
            curvature = ridge * Z.R.T @ Z.R + alpha * seen.sum() * np.eye(Z.L.shape[1])
            shift = np.linalg.solve(curvature, alpha * Z.L.sum(axis=0) - ridge * Z.b @ Z.R)
            Z = replace(Z, L=Z.L - np.outer(seen, shift), b=Z.b + Z.R @ shift).T
        level = (Z.b.sum() - Z.a.sum()) / (rows.sum() + columns.sum())
        return replace(Z, a=Z.a + level * rows, b=Z.b - level * columns)

    def _sweep(self, alpha: float) -> None:
        Z = fit_rows(self.X, self.Z, alpha, self.ridge, 2)
        Z = self._recentred(fit_rows(self.X.T, Z.T, alpha, self.ridge, 2).T, alpha)
        self.Z = balanced(Z.L, Z.R, Z.a, Z.b)

    def _probe(self, E: Entries, U: Floats, V: Floats) -> tuple[Floats, Floats, Floats]:
        """About the leading singular triplets of E, outside the spans of U and V.

        A block Krylov space, grown from the last answer.
        """
        p, size = len(V), int(np.clip(V.shape[1] // 2, 8, 32))
        fresh = self.rng.normal(size=(p, size)) * (self.X.T.counts > 0)[:, None]
        fresh /= np.linalg.norm(fresh, axis=0)
        block = np.hstack([self._probes[:, : size - 1], fresh])[:, :size]
        basis, images = V, []

        def outside(P: Floats) -> Floats:
            image = E.times(P)
            image -= U @ (U.T @ image)
            return image

        for _ in range(_KRYLOV_DEPTH):
            length = np.linalg.norm(block)
            block = block - basis @ (basis.T @ block)
            turn, lengths = whitener(block, 1e-10)
            block = block @ turn[:, lengths > 1e-7 * length]
            block -= basis @ (basis.T @ block)
            basis = np.hstack([basis, block])
            block = E.T.times(outside(block))
            images.append(block)
        basis = basis[:, V.shape[1] :]
        turn = np.linalg.eigh(basis.T @ np.hstack(images))[1]
        P = self._probes = basis @ turn[:, ::-1][:, :size]
        Q = outside(P)
        lengths = np.linalg.norm(Q, axis=0)
        return Q / (lengths + 1e-300), lengths, P

    def _reweigh(
        self, U: Floats, V: Floats, slopes: Floats, alpha: float, objective: float
    ) -> None:
        """A Newton step on the weight of each direction u v' alone, cut until it pays.

        U and V have Z's singular vectors and then new ones, and `slopes` each u'E v.
        """
        Z, weights = self.Z, np.pad(self.Z.s, (0, len(slopes) - len(self.Z.s)))
        curvatures = np.einsum("ij,ij,ij->j", self._ones.times(V * V), U, U)
        step = np.maximum((slopes - alpha) / (curvatures + 1e-300), -weights)
        for share in 0.5 ** np.arange(8):
            s = weights + share * step
            trial = replace(Z, L=U * np.sqrt(s), s=s, R=V * np.sqrt(s))
            if self._objective(trial, self._errors(trial), alpha) <= objective:
                self.Z = balanced(trial.L, trial.R, Z.a, Z.b)
                return

    def solve(self, alpha: float, budget: Budget, certify: bool) -> Completion:
        """To a gap of `tol` times the objective at zero; unless `certify`, an estimated one."""
        goal = max(budget.tol * self.objective_at_zero, self.negligible)
        last, n_iter, close = np.inf, 0, False
        while True:
            n_iter += 1
            for _ in range(2):
                self._sweep(alpha)
            final = n_iter >= budget.max_iter or budget.deadline.passed
            feasible = not (certify and (close or final)) or self._settle_offsets()
            Z, E = self.Z, self._errors(self.Z)
            objective, U, V = self._objective(Z, E, alpha), Z.L / np.sqrt(Z.s), Z.R / np.sqrt(Z.s)
            pull = E.times(V)
            slopes = np.einsum("ij,ij->j", U, pull)
            norm = whitener(pull)[1].max(initial=0)
            del pull
            Q, lengths, P = self._probe(E, U, V)
            wanted = np.flatnonzero(lengths > alpha)
            new = wanted[: max(0, self.max_rank - len(Z.s))]
            terms = objective, alpha, alpha * Z.s.sum(), float(slopes @ Z.s)
            gap = _gap(*terms, max(norm, lengths.max(initial=0)))
            capped = len(wanted) > len(new) == 0 and last - objective <= goal / 10
            was_close, close, last = close, gap <= goal or capped, objective
            if certify and (final or (close and was_close)):
                accuracy = np.clip(goal / (4 * objective + 1e-300), 1e-13, 1e-3)
                norm, vector = spectral_norm(E, accuracy, self.rng)
                gap = _gap(*terms, norm) if feasible else objective
                self._probes = np.hstack([vector, self._probes])
                final, close = final or gap <= goal or capped, False
            budget.progress.advance(1, f"alpha {alpha:.3g}, rank {len(Z.s)}, gap {gap:.2g}")
            if final or (close and not certify):
                converged = gap <= goal
                return Completion(Z, objective, gap, n_iter, converged, capped and not converged)
            U, V = np.hstack([U, Q[:, new]]), np.hstack([V, P[:, new]])
            self._reweigh(U, V, np.r_[slopes, lengths[new]], alpha, objective)


def _gap(objective: float, alpha: float, penalty: float, overlap: float, norm: float) -> float:
    """From the best multiple of E that is dual feasible. `overlap` is <E, Z>, `norm` |E|_2."""
    squares = 2 * (objective - penalty)
    if squares <= 0:
        return objective
    c = np.clip(1 + overlap / squares, 0, alpha / norm if norm else np.inf)
    return max(0.0, float(squares * (1 - c) ** 2 / 2 + penalty - c * overlap))
