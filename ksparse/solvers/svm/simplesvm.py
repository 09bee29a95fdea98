"""The exact active-set solver.

A round takes the basis and the worst violators, solves that block exactly from a fresh
factor, and brings all the scores up to date. So rounding errors last for one round.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpstrf

from ..._core.aliases import Floats, Indices, Mask
from ..._core.deadline import abandoned_at
from ..._core.machine import require_memory
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram, refuse_overflow
from ...kernels.precomputed import stored
from ..linalg.selection import highest
from ..stopping import Limits, Stop
from .compiled import _margin
from .dual import EPSILON, Dual, DualOptions, DualSolution, certify, uncertified
from .goal import conclude
from .rounding import Rounding

_ONE_BLOCK = 400
"""Variables. So few are one block, as rounds on parts of them would cost more."""

_SAMPLE = 192
"""Free variables that are factorised to look for a low rank. It finds ranks below 90%
of that, at a cost that grows as its cube."""

_SMALLEST_BLOCK, _LARGEST_BLOCK = 1000, 4000
"""Variables. The first takes 32 MB, which any machine has. The second keeps one call
to LAPACK short enough for Ctrl-C."""

_FEWEST_VIOLATORS = 96
"""Brought in a round, in each direction. Fewer would mean more passes over the kernel,
and more would make every step in the block dearer."""

_NEAR_NOISE, _STALE_ROUNDS = 1e3, 20
"""So many rounds without a gain end the solve, to let degenerate steps pass. Within
this multiple of the rounding error, two do."""


@dataclass(frozen=True)
class Basis:
    """See `margin_basis.pxi`."""

    pivots: list[int]
    others: Indices
    factor: Floats

    @classmethod
    def among(
        cls,
        gram: Gram,
        points: Indices,
        candidates: list[Indices],
        flat: float = 32 * EPSILON,
    ) -> Basis:
        """Each group's first candidate, and as many of the others as are independent."""
        others = np.concatenate([group[1:] for group in candidates])
        pivots = [int(group[0]) for group in candidates]
        if not others.size:
            return cls(pivots, others, np.empty((0, 0)))
        m, chosen = len(others), points[np.concatenate([others, pivots])]
        own = m + np.repeat(range(len(pivots)), [len(g) - 1 for g in candidates])
        K = gram.block(chosen, chosen)
        sizes = np.abs(K.diagonal())
        scales = np.sqrt(sizes[:m] + sizes[own] + 1e-300)
        K[:m] -= K[own]
        H = K[:m, :m] - K[:m].take(own, axis=1)
        H /= scales
        H /= scales[:, None]
        U, order, rank, _ = dpstrf(H.T, flat, overwrite_a=True)
        order = order[: rank if U[0, 0] > flat**0.5 else 0] - 1
        factor = U.T[: len(order), : len(order)] * scales[order, None]
        return cls(pivots, others[order], np.ascontiguousarray(factor))


def basis_candidates(problem: Dual, beta: Floats, slope: Floats) -> list[Indices]:
    """By group: the free variables, roomiest first; or else one whose slope will do."""
    room, candidates = np.minimum(problem.upper - beta, beta - problem.lower), []
    for group in problem.groups:
        n_free = np.count_nonzero(room[group] > 0)
        rises, falls = (beta < problem.upper)[group], (beta > problem.lower)[group]
        if n_free:
            chosen = np.argsort(-room[group], kind="stable")[:n_free]
        elif rises.any():
            chosen = np.where(rises, slope[group], -np.inf).argmax(0, keepdims=True)
        else:
            chosen = np.where(falls, slope[group], np.inf).argmin(0, keepdims=True)
        candidates.append(group.start + chosen)
    return candidates


def expected_basis(gram: Gram, free: Indices) -> int:
    """The number of free variables, whose points these are; or the kernel's rank, if a
    sample shows that it is lower."""
    if len(free) <= _SAMPLE:
        return len(free)
    sample = np.linspace(0, len(free) - 1, _SAMPLE).astype(np.intp)
    rank = len(Basis.among(gram, free, [sample]).others)
    return rank if rank < 0.9 * _SAMPLE else len(free)


def block_capacity(options: DualOptions) -> int:
    """The most variables in a block, of which four copies are alive at the worst."""
    affordable = int((options.cache_bytes / 32) ** 0.5)
    return min(_LARGEST_BLOCK, max(_SMALLEST_BLOCK, affordable))


