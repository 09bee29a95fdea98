"""Each kind of SVM, as an instance of the one dual in `solvers/svm/dual.py`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ...solvers.stopping import Stop
from ...solvers.svm.dual import Dual, DualSolution, nearest_feasible
from ...solvers.svm.goal import CLEAR_MARGIN, TIGHTER
from ..common.duplicates import Cases

Solve = Callable[[Dual, Floats, float], DualSolution]
"""Solves a dual from a feasible start, at some multiple of the model's `tol`."""

_OUTLYING = 0.05
"""The share of the targets, at each end, that does not count in their spread."""


class NuError(ValueError):
    """No classifier exists for this nu."""


@dataclass(frozen=True)
class Fit:
    coefficients: Floats  # By case, as the solver found them.
    solution: DualSolution
    intercept: float
    margin: float = 1.0  # Divides the coefficients and the intercept.
    epsilon: float = 0.0  # The tube that a nu-regression found.


def _dual(
    cases: Cases, members: Indices, signs: Floats, target: Floats, C: float, split: int
) -> Dual:
    """One variable for each of `members`, between 0 and sign * C * weight."""
    bound = signs * C * cases.weights[members]
    lower, upper = np.minimum(bound, 0), np.maximum(bound, 0)
    return Dual(cases.points, cases.column[members], target, lower, upper, split)


def _tube(cases: Cases, C: float, epsilon: float, split: int) -> Dual:
    """Variables for the tube's upper side, then for its lower side."""
    n = len(cases.y)
    members, signs = np.tile(np.arange(n), 2), np.repeat([1.0, -1.0], n)
    return _dual(cases, members, signs, cases.y[members] - signs * epsilon, C, split)


