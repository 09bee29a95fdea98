"""A tall Dask array, as a few rows that have the same means and the same Gram matrix.

A least-squares fit depends on the data through those alone.
"""

from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ..._core.blocks import RowBlock
from ..._core.cluster import is_dask_array
from ..._core.machine import require_memory
from ..._core.threads import Team
from ..._core.validation import check_matrix
from ...solvers.linalg.least_squares import root_of_gram
from ..common.training_rows import TrainingRows

_ROWS_A_COLUMN = 2  # With no more, the rows themselves are as small as their summary.
_ROWS_AT_ONCE = 8192


def is_tall_on_cluster(X: Any) -> bool:
    return (
        is_dask_array(X)
        and X.ndim == 2
        and not X.shape[0] <= _ROWS_A_COLUMN * X.shape[1]
    )


def _check(X: Any) -> Floats:
    return check_matrix(X, sparse=None)


def _sums(_: None, __: None, block: RowBlock) -> tuple[Floats]:
    return (block.weights @ np.hstack([block.X, block.y]),)


def _products(_: None, origin: Floats, block: RowBlock) -> tuple[Floats, Floats]:
    centred = np.hstack([block.X, block.y]) - origin
    scaled = centred * np.sqrt(block.weights)[:, None]
    return block.weights @ centred, scaled.T @ scaled


def summarised(
    X: Any, y: Any, sample_weight: Any, offset: Any
) -> tuple[Floats, Floats]:
    """Equally weighted rows and their targets, from two passes over the workers' blocks."""
    if offset is not None:
        raise ValueError("on a Dask array, subtract the offset from y yourself")
    rows = TrainingRows.open(X, y, sample_weight, "reals", _check, Team(1))
    p = X.shape[1]
    require_memory(64 * p * p, f"the Gram matrix of {p} columns", "use fewer columns")
    origin = rows.blocks.total(_sums, None, None, _ROWS_AT_ONCE)[0] / rows.total
    shift, G = (
        s / rows.total
        for s in rows.blocks.total(_products, None, origin, _ROWS_AT_ONCE)
    )
    if not np.isfinite(G).all():
        raise ValueError("X is too large to square: scale X")
    G -= np.outer(shift, shift)
    # What is left of a constant column is the rounding of its mean.
    varies = G.diagonal() > np.square(1e-15 * origin)
    root = np.zeros((1, len(G)))
    if varies.any():
        some = root_of_gram(G[np.ix_(varies, varies)], np.zeros((varies.sum(), 0)))[0]
        root = np.zeros((len(some), len(G)))
        root[:, varies] = np.sqrt(len(some)) * some
    table = origin + shift + np.vstack([root, -root])
    return table[:, :p], table[:, p:].reshape(len(table), *rows.target_shape)
