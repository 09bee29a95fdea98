import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

from ksparse import metrics


def tied_scores(seed):
    rng = np.random.default_rng(seed)
    y = np.r_[0, 1, rng.integers(2, size=rng.integers(40))]
    return (
        y,
        rng.integers(6, size=len(y)) + y * 1.0,
        np.r_[1, 1, rng.integers(3, size=len(y) - 2)],
    )


@given(st.integers(0, 10**6), st.booleans())
def test_curves_equal_scikit_learns(seed, drop):
    y, scores, weights = tied_scores(seed)
    for name in ("roc_curve", "precision_recall_curve"):
        curves = (
            getattr(m, name)(y, scores, sample_weight=weights, drop_intermediate=drop)
            for m in (metrics, sklearn.metrics)
        )
        for ours, theirs in zip(*curves, strict=True):
            assert_allclose(ours, theirs)


@pytest.mark.parametrize("curve", [metrics.roc_curve, metrics.precision_recall_curve])
def test_huge_weights_change_nothing(curve):
    y, scores, weights = tied_scores(3)
    huge = curve(y, scores, sample_weight=weights * 2.0**1022)
    for ours, plain in zip(huge, curve(y, scores, sample_weight=weights), strict=True):
        assert_allclose(ours, plain)


@given(st.integers(0, 10**6))
def test_the_area_is_the_share_of_ordered_pairs_with_ties_as_half(seed):
    y, scores, _ = tied_scores(seed)
    pairs = np.sign(scores[y == 1, None] - scores[y == 0])
    assert metrics.auc(*metrics.roc_curve(y, scores)[:2]) == pytest.approx(
        (1 + pairs.mean()) / 2
    )


@given(st.integers(0, 10**6))
def test_the_hull_is_qhulls(seed):
    points = np.random.default_rng(seed).integers(9, size=(12, 2)) / 8
    closed = np.r_[points, [[0, 0], [1, 1], [1, 0]]]
    corners = sorted(
        c for c in closed[ConvexHull(closed).vertices].tolist() if c != [1, 0]
    )
    assert np.transpose(metrics.roc_convex_hull(*points.T)).tolist() == corners


def test_the_best_point_has_the_least_cost_of_any_threshold():
    y, scores, _ = tied_scores(3)
    fpr, tpr, thresholds = metrics.roc_curve(y, scores)
    best, cost = metrics.best_operating_point(
        fpr, tpr, false_negative_cost=3, positive_prior=y.mean()
    )

    def cost_at(threshold):
        return np.mean(np.where(scores >= threshold, y == 0, 3 * y))

    assert cost == pytest.approx(cost_at(thresholds[best]))
    assert cost == pytest.approx(min(map(cost_at, range(9))))


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (metrics.roc_curve, ([1, 1], [0, 1]), "no negative"),
        (metrics.roc_curve, ([0, 0], [0, 1]), "no positive"),
        (metrics.roc_curve, (["a", "b"], [0, 1]), "pos_label"),
        (metrics.roc_curve, ([0, 1], [0, np.nan]), "y_score contains NaN"),
        (metrics.precision_recall_curve, ([], []), "no samples"),
        (metrics.auc, ([0, 1, 0.5], [0, 1, 1]), "neither"),
        (metrics.roc_convex_hull, ([0, 2], [0, 1]), "between 0 and 1"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
