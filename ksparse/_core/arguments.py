"""Checks of scalar arguments. Each returns the value and names it in its error."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from .exceptions import InputTypeError

_T = TypeVar("_T")
# The plain types go first, since asking an abstract class takes several times as long.
_REAL, _INTEGRAL, _FLAG = (float, int, Real), (int, Integral), (int, Integral, np.bool_)


def check_real(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> float:
    """A number within the limits; finite, unless `at_most` is infinity."""
    if isinstance(value, _REAL):
        number = float(value)
        if (
            (math.isfinite(number) or number == at_most)
            and (above is None or number > above)
            and (at_least is None or number >= at_least)
            and (below is None or number < below)
            and (at_most is None or number <= at_most)
        ):
            return number
    limits = {">": above, ">=": at_least, "<": below, "<=": at_most}
    wanted = " and".join(
        f" {sign} {limit:g}"
        for sign, limit in limits.items()
        if limit is not None and math.isfinite(limit)
    )
    kind = "number" if at_most == math.inf else "finite number"
    raise InputTypeError(f"{name} must be a {kind}{wanted}, got {value!r}")


def check_integer(name: str, value: Any, at_least: int, at_most: int = 2**62) -> int:
    if not isinstance(value, _INTEGRAL) or int(value) < at_least:
        raise InputTypeError(f"{name} must be an integer >= {at_least}, got {value!r}")
    if int(value) > at_most:
        raise ValueError(f"{name} must be at most {at_most}, got {value}")
    return int(value)


def check_flags(**flags: Any) -> None:
    for name, value in flags.items():
        if not isinstance(value, _FLAG) or value not in (0, 1):
            raise InputTypeError(f"{name} must be True or False, got {value!r}")


def check_choice(name: str, value: _T, choices: Collection[str | None]) -> _T:
    if not (value is None or isinstance(value, str)) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputTypeError(f"{name} must be one of {listed}, got {value!r}")
    return value


def check_random_state(seed: Any) -> np.random.Generator:
    """A generator for `random_state`. None means 0, so that fits repeat."""
    if isinstance(seed, np.random.Generator):
        return seed
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**31 - 1))
    if seed is None or (isinstance(seed, Integral) and int(seed) >= 0):
        return np.random.default_rng(int(seed or 0))
    raise InputTypeError(
        f"random_state must be None, an integer >= 0 or a generator, got {seed!r}"
    )
