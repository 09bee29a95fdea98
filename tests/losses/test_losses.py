import numpy as np
import pytest
from numpy.testing import assert_allclose

from ksparse import losses

rng = np.random.default_rng(0)
Z = 2 * rng.normal(size=(50, 3))
REAL = rng.normal(size=50)
SIGNS = rng.choice([-1, 1], 50)
CLASSES = rng.integers(3, size=50)
CASES = [
    (losses.Square(), REAL, Z[:, 0]),
    (losses.Huber(0.7), REAL, Z[:, 0]),
    (losses.EpsilonInsensitive(0.7), REAL, Z[:, 0]),
    (losses.Logistic(), SIGNS, Z[:, 0]),
    (losses.Hinge(), SIGNS, Z[:, 0]),
    (losses.SquaredHinge(), SIGNS, Z[:, 0]),
    (losses.Softmax(), CLASSES, Z),
    (losses.WestonWatkins(), CLASSES, Z),
    (losses.CrammerSinger(), CLASSES, Z),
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


@pytest.mark.parametrize(("loss", "y", "z"), [c for c in CASES if not c[0].smooth])
def test_dual_steps_stay_feasible_and_end_at_a_subgradient(loss, y, z):
    u = np.zeros_like(z)
    for _ in range(100):
        u = loss.dual_step(y, z, u, 0.1)
        assert np.isfinite(loss.conjugate(y, u)).all()
    assert_allclose(loss.value(y, z) + loss.conjugate(y, u), inner(u, z), atol=1e-9)
