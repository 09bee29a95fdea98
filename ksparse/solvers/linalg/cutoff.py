"""Time limits for direct methods, which have no answer until their last step."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ..._core.aliases import Indices
from ..._core.deadline import Deadline, abandoned_at
from ..._core.exceptions import held_warnings, warn
from ..stopping import Outcome, Stop

_R = TypeVar("_R")

_FIRST_SAMPLE = 32
"""Rows. Their fit is never abandoned, so it must be quick even for a costly kernel."""

_GROWTH = 3
"""Rows in a sample for each row in the one before. The samples then add 1/26 to a cost
that is cubic in the rows, 1/8 to a quadratic one and 1/2 to a linear one. Faster growth
would add less, but leave a smaller sample when time runs out."""


def fit_in_time(
    fit: Callable[[Indices], _R],
    rows: Indices,
    deadline: Deadline,
    always: Sequence[int] | Indices = (),
) -> tuple[_R, Outcome]:
    """`fit(rows)`, or the fit to the largest random sample of them that there is time for.

    Each sample is sorted, and includes the rows `always`. The outcome's steps are the
    rows that were fitted, and only that fit's warnings are shown.
    """
    if deadline.seconds_left == math.inf or len(rows) <= _FIRST_SAMPLE:
        return fit(rows), Outcome(n_steps=len(rows))
    shuffled, sizes = np.random.default_rng(0).permutation(rows), [len(rows)]
    while sizes[-1] > _FIRST_SAMPLE:
        sizes.append(max(_FIRST_SAMPLE, sizes[-1] // _GROWTH))
    limit = Deadline()
    for size in sizes[::-1]:
        sample = np.union1d(shuffled[:size], always).astype(np.intp)
        held: list[tuple[str, type[Warning]]] = []
        token = held_warnings.set(held)
        try:
            with abandoned_at(limit):
                result, n_fitted, messages = fit(sample), len(sample), held
        finally:
            held_warnings.reset(token)
        if (limit := deadline).passed:
            break
    for message in messages:
        warn(*message)
    stop = Stop.TIME if n_fitted < len(rows) else Stop.CONVERGED
    return result, Outcome(stop, n_fitted)
