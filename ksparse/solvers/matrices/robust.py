"""Principal component pursuit: minimise |L|_* + alpha |X - L|_1.

Candes, Li, Ma and Wright (2011), by alternating directions on L + S = X. The multiplier
Y never leaves |Y|_inf <= alpha, so Y / |Y|_2 is a dual point, worth <Y, X> / |Y|_2.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from ..._core.aliases import Floats
from ..._core.deadline import Deadline
from ..._core.threads import Team, checkpoint
from ...penalties.decomposition import pieces, product, right_singular
from ..linalg.eigen import dense_eigenpairs
from ..stopping import Limits, Outcome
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


def split(X: Floats, alpha: float, limits: Limits) -> Split:
    """Split a tall X, to a gap of `tol` |L|_*, which outliers cannot inflate."""
    level = _typical_size(X) / alpha  # 1 / the augmented Lagrangian's weight.
    rounding, threshold = 1e-13 * alpha * np.abs(X).sum(), _Thresholder(X.shape[1])
    kept = X.clip(-alpha * level, alpha * level)  # level * Y.
    target = 2 * kept  # X - S + level * Y.
    S, n_iter, left = np.empty_like(X), 0, limits.deadline.seconds_left
    while True:
        n_iter += 1
        scores, s, V = threshold(target, level)
        L = product(scores, V, out=target)
        before, left = left, limits.deadline.seconds_left
        if left < _STEPS_IN_HAND * (before - left):
            limits = replace(limits, deadline=Deadline(0))
        final = n_iter >= limits.max_steps or limits.deadline.passed
        assess = final or n_iter % _PERIOD == 0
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
            if not final:
                gap = objective - worth / max(level, _spectral_norm(image))
            if final or gap <= goal:
                gap = objective - max(0, worth) / max(level, _spectral_norm(kept))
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
