"""Principal component pursuit: minimise |L|_* + alpha |X - L|_1.

Candes, Li, Ma and Wright (2011), by alternating directions on L + S = X. The multiplier
Y never leaves |Y|_inf <= alpha, so Y / |Y|_2 is a dual point, worth <Y, X> / |Y|_2.
If that crawls, as on columns of unequal scale, `robust_interior.py` takes over.
"""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import scipy.linalg

from ..._core.aliases import Floats, Indices
from ..._core.deadline import Deadline, abandoned_at
from ..._core.threads import Team, checkpoint
from ...penalties.decomposition import pieces, product, right_singular
from ..linalg.eigen import dense_eigenpairs
from ..stopping import Limits, Outcome
from .robust_interior import interior_cost, interior_points
from .table import DIRECT_SIDE, gram, gram_eigenpairs

_PERIOD = 5  # Steps between two gaps, which cost as much as a step.
# A share of |M|. Squaring leaves singular values this small with six of sixteen digits.
_LEAST_TO_SQUARE = 1e-5
# A subspace is tracked in a table of at least this many columns, if it spans at most one
# in that many. Otherwise its products and QRs cost about as much as a decomposition.
_LEAST_TO_TRACK, _COLUMNS_A_TRACKED = 100, 3
# The level moves unless L + S != X causes between these shares of the gap. After that
# many steps its moves fade, since the method is only sure to converge at a fixed level.
_LEAST_PRIMAL, _MOST_PRIMAL, _FREE_STEPS = 0.1, 0.7, 100
_SPARE_VECTORS = 10  # Tracked beyond the rank, at least, so that the rank can grow.
# A step starts only with time for this many like the last. While the rank grows, it can
# take that much longer, and its gap is still to come.
_STEPS_IN_HAND = 3
# What a step spends in Python, and on each entry beside its products, in multiplications.
_STEP_OVERHEAD, _ENTRY_OVERHEAD = 1e6, 150
# The interior point method starts no sooner than this step, and leaves room for that many.
_LEAST_BEFORE_INTERIOR, _INTERIOR_STEPS = 200, 100
_GROSS = 1e3  # Typical sizes. Above it, an entry would magnify any shrinking of Y.
# For one row. It only keeps `project` from running for ever.
_PROJECTION_STEPS = 10_000


@dataclass(frozen=True)
class Split:
    scores: Floats  # L is scores @ V.
    s: Floats
    V: Floats
    S: Floats
    objective: float
    outcome: Outcome


def _singular(M: Floats, level: float) -> tuple[Floats, Floats]:
    """Find s and V' of a tall M, accurately for singular values from `level` up."""
    if level < _LEAST_TO_SQUARE * np.linalg.norm(M):
        return right_singular(M)
    squares, V = gram_eigenpairs(M)
    return np.sqrt(squares[::-1].clip(0)), V.T[::-1]


def _orthonormal(A: Floats) -> Floats:
    """The Q of a QR factorisation. A long A is factored in blocks, and then their Rs."""
    width = A.shape[1]
    parts = list(pieces(len(A), 4 * width**2))
    if len(parts) == 1 or parts[0].stop < 2 * width:
        return np.linalg.qr(A)[0]
    Qs, Rs = zip(*(np.linalg.qr(A[rows]) for rows in parts), strict=True)
    turns = np.split(_orthonormal(np.vstack(Rs)), width * np.arange(1, len(parts)))
    return np.vstack([product(Q, turn) for Q, turn in zip(Qs, turns, strict=True)])


