"""Drives block SMO: shrinking, the choice of precision, and the final check."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Array, Floats, Mask
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram
from ...kernels.precomputed import stored
from ..stopping import Limits, Outcome, Stop
from .compiled import _smo
from .dual import Certificate, Dual, DualOptions, DualSolution, certify, uncertified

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

_PASS_GAIN, _MAX_PASSES = 1e-5, 8
"""A pass aims for this share of the violation, since the noise floor moves with beta.
Four passes span float64's digits, and the others repair float32's errors."""

_SAMPLED_POINTS, _UNSAMPLED = 32, 8
"""So many scores are recomputed to find float32's error, and no other score is taken
to be off by more than this multiple of their worst. More of either costs more time."""

_NEGLIGIBLE = 0.01
"""The share of `tol` below which an error in the scores is only allowed for."""

_FIVE_DIGITS = 8e-6
"""The share of the objective that such an allowance may take."""

_SINGLE_POINTS, _SINGLE_TOL, _SINGLE_ERROR = 512, 1e-5, 1e-6
"""float32 needs more points than this to repay its check, and a `tol` of at least ten
times its relative error, which is taken to be eight units in the last place."""

GiveUp = Callable[[Dual, Floats, int], bool]
"""Asked now and then, with the present variables and the steps so far."""


@dataclass
class _SmoDriver:
    gram: Gram
    memory: Array  # For the row cache, or the whole kernel.
    shrinking: bool
    limits: Limits
    team: Team
    gives_up: GiveUp | None
    patience: int  # The step at which `gives_up` is next asked.
    gave_up: bool = False
    single: bool = False  # Whether kernel values are float32.
    n_steps: int = 0

    def descend(self, problem: Dual, beta: Floats, f: Floats, tol: float) -> Stop:
        """Bring the violation down to `tol` in place, on nested subsets if that pays."""
        while True:
            arrays = problem, beta, f, self.single, self.memory
            smo = _smo.Smo(self.gram.source, *arrays, self.team, checkpoint)
            try:
                stop = self._run(smo, problem, beta, tol)
            finally:  # The time limit may end it, and what it did still counts.
                self.n_steps += smo.n_steps
            if stop is not None:
                return stop
            smaller, kept = problem.restricted(smo.active)
            start = beta[smo.active]
            end, kept_scores = start.copy(), f[kept]
            goal = max(tol, _SUBSET_GAIN * smo.violation)
            try:
                stop = self.descend(smaller, end, kept_scores, goal)
            finally:
                beta[smo.active], f[kept] = end, kept_scores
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
            shrinks = smo.run(tol, most, seconds, self.shrinking)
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

    def check(
        self, problem: Dual, beta: Floats, f: Floats, late: bool
    ) -> tuple[Certificate, float]:
        """A certificate that allows for the errors in f, and the largest one seen.

        A sample of scores is recomputed in float64. Unless their errors are far
        inside the tolerance, so is every score that such an error could make a
        violator, which also corrects f for the next pass. So is every support
        vector's, unless allowing for those leaves the objective five digits. A fit
        that is `late` only allows for the errors.
        """
        stale = np.ones(len(f), bool)
        wanted = np.zeros(len(f), bool)
        wanted[:: 1 + len(f) // _SAMPLED_POINTS] = True
        error = self._refresh(problem, beta, f, wanted, stale)
        if late:
            error *= _UNSAMPLED
        doubt = error
        proof = certify(problem, beta, f, doubt)
        if not late and error > _NEGLIGIBLE * self.limits.tol:
            band = doubt = 0.0
            while band < _UNSAMPLED * error:
                band = max(self.limits.tol, 2 * _UNSAMPLED * error)
                wanted[problem.column[proof.slack <= band]] = True
                error = max(error, self._refresh(problem, beta, f, wanted, stale))
            proof = certify(problem, beta, f)
        allowance = error * float(np.abs(beta) @ stale[problem.column]) / 2
        if late or allowance <= _FIVE_DIGITS * abs(proof.dual):
            dual, gap = proof.dual - allowance, proof.gap + 2 * allowance
            return replace(proof, dual=dual, gap=gap), error
        wanted[problem.column[beta != 0]] = True
        self._refresh(problem, beta, f, wanted, stale)
        return certify(problem, beta, f, doubt), error

    def _refresh(
        self, problem: Dual, beta: Floats, f: Floats, wanted: Mask, stale: Mask
    ) -> float:
        todo = np.flatnonzero(wanted & stale)
        exact = problem.scores(self.gram, beta, self.team, problem.points[todo])
        error = float(np.abs(exact - f[todo]).max(initial=0))
        f[todo], stale[todo] = exact, False
        return error

    def solve(self, problem: Dual, beta: Floats) -> DualSolution:
        tol = self.limits.tol
        diagonal = np.abs(self.gram.diagonal[problem.points])
        self.single = float32_suffices(problem, float(diagonal.max()), tol)
        f = problem.scores(self.gram, beta, self.team, single=self.single)
        certificate = certify(problem, beta, f)
        noise = _smo.slope_noise(problem, beta, diagonal)
        for _ in range(_MAX_PASSES):
            # Aim a little low, so that float32's error seldom costs another pass.
            aim = 0.95 * tol if self.single else tol
            goal = max(aim, noise, _PASS_GAIN * certificate.violation)
            stop = self.descend(problem, beta, f, goal)
            noise = _smo.slope_noise(problem, beta, diagonal)
            if not self.gave_up and (self.single or noise > 1e-6 * tol):
                certificate, error = self.check(problem, beta, f, stop is Stop.TIME)
            else:
                certificate, error = certify(problem, beta, f), 0
            cut_short = self.gave_up or stop in (Stop.STEPS, Stop.TIME)
            if cut_short or certificate.violation <= max(tol, 4 * noise):
                break
            if self.single and (error > 10 * tol or stop is Stop.ROUNDING):
                self.single = False
                f = problem.scores(self.gram, beta, self.team, single=self.single)
        if not self.gave_up and max(certificate.violation, noise) <= tol:
            stop = Stop.CONVERGED
        elif stop is Stop.CONVERGED:
            stop = Stop.ROUNDING
        outcome = Outcome(stop, self.n_steps, certificate.violation, tol, "violation")
        return DualSolution(beta, certificate, outcome, noise)


def float32_suffices(problem: Dual, largest_entry: float, tol: float) -> bool:
    """Whether a typical variable's rounding is well inside `tol`, and size repays it."""
    sample = slice(None, None, 1 + len(problem.upper) // 64)
    widths = np.sort(problem.upper[sample] - problem.lower[sample])
    width = float(widths[len(widths) // 2])
    return (
        len(problem.points) > _SINGLE_POINTS
        and 1e-10 < largest_entry < 1e10  # Its square is within float32's range.
        and tol >= _SINGLE_TOL
        and _SINGLE_ERROR * width * largest_entry < tol
    )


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

    Kernel values are float32 where that is safe, and checked in float64. If `gives_up`
    says so, it stops as for rounding, and the certificate is not checked.
    """
    n, beta = len(problem.points), start.copy()
    patience = _FIRST_PATIENCE + _PATIENCE_A_POINT * n if gives_up else limits.max_steps
    driver = None
    with abandoned_at(limits.deadline.with_grace):
        if n <= _ONE_BLOCK:  # Every round would compute all of it again.
            memory: Array = gram.block(problem.points, problem.points)
            gram, problem = stored(gram, memory), replace(problem, points=np.arange(n))
        else:
            useful = 8 * (n + 64) * (n + 2 * gram.depth)
            memory = np.empty(64 + min(options.cache_bytes, useful), np.uint8)
        driver = _SmoDriver(
            gram, memory, options.shrinking, limits, team, gives_up, patience
        )
        return driver.solve(problem, beta)
    return uncertified(gram, problem, beta, driver.n_steps if driver else 0)
