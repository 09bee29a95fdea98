"""Recipes of the last few small penalties.

SPAMS's calls keep no state, so a script's own loop passes the same structure at each step.
Checking and building it again would take far longer than its prox.
"""

from collections.abc import Callable, Hashable
from copy import deepcopy
from typing import Any

import numpy as np

from ..._core.sparse_arrays import LAYOUTS
from ...penalties.recipes import Recipe
from ._penalties import Regularizer

_N_KEPT, _LONGEST = 8, 20_000  # Recipes, and variables in each.
_SCALARS = frozenset({type(None), str, float, int, bool, np.float64, np.int64})

_kept: dict[Hashable, tuple[Recipe | None, float]] = {}


def _contents(value: Any) -> Hashable:
    """Equal only for equal values. Raises TypeError on a kind that it does not know."""
    kind: Any = type(value)
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    if kind is dict:
        kinds = tuple(map(type, value.values()))
        if _SCALARS.issuperset(kinds):
            return kinds, *value.items()
        return tuple(value), *map(_contents, value.values())
    if kind in _SCALARS or isinstance(value, np.number):
        return kind, value
    if LAYOUTS.get(kind) == "csc":
        return value.shape, *map(_contents, (value.data, value.indices, value.indptr))
    raise TypeError


def _build(regularizer: Regularizer, length: int) -> tuple[Recipe | None, float]:
    penalty, factor = regularizer.penalty((length,))
    return penalty._recipe(), factor


def recipe_of(
    read: Callable[..., Regularizer],
    kind: str | None,
    structure: Any,
    options: dict[str, Any],
    length: int,
) -> tuple[Recipe | None, float]:
    """The recipe for vectors of that length, if there is one, and its factor.

    `read` checks the next three arguments, and makes the penalty of them.
    """
    try:
        key = length <= _LONGEST and (
            (read, kind, length, _contents(structure), _contents(options))
        )
    except TypeError:
        key = False
    if not key:
        return _build(read(kind, structure, options), length)
    if (found := _kept.get(key)) is None:
        # A recipe may share memory with the arrays, which their owner is free to change.
        found = _build(deepcopy(read(kind, structure, options)), length)
        if len(_kept) >= _N_KEPT:
            _kept.clear()
        _kept[key] = found
    return found
