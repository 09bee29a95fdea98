import numpy as np
import pytest
from numpy.testing import assert_allclose

from ksparse._core.threads import team_of
from ksparse.solvers.linalg.panels import Panels


@pytest.mark.parametrize("n", [1, 6, 387, 1001])
@pytest.mark.parametrize("k", [1, 9, 70])
def test_products_and_solves_are_those_of_the_whole_matrix(n, k):
    rng = np.random.default_rng(0)
    A, V = rng.normal(size=(n, 5)), rng.normal(size=(n, k))
    M = A @ A.T + np.eye(n)
    with team_of(2) as team:
        panels = Panels(n, lambda part: M[part, : part.stop].copy(), team)
        assert_allclose(panels.times(V), M @ V, atol=1e-10)
        assert panels.factor()
        assert_allclose(panels.solve(M @ V), V, atol=1e-9)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("n_vectors", [1, 5, 17])
@pytest.mark.parametrize("n", [1, 6, 387, 1203])
def test_a_product_reads_the_lower_triangle(n, n_vectors, n_threads):
    rng = np.random.default_rng(n)
    A, V = rng.normal(size=(n, n)), rng.normal(size=(n, n_vectors))
    A += A.T
    with team_of(n_threads) as team:
        found = Panels(n, lambda part: A[part, : part.stop].copy(), team).times(V)
    np.testing.assert_allclose(found, A @ V, atol=1e-11)
