"""The search for a metric: Adam's steps on the leave-one-out error, with weak priors.

It minimises  n log(error) / 2 + sum of prior * parameter^2 / 2.  A piece's slope is the
exponential of a sum of parameters: one for all, one for its variable, one for its level if
that is a category, and its own. That is not convex, so it has no certificate.

A round is a few steps. Rows that are held out say when to stop, and whether to mix.
"""

import math
from copy import copy
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.threads import Team
from ...kernels.coordinates import stretch
from .metric import (
    Examples,
    Metric,
    left_out_errors,
    log_error_gradient,
    neighbourhoods,
)

_N_PIECES = 8
_MOST_MIXED = (
    64  # Coordinates. The widest are mixed, at a cost in rows of their square.
)
# With less, float32's error would steer the search.
_FIRST_RIDGE, _LEAST_RIDGE = 0.1, 3e-5
# For each kind of parameter, its step, the strength of its prior, and its bound.
_KINDS = {
    "overall": (0.3, 0.0, 6.0),
    "variables": (0.3, 5.0, 6.0),
    "levels": (0.3, 10.0, 4.0),
    "pieces": (0.3, 10.0, 4.0),
    "ridge": (0.6, 0.1, 12.0),
    "order": (0.15, 0.0, 1.0),
    "mixing": (0.075, 300.0, 4.0),
}
_MOMENTUM, _MEMORY = 0.7, 0.95
# The paces of each kind of round's steps.
_OPENING, _SETTLING = np.linspace(1, 0.7, 24), np.linspace(0.6, 0.2, 6)
_MIXING, _CLOSING = np.full(6, 0.4), np.linspace(0.25, 0.02, 14)
_MOST_MIXING_ROUNDS = 12
_STEPS_A_GROUPING, _MOST_GROUPS = 3, 64  # The second is for one step.
# Of a variable, in the objective. One of no use gains about that by chance.
_PRICE = 0.3
_MOST_DROP_TRIALS = 4
_MOST_FOR_SPREADS = 512  # Rows.


@dataclass(frozen=True)
class MetricProblem:
    examples: Examples
    variable_of: Indices  # For each coordinate, from 0 with no gaps.
    is_level: Mask  # Whether it stands for one of several levels.
    units: Floats  # Its first slope.


