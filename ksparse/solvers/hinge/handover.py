"""When a cheap method has done enough, and when one that costs more takes over from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..._core.aliases import Floats, Matrix
from ..stopping import Limits, Outcome, Stop
from .hinges import Hinges
from .interior import interior_point
from .margins import MarginFit
from .step_system import ambition, interior_cost

_RESERVED_STEPS = 100  # Of `max_steps`, for the handover, which seldom needs more.
_PATIENCE = 1.5
"""The time that the cheap method gets, in units of the other's. It is above 1 since the
estimates are rough, and a fit that is about to end should not pay for both."""

_TRIAL_SHARE, _LEAST_TRIAL, _HOPELESS_GAP = 0.1, 30, 0.9
"""After that share of its time, and so many passes, descent gives up if its gap is still
this share of the objective."""

_CRAWL = 100
"""Passes. From here on, descent also ends if its gap is what the interior-point method would
aim for. Nearly equal rows with different targets keep the span large long after that."""

_VISIT_COST = 15  # Nanoseconds for one score of one row, beside its entries.
_ENTRY_COST = 0.5  # Nanoseconds to multiply by an entry.
_TIGHTENING = 0.1  # Of descent's `tol`, while the gap is too large to be of use.
_SHORTCUT_SHARE = 0.15  # Of a shortcut's time, which descent gets first.
_MOST_IDLE_STEPS = 10  # That improve nothing, before rounding is taken to be the cause.


@dataclass(frozen=True)
class Shortcut:
    """A method that goes on from descent, once told the nanoseconds that it may spend."""

    cost: float  # The nanoseconds that it usually takes.
    begin: Callable[[float], Callable[[Limits], MarginFit]]


class GradientTest:
    """When Newton's method stops. With the penalty |w|^2 / 2, the gradient bounds the gap.

    The gap must be useful, and `tol` times the objective at 0. The gradient's norm must be
    `gradient_tol` times its norm at 0, unless that is 0. `lower` bounds the minimum.
    """

    def __init__(self, gradient_tol: float, lower: float = 0.0) -> None:
        self._gradient_tol, self._lower = gradient_tol, lower
        # The aim is for half the gradient's squared norm.
        self.n_idle, self.aim = 0, 0.0
        self.forget()

    def begin(self, at_zero: float, size_at_zero: float) -> None:
        self._at_zero = at_zero
        self._steepest = size_at_zero * self._gradient_tol or math.inf

    def forget(self) -> None:
        """The function has changed, so earlier values show no lack of progress."""
        self._lowest = self._flattest = math.inf

    def ending(
        self,
        limits: Limits,
        n_steps: int,
        objective: float,
        size: float,
        spent: bool,
        slack: float = 0.0,
        rounding: float = 0.0,
    ) -> tuple[float, Outcome] | None:
        """The gap and the outcome, or None to go on. `size` is the gradient's norm."""
        if not math.isfinite(size * size):
            raise ValueError("the solver overflowed: scale X, or lower C")
        gap = min(size * size / 2 + slack, max(0.0, objective - self._lower)) + rounding
        limits.progress.advance(0, f"{n_steps} steps, gap {gap:.2g}")
        gained = objective < self._lowest or size < self._flattest
        self.n_idle = 0 if gained else self.n_idle + 1
        self._lowest = min(self._lowest, objective)
        self._flattest = min(self._flattest, size)
        goal = limits.margin_goal(self._at_zero, objective)
        self.aim = min(goal, self._steepest * self._steepest / 2)
        test = gap, goal, "duality gap"
        # On huge columns, rounding can keep the gradient of a solved problem large.
        is_idle = self.n_idle >= _MOST_IDLE_STEPS
        is_last_try = is_idle or (spent and self._lower > 0)
        if gap <= goal and size > self._steepest and not is_last_try:
            test = size, self._steepest, "gradient"
        outcome = limits.verdict(n_steps, *test, stuck=is_idle or spent)
        return None if outcome is None else (gap, outcome)


def patience(Z: Matrix, n_outputs: int, n_margins: float) -> float:
    """The nanoseconds after which to hand over. They are counted, and never timed."""
    return _PATIENCE * interior_cost(Z, n_outputs, n_margins)


def pass_cost(Z: Matrix, n_outputs: int = 1) -> float:
    """Roughly the nanoseconds to score every row and add it to the weights."""
    return float(n_outputs * (_VISIT_COST * Z.shape[0] + 2 * _ENTRY_COST * Z.size))


