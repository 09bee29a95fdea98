"""Collections of sets, strings or graphs: their checks, and their layout end to end."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Indices, Matrix
from .._core.exceptions import InputTypeError

_T = TypeVar("_T")


def check_each(
    X: Any, name: str, check: Callable[[Any, str], _T], kind: str
) -> list[_T]:
    """`check(item, its name)` for each item of a collection."""
    if (
        isinstance(X, str | bytes | dict | set)
        or sp.issparse(X)
        or hasattr(X, "columns")
        or getattr(X, "ndim", 1) == 0
        or not hasattr(X, "__len__")
    ):
        raise InputTypeError(f"{name} must be a list of {kind}, got {type(X).__name__}")
    if len(X) == 0:
        raise ValueError(f"{name} has no samples")
    return [check(item, f"{name}[{i}]") for i, item in enumerate(X)]


def starts_of(sizes: Any) -> Indices:
    """Where each of some consecutive runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp)


def two_sides(X: Matrix, n_a: int, n_b: int) -> tuple[Matrix, Matrix]:
    """The first n_a and the last n_b rows, which are one matrix if X has no more."""
    return (X, X) if X.shape[0] == n_a else (X[:n_a], X[-n_b:])


def places_in(sizes: Any) -> tuple[Indices, Indices]:
    """For each member of some consecutive runs, its run and its place in that."""
    run = np.repeat(np.arange(len(sizes)), sizes)
    return run, np.arange(len(run)) - starts_of(sizes)[run]
