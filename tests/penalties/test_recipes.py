"""The compiled loops over vectors, against each penalty's own prox."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from penalty_oracle import CONVEX, make_penalty

from ksparse import penalties
from ksparse.penalties.modified import Modified, Restricted

WITH_A_RECIPE = (
    "l2", "elastic_net", "ball", "variation", "fused", "blocks_l2", "labels_linf",
    "overlap_linf", "sparse_linf", "forest_l2", "forest_linf", "dag_linf",
)  # fmt: skip


@pytest.mark.parametrize("name", WITH_A_RECIPE)
@given(
    seed=st.integers(0, 2**16),
    ridge=st.sampled_from([0, 0.7]),
    positive=st.booleans(),
    free_last=st.booleans(),
    step=st.sampled_from([0, 0.1, 1.3, 1e6]),
)
def test_a_recipe_gives_the_penaltys_prox(name, seed, ridge, positive, free_last, step):
    rng = np.random.default_rng(seed)
    p = int(rng.integers(2, 14))
    inner, _ = make_penalty(name, rng, p)
    penalty = Modified(inner, ridge, positive, free_last).prepare((p + free_last,))
    U = 2 * rng.normal(size=(4, p + free_last)) * [[1], [0], [1e-3], [1e3]]
    for u, w in zip(U, penalty._recipe().prox_rows(U, step), strict=True):
        assert_allclose(w, penalty.prox(u, step), atol=1e-9 * np.abs(u).max())


@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_rows_of_any_size_get_the_same_prox_as_alone(name, size):
    rng = np.random.default_rng(0)
    penalty = Restricted(make_penalty(name, rng, 9)[0], 9, False)
    U, step = size * rng.normal(size=(3, 9)), 0.5 * min(size, 1)
    alone = [penalty.prox(u, step) for u in U]
    assert_allclose(penalty.prox_rows(U, step), alone, atol=1e-5 * size)


def test_threads_share_the_rows_and_find_a_nan_in_any():
    U, recipe = (
        np.random.default_rng(0).normal(size=(40_001, 9)),
        penalties.L0()._recipe(),
    )
    assert_array_equal(recipe.prox_rows(U, 0.5, 2), U * (np.abs(U) > 1))
    U[-1, -1] = np.nan
    assert recipe.prox_rows(U, 0.5, 2) is None


def test_a_subclass_keeps_its_own_prox():
    class Halving(penalties.L1):
        def prox(self, w, step):
            return w / 2

    U = np.arange(6.0).reshape(2, 3)
    assert_array_equal(Restricted(Halving(), 3, False).prox_rows(U, 1.0), U / 2)