def _working_set(
    problem: Dual, beta: Floats, slope: Floats, carried: Indices, capacity: int
) -> Mask:
    chosen = np.full(len(beta), len(beta) <= _ONE_BLOCK)
    if len(carried) > (room := capacity * 3 // 4):  # Those furthest from level.
        distances = np.abs(slope[carried] - np.median(slope[carried]))
        carried = carried[highest(distances, room)]
    chosen[carried] = True
    wanted = max(_FEWEST_VIOLATORS, len(carried) // 4)
    share = min(wanted, capacity // 8) // len(problem.groups)
    up = np.where(beta < problem.upper, slope, -np.inf)
    down = np.where(beta > problem.lower, -slope, -np.inf)
    up[carried] = down[carried] = -np.inf
    for group in problem.groups:
        chosen[group.start] = True  # No group may be empty.
        for slopes in (up, down):
            chosen[group.start + highest(slopes[group], share)] = True
    return chosen


def solve_active_set(
    gram: Gram,
    problem: Dual,
    start: Floats,
    options: DualOptions,
    limits: Limits,
    team: Team,
) -> DualSolution:
    """As `solve_smo`, but to rounding error. `limits.tol` only decides the outcome."""
    beta, n_steps, tol = start.copy(), 0, limits.tol
    n_stale, best_dual, best_violation = 0, -np.inf, np.inf

    def scores(coefficients: Floats) -> Floats:
        return refuse_overflow(problem.scores(gram, coefficients, team))

    with abandoned_at(limits.deadline.with_grace):
        rounding = Rounding(gram)
        f, carried = scores(beta), np.flatnonzero(problem.interior(beta))
        travel = np.zeros(len(f))  # Since the scores were fresh.
        if expected_basis(gram, problem.points[problem.column[carried]]) < len(carried):
            carried = carried[:0]
        while True:
            proof = certify(problem, beta, f)
            violation, noise = proof.violation, rounding.noise(problem, beta)
            gained = proof.dual - best_dual > noise * float(np.abs(beta).sum())
            n_stale = 0 if gained or violation < best_violation / 2 else n_stale + 1
            best_dual = max(best_dual, proof.dual)
            best_violation = min(best_violation, violation)
            patience = 1 if violation < _NEAR_NOISE * noise else _STALE_ROUNDS
            stuck = violation <= 16 * noise or n_stale > patience
            if ended := limits.verdict(
                n_steps, violation, tol, "violation", reached=False, stuck=stuck
            ):
                if travel.any() and ended.stop is not Stop.TIME:
                    f, travel[:] = scores(beta), 0
                    continue
                doubt = rounding.doubt(problem, beta, travel)
                found = DualSolution(
                    beta, certify(problem, beta, f, doubt), ended, noise
                )
                return conclude(problem, found, tol, options)
            slope = problem.target - f[problem.column]
            chosen = _working_set(
                problem, beta, slope, carried, block_capacity(options)
            )
            block, rest = problem.restricted(chosen)[0], limits.after(n_steps)
            end, members, taken = _solve_block(
                gram, block, beta[chosen], slope[chosen], 4 * noise, rest
            )
            change, n_steps = np.zeros(len(beta)), n_steps + taken
            change[chosen], beta[chosen] = end - beta[chosen], end
            f, travel = f + scores(change), travel + problem.by_point(np.abs(change))
            members = np.flatnonzero(chosen)[members]
            carried = np.union1d(carried[~chosen[carried]], members)
            note = f"{len(carried)} on the margin, violation {violation:.2g}"
            limits.progress.advance(0, note)
    return uncertified(gram, problem, beta, n_steps)


def _solve_block(
    gram: Gram, block: Dual, beta: Floats, slope: Floats, tol: float, limits: Limits
) -> tuple[Floats, Indices, int]:
    """The block's solution, its basis, and the steps taken."""
    n = len(block.points)
    require_memory(32 * len(beta) ** 2, "the active set", "lower cache_size")
    K = gram.block(block.points, block.points)
    local = stored(gram, K)
    block = replace(block, points=np.arange(n))
    basis = Basis.among(local, block.column, basis_candidates(block, beta, slope))
    diagonal = np.abs(local.diagonal[block.column])
    solver = _margin.MarginDescent(
        local.source, diagonal, block, beta, slope, basis, checkpoint
    )
    most = min(limits.max_steps, 10 * len(beta))  # Then it is time for a fresh factor.
    if not solver.run(tol, most, limits.deadline.seconds_left):
        raise ValueError(
            "no hard margin separates the classes, or no tube holds y: use a finite C"
        )
    return beta, solver.members, solver.n_steps
