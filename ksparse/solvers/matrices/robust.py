"""Principal component pursuit: minimise |L|_* + alpha |X - L|_1.

Candes, Li, Ma and Wright (2011), by alternating directions on L + S = X. The multiplier
Y never leaves |Y|_inf <= alpha, so Y / |Y|_2 is a dual point, worth <Y, X> / |Y|_2.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..._core.aliases import Floats
from ..._core.threads import checkpoint
from .factorization import Budget

_PERIOD = 5  # Steps between two gaps, which cost as much as a step.


@dataclass(frozen=True)
class Split:
    scores: Floats  # L is scores @ V.
    s: Floats
    V: Floats
    S: Floats
    objective: float
    gap: float
    goal: float
    n_iter: int


def _singular(M: Floats, level: float) -> tuple[Floats, Floats]:
    """s and V' of a tall M, accurate for the singular values near `level` and above."""
    if level < 1e-5 * np.linalg.norm(M):  # Squaring would lose them.
        return np.linalg.svd(np.linalg.qr(M, "r"))[1:]
    squares, V = np.linalg.eigh(M.T @ M)
    return np.sqrt(squares[::-1].clip(0)), V.T[::-1]


class _Thresholder:
    """The trace norm's prox. While the rank is low, it tracks the leading subspace."""

    def __init__(self, p: int) -> None:
        self.p, self.rank, self.rng = p, 0, np.random.default_rng(0)
        self.basis = np.empty((0, p))

    def __call__(self, M: Floats, level: float) -> tuple[Floats, Floats, Floats]:
        """U s, s and V'."""
        size = self.rank + max(10, self.rank // 4)
        size *= 2 if self.rank == len(self.basis) else 1
        if self.p < 100 or 3 * size > self.p:
            s, V = _singular(M, level)
        else:
            fresh = self.rng.normal(size=(max(0, size - len(self.basis)), self.p))
            Q = np.linalg.qr(M @ np.vstack([self.basis[:size], fresh]).T)[0]
            Q = np.linalg.qr(M.T @ Q)[0]
            s, V = _singular(M @ Q, level)
            V = V @ Q.T
        self.rank = rank = int(np.count_nonzero(s > level))
        self.basis = np.ascontiguousarray(V[: 2 * rank + 10])
        s, V = s[:rank], self.basis[:rank]
        return M @ (V.T * (1 - level / s)), s - level, V


def _spectral_norm(Y: Floats) -> float:
    (square,) = scipy.linalg.eigvalsh(Y.T @ Y, subset_by_index=[Y.shape[1] - 1] * 2)
    return float(np.sqrt(max(0, square)))


def _typical_size(X: Floats) -> float:
    """Of a non-zero entry, whatever the outliers."""
    sizes = np.abs(X[X != 0])
    return float(np.median(sizes)) if len(sizes) else 1.0


def split(X: Floats, alpha: float, budget: Budget) -> Split:
    """For a tall X. The gap is held to `tol` |L|_*, which outliers cannot inflate."""
    level = _typical_size(X) / alpha  # 1 / the augmented Lagrangian's weight.
    rounding, threshold = 1e-13 * alpha * np.abs(X).sum(), _Thresholder(X.shape[1])
    kept = X.clip(-alpha * level, alpha * level)  # level * Y.
    target = 2 * kept  # X - S + level * Y.
    S, n_iter = np.empty_like(X), 0
    while True:
        checkpoint()
        n_iter += 1
        scores, s, V = threshold(target, level)
        L = np.matmul(scores, V, out=target)
        final = n_iter >= budget.max_iter or budget.deadline.passed
        assess = final or n_iter % _PERIOD == 0
        np.subtract(X, L, out=S)
        by_l1 = alpha * float(np.abs(S).sum()) if assess else 0
        S += kept
        L -= kept
        np.clip(S, -alpha * level, alpha * level, out=kept)
        target += kept
        if assess:
            objective, worth = float(s.sum()) + by_l1, float(np.vdot(kept, X))
            goal, image = max(budget.tol * s.sum(), rounding), kept @ threshold.basis.T
            # The norm on the tracked subspace tells when the true one is worth its cost.
            gap = objective - worth / max(level, _spectral_norm(image))
            if gap <= goal or final:
                gap = objective - max(0, worth) / max(level, _spectral_norm(kept))
            budget.progress.advance(_PERIOD, f"rank {len(s)}, gap {gap:.2g}")
            if gap <= goal or final:
                gap = max(0.0, gap)
                return Split(scores, s, V, S - kept, objective, gap, goal, n_iter)
            # Balance the part of the gap that L + S != X causes against the rest.
            primal = by_l1 - (worth - np.vdot(image[:, : len(s)], scores)) / level
            factor = 0.5 if primal > 0.7 * gap else 2.0 if primal < 0.1 * gap else 1.0
            factor **= min(1, 100 / n_iter) ** 2
            level *= factor
            kept *= factor
        target += kept


def project(X: Floats, V: Floats, s: Floats, alpha: float) -> tuple[Floats, int]:
    """For each row the c that minimises sum c^2 / (2 s) + alpha |x - c V|_1, and how
    many did not settle. For a row of the fit, c is that row's scores."""
    codes, rows = np.zeros((len(X), len(s))), np.arange(len(X))
    level = np.array([[_typical_size(x) / alpha / 30] for x in X])
    kept = X.clip(-alpha * level, alpha * level)
    fitted = kept
    for _ in range(10_000 if len(s) else 0):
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
    return codes, len(rows) if len(s) else 0
