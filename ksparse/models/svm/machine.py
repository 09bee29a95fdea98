"""Train one machine: a two-class, one-class or regression SVM on some rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Mask
from ..._core.threads import Team
from ...kernels.gram import Gram
from ...solvers.stopping import Limits, Outcome, Stop, worst
from ...solvers.svm.choice import solve_dual
from ...solvers.svm.dual import Dual, DualOptions, DualSolution
from ...solvers.svm.sweep import ResidentBlock, sweep
from ..common.duplicates import Cases, Duplicates
from .formulations import Costed, Fit, Formulation


@dataclass(frozen=True)
class Problem:
    """Rows of the training data, with a target and a positive weight for each."""

    rows: Indices
    y: Floats
    weights: Floats
    guess: Floats | None = None  # Coefficients to start near, for all training rows.

    def subset(self, keep: Mask) -> "Problem":
        return Problem(self.rows[keep], self.y[keep], self.weights[keep], self.guess)


@dataclass(frozen=True)
class Machine:
    """The decision function sum of coefficients * k(x[support], .) + intercept."""

    support: Indices
    coefficients: Floats
    intercept: float
    dual: float = 0.0
    gap: float = 0.0
    outcome: Outcome = field(default_factory=Outcome)
    n_bounded: int = 0
    margin: float = 1.0
    epsilon: float = 0.0
    sigmoid: tuple[float, float] = (-1.0, 0.0)  # Platt's A and B, until calibrated.

    @classmethod
    def constant(cls, sign: float, n_rows: int) -> "Machine":
        """For a label that all rows have, or that none has."""
        return cls(np.arange(0), np.zeros(0), sign, sigmoid=(-np.log1p(n_rows), 0.0))


UNTRAINED = Machine(
    np.arange(0), np.zeros(0), 0.0, gap=np.inf, outcome=Outcome(Stop.TIME)
)
"""In the place of each machine that there was no time to begin."""


@dataclass(frozen=True)
class Machines:
    """Many machines, with an array for each of `Machine`'s numbers."""

    indices: Indices  # Of these among all the fit's machines, rising.
    intercepts: Floats
    duals: Floats
    gaps: Floats
    n_steps: Array
    n_bounded: Array
    margins: Floats
    epsilons: Floats
    sigmoids: Floats
    is_trained: Mask
    # For each term of each machine's function: that machine's index, a row, and its factor.
    owners: Indices
    rows: Indices
    coefficients: Floats
    outcome: Outcome  # The worst.

    @classmethod
    def of(cls, indices: Indices, machines: Sequence[Machine]) -> "Machines":
        columns = zip(*map(_NUMBERS, machines), strict=True)
        intercepts, duals, gaps, n_steps, n_bounded, margins, epsilons, sigmoids = map(
            np.array, columns
        )
        return cls(
            indices,
            intercepts,
            duals,
            gaps,
            n_steps,
            n_bounded,
            margins,
            epsilons,
            sigmoids,
            np.array([each is not UNTRAINED for each in machines]),
            indices.repeat([each.support.size for each in machines]),
            np.concatenate([each.support for each in machines]),
            np.concatenate([each.coefficients for each in machines]),
            worst(each.outcome for each in machines),
        )

    @classmethod
    def join(cls, parts: Sequence["Machines"]) -> "Machines":
        if len(parts) == 1:
            return parts[0]
        order = np.concatenate([part.indices for part in parts]).argsort(kind="stable")
        joined: dict[str, Any] = {"outcome": worst(part.outcome for part in parts)}
        for name in vars(parts[0]).keys() - joined.keys():
            values = np.concatenate([vars(part)[name] for part in parts])
            joined[name] = values if name in _TERMS else values[order]
        return cls(**joined)


_NUMBERS = attrgetter(
    "intercept",
    "dual",
    "gap",
    "outcome.n_steps",
    "n_bounded",
    "margin",
    "epsilon",
    "sigmoid",
)
_TERMS = "owners", "rows", "coefficients"


def _machine_of(
    cases: Cases, origin: float, fit: Fit, C: float, outcome: Outcome
) -> Machine:
    used = np.flatnonzero(fit.coefficients)
    _, support, coefficients, is_bounded = cases.scatter(
        used, fit.coefficients[used], C
    )
    proof = fit.solution.certificate
    return Machine(
        support,
        coefficients / fit.margin,
        origin + fit.intercept / fit.margin,
        proof.dual,
        proof.gap,
        outcome,
        int(np.count_nonzero(is_bounded)),
        fit.margin,
        fit.epsilon,
    )


@dataclass(frozen=True)
class Trainer:
    """What all the machines of one fit share."""

    gram: Gram
    duplicates: Duplicates
    formulation: Formulation
    options: DualOptions
    limits: Limits
    n_threads: int  # For each machine.

    def _pose(self, problem: Problem) -> tuple[Cases, float, DualOptions]:
        """The cases, the origin that their targets are measured from, and the options."""
        origin, unit = self.formulation.frame(problem.y)
        y = problem.y - origin if origin else problem.y
        options = self.options if unit == 1 else replace(self.options, unit=unit)
        return Cases(self.duplicates, problem.rows, y, problem.weights), origin, options

    def train(self, problem: Problem, team: Team, n_steps: int = 0) -> Machine:
        """`n_steps` were spent on the problem's guess."""
        cases, origin, options = self._pose(problem)
        guess: Floats = np.zeros(len(cases.y))
        if problem.guess is not None:
            guess = cases.gather(problem.guess)

        def solve(dual: Dual, start: Floats, tol_factor: float) -> DualSolution:
            nonlocal n_steps
            limits = self.limits
            if n_steps or tol_factor != 1:
                limits = replace(limits.after(n_steps), tol=limits.tol * tol_factor)
            solution = solve_dual(self.gram, dual, start, options, limits, team)
            n_steps += solution.outcome.n_steps
            return solution

        fit = self.formulation.fit(cases, guess, solve)
        outcome = fit.solution.outcome
        if n_steps > outcome.n_steps:  # It took several solves.
            outcome = replace(outcome, n_steps=n_steps)
        return _machine_of(cases, origin, fit, self.formulation.C, outcome)

    def sweep(
        self, problem: Problem, Cs: Floats, block: ResidentBlock | None, team: Team
    ) -> Iterator[Machine]:
        """A machine for each of the rising `Cs`. The formulation has C = 1."""
        assert isinstance(self.formulation, Costed)
        cases, origin, options = self._pose(problem)
        unit = self.formulation.dual(cases)
        solutions = sweep(self.gram, block, unit, Cs, options, self.limits, team)
        for C, solution in zip(Cs.tolist(), solutions, strict=True):
            fit = self.formulation.read(cases, solution)
            yield _machine_of(cases, origin, fit, C, solution.outcome)

    def scores(self, machine: Machine, rows: Indices, team: Team) -> Floats:
        """The machine's decision values on training rows."""
        sums = self.gram.combine(machine.support, machine.coefficients, rows, team)
        return sums + machine.intercept
