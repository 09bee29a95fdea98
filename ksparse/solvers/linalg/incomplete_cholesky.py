"""A pivoted Cholesky factor K ~ G G' of rank m, in O(m^2 n) time and O(m n) memory.

A round reads the kernel among some candidates, takes as pivots those that the
one-at-a-time rule would have taken, and adds their columns with one matrix product.
The rule is the largest residual (Fine and Scheinberg, 2001), or a draw in proportion
to the residuals, by rejection (Epperly, Tropp and Webber, 2024).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from ..._core.aliases import Floats, Indices
from ..._core.deadline import Deadline, abandoned_at
from ..._core.machine import available_memory, require_memory
from ..._core.threads import Team, checkpoint, slices
from ...kernels.gram import Gram, refuse_overflow
from ..stopping import Limits, Outcome, Stop
from .compiled import _dense

_ROUNDING = 1e-13  # Of a residual, relative to k(x, x).
_MOST_CANDIDATES = 192
"""Rows a round. More make the round's matrix product faster, and their block dearer."""

_COLUMNS_A_TASK = 1024  # Few enough that a round's new rows stay in the cache.
_SMALL_FACTOR = 1 << 22  # Entries. For 32 MB it does not pay to ask what is free.


@dataclass(frozen=True)
class KernelFactor:
    G: Floats  # In Fortran order.
    pivots: Indices
    L: Floats  # G[pivots], which is lower triangular.
    error: float  # The weighted trace of K - G G'.
    outcome: Outcome

    def coefficients(self, W: Floats) -> Floats:
        """A such that K[:, pivots] A = G W."""
        return solve_triangular(self.L.T, W, check_finite=False)


def _capacity(n: int, rank: int, tol: float) -> int:
    """The columns to reserve. Those that are never written cost nothing."""
    if tol and n * rank > _SMALL_FACTOR:  # The rank that `tol` needs is not known.
        return min(rank, 1 + available_memory() // (24 * n))
    require_memory(
        8 * rank * (n + rank),
        f"a factor of rank {rank} for {n} samples",
        "set rank= to a few hundred" if rank == n else "lower rank=",
    )
    return rank


def _candidates(
    residual: Floats, weights: Floats, count: int, rng: np.random.Generator | None
) -> tuple[Indices, Floats]:
    """Possible pivots, and the residual that each must still exceed in its turn."""
    if rng is None:
        order = np.argsort(-residual, kind="stable")
        outside = residual[order[count]] if count < len(order) else 0.0
        return order[:count], np.full(len(order[:count]), outside * (1 - 1e-9))
    totals = np.cumsum(weights * residual)
    drawn = np.searchsorted(totals, (1 - rng.random(count)) * totals[-1])
    return drawn, rng.random(count) * residual[drawn]


def incomplete_cholesky(
    gram: Gram,
    weights: Floats,
    rank: int | None,
    rng: np.random.Generator | None,
    team: Team,
    limits: Limits,
) -> KernelFactor:
    """Stop at `rank`, or when the error is `limits.tol` times the trace.

    Without `rng` the pivots are greedy. The first round is made however late it is.
    """
    n, diagonal, tol = len(weights), gram.diagonal, limits.tol
    rank = min(rank or n, int(np.count_nonzero(weights)))
    capacity = _capacity(n, rank, tol)
    F, pivots, m = np.empty((capacity, n)), np.empty(capacity, np.intp), 0
    residual, spent = diagonal.copy(), diagonal <= 0
    error = float(refuse_overflow(weights @ np.abs(residual)))
    goal, noise = tol * error, _ROUNDING
    stop, deadline = Stop.CONVERGED, Deadline()

    def extend(new: Indices, L: Floats, part: slice) -> Floats:
        arrays = gram.source, new, L, F, residual, weights
        return _dense.extend_factor(*arrays, part.start, part.stop, checkpoint)

    while m < rank and error > goal:
        spent |= residual <= noise * diagonal
        live = np.where(spent, 0, residual)
        if not weights @ live > 0:
            break
        if deadline.passed:
            stop = Stop.TIME
            break
        if m == capacity:
            raise MemoryError(
                f"tol={tol:g} needs a factor of over {8e-9 * m * n:.3g} GB, beyond rank "
                f"{m}: raise tol, or set rank="
            )
        # Few enough that their block costs less than the pivots' own rows.
        count = min(_MOST_CANDIDATES, 8 + n // 4, 8 + 2 * (rank - m), 16 + 2 * m)
        drawn, bars = _candidates(live, weights, count, rng)
        known, S, gains = F[:m, drawn].T, None, None
        with abandoned_at(deadline):
            S = gram.block(drawn, drawn) - known @ known.T
        if S is None:
            continue
        bars = np.maximum(bars, noise * diagonal[drawn])
        taken, corner = _dense.choose_pivots(S, bars, capacity - m, rng is None)
        spent[drawn[S.diagonal() <= noise * diagonal[drawn]]] = True
        if not len(taken):  # Rounding has told the two copies of a residual apart.
            residual[drawn] = S.diagonal()
            continue
        new, L = drawn[taken], np.ascontiguousarray(np.hstack([known[taken], corner]))
        with abandoned_at(deadline):
            parts = team.map(partial(extend, new, L), slices(n, _COLUMNS_A_TASK))
            gains = np.sum(parts, axis=0)
        if gains is None:
            continue
        # What would be left after each new column: keep only as many as `tol` needs.
        errors = weights @ np.abs(residual) + np.cumsum(np.r_[0, gains[:0:-1]])[::-1]
        n_kept = min(
            len(new), 1 + int(np.count_nonzero(refuse_overflow(errors) > goal))
        )
        pivots[m : m + n_kept], spent[new] = new[:n_kept], True
        m, error, deadline = m + n_kept, float(errors[n_kept - 1]), limits.deadline
        # A negative residual shows how much noise the kernel's values carry.
        ratios = np.divide(residual, diagonal, out=np.zeros(n), where=diagonal > 0)
        noise = max(noise, -ratios.min())
        limits.progress.advance(0, f"rank {m}, error {error:.2g}")
    outcome = Outcome(stop, m)
    if m == 0:  # The kernel is zero.
        pivot = np.array([weights.argmax()])
        return KernelFactor(np.zeros((n, 1)), pivot, np.eye(1), error, outcome)
    F.resize((m, n), refcheck=False)
    L = F.T[pivots[:m]]
    L *= np.tri(m, dtype=bool)
    return KernelFactor(F.T, pivots[:m].copy(), L, error, outcome)


def plain_factor(gram: Gram, rank: int, tol: float) -> KernelFactor:
    """For a caller that is itself a task: no weights, one thread, and a fixed seed."""
    weights, rng = np.ones(gram.shape[0]), np.random.default_rng(0)
    return incomplete_cholesky(gram, weights, rank, rng, Team(1), Limits(tol))
