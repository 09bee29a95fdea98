"""Drives block SMO: shrinking, the choice of precision, and the final check."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Array, Floats
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram
from ...kernels.precomputed import stored
from ..stopping import Limits, Outcome, Stop
from .compiled import _smo
from .dual import Dual, DualOptions, DualSolution, certify, uncertified
from .goal import conclude, violation_goal
from .rounding import Rounding

_ONE_BLOCK = 256
"""Points. `_smo.pyx` takes a problem this small whole in every round."""

_SLICE_SECONDS = 0.5
"""Between reports of progress."""

_FIRST_PATIENCE, _PATIENCE_A_POINT = 2000, 20
"""Steps before `gives_up` is first asked. Asking costs a small factorisation, which
a well-conditioned problem, done in a few steps a point, should never pay."""

_SUBSET_GAIN = 0.02
"""The share of the violation at which the frozen variables are looked at again. A
smaller one polishes the wrong set, and a larger one updates their scores more often."""

_PASS_GAIN, _MAX_PASSES = 1e-5, 20
"""A pass aims for this share of the violation, since the noise floor moves with beta.
Four passes span float64's digits, and the others seek a useful gap or repair errors."""

_NEGLIGIBLE = 1e-5
"""The share of the violation's goal below which the scores' drift is only allowed for."""

_COSTLY_NANOSECONDS = 20
"""A dearer kernel entry that is computed in float64 anyway is kept so, if memory allows.
That saves computing it again for the check."""

_SINGLE_POINTS, _SINGLE_TOL, _SINGLE_ERROR = 512, 1e-5, 1e-6
"""float32 needs more points than this to repay its check, and a `tol` of at least ten
times its relative error, which is taken to be eight units in the last place."""

_SINGLE_RANGE = 1e10
"""Entries and coefficients within this factor of 1 have products that float32 holds."""

GiveUp = Callable[[Dual, Floats, int], bool]
"""Asked now and then, with the present variables and the steps so far."""


