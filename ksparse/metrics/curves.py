"""ROC and precision-recall curves, and the choice of a point on them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._core.aliases import ArrayLike, Floats
from .._core.arguments import check_flags, check_real
from .._core.docstrings import documented
from .._core.targets import check_labels
from .._core.validation import as_floats, check_sample_weight, check_vector


def _counts(
    y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any
) -> tuple[Floats, Floats, Floats]:
    """The weight of the negatives, and of the positives, at or above each distinct
    score; and those scores, falling."""
    scores = as_floats(y_score, "y_score")
    scores = scores[:, 0] if scores.shape[1:] == (1,) else scores
    scores = check_vector(scores, "y_score", len(np.atleast_1d(y_true)))
    if not scores.size:
        raise ValueError("y_true has no samples")
    y = check_labels(y_true, len(scores))
    weights = check_sample_weight(sample_weight, len(scores))
    if weights.max() > 1e290:  # Their sums would overflow. This changes no ratio.
        weights = weights * 2.0**-64
    if pos_label is None:
        labels = set(np.unique(y).tolist())
        if not (labels <= {0, 1} or labels <= {-1, 1}):
            raise ValueError(
                f"y_true has the labels {sorted(labels)[:5]}: say which is pos_label"
            )
    positive = y == (1 if pos_label is None else pos_label)
    if not weights[positive].any():
        raise ValueError("y_true has no positive sample with any weight")
    order = np.flatnonzero(weights)[np.argsort(-scores[weights > 0], kind="stable")]
    scores, weights, positive = scores[order], weights[order], positive[order]
    ends = np.append(scores[1:] != scores[:-1], True)  # Tied scores pass together.
    false, true = np.cumsum(weights * ~positive), np.cumsum(weights * positive)
    return false[ends], true[ends], scores[ends]


@documented
def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Hashable | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """The false and true positive rates of `y_score >= threshold`, for every threshold.

    Parameters
    ----------
    drop_intermediate : bool
        Leave out points midway along a line.

    Returns
    -------
    fpr, tpr : ndarray of shape (n_thresholds,)
    thresholds : ndarray of shape (n_thresholds,)
        They fall from infinity.

    Examples
    --------
    >>> from ksparse.metrics import roc_curve
    >>> print(*roc_curve([0, 1], [0.2, 0.8]))
    [0. 0. 1.] [0. 1. 1.] [inf 0.8 0.2]
    """
    check_flags(drop_intermediate=drop_intermediate)
    false, true, thresholds = _counts(y_true, y_score, pos_label, sample_weight)
    if not false[-1]:
        raise ValueError("y_true has no negative sample with any weight")
    kept = np.ones(len(true), bool)
    if drop_intermediate:
        kept[1:-1] = (np.diff(false, 2) != 0) | (np.diff(true, 2) != 0)
    return (
        np.r_[0, false[kept] / false[-1]],
        np.r_[0, true[kept] / true[-1]],
        np.r_[np.inf, thresholds[kept]],
    )


@documented
def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Hashable | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Floats]:
    """The precision and recall of `y_score >= threshold`, for every threshold.

    Parameters
    ----------
    drop_intermediate : bool
        Leave out points whose two neighbours have the same recall.

    Returns
    -------
    precision, recall : ndarray of shape (n_thresholds + 1,)
        A last point, of precision 1 and recall 0, has no threshold.
    thresholds : ndarray of shape (n_thresholds,)
        Rising.

    Examples
    --------
    >>> from ksparse.metrics import precision_recall_curve
    >>> print(*precision_recall_curve([0, 1], [0.2, 0.8]))
    [0.5 1.  1. ] [1. 1. 0.] [0.2 0.8]
    """
    check_flags(drop_intermediate=drop_intermediate)
    false, true, thresholds = (
        a[::-1] for a in _counts(y_true, y_score, pos_label, sample_weight)
    )
    kept = np.ones(len(true), bool)
    if drop_intermediate:
        kept[1:-1] = true[2:] != true[:-2]
    return (
        np.r_[(true / (true + false))[kept], 1],
        np.r_[true[kept] / true[0], 0],
        thresholds[kept],
    )


def _check_curve(x: Any, y: Any, x_name: str, y_name: str) -> tuple[Floats, Floats]:
    x = as_floats(x, x_name)
    if not x.size:
        raise ValueError(f"{x_name} has no points")
    x = check_vector(x, x_name, x.size, "point")
    return x, check_vector(y, y_name, x.size, "point")


def _check_rates(fpr: Any, tpr: Any) -> tuple[Floats, Floats]:
    rates = _check_curve(fpr, tpr, "fpr", "tpr")
    if np.min(rates) < 0 or np.max(rates) > 1:
        raise ValueError("fpr and tpr must lie between 0 and 1")
    return rates


@documented
def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under a curve, by trapezoids.

    Parameters
    ----------
    x : array-like of shape (n_points,)
        It must rise or fall throughout.
    y : array-like of shape (n_points,)
        The heights.

    Returns
    -------
    float

    Examples
    --------
    >>> from ksparse.metrics import auc
    >>> print(auc([0, 0.5, 1], [0, 1, 1]))
    0.75
    """
    x, y = _check_curve(x, y, "x", "y")
    widths = np.diff(x)
    if not widths.size:
        raise ValueError("an area needs at least 2 points")
    if widths.min() < 0 < widths.max():
        raise ValueError(
            "x is neither increasing nor decreasing: take `roc_convex_hull` first"
        )
    return float(np.abs(widths) @ (y[1:] + y[:-1]) / 2)


