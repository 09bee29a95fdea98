"""One SVM at a rising list of costs, each solve starting from the last."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.caching import cached_property
from ..._core.threads import Team, checkpoint, slices
from ...kernels.gram import Gram
from ...kernels.precomputed import Precomputed
from ..stopping import Limits, Outcome
from .choice import solve_dual, stall_test
from .compiled import _smo
from .dual import Dual, DualOptions, DualSolution, nearest_feasible
from .smo import SmoSettings, solution_of


class ResidentBlock:
    """The kernel on some sorted points, held whole, for many problems among them."""

    def __init__(self, K: Floats, points: Indices) -> None:
        self.K, self.points = np.ascontiguousarray(K, float), points
        self.gram = Gram(Precomputed(self.K), np.arange(len(K)))

    @cached_property
    def rounded(self) -> Floats:
        rounded = np.empty(self.K.shape, np.float32)
        for rows in slices(len(rounded), 256):  # In parts, so that it can be stopped.
            checkpoint()
            rounded[rows] = self.K[rows]
        return rounded

    def rows(self, single: bool) -> Floats:
        return self.rounded if single else self.K


def _scaled(unit: Dual, C: float) -> Dual:
    return replace(unit, lower=C * unit.lower, upper=C * unit.upper)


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
    n, gives_up = len(block.points), stall_test(block.gram, options)
    settings = SmoSettings(block.gram, n, options, limits, gives_up, 1, block.rows)
    solver = _smo.DualSolver(settings, max(len(beta), n), checkpoint)
    for k, C in enumerate(Cs.tolist()):
        problem, growth = _scaled(unit, C), C / Cs[max(0, k - 1)]
        start = None if solver.is_accepted else nearest_feasible(problem, beta, [0])
        found = solution_of(solver, solver.solve(problem, start, growth, False, team))
        if solver.is_accepted:
            yield replace(found, outcome=Outcome(n_steps=solver.n_steps))
        else:
            found = solve_dual(block.gram, problem, found.beta, options, limits, team)
            beta = found.beta
            yield found
