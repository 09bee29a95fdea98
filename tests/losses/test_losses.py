import numpy as np
import pytest
from numpy.testing import assert_allclose

from ksparse.losses import Logistic, Softmax, Square

rng = np.random.default_rng(0)
Z = 2 * rng.normal(size=(50, 3))
CASES = [
    (Square(), rng.normal(size=50), Z[:, 0]),
    (Logistic(), rng.choice([-1, 1], 50), Z[:, 0]),
    (Softmax(), rng.integers(3, size=50), Z),
]


def inner(u, z):
    return (u * z).reshape(len(z), -1).sum(axis=1)


@pytest.mark.parametrize(("loss", "y", "z"), CASES)
def test_the_derivative_is_the_slope(loss, y, z):
    step = 1e-6 * np.random.default_rng(1).normal(size=z.shape)
    change = (loss.value(y, z + step) - loss.value(y, z - step)) / 2
    assert_allclose(inner(loss.derivative(y, z), step), change, atol=1e-12)


@pytest.mark.parametrize(("loss", "y", "z"), CASES)
@pytest.mark.parametrize("scale", [1, 500])
def test_fenchel_young_holds_and_is_tight_at_the_derivative(loss, y, z, scale):
    z = z * scale
    u = loss.derivative(y, z)
    assert_allclose(loss.value(y, z) + loss.conjugate(y, u), inner(u, z), atol=1e-9)
    for v in (u / 3, u * 3, np.random.default_rng(1).normal(size=z.shape)):
        assert np.all(loss.value(y, z) + loss.conjugate(y, v) >= inner(v, z) - 1e-9)