class MetricSearch:
    """`rows` are those that it learns from. After any step, `metric` is whole."""

    def __init__(
        self,
        problem: MetricProblem,
        rows: Indices,
        rng: np.random.Generator,
        team: Team,
    ) -> None:
        self._problem, self._rows, self._rng, self._team = problem, rows, rng, team
        width = len(problem.variable_of)
        n_variables, n_mixed = (
            problem.variable_of.max(initial=-1) + 1,
            min(width, _MOST_MIXED),
        )
        sizes = 1, n_variables, width, width * _N_PIECES, 1, 1, n_mixed**2
        ends = np.cumsum(sizes)
        self._parts = dict(zip(_KINDS, map(slice, ends - sizes, ends), strict=True))
        self._rates, self._priors, self._bounds = np.repeat(
            [*_KINDS.values()], sizes, 0
        ).T
        self._rates[self._parts["levels"]] *= problem.is_level
        self._theta, self._mean, self._square, self._age = np.zeros((4, ends[-1]))
        self._n_mixed, self._is_order_free, self.n_rounds = 0, True, 0
        self._keep(np.arange(width))

    def _keep(self, kept: Indices) -> None:
        self._kept, self._examples = kept, self._problem.examples.on(kept)

    def _slopes(self) -> Floats:
        problem, at = (
            self._problem,
            {k: self._theta[part] for k, part in self._parts.items()},
        )
        logs = at["overall"] + at["variables"][problem.variable_of] + at["levels"]
        logs = logs[self._kept, None] + at["pieces"].reshape(-1, _N_PIECES)[self._kept]
        return np.exp(logs) * (problem.units[self._kept, None] / _N_PIECES)

    @property
    def metric(self) -> Metric:
        theta, parts, r = self._theta, self._parts, self._n_mixed
        heights = np.zeros((len(self._kept), _N_PIECES + 1))
        heights[:, 1:] = self._slopes().cumsum(axis=1)
        mixing = np.eye(r) + theta[parts["mixing"]][: r * r].reshape(r, r)
        ridge = _LEAST_RIDGE + _FIRST_RIDGE * math.exp(theta[parts["ridge"]][0])
        return Metric(
            self._kept, heights, mixing, ridge, 1 + float(theta[parts["order"]][0])
        )

    def _gradient(self, groups: Indices) -> Floats:
        metric, parts, kept = self.metric, self._parts, self._kept
        by = log_error_gradient(self._examples, metric, groups, self._team)
        pieces = np.zeros((len(self._problem.variable_of), _N_PIECES))
        pieces[kept] = by.heights[:, :0:-1].cumsum(axis=1)[:, ::-1] * np.diff(
            metric.heights
        )
        levels, gradient = pieces.sum(axis=1), np.zeros(len(self._theta))
        gradient[parts["overall"]], gradient[parts["levels"]] = levels.sum(), levels
        gradient[parts["variables"]] = np.bincount(self._problem.variable_of, levels)
        gradient[parts["pieces"]] = pieces.ravel()
        gradient[parts["ridge"]] = by.ridge * (metric.ridge - _LEAST_RIDGE)
        gradient[parts["order"]] = by.order * self._is_order_free
        gradient[parts["mixing"]][: by.mixing.size] = by.mixing.ravel()
        return len(self._rows) * gradient + self._priors * self._theta

    def _groups(self, rows: Indices) -> Indices:
        return neighbourhoods(self._examples, self.metric, rows, self._rng)

    def _descend(self, paces: Floats) -> None:
        """One round, with a step at each pace. No array is changed in place, so a copy is free."""
        self.n_rounds += 1
        for k, pace in enumerate(paces):
            if k % _STEPS_A_GROUPING == 0:
                groups = self._groups(self._rows)
            g = self._gradient(
                groups[self._rng.permutation(len(groups))[:_MOST_GROUPS]]
            )
            self._age = self._age + (g != 0)
            self._mean = _MOMENTUM * self._mean + (1 - _MOMENTUM) * g
            self._square = _MEMORY * self._square + (1 - _MEMORY) * g * g
            age = np.maximum(self._age, 1)
            size = np.sqrt(self._square / (1 - _MEMORY**age)) + 1e-6
            step = self._rates * self._mean / (1 - _MOMENTUM**age) / size
            self._theta = (self._theta - pace * step).clip(-self._bounds, self._bounds)

    def _round_the_order(self) -> None:
        order, self._is_order_free = self._parts["order"], False
        self._theta, self._mean = self._theta.copy(), self._mean.copy()
        self._theta[order], self._mean[order] = self._theta[order].round(), 0

    def _spreads(self) -> Floats:
        """The variance of each kept coordinate, before any mixing."""
        T = self._examples.T[self._rows[:: 1 + len(self._rows) // _MOST_FOR_SPREADS]]
        return stretch(T, self.metric.heights, np.eye(0)).var(axis=0)

    def _drop_variables(self) -> None:
        """As many of the narrowest as are not worth their price."""
        owners = self._problem.variable_of[self._kept]
        ranks = (
            np.bincount(owners, self._spreads())
            .argsort(kind="stable")
            .argsort()[owners]
        )
        whole, low, high = copy(self), 0, int(ranks.max()) + 1
        best = 0.0
        for _ in range(_MOST_DROP_TRIALS + max(0, high.bit_length() - 6)):
            if (n_dropped := (low + high) // 2) == low:
                break
            trial = copy(whole)
            trial._keep(whole._kept[ranks >= n_dropped])
            # A variable that set the groups apart would seem idle within them.
            groups = trial._groups(self._rows)[:_MOST_GROUPS]
            after, before = (
                np.nansum(each._errors(groups)) + 1e-30 for each in (trial, whole)
            )
            gain = _PRICE * n_dropped - len(self._rows) * math.log(after / before) / 2
            if gain > best:
                low, best = n_dropped, gain
                self._kept, self._examples = trial._kept, trial._examples
            else:
                high = n_dropped

    def _start_mixing(self) -> None:
        self._keep(self._kept[np.argsort(-self._spreads(), kind="stable")])
        self._n_mixed = min(len(self._kept), _MOST_MIXED)

    def _errors(self, groups: Indices) -> Floats:
        return left_out_errors(self._examples, self.metric, groups, self._team)

    def _held_out_errors(self, held: Indices) -> Floats:
        return self._errors(self._groups(np.r_[self._rows, held]))[held]

    def _mix(self, held: Indices, must: bool) -> None:
        """Keep each round that lowers the held-out error."""
        trial, before = copy(self), self._held_out_errors(held)
        trial._start_mixing()
        for k in range(_MOST_MIXING_ROUNDS):
            trial._descend(_MIXING)
            after = trial._held_out_errors(held)
            if not (np.nansum(before - after) > 0 or (must and not k)):
                return
            vars(self).update(vars(trial))
            before = after

    def run(self, held: Indices, form: str) -> None:
        """`form` is "auto", "diagonal" or "full"."""
        self._descend(_OPENING)
        self._round_the_order()
        self._descend(_SETTLING)
        self._drop_variables()
        if form == "full" or (form == "auto" and len(self._kept) > 1):
            self._mix(held, form == "full")
        self._descend(_CLOSING)

    def close(self, rows: Indices) -> None:
        """One more round, which learns from those rows instead."""
        self._rows = rows
        self._descend(_CLOSING)
