"""Proximal operators."""

from functools import partial
from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ..._core.machine import thread_count
from ..._core.validation import check_finite, result_type
from ._arguments import columns, is_empty
from ._memory import recipe_of
from ._penalties import ON_MATRICES, PROX_HINTS, read_regularizer

_for_prox = partial(read_regularizer, PROX_HINTS, "transpose")


def _compiled_prox(
    U: Floats, kind: str | None, structure: Any, options: dict[str, Any]
) -> Floats | None:
    """Of every column in one loop, if the penalty and the columns' sizes allow that."""
    length, n_columns = U.shape
    if n_columns > 1 and options.get("regul") in ON_MATRICES:
        return None
    recipe, factor = recipe_of(_for_prox, kind, structure, options, length)
    n_threads = thread_count(options.get("numThreads")) if n_columns > 1 else 1
    rows = None if recipe is None else recipe.prox_rows(U.T, factor, n_threads)
    return None if rows is None else rows.T


def _prox(
    given: Any,
    kind: str | None,
    structure: Any,
    return_val_loss: bool,
    options: dict[str, Any],
) -> Any:
    if is_empty(given):
        nothing = np.zeros(given.shape, result_type(given))
        return (nothing, nothing.ravel()) if return_val_loss else nothing
    U, dtype = columns(given, "U", finite=False), result_type(given)
    V = _compiled_prox(U, kind, structure, options)
    if V is not None and not return_val_loss:
        return np.asfortranarray(V, dtype)
    regularizer = _for_prox(kind, structure, options)
    on_whole = regularizer.regul in ON_MATRICES
    penalty, factor = regularizer.penalty(U.shape if on_whole else U.shape[:1])
    if V is None:
        V = penalty._prox_as_laid_out(U, factor) if on_whole else None
    if V is None:
        check_finite(U, "U")
        parts = [penalty.prox(u, factor) for u in ([U] if on_whole else U.T)]
        V = parts[0] if on_whole else np.column_stack(parts)
    result: Floats = np.asfortranarray(V, dtype)
    if not return_val_loss:
        return result
    values = factor * np.array([penalty.value(v) for v in ([V] if on_whole else V.T)])
    return result, (values / (regularizer.lambda1 or 1)).astype(dtype)


def proximalFlat(U: Any, return_val_loss: bool = False, **options: Any) -> Any:
    """The v that minimises |u - v|^2 / 2 + the penalty, for each column or for all of U.

    On request also each penalty's value over `lambda1`. `options` are `regul`, `lambda1`
    to `lambda3`, `intercept`, `pos`, `size_group` and `groups`.
    """
    return _prox(U, None, None, return_val_loss, options)


def proximalTree(
    U: Any, tree: Any, return_val_loss: bool = False, **options: Any
) -> Any:
    """`proximalFlat`, with the penalties on a tree too."""
    return _prox(U, "tree", tree, return_val_loss, options)


def proximalGraph(
    U: Any, graph: Any, return_val_loss: bool = False, **options: Any
) -> Any:
    """`proximalFlat`, with the penalties on overlapping groups too."""
    return _prox(U, "graph", graph, return_val_loss, options)
