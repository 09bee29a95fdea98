"""An interior-point method for any list of hinges, whose steps ignore the data's scales.

Each piece of a hinge, the flat one included, lies some `room` below the hinge's value,
and has a multiplier. Mehrotra's predictor and corrector drive their products to 0
together. As in Ferris and Munson (2002), a step solves one system of the size of W.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Matrix
from ..._core.deadline import abandoned_at
from ..._core.threads import checkpoint
from ..linalg.panels import product
from ..linalg.rotation import Rotation
from ..stopping import Limits
from .hinges import Hinges
from .margins import MarginFit
from .step_system import StepSystem, suits_dense_rows

_EPSILON = float(np.finfo(float).eps)
_TO_BOUNDARY = 0.995  # The share of the way to the nearest bound that a step may go.
_MOST_STEPS = 300  # Some dozens reach rounding, so more mean that it has taken over.
_MOST_IDLE_STEPS, _LEAST_GAIN, _SPENT_OVERLAP = 3, 0.99, 1e-6
"""A step is idle if it leaves this share of the gap, though the products of room and
multiplier are down to the second share of it. Rounding is then the cause."""

_MOST_REPAIRS = 3  # Of a dual point. Each gains the digits that one solve has.
_WEAK_PIVOT, _WEAKER = 1e-5, 0.1
"""A pivot of the scaled system that leaves a step some six digits. Below it the axes are
turned to suit the stiff rows, and again once it has fallen by the second factor."""


@dataclass(frozen=True)
class _Point:
    """Or a change in one. The first row of `room` and `beta` is the flat piece's."""

    W: Floats
    room: Floats
    beta: Floats

    def plus(self, length: float, change: "_Point") -> "_Point":
        return _Point(
            self.W + length * change.W,
            self.room + length * change.room,
            self.beta + length * change.beta,
        )


class _Iterates:
    """The iterates, with the best weights and the best lower bound among them."""

    def __init__(self, Z: Matrix, hinges: Hinges) -> None:
        self._given, self.hinges = Z, hinges
        self._turn(None)
        self._weak_pivot = _WEAK_PIVOT
        # A squared hinge's flat piece is a spring, and has no bound to keep off.
        self.bounded = slice(int(hinges.squared), None)
        W = np.zeros((self.Z.shape[1], *hinges.outputs))
        n_pieces = 1 + len(hinges.margins(np.zeros((Z.shape[0], *hinges.outputs))))
        costs = hinges.costs
        room = np.tile(costs.max() / costs, (n_pieces, 1))
        if hinges.squared:
            room = np.sqrt(room)
        room[0] += np.maximum(hinges.wanted, 0)
        room[1:] += np.maximum(-hinges.wanted, 0)
        share = 2 * room[0] if hinges.squared else 1 / n_pieces
        self.x = _Point(W, room, np.tile(share * costs, (n_pieces, 1)))
        self.objective, self.lower = hinges.at_zero, 0.0
        self.weights, self.multipliers = self._rotation.back(W), self.x.beta[1:]

    def _turn(self, lengths: Floats | None) -> None:
        whole = suits_dense_rows(self._given, math.prod(self.hinges.outputs))
        self._rotation = Rotation(self._given, whole, lengths)
        self.Z = self._rotation.turned
        self.system = StepSystem(self.Z, self.hinges)

    def _factor(self, stiffness: Floats) -> None:
        self.system.factor(stiffness)
        if self.system.least_pivot < self._weak_pivot:
            W = self._rotation.back(self.x.W)
            curvatures = self.hinges.diagonal(stiffness).reshape(self.Z.shape[0], -1)
            self._turn(np.sqrt(curvatures.sum(axis=1)))
            self.x = replace(self.x, W=self._rotation.forth(W))
            self.system.factor(stiffness)
            self._weak_pivot = min(_WEAK_PIVOT, _WEAKER * self.system.least_pivot)

    def _weights_of(self, beta: Floats) -> Floats:
        return product(self.Z.T, self.hinges.pulls(beta[1:]))

    def _overlap(self, x: _Point) -> float:
        """The duality gap, if the weights are what the multipliers add up to."""
        return float(np.vdot(x.room[self.bounded], x.beta[self.bounded]))

    def _direction(self, excess: Floats, wanted: Floats, accuracy: float) -> _Point:
        """Newton's step to remove `excess` from W, where beta wants to change so much."""
        system = self.system
        lift = wanted.sum(axis=0) / system.total
        free = wanted - system.stiffness * lift
        dW = system.solve(self._weights_of(free) - excess, accuracy)
        opening = system.opening(dW)
        return _Point(dW, lift + opening, free - system.stiffness * opening)

    def _longest(self, change: _Point) -> float:
        """The length at which some room or multiplier reaches 0."""
        x, rows = self.x, self.bounded
        fall = min(
            (change.room[rows] / x.room[rows]).min(),
            (change.beta[rows] / x.beta[rows]).min(),
        )
        return -1 / min(float(fall), -_EPSILON)

    def _repair(self, W: Floats, accuracy: float) -> None:
        """Bound the minimum by multipliers that are nudged to add up to the weights.

        On a huge column, rounding them to float64 would spoil the bound. So the nudge
        is never added to them before their product with Z.
        """
        beta = self.x.beta
        for _ in range(_MOST_REPAIRS):
            nudge = self._direction(self.x.W - W, np.zeros(beta.shape), accuracy).beta
            beta, W = beta + nudge, W + self._weights_of(nudge)
            if not beta[self.bounded].min() >= 0:
                return
            self.lower = max(self.lower, self.hinges.dual_value(beta[1:], W))
            if np.vdot(self.x.W - W, self.x.W - W) < self._overlap(self.x):
                return

    def advance(self) -> bool:
        """Take a step. Returns whether it gained anything."""
        x, rows, hinges = self.x, self.bounded, self.hinges
        before, overlap = self.objective - self.lower, self._overlap(x)
        stiffness = x.beta / x.room
        if hinges.squared:
            stiffness[0] = 2 * hinges.costs
        if not 0 < stiffness.min() <= stiffness.max() < math.inf:
            return False
        self._factor(stiffness)
        x, W = self.x, self._weights_of(x.beta)
        excess = x.W - W
        if np.vdot(excess, excess) > overlap and overlap < self.objective:
            self._repair(W, overlap)
        wanted = np.zeros(x.beta.shape)
        wanted[rows] = -x.beta[rows]
        guess = self._direction(excess, wanted, overlap)
        checkpoint()
        left = self._overlap(x.plus(min(1, self._longest(guess)), guess)) / overlap
        target = left**3 * overlap / wanted[rows].size
        wanted[rows] += ((target - guess.room * guess.beta) / x.room)[rows]
        change = self._direction(excess, wanted, overlap)
        x = x.plus(min(1, _TO_BOUNDARY * self._longest(change)), change)
        checkpoint()
        objective = np.vdot(x.W, x.W) / 2
        objective += hinges.risk(hinges.margins(product(self.Z, x.W)))
        if not math.isfinite(objective):
            return False
        bound = hinges.dual_value(x.beta[1:], self._weights_of(x.beta))
        self.x, self.lower = x, max(self.lower, bound)
        if objective <= self.objective:
            self.weights, self.multipliers = self._rotation.back(x.W), x.beta[1:]
            self.objective = float(objective)
        gap = self.objective - self.lower
        return gap < _LEAST_GAIN * before or self._overlap(x) > _SPENT_OVERLAP * gap


