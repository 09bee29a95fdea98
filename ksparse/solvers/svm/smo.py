"""Block SMO on one dual. The solve itself is compiled (`smo_driver.pxi`)."""

from collections.abc import Callable

from ..._core.aliases import Floats, Indices
from ..._core.deadline import abandoned_at
from ..._core.progress import Forecast
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram
from ..stopping import Limits, Outcome, Stop
from .compiled import _smo
from .dual import Certificate, Dual, DualOptions, DualSolution, uncertified
from .goal import conclude
from .rounding import Rounding

_ONE_BLOCK = 256
"""Points. `smo_rounds.pxi` keeps the kernel of so few whole, in float64."""

_COSTLY_NANOSECONDS = 20
"""A dearer kernel entry that is computed in float64 anyway is kept so, if memory allows.
That saves computing it again for the check."""

_SINGLE_TOL, _SINGLE_ERROR = 1e-5, 1e-6
"""float32 needs a `tol` of at least ten times its relative error, which is taken to be
eight units in the last place."""

_FIRST_ORDER = 0.01
"""The relative error of an entry up to which products of errors can be ignored."""

_SECONDS_BETWEEN_REPORTS = 0.5

GiveUp = Callable[[Indices, int], bool]
"""Asked now and then, with the free variables' points and the steps so far."""


class SmoSettings:
    """What a `DualSolver` needs for problems on up to `n_points` rows of `gram`.

    `resident` gives the whole kernel, in float32 if its argument is true.
    """

    def __init__(
        self,
        gram: Gram,
        n_points: int,
        options: DualOptions,
        limits: Limits,
        gives_up: GiveUp | None,
        n_threads: int = 1,
        resident: Callable[[bool], Floats] | None = None,
    ) -> None:
        self.source, self.options, self.limits = gram.source, options, limits
        self.gives_up, self.n_threads, self.resident = gives_up, n_threads, resident
        self.rounding, self.single_error = Rounding(gram), _SINGLE_ERROR
        self.cache_bytes, self.may_round, self._forecast = 0, False, Forecast()
        self.report_seconds = _SECONDS_BETWEEN_REPORTS
        if n_points <= _ONE_BLOCK:
            return
        if resident is None:
            useful = 8 * (n_points + 64) * (n_points + 2 * gram.depth)
            self.cache_bytes = min(options.cache_bytes, useful)
        if limits.tol >= _SINGLE_TOL:
            error = self.rounding.single_units.max()
            fits = 8 * n_points**2 <= self.cache_bytes
            is_kept = (
                gram.cost > _COSTLY_NANOSECONDS and fits and error <= _SINGLE_ERROR
            )
            self.may_round = bool(error < _FIRST_ORDER and not is_kept)

    def report(self, n_steps: int, violation: float) -> None:
        seconds = self._forecast.seconds_left(violation, self.limits.tol)
        note = f"{n_steps} steps, violation {violation:.2g}"
        self.limits.progress.advance(0, note, seconds)


def solution_of(
    solver: _smo.DualSolver, proof: tuple[tuple[float, ...], float, float, float]
) -> DualSolution:
    """Of the last solve, before any verdict on it."""
    outcome = Outcome(Stop(solver.ending), solver.n_steps)
    return DualSolution(solver.solution(), Certificate(*proof), outcome, solver.noise)


def solve_smo(
    gram: Gram,
    problem: Dual,
    start: Floats,
    options: DualOptions,
    limits: Limits,
    team: Team,
    gives_up: GiveUp | None = None,
) -> DualSolution:
    """Maximise the dual from the feasible `start`, whose group sums are kept.

    Kernel values are float32 where that is likely to do, and the certificate holds
    either way. If `gives_up` says so, it stops as for rounding.
    """
    n_points = len(problem.points)
    settings = SmoSettings(gram, n_points, options, limits, gives_up, team.size)
    solver = _smo.DualSolver(settings, max(len(start), n_points), checkpoint)
    with abandoned_at(limits.deadline.with_grace):
        found = solution_of(solver, solver.solve(problem, start, 0, True, team))
        if solver.gave_up:
            return found
        return conclude(problem, found, limits.tol, options)
    beta = solver.solution() if solver.n_steps else start.copy()
    return uncertified(gram, problem, beta, solver.n_steps)
