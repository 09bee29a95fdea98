"""Drives block SMO: shrinking, the choice of precision, and the final check."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Mask
from ..._core.progress import Progress
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram
from ...kernels.precomputed import stored
from .compiled import _smo
from .dual import Certificate, Dual, DualSolution, Limits, certify, slope_noise

_SAMPLED_POINTS = 32
_MAX_PASSES = 8
_ONE_BLOCK = 256
_NEGLIGIBLE = 0.01  # Of the tolerance.

GiveUp = Callable[[Dual, Floats, int], bool]
"""Asked now and then, with the present variables and the steps so far."""


class _SmoDriver:
    def __init__(
        self,
        gram: Gram,
        limits: Limits,
        team: Team,
        progress: Progress | None,
        gives_up: GiveUp | None,
        memory: Array,
    ) -> None:
        self.gram, self.limits, self.team, self.progress = gram, limits, team, progress
        self.gives_up, self.patience = gives_up, limits.max_steps
        self.single = False
        self.n_steps, self.n_entries = 0, 0.0
        self.memory = memory

    def scores(
        self, problem: Dual, beta: Floats, points: Indices, single: bool
    ) -> Floats:
        """K beta at some rows of the Gram matrix."""
        self.n_entries += np.count_nonzero(beta) * len(points)
        return problem.scores(self.gram, beta, self.team, points, single)

    def descend(self, problem: Dual, beta: Floats, f: Floats, tol: float) -> str:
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
            outcome = self._run(smo, tol)
            while (
                outcome == "steps"
                and self.gives_up
                and self.patience < self.limits.max_steps
            ):
                if self.gives_up(problem, beta, self.n_steps + smo.n_steps):
                    outcome = "stalled"
                else:
                    self.patience += self.patience // 2
                    outcome = self._run(smo, tol)
            self.n_steps += smo.n_steps
            self.n_entries += smo.n_entries
            if outcome != "shrink":
                return outcome
            smaller, kept = problem.restricted(smo.active)
            start = beta[smo.active]
            end, kept_scores = start.copy(), f[kept]
            # Look at the frozen variables again before polishing the wrong set.
            outcome = self.descend(
                smaller, end, kept_scores, max(tol, 0.02 * smo.violation)
            )
            beta[smo.active], f[kept] = end, kept_scores
            f[~kept] += self.scores(
                smaller, end - start, problem.points[~kept], self.single
            )
            if outcome != "converged":
                return outcome

    def _run(self, smo: _smo.Smo, tol: float) -> str:
        limits, outcome = self.limits, "time"
        while outcome == "time":  # In slices, to report progress.
            seconds = min(0.5, limits.deadline.seconds_left)
            outcome = smo.run(
                tol,
                min(limits.max_steps, self.patience) - self.n_steps,
                seconds,
                limits.shrinking,
            )
            if self.progress:
                steps = self.n_steps + smo.n_steps
                self.progress.advance(
                    0, f"{steps} steps, violation {smo.violation:.2g}"
                )
            if seconds <= 0:
                break
        if outcome == "overflow":
            raise ValueError("the solver overflowed: scale X and y, or lower C")
        return outcome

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
        n, tol = len(problem.points), self.limits.tol
        if self.gives_up:
            self.patience = 2000 + 20 * n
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
            outcome = self.descend(problem, beta, f, goal)
            noise = slope_noise(problem, beta, diagonal)
            if outcome != "stalled" and (self.single or noise > 1e-6 * tol):
                certificate, error = self.check(problem, beta, f)
            else:
                certificate, error = certify(problem, beta, f), 0
            if outcome in ("steps", "time", "stalled") or certificate.violation <= max(
                tol, 4 * noise
            ):
                break
            if self.single and (error > 10 * tol or outcome == "rounding"):
                self.single = False
                f = self.scores(problem, beta, problem.points, self.single)
        if outcome != "stalled" and max(certificate.violation, noise) <= tol:
            outcome = "converged"
        elif outcome == "converged":
            outcome = "rounding"
        return DualSolution(
            beta, certificate, outcome, tol, noise, self.n_steps, self.n_entries
        )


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
    limits: Limits,
    team: Team,
    progress: Progress | None = None,
    gives_up: GiveUp | None = None,
) -> DualSolution:
    """Maximise the dual from the feasible `start`, whose group sums are kept.

    Kernel values are float32 where that is safe, and checked in float64. If `gives_up`
    says so, the outcome is "stalled", and the certificate is not checked.
    """
    n = len(problem.points)
    if n <= _ONE_BLOCK:  # Every round would compute all of it again.
        memory: Array = gram.block(problem.points, problem.points)
        gram, problem = stored(gram, memory), replace(problem, points=np.arange(n))
    else:
        useful = 8 * (n + 64) * (n + 2 * gram.depth)
        memory = np.empty(64 + min(limits.cache_bytes, useful), np.uint8)
    solver = _SmoDriver(gram, limits, team, progress, gives_up, memory)
    return solver.solve(problem, start.copy())
