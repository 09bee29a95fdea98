"""One machine of the streamed solver: L-BFGS around a sampled Hessian.

On a quadratic loss its steps are those of preconditioned conjugate gradients, as in Falkon
(Rudi, Carratino and Rosasco, 2017). A hinge is rounded, and sharpened in stages.

A machine reads no data. It is a generator that asks for passes, so that many can share them.
"""

import math
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._core.aliases import Floats
from ..stopping import Limits, Outcome, Stop
from .curvature import Inverse
from .stream import Evaluation
from .terms import Term, duality_gap, imbalance

_MEMORY = 20  # Pairs of a step and its change in the gradient.
_MOST_TRIALS, _SLOPE_PAST, _ENOUGH_FALL = 12, 0.5, 1e-4
"""A line search ends where the slope is negative. It also ends a little past the minimum, by
that share of the first slope, if the objective fell by this share of what that slope promised."""

_MOST_IDLE_STEPS = 8  # That improve nothing, before rounding is taken to be the cause.
_STIFFENING, _SLACK_SHARE, _SETTLED = 4, 0.6, 0.05
"""A hinge is sharpened by that factor at most, until its slack is this share of the goal. Each
time waits until a Newton step would gain no more than the third share of the slack."""

_STEPS_TO_GATHER = 5
"""Rows that were at a kink take so many steps to find the narrower one. Until then the last
stage's Hessian, scaled up, is nearer the truth than a new one."""

_MOST_SHARPENING = 1e12  # In all. A narrower kink is lost in rounding.
_ROUGH_SHARE = (
    0.9  # Of the goal, for a gap that has yet to be checked, so that it seldom fails.
)
_FINEST_SPREAD = 1e-3  # Of a one-class objective. See `StreamedMachine._goal`.
_STEPS_A_WORTH, _FIRST_QUADRATIC_STEPS = 4, 24
"""A preconditioner serves so many steps for each pass that it was worth, and the next is worth
that share of the stage so far. A quadratic's Hessian never changes, so it waits longer."""


@dataclass(frozen=True)
class StreamedProblem:
    term: Term
    strength: float
    start: Floats  # A point, as in `Evaluation`.
    has_intercept: bool = True
    tilt: float = 0.0  # The objective has this times the intercept.
    at_zero: float | None = (
        None  # If given, `tol` is relative to it, and else to the objective.
    )


@dataclass(frozen=True)
class StreamedFit:
    point: Floats
    objective: float
    gap: float
    outcome: Outcome


class Evaluate(NamedTuple):
    """Is answered with a `Evaluation`."""

    term: Term
    point: Floats
    exact: bool  # Whether it must be in float64.


class Refresh(NamedTuple):
    """Is answered with an `Inverse`, and the passes that making it was worth."""

    term: Term
    local: Evaluation
    exact: bool
    budget: float  # The passes that it may be worth, if that is more than usual.


Run = Generator[Evaluate | Refresh, Any, Any]


def _is_sparse(local: Evaluation) -> bool:
    """Whether few rows are at their kinks."""
    return local.totals.n_bent < 2 * local.point.size


