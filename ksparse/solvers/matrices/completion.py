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

from ..._core.aliases import Floats
from ..._core.deadline import Deadline, abandoned_at
from ..._core.threads import checkpoint, slices
from ..stopping import Limits, Outcome, Stop
from .entries import Entries
from .table import whitener

_RESOLUTION = 1e-11  # Of the largest singular value. A smaller one is only rounding.
_KRYLOV_DEPTH = 4  # Products with E'E in a probe. Each starts from the last, so few do.
_LEAST_PROBES, _MOST_PROBES = 8, 32  # New directions a round. Between, half the rank.
_SHORT_SIDE = 300  # Columns. Up to here, forming E'E costs no more than Lanczos would.
# Of a regression's step. At 2 the objective would no longer fall.
_MOST_OVERSHOOT = 1.6
# While a round adds over this share to the rank, more sweeps would polish what is about
# to change. So it takes the first number of sweeps, and later rounds take the second.
_GROWING, _EARLY_SWEEPS, _LATE_SWEEPS = 1 / 8, 2, 4
# Steps of conjugate gradients in a regression, which suffice on entries of like size. A row
# that lacks a dominant column needs more, so they double whenever a round leaves over
# this share of the gap.
_FIRST_STEPS, _CRAWLING = 2, 0.7
# A sweep moves the missing entries by about alpha. So one below this share of the table's
# norm is reached in stages, from that share on, each of which has so many rounds.
_TINY_ALPHA, _FIRST_STAGE, _STAGE_RATIO, _STAGE_ROUNDS = 1e-4, 1e-2, 10, 50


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
        return cls(
            np.zeros((n, 0)), np.zeros(0), np.zeros((p, 0)), np.zeros(n), np.zeros(p)
        )

    @property
    def T(self) -> LowRank:
        return LowRank(self.R, self.s, self.L, self.b, self.a)

    def at(self, cells: Entries) -> Floats:
        values = cells.sample(self.L, self.R)
        values += self.a.repeat(cells.counts)
        values += self.b[cells.columns]
        return values


def _balanced(L: Floats, R: Floats, a: Floats, b: Floats) -> LowRank:
    """The factors of L R' that have the least norm."""
    (left, left_lengths), (right, right_lengths) = whitener(L), whitener(R)
    core = (left * left_lengths**2).T @ (right * right_lengths**2)
    P, s, Qt = np.linalg.svd(core, full_matrices=False)
    rank = np.count_nonzero(s > _RESOLUTION * s.max(initial=0))
    root = np.sqrt(s[:rank])
    L, R = L @ (left @ P[:, :rank] * root), R @ (right @ Qt[:rank].T * root)
    return LowRank(L, s[:rank], R, a, b)


def exact_steps(rank: int) -> int:
    """Steps of conjugate gradients that solve a regression in spite of rounding."""
    return 4 * rank + 10


def fit_rows(
    X: Entries, Z: LowRank, alpha: float, ridge: float | None, n_steps: int
) -> LowRank:
    """Improve L and a, which unbalances Z. A `ridge` of None means no offsets."""
    L, R, ridges = Z.L, Z.R, np.full(len(Z.s), float(alpha))
    if ridge is not None:  # The offsets are one more factor, against a column of ones.
        L, R = np.column_stack([L, Z.a]), np.column_stack([R, np.ones(len(R))])
        ridges = np.append(ridges, ridge)
    L = L.copy()
    if L.size:
        X.regress(L, np.ascontiguousarray(R), Z.b, ridges, n_steps)
    return replace(Z, L=L[:, : len(Z.s)], a=Z.a if ridge is None else L[:, -1].copy())


def _spectral_norm(
    E: Entries, accuracy: float, rng: np.random.Generator
) -> tuple[float, Floats]:
    """|E|_2 and its right vector. Lanczos's estimate is raised by its own residual."""
    p = E.shape[1]

    def square(V: Floats) -> Floats:
        return E.T.times(E.times(V.reshape(p, -1)))

    if p <= _SHORT_SIDE:
        gram = np.hstack([square(np.eye(p)[:, part]) for part in slices(p, 32)])
        squares, V = np.linalg.eigh(gram)
        return float(np.sqrt(max(0, squares[-1]))), V[:, -1:]
    start = rng.normal(size=(p, 1))
    operator = LinearOperator((p, p), square, dtype=float)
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
    outcome: Outcome


