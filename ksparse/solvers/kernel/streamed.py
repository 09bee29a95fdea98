"""The streamed solver: machines that share passes over the rows, in O(m^2) memory.

Passes are in float32 where its error is small beside the penalty. Each gap is then checked in
float64, and a machine that fails the check goes on in float64.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ..._core.aliases import Items
from ..._core.deadline import abandoned_at
from ..._core.progress import Forecast
from ...kernels.gram import FLOP_COST
from ..stopping import Limits
from .curvature import by_class, preconditioners
from .quasi_newton import (
    Evaluate,
    Refresh,
    StreamedFit,
    StreamedMachine,
    StreamedProblem,
)
from .stream import RowStream

_GROUP_BYTES = 1 << 28  # For the preconditioners of the machines that run together.
_PASSES_A_SAMPLE = 2.0
"""A sample costs about so many passes. A larger one saves steps, but ever fewer."""

# For each centre. The first is where curvature varies.
_LEAST_BENT, _MOST_ROWS = 2, 100
_DAMPING = 0.15
"""Of one sampled row's curvature, for a hinge. The sample says little of weaker directions, and
long steps along them would move many rows across their kinks."""

_LEAST_INTERCEPT_CURVATURE = 1e-3  # Of a row's, in case none in the sample has any.


def solver_bytes(rank: int) -> int:
    """The centres' factor in both precisions, a preconditioner, and a run of features."""
    return 10 * rank * rank + 32_000 * rank


def _hessian_key(machine: StreamedMachine) -> Hashable:
    """Equal for machines that can share a preconditioner, as several targets do."""
    problem = machine.problem
    return (
        (problem.strength, problem.has_intercept)
        if problem.term.is_quadratic
        else machine
    )


def _most_factors(rank: int) -> int:
    """That are held at once. Classes of a softmax that are too many share one."""
    return 1 + _GROUP_BYTES // (4 * rank**2)


def _grouped(machines: list[StreamedMachine], rank: int) -> list[list[StreamedMachine]]:
    size = max(1, _most_factors(rank) // machines[0].problem.term.width)
    places: dict[Hashable, int] = {}
    groups: dict[int, list[StreamedMachine]] = {}
    for machine in machines:
        place = places.setdefault(_hessian_key(machine), len(places))
        groups.setdefault(place // size, []).append(machine)
    return list(groups.values())


class _Group:
    """Machines that run together, and what each is waiting for."""

    def __init__(
        self, stream: RowStream, machines: list[StreamedMachine], noise: float
    ) -> None:
        self._stream, self._noise = stream, noise
        self._runs = {machine: machine.run() for machine in machines}
        self.waiting: dict[StreamedMachine, Any] = {
            m: next(run) for m, run in self._runs.items()
        }
        self._curvatures = dict.fromkeys(machines, 0.0)

    def _answer(self, machine: StreamedMachine, answer: Any) -> None:
        try:
            self.waiting[machine] = self._runs[machine].send(answer)
        except StopIteration:
            del self.waiting[machine]

    def _may_round(self, machine: StreamedMachine) -> bool:
        blur = self._noise * self._curvatures[machine]
        return not self.waiting[machine].exact and blur < machine.problem.strength

    def _penalty(
        self, machine: StreamedMachine, size: float
    ) -> tuple[float, float, bool]:
        """As `preconditioners` takes it, for a sample of that size."""
        asked, strength = self.waiting[machine], machine.problem.strength
        totals = asked.local.totals
        if asked.term.is_kinked and totals.n_bent > size:
            unseen = totals.curvature / size - totals.curvature / totals.n_bent
            strength += _DAMPING * unseen * self._stream.squared_length
        typical = totals.squares / totals.curvature if totals.curvature else 1.0
        return (
            _LEAST_INTERCEPT_CURVATURE * typical,
            strength,
            machine.problem.has_intercept,
        )

    def _refresh(self, machines: list[StreamedMachine]) -> None:
        stream, m = self._stream, len(self._stream.centres)
        alike: dict[Hashable, list[StreamedMachine]] = {}
        for machine in machines:
            alike.setdefault(_hessian_key(machine), []).append(machine)
        machines = [same[0] for same in alike.values()]
        terms, found, _, budgets = zip(
            *map(self.waiting.__getitem__, machines), strict=True
        )
        pooled = terms[0].width > _most_factors(m)
        widths = [1 if pooled else term.width for term in terms]
        # What a row of the sample costs, in passes.
        row = FLOP_COST * m * m * (1 + sum(widths))
        row /= stream.pass_cost(sum(term.width for term in terms))
        size = max(_PASSES_A_SAMPLE, *budgets) / row
        least = m if terms[0].width > 1 else _LEAST_BENT * m
        size = size + m if terms[0].is_quadratic else max(size, least)
        size, single = min(size, _MOST_ROWS * m), all(map(self._may_round, machines))
        sample = stream.draw_bent(
            terms, found, size / (terms[0].width if pooled else 1), single
        )
        if pooled:
            sample = replace(
                sample,
                y=sample.y.reshape(len(sample), len(terms), terms[0].width).mean(
                    axis=2
                ),
            )
        # A sample of all the bent rows gives Newton's own step, which is worth its digits.
        single &= all(local.totals.n_bent > size for local in found)
        penalties = [
            self._penalty(machine, size)
            for machine, width in zip(machines, widths, strict=True)
            for _ in range(width)
        ]
        made = iter(
            preconditioners(stream.centres, sample, penalties, single, stream.team)
        )
        worth = row * (np.count_nonzero(sample.y) / sum(widths) + m / 6)
        for same, width in zip(alike.values(), widths, strict=True):
            inverse = next(made) if width == 1 else by_class(list(islice(made, width)))
            for machine in same:
                self._answer(machine, (inverse, worth))

    def advance(self) -> None:
        """Those that need float64 wait for the rest, so that they share those passes."""
        if stale := [
            m for m, asked in self.waiting.items() if isinstance(asked, Refresh)
        ]:
            self._refresh(stale)
            return
        rough = list(filter(self._may_round, self.waiting))
        machines = rough or list(self.waiting)
        asked: list[Evaluate] = [self.waiting[machine] for machine in machines]
        terms, points, _ = zip(*asked, strict=True)
        found = self._stream.evaluate(terms, points, bool(rough))
        for machine, local in zip(machines, found, strict=True):
            self._curvatures[machine] = local.totals.curvature
            self._answer(machine, local)


def solve_streamed(
    stream: RowStream,
    problems: Sequence[StreamedProblem],
    probes: Items,
    limits: Limits,
) -> list[StreamedFit]:
    """The problems have one kind of loss. `probes` end with samples that are not centres."""
    machines = [StreamedMachine(problem, limits) for problem in problems]
    noise = stream.single_noise(probes)
    groups = _grouped(machines, len(stream.centres))
    for k, part in enumerate(groups):
        group, forecast = _Group(stream, part, noise), Forecast()
        with abandoned_at(limits.deadline.share(1 / (len(groups) - k))):
            while group.waiting:
                group.advance()
                worst = max(m.error / (m.goal or 1) for m in part)
                seconds = forecast.seconds_left(worst, 1, len(groups) - k - 1)
                limits.progress.advance(0, f"{stream.n_passes} passes", seconds)
    return [machine.fit for machine in machines]
