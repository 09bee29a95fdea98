"""The choice between SMO and the active set, which takes over when SMO crawls."""

from dataclasses import replace
from functools import partial

from ..._core.aliases import Floats
from ..._core.progress import Progress
from ..._core.threads import Team
from ...kernels.gram import Gram
from .dual import Dual, DualSolution, Limits
from .simplesvm import block_capacity, expected_basis, solve_active_set
from .smo import solve_smo


def _has_stalled(
    gram: Gram, limits: Limits, problem: Dual, beta: Floats, n_steps: int
) -> bool:
    """Whether SMO has now cost about as much as finishing by the active set would."""
    m = expected_basis(gram, problem, beta)
    return m <= 0.7 * block_capacity(limits) and n_steps > m**3 / 3000


def solve_dual(
    gram: Gram,
    problem: Dual,
    start: Floats,
    limits: Limits,
    team: Team,
    progress: Progress | None = None,
) -> DualSolution:
    """By the solver that `limits` names."""
    if limits.solver == "simplesvm":
        return solve_active_set(gram, problem, start, limits, team, progress)
    gives_up = partial(_has_stalled, gram, limits) if limits.solver == "auto" else None
    first = solve_smo(gram, problem, start, limits, team, progress, gives_up)
    if not gives_up or first.outcome not in ("stalled", "rounding"):
        return first
    rest = replace(limits, max_steps=limits.max_steps - first.n_steps)
    second = solve_active_set(gram, problem, first.beta, rest, team, progress)
    return replace(
        second,
        n_steps=first.n_steps + second.n_steps,
        n_entries=first.n_entries + second.n_entries,
    )
