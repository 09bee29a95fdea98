"""Preconditioned conjugate gradients, for truncated Newton steps."""

from collections.abc import Callable

import numpy as np

from ..._core.aliases import Floats
from ..._core.deadline import Deadline


def conjugate_gradients(
    times: Callable[[Floats], Floats],
    residual: Floats,
    inverse: Floats | Callable[[Floats], Floats],
    accuracy: float,
    max_steps: int,
    deadline: Deadline,
    is_enough: Callable[[Floats, Floats], bool] | None = None,
) -> Floats:
    """Roughly solve times(x) = residual, which is used up.

    `inverse` preconditions. It is a function, or a factor for each entry. `is_enough` may end
    it, given the solution so far and its residual.
    """
    precondition = inverse if callable(inverse) else inverse.__mul__
    step, direction = np.zeros(residual.shape), precondition(residual)
    size = first_size = np.vdot(residual, direction)
    for _ in range(max_steps):
        response = times(direction)
        curvature = np.vdot(direction, response)
        if not curvature > 1e-14 * size:
            break
        step += size / curvature * direction
        residual -= size / curvature * response
        if is_enough and is_enough(step, residual):
            break
        scaled = precondition(residual)
        size, previous = np.vdot(residual, scaled), size
        if size <= accuracy**2 * first_size or deadline.passed:
            break
        direction = scaled + size / previous * direction
    return step if step.any() else direction
