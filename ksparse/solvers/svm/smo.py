"""Drives block SMO: shrinking, the choice of precision, and the final check."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Mask
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram
from ...kernels.precomputed import stored
from ..stopping import Limits, Outcome, Stop
from .compiled import _smo
from .dual import Certificate, Dual, DualOptions, DualSolution, certify, slope_noise

_SAMPLED_POINTS = 32
_MAX_PASSES = 8
_ONE_BLOCK = 256
_NEGLIGIBLE = 0.01  # Of the tolerance.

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

    def scores(
        self, problem: Dual, beta: Floats, points: Indices, single: bool
    ) -> Floats:
        """K beta at some rows of the Gram matrix."""
        return problem.scores(self.gram, beta, self.team, points, single)

    def descend(self, problem: Dual, beta: Floats, f: Floats, tol: float) -> Stop:
        """Bring the violation down to `tol` in place, on nested subsets if that pays."""
        while True:
            checkpoint()
            smo = _smo.Smo(
                self.gram.source,
                problem,
                beta,
                f,
                self.single,
                self.memory,
                self.team,
                checkpoint,
            )
            stop = self._run(smo, problem, beta, tol)
            self.n_steps += smo.n_steps
            if stop is not None:
                return stop
            smaller, kept = problem.restricted(smo.active)
            start = beta[smo.active]
            end, kept_scores = start.copy(), f[kept]
            # Look at the frozen variables again before polishing the wrong set.
            stop = self.descend(
                smaller, end, kept_scores, max(tol, 0.02 * smo.violation)
            )
            beta[smo.active], f[kept] = end, kept_scores
            f[~kept] += self.scores(
                smaller, end - start, problem.points[~kept], self.single
            )
            if stop is not Stop.CONVERGED:
                return stop

    def _run(
        self, smo: _smo.Smo, problem: Dual, beta: Floats, tol: float
    ) -> Stop | None:
        """Run `smo`, and say why it stopped. None means that shrinking would pay."""
        limits = self.limits
        while True:  # In slices, to report progress.
            seconds = min(0.5, limits.deadline.seconds_left)
            most = min(limits.max_steps, self.patience) - self.n_steps
            state = smo.run(tol, most, seconds, self.shrinking)
            n_steps = self.n_steps + smo.n_steps
            limits.progress.advance(
                0, f"{n_steps} steps, violation {smo.violation:.2g}"
            )
            if state == "overflow":
                raise ValueError("the solver overflowed: scale X and y, or lower C")
            if state == "shrink":
                return None
            stuck = state == "rounding"
            if outcome := limits.verdict(n_steps, smo.violation, tol, stuck=stuck):
                return outcome.stop
            if self.gives_up and n_steps >= self.patience:
                self.gave_up = self.gives_up(problem, beta, n_steps)
                if self.gave_up:
                    return Stop.ROUNDING
                self.patience += self.patience // 2

    def check(
        self, problem: Dual, beta: Floats, f: Floats
    ) -> tuple[Certificate, float]:
        """A certificate that allows for the errors in f, and the largest one seen.

        A sample of scores is recomputed in float64. Unless their errors are far
        inside the tolerance, so is every score that such an error could make a
        violator, which also corrects f for the next pass. So is every support
        vector's, unless allowing for those leaves the objective five digits.
        """
        stale = np.ones(len(f), bool)
        wanted = np.zeros(len(f), bool)
        wanted[:: 1 + len(f) // _SAMPLED_POINTS] = True
        error = doubt = self._refresh(problem, beta, f, wanted, stale)
        proof = certify(problem, beta, f, doubt)
        if error > _NEGLIGIBLE * self.limits.tol:
            band = doubt = 0.0
            while band < 8 * error:
                band = max(self.limits.tol, 16 * error)
                wanted[problem.column[proof.slack <= band]] = True
                error = max(error, self._refresh(problem, beta, f, wanted, stale))
            proof = certify(problem, beta, f)
        allowance = error * float(np.abs(beta) @ stale[problem.column]) / 2
        if allowance <= 8e-6 * abs(proof.dual):
            return replace(
                proof, dual=proof.dual - allowance, gap=proof.gap + 2 * allowance
            ), error
        wanted[problem.column[beta != 0]] = True
        self._refresh(problem, beta, f, wanted, stale)
        return certify(problem, beta, f, doubt), error

    def _refresh(
        self, problem: Dual, beta: Floats, f: Floats, wanted: Mask, stale: Mask
    ) -> float:
        todo = np.flatnonzero(wanted & stale)
        exact = self.scores(problem, beta, problem.points[todo], single=False)
        error = float(np.abs(exact - f[todo]).max(initial=0))
        f[todo], stale[todo] = exact, False
        return error

    def solve(self, problem: Dual, beta: Floats) -> DualSolution:
        tol = self.limits.tol
        diagonal = np.abs(self.gram.diagonal[problem.points])
        self.single = float32_suffices(problem, float(diagonal.max()), tol)
        f = self.scores(problem, beta, problem.points, self.single)
        certificate = certify(problem, beta, f)
        noise = slope_noise(problem, beta, diagonal)
        for _ in range(_MAX_PASSES):
            # Go a few digits at a time, since the noise floor moves with beta. Aim
            # a little low, so that float32's error seldom costs another pass.
            goal = max(
                tol * (0.95 if self.single else 1), noise, 1e-5 * certificate.violation
            )
            stop = self.descend(problem, beta, f, goal)
            noise = slope_noise(problem, beta, diagonal)
            if not self.gave_up and (self.single or noise > 1e-6 * tol):
                certificate, error = self.check(problem, beta, f)
            else:
                certificate, error = certify(problem, beta, f), 0
            cut_short = self.gave_up or stop in (Stop.STEPS, Stop.TIME)
            if cut_short or certificate.violation <= max(tol, 4 * noise):
                break
            if self.single and (error > 10 * tol or stop is Stop.ROUNDING):
                self.single = False
                f = self.scores(problem, beta, problem.points, self.single)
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
        len(problem.points) > 512
        and 1e-10 < largest_entry < 1e10
        and tol >= 1e-5
        and 1e-6 * width * largest_entry < tol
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
    n = len(problem.points)
    if n <= _ONE_BLOCK:  # Every round would compute all of it again.
        memory: Array = gram.block(problem.points, problem.points)
        gram, problem = stored(gram, memory), replace(problem, points=np.arange(n))
    else:
        useful = 8 * (n + 64) * (n + 2 * gram.depth)
        memory = np.empty(64 + min(options.cache_bytes, useful), np.uint8)
    patience = 2000 + 20 * n if gives_up else limits.max_steps
    solver = _SmoDriver(
        gram, memory, options.shrinking, limits, team, gives_up, patience
    )
    return solver.solve(problem, start.copy())