class _Thresholder:
    """The trace norm's prox. While the rank is low, it tracks the leading subspace."""

    def __init__(self, p: int) -> None:
        self.p, self.rank, self.rng = p, 0, np.random.default_rng(0)
        self.basis = np.empty((0, p))

    def __call__(self, M: Floats, level: float) -> tuple[Floats, Floats, Floats]:
        """Return U diag(s), s and V' of M with its singular values lowered by `level`."""
        size = self.rank + max(_SPARE_VECTORS, self.rank // 4)
        if self.rank == len(self.basis):  # The rank may have been cut off.
            size *= 2
        if self.p < _LEAST_TO_TRACK or _COLUMNS_A_TRACKED * size > self.p:
            s, V = _singular(M, level)
        else:
            fresh = self.rng.normal(size=(max(0, size - len(self.basis)), self.p))
            Q = _orthonormal(product(M, np.vstack([self.basis[:size], fresh]).T))
            Q = _orthonormal(product(M.T, Q))
            s, V = _singular(product(M, Q), level)
            V = V @ Q.T
        self.rank = rank = int(np.count_nonzero(s > level))
        self.basis = np.ascontiguousarray(V[: 2 * rank + _SPARE_VECTORS])
        s, V = s[:rank], self.basis[:rank]
        return product(M, V.T * (1 - level / s)), s - level, V


def _spectral_norm(Y: Floats) -> float:
    if (
        p := Y.shape[1]
    ) <= 2 * DIRECT_SIDE:  # One value is much quicker than all vectors.
        (square,) = scipy.linalg.eigvalsh(gram(Y), subset_by_index=[p - 1] * 2)
    else:
        (square,) = dense_eigenpairs(gram(Y), 1, Team(1))[0]
    return float(np.sqrt(max(0, square)))


def _typical_size(X: Floats) -> float:
    """The median size of a non-zero entry, which outliers do not move."""
    sizes = np.abs(X[X != 0])
    return float(np.median(sizes)) if len(sizes) else 1.0


def _lower_bound(worth: float, norm: float, x: Floats, y: Floats) -> float:
    """What is left of a worth <Y, X> once the spectral `norm` of Y is brought down to 1.

    Y is shrunk either as a whole, or with the entries y spared. They meet x in X.
    """
    bound = worth / max(1, norm)
    if norm > 1 > (size := np.linalg.norm(y)):
        bound = max(bound, worth - (norm - 1) / (norm - size) * (worth - y @ x))
    return max(0.0, float(bound))


def _handover_step(X: Floats, max_steps: int) -> float:
    """The step by which alternating directions have cost as much as interior points would.

    It is earlier if `max_steps` would end the fit before that.
    """
    n, p = X.shape
    even = interior_cost(n, p) / (_STEP_OVERHEAD + n * p * (_ENTRY_OVERHEAD + 2 * p))
    latest = max_steps - _INTERIOR_STEPS
    if even == np.inf or latest < _LEAST_BEFORE_INTERIOR:
        return np.inf
    return int(np.clip(even, _LEAST_BEFORE_INTERIOR, latest))


@dataclass(frozen=True)
class _Restart:
    L: Floats
    Y: Floats
    bound: float  # On the optimum, from below.
    gap: float
    goal: float


def _by_interior_points(
    X: Floats, alpha: float, rounding: float, gross: Indices, limits: Limits
) -> tuple[_Restart | None, int]:
    """Go well within the goal. Returns the best point, and the number of steps."""
    best, n_steps = None, 0
    with abandoned_at(limits.deadline):
        for L, Y in islice(interior_points(X, alpha), _INTERIOR_STEPS - 1):
            n_steps += 1
            norm = float(right_singular(L)[0].sum())
            spared = X.take(gross), Y.take(gross)
            bound = _lower_bound(float(np.vdot(X, Y)), _spectral_norm(Y), *spared)
            gap = norm + alpha * float(np.abs(X - L).sum()) - bound
            limits.progress.advance(1, f"gap {gap:.2g}")
            if best is None or gap < best.gap:
                best = _Restart(L, Y, bound, gap, max(limits.tol * norm, rounding))
            if best.gap <= best.goal / 10:
                break
    return best, n_steps


def split(X: Floats, alpha: float, limits: Limits) -> Split:
    """Split a tall X, to a gap of `tol` |L|_*, which outliers cannot inflate."""
    level = _typical_size(X) / alpha  # 1 / the augmented Lagrangian's weight.
    gross = np.flatnonzero(np.abs(X) > _GROSS * alpha * level)
    handover = _handover_step(X, limits.max_steps)
    floor, gap, goal = 0.0, np.inf, 0.0  # The optimum is known to be above the floor.
    rounding, threshold = 1e-13 * alpha * np.abs(X).sum(), _Thresholder(X.shape[1])
    kept = X.clip(-alpha * level, alpha * level)  # level * Y.
    target = 2 * kept  # X - S + level * Y.
    S, n_iter, left = np.empty_like(X), 0, limits.deadline.seconds_left
    while True:
        restart = None
        if n_iter == handover:
            restart, n_steps = _by_interior_points(X, alpha, rounding, gross, limits)
            n_iter, left = n_iter + n_steps, limits.deadline.seconds_left
            if restart and restart.gap * goal < gap * restart.goal:
                # A step at so low a level hardly moves L, and makes the zeros exact.
                level, floor = max(restart.goal, restart.gap), restart.bound
                kept = level * restart.Y
                target = restart.L + kept
        n_iter += 1
        scores, s, V = threshold(target, level)
        L = product(scores, V, out=target)
        before, left = left, limits.deadline.seconds_left
        if left < _STEPS_IN_HAND * (before - left):
            limits = replace(limits, deadline=Deadline(0))
        final = n_iter >= limits.max_steps or limits.deadline.passed
        assess = final or restart is not None or n_iter % _PERIOD == 0
        np.subtract(X, L, out=S)
        by_l1 = alpha * float(np.abs(S).sum()) if assess else 0
        S += kept
        L -= kept
        np.clip(S, -alpha * level, alpha * level, out=kept)
        target += kept
        if assess:
            objective, worth = float(s.sum()) + by_l1, float(np.vdot(kept, X))
            goal = max(limits.tol * s.sum(), rounding)
            image = product(kept, threshold.basis.T)
            # The norm on the tracked subspace tells when the true one is worth its cost.
            for seen in [kept] if final else [image, kept]:
                spared = X.take(gross), kept.take(gross) / level
                bound = _lower_bound(
                    worth / level, _spectral_norm(seen) / level, *spared
                )
                if (gap := objective - max(floor, bound)) > goal:
                    break
            limits.progress.advance(_PERIOD, f"rank {len(s)}, gap {gap:.2g}")
            if gap <= goal or final:
                outcome = limits.outcome(n_iter, max(0.0, gap), goal)
                return Split(scores, s, V, S - kept, objective, outcome)
            # Balance the part of the gap that L + S != X causes against the rest.
            primal = by_l1 - (worth - np.vdot(image[:, : len(s)], scores)) / level
            if not _LEAST_PRIMAL * gap <= primal <= _MOST_PRIMAL * gap:
                factor = 0.5 if primal > _MOST_PRIMAL * gap else 2.0
                factor **= min(1, _FREE_STEPS / n_iter) ** 2
                level *= factor
                kept *= factor
        target += kept


def project(X: Floats, V: Floats, s: Floats, alpha: float) -> tuple[Floats, int]:
    """For each row the c that minimises sum c^2 / (2 s) + alpha |x - c V|_1, and how
    many did not settle. For a row of the fit, c is that row's scores."""
    codes, rows = np.zeros((len(X), len(s))), np.arange(len(X))
    if not len(s):
        return codes, 0
    level = np.array([[_typical_size(x) / alpha / 30] for x in X])
    kept = X.clip(-alpha * level, alpha * level)
    fitted = kept
    for _ in range(_PROJECTION_STEPS):
        checkpoint()
        codes[rows] = c = (fitted + kept) @ V.T * (s / (s + level))
        L = c @ V
        new = (X - L + kept).clip(-alpha * level, alpha * level)
        moved = L + new - kept
        change = np.linalg.norm(new - kept, axis=1)
        change += np.linalg.norm(moved - fitted, axis=1)
        going = change > 1e-5 * np.linalg.norm(moved + new, axis=1)
        X, kept, fitted, level, rows = (a[going] for a in (X, new, moved, level, rows))
        if not len(rows):
            break
    return codes, len(rows)
