"""One SVM at a rising list of costs, each solve starting from the last."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.threads import Team, checkpoint, slices
from ...kernels.gram import Gram
from ...kernels.precomputed import Precomputed
from ..stopping import Limits, Outcome
from .choice import solve_dual
from .compiled import _smo
from .dual import (
    Certificate,
    Dual,
    DualOptions,
    DualSolution,
    certify,
    nearest_feasible,
)
from .goal import violation_goal
from .smo import float32_error, float32_suffices

_FIRST_PATIENCE, _PATIENCE_A_VARIABLE = 2000, 30
"""Steps of bare SMO before `solve_dual` takes over, with its checks and its choice of
solver. It is more than `smo.py` waits, since steps on a resident block are cheaper."""

_DEEPEST = 1e-9
"""The share of `tol` below which bare SMO would only chase rounding errors."""


class ResidentBlock:
    """The kernel on some sorted points, held whole, for many problems among them."""

    def __init__(self, K: Floats, points: Indices) -> None:
        self.K, self.points = K, points
        self.gram = Gram(Precomputed(K), np.arange(len(K)))
        self.diagonal = np.abs(K.diagonal(), dtype=float)
        self.largest = float(self.diagonal.max())

    @cached_property
    def rounded(self) -> Floats:
        rounded = np.empty(self.K.shape, np.float32)
        for rows in slices(len(rounded), 256):  # In parts, so that it can be stopped.
            checkpoint()
            rounded[rows] = self.K[rows]
        return rounded


def _scaled(unit: Dual, C: float) -> Dual:
    return replace(unit, lower=C * unit.lower, upper=C * unit.upper)


def _stretch(problem: Dual, beta: Floats, f: Floats, growth: float) -> float:
    """The best multiple of the last solution, whose scores cost nothing to update."""
    curvature = float(beta @ f[problem.column])
    best = float(beta @ problem.target) / curvature if curvature > 0 else growth
    return min(max(best, 1), growth)


def _descend(
    smo: _smo.Smo,
    problem: Dual,
    beta: Floats,
    f: Floats,
    patience: int,
    options: DualOptions,
    limits: Limits,
) -> Certificate | None:
    """Run bare SMO to a useful gap. None if it does not get there."""
    first = goal = limits.tol * options.unit
    while goal >= _DEEPEST * first:
        smo.run(goal, patience, limits.deadline.seconds_left, False)
        if smo.violation > goal:
            break
        proof = certify(problem, beta, f)
        goal = violation_goal(proof, limits.tol, options)
        if proof.violation <= goal:
            return proof
    return None


def sweep(
    gram: Gram,
    block: ResidentBlock | None,
    unit: Dual,
    Cs: Floats,
    options: DualOptions,
    limits: Limits,
    team: Team,
) -> Iterator[DualSolution]:
    """Solutions for rising `Cs`, which multiply the bounds of `unit`. Its sum is 0.

    On a resident block, the rounding of the kernel is not checked, only kept far below
    `tol`, so the certificates are not strict.
    """
    beta: Floats = np.zeros(len(unit.target))
    if block is None or options.solver == "simplesvm":
        for C in Cs.tolist():
            solution = solve_dual(gram, _scaled(unit, C), beta, options, limits, team)
            yield solution
            beta = solution.beta
        return
    column = np.searchsorted(block.points, unit.points)[unit.column]
    unit = replace(unit, points=np.arange(len(block.points)), column=column)
    f: Floats = np.zeros(len(block.points))
    was_single = is_final = False
    patience = min(limits.max_steps, _FIRST_PATIENCE + _PATIENCE_A_VARIABLE * len(beta))
    for k, C in enumerate(Cs.tolist()):
        if is_final:
            yield solution
            continue
        problem = _scaled(unit, C)
        single = float32_suffices(problem, block.largest, limits.tol, options.unit)
        factor = _stretch(problem, beta, f, C / Cs[max(0, k - 1)])
        beta, f = nearest_feasible(problem, factor * beta, [0]), factor * f
        if was_single and not single:
            f = problem.scores(block.gram, beta)
        rows = block.rounded if single else block.K
        smo = _smo.Smo(
            block.gram.source, problem, beta, f, single, rows, team, checkpoint
        )
        proof = _descend(smo, problem, beta, f, patience, options, limits)
        was_single = single
        noise = _smo.slope_noise(problem, beta, block.diagonal)
        if single:  # A few heavy rows may have gone far beyond the usual bound.
            noise = float32_error(float(np.abs(beta).max()), block.largest)
        if proof and noise <= limits.tol * options.unit:
            solution = DualSolution(beta, proof, Outcome(n_steps=smo.n_steps))
        else:
            solution = solve_dual(block.gram, problem, beta, options, limits, team)
            beta = solution.beta
            f = problem.scores(block.gram, beta)
            was_single = False
        yield solution
        # With nobody held back by C, a larger one changes nothing.
        unbounded = bool(problem.interior(beta)[beta != 0].all())
        is_final = solution.outcome.converged and unbounded
