"""The exact path of a two-class SVM whose bounds move linearly with a parameter t.

The path is traced in legs of a few hundred events. Each starts from a solution that the
exact solver has checked and a fresh factor, so errors do not pile up. A leg stores its
start and its events, and is replayed on demand among the few variables that they touch.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Array, Floats, Indices
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram
from ..stopping import Limits, Outcome, Stop
from .compiled import _margin, _smo
from .dual import Dual, DualOptions, nearest_feasible
from .simplesvm import Basis, basis_candidates, solve_active_set

_EVENTS_A_LEG = 200
"""Longer legs share the cost of their exact start among more events, but gather more
rounding error, and take longer to replay."""

_TIES_A_VARIABLE = 10
"""More events than this for each variable, all at one t, are taken to be a circle."""


@dataclass(frozen=True)
class Family:
    """A variable for each of `points`, with the bounds `lower + t * lower_rate` and so on.

    At t = 0 at least one class has no room.
    """

    points: Indices
    y: Floats
    lower: Floats
    upper: Floats
    lower_rate: Floats
    upper_rate: Floats

    def at(self, t: float) -> Dual:
        lower = self.lower + t * self.lower_rate
        upper = self.upper + t * self.upper_rate
        n = len(self.y)
        return Dual(self.points, np.arange(n), self.y, lower, upper, n)

    def subset(self, variables: Indices) -> Family:
        return Family(*(array[variables] for array in vars(self).values()))

    def settle(self, t: float, beta: Floats) -> Floats:
        """beta with the rounding taken off the variables that are at their bounds."""
        problem, near = self.at(t), 1e-12 * np.abs(beta).max()
        for bound in (problem.lower, problem.upper):
            beta = np.where(np.abs(beta - bound) <= near, bound, beta)
        return nearest_feasible(problem, beta, [0])


@dataclass(frozen=True)
class Leg:
    t: float
    beta: Floats
    rate: Floats
    side: Array
    members: Indices  # The basis at t, with its pivot first.
    events: Indices  # See `margin_path.pxi`.
    stops: Floats  # The step, time and intercept of each event, then of the end.

    @property
    def times(self) -> Floats:
        return self.stops[:, 1]

    def unfold(
        self, gram: Gram, family: Family, until: float = np.inf
    ) -> tuple[Indices, Floats]:
        """The variables whose rates change, and their values at `times`, up to `until`."""
        count = min(int(np.searchsorted(self.times, until, "right")), len(self.events))
        stops = self.stops[: count + 1, :2].copy()
        if until < stops[-1, 1]:
            stops[-1] = until - (self.times[count - 1] if count else self.t), until
        named = self.events[:count, ::2]
        involved = np.union1d(self.members, named[named >= 0])
        events = self.events[:count].copy()
        events[:, ::2] = np.where(named >= 0, np.searchsorted(involved, named), -1)
        members = np.searchsorted(involved, self.members)
        basis = Basis.among(gram, family.points[involved], [members], 0)
        state = self.t, self.beta, self.rate, self.side
        tracer = _start(gram, family, involved, basis, state)[0]
        return involved, tracer.replay(events, stops)

    def solution(self, gram: Gram, family: Family, t: float) -> Floats:
        involved, values = self.unfold(gram, family, t)
        beta = self.beta + (t - self.t) * self.rate
        beta[involved] = values[-1]
        return family.settle(t, beta)


def _start(
    gram: Gram,
    family: Family,
    part: Indices,
    basis: Basis,
    start: tuple[float, Floats, Floats, Array],
    team: Team | None = None,
) -> tuple[_margin.Tracer, Floats]:
    """A tracer on some of the variables, and the values that it updates."""
    t, beta, rate, side = start
    outside, points, values = rate.copy(), family.points[part], beta[part]
    outside[part[basis.pivots]] = outside[part[basis.others]] = 0
    moving = np.flatnonzero(outside)
    pull = gram.combine(family.points[moving], outside[moving], points, team)
    state = t, values, rate[part], side[part], pull, float(outside.sum())
    diagonal, few = np.abs(gram.diagonal[points]), family.subset(part)
    tracer = _margin.Tracer(
        gram.source, points, diagonal, few, basis, *state, checkpoint
    )
    return tracer, values


def _first_rates(family: Family) -> Dual:
    """Near t = 0 the lighter class is at its bounds, and the other makes |w| least."""
    lower, upper = family.lower_rate.copy(), family.upper_rate.copy()
    # A class that starts with room has no bound on its rates.
    plenty = 2 * (np.abs(lower).sum() + np.abs(upper).sum())
    lower[family.lower < 0], upper[family.upper > 0] = -plenty, plenty
    if upper.sum() <= -lower.sum():
        lower[family.y > 0] = upper[family.y > 0]
    else:
        upper[family.y < 0] = lower[family.y < 0]
    return replace(family.at(0), target=0 * family.y, lower=lower, upper=upper)


def _trace_leg(
    gram: Gram,
    family: Family,
    t: float,
    problem: Dual,
    solved: Floats,
    end: float,
    team: Team,
) -> tuple[Leg, Floats]:
    """The leg from t, where `problem` is `solved`, and the solution at its end."""
    slope: Floats = problem.target - problem.scores(gram, solved, team)
    basis = Basis.among(gram, family.points, basis_candidates(problem, solved, slope))
    side = (family.y * np.where(solved, 1, -1)).astype(np.int8)
    side[problem.interior(solved)] = side[basis.pivots] = 0
    beta: Floats
    rate: Floats
    if t:
        share = (solved - problem.lower) / (problem.upper - problem.lower)
        beta, rate = solved, share * family.upper_rate + (1 - share) * family.lower_rate
    else:
        beta, rate, slope = 0 * solved, solved, family.y.copy()
    noise = 4 * _smo.slope_noise(family.at(t), beta, np.sqrt(np.abs(gram.diagonal)))
    everyone = np.arange(len(beta))
    tracer, last = _start(gram, family, everyone, basis, (t, beta, rate, side), team)
    most = _EVENTS_A_LEG + _TIES_A_VARIABLE * len(beta)
    events, stops = np.empty((most, 3), np.intp), np.empty((most + 1, 3))
    count = tracer.trace(slope, noise, end, _EVENTS_A_LEG, events, stops)
    records = events[:count].copy(), stops[: count + 1].copy()
    return Leg(t, beta, rate, side, np.r_[basis.pivots, basis.others], *records), last


def trace_path(
    gram: Gram,
    family: Family,
    end: float,
    options: DualOptions,
    limits: Limits,
    team: Team,
) -> tuple[list[Leg], Outcome]:
    """Legs from 0 to `end`, or as far as the deadline allows, but at least one.

    `limits.tol` bounds the rounding error in their scores.
    """
    legs: list[Leg] = []
    t, beta, hop, noise = 0.0, 0 * family.y, 1e-10, 0.0
    sizes = np.sqrt(np.abs(gram.diagonal))
    while t < end:
        allowed, leg = limits if legs else Limits(limits.tol, limits.max_steps), None
        problem = family.at(t) if t else _first_rates(family)
        start = nearest_feasible(problem, beta, [0])
        solved = solve_active_set(gram, problem, start, options, allowed, team).beta
        if not allowed.deadline.passed:  # Or else that solution may not be exact.
            with abandoned_at(allowed.deadline.with_grace):
                leg, beta = _trace_leg(gram, family, t, problem, solved, end, team)
        if leg is None:
            return legs, Outcome(Stop.TIME)
        legs.append(leg)
        t = float(leg.times[-1])
        if len(leg.events) >= _EVENTS_A_LEG + _TIES_A_VARIABLE * len(beta):
            # Rounding has made tied events circle. Step past them, and solve there.
            steepest = np.abs(gram.diagonal).max() * np.abs(family.upper_rate).sum()
            first = 1 / (steepest + 1 / end)
            t = min(t + hop * max(t, first), (t + end) / 2 if hop < 1e-3 else end)
            hop = hop * 10
        beta = family.settle(t, beta)
        noise = max(noise, 16 * _smo.slope_noise(family.at(t), beta, sizes))
        limits.progress.advance(len(leg.events), f"at {t:.3g}")
    stop = Stop.CONVERGED if noise <= limits.tol else Stop.ROUNDING
    return legs, Outcome(stop, len(legs), noise, limits.tol, "possible error")
