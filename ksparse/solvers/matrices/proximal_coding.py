"""Codes under any penalty: |x - a D|^2 / 2 + ridge |a|^2 / 2 + alpha penalty(a).

Blocks of signals take the steps of `proximal/fista.py` together, so that a step is two matrix
products and one call of the prox. The loop stands apart because each signal keeps its
own momentum and stops on its own, so that no code depends on its neighbours. A
`ProximalSolver` for the whole block would lose that, and one for each signal takes ten
times as long. The loss is quadratic, so the step is known and never backtracks.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Mask, Matrix
from ..._core.threads import checkpoint, map_tasks, slices
from ...penalties import DAG, L0, L2, ElasticNet, Group, Penalty, SparseGroup
from ...penalties.groups import Groups, check_dag, check_groups
from ...penalties.modified import Restricted
from ..proximal.fista import momentum_after
from ..sparse.coding import dense_signals
from ..stopping import Limits

_ENTRIES_A_TASK = 1 << 14  # Of the codes: 128 kB, so a step's arrays stay in the cache.


def _repeated(groups: Groups, n: int) -> Any:
    """The same groups on each of n stretches of features, as `Group` takes them."""
    k, first = groups.n_features, np.arange(n)[:, None]
    if len(groups.members) == k and not groups.overlap and np.diff(groups.starts).all():
        return (groups.owners[np.argsort(groups.members)] + len(groups) * first).ravel()
    lists = np.split(groups.members, groups.starts[1:-1])
    return [members + i * k for i in range(n) for members in lists]


def _side_by_side(penalty: Any, n: int, k: int) -> tuple[Penalty, int]:
    """A penalty that sums this one over several codes laid end to end, and how many."""
    if type(penalty) in (ElasticNet, L0, L2):
        return penalty, n
    if type(penalty) not in (DAG, Group, SparseGroup):
        return penalty, 1
    penalty.prepare((k,))  # So that any error speaks of one code.
    joint = copy(penalty)
    if type(penalty) is DAG:
        owned, tree = check_dag(penalty.edges, penalty.features, k)
        joint.features = _repeated(owned, n)
        joint.edges = np.concatenate([tree.edges + i * len(owned) for i in range(n)])
    else:
        joint.groups = _repeated(check_groups(penalty.groups, k), n)
    if np.ndim(penalty.weights):
        joint.weights = np.tile(penalty.weights, n)
    return joint, n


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
    joint, n_joined = _side_by_side(coder.penalty, n, k)
    penalty = Restricted(joint, n_joined * k, coder.positive)
    codes: Floats = np.zeros((n, k))
    ahead, scaled = codes, step * D
    n_accelerated, done = np.zeros(n), np.zeros(n, bool)
    goal = coder.limits.tol**2 * ((X @ scaled.T) ** 2).sum(axis=1)
    for _ in range(coder.limits.max_steps):
        checkpoint()
        residuals = X - ahead @ D
        U = (residuals if seen is None else seen * residuals) @ scaled.T
        U += ahead * (1 - step * coder.ridge)
        rows = [
            penalty.prox(u, step * coder.alpha) for u in U.reshape(-1, n_joined * k)
        ]
        new = np.concatenate(rows).reshape(n, k)
        new[done] = codes[done]
        move, change = new - ahead, new - codes
        done |= np.einsum("ij,ij->i", move, move) <= goal
        overshot = np.einsum("ij,ij->i", move, change) < 0
        n_accelerated = np.where(overshot, 0, n_accelerated + 1)
        codes, ahead = new, new + momentum_after(n_accelerated)[:, None] * change
        if done.all():
            break
    cost = sum(map(penalty.value, codes.reshape(-1, n_joined * k)))
    return sp.csr_matrix(codes), cost, n - int(done.sum())
