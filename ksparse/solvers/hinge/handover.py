"""When a cheap method crawls, the interior-point method takes over."""

import math
from collections.abc import Callable
from dataclasses import replace

from ..._core.aliases import Matrix
from ..stopping import Limits, Stop
from .hinges import Hinges
from .interior import interior_point
from .margins import MarginFit
from .step_system import interior_cost

_RESERVED_STEPS = 100  # Of `max_steps`, for the handover, which seldom needs more.
_PATIENCE = 1.5
"""The time that the cheap method gets, in units of the other's. It is above 1 since the
estimates are rough, and a fit that is about to end should not pay for both."""

_TRIAL_SHARE, _LEAST_TRIAL, _HOPELESS_GAP = 0.1, 30, 0.9
"""After that share of its time, and so many passes, descent gives up if its gap is still
this share of the objective."""

_VISIT_COST = 15  # Nanoseconds for one score of one row, beside its entries.
_ENTRY_COST = 0.5  # Nanoseconds to multiply by an entry.
_TIGHTENING = 0.1  # Of descent's `tol`, while the gap is too large to be of use.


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
) -> MarginFit:
    """Descend for about as long as the interior-point method would take, and then use it."""
    k = math.prod(hinges.outputs)
    n_passes = patience(Z, k, Z.shape[0] * k) / pass_cost(Z, k)
    share = before_handover(limits, n_passes)
    n_tried = max(_LEAST_TRIAL, _TRIAL_SHARE * n_passes)
    fit = descend_usefully(descend, before_handover(limits, min(n_tried, n_passes)))
    is_hopeful = fit.gap < _HOPELESS_GAP * fit.objective
    if is_hopeful and not is_final(fit, share):
        fit = joined(fit, descend_usefully(descend, share.after(fit.outcome.n_steps)))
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
