"""When a solve is done: the violation is within `tol`, and the gap is of use.

`tol` is absolute. So tiny targets meet it at once, and a large C magnifies it.
"""

import math

from ..stopping import Outcome, Stop
from .dual import Certificate, Dual, DualOptions, DualSolution

CLEAR_MARGIN, TIGHTER = 20, 0.03
"""A nu problem's margin must be so many times the violation, which leaves the model's
values good to 5%. Until it is, each solve asks for this share of the last one's violation."""

_TOLERABLE_GAP = 0.01
"""The share of the objective that rounding may leave, however small `tol` is. A large C
multiplies the rounding of the scores in the gap, though the model is as good."""


def useful_gap(proof: Certificate, options: DualOptions) -> float:
    """A gap that is small beside the objective."""
    if options.gap_share is None or proof.gap == math.inf:  # As with a hard margin.
        return math.inf
    return options.gap_share * abs(proof.dual + proof.gap)


def _is_tolerable(problem: Dual, proof: Certificate) -> bool:
    """Whether a gap that more steps would not lower needs no warning."""
    objective = proof.dual + proof.gap
    # Without targets the optimum may be 0, beside which no gap is small.
    may_be_zero = objective >= 0 and not problem.target.any()
    return may_be_zero or proof.gap <= _TOLERABLE_GAP * abs(objective)


def conclude(
    problem: Dual, found: DualSolution, tol: float, options: DualOptions
) -> DualSolution:
    """The verdict on a solve that has ended, whose outcome says what ended it."""
    proof, stop = found.certificate, max(found.outcome.stop, Stop.ROUNDING)
    blur, useful = max(proof.violation, found.noise), useful_gap(proof, options)
    left = blur, tol, "violation"
    if blur <= tol:
        is_stuck = stop is Stop.ROUNDING
        if proof.gap <= useful or (is_stuck and _is_tolerable(problem, proof)):
            stop = Stop.CONVERGED
        else:
            left = proof.gap, useful, "duality gap"
    outcome = Outcome(stop, found.outcome.n_steps, *left)
    return DualSolution(found.beta, proof, outcome, found.noise)
