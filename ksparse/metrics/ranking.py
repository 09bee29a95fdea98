"""The quality of rankings."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.aliases import ArrayLike, Floats, Indices
from .._core.arguments import check_choice, check_integer
from .._core.docstrings import documented
from .._core.validation import as_floats, check_finite


def check_queries(query_id: Any, n_samples: int) -> Indices:
    """Each sample's query, counted from 0. None puts them all in one."""
    if query_id is None:
        return np.zeros(n_samples, np.intp)
    ids = np.asarray(query_id)
    if ids.shape != (n_samples,):
        raise ValueError(
            f"query_id must have one entry per sample, shape ({n_samples},), got shape "
            f"{ids.shape}"
        )
    try:
        if np.ma.is_masked(query_id) or (ids != ids).any():
            raise ValueError("query_id contains NaN")
        return np.unique(ids, return_inverse=True)[1]
    except TypeError:
        raise ValueError(
            "query_id must hold numbers or strings, and not both"
        ) from None


def _discounted_gains(
    gains: Floats, scores: Floats, queries: Indices, k: int
) -> Floats:
    """Sum the gains of each query. Samples with equal scores share their discounts."""
    order = np.lexsort((-scores, queries))
    gains, scores, queries = gains[order], scores[order], queries[order]
    places = np.arange(len(order)) - np.searchsorted(queries, queries)
    discounts = (places < k) / np.log2(places + 2)
    ties = np.cumsum((places == 0) | (scores != np.roll(scores, 1))) - 1
    shared = np.bincount(ties, discounts) / np.bincount(ties)
    return np.bincount(queries, gains * shared[ties]).astype(float)


@documented
def ndcg(
    y_true: ArrayLike,
    y_score: ArrayLike,
    query_id: ArrayLike | None = None,
    *,
    k: int | None = None,
    gain: str = "linear",
) -> float:
    """The normalised discounted cumulative gain of the top k, averaged over queries.

    Ties count as a random order, and a query with no gain scores 0.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_queries, n_samples)
        Grades of at least 0. Each row of a matrix is a query.
    y_score : array-like, of the same shape
        Higher ranks first.
    query_id : array-like of shape (n_samples,) or None
        Each sample's query.
    k : int or None
        How many places count. None is all.
    gain : "linear" or "exponential"
        The grade, or 2^grade - 1.

    Returns
    -------
    float

    References
    ----------
    Järvelin and Kekäläinen (2002), Cumulated gain-based evaluation of IR techniques, ACM
    Trans. Inf. Syst. 20(4).

    Examples
    --------
    >>> from ksparse.metrics import ndcg
    >>> print(round(ndcg([1, 0, 0], [0.5, 0.9, 0.1]), 3))
    0.631
    """
    grades, scores = as_floats(y_true, "y_true"), as_floats(y_score, "y_score")
    if grades.shape != scores.shape or grades.ndim not in (1, 2) or not grades.size:
        raise ValueError(
            "y_true and y_score must be non-empty vectors or matrices of one shape, got "
            f"{grades.shape} and {scores.shape}"
        )
    check_finite(grades, "y_true")
    check_finite(scores, "y_score")
    if grades.min() < 0:
        raise ValueError(f"y_true must not be negative, got {grades.min()}")
    if grades.ndim == 2:
        if query_id is not None:
            raise ValueError("query_id is for vectors: each row of a matrix is a query")
        query_id = np.repeat(np.arange(len(grades)), grades.shape[1])
    queries, grades = check_queries(query_id, grades.size), grades.ravel()
    depth = grades.size if k is None else check_integer("k", k, 1)
    tops = np.zeros(queries.max() + 1)
    np.maximum.at(tops, queries, grades)
    top = tops[queries]  # Gains are relative to it, so that none overflows.
    if check_choice("gain", gain, ("linear", "exponential")) == "linear":
        gains = grades / np.where(top > 0, top, 1)
    else:
        gains = -np.exp2(grades - top) * np.expm1(-np.log(2) * grades)
    found = _discounted_gains(gains, scores.ravel(), queries, depth)
    best = _discounted_gains(gains, gains, queries, depth)
    return float(np.mean(found / np.where(best > 0, best, 1)))