@dataclass(frozen=True)
class _Survey:
    """The errors E of a solution, seen from its directions and some new ones."""

    E: Entries
    objective: float
    norm: float  # At most |E|_2, and near it.
    U: Floats
    V: Floats
    slope: Floats  # U'E V.
    n_new: int
    full: bool  # Whether there is a new direction, and no room for it.


class Completer:
    """Keeps its solution between calls, so that a path starts warm. X should be tall."""

    def __init__(
        self,
        X: Entries,
        ridge: float | None,
        max_rank: int,
        deadline: Deadline,
        rng: np.random.Generator,
    ) -> None:
        self._cutoff = deadline.with_grace
        self.X, self.ridge, self.max_rank, self.rng = X, ridge, max_rank, rng
        self._ones = X.holding(np.ones(len(X.values)))
        self._probes, self._n_rounds = np.zeros((X.shape[1], 0)), 0
        self.Z, self._n_steps = LowRank.zero(*X.shape), _FIRST_STEPS
        with abandoned_at(self._cutoff):
            self._settle_offsets()
        self.objective_at_zero = self._objective(self.Z, self._errors(self.Z), 0)
        self.negligible = 1e-20 * float(X.values @ X.values)

    def start_from(self, Z: LowRank, alpha: float) -> None:
        """Take up Z, unless zero is the better start."""
        rank = slice(self.max_rank)
        Z = replace(Z, L=Z.L[:, rank], s=Z.s[rank], R=Z.R[:, rank])
        if self.ridge is None:
            Z = replace(Z, a=np.zeros_like(Z.a), b=np.zeros_like(Z.b))
        if self._objective(Z, self._errors(Z), alpha) < self.objective_at_zero:
            self.Z = Z

    def _errors(self, Z: LowRank) -> Entries:
        values = Z.at(self.X)
        return self.X.holding(np.subtract(self.X.values, values, out=values))

    def _objective(self, Z: LowRank, E: Entries, alpha: float) -> float:
        offsets = (self.ridge or 0) * (Z.a @ Z.a + Z.b @ Z.b)
        return float((E.values @ E.values + offsets) / 2 + alpha * Z.s.sum())

    def largest_alpha(self) -> float:
        """Before any `solve`, the least alpha at which Z is zero, or else a larger one."""
        if self.objective_at_zero > self.negligible:
            with abandoned_at(self._cutoff):
                return _spectral_norm(self._errors(self.Z), 1e-3, self.rng)[0]
        return float(np.linalg.norm(self.X.values)) or 1.0

    def _settle_offsets(self) -> bool:
        """Make the offsets optimal, as a dual point needs. Says whether they are."""
        if (ridge := self.ridge) is None:
            return True
        checkpoint()
        Z, ones, (n, p) = self.Z, self._ones, self.X.shape
        E, diagonal = self._errors(Z), np.r_[ones.counts, ones.T.counts] + ridge
        by_row = E.times(np.ones((p, 1)))[:, 0]
        sums = np.r_[by_row, np.bincount(E.columns, E.values, p)]
        scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))

        def curvature(x: Floats) -> Floats:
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
        if alpha and Z.L.size:
            for seen in (rows, columns):
                curvature = ridge * Z.R.T @ Z.R + alpha * seen.sum() * np.eye(len(Z.s))
                slope = alpha * Z.L.sum(axis=0) - ridge * Z.b @ Z.R
                shift = np.linalg.solve(curvature, slope)
                Z = replace(Z, L=Z.L - np.outer(seen, shift), b=Z.b + Z.R @ shift).T
        level = (Z.b.sum() - Z.a.sum()) / (rows.sum() + columns.sum())
        return replace(Z, a=Z.a + level * rows, b=Z.b - level * columns)

    def _sweep(self, alpha: float, overshoot: float) -> None:
        """Any overshoot under 2 lowers the objective, and speeds up the weak directions."""
        checkpoint()
        Z = self.Z
        for X in (self.X, self.X.T):
            new = fit_rows(X, Z, alpha, self.ridge, self._n_steps)
            L, a = Z.L + overshoot * (new.L - Z.L), Z.a + overshoot * (new.a - Z.a)
            Z = replace(Z, L=L, a=a).T
        Z = self._recentred(Z, alpha)
        self.Z = _balanced(Z.L, Z.R, Z.a, Z.b)

    def _probe(self, E: Entries, U: Floats, V: Floats) -> tuple[Floats, Floats, Floats]:
        """About the leading singular triplets of E, outside the spans of U and V.

        A block Krylov space, grown from the last answer.
        """
        p, size = len(V), int(np.clip(V.shape[1] // 2, _LEAST_PROBES, _MOST_PROBES))
        fresh = self.rng.normal(size=(p, size)) * (self.X.T.counts > 0)[:, None]
        fresh /= np.linalg.norm(fresh, axis=0)
        block: Floats = np.hstack([self._probes[:, : size - 1], fresh])[:, :size]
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

    def _shrink_within(
        self, U: Floats, V: Floats, slope: Floats, alpha: float, objective: float
    ) -> None:
        """A proximal gradient step on the core C of Z = U C V', where `slope` is U'E V.

        U and V have Z's singular vectors and then new ones. The step gives and takes
        rank, and turns the weak directions, which the regressions barely move.
        """
        Z, core = self.Z, np.diag(np.pad(self.Z.s, (0, len(slope) - len(self.Z.s))))
        curvatures = np.einsum("ij,ij,ij->j", self._ones.times(V * V), U, U)
        step = 1 / max(np.median(curvatures), 1e-9)
        for _ in range(8):
            P, s, Qt = np.linalg.svd(core + step * slope)
            s = s[s > step * alpha * (1 + 1e-11)] - step * alpha
            left, right = P[:, : len(s)] * np.sqrt(s), Qt[: len(s)].T * np.sqrt(s)
            trial = replace(Z, L=U @ left, s=s, R=V @ right)
            reached = self._objective(trial, self._errors(trial), alpha)
            if reached <= objective * (1 + 1e-13):
                self.Z = trial
                return
            step /= 3

    def _survey(self, alpha: float) -> _Survey:
        Z, E = self.Z, self._errors(self.Z)
        U, V = Z.L / np.sqrt(Z.s), Z.R / np.sqrt(Z.s)
        Q, lengths, P = self._probe(E, U, V)
        n_wanted = int(np.count_nonzero(lengths > alpha))
        n_new = min(n_wanted, self.max_rank - len(Z.s))
        U, V = np.hstack([U, Q[:, :n_new]]), np.hstack([V, P[:, :n_new]])
        image = E.times(V)
        norm = max(whitener(image)[1].max(initial=0), lengths.max(initial=0))
        objective = self._objective(Z, E, alpha)
        full = n_wanted > 0 and n_new == 0
        return _Survey(E, objective, norm, U, V, U.T @ image, n_new, full)

    def solve(
        self, alpha: float, limits: Limits, certify: bool, give_up: bool = False
    ) -> Completion:
        """Take rounds of sweeps and new directions, to the gap that `limits.goal` asks for.

        Unless `certify`, the gap is an estimate, and a settled objective will do as well.
        With `give_up` it stops as soon as the rank is found to need more than its limit.
        """
        with abandoned_at(self._cutoff):
            floor = self._approach(alpha, limits) if certify else 0.0
            return self._solve(alpha, limits, certify, give_up, floor)
        objective = self._objective(self.Z, self._errors(self.Z), alpha)
        # No objective is negative, so this one bounds its own gap.
        goal = self._goal(limits, objective)
        outcome = Outcome(Stop.TIME, self._n_rounds, objective, goal)
        return Completion(self.Z, objective, outcome)

    def _goal(self, limits: Limits, objective: float) -> float:
        return max(limits.goal(self.objective_at_zero, objective), self.negligible)

    def _approach(self, alpha: float, limits: Limits) -> float:
        """Come down to a tiny alpha in stages. Returns a bound below its objective.

        The ratio of the minimum to alpha only rises as alpha falls, so each stage gives a bound.
        """
        size, bound = float(np.sqrt(2 * self.objective_at_zero)), 0.0
        if alpha >= _TINY_ALPHA * size:
            return 0.0
        start, self.Z, stage = self.Z, LowRank.zero(*self.X.shape), _FIRST_STAGE * size
        limits = replace(limits, max_steps=min(limits.max_steps, _STAGE_ROUNDS))
        self._settle_offsets()
        while stage > max(alpha, _RESOLUTION * size) and not limits.deadline.passed:
            fit = self._solve(stage, limits, True, False, bound * stage)
            bound = max(bound, (fit.objective - fit.outcome.error) / stage)
            stage /= _STAGE_RATIO
        self.Z = min(
            self.Z, start, key=lambda Z: self._objective(Z, self._errors(Z), alpha)
        )
        return bound * alpha

    def _solve(
        self, alpha: float, limits: Limits, certify: bool, give_up: bool, floor: float
    ) -> Completion:
        last, self._n_rounds, close, n_sweeps = np.inf, 0, False, _EARLY_SWEEPS
        gap = np.inf
        while True:
            self._n_rounds = n_iter = self._n_rounds + 1
            for _ in range(n_sweeps):
                self._sweep(alpha, min(1 + (n_iter - 1) / 8, _MOST_OVERSHOOT))
            final = n_iter >= limits.max_steps or limits.deadline.passed
            checking = certify and (close or final)
            feasible = not checking or self._settle_offsets()
            Z, seen = self.Z, self._survey(alpha)
            objective = seen.objective
            goal = self._goal(limits, objective if certify else np.inf)
            gain, last = last - objective, objective
            overlap = float(seen.slope.diagonal()[: len(Z.s)] @ Z.s)
            terms = objective, alpha, alpha * Z.s.sum(), overlap
            gap, last_gap = min(_gap(*terms, seen.norm), objective - floor), gap
            capped = seen.full and (give_up or gain <= goal / 10)
            close, growing = gap <= goal or capped, seen.n_new > _GROWING * len(Z.s)
            n_sweeps = _EARLY_SWEEPS if growing else _LATE_SWEEPS
            if gap > _CRAWLING * last_gap and not (growing or seen.full):
                self._n_steps = min(2 * self._n_steps, exact_steps(len(Z.s)))
            if checking and (close or final):
                accuracy = np.clip(goal / (4 * objective + 1e-300), 1e-13, 1e-3)
                norm, vector = _spectral_norm(seen.E, accuracy, self.rng)
                gap = _gap(*terms, norm) if feasible else objective
                gap = max(0.0, min(gap, objective - floor))
                self._probes = np.hstack([vector, self._probes])
                final, close = final or gap <= goal or capped or not feasible, False
            elif not certify:
                final = final or close or (gain <= goal / 10 and not growing)
            note = f"alpha {alpha:.3g}, rank {len(Z.s)}, gap {gap:.2g}"
            limits.progress.advance(1, note)
            if final:
                outcome = limits.outcome(n_iter, gap, goal)
                if capped and outcome.stop in (Stop.ROUNDING, Stop.STEPS):
                    outcome = replace(outcome, stop=Stop.ROOM)
                return Completion(Z, objective, outcome)
            if seen.slope.size:
                self._shrink_within(seen.U, seen.V, seen.slope, alpha, objective)
            del Z, seen  # Or the next round would hold two of each.


def _gap(
    objective: float, alpha: float, penalty: float, overlap: float, norm: float
) -> float:
    """The gap at the best feasible multiple of E. `overlap` is <E, Z>, and `norm` |E|_2."""
    squares = 2 * (objective - penalty)
    if squares <= 0:
        return objective
    c = np.clip(1 + overlap / squares, 0, alpha / norm if norm else np.inf)
    return max(0.0, float(squares * (1 - c) ** 2 / 2 + penalty - c * overlap))
