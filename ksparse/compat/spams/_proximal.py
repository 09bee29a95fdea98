"""Proximal operators."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ..._core.aliases import Floats, MatrixLike
from ..._core.docstrings import documented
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


@documented
def proximalFlat(U: MatrixLike, return_val_loss: bool = False, **options: Any) -> Any:
    """The v that minimises |u - v|^2 / 2 + a penalty, for each column u or for all of U.

    With a, b and c for lambda1, lambda2 and lambda3, `regul` names the penalty of a column:

    - "l0", "l1", "l2-not-squared", "linf": a times that norm. "l2" is a |v|^2 / 2, and "none" is 0.
    - "elastic-net": a |v|_1 + b |v|^2 / 2
    - "fused-lasso": a sum_i |v_(i+1) - v_i| + b |v|_1 + c |v|^2 / 2
    - "l1-constraint": |v|_1 <= a
    - "group-lasso-l2", "group-lasso-linf": a times the sum of the groups' norms. With "sparse-"
      before the name, b |v|_1 is added.
    - "trace-norm-vec", "rank-vec": a times that measure of v as a matrix of `size_group` rows.

    Or of the whole matrix:

    - "l1l2", "l1linf": a times the sum of the rows' norms. With "+l1", b |V|_1 is added.
    - "l1linf-row-column": the largest magnitude of each column, times a, and of each row, times b.
    - "trace-norm", "rank": a times that measure.

    Parameters
    ----------
    U : array of shape (p, n)
        The points.
    return_val_loss : bool
        Whether to return the penalty's values too.
    **options : dict
        - `regul` names the penalty, as in `proximalFlat`.
        - `lambda1` (1), `lambda2` (0) and `lambda3` (0) weigh its terms.
        - `intercept` leaves the last row free, and `pos` keeps v non-negative.
        - `size_group` gives groups of one size, and `groups` a label for each row.

    Returns
    -------
    V : ndarray of shape (p, n)
    values : ndarray of shape (n,) or (1,), if `return_val_loss`
        The penalty at each solution, over `lambda1`.

    References
    ----------
    Bach, Jenatton, Mairal and Obozinski (2012), Optimization with sparsity-inducing
    penalties, Found. Trends Mach. Learn. 4(1).

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> spams.proximalFlat([[3.0], [0.5]], regul="l1", lambda1=1).ravel()
    array([2., 0.])
    """
    return _prox(U, None, None, return_val_loss, options)


@documented
def proximalTree(
    U: MatrixLike,
    tree: Mapping[str, Any],
    return_val_loss: bool = False,
    **options: Any,
) -> Any:
    """The proximal operator of a penalty whose groups are the subtrees of a tree.

    With `regul` "tree-l0", "tree-l2" or "tree-linf", it is lambda1 times the weighted sum of
    those norms of the groups. "multi-task-tree" adds lambda2 times "tree-linf" on whole rows to
    "tree-linf" on each column. The rest is as in `proximalFlat`.

    References
    ----------
    Jenatton, Mairal, Obozinski and Bach (2011), Proximal methods for hierarchical
    sparse coding, J. Mach. Learn. Res. 12.

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> nodes = [(0, 1.0, [0], [1]), (1, 1.0, [1], [])]
    >>> _, tree, _ = spams.treeOfGroupStruct(nodes)
    >>> spams.proximalTree([[3.0], [0.5]], tree, regul="tree-l2").ravel()
    array([2., 0.])
    """
    return _prox(U, "tree", tree, return_val_loss, options)


@documented
def proximalGraph(
    U: MatrixLike,
    graph: Mapping[str, Any],
    return_val_loss: bool = False,
    **options: Any,
) -> Any:
    """The proximal operator of a penalty whose groups may overlap.

    With `regul` "graph", it is lambda1 times the weighted sum of the groups' largest magnitudes,
    and with "graph-l2" of their lengths. "graph-ridge" adds lambda2 |v|^2 / 2 to the first, and
    "multi-task-graph" adds lambda2 times the same sum on whole rows.
    The rest is as in `proximalFlat`.

    References
    ----------
    Mairal, Jenatton, Obozinski and Bach (2011), Convex and network flow optimization
    for structured sparsity, J. Mach. Learn. Res. 12.

    Examples
    --------
    >>> from ksparse.compat import spams
    >>> nodes = [(0, 1.0, [0], [1]), (1, 1.0, [1], [])]
    >>> graph = spams.graphOfGroupStruct(nodes)
    >>> spams.proximalGraph([[3.0], [0.5]], graph, regul="graph").ravel()
    array([2., 0.])
    """
    return _prox(U, "graph", graph, return_val_loss, options)
