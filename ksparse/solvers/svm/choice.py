"""The choice between SMO and the active set, which takes over when SMO crawls."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import abandoned_at
from ..._core.threads import Team
from ...kernels.gram import Gram
from ..stopping import Limits, Outcome, Stop
from .dual import Dual, DualOptions, DualSolution, certify
from .goal import conclude, useful_gap
from .rounding import Rounding
from .simplesvm import block_capacity, expected_basis, solve_active_set
from .smo import GiveUp, solve_smo

_FULLEST_BLOCK = 0.7
"""The share of its block that the active set's basis may fill. The rest is room for
the violators that each round brings in."""

_CUBE_A_STEP = 3000
"""The active set takes about m steps of m^2 for a basis of m. An SMO step, with its
share of the kernel rows, is counted as this much of that m^3."""

_BLURS_OF_ROOM, _MOST_ROOM = 2, 0.25
"""A margin is widened by so many times a score's error, and at most this share of `tol`.
It widens on both sides, so the violation grows by twice as much."""


def _has_stalled(gram: Gram, options: DualOptions, free: Indices, n_steps: int) -> bool:
    """Whether SMO has now cost about as much as finishing by the active set would."""
    m = expected_basis(gram, free)
    fits = m <= _FULLEST_BLOCK * block_capacity(options)
    return fits and n_steps > m**3 / _CUBE_A_STEP


def stall_test(gram: Gram, options: DualOptions) -> GiveUp | None:
    """What tells SMO to give way, if the options let it."""
    return partial(_has_stalled, gram, options) if options.solver == "auto" else None


def _solve(
    gram: Gram,
    problem: Dual,
    start: Floats,
    options: DualOptions,
    limits: Limits,
    team: Team,
) -> DualSolution:
    if options.solver == "simplesvm":
        return solve_active_set(gram, problem, start, options, limits, team)
    gives_up = stall_test(gram, options)
    first = solve_smo(gram, problem, start, options, limits, team, gives_up)
    if not gives_up or first.outcome.stop is not Stop.ROUNDING:
        return first
    spent = first.outcome.n_steps
    last = solve_active_set(
        gram, problem, first.beta, options, limits.after(spent), team
    )
    outcome = replace(last.outcome, n_steps=spent + last.outcome.n_steps)
    return replace(last, outcome=outcome)


def _widen_margin(
    gram: Gram,
    problem: Dual,
    found: DualSolution,
    options: DualOptions,
    limits: Limits,
    team: Team,
) -> DualSolution:
    """Solve again for a margin that is wider by the scores' rounding error.

    A point that rounding may put inside the margin costs its bound times that error.
    One that is kept outside costs only its coefficient times as much.
    """
    rounding, n_steps = Rounding(gram), found.outcome.n_steps
    blur = (
        rounding.doubt(problem, found.beta)[problem.column]
        + found.certificate.violation
    )
    room = np.minimum(_BLURS_OF_ROOM * blur, _MOST_ROOM * limits.tol)
    outward = np.where(problem.upper > 0, room, -room)
    wider = replace(problem, target=problem.target + outward)
    again = _solve(gram, wider, found.beta, options, limits.after(n_steps), team)
    if again.outcome.stop > Stop.ROUNDING:
        return found
    beta, multipliers = again.beta, again.certificate.multipliers
    f = problem.scores(gram, beta, team)
    proof = certify(problem, beta, f, rounding.doubt(problem, beta), multipliers)
    if proof.gap >= found.certificate.gap or proof.violation > limits.tol:
        return found
    outcome = Outcome(Stop.ROUNDING, n_steps + again.outcome.n_steps)
    better = DualSolution(beta, proof, outcome, again.noise)
    return conclude(problem, better, limits.tol, options)


def solve_dual(
    gram: Gram,
    problem: Dual,
    start: Floats,
    options: DualOptions,
    limits: Limits,
    team: Team,
) -> DualSolution:
    """Maximise the dual from the feasible `start`, by the solver that `options` names."""
    found = _solve(gram, problem, start, options, limits, team)
    proof = found.certificate
    is_final = found.outcome.stop <= Stop.ROUNDING and proof.violation <= limits.tol
    if is_final and proof.gap > useful_gap(proof, options) and not problem.lenient:
        with abandoned_at(limits.deadline.with_grace):
            return _widen_margin(gram, problem, found, options, limits, team)
    return found
