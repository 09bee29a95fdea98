"""From a model's arguments to a solver's limits, and from its outcome to a warning."""

import math
from collections.abc import Mapping
from typing import Any

from ..._core.arguments import check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.exceptions import warn_stopped_short
from ...solvers.stopping import Limits, Outcome, Stop

Advice = Mapping[Stop, str]
"""What to tell the user, where a model's own arguments call for other words."""

_ADVICE: Advice = {
    Stop.ROOM: "the model may grow no larger",
    Stop.ROUNDING: "rounding error is as large as tol: raise tol, or regularise more",
    Stop.STEPS: "raise max_iter or tol",
    Stop.TIME: "it reached max_time",
}


def check_limits(tol: Any, max_iter: Any, max_time: Any, least_iter: int = 1) -> Limits:
    """The clock starts here, so a fit calls this before it looks at the data."""
    return Limits(
        check_real("tol", tol, at_least=0),
        check_integer("max_iter", max_iter, least_iter),
        Deadline(max_time),
    )


def warn_if_short(
    who: str, outcome: Outcome, advice: Advice | None = None, where: str = ""
) -> None:
    """`where` says how far it came, as in "at rank 12" or "on 3 signals"."""
    if outcome.converged:
        return
    left = ""
    if math.isfinite(outcome.error) and math.isfinite(outcome.goal):
        left = f"a {outcome.measure} of {outcome.error:.2g} for a goal of {outcome.goal:.2g}"
    warn_stopped_short(who, where, {**_ADVICE, **(advice or {})}[outcome.stop], left)