def _certified(
    Z: Matrix, hinges: Hinges, W: Floats, beta: Floats, lower: float
) -> tuple[Floats, float, float]:
    """Weights, their objective, and a gap that allows for the rounding of the scores.

    Where the objective is tiny beside the costs, a margin that is rounded to just under 1
    would swamp it. Slightly longer weights are then better.
    """
    margins = hinges.margins(product(Z, W))
    blur = hinges.blur(_EPSILON * product(abs(Z), np.abs(W)))
    penalty = float(np.vdot(W, W)) / 2
    near = np.abs(hinges.wanted - margins) < 2 * blur
    stretches = 1.0, 1 + 4 * float(blur.max(where=near, initial=0))
    upper, stretch = min(
        (s * s * penalty + hinges.risk(s * margins - blur), s) for s in stretches
    )
    objective = stretch**2 * penalty + hinges.risk(stretch * margins)
    gap = max(0.0, upper - lower) + float(np.vdot(beta, blur))
    return stretch * W, objective, min(gap, upper)


def interior_point(
    Z: Matrix, hinges: Hinges, limits: Limits
) -> tuple[MarginFit, Floats] | None:
    """Aim for a gap of `tol` times the objective, and return the multipliers too.

    None means that time ran out before the first step.
    """
    path, n_steps, n_idle = None, 0, 0
    with abandoned_at(limits.deadline), np.errstate(all="ignore"):
        path = _Iterates(Z, hinges)
        while True:
            gap, goal = path.objective - path.lower, limits.goal(path.objective)
            limits.progress.advance(0, f"{n_steps} interior steps, gap {gap:.2g}")
            stuck = n_idle >= _MOST_IDLE_STEPS or n_steps >= _MOST_STEPS
            if limits.verdict(n_steps, gap, path.system.ambition * goal, stuck=stuck):
                break
            n_idle = 0 if path.advance() else n_idle + 1
            n_steps += 1
    if path is None:
        return None
    W, objective, gap = _certified(
        Z, hinges, path.weights, path.multipliers, path.lower
    )
    goal = limits.margin_goal(hinges.at_zero, objective)
    outcome = limits.outcome(n_steps, gap, goal)
    return MarginFit(W, objective, gap, outcome), path.multipliers
