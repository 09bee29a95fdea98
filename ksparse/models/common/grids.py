"""The values that a search or a path tries."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ..._core.arguments import check_integer, check_real
from ..._core.exceptions import InputTypeError

_LONGEST = 10**7  # Values. A larger count is a slip, and would only exhaust memory.
_NO_ALPHA = 1e-15  # Where zero is optimal at every alpha, a grid starts here, as in scikit-learn.


def build_grid(
    name: str,
    given: Any,
    spaced: Callable[[Floats], Floats] | None = None,
    **limits: float,
) -> Floats:
    """The numbers `given`, each within the limits of `check_real`.

    With `spaced`, an integer is a count instead, and `spaced` turns that many even
    steps from 0 to 1 into the values. Without, one number stands for a list of it.
    """
    if spaced and isinstance(given, Integral):
        return spaced(np.linspace(0, 1, check_integer(name, given, 1, _LONGEST)))
    listed = np.array(given, object, ndmin=0 if spaced else 1)
    if listed.ndim != 1 or not listed.size:
        wanted = "a count or a non-empty list" if spaced else "a non-empty list"
        raise InputTypeError(f"{name} must be {wanted} of numbers, got {given!r}")
    try:
        return np.array([check_real("each value", x, **limits) for x in listed])
    except InputTypeError as error:
        raise InputTypeError(f"{name} must be a valid grid: {error}") from None


def centred_grid(
    name: str, given: Any, centre: Callable[[], float], reach: float
) -> list[float]:
    """A list as it is; or that many values from `centre` / `reach` to `centre` * `reach`."""

    def spaced(steps: Floats) -> Floats:
        powers = np.linspace(-1, 1, len(steps)) if len(steps) > 1 else steps
        return centre() * reach**powers

    return list(build_grid(name, given, spaced, above=0).tolist())


def falling_alphas(
    alphas: Any, eps: Any, largest: Callable[[], float], **limits: float
) -> Floats:
    """Those given, or so many from `largest()` down to `eps` times that."""

    def spaced(steps: Floats) -> Floats:
        falls = check_real("eps", eps, above=0, at_most=1) ** steps
        return (largest() or _NO_ALPHA) * falls

    return -np.sort(-build_grid("alphas", alphas, spaced, **limits))
