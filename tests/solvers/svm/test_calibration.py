import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from ksparse.solvers.svm.compiled import _decisions, _smo


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("noise", [0, 1])
def test_sigmoid_is_stationary(scale, noise):
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=200), rng.integers(1, 4, 200).astype(float)
    positive = scores + noise * rng.normal(size=200) > 0.3
    A, B = _smo.sigmoid_of(scale * scores, 2.0 * positive - 1, weights)
    up, down = weights @ positive, weights @ ~positive
    residual = np.where(positive, (up + 1) / (up + 2), 1 / (down + 2)) - expit(
        -A * scale * scores - B
    )
    assert_allclose([weights @ residual, (weights * scores) @ residual], 0, atol=1e-5)


def test_coupling_recovers_consistent_probabilities():
    p = np.random.default_rng(0).dirichlet(np.full(5, 2), size=50)
    i, j = np.triu_indices(5, 1)
    log_odds = np.ascontiguousarray(np.log(p[:, i] / p[:, j]))
    found = _decisions.coupled(log_odds, -np.ones(10), np.zeros(10), np.arange(5))
    assert_allclose(found, p, atol=5e-3)