@dataclass
class _SmoDriver:
    gram: Gram
    memory: Array  # For the row cache, or the whole kernel.
    rounding: Rounding
    options: DualOptions
    limits: Limits
    team: Team
    gives_up: GiveUp | None
    patience: int  # The step at which `gives_up` is next asked.
    gave_up: bool = False
    single: bool = False  # Whether kernel values are float32.
    n_steps: int = 0

    def descend(
        self, problem: Dual, beta: Floats, f: Floats, travel: Floats, tol: float
    ) -> Stop:
        """Bring the violation down to `tol` in place, on nested subsets if that pays."""
        while True:
            arrays = problem, beta, f, self.single, self.memory
            smo = _smo.Smo(self.gram.source, *arrays, self.team, checkpoint)
            try:
                stop = self._run(smo, problem, beta, tol)
            finally:  # The time limit may end it, and what it did still counts.
                self.n_steps += smo.n_steps
            travel += smo.travel
            if stop is not None:
                return stop
            smaller, kept = problem.restricted(smo.active)
            start = beta[smo.active]
            end, kept_scores, kept_travel = start.copy(), f[kept], travel[kept]
            goal = max(tol, _SUBSET_GAIN * smo.violation)
            try:
                stop = self.descend(smaller, end, kept_scores, kept_travel, goal)
            finally:
                beta[smo.active], f[kept], travel[kept] = end, kept_scores, kept_travel
            frozen, change = problem.points[~kept], end - start
            f[~kept] += smaller.scores(
                self.gram, change, self.team, frozen, self.single
            )
            if stop is not Stop.CONVERGED:
                return stop

    def _run(
        self, smo: _smo.Smo, problem: Dual, beta: Floats, tol: float
    ) -> Stop | None:
        """Run `smo`, and say why it stopped. None means that shrinking would pay."""
        limits = self.limits
        while True:  # In slices, to report progress.
            seconds = min(_SLICE_SECONDS, limits.deadline.seconds_left)
            most = min(limits.max_steps, self.patience) - self.n_steps
            shrinks = smo.run(tol, most, seconds, self.options.shrinking)
            n_steps = self.n_steps + smo.n_steps
            limits.progress.advance(
                0, f"{n_steps} steps, violation {smo.violation:.2g}"
            )
            if not smo.stuck and shrinks:
                return None
            if outcome := limits.verdict(n_steps, smo.violation, tol, stuck=smo.stuck):
                return outcome.stop
            if self.gives_up and n_steps >= self.patience:
                self.gave_up = self.gives_up(problem, beta, n_steps)
                if self.gave_up:
                    return Stop.ROUNDING
                self.patience += self.patience // 2

    def repair(
        self, problem: Dual, beta: Floats, f: Floats, drift: Floats, negligible: float
    ) -> None:
        """Recompute in float64 each score whose `drift` could matter, and clear that.

        Those are the support vectors', on which the objective rests, and any that could
        be on the wrong side of the margin. No other enters the certificate.
        """
        coefficients = problem.by_point(beta)
        support = coefficients.nonzero()[0]
        rows, weights = problem.points[support], coefficients[support]
        if 2 * np.count_nonzero(drift[support] > negligible) > len(support):
            f[support] = self.gram.combine_within(rows, weights, self.team)
            drift[support] = 0
        while True:  # The margin moves with the scores.
            matters = coefficients != 0
            near = certify(problem, beta, f).slack < drift[problem.column]
            matters[problem.column[near]] = True
            stale = (matters & (drift > negligible)).nonzero()[0]
            if not stale.size:
                return
            points = problem.points[stale]
            f[stale] = self.gram.combine(rows, weights, points, self.team)
            drift[stale] = 0

    def choose_precision(self, problem: Dual) -> None:
        gram, n = self.gram, len(problem.points)
        largest = float(self.rounding.diagonal.max())
        if float32_suffices(problem, largest, self.limits.tol, self.options.unit):
            costly = gram.cost > _COSTLY_NANOSECONDS and 8 * n * n <= self.memory.nbytes
            only_rounded = costly and gram.rounding(True).max() <= _SINGLE_ERROR * 2**24
            self.single = self.rounding.bounds_float32 and not only_rounded

    def solve(self, problem: Dual, beta: Floats) -> DualSolution:
        tol, rounding = self.limits.tol, self.rounding
        self.choose_precision(problem)
        f = problem.scores(self.gram, beta, self.team, single=self.single)
        travel, drift = problem.by_point(np.abs(beta)), np.zeros(len(f))
        proof, noise = certify(problem, beta, f), rounding.noise(beta)
        goal = tol * self.options.unit
        for _ in range(_MAX_PASSES):
            # Aim a little low, so that float32's error seldom costs another pass.
            aim = 0.95 * goal if self.single else goal
            aim = max(aim, noise, _PASS_GAIN * proof.violation)
            stop = self.descend(problem, beta, f, travel, aim)
            drift += rounding.drift(travel, self.single)
            travel[:], noise = 0, rounding.noise(beta)
            negligible = _NEGLIGIBLE * goal
            abandoned = self.gave_up or stop is Stop.TIME
            if drift.max() > negligible and not abandoned:
                self.repair(problem, beta, f, drift, negligible)
            proof = certify(problem, beta, f, drift + rounding.doubt(beta))
            goal = violation_goal(proof, tol, self.options)
            cut_short = abandoned or stop is Stop.STEPS
            stuck = stop is Stop.ROUNDING and not self.single
            if cut_short or stuck or proof.violation <= max(goal, 4 * noise):
                break
            self.single = False  # So that the repaired scores stay exact.
        found = DualSolution(beta, proof, Outcome(stop, self.n_steps), noise)
        return found if self.gave_up else conclude(problem, found, tol, self.options)


def float32_suffices(
    problem: Dual, largest_entry: float, tol: float, unit: float
) -> bool:
    """Whether rounding is likely to stay well inside `tol * unit`, and size repays it."""
    if len(problem.points) <= _SINGLE_POINTS or tol < _SINGLE_TOL:
        return False
    widths = problem.upper - problem.lower
    with np.errstate(over="ignore"):  # The mean square heeds a few heavy rows.
        width = float(widths @ widths / len(widths)) ** 0.5
    in_range = all(
        1 / _SINGLE_RANGE < x < _SINGLE_RANGE for x in (width, largest_entry)
    )
    return in_range and float32_error(width, largest_entry) < tol * unit


def float32_error(coefficient: float, largest_entry: float) -> float:
    """The likely error of a score in float32, among coefficients of this size."""
    return _SINGLE_ERROR * coefficient * largest_entry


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
    n, beta = len(problem.points), start.copy()
    patience = limits.max_steps
    if gives_up:  # Whatever takes over needs some steps too.
        patience = min(_FIRST_PATIENCE + _PATIENCE_A_POINT * n, patience // 2 + 2)
    driver = None
    with abandoned_at(limits.deadline.with_grace):
        rounding = Rounding(gram, problem)
        if n <= _ONE_BLOCK:  # Every round would compute all of it again.
            memory: Array = gram.block(problem.points, problem.points)
            gram, problem = stored(gram, memory), replace(problem, points=np.arange(n))
        else:
            useful = 8 * (n + 64) * (n + 2 * gram.depth)
            memory = np.empty(64 + min(options.cache_bytes, useful), np.uint8)
        driver = _SmoDriver(
            gram, memory, rounding, options, limits, team, gives_up, patience
        )
        return driver.solve(problem, beta)
    return uncertified(gram, problem, beta, driver.n_steps if driver else 0)
