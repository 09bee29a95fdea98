"""Recipes of the last few small penalties.

SPAMS's calls keep no state, so a script's own loop passes the same structure at each step.
Checking and building it again would take far longer than its prox.
"""

from collections.abc import Hashable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...penalties.recipes import Recipe
from ._penalties import Regularizer

_N_KEPT, _LONGEST = 8, 20_000  # Recipes, and variables in each.


def _contents(value: Any) -> Hashable:
    """Equal only for equal values. Raises TypeError on a kind that it does not know."""
    kind: Any = type(value)
    if value is None or kind in (str, float, int, bool) or isinstance(value, np.number):
        return kind, value
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    if kind is dict:
        return tuple(value), *map(_contents, value.values())
    if kind is sp.csc_matrix:
        return value.shape, *map(_contents, (value.data, value.indices, value.indptr))
    raise TypeError


@dataclass(unsafe_hash=True)
class _Request:
    contents: Hashable
    length: int
    regularizer: Regularizer = field(compare=False)


def _build(regularizer: Regularizer, length: int) -> tuple[Recipe | None, float]:
    penalty, factor = regularizer.penalty((length,))
    return penalty._recipe(), factor


@lru_cache(_N_KEPT)
def _recall(request: _Request) -> tuple[Recipe | None, float]:
    # A recipe may share memory with the arrays, which their owner is free to change.
    return _build(deepcopy(request.regularizer), request.length)


def recipe_of(regularizer: Regularizer, length: int) -> tuple[Recipe | None, float]:
    """The penalty's recipe for vectors of that length, if it has one, and its factor."""
    if length > _LONGEST:
        return _build(regularizer, length)
    try:
        contents = _contents(vars(regularizer))
    except TypeError:
        return _build(regularizer, length)
    return _recall(_Request(contents, length, regularizer))
