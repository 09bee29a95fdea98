import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from ksparse._core.threads import Team
from ksparse.solvers.kernel.metric import (
    Examples,
    Metric,
    left_out_errors,
    log_error_gradient,
    neighbourhoods,
)


def refitted_errors(examples, metric, groups):
    """By a ridge without each row in turn, in float64."""
    steps = np.linspace(0, 1, metric.heights.shape[1])
    Z = np.transpose(
        [
            np.interp(t, steps, h)
            for t, h in zip(examples.T.T, metric.heights, strict=True)
        ]
    )
    Z[:, : len(metric.mixing)] = Z[:, : len(metric.mixing)] @ metric.mixing
    r, errors = cdist(Z, Z), np.zeros(len(Z))
    K = np.exp(-r) * (
        1 + min(metric.order, 1) * r + max(metric.order - 1, 0) * r * r / 3
    )
    K += np.diag(metric.ridge / examples.weights.astype(float))
    for group in groups:
        for i in group:
            rest = group[group != i]
            fitted = K[i, rest] @ np.linalg.solve(
                K[np.ix_(rest, rest)], examples.Y[rest]
            )
            errors[i] = examples.weights[i] * np.square(examples.Y[i] - fitted).sum()
    return errors


@settings(max_examples=15)
@given(
    st.integers(0, 99),
    st.integers(1, 6),
    st.integers(1, 3),
    st.sampled_from([0.1, 0.6, 1.5]),
)
def test_the_errors_and_their_gradient_equal_brute_force(seed, width, n_outputs, order):
    rng = np.random.default_rng(seed)
    arrays = (
        rng.random((34, width)),
        rng.normal(size=(34, n_outputs)),
        0.5 + rng.random(34),
    )
    arrays[0][:, 0] = rng.permutation(np.linspace(0, 1, 34))  # No two are at the kink.
    examples, r = Examples(*map(np.float32, arrays)), rng.integers(width + 1)
    heights = (0.3 + rng.random((width, 4))).cumsum(axis=1)
    metric = Metric(
        np.arange(width), heights, np.eye(r) + rng.normal(size=(r, r)) / 5, 0.2, order
    )
    groups = rng.permutation(34).reshape(2, 17)
    expected = refitted_errors(examples, metric, groups)
    assert_allclose(
        left_out_errors(examples, metric, groups, Team(2)), expected, 1e-3, 1e-5
    )
    gradient = log_error_gradient(examples, metric, groups, Team(2))
    for name in Metric._fields[1:]:
        value = getattr(metric, name)
        step = 1e-6 * rng.normal(size=np.shape(value))
        up, down = (
            np.log(
                refitted_errors(
                    examples, metric._replace(**{name: value + s}), groups
                ).sum()
            )
            for s in (step, -step)
        )
        assert np.sum(getattr(gradient, name) * step) == pytest.approx(
            (up - down) / 4, 3e-3, 1e-11
        )


def test_groups_are_disjoint_and_follow_the_metric():
    rng = np.random.default_rng(0)
    T = rng.random((3001, 2), np.float32)
    metric = Metric(np.arange(2), np.array([[0, 1e-4], [0, 1]]), np.eye(0), 0.1, 1)
    groups = neighbourhoods(Examples(T, T, T[:, 0]), metric, np.arange(1, 3001), rng)
    assert 2950 < len(np.unique(groups)) == groups.size
    assert groups.min() > 0
    assert (
        np.median(np.ptp(T[groups, 1], axis=1))
        < 0.05
        < 0.9
        < np.ptp(T[groups, 0], axis=1).min()
    )
