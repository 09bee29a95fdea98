"""The kernel machines inside multiple kernel learning: see `solvers/kernel_learning/mkl.py`."""

from dataclasses import replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.machine import require_memory
from ..._core.threads import checkpoint
from ...kernels.gram import Gram
from ...solvers.kernel_learning.mixture import Mixture
from ...solvers.kernel_learning.mkl import Inner, InnerSolution
from ...solvers.linalg.definite import Cholesky
from ...solvers.stopping import Limits
from ...solvers.svm.choice import solve_dual
from ...solvers.svm.dual import Dual, DualOptions, certify, nearest_feasible
from ..common.duplicates import Cases
from ..svm.formulations import Costed

_FIRST_SMOOTHING, _LEAST_SMOOTHING = 0.03, 1e-4
"""The proximal term's ridge, in scores per coefficient. A larger one makes J smoother,
and needs more moves of the centre."""

_LEAST_TOL = 1e-13
"""The violation, as a share of the targets, below which only rounding error is left."""

_FEW_POINTS = 32
"""Samples up to which exact solves cost nothing, so that rounding cannot steer them."""

_MOST_STEPS_A_SAMPLE = 200
"""SMO steps in one solve. It only guards against a stall, which the gap then shows."""

_TOO_MANY = "use the epsilon-insensitive loss"


def _system(gram: Gram, rows: Indices, advice: str) -> tuple[Floats, Cholesky]:
    require_memory(24 * len(rows) ** 2, f"a system of {len(rows)} equations", advice)
    K = gram.block(rows, rows)
    return K, Cholesky(K, forgiving=True)  # The gap will show what this cost.


def _by_point(cases: Cases, values: Floats) -> Floats:
    return np.bincount(cases.column, values, len(cases.points)).astype(float)


def _centred_targets(cases: Cases) -> InnerSolution:
    # From a target, so that a constant one is met exactly.
    mean = cases.y[0] + np.average(cases.y - cases.y[0], weights=cases.weights)
    beta = _by_point(cases, cases.weights * (cases.y - mean))
    return InnerSolution(cases.points, beta, np.zeros(len(beta), bool), float(mean))


def _best_intercept(dual: Dual, beta: Floats, f: Floats) -> tuple[float, float]:
    """Find the intercept of least loss, a weighted quantile, and the gap that it leaves."""
    slopes = dual.target - f[dual.column]
    order = np.argsort(-slopes)
    passed = (dual.upper - dual.lower)[order].cumsum()
    b = float(slopes[order[passed[:-1].searchsorted(-dual.lower.sum())]])
    return b, float(
        (np.where(slopes > b, dual.upper, dual.lower) - beta) @ (slopes - b)
    )


class RidgeMachine:
    """The square loss: (K + 1 / (C weight)) beta + b = y, with beta summing to 0."""

    def __init__(self, mixture: Mixture, cases: Cases, C: float) -> None:
        self.mixture, self.cases = mixture, cases
        self.cost = C * _by_point(cases, cases.weights)
        self.ridge = np.zeros(mixture.grams[0].shape[0])
        self.ridge[cases.points] = 1 / self.cost
        centred = _centred_targets(cases)
        self.mean, self.y = centred.intercept, C * centred.beta / self.cost
        # Equal samples with different targets add a constant to the loss.
        spread = cases.y - self.mean - self.y[cases.column]
        self.constant = C * float(cases.weights @ spread**2) / 2
        self._last: tuple[InnerSolution, Cholesky] | None = None

    def guess(self) -> list[InnerSolution]:
        return [_centred_targets(self.cases)]

    def solve(self, stride: int = 1) -> Inner:
        self._last = None
        points, y = self.cases.points[::stride], self.y[::stride]
        gram = self.mixture.with_ridge(self.ridge)
        K, factor = _system(gram, points, _TOO_MANY)
        for_y, for_ones = factor.solve(np.c_[y, np.ones(len(K))]).T
        b = float(for_y.sum() / for_ones.sum())
        beta = for_y - b * for_ones
        beta -= beta.mean()
        if stride == 1:
            scores = K @ beta
        else:
            scores = gram.combine(points, beta, self.cases.points, self.mixture.team)
        dual = float(beta @ (y - scores[::stride] / 2)) + self.constant
        gap = float(self.cost @ (self.y - b - scores) ** 2) / 2
        machine = InnerSolution(points, beta, np.ones(len(K), bool), self.mean + b)
        self._last = machine, factor
        return Inner([machine], dual, gap, dual, gap)

    def tighten(self) -> bool:
        return False

    def recentre(self, last: Inner) -> bool:
        return False

    def factor(self, machine: InnerSolution) -> Cholesky:
        if self._last and self._last[0] is machine:
            return self._last[1]
        return _system(self.mixture.with_ridge(self.ridge), machine.support, _TOO_MANY)[
            1
        ]