class StreamedMachine:
    """Until `run` ends, `fit` is the last point, as it should stand if time runs out."""

    def __init__(self, problem: StreamedProblem, limits: Limits) -> None:
        self.problem, self._limits, self._term = problem, limits, problem.term
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
        self._inverse: Inverse | None = None
        self._last_stage: tuple[float, Floats] | None = None  # Its width, and its end.
        self._exact, self._scale = False, 1.0
        self._softening = (
            1.0  # The stiffness that `_inverse` is for, over the present one.
        )
        self._n_steps, self._stage_began, self._due = 0, 0, 0.0
        self._forget_progress()
        self.fit = StreamedFit(problem.start, math.nan, math.inf, Outcome(Stop.TIME))
        self.error, self.goal = math.inf, 0.0

    def _forget_progress(self) -> None:
        self._n_idle, self._floor = 0, -math.inf
        self._lowest, self._flattest = math.inf, math.inf

    def _gradient(self, local: Evaluation) -> Floats:
        gradient = self.problem.strength * local.point - local.pulled
        gradient[:, 0] = self.problem.has_intercept * (
            self.problem.tilt - local.pulled[:, 0]
        )
        return gradient

    def _penalty(self, point: Floats) -> float:
        return self.problem.strength * float(np.square(point[:, 1:]).sum()) / 2

    def _rounded(self, local: Evaluation) -> float:
        tilted = self.problem.tilt * local.point[0, 0]
        return self._penalty(local.point) + local.totals.risk + float(tilted)

    def _objective(self, local: Evaluation) -> float:
        return self._rounded(local) - local.totals.risk + local.totals.unrounded

    def _goal(self, local: Evaluation, objective: float) -> float:
        if self.problem.at_zero is not None:
            return self._limits.goal(self.problem.at_zero, objective)
        if self._term.pivot:
            # That objective is mostly the level of the scores, not their spread.
            objective = max(local.totals.height, _FINEST_SPREAD * abs(objective))
        return self._limits.useful_gap(objective)

    def _judge(self, local: Evaluation) -> None:
        totals, objective = local.totals, self._objective(local)
        shrinking = (
            imbalance(totals, local.flows) if self.problem.has_intercept else 0.0
        )
        gradient, moved = self._gradient(local), shrinking * totals.reach
        if local.rising is not None:
            # The pulls that shrink are known, and need no bound.
            is_high = totals.up > totals.down
            gradient += shrinking * (
                local.rising if is_high else local.pulled - local.rising
            )
            moved = 0.0
        slope = float(np.linalg.norm(gradient[:, 1:])) + moved
        self.error = duality_gap(totals, shrinking, slope, self.problem.strength)
        self.goal = self._goal(local, objective)
        # But for a tilt, no objective is negative.
        bound = self.error if self.problem.tilt else min(self.error, objective)
        outcome = Outcome(Stop.TIME, self._n_steps, bound, self.goal)
        self.fit = StreamedFit(
            local.point, objective, bound if local.is_exact else math.inf, outcome
        )

    def _direction(self, gradient: Floats, inverse: Inverse) -> Floats:
        q, amounts = gradient.copy(), []
        for step, change, product in reversed(self._pairs):
            amounts.append(np.vdot(step, q) / product)
            q -= amounts[-1] * change
        q = self._scale * self._softening * inverse(q)
        for (step, change, product), amount in zip(
            self._pairs, amounts[::-1], strict=True
        ):
            q += (amount - np.vdot(change, q) / product) * step
        return -q

    def _evaluate(self, point: Floats) -> Run:
        return (yield Evaluate(self._term, point, self._exact))

    def _interpolated(self, here: Evaluation, there: Evaluation) -> Evaluation | None:
        """On a quadratic, the least point of the line through two, without another pass."""
        step = there.point - here.point
        first, last = (float(np.vdot(self._gradient(at), step)) for at in (here, there))
        if not first < min(0, last):
            return None
        length = first / (first - last)
        point = here.point + length * step
        pulled = here.pulled + length * (there.pulled - here.pulled)
        risk = max(0.0, self._rounded(here) + length * first / 2 - self._penalty(point))
        mass, net = there.totals.up + there.totals.down, float(pulled[0, 0])
        totals = there.totals._replace(
            risk=risk,
            unrounded=risk,
            height=risk,
            up=(mass + net) / 2,
            down=(mass - net) / 2,
        )
        return replace(there, point=point, pulled=pulled, totals=totals, is_exact=False)

    def _search(self, here: Evaluation, direction: Floats) -> Run:
        """The next point, or None if none along the direction is lower."""
        first, length = float(np.vdot(self._gradient(here), direction)), 1.0
        for _ in range(_MOST_TRIALS if first < 0 else 0):
            there = yield from self._evaluate(here.point + length * direction)
            if self._term.is_quadratic:
                return self._interpolated(here, there)
            slope = float(np.vdot(self._gradient(there), direction))
            mean = (self._rounded(there) - self._rounded(here)) / length
            if slope <= 0 or (
                mean <= _ENOUGH_FALL * first and slope < -_SLOPE_PAST * first
            ):
                return there
            # The least point of the cubic that has both values and both slopes.
            bend = first + slope - 3 * mean
            root = math.sqrt(bend * bend - first * slope)
            share = 1 - (slope + root - bend) / (slope - first + 2 * root)
            length *= min(max(share, 0.02), 0.9)
        return None

    def _is_due_to_sharpen(self, here: Evaluation, gain: float) -> bool:
        """`gain` is what the next step promises."""
        slack, most = here.totals.slack, _MOST_SHARPENING * self.problem.term.stiffness
        if slack <= _SLACK_SHARE * self.goal or self._term.stiffness > most:
            return False
        # With few rows at the kinks, short steps mean that more have yet to reach them.
        return gain < _SETTLED * slack * (self._scale if _is_sparse(here) else 1)

    def _sharpen(self, here: Evaluation) -> Run:
        """Start where the last two stages point: on fixed pieces, the path is linear."""
        width, point = 1 / self._term.stiffness, here.point
        # The slack falls a little slower than the width does.
        needed = 1.5 * here.totals.slack / (_SLACK_SHARE * self.goal or math.ulp(0))
        new = width / min(_STIFFENING, max(2, needed))
        if self._last_stage:
            before, earlier = self._last_stage
            point = point + (point - earlier) * (new - width) / (width - before)
        self._last_stage, self._stage_began = (width, here.point), self._n_steps
        self._term = self._term._replace(stiffness=1 / new)
        self._pairs.clear()
        self._forget_progress()
        there = yield from self._evaluate(point)
        if _is_sparse(there):
            self._inverse = None
        else:
            self._due = self._n_steps + _STEPS_TO_GATHER
            self._softening *= new / width
        return there

    def _refresh(self, here: Evaluation) -> Run:
        # Its memory is free.
        age, self._inverse = self._n_steps - self._stage_began, None
        budget = age / _STEPS_A_WORTH
        self._inverse, worth = yield Refresh(self._term, here, self._exact, budget)
        self._softening, wait = 1.0, _STEPS_A_WORTH * worth
        if self._term.is_quadratic:
            wait = max(wait, _FIRST_QUADRATIC_STEPS, 2 * age)
        self._due = self._n_steps + wait

    def _step(self, here: Evaluation) -> Run:
        """The next point, or None if even a plain step on a new Hessian gains nothing."""
        is_plain = not self._pairs
        if self._inverse is None or self._n_steps >= self._due:
            yield from self._refresh(here)
        else:
            is_plain = False
        assert self._inverse is not None
        gradient, inverse = self._gradient(here), self._inverse
        self._n_steps += 1
        direction = self._direction(gradient, inverse)
        if self._is_due_to_sharpen(here, -float(np.vdot(gradient, direction)) / 2):
            return (yield from self._sharpen(here))
        there = yield from self._search(here, direction)
        if there is None:
            self._pairs.clear()
            self._inverse, self._scale = None, 1.0
            return None if is_plain else here
        step, change = there.point - here.point, self._gradient(there) - gradient
        if (product := float(np.vdot(step, change))) > 0:
            self._pairs.append((step, change, product))
            if not self._term.is_quadratic:  # A sample misses some of the curvature.
                expected = self._softening * float(np.vdot(change, inverse(change)))
                self._scale = min(1.0, product / expected)
        return there

    def _is_idle(self, here: Evaluation) -> bool:
        value = self._rounded(here)
        # Rounding errors add up along interpolated points, and then break a proven bound.
        if self._term.is_quadratic and value < self._floor:
            return True
        self._floor = max(self._floor, value - self.error)
        gained = value < self._lowest or self.error < self._flattest
        self._n_idle = 0 if gained else self._n_idle + 1
        self._lowest, self._flattest = (
            min(self._lowest, value),
            min(self._flattest, self.error),
        )
        return self._n_idle >= _MOST_IDLE_STEPS

    def run(self) -> Run:
        here, stuck = (yield from self._evaluate(self.problem.start)), False
        while True:
            self._judge(here)
            stuck |= self._is_idle(here)
            goal = self.goal * (1 if here.is_exact else _ROUGH_SHARE)
            gap = self.fit.outcome.error
            outcome = self._limits.verdict(self._n_steps, gap, goal, stuck=stuck)
            if outcome is None:
                there = yield from self._step(here)
                here, stuck = there or here, there is None
            elif here.is_exact and (self._exact or not stuck):
                self.fit = replace(self.fit, outcome=outcome)
                self._inverse = None
                return
            else:
                if not self._exact:  # What float32 could not gain, float64 may.
                    self._exact, stuck = True, False
                    self._forget_progress()
                here = yield from self._evaluate(here.point)
