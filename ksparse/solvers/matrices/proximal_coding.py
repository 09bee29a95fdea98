"""Codes under any penalty: |x - a D|^2 / 2 + ridge |a|^2 / 2 + alpha penalty(a).

Blocks of signals take the steps of `proximal/fista.py` together, so that a step is two matrix
products and one compiled loop of proxes. The loop stands apart because each signal keeps its
own momentum and stops on its own, so that no code depends on its neighbours. A
`ProximalSolver` for the whole block would lose that, and one for each signal takes ten
times as long. The loss is quadratic, so the step is known and never backtracks.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Mask, Matrix
from ..._core.sparse_arrays import csr
from ..._core.threads import checkpoint, map_tasks, slices
from ...penalties import Penalty
from ...penalties.modified import Restricted
from ..proximal.fista import momentum_after
from ..sparse.coding import dense_signals
from ..stopping import Limits

_ENTRIES_A_TASK = 1 << 14  # Of the codes: 128 kB, so a step's arrays stay in the cache.


@dataclass(frozen=True)
class ProximalCoder:
    penalty: Penalty
    alpha: float
    ridge: float
    positive: bool
    limits: Limits  # For each signal. `tol` bounds a step, relative to the first.

    def encode(
        self, X: Matrix, D: Floats, mask: Mask | None, n_threads: int
    ) -> tuple[Matrix, float, int]:
        """CSR codes, the sum of their penalties, and how many ran out of steps."""
        gram = D @ D.T if len(D) < D.shape[1] else D.T @ D
        step = 1 / ((np.linalg.eigvalsh(gram)[-1] + self.ridge) or 1)
        parts = slices(X.shape[0], max(8, _ENTRIES_A_TASK // len(D)))
        results = map_tasks(_encode_part, (self, X, D, mask, step), parts, n_threads)
        codes, costs, n_short = zip(*results, strict=True)
        return sp.vstack(codes, format="csr"), sum(costs), sum(n_short)


def _encode_part(
    job: tuple[ProximalCoder, Matrix, Floats, Mask | None, float], part: slice
) -> tuple[Matrix, float, int]:
    coder, X, D, mask, step = job
    seen = None if mask is None else mask[part]
    X = dense_signals(X[part], seen)
    n, k = len(X), len(D)
    penalty = Restricted(coder.penalty, k, coder.positive)
    codes: Floats = np.zeros((n, k))
    ahead, scaled = codes, step * D
    n_accelerated, done = np.zeros(n), np.zeros(n, bool)
    goal = coder.limits.tol**2 * ((X @ scaled.T) ** 2).sum(axis=1)
    for _ in range(coder.limits.max_steps):
        checkpoint()
        residuals = X - ahead @ D
        U = (residuals if seen is None else seen * residuals) @ scaled.T
        U += ahead * (1 - step * coder.ridge)
        new = codes.copy()
        new[~done] = penalty.prox_rows(U[~done], step * coder.alpha)
        move, change = new - ahead, new - codes
        done |= np.einsum("ij,ij->i", move, move) <= goal
        overshot = np.einsum("ij,ij->i", move, change) < 0
        n_accelerated = np.where(overshot, 0, n_accelerated + 1)
        codes, ahead = new, new + momentum_after(n_accelerated)[:, None] * change
        if done.all():
            break
    cost = sum(map(penalty.value, codes))
    return csr(codes), cost, n - int(done.sum())