def before_handover(limits: Limits, n_steps: float = math.inf) -> Limits:
    """The cheap method's share of the steps."""
    most = limits.max_steps - min(_RESERVED_STEPS, limits.max_steps // 2)
    return replace(limits, max_steps=math.ceil(min(n_steps, most)))


def is_final(fit: MarginFit, limits: Limits) -> bool:
    """Whether it needs no more work, or may have none."""
    spent = fit.outcome.n_steps >= limits.max_steps
    return spent or fit.outcome.stop in (Stop.CONVERGED, Stop.TIME)


def joined(first: MarginFit, second: MarginFit) -> MarginFit:
    """The better weights and the better bound of two runs, and how the second ended."""
    n_steps = first.outcome.n_steps + second.outcome.n_steps
    outcome = replace(second.outcome, n_steps=n_steps)
    if second.outcome.converged or second.objective <= first.objective:
        best, other = second, first
    else:
        best, other = first, second
    gap = min(best.gap, max(0.0, best.objective - other.lower))
    return MarginFit(best.w, best.objective, gap, outcome)


def hand_over(fit: MarginFit, Z: Matrix, hinges: Hinges, limits: Limits) -> MarginFit:
    """Improve on `fit` with the steps that it left."""
    found = interior_point(Z, hinges, limits.after(fit.outcome.n_steps))
    if found is None:
        return replace(fit, outcome=replace(fit.outcome, stop=Stop.TIME))
    return joined(fit, found[0])


def descend_usefully(
    descend: Callable[[Limits], MarginFit], limits: Limits
) -> MarginFit:
    """Call a method that goes on where it left off, until its gap is of use too."""
    fit, tol = descend(limits), limits.tol
    while fit.outcome.converged and fit.gap > limits.useful_gap(fit.objective):
        n_steps, goal = fit.outcome.n_steps, limits.useful_gap(fit.objective)
        stuck = not fit.outcome.error > 0
        if outcome := limits.verdict(n_steps, fit.gap, goal, stuck=stuck):
            return replace(fit, outcome=outcome)
        tol = _TIGHTENING * min(tol, fit.outcome.error)
        fit = joined(fit, descend(replace(limits.after(n_steps), tol=tol)))
    return fit


def descend_or_hand_over(
    descend: Callable[[Limits], MarginFit],
    Z: Matrix,
    hinges: Hinges,
    limits: Limits,
    shortcut: Shortcut | None = None,
) -> MarginFit:
    """Descend for about as long as the interior-point method would take, and then use it.

    A `shortcut` that is cheaper gets most of that time.
    """
    k = math.prod(hinges.outputs)
    effort = patience(Z, k, Z.shape[0] * k)
    shortcut = shortcut if shortcut and shortcut.cost < effort else None
    n_passes = (_SHORTCUT_SHARE * shortcut.cost if shortcut else effort) / pass_cost(
        Z, k
    )
    share = before_handover(limits, n_passes)
    n_tried = max(_LEAST_TRIAL, _TRIAL_SHARE * n_passes)
    first = before_handover(limits, min(n_tried, n_passes, _CRAWL))
    fit = descend_usefully(descend, first)
    while not is_final(fit, share) and fit.outcome.stop is Stop.STEPS:
        n_steps = fit.outcome.n_steps
        if n_steps >= n_tried and fit.gap >= _HOPELESS_GAP * fit.objective:
            break
        more = min(max(n_steps, _CRAWL - n_steps), share.max_steps - n_steps)
        fit = joined(fit, descend_usefully(descend, replace(share, max_steps=more)))
        aim = ambition(Z, k) * limits.goal(fit.objective)
        if fit.outcome.n_steps >= _CRAWL and fit.gap <= aim:
            return replace(
                fit, outcome=limits.outcome(fit.outcome.n_steps, fit.gap, aim)
            )
    if shortcut and not is_final(fit, share := before_handover(limits)):
        rest = share.after(fit.outcome.n_steps)
        fit = joined(fit, descend_usefully(shortcut.begin(effort), rest))
    if is_final(fit, limits):
        return fit
    fit = hand_over(fit, Z, hinges, limits)
    if is_final(fit, limits):
        return fit
    # On easy data, descent can reach a `tol` that is too fine for the other's factors.
    last = descend_usefully(descend, limits.after(fit.outcome.n_steps))
    both = joined(fit, last)
    if last.outcome.stop is Stop.STEPS:
        return replace(both, outcome=replace(fit.outcome, n_steps=both.outcome.n_steps))
    return both


def newton_or_hand_over(
    newton: Callable[[Limits, GradientTest, Floats | None, float], MarginFit],
    Z: Matrix,
    n_margins: float,
    listed: Callable[[], Hinges],
    limits: Limits,
    start: Floats | None = None,
    gradient_tol: float = 0.0,
) -> MarginFit:
    """Take Newton's steps for about as long as the interior-point method would take.

    `n_margins` counts the hinges that are `listed`, or is infinite if they are too many.
    """
    if n_margins == math.inf:
        return newton(limits, GradientTest(gradient_tol), start, math.inf)
    effort = patience(Z, 1, n_margins)
    fit = newton(before_handover(limits), GradientTest(gradient_tol), start, effort)
    if is_final(fit, limits):
        return fit
    fit = hand_over(fit, Z, listed(), limits)
    if fit.outcome.stop is Stop.TIME or (fit.outcome.converged and not gradient_tol):
        return fit
    # This only checks the gradient, unless `tol` was too fine for the other method.
    rest, test = (
        limits.after(fit.outcome.n_steps),
        GradientTest(gradient_tol, fit.lower),
    )
    return joined(fit, newton(rest, test, fit.w, effort))