@documented
def roc_convex_hull(fpr: ArrayLike, tpr: ArrayLike) -> tuple[Floats, Floats]:
    """The corners of the upper hull of some points, in any order, from (0, 0) to (1, 1).

    Each is the best classifier for some costs, and a mix of two reaches the line between.

    Returns
    -------
    fpr, tpr : ndarray of shape (n_corners,)

    References
    ----------
    Provost and Fawcett (2001), Robust classification for imprecise environments, Machine
    Learning 42(3).

    Examples
    --------
    >>> from ksparse.metrics import roc_convex_hull
    >>> print(*roc_convex_hull([0.2, 0.5], [0.8, 0.6]))
    [0.  0.2 1. ] [0.  0.8 1. ]
    """
    fpr, tpr = _check_rates(fpr, tpr)
    points = np.unique(np.c_[np.r_[0, fpr, 1], np.r_[0, tpr, 1]], axis=0).tolist()
    hull: list[list[float]] = []
    for x, y in points:
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (x - x1) > (y - y1) * (x1 - x0) + 1e-15 * (x - x0 + y - y0):
                break
            hull.pop()
        hull.append([x, y])
    corners = np.array(hull)
    return corners[:, 0], corners[:, 1]


@documented
def best_operating_point(
    fpr: ArrayLike,
    tpr: ArrayLike,
    *,
    false_positive_cost: float = 1.0,
    false_negative_cost: float = 1.0,
    positive_prior: float = 0.5,
) -> tuple[int, float]:
    """The point of an ROC curve with the least expected cost.

    Parameters
    ----------
    false_positive_cost, false_negative_cost : float
        What each kind of error costs.
    positive_prior : float
        The share of positives that will be met.

    Returns
    -------
    position : int
        Its place in the curve.
    cost : float
        Its expected cost for a sample.

    References
    ----------
    Provost and Fawcett (2001), Robust classification for imprecise environments, Machine
    Learning 42(3).

    Examples
    --------
    >>> from ksparse.metrics import best_operating_point
    >>> print(*best_operating_point([0, 0.25, 1], [0, 0.75, 1]))
    1 0.25
    """
    fpr, tpr = _check_rates(fpr, tpr)
    prior = check_real("positive_prior", positive_prior, at_least=0, at_most=1)
    alarm = check_real("false_positive_cost", false_positive_cost, at_least=0)
    miss = check_real("false_negative_cost", false_negative_cost, at_least=0)
    costs = alarm * (1 - prior) * fpr + miss * prior * (1 - tpr)
    return int(costs.argmin()), float(costs.min())