def middle_and_spread(y: Floats) -> tuple[float, float]:
    """The median of the distinct values, and their range but for the outliers."""
    values = np.unique(y)
    n_cut = min(math.ceil(_OUTLYING * len(values)), (len(values) - 1) // 3)
    return float(values[len(values) // 2]), float(values[-1 - n_cut] - values[n_cut])


def _tube_frame(y: Floats, epsilon: float) -> tuple[float, float]:
    middle, spread = middle_and_spread(y)
    return middle, min(1.0, spread + 2 * epsilon) or 1.0


class Formulation:
    C: float = 1.0
    ignores_shifts = True  # The coefficients sum to 0.

    def frame(self, y: Floats) -> tuple[float, float]:
        """An origin from which to measure these targets, and `DualOptions.unit`."""
        return 0.0, 1.0

    def fit(self, cases: Cases, guess: Floats, solve: Solve) -> Fit:
        """`guess` holds any coefficients to start near, one for each case."""
        raise NotImplementedError


class Costed(Formulation):
    """One group that sums to 0, with bounds in proportion to C."""

    def dual(self, cases: Cases) -> Dual:
        """With one variable for each case, or several runs of them."""
        raise NotImplementedError

    def read(self, cases: Cases, solution: DualSolution) -> Fit:
        coefficients = solution.beta.reshape(-1, len(cases.y)).sum(axis=0)
        return Fit(coefficients, solution, solution.certificate.multipliers[0])

    def fit(self, cases: Cases, guess: Floats, solve: Solve) -> Fit:
        dual = self.dual(cases)
        start = nearest_feasible(dual, np.resize(guess, len(dual.target)), [0])
        return self.read(cases, solve(dual, start, 1))


@dataclass(frozen=True)
class Classification(Costed):
    """Minimise |w|^2 / 2 + C sum of weight * max(0, 1 - y (f + b))."""

    C: float

    def dual(self, cases: Cases) -> Dual:
        n = len(cases.y)
        return _dual(cases, np.arange(n), cases.y, cases.y, self.C, n)


@dataclass(frozen=True)
class Regression(Costed):
    """Minimise |w|^2 / 2 + C sum of weight * max(0, |y - f - b| - epsilon)."""

    C: float
    epsilon: float = 0.1

    def frame(self, y: Floats) -> tuple[float, float]:
        return _tube_frame(y, self.epsilon)

    def dual(self, cases: Cases) -> Dual:
        return _tube(cases, self.C, self.epsilon, 2 * len(cases.y))


@dataclass(frozen=True)
class NuRegression(Formulation):
    """As `Regression`, plus C nu W epsilon, over epsilon too. W is the total weight."""

    C: float
    nu: float = 0.5

    def frame(self, y: Floats) -> tuple[float, float]:
        return _tube_frame(y, 0)

    def fit(self, cases: Cases, guess: Floats, solve: Solve) -> Fit:
        dual = _tube(cases, self.C, 0, len(cases.y))
        mass = self.nu * cases.weights.sum()
        sums = [self.C * mass / 2, -self.C * mass / 2]
        start = nearest_feasible(dual, np.tile(guess, 2), sums)
        solution = solve(dual, start, min(1, mass))
        above, below = solution.certificate.multipliers
        coefficients = solution.beta.reshape(2, -1).sum(axis=0)
        intercept, epsilon = (above + below) / 2, (above - below) / 2
        if solution.outcome.stop is Stop.ROUNDING:
            # Where the tube has no width, the sums are met by variables that cancel.
            # If those are huge they blur the rest, which the plain problem spares.
            plain = Regression(self.C, 0).fit(cases, coefficients, solve)
            is_feasible = np.abs(plain.solution.beta).sum() <= self.C * mass
            if (
                is_feasible
                and plain.solution.certificate.gap < solution.certificate.gap
            ):
                return plain
        return Fit(coefficients, solution, intercept, epsilon=epsilon)


@dataclass(frozen=True)
class OneClass(Formulation):
    """Minimise |w|^2 / 2 - nu W rho + sum of weight * max(0, rho - f)."""

    nu: float
    ignores_shifts = False

    def fit(self, cases: Cases, guess: Floats, solve: Solve) -> Fit:
        n, mass = len(cases.y), self.nu * cases.weights.sum()
        dual = _dual(cases, np.arange(n), np.ones(n), np.zeros(n), 1, n)
        dual = replace(dual, lenient=True)  # So rows on the boundary count as inside.
        start = dual.upper if self.nu == 1 else nearest_feasible(dual, guess, [mass])
        solution = solve(dual, start, min(1, mass))
        return Fit(solution.beta, solution, solution.certificate.multipliers[0])


@dataclass(frozen=True)
class NuClassification(Formulation):
    """Minimise |w|^2 / 2 - nu W rho + sum of weight * max(0, rho - y (f + b))."""

    nu: float

    def fit(self, cases: Cases, guess: Floats, solve: Solve) -> Fit:
        total, positive = cases.weights.sum(), cases.y > 0
        lighter = min(cases.weights @ positive, cases.weights @ ~positive)
        largest_nu = 2 * lighter / total
        if self.nu > largest_nu * (1 + 1e-12):
            raise NuError(
                f"nu={self.nu} is infeasible: it may be at most {largest_nu:.6g}, twice "
                "the smaller class's share of the weight"
            )
        members, mass = np.argsort(~positive, kind="stable"), self.nu * total
        signs = cases.y[members]
        dual = _dual(cases, members, signs, np.zeros(len(signs)), 1, positive.sum())
        guess = guess[members] * (mass / (np.abs(guess).sum() or mass))
        start = nearest_feasible(dual, guess, [mass / 2, -mass / 2])
        solution, margin = _resolve_margin(dual, start, min(1, mass), solve)
        coefficients = np.empty(len(members))
        coefficients[members] = solution.beta
        intercept = sum(solution.certificate.multipliers) / 2
        return Fit(coefficients, solution, intercept, margin)


def _resolve_margin(
    dual: Dual, beta: Floats, tol_factor: float, solve: Solve
) -> tuple[DualSolution, float]:
    """Tighten the tolerance until the margin stands clear of it.

    The model is divided by the margin, which would otherwise magnify noise. A
    negative primal objective proves that the optimum has a margin.
    """
    while True:
        solution = solve(dual, beta, tol_factor)
        proof = solution.certificate
        margin = (proof.multipliers[1] - proof.multipliers[0]) / 2
        blur = max(proof.violation, solution.noise)
        if proof.dual + proof.gap < 0 and margin > CLEAR_MARGIN * blur:
            return solution, margin
        if solution.outcome.stop in (Stop.STEPS, Stop.TIME):
            return solution, max(margin, CLEAR_MARGIN * blur) or 1.0
        if not solution.outcome.converged or proof.violation <= solution.noise:
            raise NuError(
                "the optimum has no margin, to within rounding error: the classes "
                "overlap too much for this nu. Raise nu, or use SVC"
            )
        beta = solution.beta
        tol_factor *= TIGHTER * min(1, proof.violation / solution.outcome.goal)
