from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ksparse.kernels import PyramidMatch, SpatialPyramid


def matches(kernel, a, b, n_words):
    """New matches at each level times its weight, from dictionaries of cells."""
    (low, high), n, totals = kernel.bounds, kernel.n_levels, []
    weights = kernel.level_weights or 0.5 ** np.arange(n)
    shifts = getattr(kernel, "shifts", 0)

    def histogram(points, level, shift):
        cells = Counter()
        for point in points:
            point, mass = (point[:-1], point[-1]) if kernel.weighted else (point, 1)
            d = len(point) - n_words
            place = (point[:d] - low) / (high - low)
            place = np.where(place == 1, 1 - 1e-15, place) + shift
            cell = np.floor(place * 2 ** (n - 1 - level)) * (level < n - 1)
            cells[(*cell, *point[d:])] += mass
        return cells

    for shift in np.atleast_1d(shifts):
        counts = [
            (histogram(a, i, shift) & histogram(b, i, shift)).total() for i in range(n)
        ]
        totals.append(np.diff(counts, prepend=0) @ weights)
    return np.mean(totals)


@given(
    st.integers(0, 999),
    st.sampled_from([1, 2, 128]),
    st.integers(1, 6),
    st.booleans(),
    st.sampled_from([None, 0, 2]),
)
def test_values_equal_brute_force(seed, d, n_levels, weighted, shifts):
    rng, n_words = np.random.default_rng(seed), int(shifts is None)
    centres = rng.normal(size=(3, d))

    def points(n, spread):
        at = centres[rng.integers(3, size=n)] + spread * rng.normal(size=(n, d)) / d
        return np.c_[
            at, rng.integers(2, size=(n, n_words)), rng.random((n, int(weighted)))
        ]

    A, B = [points(n, 0.1) for n in (5, 0, 9)], [points(6, 0.1), points(4, 3)]
    weights = sorted(rng.random(n_levels), reverse=True) if seed % 2 else None
    kernel = (
        SpatialPyramid() if n_words else PyramidMatch(shifts=shifts, random_state=seed)
    )
    kernel = kernel.set_params(
        n_levels=n_levels, weighted=weighted, level_weights=weights
    ).fit(A)
    K = np.array([[matches(kernel, a, b, n_words) for b in A + B] for a in A])
    assert_allclose(kernel(A, A + B), K, atol=1e-13)
    assert_allclose(kernel(A), K[:, :3], atol=1e-13)
    assert_allclose(kernel.diag(A), K.diagonal())


def test_a_worked_example():
    a, b = [[0], [2], [4], [7]], [[0], [3], [6.5], [0.5], [1]]  # 1, 3, 3 and 4 matches.
    assert PyramidMatch(4, bounds=(0, 8))([a], [b]) == 1 + 2 / 2 + 0 / 4 + 1 / 8


def test_the_spatial_pyramid_has_the_published_weights():
    a = [[[0.1, 0.1, 7]]]
    others = [[[0.2, 0.2, 7]], [[0.3, 0.2, 7]], [[1, 1, 7]], [[0.1, 0.1, 8]]]
    assert_array_equal(SpatialPyramid(bounds=(0, 1))(a, others), [[1, 0.5, 0.25, 0]])


def test_cells_that_differ_in_any_one_dimension_are_distinct():
    K = PyramidMatch(30)(np.eye(128)[:, None])
    assert_array_equal(K, np.where(np.eye(128), 1, 0.5**29))


def test_the_grid_is_kept_and_goes_on_beyond_the_training_data():
    kernel = PyramidMatch(3).fit([[[0, 0]], [[4, 2]], [[99, 99]]], [1, 1, 0])
    assert_array_equal(kernel.bounds, [[0, 0], [4, 4]])
    far = [[[4, 0]], [[9.2, 0]], [[9.7, 0]], [[-1e30, 0]], [[1e30, 0]]]
    expected = np.where(np.eye(5), 1, 0.25)
    expected[1, 2] = expected[2, 1] = 1
    assert_array_equal(kernel(far), expected)


def test_shifts_follow_the_seed():
    X = np.random.default_rng(0).normal(size=(4, 20, 2))
    first, again, other = (PyramidMatch(shifts=2, random_state=s)(X) for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


def test_empty_and_constant_sets():
    assert_array_equal(PyramidMatch(shifts=1).normalized()([[], []]), 0)
    assert_array_equal(PyramidMatch(shifts=1)([[]], [[[1, 2]]]), 0)
    assert_array_equal(PyramidMatch()([[[1e20, 3]] * 2, [[1e20, 3]]]), [[2, 1], [1, 1]])


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (
            PyramidMatch(),
            [[], [[1, 2]], [[1]]],
            r"A\[2\] has 1 columns, but A\[1\] has 2",
        ),
        (
            PyramidMatch().fit([[[1, 2]]]),
            [[[1]]],
            r"A\[0\] has 1 columns, but the grid",
        ),
        (PyramidMatch(), [[[1]], [[np.nan]]], r"A\[1\] contains NaN"),
        (PyramidMatch(), np.ones((3, 2)), r"A\[0\] must be a 2-D array"),
        (PyramidMatch(), [], "no samples"),
        (PyramidMatch(weighted=True), [[[1, -1]]], r"A\[0\] has a negative weight"),
        (PyramidMatch(2, level_weights=[1, 2]), [[[1]]], "must not increase"),
        (PyramidMatch(bounds=(1, 1)), [[[1]]], "bounds must be"),
        (PyramidMatch(shifts=[1, 2]), [[[1]]], "shifts must be"),
        (
            PyramidMatch(bounds=(0, 1e-9)),
            [[[0]], [[1e308]]],
            "set 1 has a point too far",
        ),
        (PyramidMatch(), [[[-1e308], [1e308]]], "span too far"),
        (SpatialPyramid(), [[[1, 2, 0.5]]], r"A\[0\] must hold whole numbers"),
        (SpatialPyramid(), [[[1]]], "at least 2 columns"),
    ],
)
def test_bad_input_is_named(kernel, X, message):
    with pytest.raises(ValueError, match=message):
        kernel(X)
