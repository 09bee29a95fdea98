"""The choice between SMO and the active set, which takes over when SMO crawls."""

from dataclasses import replace
from functools import partial

from ..._core.aliases import Floats
from ..._core.threads import Team
from ...kernels.gram import Gram
from ..stopping import Limits, Stop
from .dual import Dual, DualOptions, DualSolution
from .simplesvm import block_capacity, expected_basis, solve_active_set
from .smo import solve_smo

_FULLEST_BLOCK = 0.7
"""The share of its block that the active set's basis may fill. The rest is room for
the violators that each round brings in."""

_CUBE_A_STEP = 3000
"""The active set takes about m steps of m^2 for a basis of m. An SMO step, with its
share of the kernel rows, is counted as this much of that m^3."""


def _has_stalled(
    gram: Gram, options: DualOptions, problem: Dual, beta: Floats, n_steps: int
) -> bool:
    """Whether SMO has now cost about as much as finishing by the active set would."""
    m = expected_basis(gram, problem, beta)
    fits = m <= _FULLEST_BLOCK * block_capacity(options)
    return fits and n_steps > m**3 / _CUBE_A_STEP


def solve_dual(
    gram: Gram,
    problem: Dual,
    start: Floats,
    options: DualOptions,
    limits: Limits,
    team: Team,
) -> DualSolution:
    """Maximise the dual from the feasible `start`, by the solver that `options` names."""
    if options.solver == "simplesvm":
        return solve_active_set(gram, problem, start, options, limits, team)
    gives_up = (
        partial(_has_stalled, gram, options) if options.solver == "auto" else None
    )
    first = solve_smo(gram, problem, start, options, limits, team, gives_up)
    if not gives_up or first.outcome.stop is not Stop.ROUNDING:
        return first
    spent = first.outcome.n_steps
    last = solve_active_set(
        gram, problem, first.beta, options, limits.after(spent), team
    )
    outcome = replace(last.outcome, n_steps=spent + last.outcome.n_steps)
    return replace(last, outcome=outcome)