class SupportVectorMachines:
    """SVMs that share a kernel, each with a proximal term ridge * (beta - centre)^2 / 2.

    A kernel of low rank leaves beta undetermined, and J with kinks at which Newton's
    method would stall. The term removes them, and it vanishes as the centre follows beta.
    """

    def __init__(
        self, mixture: Mixture, problems: list[Cases], kind: Costed, guesses: Floats
    ) -> None:
        """`guesses` holds coefficients to start near, for every training row."""
        self.mixture, self.problems, self.formulation = mixture, problems, kind
        n = mixture.grams[0].shape[0]
        self.weights = np.ones(n)
        for cases in problems:  # A point's weight may differ by machine. Any will do.
            self.weights[cases.points] = _by_point(cases, cases.weights)
        self.unit = max(float(np.ptp(cases.y)) for cases in problems) / 2 or 1.0
        few = max(len(cases.points) for cases in problems) <= _FEW_POINTS
        tol = 1e-10 if few else 1e-3
        self.limits = Limits(tol * self.unit, _MOST_STEPS_A_SAMPLE * (n + 1000))
        self.options = DualOptions(mixture.cache_bytes)
        self.guesses = [c.gather(g) for c, g in zip(problems, guesses, strict=True)]
        self.centres = list(map(_by_point, problems, self.guesses))
        self.smoothing = _FIRST_SMOOTHING
        self._set_ridge()

    def _set_ridge(self) -> None:
        """Set it in proportion to the size of the scores over that of the coefficients."""
        size = max(
            float(np.abs(centre / self.weights[cases.points]).max())
            for cases, centre in zip(self.problems, self.centres, strict=True)
        )
        size = size or self.formulation.C
        self.ridge = self.smoothing * self.unit / (size * self.weights)

    def guess(self) -> list[InnerSolution]:
        return [_centred_targets(cases) for cases in self.problems]

    def _solve_one(
        self, gram: Gram, k: int, stride: int
    ) -> tuple[InnerSolution, Floats]:
        """Solve a machine, and give its part of each of the four numbers in `Inner`."""
        checkpoint()
        cases, centre, team = self.problems[k], self.centres[k], self.mixture.team
        ridge, dual = self.ridge[cases.points], self.formulation.dual(cases)
        pulled = replace(dual, target=dual.target + (ridge * centre)[dual.column])
        variables = np.zeros(len(dual.target))
        if stride == 1:
            start = nearest_feasible(
                dual, np.resize(self.guesses[k], len(variables)), [0]
            )
        else:
            keep = np.arange(len(variables)) % stride == 0
            pulled, start = pulled.restricted(keep)[0], variables[keep]
        found = solve_dual(gram, pulled, start, self.options, self.limits, team)
        variables[::stride] = found.beta
        self.guesses[k] = variables.reshape(-1, len(cases.y)).sum(axis=0)
        beta = dual.by_point(variables)
        free = dual.by_point(dual.interior(variables).astype(float))
        used = np.flatnonzero(beta)
        scores = gram.combine(cases.points[used], beta[used], cases.points, team)
        scores -= ridge * beta
        proof = certify(dual, variables, scores)
        b, gap = proof.multipliers[0], proof.gap
        if stride > 1:  # The certificate's intercept is good only near the optimum.
            b, gap = _best_intercept(dual, variables, scores)
        value = proof.dual - float(ridge @ (beta - centre) ** 2) / 2
        machine = InnerSolution(cases.points[used], beta[used], free[used] > 0, b)
        return machine, np.array([value, found.certificate.gap, proof.dual, gap])

    def solve(self, stride: int = 1) -> Inner:
        gram = self.mixture.with_ridge(self.ridge)
        parts = [self._solve_one(gram, k, stride) for k in range(len(self.problems))]
        machines, numbers = zip(*parts, strict=True)
        return Inner(list(machines), *np.sum(numbers, axis=0).tolist())

    def tighten(self) -> bool:
        self.limits = replace(self.limits, tol=self.limits.tol / 10)
        return self.limits.tol > _LEAST_TOL * self.unit

    def recentre(self, last: Inner) -> bool:
        for k, machine in enumerate(last.machines):
            self.centres[k][:] = 0
            places = np.searchsorted(self.problems[k].points, machine.support)
            self.centres[k][places] = machine.beta
        self.smoothing = max(self.smoothing / 3, _LEAST_SMOOTHING)
        self._set_ridge()
        return True

    def factor(self, machine: InnerSolution) -> Cholesky:
        gram, rows = self.mixture.with_ridge(self.ridge), machine.support[machine.free]
        return _system(gram, rows, "lower C")[1]
